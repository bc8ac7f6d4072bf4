"""The density of an outline's parts given one example: a hidden Markov chain round the example.

A part's hidden state is the place on the example that it copies.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.shapes.gaussian import draw_student, log_student
from modelcomp.shapes.recognition.contours import PARTS, Contours
from modelcomp.shapes.recognition.gallery import EDGES, PLACES, Gallery, as_rows, features, turns

FREEDOM = 4
SHORTLIST = 32  # templates that the forward algorithm is run on, for each outline
_JUMP = 1e-4  # the chance that a part comes from anywhere on the example
_TURN = 0.3  # radians between the rotations that are tried when much is hidden
_FALL = 2.8  # of a part's log density with log(1 + misfit); Student's 4 would overrate a sketch
_ROWS = 8  # outlines in a block, which stays in the cache


@dataclass(frozen=True, eq=False)
class Chain:
    """slide, tolerance: as in `Recognizer`."""

    gallery: Gallery
    slide: float
    tolerance: float

    @cached_property
    def transitions(self) -> Array:
        """[i, j] is the chance that a part copies place i, if the one before it copied place j."""
        ahead = np.arange(PLACES)[:, None] - np.arange(PLACES) - PLACES // PARTS
        slip = np.abs((ahead + PLACES // 2) % PLACES - PLACES // 2) / PLACES
        weights = np.exp(-slip / self.slide) if self.slide else 1.0 * (slip == 0)
        return (1 - _JUMP) * weights / weights.sum(axis=0) + _JUMP / PLACES

    def log_density(self, contours: Contours, shown: Array) -> Array:
        """log p(the parts `shown`, (n, PARTS) | each example): (n, examples).

        The mirror image, the start and every slide are summed over. The frame of an outline that
        is largely hidden is uncertain, so nearby rotations are too.
        """
        points, whole = contours.upright, contours.whole_parts
        reach = (5 * (1 - contours.seen.mean(axis=1))).astype(int)
        result = np.empty((len(points), len(self.gallery.points) // 2))
        for most in np.unique(reach):
            rows = reach == most
            turned = (points[rows] * np.exp(1j * _TURN * k) for k in range(-most, most + 1))
            each = [
                self.given(z, shown[rows], self.gallery.misfits(z, whole[rows])) for z in turned
            ]
            result[rows] = log_sum_exp(np.array(each), 0) - math.log(len(each)) if most else each[0]
        return result

    def given(self, points: Array, shown: Array, misfits: Array) -> Array:
        """As `log_density`, for upright points (n, SIZE) in one rotation.

        It is exact for the SHORTLIST templates with the least `misfits`. The others matter little,
        and are extrapolated by their misfits from the farther half of the shortlist.
        """
        count = min(SHORTLIST, misfits.shape[1])
        nearest = np.argpartition(misfits, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(misfits, nearest, 1).argsort(), 1)
        exact = self._forward(features(points, PARTS), shown, nearest)
        seen = shown.sum(axis=1, keepdims=True, dtype=np.float32)
        rough = np.log(1 + misfits / self._spread) * (-_FALL * seen)
        shortfall = exact - np.take_along_axis(rough, nearest, axis=1)
        rough += shortfall[:, count // 2 :].mean(axis=1, keepdims=True)
        np.put_along_axis(rough, nearest, exact, axis=1)
        plain, mirrored = rough[:, ::2], rough[:, 1::2]
        either = np.maximum(plain, mirrored) + np.log(
            1 + np.exp(-abs(plain - mirrored).clip(0, 30))
        )
        peak = log_student(np.zeros(1), EDGES, FREEDOM) - 2 * EDGES * math.log(self.tolerance)
        return either + (peak * seen - math.log(2))

    @property
    def _spread(self) -> float:
        return float(self.tolerance**2 * FREEDOM / 2)

    def _forward(self, parts: Array, shown: Array, chosen: Array) -> Array:
        """The forward algorithm on each outline's `chosen` templates, less the Student constant."""
        rows = as_rows(np.ascontiguousarray(parts).view(float), shown) / self._spread
        rows[..., -1] += 1
        transitions, ones = self.transitions.astype(np.float32), np.ones(PLACES, np.float32)
        totals = np.empty((PARTS, *chosen.shape), np.float32)
        for first in range(0, len(rows), _ROWS):
            some = slice(first, first + _ROWS)
            columns = self.gallery.columns[chosen[some]].transpose(0, 2, 3, 1)
            costs = rows[some] @ columns.reshape(*columns.shape[:2], -1)
            # Student's exponent, EDGES + FREEDOM / 2, is 4.
            np.square(np.square(costs, out=costs), out=costs)
            belief: Array = np.full(1, 1 / PLACES, np.float32)
            for k, joint in enumerate(costs.reshape(len(costs), PARTS, PLACES, -1).swapaxes(0, 1)):
                np.divide(belief, joint, out=joint)
                joint /= np.matmul(ones, joint, out=totals[k, some])[:, None]
                belief = transitions @ joint
        return np.log(totals).sum(axis=0)

    def draw(self, examples: Array, rng: np.random.Generator) -> Array:
        """A closed polygon from each of `examples`, (count,): (count, PARTS × EDGES)."""
        count = len(examples)
        slips = rng.choice(PLACES, (count, PARTS), p=self.transitions[:, 0])
        places = (rng.integers(PLACES, size=(count, 1)) + slips.cumsum(axis=1)) % PLACES
        parts = self.gallery.stored[
            2 * examples[:, None] + rng.integers(2, size=(count, 1)), places
        ]
        parts = parts + self.tolerance * draw_student(parts.shape, FREEDOM, rng)
        edges = (parts * turns(PARTS)).reshape(count, -1)
        # The model leaves out that an outline closes, so the gap is shared among the edges.
        return np.cumsum(edges - edges.mean(axis=1, keepdims=True), axis=1)
