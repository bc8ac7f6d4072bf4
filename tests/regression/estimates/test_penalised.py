import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.linear_model import lasso_path as coordinate_descent

import modelcomp as mc
from modelcomp.regression.estimates import solvers
from modelcomp.regression.estimates.penalised import Lasso, Penalised, Ridge, lasso_path, ridge_path

X = np.linspace(0, 1, 25)
Y = np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(0).standard_normal(25)


def table(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) + 2
    return x, 5 + 2 * x[:, 0] - x[:, 1] + rng.normal(size=rows)


@pytest.mark.parametrize("shrink", [False, True])
@pytest.mark.parametrize("rows", [4, 30])
def test_ridge_path_solves_the_penalised_normal_equations(shrink, rows):
    x, y = table(0, rows, 6)
    path = ridge_path(mc.Linear(), x, y, [0.1, 30, 2], shrink_constant=shrink)
    design = np.c_[np.ones(rows), x]
    for penalty, weights, curve in zip([0.1, 30, 2], path.weights, path.predict(x), strict=True):
        normal = design.T @ design + penalty * np.diag([shrink, *[1] * 6])
        assert weights == pytest.approx(np.linalg.solve(normal, design.T @ y))
        assert curve == pytest.approx(design @ weights)
        fit = Ridge(mc.Linear(), penalty, shrink_constant=shrink).fit(x, y)
        assert fit.weights == pytest.approx(weights)
        hat = design @ np.linalg.solve(normal, design.T)
        assert fit.effective_parameters == pytest.approx(np.trace(hat))
        assert fit.equivalent_kernel(x) == pytest.approx(hat)


@pytest.mark.parametrize("sigma", [None, 0.2 + X])
def test_ridge_leave_one_out_equals_refitting(sigma):
    fit = Ridge(mc.Polynomial(5, raw=True), 0.01).fit(X, Y, sigma)
    refitted = fit.k_fold(25).residual
    assert fit.loo().residual == pytest.approx(refitted)
    scaled = refitted / (1 if sigma is None else sigma)
    path = fit.model.path(X, Y, sigma, [0.01])
    assert path.held_out_rms == pytest.approx(np.sqrt(np.mean(scaled**2)))


def test_lasso_path_matches_coordinate_descent():
    x, y = table(1, 60, 12)
    path = lasso_path(mc.Linear(), x, y)
    centred = x - x.mean(axis=0), y - y.mean()
    expected = coordinate_descent(*centred, alphas=path.penalties / 120, tol=1e-13, max_iter=9999)
    assert path.weights[:, 1:] == pytest.approx(expected[1].T, abs=1e-7)
    assert np.count_nonzero(path.weights[1]) == 2


@given(st.integers(0, 9999), st.integers(3, 30), st.integers(2, 30), st.booleans())
def test_lasso_is_optimal_with_ties_copies_and_few_rows(seed, rows, columns, whole):
    x, y = table(seed, rows, columns)
    if whole:
        x, y = np.sign(x - 2), np.round(y)
        x[:2], y[0] = [[1], [-1]], y[1] + 1
    x = np.c_[x, x[:, 0], -x[:, 1]]
    path = lasso_path(mc.Linear(), x, y)
    assert path.converged.all()
    products = 2 * (y - path.predict(x)) @ x / path.penalties[:, None]
    active = np.abs(path.weights[:, 1:]) > 1e-9
    assert np.abs(products).max() < 1 + 1e-6
    assert products[active] == pytest.approx(np.sign(path.weights[:, 1:])[active], abs=1e-6)


@pytest.mark.parametrize("basis", [mc.Polynomial(9, raw=True), mc.GaussianBasis(30, 2.0)])
@pytest.mark.parametrize("power", [1, 1.3, 4])
def test_ill_conditioned_designs_converge(basis, power):
    path = Penalised(basis, power=power).path(X, Y, penalties=np.logspace(1, -8, 10))
    assert path.converged.all()
    assert (np.diff(path.training_rms) < 1e-12).all()


@pytest.mark.parametrize("power", [1.01, 1.5, 3, 20])
def test_no_general_optimiser_beats_a_general_power(power):
    x, y = table(2, 20, 4)

    def cost(w):
        return ((y - w[0] - x @ w[1:]) ** 2).sum() + 7 * (np.abs(w[1:]) ** power).sum()

    fit = Penalised(mc.Linear(), 7, power).fit(x, y)
    other = minimize(cost, np.zeros(5), method="Powell", tol=1e-12)
    assert fit.converged
    assert cost(fit.weights) <= other.fun + 1e-9
    weights = fit.weights[1:]
    products = 2 * (y - fit.predict(x).mean) @ x / (7 * power)
    stationary = np.sign(products) * np.abs(products) ** (1 / (power - 1))
    assert weights == pytest.approx(stationary, abs=1e-4)


@pytest.mark.parametrize("kind", [Ridge, Lasso])
def test_a_standardised_and_cross_validated_fit_ignores_units(kind):
    x, y = table(3, 40, 5)
    model, units = kind(mc.Linear(), standardise=True), np.logspace(-6, 6, 5)
    fit, other = model.fit(x, y), model.fit(x * units + units, 1e5 * y)
    assert other.weights[1:] * units / 1e5 == pytest.approx(fit.weights[1:])
    assert fit.weights[1:3] == pytest.approx([2, -1], abs=0.5)


def test_lasso_leave_one_out_is_near_refitting_with_many_rows():
    fit = Lasso(mc.Linear(), 60).fit(*table(4, 210, 6))
    assert fit.loo().rms == pytest.approx(fit.k_fold(210).rms, rel=0.002)


def test_models_without_evidence_are_compared_by_cross_validation():
    basis = mc.Polynomial(15)
    models = [Ridge(basis, 1e-9), Ridge(basis), Lasso(basis), Lasso(mc.Polynomial(0))]
    results = mc.compare(models, X, Y, loo=True)
    assert (results.failure == "").all()
    assert results.loo_rms[1:3].max() < results.loo_rms[[0, 3]].min()


@pytest.mark.parametrize(("limit", "power"), [("MAX_KNOTS", 1), ("MAX_NEWTON_STEPS", 4)])
def test_a_solver_that_stops_early_says_so(monkeypatch, limit, power):
    monkeypatch.setattr(solvers, limit, 1)
    model = Penalised(mc.Polynomial(9, raw=True), 1e-6, power)
    assert not model.fit(X, Y).converged
    assert not mc.compare([model], X, Y).evidence_converged.item()
    assert "NOT CONVERGED" in repr(model.path(X, Y, penalties=[1e-6]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Penalised(mc.Linear(), 1, 0.5), "many minima"),
        (lambda: Lasso(mc.Linear(), -1), "above zero"),
        (lambda: ridge_path(mc.Linear(), X, Y, [1, np.nan]), "above zero"),
        (lambda: ridge_path(mc.Linear(), X, np.c_[Y, Y]), "one output"),
        (lambda: Lasso(mc.Linear()).fit([1, 2], [1, 3]), "Give a penalty"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(mc.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (Ridge(mc.Polynomial(15), 1e-9), X[::2], Y[::2]),
        (Ridge(mc.Polynomial(4), 0.3, shrink_constant=True), X, Y),
        (Ridge(mc.Linear(), 1e-3, standardise=True), *table(2, 12, 30)),
    ],
)
def test_ridge_leave_one_out_densities_equal_refitting_when_it_all_but_interpolates(model, x, y):
    fit = model.fit(x, y)
    if model.standardise:  # each refit would standardise anew
        fit = Ridge(mc.Linear(), 1e-3).fit(x / x.std(axis=0), y)
    refitted = fit.k_fold(len(y))
    assert model.fit(x, y).loo().log_density == pytest.approx(refitted.log_density, rel=1e-4)
    assert model.fit(x, y).loo([3, 1]).residual == pytest.approx(refitted.residual[[3, 1]])


def test_a_wide_table_in_large_units_is_still_cross_validated():
    x, y = table(3, 12, 30)
    fit = Ridge(mc.Linear(), 1.0).fit(1e7 * x, y)
    refitted = fit.k_fold(12)
    assert fit.loo().residual == pytest.approx(refitted.residual)
    assert fit.model.path(1e7 * x, y, penalties=[1]).held_out_rms == pytest.approx(refitted.rms)


def test_one_row_cannot_be_left_out():
    with pytest.raises(mc.InputError, match="at least 2 rows"):
        Lasso(mc.Polynomial(2), 1.0).fit([0.0], [1.0]).loo()
