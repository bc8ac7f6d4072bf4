import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from process_oracle import log_evidence, squared_exponential

import modelcomp as mc
from modelcomp.core.errors import Inapplicable
from modelcomp.regression.process import integration, search
from modelcomp.regression.process.kernels import named

X = np.linspace(0, 1, 25)
Y = np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(0).standard_normal(25)
SMOOTH = mc.GaussianProcess(mc.SquaredExponential())
FIT = SMOOTH.fit(X, Y)


@dataclass(frozen=True)
class Cosine(mc.Kernel):
    def __call__(self, a, b):
        return np.cos(2 * np.pi * (a - b.T) / 0.9)


def plane(rows):
    rng = np.random.default_rng(1)
    x = rng.random((rows, 2))
    return x, np.sin(7 * x[:, 0]) + 0.1 * rng.normal(size=rows)


@pytest.mark.parametrize("sigma", [None, 0.2 + X / 3])
def test_evidence_matches_a_dense_grid(sigma):
    evidence = SMOOTH.fit(X, Y, sigma).evidence
    assert evidence.method == "quadrature"
    expected = log_evidence(squared_exponential, X[:, None], Y, sigma)
    assert abs(evidence.log_value - expected) < min(evidence.error, 2e-3)


@pytest.mark.parametrize("sigma", [None, 0.2 + X / 3])
def test_a_kernel_with_two_features_is_that_basis_regression(sigma):
    prior = mc.Hierarchical(2.0)
    process = mc.GaussianProcess(Cosine(), prior).fit(X, Y, sigma)
    basis = mc.Regression(mc.FourierBasis(1, period=0.9), prior).fit(X, Y, sigma)
    assert process.evidence.log_bayes_factor(basis.evidence) == pytest.approx(0, abs=2e-3)
    assert process.predict(X).std == pytest.approx(basis.predict(X).std, rel=2e-3)
    assert process.loo().log_density == pytest.approx(basis.loo().log_density, abs=0.01)
    assert process.summary()["log_best_fit"] == pytest.approx(
        basis.summary()["log_best_fit"], abs=0.05
    )


@pytest.mark.parametrize(("budget", "method"), [(integration.BUDGET, "sampled"), (0, "laplace")])
def test_approximate_evidences_are_labelled_and_within_their_error(monkeypatch, budget, method):
    monkeypatch.setattr(integration, "BUDGET", budget)
    x, y = plane(30)
    evidence = SMOOTH.fit(x, y).evidence
    assert evidence.method == method
    expected = log_evidence(squared_exponential, x, y, step=0.3)
    assert abs(evidence.log_value - expected) < 2 * evidence.error < (0.1 if budget else 4)


@settings(max_examples=4)
@given(st.sampled_from([mc.SquaredExponential(), mc.Matern(1.5)]), st.integers(-40, 40))
def test_bayes_factors_ignore_units(kernel, power):
    models = [mc.Regression(mc.Polynomial(3)), mc.GaussianProcess(kernel)]
    moved = mc.compare(models, 2000 + 24 * X[::-1], (Y[::-1] + 5) * 10.0**power)
    expected = mc.compare(models, X, Y).log_bayes_factor.values
    assert moved.log_bayes_factor.values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("rows", "frequency"), [(300, 200), (6000, 3000)])
def test_the_search_finds_a_fine_ripple_under_a_broad_wave(rows, frequency):
    x, noise = np.linspace(0, 1, rows), 0.05 * np.random.default_rng(0).normal(size=rows)
    y = np.sin(4 * x) + 0.3 * np.sin(frequency * x) + noise
    assert SMOOTH.fit(x, y).noise_std == pytest.approx(0.05, rel=0.2)


def test_a_far_point_does_not_hide_the_length():
    assert SMOOTH.fit(np.append(X, 1e4), np.append(Y, 0)).kernel.length < 1


def test_a_period_is_found_under_a_trend():
    x = np.linspace(0, 9, 70)
    y = x**2 / 9 + np.sin(2 * np.pi * x / 1.3) + 0.2 * np.random.default_rng(0).normal(size=70)
    fit = mc.GaussianProcess(named("squared_exponential+periodic"), maximise=True).fit(x, y)
    assert fit.evidence.method == "maximised"
    assert fit.hyperparameters["part_1_period"] == pytest.approx(1.3, rel=0.02)


@pytest.mark.parametrize("maximise", [False, True])
def test_several_inputs_end_at_a_peak_and_ignore_the_idle_one(maximise):
    fit = mc.GaussianProcess(mc.Matern(), maximise=maximise).fit(*plane(80))
    moves = 0.2 * np.vstack([np.eye(3), -np.eye(3)])
    assert max(fit.surface(fit.mode + move) for move in moves) < fit.surface(fit.mode) + 1e-3
    assert fit.kernel.length[1] > 10 * fit.kernel.length[0]


def test_many_rows():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)
    fit = mc.GaussianProcess(mc.Matern(0.5)).fit(x, np.sin(9 * x) + 0.3 * rng.normal(size=len(x)))
    curve = fit.predict(X, noise=False)
    assert np.abs((curve.mean - np.sin(9 * X)) / curve.std).max() < 3.5
    assert curve.std.max() < 0.1


def test_the_equivalent_kernel_gives_the_mean_and_sums_to_one():
    order = np.random.default_rng(0).permutation(25)
    fit, new = SMOOTH.fit(X[order], Y[order]), [-0.3, 0.41, 1]
    kernel = fit.equivalent_kernel(new)
    assert kernel @ Y[order] == pytest.approx(fit.predict(new).mean)
    assert kernel.sum(axis=1) == pytest.approx(1)
    assert fit.loo().residual == pytest.approx(FIT.loo().residual[order])


def test_the_equivalent_kernel_gives_the_covariance_of_the_curve():
    fit = mc.GaussianProcess(mc.Matern(), maximise=True).fit(X, Y)
    covariance = np.cov(fit.sample_curves(X, 20_000, np.random.default_rng(0)).T)
    assert covariance == pytest.approx(fit.noise_std**2 * fit.equivalent_kernel(X), abs=2e-3)


def test_draws_leave_one_out_and_sensitivity_agree_with_direct_work():
    new, scales = [0.2, 1.4], np.array([0.1, 1, 10])
    curves, exact = (
        FIT.sample_curves(new, 8000, np.random.default_rng(0)),
        FIT.predict(new, noise=False),
    )
    assert curves.mean(axis=0) == pytest.approx(exact.mean, abs=0.05)
    assert curves.std(axis=0) == pytest.approx(exact.std, rel=0.05)
    for row in (3, 12, 20):
        without = SMOOTH.fit(np.delete(X, row), np.delete(Y, row))
        gain = FIT.log_evidence - without.log_evidence
        assert FIT.loo().log_density[row] == pytest.approx(gain, abs=0.02)
    refitted = [mc.GaussianProcess(prior=mc.Hierarchical(s)).fit(X, Y).log_evidence for s in scales]
    assert FIT.sensitivity(scales) == pytest.approx(refitted, abs=1)


def test_exact_data_are_interpolated_and_a_line_still_wins_on_a_line():
    fit = SMOOTH.fit(X, np.sin(5 * X))
    assert fit.predict([0.51]).mean == pytest.approx(np.sin(2.55), abs=1e-5)
    assert "the least that the prior allows" in repr(fit)
    results = mc.compare([SMOOTH, mc.Regression(mc.Polynomial(1))], X, 2 * X)
    assert results.posterior_probability.values == pytest.approx([0, 1])


def test_a_fit_survives_pickling_and_far_points_are_uncorrelated():
    assert pickle.loads(pickle.dumps(FIT)).predict(X).std == pytest.approx(FIT.predict(X).std)
    assert mc.Matern(length=1)([0], [1e30]) < 1e-20


def test_trouble_is_flagged(monkeypatch):
    assert not SMOOTH.fit(X, Y, 1e-12).evidence.converged
    monkeypatch.setattr(search, "MAX_STEPS", 1)
    assert not mc.GaussianProcess(maximise=True).fit(*plane(30)).evidence.converged


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: mc.GaussianProcess(mc.Matern), mc.InputError, "Expected a kernel"),
        (lambda: mc.Matern(2), mc.InputError, "0.5, 1.5 or 2.5"),
        (lambda: mc.GaussianProcess(mc.Periodic(1e-20)).fit(X, Y), mc.InputError, "too small"),
        (lambda: mc.Periodic(-1), mc.InputError, "above zero"),
        (lambda: 2 * mc.Matern(), mc.InputError, "scale is always inferred"),
        (lambda: named("matern32+perodic"), mc.InputError, "Did you mean 'periodic'"),
        (lambda: mc.GaussianProcess(mc.Matern(column=1)).fit(X, Y), mc.InputError, "no column 1"),
        (
            lambda: mc.GaussianProcess(mc.Matern(length=[1, 2])).fit(X, Y),
            mc.InputError,
            "2 lengths",
        ),
        (lambda: SMOOTH.fit(np.c_[X, 0 * X], Y), mc.InputError, "does not vary"),
        (lambda: SMOOTH.fit(*plane(5001)), Inapplicable, "too many"),
        (lambda: SMOOTH.fit([0, 1], [0, 1]), Inapplicable, "3 rows"),
        (lambda: mc.GaussianProcess(mc.Periodic()).fit(*plane(9)), Inapplicable, "one input"),
        (lambda: mc.GaussianProcess(max_rows=(9, 9)).fit(X, Y), Inapplicable, "max_rows"),
        (lambda: mc.GaussianProcess(prior=mc.EmpiricalBayes()).fit(X, Y), Inapplicable, "prior"),
    ],
)
def test_bad_input_is_refused(make, kind, message):
    with pytest.raises(kind, match=message):
        make()


def test_the_sweep_ranks_every_family_and_restores_the_winner(sweep):
    families = "family=gp,relevance,least_squares,ridge,lasso"
    status, folder = sweep(
        "experiment=regression", "data=sine", families, "family.degree=[3]", "arviz=1"
    )
    results = mc.open_results(folder)
    assert status == 0
    assert np.isfinite(results.loo_rms).all()
    assert results.posterior_probability.where(results.family == "gp").sum() == pytest.approx(1)
    assert mc.restore(folder).best.log_evidence == pytest.approx(
        results.log_evidence.where(results.family == "gp").max()
    )


def test_leave_one_out_of_a_wild_row_is_that_of_a_refit():
    y = np.sin(3 * X) + (np.arange(25) == 7)
    rest = SMOOTH.fit(np.delete(X, 7), np.delete(y, 7)).predict(X[7:8])
    found = SMOOTH.fit(X, y).loo([2, 7]).log_density[1]
    assert found == pytest.approx(rest.log_density(y[7:8]).item(), rel=0.01)
