"""The features of parts, the training outlines' features, and a quick guess at which ones fit.

A part's features are its two edges, as complex numbers in the outline's own frame, turned back by
the part's angle round the outline.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.shapes import geometry
from modelcomp.shapes.recognition.contours import PARTS, SIZE, SPAN, Contours

PLACES, EDGES = 64, 2
_EDGE = SPAN // EDGES
_UNIT = _EDGE * math.sqrt(EDGES)  # a straight part has features of length 1
_BLUR = 3  # points
_POWER_WEIGHTS = np.array([0.5, 0.35, 0.25], np.float32)
_PAIRS = 4096  # of an outline and a template, in a block that stays in the cache


def turns(count: int) -> Array:
    """The direction of the middle of each of `count` evenly spaced parts, (count, 1)."""
    return geometry.circle(count)[:, None] * np.exp(1j * np.pi / PARTS)


def features(points: Array, count: int) -> Array:
    """The features of `count` evenly spaced parts of outlines (..., SIZE): (..., count, EDGES)."""
    corners = np.arange(0, SIZE, SIZE // count)[:, None] + _EDGE * np.arange(EDGES + 1)
    return np.diff(points[..., corners % SIZE]) * (1 / (_UNIT * turns(count)))


def _sketches(points: Array, count: int) -> Array:
    """Which directions occur near the middle of `count` parts of outlines (n, SIZE), as 6 reals.

    They are three powers of the edges, blurred along the outline: a small slide hardly alters them.
    """
    z = points.T.astype(np.complex64, order="C")
    edges = np.roll(z, -(SPAN + _EDGE) // 2, axis=0) - np.roll(z, -(SPAN - _EDGE) // 2, axis=0)
    edges *= (1 / (_EDGE * turns(SIZE))).astype(np.complex64)
    apart = (np.arange(SIZE) - np.arange(0, SIZE, SIZE // count)[:, None] + SIZE / 2) % SIZE
    blur = np.exp(-(((apart - SIZE / 2) / _BLUR) ** 2).clip(0, 50) / 2, dtype=np.float32)
    blur /= blur.sum(axis=1, keepdims=True)
    powers = (edges, edges * edges, edges * edges * edges)
    blurred = [w * blur @ p.view(np.float32) for w, p in zip(_POWER_WEIGHTS, powers, strict=True)]
    return (
        np.reshape(blurred, (3, count, -1, 2)).transpose(2, 1, 0, 3).reshape(len(points), count, 6)
    )


def as_rows(values: Array, shown: Array) -> Array:
    """Real vectors f, (n, PARTS, k), as rows (−2f, 1, |f|²), which are 0 where a part is hidden.

    A row times a column (t, |t|², 1) is |f − t|².
    """
    f = values * shown[..., None]
    return np.dstack([-2 * f, shown, np.einsum("npk,npk->np", f, f)]).astype(np.float32)


def _as_columns(values: Array) -> Array:
    """Real vectors t, (n, places, k), as columns (t, |t|², 1): (n, k + 2, places)."""
    length = np.einsum("npk,npk->np", values, values)[:, None]
    return np.concatenate([values.mT, length, np.ones_like(length)], axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Gallery:
    """points: (templates, SIZE), upright. Each example is followed by its mirror image."""

    points: Array

    @classmethod
    def of(cls, contours: Contours) -> "Gallery":
        z = contours.upright
        return cls(np.stack([z, geometry.reverse(z).conj()], axis=1).reshape(-1, SIZE))

    @cached_property
    def stored(self) -> Array:
        """The features at every place, (templates, PLACES, EDGES)."""
        return np.ascontiguousarray(features(self.points, PLACES))

    @cached_property
    def columns(self) -> Array:
        """The same, to multiply by `as_rows`: (templates, 6, PLACES)."""
        return _as_columns(self.stored.view(float))

    @cached_property
    def _laps(self) -> Array:
        """The sketches from point 0 and from half a part along: (2, PARTS × 7, templates)."""
        columns = _as_columns(_sketches(self.points, 2 * PARTS))[:, :-1]
        return columns.reshape(-1, 7, PARTS, 2).T.reshape(2, PARTS * 7, -1).copy()

    def misfits(self, points: Array, shown: Array) -> Array:
        """The mean squared difference of sketches at the best of 32 starts, (n, templates).

        points: (n, SIZE), upright. shown: (n, PARTS), the parts that count.
        """
        rows = as_rows(_sketches(points, PARTS), shown)
        starts = (np.arange(PARTS)[:, None] + np.arange(PARTS)) % PARTS
        least = np.empty((len(rows), len(self.points)), np.float32)
        step = max(_PAIRS // len(self.points), 4)
        for first in range(0, len(rows), step):
            rolled = rows[first : first + step, starts, :-1].reshape(-1, PARTS * 7)
            products = (rolled @ self._laps).reshape(2, -1, PARTS, len(self.points))
            least[first : first + step] = products.min(axis=(0, 2))
        least += rows[..., -1].sum(axis=1, keepdims=True)
        return least.clip(0) / shown.sum(axis=1, keepdims=True, dtype=np.float32)

    def typical_misfit(self, groups: Array) -> float:
        """The median squared difference of features between an example and its nearest other."""
        some = np.arange(0, len(groups), len(groups) // 32 + 1)
        rough = self.misfits(self.points[2 * some], np.ones((len(some), PARTS), bool))
        rough[groups[some, None] == groups.repeat(2)] = np.inf
        if np.isinf(rough).all():
            return math.inf
        places = (np.arange(PLACES)[:, None] + np.arange(0, PLACES, PLACES // PARTS)) % PLACES
        gaps = self.stored[rough.argmin(axis=1)][:, places] - self.stored[2 * some][:, places[:1]]
        return float(np.median((np.abs(gaps) ** 2).sum(axis=(2, 3)).min(axis=1))) / PARTS
