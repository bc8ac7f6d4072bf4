"""Least squares, solved on well-conditioned columns and polished in extended precision."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrcon, dtrtri

from modelcomp.core.arrays import Array
from modelcomp.regression.basis import Basis
from modelcomp.regression.estimates.fit import BLOCK, EstimateFit, Estimator, reduce, unmix
from modelcomp.regression.fit import JointFit
from modelcomp.regression.observations import Observations, observe

_DEPENDENT = 1e-13  # a singular value of the unit columns, against the largest, that counts as zero
# Rows times columns. Extended precision has no BLAS, and some platforms have no such precision.
_MOST_POLISHED = 50_000 if np.finfo(np.longdouble).eps < 1e-17 else 0


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquaresFit(EstimateFit):
    """If columns are dependent, the `weights` are the shortest that fit best, and those that are
    not `identified` have infinite standard errors."""

    inverse: Array
    identified: Array

    @property
    def root(self) -> Array:
        return self.inverse

    @property
    def rank(self) -> int:
        return self.inverse.shape[1]

    @property
    def effective_parameters(self) -> float:
        return self.rank

    @property
    def residual_std(self) -> float:
        """√(misfit / (rows − rank)), whose square is unbiased; infinite with no rows to spare."""
        spare = len(self.data) - self.rank
        return math.sqrt(self.misfit / spare) if spare else math.inf

    @cached_property
    def weight_covariance(self) -> Array:
        """σ²(Φ'Φ)⁺, where σ is `residual_std`, or the error bars as given."""
        root = unmix(self.model.basis.mixing(self.data.domain), self.inverse)
        scale = self.residual_std if self.data.sigma is None else 1
        if math.isinf(scale):
            return np.full((len(root),) * 2, math.inf)
        return scale**2 * (root @ root.T)

    @property
    def standard_errors(self) -> Array:
        return np.where(self.identified, np.sqrt(self.weight_covariance.diagonal()), math.inf)


class JointLeastSquaresFit(JointFit):
    """Several outputs. Each result has them on its last axis."""

    @property
    def standard_errors(self) -> Array:
        return np.stack([part.standard_errors for part in self.parts], axis=-1)

    @property
    def noise_std(self) -> Array:
        return np.array([part.noise_std for part in self.parts])

    @property
    def residual_std(self) -> Array:
        return np.array([part.residual_std for part in self.parts])


@dataclass(frozen=True)
class LeastSquares(Estimator):
    """The weights that minimise Σ ((y − Φw) / sigma)²."""

    @property
    def name(self) -> str:
        return f"{self.basis.name}, least squares"

    @property
    def family(self) -> str:
        return "least_squares"

    def fit(self, x: Any, y: Any = None, sigma: Any = None) -> Any:
        data = observe(x, y, sigma)
        if data.single:
            return self.fit_one(data)
        if data.sigma is None or (data.sigma == data.sigma[:, :1]).all():
            parts = self._fit_outputs(data)
        else:
            parts = [self.fit_one(data.output(k)) for k in range(len(data.outputs))]
        return JointLeastSquaresFit(self, data, None, tuple(parts))

    def fit_one(self, data: Observations) -> LeastSquaresFit:
        return self._fit_outputs(data)[0]

    def _fit_outputs(self, data: Observations) -> list[LeastSquaresFit]:
        """Outputs with the same error bars, from one factorisation."""
        self.basis.require_size(data.domain)
        design, targets, outside = _project(self.basis, data)
        mixing = self.basis.mixing(data.domain)
        root, left, identified = _invert(design, mixing)
        projected = left.T @ targets
        misfit = outside + ((targets - left @ projected) ** 2).sum(axis=0)
        coefficients = root @ projected
        weights = unmix(mixing, coefficients)
        if mixing is not None and identified.all() and data.y.size * len(root) <= _MOST_POLISHED:
            weights = _polish(self.basis, data, weights, root, mixing)
        outputs = [data] if data.single else map(data.output, range(len(data.outputs)))
        return [
            LeastSquaresFit(self, one, None, w, c, float(m), root, identified)
            for one, w, c, m in zip(outputs, weights.T, coefficients.T, misfit, strict=True)
        ]


def least_squares(basis: Any, x: Any, y: Any, sigma: Any = None) -> Any:
    """Fit y, (n,) or (n, outputs), on a basis of x. `sigma` gives known error bars.

    The fit has `weights`, `standard_errors`, `noise_std` (maximum likelihood) and `residual_std`.
    """
    return LeastSquares(basis).fit(x, y, sigma)


def _project(basis: Basis, data: Observations) -> tuple[Array, Array, Array]:
    """R of the columns, Q'y, and the squared length of each output outside the span of Q."""
    size = basis.column_count(data.domain)
    if len(data.outputs) == 1:
        factor = reduce(basis, data)
        return factor[:size, :-1], factor[:size, -1:], (factor[size:, -1:] ** 2).sum(axis=0)
    design, targets, outside = np.empty((0, size)), data.y[:0], np.zeros(len(data.outputs))
    step = max(BLOCK, 4 * size)
    for rows in (slice(start, start + step) for start in range(0, len(data), step)):
        bars = 1 if data.sigma is None else data.sigma[rows, :1]
        left, design = np.linalg.qr(
            np.vstack([design, basis.columns(data.x[rows], data.domain) / bars])
        )
        stacked = np.vstack([targets, data.y[rows] / bars])
        targets = left.T @ stacked
        stacked -= left @ targets
        outside += np.einsum("ij,ij->j", stacked, stacked)
    return design, targets, outside


def _invert(design: Array, mixing: Array | None) -> tuple[Array, Array, Array]:
    """A pseudo-inverse of a triangle as root·left', and which weights the data determine."""
    rows, size = design.shape
    lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
    lengths[lengths == 0] = 1
    if rows == size and dtrcon(design / lengths)[0] > 1e3 * _DEPENDENT:
        return dtrtri(design)[0], np.eye(size), np.ones(size, bool)
    left, singular, right = np.linalg.svd(design / lengths)
    rank = np.count_nonzero(singular > _DEPENDENT * singular[0])
    root = right[:rank].T / singular[:rank] / lengths[:, None]
    if rank == size:
        return root, left, np.ones(size, bool)
    null = right[rank:].T / lengths[:, None]
    moved = unmix(mixing, null)
    root -= null @ np.linalg.lstsq(moved, unmix(mixing, root))[0]
    moved = (
        np.abs(moved)
        * np.linalg.norm(design if mixing is None else design @ mixing, axis=0)[:, None]
    )
    return root, left[:, :rank], (moved < 1e-8 * moved.max(axis=0)).all(axis=1)


def _polish(basis: Basis, data: Observations, weights: Array, root: Array, mixing: Array) -> Array:
    """One step of iterative refinement.

    Converting to the user's units cancels digits, most of all when residuals are large. The
    gradient at the converted weights, taken in extended precision, brings them back.
    """
    columns = basis.columns(data.x.astype(np.longdouble), data.domain)
    residual = data.y - columns @ (mixing.astype(np.longdouble) @ weights)
    gradient = columns.T @ (residual if data.sigma is None else residual / data.sigma**2)
    return weights + unmix(mixing, root @ (root.T @ gradient.astype(float)))
