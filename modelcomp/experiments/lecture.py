"""`experiment=lecture`: the lecture's demonstrations, as a tutorial."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.compare import add_differences, fit_all, score
from modelcomp.core.arrays import Array, fingerprint, generator
from modelcomp.core.errors import require_count
from modelcomp.experiments import Loaded, Settings
from modelcomp.experiments import demonstrations as shown

AXES = {
    "designs": ("basis", "grid", "column"),
    "few_points": ("coordinate", "few_point"),
    "least_squares": ("degree", "grid"),
    "least_squares_rms": ("sample", "degree"),
    "penalties": ("penalty",),
    "paths": ("penalty_kind", "penalty", "bump"),
    "line_points": ("coordinate", "line_point"),
    "means": ("line_seen", "weight"),
    "covariances": ("line_seen", "weight", "other_weight"),
    "lines": ("line_seen", "line", "end"),
    "band_points": ("coordinate", "band_point"),
    "bands": ("band_seen", "moment", "grid"),
    "band_draws": ("band_seen", "band_draw", "grid"),
    "kernels": ("kernel_basis", "grid", "other_grid"),
    "recovered": ("points", "true_degree", "chosen_degree"),
    "shape_errors": ("shape_model", "scoring", "estimate"),
}
_LABELS: dict[str, Any] = {
    "grid": shown.grid,
    "basis": ["polynomial", "gaussian", "sigmoid", "fourier"],
    "sample": ["training points", "new points"],
    "penalty_kind": ["ridge", "lasso"],
    "line_seen": [0, 1, 2, 20],
    "band_seen": [1, 2, 4, 25],
    "kernel_basis": ["polynomial", "gaussian", "sigmoid"],
    "points": [10, 200],
    "shape_model": ["1: isotropic", "2: full covariance", "3: linear interpolation"],
    "scoring": ["whole outline aligned first", "hidden points kept hidden"],
}
_DEMONSTRATIONS: tuple[Callable[..., shown.Arrays], ...] = (
    shown.basis_functions,
    shown.over_fitting,
    shown.ridge_against_lasso,
    shown.learning_a_line,
    shown.predictive_band,
    shown.equivalent_kernels,
    shown.recovery,
    shown.completing_animals,
)


def load(settings: Settings) -> Loaded:
    require_count("repeats", settings["repeats"], 1, 100_000)
    x = np.linspace(0, 1, 25)
    y = shown.sine(x, generator(settings["seed"], "sine"))
    return Loaded((x, y), fingerprint(x, y), "Simulated data, and the shipped animals")


def run(data: tuple[Array, Array], models: Sequence[Any], settings: Settings) -> xr.Dataset:
    return score(models, fit_all(models, *data), loo=True)


def finish(
    data: Any, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    arrays: shown.Arrays = {}
    code = {"start": _start()}
    for show in _DEMONSTRATIONS:
        options = {"repeats": settings["repeats"]} if show is shown.recovery else {}
        arrays |= show(generator(settings["seed"], show.__name__), **options)
        code[show.__name__] = "".join(f"{k} = {v}\n" for k, v in options.items()) + _body(show)
    variables = {name: (AXES[name], np.array(values)) for name, values in arrays.items()}
    variables["code"] = (("demonstration",), np.array(list(code.values())))
    labels = _LABELS | {"demonstration": list(code)}
    return add_differences(results).assign(variables).assign_coords(labels)


def _body(function: Callable[..., Any]) -> str:
    """A demonstration without its first and last lines."""
    return textwrap.dedent("".join(inspect.getsourcelines(function)[0][1:-1])).rstrip()


def _start() -> str:
    return (
        "import numpy as np\nimport modelcomp as mc\n\nrng = np.random.default_rng(0)\n"
        f"grid = np.linspace(0, 1, {len(shown.grid)})\n\ndef sine(x, rng, noise=0.3):\n"
        + inspect.getsourcelines(shown.sine)[0][-1].rstrip()
    )
