"""Prediction with all models at once, each weighted by its posterior probability."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.compare import as_fits, score
from modelcomp.comparison.table import ModelPrior, best_first
from modelcomp.core.errors import InputError
from modelcomp.regression.predictive import Predictive

NEGLIGIBLE_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Average:
    """The `fits` that carry any probability, by name and most probable first, and the `results`."""

    results: xr.Dataset
    fits: dict[str, Any]

    @property
    def best(self) -> Any:
        """The fit with the highest evidence."""
        names = self.results.model.values[best_first(self.results)]
        return next(self.fits[name] for name in names if name in self.fits)

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        """The mixture Σ p(model | data) p(y | x, model, data). Arguments are as for one fit."""
        shares = self.results.posterior_probability.sel(model=list(self.fits)).values
        if len(self.fits) == 1 or not shares.any():
            return self.best.predict(x, sigma, noise)
        fits = itertools.compress(self.fits.values(), shares)
        parts = [fit.predict(x, sigma, noise) for fit in fits]
        return Predictive.mix(parts, shares[shares > 0] / shares.sum())

    def __repr__(self) -> str:
        shares = self.results.posterior_probability.to_series()
        lines = [f"  {shares[name]:.3f}  {name}" for name in list(self.fits)[:5]]
        return "\n".join([f"Average of {len(self.fits)} models, led by", *lines])


def statistics(predictive: Predictive, dimension: str) -> xr.DataArray:
    """The mean, deviation and 90% interval as results hold them: (statistic, dimension, output)."""
    values = np.array([predictive.mean, predictive.std, *predictive.interval(0.9)])
    return xr.DataArray(
        values.reshape(4, predictive.size, -1),
        {"statistic": ["mean", "std", "5%", "95%"]},
        ("statistic", dimension, "output"),
    )


def leading(results: xr.Dataset) -> list[int]:
    """The places of the models that carry any probability, most probable first."""
    shares = results.posterior_probability.values
    return [
        int(i) for i in np.argsort(-shares, kind="stable") if shares[i] > NEGLIGIBLE_PROBABILITY
    ]


def average(
    models: Iterable[Any], *data: Any, model_prior: ModelPrior = "family", **options: Any
) -> Average:
    """Average regressions. Takes models and data, or fits, as `compare` does."""
    models, fits = as_fits(models, *data, **options)
    results = score(models, fits, model_prior=model_prior)
    if not (places := leading(results)):
        raise InputError(f"None of these models has an evidence. {results.failure.values[0]}")
    return Average(results, {str(results.model.values[i]): fits[i] for i in places})
