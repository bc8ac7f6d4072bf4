"""What all sweeps share: start-up, storing, drawing, resuming and more workers."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import xarray as xr
from harness import BARE_IMPORT, Case, Command, script

import modelcomp as mc
from modelcomp.io.store import save_results


def cases() -> Iterator[Case]:
    yield Case("command: --help", script("sweep", "--help"), "bare import", BARE_IMPORT)
    yield Case(
        "import, up to a first regression",
        Command(("-c", "import modelcomp as mc; mc.Regression, mc.Polynomial")),
        "importing BayesianRidge",
        Command(("-c", "from sklearn.linear_model import BayesianRidge")),
    )
    yield Case(
        "command: the lecture", script("sweep", "experiment=lecture"), "bare import", BARE_IMPORT
    )
    with tempfile.TemporaryDirectory() as folder:
        run = script("sweep", "-m", f"out={folder}")
        run()
        fresh = script("sweep", "-m")
        yield Case("command: the shape sweep, resumed", run, "the same, afresh", fresh)
        yield Case(
            "command: its report alone", script("report", folder), "bare import", BARE_IMPORT
        )
        results, copy = mc.open_results(folder), Path(folder) / "copy.nc"
        yield Case(
            "storing its results, atomically",
            partial(save_results, results, copy),
            "to_netcdf",
            partial(results.to_netcdf, copy),
        )
        yield Case(
            "opening them",
            partial(mc.open_results, copy),
            "load_dataset",
            partial(xr.load_dataset, copy),
        )
    long = ("-m", "seed=range(0,10)")
    yield Case(
        "command: ten seeds of the shape sweep, two workers",
        script("sweep", *long, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"),
        "one worker",
        script("sweep", *long),
        1.6,
    )
