"""The density of an outline's parts given one example: a hidden Markov chain round the example.

A part's features are its two edges, as complex numbers in the outline's own frame, turned back by
the part's angle round the outline. Its hidden state is the place on the example that it copies.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.shapes import geometry
from modelcomp.shapes.gaussian import draw_student, log_student, squared
from modelcomp.shapes.recognition.contours import PARTS, SIZE, SPAN, Contours

PLACES, EDGES, FREEDOM = 64, 2, 4
_EDGE = SPAN // EDGES
_UNIT = _EDGE * math.sqrt(EDGES)  # a straight part has features of length 1
_JUMP = 1e-4  # the chance that a part comes from anywhere on the example
_TURN = 0.3  # radians between the rotations that are tried when much is hidden
_COLUMNS, _ROWS = 256, 4  # examples and outlines in a block, which stays in the cache


def _turns(count: int) -> Array:
    """The direction of the middle of each of `count` evenly spaced parts, (count, 1)."""
    return geometry.circle(count)[:, None] * np.exp(1j * np.pi / PARTS)


def features(points: Array, count: int) -> Array:
    """The features of `count` evenly spaced parts of outlines (..., SIZE): (..., count, EDGES)."""
    corners = np.arange(0, SIZE, SIZE // count)[:, None] + _EDGE * np.arange(EDGES + 1)
    return np.diff(points[..., corners % SIZE]) / (_UNIT * _turns(count))


def templates(contours: Contours) -> Array:
    """The features at every place of each outline and its mirror image, (n, 2, PLACES, EDGES)."""
    z = contours.upright
    return features(np.stack([z, geometry.reverse(z).conj()], axis=1), PLACES)


def typical_misfit(stored: Array, groups: Array) -> float:
    """The median squared difference of features between an outline and its nearest other."""
    flat = stored[:, :, :: PLACES // PARTS].reshape(len(stored), 2, -1)
    rolled = np.arange(PLACES)[:, None] + np.arange(0, PLACES, PLACES // PARTS)
    misfits = []
    for row in range(0, len(stored), len(stored) // 32 + 1):
        starts = stored[row, 0, rolled % PLACES].reshape(PLACES, -1)
        others = flat[groups != groups[row]].reshape(-1, starts.shape[1])
        cross = (others @ starts.conj().T).real
        distances = squared(others).sum(axis=1)[:, None] + squared(starts).sum(axis=1) - 2 * cross
        misfits.append(distances.min(initial=np.inf) / PARTS)
    return max(float(np.median(misfits)), 0.0)


@dataclass(frozen=True, eq=False)
class Chain:
    """stored: the examples' `templates`. slide, tolerance: as in `Recognizer`."""

    stored: Array
    slide: float
    tolerance: float

    @cached_property
    def transitions(self) -> Array:
        """[i, j] is the chance that a part copies place i, if the one before it copied place j."""
        ahead = np.arange(PLACES)[:, None] - np.arange(PLACES) - PLACES // PARTS
        slip = np.abs((ahead + PLACES // 2) % PLACES - PLACES // 2) / PLACES
        weights = np.exp(-slip / self.slide) if self.slide else 1.0 * (slip == 0)
        return (1 - _JUMP) * weights / weights.sum(axis=0) + _JUMP / PLACES

    @cached_property
    def _blocks(self) -> list[Array]:
        """Columns (t, |t|², 1) for blocks of examples: (6, PLACES × examples) each."""
        t = self._scaled(self.stored.reshape(-1, PLACES, EDGES))
        columns = np.dstack([t, (t**2).sum(axis=2), np.ones(t.shape[:2])]).astype(np.float32)
        blocks = np.array_split(columns, math.ceil(len(columns) / _COLUMNS))
        return [np.ascontiguousarray(block.T).reshape(columns.shape[2], -1) for block in blocks]

    def _scaled(self, values: Array) -> Array:
        return np.ascontiguousarray(values).view(float) / (self.tolerance * math.sqrt(FREEDOM / 2))

    def log_density(self, contours: Contours, shown: Array) -> Array:
        """log p(the parts `shown`, (n, PARTS) | each example): (n, examples).

        The mirror image, the start and every slide are summed over. The frame of an outline that
        is largely hidden is uncertain, so nearby rotations are too.
        """
        parts = features(contours.upright, PARTS)
        reach = (5 * (1 - contours.seen.mean(axis=1))).astype(int)
        result = np.empty((len(parts), len(self.stored)))
        for most in np.unique(reach):
            rows = reach == most
            rotations = np.exp(1j * _TURN * np.arange(-most, most + 1))
            each = np.hstack([self._forward(parts[rows] * r, shown[rows]) for r in rotations])
            each = each.reshape(rows.sum(), len(rotations), -1, 2)
            result[rows] = log_sum_exp(log_sum_exp(each), 1) - math.log(2 * len(rotations))
        peak = log_student(np.zeros(1), EDGES, FREEDOM) - 2 * EDGES * math.log(self.tolerance)
        return result + peak * shown.sum(axis=1, keepdims=True)

    def _forward(self, parts: Array, shown: Array) -> Array:
        """The forward algorithm, less the Student constant: (n, 2 × examples)."""
        f = self._scaled(parts) * shown[..., None]
        # A row times a column of `_blocks` is 1 + |f − t|², or 1 for a hidden part.
        rows = np.dstack([-2 * f, shown, 1 + (f**2).sum(axis=2)]).astype(np.float32)
        transitions = self.transitions.astype(np.float32)
        steps = shown.nonzero()[1].max() + 1
        result = []
        for block in self._blocks:
            width = block.shape[1] // PLACES
            totals = np.empty((steps, len(rows), 1, width), np.float32)
            batch = _ROWS * _COLUMNS // width
            for first in range(0, len(rows), batch):
                some = slice(first, first + batch)
                belief = np.full(1, 1 / PLACES, np.float32)
                for k in range(steps):
                    joint = (rows[some, k] @ block).reshape(-1, PLACES, width)
                    # Student's exponent, EDGES + FREEDOM / 2, is 4.
                    np.square(np.square(joint, out=joint), out=joint)
                    np.divide(belief, joint, out=joint)
                    joint /= joint.sum(axis=1, keepdims=True, out=totals[k, some])
                    belief = transitions @ joint
            result.append(np.log(totals[:, :, 0]).sum(axis=0, dtype=float))
        return np.hstack(result)

    def draw(self, examples: Array, rng: np.random.Generator) -> Array:
        """A closed polygon from each of `examples`, (count,): (count, PARTS × EDGES)."""
        count = len(examples)
        slips = rng.choice(PLACES, (count, PARTS), p=self.transitions[:, 0])
        places = (rng.integers(PLACES, size=(count, 1)) + slips.cumsum(axis=1)) % PLACES
        parts = self.stored[examples[:, None], rng.integers(2, size=(count, 1)), places]
        parts = parts + self.tolerance * draw_student(parts.shape, FREEDOM, rng)
        edges = (parts * _turns(PARTS)).reshape(count, -1)
        # The model leaves out that an outline closes, so the gap is shared among the edges.
        return np.cumsum(edges - edges.mean(axis=1, keepdims=True), axis=1)
