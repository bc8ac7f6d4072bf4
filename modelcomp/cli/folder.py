"""The folder of a run: one run at a time, and no other run's results lost or mixed in."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from modelcomp.core.errors import InputError
from modelcomp.io.store import RESULTS, open_results

_PRODUCTS = (RESULTS, "report.html", "figures", "tables", "arviz", "settings")


def new_name(parent: Path, prefix: str) -> Path:
    """A folder name that no other run has, which sorts by time."""
    stamp = f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}"
    parent.mkdir(parents=True, exist_ok=True)
    try:
        (parent / stamp).mkdir()
    except FileExistsError:
        return parent / Path(tempfile.mkdtemp(prefix=f"{stamp}-", dir=parent)).name
    return parent / stamp


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The system lets go even if this one is killed."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, not a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0):
            yield
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait, or choose another.") from error


def claim(folder: Path, identities: set[str], overwrite: bool) -> bool:
    """Check that this run may write here. Returns whether other results must first move aside.

    A run may replace earlier results only if it repeats every job that they hold.
    """
    present = [name for name in _PRODUCTS if (folder / name).exists()]
    try:
        if RESULTS in present:
            earlier = json.loads(open_results(folder).attrs.get("jobs", '["unknown"]'))
            if set(earlier) <= identities:
                return False
            raise InputError(f"{folder} holds results of other data, settings or families.")
        if not present or ({*present} <= {"arviz", "settings"} and (folder / "jobs").is_dir()):
            return False
        raise InputError(f"{folder} already holds {present[0]}.")
    except InputError as error:
        if overwrite:
            return True
        raise InputError(
            f"{error} Choose another out=, or add overwrite=true to move them aside."
        ) from error


def move_aside(folder: Path) -> Path:
    """Move an earlier run's products into a new sub-folder."""
    target = new_name(folder, "replaced")
    for name in _PRODUCTS:
        if (folder / name).exists():
            (folder / name).rename(target / name)
    return target
