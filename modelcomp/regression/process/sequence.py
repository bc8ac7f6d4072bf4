"""One input and a kernel that is a sum of exponentials, in O(rows), by celerite2's recursions.

Below the diagonal, K[n, m] = Σⱼ U[n, j]·V[m, j]·exp(−c[j]·(t[n] − t[m])).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from celerite2 import backprop, driver

from modelcomp.core.arrays import Array
from modelcomp.regression.process.kernel import Exponentials
from modelcomp.regression.process.solver import Factorising

MAX_VALUES = 4 * 10**8  # rows times width²


def width(terms: Exponentials) -> int:
    """The number of columns of U and V."""
    return len(terms[1]) + int(np.count_nonzero(terms[1].imag))


class _Generators(NamedTuple):
    t: Array
    c: Array
    u: Array
    v: Array

    def factorise(self, diagonal: Array) -> tuple[Array, Array]:
        """d and W of K = LDL', where L has the generators U and W."""
        t, c, u, v = self
        try:
            return driver.factor(t, c, diagonal, u, v, np.empty_like(t), np.empty_like(v))
        except driver.LinAlgError as error:
            raise np.linalg.LinAlgError("The kernel is not positive definite.") from error

    def inverse_diagonal(self, diagonal: Array) -> Array:
        """It is the derivative of the log determinant by the diagonal.

        That one does not read the forward pass's history, so untouched zeros stand in for it.
        """
        t, c, u, v = self
        given, (d, w) = (t, c, diagonal, u, v), self.factorise(diagonal)
        history, found = np.zeros((len(t), len(c), len(c))), [np.empty(a.shape) for a in given]
        return backprop.factor_rev(*given, d, w, history, 1 / d, np.zeros(w.shape), *found)[2]


class _State(NamedTuple):
    """The diagonal of A / ratio, and its factorisation."""

    ratio: float
    diagonal: Array
    d: Array
    w: Array


@dataclass(frozen=True, eq=False)
class Sequence(Factorising):
    exponentials: Exponentials

    @property
    def work(self) -> float:
        return len(self.rows.data) * (20 * width(self.exponentials) ** 2 + 1000)

    def _error(self, t: Array, weights: Array) -> float:
        """Errors add up over the points within the kernel's reach. Large phases are rounded too."""
        (amplitudes, rates), crowd = self.exponentials, 0.0
        if self.kernel.roundoff():
            reach, totals = 3 / rates.real[rates.real > 0].min(), np.cumsum(weights)
            crowd = (totals[np.searchsorted(t, t + reach, "right") - 1] - totals + weights).max()
        phases = np.abs(amplitudes) @ np.abs(rates.imag) * 2 * max(-t[0], t[-1]) * weights.max()
        return float(self.kernel.roundoff() * crowd + 1e-15 * phases)

    @cached_property
    def ceiling(self) -> float:
        return 0.05 / (self._error(self.rows.data.x[:, 0], 1 / self.rows.noise) + 1e-300)

    def nugget(self, x: Array) -> float:
        return 1e-12 * len(x) + 20 * self._error(np.sort(x[:, 0]), np.ones(len(x)))

    def _generators(self, t: Array) -> _Generators:
        amplitudes, rates = self.exponentials
        waves = rates.imag != 0
        turns = np.empty((len(t), np.count_nonzero(waves)), complex)
        phases = t[:, None] * -rates.imag[waves]
        turns.real, turns.imag = np.cos(phases), np.sin(phases)
        c = np.concatenate([np.repeat(rates.real[waves], 2), rates.real[~waves]])
        u, v, split = np.empty((len(t), len(c))), np.ones((len(t), len(c))), 2 * turns.shape[1]
        u[:, :split], v[:, :split] = (turns * amplitudes[waves]).view(float), turns.view(float)
        u[:, split:] = amplitudes.real[~waves]
        return _Generators(t, c, u, v)

    @cached_property
    def _own(self) -> _Generators:
        return self._generators(self.rows.data.x[:, 0].copy())

    @cached_property
    def _peak(self) -> float:
        """k(0) as the exponentials give it, which may differ from 1 in the last digits."""
        return float(self.exponentials[0].real.sum())

    @cached_property
    def variance(self) -> float:
        shares = self.rows.shares
        below = driver.matmul_lower(*self._own, shares[:, None], np.zeros((len(shares), 1)))
        return float(self._peak * (1 - shares @ shares) - 2 * shares @ below[:, 0])

    def times(self, x: Array, values: Array) -> Array:
        order = np.argsort(x[:, 0])
        own, new = self._own, self._generators(x[order, 0])
        total = np.zeros((len(x), values.shape[1]))
        total = driver.general_matmul_lower(new.t, own.t, own.c, new.u, own.v, values, total)
        total = driver.general_matmul_upper(new.t, own.t, own.c, new.v, own.u, values, total)
        return total[np.argsort(order)]

    def factorise(self, ratio: float) -> tuple[_State, float]:
        diagonal = self._peak + self.rows.noise / ratio
        state = _State(ratio, diagonal, *self._own.factorise(diagonal))
        return state, float(np.log(ratio * state.d).sum())

    def half_solve(self, state: _State, values: Array, back: bool = False) -> Array:
        t, c, u, _ = self._own
        scale = np.sqrt(state.ratio * state.d)[:, None]
        if back:
            return driver.solve_upper(t, c, u, state.w, values / scale, np.empty(values.shape))
        return driver.solve_lower(t, c, u, state.w, values, np.empty(values.shape)) / scale

    def inverse_diagonal(self, state: _State) -> Array:
        return self._own.inverse_diagonal(state.diagonal) / state.ratio

    def unexplained(self, state: _State, ratio: float, x: Array) -> Array:
        """New points join the data with so much noise that they tell each other nothing. Each
        one's variance is then its leave-one-out variance, less that noise. A first pass finds
        roughly how large it is, so that the second loses few digits in the subtraction."""
        t = np.concatenate([self._own.t, x[:, 0]])
        order = np.argsort(t)
        joined, new = self._generators(t[order]), np.argsort(order)[len(state.d) :]
        noise = np.full(len(x), 1e3 * len(x))
        for _ in range(2):
            diagonal = np.concatenate([state.diagonal, self._peak + noise])[order]
            variance = 1 / joined.inverse_diagonal(diagonal)[new] - noise
            noise = 1e6 * len(x) * (np.abs(variance) + 1e-14 * noise)
        return ratio * variance

    def simulate(self, x: Array, ratio: float, noise: Array, normal: Array) -> Array:
        order = np.argsort(x[:, 0])
        joined = self._generators(x[order, 0])
        d, w = joined.factorise(self._peak + noise[order] / ratio)
        normal = normal * np.sqrt(ratio * d)[:, None]
        return driver.matmul_lower(*joined[:3], w, normal, normal.copy())[np.argsort(order)]
