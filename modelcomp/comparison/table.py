"""Models and their evidences as one dataset over `model`, with Bayes factors and probabilities."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError, reason
from modelcomp.core.evidence import Evidence, Model, Subject, require_comparable

M = TypeVar("M", bound=Model)
ModelPrior = str | Sequence[float]

MAX_MODELS = 100_000
# Headings short enough for a terminal to show them all.
_MAIN = {
    "log_evidence": "log evidence",
    "log_bayes_factor": "log BF",
    "posterior_probability": "probability",
    "completion_rms": "RMS error",
    "elpd_difference": "ΔLOO",
    "elpd_difference_se": "its SE",
    "evidence_method": "method",
    "failure": "failure",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class Row:
    """What was measured of one model.

    A value is a number, a string or `(dimensions, array)`. Models may give different values: the
    gaps hold NaN, or an empty string.
    """

    evidence: Evidence | None
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def converged(self) -> bool:
        """A model with no evidence says so under "converged" in its values."""
        return (
            self.evidence.converged if self.evidence else bool(self.values.get("converged", True))
        )


def unique_names(names: Iterable[str]) -> list[str]:
    """The names, with a repeat told apart as "name #2"."""
    seen: dict[str, int] = {}
    result = []
    for name in names:
        count = seen[name] = seen.get(name, 0) + 1
        result.append(name if count == 1 else f"{name} #{count}")
    return result


def attempt(measure: Callable[..., Row], *arguments: Any) -> Row:
    """`measure(*arguments)`, or a row that holds the reason why there is no result."""
    try:
        row = measure(*arguments)
        if row.evidence is not None and not math.isfinite(row.evidence.log_value):
            raise ArithmeticError(f"the log evidence is {row.evidence.log_value}")
    except Inapplicable as error:
        return Row(None, {"skipped": reason(error)})
    except Exception as error:  # a user's model can raise anything, and must spoil no other row
        return Row(None, {"failure": reason(error)})
    return row


def tabulate(models: Sequence[M], measure: Callable[[M], Row]) -> xr.Dataset:
    """Measure each model. One that raises is listed with its reason under `failure`."""
    return assemble(models, [attempt(measure, model) for model in models])


def assemble(
    models: Sequence[Model], rows: Sequence[Row], model_prior: ModelPrior = "family"
) -> xr.Dataset:
    """The ranked dataset of `rows`, one for each model, in the order given."""
    found = [row.evidence for row in rows]
    columns: dict[str, Any] = {
        "log_evidence": np.array([e.log_value if e else np.nan for e in found]),
        "log_evidence_error": np.array([e.error if e else np.nan for e in found]),
        "evidence_method": np.array([e.method if e else "none" for e in found]),
        "evidence_converged": np.array([row.converged for row in rows]),
        "evidence_subject": np.array([subject_label(e.subject) if e else "" for e in found]),
        "failure": np.array([row.values.get("failure", "") for row in rows]),
    }
    family = np.array([model.family for model in models])
    columns |= _ranking(columns, family, model_prior)
    variables = {name: _along_models(values) for name, values in columns.items()}
    for name in dict.fromkeys(name for row in rows for name in row.values if name != "converged"):
        variables[name] = _column([row.values.get(name) for row in rows])
    names = np.array(unique_names(model.name for model in models), dtype=object)
    index = xr.indexes.PandasIndex(pd.Index(names, object, copy=False), "model", names.dtype)
    labels = {
        "family": _along_models(family),
        "complexity": _along_models(np.array([model.complexity for model in models], dtype=float)),
    }
    coordinates = xr.Coordinates({**index.create_variables(), **labels}, {"model": index})
    return xr.Dataset(variables, coordinates)


def rank(results: xr.Dataset, model_prior: ModelPrior = "family") -> xr.Dataset:
    """Recompute Bayes factors and probabilities, after models were selected or joined.

    `model_prior` is "family" (families are equally likely, and each shares its part among its
    members, so none gains by having more), "uniform", or one weight for each model.
    """
    if results.log_evidence.dims != ("model",):
        raise InputError("Select one value of each swept setting before ranking.")
    columns = _ranking(results, results.family.values, model_prior)
    return results.assign({name: ("model", values) for name, values in columns.items()})


def probabilities(log_evidence: Array, prior: Array) -> Array:
    """Posterior model probabilities along the first axis. A prior of zero takes no share."""
    prior = np.broadcast_to(prior.reshape(-1, *[1] * (log_evidence.ndim - 1)), log_evidence.shape)
    if not prior.any():
        return np.zeros(prior.shape)
    eligible = np.where(prior > 0, log_evidence, -np.inf)
    weights = prior * np.exp(eligible - eligible.max(axis=0))
    return weights / weights.sum(axis=0)


def reasons_of(results: xr.Dataset) -> Array:
    """Why each model failed or was skipped; empty where it was fitted."""
    reasons = results.failure.values.astype(str)
    return (
        np.char.add(reasons, results.skipped.values.astype(str))
        if "skipped" in results
        else reasons
    )


def fitted(results: xr.Dataset) -> Array:
    """Which models have a result."""
    return reasons_of(results) == ""


def best_first(results: xr.Dataset) -> Array:
    """The models' places by Bayes factor, and for those without one by leave-one-out score.

    Of models that tie, as far as the arithmetic can tell, the simplest comes first.
    """
    factor = np.round(results.log_bayes_factor.values, 6)
    keys = [-results[name].values for name in ("log_evidence", "elpd_loo") if name in results]
    return np.lexsort([*keys, results.complexity.values + 0 * factor, -factor])


def summary(results: xr.Dataset) -> pd.DataFrame:
    """The main scores as a data frame, best first."""
    if results.log_evidence.dims != ("model",):
        raise InputError("Select one value of each swept setting first, with results.sel(...).")
    frame = pd.DataFrame({_MAIN[k]: results[k].to_series() for k in _MAIN if k in results})
    return frame.iloc[best_first(results)].loc[:, (frame != "").any()]


def bayes_factors(results: xr.Dataset) -> xr.DataArray:
    """The log Bayes factor of every `model` `against` every other."""
    evidence = results.log_evidence.reset_coords(drop=True)
    return (evidence - evidence.rename(model="against")).rename("log_bayes_factor")


def families(results: xr.Dataset) -> xr.Dataset:
    """The prior and posterior probability of each family."""
    return results[["prior_probability", "posterior_probability"]].groupby("family").sum()


def subject_label(subject: Subject) -> str:
    return f"{subject.variables}; {subject.data}; {subject.improper}"


def _along_models(values: Array) -> xr.Variable:
    # xarray's checks of each array would take as long as fitting a small family.
    return xr.Variable(("model",), values, fastpath=True)


def _column(values: list[Any]) -> Any:
    example = next((value for value in values if value is not None), np.nan)
    if isinstance(example, tuple):
        dimensions = (example[0],) if isinstance(example[0], str) else example[0]
        arrays = {i: np.asarray(value[1]) for i, value in enumerate(values) if value is not None}
        shape = np.max([array.shape for array in arrays.values()], axis=0)
        dtype = np.result_type(np.float32, *{array.dtype for array in arrays.values()})
        stacked = np.full((len(values), *shape), np.nan, dtype)
        for i, array in arrays.items():
            stacked[i][tuple(slice(length) for length in array.shape)] = array
        return ("model", *dimensions), stacked
    gap = "" if isinstance(example, str) else np.nan
    return _along_models(np.array([gap if value is None else value for value in values]))


def _ranking(table: Any, family: Array, model_prior: ModelPrior) -> dict[str, Array]:
    log_evidence, error, method, subjects = (
        np.asarray(table[name])
        for name in ("log_evidence", "log_evidence_error", "evidence_method", "evidence_subject")
    )
    ranked = np.isfinite(log_evidence)
    require_comparable(
        Subject(*label.split("; ", 2)) for label in dict.fromkeys(subjects[ranked].tolist())
    )
    # A maximum over hyperparameters has not paid for them, so it cannot stand beside integrals.
    if (integrated := ranked & (method != "maximised")).any():
        ranked = integrated
    prior = _prior(family, ranked, model_prior)
    factor, factor_error = np.full((2, len(family)), np.nan)
    if ranked.any():
        best = np.where(ranked, log_evidence, -np.inf).argmax()
        factor[ranked] = log_evidence[ranked] - log_evidence[best]
        factor_error[ranked] = np.hypot(error[ranked], error[best])
        factor_error[best] = 0
    return {
        "log_bayes_factor": factor,
        "log_bayes_factor_error": factor_error,
        "prior_probability": prior,
        "posterior_probability": probabilities(log_evidence, prior),
    }


def _prior(family: Array, ranked: Array, model_prior: ModelPrior) -> Array:
    if not isinstance(model_prior, str):
        weights = np.asarray(model_prior, dtype=float)
        if weights.shape != family.shape or not (0 <= weights.min() <= weights.max() < np.inf):
            raise InputError(f"model_prior needs {len(family)} weights, none of them negative.")
    elif model_prior == "family":
        members = Counter(family[ranked].tolist())
        weights = 1 / np.array([members[name] or 1 for name in family.tolist()])
    elif model_prior == "uniform":
        weights = np.ones(len(family))
    else:
        raise InputError(f"model_prior is 'family', 'uniform' or weights, not '{model_prior}'.")
    weights = weights * ranked
    return weights / weights.sum() if weights.any() else weights
