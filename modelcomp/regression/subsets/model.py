"""The model "y is linear in some subset of these predictors", and its averaged fit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, generator
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.core.evidence import Evidence
from modelcomp.core.spectrum import GammaNoise, triangle
from modelcomp.regression.observations import Observations
from modelcomp.regression.predictive import Components, Predictive
from modelcomp.regression.priors import ZellnerSiow
from modelcomp.regression.subsets.enumeration import enumerate_subsets, work
from modelcomp.regression.subsets.predictors import Predictors
from modelcomp.regression.subsets.problem import BetaBinomial, Posterior, Problem
from modelcomp.regression.subsets.sampler import sample_subsets
from modelcomp.regression.subsets.triangles import take_first

MAX_ENUMERATED = 25
MAX_WORK = 3e9  # about eight times that of 25 numeric predictors
MAX_TOP = 100_000


@dataclass(frozen=True)
class Subsets:
    """The settings of `compare_subsets`."""

    prior: ZellnerSiow = field(default_factory=ZellnerSiow)
    model_prior: Any = "uniform"
    always: Any = ()
    top: int = 100
    method: str = "auto"
    seed: int = 0
    name: ClassVar[str] = "all subsets"
    family: ClassVar[str] = "subsets"
    complexity: ClassVar[float] = np.nan

    def __post_init__(self) -> None:
        if not isinstance(self.prior, ZellnerSiow):
            raise InputError(f"Subsets take a prior such as ZellnerSiow(1.0), not {self.prior!r}.")
        if not 1e-6 <= self.prior.scale <= 1e6:
            raise InputError(f"The prior's scale must be from 1e-6 to 1e6, not {self.prior.scale}.")
        if not isinstance(self.model_prior, BetaBinomial):
            if (word := str(self.model_prior).replace("_", "-")) == "beta-binomial":
                object.__setattr__(self, "model_prior", BetaBinomial())
            elif word != "uniform":
                raise unknown("model_prior", word, ["uniform", "beta-binomial"])
        if self.method not in (methods := ("auto", "enumerate", "sample")):
            raise unknown("method", str(self.method), methods)
        require_count("top", self.top, 1, MAX_TOP)
        require_count("seed", self.seed, 0, 2**63)

    def log_prior(self, candidates: int) -> Array:
        """The log prior probability of one subset of each size."""
        if isinstance(self.model_prior, BetaBinomial):
            return self.model_prior.log_probability(candidates)
        return np.full(candidates + 1, -candidates * np.log(2))

    def samples(self, widths: Array) -> bool:
        """Whether candidates of these widths, widest first, are sampled and not enumerated."""
        too_many = len(widths) > MAX_ENUMERATED or work(widths) > MAX_WORK
        if too_many and self.method == "enumerate":
            raise InputError(
                f"{len(widths)} predictors in {widths.sum()} columns are too many to enumerate. "
                "Use method=auto, which samples."
            )
        return too_many or (self.method == "sample" and len(widths) > 0)

    def fit(self, x: Any, y: Any) -> "SubsetsFit":
        return self.fit_table(*Predictors.read(x, y))

    def fit_table(self, predictors: Predictors, data: Observations) -> "SubsetsFit":
        widths = np.array(predictors.widths)
        always = np.array(predictors.places(() if self.always is None else self.always), int)
        free = np.setdiff1d(np.arange(len(widths)), always)
        free = free[np.argsort(-widths[free], kind="stable")]
        sampled = self.samples(widths[free])
        members = np.split(np.arange(widths.sum()), np.cumsum(widths)[:-1])
        order = np.concatenate([members[j] for j in (*always, *free)])
        factor, centre, lengths = _standardised(data, order)
        fixed, log_prior = int(widths[always].sum()), self.log_prior(len(free))
        problem = Problem(factor, fixed, widths[free], len(data), self.prior, log_prior)
        if sampled:
            posterior = sample_subsets(problem, self.top, generator(self.seed, "subsets"))
        else:
            posterior = enumerate_subsets(problem, self.top)
        return SubsetsFit(
            self, predictors, data, problem, posterior, sampled, free, order, centre, lengths
        )


def _standardised(data: Observations, order: Array) -> tuple[Array, Array, Array]:
    """The square triangle of the centred unit columns in `order`, then y; their means; their
    lengths, which are infinite for a column that does not vary."""
    centre = np.append(data.x.mean(axis=0)[order], data.y.mean())
    step = max(50_000 // len(centre), 4 * len(centre))
    blocks = (slice(start, start + step) for start in range(0, len(data), step))
    reduced = triangle(
        np.vstack([np.ones(len(data.y[rows])), data.x[rows].T[order], data.y[rows].T]).T
        - np.append(0, centre)
        for rows in blocks
    )[1:, 1:]
    lengths = np.linalg.norm(reduced, axis=0)
    lengths[:-1][np.ptp(data.x, axis=0)[order] <= 1e-15 * np.abs(centre[:-1])] = np.inf
    return np.pad(reduced / lengths, ((0, len(centre) - len(reduced)), (0, 0))), centre, lengths


@dataclass(frozen=True, eq=False, repr=False)
class SubsetsFit(ReadOnly):
    """`posterior` numbers the candidates as in `free`, and the columns as in `order`."""

    model: Subsets
    predictors: Predictors
    data: Observations
    problem: Problem
    posterior: Posterior
    sampled: bool
    free: Array
    order: Array
    centre: Array
    lengths: Array

    @property
    def constant_evidence(self) -> Evidence:
        """Of the model with no predictors, as `Regression(Polynomial(0))` has it."""
        count = len(self.data)
        value = GammaNoise().log_marginal(self.lengths[-1] ** 2, count - 1) - np.log(count) / 2
        return Evidence(float(value), 0.0, "exact", self.data.subject())

    @cached_property
    def _slopes(self) -> tuple[Array, Array, float]:
        """The averaged mean and covariance of the slopes, and the mean of σ²."""
        moments, back = self.posterior.moments, np.argsort(self.order)
        units = (self.lengths[-1] / self.lengths[:-1])[back]
        covariance = moments.covariance[np.ix_(back, back)][..., 0] * np.outer(units, units)
        return (
            moments.mean[back, 0] * units,
            covariance,
            moments.noise[0, 0] * self.lengths[-1] ** 2,
        )

    def curve(self, x: Array) -> tuple[Array, Array]:
        """The mean and variance of the averaged regression at numeric columns, without noise."""
        slopes, covariance, noise = self._slopes
        x = x - self.centre[np.argsort(self.order)]
        spread = np.maximum((x @ covariance * x).sum(axis=1), 0)
        return self.centre[-1] + x @ slopes, spread + noise / len(self.data)

    @property
    def weights(self) -> Array:
        """The averaged intercept, then each column's coefficient: zero where it is left out."""
        return np.append(self.curve(np.zeros((1, len(self.order))))[0], self._slopes[0])

    @property
    def weight_std(self) -> Array:
        intercept = self.curve(np.zeros((1, len(self.order))))[1]
        return np.sqrt(np.append(intercept, np.maximum(self._slopes[1].diagonal(), 0)))

    @property
    def dependent(self) -> list[str]:
        """The columns that the constant and the columns before them determine."""
        rows = take_first(self.problem.factor[..., None], min(len(self.order), len(self.data) - 1))[
            2
        ]
        return [self.data.domain.names[self.order[i]] for i, r in enumerate(rows) if np.isinf(r[0])]

    def predict(self, x: Any, noise: bool = True) -> Predictive:
        """The average over all subsets. Its mean and variance are exact, and intervals come from
        the Student t that has them."""
        points = self.data.domain.points(self.predictors.encode(x))
        freedom = len(self.data) - 1.0

        def components(rows: slice) -> Components:
            mean, variance = self.curve(points[rows])
            scale = np.sqrt((variance + noise * self._slopes[2]) * (1 - 2 / freedom))
            return Components(mean[:, None], scale[:, None], np.array([freedom]), np.ones(1))

        return Predictive(len(points), (components,))
