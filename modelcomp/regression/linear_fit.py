"""What a basis regression gives once it is fitted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.regression.fit import CurveFit, Draws, HeldOut
from modelcomp.regression.leave_one_out import leave_one_out
from modelcomp.regression.periods import open_periods
from modelcomp.regression.predictive import Components, Predictive
from modelcomp.regression.solution import Posterior, Solution

_BLOCK = 2048


@dataclass(frozen=True, eq=False, repr=False)
class RegressionFit(CurveFit):
    """A mixture over g and the basis's settings: `solutions`, of prior mass exp(`log_prior`)."""

    solutions: tuple[Solution, ...]
    log_prior: Array

    @cached_property
    def _shares(self) -> list[tuple[float, Solution]]:
        """The solutions that hold all but a millionth of the posterior, with their shares."""
        if len(self.solutions) == 1:
            return [(1.0, self.solutions[0])]
        values = self.log_prior + [one.log_evidence for one in self.solutions]
        shares = np.exp(values - self.log_evidence)
        order = np.argsort(shares)
        kept = np.sort(order[np.cumsum(shares[order]) > 1e-6])
        return [(shares[i] / shares[kept].sum(), self.solutions[i]) for i in kept]

    def _features(self, x: Array) -> Iterator[tuple[Array, Posterior, Array, Array]]:
        """Each solution's node probabilities and posterior, and curve = base + features·z."""
        for share, solution in self._shares:
            posterior = solution.posterior
            columns = solution.basis.columns(x, self.data.domain)
            weights = share * np.exp(posterior.log_weights)
            yield weights, posterior, columns @ posterior.offset, columns @ posterior.axes

    def summary(self) -> dict[str, float]:
        effective, occam, bic = self.solutions[0].statistics.tolist()
        period = {}
        if len(self.solutions) > 1:
            top = max((one for _, one in self._shares), key=lambda one: one.log_evidence)
            effective = sum(share * one.statistics[0] for share, one in self._shares)
            occam = top.statistics[1] + self.log_evidence - top.log_evidence
            bic = top.statistics[2] + math.log(len(self.data))
            if open_periods(self.model.basis):
                periods, shares = np.array(sorted((self._period(s), p) for p, s in self._shares)).T
                period = {
                    "period": periods[np.searchsorted(np.cumsum(shares), 0.5)],  # the median
                    "shortest_period": min(map(self._period, self.solutions)),
                }
        return {
            "effective_parameters": effective,
            "log_best_fit": self.log_evidence - occam,
            "log_occam_factor": occam,
            "bic": bic,
        } | period

    def _period(self, solution: Solution) -> float:
        return solution.basis.parts[self._wave].period  # type: ignore[attr-defined]

    @cached_property
    def _wave(self) -> int:
        return self.model.basis.parts.index(open_periods(self.model.basis)[0])

    @property
    def effective_parameters(self) -> float:
        """The posterior mean of γ, the trace of the map from y to the fitted values."""
        return self.summary()["effective_parameters"]

    @property
    def log_occam_factor(self) -> float:
        """The log evidence less the log likelihood of the posterior mean curve."""
        return self.summary()["log_occam_factor"]

    def _weight_means(self) -> Iterator[tuple[Array, Solution, Array]]:
        for share, solution in self._shares:
            posterior = solution.posterior
            means = posterior.offset[:, None] + posterior.axes @ posterior.mean
            weights = share * np.exp(posterior.log_weights)
            yield weights, solution, solution.as_weights(means, self.data)

    @property
    def weights(self) -> Array:
        """The posterior mean of the weights on `basis.design`, the constant first."""
        return np.sum([means @ shares for shares, _, means in self._weight_means()], axis=0)

    @property
    def weight_covariance(self) -> Array:
        centre, total = self.weights[:, None], np.zeros(())
        for shares, solution, means in self._weight_means():
            posterior = solution.posterior
            axes = solution.as_weights(posterior.axes, self.data)
            within = (
                posterior.spread @ (shares * posterior.variance) * _inflation(posterior.freedom)
            )
            with np.errstate(invalid="ignore"):  # with too few points the variance is infinite
                total = total + (axes * within) @ axes.T
            total = total + ((means - centre) * shares) @ (means - centre).T
        return total

    @property
    def noise_std(self) -> float:
        """The posterior scale of the noise or, with error bars, the factor on them."""
        variances = (
            share * np.exp(one.posterior.log_weights) @ one.posterior.variance
            for share, one in self._shares
        )
        return math.sqrt(sum(variances))

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        points = self.data.domain.points(x)
        added = noise * self.data.error_bars(sigma, len(points))[:, None] ** 2

        def components(rows: slice) -> Components:
            parts = [
                Components(
                    base[:, None] + features @ posterior.mean,
                    np.sqrt(
                        (features**2 @ posterior.spread + added[rows]) * posterior.variance + 1e-300
                    ),
                    np.full(len(weights), posterior.freedom),
                    weights,
                )
                for weights, posterior, base, features in self._features(points[rows])
            ]
            return Components.mix(parts, np.ones(len(parts)))

        def moments(rows: slice) -> tuple[Array, Array]:
            solution = self._shares[0][1]
            mean, root, variance = solution.posterior.moments
            columns = solution.basis.columns(points[rows], self.data.domain)
            scatter = root.T @ columns.T
            return columns @ mean, np.einsum("ij,ij->j", scatter, scatter) + variance * added[
                rows, 0
            ]

        plain = len(self._shares) == 1 and self._shares[0][1].posterior.freedom > 2
        return Predictive(len(points), (components,), shortcuts=(moments,) * plain)

    def loo(self, rows: Array | None = None) -> HeldOut:
        """In closed form. What the prior integrates out is relearned without the point, exactly.

        Maximised precisions, and the basis functions with their scaling, stay as they are. A row
        for which the closed form would lose its digits is really refitted.
        """
        rows = np.arange(len(self.data)) if rows is None else np.asarray(rows)
        log_density, residual = np.empty((2, len(rows)))
        trusted = np.empty(len(rows), dtype=bool)
        for block in (slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)):
            data = self.data.rows(rows[block])
            bars = np.ones((1, 1)) if data.sigma is None else data.sigma
            found = leave_one_out(data.y[:, 0], bars, self._features(data.x))
            log_density[block], residual[block], trusted[block] = found
        for place in np.flatnonzero(~trusted):
            density, error = self._refitted(np.arange(len(self.data)) == rows[place])
            log_density[place], residual[place] = density.item(), error.item()
        return HeldOut(log_density, residual)

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        shares, solutions = zip(*self._shares, strict=True)
        chosen = rng.choice(len(solutions), count, p=shares)
        domain = self.data.domain
        on_columns, weights = np.empty((2, count, len(solutions[0].posterior.offset)))
        noise = np.empty(count)
        for index in np.unique(chosen):
            mine, posterior = chosen == index, solutions[index].posterior
            node = rng.choice(len(posterior.variance), mine.sum(), p=np.exp(posterior.log_weights))
            freedom = min(posterior.freedom, 1e300)
            noise[mine] = np.sqrt(
                posterior.variance[node] / (rng.chisquare(freedom, len(node)) / freedom)
            )
            z = np.sqrt(posterior.spread[:, node]) * noise[mine]
            z = posterior.mean[:, node] + z * rng.standard_normal(z.shape)
            on_columns[mine] = posterior.offset + (posterior.axes @ z).T
            weights[mine] = solutions[index].as_weights(on_columns[mine].T, self.data).T

        def curve(x: Array) -> Array:
            curves = np.empty((count, len(x)))
            for index in np.unique(chosen):
                mine = chosen == index
                curves[mine] = on_columns[mine] @ solutions[index].basis.columns(x, domain).T
            return curves

        parameters = {"weights": weights}
        if open_periods(self.model.basis):
            parameters["period"] = np.array([self._period(one) for one in solutions])[chosen]
        return Draws(curve, noise, parameters)

    def sensitivity(self, scales: Array) -> Array:
        values = self.log_prior + [one.log_evidence for one in self.solutions]
        # A setting this far behind cannot catch up: all have as many weights to pay for.
        near = np.flatnonzero(values > self.log_evidence - 20)
        scaled = np.array([self.solutions[i].rescaled(scales) + self.log_prior[i] for i in near])
        return log_sum_exp(scaled, axis=0)

    def equivalent_kernel(self, x: Any, others: Any = None) -> Array:
        """k(x, x′) = βφ(x)'Sφ(x′), (len(x), len(others)), averaged over the hyperparameters.

        By default x′ runs over the data, and k·y is then the predictive mean, if the weights'
        prior mean is zero. With error bars, β is each data point's own precision.
        """
        data = self.data
        right = data.x if others is None else data.domain.points(others)
        pairs = zip(self._features(data.domain.points(x)), self._features(right), strict=True)
        kernel = sum(
            (left * (posterior.spread @ weights)) @ features.T
            for (weights, posterior, _, left), (*_, features) in pairs
        )
        bars = (
            data.sigma[:, 0]
            if others is None and data.sigma is not None
            else data.error_bars(None, 1)
        )
        return kernel / bars**2


def _inflation(freedom: float) -> float:
    """The variance of a standard t."""
    return 1 / (1 - 2 / freedom) if freedom > 2 else math.inf
