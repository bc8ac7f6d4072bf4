"""The density of points on lines, with or without a background, in the frame of a `Plane`.

A point's true place on a line is normal, with deviation τ, about the line's foot. Its noise is
round, of deviation σ, or is its error bars, or both. Several lines share τ and σ, and their feet
are nearest to one point m of the principal axis. So two lines in one place explain nothing that
one does not, however unevenly the points lie along it.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.mixtures import outliers
from modelcomp.mixtures.outliers import (
    centre_given,
    log_half_cauchy,
    log_normal,
    scale_given,
    variance_of,
)
from modelcomp.mixtures.plane import Plane, axes, guessed_labels
from modelcomp.mixtures.sampler import Mixture, Rows

PLACE_VARIANCE = 4.0  # of offsets and centres, a priori
NOISE_SCALE = 0.25


@dataclass(frozen=True)
class Parts:
    """Draws of the lines' `angle`, `offset`, `foot` and `noise` variance, (lines, draws); of τ²,
    (draws,); and of the background's `centre`, (2, draws), and `breadth`, its variance."""

    angle: Array
    offset: Array
    foot: Array
    noise: Array
    length: Array
    centre: Array
    breadth: Array


class LineMixture(Mixture):
    """Own parameters: each line's angle and offset; m, or a lone line's foot; log τ; log σ
    if there is `scatter`; the background's centre and log deviation if there is one."""

    width = 2

    def __init__(self, plane: Plane, count: int, background: bool, scatter: bool) -> None:
        self.plane, self.alike, self.background, self.scatter = plane, count, background, scatter
        self.size = plane.points.shape[1]
        self.concentration = np.array([outliers.REGULAR] * count + [1.0] * background)
        # One line cannot collapse on the ties that rounding makes, but one of a mixture can.
        self.rounding = plane.rounding_variances() if count + background > 1 else np.zeros(2)
        self.grain = max(self.rounding.min(), plane.least)
        self.bar = 0.0 if plane.errors is None else float(np.median(plane.errors[0]))

    def _noise_floor(self, angle: Array, length: Array) -> Array:
        """No line is narrower in x, or in y, than that column's rounding."""
        cos = np.cos(angle + self.plane.turn) ** 2
        x, y = self.rounding
        return np.maximum(np.maximum(x - length * cos, y - length * (1 - cos)), self.grain)

    def _length_floor(self, noise: Array) -> Array:
        """Several lines are at least twice as long as they are wide, or they would be clusters."""
        return np.maximum(4 * (noise + self.bar) * (self.alike > 1), self.grain)

    def _breadth_floor(
        self, centre: Array, angle: Array, offset: Array, noise: Array, length: Array
    ) -> Array:
        gap = centre[1] * np.cos(angle) - centre[0] * np.sin(angle) - offset
        least = outliers.least_variance(gap, noise + self.bar, length / 4)
        return np.maximum(least.max(axis=0), self.grain)

    def _projection(self, angle: Array) -> Array:
        return np.cos(angle) if self.alike > 1 else np.ones_like(angle)

    def parts(self, own: Array) -> Parts:
        lines = 2 * self.alike
        angle, offset = own[:lines:2], own[1:lines:2]
        foot = own[lines] * self._projection(angle)
        noise = variance_of(own[lines + 2]) if self.scatter else np.zeros(own.shape[1])
        length = np.maximum(variance_of(own[lines + 1]), self._length_floor(noise))
        noise = np.maximum(noise, self._noise_floor(angle, length) * self.scatter)
        centre, breadth = own[-3:-1], variance_of(own[-1])
        if self.background:
            breadth = np.maximum(breadth, self._breadth_floor(centre, angle, offset, noise, length))
        return Parts(angle, offset, foot, noise, length, centre, breadth)

    def log_prior(self, own: Array) -> Array:
        lines = 2 * self.alike
        places = [own[1:lines:2], own[lines]]
        total = log_half_cauchy(own[lines + 1]) - self.alike * math.log(math.pi)
        if self.scatter:
            total += log_half_cauchy(own[lines + 2], math.log(NOISE_SCALE))
        if self.background:
            total += log_half_cauchy(own[-1])
            places.append(own[-3:-1])
        total += log_normal(np.vstack(places) ** 2, PLACE_VARIANCE).sum(axis=0)
        return np.where((np.abs(own[:lines:2]) <= math.pi / 2).all(axis=0), total, -np.inf)

    def log_densities(self, own: Array, rows: Rows) -> Array:
        parts, points = self.parts(own), self.plane.points[:, rows]
        values = np.empty((len(self.concentration), own.shape[1], points.shape[1]))
        padded = np.vstack([points, -np.ones(points.shape[1])])
        along, across = axes(parts.angle)
        t = np.concatenate([along, parts.foot[..., None]], axis=-1) @ padded
        d = np.concatenate([across, parts.offset[..., None]], axis=-1) @ padded
        narrow, long = parts.noise[..., None], (parts.noise + parts.length)[..., None]
        if self.plane.errors is not None:
            variance, covariance, lengthwise = self.plane.bars(parts.angle, rows)
            narrow = narrow + variance
            t -= covariance / narrow * d
            long = long + np.maximum(lengthwise - covariance**2 / narrow, 0)
        np.multiply(d * d, -0.5 / narrow, out=d)
        d += np.multiply(t * t, -0.5 / long, out=t)
        np.subtract(d, np.log(narrow * long) / 2 + LOG_2PI, out=values[: self.alike])
        if self.background:
            x, y = points[:, None] - parts.centre[..., None]
            values[-1] = log_normal(x * x + y * y, parts.breadth[:, None], 2)
        return values

    def starts(self, rows: Rows, rng: np.random.Generator) -> Array:
        labels = guessed_labels(self.plane.points[:, rows], self.alike, self.background, rng)
        return (labels == np.arange(len(self.concentration))[:, None, None]).astype(float)

    def given(self, shares: Array, rows: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        lines, mine, points = 2 * self.alike, shares[: self.alike], self.plane.points[:, rows]
        size = lines + 2 + self.scatter + 3 * self.background
        mean, deviation = np.zeros((2, size, shares.shape[1]))
        angle, pivot, turning, shifting, noise = self._lines_given(mine, rows, rng)
        along, across = axes(angle)
        lever, offset = ((vector * pivot).sum(axis=-1) for vector in (along, across))
        mean[:lines:2], deviation[:lines:2] = angle, turning
        mean[1:lines:2], deviation[1:lines:2] = offset, np.hypot(shifting, offset * turning**2 / 2)

        t, projection, counts = along @ points, self._projection(angle), mine.sum(axis=-1)
        known, weight = np.maximum(counts.sum(axis=0) - 1, 0), (counts * projection**2).sum(axis=0)
        middle = np.einsum("kpn,kpn,kp->p", mine, t, projection) / (weight + 1e-3)
        for _ in range(2):
            gaps = t - (projection * mean[lines])[..., None]
            spread = np.einsum("kpn,kpn->p", mine, gaps**2) / np.maximum(known, 0.5)
            spread = np.maximum(
                outliers.shaken(np.where(known > 0.5, spread, 1), known, rng), self.grain
            )
            mean[lines], deviation[lines] = centre_given(weight, middle, spread, 0, PLACE_VARIANCE)
        length = np.maximum(spread - noise - self.bar, spread / np.sqrt(known + 2))
        mean[lines + 1], width = scale_given(
            length * (known + 0.6), known + 0.6, self._length_floor(noise), 1, rng
        )
        deviation[lines + 1] = np.minimum(width * spread / length, 1.4)

        floor = self._noise_floor(angle, length)
        if self.scatter:
            freedom = np.maximum(np.maximum(counts - 2, 0).sum(axis=0), 1.5)
            mean[lines + 2], width = scale_given(
                noise * freedom, freedom, floor.min(axis=0), NOISE_SCALE, rng
            )
            deviation[lines + 2] = np.minimum(width * (1 + self.bar / noise), 1.4)
        if self.background:
            count, middle, squares = outliers.moments(shares[-1], points)
            least = self._breadth_floor(middle, angle, offset, np.maximum(noise, floor), length)
            mean[-1], deviation[-1] = outliers.part_of(
                *scale_given(squares, 2 * count - 2, least, 1, rng), rng
            )
            breadth = np.maximum(variance_of(mean[-1]), least)
            mean[-3:-1], deviation[-3:-1] = centre_given(count, middle, breadth, 0, PLACE_VARIANCE)
        root = deviation.T[:, None] * np.eye(size)
        places = np.arange(0, lines, 2)
        root[:, places + 1, places] = -(lever * turning).T
        if self.alike == 1:
            root[:, 2, 0] = (offset * turning * (counts > 0.5))[0]
        return mean, root

    def _lines_given(
        self, shares: Array, rows: Rows, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        """Each line's angle and pivot; the deviations of its angle and of its offset there; σ²."""
        plane, counts = self.plane, shares.sum(axis=-1)
        angle = plane.principal(shares, rows)
        for _ in range(0 if plane.errors is None else 3):
            angle = angle + np.clip(plane.misfit(angle, shares, rows)[1], -0.3, 0.3)
        misfit, _, information, weight, pivot = plane.misfit(angle, shares, rows)
        freedom = np.maximum(counts - 2, 0).sum(axis=0)
        ratio = np.maximum(misfit.sum(axis=0) / np.maximum(freedom, 0.5), self.grain)
        if plane.errors is None:
            noise = ratio = outliers.shaken(
                np.where(freedom > 0.5, ratio, NOISE_SCALE**2), freedom, rng
            )
            # A cloud that is nearly round says little about its direction.
            information = (information - misfit) ** 2 / information + misfit / (counts + 1)
        elif self.scatter:
            noise, ratio = self._excess(angle, pivot, shares, rows), np.maximum(ratio, 1)
        else:
            noise, ratio = 0 * ratio, np.ones_like(ratio)
        turning = (information / ratio + 1.5) ** -0.5
        # A wide turn swings the offset round an arc, so each kernel takes a short piece of it.
        piece = turning / np.hypot(1, turning / 0.45)
        angle = angle + np.sqrt(turning**2 - piece**2) * rng.standard_t(4, angle.shape)
        angle, turning = np.where(counts > 1.5, angle, rng.uniform(-1.6, 1.6, angle.shape)), piece
        # A line near the end of the angle's range needs kernels at both ends.
        angle -= math.pi * np.round((angle + turning * rng.standard_normal(angle.shape)) / math.pi)
        return angle, pivot, turning, (weight / ratio + 1 / PLACE_VARIANCE) ** -0.5, noise

    def _excess(self, angle: Array, pivot: Array, shares: Array, rows: Rows) -> Array:
        """The variance of the scatter that the error bars leave unexplained, roughly."""
        across = axes(angle)[1]
        d = across @ self.plane.points[:, rows] - (across * pivot).sum(axis=-1, keepdims=True)
        variance = self.plane.bars(angle, rows)[0]
        excess = np.full(shares.shape[1], self.bar)
        for _ in range(3):
            weights = shares / (variance + excess[:, None]) ** 2
            total = weights.sum(axis=(0, 2)) + 1e-9
            excess = (weights * (d * d - variance)).sum(axis=(0, 2)) / total
            excess = np.maximum(excess, np.minimum(total**-0.5, 1))
        return excess

    def simulate(self, parameters: Array, rng: np.random.Generator) -> Array:
        """One point from each column of `parameters`, (2, draws), with the bars of a random row."""
        log_weights, own = self.split(parameters)
        parts, each = self.parts(own), np.arange(parameters.shape[1])
        label = (log_weights + rng.gumbel(size=log_weights.shape)).argmax(axis=0)
        line = np.minimum(label, self.alike - 1), each
        along, across = axes(parts.angle[line])
        place = parts.foot[line] + np.sqrt(parts.length) * rng.standard_normal(len(each))
        points = along.T * place + across.T * parts.offset[line]
        points += self.plane.noise(parts.noise[line], rng)
        stray = parts.centre + np.sqrt(parts.breadth) * rng.standard_normal(points.shape)
        return np.where(label < self.alike, points, stray)
