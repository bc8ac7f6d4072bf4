"""The prior variances that maximise the evidence, by Tipping and Faul's (2003) updates.

Column i's weight has the prior N(0, ratioᵢ·σ²). Given the others, the best ratio has a closed form,
even with σ² integrated out. Many columns take that step at once for as long as doing so beats the
best single step, so the evidence never falls and few factorisations are needed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from modelcomp.core.arrays import Array

MAX_STEPS = 5000
TOLERANCE = 1e-3  # nats that any one column could still gain
_MAX_RATIO = 1e11  # beyond it, rounding error in the columns' products is as large as the noise
_ALIKE = 0.4  # columns this correlated do not join in the same step


class Selection(NamedTuple):
    """`ratios` is zero for a column that is left out. `log_determinant` and `misfit` are as in
    `Spectrum.terms`. `toll` is the log evidence that a column had to add to be kept."""

    ratios: Array
    log_determinant: float
    misfit: float
    toll: float
    converged: bool


class _State(NamedTuple):
    ratios: Array
    active: Array
    root: Array  # the posterior covariance of the active weights is σ²·root'·root
    weights: Array
    log_determinant: float
    misfit: float
    height: float


class _Search:
    """It works on the columns scaled to unit length, by `units`."""

    def __init__(self, columns: Array, units: Array, target: Array, count: int | None) -> None:
        self.columns, self.units, self.count, self.toll = columns, units, count, 0.0
        self.products, self.total = columns @ target * units, float(target @ target)
        size, rows = columns.shape
        self.known = np.full(size, size <= 64 or 2 * size <= min(rows, 2048))
        self.gram = np.empty((size, size))
        if self.known.all():
            self.gram = columns @ columns.T * units * units[:, None]

    def rows(self, index: Array) -> Array:
        """These columns' products with all columns, worked out when first needed."""
        if len(new := index[~self.known[index]]):
            self.gram[new] = self.columns[new] * self.units[new, None] @ self.columns.T * self.units
            self.known[new] = True
        return self.gram[index]

    def state(self, ratios: Array) -> _State:
        active = np.flatnonzero(ratios)
        root, log_determinant = np.empty((0, 0)), 0.0
        if len(active):
            precision = self.rows(active)[:, active] + np.diag(1 / ratios[active])
            lower, failed = dpotrf(precision, lower=1)
            if failed:
                return _State(ratios, active, root, root, 0.0, 0.0, -math.inf)
            root = dtrtri(lower, lower=1)[0]
            log_determinant = np.log(lower.diagonal() ** 2 * ratios[active]).sum()
        half = root @ self.products[active]
        misfit = max(self.total - half @ half, 1e-13 * self.total)
        fit = misfit if self.count is None else self.count * math.log(misfit)
        height = -(log_determinant + fit) / 2 - self.toll * len(active)
        return _State(ratios, active, root, half @ root, log_determinant, misfit, height)

    def proposals(self, state: _State) -> tuple[Array, Array]:
        """Each column's best ratio given the others, and the gain in log evidence."""
        ratios, active = state.ratios, state.active
        rows = self.gram[active]
        shadows = state.root @ rows
        # The sparsity s and the quality q, each with the column itself left out.
        s, q = 1 - np.einsum("ij,ij->j", shadows, shadows), self.products - state.weights @ rows
        variances = np.einsum("ij,ij->j", state.root, state.root)
        s[active], q[active] = 1 / variances - 1 / ratios[active], state.weights / variances
        s = np.maximum(s, 1e-14)
        explained, held = q**2 / s, np.array([ratios * s] * 2)
        if self.count is None:
            held[1] = explained - 1
        else:
            without = state.misfit + explained * held[0] / (1 + held[0])
            rest = np.maximum(without - explained, 1e-13 * self.total)
            held[1] = (self.count - 1) * explained / rest - 1
        held[1] = np.clip(held[1], 0, _MAX_RATIO * s)
        left = explained / (1 + held)
        fit = left if self.count is None else self.count * np.log(rest + left)
        costs = np.log1p(held) + fit
        if self.toll:
            costs += 2 * self.toll * (held > 0)
            absent = explained if self.count is None else self.count * np.log(rest + explained)
            held[1] *= costs[1] < absent
            costs[1] = np.minimum(costs[1], absent)
        return held[1] / s, (costs[0] - costs[1]) / 2

    def movers(self, state: _State, gains: Array, most: int) -> Array:
        """The columns with the most to gain, less newcomers that resemble a better one."""
        best = np.argsort(-gains)[:most]
        best = best[gains[best] > max(TOLERANCE / 100, 0.01 * gains[best[0]])]
        new = best[state.ratios[best] == 0]
        if len(new) and len(best) > 1:
            if self.known[best].all():
                products = self.gram[best[:, None], best]
            else:
                products = (unit := self.columns[best] * self.units[best, None]) @ unit.T
            alike = np.abs(products) > _ALIKE
            best = best[(state.ratios[best] > 0) | (alike.argmax(axis=0) == np.arange(len(best)))]
        return best


def select(columns: Array, units: Array, target: Array, count: int | None) -> Selection:
    """`units` are the reciprocal lengths of the `columns`, (size, rows), or zero to bar one.

    `count` is the number of values that the evidence is a density of, or None if σ is known to
    be 1. With as many columns as that, the maximum can be a curve through every point. A search
    that heads there starts again, with a toll on each column.
    """
    search = _Search(columns, units, target, count)
    crowd = count / 2 if count is not None and len(columns) >= count else math.inf
    state, converged = _climb(search, crowd)
    if len(state.active) > crowd:
        search.toll = math.log(len(columns)) / 2
        state, converged = _climb(search, math.inf)
    ratios = state.ratios * units**2
    return Selection(ratios, state.log_determinant, state.misfit, search.toll, converged)


def _climb(search: _Search, crowd: float) -> tuple[_State, bool]:
    state, most = search.state(np.zeros(len(search.columns))), 16
    for _ in range(MAX_STEPS):
        proposed, gains = search.proposals(state)
        if (hope := gains.max(initial=0)) < TOLERANCE or len(state.active) > crowd:
            return state, True
        moved = search.movers(state, gains, most)
        while True:
            ratios = state.ratios.copy()
            ratios[moved] = proposed[moved]
            trial = search.state(ratios)
            if trial.height >= state.height + 0.99 * hope or len(moved) == 1:
                break
            moved = moved[: max(len(moved) // 4, 1)]
            most = len(moved)
        if trial.height <= state.height:  # what is left to gain is rounding error
            return state, True
        state, most = trial, min(3 * most, 128)
    return state, False
