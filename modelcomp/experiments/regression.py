"""`experiment=regression`: which curve do the data support?"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.averaging import Average, leading, statistics
from modelcomp.comparison.coefficients import coefficients
from modelcomp.comparison.compare import add_differences, fit_all, score
from modelcomp.comparison.residuals import residual_checks
from modelcomp.comparison.table import best_first
from modelcomp.core.arrays import Array, fingerprint, generator
from modelcomp.core.errors import InputError, require_count, require_positive
from modelcomp.data import table_path
from modelcomp.experiments import Loaded, Settings, read_once
from modelcomp.io.regression_data import new_points, observations_from
from modelcomp.io.restoring import record
from modelcomp.io.store import save_netcdf
from modelcomp.io.tables import table_from
from modelcomp.regression.export import posterior_tree
from modelcomp.regression.observations import Observations, observe

_CURVE_POINTS = (200, 1500)
_ARVIZ_VALUES = 2_000_000  # draws times rows in one stored file


@dataclass(frozen=True)
class Problem:
    observations: Observations
    wanted: Array | None


def load(settings: Settings) -> Loaded:
    source = settings["data"]
    require_count("loo", settings["loo"], 2, 10**9)
    require_count("arviz", settings["arviz"], 0, 100)
    if "noise" in source:
        if source.get("path"):
            raise InputError("data=sine is simulated, so it takes no data.path.")
        require_count("data.points", source["points"], 2, 10**8)
        require_positive("data.noise", source["noise"])
        x = np.linspace(0, 1, source["points"])
        noise = source["noise"] * generator(settings["seed"], "sine").standard_normal(len(x))
        data = observe(x, np.sin(2 * np.pi * x) + noise)
        description = f"Simulated: sin(2πx) at {len(x):,} points, plus noise of {source['noise']}"
    else:
        data, description = read_once(_read, source)
    proper = settings["prior"]["_target_"].endswith(("FixedPrecisions", "NormalGamma"))
    if len(data) < 3 and not proper:
        raise InputError(
            f"{len(data)} complete row(s) cannot tell curves apart. That takes 3, or a proper "
            "prior (prior=fixed or prior=normal_gamma)."
        )
    if settings["folds"] is not None:
        require_count("folds", settings["folds"], 2, len(data))
    wanted = None
    if source["predict"] is not None:
        wanted = new_points(data.domain, source)
    arrays = [array for array in (data.x, data.y, data.sigma, wanted) if array is not None]
    return Loaded(Problem(data, wanted), fingerprint(*arrays), description)


def _read(source: Settings) -> tuple[Observations, str]:
    return observations_from(table_from(source, table_path("mcycle")), source)


def run(data: Problem, models: Sequence[Any], settings: Settings) -> xr.Dataset:
    fits = fit_all(models, data.observations)
    results = score(
        models, fits, settings["loo"], settings["folds"], sensitivity=True, seed=settings["seed"]
    )
    # A prior that all share is a setting, so a model keeps one name as that setting is swept.
    shared = {model.prior.name if hasattr(model, "prior") else "" for model in models}
    suffix = f", {shared.pop()}" if len(shared) == 1 else ""
    return results.assign_coords(model=results.indexes["model"].str.removesuffix(suffix))


def finish(
    data: Problem, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    observed = data.observations
    results = add_differences(results.assign_attrs(rows=len(observed)))
    results = results.merge(record(observed, models), combine_attrs="override")
    if not (places := leading(results)):
        return results
    fits = fit_all([models[place] for place in places], observed)
    average = Average(results, dict(zip(results.model.values[places], fits, strict=True)))
    results = results.merge(
        residual_checks(average.best, results.observation.values),
        compat="override",
        join="exact",
        combine_attrs="override",
    )
    if observed.x.shape[1] == 1:
        results = results.assign(_curves(average, observed))
    if data.wanted is not None:
        results["new_x"] = (("new", "input"), data.wanted)
        results["prediction"] = statistics(average.predict(data.wanted), "new")
        spread = average.predict(data.wanted, noise=False).std.reshape(len(data.wanted), -1)
        results["prediction_curve_std"] = (("new", "output"), spread)
    results["best_model"] = results.model.values[best_first(results)[0]]
    with suppress(InputError):  # a Gaussian process, for one, has no weights
        results = results.assign(_coefficients(average.best))
    _save_draws(list(average.fits.items())[: settings["arviz"]], settings["seed"], folder / "arviz")
    return results


def _coefficients(fit: Any) -> dict[str, Any]:
    tables = [coefficients(part).reset_index() for part in getattr(fit, "parts", [fit])]
    columns = {"coefficient": "mean", "coefficient_std": "std", "coefficient_term": "term"}
    return {
        name: (("output", "term"), np.array([table[key].tolist() for table in tables]))
        for name, key in columns.items()
    }


def _curves(average: Average, data: Observations) -> dict[str, Any]:
    cycles = data.domain.span[0] / average.best.summary().get("period", np.inf)
    count = int(np.clip(max(len(data), 24 * cycles), *_CURVE_POINTS))
    grid = np.linspace(data.domain.low[0], data.domain.high[0], count)
    return {
        "curve_x": ("curve", grid),
        "best_curve": statistics(average.best.predict(grid, noise=False).thinned(), "curve"),
        "averaged_curve": statistics(average.predict(grid, noise=False).thinned(), "curve"),
        "averaged_prediction": statistics(average.predict(grid).thinned(), "curve"),
    }


def _save_draws(fits: list[tuple[str, Any]], seed: int, folder: Path) -> None:
    for stale in folder.glob("[0-9]*-*.nc"):
        stale.unlink()
    for place, (name, fit) in enumerate(fits, 1):
        # A long table keeps its draws of the parameters, without the groups that grow with it.
        draws = min(_ARVIZ_VALUES // (4 * fit.data.y.size), 1000)
        tree = posterior_tree(fit, draws if draws >= 100 else 1000, 4, seed, pointwise=draws >= 100)
        label = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60]
        save_netcdf(tree, folder / f"{place}-{label}.nc")
