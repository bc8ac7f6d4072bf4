"""All that the visible part of an outline says about its gap, as the inputs of a network.

There are four kinds of cue: the course of the outline on each side of the gap; other parts of it
that pass near the gap; its echoes of the gap; and similar gaps in the training outlines.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.shapes.learned.arcs import Cuts, fold
from modelcomp.shapes.learned.crossing import flow
from modelcomp.shapes.learned.echoes import echoes
from modelcomp.shapes.learned.neighbours import Index

# Distances along the outline from an end of the gap, in lengths of the gap.
_KNOTS = np.array([0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 29, 36, 44, 52]) / 14
_KEY_KNOTS = np.array([0, 1.5, 4, 7, 11, 17, 25, 36]) / 14
# Places in the gap's frame where passing parts are sensed: the right half, then its mirror image.
_SENSORS = (np.array([[0.12], [0.38]]) + 1j * np.linspace(-0.5, 0.5, 5)).ravel()
_SENSOR_RADIUS = 0.2
_KEY_REACH, _KEY_CHORD = 1.0, 2.0
_ANALOGUES = 4
_LIBRARY = 100_000  # gaps, before mirroring
_CHUNK = 2**15  # points at a time, to stay in the cache


@dataclass(frozen=True, eq=False)
class Cues:
    """inputs: (cases, a) real; first the scalars, then the two parts of `vector_count` vectors.

    guesses: (cases, c, TERMS) complex, whole arcs. The mirror image of a gap has the same scalars,
    and the conjugate vectors and guesses. The first scalar tells the length of the chord.
    """

    inputs: Array
    guesses: Array
    vector_count: int

    @classmethod
    def of(cls, scalars: list[Array], vectors: list[Array], guesses: Array) -> "Cues":
        parts = np.hstack(vectors, dtype="c8").view("f4")
        return cls(np.hstack([*scalars, parts], dtype="f4"), guesses, parts.shape[1] // 2)

    @classmethod
    def join(cls, parts: list["Cues"]) -> "Cues":
        inputs, guesses = [part.inputs for part in parts], [part.guesses for part in parts]
        return cls(np.vstack(inputs), np.vstack(guesses), parts[0].vector_count)

    def __getitem__(self, rows: Array | slice) -> "Cues":
        return Cues(self.inputs[rows], self.guesses[rows], self.vector_count)

    def mirrored(self) -> "Cues":
        signs = np.ones(self.inputs.shape[1], "f4")
        signs[1 - 2 * self.vector_count :: 2] = -1
        return Cues(self.inputs * signs, self.guesses.conj(), self.vector_count)


@dataclass(frozen=True, eq=False)
class Library:
    """The gaps of one width in the training outlines, and their mirror images."""

    width: int
    index: Index
    arcs: Array
    owners: Array

    @classmethod
    def of(cls, batches: Iterable[Cuts], width: int) -> "Library":
        parts = [(_keys(c.visible, width), c.arcs, c.owners.astype("i4")) for c in batches]
        keys, arcs, owners = map(np.concatenate, zip(*parts, strict=True))
        index = Index.of(np.vstack([keys, keys.conj()]).view("f4"))
        return cls(width, index, np.vstack([arcs, arcs.conj()]), np.tile(owners, 2))

    @classmethod
    def of_outlines(cls, points: Array, width: int) -> "Library":
        """From outlines (n, D). Wide gaps change slowly along an outline, so fewer are kept."""
        places = np.arange(0, points.size, max(-(-points.size // _LIBRARY), width // 8))
        chunks = np.array_split(places, len(places) * points.shape[1] // _CHUNK + 1)
        return cls.of((Cuts.of(points, width, chunk) for chunk in chunks), width)

    def cues(self, visible: Array, owners: Array | None = None, more: Array | None = None) -> Cues:
        """The cues of gaps in their frames, (cases, D − width), with any `more` scalars.

        A gap cut from a training outline names it in `owners`, and gets no analogue from it.
        """
        analogues, trust = self._analogues(visible, owners)
        known = trust if more is None else np.column_stack([trust, more])
        step = _CHUNK // visible.shape[1]
        chunks = (slice(start, start + step) for start in range(0, len(visible), step))
        return Cues.join([_cues(visible[c], self.width, analogues[c], known[c]) for c in chunks])

    def strangeness(self, visible: Array, owners: Array | None = None) -> Array:
        """The log squared distance of each gap from its nearest analogue, plus a constant."""
        return self._analogues(visible, owners)[1][:, 0]

    def _analogues(self, visible: Array, owners: Array | None) -> tuple[Array, Array]:
        """The weighted mean arc of the most similar gaps, and how far to trust it."""
        barred = None if owners is None else (owners.astype("i4"), self.owners)
        rows, distances = self.index.nearest(
            _keys(visible, self.width).view("f4"), _ANALOGUES, barred
        )
        distances = distances.clip(0, 100) + 0.005
        least = distances.min(axis=1)
        shares = (least[:, None] / distances) ** 4
        shares /= shares.sum(axis=1, keepdims=True)
        arcs = self.arcs[rows].view("f4")
        mean = shares[:, None] @ arcs
        spread = np.einsum("ck,ckt->c", shares, (arcs - mean) ** 2)
        trust = np.log(least) + 2, 3 * shares.max(axis=1) - 1, np.log(spread + 0.01) / 2 + 0.5
        return mean[:, 0].view("c8"), np.column_stack(trust)


@lru_cache(maxsize=256)
def _course(count: int, width: int, knots: tuple[float, ...]) -> Array:
    """(count, 2 × spans): from `count` visible points to the mean direction between the knots."""
    places = np.array(knots) * (width + 1)
    hats = np.maximum(1 - np.abs(np.arange(count)[:, None] - np.minimum(places, count - 1)), 0)
    after = np.diff(hats) / np.diff(knots)
    return fold(after, -after[::-1]).astype("c8")


def _keys(visible: Array, width: int) -> Array:
    """What analogues are matched on: the chord's length first, then the course on both sides."""
    weights = np.diff(_KEY_KNOTS) * np.exp(-_KEY_KNOTS[:-1] / _KEY_REACH)
    weights = np.tile(np.sqrt(weights / weights.sum() / 2), 2).astype("f4")
    course = visible @ (_course(visible.shape[1], width, tuple(_KEY_KNOTS)) * weights)
    return np.hstack([2 * _KEY_CHORD * visible[:, :1].real, course])


def _passing(visible: Array, width: int) -> Array:
    """The flow of the outline past each sensor. An arc seldom crosses it, and often follows it."""
    count = visible.shape[1]
    skip = min(width + 1, count - 1) // 4
    sensors = np.concatenate([_SENSORS, -_SENSORS.conj()])
    passing = flow(visible[:, skip : count - skip], sensors, _SENSOR_RADIUS)
    return 5 * fold(*np.split(passing, 2, axis=1))


def _cues(visible: Array, width: int, analogues: Array, known: Array) -> Cues:
    count = visible.shape[1]
    steps = np.diff(visible)
    # A step is shorter than the spacing where it cuts a corner.
    shortfall = 5 * (np.abs(steps[:, [0, 1, 2, -1, -2, -3]]) * (width + 1) - 1).clip(-1, 1)
    corners = shortfall[:, :3] + shortfall[:, 3:] + 1j * (shortfall[:, :3] - shortfall[:, 3:])
    course = visible @ _course(count, width, tuple(_KNOTS))
    chord = np.minimum(2 * visible[:, :1].real, 2)
    share = np.full_like(chord, 1.5 * np.log(8 * (width + 1) / (count + width)))
    guesses, trust = echoes(steps, width)
    guesses = np.concatenate([guesses, analogues[:, None]], axis=1)
    leading = guesses[..., :3].reshape(len(visible), -1)
    return Cues.of(
        [3 * chord - 2, 3 * np.sqrt(np.abs(1 - chord)) - 1.5, share, trust, known],
        [course, corners * 0.7, _passing(visible, width), leading],
        guesses,
    )
