"""A sweep from its plan to its stored results."""

import itertools
import json
import platform
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import xarray as xr
from tqdm import tqdm

from modelcomp.cli import folder as folders
from modelcomp.cli.jobs import Task, build_models, code_version, digest, experiment_of, launch
from modelcomp.cli.plan import Plan
from modelcomp.cli.report import publish
from modelcomp.comparison.joining import join_families, join_settings
from modelcomp.comparison.table import MAX_MODELS, fitted, rank, reasons_of
from modelcomp.core.errors import InputError, reason, unknown
from modelcomp.experiments import forget_reading
from modelcomp.io.store import RESULTS, save_results

_LIBRARIES = ("modelcomp", "numpy", "scipy", "pandas", "xarray", "hydra-core", "matplotlib")


def sweep(plan: Plan, command: str, config_dir: Path | None) -> int:
    """Run `plan`, store it and report it. Returns the exit status."""
    first = plan.jobs[0][0]
    if (count := sum(len(job.models) for jobs in plan.jobs for job in jobs)) > MAX_MODELS:
        raise InputError(f"This sweep has {count:,} models; the limit is {MAX_MODELS:,}.")
    allowed = getattr(experiment_of(first.settings), "MODEL_PRIORS", ("family", "uniform"))
    for jobs in plan.jobs:
        if (prior := jobs[0].settings["model_prior"]) not in allowed:
            raise unknown("model_prior", str(prior), allowed)
    models = [[build_models(job) for job in jobs] for jobs in plan.jobs]
    forget_reading()
    loaded = [experiment_of(first.settings).load(jobs[0].settings) for jobs in plan.jobs]
    for description in dict.fromkeys(data.description for data in loaded):
        print(description)

    if plan.out:
        folder = Path(plan.out).expanduser()
    else:
        folder = folders.new_name(Path("outputs"), first.settings["experiment"])
    groups = []
    for jobs, data, families in zip(plan.jobs, loaded, models, strict=True):
        identities = [digest(asdict(job), data.fingerprint) for job in jobs]
        groups.append(
            [
                Task(
                    job, data, built, key, folder / "jobs" / f"{digest(key, code_version(job))}.nc"
                )
                for job, built, key in zip(jobs, families, identities, strict=True)
            ]
        )
    tasks = [task for group in groups for task in group]

    with folders.locked(folder):
        replace = folders.claim(folder, {task.identity for task in tasks}, plan.overwrite)
        try:
            parts = _compute(tasks, plan.launcher, config_dir)
        except (KeyboardInterrupt, OSError):
            print(f"\nTo resume, repeat the command with out={folder}", file=sys.stderr)
            raise
        if not any(fitted(part).any() for part in parts.values()):
            reasons = dict.fromkeys(str(reasons_of(part)[0]) for part in parts.values())
            raise InputError(f"No model could be fitted: {' '.join(reasons)}")
        if replace:
            print(f"Moved the earlier results to {folders.move_aside(folder)}")
        points = itertools.product(*plan.axes.values())
        finished = [
            _finish(group, parts, folder, dict(zip(plan.axes, point, strict=True)))
            for group, point in zip(groups, points, strict=True)
        ]
        results = join_settings(finished, plan.axes).assign_attrs(_provenance(plan, tasks, command))
        done = [task.identity for task in tasks if (parts[task.file].failure == "").any()]
        save_results(results.assign_attrs(jobs=json.dumps(done)), folder / RESULTS)
        publish(folder)
    return int((results.failure != "").any())


def _compute(tasks: list[Task], launcher: list[str], config_dir: Path | None) -> dict:
    """Every task's dataset, by file. A stored one is reused unless it holds a failure."""
    parts = {task.file: task.stored() for task in tasks}
    pending = [t for t in tasks if (p := parts[t.file]) is None or (p.failure != "").any()]
    if len(pending) < len(tasks):
        print(f"Reusing {len(tasks) - len(pending)} of {len(tasks)} jobs.")
    lost = "The job left no result."
    if launcher and pending:
        print(f"Launching {len(pending)} jobs.")
        try:
            launch(pending, launcher, config_dir)
        except Exception as error:  # a worker died, or the launcher's settings are wrong
            lost = f"The job left no result. {reason(error)[:300]}"
    elif pending:
        layout = "{n}/{total} jobs |{bar:20}| {elapsed} {desc}"
        with tqdm(total=len(pending), bar_format=layout, leave=False, disable=None) as progress:
            for number, task in enumerate(pending, 1):
                progress.set_description_str(task.job.family)
                if progress.disable:  # a log file gets plain lines
                    print(f"Job {number} of {len(pending)}: {task.job.family}", flush=True)
                task.run()
                progress.update()
    for task in pending:
        stored = task.stored()
        parts[task.file] = task.failed(lost) if stored is None else stored
    return parts


def _finish(tasks: list[Task], parts: dict, folder: Path, point: dict) -> xr.Dataset:
    """Rank the families of one setting together, and let the experiment complete the picture."""
    first = tasks[0]
    named = [
        parts[task.file]
        .assign_coords(family=("model", [task.job.family] * len(task.models)))
        .assign(grid_limit=("model", task.job.limits))
        for task in tasks
    ]
    # An experiment with model priors of its own applies them in `finish`.
    by_family = first.job.settings["model_prior"] == "family"
    results = rank(join_families(named), "family" if by_family else "uniform")
    if not fitted(results).any():
        return results
    models = [model for task in tasks for model in task.models]
    if point:
        label = ",".join(f"{key}={value}" for key, value in point.items()).replace("/", "_")
        folder = folder / "settings" / label
    return experiment_of(first.job.settings).finish(
        first.loaded.data, results, models, first.job.settings, folder
    )


def _provenance(plan: Plan, tasks: list[Task], command: str) -> dict[str, str]:
    first = plan.jobs[0]
    families = {job.family: job.models for job in first}
    versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
    return {
        "experiment": first[0].settings["experiment"],
        "command": command,
        "config": json.dumps(first[0].settings | {"family": families, "swept": plan.axes}),
        "versions": json.dumps(versions),
        "data_fingerprint": " ".join(dict.fromkeys(task.loaded.fingerprint for task in tasks)),
        "data_description": tasks[0].loaded.description,
        "created": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    }
