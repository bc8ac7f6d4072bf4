"""The evidence of one line, or of none, by quadrature.

The offset and the foot have a closed form. That leaves the angle, log τ and log σ, which are
integrated by the trapezoid rule on a grid that is densest at the peak and reaches the far tails.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.mixture import resample
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.mixtures.line_mixture import NOISE_SCALE, PLACE_VARIANCE, LineMixture
from modelcomp.mixtures.outliers import log_half_cauchy, variance_of
from modelcomp.mixtures.plane import Plane, axes
from modelcomp.mixtures.sampler import Sampled

_TOLERANCE = 0.01  # on the change from half as many nodes, which is far above the true error
_ROUGH = 0.15  # a change that earns one more refinement, as a handful of points can need
_WORK = 2_000_000  # nodes times points, past which a grid is not refined


class _Collapsed:
    """The likelihood with the offset and the foot integrated out."""

    def __init__(self, plane: Plane) -> None:
        self.plane, self.copies = plane, 1.0
        self.middle = plane.points.mean(axis=1)
        self.points = plane.points - self.middle[:, None]
        if plane.errors is None:  # four points with the same mean and covariance stand for all
            root = np.asarray(np.linalg.qr(self.points.T, mode="r")).T * math.sqrt(
                2 / len(plane.data)
            )
            self.points, self.copies = np.hstack([root, -root]), len(plane.data) / 4

    def __call__(self, angle: Array, length: Array, noise: Array) -> tuple[Array, ...]:
        """At angles, τ² and σ² that broadcast: the log likelihood; the mean and precision of the
        offset; the mean and precision of the foot, and its slope on the offset."""
        along, across = axes(angle)
        sums = np.zeros((6, *np.broadcast_shapes(angle.shape, length.shape, noise.shape)))
        step = max(50_000 // sums[0].size, 4)
        for rows in (slice(i, i + step) for i in range(0, self.points.shape[1], step)):
            t, d = (np.moveaxis(v @ self.points[:, rows], -1, 0) for v in (along, across))
            narrow, long, lean = noise + 0 * d, noise + length, np.zeros(())
            if self.plane.errors is not None:
                variance, covariance, lengthwise = (
                    np.moveaxis(part, -1, 0) for part in self.plane.bars(angle, rows)
                )
                narrow = narrow + variance
                lean = covariance / narrow
                t, long = t - lean * d, long + np.maximum(lengthwise - lean * covariance, 0)
            weight = np.broadcast_to(1 / long, (len(d), *sums.shape[1:]))
            pull, leaning = weight * t, weight * lean
            terms = (
                d * d / narrow + pull * t + np.log(narrow * long),
                *(1 / narrow + leaning * lean, leaning, weight, d / narrow - pull * lean, pull),
            )
            for total, term in zip(sums, terms, strict=True):
                total += term.sum(axis=0)
        misfit, offset_precision, cross, foot_precision, offset, foot = sums * self.copies
        # Both are measured from the points' mean, where the prior is not centred.
        foot_prior, offset_prior = -along @ self.middle, -across @ self.middle
        foot_precision += 1 / PLACE_VARIANCE
        foot += foot_prior / PLACE_VARIANCE
        slope = cross / foot_precision
        offset_precision += 1 / PLACE_VARIANCE - slope * cross
        offset += offset_prior / PLACE_VARIANCE + slope * foot
        misfit += self.middle @ self.middle / PLACE_VARIANCE
        misfit -= foot**2 / foot_precision + offset**2 / offset_precision
        volume = np.log(foot_precision * offset_precision * PLACE_VARIANCE**2)
        offset = offset / offset_precision
        return (
            -(misfit + volume) / 2 - len(self.plane.data) * LOG_2PI,
            *(offset - offset_prior, offset_precision),
            *(foot / foot_precision + slope * offset - foot_prior, foot_precision, slope),
        )


@dataclass(frozen=True)
class _Axis:
    """Nodes about a `centre`, for a peak of standard deviation `width`."""

    centre: float
    width: float
    circular: bool = False

    def count(self, level: int) -> int:
        return (32 if self.circular else 18) * 2**level

    def place(self, index: Array, level: int) -> tuple[Array, Array]:
        """The value at each node, or between nodes, and the log spacing there."""
        share = index / self.count(level) - 0.5
        if self.circular:
            squeeze, cos, sin = min(4 * self.width, 1), np.cos(np.pi * share), np.sin(np.pi * share)
            shift, rate = np.arctan2(squeeze * sin, cos), squeeze / (cos**2 + (squeeze * sin) ** 2)
            return self.centre + shift, np.log(rate * np.pi / self.count(level))
        rate = 12 * self.width * np.cosh(6 * share) / self.count(level)
        return self.centre + 2 * self.width * np.sinh(6 * share), np.log(rate)

    def refitted(self, nodes: Array, log_spacing: Array, shares: Array) -> "_Axis":
        peak = shares.argmax()
        shift = nodes - nodes[peak]
        if self.circular:
            shift -= np.pi * np.round(shift / np.pi)
        mean = shares @ shift
        width = max(math.sqrt(shares @ (shift - mean) ** 2), math.exp(log_spacing[peak]) / 4)
        return _Axis(nodes[peak] + mean, width, self.circular)


def _integrate(
    function: Callable[..., tuple[Array, ...]],
    grid: list[_Axis],
    cost: int,
    count: int,
    rng: np.random.Generator,
) -> tuple[float, float, list[Array], list[Array], list[Array]]:
    """log ∫ exp(function[0]), its error, and `count` stratified draws: their coordinates, their
    nodes' coordinates, and the function's other results at those nodes."""
    level = 0
    for attempt in itertools.count():
        nodes, spacings = zip(
            *(a.place(np.arange(a.count(level)), level) for a in grid), strict=True
        )
        values, *others = function(*np.ix_(*nodes))
        values = values + sum(np.ix_(*spacings))
        total = float(log_sum_exp(values, axis=None))
        shares = np.exp(np.maximum(values - total, -200))
        margins = [
            np.moveaxis(shares, i, 0).reshape(len(n), -1).sum(axis=1) for i, n in enumerate(nodes)
        ]
        error = sum(abs(2 * margin[::2].sum() - 1) for margin in margins)
        better = [
            a.refitted(*parts) for a, *parts in zip(grid, nodes, spacings, margins, strict=True)
        ]
        settled = all(
            abs(new.centre - old.centre) < old.width and 0.6 < new.width / old.width < 1.4
            for old, new in zip(grid, better, strict=True)
        )
        budget = _WORK * (8 if error > _ROUGH else 1)
        if not settled and not level and attempt < 30:
            grid = better
        elif error > _TOLERANCE and level < 5 and values.size * cost * 2 ** len(grid) < budget:
            level += 1
        else:
            break
    picked = np.unravel_index(resample(values.ravel(), count, rng), values.shape)
    jitter = rng.random((len(grid), count))
    # The first coordinate is spread evenly over its cell, which makes its quantiles smooth.
    first = np.searchsorted(picked[0], picked[0])
    jitter[0] = (np.arange(count) - first + 0.5) / np.bincount(picked[0])[picked[0]]
    return (
        total,
        error,
        [a.place(i + u - 0.5, level)[0] for a, i, u in zip(grid, picked, jitter, strict=True)],
        [n[i] for n, i in zip(nodes, picked, strict=True)],
        [np.broadcast_to(other, values.shape)[picked] for other in others],
    )


def _places(conditional: list[Array], rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws of the offset and the foot."""
    offset, offset_precision, foot, foot_precision, slope = conditional
    shift = rng.normal(0, offset_precision**-0.5)
    return offset + shift, rng.normal(foot + slope * shift, foot_precision**-0.5)


def one_line(mixture: LineMixture, rng: np.random.Generator, count: int) -> Sampled:
    """The evidence of a mixture that is just one line, and `count` draws of its parameters."""
    plane = mixture.plane
    collapsed = _Collapsed(plane)

    def function(
        angle: Array, log_length: Array, log_noise: Array | None = None
    ) -> tuple[Array, ...]:
        prior, noise = log_half_cauchy(log_length) - math.log(math.pi), np.zeros(())
        if log_noise is not None:
            prior = prior + log_half_cauchy(log_noise, math.log(NOISE_SCALE))
            noise = np.maximum(variance_of(log_noise), plane.least)
        value, *rest = collapsed(angle, np.maximum(variance_of(log_length), plane.least), noise)
        return value + prior, *rest

    everyone = np.ones((1, 1, mixture.size))
    mean, root = mixture.given(everyone, slice(None), np.random.default_rng(0))
    mean[0] = plane.likeliest(everyone[0, 0])[0]
    grid = [_Axis(mean[i, 0], root[0, i, i], i == 0) for i in (0, *range(3, len(mean)))]
    cost = collapsed.points.shape[1]
    value, error, drawn, nodes, conditional = _integrate(function, grid, cost, count, rng)
    offset, foot = _places(conditional, rng)
    turned = (foot + 1j * offset) * np.exp(1j * (nodes[0] - drawn[0]))
    draws = np.array([drawn[0], turned.imag, turned.real, *drawn[1:]])
    return Sampled(value, error, error < 0.2, rng.permutation(draws, axis=1))


def no_line(plane: Plane, rng: np.random.Generator, count: int) -> Sampled:
    """The evidence of a round cloud, and draws of its centre and its log standard deviation."""
    collapsed = _Collapsed(plane)

    def function(log_size: Array) -> tuple[Array, ...]:
        value, *rest = collapsed(np.zeros(1), np.zeros(1), variance_of(log_size))
        return value + log_half_cauchy(log_size), *rest

    guess = _Axis(math.log(plane.points.var(axis=1).mean()) / 2, 0.5 / math.sqrt(len(plane.data)))
    cost = collapsed.points.shape[1]
    value, error, drawn, _, conditional = _integrate(function, [guess], cost, count, rng)
    draws = np.array([*_places(conditional, rng)[::-1], drawn[0]])
    return Sampled(value, error, error < 0.2, rng.permutation(draws, axis=1))
