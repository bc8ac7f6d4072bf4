"""One module for each `experiment=`, with the functions that `Experiment` lists."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import xarray as xr

Settings = dict[str, Any]


@dataclass(frozen=True)
class Loaded:
    """An experiment's data, the fingerprint of all that was read, and one line on what it was."""

    data: Any
    fingerprint: str
    description: str


def as_list(value: Any) -> list[Any]:
    """A setting that may be a list, one value or null."""
    return value if isinstance(value, list) else [] if value is None else [value]


def read_once(reader: Callable[[Settings], Any], data: Settings) -> Any:
    """`reader(data)`, kept while a sweep loads one setting after another from the same files."""
    return _read(reader, json.dumps(data))


@lru_cache(maxsize=1)
def _read(reader: Callable[[Settings], Any], data: str) -> Any:
    return reader(json.loads(data))


forget_reading = _read.cache_clear


class Experiment(Protocol):
    """What a sweep asks of an experiment's module. `settings` is the resolved config."""

    def load(self, settings: Settings) -> Loaded:
        """Read and check the data and the settings. Called before any long work."""

    def run(self, data: Any, models: Sequence[Any], settings: Settings) -> xr.Dataset:
        """One job: a dataset over the models of one family."""

    def finish(
        self,
        data: Any,
        results: xr.Dataset,
        models: Sequence[Any],
        settings: Settings,
        folder: Path,
    ) -> xr.Dataset:
        """Add what needs the whole comparison, for one value of each swept setting.

        `results` is ranked, and its rows match `models`; some may have failed, but not all.
        Further files go under `folder`. Whatever can change with a setting belongs in a variable,
        since attributes are kept from the first setting alone.
        """
