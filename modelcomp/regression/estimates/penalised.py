"""Least squares with the penalty λΣ|w|^q: ridge, the lasso and the powers between and beyond."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError, require_positive
from modelcomp.regression.estimates.fit import EstimateFit, Estimator
from modelcomp.regression.estimates.paths import Path, Problem, checked_penalties
from modelcomp.regression.fit import HeldOut
from modelcomp.regression.observations import Observations, observe

MAX_POWER = 20
MAX_REFITS = 200  # rows; with more, one Newton step stands in for each leave-one-out fit


@dataclass(frozen=True)
class Penalised(Estimator):
    """The weights that minimise Σ ((y − Φw) / sigma)² + `penalty`·Σ|w|^`power`.

    With no `penalty`, cross-validation chooses it. The constant is left free unless
    `shrink_constant`. With `standardise`, the penalty is on the weights of columns of unit
    variance, so that their units do not matter.
    """

    penalty: float | None = None
    power: float = 2.0
    _: KW_ONLY
    shrink_constant: bool = False
    standardise: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.penalty is not None:
            require_positive("penalty", self.penalty)
        require_positive("power", self.power)
        if not 1 <= self.power <= MAX_POWER:
            raise InputError(
                f"power must be from 1 to {MAX_POWER}, not {self.power:g}. "
                "Below 1 there are many minima."
            )

    @property
    def family(self) -> str:
        return {1.0: "lasso", 2.0: "ridge"}.get(self.power, f"|w|^{self.power:g}")

    @property
    def name(self) -> str:
        given = "" if self.penalty is None else f"({self.penalty:g})"
        return f"{self.basis.name}, {self.family}{given}"

    def path(self, x: Any, y: Any = None, sigma: Any = None, penalties: Any = None) -> Path:
        """The weights at each of the `penalties`, by default from the heaviest to the lightest."""
        penalties = None if penalties is None else checked_penalties(penalties)
        data = observe(x, y, sigma)
        if len(data.outputs) > 1:
            raise InputError(f"A path takes one output, but y has {len(data.outputs)}.")
        problem = Problem.of(self, data)
        return problem.path(problem.default_penalties() if penalties is None else penalties)

    def fit_one(self, data: Observations) -> "PenalisedFit":
        path = self.path(data, penalties=self.penalty)
        i = 0 if len(path.penalties) == 1 else int(path.held_out_rms.argmin())
        found = path.weights[i], path.coefficients[i], float(path.misfit[i])
        penalty, converged = float(path.penalties[i]), bool(path.converged[i])
        return PenalisedFit(self, data, None, *found, penalty, converged, path.problem)


@dataclass(frozen=True)
class Ridge(Penalised):
    """`Penalised` with λΣw²."""

    power: float = field(default=2.0, init=False, repr=False)


@dataclass(frozen=True)
class Lasso(Penalised):
    """`Penalised` with λΣ|w|, which sets some weights to exactly zero."""

    power: float = field(default=1.0, init=False, repr=False)


def ridge_path(
    basis: Any, x: Any, y: Any, penalties: Any = None, sigma: Any = None, **options: bool
) -> Path:
    """Ridge at every penalty, from one factorisation. `options` are those of `Penalised`."""
    return Ridge(basis, None, **options).path(x, y, sigma, penalties)


def lasso_path(
    basis: Any, x: Any, y: Any, penalties: Any = None, sigma: Any = None, **options: bool
) -> Path:
    """The lasso at every penalty, exactly. `options` are those of `Penalised`."""
    return Lasso(basis, None, **options).path(x, y, sigma, penalties)


@dataclass(frozen=True, eq=False, repr=False)
class PenalisedFit(EstimateFit):
    """The minimum at `penalty`, if the solver `converged`. Intervals ignore the penalty's choice
    and, for the lasso, the choice of columns."""

    penalty: float
    converged: bool
    problem: Problem

    @cached_property
    def root(self) -> Array:
        problem, power = self.problem, self.model.power
        sizes = np.abs(self.weights[problem.free :]) * problem.units
        moving = np.flatnonzero(sizes > 1e-100) if power < 2 else np.arange(len(sizes))
        bend = self.penalty * power * (power - 1) / 2 * sizes[moving] ** (power - 2)
        stacked = np.vstack([problem.design[:, moving], np.diag(np.sqrt(bend + 1e-290))])
        axes = np.zeros((len(moving), len(sizes)))
        axes[:, moving] = np.linalg.inv(np.linalg.qr(stacked, mode="r")).T
        constant = np.eye(len(self.weights), problem.free) / (problem.factor[0, 0] or 1)
        return np.hstack([constant, problem.expand(axes, homogeneous=True)[1].T])

    @cached_property
    def effective_parameters(self) -> float:
        return float(((self.problem.factor[:, :-1] @ self.root) ** 2).sum())

    def summary(self) -> dict[str, float]:
        return super().summary() | {"penalty": self.penalty, "converged": self.converged}

    def loo(self, rows: Array | None = None) -> HeldOut:
        """At this fit's penalty. `k_fold` also repeats the choice of the penalty."""
        data = self.data
        if self.model.penalty is None:
            return replace(self, model=replace(self.model, penalty=self.penalty)).loo(rows)
        if len(data) < 2:
            raise Inapplicable("Leaving one row out takes at least 2 rows.")
        if self.model.power == 2 and self.problem.row_space is not None:
            return self._ridge_loo(rows, *self.problem.row_space)
        if self.model.power == 2 or len(data) > MAX_REFITS:
            return super().loo(rows)
        everything = np.arange(len(data))
        chosen = everything if rows is None else everything[rows]
        log_density, residual = zip(*(self._refitted(everything == k) for k in chosen), strict=True)
        return HeldOut(np.ravel(log_density), np.ravel(residual))

    def _ridge_loo(self, rows: Array | None, axes: Array, squares: Array, y: Array) -> HeldOut:
        """With R the map from y to the residuals, leaving row i out takes RᵢRᵢ′ / Rᵢᵢ from R."""
        chosen = slice(None) if rows is None else rows
        shares = self.penalty / (squares + self.penalty)
        pulls = axes[chosen] * shares
        free = (pulls * axes[chosen]).sum(axis=1)
        errors = pulls @ y / free
        rest = ((shares * y - pulls * errors[:, None]) ** 2).sum(axis=1)
        freedom = shares.sum() - (pulls**2).sum(axis=1) / free
        bars = 1 if self.data.sigma is None else self.data.sigma[chosen, 0]
        return self._scored(rows, errors * bars, free, rest, freedom)
