"""A regression's data and models inside its results, so that it can predict without the table."""

import dataclasses
import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import modelcomp
from modelcomp.comparison.averaging import Average, leading
from modelcomp.comparison.joining import swept
from modelcomp.comparison.table import best_first, rank
from modelcomp.core.errors import InputError, unknown
from modelcomp.io.store import open_results
from modelcomp.regression.observations import Observations, observe


def record(data: Observations, models: Sequence[Any]) -> xr.Dataset:
    """What `restore` needs. Dates are held as years."""
    variables: dict[str, Any] = {
        "x": (("row", "input"), data.x),
        "y": (("row", "output"), data.y),
        "input_is_date": ("input", np.array(data.domain.dates)),
        "definition": ("model", np.array([json.dumps(m, default=_describe) for m in models])),
    }
    if data.sigma is not None:
        variables["sigma"] = (("row", "output"), data.sigma)
    return xr.Dataset(variables, {"input": list(data.domain.names), "output": list(data.outputs)})


def restore(
    results: xr.Dataset | str | os.PathLike[str],
    models: Iterable[str] | None = None,
    own: Iterable[Any] = (),
) -> Average:
    """Refit a stored regression's models, by default all that carry probability, to its data.

    `results` is a run's folder, or its dataset. A stored file never causes an import, so pass any
    classes or functions of your own that the models use as `own`.
    """
    if not isinstance(results, xr.Dataset):
        results = open_results(results)
    if "definition" not in results:
        raise InputError("These results are not from experiment=regression.")
    if keys := swept(results):
        raise InputError(f"Select one value of {' and '.join(keys)} first, with results.sel(...).")
    if "model" not in results.dims:
        raise InputError("Keep the model dimension, and name one model with models=.")
    if models is not None:
        names = [models] if isinstance(models, str) else list(models)
        for name in set(names) - set(results.model.values):
            raise unknown("model", name, results.model.values)
        results = results.sel(model=names)
    # What is left of the models shares all the probability.
    results = rank(results, results.prior_probability.values.tolist())
    places = leading(results) if models is None else best_first(results).tolist()
    if not places:
        raise InputError("None of these models has an evidence. Name one with models=.")
    known, data = {thing.__name__: thing for thing in own}, _observations(results)
    fits = {
        name: json.loads(text, object_hook=lambda described: _build(described, known)).fit(data)
        for name, text in results.definition.to_series().iloc[places].items()
    }
    return Average(results, fits)


def _observations(results: xr.Dataset) -> Observations:
    x, y = (pd.DataFrame(results[name].to_pandas()) for name in "xy")
    sigma = results.sigma.values if "sigma" in results else None
    data = observe(x, y.iloc[:, 0] if y.shape[1] == 1 else y, sigma)
    dates = tuple(results.input_is_date.values.astype(bool).tolist())
    return dataclasses.replace(data, domain=dataclasses.replace(data.domain, dates=dates))


def _describe(thing: Any) -> Any:
    if isinstance(thing, np.ndarray | np.generic):
        return thing.tolist()
    if hasattr(thing, "__name__"):
        return {"function": thing.__name__}
    given = vars(thing)
    if dataclasses.is_dataclass(thing):
        given = {f.name: getattr(thing, f.name) for f in dataclasses.fields(thing) if f.init}
    return {"class": type(thing).__name__, "fields": given}


def _build(description: dict[str, Any], own: dict[str, Any]) -> Any:
    if description.keys() not in ({"function"}, {"class", "fields"}):
        return description
    name = description.get("class") or description["function"]
    found = own.get(name)
    if found is None and "class" in description and name in vars(modelcomp)["__all__"]:
        public = getattr(modelcomp, name)
        found = public if dataclasses.is_dataclass(public) else None
    if found is None:
        raise InputError(f"These models use your own {name}. Pass it as own=[{name}].")
    if "function" in description:
        return found
    fields = description["fields"].items()
    return found(**{key: tuple(v) if isinstance(v, list) else v for key, v in fields})
