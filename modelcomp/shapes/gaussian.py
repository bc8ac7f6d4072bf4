"""Fits that complete an outline by Gaussian conditioning.

An outline in any frame is z = a + b(m + r), with the mean shape m and a circular complex residual
r. The priors on a and b are flat, so the precision of z is zero along 1 and m, and conditioning
on the visible points uses no frame that the hidden points helped to set.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import circulant, solve_triangular

from modelcomp.core.arrays import Array
from modelcomp.core.gaussian import condition
from modelcomp.shapes import geometry
from modelcomp.shapes.base import ShapeFit
from modelcomp.shapes.completion import Filling, Gaps


def log_student(misfit: Array, size: int, freedom: float) -> Array:
    """The log density of a standard complex Student vector of squared length `misfit`.

    It is CN(0, I/τ) in `size` complex dimensions, with τ ~ Gamma(freedom/2, rate freedom/2).
    """
    if math.isinf(freedom):
        return -size * math.log(math.pi) - misfit
    a = freedom / 2
    constant = math.lgamma(a + size) - math.lgamma(a) - size * math.log(math.pi * a)
    return constant - (a + size) * np.log1p(misfit / a)


def draw_student(shape: tuple[int, ...], freedom: float, rng: np.random.Generator) -> Array:
    """Standard complex Student vectors, along the last axis of `shape`."""
    normal = rng.standard_normal((*shape, 2)) @ np.array([1, 1j]) / math.sqrt(2)
    if math.isinf(freedom):
        return normal
    return normal / np.sqrt(rng.gamma(freedom / 2, 2 / freedom, (*shape[:-1], 1)))


def squared(values: Array) -> Array:
    """|values|², without the square root that `abs` takes."""
    return values.real**2 + values.imag**2


@dataclass(frozen=True, eq=False)
class GaussianFilling(Filling):
    """Case i is complex Student, with the scale matrix `scale[i] * covariances[which[i]]`.

    The scale can cost more than the mean, so `find_scale` is called only if it is needed.
    """

    covariances: Array
    which: Array
    find_scale: Callable[[], Array]
    freedom: float

    @cached_property
    def scale(self) -> Array:
        return self.find_scale()

    @cached_property
    def _radius(self) -> Array:
        diagonals = np.diagonal(self.covariances, axis1=1, axis2=2).real
        return np.sqrt(diagonals)[self.which] * np.sqrt(self.scale)[:, None]

    @property
    def variance(self) -> Array:
        return self._radius**2 / (1 - 2 / self.freedom)

    def covers(self, truth: Array, level: float) -> Array:
        reach, a = -math.log1p(-level), self.freedom / 2
        reach = reach if math.isinf(a) else a * math.expm1(reach / a)
        return np.abs(truth - self.mean) <= math.sqrt(reach) * self._radius

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        roots = np.linalg.cholesky(self.covariances)[self.which]
        noise = draw_student((count, *self.mean.shape), self.freedom, rng)
        return self.mean + np.sqrt(self.scale)[:, None] * (roots @ noise[..., None])[..., 0]


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(ShapeFit):
    """Completes an outline by minimising zᴴ `precision` z, and claims no uncertainty."""

    @property
    def precision(self) -> Array:
        """(D, D), Hermitian."""
        raise NotImplementedError

    @property
    def stationary(self) -> bool:
        """Whether the precision is circulant, so that one solve serves every gap."""
        return False

    def fill(self, points: Array, hidden: Array) -> Filling:
        gain, covariance = condition(self.precision, hidden)
        seen = np.delete(np.arange(self.size), hidden)
        order = np.concatenate([seen, hidden])
        return self._apply(
            points[:, seen], gain[None, :, seen], covariance[None], order[None], [slice(None)]
        )

    def fill_gaps(self, gaps: Gaps) -> Filling:
        runs = {0: slice(None)} if self.stationary else dict(gaps.runs())
        # The indices of the visible points and then of the hidden ones, for each place of the gap.
        order = (np.array(list(runs))[:, None] + gaps.width + np.arange(self.size)) % self.size
        gains, covariances = condition(self.precision, order[:, -gaps.width :])
        gains = gains[np.arange(len(order))[:, None], :, order[:, : -gaps.width]].mT
        return self._apply(gaps.visible, gains, covariances, order, list(runs.values()))

    def _apply(
        self, visible: Array, gains: Array, covariances: Array, order: Array, runs: list[slice]
    ) -> Filling:
        return Filling(_multiply(visible, gains, runs))


def _multiply(visible: Array, gains: Array, runs: list[slice]) -> Array:
    """Each run of cases times its own gain."""
    result = np.empty((len(visible), gains.shape[1]), complex)
    for cases, gain in zip(runs, gains, strict=True):
        np.matmul(visible[cases], gain.T, out=result[cases])
    return result


@dataclass(frozen=True, eq=False, repr=False)
class GaussianFit(LinearFit):
    """A circular complex Gaussian or Student density of `geometry.to_coefficients(points)`.

    covariance: (D − 2, D − 2), or (D − 2,) if it is diagonal, which makes the model stationary.
        With finite `freedom` it is the scale matrix.
    mean: (D − 2,), or None for the unit circle.
    learned: scalars for the comparison table.
    """

    covariance: Array
    mean: Array | None = None
    freedom: float = math.inf
    learned: Mapping[str, float] = field(default_factory=dict)

    @property
    def stationary(self) -> bool:
        return self.covariance.ndim == 1 and self.mean is None

    @cached_property
    def _root(self) -> Array:
        covariance = self.covariance
        return np.linalg.cholesky(covariance if covariance.ndim == 2 else np.diag(covariance))

    @cached_property
    def _whitener(self) -> Array:
        """W, (D − 2, D): Wz is the whitened residual of z times its complex scale."""
        residual = geometry.to_coefficients(np.eye(self.size)).T
        if self.mean is not None:
            residual = residual - np.outer(self.mean, geometry.circle(self.size).conj() / self.size)
        return solve_triangular(self._root, residual, lower=True, check_finite=False)

    @cached_property
    def precision(self) -> Array:
        if self.stationary:
            return circulant(np.fft.ifft(np.pad(1 / self.covariance, (2, 0))))
        return self._whitener.conj().T @ self._whitener

    def _apply(
        self, visible: Array, gains: Array, covariances: Array, order: Array, runs: list[slice]
    ) -> Filling:
        # One more row of the gain gives the complex scale of the completed outline, which is the
        # best estimate of the frame, and sets the size of the uncertainty.
        count, width = visible.shape[1], gains.shape[1]
        turn = geometry.circle(self.size).conj()[order][:, None, :] / self.size
        gains = np.concatenate([gains, turn[..., :count] + turn[..., count:] @ gains], axis=1)
        result = _multiply(visible, gains, runs)
        mean, which = result[:, :width].copy(), np.empty(len(visible), int)
        for number, cases in enumerate(runs):
            which[cases] = number
        a, seen = self.freedom / 2, count - 2

        def find_scale() -> Array:
            scale = squared(result[:, width])
            if math.isinf(a):
                return scale
            # The visible points tell how rough this outline is: the Student scale is updated.
            completed = np.hstack([visible, mean])
            misfits = [self._misfit(completed[c], at) for c, at in zip(runs, order, strict=True)]
            return (a * scale + np.concatenate(misfits)) / (a + seen)

        return GaussianFilling(mean, covariances, which, find_scale, 2 * (a + seen))

    def _misfit(self, values: Array, indices: Array) -> Array:
        """zᴴ `precision` z, for outlines given as their `values` (n, D) at `indices` (D,)."""
        if self.stationary:
            rolled = np.all((indices - indices[0]) % self.size == np.arange(self.size))
            points = values if rolled else values[:, np.argsort(indices)]
            parts = geometry.to_coefficients(np.ascontiguousarray(points)).view(float)
            return np.square(parts, out=parts) @ np.repeat(1 / self.covariance, 2)
        parts = (values @ self._whitener[:, indices].T).view(float)
        return np.einsum("ij,ij->i", parts, parts)

    def log_density_of(self, points: Array) -> Array:
        misfit = self._misfit(points, np.arange(self.size))
        log_determinant = 2 * np.log(self._root.diagonal().real).sum()
        return log_student(misfit, self.size - 2, self.freedom) - log_determinant

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        residual = draw_student((count, self.size - 2), self.freedom, rng) @ self._root.T
        return geometry.from_coefficients(residual if self.mean is None else residual + self.mean)

    def summary(self) -> dict[str, float]:
        return dict(self.learned)
