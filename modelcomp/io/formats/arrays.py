"""Outlines in MATLAB and NumPy files: complex or real, along either axis. Pickles are refused."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.io.files import parsing, require_unpacked_within, require_within
from modelcomp.io.formats.curve import Curve, Options, numbered, split_at_gaps, to_complex

_TAGS = {
    "name": ("name", "names", "id", "ids"),
    "label": ("label", "labels", "class", "classes", "kind", "species"),
    "group": ("group", "groups", "specimen", "specimens"),
}


def read(path: Path, options: Options) -> Iterator[Curve]:
    variables = _load(path)
    chosen = _choose(variables, options.variable)
    if isinstance(chosen, list):
        outlines = [outline for cell in chosen for outline in _outlines(cell, options.axis)]
    else:
        outlines = list(_outlines(chosen, options.axis))
    count = len(outlines)
    names = _tag(variables, "name", None, count)
    labels = _tag(variables, "label", options.label, count)
    groups = _tag(variables, "group", options.group, count)
    for i, points in enumerate(outlines):
        name = names[i] or numbered(path.stem, i, count)
        yield Curve(name, path, split_at_gaps(points), labels[i], groups[i])


def _load(path: Path) -> dict[str, Any]:
    suffix = path.suffix.lower()
    with parsing("a MATLAB file" if suffix == ".mat" else "a NumPy file of plain arrays"):
        if suffix == ".mat":
            return _load_matlab(path)
        require_unpacked_within(path)
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            require_within("cells", loaded.size)
            return {path.stem: np.array(loaded)}
        with loaded:
            return dict(loaded)


def _load_matlab(path: Path) -> dict[str, Any]:
    import h5py
    from pymatreader import read_mat
    from scipy.io import whosmat

    if h5py.is_hdf5(path):
        sizes: list[int] = []
        with h5py.File(path) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
    else:
        sizes = [math.prod(shape) for _, shape, _ in whosmat(path)]
    require_within("cells", sum(sizes))
    return dict(_fields(read_mat(path)))


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        elif not key.startswith("__"):
            yield prefix + key, value


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiuc" and value.size >= 3


def _could_be_outlines(value: Any) -> bool:
    if isinstance(value, list):  # a cell array
        return bool(value) and all(not isinstance(v, list) and _could_be_outlines(v) for v in value)
    if not _is_numeric(value):
        return False
    shape = value.squeeze().shape
    return len(shape) <= 2 if value.dtype.kind == "c" else len(shape) in (2, 3) and 2 in shape


def _paired(x: Any, y: Any) -> Any:
    """Separate variables of x and y as one complex variable; None if they do not match."""
    if isinstance(x, list) and isinstance(y, list) and len(x) == len(y):
        return [_paired(*pair) for pair in zip(x, y, strict=True)]
    real = all(_is_numeric(v) and v.dtype.kind != "c" for v in (x, y))
    return to_complex(x, y) if real and x.shape == y.shape else None


def _choose(variables: dict[str, Any], wanted: str | None) -> Any:
    every = dict(variables)
    for name, x in variables.items():
        if name.endswith(("x", "X")):
            partner = name[:-1] + ("y" if name[-1] == "x" else "Y")
            if (pair := _paired(x, variables.get(partner))) is not None:
                every.pop(partner, None)
                every[name] = pair
    usable = {name: value for name, value in every.items() if _could_be_outlines(value)}
    if not usable:
        held = ", ".join(
            f"{name} {getattr(v, 'shape', '')}".strip() for name, v in variables.items()
        )
        raise InputError(
            "Outlines must be a complex matrix, a real array with an axis of length 2, or "
            f"variables x and y. The file holds: {held[:300] or 'nothing'}."
        )
    if wanted is None and len(usable) > 1:
        raise InputError(
            f"Set data.variable to the one that holds the outlines: {', '.join(usable)}."
        )
    if wanted is not None and wanted not in usable:
        raise unknown("data.variable", str(wanted), usable)
    return usable[wanted or next(iter(usable))]


def _outlines(array: Array, axis: int | None) -> Array:
    """Any accepted array as complex (outlines, points)."""
    kept = [i for i, length in enumerate(array.shape) if length > 1]
    array = array.squeeze()
    if array.dtype.kind != "c":
        pair = max(i for i, length in enumerate(array.shape) if length == 2)
        array = to_complex(*np.moveaxis(array, pair, 0))
        del kept[pair]
    array = array.astype(complex, copy=False)
    if array.ndim == 1:
        return array[None]
    if axis is not None:
        require_count("data.axis", axis, 0, 8)
        if axis not in kept:
            raise InputError(f"data.axis must be {kept[0]} or {kept[1]} for this array.")
        outlines = array if axis == kept[0] else array.T
    else:
        rows, columns = _roundness(array), _roundness(array.T)
        if min(array.shape) > 2 and min(rows, columns) > 0.75 * max(rows, columns):
            raise InputError(
                f"This could be {len(array)} outlines (data.axis={kept[0]}) or "
                f"{array.shape[1]} outlines (data.axis={kept[1]}). Set one."
            )
        outlines = array if (rows, array.shape[1]) >= (columns, len(array)) else array.T
    require_within("outlines", len(outlines))
    return outlines


def _roundness(rows: Array) -> float:
    """How surely the rows go once round something.

    An outline has most of its variance in one of the harmonics ±1. A row taken across outlines
    has little there, unless it is short, so longer rows count for more.
    """
    scores = []
    for row in rows[:: len(rows) // 32 + 1]:
        row = row[np.isfinite(row)]
        if len(row) > 2 and np.any(row != row[0]):
            row = row / np.abs(row).max()
            power = np.abs(np.fft.fft(row - row[0])[1:]) ** 2
            scores.append(
                abs(power[0] - power[-1]) / max(power.sum(), 1e-300) * np.log(len(row) / 2)
            )
    return float(np.median(scores)) if scores else 0.0


def _tag(variables: dict[str, Any], kind: str, chosen: object, count: int) -> list[Any]:
    """The name, label or group of each outline, from a variable with one entry for each."""
    fitting = {}
    for name, value in variables.items():
        entries = value.ravel() if isinstance(value, np.ndarray) else value
        if isinstance(entries, list | np.ndarray) and len(entries) == count:
            fitting[name] = entries
    if chosen is not None and chosen not in (*fitting, "file", "label"):
        raise unknown(f"data.{kind}", str(chosen), fitting)
    for name, entries in fitting.items():
        if name == chosen or (chosen is None and name.split(".")[-1].lower() in _TAGS[kind]):
            return [_word(entry) for entry in entries]
    return [None] * count


def _word(entry: Any) -> str:
    if isinstance(entry, bytes):
        return entry.decode(errors="replace")
    # MATLAB stores class numbers as doubles.
    return str(entry).removesuffix(".0") if isinstance(entry, float) else str(entry).strip()
