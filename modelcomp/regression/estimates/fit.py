"""What every point estimate gives: predictions and held-out scores, but no evidence."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrcon, dtrtrs

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.regression.basis import Basis, as_basis
from modelcomp.regression.fit import CurveFit, CurveModel, Draws, HeldOut
from modelcomp.regression.observations import Observations
from modelcomp.regression.predictive import Components, Predictive, log_student
from modelcomp.regression.reduction import Reducer

BLOCK = 4096  # rows
_NO_FREEDOM = 1e-9  # stands for zero degrees of freedom: a noise level that could be anything


def unmix(mixing: Array | None, values: Array) -> Array:
    """From weights on a basis's columns, along the first axis, to weights on its design."""
    return values if mixing is None or not values.size else dtrtrs(mixing, values)[0]


def reduce(basis: Basis, data: Observations) -> Array:
    """The triangle of [columns | y] over the error bars, for one output.

    Where many inputs are far from collinear, their products lose nothing by being squared, and
    give it several times faster than QR.
    """
    size = basis.column_count(data.domain) + 1
    if data.x.shape[1] >= 8 and len(data) >= 4 * size:
        products, step = np.zeros((size, size)), max(50_000 // size, 4 * size)
        for rows in (slice(start, start + step) for start in range(0, len(data), step)):
            block = np.vstack([basis.columns(data.x[rows], data.domain).T, data.y[rows].T])
            if data.sigma is not None:
                block /= data.sigma[rows, 0]
            products += block @ block.T
        factor, failed = dpotrf(products)
        if not failed and dtrcon(factor / np.sqrt(products.diagonal()))[0] > 3e-3 / size:
            return factor
    return Reducer(data).triangles([basis])[0]


@dataclass(frozen=True)
class Estimator(CurveModel):
    """One best set of weights on `basis`, which may be a function of x."""

    basis: Basis

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", as_basis(self.basis))

    @property
    def complexity(self) -> float:
        return self.basis.complexity


@dataclass(frozen=True, eq=False, repr=False)
class EstimateFit(CurveFit):
    """`weights` are on `basis.design`, and `coefficients` are the same curve on `basis.columns`.

    `misfit` is the sum of squared residuals, each divided by its error bar. Intervals treat the
    error as quadratic about its minimum, which for least squares it is.
    """

    weights: Array
    coefficients: Array
    misfit: float

    @property
    def root(self) -> Array:
        """(columns, k): the coefficients' covariance is σ²·root·root'."""
        raise NotImplementedError

    @property
    def effective_parameters(self) -> float:
        """The trace of the map from y to the fitted values."""
        raise NotImplementedError

    @property
    def noise_std(self) -> float:
        """The maximum-likelihood noise or, with error bars, the factor on them."""
        return math.sqrt(self.misfit / len(self.data))

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """The variance and degrees of freedom that intervals use. Error bars are taken as true."""
        if self.data.sigma is not None:
            return 1.0, math.inf
        freedom = len(self.data) - self.effective_parameters
        if freedom < _NO_FREEDOM:
            return float(self.data.y.var()) or 1.0, _NO_FREEDOM
        return self.misfit / freedom + 1e-300, freedom

    def _columns(self, x: Array) -> Array:
        return self.model.basis.columns(x, self.data.domain)

    def summary(self) -> dict[str, float]:
        return {"effective_parameters": self.effective_parameters, "noise_std": self.noise_std}

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        points = self.data.domain.points(x)
        added = noise * self.data.error_bars(sigma, len(points)) ** 2

        def components(rows: slice) -> Components:
            columns, (variance, freedom) = self._columns(points[rows]), self._noise
            spread = ((columns @ self.root) ** 2).sum(axis=1) + added[rows]
            mean, scale = columns @ self.coefficients, np.sqrt(variance * spread + 1e-300)
            return Components(mean[:, None], scale[:, None], np.array([freedom]), np.ones(1))

        return Predictive(len(points), (components,))

    def loo(self, rows: Array | None = None) -> HeldOut:
        """One Newton step from the full fit: exact for least squares, and for ridge's residuals."""
        data = self.data if rows is None else self.data.rows(rows)
        bars = np.ones(len(data)) if data.sigma is None else data.sigma[:, 0]
        residual, leverage = np.empty((2, len(data)))
        for block in (slice(start, start + BLOCK) for start in range(0, len(data), BLOCK)):
            columns = self._columns(data.x[block])
            residual[block] = data.y[block, 0] - columns @ self.coefficients
            leverage[block] = ((columns @ self.root) ** 2).sum(axis=1)
        free = 1 - leverage / bars**2
        if free.min() < 1e-12:
            raise Inapplicable(
                f"{self.model.name} passes through some point wherever it lies, so the other "
                "points cannot predict it."
            )
        rest = self.misfit - (residual / bars) ** 2 / free
        return self._scored(
            rows, residual / free, free, rest, np.full(len(data), self._noise[1] - 1)
        )

    def _scored(
        self, rows: Array | None, errors: Array, free: Array, rest: Array, freedom: Array
    ) -> HeldOut:
        """From the held-out errors of `rows`, 1 − their leverages, and the misfit and the degrees
        of freedom that each leaves behind."""
        everything = np.arange(len(self.data))
        rows = everything if rows is None else everything[rows]
        if self.data.sigma is not None:
            variance = self.data.sigma[rows, 0] ** 2 / free
            return HeldOut(-(errors**2 / variance + np.log(variance) + LOG_2PI) / 2, errors)
        freedom = np.maximum(freedom, _NO_FREEDOM)
        variance = (np.maximum(rest, 1e-15 * self.misfit) / freedom + 1e-280) / free
        log_density = log_student(errors**2 / variance, freedom) - np.log(variance) / 2
        # The misfit that a dominant row leaves behind is lost in the rounding of its own.
        worst = rest.argmin()
        if rest[worst] < 1e-9 * self.misfit and freedom[worst] > 0.5:
            log_density[worst] = self._refitted(everything == rows[worst])[0].item()
        return HeldOut(log_density, errors)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        variance, freedom = self._noise
        if freedom <= _NO_FREEDOM:
            raise Inapplicable(f"{self.model.name} fits every point, so its noise is unknown.")
        freedom = min(freedom, 1e300)
        noise = np.sqrt(variance / (rng.chisquare(freedom, count) / freedom))
        steps = self.root @ rng.standard_normal((self.root.shape[1], count)) * noise
        weights = self.weights + unmix(self.model.basis.mixing(self.data.domain), steps).T
        drawn = self.coefficients + steps.T
        return Draws(lambda x: drawn @ self._columns(x).T, noise, {"weights": weights})

    def equivalent_kernel(self, x: Any) -> Array:
        """How the fitted curve at x moves with each y of the data, (len(x), rows)."""
        data = self.data
        left, right = (self._columns(at) @ self.root for at in (data.domain.points(x), data.x))
        return left @ right.T / (1 if data.sigma is None else data.sigma[:, 0] ** 2)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12, linewidth=1000):
            return f"{super().__repr__()}\n  {'weights':<21} {self.weights}"
