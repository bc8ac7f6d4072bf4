"""The network and the walk. tests/shapes/test_contract.py checks what all models share."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from modelcomp import InputError, shapes
from modelcomp.data import animals
from modelcomp.shapes.learned import strides
from modelcomp.shapes.learned.crossing import crosses_itself
from modelcomp.shapes.learned.moves import Moves

ANIMALS = animals()
TRAIN, TEST = (ANIMALS.points[side] for side in shapes.split(ANIMALS, 0))
SMALL = animals(8).points


@pytest.fixture(scope="module")
def network():
    return shapes.Network().fit(TRAIN)


@pytest.fixture(scope="module")
def small_walk():
    return shapes.Walk().fit(SMALL[:16])


def test_the_network_meets_its_targets(network):
    occlusion = shapes.Occlusion(TEST, 13, stride=4)
    score = occlusion.score(network, thorough=True)
    assert 0.55 < score.rms / occlusion.score(shapes.Interpolation().fit(TRAIN)).rms < 0.75
    assert_allclose(score.coverage, [0.5, 0.9], atol=0.04)


def test_the_network_cannot_beat_the_best_possible_on_gaussian_outlines():
    # A leak would show here: conditioning on the true covariance is the best that can be done.
    truth = shapes.Matern(1.5).fit(animals(32).points)
    occlusion = shapes.Occlusion(truth.sample(100, 1), 3)
    ratio = (
        occlusion.score(shapes.Network().fit(truth.sample(60, 0))).rms / occlusion.score(truth).rms
    )
    assert 0.98 < ratio < 1.2


def test_draws_of_several_gaps_have_the_stated_spread(network):
    z = TEST[0].copy()
    z[[126, 127, 0, 1, 2, *range(40, 53)]] = np.nan
    completion = network.complete(z)
    draws = completion.sample(500, np.random.default_rng(0))
    spread = np.sqrt((abs(draws - completion.mean) ** 2).mean(axis=0))
    assert_allclose(spread, completion.std, rtol=0.5)
    inside = completion.filling.covers(draws[:, completion.hidden], 0.9)
    assert 0.8 < inside.mean() < 0.99


def test_copies_of_outlines_do_not_narrow_the_regions():
    z = np.where(np.arange(8) == 3, np.nan, SMALL[20])
    once, twice = (shapes.Network(0.2).fit(np.tile(SMALL[:8], (n, 1))) for n in (1, 2))
    assert_allclose(twice.complete(z).std, once.complete(z).std)


def test_the_network_refuses_too_few_outlines_and_no_effort():
    with pytest.raises(InputError, match="at least 4 outlines, not 3"):
        shapes.Network().fit(TRAIN[:3])
    with pytest.raises(InputError, match="effort"):
        shapes.Network(effort=0)


def test_the_walk_beats_stationary_and_seldom_crosses():
    points = animals(64).points
    train, test = points[::4], points[1::4]
    walk, stationary = shapes.Walk().fit(train), shapes.Stationary().fit(train)
    assert walk.evidence.method == "prequential"
    assert walk.evidence.log_bayes_factor(stationary.evidence) > 50 * len(train)
    assert walk.log_density(test).mean() > stationary.log_density(test).mean() + 100
    assert crosses_itself(walk.sample(60, 0)).mean() < 0.25
    assert crosses_itself(stationary.sample(60, 0)).mean() > 0.75


def test_the_walk_is_a_density_of_the_coefficients(small_walk):
    """The density of the moves, times a numerical Jacobian from coefficients to moves."""

    def moves_of(reals):
        z = np.fft.ifft(np.r_[0, 8**0.5, reals.view(complex)], norm="ortho")[None]
        return np.ravel([strides.to_move(z[:, :k], z[:, k])[0] for k in range(2, 8)])

    walker = small_walk.walker
    for z in SMALL[20:23]:
        reals = np.fft.fft(z, norm="ortho")[2:].view(float)
        jacobian = [moves_of(reals + h) - moves_of(reals - h) for h in 1e-7 * np.eye(12)]
        expected = np.linalg.slogdet(np.divide(jacobian, 2e-7)).logabsdet
        for k, move in enumerate(moves_of(reals).reshape(6, 1, 2), 2):
            expected += Moves.of(walker.network(strides.senses(z[None, :k], 8))).log_density(move)[
                0
            ]
        expected += np.log(walker.weights(z[None])[0] / walker.total)
        assert small_walk.log_density(z) == pytest.approx(expected, abs=1e-3)


def test_the_density_of_the_walk_is_that_of_its_draws(small_walk):
    """Under draws from p, the mean of r / p is 1 for any density r, here a narrower Gaussian."""
    draws = small_walk.sample(40_000, 0)
    w = np.fft.fft(draws, norm="ortho")[:, 2:]
    variances = np.median(abs(w) ** 2, axis=0) / 4
    log_r = -(abs(w) ** 2 / variances + np.log(np.pi * variances)).sum(axis=1)
    assert np.exp(log_r - small_walk.log_density(draws)).mean() == pytest.approx(1, abs=0.3)


def test_the_evidence_of_the_walk_scores_each_outline_before_learning_it(small_walk):
    gain = shapes.Walk().fit(SMALL[:40]).log_evidence - small_walk.log_evidence
    assert gain == pytest.approx(small_walk.log_density(SMALL[16:40]).sum(), abs=1e-3)


def test_the_evidence_of_the_walk_does_not_depend_on_the_frame(small_walk):
    moved = shapes.Walk().fit(3e3 + (40 - 7j) * SMALL[:16])
    assert moved.evidence.log_bayes_factor(small_walk.evidence) == pytest.approx(0, abs=1e-3)


def test_the_walk_loses_on_outlines_that_are_gaussian():
    drawn = shapes.Matern(1.5).fit(animals(16).points).sample(64, 0)
    assert shapes.Walk().fit(drawn).log_evidence < shapes.Matern(1.5).fit(drawn).log_evidence
