"""`experiment=subsets`: which predictors matter?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from modelcomp.comparison.averaging import statistics
from modelcomp.comparison.subsets import describe
from modelcomp.comparison.table import Row, assemble
from modelcomp.core.arrays import fingerprint, generator
from modelcomp.core.errors import InputError
from modelcomp.core.evidence import Evidence
from modelcomp.experiments import Loaded, Settings, read_once
from modelcomp.io.idle import is_idle, left_out
from modelcomp.io.tables import Table, read_table, table_from
from modelcomp.regression.observations import Observations
from modelcomp.regression.subsets.model import Subsets, SubsetsFit
from modelcomp.regression.subsets.predictors import MAX_LEVELS, Predictors

MODEL_PRIORS = ("uniform", "beta-binomial")
_SHOWN_ROWS = 2000
_RECHECKED = 20  # candidates, up to which the other model prior is tried too


@dataclass(frozen=True)
class Problem:
    predictors: Predictors
    observations: Observations
    always: list[str]
    wanted: pd.DataFrame | None


def simulated() -> pd.DataFrame:
    """A field trial in which rain, nitrogen, sun and soil matter, and humidity follows rain."""
    rng, rows = generator(0, "subsets"), 90
    names = ["rain", "nitrogen", "sun", "humidity", "slope", "altitude", "wind", "spacing"]
    table = pd.DataFrame(rng.standard_normal((rows, len(names))), columns=names)
    table["humidity"] = 0.8 * table.rain + 0.6 * table.humidity
    table["soil"] = rng.choice(["clay", "loam", "sand"], rows)
    effect = table.rain + 0.6 * table.nitrogen + 0.3 * table.sun + 0.9 * (table.soil == "loam")
    return table.assign(harvest=10 + effect + rng.standard_normal(rows))


def load(settings: Settings) -> Loaded:
    return read_once(_read, settings["data"])


def _read(source: Settings) -> Loaded:
    always: list[str] = []
    if source["path"] is None:
        if given := [key for key, value in source.items() if value is not None]:
            raise InputError(f"data.{given[0]} needs a table: set data.path.")
        frame, y = simulated(), "harvest"
        description = (
            f"Simulated: {len(frame)} rows in which harvest depends on rain, nitrogen, sun and "
            "soil. Set data.path to use your own table"
        )
    else:
        frame, y, always, description = _columns(table_from(source), source)
    predictors, data = Predictors.read(frame.drop(columns=y), frame[y])
    arrays, wanted = [data.x, data.y, np.array([*data.domain.names, y])], None
    if source["predict"] is not None:
        table = read_table(str(source["predict"]), date_order=source["date_order"])
        text = [name for name, levels in predictors.levels.items() if levels]
        wanted = _take(table, predictors.names, text)[0]
        arrays.append(data.domain.points(predictors.encode(wanted)))
    return Loaded(Problem(predictors, data, always, wanted), fingerprint(*arrays), description)


def _take(table: Table, names: list[str], text: list[str]) -> tuple[pd.DataFrame, str]:
    numeric = [name for name in names if name not in text]
    text = [name for name in names if name in text]
    columns = table.take(numeric, text)
    return columns.frame[names], columns.description


def _columns(table: Table, source: Mapping[str, Any]) -> tuple[pd.DataFrame, str, list[str], str]:
    """The table's chosen columns, the name of y, those that are always in, and what was read."""
    y, x, always, categories = (
        [] if source[key] is None else table.names(source[key])
        for key in ("y", "x", "always", "categories")
    )
    if len(y := y or [name for name in [table.find("y")] if name]) != 1:
        listed = ", ".join(table.columns[:40])
        raise InputError(f"{table.source}: Choose one column to explain with data.y=: {listed}.")
    if y[0] in x + always + categories:
        raise InputError(f"{table.source}: Column '{y[0]}' is both y and a predictor.")
    numeric = table.numeric_columns()
    text = [name for name in table.columns if name not in numeric + y or name in categories]
    labels = []
    if not x:
        x = [name for name in table.columns if name not in y]
        labels = [n for n in x if n not in always + categories and _is_label(table, n, n in text)]
    x = [name for name in dict.fromkeys(x + always) if name not in labels]
    if not x:
        raise InputError(f"{table.source}: No column is left to explain {y[0]}{left_out(labels)}.")
    frame, description = _take(table, x + y, text)
    return frame, y[0], always, f"{description}{left_out(labels)}; explaining {y[0]}"


def _is_label(table: Table, name: str, text: bool) -> bool:
    """Whether a column is idle, or names the rows instead of describing them."""
    if text and len(counts := table.text(name).value_counts()) > min(MAX_LEVELS, counts.sum() / 2):
        return True
    return is_idle(table, name, text)


def run(data: Problem, models: Sequence[Subsets], settings: Settings) -> xr.Dataset:
    """One row for all subsets together. `finish` puts the top subsets in its place."""
    model = replace(models[0], model_prior=settings["model_prior"], always=data.always)
    fit = model.fit_table(data.predictors, data.observations)
    found = describe(fit).assign(_checks(fit, data.wanted))
    whole = Evidence(found.log_evidence.values[0], 0.0, "quadrature", fit.data.subject())
    names = {str(name): f"top_{name}" for name in found.variables if "model" in found[name].dims}
    return assemble(models, [Row(whole)]).merge(found.rename(names), combine_attrs="no_conflicts")


def _checks(fit: SubsetsFit, wanted: pd.DataFrame | None) -> dict[str, Any]:
    data = fit.data
    shown = data.rows(slice(None, None, -(-len(data) // _SHOWN_ROWS)))
    added: dict[str, Any] = {
        "observed": ("observation", shown.y[:, 0]),
        "fitted": ("observation", fit.curve(shown.x)[0]),
        "column_std": ("column", np.append(np.nan, data.x.std(axis=0))),
        "dependent": ("column", np.isin(["(intercept)", *data.domain.names], fit.dependent)),
        "response": np.array(data.outputs[0], object),
        "row_count": len(data),
    }
    if 0 < len(fit.free) <= _RECHECKED:
        other = MODEL_PRIORS[fit.model.model_prior == "uniform"]
        again = replace(fit.model, model_prior=other, top=1, method="auto")
        inclusion = np.ones(len(fit.predictors.names))
        inclusion[fit.free] = expit(again.fit_table(fit.predictors, data).posterior.log_odds)
        added["other_prior_inclusion"] = ("predictor", inclusion)
    if wanted is not None:
        added["prediction"] = statistics(fit.predict(wanted), "new").squeeze("output")
    return added


def finish(
    data: Problem, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    top = results.drop_dims("model")
    names = {name: name[4:] for name in map(str, top.variables) if name.startswith("top_")}
    return top.rename(names)
