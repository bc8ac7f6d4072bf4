import nist
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import modelcomp as mc
from modelcomp.regression.estimates.least_squares import LeastSquares, least_squares

X = np.linspace(0, 1, 25)
Y = np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(0).standard_normal(25)
CUBIC = mc.Polynomial(3, raw=True)


@pytest.mark.parametrize("name", nist.NAMES)
def test_nist_certified_values(reference_data, name):
    problem = nist.read(reference_data, name)
    basis = mc.Polynomial(len(problem.weights) - 1, raw=True)
    if name in ("NoInt1", "NoInt2", "Longley"):
        basis = mc.Linear(constant=name == "Longley")
    fit = least_squares(basis, problem.x, problem.y)
    assert nist.digits(fit.weights, problem.weights) >= 8
    assert nist.digits(fit.standard_errors, problem.standard_errors) >= 8
    assert nist.digits(fit.residual_std, problem.residual_std) >= 8


@given(st.integers(0, 999), st.sampled_from([6, 40, 9000]), st.sampled_from([0, 1, 3]))
def test_several_outputs_match_the_normal_equations(seed, rows, bar_columns):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(rows, 2)), rng.normal(size=(rows, 3))
    sigma = rng.uniform(0.5, 2, (rows, bar_columns)) if bar_columns else None
    fit = least_squares(mc.Linear(), x, y, sigma)
    bars = np.broadcast_to(1 if sigma is None else sigma, y.shape)
    for k in range(3):
        design, target = np.c_[np.ones(rows), x] / bars[:, [k]], y[:, k] / bars[:, k]
        inverse = np.linalg.inv(design.T @ design)
        weights = inverse @ design.T @ target
        misfit = ((target - design @ weights) ** 2).sum()
        variance = misfit / (rows - 3) if sigma is None else 1
        assert fit.weights[:, k] == pytest.approx(weights)
        assert fit.standard_errors[:, k] == pytest.approx(np.sqrt(variance * inverse.diagonal()))
        assert fit.noise_std[k] == pytest.approx(np.sqrt(misfit / rows))


@pytest.mark.parametrize("spread", [1, 1e-2, 1e-6])
def test_many_inputs_keep_their_digits_however_collinear(spread):
    rng = np.random.default_rng(0)
    x = spread * rng.normal(size=(6000, 10)) + rng.normal(size=(6000, 1))
    y = x.sum(axis=1) + rng.normal(size=6000)
    expected = np.linalg.lstsq(np.c_[np.ones(6000), x], y)[0]
    assert least_squares(mc.Linear(), x, y).weights == pytest.approx(expected, rel=1e-7)


def test_intervals_are_the_classical_ones():
    fit, design, new = least_squares(CUBIC, X, Y), np.vander(X, 4), np.vander([1.2], 4)[0]
    weights, misfit = np.linalg.lstsq(design, Y)[:2]
    scale = np.sqrt(misfit[0] / 21 * (1 + new @ np.linalg.solve(design.T @ design, new)))
    expected = stats.t(21, new @ weights, scale).interval(0.9)
    assert np.ravel(fit.predict(1.2).interval(0.9)) == pytest.approx(expected)
    assert fit.equivalent_kernel([1.2]) @ Y == pytest.approx(new @ weights)
    drawn = fit.draw(20_000, np.random.default_rng(0)).parameters["weights"]
    assert drawn.std(axis=0) == pytest.approx(fit.standard_errors * np.sqrt(21 / 19), rel=0.03)


@pytest.mark.parametrize("sigma", [None, 0.2 + X])
def test_leave_one_out_equals_refitting(sigma):
    fit = least_squares(CUBIC, X, Y, sigma)
    assert fit.loo().log_density == pytest.approx(fit.k_fold(25).log_density)
    assert fit.loo().residual == pytest.approx(fit.k_fold(25).residual)


def test_dependent_columns_give_the_shortest_weights_and_say_which_are_unknown():
    x = np.c_[X, 3 * X, X**2]
    fit = least_squares(mc.Linear(), x, Y)
    assert fit.rank == 3
    assert fit.weights == pytest.approx(np.linalg.pinv(np.c_[np.ones(25), x]) @ Y)
    assert np.isinf(fit.standard_errors).tolist() == [False, True, True, False]


def test_more_columns_than_points_interpolate_and_spoil_no_comparison():
    x, y = X[:20:2], Y[:20:2]
    for degree in (9, 12):
        predictive = least_squares(mc.Polynomial(degree), x, y).predict(x)
        assert predictive.mean == pytest.approx(y)
        assert np.isinf(predictive.std).all()
    results = mc.compare([LeastSquares(mc.Polynomial(d)) for d in (0, 3, 9)], x, y, loo=True)
    assert results.loo_rms.argmin("model") == 1
    assert "cannot predict" in results.skipped.values[2]
    assert not results.posterior_probability.any()


def test_bad_input_is_refused():
    with pytest.raises(mc.InputError, match="25 rows"):
        least_squares(CUBIC, X, Y[1:])
    with pytest.raises(mc.InputError, match="Expected a basis"):
        least_squares(3, X, Y)


def test_leave_one_out_survives_a_row_that_holds_all_the_misfit():
    fit = least_squares(CUBIC, X, np.where(np.arange(25) == 7, 1e10, Y))
    assert fit.loo().log_density == pytest.approx(fit.k_fold(25).log_density)


@pytest.mark.parametrize("unit", [1e50, 1e-50])
def test_raw_powers_that_a_double_cannot_hold_are_refused(unit):
    with pytest.raises(mc.InputError, match="Rescale x"):
        least_squares(mc.Polynomial(20, raw=True), unit * X, Y)
