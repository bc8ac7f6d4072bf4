"""Generative models of points in the plane: no line, one line, lines with outliers."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import Inapplicable, InputError, require_count, require_switch
from modelcomp.core.evidence import Evidence, Method
from modelcomp.mixtures.estimates import LinePosterior, Loss, StraightLine
from modelcomp.mixtures.line_mixture import LineMixture
from modelcomp.mixtures.line_quadrature import no_line, one_line
from modelcomp.mixtures.outliers import variance_of
from modelcomp.mixtures.plane import Plane, axes
from modelcomp.mixtures.points import PointFit, Points, as_points, require_settings
from modelcomp.mixtures.sampler import MAX_POINTS, Sampled, sample

MAX_LINES = 5  # the sampler visits every relabelling
_DRAWS = 4000


def _plane(data: Points, units: str) -> Plane:
    if len(data.names) != 2:
        raise InputError(f"A line needs two columns, x and y, but there are {len(data.names)}.")
    return Plane.of(data, units)


def _evidence(found: Sampled, method: Method, plane: Plane) -> Evidence:
    value = found.log_value + plane.log_jacobian
    return Evidence(value, float(found.error), method, plane.data.subject, bool(found.converged))


@dataclass(frozen=True, kw_only=True)
class Line:
    """Points scattered about `count` straight lines and, with `outliers`, over a background.

    Distance is perpendicular. Without error bars, `units` says what that means: x and y share a
    unit ("common"), or each is measured in its own standard deviation ("spread"). Error bars are
    the whole noise, unless `scatter` adds an unknown amount. `effort` scales the number of draws.
    """

    count: int = 1
    outliers: bool = False
    scatter: bool = False
    units: str = "common"
    effort: float = 1.0
    seed: int = 0
    prepare: ClassVar = staticmethod(as_points)

    def __post_init__(self) -> None:
        require_count("The number of lines", self.count, 1, MAX_LINES)
        require_switch("outliers", self.outliers)
        require_switch("scatter", self.scatter)
        require_settings(self.units, self.effort, self.seed)

    @property
    def name(self) -> str:
        lines = "one line" if self.count == 1 else f"{self.count} lines"
        return lines + " with outliers" * self.outliers + " and scatter" * self.scatter

    @property
    def family(self) -> str:
        if self.count > 1:
            return "several_outliers" if self.outliers else "several"
        return "outliers" if self.outliers else "line"

    @property
    def complexity(self) -> float:
        return self.count

    def fit(
        self,
        x: Any,
        y: Any = None,
        sigma_x: Any = None,
        sigma_y: Any = None,
        correlation: Any = None,
    ) -> "LineFit":
        """Fit to x and y, (n,) each, with any known error bars and the correlation of their errors.

        Rows with missing values are dropped.
        """
        data = as_points(x, y, sigma_x, sigma_y, correlation)
        plane = _plane(data, self.units)
        mixture = LineMixture(plane, self.count, self.outliers, self.scatter or data.bars is None)
        rng = generator(self.seed, self.name)
        if self.count == 1 and not self.outliers:
            found = one_line(mixture, rng, _DRAWS)
            return LineFit(self, data, _evidence(found, "quadrature", plane), mixture, found.draws)
        if len(data) < (least := 2 * self.count + self.outliers):
            raise Inapplicable(f"Fitting {self.name} takes {least} points; there are {len(data)}.")
        if len(data) > MAX_POINTS:
            raise Inapplicable(f"A mixture of lines takes at most {MAX_POINTS:,} points.")
        found = sample(mixture, rng, self.effort, _DRAWS)
        draws = _aligned(mixture, found.draws) if self.count > 1 else found.draws
        return LineFit(self, data, _evidence(found, "sampled", plane), mixture, draws)


def _aligned(mixture: LineMixture, draws: Array) -> Array:
    """Relabel each draw's lines to match those of a probable draw, heaviest first."""
    few = draws[:, : 1 + 10**6 // max(mixture.size, 5000)]
    best = few[:, [mixture.log_posterior(few).argmax()]]
    best = mixture.relabel(best, tuple(np.argsort(-mixture.split(best)[0][: mixture.alike, 0])))
    target = mixture.parts(mixture.split(best)[1])
    along, across = axes(target.angle)
    middle = along * target.foot[..., None] + across * target.offset[..., None]
    log_weights, own = mixture.split(draws)
    parts = mixture.parts(own)
    # The mean squared distance of each target line's points from each drawn line.
    gaps = (axes(parts.angle)[1] * middle[:, None]).sum(axis=-1) - parts.offset
    costs = gaps**2 + target.length * np.sin(parts.angle - target.angle[:, None]) ** 2
    costs = np.log(costs + target.noise[:, None] + mixture.bar)
    costs *= np.exp(log_weights[: mixture.alike])
    orders = list(itertools.permutations(range(mixture.alike)))
    chosen = np.argmin([costs[range(mixture.alike), order].sum(axis=0) for order in orders], axis=0)
    draws = draws.copy()
    for index in np.unique(chosen):
        draws[:, chosen == index] = mixture.relabel(draws[:, chosen == index], orders[index])
    return draws


@dataclass(frozen=True, eq=False, repr=False)
class LineFit(PointFit):
    """Fitted lines. `slope`, `intercept` and `posterior` are of the first, the heaviest."""

    _mixture: LineMixture
    _draws: Array

    @cached_property
    def membership(self) -> Array:
        """The probability that each point is from each line, then from the background: (n, K)."""
        alone = len(self._mixture.concentration) == 1
        shares = np.ones((1, len(self.data))) if alone else self._mixture.membership(self._draws)
        shares.flags.writeable = False
        return shares.T

    @property
    def outlier_probability(self) -> Array:
        """For each point, (n,)."""
        return (
            self.membership[:, -1] if self.model.outliers else np.broadcast_to(0.0, len(self.data))
        )

    @property
    def outlier_rate(self) -> float:
        """The posterior mean of the chance that a point is an outlier."""
        return float(np.exp(self._mixture.split(self._draws)[0][-1]).mean()) * self.model.outliers

    @cached_property
    def outlier_log_bayes_factor(self) -> float:
        """The log Bayes factor for "there are outliers": this model with them, against without."""
        other = replace(self.model, outliers=not self.model.outliers).fit(self.data)
        return (self.log_evidence - other.log_evidence) * (1 if self.model.outliers else -1)

    @cached_property
    def _likeliest(self) -> list[tuple[Array, Array]]:
        shares = self.membership.T[: self.model.count]
        return [self._mixture.plane.likeliest(row) for row in shares]

    def _in_user_units(self, angle: Array, point: Array) -> tuple[StraightLine, Array]:
        plane = self._mixture.plane
        x, y = np.moveaxis(axes(angle)[0] @ plane.matrix.T, -1, 0)
        point = plane.origin + point @ plane.matrix.T
        return StraightLine.through(point, np.arctan2(y, x)), point

    @property
    def lines(self) -> tuple[StraightLine, ...]:
        """The maximum-likelihood lines, with each point weighted by its membership: homogeneous
        least squares or, with error bars, York's line."""
        if self.model.scatter and self.data.bars is not None:
            return tuple(posterior.estimate("median") for posterior in self.posteriors)
        return tuple(self._in_user_units(*line)[0] for line in self._likeliest)

    @cached_property
    def posteriors(self) -> tuple[LinePosterior, ...]:
        """Draws of each line from the posterior."""
        parts = self._mixture.parts(self._mixture.split(self._draws)[1])
        found = []
        for angle, offset, line in zip(parts.angle, parts.offset, self._likeliest, strict=True):
            drawn = self._in_user_units(angle, axes(angle)[1] * offset[:, None])[0]
            found.append(LinePosterior(drawn.angle, drawn.offset, self._in_user_units(*line)[1]))
        return tuple(found)

    @property
    def line(self) -> StraightLine:
        return self.lines[0]

    @property
    def posterior(self) -> LinePosterior:
        return self.posteriors[0]

    @property
    def slope(self) -> float:
        return float(self.line.slope)

    @property
    def intercept(self) -> float:
        return float(self.line.intercept)

    def estimate(self, risk: str | Loss = "mean") -> StraightLine:
        """The first line's "mode", "mean" or "median", or the minimiser of an expected loss."""
        return self.posterior.estimate(risk)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """New points from the posterior predictive distribution, (count, 2)."""
        require_count("count", count, 0, 10**7)
        plane, chosen = self._mixture.plane, rng.integers(self._draws.shape[1], size=count)
        return plane.origin + self._mixture.simulate(self._draws[:, chosen], rng).T @ plane.matrix.T

    def summary(self) -> dict[str, float]:
        values = {"slope": self.slope, "intercept": self.intercept}
        plane, shares = self._mixture.plane, self.membership.T[: self.model.count]
        if not self._mixture.scatter:
            misfit = plane.misfit(np.array([angle for angle, _ in self._likeliest]), shares)[0]
            if (freedom := shares.sum() - 2 * self.model.count) >= 1:
                values["reduced_chi_square"] = float(misfit.sum() / freedom)
        elif plane.unit[0] == plane.unit[1]:
            noise = self._mixture.parts(self._mixture.split(self._draws)[1]).noise[0]
            values["noise_std"] = float(np.sqrt(np.median(noise)) * plane.unit[0])
        return values | ({"outlier_rate": self.outlier_rate} if self.model.outliers else {})

    def notes(self) -> dict[str, str]:
        notes = super().notes()
        if self.model.count > 1 or np.isinf(self.slope):
            del notes["slope"], notes["intercept"]
            notes |= {f"line {k + 1}": repr(line) for k, line in enumerate(self.lines)}
        if self.model.outliers:
            notes["outliers"] = f"{(self.outlier_probability > 0.5).sum():,} more likely than not"
        return notes | {"assumes": assumption(self.data, self.model.units)}


def assumption(data: Points, units: str) -> str:
    """What gives perpendicular distance its meaning."""
    if data.bars is not None:
        return "the error bars set the units of x and y"
    if units == "common":
        return "x and y share a unit, and are equally noisy"
    return "the noise in x and in y is in proportion to their standard deviations"


@dataclass(frozen=True, kw_only=True)
class NoLine:
    """A round normal cloud, which has no direction. `units` is as in `Line`."""

    units: str = "common"
    name: ClassVar[str] = "no line"
    family: ClassVar[str] = "none"
    complexity: ClassVar[float] = 0
    prepare: ClassVar = staticmethod(as_points)

    def __post_init__(self) -> None:
        require_settings(self.units)

    def fit(
        self,
        x: Any,
        y: Any = None,
        sigma_x: Any = None,
        sigma_y: Any = None,
        correlation: Any = None,
    ) -> "CloudFit":
        plane = _plane(as_points(x, y, sigma_x, sigma_y, correlation), self.units)
        found = no_line(plane, generator(0, self.name), _DRAWS)
        return CloudFit(self, plane.data, _evidence(found, "quadrature", plane), plane, found.draws)


@dataclass(frozen=True, eq=False, repr=False)
class CloudFit(PointFit):
    _plane: Plane
    _draws: Array

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """New points from the posterior predictive distribution, (count, 2)."""
        require_count("count", count, 0, 10**7)
        plane, drawn = self._plane, self._draws[:, rng.integers(_DRAWS, size=count)]
        return (
            plane.origin + (drawn[:2] + plane.noise(variance_of(drawn[2]), rng)).T @ plane.matrix.T
        )
