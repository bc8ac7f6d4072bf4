"""Gaussian-process regression: the model, and what its fit gives."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array, generator, log_sum_exp
from modelcomp.core.errors import Inapplicable, InputError, require_count
from modelcomp.core.evidence import Evidence
from modelcomp.core.spectrum import BestNoise
from modelcomp.regression.fit import CurveFit, CurveModel, Draws, HeldOut
from modelcomp.regression.observations import Observations, require_variation
from modelcomp.regression.predictive import Components, Predictive, log_student
from modelcomp.regression.priors import Hierarchical, Prior
from modelcomp.regression.process.hyperpriors import Inputs
from modelcomp.regression.process.integration import Marginal, marginalise
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.process.kernels import SquaredExponential
from modelcomp.regression.process.search import add_peaks, find_peaks
from modelcomp.regression.process.solver import Centred, Solver
from modelcomp.regression.process.surface import SATURATED, Surface

MAX_INPUTS = 50
_WILD = 25  # a squared held-out error, in standard deviations
_REFITTED = 200  # rows, up to which the wildest is left out by a real refit
_CHUNK = 2**16  # new points that share one pass over the data


@dataclass(frozen=True)
class GaussianProcess(CurveModel):
    """y = a flat constant + a curve with covariance ∝ `kernel` + normal noise.

    `prior` treats the constant, the noise and the curve's scale as it does in `Regression`. The
    kernel's unknowns are integrated out or, with `maximise`, set with that scale and the noise
    at their best. `max_rows` skips larger data: (with one input, with several).
    """

    kernel: Kernel = field(default_factory=SquaredExponential)
    prior: Prior = field(default_factory=Hierarchical)
    _: KW_ONLY
    maximise: bool = False
    max_rows: tuple[int, int] | None = field(default=None, repr=False)
    family: ClassVar[str] = "gp"
    complexity: ClassVar[float] = math.nan  # the data set it; see `effective_parameters`

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel):
            raise InputError(f"Expected a kernel such as Matern(1.5), not {self.kernel!r}.")
        if not isinstance(self.prior, Prior):
            raise InputError(f"Expected a prior such as Hierarchical(), not {self.prior!r}.")
        if self.max_rows is not None:
            if np.shape(self.max_rows) != (2,):
                raise InputError("max_rows is two numbers: with one input, and with several.")
            for limit in self.max_rows:
                require_count("max_rows", limit, 0, 10**9)
            object.__setattr__(self, "max_rows", tuple(self.max_rows))

    @property
    def name(self) -> str:
        return f"gp({self.kernel.name})" + ", maximised" * self.maximise

    def fit_one(self, data: Observations) -> "ProcessFit":
        self._require_fit(data)
        rows = Centred.of(data)
        unknowns = self.kernel.unknowns(Inputs(rows.data.x, rows.data.y[:, 0]))
        prior = Hierarchical(self.prior.scale)  # type: ignore[attr-defined]
        surface = Surface(self.kernel, unknowns, rows, prior, self.maximise)
        peaks = find_peaks(surface)
        found = marginalise(surface, peaks)
        if surface.summit[0] > peaks[0].height + 1:  # the integral met a peak that the scan missed
            peaks = add_peaks(surface, peaks, [surface.summit[1]])
            found = marginalise(surface, peaks)
        local = found.method in ("laplace", "maximised")
        converged = peaks[0].converged if local else found.error < 0.2
        converged &= not surface.held_down(peaks[0].point)
        evidence = Evidence(found.log_value, found.error, found.method, data.subject(), converged)
        return ProcessFit(self, data, evidence, surface, peaks[0].point, found)

    def _require_fit(self, data: Observations) -> None:
        inputs = data.x.shape[1]
        require_variation(data.domain.constant)
        if not self.prior.invariant:
            raise Inapplicable("A Gaussian process has no weights for this prior to apply to.")
        if len(data) < 3:
            raise Inapplicable("A Gaussian process needs at least 3 rows.")
        if inputs > MAX_INPUTS:
            raise Inapplicable(f"A Gaussian process takes {MAX_INPUTS} inputs, not {inputs:,}.")
        if self.max_rows and len(data) > (limit := self.max_rows[inputs > 1]):
            raise Inapplicable(f"Too slow with more than {limit:,} rows; max_rows sets this limit.")


@dataclass(frozen=True, eq=False, repr=False)
class ProcessFit(CurveFit):
    """A mixture of Gaussian processes over the posterior of the hyperparameters."""

    surface: Surface
    mode: Array
    marginal: Marginal

    @property
    def kernel(self) -> Kernel:
        """The kernel at the most probable hyperparameters."""
        return self.surface.filled(self.mode)

    @cached_property
    def noise_std(self) -> float:
        """At the most probable hyperparameters; 1 if there are error bars."""
        return math.sqrt(self._noise(self.mode)[0])

    @property
    def hyperparameters(self) -> dict[str, float]:
        """The most probable values. The curve's covariance is amplitude²·kernel."""
        amplitude = math.sqrt(self.surface.ratio(self.mode)) * self.noise_std
        return self.kernel.hyperparameters() | {"amplitude": amplitude, "noise": self.noise_std}

    @cached_property
    def at_noise_floor(self) -> bool:
        """Whether the data are smoother than the least noise that the prior allows."""
        return bool(self.surface.saturation(self.mode) > SATURATED)

    def _noise(self, point: Array) -> tuple[float, float]:
        misfit = np.asarray(self.surface.terms(point)[1])
        variance, freedom = self.surface.noise.posterior(misfit, self.surface.count)
        return float(variance), freedom

    def _members(self) -> Iterator[tuple[float, Solver, float, float, float]]:
        """Each part's weight, solver and ratio, and its noise's scale and degrees of freedom."""
        for point, weight in zip(self.marginal.points, self.marginal.weights, strict=True):
            yield weight, self.surface.solver(point), self.surface.ratio(point), *self._noise(point)

    def _points(self, x: Any) -> Array:
        return self.data.domain.points(x) - self.surface.rows.origin

    @cached_property
    def _summary(self) -> dict[str, float]:
        surface, rows = self.surface, self.surface.rows
        solver, ratio = surface.solver(self.mode), surface.ratio(self.mode)
        error, free = solver.left_out(ratio, rows.place)
        misfit = np.maximum(((error * free) ** 2 / rows.noise[rows.place]).sum(), 1e-290)
        noise = BestNoise() if self.data.sigma is None else surface.noise
        best = float(noise.log_marginal(misfit, surface.count))
        best -= (rows.log_noise + math.log(rows.precision)) / 2
        return {
            "effective_parameters": float((1 - free).sum()),
            "log_best_fit": best,
            "log_occam_factor": self.log_evidence - best,
        }

    def summary(self) -> dict[str, float]:
        return dict(self._summary)

    @property
    def effective_parameters(self) -> float:
        """The trace of the map from y to the fitted values, at the most probable point."""
        return self._summary["effective_parameters"]

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        points = self._points(x)
        added = noise * self.data.error_bars(sigma, len(points)) ** 2

        @cache
        def chunk(index: int) -> Components:
            rows, parts = slice(index * _CHUNK, (index + 1) * _CHUNK), []
            for _, solver, ratio, variance, _ in self._members():
                mean, spread = solver.curve(ratio, points[rows]) if len(points) else (added, added)
                parts.append((mean, np.sqrt(variance * (spread + added[rows]) + 1e-300)))
            location, scale = np.transpose(parts, (1, 2, 0))
            freedoms = np.full(len(parts), self._noise(self.mode)[1])
            return Components(
                location + self.surface.rows.level, scale, freedoms, self.marginal.weights
            )

        def components(rows: slice) -> Components:
            index, start = divmod(rows.start, _CHUNK)
            whole, part = chunk(index), slice(start, start + rows.stop - rows.start)
            return Components(whole.location[part], whole.scale[part], whole.freedom, whole.weights)

        return Predictive(len(points), (components,))

    def loo(self, rows: Array | None = None) -> HeldOut:
        """In closed form, with the mixture's weights relearned without each point."""
        centred = self.surface.rows
        places = centred.place if rows is None else centred.place[rows]
        terms, errors, wildness = [], [], np.zeros(len(places))
        for weight, solver, ratio, variance, freedom in self._members():
            error, free = solver.left_out(ratio, places)
            spread = centred.noise[places] / free
            squares = error**2 / spread
            if math.isfinite(freedom):
                variance = np.maximum(freedom * variance - squares, 1e-15 * variance) / (
                    freedom - 1
                )
            density = log_student(squares / variance, freedom - 1) - np.log(variance * spread) / 2
            terms.append(math.log(weight) - density)
            errors.append(error)
            wildness += weight * squares / variance
        total = log_sum_exp(np.array(terms), axis=0)
        log_density, residual = -total, (np.exp(terms - total) * errors).sum(axis=0)
        # Without a wild row the hyperparameters move further than reweighting can follow.
        everything, worst = np.arange(len(self.data)), log_density.argmin()
        row = worst if rows is None else everything[rows][worst]
        if 3 < len(everything) <= _REFITTED and wildness[worst] > _WILD:
            density, error = self._refitted(everything == row)
            log_density[worst], residual[worst] = density.item(), error.item()
        return HeldOut(log_density, residual)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """A draw's curve is simulated jointly at the points of one call, so ask for all at once."""
        surface, points = self.surface, self.marginal.points
        chosen = rng.choice(len(points), count, p=self.marginal.weights)
        ratios, variances, freedoms = np.array([member[2:] for member in self._members()]).T
        freedom = min(freedoms[0], 1e300)
        noise = np.sqrt(variances[chosen] / (rng.chisquare(freedom, count) / freedom))
        seed = int(rng.integers(2**63))

        def curve(x: Array) -> Array:
            curves, stream, x = np.empty((count, len(x))), generator(seed), x - surface.rows.origin
            for index in np.unique(chosen):
                mine, solver = chosen == index, surface.solver(points[index])
                wander = solver.wander(ratios[index], x, mine.sum(), stream) * noise[mine]
                curves[mine] = solver.curve(ratios[index], x)[0] + wander.T
            return curves + surface.rows.level

        values = [surface.filled(point).hyperparameters() for point in points]
        parameters = {name: np.array([one[name] for one in values])[chosen] for name in values[0]}
        return Draws(curve, noise, parameters | {"amplitude": np.sqrt(ratios[chosen]) * noise})

    def sensitivity(self, scales: Array) -> Array:
        """Approximate: g's posterior is taken as inverse gamma, to which its prior is conjugate."""
        mean, variance = self.marginal.log_g
        if not variance:
            return super().sensitivity(scales)
        shape = 1 / variance + 0.5
        rate = max(math.exp(mean) / variance, 0.55)
        return self.log_evidence + np.log(scales) - shape * np.log1p((scales**2 - 1) / (2 * rate))

    def equivalent_kernel(self, x: Any) -> Array:
        """k, (len(x), rows), for which k·y is the predictive mean at x. Each row sums to one."""
        points = self._points(x)
        parts = (w * solver.influence(ratio, points) for w, solver, ratio, *_ in self._members())
        return np.asarray(sum(parts))[:, self.surface.rows.place]

    def __repr__(self) -> str:
        lines = [f"  {name:<21} {value:.4g}" for name, value in self.hyperparameters.items()]
        lines[-1] += " (the least that the prior allows)" * self.at_noise_floor
        return "\n".join([super().__repr__(), *lines])
