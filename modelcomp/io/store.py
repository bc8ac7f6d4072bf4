"""Results on disk: written whole or not at all, and read only if their format is known."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xarray as xr

from modelcomp.core.errors import InputError

FORMAT_VERSION = 1
RESULTS = "results.nc"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` only once the writing has succeeded.

    A reader that holds the old file open keeps the old contents.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_text(text: str, path: Path) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def save_netcdf(data: xr.Dataset | xr.DataTree, path: Path) -> None:
    """Write netCDF atomically."""
    with replacing(path) as draft:
        try:
            data.to_netcdf(draft, engine="netcdf4")
        except RuntimeError as error:  # how HDF5 reports a full disk
            raise OSError(f"Could not write {path} ({error}). Is the disk full?") from error


def save_results(results: xr.Dataset, path: Path) -> None:
    """Write a dataset, marked with the format version."""
    save_netcdf(results.drop_encoding().assign_attrs(format_version=FORMAT_VERSION), path)


def open_results(path: str | os.PathLike[str]) -> xr.Dataset:
    """Load a run's folder, or its `results.nc`, into memory."""
    file = Path(path).expanduser()
    if file.is_dir():
        file = file / RESULTS
    if not file.is_file():
        raise InputError(f"There are no results at {file}.")
    try:
        results = xr.load_dataset(file, engine="netcdf4")
    except (OSError, ValueError) as error:
        raise InputError(f"{file} is not a netCDF file, or is damaged.") from error
    version = results.attrs.get("format_version")
    if version is None:
        raise InputError(f"{file} was not written by modelcomp: it has no format_version.")
    if int(version) > FORMAT_VERSION:
        raise InputError(
            f"{file} has format_version {version}, and this modelcomp reads up to "
            f"{FORMAT_VERSION}. Upgrade modelcomp to open it."
        )
    return results
