"""Straight lines in the user's coordinates, and the one that a posterior and a loss choose."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.errors import InputError, require_count, require_probability, unknown
from modelcomp.mixtures.plane import axes

ESTIMATES = ("mode", "mean", "median")


def wrapped(angle: Any) -> Any:
    """The same direction of a line, as an angle in (−π/2, π/2]."""
    return angle + np.pi * np.floor(0.5 - angle / np.pi)


@dataclass(frozen=True, eq=False, repr=False)
class StraightLine(ReadOnly):
    """The line −x sin(angle) + y cos(angle) = offset, or an array of such lines.

    `angle` is in radians from the x axis. `offset` is the signed distance from the origin.
    """

    angle: Any
    offset: Any

    @staticmethod
    def through(point: Array, angle: Any) -> "StraightLine":
        """`point` is (..., 2)."""
        angle = wrapped(angle)
        return StraightLine(angle, (axes(angle)[1] * point).sum(axis=-1))

    @property
    def coefficients(self) -> tuple[Any, Any, Any]:
        """a, b and c of ax + by + c = 0, with a² + b² = 1."""
        return -np.sin(self.angle), np.cos(self.angle), -self.offset

    @property
    def slope(self) -> Any:
        """Infinite for a vertical line."""
        return np.where(self._vertical, np.inf, np.tan(self.angle))[()]

    @property
    def intercept(self) -> Any:
        """y at x = 0; NaN for a vertical line."""
        return np.where(self._vertical, np.nan, self.offset / np.cos(self.angle))[()]

    @property
    def _vertical(self) -> Any:
        return np.abs(np.cos(self.angle)) < 1e-15

    def distance(self, x: Any, y: Any) -> Any:
        """The signed perpendicular distance of points from the line."""
        a, b, c = self.coefficients
        return a * x + b * y + c

    def angle_to(self, other: "StraightLine") -> Any:
        """The smaller turn from this line to `other`, at most π/2 either way."""
        return wrapped(other.angle - self.angle)

    def equation(self, digits: int = 6) -> str:
        """Of a single line."""
        if self._vertical:
            return f"x = {-self.offset / math.sin(self.angle) + 0:.{digits}g}"
        slope, sign = f"{self.slope:.{digits}g}", "−" if self.intercept < 0 else "+"
        return f"y = {slope} x {sign} {abs(self.intercept):.{digits}g}".replace("= -", "= −")

    def __repr__(self) -> str:
        many = np.ndim(self.angle)
        return f"<{np.size(self.angle):,} straight lines>" if many else self.equation()


Loss = Callable[[StraightLine, StraightLine], Array]


@dataclass(frozen=True, eq=False, repr=False)
class LinePosterior(StraightLine):
    """Equally likely draws of one line. `pivot` is the middle of its points.

    A line is the same after half a turn, and its offset from a far origin mostly repeats its
    angle. So summaries take the angle on that circle, and the offset from the pivot.
    """

    pivot: Array

    def about(self, angle: float) -> tuple[Array, Array]:
        """Each draw's turn from `angle`, and its distance from the pivot to the left of that."""
        turn = wrapped(self.angle - angle)
        side = np.sign(np.cos(angle + turn - self.angle))
        return turn, -side * self.distance(*self.pivot)

    def _line(self, angle: float, shift: float) -> StraightLine:
        return StraightLine.through(self.pivot + shift * axes(np.array(angle))[1], angle)

    @property
    def mean_angle(self) -> float:
        """The minimiser of the expected squared sine of the error."""
        return float(np.angle(np.exp(2j * self.angle).sum())) / 2

    def angle_interval(self, probability: float = 0.9) -> tuple[float, float]:
        """The central interval. It runs past ±π/2 if it holds the vertical."""
        require_probability(probability)
        centre, tail = self.mean_angle, (1 - probability) / 2
        low, high = centre + np.quantile(self.about(centre)[0], [tail, 1 - tail])
        return float(low), float(high)

    def density(self, size: int = 60) -> tuple[Array, Array, Array]:
        """Grids of the angle and of the offset from the pivot, (size,) each, and the posterior
        density on them, (size, size), smoothed from the draws."""
        require_count("size", size, 2, 2000)
        centre, grids, kernels = self.mean_angle, [], []
        for values in self.about(centre):
            width = 0.3 * _deviation(values)
            low, high = np.quantile(values, [0.001, 0.999])
            grids.append(np.linspace(low - 3 * width, high + 3 * width, size))
            squares = np.minimum(((grids[-1][:, None] - values) / width) ** 2, 200)
            kernels.append(np.exp(-squares / 2) / (width * math.sqrt(2 * math.pi)))
        return centre + grids[0], grids[1], kernels[0] @ kernels[1].T / len(self.angle)

    def estimate(self, risk: str | Loss = "mean") -> StraightLine:
        """The "mode", "mean" or "median" line, or the one of least expected `risk(line, truth)`.

        A loss takes one `StraightLine` and the array of all draws, and gives a value for each.
        """
        if callable(risk):
            return self._minimiser(risk)
        if risk not in ESTIMATES:
            raise unknown("estimate", str(risk), ESTIMATES)
        angle = self.mean_angle
        if risk == "mean":
            return self._line(angle, self.about(angle)[1].mean())
        if risk == "median":
            angle = _circular_median(self.angle)
            return self._line(angle, float(np.median(self.about(angle)[1])))
        angles, shifts, density = self.density()
        row, column = np.unravel_index(density.argmax(), density.shape)
        angle, shift = angles[row], shifts[column]
        turn_width, shift_width = (0.4 * _deviation(values) for values in self.about(angle))
        for _ in range(60):  # the mean shift climbs the smoothed density
            turns, shifts = self.about(angle)
            squares = (turns / turn_width) ** 2 + ((shifts - shift) / shift_width) ** 2
            weights = np.exp(-np.minimum(squares, 200) / 2)
            angle, shift = angle + weights @ turns / weights.sum(), weights @ shifts / weights.sum()
        return self._line(angle, shift)

    def _minimiser(self, loss: Loss) -> StraightLine:
        from scipy.optimize import minimize

        centre = self.mean_angle
        draws = np.array(self.about(centre)).T
        unit = np.array([_deviation(values) for values in draws.T])

        def line(place: Array) -> StraightLine:
            return self._line(centre + place[0] * unit[0], place[1] * unit[1])

        def risk(place: Array) -> float:
            losses = np.asarray(loss(line(place), self), dtype=float)
            if losses.shape != self.angle.shape or np.isnan(losses).any():
                raise InputError("A loss must give one number for each draw, and no NaN.")
            return float(losses.mean())

        start = min(draws[:100] / unit, key=risk)
        simplex = start + np.array([[0, 0], [0.5, 0], [0, 0.5]])
        options = {"initial_simplex": simplex, "fatol": np.inf}
        return line(minimize(risk, start, method="Nelder-Mead", options=options).x)


def _deviation(values: Array) -> float:
    """The standard deviation of a normal with the same quartiles."""
    return max(float(np.ptp(np.quantile(values, [0.25, 0.75]))) / 1.349, 1e-140)


def _circular_median(angles: Array) -> float:
    """The draw with the least summed turn to all the others."""
    ordered = np.sort(angles)
    ring = np.concatenate([ordered - np.pi, ordered, ordered + np.pi])
    sums = np.concatenate([[0], np.cumsum(ring)])
    count = len(ordered)
    low, own = np.searchsorted(ring, ordered - np.pi / 2), count + np.arange(count)
    costs = sums[low + count] + sums[low] - 2 * sums[own] + ordered * (2 * (own - low) - count)
    return float(ordered[costs.argmin()])
