"""A completer with no density: a committee of small networks that predicts the missing arc."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import require_positive
from modelcomp.shapes.base import MIN_VISIBLE, ShapeFit, ShapeModel
from modelcomp.shapes.completion import Filling, Gaps
from modelcomp.shapes.gaussian import squared
from modelcomp.shapes.learned import arcs, committee
from modelcomp.shapes.learned.arcs import Cuts
from modelcomp.shapes.learned.committee import Examples, Record
from modelcomp.shapes.learned.cues import Library
from modelcomp.shapes.learned.perceptron import Perceptron, steps_for

# Hidden fractions that are trained on, and the gaps that each outline gives of each.
_GAPS = {0.015: 8, 0.05: 24, 0.1: 80, 0.15: 20, 0.2: 24, 0.3: 20, 0.45: 8}
_MOST_OUTLINES = 400  # any more give fewer gaps each
_UNITS = (96, 64)
_PASSES = 2.6
_LIKE_CASES = 64  # past errors that a draw chooses from


@dataclass(frozen=True)
class Network(ShapeModel):
    """Predicts a gap from its surroundings, from echoes of it and from similar training gaps.

    `effort` multiplies the length of training. `seed` fixes the training's random numbers.
    """

    effort: float = 1.0
    seed: int = 0
    family = "network"

    def __post_init__(self) -> None:
        require_positive("The effort", self.effort)

    @property
    def name(self) -> str:
        return self.family if self.effort == 1 else f"{self.family}({self.effort:g})"

    @property
    def complexity(self) -> float:
        return self.effort

    def learn(self, points: Array) -> ShapeFit:
        points = committee.distinct(points, self.family)
        rng, (count, size) = generator(self.seed, self.family), points.shape
        libraries: dict[int, Library] = {}
        parts, widths = [], []
        for fraction, each in _GAPS.items():
            width = min(max(round(fraction * size), 1), size - MIN_VISIBLE)
            places = rng.permutation(points.size)[: each * min(count, _MOST_OUTLINES)]
            cuts = Cuts.of(points, width, places)
            cues = _library(libraries, points, width).cues(cuts.visible, cuts.owners)
            parts.append(Examples(cues, cuts.arcs, cuts.owners))
            widths += [width] * len(places)
        steps = steps_for(len(widths), _PASSES * self.effort)
        examples = Examples.join(parts)
        del parts
        members, record = committee.convene(examples, _UNITS, steps, rng)
        records = {width: record[np.equal(widths, width)] for width in libraries}
        return NetworkFit(size, None, points, members, records, libraries)


def _library(known: dict[int, Library], points: Array, width: int) -> Library:
    if width not in known:
        known[width] = Library.of_outlines(points, width)
    return known[width]


@dataclass(frozen=True, eq=False, repr=False)
class NetworkFit(ShapeFit):
    """`points` are the training outlines, and `records` the errors at each width trained on."""

    points: Array
    members: tuple[Perceptron, ...]
    records: dict[int, Record]
    _libraries: dict[int, Library] = field(default_factory=dict)

    def fill_gaps(self, gaps: Gaps) -> Filling:
        width = gaps.width
        scale = arcs.unit(gaps.visible, width)
        library = _library(self._libraries, self.points, width)
        cues = library.cues(arcs.in_frame(gaps.visible, scale))
        arc, spread = committee.predict(self.members, cues)
        mean = arcs.chord_points(gaps.visible, width) + scale * (arc @ arcs.sines(width))
        record = self.records[min(self.records, key=lambda known: abs(np.log(known / width)))]
        return ArcFilling(mean, scale * spread[:, None], Record.keys_of(cues, arc, spread), record)

    def fill(self, points: Array, hidden: Array) -> Filling:
        missing = np.isin(np.arange(self.size), hidden)
        firsts = np.flatnonzero(missing & ~np.roll(missing, 1))
        runs = [(f + np.arange(np.roll(missing, -f).argmin())) % self.size for f in firsts]
        # Each gap sees the others bridged: at first by chords, and then by their estimates.
        whole = points.copy()
        for run in runs:
            ends = points[:, [(run[-1] + 1) % self.size, run[0] - 1]]
            whole[:, run] = arcs.chord_points(ends, len(run))
        for _ in range(min(len(runs), 2)):
            parts = []
            for run in runs:
                visible = np.roll(whole, -run[-1] - 1, axis=1)[:, : -len(run)]
                parts.append(self.fill_gaps(Gaps(visible, np.full(len(whole), run[0]), len(run))))
                whole[:, run] = parts[-1].mean
        place = np.empty(self.size, int)
        place[np.concatenate(runs)] = np.arange(len(hidden))
        return SeveralArcs(whole[:, hidden], tuple(parts), place[hidden])


@dataclass(frozen=True, eq=False)
class ArcFilling(Filling):
    """The error of a case is its complex `scale`, (cases, 1), times an error on `record`."""

    scale: Array
    keys: Array
    record: Record

    @property
    def _errors(self) -> Array:
        return self.record.errors @ arcs.sines(self.mean.shape[1])

    @property
    def variance(self) -> Array:
        return squared(self.scale) * squared(self._errors).mean(axis=0)

    def covers(self, truth: Array, level: float) -> Array:
        reach = np.quantile(squared(self._errors), level, axis=0)
        return squared(truth - self.mean) <= squared(self.scale) * reach

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        rows = self.record.similar(self.keys, _LIKE_CASES)
        chosen = rows[np.arange(len(rows)), rng.integers(rows.shape[1], size=(count, len(rows)))]
        return self.mean + self.scale * self._errors[chosen]


@dataclass(frozen=True, eq=False)
class SeveralArcs(Filling):
    """Independent gaps of the same cases. `order` arranges their points as they were asked for."""

    parts: tuple[Filling, ...]
    order: Array

    def _arrange(self, arrays: list[Any]) -> Array:
        return np.concatenate(arrays, axis=-1)[..., self.order]

    @property
    def variance(self) -> Array:
        return self._arrange([part.variance for part in self.parts])

    def covers(self, truth: Array, level: float) -> Array:
        ends = np.cumsum([part.mean.shape[1] for part in self.parts])[:-1]
        pieces = np.split(truth[:, np.argsort(self.order)], ends, axis=1)
        return self._arrange([p.covers(t, level) for p, t in zip(self.parts, pieces, strict=True)])

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return self._arrange([part.sample(count, rng) for part in self.parts])
