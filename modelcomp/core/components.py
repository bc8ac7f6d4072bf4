"""Gaussian mixture components with conjugate priors, read from sums of features.

For centred points of about unit spread, a component with scale β has the prior

    Σ ~ InverseWishart(d + 2, βI),    μ | Σ ~ N(0, 400Σ/β).

Each variance then has the mean β, in all three forms of Σ, and centres spread equally widely
whatever β is. The components of a mixture share one β, equally likely to be any of the form's
`scales`, so tight clusters are not inflated by a prior meant for loose ones.

A log density is linear in the features of a point, so one matrix product scores all points under
all components, and one more sums their features. `sums` is (features, ...), with the batch last so
that small matrices are handled in long runs. `scale` is β, and broadcasts against the batch.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import digamma, gammaln

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import LOG_2PI

# Wide, because a narrower prior makes a second copy of a cluster nearly free.
CENTRE_WEIGHT = 1 / 400
_LOG_PI = math.log(math.pi)


def rounding_variance(column: Array) -> float:
    """δ²/12, where ties show `column` to be rounded to a step δ; otherwise 0."""
    values, ties = np.unique(column, return_counts=True)
    if len(values) in (1, len(column)):
        return 0.0
    step = np.median(np.diff(values))
    if (ties > 1).sum() == 1:  # one repeated value is no sign of a coarse grid
        step = min(step, np.ptp(values) / len(column))
    return float(step**2 / 12)


@dataclass(frozen=True, eq=False)
class Form(ABC):
    """A form of covariance, for points whose coordinates have these `rounding` variances, (d,).

    A rounded point's log density is averaged over its cell, which adds the rounding variance to its
    squares. So no component can collapse on ties, or gain by fitting the grid.
    """

    rounding: Array
    scales: ClassVar[Array] = 3.0 ** -np.arange(16)

    @property
    def dimension(self) -> int:
        return len(self.rounding)

    @abstractmethod
    def features(self, points: Array) -> Array:
        """(d, n) to (features, n), starting with 1 and x."""

    @abstractmethod
    def log_constant(self, count: Array, scale: Array) -> Array:
        """The part of `log_marginal` that depends on the number of points alone."""

    @abstractmethod
    def log_spread(self, sums: Array, scale: Array) -> Array:
        """The rest of `log_marginal`, which falls as the points spread out."""

    @abstractmethod
    def moments(self, sums: Array, scale: Array) -> tuple[Array, Array]:
        """The posterior means of μ, (..., d), and of Σ, (..., d, d)."""

    @abstractmethod
    def coefficients(
        self, sums: Array, scale: Array, rng: np.random.Generator | None = None
    ) -> Array:
        """The coefficients of the features in log N(x | μ, Σ), shaped like `sums`: their
        posterior mean, or one posterior draw if `rng` is given."""

    def log_marginal(self, sums: Array, scale: Array) -> Array:
        """log p(points | β) of the points that were summed, with μ and Σ integrated out."""
        return self.log_constant(sums[0], scale) + self.log_spread(sums, scale)

    def _log_centre(self, count: Array, scale: Array) -> Array:
        return -self.dimension / 2 * (np.log1p(count / (CENTRE_WEIGHT * scale)) + count * _LOG_PI)


class Diagonal(Form):
    """Independent coordinates, each with a variance ~ InverseGamma(3/2, β/2)."""

    def features(self, points: Array) -> Array:
        return np.vstack(
            [np.ones(points.shape[1]), points, self._pool(points**2 + self.rounding[:, None])]
        )

    def _pool(self, squares: Array) -> Array:
        """Add up the coordinates that share a variance."""
        return squares

    def _posterior(self, sums: Array, scale: Array) -> tuple[Array, Array, Array, Array]:
        """κ, the mean (d, ...), the scatters (variances, ...) and their degrees of freedom."""
        weight = sums[0] + CENTRE_WEIGHT * scale
        first, second = sums[1 : 1 + self.dimension], sums[1 + self.dimension :]
        mean = first / weight
        scatter = second - self._pool(first * mean) + scale
        return weight, mean, scatter, 3 + sums[0] * (self.dimension // len(second))

    def log_constant(self, count: Array, scale: Array) -> Array:
        variances = len(self._pool(np.ones(self.dimension)))
        gammas = gammaln((3 + count * self.dimension / variances) / 2) - math.lgamma(1.5)
        return variances * (gammas + 1.5 * np.log(scale)) + self._log_centre(count, scale)

    def log_spread(self, sums: Array, scale: Array) -> Array:
        _, _, scatter, freedom = self._posterior(sums, scale)
        return -freedom / 2 * np.log(scatter).sum(axis=0)

    def moments(self, sums: Array, scale: Array) -> tuple[Array, Array]:
        _, mean, scatter, freedom = self._posterior(sums, scale)
        variance = np.moveaxis(scatter / (freedom - 2), 0, -1)
        return np.moveaxis(mean, 0, -1), variance[..., None] * np.eye(self.dimension)

    def coefficients(
        self, sums: Array, scale: Array, rng: np.random.Generator | None = None
    ) -> Array:
        weight, mean, scatter, freedom = self._posterior(sums, scale)
        if rng is None:
            precision = freedom / scatter
            log_precision = digamma(freedom / 2) - np.log(scatter / 2) - 1 / weight
        else:
            precision = rng.chisquare(freedom, scatter.shape) / scatter
            mean = mean + rng.standard_normal(mean.shape) / np.sqrt(weight * precision)
            log_precision = np.log(precision)
        constant = (log_precision - LOG_2PI - precision * mean**2).sum(axis=0) / 2
        return np.concatenate([constant[None], precision * mean, -precision / 2])


class Spherical(Diagonal):
    """One variance for all coordinates."""

    def _pool(self, squares: Array) -> Array:
        return squares.sum(axis=0, keepdims=True)


class Full(Form):
    """Any covariance."""

    @cached_property
    def _pairs(self) -> tuple[Array, ...]:
        return np.triu_indices(self.dimension + 1)

    @cached_property
    def _places(self) -> Array:
        """Where each entry of (1, x)(1, x)' is among the features."""
        places = np.empty((self.dimension + 1,) * 2, int)
        places[self._pairs] = places.T[self._pairs] = np.arange(len(self._pairs[0]))
        return places

    def features(self, points: Array) -> Array:
        """(d, n) to (features, n): the upper triangle of (1, x)(1, x)'."""
        features = np.empty((len(self._pairs[0]), points.shape[1]))
        features[0], features[1 : self.dimension + 1] = 1, points
        for row, start in enumerate(self._places.diagonal()[1:]):
            np.multiply(points[row], points[row:], out=features[start:][: self.dimension - row])
            features[start] += self.rounding[row]
        return features

    def _posterior(self, sums: Array, scale: Array) -> tuple[Array, Array, Array, Array]:
        """κ, the mean (d, ...), the scatter (d, d, ...) and its degrees of freedom."""
        weight = sums[0] + CENTRE_WEIGHT * scale
        first = sums[1 : 1 + self.dimension]
        mean = first / weight
        scatter = sums[self._places[1:, 1:]] - first[:, None] * mean
        np.einsum("ii...->i...", scatter)[...] += scale
        return weight, mean, scatter, self.dimension + 2 + sums[0]

    def log_constant(self, count: Array, scale: Array) -> Array:
        halves = (3 + np.arange(self.dimension)) / 2
        gammas = (gammaln(np.add.outer(count / 2, halves)) - gammaln(halves)).sum(axis=-1)
        return gammas + self.dimension * halves[-1] * np.log(scale) + self._log_centre(count, scale)

    def log_spread(self, sums: Array, scale: Array) -> Array:
        _, _, scatter, freedom = self._posterior(sums, scale)
        return -freedom / 2 * _log_determinant(scatter)

    def moments(self, sums: Array, scale: Array) -> tuple[Array, Array]:
        _, mean, scatter, freedom = self._posterior(sums, scale)
        covariance = scatter / (freedom - self.dimension - 1)
        return np.moveaxis(mean, 0, -1), _batch_first(covariance)

    def _draw(
        self, sums: Array, scale: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """A posterior draw of R (d, d, ...), Rμ (d, ...) and log |Σ⁻¹|, where Σ⁻¹ = R'R."""
        weight, mean, scatter, freedom = self._posterior(sums, scale)
        # Bartlett's decomposition of a Wishart draw.
        squares = np.array([rng.chisquare(freedom - j, mean.shape[1:]) for j in range(len(mean))])
        factor = rng.standard_normal(scatter.shape)
        factor[np.triu_indices(len(mean))] = 0
        np.einsum("ii...->i...", factor)[...] = np.sqrt(squares)
        root = np.einsum("ji...,jk...->ik...", factor, _inverse_root(scatter))
        shift = _times(root, mean) + rng.standard_normal(mean.shape) / np.sqrt(weight)
        return root, shift, np.log(squares).sum(axis=0) - _log_determinant(scatter)

    def coefficients(
        self, sums: Array, scale: Array, rng: np.random.Generator | None = None
    ) -> Array:
        d = self.dimension
        if rng is None:
            weight, mean, scatter, freedom = self._posterior(sums, scale)
            root = _inverse_root(scatter) * np.sqrt(freedom)
            shift = _times(root, mean)
            gammas = digamma(np.subtract.outer(freedom, np.arange(d)) / 2).sum(axis=-1)
            constant = gammas + d * math.log(2) - _log_determinant(scatter) - d / weight
        else:
            root, shift, constant = self._draw(sums, scale, rng)
        root = np.concatenate([-shift[:, None], root], axis=1)
        coefficients = -np.einsum("ij...,ik...->jk...", root, root)[self._pairs]
        coefficients[self._places.diagonal()] /= 2
        coefficients[0] += (constant - d * LOG_2PI) / 2
        return coefficients


FORMS: dict[str, type[Form]] = {"spherical": Spherical, "diagonal": Diagonal, "full": Full}


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("ij...,j...->i...", matrices, vectors)


def _batch_first(matrices: Array) -> Array:
    return np.moveaxis(matrices, (0, 1), (-2, -1))


def _log_determinant(matrices: Array) -> Array:
    """Of positive definite (d, d, ...). LAPACK's cost for each call outweighs a small matrix."""
    if len(matrices) > 6:
        return np.linalg.slogdet(_batch_first(matrices)).logabsdet
    product = matrices[0, 0]
    while len(matrices) > 1:
        matrices = matrices[1:, 1:] - matrices[1:, :1] * (matrices[:1, 1:] / matrices[0, 0])
        product = product * matrices[0, 0]
    return np.log(product)


def _inverse_root(matrices: Array) -> Array:
    """R with R'R the inverse of positive definite (d, d, ...), by Gaussian elimination."""
    matrices, root = matrices.copy(), np.zeros_like(matrices)
    np.einsum("ii...->i...", root)[...] = 1
    for j in range(len(matrices)):
        multiples = matrices[j + 1 :, j, None] / matrices[j, j]
        matrices[j + 1 :, j + 1 :] -= multiples * matrices[j, j + 1 :]
        root[j + 1 :, : j + 1] -= multiples * root[j, : j + 1]
        root[j] /= np.sqrt(matrices[j, j])
    return root
