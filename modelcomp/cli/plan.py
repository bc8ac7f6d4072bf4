"""From a command line to the list of jobs, by way of Hydra's composition of conf/."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from modelcomp.cli.overrides import Text, parse
from modelcomp.core.errors import InputError, require_count, unknown

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout has it beside the package.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

MAX_JOBS = 10_000
MAX_FAMILY = 10_000


@dataclass(frozen=True)
class Job:
    """One family at one value of every other setting. `models` are `_target_` descriptions.

    Where the grid varies several keys, `limits` names those at which each model is the largest.
    """

    settings: dict[str, Any]
    family: str
    models: list[dict[str, Any]]
    limits: list[str]


@dataclass(frozen=True)
class Plan:
    """`jobs` has one list of families for each point of the product of `axes`."""

    axes: dict[str, list[Any]]
    jobs: list[list[Job]]
    out: str | None
    overwrite: bool
    launcher: list[str]


def make_plan(words: list[str], config_dir: Path | None = None) -> Plan:
    """Expand the command line. `config_dir` is a user's own conf/, searched first."""
    roots = (config_dir.resolve(), CONF) if config_dir else (CONF,)
    if not roots[0].is_dir():
        raise InputError(f"There is no folder {config_dir}.")
    launcher = [word for word in words if word.lstrip("+").startswith(("hydra.", "hydra/"))]
    choices = {
        key: v for key, v in parse(words).items() if not key.startswith(("hydra.", "hydra/"))
    }
    for key in ("experiment", "overwrite"):
        if len(choices.get(key, [])) > 1:
            raise InputError(f"A run takes one value of {key}.")
    try:
        first = _compose(roots, {key: values[0] for key, values in choices.items()})
        params = first.hydra.sweeper.params or {}
        defaults = parse([f"{key}={value}" for key, value in params.items()])
        choices = {key: values for key, values in defaults.items() if key not in choices} | choices
        listed = (value if isinstance(value, list) else [value] for value in choices.pop("family"))
        names = list(dict.fromkeys(map(str, itertools.chain(*listed))))
        if not names:
            raise InputError("family= names no family.")
        if (count := len(names) * math.prod(map(len, choices.values()))) > MAX_JOBS:
            raise InputError(f"This sweep has {count:,} jobs; the limit is {MAX_JOBS:,}.")
        out, overwrite = (choices.pop(key, [first[key]])[0] for key in ("out", "overwrite"))
        jobs = [
            _jobs(roots, dict(zip(choices, point, strict=True)), names)
            for point in itertools.product(*choices.values())
        ]
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(f"Bad configuration: {str(error).splitlines()[0]}") from error
    if not isinstance(overwrite, bool):
        raise InputError(f"overwrite is true or false, not {overwrite!r}.")
    axes = {key: _labels(values) for key, values in choices.items() if len(values) > 1}
    return Plan(axes, jobs, out, overwrite, launcher)


def options(roots: tuple[Path, ...], group: str) -> dict[str, Path]:
    """The YAML files of a config group, by name."""
    files = (file for root in reversed(roots) for file in (root / group).glob("[!_]*.yaml"))
    return dict(sorted({file.stem: file for file in files}.items()))


def _is_group(roots: tuple[Path, ...], key: str) -> bool:
    return key != "family" and key.isidentifier() and any((root / key).is_dir() for root in roots)


def _compose(roots: tuple[Path, ...], point: dict[str, Any]) -> DictConfig:
    groups = {key: str(value) for key, value in point.items() if _is_group(roots, key)}
    for key, name in groups.items():
        if name not in options(roots, key):
            raise unknown(key, name, options(roots, key))
    return _composed(roots, tuple(f"{key}={name}" for key, name in groups.items()))


@cache
def _composed(roots: tuple[Path, ...], overrides: tuple[str, ...]) -> DictConfig:
    """Composition costs 100 ms, so it is done once for each choice of groups, not for each job."""
    search = (
        f"hydra.searchpath={json.dumps([f'file://{r}' for r in roots[:-1]], ensure_ascii=False)}"
    )
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose("config", [*overrides, search], return_hydra_config=True)


def _jobs(roots: tuple[Path, ...], point: dict[str, Any], names: list[str]) -> list[Job]:
    composed = _compose(roots, point)
    config = OmegaConf.masked_copy(
        composed, [str(key) for key in composed if key != "hydra"]
    ).copy()
    experiment = composed.hydra.runtime.choices.experiment
    known = list(_keys(OmegaConf.to_container(config)))
    typed, grid = {}, {}
    for key, value in point.items():
        if key.startswith("family."):
            grid[key.removeprefix("family.")] = value
        elif _is_group(roots, key):
            continue
        elif key not in known:
            nested = [name for name in known if name.endswith(f".{key}")]
            raise unknown("setting", key, nested or [k for k in known if "_target_" not in k])
        elif isinstance(value, Text) or (key.startswith("data.") and isinstance(value, list)):
            typed[key] = json.loads(json.dumps(value))
        else:
            OmegaConf.update(config, key, value, merge=False)
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise InputError(f"These settings need a value: {', '.join(missing)}.")
    settings: Any = OmegaConf.to_container(config, resolve=True)
    for key, value in typed.items():
        *parents, last = key.split(".")
        holder = settings
        for parent in parents:
            holder = holder[parent]
        holder[last] = value
    for key in ("family", "out", "overwrite"):
        del settings[key]
    settings["experiment"] = experiment
    require_count("seed", settings["seed"], 0, 2**32 - 1)

    available = options(roots, f"family/{experiment}")
    for name in names:
        if name not in available:
            raise unknown(f"family of experiment={experiment}", name, available)
    specs = {name: _family(available[name]) for name in names}
    adjustable = {key for spec in specs.values() for key in spec.get("grid", {})}
    for key in grid.keys() - adjustable:
        raise unknown("setting", f"family.{key}", [f"family.{k}" for k in sorted(adjustable)])
    return [Job(settings, name, *_models(config, spec, grid)) for name, spec in specs.items()]


@cache
def _family(file: Path) -> dict[str, Any]:
    spec = OmegaConf.to_container(OmegaConf.load(file))
    if not isinstance(spec, dict) or "model" not in spec:
        raise InputError(f"{file} needs a `model:` with a `_target_`, and may have a `grid:`.")
    return {str(key): value for key, value in spec.items()}


def _models(
    config: DictConfig, spec: dict[str, Any], changes: dict[str, Any]
) -> tuple[list[Any], list[str]]:
    """Fill the blanks of a family's model from each point of its grid, and from the settings."""
    grid = {key: changes.get(key, values) for key, values in spec.get("grid", {}).items()}
    grid = {key: values if isinstance(values, list) else [values] for key, values in grid.items()}
    if not 0 < (count := math.prod(map(len, grid.values()))) <= MAX_FAMILY:
        raise InputError(f"A family holds from 1 to {MAX_FAMILY:,} models, not {count:,}.")
    scope = config.copy()
    tops = {
        key: max(values)
        for key, values in grid.items()
        if len(values) > 2 and all(type(value) is int for value in values)
    }
    models, limits = [], []
    with open_dict(scope):
        scope.model = spec["model"]
        for point in itertools.product(*grid.values()):
            chosen = dict(zip(grid, point, strict=True))
            scope.update(chosen)
            reached = [f"family.{key}" for key, top in tops.items() if chosen[key] == top]
            limits.append(" and ".join(reached) if len(tops) > 1 else "")
            holder = OmegaConf.select(scope, "model")
            models.append(OmegaConf.to_container(holder, resolve=True))
    return models, limits


def _keys(tree: Any, prefix: str = "") -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _keys(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"


def _labels(values: list[Any]) -> list[Any]:
    numeric = all(type(value) in (int, float) for value in values)
    return values if numeric else [str(value) for value in values]
