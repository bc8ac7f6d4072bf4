"""Minimisers of |target − design·w|² + penalty·Σ|w|^power, along a falling list of penalties."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr_delete
from scipy.linalg.lapack import dtrtrs

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import decompose, triangle

MAX_KNOTS = 20  # for each column; a lasso path seldom has two
MAX_NEWTON_STEPS = 100  # for each smoothing


class Solved(NamedTuple):
    """`weights`, (penalties, columns), and whether each row is the minimum, (penalties,)."""

    weights: Array
    converged: Array


def minimise(design: Array, target: Array, penalties: Array, power: float) -> Solved:
    if not (design.any() and target.any()):
        return Solved(np.zeros((len(penalties), design.shape[1])), np.ones(len(penalties), bool))
    if power == 1:
        return lasso(design, target, penalties)
    if power == 2:
        return ridge(design, target, penalties)
    return bridge(design, target, penalties, power)


def ridge(design: Array, target: Array, penalties: Array) -> Solved:
    """Every penalty from one singular value decomposition."""
    parts = decompose(design, target[:, None])
    gains = parts.singular / (parts.singular**2 + penalties[:, None])
    return Solved(gains * parts.projected.T @ parts.vectors.T, np.ones(len(penalties), bool))


class _Active:
    """The lasso's active columns, with their QR factorisation and their weights' signs.

    At a level of λ/2 their weights are ends·(1, −level), and the products of all columns with the
    residual are rest + level·slope.
    """

    def __init__(self, design: Array, target: Array) -> None:
        self.design, self.target, rows = np.asfortranarray(design), target, len(design)
        self.q, self.r = np.zeros((rows, rows), order="F"), np.zeros((rows, rows), order="F")
        self.places, self.signs, self.count = np.zeros(rows, np.intp), np.zeros(rows), 0
        self.along = np.zeros((rows, 2), order="F")  # Q'y, and R⁻ᵀ·signs
        self.rest, self.slope = target @ design, np.zeros(design.shape[1])

    def ends(self) -> Array:
        k = self.count
        return dtrtrs(self.r[:, :k], self.along[:k])[0] if k else self.along[:0]

    def add(self, column: int, sign: float) -> None:
        k, q, new = self.count, self.q[:, : self.count], self.design[:, column]
        shadow = new @ q
        new = new - q @ shadow
        if shadow @ shadow > 4 * (new @ new):  # Gram–Schmidt lost digits; twice is enough
            again = new @ q
            new, shadow = new - q @ again, shadow + again
        length = math.sqrt(new @ new)
        self.q[:, k] = new = new / length
        self.r[:k, k], self.r[k, k] = shadow, length
        fit, pull = new @ self.target, (sign - shadow @ self.along[:k, 1]) / length
        products = new @ self.design
        self.rest -= fit * products
        self.slope += pull * products
        self.along[k], self.places[k], self.signs[k], self.count = (fit, pull), column, sign, k + 1

    def remove(self, position: int) -> None:
        k = self.count = self.count - 1
        held = self.q[:, : k + 1], self.r[: k + 1, : k + 1]
        q, r = qr_delete(*held, position, which="col", check_finite=False)
        self.q[:, :k], self.r[:k, :k] = q, r = q[:, :k], r[:k]
        for values in (self.places, self.signs):
            values[position:k] = values[position + 1 : k + 1]
        self.along[:k, 0] = self.target @ q
        self.along[:k, 1] = dtrtrs(r, self.signs[:k], trans=1)[0] if k else 0
        fitted, pulled = (q @ self.along[:k]).T
        self.rest, self.slope = (self.target - fitted) @ self.design, pulled @ self.design


def lasso(design: Array, target: Array, penalties: Array) -> Solved:
    """The exact path, which is linear between the knots where a column joins or leaves.

    This is the homotopy of Osborne, Presnell and Turlach (2000) on an updated QR factorisation,
    so it needs no tolerance and does not square the condition number.
    """
    rows, size = design.shape
    weights, levels, done = np.zeros((len(penalties), size)), penalties / 2, 0
    rounding = 1e-14 * np.linalg.norm(design, axis=0) * np.linalg.norm(target)
    active, level = _Active(design, target), math.inf
    for _ in range(MAX_KNOTS * size):
        k, ends, sides = active.count, active.ends(), np.sign(active.rest)
        places, sizes = active.places[:k], sides * active.rest
        knots = sizes * (sizes > rounding) / np.maximum(1 - sides * active.slope, 1e-100)
        if k == rows:
            knots[:] = 0
        crossing = ends.T * -active.signs[:k]
        knots[places] = crossing[0] / np.maximum(crossing[1], 1e-100)
        j = int(knots.argmax())
        level = min(level, knots[j])
        if levels[done] >= level:
            reached = int(np.count_nonzero(levels >= level))
            weights[done:reached, places] = ends[:, 0] - levels[done:reached, None] * ends[:, 1]
            if (done := reached) == len(levels):
                break
        if j in (listed := places.tolist()):
            active.remove(listed.index(j))
        else:
            active.add(j, sides[j])
    return Solved(weights, _stationary(design, target, weights, levels))


def _stationary(design: Array, target: Array, weights: Array, levels: Array) -> Array:
    """Whether the lasso's optimality conditions hold, to within what rounding allows."""
    products, levels = (target - weights @ design.T) @ design, levels[:, None]
    excess = np.where(
        weights, np.abs(products - levels * np.sign(weights)), np.abs(products) - levels
    )
    lengths = np.linalg.norm(design, axis=0)
    rounding = 1e-12 * np.outer(np.linalg.norm(target) + np.abs(weights) @ lengths, lengths)
    return (excess <= 1e-6 * levels + rounding).all(axis=1)


def bridge(design: Array, target: Array, penalties: Array, power: float) -> Solved:
    """Newton's method on Σ(w² + ε²)^(power/2), as ε falls to 1e-12 of each weight's own scale."""
    scale = np.linalg.norm(target) / np.maximum(np.linalg.norm(design, axis=0), 1e-100)
    found, converged, weights = [], [], np.zeros(design.shape[1])
    for penalty in penalties:
        # The minimum costs no more than w = 0 does, which bounds every weight.
        reach = np.minimum(scale, (target @ target / penalty) ** (1 / power))
        for smoothing in 10.0 ** np.arange(-2, -13, -2) if power < 2 else [1e-12]:
            weights, settled = _newton(design, target, weights, penalty, power, smoothing * reach)
        found.append(weights)
        converged.append(settled)
    return Solved(np.array(found), np.array(converged))


def _newton(
    design: Array, target: Array, weights: Array, penalty: float, power: float, blur: Array
) -> tuple[Array, bool]:
    rows, size = design.shape
    lengths = 0.5 ** np.arange(-2, 40)[:, None]
    for _ in range(MAX_NEWTON_STEPS):
        squares, residual = weights**2 + blur**2, target - design @ weights
        slope = penalty * power / 2 * squares ** (power / 2 - 1)
        bend = np.sqrt(slope * (1 + (power - 2) * weights**2 / squares) + 1e-290)
        block = np.zeros((rows + size, size + 1), order="F")
        block[:rows, :-1], block[:rows, -1] = design, residual
        block[rows:, :-1], block[rows:, -1] = np.diag(bend), -slope * weights / bend
        factor = triangle([block])
        step, gain = dtrtrs(factor[:size, :-1], factor[:size, -1])[0], factor[:size, -1]
        cost = residual @ residual + penalty * (squares ** (power / 2)).sum()
        if gain @ gain < 1e-14 * cost + 1e-28 * (target @ target):
            return weights + step, True
        trials = weights + lengths * step
        with np.errstate(over="ignore"):
            costs = penalty * ((trials**2 + blur**2) ** (power / 2)).sum(axis=1)
            costs += ((residual - lengths * (design @ step)) ** 2).sum(axis=1)
        if not costs.min() < cost:
            return weights, bool(gain @ gain < 1e-9 * cost)
        weights = trials[costs.argmin()]
    return weights, False
