"""Any kernel on any inputs, by a Cholesky factorisation of the whole covariance."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dsymm
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri, dtrtrs

from modelcomp.core.arrays import Array
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.process.solver import Factor, Factorising

MAX_ROWS = 5000


def _panels(size: int, height: int) -> Iterator[slice]:
    """Runs of columns, each small enough to stay in the processor's cache."""
    step = max(40_000 // height, 16)
    return (slice(start, start + step) for start in range(0, size, step))


def _lower(kernel: Kernel, x: Array) -> Array:
    """k(x, x) in Fortran order. Only the lower triangle is complete."""
    matrix = np.zeros((len(x), len(x)), order="F")
    for panel in _panels(len(x), len(x)):
        matrix[panel.start :, panel] = kernel(x[panel], x[panel.start :]).T
    return matrix


def _cholesky(matrix: Array, ratio: float, noise: Array) -> Array:
    scaled = ratio * matrix
    scaled.T.reshape(-1)[:: len(noise) + 1] += noise
    root, failed = dpotrf(scaled, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("The kernel is not positive definite.")
    return root


class Dense(Factorising):
    @cached_property
    def _matrix(self) -> Array:
        return _lower(self.kernel, self.rows.data.x)

    @property
    def work(self) -> float:
        return len(self.rows.data) ** 2 * (len(self.rows.data) / 3 + 200)

    def times(self, x: Array, values: Array) -> Array:
        data = self.rows.data.x
        if x is data:
            return dsymm(1.0, self._matrix, values, lower=1)
        return np.vstack([self.kernel(x[p], data) @ values for p in _panels(len(x), len(data))])

    def factorise(self, ratio: float) -> tuple[Array, float]:
        root = _cholesky(self._matrix, ratio, self.rows.noise)
        return root, 2 * float(np.log(root.diagonal()).sum())

    def half_solve(self, state: Array, values: Array, back: bool = False) -> Array:
        return dtrtrs(state, values, lower=1, trans=int(back))[0]

    def inverse_diagonal(self, state: Array) -> Array:
        inverse = dtrtri(state, lower=1)[0]
        return np.einsum("ij,ij->j", inverse, inverse)

    def unexplained(self, state: Array, ratio: float, x: Array) -> Array:
        blocks = np.array_split(x, len(x) // 512 + 1)
        halves = (
            self.half_solve(state, ratio * self.kernel(b, self.rows.data.x).T) for b in blocks
        )
        return ratio - np.concatenate([np.einsum("ij,ij->j", half, half) for half in halves])

    def simulate(self, x: Array, ratio: float, noise: Array, normal: Array) -> Array:
        return _cholesky(_lower(self.kernel, x), ratio, noise) @ normal

    def responses(self, factor: Factor, others: Sequence[Kernel]) -> tuple[Array, Array, Array]:
        """For each matrix M of K, then of each of the `others` less K: tr PM, M·Py as a column,
        and the mean of M over the data."""
        x, inverse = self.rows.data.x, dpotri(factor.state, lower=1)[0]
        vectors = np.column_stack([factor.flat, factor.pull, self.rows.shares])
        traces, products = np.zeros(len(others) + 1), np.zeros((len(others) + 1, len(x), 3))
        for panel in _panels(len(x), len(x)):
            below = slice(panel.start, None)
            own, weights = self._matrix[below, panel].T, inverse[below, panel].T.copy()
            # Half of the diagonal block counts in each of the two triangles.
            square = weights[:, : len(own)]
            square += np.triu(square, 1).T
            for i, other in enumerate([None, *others]):
                block = own.copy() if other is None else other(x[panel], x[below]) - own
                block[:, : len(own)] /= 2
                traces[i] += 2 * np.vdot(block, weights)
                products[i, panel] += block @ vectors[below]
                products[i, below] += block.T @ vectors[panel]
        traces -= products[..., 0] @ factor.flat / factor.flat.sum()
        return traces, products[..., 1].T, products[..., 2] @ self.rows.shares
