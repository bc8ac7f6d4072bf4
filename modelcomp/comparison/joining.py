"""Join the datasets of a sweep's jobs: families along `model`, swept settings along new axes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.table import unique_names


def join_families(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """One dataset over all models. What has no `model` axis comes from the first that holds it."""
    by_model = [
        part.drop_vars([name for name in part.data_vars if "model" not in part[name].dims])
        for part in parts
    ]
    joined = _concatenate(by_model, "model")
    joined["model"] = np.array(unique_names(joined.model.values), dtype=object)
    rest = [part.drop_dims("model") for part in parts]
    return xr.merge([joined, *rest], compat="override", join="outer", combine_attrs="override")


def join_settings(parts: Sequence[xr.Dataset], axes: Mapping[str, Sequence[Any]]) -> xr.Dataset:
    """Stack `parts`, given in the order of `itertools.product(*axes.values())`."""
    if not axes:
        return parts[0].assign_attrs(swept="[]")
    labels = pd.concat([part[["family", "complexity"]].to_dataframe() for part in parts])
    labels = labels[~labels.index.duplicated()]
    replaced = ["family", "complexity", *(key for key in axes if key not in parts[0].dims)]
    layer = [p.drop_vars(replaced, errors="ignore").reindex(model=labels.index) for p in parts]
    for key, values in reversed(list(axes.items())):
        groups = [layer[i : i + len(values)] for i in range(0, len(layer), len(values))]
        layer = [_concatenate(group, key).assign_coords({key: list(values)}) for group in groups]
    joined = layer[0].assign_coords(
        {name: ("model", labels[name].to_numpy()) for name in ("family", "complexity")}
    )
    return joined.transpose("model", ...).assign_attrs(swept=json.dumps(list(axes)))


def swept(results: xr.Dataset) -> list[str]:
    """The swept settings that are still dimensions of `results`."""
    return [key for key in json.loads(results.attrs.get("swept", "[]")) if key in results.dims]


def first_setting(results: xr.Dataset) -> xr.Dataset:
    """The results at the first value of every swept setting."""
    return results.isel(dict.fromkeys(swept(results), 0))


def _concatenate(parts: Sequence[xr.Dataset], dimension: str) -> xr.Dataset:
    sizes = pd.DataFrame([dict(part.sizes) for part in parts])
    uneven = [str(name) for name in sizes if name != dimension and sizes[name].nunique() > 1]
    # An outer join pads along labelled axes only, and fills in only missing data variables.
    labels = {name for part in parts for name in part.coords if name not in part.indexes}
    prepared = [
        part.reset_coords().assign_coords(
            {d: np.arange(part.sizes[d]) for d in uneven if d in part.dims and d not in part.coords}
        )
        for part in parts
    ]
    joined = xr.concat(
        prepared,
        dimension,
        data_vars="minimal" if dimension in parts[0].dims else "all",
        coords="minimal",
        compat="override",
        join="outer",
    )
    for name, variable in list(joined.data_vars.items()):
        if variable.dtype == object:
            joined[name] = variable = variable.fillna("").astype(str)
        if name in labels and dimension in variable.dims and dimension not in parts[0].dims:
            first = variable.isel({dimension: 0})
            if variable.broadcast_equals(first):
                joined[name] = first
    return joined.set_coords(labels)
