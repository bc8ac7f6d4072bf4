"""One input and a smooth kernel, as a basis regression on a few features.

A pivoted Cholesky factorisation finds features whose products equal the kernel over the range of x
to rounding error. The spectrum then gives every ratio at once, at any number of rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpstrf

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import Decomposition, decompose
from modelcomp.regression.basis import Basis, with_constant
from modelcomp.regression.observations import Domain
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.process.solver import Solver

MAX_RANK = 160
_ROUNDING = 1e-14
_GOLDEN = (math.sqrt(5) - 1) / 2


def _pivoted(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    """An order of the rows, and a root (rows, rank) of `matrix` in that order."""
    root, order, rank, _ = dpstrf(matrix.T, tolerance, lower=1, overwrite_a=1)
    return order - 1, np.tril(root[:, :rank])


@dataclass(frozen=True, eq=False)
class _Features(Basis):
    """A constant, then k(x, pivots)·root⁻ᵀ."""

    kernel: Kernel
    pivots: Array
    root: Array

    def size(self, inputs: int) -> int:
        return 1 + len(self.pivots)

    def columns(self, x: Array, domain: Domain) -> Array:
        near = self.kernel(self.pivots, x).T
        return with_constant(dtrsm(1.0, self.root, near, side=1, lower=1, trans_a=1, overwrite_b=1))

    def detail(self, domain: Domain) -> float:
        # In coarse steps, so that nearby lengths share one pass over the rows.
        return 8.0 ** np.ceil(np.log2(max(self.kernel.detail(domain.span[0]), 32) / 4) / 3) * 4


class LowRank(Solver):
    @cached_property
    def _features(self) -> _Features:
        span = self.rows.data.domain.span[0]
        # Dense near the ends, where interpolation needs it, and in step with no period.
        spread = np.arange(5 * math.ceil(self.kernel.rank(span))) * _GOLDEN % 1
        points = span / 2 * np.cos(np.pi * np.append(spread, 1))[:, None]
        order, root = _pivoted(self.kernel(points, points), _ROUNDING)
        rank = root.shape[1]
        return _Features(self.kernel, points[order[:rank]], np.asfortranarray(root[:rank]))

    @cached_property
    def _reduced(self) -> tuple[Array, Decomposition]:
        """The triangle's row of the constant, and the decomposition of the rest."""
        factor = self.rows.reducer.triangles([self._features])[0]
        return factor[0], decompose(factor[1:, 1:-1], factor[1:, -1:])

    @property
    def work(self) -> float:
        span = self.rows.data.domain.span[0]
        rank, rows = (
            self.kernel.rank(span),
            min(len(self.rows.data), 400 * self.kernel.detail(span)),
        )
        return 100 * rank**3 + rows * rank * (4 * rank + 200)

    @property
    def rework(self) -> float:
        return 0

    @cached_property
    def variance(self) -> float:
        return float((self._reduced[1].singular ** 2).sum() / self.rows.precision)

    def terms(self, ratio: float) -> tuple[float, float]:
        spectrum = self._reduced[1].pooled(len(self.rows.data) - 1)
        log_determinant, misfit = spectrum.terms(np.log([ratio]))
        return log_determinant[0] + math.log(self.rows.precision) + self.rows.log_noise, misfit[0]

    def _posterior(self, ratio: float, x: Array) -> tuple[Array, Array, Array]:
        """The curve at x is mean + loadings·z, z ~ N(0, I). Also returns the features."""
        head, parts = self._reduced
        features = self._features.columns(x, self.rows.data.domain)[:, 1:]
        deviation = (1 / ratio + parts.singular**2) ** -0.5
        loadings = (features - head[1:-1] / head[0]) @ (parts.vectors * deviation)
        mean = head[-1] / head[0] + loadings @ (deviation * parts.singular * parts.projected[:, 0])
        return mean, np.column_stack([loadings, np.full(len(x), 1 / head[0])]), features

    def curve(self, ratio: float, x: Array) -> tuple[Array, Array]:
        found = []
        for block in np.array_split(x, len(x) // 4096 + 1):
            mean, loadings, features = self._posterior(ratio, block)
            # Beyond the data the features fade, and the rest of the prior variance returns.
            unseen = np.maximum(1 - (features**2).sum(axis=1), 0)
            found.append([mean, (loadings**2).sum(axis=1) + ratio * unseen])
        mean, variance = np.concatenate(found, axis=1)
        return mean, variance

    def left_out(self, ratio: float, places: Array) -> tuple[Array, Array]:
        data = self.rows.data
        mean, variance = self.curve(ratio, data.x[places])
        free = np.maximum(1 - variance / self.rows.noise[places], 1e-15)
        return (data.y[places, 0] - mean) / free, free

    def influence(self, ratio: float, x: Array) -> Array:
        left, right = (self._posterior(ratio, at)[1] for at in (x, self.rows.data.x))
        return left @ right.T / self.rows.noise

    def wander(self, ratio: float, x: Array, count: int, rng: np.random.Generator) -> Array:
        _, loadings, features = self._posterior(ratio, x)
        drawn = loadings @ rng.standard_normal((loadings.shape[1], count))
        if len(far := np.flatnonzero((features**2).sum(axis=1) < 1 - 100 * _ROUNDING)):
            unseen = self.kernel(x[far], x[far]) - features[far] @ features[far].T
            order, root = _pivoted(unseen, 10 * _ROUNDING)
            drawn[far[order]] += (
                math.sqrt(ratio) * root @ rng.standard_normal((root.shape[1], count))
            )
        return drawn
