"""Gaps of unknown length, in a form that the networks of `shapes.learned` can read.

The visible curve is resampled as if its gap were of one nominal width. The truth is the arc's
sine series, whatever its real length, and one more number that codes that length.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.shapes import geometry
from modelcomp.shapes.learned import arcs
from modelcomp.shapes.learned.arcs import Cuts
from modelcomp.shapes.learned.cues import Cues, Library

WIDTH, VISIBLE = 22, 106  # points
ARC_POINTS = 32
# The prior on the missing share of the perimeter is uniform between these quantiles.
_PRIOR = {0.0: 0.01, 0.1: 0.05, 0.85: 0.3, 0.97: 0.45, 1.0: 0.7}
# Trials take these numbers of gaps in turn. Each of g gaps is shorter by the factor g^0.75.
_GAP_COUNTS = np.array([1, 2, 1, 3, 1, 1, 2, 1, 6, 1, 1])
_SLACK, _WEIGHT = 0.01, 0.4  # of the code: it is finite for a straight arc, and of modest size
_PLASTIC = 1.324717957244746  # multiples of its inverse powers fill a square evenly
_STRETCH = 2  # steps
# Every fourth trial is traced badly, with errors of up to half a step. A model of smooth outlines
# would otherwise read pixel steps and noise as shape.
_SHAKY, _SHAKE = 4, 0.5
_CHUNK = 512  # gaps


def resample(curve: Array, count: int) -> Array:
    """An open curve at `count` equal steps, from its first point to its last."""
    along = geometry.arc_lengths(curve)
    return np.interp(np.linspace(0, along[-1], count), along, curve)


def cues_of(library: Library, visible: Array, gap_counts: Array, owners: Array | None) -> Cues:
    """As `Library.cues`, with the number of gaps in each outline and how shaky its tracing is."""
    gaps = 2 * np.log(np.minimum(gap_counts, _GAP_COUNTS.max())) - 1
    shake = np.sort(np.abs(np.diff(visible, 3)))[:, VISIBLE // 2] * WIDTH
    return library.cues(visible, owners, np.column_stack([gaps, np.log(shake + 0.05) + 0.5]))


def roughness(visible: Array, length: Array | float) -> Array:
    """How much longer than straight each short stretch of a tracing is, (..., stretches).

    visible: (..., VISIBLE), at equal steps along a curve of this `length`. Corners lengthen a few
    stretches, but pixel steps and noise lengthen most, and so the median.
    """
    straight = np.abs(visible[..., _STRETCH:] - visible[..., :-_STRETCH])
    return 1 / np.maximum(straight * ((VISIBLE - 1) / _STRETCH) / length, 1e-3)


def excess_of(code: Array) -> Array:
    """How much longer an arc is than a tracing of its chord, as a share of the visible length."""
    return 0.1 * np.exp(code.real / _WEIGHT) - _SLACK


def _code_of(excess: Array) -> Array:
    return _WEIGHT * np.log(np.maximum(excess + _SLACK, _SLACK / 4) / 0.1)


@dataclass(frozen=True, eq=False)
class Trials(Cuts):
    """Gaps cut from whole outlines. truth: (cases, TERMS + 1), the arc and its length's code.

    gap_counts: (cases,) each is as long as one of so many gaps of an outline.
    """

    truth: Array
    gap_counts: Array


def trials(points: Array, each: int) -> Iterator[Trials]:
    """`each` gaps in every outline (n, D), spread evenly over places and the prior, in batches."""
    closed = np.hstack([points, points[:, :1]])
    along = np.array([geometry.arc_lengths(outline) for outline in closed])
    # One axis serves all outlines: outline i runs from 2i to 2i + 1.
    axis = (along / along[:, -1:] + 2 * np.arange(len(points))[:, None]).ravel()
    offsets = np.linspace(0, 1, VISIBLE), np.linspace(-1, 0, ARC_POINTS + 2)[1:-1]
    total = len(points) * each
    for first in range(0, total, _CHUNK):
        number = np.arange(first, min(first + _CHUNK, total))[:, None]
        owners = number // each
        share = np.interp(number / _PLASTIC**2 % 1, list(_PRIOR), list(_PRIOR.values()))
        counts = _GAP_COUNTS[number % len(_GAP_COUNTS)]
        share /= counts**0.75
        places = number / _PLASTIC + np.hstack([(1 - share) * offsets[0], share * offsets[1]])
        both = np.interp(places % 1 + 2 * owners, axis, closed.ravel())
        visible, hidden = both[:, :VISIBLE], both[:, VISIBLE:]
        chord = np.abs(visible[:, :1] - visible[:, -1:]) / along[owners, -1]
        length = (1 - share) * along[owners, -1]
        chord *= np.median(roughness(visible, length), axis=1, keepdims=True)
        visible[::_SHAKY] += _shakes(length[::_SHAKY] / VISIBLE, generator(first, "shakes"))
        scale = arcs.unit(visible, WIDTH)
        arc = arcs.to_arcs((hidden - arcs.chord_points(visible, ARC_POINTS)) / scale).astype("c8")
        truth = np.hstack([arc, _code_of((share - chord) / (1 - share))], dtype="c8")
        yield Trials(arcs.in_frame(visible, scale), arc, owners[:, 0], truth, counts[:, 0])


def _shakes(steps: Array, rng: np.random.Generator) -> Array:
    """Errors of tracing, (cases, VISIBLE), for curves with these `steps`, (cases, 1)."""
    sizes = _SHAKE * steps * rng.random(steps.shape)
    return sizes * rng.standard_normal((len(steps), 2 * VISIBLE)).view(complex)
