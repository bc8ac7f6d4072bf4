"""Bayesian regression on basis functions: the model, and the fitting of many at once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.errors import InputError
from modelcomp.core.evidence import Evidence, Method
from modelcomp.regression.basis import Basis, as_basis
from modelcomp.regression.fit import CurveFit, CurveModel, JointFit
from modelcomp.regression.linear_fit import RegressionFit
from modelcomp.regression.observations import Observations, require_variation
from modelcomp.regression.periods import integrate_period, open_periods
from modelcomp.regression.priors import Hierarchical, Prior
from modelcomp.regression.reduction import Reducer
from modelcomp.regression.solution import Solution, solve


@dataclass(frozen=True)
class Regression(CurveModel):
    """y = Σ wⱼφⱼ(x) + normal noise. `basis` gives the φⱼ, and may be a function of x."""

    basis: Any
    prior: Prior = field(default_factory=Hierarchical)

    def __post_init__(self) -> None:
        object.__setattr__(self, "basis", as_basis(self.basis))
        if not isinstance(self.prior, Prior):
            raise InputError(f"Expected a prior such as Hierarchical(), not {self.prior!r}.")

    @property
    def name(self) -> str:
        prior = self.prior.name
        return f"{self.basis.name}, {prior}" if prior else self.basis.name

    @property
    def family(self) -> str:
        return self.basis.family

    @property
    def complexity(self) -> float:
        return self.basis.complexity

    def fit_one(self, data: Observations) -> CurveFit:
        return self.fit_many([self], data)[0]

    @staticmethod
    def fit_many(models: Sequence["Regression"], data: Observations) -> list[CurveFit]:
        """The fits that each model would give alone, with the passes over the data shared."""
        if not data.single:
            each = [Regression.fit_many(models, data.output(k)) for k in range(len(data.outputs))]
            return [
                JointFit.of(model, data, parts)
                for model, parts in zip(models, zip(*each, strict=True), strict=True)
            ]
        reducer = Reducer(data)
        fixed: dict[Prior, list[tuple[int, Basis]]] = defaultdict(list)
        searched: list[tuple[int, Basis]] = []
        for place, model in enumerate(models):
            model.require_fit(data)
            for basis in model.basis.choices():
                (searched if open_periods(basis) else fixed[model.prior]).append((place, basis))

        # For each model, one entry for each choice: solutions, their log prior masses, an error.
        found: list[list[tuple[list[Solution], Any, float]]] = [[] for _ in models]
        for prior, entries in fixed.items():
            places, bases = zip(*entries, strict=True)
            solutions = solve(bases, reducer.triangles(bases), prior, data)
            for place, solution in zip(places, solutions, strict=True):
                found[place].append(([solution], [0.0], solution.error))
        for place, basis in searched:
            found[place].append(integrate_period(basis, models[place].prior, reducer))
        return [model._combine(data, one) for model, one in zip(models, found, strict=True)]

    def require_fit(self, data: Observations) -> None:
        """Refuse, before any work, what cannot be fitted to these data."""
        self.basis.require_size(data.domain)
        for part in self.basis.parts:
            part.require_suited(data)
        if data.domain.constant and self.basis.constant:
            require_variation(data.domain.constant)
        if len(data) < 2 and self.prior.method != "exact":
            raise InputError(
                "One point cannot set both the noise and the weights' scale. "
                "Use a proper prior: FixedPrecisions or NormalGamma."
            )

    def _combine(
        self, data: Observations, choices: list[tuple[list[Solution], Any, float]]
    ) -> RegressionFit:
        solutions = tuple(solution for choice in choices for solution in choice[0])
        method: Method = self.prior.method
        log_prior: Array = np.zeros(1)
        value, error = solutions[0].log_evidence, max(choice[2] for choice in choices)
        if len(solutions) > 1:
            log_prior = np.concatenate([choice[1] for choice in choices]) - math.log(len(choices))
            value = float(log_sum_exp(log_prior + [one.log_evidence for one in solutions]))
            if method == "exact" and open_periods(self.basis):
                method = "quadrature"
        flat = self.prior.invariant
        subject = data.subject(flat and self.basis.constant, flat)
        evidence = Evidence(value, error, method, subject, converged=error < 0.2)
        return RegressionFit(self, data, evidence, solutions, log_prior)
