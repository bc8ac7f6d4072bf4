"""The Zellner–Siow Bayes factor of a subset, which depends on its rank p and its R² alone.

With F = R² / (1 − R²), the factor against the constant is

    (1 − R²)^(−(n−1)/2) ∫ (1 + g)^(−p/2) (1 + F / (1 + g))^(−(n−1)/2) p(g) dg.

The integral is smooth in a doubly logarithmic F, so a few hundred quadratures for each rank serve
any number of subsets by cubic interpolation.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from modelcomp.core.arrays import Array
from modelcomp.core.quadrature import integrate
from modelcomp.regression.priors import ZellnerSiow

EXACT_FIT = 1e-26  # 1 − R² below this is rounding error, so all such fits count as equally close
_STEP = 0.008
_CUBIC = np.linalg.inv(np.vander([-1.0, 0.0, 1.0, 2.0], increasing=True))


class Factors:
    """Tables for `count` rows, ranks up to `columns`, and 1 − R² down to `least_misfit`.

    A rank is tabulated when it is first met. `error` bounds the error of a log factor so far.
    """

    def __init__(self, prior: ZellnerSiow, count: int, columns: int, least_misfit: float) -> None:
        self.prior, self.count, self.error = prior, count, 0.0
        self._unit = min(1, prior.scale**2 + 1 / count)
        self._least = max(least_misfit, EXACT_FIT)
        self._cells = int(self._place(np.minimum(self._least, 1))) + 2
        self._cubics = np.empty((3, 4, (columns + 1) * self._cells))
        self._known = np.zeros(columns + 1, bool)

    def __call__(self, rank: Array, misfit: Array) -> tuple[Array, Array, Array]:
        """The log Bayes factor, E[1 / (1 + g)] and E[1 / (1 + g)²], given 1 − R² as `misfit`."""
        for new in np.unique(rank[~self._known[rank]]):
            self._tabulate(int(new))
        misfit = np.clip(misfit, self._least, 1)
        place = self._place(misfit)
        cell = place.astype(np.intp)
        place -= cell
        a, b, c, d = self._cubics.take(rank * self._cells + cell, axis=-1).swapaxes(0, 1)
        log_integral, log_first, log_second = a + place * (b + place * (c + place * d))
        log_factor = log_integral - (self.count - 1) / 2 * np.log(misfit)
        # With no predictors, or with enough to fit anything, the factor is exactly 1.
        log_factor[(rank == 0) | (rank >= self.count - 1)] = 0
        return log_factor, np.exp(log_first), np.exp(log_second)

    def _place(self, misfit: Array) -> Array:
        return np.log(1 + np.log(1 + (1 / misfit - 1) / self._unit)) / _STEP

    def _tabulate(self, rank: int) -> None:
        n = self.count
        typical = n * self.prior.scale**2
        log_typical = math.log(typical)
        signal = self._unit * np.expm1(np.expm1(_STEP * np.arange(-1, self._cells + 2)))

        def log_integrand(log_g: Array) -> Array:
            spread = 1 + np.exp(log_g)
            fit = (n - 1) / 2 * np.log1p(signal[:, None] / spread)
            return self.prior.log_density(log_g - log_typical) - rank / 2 * np.log(spread) - fit

        low = np.full_like(signal, math.log(typical / (rank + 1)) - 6)
        high = np.log(1 + typical + n * np.abs(signal)) + 4 + 56 / (rank + 1)
        integral = integrate(log_integrand, low, high)
        slack = 1 / (1 + np.exp(integral.nodes))
        first = np.exp(integral.log_weights) * slack
        values = [integral.log_value, np.log(first.sum(-1)), np.log((first * slack).sum(-1))]
        cells = slice(rank * self._cells, (rank + 1) * self._cells)
        self._cubics[..., cells] = _CUBIC @ sliding_window_view(np.array(values), 4, axis=-1).mT
        self._known[rank] = True
        if 0 < rank < n - 1:
            interpolation = 3 / 128 * np.abs(np.diff(integral.log_value, 4)).max()
            self.error = max(self.error, float(interpolation + integral.error.max()))
