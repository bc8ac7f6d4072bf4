"""The density of points on lines, with or without a background, in the frame of a `Plane`.

A point's true place on a line is normal, with deviation τ, about the foot of a centre m. Its noise
is round, of deviation σ, or is its error bars, or both. All lines share τ, m and σ, so two lines
in one place explain nothing that one does not.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.mixtures import outliers
from modelcomp.mixtures.outliers import log_half_cauchy, log_normal, scale_given, variance_of
from modelcomp.mixtures.plane import Plane, axes
from modelcomp.mixtures.sampler import Mixture, Rows

PLACE_VARIANCE = 4.0  # of offsets and centres, a priori
NOISE_SCALE = 0.25
_STARTS, _CANDIDATES = 72, 12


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
    """Own parameters: each line's angle and offset; m (for one line, its foot alone); log τ; log σ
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
        self.length_place = 2 * count + min(count, 2)

    def _noise_floor(self, angle: Array, length: Array) -> Array:
        """No line is narrower in x, or in y, than that column's rounding."""
        cos = np.cos(angle + self.plane.turn) ** 2
        x, y = self.rounding
        return np.maximum(np.maximum(x - length * cos, y - length * (1 - cos)), self.grain)

    def _breadth_floor(
        self, centre: Array, angle: Array, offset: Array, noise: Array, length: Array
    ) -> Array:
        gap = centre[1] * np.cos(angle) - centre[0] * np.sin(angle) - offset
        least = outliers.least_variance(gap, noise + self.bar, length / 4)
        return np.maximum(least.max(axis=0), self.grain)

    def parts(self, own: Array) -> Parts:
        lines, place = 2 * self.alike, self.length_place
        angle, offset, foot = own[:lines:2], own[1:lines:2], own[lines:place]
        if self.alike > 1:
            foot = foot[0] * np.cos(angle) + foot[1] * np.sin(angle)
        length = np.maximum(variance_of(own[place]), self.grain)
        noise = np.zeros_like(angle)
        if self.scatter:
            noise = np.maximum(variance_of(own[place + 1]), self._noise_floor(angle, length))
        centre, breadth = own[-3:-1], variance_of(own[-1])
        if self.background:
            breadth = np.maximum(breadth, self._breadth_floor(centre, angle, offset, noise, length))
        return Parts(angle, offset, foot, noise, length, centre, breadth)

    def log_prior(self, own: Array) -> Array:
        lines, place = 2 * self.alike, self.length_place
        places = [own[1:lines:2], own[lines:place]]
        total = log_half_cauchy(own[place]) - self.alike * math.log(math.pi)
        if self.scatter:
            total += log_half_cauchy(own[place + 1], math.log(NOISE_SCALE))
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
        """Each start takes, line by line, the best of a few lines through pairs of free points."""
        x, y = points = self.plane.points[:, rows]
        each = np.arange(_STARTS)
        reach = np.median(np.hypot(x, y)) * np.geomspace(0.02, 1, _STARTS)[:, None] + 1e-12
        cost, labels = np.ones((_STARTS, len(x))), np.zeros((_STARTS, len(x)), int)
        nearest = np.full(cost.shape, np.inf)
        for line in range(self.alike):
            free = np.argsort(rng.random(cost.shape) - cost, axis=1)[
                :, : max(len(x) // 2**line // 2, 4)
            ]
            first, second = (
                points[
                    :, free[each[:, None], rng.integers(free.shape[1], size=(_STARTS, _CANDIDATES))]
                ]
                for _ in range(2)
            )
            across = axes(np.arctan2(*(second - first)[::-1]))[1]
            gaps = across @ points - np.einsum("sci,isc->sc", across, first)[..., None]
            gaps = (gaps / reach[..., None]) ** 2
            totals = np.minimum(gaps, cost[:, None]).sum(axis=-1)
            totals[::2, 2:] = np.inf  # half the starts are hardly greedy, for variety
            gaps = gaps[each, totals.argmin(axis=1)]
            labels[gaps < nearest] = line
            nearest = np.minimum(nearest, gaps)
            cost = np.minimum(nearest, 1)
        if self.background:
            labels[nearest > 1] = self.alike
            # A line can pass through a far clump, so some starts also set the farthest aside.
            distance = np.hypot(x, y)
            labels[::3][
                distance > np.quantile(distance, rng.uniform(0.5, 1, (_STARTS // 3, 1)))
            ] = self.alike
            labels[-1] %= self.alike
        return (labels == np.arange(len(self.concentration))[:, None, None]).astype(float)

    def given(self, shares: Array, rows: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        plane, lines, place = self.plane, 2 * self.alike, self.length_place
        mine, points = shares[: self.alike], plane.points[:, rows]
        counts = mine.sum(axis=-1)
        angle = plane.principal(mine, rows)
        for _ in range(0 if plane.errors is None else 3):
            angle = angle + np.clip(plane.misfit(angle, mine, rows)[1], -0.3, 0.3)
        misfit, _, information, weight, pivot = plane.misfit(angle, mine, rows)
        freedom = np.maximum(counts - 2, 0).sum(axis=0)
        noise = np.maximum(misfit.sum(axis=0) / np.maximum(freedom, 0.5), self.grain)
        noise = np.where(freedom > 0.5, noise, NOISE_SCALE**2)
        squares = misfit.sum(axis=0)
        if plane.errors is None:
            # A cloud that is nearly round says little about its direction.
            information = (information - misfit) ** 2 / information + misfit / (counts + 1)
        else:
            noise = np.maximum(noise, 1) if self.scatter else np.ones_like(noise)
            squares = np.zeros(()) if not self.scatter else self._excess(angle, pivot, mine, rows)
        turning = (information / noise + 1.5) ** -0.5
        angle = np.where(counts > 1.5, angle, rng.uniform(-1.2, 1.2, angle.shape))
        # A line near the end of the angle's range needs kernels at both ends.
        angle -= math.pi * np.round((angle + turning * rng.standard_normal(angle.shape)) / math.pi)
        along, across = axes(angle)
        lever, offset = ((vector * pivot).sum(axis=-1) for vector in (along, across))
        shifting = (weight / noise + 1 / PLACE_VARIANCE) ** -0.5
        shifting = np.hypot(shifting, offset * turning**2 / 2)

        size = place + 1 + self.scatter + 3 * self.background
        mean, deviation = np.zeros((2, size, shares.shape[1]))
        mean[:lines:2], mean[1:lines:2] = angle, offset
        deviation[:lines:2], deviation[1:lines:2] = turning, shifting
        t = along @ points
        spread = np.maximum(
            np.einsum("kpn,kpn->p", mine, t * t) / (counts.sum(axis=0) + 1e-9), self.grain
        )
        basis = along if self.alike > 1 else np.ones((*angle.shape, 1))
        for _ in range(2):
            precision = np.einsum("kp,kpi,kpj->pij", counts / spread, basis, basis)
            precision += np.eye(basis.shape[-1]) * (
                1 / PLACE_VARIANCE + 1e-12 * precision[:, :1, :1] + 1e-12 * precision[:, -1:, -1:]
            )
            covariance = np.linalg.inv(precision)
            pull = np.einsum("kpn,kpn,kpi->pi", mine, t, basis) / spread[:, None]
            centre = np.einsum("pij,pj->pi", covariance, pull)
            lengths = np.einsum(
                "kpn,kpn->p", mine, (t - (basis * centre).sum(axis=-1)[..., None]) ** 2
            )
            spread = np.maximum(lengths / np.maximum(counts.sum(axis=0) - 1, 0.5), self.grain)
        mean[lines:place] = centre.T
        own_noise = squares / np.maximum(freedom, 0.5) * np.ones_like(spread)
        blur = own_noise + self.bar
        length = np.maximum(spread - blur, spread / np.sqrt(counts.sum(axis=0) + 1))
        known = np.maximum(counts.sum(axis=0) - 1, 0)
        mean[place], deviation[place] = scale_given(length * known, known, self.grain, 1, rng)
        deviation[place] = np.minimum(deviation[place] * spread / length, 1.4)
        floor = self._noise_floor(angle, length)
        if self.scatter:
            mean[place + 1], deviation[place + 1] = scale_given(
                squares, freedom, floor.min(axis=0), NOISE_SCALE, rng
            )
            widening = 1 + self.bar / np.maximum(own_noise, self.grain)
            deviation[place + 1] = np.minimum(deviation[place + 1] * widening, 1.4)
        if self.background:
            count, middle, squares = outliers.moments(shares[-1], points)
            least = self._breadth_floor(middle, angle, offset, np.maximum(own_noise, floor), length)
            mean[-1], deviation[-1] = scale_given(squares, 2 * count - 2, least, 1, rng)
            mean[-1], deviation[-1] = outliers.part_of(mean[-1], deviation[-1], rng)
            breadth = np.maximum(variance_of(mean[-1]), least)
            mean[-3:-1], deviation[-3:-1] = outliers.centre_given(
                count, middle, breadth, 0, PLACE_VARIANCE
            )
        root = deviation.T[:, None] * np.eye(size)
        root[:, lines:place, lines:place] = np.linalg.cholesky(covariance)
        places = np.arange(0, lines, 2)
        root[:, places + 1, places] = -(lever * turning).T
        if self.alike == 1:
            root[:, 2, 0] = (offset * turning)[0]
        return mean, root

    def _excess(self, angle: Array, pivot: Array, shares: Array, rows: Rows) -> Array:
        """The summed squares of the scatter that the error bars leave unexplained, roughly."""
        across = axes(angle)[1]
        d = across @ self.plane.points[:, rows] - (across * pivot).sum(axis=-1, keepdims=True)
        variance = self.plane.bars(angle, rows)[0]
        excess, count = np.full(shares.shape[1], self.bar), shares.sum(axis=(0, 2))
        for _ in range(3):
            weights = shares / (variance + excess[:, None]) ** 2
            total = weights.sum(axis=(0, 2)) + 1e-9
            excess = (weights * (d * d - variance)).sum(axis=(0, 2)) / total
            excess = np.maximum(excess, np.minimum(total**-0.5, 1))
        return excess * count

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
