"""Drawing outlines, and the contact sheet of what was read.

A figure is one set of axes with the outlines laid out in unit cells, which draws far faster than a
grid of axes.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.report import style
from modelcomp.report.page import Plot, Section, Table

NAMED = 60  # a larger contact sheet has no room for names
_SIDES = {"train": style.BLUE, "test": style.ORANGE, "unused": style.GREY}


def sheet_columns(count: int) -> int:
    """How many outlines a row of the contact sheet holds."""
    return math.ceil(math.sqrt(1.6 * count))


@style.styled
def outline_sheet(
    points: Array, names: Sequence[str], colours: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Outlines (n, D), complex, in reading order: with their names if few, else numbered cells."""
    count, columns = len(points), sheet_columns(len(points))
    rows, pitch = math.ceil(count / columns), 1.2 if count <= NAMED else 1.0
    width = min(8, 1.6 * columns)
    ax = canvas(ax, columns, rows * pitch, (width, width * rows * pitch / columns + 0.2))
    row, column = np.divmod(np.arange(count), columns)
    cells = column - 1j * row * pitch
    placed = closed(fitted(points, points)) + cells[:, None]
    for colour in dict.fromkeys(colours):
        lines(ax, placed[np.equal(colours, colour)], color=colour, linewidth=0.6)
    if count <= NAMED:
        for cell, name in zip(cells, names, strict=True):
            label(ax, cell - 0.58j, short(name, int(16 * width / columns)), size=6.5)
    else:
        for number in range(0, columns, 5):
            label(ax, number + 0.7j, str(number + 1), size=7, color=style.GREY)
        for number in range(0, rows, 5):
            label(ax, -0.8 - 1j * number, str(number + 1), size=7, color=style.GREY)
        ax.set(xlim=(-1.1, columns - 0.5), ylim=(0.5 - rows, 1))
    return ax


def contact_sheet(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The outlines as they were read, coloured by their side of the split."""
    results = first_setting(results)
    kept = results.sheet_side.values != ""
    colours = [_SIDES[side] for side in results.sheet_side.values[kept]]
    points = as_points(results.sheet_xy)[kept]
    return outline_sheet(points, list(results.sheet_name.values[kept]), colours, ax)


def what_was_read(one: xr.Dataset) -> Section:
    """The contact sheet of one setting, with its key."""
    kept = one.sheet_side.values != ""
    count, total = int(kept.sum()), int(one.outlines_read)
    which = "The outlines" if count == total else f"{count} of the {total:,} outlines"
    caption = f"{which}, as read. Blue: training. Orange: test. Grey: unused."
    row, column = np.divmod(np.arange(count), sheet_columns(count))
    frame = pd.DataFrame({"row": row + 1, "column": column + 1})
    for heading in ("name", "label", "side"):
        if (values := one[f"sheet_{heading}"].values[kept]).astype(bool).any():
            frame[heading] = values
    return Section(
        "What was read",
        [
            Plot("outlines", caption, partial(contact_sheet, one)),
            Table("outlines", "The key to the contact sheet.", frame),
        ],
    )


def drawn(results: xr.Dataset, variable: str) -> xr.Dataset:
    """The models that have any value of `variable`."""
    others = [name for name in results[variable].dims if name != "model"]
    return results.isel(model=results[variable].notnull().any(others).values)


def as_points(xy: xr.DataArray) -> Array:
    """Stored coordinates as complex numbers, less the padding that a sweep of sizes adds."""
    z = xy.values[..., 0] + 1j * xy.values[..., 1]
    return z[..., np.isfinite(z).reshape(-1, z.shape[-1]).any(axis=0)]


def fitted(points: Array, outlines: Array) -> Array:
    """`points` (..., n, any), moved and resized as it takes to fit `outlines` (n, D) in a cell."""
    x, y = outlines.real, outlines.imag
    centre = (x.max(axis=1) + x.min(axis=1) + 1j * (y.max(axis=1) + y.min(axis=1))) / 2
    extent = np.maximum(np.ptp(x, axis=1), np.ptp(y, axis=1))
    return 0.88 * (points - centre[:, None]) / extent[:, None]


def closed(points: Array) -> Array:
    """Outlines with their first point repeated at the end."""
    return np.concatenate([points, points[..., :1]], axis=-1)


def canvas(
    ax: Axes | None, columns: int, rows: float, size: tuple[float, float], margin: float = 0.0
) -> Axes:
    """Bare axes of unit cells: cell (row, column) is centred on column − 1j × row."""
    if ax is None:
        ax = style.axes(None, size)
        ax.set_position((0.01, 0.01, 0.98, 0.98))  # which also spares the cost of a layout
    ax.set(xlim=(-0.5 - margin, columns - 0.5), ylim=(0.5 - rows, 0.5), aspect="equal")
    ax.set(xticks=[], yticks=[])
    ax.set_axis_off()
    return ax


def lines(ax: Axes, curves: Array, **look: Any) -> None:
    """Many curves (..., points) as one line with breaks."""
    breaks = np.full((*curves.shape[:-1], 1), complex(np.nan, np.nan))
    z = np.concatenate([curves, breaks], axis=-1).ravel()
    ax.plot(z.real, z.imag, **look)


def label(ax: Axes, place: complex, text: str, ha: str = "center", **look: Any) -> None:
    """A user's words, as typed."""
    ax.text(place.real, place.imag, style.plain(text), ha=ha, va="center", **look)


def short(name: str, length: int) -> str:
    """The end of a long name, which is where the names of files differ."""
    return name if len(name) <= length else f"...{name[2 - length :]}"
