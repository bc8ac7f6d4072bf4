"""Points in the plane, in a frame that moves, turns and scales with them; their likeliest line."""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.components import rounding_variance
from modelcomp.mixtures.outliers import RESOLUTION
from modelcomp.mixtures.points import Points

_STARTS, _CANDIDATES = 72, 12


def axes(angle: Array) -> tuple[Array, Array]:
    """Unit vectors along and across lines at these angles, each (..., 2)."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, sin], axis=-1), np.stack([-sin, cos], axis=-1)


@dataclass(frozen=True, eq=False)
class Plane:
    """The user's points are origin + matrix @ `points`, (2, n).

    The origin is their spatial median, which a far clump barely moves. The first axis is their
    principal one, at the angle `turn`, and their mean square is 1 in each coordinate on average.
    `errors` is None or each point's error covariance S, (3, n): half its trace, (S₁₁ − S₂₂)/2 and
    S₁₂. `unit` is the user's length of 1 in each column. `least` is the least variance of anything.
    """

    points: Array
    errors: Array | None
    origin: Array
    unit: Array
    turn: float
    least: float
    data: Points

    @staticmethod
    def of(data: Points, units: str) -> "Plane":
        if data.bars is None:
            unit = data.unit(units)
        else:
            unit = np.sqrt(data.values.var(axis=0) + np.mean(data.bars[:, :2] ** 2, axis=0))
            unit = np.where(unit > 0, unit, unit.max())
        origin = data.values.mean(axis=0)
        z = ((data.values - origin) / unit) @ np.array([1, 1j])
        few, median = z[:: 1 + len(z) // 5000], 0j
        for _ in range(40):  # Weiszfeld's iteration
            closeness = 1 / (np.abs(few - median) + 1e-12)
            median = closeness @ few / closeness.sum()
        turn = float(np.angle(z @ z)) / 2
        if (((z * np.exp(-1j * turn)).real ** 2) @ (z * np.exp(-1j * turn)).real) < 0:
            turn += math.pi
        origin = origin + unit * [median.real, median.imag]
        z = (z - median) * np.exp(-1j * turn)
        size = math.sqrt(np.vdot(z, z).real / len(z) / 2)
        unit, z = unit * size, z / size
        errors = None
        if data.bars is not None:
            x, y = (data.bars[:, :2] / unit).T
            skew = ((x**2 - y**2) / 2 + 1j * x * y * data.bars[:, 2]) * np.exp(-2j * turn)
            errors = np.array([(x**2 + y**2) / 2, skew.real, skew.imag])
        typical = float(np.median(np.abs(few - median))) / size
        least = max(RESOLUTION * typical, 1e-13) ** 2
        return Plane(np.array([z.real, z.imag]), errors, origin, unit, turn, least, data)

    @property
    def matrix(self) -> Array:
        return self.unit[:, None] * np.array(axes(np.array(self.turn))).T

    @property
    def log_jacobian(self) -> float:
        """What turns a log density of all the points here into one in the user's units."""
        return -len(self.data) * float(np.log(self.unit).sum())

    def rounding_variances(self) -> Array:
        """Of x and y, in this frame's units."""
        return np.array([rounding_variance(column) for column in self.data.values.T]) / self.unit**2

    def bars(self, angle: Array, rows: slice | Array = slice(None)) -> tuple[Array, Array, Array]:
        """The errors' variance across lines, covariance, and variance along them: (..., n)."""
        assert self.errors is not None
        half, skew = self.errors[0, rows], self.errors[1:, rows]
        along, across = (vector @ skew for vector in axes(2 * angle))
        return np.maximum(half - along, 1e-14 * half), across, half + along

    def misfit(
        self, angle: Array, shares: Array, rows: slice | Array = slice(None)
    ) -> tuple[Array, Array, Array, Array, Array]:
        """χ² of the best line at each angle (...), for points weighted by `shares` (..., n).

        Also its Gauss-Newton step in angle, the information on the angle and on the offset, and
        the pivot (..., 2), about which those two are independent. Without bars, the noise is 1.
        """
        points = self.points[:, rows]
        weights, lean = shares, None
        if self.errors is not None:
            variance, covariance, _ = self.bars(angle, rows)
            weights, lean = shares / variance, covariance / variance
        total = weights.sum(axis=-1) + 1e-100
        pivot = weights @ points.T / total[..., None]
        t, d = (v @ points - (v * pivot).sum(axis=-1, keepdims=True) for v in axes(angle))
        if lean is not None:
            t -= lean * d
        weighted = weights * t
        information = np.einsum("...n,...n->...", weighted, t) + 1e-300
        step = np.einsum("...n,...n->...", weighted, d) / information
        return np.einsum("...n,...n->...", weights * d, d), step, information, total, pivot

    def principal(self, shares: Array, rows: slice | Array = slice(None)) -> Array:
        """Homogeneous least squares: the angle of the points weighted by `shares` (..., n)."""
        x, y = self.points[:, rows]
        count = shares.sum(axis=-1, keepdims=True) + 1e-12
        x, y = x - (shares @ x)[..., None] / count, y - (shares @ y)[..., None] / count
        weighted = shares * x
        xx, xy, yy = (
            np.einsum("...n,...n->...", *pair)
            for pair in ((weighted, x), (weighted, y), (shares * y, y))
        )
        return np.arctan2(2 * xy, xx - yy) / 2

    def likeliest(self, shares: Array) -> tuple[Array, Array]:
        """The angle and pivot of the maximum-likelihood line of points weighted by `shares` (n,).

        With error bars this is York's line. Its χ² can have several minima, so angles are scanned.
        """
        angle = self.principal(shares)
        if self.errors is not None:
            reach = math.pi / 48
            trials = angle + reach * np.arange(-24, 24)
            pieces = np.array_split(trials, min(1 + len(shares) // 1000, len(trials)))
            angle = trials[np.concatenate([self.misfit(t, shares)[0] for t in pieces]).argmin()]
            low, high = angle - reach, angle + reach
            for _ in range(60):
                step = self.misfit(angle, shares)[1]
                if abs(step) < 1e-14:
                    break
                low, high = (angle, high) if step > 0 else (low, angle)
                angle = angle + step if abs(step) < (high - low) / 2 else (low + high) / 2
        return angle, self.misfit(angle, shares)[-1]

    def noise(self, variance: Array, rng: np.random.Generator) -> Array:
        """Round noise of each `variance`, plus the error of a random row if there are bars."""
        noise = np.sqrt(variance) * rng.standard_normal((2, len(variance)))
        if self.errors is not None:
            half, *skew = self.errors[:, rng.integers(len(self.data), size=len(variance))]
            gap = np.hypot(*skew)
            for vector, sign in zip(axes(np.arctan2(*skew[::-1]) / 2), (1, -1), strict=True):
                noise += vector.T * rng.normal(0, np.sqrt(np.maximum(half + sign * gap, 0)))
        return noise


def guessed_labels(points: Array, count: int, background: bool, rng: np.random.Generator) -> Array:
    """Varied guesses at the line of each point, (starts, n); the background is number `count`.

    Each start takes, line by line, the best of a few lines through pairs of unclaimed points.
    """
    each, distance = np.arange(_STARTS), np.hypot(*points)
    reach = np.median(distance) * np.geomspace(0.02, 1, _STARTS)[:, None] + 1e-12
    nearest, labels = (
        np.full((_STARTS, len(distance)), np.inf),
        np.zeros((_STARTS, len(distance)), int),
    )
    for line in range(count):
        cost = np.minimum(nearest, 1)
        free = np.argsort(rng.random(cost.shape) - cost, axis=1)[
            :, : max(len(distance) >> line + 1, 4)
        ]
        pairs = rng.integers(free.shape[1], size=(2, _STARTS, _CANDIDATES))
        first, second = (points[:, free[each[:, None], places]] for places in pairs)
        across = axes(np.arctan2(*(second - first)[::-1]))[1]
        gaps = across @ points - np.einsum("sci,isc->sc", across, first)[..., None]
        gaps = (gaps / reach[..., None]) ** 2
        totals = np.minimum(gaps, cost[:, None]).sum(axis=-1)
        totals[::2, 2:] = np.inf  # half the starts are hardly greedy, for variety
        gaps = gaps[each, totals.argmin(axis=1)]
        labels[gaps < nearest] = line
        nearest = np.minimum(nearest, gaps)
    if background:
        labels[nearest > 1] = count
        # A line can pass through a far clump, so some starts also set the farthest points aside.
        labels[::3][distance > np.quantile(distance, rng.uniform(0.5, 1, (_STARTS // 3, 1)))] = (
            count
        )
        labels[-1] %= count
    return labels
