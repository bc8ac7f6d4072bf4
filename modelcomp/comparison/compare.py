"""Fit several models to the same data, and compare them."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.table import MAX_MODELS, ModelPrior, Row, assemble, attempt, probabilities
from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import InputError, require_count

SCALES = np.logspace(-2, 2, 17)


def fit_all(models: Sequence[Any], *data: Any, **options: Any) -> list[Any]:
    """Each model's fit, or the exception that it raised.

    A class may offer `prepare(*data)`, to check the data once for all its models, and
    `fit_many(models, prepared)`, to share work between them.
    """
    classes = defaultdict(list)
    for place, model in enumerate(models):
        if not hasattr(model, "fit"):
            raise InputError(f"{model!r} is not a model. A basis goes inside Regression(...).")
        classes[type(model)].append(place)
    prepared: dict[Any, Any] = {}
    fits: dict[int, Any] = {}
    for kind, places in classes.items():
        arguments, named = data, options
        if prepare := getattr(kind, "prepare", None):
            if prepare not in prepared:
                prepared[prepare] = prepare(*data, **options)
            arguments, named = (prepared[prepare],), {}
        if hasattr(kind, "fit_many"):
            # If one model raises, the loop below finds which.
            with contextlib.suppress(Exception):
                together = kind.fit_many([models[place] for place in places], *arguments, **named)
                fits.update(zip(places, together, strict=True))
        for place in (place for place in places if place not in fits):
            try:
                fits[place] = models[place].fit(*arguments, **named)
            except Exception as error:
                fits[place] = error
    return [fits[place] for place in range(len(models))]


def compare(
    models: Iterable[Any],
    *data: Any,
    loo: bool | int = False,
    folds: int | None = None,
    sensitivity: bool = False,
    model_prior: ModelPrior = "family",
    seed: int = 0,
    **options: Any,
) -> xr.Dataset:
    """Evidences, Bayes factors and probabilities, over the dimension `model` in the order given.

    `data` and `options` (such as `sigma=`) go to each model's `fit`; with no data, `models` are
    fits. For regressions, `loo` adds leave-one-out scores (a number estimates them from that many
    rows), `folds` K-fold scores, and `sensitivity` the evidence at each `prior_scale`.
    `loo` is always on if a model has no evidence. `model_prior` is as in `rank`. A model that
    cannot be fitted is listed under `failure`.
    """
    models, fits = as_fits(models, *data, **options)
    loo = loo or any(hasattr(fit, "loo") and fit.evidence is None for fit in fits)
    results = score(models, fits, loo, folds, sensitivity, model_prior, seed)
    if all(isinstance(fit, Exception) for fit in fits):
        raise fits[0]
    return add_differences(results) if loo or sensitivity else results


def as_fits(models: Iterable[Any], *data: Any, **options: Any) -> tuple[list[Any], list[Any]]:
    """Models and their fits, from models and data or from fits alone."""
    models = [models] if hasattr(models, "fit") else list(models)
    require_count("The number of models", len(models), 1, MAX_MODELS)
    if data or options:
        return models, fit_all(models, *data, **options)
    if not all(hasattr(fit, "evidence") for fit in models):
        raise InputError("Give the data to fit these models to, or give fits.")
    return [fit.model for fit in models], models


def score(
    models: Sequence[Any],
    fits: Sequence[Any],
    loo: bool | int = False,
    folds: int | None = None,
    sensitivity: bool = False,
    model_prior: ModelPrior = "family",
    seed: int = 0,
) -> xr.Dataset:
    """The table of `compare`, without what depends on the other models' scores."""
    data = next((fit.data for fit in fits if hasattr(fit, "loo")), None)
    if data is None and (loo or folds) and not all(isinstance(fit, Exception) for fit in fits):
        raise InputError("Cross-validation is offered for models of y given x.")
    rows = None if data is None or not loo else held_out_rows(len(data), loo, seed)
    if data is not None and folds is not None:
        require_count("folds", folds, 2, len(data))

    def measure(fit: Any) -> Row:
        if isinstance(fit, Exception):
            raise fit
        values: dict[str, Any] = fit.summary()
        if rows is not None:
            held, share = fit.loo(rows), len(fit.data) / len(rows)
            values |= {
                "elpd_loo": held.elpd * share,
                "elpd_loo_se": held.elpd_se * share,
                "loo_rms": held.rms,
                "loo_log_density": ("observation", held.log_density),
            }
        if folds:
            held = fit.k_fold(folds, seed)
            values |= {"elpd_k_fold": held.elpd, "k_fold_rms": held.rms}
        if sensitivity and fit.evidence:
            values["scaled_log_evidence"] = ("prior_scale", fit.sensitivity(SCALES))
        return Row(fit.evidence, values)

    results = assemble(models, [attempt(measure, fit) for fit in fits], model_prior)
    if "observation" in results.dims:
        results["observation"] = rows
    if "prior_scale" in results.dims:
        results["prior_scale"] = SCALES
    if data is not None:
        results.attrs = {"rows": len(data), "rows_dropped": data.dropped}
    return results


def held_out_rows(size: int, loo: bool | int, seed: int) -> Array:
    """All rows, or `loo` of them drawn at random: the same for every model."""
    if loo is True or loo >= size:
        return np.arange(size)
    require_count("loo", loo, 2, size)
    return np.sort(generator(seed, "loo").choice(size, loo, replace=False))


def add_differences(results: xr.Dataset) -> xr.Dataset:
    """Add LOO differences from the best, with paired errors, and probabilities by prior scale."""
    added: dict[str, Any] = {}
    if "elpd_loo" in results and results.elpd_loo.notnull().any():
        elpd, pointwise = results.elpd_loo.values, results.loo_log_density.values
        best = np.nanargmax(elpd)
        spread = (pointwise - pointwise[best]).std(axis=1)
        added["elpd_difference"] = ("model", elpd - elpd[best])
        added["elpd_difference_se"] = ("model", spread * results.rows / pointwise.shape[1] ** 0.5)
    if "scaled_log_evidence" in results:
        scaled = probabilities(results.scaled_log_evidence.values, results.prior_probability.values)
        added["scaled_probability"] = (("model", "prior_scale"), scaled)
    return results.assign(added)
