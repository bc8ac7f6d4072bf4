"""Basis regression with outliers, whose evidence stands beside that of plain regression."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array, generator, log_sum_exp
from modelcomp.core.errors import Inapplicable, require_count, require_switch
from modelcomp.core.evidence import Evidence
from modelcomp.core.mixture import memberships
from modelcomp.mixtures.curve_mixture import CurveMixture, CurveParts
from modelcomp.mixtures.outliers import log_normal
from modelcomp.mixtures.points import require_settings
from modelcomp.mixtures.sampler import MAX_POINTS, sample
from modelcomp.regression.fit import CurveFit, CurveModel, Draws, HeldOut
from modelcomp.regression.linear import Regression
from modelcomp.regression.observations import Observations
from modelcomp.regression.periods import open_periods
from modelcomp.regression.predictive import Components, Predictive
from modelcomp.regression.priors import Hierarchical, Prior

MAX_COLUMNS = 32
_DRAWS = 2000
_REFITS, _REFITTED_ROWS, _LEVERAGE = 2, 200, 0.8  # at most, up to, and from
_COMPONENTS = 48


@dataclass(frozen=True)
class RobustRegression(CurveModel):
    """`Regression(basis, prior)`, but each y may come from a background, at an unknown rate.

    `effort` scales the number of draws. Data of more than `max_rows` rows are declined.
    Predictions are of regular points, unless `predict_outliers` mixes the background in.
    """

    basis: Any
    prior: Prior = field(default_factory=Hierarchical)
    effort: float = 1.0
    seed: int = 0
    max_rows: int = MAX_POINTS
    predict_outliers: bool = False
    family: ClassVar[str] = "robust"

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", self.plain.basis)
        require_settings(effort=self.effort, seed=self.seed)
        require_count("max_rows", self.max_rows, 1, MAX_POINTS)
        require_switch("predict_outliers", self.predict_outliers)

    @property
    def plain(self) -> Regression:
        """The same model without outliers."""
        return Regression(self.basis, self.prior)

    @property
    def name(self) -> str:
        return f"robust {self.plain.name}"

    @property
    def complexity(self) -> float:
        return self.basis.complexity

    def fit_one(self, data: Observations) -> "RobustFit":
        basis = self.basis
        if not self.prior.invariant:
            raise Inapplicable("The outlier process needs the prior Hierarchical or ZellnerSiow.")
        if not basis.constant or len(basis.choices()) > 1 or open_periods(basis):
            raise Inapplicable(
                "The outlier process needs a constant, one width and a known period."
            )
        if len(data) > self.max_rows:
            raise Inapplicable(
                f"The outlier process takes at most max_rows = {self.max_rows:,} rows."
            )
        if (columns := basis.column_count(data.domain)) > MAX_COLUMNS:
            raise Inapplicable(f"The outlier process takes at most {MAX_COLUMNS} basis functions.")
        if len(data) < 2 * columns + 2:
            raise Inapplicable("Too few rows to tell outliers from a curve this flexible.")
        if len(np.unique(data.y[:1000])) < 3 and len(np.unique(data.y)) < 3:
            raise Inapplicable("y takes only two values, so neither can be told to be an outlier.")
        mixture = CurveMixture(basis, self.prior, data)
        found = sample(mixture, generator(self.seed, self.name), self.effort, _DRAWS)
        value = found.log_value + mixture.log_jacobian
        evidence = Evidence(value, found.error, "sampled", data.subject(), found.converged)
        return RobustFit(self, data, evidence, mixture, found.draws)


@dataclass(frozen=True, eq=False, repr=False)
class RobustFit(CurveFit):
    """A curve fitted with outliers. Everything is read from draws of the posterior."""

    _mixture: CurveMixture
    _draws: Array

    @cached_property
    def _parts(self) -> CurveParts:
        return self._mixture.parts(self._mixture.split(self._draws)[1])

    @cached_property
    def _rates(self) -> Array:
        return np.exp(self._mixture.split(self._draws)[0][-1])

    @cached_property
    def outlier_probability(self) -> Array:
        """For each point, (n,)."""
        probability = self._mixture.membership(self._draws)[-1]
        probability.flags.writeable = False
        return probability

    @property
    def outlier_rate(self) -> float:
        """The posterior mean of the chance that a point is an outlier."""
        return float(self._rates.mean())

    @cached_property
    def outlier_log_bayes_factor(self) -> float:
        """The log Bayes factor for "there are outliers", against the plain regression."""
        return self.evidence.log_bayes_factor(self.model.plain.fit(self.data).evidence)

    @cached_property
    def _on_columns(self) -> Array:
        """Draws of the weights on the basis's columns, in the user's units: (columns, draws)."""
        return self._mixture.on_columns(self._parts.weights)

    @cached_property
    def _weights(self) -> Array:
        mixing = self.model.basis.mixing(self.data.domain)
        return self._on_columns if mixing is None else np.linalg.solve(mixing, self._on_columns)

    @property
    def weights(self) -> Array:
        """The posterior mean of the weights on `basis.design`, the constant first."""
        return self._weights.mean(axis=1)

    @property
    def weight_covariance(self) -> Array:
        return np.atleast_2d(np.cov(self._weights))

    @cached_property
    def _noise(self) -> Array:
        if self.data.sigma is not None:
            return np.ones(_DRAWS)
        return np.sqrt(self._parts.noise) * self._mixture.unit

    @property
    def noise_std(self) -> float:
        """The posterior median of the regular points' noise; 1 with error bars."""
        return float(np.median(self._noise))

    def _columns(self, x: Array) -> Array:
        return self.model.basis.columns(x, self.data.domain)

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        points, mixture = self.data.domain.points(x), self._mixture
        added = noise * self.data.error_bars(sigma, len(points))[:, None] ** 2
        # A few draws, given the mean and variance of all, stand for the posterior. Each is drawn
        # in towards the mean, and makes up for it with a width of its own.
        mean = self._on_columns.mean(axis=1, keepdims=True)
        root = np.asarray(np.linalg.qr((self._on_columns - mean).T, mode="r")).T / math.sqrt(_DRAWS)
        few = slice(_COMPONENTS)
        shifts = self._on_columns[:, few] - self._on_columns[:, few].mean(axis=1, keepdims=True)
        variances = np.quantile(self._noise**2, (np.arange(_COMPONENTS) + 0.5) / _COMPONENTS)
        normal, equal = np.full(_COMPONENTS, np.inf), np.full(_COMPONENTS, 1 / _COMPONENTS)

        def components(rows: slice) -> Components:
            columns = self._columns(points[rows])
            variance = ((columns @ root) ** 2).sum(axis=1, keepdims=True)
            moves = columns @ shifts
            moves *= np.sqrt(0.75 * variance / (moves.var(axis=1, keepdims=True) + 1e-300))
            scale = np.sqrt(0.25 * variance + added[rows] * variances + 1e-300)
            regular = Components(columns @ mean + moves, scale, normal, equal)
            if not (noise and self.model.predict_outliers):
                return regular
            centre = mixture.middle + mixture.unit * self._parts.centre[few] + 0 * moves
            breadth = mixture.unit * np.sqrt(self._parts.breadth[few]) + 0 * moves
            shares = [1 - self.outlier_rate, self.outlier_rate]
            return Components.mix([regular, Components(centre, breadth, normal, equal)], shares)

        return Predictive(len(points), (components,))

    def _refitted(self, held: Array) -> tuple[Array, Array]:
        """A held-out point may be an outlier, so its density includes the background."""
        whole = replace(self, model=replace(self.model, predict_outliers=True))
        return CurveFit._refitted(whole, held)

    def loo(self, rows: Array | None = None) -> HeldOut:
        """By truncated importance sampling (Ionides 2008). That flatters a point that the curve
        follows wherever it lies, so the worst few of those are left out by refits.

        The density includes the background. The residual is from the curve, outlier or not.
        """
        mixture = self._mixture
        rows = np.arange(len(self.data)) if rows is None else np.arange(len(self.data))[rows]
        count = int(np.clip(10**6 // len(rows), 200, _DRAWS))
        log_density, residual, leverage = np.empty((3, len(rows)))
        for block in (slice(start, start + 256) for start in range(0, len(rows), 256)):
            values = memberships(mixture.log_joint(self._draws[:, :count], rows[block]))[0]
            weights = np.minimum(-values, log_sum_exp(-values, axis=0) - math.log(count) / 2)
            weights -= log_sum_exp(weights, axis=0)
            log_density[block] = log_sum_exp(weights + values, axis=0) - math.log(mixture.unit)
            curves = self._columns(self.data.x[rows[block]]) @ self._on_columns[:, :count]
            residual[block] = self.data.y[rows[block], 0] - (np.exp(weights.T) * curves).sum(axis=1)
            leverage[block] = curves.var(axis=1)
        leverage *= (1 - self.outlier_probability[rows]) / np.mean(self._noise**2)
        leverage /= 1 if self.data.sigma is None else self.data.sigma[rows, 0] ** 2
        worst = np.argsort(-leverage)[: _REFITS * (len(self.data) <= _REFITTED_ROWS)]
        for place in worst[leverage[worst] > _LEVERAGE]:
            with suppress(Inapplicable):  # the rest are too few
                density, error = self._refitted(np.arange(len(self.data)) == rows[place])
                log_density[place], residual[place] = density.item(), error.item()
        return HeldOut(log_density, residual)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        """Resampled from the stored draws, so a large `count` repeats some."""
        chosen, mixture = rng.integers(_DRAWS, size=count), self._mixture
        parameters = {
            "weights": self._weights.T[chosen],
            "outlier_rate": self._rates[chosen],
            "background_mean": mixture.middle + mixture.unit * self._parts.centre[chosen],
            "background_std": mixture.unit * np.sqrt(self._parts.breadth[chosen]),
        }
        weights = self._on_columns[:, chosen]
        return Draws(lambda x: (self._columns(x) @ weights).T, self._noise[chosen], parameters)

    def replicate(self, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        regular, simulated = super().replicate(draws, rng)
        names = ("outlier_rate", "background_mean", "background_std")
        rate, mean, std = (draws.parameters[name][:, None] for name in names)
        stray = log_normal((self.data.y[:, 0] - mean) ** 2, std**2)
        strays = rng.normal(mean, std, simulated.shape)
        return (
            np.logaddexp(regular + np.log1p(-rate), stray + np.log(rate)),
            np.where(rng.random(simulated.shape) < rate, strays, simulated),
        )

    def sensitivity(self, scales: Array) -> Array:
        """By reweighting the draws, which is rough for scales far from 1."""
        parts = self._parts
        priors = np.array([self._mixture.log_curve_prior(parts, scale) for scale in (1, *scales)])
        return self.log_evidence + log_sum_exp(priors[1:] - priors[0]) - math.log(_DRAWS)

    def summary(self) -> dict[str, float]:
        return {
            "effective_parameters": self._mixture.leverage(
                self._parts, 1 - self.outlier_probability
            ),
            "outlier_rate": self.outlier_rate,
            "outlier_count": float((self.outlier_probability > 0.5).sum()),
        }
