import numpy as np
import pandas as pd
import pytest
import regression_oracles as oracle
import xarray as xr
from scipy import stats

import modelcomp as mc

X, Y = oracle.sine()
NEW = np.array([-0.1, 0.33, 0.9])


def test_directions_that_the_data_miss_keep_their_prior_variance():
    x, y, basis = X[::7], Y[::7], mc.GaussianBasis(9)
    fit = mc.Regression(basis, mc.FixedPrecisions(2, 25)).fit(x, y)
    design, new = basis.design(x), basis.design(NEW, fit.data.domain)
    covariance = np.linalg.inv(2 * np.eye(10) + 25 * design.T @ design)
    weights = 25 * covariance @ design.T @ y
    assert fit.weight_covariance == pytest.approx(covariance, abs=1e-12)
    assert fit.weights == pytest.approx(weights)
    predictive, std = fit.predict(NEW), np.sqrt(np.diag(new @ covariance @ new.T) + 1 / 25)
    assert predictive.mean == pytest.approx(new @ weights)
    assert predictive.std == pytest.approx(std)
    assert np.array(predictive.interval(0.9)) == pytest.approx(
        np.array(stats.norm(new @ weights, std).interval(0.9))
    )
    hat = 25 * design @ covariance @ design.T
    assert fit.effective_parameters == pytest.approx(np.trace(hat))
    best_fit = stats.norm(hat @ y, 0.2).logpdf(y).sum()
    assert fit.log_evidence - fit.log_occam_factor == pytest.approx(best_fit)


@pytest.mark.parametrize("rows", [25, 150])
def test_the_predictive_density_is_a_ratio_of_evidences(rows):
    x, y = map(np.append, oracle.sine(points=rows), (0.4, 1.1))
    fit = mc.Regression(mc.Polynomial(3)).fit(x[:-1], y[:-1])
    columns = mc.Polynomial(3).design(x)[:, 1:]
    centred = columns - columns[:-1].mean(axis=0)
    kernel = centred @ centred.T * rows / (centred[:-1] ** 2).sum()
    expected = oracle.over_ratio(kernel, y) - oracle.over_ratio(kernel[:-1, :-1], y[:-1])
    assert fit.predict([0.4]).log_density([1.1])[0] == pytest.approx(expected, abs=1e-4)


def test_shifting_x_keeps_the_predictive_spread():
    model = mc.Regression(mc.Polynomial(3, raw=True))
    assert model.fit(X + 500, Y).predict(NEW + 500).std == pytest.approx(
        model.fit(X, Y).predict(NEW).std
    )


@pytest.mark.parametrize("basis", [mc.Polynomial(4), mc.GaussianBasis(6, width=(0.5, 1, 2))])
def test_draws_match_the_predictive_and_the_weight_posterior(basis):
    fit = mc.Regression(basis).fit(X, Y)
    draws, curve = fit.draw(60_000, np.random.default_rng(0)), fit.predict(NEW, noise=False)
    curves = draws.curve(NEW[:, None])
    assert (curves.mean(axis=0) - curve.mean) / curve.std == pytest.approx(0, abs=0.02)
    assert curves.std(axis=0) == pytest.approx(curve.std, rel=0.03)
    assert (curves < curve.quantile(0.05)).mean(axis=0) == pytest.approx(0.05, abs=0.004)
    spread = np.sqrt(np.diag(fit.weight_covariance))
    assert draws.parameters["weights"].std(axis=0) == pytest.approx(spread, rel=0.1)
    assert np.array(curve.thinned().interval()) == pytest.approx(
        np.array(curve.interval()), abs=0.01
    )


def test_intervals_cover_data_drawn_from_the_model():
    rng = np.random.default_rng(4)
    x, basis = np.linspace(0, 1, 14), mc.Polynomial(3)
    design, train = basis.design(x)[:, 1:], np.r_[0:3, 5:9, 11:14]
    root = np.sqrt(len(train) / ((design[train] - design[train].mean(axis=0)) ** 2).sum())
    ratios = 1 / rng.chisquare(1, 1000)
    y = design @ (root * np.sqrt(ratios) * rng.standard_normal((3, 1000)))
    y = 7 + 0.2 * (y + rng.standard_normal(y.shape))
    held = np.delete(np.arange(14), train)
    low, high = mc.Regression(basis).fit(x[train], y[train]).predict(x[held]).interval(0.9)
    assert 0.88 < np.mean((low < y[held]) & (y[held] < high)) < 0.92


@pytest.mark.parametrize(
    "prior", [mc.FixedPrecisions(0.5, 10), mc.NormalGamma(0.1, 0.05, 2, 0.3)], ids=str
)
@pytest.mark.parametrize("sigma", [None, 0.5 + X])
def test_leave_one_out_equals_real_refits(prior, sigma):
    basis = mc.GaussianBasis(5, width=(0.7, 1.5), interval=(0, 1))
    fit = mc.Regression(basis, prior).fit(X, Y, sigma=sigma)
    # Predictions leave out settings that hold a millionth of the posterior between them.
    closed, refitted = fit.loo(), fit.k_fold(len(X))
    assert closed.log_density == pytest.approx(refitted.log_density, abs=1e-5)
    assert closed.residual == pytest.approx(refitted.residual, abs=1e-5)


def test_leave_one_out_relearns_the_default_hyperparameters():
    fit = mc.Regression(mc.Polynomial(4)).fit(X, Y)
    kernel = oracle.hierarchical_kernel(mc.Polynomial(4).design(X)[:, 1:])
    for row in (0, 11):
        rest = np.delete(np.arange(25), row)
        without = oracle.over_ratio(kernel[np.ix_(rest, rest)], Y[rest])
        assert fit.loo().log_density[row] == pytest.approx(fit.log_evidence - without, abs=1e-4)
    # A real refit also rescales the prior to the remaining rows, which matters little.
    assert fit.loo().elpd == pytest.approx(fit.k_fold(25).elpd, abs=0.1)


def test_sensitivity_equals_refits_at_other_scales():
    scales = np.array([0.01, 1, 30])
    found = mc.Regression(mc.Polynomial(3)).fit(X, Y).sensitivity(scales)
    refits = [mc.Regression(mc.Polynomial(3), mc.Hierarchical(s)).fit(X, Y) for s in scales]
    assert found == pytest.approx([fit.log_evidence for fit in refits])


def test_the_equivalent_kernel_obeys_the_lectures_identities():
    fit = mc.Regression(mc.GaussianBasis(7)).fit(X, Y)
    assert fit.equivalent_kernel(NEW) @ Y == pytest.approx(fit.predict(NEW).mean)
    assert fit.equivalent_kernel(NEW).sum(axis=1) == pytest.approx(1)
    fixed = mc.Regression(mc.GaussianBasis(7), mc.FixedPrecisions(2, 25)).fit(X, Y)
    design = fixed.model.basis.design(NEW, fixed.data.domain)
    assert fixed.equivalent_kernel(NEW, NEW) / 25 == pytest.approx(
        design @ fixed.weight_covariance @ design.T
    )


def test_labelled_data_keep_their_names_and_lose_only_incomplete_rows():
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=25), "flow": Y})
    frame.loc[3, "flow"] = np.nan
    model = mc.Regression(mc.Polynomial(3))
    fit = model.fit(frame.day, frame.flow)
    assert "flow on day (24 rows, 1 dropped)" in repr(fit)
    assert fit.log_evidence == pytest.approx(
        model.fit(np.delete(X, 3), np.delete(Y, 3)).log_evidence
    )
    assert fit.predict(frame.day[:2]).mean.shape == (2,)
    array = xr.DataArray(Y, {"depth": X}, name="salt")
    assert "salt on depth" in repr(model.fit(array.depth, array))


def test_a_fit_is_frozen_and_does_not_share_the_callers_arrays():
    y = Y.copy()
    fit = mc.Regression(mc.Linear()).fit(X, y)
    y[:] = 0
    assert fit.data.y[:, 0] == pytest.approx(Y)
    with pytest.raises(ValueError, match="read-only"):
        fit.data.y[0] = 1


@pytest.mark.parametrize(
    ("x", "y", "sigma", "message"),
    [
        ([1, 2, 3], [1, 2], None, "3 rows, but y has 2"),
        ([1, 2, np.inf], [1, 2, 3], None, "x is infinite in row 2"),
        ([2, 2, 2], [1, 2, 3], None, "x does not vary"),
        ([1, 2, 3], [5, 5, 5], None, "y does not vary"),
        ([1, 2, 3], [1, "two", 3], None, "'two' in row 1"),
        ([1, 2, 3], [1, 2, 4], [1, 0, 1], "above zero, but sigma is 0 in row 1"),
        ([[1, 7], [2, 7], [4, 7]], [1, 2, 4], None, "x1 does not vary"),
        (pd.Series([1, 2, 3]), pd.Series([1, 2, 4])[::-1], None, "different orders"),
        ([], [], None, "no complete rows"),
        (np.eye(30), np.arange(30), None, "columns; the limit is 4,096"),
    ],
)
def test_bad_input_names_the_place(x, y, sigma, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Regression(mc.GaussianBasis(9)).fit(x, y, sigma=sigma)


@pytest.mark.parametrize(
    ("rows", "noise", "outlier", "basis"),
    [
        (25, 0.3, 0, mc.GaussianBasis(40)),
        (8, 0.3, 0, mc.Polynomial(7)),
        (40, 1e-3, 0, mc.GaussianBasis(40)),
        (12, 0, 0, mc.Polynomial(20)),
        (60, 1e-3, 5, mc.Polynomial(12)),
    ],
)
@pytest.mark.parametrize("prior", [mc.Hierarchical(), mc.ZellnerSiow(1.0)], ids=str)
def test_leave_one_out_survives_interpolation_and_outliers(rows, noise, outlier, basis, prior):
    x = np.linspace(0, 1, rows)
    y = np.sin(2 * np.pi * x) + noise * np.random.default_rng(0).standard_normal(rows)
    y[rows // 3] += outlier
    fit = mc.Regression(basis, prior).fit(x, y)
    closed, refitted = fit.loo().log_density, fit.k_fold(rows).log_density
    # Zellner and Siow's prior depends on the rows, so a real refit changes it more.
    allowed = 0.1 if prior == mc.Hierarchical() else 4
    assert np.abs(closed - refitted).mean() < allowed


def test_a_period_that_x_does_not_sample_is_skipped():
    years = np.arange(1950, 1975)
    for x in (years, years.astype(str).astype("M8[D]")):
        models = [mc.Regression(basis) for basis in (mc.Linear(), mc.FourierBasis(2, period=1))]
        assert "one phase" in mc.compare(models, x, Y).skipped.values[1]


def test_periods_are_found_in_exact_uneven_and_dated_data():
    search, steps = mc.Regression(mc.FourierBasis(2)), np.arange(100.0)
    assert search.fit(steps, np.sin(steps)).summary()["period"] == pytest.approx(2 * np.pi)
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 1000, 150)
    star = mc.Regression(mc.FourierBasis(1)).fit(
        times, 10 * np.sin(2 * np.pi * times / 3.567) + rng.standard_normal(150)
    )
    assert star.summary()["period"] == pytest.approx(3.567, rel=1e-3)
    hours = np.datetime64("2024-03-01T00") + np.timedelta64(1, "h") * np.arange(25)
    daily = mc.Regression(mc.FourierBasis(1, "24h")).fit(hours, Y)
    plain = mc.Regression(mc.FourierBasis(1, 1)).fit(X, Y)
    assert daily.predict(["2024-03-05T06"]).mean == pytest.approx(plain.predict([0.25]).mean)


@pytest.mark.parametrize(
    "basis", [mc.Polynomial(3), mc.GaussianBasis(4), mc.SigmoidBasis(3) + mc.FourierBasis(1, 0.7)]
)
def test_the_coefficients_spell_out_the_curve(basis):
    fit = mc.Regression(basis).fit(X + 3, Y)
    table = mc.coefficients(fit)
    names = {"x": 3.4, "pi": np.pi} | {f: getattr(np, f) for f in ("exp", "tanh", "cos", "sin")}
    terms = [eval(t.replace("^", "**").replace("π·", "*pi*"), names) for t in table.index]
    assert terms @ table["mean"].to_numpy() == pytest.approx(fit.predict([3.4]).mean[0], abs=1e-6)
    if basis.family == "gaussian":
        assert table["std"].to_numpy() == pytest.approx(np.sqrt(np.diag(fit.weight_covariance)))
