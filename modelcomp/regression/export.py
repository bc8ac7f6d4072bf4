"""A fit in the forms that ArviZ 0.23 and 1.x take."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import InputError, require_count

if TYPE_CHECKING:
    from modelcomp.regression.fit import CurveFit

MAX_VALUES = 10**8  # draws times observations, 800 MB in each of two groups


def posterior_tree(
    fit: "CurveFit", draws: int, chains: int, seed: int, pointwise: bool = True
) -> xr.DataTree:
    """The usual groups, without importing ArviZ; without `pointwise`, the posterior alone.

    y is always called `y`, and its own name is an attribute.
    """
    require_count("draws", draws, 1, 10**7)
    require_count("chains", chains, 1, 1000)
    data = fit.data
    if pointwise and (count := draws * chains * data.y.size) > MAX_VALUES:
        raise InputError(
            f"{chains} chains of {draws} draws at {data.y.size:,} observations are {count:,} "
            f"values; the limit is {MAX_VALUES:,}. Ask for fewer draws."
        )
    rng = generator(seed, "arviz", fit.model.name)
    sample = fit.draw(draws * chains, rng)
    place = ("observation",) if data.single else ("observation", "output")
    labels = {"observation": np.arange(len(data))} | (
        {} if data.single else {"output": list(data.outputs)}
    )

    def sampled(values: dict[str, tuple[tuple[str, ...], Array]]) -> xr.Dataset:
        group = xr.Dataset(
            {
                name: (("chain", "draw", *dims), array.reshape(chains, draws, *array.shape[1:]))
                for name, (dims, array) in values.items()
            }
        )
        return group.assign_coords(
            {d: labels.get(str(d), np.arange(n)) for d, n in group.sizes.items()}
        )

    parameters = {
        name: ((f"{name}_index",)[: values.ndim - 1], values)
        for name, values in sample.parameters.items()
    }
    if np.ptp(sample.noise, axis=0).any():
        parameters["noise"] = (place[1:], sample.noise)
    posterior = sampled(parameters).assign_attrs(
        model=fit.model.name, inference_library="modelcomp"
    )
    if not pointwise:
        return xr.DataTree.from_dict({"posterior": posterior})
    y = data.y[:, 0] if data.single else data.y
    log_likelihood, replicated = fit.replicate(sample, rng)
    groups = {
        "posterior": posterior,
        "log_likelihood": sampled({"y": (place, log_likelihood)}),
        "posterior_predictive": sampled({"y": (place, replicated)}),
        "observed_data": xr.Dataset(
            {"y": (place, y, {"long_name": ", ".join(data.outputs)})}, labels
        ),
        "constant_data": xr.Dataset(
            {"x": (("observation", "input"), data.x)},
            {"observation": labels["observation"], "input": list(data.domain.names)},
        ),
    }
    return xr.DataTree.from_dict(groups)


def to_arviz(tree: xr.DataTree) -> Any:
    """ArviZ 1.x works on the tree itself; 0.23 needs its own container."""
    import arviz as az

    return az.from_datatree(tree) if az.__version__.startswith("0.") else tree


def elpd_data(fit: "CurveFit") -> Any:
    """The fit's own leave-one-out densities. No importance sampling was used, so there is no k."""
    import arviz as az

    held = fit.loo()
    data = fit.data
    within = fit.predict(data.x, data.sigma).log_density(data.y).sum()
    pointwise = xr.DataArray(held.log_density, {"observation": np.arange(len(data))})
    shared = {
        "se": held.elpd_se,
        "n_samples": 1,
        "n_data_points": len(data),
        "warning": False,
        "scale": "log",
        "good_k": 0.7,
    }
    if az.__version__.startswith("0."):
        named = {"elpd_loo": held.elpd, "se": held.elpd_se, "p_loo": within - held.elpd}
        values = named | shared | {"loo_i": pointwise}
        return az.ELPDData(list(values.values()), list(values))
    from arviz_stats.utils import ELPDDataLOO

    return ELPDDataLOO(
        elpd=held.elpd,
        p=within - held.elpd,
        elpd_i=pointwise,
        **shared,
    )
