"""Results stored in format 1, which every later version must open. Never write these again."""

from pathlib import Path

import pytest
import xarray as xr

import modelcomp as mc
from modelcomp.report.render import write_report

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(
    ("name", "winner"), [("regression-1", "polynomial(3)"), ("shapes-1", "fourier(2)")]
)
def test_stored_results_open_whole_and_make_a_report(name, winner, tmp_path):
    results = mc.open_results(STORED / f"{name}.nc")
    plain = xr.load_dataset(STORED / f"{name}.nc")
    xr.testing.assert_equal(results[list(plain.data_vars)], plain)
    assert f"picks {winner}" in write_report(results, tmp_path).conclusion[0]


def test_a_stored_regression_predicts_what_it_did():
    results = mc.open_results(STORED / "regression-1.nc")
    predictive = mc.restore(results).predict(results.new_x.values)
    stored = results.prediction.sel(statistic=["mean", "std"]).values.ravel()
    assert [predictive.mean[0], predictive.std[0]] == pytest.approx(stored, abs=1e-4)
