"""The evidence engine: Gaussian linear models, read from the singular values of their design.

Targets are y = Φw + ε, with ε ~ N(0, σ²I) and w ~ N(0, gσ²I). After one decomposition of Φ the
marginal likelihood at any ratio g costs O(rank), and σ² has a closed form. Other priors enter by
whitening Φ. Leading axes are batches: of models, of outputs, or of both.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dgeqrt

from modelcomp.core.arrays import Array
from modelcomp.core.quadrature import NEGLIGIBLE, Integral, integrate

LOG_2PI = math.log(2 * math.pi)


class Noise(Protocol):
    """A treatment of σ², given `count` real numbers whose whitened squares sum to `misfit`."""

    def log_marginal(self, misfit: Array, count: int) -> Array:
        """log ∫ (2πσ²)^(−count/2) exp(−misfit / 2σ²) p(σ²) dσ²."""

    def posterior(self, misfit: Array, count: int) -> tuple[Array, float]:
        """The scale s² and degrees of freedom ν of σ² ~ νs²/χ²(ν); ν is infinite if σ² is fixed."""


@dataclass(frozen=True)
class GammaNoise:
    """1/σ² ~ Gamma(shape, rate). The default is the improper p(σ²) = 1/σ²."""

    shape: float = 0.0
    rate: float = 0.0

    def log_marginal(self, misfit: Array, count: int) -> Array:
        shape = self.shape + count / 2
        constant = math.lgamma(shape) - count / 2 * LOG_2PI
        if self.shape:
            constant += self.shape * math.log(self.rate) - math.lgamma(self.shape)
        return constant - shape * np.log(self.rate + misfit / 2)

    def posterior(self, misfit: Array, count: int) -> tuple[Array, float]:
        freedom = 2 * self.shape + count
        return (2 * self.rate + misfit) / freedom, freedom


@dataclass(frozen=True)
class KnownNoise:
    """σ² = variance."""

    variance: float = 1.0

    def log_marginal(self, misfit: Array, count: int) -> Array:
        return -(count * (LOG_2PI + math.log(self.variance)) + misfit / self.variance) / 2

    def posterior(self, misfit: Array, count: int) -> tuple[Array, float]:
        return np.full_like(misfit, self.variance), math.inf


@dataclass(frozen=True)
class BestNoise:
    """σ² at its maximum, misfit / count."""

    def log_marginal(self, misfit: Array, count: int) -> Array:
        return -count / 2 * (LOG_2PI + 1 + np.log(misfit / count))

    def posterior(self, misfit: Array, count: int) -> tuple[Array, float]:
        return misfit / count, math.inf


@dataclass(frozen=True)
class Spectrum:
    """All that the evidence needs of a design and its targets.

    power: (..., rank) squared singular values.
    energy: (..., rank) squared projections of the targets on the left singular vectors.
    residual: (...) squared length of the targets outside the design's span.
    size: the length of one target vector.
    replicates: how many real target vectors are summed in `energy` and `residual`. They have
        their own weights and share g and σ². A complex vector counts as two, and σ² is then the
        variance of each of its parts.
    """

    power: Array
    energy: Array
    residual: Array
    size: int
    replicates: int = 1

    @property
    def count(self) -> int:
        """The number of real values that the evidence is a density of."""
        return self.size * self.replicates

    def terms(self, log_ratio: Array) -> tuple[Array, Array]:
        """log |I + gΦΦ'| and y'(I + gΦΦ')⁻¹y at each log g: (..., nodes) in, and twice out."""
        spread = self.power[..., :, None] * np.exp(log_ratio)[..., None, :]
        spread += 1
        misfit = (self.energy[..., None, :] @ (1 / spread))[..., 0, :] + self.residual[..., None]
        return np.log(spread, out=spread).sum(axis=-2), misfit

    def log_likelihood(self, log_ratio: Array, noise: Noise) -> Array:
        """log p(y | g) with the weights and the noise dealt with; (..., nodes) in and out."""
        log_determinant, misfit = self.terms(log_ratio)
        return noise.log_marginal(misfit, self.count) - self.replicates / 2 * log_determinant

    def ratio_limits(self) -> tuple[Array, Array]:
        """A range of log g below which the likelihood is flat, and above which it only falls."""
        top = self.power.max(axis=-1, initial=0)
        top = np.where(top > 0, top, 1)
        ratios = self.energy / np.maximum(self.power, 1e-32 * top[..., None])
        floor = np.maximum(self.residual, 1e-32 * self.energy.sum(axis=-1) + 1e-300) / self.count
        # With known noise, of variance 1, the weights can be large whatever the residual is.
        high = np.log(ratios.sum(axis=-1) / np.minimum(floor, 1) + 1 / top)
        low = -np.log(top * self.count) - NEGLIGIBLE
        return np.broadcast_to(low, high.shape), high + 2 * NEGLIGIBLE

    def integrate(
        self,
        log_prior: Callable[[Array], Array],
        noise: Noise,
        limits: tuple[Array, Array] | None = None,
    ) -> Integral:
        """The evidence with g integrated out. `log_prior` is the log density of log g.

        The default `limits` suit a prior whose mass lies above the lower of `ratio_limits`.
        """
        low, high = self.ratio_limits() if limits is None else limits
        return integrate(lambda u: self.log_likelihood(u, noise) + log_prior(u), low, high)


@dataclass(frozen=True)
class Decomposition:
    """Φ = U diag(singular) Vᴴ, with the targets split into Uᴴy and the rest.

    singular: (..., rank). vectors: V, (..., columns, rank). projected: (..., rank, outputs).
    residual: (..., outputs), the squared length outside the span.
    """

    singular: Array
    vectors: Array
    projected: Array
    residual: Array

    def pooled(self, size: int) -> Spectrum:
        """The spectrum of outputs that share their hyperparameters."""
        replicates = self.projected.shape[-1] * (2 if np.iscomplexobj(self.projected) else 1)
        energy = (np.abs(self.projected) ** 2).sum(axis=-1)
        return Spectrum(self.singular**2, energy, self.residual.sum(axis=-1), size, replicates)

    def separate(self, size: int) -> Spectrum:
        """The spectra of real outputs with their own hyperparameters, batched as (..., outputs)."""
        energy = np.swapaxes(self.projected, -1, -2) ** 2
        return Spectrum(self.singular[..., None, :] ** 2, energy, self.residual, size)


def decompose(design: Array, targets: Array) -> Decomposition:
    """Decompose `design` (..., rows, columns) against `targets` (..., rows, outputs).

    Both may be real or complex, and may be the columns of a `triangle` in place of the data.
    """
    # With the longest columns first, small singular values keep their relative accuracy even
    # when the columns differ in scale by many orders of magnitude.
    order = np.argsort(-np.abs(design).max(axis=-2, initial=0), axis=-1)
    ordered = np.take_along_axis(design, order[..., None, :], axis=-1)
    left, singular, right = np.linalg.svd(ordered, full_matrices=False)
    vectors = np.take_along_axis(right.conj().mT, np.argsort(order)[..., :, None], axis=-2)
    projected = left.conj().mT @ targets
    residual = (np.abs(targets - left @ projected) ** 2).sum(axis=-2)
    if left.shape[-1] == left.shape[-2]:
        residual = np.zeros_like(residual)
    return Decomposition(singular, vectors, projected, residual)


def triangle(chunks: Iterable[Array]) -> Array:
    """R of the QR factorisation of real row blocks, taken one at a time, which it may overwrite.

    R has the same column inner products as the stacked blocks, so it can stand in for them.
    Blocks in Fortran order of about 200 kB are fastest.
    """

    def reduce(block: Array) -> Array:
        rows = min(block.shape)
        factor = dgeqrt(min(rows, 8 if rows < 96 else 32), block, overwrite_a=True)[0]
        return np.triu(factor[:rows])

    held: list[Array] = []
    for chunk in chunks:
        held.append(reduce(chunk))
        if len(held) == 16:
            held = [reduce(np.vstack(held))]
    return held[0] if len(held) == 1 else reduce(np.vstack(held))
