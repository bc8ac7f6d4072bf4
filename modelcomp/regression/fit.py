"""What every model of y given x, and every fit of one, provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, generator
from modelcomp.core.errors import InputError, require_count
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.regression.observations import Observations, observe
from modelcomp.regression.predictive import Predictive


@dataclass(frozen=True)
class HeldOut(ReadOnly):
    """Each point as predicted without it: the `log_density` of its y, (n,), and the `residual`."""

    log_density: Array
    residual: Array

    @property
    def elpd(self) -> float:
        return float(self.log_density.sum())

    @property
    def elpd_se(self) -> float:
        return float(np.sqrt(len(self.log_density) * self.log_density.var()))

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.residual**2)))

    def __repr__(self) -> str:
        return f"HeldOut(elpd={self.elpd:.2f} ± {self.elpd_se:.2f}, rms={self.rms:.4g})"


@dataclass(frozen=True)
class Draws:
    """Independent draws from a posterior, along the first axis of everything.

    `curve` maps (n, inputs) to (draws, n). `noise` is the noise's standard deviation, or the factor
    on the error bars. `parameters` maps names to (draws,) or (draws, k) arrays.
    """

    curve: Callable[[Array], Array]
    noise: Array
    parameters: Mapping[str, Array] = field(default_factory=dict)
    parts: tuple["Draws", ...] = ()  # of each output, where there are several


class CurveModel:
    """A model of y given x. A subclass is a frozen dataclass that writes `fit_one`."""

    def fit(self, x: Any, y: Any = None, sigma: Any = None) -> Any:
        """Fit to x, (n,) or (n, inputs), and y, (n,) or (n, outputs), with any known error bars.

        Rows with missing values are dropped. Outputs are independent, each with its own noise.
        """
        data = observe(x, y, sigma)
        if data.single:
            return self.fit_one(data)
        parts = tuple(self.fit_one(data.output(k)) for k in range(len(data.outputs)))
        return JointFit.of(self, data, parts)

    def fit_one(self, data: Observations) -> "CurveFit":
        """Fit to checked data with one output."""
        raise NotImplementedError

    @staticmethod
    def prepare(x: Any, y: Any = None, sigma: Any = None) -> Observations:
        """The data, checked once for all the models of a comparison."""
        return observe(x, y, sigma)


@dataclass(frozen=True, eq=False, repr=False)
class CurveFit(ReadOnly):
    """A fitted curve. A subclass writes `predict`, `loo`, `draw` and `summary`."""

    model: Any
    data: Observations
    evidence: Any  # an Evidence, or None for a point estimate

    @property
    def log_evidence(self) -> float:
        return self.evidence.log_value

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        """The distribution of new measurements at x or, without `noise`, of the curve itself.

        `sigma` gives the new points' error bars, for a fit that had error bars.
        """
        raise NotImplementedError

    def loo(self, rows: Array | None = None) -> HeldOut:
        """Leave-one-out predictions of all rows, or of those given."""
        raise NotImplementedError

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        raise NotImplementedError

    def summary(self) -> dict[str, float]:
        """A comparison's numbers, such as `effective_parameters` and `log_occam_factor`."""
        return {}

    def sensitivity(self, scales: Array) -> Array:
        """The log evidence with the prior's standard deviation of the curve times each scale."""
        return np.full(len(scales), self.log_evidence)

    def sample_curves(self, x: Any, count: int, rng: np.random.Generator) -> Array:
        """Draws of the curve from the posterior, (count, n[, outputs])."""
        return self.draw(count, rng).curve(self.data.domain.points(x))

    def replicate(self, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        """For each draw, the log likelihood of each y and a simulated y. The noise is normal."""
        data = self.data
        curve = draws.curve(data.x)
        scale = draws.noise[:, None] * (1 if data.sigma is None else data.sigma[:, 0])
        log_likelihood = -(((data.y[:, 0] - curve) / scale) ** 2 + LOG_2PI) / 2 - np.log(scale)
        return log_likelihood, curve + scale * rng.standard_normal(curve.shape)

    def k_fold(self, folds: int = 10, seed: int = 0) -> HeldOut:
        """Cross-validation by real refits, hyperparameters and all, on the same basis functions."""
        data = self.data
        require_count("folds", folds, 2, len(data))
        fold = generator(seed, "folds").permutation(len(data)) % folds
        log_density, residual = np.empty(len(data)), np.empty(data.y.shape)
        for held in (fold == k for k in range(folds)):
            log_density[held], residual[held] = self._refitted(held)
        return HeldOut(log_density, residual[:, 0] if data.single else residual)

    def _refitted(self, held: Array) -> tuple[Array, Array]:
        """The log densities and residuals of the rows where `held` is true, given the others."""
        test = self.data.rows(held)
        predictive = self.model.fit(self.data.rows(~held)).predict(test.x, test.sigma)
        log_density = predictive.log_density(test.y).reshape(len(test), -1).sum(axis=1)
        return log_density, test.y - predictive.mean.reshape(test.y.shape)

    def to_arviz(self, draws: int = 1000, chains: int = 4, seed: int = 0) -> Any:
        """Independent posterior draws, with log likelihoods and predictive draws, for ArviZ."""
        from modelcomp.regression.export import posterior_tree, to_arviz

        return to_arviz(posterior_tree(self, draws, chains, seed))

    def loo_to_arviz(self) -> Any:
        """`loo()` in the form that `az.compare` takes."""
        from modelcomp.regression.export import elpd_data

        return elpd_data(self)

    def __repr__(self) -> str:
        data, evidence = self.data, self.evidence
        dropped = f", {data.dropped:,} dropped" if data.dropped else ""
        values = (
            {"log_evidence": f"{evidence.log_value:.2f} ({evidence.method})"} if evidence else {}
        )
        values |= {name: f"{value:.4g}" for name, value in self.summary().items()}
        head = (
            f"{self.model.name}: {', '.join(data.outputs)} on {', '.join(data.domain.names)} "
            f"({len(data):,} rows{dropped})"
        )
        return "\n".join([head, *(f"  {name:<21} {text}" for name, text in values.items())])


@dataclass(frozen=True, eq=False, repr=False)
class JointFit(CurveFit):
    """Independent fits of several outputs. `parts` holds each output's own fit."""

    parts: tuple[Any, ...]

    @staticmethod
    def of(model: Any, data: Observations, parts: tuple[CurveFit, ...]) -> "JointFit":
        each = [part.evidence for part in parts]
        evidence = each[0] and replace(
            max(each, key=lambda e: e.error),
            log_value=sum(e.log_value for e in each),
            error=float(np.linalg.norm([e.error for e in each])),
            subject=replace(each[0].subject, data=data.subject().data),
            converged=all(e.converged for e in each),
        )
        return JointFit(model, data, evidence, parts)

    @property
    def weights(self) -> Array:
        """(columns, outputs)."""
        return np.stack([part.weights for part in self.parts], axis=-1)

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        bars = list(np.asarray(sigma).T) if np.ndim(sigma) == 2 else [sigma] * len(self.parts)
        if len(bars) != len(self.parts):
            raise InputError(f"sigma has {len(bars)} columns, for {len(self.parts)} outputs.")
        each = [part.predict(x, bar, noise) for part, bar in zip(self.parts, bars, strict=True)]
        return Predictive(each[0].size, tuple(one.outputs[0] for one in each), single=False)

    def loo(self, rows: Array | None = None) -> HeldOut:
        each = [part.loo(rows) for part in self.parts]
        log_density = np.sum([one.log_density for one in each], axis=0)
        return HeldOut(log_density, np.stack([one.residual for one in each], axis=-1))

    def draw(self, count: int, rng: np.random.Generator) -> Draws:
        each = [part.draw(count, rng) for part in self.parts]
        return Draws(
            lambda x: np.stack([one.curve(x) for one in each], axis=-1),
            np.stack([one.noise for one in each], axis=-1),
            {
                f"{name}_{k}": values
                for k, one in enumerate(each)
                for name, values in one.parameters.items()
            },
            tuple(each),
        )

    def replicate(self, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        each = [part.replicate(one, rng) for part, one in zip(self.parts, draws.parts, strict=True)]
        log_likelihood, simulated = np.stack(each, axis=-1)
        return log_likelihood, simulated

    def summary(self) -> dict[str, float]:
        each = [part.summary() for part in self.parts]
        additive = ("effective_parameters", "log_best_fit", "log_occam_factor", "bic")
        return {name: sum(one[name] for one in each) for name in additive if name in each[0]}

    def sensitivity(self, scales: Array) -> Array:
        return np.sum([part.sensitivity(scales) for part in self.parts], axis=0)
