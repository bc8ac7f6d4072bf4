"""One-dimensional integrals and maxima of functions that are given as logarithms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp

LogFunction = Callable[[Array], Array]

NEGLIGIBLE = 25.0  # nats below the peak
_NODES = 65


@dataclass(frozen=True)
class Integral:
    """`log_value` and its `error`, shape (...), and the normalised integrand as a discrete
    distribution: `nodes` and `log_weights`, shape (..., nodes)."""

    log_value: Array
    error: Array
    nodes: Array
    log_weights: Array


def _grid(low: Array, high: Array, count: int) -> Array:
    return low[..., None] + (high - low)[..., None] * (np.arange(count) / (count - 1))


def _support(nodes: Array, values: Array) -> tuple[Array, Array, float]:
    """The range that holds all but a negligible part, and the sharpest bend of a peak within it.

    A narrow peak can hide between nodes, so each local maximum is credited with its bend.
    """
    middle = values[..., 1:-1]
    rise, fall = middle - values[..., :-2], middle - values[..., 2:]
    bend = np.zeros(values.shape)
    np.add(rise, fall, out=bend[..., 1:-1], where=np.minimum(rise, fall) >= 0)
    kept = values + bend >= values.max(axis=-1, keepdims=True) - NEGLIGIBLE
    last = nodes.shape[-1] - 1
    start, step = nodes[..., 0], nodes[..., 1] - nodes[..., 0]
    return (
        start + step * np.maximum(kept.argmax(axis=-1) - 1, 0),
        start + step * np.minimum(last + 1 - kept[..., ::-1].argmax(axis=-1), last),
        bend.max(initial=0, where=kept),
    )


def integrate(function: LogFunction, low: Array, high: Array, tolerance: float = 1e-4) -> Integral:
    """log ∫ exp(function) for a batch of cheap, smooth integrands that vanish at both limits.

    `low` and `high` have the batch's shape (...); `function` maps (..., nodes) to (..., nodes),
    with finite values. The trapezoid rule converges geometrically on such integrands, so the
    stated error, the change from half as many nodes, is about the root of the true one.
    """
    count = _NODES
    nodes = _grid(np.asarray(low, float), np.asarray(high, float), count)
    low, high, _ = _support(nodes, function(nodes))
    for attempt in range(16):
        if not attempt or np.all(high - low > (nodes[..., -1] - nodes[..., 0]) / 2):
            count = 2 * count - 1
        nodes, log_step = _grid(low, high, count), np.log((high - low) / (count - 1))
        values = function(nodes)
        top = values.max(axis=-1, keepdims=True)
        heights = np.exp(values - top)
        total = heights.sum(axis=-1)
        error = np.abs(2 * heights[..., ::2].sum(axis=-1) / total - 1)
        low, high, bend = _support(nodes, values)
        # A peak that the nodes do not resolve can fool the error.
        if (bend < 1 and error.max(initial=0) < tolerance) or count > 4096:
            break
    log_total = np.log(total) + top[..., 0]
    return Integral(log_total + log_step, error, nodes, values - log_total[..., None])


def maximise(function: LogFunction, low: Array, high: Array) -> tuple[Array, Array]:
    """The place and the value of the global maximum, for a batch shaped as in `integrate`."""
    nodes = _grid(np.asarray(low, float), np.asarray(high, float), 8 * _NODES)
    values = function(nodes)
    # Two peaks of nearly one height can swap places on refinement, so follow the best few.
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(1, 1)], constant_values=-np.inf)
    peaks = np.where((values >= padded[..., :-2]) & (values >= padded[..., 2:]), values, -np.inf)
    places = np.take_along_axis(nodes, np.argsort(-peaks, axis=-1)[..., :3], axis=-1)
    reach = (nodes[..., 1] - nodes[..., 0])[..., None]
    for _ in range(7):
        trial = _grid(places - reach, places + reach, 17)
        trial = np.clip(trial, nodes[..., :1, None], nodes[..., -1:, None])
        values = function(trial.reshape(*trial.shape[:-2], -1)).reshape(trial.shape)
        places = np.take_along_axis(trial, values.argmax(axis=-1)[..., None], axis=-1)[..., 0]
        reach = reach / 8
    best = values.max(axis=-1)
    place = np.take_along_axis(places, best.argmax(axis=-1)[..., None], axis=-1)[..., 0]
    return place, best.max(axis=-1)


def integrate_panels(
    function: LogFunction, left: Array, right: Array, tolerance: float = 1e-3
) -> Integral:
    """log ∫ exp(function) over the panels [left, right], for one costly, sharply peaked integrand.

    Adaptive Simpson: a panel is halved while it could still hold an error above `tolerance` of
    the whole. `function` maps (nodes,) to (nodes,), and is called once for each distinct node.
    """
    known: dict[float, float] = {}
    for _ in range(48):
        points = np.stack([left, (left + right) / 2, right], axis=-1)
        flat = points.ravel().tolist()
        new = sorted(set(flat) - known.keys())
        known.update(zip(new, function(np.array(new)).tolist(), strict=True))
        values = np.array([known[point] for point in flat]).reshape(points.shape)
        log_width = np.log(right - left)
        terms = values + log_width[:, None] + np.log([1 / 6, 4 / 6, 1 / 6])
        total = log_sum_exp(terms, axis=None)
        top, spread = values.max(axis=-1), np.ptp(values, axis=-1)
        bend = np.abs(values[:, 0] - 2 * values[:, 1] + values[:, 2])
        # Simpson's relative error on exp(f) is about (Δf⁴ + 48 bend²) / 2880 on a resolved panel.
        # An unresolved one may hide a peak, which its curvature bounds.
        roughness = np.minimum((spread**4 + 48 * bend**2 + 24 * bend * spread**2) / 2880, 1)
        errors = roughness * np.exp(np.minimum(top + bend + log_width - total, 0))
        split = (errors > tolerance / 8) & (right - left > 8 * np.spacing(np.abs(right)))
        if not split.any() or len(known) > 20_000:
            break
        middle = points[split, 1]
        left = np.concatenate([left[~split], left[split], middle])
        right = np.concatenate([right[~split], middle, right[split]])
    nodes, index = np.unique(points.ravel(), return_inverse=True)
    log_weights = np.full(len(nodes), -np.inf)
    np.logaddexp.at(log_weights, index, terms.ravel() - total)
    return Integral(total, errors.sum(), nodes, log_weights)


def gauss_rule(nodes: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """`count` nodes and weights with the first 2·count − 1 moments of a discrete distribution."""
    powers = np.vander(nodes / (nodes @ weights) - 1, count, increasing=True)
    polynomials = np.linalg.qr(powers * np.sqrt(weights)[:, None]).Q
    places, vectors = np.linalg.eigh(polynomials.T * nodes @ polynomials)
    return places, vectors[0] ** 2
