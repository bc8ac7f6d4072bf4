import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import modelcomp as mc
from modelcomp.regression.estimates.sequential import LeastMeanSquares, Sequential

X = np.linspace(0, 1, 25)
Y = np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(0).standard_normal(25)
PRIORS = [mc.Hierarchical(), mc.FixedPrecisions(2, 25), mc.NormalGamma(0.5, 2, 3, 1)]


@given(st.sampled_from(PRIORS), st.lists(st.integers(0, 25), max_size=6), st.booleans())
def test_any_batches_end_at_the_batch_fit(prior, cuts, bars):
    basis, sigma = mc.GaussianBasis(6), 0.2 + X if bars else None
    state = Sequential(basis, (0, 1), prior)
    for rows in np.split(np.arange(25), sorted(cuts)):
        state = state.update(X[rows], Y[rows], sigma[rows] if bars else None)
    fit = mc.Regression(basis, prior).fit(X, Y, sigma)
    assert state.log_evidence == pytest.approx(fit.log_evidence)
    assert state.weights == pytest.approx(fit.weights)
    assert state.weight_covariance == pytest.approx(fit.weight_covariance)
    assert state.predict(X).std == pytest.approx(fit.predict(X).std)


@pytest.mark.parametrize("prior", PRIORS[1:])
def test_the_evidence_is_the_product_of_one_step_predictions(prior):
    state, total = Sequential(mc.Polynomial(3, raw=True), (0, 1), prior), 0
    assert state.log_evidence == 0
    for x, y in zip(X, Y, strict=True):
        total += state.predict(x).log_density(y)[0]
        state = state.update(x, y)
    assert state.log_evidence == pytest.approx(total)


def test_memory_is_constant_and_earlier_states_stand():
    first = Sequential(mc.Linear(), (0, 1)).update(X, Y)
    later = first.update(np.tile(X, 400), np.tile(Y, 400)).update([np.nan, 1], [1, 1])
    assert (first.count, later.count) == (25, 10_026)
    assert len(pickle.dumps(later)) < len(pickle.dumps(first)) + 20


def test_only_evidences_of_one_stream_are_compared():
    line, cubic = (Sequential(mc.Polynomial(d), (0, 1)).update(X[:9], Y[:9]) for d in (1, 3))
    whole = Sequential(mc.Polynomial(1), (0, 1)).update(X, Y)
    assert cubic.update(X[9:], Y[9:]).evidence.log_bayes_factor(whole.evidence) > 3
    with pytest.raises(mc.InputError, match="different data"):
        line.evidence.log_bayes_factor(whole.evidence)


def test_least_mean_squares_follows_the_rule():
    x, y, weights = np.tile(X, 9), np.tile(Y, 9), np.zeros(3)
    for features, target in zip(np.vander(x, 3, increasing=True), y, strict=True):
        weights += 0.1 * (target - weights @ features) * features
    start = LeastMeanSquares(mc.Polynomial(2, raw=True), (0, 1), step=0.1)
    assert start.update(x[0], y[0]).update(x[1:], y[1:]).weights == pytest.approx(weights)


def test_the_default_step_converges_in_any_units():
    rng = np.random.default_rng(0)
    x = rng.uniform([2000, 0], [2024, 1e-6], (20_000, 2))
    y = x @ [3, 2e7] - 6000 + rng.normal(size=len(x))
    state = LeastMeanSquares(mc.Linear(), [(2000, 2024), (0, 1e-6)]).update(x, y)
    assert state.weights == pytest.approx([-6000, 3, 2e7], rel=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: LeastMeanSquares(mc.Linear(), (0, 1), 5.0).update(X, Y), "below 0.5 is safe"),
        (lambda: Sequential(mc.Linear(), (1, 0)), "lower to a higher"),
        (lambda: Sequential(mc.Linear(), 3), "low, high"),
        (lambda: Sequential(mc.Linear(), (0, 1)).update(X, Y[1:]), "shape"),
        (lambda: Sequential(mc.Linear(), (0, 1)).update(0.5, np.inf), "infinite"),
        (lambda: Sequential(mc.Linear(), (0, 1)).update(X, Y).update(1, 1, 2), "every update"),
        (lambda: Sequential(mc.Linear(), (0, 1)).weights, "proper prior"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(mc.InputError, match=message):
        make()
