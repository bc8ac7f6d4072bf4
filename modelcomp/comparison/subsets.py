"""Every subset of the predictors compared, as a labelled dataset."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import expit

from modelcomp.comparison.table import subject_label as subject_label
from modelcomp.core.arrays import log_sum_exp
from modelcomp.regression.predictive import Predictive
from modelcomp.regression.priors import ZellnerSiow
from modelcomp.regression.subsets.model import Subsets, SubsetsFit
from modelcomp.regression.subsets.problem import BetaBinomial


@dataclass(frozen=True, eq=False, repr=False)
class SubsetComparison:
    """The variables of `results`, such as `inclusion_probability`, are also attributes here."""

    results: xr.Dataset
    fit: SubsetsFit

    def __getattr__(self, name: str) -> xr.DataArray:
        if name in vars(self).get("results", ()):
            return self.results[name]
        raise AttributeError(f"A comparison of subsets has no '{name}'.")

    def __getitem__(self, name: str) -> xr.DataArray:
        return self.results[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(str, self.results.variables)]

    def predict(self, x: Any, noise: bool = True) -> Predictive:
        """The average of all subsets' predictions. `x` has the columns that were compared."""
        return self.fit.predict(x, noise)

    def __repr__(self) -> str:
        results, fit = self.results, self.fit
        columns = ["inclusion_probability", *["inclusion_error"] * fit.sampled]
        table = results[[*columns, "log_inclusion_bayes_factor"]].to_dataframe()
        how = "sampled" if fit.sampled else "enumerated"
        return (
            f"2^{len(fit.free)} subsets for {fit.data.outputs[0]} ({len(fit.data):,} rows), {how}"
            f"{'' if fit.posterior.converged else ', NOT CONVERGED'}\n"
            f"{table.to_string(float_format='{:.3f}'.format, na_rep='always in')}\n"
            f"Most probable ({results.posterior_probability.values[0]:.3g}): "
            f"{results.model.values[0]}"
        )


def compare_subsets(
    x: Any,
    y: Any,
    prior: ZellnerSiow | None = None,
    model_prior: str | BetaBinomial = "uniform",
    *,
    always: Any = (),
    top: int = 100,
    method: str = "auto",
    seed: int = 0,
) -> SubsetComparison:
    """Compare the linear regressions of y, (n,), on every subset of x's columns, (n, predictors).

    A text or categorical column enters as one group. `prior` is by default `ZellnerSiow(1.0)`.
    `model_prior` is "uniform", "beta-binomial" or `BetaBinomial(a, b)`. `always` names the
    predictors that are in every subset. The `top` subsets are listed, most probable first.
    `method` is "enumerate", "sample", or "auto", which samples past 25 predictors.
    """
    model = Subsets(
        ZellnerSiow() if prior is None else prior, model_prior, always, top, method, seed
    )
    fit = model.fit(x, y)
    return SubsetComparison(describe(fit), fit)


def describe(fit: SubsetsFit) -> xr.Dataset:
    """The top subsets over `model`, and the averages over `predictor`, `column` and `size`."""
    posterior, problem, free = fit.posterior, fit.problem, fit.free
    names, constant = np.array(fit.predictors.names, dtype=object), fit.constant_evidence
    included = np.ones((len(posterior.top), len(names)), bool)
    included[:, free] = posterior.top
    factors, log_prior = posterior.top_log_factor, problem.log_prior[posterior.top.sum(axis=1)]

    # A sampled total can fall just short of what the listed subsets are known to hold.
    log_weights = log_prior + factors
    log_total = max(posterior.log_total, float(log_sum_exp(log_weights)))

    def each_model(value: Any) -> tuple[str, Any]:
        return "model", np.full(len(factors), value)

    def each_predictor(values: Any, if_always: float) -> tuple[str, Any]:
        result = np.full(len(names), if_always)
        result[free] = values
        return "predictor", result

    chosen = fit.model.model_prior
    prior_odds = chosen.a / chosen.b if isinstance(chosen, BetaBinomial) else 1.0
    variables = {
        "log_evidence": ("model", constant.log_value + factors),
        "log_evidence_error": each_model(problem.factors.error),
        "evidence_method": each_model("quadrature"),
        "evidence_converged": each_model(posterior.converged),
        "evidence_subject": each_model(subject_label(constant.subject)),
        "failure": each_model(""),
        "log_bayes_factor": ("model", factors - factors.max()),
        "log_bayes_factor_against_constant": ("model", factors),
        "prior_probability": ("model", np.exp(log_prior)),
        "posterior_probability": ("model", np.exp(log_weights - log_total)),
        "included": (("model", "predictor"), included),
        "inclusion_probability": each_predictor(expit(posterior.log_odds), 1.0),
        "inclusion_error": each_predictor(posterior.inclusion_error, 0.0),
        "prior_inclusion_probability": each_predictor(prior_odds / (1 + prior_odds), 1.0),
        "log_inclusion_bayes_factor": each_predictor(
            posterior.log_odds - np.log(prior_odds), np.nan
        ),
        "coefficient_mean": ("column", fit.weights),
        "coefficient_std": ("column", fit.weight_std),
        "size_probability": ("size", posterior.sizes),
        "log_total_evidence": constant.log_value + log_total,
        "log_total_evidence_error": posterior.log_total_error,
        "sampled": fit.sampled,
        "converged": posterior.converged,
    }
    coordinates = {
        "model": np.array([" + ".join(names[row]) or "(constant)" for row in included], object),
        "family": each_model("subsets"),
        "complexity": ("model", included.sum(axis=1).astype(float)),
        "predictor": names,
        "column": np.array(["(intercept)", *fit.data.domain.names], dtype=object),
        "size": np.arange(len(free) + 1) + len(names) - len(free),
    }
    return xr.Dataset(
        variables, coordinates, {"rows": len(fit.data), "rows_dropped": fit.data.dropped}
    )
