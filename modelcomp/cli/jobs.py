"""Running jobs, here or through a Hydra launcher. Each leaves its own result on disk."""

import hashlib
import inspect
import json
import math
import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import hydra
import xarray as xr
from hydra.errors import InstantiationException
from omegaconf import DictConfig
from threadpoolctl import threadpool_limits

import modelcomp
from modelcomp.cli.plan import CONF, Job
from modelcomp.comparison.table import Row, assemble
from modelcomp.core.errors import InputError, reason
from modelcomp.experiments import Experiment, Loaded, Settings, forget_reading
from modelcomp.io.store import open_results, save_results, save_text


def experiment_of(settings: Settings) -> Experiment:
    return cast(Experiment, import_module(f"modelcomp.experiments.{settings['experiment']}"))


def build_models(job: Job) -> list[Any]:
    """The job's models, built from their descriptions."""
    try:
        return list(hydra.utils.instantiate(job.models, _convert_="all"))
    except InstantiationException as error:
        raise InputError(f"Family '{job.family}': {reason(error.__cause__ or error)}") from error


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _source(files: tuple[Path, ...]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _package_version() -> list[str]:
    files = tuple(sorted(Path(modelcomp.__file__).parent.rglob("*.py")))
    return [_source(files), version("numpy"), version("scipy")]


def _targets(description: Any) -> set[str]:
    """The names of the classes and functions that a model description refers to."""
    if isinstance(description, list):
        return {name for item in description for name in _targets(item)}
    if not isinstance(description, dict):
        return set()
    named = {description[key] for key in ("_target_", "path") if key in description}
    return named | _targets(list(description.values()))


def code_version(job: Job) -> str:
    """A digest of this package, its numerical libraries and the user's own modules in `job`."""
    modules = (sys.modules.get(str(name).rpartition(".")[0]) for name in _targets(job.models))
    files = {
        inspect.getfile(module) for module in modules if hasattr(module, "__file__") and module
    }
    return digest(_package_version(), _source(tuple(sorted(map(Path, files)))))


@dataclass(frozen=True)
class Task:
    """A job with its data and models. `identity` covers settings and data; `file`, code too."""

    job: Job
    loaded: Loaded
    models: list[Any]
    identity: str
    file: Path

    def run(self) -> None:
        """Compute and store the result. A job that raises stores the reason for each model."""
        try:
            results = experiment_of(self.job.settings).run(
                self.loaded.data, self.models, self.job.settings
            )
        except Exception as error:
            results = self.failed(reason(error))
        save_results(results, self.file)

    def failed(self, why: str) -> xr.Dataset:
        return assemble(self.models, [Row(None, {"failure": why})] * len(self.models))

    def stored(self) -> xr.Dataset | None:
        """The stored result, if there is a readable one."""
        try:
            return open_results(self.file)
        except InputError:
            return None


@lru_cache(maxsize=1)
def _load(settings: str, expected_fingerprint: str) -> Loaded:
    """A worker keeps its data from one job to the next, while they are the data expected."""
    forget_reading()
    return experiment_of(json.loads(settings)).load(json.loads(settings))


def _work(order: Path) -> None:
    """What a launched worker does: everything again from the stored order."""
    stored = json.loads(order.read_text(encoding="utf-8"))
    os.chdir(stored["folder"])
    sys.path[:] = stored["import_path"]
    job = Job(**stored["job"])
    loaded = _load(json.dumps(job.settings), stored["fingerprint"])
    task = Task(job, loaded, build_models(job), order.stem, order.with_suffix(".nc"))
    if loaded.fingerprint != stored["fingerprint"]:
        save_results(task.failed("The data changed while the sweep was running."), task.file)
        return
    with threadpool_limits(1):
        task.run()


def _batches(keys: list[str], overrides: list[str]) -> list[str]:
    """What each launched job is to do, as keys joined by dashes.

    On one machine, Hydra's cost for each job would eat much of the gain, and neighbouring tasks
    share their data. So they go in batches, which shrink for the workers to end together.
    """
    chosen = dict(word.lstrip("+").split("=", 1) for word in overrides)
    if chosen.get("hydra/launcher") != "joblib":
        return keys
    count = chosen.get("hydra.launcher.n_jobs", "")
    workers = (int(count) if count.isdecimal() else os.cpu_count()) or 1
    batches = []
    while keys:
        size = math.ceil(len(keys) / (3 * workers))
        batches.append("-".join(keys[:size]))
        keys = keys[size:]
    return batches


def launch(tasks: list[Task], overrides: list[str], config_dir: Path | None) -> None:
    """Hand `tasks` to the Hydra launcher that `overrides` choose, and wait for them."""
    from unittest import mock

    folder = tasks[0].file.parent.resolve()
    for task in tasks:
        order = {
            "job": asdict(task.job),
            "fingerprint": task.loaded.fingerprint,
            "folder": os.getcwd(),
            "import_path": sys.path,
        }
        save_text(json.dumps(order), task.file.with_suffix(".json"))

    def work(config: DictConfig) -> None:
        for key in config.job.split("-"):
            _work(folder / f"{key}.json")

    os.environ["MODELCOMP_LAUNCH_FOLDER"] = str(folder / "launcher")
    keys = ",".join(f"'{batch}'" for batch in _batches([t.file.stem for t in tasks], overrides))
    extra = ["--config-dir", str(config_dir)] if config_dir else []
    sys.argv[1:] = [*extra, "-m", *overrides, f"job={keys}"]
    # Otherwise Hydra prints a traceback and exits, and the finished jobs are never collected.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    entry: Callable[[], None] = hydra.main(str(CONF), "launch", version_base="1.3")(work)
    # Python 3.14 checks help strings, and rejects one of Hydra 1.3's, which is never shown here.
    with mock.patch("argparse.ArgumentParser._check_help", create=True):
        entry()
