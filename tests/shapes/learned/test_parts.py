"""The pieces that the learned models are made of, each against a plain calculation."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import logistic

from modelcomp.data import animals
from modelcomp.shapes.learned import arcs
from modelcomp.shapes.learned.crossing import crosses_itself, flow
from modelcomp.shapes.learned.cues import Library
from modelcomp.shapes.learned.echoes import echoes
from modelcomp.shapes.learned.moves import OUTPUTS, Moves
from modelcomp.shapes.learned.neighbours import Index
from modelcomp.shapes.learned.perceptron import Perceptron, _backward, _forward, _layers

POINTS = animals(64).points[:12]


def slope(function, x, step=1e-6):
    units = np.eye(x.size).reshape(-1, *x.shape) * step
    return np.reshape([function(x + u) - function(x - u) for u in units], x.shape) / (2 * step)


def test_backpropagation_is_the_derivative():
    rng, widths = np.random.default_rng(0), np.array([3, 5, 4, 2])
    weights, inputs = rng.standard_normal(54), rng.standard_normal((6, 3))
    layers, gradient = _layers(weights, widths), np.zeros(54)
    *activity, outputs = _forward(layers, inputs)
    _backward(layers, activity, outputs, _layers(gradient, widths))
    expected = slope(lambda w: (Perceptron(widths, w)(inputs) ** 2).sum() / 2, weights)
    assert_allclose(gradient, expected, rtol=1e-5, atol=1e-6)


def test_moves_are_a_logistic_mixture_with_the_stated_gradient():
    rng = np.random.default_rng(0)
    outputs = 0.3 * rng.standard_normal((3, OUTPUTS))
    moves = Moves.of(outputs)
    made = moves.draw(rng)
    parts = logistic.pdf(made.T[:, None], moves.centres, moves.scales).prod(axis=0)
    assert_allclose(np.exp(moves.log_weights).sum(axis=0), 1)
    assert_allclose(
        np.exp(moves.log_density(made)), (np.exp(moves.log_weights) * parts).sum(axis=0)
    )
    # The last components are wide, so the limit on their pull does not act.
    wide = np.arange(OUTPUTS) % 8 >= 2
    expected = slope(lambda o: -Moves.of(o).log_density(made).sum(), outputs)
    assert_allclose(moves.gradient(made)[:, wide], expected[:, wide], atol=1e-5)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=3, max_size=9))
def test_crossing_agrees_with_whole_number_arithmetic(corners):
    def side(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    sides = list(zip(corners, corners[1:] + corners[:1], strict=True))
    expected = any(
        side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        for (a, b), (c, d) in combinations(sides, 2)
    )
    assert crosses_itself((np.array([corners]) @ [1, 1j]) * (0.3 + 0.7j) + 5) == expected


def test_flow_is_its_formula():
    path, sensors = POINTS[:2].astype("c8"), np.array([0.5, 1j, -1 - 0.2j])
    middles = (path[:, 1:] + path[:, :-1]) / 2
    weights = 1 / (1 + (abs(middles[..., None] - sensors) / 0.4) ** 4)
    assert_allclose(
        flow(path, sensors, 0.4), np.einsum("np,nps->ns", np.diff(path), weights), atol=1e-4
    )


@pytest.mark.parametrize("width", [1, 7, 16])
def test_a_short_arc_is_exactly_its_sine_series(width):
    offsets = np.random.default_rng(0).standard_normal((3, width, 2)) @ [1, 1j]
    assert_allclose(arcs.to_arcs(offsets) @ arcs.sines(width), offsets, atol=1e-5)


def test_a_mirrored_gap_has_the_mirrored_cues():
    library, cuts = Library.of_outlines(POINTS[1:], 6), arcs.Cuts.of(POINTS, 6, np.arange(5))
    image = arcs.Cuts.of(POINTS[:, ::-1].conj(), 6, (6 - np.arange(5)) % 64)
    assert_allclose(image.arcs, cuts.arcs.conj(), atol=1e-4)
    expected, found = library.cues(cuts.visible).mirrored(), library.cues(image.visible)
    # The search for analogues is approximate, and need not meet the same ones.
    assert_allclose(found.guesses[:, :-1], expected.guesses[:, :-1], atol=1e-3)
    assert np.isclose(found.inputs, expected.inputs, atol=1e-2).mean(axis=1).min() > 0.9


def test_a_symmetric_outline_echoes_its_gap():
    half = np.cumsum(np.exp(1j * np.random.default_rng(0).normal(0, 1, 48)))
    outline = np.r_[half, half[::-1].conj()]
    cuts = arcs.Cuts.of(outline[None], 10, np.array([30]))
    guesses, _ = echoes(np.diff(cuts.visible), 10)
    assert np.linalg.norm(guesses[0, 1] - cuts.arcs) < 0.1 * np.linalg.norm(cuts.arcs)


def test_a_training_gap_gets_no_analogue_from_its_own_outline():
    library, cuts = Library.of_outlines(POINTS, 6), arcs.Cuts.of(POINTS, 6, np.arange(64))

    def error(owners):
        return np.linalg.norm(library.cues(cuts.visible, owners).guesses[:, -1] - cuts.arcs)

    assert error(None) < 0.05 * error(cuts.owners)


def test_a_small_index_finds_the_nearest_key():
    keys, queries = np.split(np.random.default_rng(0).standard_normal((420, 5), "f4"), [400])
    distances = ((queries[:, None] - keys) ** 2).sum(axis=-1)
    rows, found = Index.of(keys).nearest(queries, 4)
    assert_allclose(found, np.take_along_axis(distances, rows, axis=1), atol=1e-4)
    assert_allclose(found.min(axis=1), distances.min(axis=1), atol=1e-4)
