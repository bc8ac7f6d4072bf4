"""A penalised problem in reduced form, and its solutions along a range of penalties."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, generator
from modelcomp.core.errors import InputError
from modelcomp.core.spectrum import decompose, triangle
from modelcomp.regression.estimates.fit import BLOCK, reduce
from modelcomp.regression.estimates.solvers import minimise
from modelcomp.regression.observations import Observations

if TYPE_CHECKING:
    from modelcomp.regression.estimates.penalised import Penalised

FOLDS = 10
MAX_SPARE = 200  # rows beyond the number of columns, up to which ridge works in the rows' space


@dataclass(frozen=True, eq=False)
class Problem:
    """The triangle `factor` of [columns | y], and the model whose penalty applies to it.

    The solvers see `design` and `target`: an unpenalised constant is projected out, and each
    weight is in the units in which it is penalised.
    """

    model: "Penalised"
    data: Observations
    factor: Array

    @staticmethod
    def of(model: "Penalised", data: Observations) -> "Problem":
        model.basis.require_size(data.domain)
        return Problem(model, data, reduce(model.basis, data))

    @property
    def free(self) -> int:
        """The number of leading columns that are not penalised."""
        return int(self.model.basis.constant and not self.model.shrink_constant)

    @cached_property
    def mixing(self) -> Array | None:
        return self.model.basis.mixing(self.data.domain)

    @cached_property
    def _unscaled(self) -> Array:
        design = self.factor[:, :-1] if self.mixing is None else self.factor[:, :-1] @ self.mixing
        return design[self.free :, self.free :]

    @cached_property
    def units(self) -> Array:
        """What each penalised weight is multiplied by before it is penalised."""
        if not self.model.standardise:
            return np.ones(self._unscaled.shape[1])
        lengths = np.linalg.norm(self._unscaled, axis=0)
        rows = len(self.data) if self.data.sigma is None else (self.data.sigma**-2.0).sum()
        varies = lengths > 1e-12 * np.abs(self.factor[0, self.free : -1])
        return np.where(varies, lengths / np.sqrt(rows), 1)

    @cached_property
    def design(self) -> Array:
        return self._unscaled / self.units

    @property
    def target(self) -> Array:
        return self.factor[self.free :, -1]

    def expand(self, solved: Array, homogeneous: bool = False) -> tuple[Array, Array]:
        """From the solvers' rows to `weights` on the design and `coefficients` on the columns.

        `homogeneous` rows are changes to a solution, which leave y out.
        """
        weights = np.zeros((len(solved), self.factor.shape[1] - 1))
        weights[:, self.free :] = solved / self.units
        coefficients = weights.copy() if self.mixing is None else weights @ self.mixing.T
        if self.free:
            head = self.factor[0]
            level = ((not homogeneous) * head[-1] - coefficients[:, 1:] @ head[1:-1]) / head[0]
            weights[:, 0], coefficients[:, 0] = level - coefficients[:, 0], level
        return weights, coefficients

    @cached_property
    def row_space(self) -> tuple[Array, Array, Array] | None:
        """U, s² and U'y, for which ridge's residuals are U·diag(λ / (s² + λ))·U'y; None if there
        are many rows to spare. Nothing in that form cancels when the fit all but interpolates."""
        data = self.data
        if len(data) > self.factor.shape[1] + MAX_SPARE:
            return None
        bars = 1 if data.sigma is None else data.sigma
        columns = self.model.basis.columns(data.x, data.domain) / bars
        q, r = np.linalg.qr(columns, mode="complete")
        design = (r if self.mixing is None else r @ self.mixing)[self.free :, self.free :]
        design = design / self.units
        longest_first = design[:, np.argsort(-np.abs(design).max(axis=0, initial=0))]
        left, singular, _ = np.linalg.svd(longest_first, len(design) > design.shape[1])
        axes = q[:, self.free :] @ left
        y = data.y - self.free * data.y.mean()
        return axes, np.pad(singular**2, (0, len(left) - len(singular))), (y / bars)[:, 0] @ axes

    def default_penalties(self) -> Array:
        """From where the weights all but vanish, down to where they are all but free."""
        power, lengths = self.model.power, np.linalg.norm(self.design, axis=0)
        if not (self.design.any() and (self.target @ self.design).any()):
            return np.ones(1)
        used = lengths > 1e-12 * lengths.max()
        if power == 1:
            high = 2 * np.abs(self.target @ self.design).max()
            return np.geomspace(high, 1e-5 * high * lengths[used].min() / lengths.max(), 100)
        # The penalty at which one column that explained all of y would be shrunk by about half.
        halving = power * np.log10(lengths[used]) + (2 - power) * np.log10(
            np.linalg.norm(self.target)
        )
        low, high = halving.min() - 4 * power, halving.max() + np.log10(len(halving)) + power
        if max(-low, high) > 300:
            raise InputError(f"In these units, the weights to the power {power:g} overflow.")
        return np.logspace(high, low, 100 if power == 2 else 40)

    def path(self, penalties: Array) -> "Path":
        order = np.argsort(-penalties)
        solved = minimise(self.design, self.target, penalties[order], self.model.power)
        back = np.argsort(order)
        return Path(self, penalties, *self.expand(solved.weights[back]), solved.converged[back])


def checked_penalties(penalties: Any) -> Array:
    try:
        values = np.array(penalties, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim > 1 or not values.size or not ((values > 0) & (values < np.inf)).all():
        raise InputError("penalties must be a list of numbers above zero.")
    return values


def _misfit(factor: Array, coefficients: Array) -> Array:
    return ((coefficients @ factor[:, :-1].T - factor[:, -1]) ** 2).sum(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class Path(ReadOnly):
    """At each of the `penalties`: the `weights` on the design, (penalties, columns), and whether
    the solver `converged`. Errors are in units of the error bars, if there are any."""

    problem: Problem
    penalties: Array
    weights: Array
    coefficients: Array
    converged: Array

    def predict(self, x: Any) -> Array:
        """The curves at x, (penalties, n)."""
        domain = self.problem.data.domain
        return self.coefficients @ self.problem.model.basis.columns(domain.points(x), domain).T

    @property
    def misfit(self) -> Array:
        return _misfit(self.problem.factor, self.coefficients)

    @property
    def training_rms(self) -> Array:
        return np.sqrt(self.misfit / len(self.problem.data))

    @cached_property
    def held_out_rms(self) -> Array:
        """Leave-one-out for ridge, where it has a closed form, and 10-fold otherwise."""
        if len(self.problem.data) < 3:
            raise InputError("Choosing a penalty by cross-validation needs 3 rows. Give a penalty.")
        squares = self._left_out() if self.problem.model.power == 2 else self._folded()
        return np.sqrt(squares / len(self.problem.data))

    @property
    def best_penalty(self) -> float:
        return float(self.penalties[self.held_out_rms.argmin()])

    def _left_out(self) -> Array:
        problem, data = self.problem, self.problem.data
        if problem.row_space is not None:
            axes, squares, projected = problem.row_space
            shares = self.penalties / (squares[:, None] + self.penalties)
            return (((axes * projected) @ shares / (axes**2 @ shares)) ** 2).sum(axis=0)
        axes, gains = np.zeros((0, self.weights.shape[1])), np.zeros((0, len(self.penalties)))
        if problem.design.size:
            parts = decompose(problem.design, problem.target[:, None])
            axes = problem.expand(parts.vectors.T, homogeneous=True)[1]
            gains = 1 / (parts.singular[:, None] ** 2 + self.penalties)
        flat = problem.free and problem.factor[0, 0] ** -2
        total = np.zeros(len(self.penalties))
        for rows in (slice(start, start + BLOCK // 8) for start in range(0, len(data), BLOCK // 8)):
            bars = 1 if data.sigma is None else data.sigma[rows]
            columns = problem.model.basis.columns(data.x[rows], data.domain) / bars
            free = 1 - flat / bars**2 - (columns @ axes.T) ** 2 @ gains
            errors = (data.y[rows] / bars - columns @ self.coefficients.T) / np.maximum(free, 1e-12)
            total += np.einsum("ij,ij->j", errors, errors)
        return total

    def _folded(self) -> Array:
        """Each fold is reduced once; the others' triangles then stand in for their rows."""
        problem, data = self.problem, self.problem.data
        order = generator(0, "penalty").permutation(len(data))
        folds = [np.sort(rows) for rows in np.array_split(order, min(FOLDS, len(data)))]
        parts = [reduce(problem.model.basis, data.rows(rows)) for rows in folds]
        total = np.zeros(len(self.penalties))
        for k, held in enumerate(parts):
            rest = replace(problem, factor=triangle([np.vstack(parts[:k] + parts[k + 1 :])]))
            total += _misfit(held, rest.path(self.penalties).coefficients)
        return total

    def __repr__(self) -> str:
        failed = np.count_nonzero(~self.converged)
        return (
            f"Path of {self.problem.model.name}: {len(self.penalties)} penalties from "
            f"{self.penalties[0]:.3g} to {self.penalties[-1]:.3g}"
            + (f", {failed} NOT CONVERGED" if failed else "")
        )
