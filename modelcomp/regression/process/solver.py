"""What a solver does for one filled kernel, and what solvers that factorise the covariance share.

The covariance of y is σ²A, with A = ratio·K + diag(sigma²), plus a flat constant. Variances are in
units of σ².
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.regression.observations import Observations
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.reduction import Reducer


@dataclass(frozen=True)
class Centred:
    """The rows in order of the first input, with x moved by `origin` and y by `level`.

    `place` gives each original row's position here.
    """

    data: Observations
    origin: Array
    level: float
    place: Array

    @staticmethod
    def of(data: Observations) -> "Centred":
        domain, order = data.domain, np.argsort(data.x[:, 0], kind="stable")
        origin, level = (domain.low + domain.high) / 2, float(data.y.mean())
        place, rows = np.empty_like(order), data.rows(order)
        place[order] = np.arange(len(order))
        domain = replace(domain, low=domain.low - origin, high=domain.high - origin)
        moved = replace(rows, x=rows.x - origin, y=rows.y - level, domain=domain)
        return Centred(moved, origin, level, place)

    @cached_property
    def noise(self) -> Array:
        """sigma², or ones."""
        return np.ones(len(self.data)) if self.data.sigma is None else self.data.sigma[:, 0] ** 2

    @cached_property
    def log_noise(self) -> float:
        return float(np.log(self.noise).sum())

    @cached_property
    def precision(self) -> float:
        return float((1 / self.noise).sum())

    @property
    def typical_noise(self) -> float:
        return len(self.data) / self.precision

    @cached_property
    def shares(self) -> Array:
        """Each row's weight in a mean."""
        return 1 / self.noise / self.precision

    @cached_property
    def sides(self) -> Array:
        """The columns 1 and y."""
        return np.column_stack([np.ones(len(self.data)), self.data.y])

    @cached_property
    def reducer(self) -> Reducer:
        return Reducer(self.data)


@dataclass(frozen=True, eq=False)
class Solver:
    kernel: Kernel
    rows: Centred

    @property
    def variance(self) -> float:
        """The variance over the data, about its mean, that a curve with this kernel expects."""
        raise NotImplementedError

    @property
    def work(self) -> float:
        """Roughly the multiplications of one evaluation with a new kernel."""
        raise NotImplementedError

    @property
    def rework(self) -> float:
        """The same, with a new ratio alone."""
        return self.work

    @property
    def ceiling(self) -> float:
        """The ratio at which this solver's own rounding errors begin to matter beside the noise."""
        return math.inf

    def terms(self, ratio: float) -> tuple[float, float]:
        """log |A| + log 1'A⁻¹1, and y'Py, where P is A⁻¹ with the constant integrated out."""
        raise NotImplementedError

    def curve(self, ratio: float, x: Array) -> tuple[Array, Array]:
        """The posterior mean and variance of the curve at x."""
        raise NotImplementedError

    def left_out(self, ratio: float, places: Array) -> tuple[Array, Array]:
        """The residual of each of these rows as the others predict it, and 1 − its leverage."""
        raise NotImplementedError

    def influence(self, ratio: float, x: Array) -> Array:
        """The map from y to the mean at x, (len(x), rows)."""
        raise NotImplementedError

    def wander(self, ratio: float, x: Array, count: int, rng: np.random.Generator) -> Array:
        """Posterior draws of the curve at x, less their mean, (len(x), count)."""
        raise NotImplementedError


class Factor(NamedTuple):
    """A factorisation of A, whatever its `state`, with A⁻¹1 as `flat` and Py as `pull`."""

    state: Any
    flat: Array
    pull: Array


class Factorising(Solver):
    """Universal kriging. A subclass writes the six operations on K and A below."""

    def times(self, x: Array, values: Array) -> Array:
        """k(x, data) @ values."""
        raise NotImplementedError

    def factorise(self, ratio: float) -> tuple[Any, float]:
        """A state for the methods below, and log |A|."""
        raise NotImplementedError

    def half_solve(self, state: Any, values: Array, back: bool = False) -> Array:
        """L⁻¹ @ values or, going `back`, its transpose's product, where A = LL'."""
        raise NotImplementedError

    def inverse_diagonal(self, state: Any) -> Array:
        raise NotImplementedError

    def unexplained(self, state: Any, ratio: float, x: Array) -> Array:
        """ratio − ratio²·k'A⁻¹k for k = k(data, x), at each x."""
        raise NotImplementedError

    def simulate(self, x: Array, ratio: float, noise: Array, normal: Array) -> Array:
        """Turn `normal` draws, (len(x), count), into draws of N(0, ratio·k(x, x) + diag(noise))."""
        raise NotImplementedError

    def nugget(self, x: Array) -> float:
        """The white noise that draws at x need, so that close points leave k(x, x) definite."""
        return 1e-11

    @cached_property
    def variance(self) -> float:
        shares = self.rows.shares
        return 1 - float(shares @ self.times(self.rows.data.x, shares[:, None])[:, 0])

    def terms(self, ratio: float) -> tuple[float, float]:
        state, log_determinant = self.factorise(ratio)
        flat, target = self.half_solve(state, self.rows.sides).T
        target = target - flat * (flat @ target / (flat @ flat))
        return log_determinant + math.log(flat @ flat), float(target @ target)

    def factor(self, ratio: float) -> Factor:
        state = self.factorise(ratio)[0]
        flat, solved = self._solve(state, self.rows.sides).T
        return Factor(state, flat, solved - flat * (solved.sum() / flat.sum()))

    def project(self, factor: Factor, values: Array) -> Array:
        """P @ values."""
        constants = factor.flat @ values / factor.flat.sum()
        return self._solve(factor.state, values - constants)

    def _solve(self, state: Any, values: Array) -> Array:
        return self.half_solve(state, self.half_solve(state, values), back=True)

    def _smooth(self, factor: Factor, ratio: float, x: Array, values: Array) -> Array:
        constants = factor.flat @ values / factor.flat.sum()
        return constants + ratio * self.times(x, self.project(factor, values))

    def curve(self, ratio: float, x: Array) -> tuple[Array, Array]:
        factor = self.factor(ratio)
        total = factor.flat.sum()
        mean, covered = ratio * self.times(x, np.column_stack([factor.pull, factor.flat])).T
        variance = np.maximum(self.unexplained(factor.state, ratio, x), 0)
        constant = factor.flat @ self.rows.data.y[:, 0] / total
        return constant + mean, variance + (1 - covered) ** 2 / total

    def left_out(self, ratio: float, places: Array) -> tuple[Array, Array]:
        factor = self.factor(ratio)
        diagonal = self.inverse_diagonal(factor.state) - factor.flat**2 / factor.flat.sum()
        return (factor.pull / diagonal)[places], (diagonal * self.rows.noise)[places]

    def influence(self, ratio: float, x: Array) -> Array:
        factor = self.factor(ratio)
        local = self.project(factor, ratio * self.kernel(self.rows.data.x, x))
        return local.T + factor.flat / factor.flat.sum()

    def wander(self, ratio: float, x: Array, count: int, rng: np.random.Generator) -> Array:
        """A prior draw, less the mean that data simulated from it would give (Matheron's rule)."""
        rows = self.rows
        noise = np.concatenate([rows.noise, np.full(len(x), ratio * self.nugget(x))])
        normal = rng.standard_normal((len(noise), count))
        drawn = self.simulate(np.vstack([rows.data.x, x]), ratio, noise, normal)
        simulated, curve = np.split(drawn, [len(rows.noise)])
        return curve - self._smooth(self.factor(ratio), ratio, x, simulated)
