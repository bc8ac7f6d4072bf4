"""What a shape model is asked, and what it answers, when part of an outline is hidden."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.errors import InputError, require_count

MAX_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False)
class Gaps(ReadOnly):
    """Many outlines, each with one run of `width` hidden points, and each in its own frame.

    visible: (cases, D − width), counter-clockwise from the point after the gap to the one
        before it. The hidden points follow the last of these.
    first: (cases,) the index of the first hidden point, ascending. A model that treats all
        indices alike can ignore it.
    """

    visible: Array
    first: Array
    width: int

    @property
    def size(self) -> int:
        return self.visible.shape[1] + self.width

    def runs(self) -> Iterator[tuple[int, slice]]:
        """Each distinct value of `first`, with the cases that have it."""
        values, starts = np.unique(self.first, return_index=True)
        for value, ends in zip(values, pairwise([*starts, len(self.first)]), strict=True):
            yield int(value), slice(*ends)


@dataclass(frozen=True, eq=False)
class Filling(ReadOnly):
    """The estimate of the hidden points alone: `mean` is (cases, hidden), complex.

    This class claims no uncertainty. A model that has some returns a subclass that overrides
    `variance` and `sample`, and `covers` too unless its regions are Gaussian discs.
    """

    mean: Array

    @property
    def variance(self) -> Array | None:
        """The expected squared distance of each point from its mean, (cases, hidden)."""
        return None

    def covers(self, truth: Array, level: float) -> Array | None:
        """Whether each true point is in its own region of probability `level`, (cases, hidden)."""
        variance = self.variance
        if variance is None:
            return None
        return np.abs(truth - self.mean) ** 2 <= -np.log1p(-level) * variance

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Joint draws of the hidden points, (count, cases, hidden)."""
        raise InputError("This method gives one completion, with no distribution to draw from.")


@dataclass(frozen=True, eq=False)
class JoinedFilling(Filling):
    """The fillings of consecutive batches of cases, as one."""

    parts: tuple[Filling, ...]

    @property
    def variance(self) -> Array | None:
        return _join([part.variance for part in self.parts])

    def covers(self, truth: Array, level: float) -> Array | None:
        pieces = np.split(truth, np.cumsum([len(part.mean) for part in self.parts[:-1]], dtype=int))
        return _join([p.covers(piece, level) for p, piece in zip(self.parts, pieces, strict=True)])

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return np.concatenate([part.sample(count, rng) for part in self.parts], axis=1)


def _join(arrays: list[Array | None]) -> Array | None:
    known = [array for array in arrays if array is not None]
    return np.concatenate(known) if len(known) == len(arrays) else None


@dataclass(frozen=True, eq=False, repr=False)
class Completion(ReadOnly):
    """One outline with its hidden points estimated, in the frame that it was given in.

    given: (D,) complex, NaN where hidden. hidden: the indices that `filling` estimates, in order.
    """

    given: Array
    hidden: Array
    filling: Filling

    @cached_property
    def mean(self) -> Array:
        """The visible points, unchanged, and the estimates of the hidden ones: (D,) complex."""
        return self._insert(self.given, self.filling.mean[0])

    @cached_property
    def std(self) -> Array:
        """The expected RMS error of each point, (D,): 0 if visible, NaN if the method has none."""
        variance = self.filling.variance
        hidden = np.full(len(self.hidden), np.nan) if variance is None else np.sqrt(variance[0])
        return self._insert(np.zeros(len(self.given)), hidden)

    def sample(self, count: int, rng: np.random.Generator | int | None = None) -> Array:
        """Plausible whole outlines, (count, D). `rng` is a generator or a seed."""
        require_count("count", count, 1, MAX_DRAWS)
        draws = self.filling.sample(count, np.random.default_rng(rng))
        return self._insert(self.given, draws[:, 0])

    def _insert(self, whole: Array, values: Array) -> Array:
        result = np.tile(whole, (*values.shape[:-1], 1))
        result[..., self.hidden] = values
        result.flags.writeable = False
        return result

    def __repr__(self) -> str:
        return f"<Completion of {len(self.hidden)} hidden points of {len(self.given)}>"
