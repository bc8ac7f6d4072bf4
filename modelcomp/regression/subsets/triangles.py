"""Least squares for many subsets at once, by updating triangular factors.

A subset is built by taking or dropping each column in turn. What remains is the R factor of the
undecided columns and y, with the taken columns projected out. Taking the first column strikes out
a row and a column; dropping it costs one pass of Givens rotations. Nothing is squared, so nearly
collinear columns keep their accuracy. The batch is the last axis throughout.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from modelcomp.core.arrays import Array

DEPENDENT = 1e-8  # a unit column this near to the span of the taken ones adds nothing


class Batch(NamedTuple):
    """Partly decided subsets: their `factor` (m, m, batch), with y last; the `rank` and `size`
    (in predictors) of what is taken; and a `code` with one bit for each decision."""

    factor: Array
    rank: Array
    size: Array
    code: Array

    def join(self, other: Self) -> "Batch":
        return Batch(*(np.concatenate(pair, axis=-1) for pair in zip(self, other, strict=True)))

    @property
    def misfit(self) -> Array:
        """1 − R², once every column is decided."""
        return self.factor[0, 0] ** 2


def drop_first(factor: Array) -> Array:
    """The factor without its first column."""
    result = np.zeros_like(factor[1:, 1:])
    carry = factor[0, 1:]
    for i in range(1, len(factor)):
        row = factor[i, i:]
        length = np.sqrt(carry[0] ** 2 + row[0] ** 2)
        empty = length < 1e-150
        length += empty
        cosine, sine = carry[0] / length + empty, row[0] / length
        result[i - 1, i - 1 :] = cosine * carry + sine * row
        carry = cosine * row[1:] - sine * carry[1:]
    return result


def take_first(factor: Array, width: int) -> tuple[Array, Array, list[Array]]:
    """Project out the first `width` columns: the factor left, the rank gained, the rows removed.

    A dependent column is dropped, and its row says that its weight is zero.
    """
    rank, rows = np.zeros(factor.shape[-1], np.intp), []
    for _ in range(width):
        row, rest = factor[0].copy(), factor[1:, 1:]
        dependent = np.abs(row[0]) < DEPENDENT
        if dependent.any():
            rest = rest.copy()
            rest[..., dependent] = drop_first(factor[..., dependent])
            row[0, dependent] = np.inf
        factor, rank = rest, rank + ~dependent
        rows.append(row)
    return factor, rank, rows


def branch(batch: Batch, width: int) -> tuple[Batch, Batch, list[Array]]:
    """The subsets without and with the next predictor, and the rows that taking it removes."""
    dropped = batch.factor
    for _ in range(width):
        dropped = drop_first(dropped)
    taken, gained, rows = take_first(batch.factor, width)
    return (
        Batch(dropped, batch.rank, batch.size, 2 * batch.code),
        Batch(taken, batch.rank + gained, batch.size + 1, 2 * batch.code + 1),
        rows,
    )


@dataclass(frozen=True)
class Moments:
    """The posterior `mean` (m, batch) and `covariance` (m, m, batch) of the decided weights
    followed by −s, where s = g / (1 + g); and `noise` (2, batch), the means of σ² and sσ².

    Back-substitution is linear in that vector, so it also holds for an average over subsets.
    """

    mean: Array
    covariance: Array
    noise: Array

    @classmethod
    def start(cls, misfit: Array, first: Array, second: Array, count: int) -> Self:
        """Before any weight, from 1 − R² and the first two moments of 1 − s."""
        explained = 1 - misfit
        noise = [misfit + first * explained, misfit * (1 - first) + (first - second) * explained]
        variance = second - first**2
        return cls((first - 1)[None], variance[None, None], np.array(noise) / (count - 3))

    def __getitem__(self, part: slice) -> "Moments":
        return Moments(self.mean[..., part], self.covariance[..., part], self.noise[..., part])

    def solve(self, rows: list[Array]) -> "Moments":
        """Put the weights of the columns that `take_first` removed in front."""
        width = len(rows)
        size = len(self.mean) + width
        mean = np.empty((size, self.mean.shape[-1]))
        covariance = np.empty((size, *mean.shape))
        mean[width:], covariance[width:, width:] = self.mean, self.covariance
        for i, row in reversed(list(enumerate(rows))):
            slope, later = row[1:] / -row[0], slice(i + 1, None)
            cross = np.einsum("ijb,jb->ib", covariance[later, later], slope)
            mean[i] = np.einsum("jb,jb->b", mean[later], slope)
            covariance[i, later] = covariance[later, i] = cross
            covariance[i, i] = np.einsum("jb,jb->b", cross, slope) + self.noise[1] / row[0] ** 2
        return Moments(mean, covariance, self.noise)

    def mix(self, share: Array, other: Self, other_share: Array) -> "Moments":
        """The mixture with `other`, in which the leading weights that it lacks are zero."""
        common = slice(len(self.mean) - len(other.mean), None)
        gap, mean, covariance = self.mean.copy(), share * self.mean, share * self.covariance
        gap[common] -= other.mean
        mean[common] += other_share * other.mean
        covariance[common, common] += other_share * other.covariance
        covariance += (share * other_share * gap)[:, None] * gap
        return Moments(mean, covariance, share * self.noise + other_share * other.noise)
