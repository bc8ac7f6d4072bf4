"""A completed outline, with its measurements."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, generator
from modelcomp.shapes import geometry
from modelcomp.shapes.mending.broken import Broken
from modelcomp.shapes.mending.views import resample

_LARGE_SHARE = 0.4
_POINTS = (8, 4096)  # the fewest and the most in one gap
_COARSEST = 256  # new points are no farther apart than the perimeter over this


class Estimate(NamedTuple):
    """A posterior median, and the ends of the central credible interval."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Array, level: float) -> "Estimate":
        return cls(*np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist())

    def __str__(self) -> str:
        return f"{self.median:.4g} ({self.low:.4g} to {self.high:.4g})"


@dataclass(frozen=True, eq=False)
class Bridge:
    """What is believed of one gap, in the plane where its outline runs counter-clockwise.

    path: the arc to report, with both its ends. plausible: (arcs, points), other such paths.
    areas, lengths: (draws,), what the arc adds to those of the outline closed by its chord.
    doubts: warnings, in words.
    """

    path: Array
    plausible: Array
    areas: Array
    lengths: Array
    doubts: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Mended(ReadOnly):
    """A whole outline in the coordinates that it was given in.

    points: (n,) complex, the visible points, unchanged, with new ones in the gaps.
    completed: (n,) whether each point is new.
    plausible: for each gap, other arcs that could fill it, (arcs, points) complex.
    missing_share: the share of the perimeter that was missing. Intervals have probability `level`.
    notes: what was assumed, and any warning.
    """

    name: str
    points: Array
    completed: Array
    plausible: tuple[Array, ...]
    area: Estimate
    perimeter: Estimate
    missing_share: Estimate
    level: float
    notes: tuple[str, ...]

    @classmethod
    def of(cls, broken: Broken, bridges: dict[int, Bridge], level: float = 0.9) -> "Mended":
        """Join a broken outline and a bridge for each of its gaps."""
        seen = np.concatenate(broken.pieces)
        areas = np.array([geometry.signed_area(broken.mirror(seen))])
        perimeters = geometry.arc_lengths(np.append(seen, seen[0]))[-1:]
        step, visible_length = min(broken.step, perimeters[0] / _COARSEST), perimeters[0]
        parts, rng = [], generator(0, "gaps")
        for number, piece in enumerate(broken.pieces):
            new = np.empty(0, complex)
            if bridge := bridges.get(number):
                count = np.clip(round(geometry.arc_lengths(bridge.path)[-1] / step) - 1, *_POINTS)
                new = broken.mirror(resample(bridge.path, count + 2)[1:-1])
                # Gaps are taken to be independent, so their draws are paired in no set order.
                order = rng.permutation(len(bridge.areas))
                areas, perimeters = areas + bridge.areas[order], perimeters + bridge.lengths[order]
                visible_length -= abs(bridge.path[-1] - bridge.path[0])
            parts += [piece, new]
        share = Estimate.of(1 - visible_length / perimeters, level)
        notes = list(broken.notes)
        if share.median > _LARGE_SHARE:
            notes.append(f"about {share.median:.0%} is missing, so the shape is a guess")
        notes += dict.fromkeys(doubt for bridge in bridges.values() for doubt in bridge.doubts)
        return cls(
            broken.name,
            np.concatenate(parts),
            np.repeat(np.arange(len(parts)) % 2 == 1, [len(part) for part in parts]),
            tuple(broken.mirror(bridge.plausible) for bridge in bridges.values()),
            Estimate.of(np.maximum(areas, 0), level),
            Estimate.of(perimeters, level),
            share,
            level,
            tuple(notes),
        )

    @property
    def xy(self) -> Array:
        """The points as (n, 2) reals."""
        return np.column_stack([self.points.real, self.points.imag])

    def __repr__(self) -> str:
        return (
            f"<Mended '{self.name}': {self.completed.sum()} new points of {len(self.points)}, "
            f"area {self.area}, perimeter {self.perimeter}>"
        )
