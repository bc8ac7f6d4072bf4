"""Gaussian mixture components with conjugate priors, read from sums of features.

For centred points of about unit spread, a component with scale β has the prior

    Σ ~ InverseWishart(d + 2, βI),    μ | Σ ~ N(0, 4Σ/β).

Each variance then has the mean β, in all three forms of Σ, and centres spread like the data
whatever β is. A log density is linear in the features of a point, so one matrix product scores
all points under all components, and one more sums their features.

`sums` is (features, ...), with the batch last so that small matrices are handled in long runs.
`scale` is β, and broadcasts against the batch.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

from modelcomp.core.arrays import Array
from modelcomp.core.errors import unknown
from modelcomp.core.spectrum import LOG_2PI

# The components of a mixture share one β, equally likely to be any of these. So tight clusters
# are not inflated by a prior meant for loose ones, and no variance can fall to zero.
SCALES = 3.0 ** -np.arange(12)
_CENTRE_WEIGHT = 0.25
_LOG_PI = math.log(math.pi)


@dataclass(frozen=True)
class Diagonal:
    """Independent coordinates, each with a variance ~ InverseGamma(3/2, β/2)."""

    dimension: int

    def features(self, points: Array) -> Array:
        """(d, n) to (features, n): 1, x and the squares."""
        return np.vstack([np.ones(points.shape[1]), points, self._pool(points**2)])

    def _pool(self, squares: Array) -> Array:
        """Add up the coordinates that share a variance."""
        return squares

    def _posterior(self, sums: Array, scale: Array) -> tuple[Array, Array, Array, Array]:
        """κ, the mean (d, ...), the scatters (variances, ...) and their degrees of freedom."""
        weight = sums[0] + _CENTRE_WEIGHT * scale
        first, second = sums[1 : 1 + self.dimension], sums[1 + self.dimension :]
        mean = first / weight
        scatter = second - self._pool(first * mean) + scale
        return weight, mean, scatter, 3 + sums[0] * (self.dimension // len(second))

    def log_marginal(self, sums: Array, scale: Array) -> Array:
        """log p(points) of the points that were summed, with μ and Σ integrated out."""
        weight, _, scatter, freedom = self._posterior(sums, scale)
        constant = gammaln(freedom / 2) - math.lgamma(1.5) + 1.5 * np.log(scale)
        centre = np.log(_CENTRE_WEIGHT * scale / weight) - sums[0] * _LOG_PI
        spread = freedom / 2 * np.log(scatter).sum(axis=0)
        return len(scatter) * constant + self.dimension / 2 * centre - spread

    def moments(self, sums: Array, scale: Array) -> tuple[Array, Array]:
        """The posterior means of μ, (..., d), and of Σ, (..., d, d)."""
        _, mean, scatter, freedom = self._posterior(sums, scale)
        variance = np.moveaxis(scatter / (freedom - 2), 0, -1)
        return np.moveaxis(mean, 0, -1), variance[..., None] * np.eye(self.dimension)

    def coefficients(
        self, sums: Array, scale: Array, rng: np.random.Generator | None = None
    ) -> Array:
        """The coefficients of the features in log N(x | μ, Σ), shaped like `sums`: their
        posterior mean, or one posterior draw if `rng` is given."""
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


@dataclass(frozen=True)
class Spherical(Diagonal):
    """One variance for all coordinates."""

    def _pool(self, squares: Array) -> Array:
        return squares.sum(axis=0, keepdims=True)


@dataclass(frozen=True)
class Full:
    """Any covariance."""

    dimension: int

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
        return features

    def _posterior(self, sums: Array, scale: Array) -> tuple[Array, Array, Array, Array]:
        """κ, the mean (d, ...), the scatter (d, d, ...) and its degrees of freedom."""
        weight = sums[0] + _CENTRE_WEIGHT * scale
        first = sums[1 : 1 + self.dimension]
        mean = first / weight
        scatter = sums[self._places[1:, 1:]] - first[:, None] * mean
        np.einsum("ii...->i...", scatter)[...] += scale
        return weight, mean, scatter, self.dimension + 2 + sums[0]

    def log_marginal(self, sums: Array, scale: Array) -> Array:
        weight, _, scatter, freedom = self._posterior(sums, scale)
        d = self.dimension
        gammas = sum(gammaln((freedom - j) / 2) - math.lgamma((d + 2 - j) / 2) for j in range(d))
        centre = np.log(_CENTRE_WEIGHT * scale / weight) - sums[0] * _LOG_PI
        spread = freedom / 2 * _log_determinant(scatter)
        return gammas + d / 2 * (centre + (d + 2) * np.log(scale)) - spread

    def moments(self, sums: Array, scale: Array) -> tuple[Array, Array]:
        _, mean, scatter, freedom = self._posterior(sums, scale)
        return np.moveaxis(mean, 0, -1), _batch_first(scatter / (freedom - self.dimension - 1))

    def coefficients(
        self, sums: Array, scale: Array, rng: np.random.Generator | None = None
    ) -> Array:
        weight, mean, scatter, freedom = self._posterior(sums, scale)
        d = self.dimension
        halves = (freedom - np.arange(d).reshape(d, *[1] * freedom.ndim)) / 2
        log_determinant = d * math.log(2) - _log_determinant(scatter)
        # Whatever follows, the density is exp(−|root x − shift|² / 2), and root'root = Σ⁻¹.
        root = _inverse_root(scatter)
        if rng is None:
            root, shift = root * np.sqrt(freedom), np.zeros_like(mean)
            log_determinant += digamma(halves).sum(axis=0) - d / weight
        else:
            # Bartlett's decomposition of a Wishart draw.
            gammas = rng.standard_gamma(halves, mean.shape)
            factor = np.einsum("ij,ij...->ij...", np.tri(d, k=-1), rng.standard_normal(root.shape))
            np.einsum("ii...->i...", factor)[...] = np.sqrt(2 * gammas)
            root = np.einsum("ji...,jk...->ik...", factor, root)
            shift = rng.standard_normal(mean.shape) / np.sqrt(weight)
            log_determinant += np.log(gammas).sum(axis=0)
        shift += np.einsum("ij...,j...->i...", root, mean)
        root = np.concatenate([-shift[:, None], root], axis=1)
        coefficients = -np.einsum("ij...,ik...->jk...", root, root)[self._pairs]
        coefficients[self._places.diagonal()] /= 2
        coefficients[0] += (log_determinant - d * LOG_2PI) / 2
        return coefficients


Form = Diagonal | Full
FORMS: dict[str, type[Form]] = {"spherical": Spherical, "diagonal": Diagonal, "full": Full}


def form_of(covariance: str, dimension: int) -> Form:
    if covariance not in FORMS:
        raise unknown("covariance", str(covariance), FORMS)
    return FORMS[covariance](dimension)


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
