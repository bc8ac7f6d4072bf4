"""The density of y given x, from a curve or from a background.

The curve has the plain regression's prior: a flat constant, p(σ²) = 1/σ², and Cauchy weights. The
background's prior moves and scales with the curve, so the improper factors are the plain ones.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.components import rounding_variance
from modelcomp.mixtures import outliers
from modelcomp.mixtures.outliers import log_half_cauchy, log_normal, scale_given, variance_of
from modelcomp.mixtures.sampler import Mixture, Rows
from modelcomp.regression.basis import Basis, with_constant
from modelcomp.regression.observations import Observations
from modelcomp.regression.priors import Prior

_STARTS = 96


@dataclass(frozen=True)
class CurveParts:
    """Draws of the `weights`, (columns, draws), the constant first; and, each (draws,), of σ² and
    of the background's `centre` and `breadth`, its variance."""

    weights: Array
    noise: Array
    centre: Array
    breadth: Array


class CurveMixture(Mixture):
    """Own parameters: the weights; log σ, unless there are error bars; the background's centre and
    log deviation. y is `middle` + `unit` × `target`, and the design is centred and orthogonal."""

    concentration = np.array([outliers.REGULAR, 1.0])

    def __init__(self, basis: Basis, prior: Prior, data: Observations) -> None:
        y, self.size = data.y[:, 0], len(data)
        self.middle = float(np.median(y))
        gaps = np.abs(y - self.middle)
        self.unit = float(np.median(gaps[gaps > 0]))
        self.target = (y - self.middle) / self.unit
        self.grain = max(rounding_variance(y) / self.unit**2, outliers.RESOLUTION**2)
        # Each point's precision is `precision`/σ². With error bars, σ² is their harmonic mean.
        self.known, self.precision = 0.0, np.ones(self.size)
        if data.sigma is not None:
            precision = (self.unit / data.sigma[:, 0]) ** 2
            self.known = 1 / precision.mean()
            self.precision = precision * self.known
        columns = basis.columns(data.x, data.domain)[:, 1:]
        self.means = self.precision @ columns / self.size
        columns = (columns - self.means) * (np.ptp(columns, axis=0) > 1e-12 * np.abs(self.means))
        self.root = np.zeros((0, 0))
        if columns.size:
            triangle = np.asarray(
                np.linalg.qr(columns * np.sqrt(self.precision)[:, None], mode="r")
            )
            root = prior.root(triangle, basis.groups(data.domain), self.size)
            root = np.diag(root) if root.ndim == 1 else root
            self.root = root @ np.linalg.svd(triangle @ root, full_matrices=False).Vh.T
        self.design = with_constant(columns @ self.root).T
        self.power = self.design[1:] ** 2 @ self.precision / self.size
        self.log_jacobian = (1 - self.size) * math.log(self.unit)

    def on_columns(self, weights: Array) -> Array:
        """Weights on the basis's own columns, for y in the user's units."""
        rest = self.unit * self.root @ weights[1:]
        return np.vstack([self.middle + self.unit * weights[0] - self.means @ rest, rest])

    def _breadth_floor(self, gap: Array, noise: Array) -> Array:
        return np.maximum(outliers.least_variance(gap, noise), self.grain)

    def parts(self, own: Array) -> CurveParts:
        noise = np.full(own.shape[1], self.known) if self.known else variance_of(own[-3])
        breadth = np.maximum(variance_of(own[-1]), self._breadth_floor(own[-2] - own[0], noise))
        return CurveParts(own[: len(self.design)], noise, own[-2], breadth)

    def log_curve_prior(self, parts: CurveParts, scale: float = 1.0) -> Array:
        """N(0, gσ²·scale²) with g ~ InverseGamma(1/2, 1/2) integrated out."""
        half, variance = len(self.design) / 2, parts.noise * scale**2
        tail = half * np.log1p((parts.weights[1:] ** 2).sum(axis=0) / variance)
        return math.lgamma(half) - half * math.log(math.pi) - (half - 0.5) * np.log(variance) - tail

    def _reach(self, weights: Array, noise: Array) -> Array:
        """The variance of a regular y over the data's x."""
        return noise + self.power @ weights[1:] ** 2

    def log_prior(self, own: Array) -> Array:
        parts = self.parts(own)
        reach = self._reach(parts.weights, parts.noise)
        total = self.log_curve_prior(parts) + log_half_cauchy(own[-1], np.log(4 * reach) / 2)
        total += log_normal((parts.centre - own[0]) ** 2, 4 * (reach + variance_of(own[-1])))
        if self.known:
            return total
        # Noise below y's rounding would let the curve collapse on a few tied points.
        return np.where(parts.noise >= self.grain, total + math.log(2), -np.inf)

    def log_densities(self, own: Array, rows: Rows) -> Array:
        parts, target = self.parts(own), self.target[rows]
        values = np.empty((2, own.shape[1], len(target)))
        np.matmul(parts.weights.T, self.design[:, rows], out=values[0])
        values[1] = parts.centre[:, None]
        values -= target
        values *= values
        if self.known:
            values[0] *= self.precision[rows]
        values = log_normal(values, np.array([parts.noise, parts.breadth])[..., None])
        if self.known:
            values[0] += np.log(self.precision[rows]) / 2
        return values

    def _normal_equations(self, shares: Array, rows: Rows) -> tuple[Array, Array]:
        """Φ'WΦ, (draws, M, M), and Φ'Wy, (draws, M, 1), of the points that `shares` hold."""
        design, weights = self.design[:, rows], shares * self.precision[rows]
        size = len(design)
        gram = np.zeros((len(shares), size * size))
        for block in (slice(i, i + 512) for i in range(0, design.shape[1], 512)):
            gram += (
                weights[:, block]
                @ (design[:, None, block] * design[:, block]).reshape(size**2, -1).T
            )
        return gram.reshape(-1, size, size), (weights @ (design * self.target[rows]).T)[..., None]

    def _ridged(self, gram: Array, ridge: Array | float) -> Array:
        """The posterior precision times σ², for g = 1/`ridge`. Only proposals and summaries use
        it, so the small addition that keeps it invertible is not in the evidence."""
        least = 1e-13 * np.einsum("pii->pi", gram) + 1e-100
        least[:, 1:] += np.reshape(ridge, (-1, 1))
        least[:, 0] += gram[:, 0, 0] == 0
        return gram + least[:, None] * np.eye(len(self.design))

    def starts(self, rows: Rows, rng: np.random.Generator) -> Array:
        """The points nearest to curves through a few random points, or through those of a band of
        y or of leverage. One start has no outliers."""
        design, target = self.design[:, rows], self.target[rows]
        keys = rng.random((_STARTS, len(target)))
        keys[0::8] = np.abs(target - rng.choice(target, (_STARTS // 8, 1)))
        keys[1::8] = ((design - np.median(design, axis=1, keepdims=True)) ** 2).sum(axis=0)
        sizes = rng.integers(len(design), len(design) + 3, _STARTS)
        sizes[0::8], sizes[1::8] = len(target) * rng.uniform(0.5, 0.95, (2, _STARTS // 8))
        kept = (len(target) * rng.uniform(0.5, 1, _STARTS)).astype(int)
        kept[1::8], kept[2] = sizes[1::8], len(target)
        for _ in range(2):
            limits = np.sort(keys, axis=1)[np.arange(_STARTS), sizes - 1]
            gram, pull = self._normal_equations(keys <= limits[:, None], rows)
            curves = (
                np.linalg.solve(self._ridged(gram, 1e-6 * _variance(gram)), pull)[..., 0] @ design
            )
            keys, sizes = (curves - target) ** 2 * self.precision[rows], kept
        limits = np.sort(keys, axis=1)[np.arange(_STARTS), sizes - 1]
        limits[1::2] *= 6  # so that these take in the tails of the regular points
        regular = keys <= limits[:, None]
        return np.array([regular, ~regular], dtype=float)

    def given(self, shares: Array, rows: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        target, size, draws = self.target[rows], len(self.design), shares.shape[1]
        gram, pull = self._normal_equations(shares[0], rows)
        count, ridge = shares[0].sum(axis=-1), 1e-3 * _variance(gram) + (gram[:, 0, 0] == 0)
        for step in range(4):  # MacKay's updates of g, and then a draw near them
            inverse = np.linalg.inv(self._ridged(gram, ridge))
            weights = (inverse @ pull)[..., 0]
            lengths = (weights[:, 1:] ** 2).sum(axis=1)
            squares = (shares[0] * (weights @ self.design[:, rows] - target) ** 2) @ self.precision[
                rows
            ]
            used = np.maximum(size - 1 - ridge * np.einsum("pii->p", inverse[:, 1:, 1:]), 0)
            noise = np.where(
                count > size + 1,
                squares / np.maximum(count - 1 - used, 1),
                (squares + ridge * lengths) / np.maximum(count - 1, 1),
            )
            noise = np.full(draws, self.known) if self.known else np.maximum(noise, self.grain)
            ridge = (used + 1) / (1 + lengths / noise)
            if step == 2:
                ridge *= np.exp(rng.normal(0, (used + 2) ** -0.5))
        mean = np.zeros((size + 2 + (not self.known), draws))
        deviation = np.zeros_like(mean)
        mean[:size] = weights.T
        if not self.known:
            # Against the lowest σ allowed, the posterior is a narrow edge.
            known = np.maximum(count - 2, 1)
            deviation[-3] = np.where(noise > self.grain, np.sqrt(0.5 / known), 2 / known)
            mean[-3] = np.maximum(np.log(noise), math.log(self.grain) + deviation[-3]) / 2
        mean[-2:], deviation[-2:] = self._background_given(shares[1], target, weights.T, noise, rng)
        root = deviation.T[:, None] * np.eye(len(mean))
        lower = np.linalg.cholesky(self._ridged(gram, ridge))
        root[:, :size, :size] = np.linalg.inv(lower).mT * np.sqrt(noise)[:, None, None]
        return mean, root

    def _background_given(
        self, shares: Array, target: Array, weights: Array, noise: Array, rng: np.random.Generator
    ) -> tuple[list[Array], list[Array]]:
        reach = self._reach(weights, noise)
        count, (middle,), squares = outliers.moments(shares, target[None])
        gap = np.where(count > 0.5, middle - weights[0], 0)
        least, free = self._breadth_floor(gap, noise), np.maximum(count - 1, 0)
        # A centre far beyond the curve's reach may be likelier if the background is as broad.
        far = np.maximum(gap**2 / 4 - reach, 0)
        options = np.maximum([squares, squares + far] / np.maximum([free, count], 1), least)
        costs = free * np.log(options) + squares / options + np.log(reach + options)
        broad = np.diff(costs + gap**2 / (4 * (reach + options)), axis=0)[0] < rng.logistic(
            0, 2, len(gap)
        )
        broad &= far > 0
        scale = scale_given(squares + broad * far, free + broad, least, np.sqrt(4 * reach), rng)
        log_size, width = outliers.part_of(*scale, rng)
        size = variance_of(log_size)
        centre = outliers.centre_given(
            count, middle, np.maximum(size, least), weights[0], 4 * (reach + size)
        )
        return [centre[0], log_size], [centre[1], width]

    def leverage(self, parts: CurveParts, shares: Array) -> float:
        """The trace of the map from y to the curve, with the points weighted by `shares`."""
        gram = self._normal_equations(shares[None], slice(None))[0]
        lengths = (parts.weights[1:] ** 2).sum(axis=0) / parts.noise
        ridge = float(np.mean(len(self.design) / (1 + lengths)))
        return float(np.trace(np.linalg.solve(self._ridged(gram, ridge), gram)[0]))


def _variance(gram: Array) -> Array:
    """The summed variances of the columns, over the points that made each Φ'WΦ."""
    moments = gram / (gram[:, :1, :1] + 1e-100)
    return np.abs(np.einsum("pii->p", moments) - (moments[:, 0] ** 2).sum(axis=1))
