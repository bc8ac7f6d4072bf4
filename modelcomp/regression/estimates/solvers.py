"""Minimisers of |target − design·w|² + penalty·Σ|w|^power, along a falling list of penalties."""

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


def lasso(design: Array, target: Array, penalties: Array) -> Solved:
    """The exact path, which is linear between the knots where a column joins or leaves.

    This is the homotopy of Osborne, Presnell and Turlach (2000) on an updated QR factorisation,
    so it needs no tolerance and does not square the condition number.
    """
    rows, size = design.shape
    weights, levels, done = np.zeros((len(penalties), size)), penalties / 2, 0
    rounding = 1e-14 * np.linalg.norm(design, axis=0) * np.linalg.norm(target)
    q, r = np.zeros((rows, rows), order="F"), np.zeros((rows, rows), order="F")
    active: list[int] = []
    signs, level, along, ends = np.zeros(size), np.inf, np.zeros((rows, 2)), np.zeros((0, 2))
    # At a level λ/2 the active weights are ends·(1, −level), and the columns' products with the
    # residual are products·(1, level).
    for _ in range(MAX_KNOTS * size):
        k = len(active)
        spanned = q[:, :k] @ along[:k]
        rest, slope = design.T @ (target - spanned[:, 0]), design.T @ spanned[:, 1]
        sides = np.sign(rest)
        knots = np.abs(rest) / np.maximum(1 - sides * slope, 1e-100)
        knots *= (np.abs(rest) > rounding) & (k < rows)
        held = signs[active]
        knots[active] = np.maximum(-held * ends[:, 0], 0) / np.maximum(-held * ends[:, 1], 1e-100)
        j = int(knots.argmax())
        level = min(level, knots[j])
        if levels[done] >= level:
            reached = np.count_nonzero(levels >= level)
            weights[done:reached, active] = ends[:, 0] - levels[done:reached, None] * ends[:, 1]
            if (done := reached) == len(levels):
                break
        if signs[j]:
            smaller = qr_delete(
                q[:, :k], r[:k, :k], active.index(j), which="col", check_finite=False
            )
            active.remove(j)
            signs[j], k = 0, k - 1
            q[:, :k], r[:k, :k] = smaller[0][:, :k], smaller[1][:k]
        else:
            new, r[:k, k] = design[:, j], 0
            for _ in range(2):  # Gram–Schmidt is orthogonal to rounding error the second time
                shadow = new @ q[:, :k]
                new, r[:k, k] = new - q[:, :k] @ shadow, r[:k, k] + shadow
            r[k, k] = np.sqrt(new @ new)
            q[:, k] = new / r[k, k]
            active.append(j)
            signs[j], k = sides[j], k + 1
        if k:
            along[:k, 0], along[:k, 1] = (
                target @ q[:, :k],
                dtrtrs(r[:, :k], signs[active], trans=1)[0],
            )
        ends = dtrtrs(r[:, :k], along[:k])[0] if k else along[:0]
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
