"""These run under ArviZ 0.23 on Python 3.11, and under 1.x on later versions."""

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import regression_oracles as oracle

import modelcomp as mc

OLD = az.__version__.startswith("0.")
X, Y = oracle.sine(points=60)
FITS = {f"degree {d}": mc.Regression(mc.Polynomial(d)).fit(X, Y) for d in (1, 3)}


def test_summary_and_loo_agree_with_the_closed_forms():
    fit = FITS["degree 3"]
    draws = fit.to_arviz()
    summary = az.summary(draws, var_names="weights", round_to="none")
    assert summary["mean"].to_numpy() == pytest.approx(fit.weights, abs=0.01)
    assert (summary["r_hat"] < 1.01).all()
    loo = az.loo(draws)
    assert (loo.elpd_loo if OLD else loo.elpd) == pytest.approx(fit.loo().elpd, abs=0.2)


@pytest.mark.parametrize("export", ["to_arviz", "loo_to_arviz"])
def test_compare_takes_draws_or_exact_loo(export):
    table = az.compare({name: getattr(fit, export)() for name, fit in FITS.items()})
    assert list(table.index) == ["degree 3", "degree 1"]
    gap = FITS["degree 3"].loo().elpd - FITS["degree 1"].loo().elpd
    assert abs(table["elpd_diff"].iloc[1]) == pytest.approx(gap, rel=0.1)


def test_exact_loo_prints():
    assert "elpd_loo" in repr(FITS["degree 3"].loo_to_arviz())


def test_the_predictive_check_draws():
    plt.switch_backend("agg")
    draws = FITS["degree 3"].to_arviz(draws=10)
    az.plot_ppc(draws) if OLD else az.plot_ppc_dist(draws, num_samples=10)
    assert plt.gcf().axes[0].lines
    plt.close("all")


def test_several_outputs_export_together():
    fit = mc.Regression(mc.Linear()).fit(X, np.column_stack([Y, X + Y]))
    assert fit.to_arviz(draws=5).log_likelihood["y"].shape == (4, 5, 60, 2)


def test_a_sweeps_files_open(sweep):
    status, folder = sweep("experiment=regression", "data=sine", "family=polynomial", "arviz=2")
    first, second = sorted((folder / "arviz").iterdir())
    assert (status, first.name[:12]) == (0, "1-polynomial")
    assert len(az.compare({"a": az.from_netcdf(first), "b": az.from_netcdf(second)})) == 2
