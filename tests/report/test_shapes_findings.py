import numpy as np
import pytest
import xarray as xr

from modelcomp.report.shapes_findings import paired_difference


def test_the_cost_has_the_error_of_a_paired_bootstrap():
    rng = np.random.default_rng(0)
    errors = rng.gamma(4, 0.05, 300) * rng.uniform([[1], [0.8]], 1.1, (2, 300))
    results = xr.Dataset(
        {"outline_rms": (("model", "test_outline"), errors)}, {"model": ["a", "b"]}
    )
    cost, error = paired_difference(results, "a", "b")
    resampled = np.sqrt((errors[:, rng.integers(300, size=(2000, 300))] ** 2).mean(axis=2))
    assert cost == pytest.approx(-np.diff(np.sqrt((errors**2).mean(axis=1)))[0])
    assert error == pytest.approx((resampled[0] - resampled[1]).std(), rel=0.1)
