"""Outlines in tables: one XY file for each, a long table of many, or one outline in each row."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.io.files import require_within
from modelcomp.io.formats.curve import Curve, Options, split_at_gaps, to_complex
from modelcomp.io.tables import Table, table_from

_SPECIMENS = ("specimen", "specimen_id", "individual")
_IDS = ("id", "outline", "outline_id", "shape", "shape_id", "name", *_SPECIMENS, "file", "image")
_LABELS = ("label", "class", "kind", "species", "category", "taxon")
_ORDERS = ("point", "order", "vertex", "landmark")


def read(path: Path, options: Options) -> Iterator[Curve]:
    table = table_from(vars(options) | {"path": path})
    if options.x is None and not table.find("x") and table.find("x3") and table.find("y3"):
        return _one_in_each_row(table, path, options)
    return _one_point_in_each_row(table, path, options)


def _column(table: Table, chosen: str | int | None, usual: tuple[str, ...]) -> str | None:
    return table.find(*usual) if chosen is None else table.name(chosen)


def _words(table: Table, name: str | None) -> Array:
    return (
        np.full(len(table.frame), None)
        if name is None
        else table.text(name).to_numpy(na_value=None)
    )


def _coordinate(table: Table, name: str) -> Array:
    values = table.values(name).to_numpy()
    if values.dtype.kind != "f":
        raise InputError(f"Column '{name}' holds dates, not coordinates.")
    return values


def _axes(table: Table, options: Options) -> list[str]:
    """The columns of x and y: those chosen, those called so, or the only two that can be."""
    found = []
    for axis, chosen in (("x", options.x), ("y", options.y)):
        pattern = rf"{axis}([\s_.(\[-].*|coord\w*|pos\w*)?|.*[\s_.]{axis}"
        alike = [name for name in table.columns if re.fullmatch(pattern, name, re.IGNORECASE)]
        found.append(_column(table, chosen, (axis, *alike) if len(alike) == 1 else (axis,)))
    if found[0] and found[1]:
        return [found[0], found[1]]
    numeric = table.columns if len(table.columns) == 2 else table.numeric_columns()
    if len(numeric) == 2 and not any(found):
        return numeric
    raise InputError(
        f"It is unclear which of the columns {', '.join(table.columns[:20])} are the coordinates. "
        "Set data.x and data.y, and data.id if there are several outlines."
    )


def _ids(table: Table, options: Options, axes: list[str]) -> list[str]:
    """The columns that tell the outlines apart."""
    if options.id is not None:
        return table.names(options.id)
    if found := table.find(*_IDS):
        # A column that differs on every row counts points.
        return [] if len(table.frame) > 2 and table.frame[found].is_unique else [found]
    if len(table.columns) == len(axes):
        return []
    # modelcomp-complete marks the points that it added as "completed".
    usual = (table.find(*names) for names in (_LABELS, _ORDERS, ["completed"]))
    known = (*axes, *usual, options.label, options.group)
    for name in table.columns:
        if name not in known and 1 < table.frame[name].nunique() <= len(table.frame) / 3:
            raise InputError(
                f"Column '{name}' may tell outlines apart. Set data.id to it if so, "
                "or data.id=[] if the file holds one outline."
            )
    return []


def _group(table: Table, options: Options, ids: list[str]) -> str | None:
    if options.group in ("file", "label") and not table.find(options.group):
        return None
    name = _column(table, options.group, _SPECIMENS)
    return None if options.group is None and [name] == ids else name


def _one_point_in_each_row(table: Table, path: Path, options: Options) -> Iterator[Curve]:
    axes = _axes(table, options)
    points = to_complex(*(_coordinate(table, name) for name in axes))
    ids = _ids(table, options, axes)
    label, group = _column(table, options.label, _LABELS), _group(table, options, ids)
    lines = table.frame.index.to_numpy()
    # An id is often written only on an outline's first row, or starts again in each class.
    tags = {name: table.text(name).ffill() for name in (group, label, *ids) if name is not None}
    for name in ids:
        if len(nameless := lines[tags[name].isna() & ~np.isnan(points)]):
            raise InputError(f"Line {nameless[0]} has no value in column '{name}'.")
    codes = np.zeros(len(points), int)
    if tags:
        keys = pd.DataFrame(tags).reset_index(drop=True)
        if label and ids:
            _require_steady_labels(keys, ids, label, lines)
        codes = keys.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    require_within("outlines", codes.max() + 1)
    order = table.find(*_ORDERS)
    ranks = _coordinate(table, order) if order and order in table.numeric_columns() else None
    after_blank = np.diff(lines, prepend=lines[0]) > 1
    if after_blank[1:].all():  # double spacing
        after_blank[:] = False
    words = {name: column.to_numpy(na_value=None) for name, column in tags.items()}
    sizes = np.bincount(codes)
    for rows in np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1]):
        tag = {name: column[rows[0]] for name, column in words.items()}
        if any(tag[key] is None for key in ids):
            continue
        name = " ".join(tag[key] for key in ids) or path.stem
        if ranks is not None:
            rows = rows[np.argsort(ranks[rows], kind="stable")]
            repeats = np.flatnonzero(np.diff(ranks[rows]) == 0)
            apart = repeats[points[rows[repeats]] != points[rows[repeats + 1]]]
        else:
            # Long runs far apart are two outlines with one id; short ones are interleaved.
            apart = np.flatnonzero(np.diff(rows) > 1)
            apart = apart if 3 * (len(apart) + 1) <= len(rows) else apart[:0]
        if len(apart):
            raise InputError(
                f"Outline '{name}' starts again on line {lines[rows[apart[0] + 1]]}. If that is "
                "another outline, name the columns that tell them apart, as in data.id=[id,side]."
            )
        pieces = split_at_gaps(points[rows], after_blank[rows])
        note = "points with a missing coordinate" if np.isnan(points[rows]).any() else None
        yield Curve(name, path, pieces, tag.get(label or ""), tag.get(group or ""), note=note)


def _require_steady_labels(keys: pd.DataFrame, ids: list[str], label: str, lines: Array) -> None:
    """Ids may start again in each class. A label for a point or two of an id is a slip."""
    sizes = keys.groupby(list(keys))[label].transform("size")
    slips = (sizes < 3) & (keys.groupby(ids)[label].transform("size") > sizes)
    if slips.any():
        row = slips.argmax()
        raise InputError(
            f"Line {lines[row]} is labelled '{keys[label][row]}', unlike the rest of its outline."
        )


def _one_in_each_row(table: Table, path: Path, options: Options) -> Iterator[Curve]:
    """Columns x1, y1, x2, y2, ..."""
    numbers = sorted(
        (name[1:] for name in table.columns if re.fullmatch(r"[xX]\d+", name)), key=int
    )
    x, y = (np.stack([_coordinate(table, axis + k) for k in numbers], axis=1) for axis in "xy")
    ids = _ids(table, options, []) if options.id is not None else [table.find(*_IDS)]
    names = zip(*(_words(table, name) for name in ids or [None]), strict=True)
    labels = _words(table, _column(table, options.label, _LABELS))
    groups = _words(table, _group(table, options, [name for name in ids if name]))
    for i, (points, words) in enumerate(zip(to_complex(x, y), names, strict=True)):
        name = " ".join(filter(None, words)) or f"{path.stem} {i + 1}"
        yield Curve(name, path, split_at_gaps(points), labels[i], groups[i])
