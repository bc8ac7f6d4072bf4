"""The peaks of the hyperparameters' posterior: a scan over every scale, then Newton's method."""

from typing import NamedTuple

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.regression.process.hyperpriors import Unknown
from modelcomp.regression.process.surface import Surface

MAX_STEPS = 60
_STARTS, _RESTARTS = 3, 8
_FEW, _MANY = 320, 5000  # rows
_COSTLY = 4e7  # multiplications, past which a surface is first searched on a quarter of the rows


class Peak(NamedTuple):
    """`curvature` is minus the Hessian, made positive definite."""

    point: Array
    height: float
    curvature: Array
    converged: bool

    def distance(self, point: Array) -> float:
        """In standard deviations."""
        return float(np.sqrt((point - self.point) @ self.curvature @ (point - self.point)))


def find_peaks(surface: Surface) -> list[Peak]:
    """The distinct peaks that may hold any probability, highest first."""
    start = np.zeros(sum(unknown.size for unknown in surface.unknowns) + 1)
    start[-1] = 2
    rows = len(surface.rows.data)
    # One length is cheap enough to scan on every row, where no faint signal can be missed.
    if len(start) > 2 and rows > _FEW and surface.solver(start).work > _COSTLY:
        rough = find_peaks(surface.thinned(rows // 4 + _FEW // 8))
        return add_peaks(surface, [], [peak.point for peak in rough[:2]])
    peaks = add_peaks(surface, [], _scan(surface, start))
    if len(surface.unknowns) < 3:
        return peaks
    # The terms of a sum can trade roles, which no change of one unknown at a time would find.
    rng = generator(0, "restarts")
    for restart in range(_RESTARTS):
        point = np.append(rng.standard_normal(len(start) - 1), peaks[0].point[-1])
        for place, unknown in surface.places:
            if unknown.isolated:
                point[place] = peaks[0].point[place]
                if restart % 2:
                    point = min(_along(surface, point, place, unknown), key=_depth)[1]
        peaks = _distinct([*peaks, climb(surface, point, peaks)])
    return peaks


def add_peaks(surface: Surface, known: list[Peak], starts: list[Array]) -> list[Peak]:
    """`known` and the peaks above `starts`, without repeats or those far below the highest."""
    for point in starts:
        known = _distinct([*known, climb(surface, point, known)])
    return known


def _distinct(peaks: list[Peak]) -> list[Peak]:
    peaks = sorted(peaks, key=lambda peak: -peak.height)
    return [
        peak
        for i, peak in enumerate(peaks)
        if peak.height > peaks[0].height - 12
        and all(higher.distance(peak.point) > 1.5 for higher in peaks[:i])
    ]


def _best_ratio(surface: Surface, point: Array) -> tuple[float, Array]:
    """Roughly the best height over log g, and its place."""

    def at(log_g: float) -> float:
        return surface(np.append(point[:-1], log_g))

    places = [point[-1] - 1, point[-1], point[-1] + 1]
    heights = [at(place) for place in places]
    while (best := int(np.argmax(heights))) != 1 and -12 < places[best] < 60:
        beyond = places[best] + 1.5 * (places[best] - places[1])
        places = [beyond, *places[:2]] if best == 0 else [*places[1:], beyond]
        heights = [at(beyond), *heights[:2]] if best == 0 else [*heights[1:], at(beyond)]
    tried = dict(zip(places, heights, strict=True))
    while best == 1 and len(tried) < 12:
        gaps = np.diff(places)
        left, right = np.diff(heights) / gaps
        bend = 2 * (left - right) / gaps.sum() + 1e-9
        shift = left / bend - gaps[0] / 2
        if gaps.max() < 1.6:
            return heights[1] + bend * shift**2 / 2, np.append(point[:-1], places[1] + shift)
        # A parabola is not trusted across a wide gap.
        middle = places[gaps.argmax()] + gaps.max() / 2
        tried[middle] = at(middle)
        ordered = sorted(tried)
        top = max(range(1, len(ordered) - 1), key=lambda i: tried[ordered[i]])
        places = ordered[top - 1 : top + 2]
        heights = [tried[place] for place in places]
    return heights[best], np.append(point[:-1], places[best])


def _along(surface: Surface, point: Array, place: slice, unknown: Unknown) -> list:
    """The local maxima (height, point) as one unknown runs through its scan."""
    found, checked = [], None
    for z in unknown.scan:
        point = point.copy()
        point[place] = z
        found.append(_best_ratio(surface, point))
        point, best = found[-1][1], min(found, key=_depth)
        # Short lengths are costly with many rows, and can only win if there is something to fit.
        past = len(point) == 2 and not unknown.isolated and found[-1][0] < best[0] - 20
        if past and surface.count > _MANY and best is not checked:
            checked = best
            if _leaves_noise(surface, best[1]):
                break
    if unknown.isolated:
        return found
    heights = np.pad([height for height, _ in found], 1, constant_values=-np.inf)
    return [one for i, one in enumerate(found) if one[0] >= max(heights[i], heights[i + 2])]


def _leaves_noise(surface: Surface, point: Array) -> bool:
    """Whether neighbouring residuals are uncorrelated, and so their sums in twos, fours, ..."""
    rows = surface.rows
    error, free = surface.solver(point).left_out(surface.ratio(point), np.arange(len(rows.data)))
    sums = error * np.sqrt(free / rows.noise)
    if rows.data.sigma is not None and np.mean(sums**2) > 1 + 5 / len(sums) ** 0.5:
        return False
    while len(sums) >= 32:
        if sums[1:] @ sums[:-1] > 3 * (sums @ sums) / len(sums) ** 0.5:
            return False
        sums = sums[:-1:2] + sums[1::2]
    return True


def _depth(found: tuple[float, Array]) -> float:
    return -found[0]


def _scan(surface: Surface, start: Array) -> list[Array]:
    """Starting points. Each unknown is scanned in turn from the best few points so far."""
    # A wrong period hides everything else, so periods come first, and are tried again later.
    turns = sorted(surface.places, key=lambda turn: not turn[1].isolated)
    for place, unknown in turns:
        start[place] = unknown.scan[0] if unknown.isolated else 0
    # The scan is coarse, so a peak may rise far above its nearest sample when the rows are many.
    margin = 15 + surface.count / 10
    held = [(0.0, start)] if turns else [_best_ratio(surface, start)]
    for place, unknown in turns * (1 if len(turns) < 3 else 2):
        lines = [sorted(_along(surface, p, place, unknown), key=_depth) for _, p in held]
        # Each point keeps its best successor, so that one early leader cannot crowd out the rest.
        bar = max(line[0][0] for line in lines) - margin
        found = [line[0] for line in lines if line[0][0] > bar]
        found += sorted((one for line in lines for one in line[1:]), key=_depth)
        distinct = {point[:-1].tobytes(): (height, point) for height, point in found}
        held = sorted(list(distinct.values())[:_STARTS], key=_depth)
    return [point for height, point in held if height > held[0][0] - margin]


def climb(surface: Surface, point: Array, known: list[Peak]) -> Peak:
    """Damped Newton steps. They stop early on nearing a `known` peak, or far below one."""
    first = np.array([u.step for u in surface.unknowns for _ in range(u.size)] + [0.1])
    height, steps, reach = surface(point), first / 2, 1.5
    least, enough = (1e-5, 1e-4) if surface.maximise else (0.1, 2e-3)
    for _ in range(MAX_STEPS):
        gradient, curvature = surface.slopes(point, height, steps)
        values, axes = np.linalg.eigh(curvature)
        values = np.maximum(np.abs(values), least)
        curvature = (axes * values) @ axes.T
        steps = np.minimum(first, (0.05 if surface.maximise else 0.2) / curvature.diagonal() ** 0.5)
        hope = (gradient @ axes) ** 2 @ (1 / values) / 2
        if hope < enough or any(
            height < peak.height
            and (peak.distance(point) < 1.5 or height + 10 * hope + 20 < peak.height)
            for peak in known
        ):
            return Peak(point, height, curvature, True)
        for _ in range(8):
            along = gradient @ axes
            move = axes @ (along / np.maximum(values, np.abs(along) / reach))
            if (reached := surface(point + move)) > height:
                break
            reach = np.abs(move @ axes).max() / 3
        else:  # rounding error hides what is left to gain
            return Peak(point, height, curvature, bool(hope < 0.5))
        point, height, reach = point + move, reached, min(2 * reach, 3)
        if hope < (10 if surface.maximise else 50) * enough:
            return Peak(point, height, curvature, True)
    return Peak(point, height, curvature, False)
