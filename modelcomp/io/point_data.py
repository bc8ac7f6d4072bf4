"""From the `data` settings of lines or clusters to their points, and into the results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array, fingerprint, generator
from modelcomp.core.errors import InputError
from modelcomp.io.idle import counts_rows, is_idle, left_out
from modelcomp.io.tables import Table
from modelcomp.mixtures.points import BARS, Points, as_points, faulty_bars
from modelcomp.shapes.outlines import Outlines

_SAMPLES = (100, 500)


@dataclass(frozen=True)
class PointData:
    """Points with their `rows` in the table, from 1; any known `labels`; and the `outlines` that
    they stand for, if they do."""

    points: Points
    rows: Array
    description: str
    labels: Array | None = None
    outlines: Outlines | None = None

    @property
    def fingerprint(self) -> str:
        arrays = (self.points.values, self.points.bars, self.rows, self.labels)
        return fingerprint(*(array for array in arrays if array is not None))

    def sample(self, fit: Any, seed: int) -> tuple[tuple[str, str], Array]:
        """Points drawn from `fit`, about as many as the data, as a variable of the results."""
        count = int(np.clip(len(self.points), *_SAMPLES))
        return ("sampled", "column"), fit.sample(count, generator(seed, "sample", fit.model.name))

    def variables(self) -> dict[str, Any]:
        """What the results hold of the data."""
        variables = {
            "points": (("point", "column"), self.points.values),
            "row": ("point", self.rows),
            "column_name": ("column", np.array(self.points.names)),
        }
        if self.points.bars is not None:
            variables["error_bars"] = (("point", "column"), self.points.bars[:, :2])
        return variables | ({} if self.labels is None else {"label": ("point", self.labels)})


def _named(table: Table, data: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, str]:
    return {key: table.name(data[key]) for key in keys if data.get(key) is not None}


def _frame(table: Table, names: list[str], text: list[str]) -> tuple[pd.DataFrame, Array, str]:
    """The complete rows, indexed by line; their row numbers; and one line on what was read."""
    columns = table.take(list(dict.fromkeys(names)), text)
    return columns.frame.set_axis(columns.lines), columns.rows, columns.description


def _require_distinct(table: Table, names: list[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{table.source}: Column '{repeated[0]}' is used twice.")


def plane_points(table: Table, data: Mapping[str, Any]) -> PointData:
    """The columns that `x`, `y`, `sigma_x`, `sigma_y` and `correlation` name."""
    chosen, bars = _named(table, data, ("x", "y")), _named(table, data, BARS)
    idle: list[str] = []
    if missing := [key for key in ("x", "y") if key not in chosen]:
        spare = [name for name in table.numeric_columns() if name not in (chosen | bars).values()]
        if len(spare) > len(missing):
            idle = [name for name in spare if is_idle(table, name)]
            spare = [name for name in spare if name not in idle]
        if len(spare) != len(missing):
            raise table.unchosen(missing)
        chosen |= dict(zip(missing, spare, strict=True))
    names = [chosen["x"], chosen["y"]]
    _require_distinct(table, names)
    frame, rows, description = _frame(table, [*names, *bars.values()], [])
    if dates := [name for name in bars.values() if frame[name].dtype.kind != "f"]:
        raise InputError(f"{table.source}: Error bars are numbers, unlike '{dates[0]}'.")
    if bars.keys() - {"correlation"}:
        given = [frame[bars[key]] if key in bars else np.zeros(len(frame)) for key in BARS]
        if fault := faulty_bars(np.column_stack(given)):
            raise InputError(f"{table.source}: {fault[0]} on line {frame.index[fault[1]]}.")
    points = as_points(frame[names], **{key: frame[name] for key, name in bars.items()})
    return PointData(points, rows, description + left_out(idle))


def table_points(table: Table, data: Mapping[str, Any]) -> PointData:
    """The columns that `columns`, `x` and `y` name, or else all numeric ones, with any `label`."""
    label = list(_named(table, data, ("label",)).values())
    keys = [data[key] for key in ("columns", "x", "y") if data.get(key) is not None]
    names, note = table.names(keys), ""
    if not keys:
        numeric = [name for name in table.numeric_columns() if name not in label]
        idle = [name for name in numeric if is_idle(table, name) or counts_rows(table, name)]
        if not (names := [name for name in numeric if name not in idle] or numeric):
            raise InputError(f"{table.source}: There are no numeric columns to cluster.")
        note = left_out([name for name in idle if name not in names])
    _require_distinct(table, names + label)
    frame, rows, description = _frame(table, names, label)
    labels = frame[label[0]].to_numpy(str) if label else None
    return PointData(as_points(frame[names]), rows, description + note, labels)
