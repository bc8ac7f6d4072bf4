"""The integral over a Gaussian process's hyperparameters, by the best method that is affordable."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from modelcomp.core.arrays import Array, ReadOnly, generator, log_sum_exp
from modelcomp.core.evidence import Method
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.regression.process.search import Peak
from modelcomp.regression.process.surface import Surface

BUDGET = 3e10  # multiplications; about a second
_DEPTH = 11.0  # nats below the peak at which the lattice ends
_MAX_NODES = 4000
_KEPT = 32  # points that stand for the posterior in predictions
_FREEDOM = 5  # of the proposal's Student t's


@dataclass(frozen=True)
class Marginal(ReadOnly):
    """The log evidence, and the posterior as a few `points` with `weights`.

    `log_g` has the posterior mean and variance of log g.
    """

    log_value: float
    error: float
    method: Method
    points: Array
    weights: Array
    log_g: tuple[float, float]


def marginalise(surface: Surface, peaks: list[Peak]) -> Marginal:
    top = peaks[0]
    if surface.maximise:
        value = top.height - surface.log_prior(top.point)
        return Marginal(value, 0.0, "maximised", top.point[None], np.ones(1), (top.point[-1], 0))
    if surface.held_down(top.point):  # the heights are huge, and too rough to be worth more
        return _laplace(surface, peaks)
    solver = surface.solver(top.point)
    smooth = len(top.point) <= 2 and not any(unknown.isolated for unknown in surface.unknowns)
    if smooth and 40 * solver.work + 300 * solver.rework < BUDGET:
        return _lattice(surface, peaks)
    if (affordable := BUDGET / (solver.work + 2e6)) > 400:
        return _sample(surface, peaks, int(min(affordable, 3000)))
    return _laplace(surface, peaks)


def _moments(points: Array, log_weights: Array) -> tuple[Array, Array]:
    weights = np.exp(log_weights - log_sum_exp(log_weights))
    mean = weights @ points
    return mean, (weights * (points - mean).T) @ (points - mean)


def _last(points: Array, log_weights: Array) -> tuple[float, float]:
    mean, covariance = _moments(points, log_weights)
    return mean[-1], covariance[-1, -1]


def _lattice(surface: Surface, peaks: list[Peak]) -> Marginal:
    """The trapezoid rule on a lattice that is sheared along the top peak's ridge, and spreads from
    every peak until the height is negligible. The error is the change from every other node."""
    origin, size = peaks[0].point, len(peaks[0].point)
    roots = [np.linalg.cholesky(np.linalg.inv(peak.curvature)) for peak in peaks]
    widths = np.min([root.diagonal() for root in roots], axis=0)
    axes = roots[0] / roots[0].diagonal() * np.minimum(0.8 * widths, [0.3, 0.6][-size:])
    while True:
        seeds = [np.rint(np.linalg.solve(axes, peak.point - origin)).astype(int) for peak in peaks]
        found = _flood(surface, origin, axes, {tuple(seed.tolist()) for seed in seeds})
        nodes, heights = np.array(list(found)), np.array(list(found.values()))
        total = log_sum_exp(heights)
        weights = np.exp(heights - total)
        error = float(np.abs(weights @ (1 - 2 * (nodes % 2))).max())
        if error < 0.02 or len(found) > _MAX_NODES / 8:
            break
        axes = axes / 2
    points = origin + nodes @ axes.T
    even = (nodes % 2 == 0).all(axis=1)
    kept = even & (weights > 1e-3 * weights[even].max())
    value = float(total + np.log(axes.diagonal()).sum())
    error += math.exp(-_DEPTH + 2) + (len(found) > _MAX_NODES)
    shares = weights[kept] / weights[kept].sum()
    return Marginal(value, error, "quadrature", points[kept], shares, _last(points, heights))


def _flood(surface: Surface, origin: Array, axes: Array, waiting: set) -> dict[tuple, float]:
    found: dict[tuple, float] = {}
    top, node = -math.inf, min(waiting)
    while waiting and len(found) <= _MAX_NODES:
        # Finish a row first: its nodes share a solver.
        node = min(waiting, key=lambda other, row=node[:-1]: (other[:-1] != row, other))  # type: ignore[misc]
        waiting.remove(node)
        found[node] = surface(origin + axes @ node)
        if found[node] > (top := max(top, found[node])) - _DEPTH:
            for i, step in itertools.product(range(len(node)), (-1, 1)):
                if (beside := (*node[:i], node[i] + step, *node[i + 1 :])) not in found:
                    waiting.add(beside)
    return dict(sorted(found.items()))


def _sample(surface: Surface, peaks: list[Peak], most: int) -> Marginal:
    """Importance sampling from Student t's: one at each peak, one as wide as the prior, and one
    fitted to the draws after each round. Every draw is weighed against the mixture of them all."""
    rng, size = generator(0, "hyperparameters"), len(peaks[0].point)
    batch, shares = most // 10, _peak_shares(peaks)[1]
    parts = [
        (peak.point, np.linalg.inv(peak.curvature), max(int(batch * share), 4))
        for peak, share in zip(peaks, shares, strict=True)
    ]
    parts.append((np.eye(size)[-1] * peaks[0].point[-1], np.eye(size), batch // 4))
    points, heights, drawn = np.empty((0, size)), np.empty(0), 0
    while True:
        for mean, covariance, count in parts[drawn:]:
            normal = rng.multivariate_normal(np.zeros(size), covariance, count, method="cholesky")
            new = mean + normal / np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
            points, heights = np.vstack([points, new]), np.append(heights, [*map(surface, new)])
        drawn = len(parts)
        densities = [_log_student(points, mean, c) + math.log(n) for mean, c, n in parts]
        log_weights = heights - log_sum_exp(np.array(densities), axis=0)
        value = float(log_sum_exp(log_weights))
        weights = np.exp(log_weights - value)
        error = float(weights.std() * math.sqrt(len(weights)))
        if error < 0.03 or len(points) + batch > most:
            break
        mean, covariance = _moments(points, log_weights)
        parts.append((mean, covariance + parts[0][1] * size * (weights @ weights), batch))
    order = np.argsort(points[:, 0])
    copies = np.diff(np.rint(np.cumsum(weights[order]) * _KEPT), prepend=0)
    kept, shares = points[order][copies > 0], copies[copies > 0] / _KEPT
    return Marginal(value, error, "sampled", kept, shares, _last(points, log_weights))


def _log_student(points: Array, mean: Array, covariance: Array) -> Array:
    root, power = np.linalg.cholesky(covariance), (_FREEDOM + len(mean)) / 2
    squares = (np.linalg.solve(root, (points - mean).T) ** 2).sum(axis=0)
    constant = gammaln(power) - gammaln(_FREEDOM / 2) - len(mean) / 2 * math.log(_FREEDOM * math.pi)
    return constant - np.log(root.diagonal()).sum() - power * np.log1p(squares / _FREEDOM)


def _peak_shares(peaks: list[Peak]) -> tuple[float, Array]:
    """Laplace's approximation to the whole, and each peak's share of it."""
    masses = np.array(
        [p.height + (len(p.point) * LOG_2PI - np.linalg.slogdet(p.curvature)[1]) / 2 for p in peaks]
    )
    total = float(log_sum_exp(masses))
    return total, np.exp(masses - total)


def _laplace(surface: Surface, peaks: list[Peak]) -> Marginal:
    """A normal at each peak. The error is judged by the true height 1.5 standard deviations to
    either side of the top one, along the direction in which it is widest."""
    top, (value, shares) = peaks[0], _peak_shares(peaks)
    values, axes = np.linalg.eigh(top.curvature)
    move = 1.5 * axes[:, 0] / math.sqrt(values[0])
    falls = np.array([top.height - surface(top.point + sign * move) for sign in (-1, 1)])
    stretch = np.log(np.maximum(falls, 0.05) / (1.5**2 / 2)) / 2
    error = float(np.sqrt(np.mean(stretch**2) * len(values)))
    points, spread = np.array([peak.point for peak in peaks]), np.linalg.inv(top.curvature)[-1, -1]
    return Marginal(value, error, "laplace", points, shares, (top.point[-1], spread))
