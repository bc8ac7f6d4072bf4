"""Figures of outlines: samples, completions, and the contact sheet of what was read.

Each is one set of axes with the outlines laid out in unit cells, which draws far faster than a
grid of axes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.report import style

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
    ax = _canvas(ax, columns, rows * pitch, (width, width * rows * pitch / columns + 0.2))
    row, column = np.divmod(np.arange(count), columns)
    cells = column - 1j * row * pitch
    placed = _closed(_fitted(points, points)) + cells[:, None]
    for colour in dict.fromkeys(colours):
        _lines(ax, placed[np.equal(colours, colour)], color=colour, linewidth=0.6)
    if count <= NAMED:
        for cell, name in zip(cells, names, strict=True):
            _label(ax, cell - 0.58j, _short(name, int(16 * width / columns)), size=6.5)
    else:
        for number in range(0, columns, 5):
            _label(ax, number + 0.7j, str(number + 1), size=7, color=style.GREY)
        for number in range(0, rows, 5):
            _label(ax, -0.8 - 1j * number, str(number + 1), size=7, color=style.GREY)
        ax.set(xlim=(-1.1, columns - 0.5), ylim=(0.5 - rows, 1))
    return ax


def contact_sheet(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The outlines as they were read, coloured by their side of the split."""
    results = first_setting(results)
    kept = results.sheet_side.values != ""
    colours = [_SIDES[side] for side in results.sheet_side.values[kept]]
    points = _complex(results.sheet_xy)[kept]
    return outline_sheet(points, list(results.sheet_name.values[kept]), colours, ax)


def drawn(results: xr.Dataset, variable: str) -> xr.Dataset:
    """The models whose drawings `variable` are stored: the most probable of each family."""
    others = [name for name in results[variable].dims if name != "model"]
    return results.isel(model=results[variable].notnull().any(others).values)


@style.styled
def samples(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Draws from the lecture's two models and the most probable ones, below real outlines."""
    results = first_setting(results)
    models = drawn(results[["sample_xy", "log_evidence"]], "sample_xy")
    order = np.argsort(np.nan_to_num(-models.log_evidence.values, nan=np.inf), kind="stable")
    main = np.isin(models.family.values, ["isotropic", "full", "fourier", "stationary"])
    main &= models.log_evidence.notnull().values
    main[order[:3]] = True
    models = models.isel(model=order[main[order]])
    draws = _complex(models.sample_xy)
    count = draws.shape[1]
    real = _complex(results.sheet_xy)[results.sheet_side.values == "train"]
    rows = [real[:: max(len(real) // count, 1)][:count], *draws]
    colours = [style.INK, *map(style.colour, models.family.values)]
    names = ["training outlines", *models.model.values]
    ax = _canvas(ax, count, len(rows), (8, 0.85 * len(rows)), margin=2.2)
    for number, (row, colour, name) in enumerate(zip(rows, colours, names, strict=True)):
        cells = np.arange(len(row))[:, None] - 1j * number
        _lines(ax, _closed(_fitted(row, row)) + cells, color=colour, linewidth=0.8)
        _label(ax, -0.6 - 1j * number, _short(name, 30), ha="right")
    return ax


@style.styled
def completions(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Test outlines with a gap: the truth, and under it each chosen model's completion."""
    results = first_setting(results)
    models = _completers(results)
    kept = results.example_name.values != ""
    truth, width = _complex(results.example_xy)[kept], int(results.points_hidden)
    ends = truth[:, -1:], truth[:, width : width + 1]
    count = len(truth)
    ax = _canvas(ax, count, len(models) + 1, (8, 1.25 * len(models) + 1.45), margin=1.5)
    ax.set_ylim(top=0.7)

    def place(arcs: Array, row: int) -> Array:
        return _fitted(arcs, truth) + np.arange(count)[:, None] - 1j * row

    def bridged(arcs: Array) -> Array:
        first, last = (np.broadcast_to(end, (*arcs.shape[:-1], 1)) for end in ends)
        return np.concatenate([first, arcs[..., :width], last], axis=-1)

    for column, name in enumerate(results.example_name.values[kept]):
        _label(ax, column + 0.58j, _short(name, 22), size=7)
    _label(ax, -0.6, "truth", ha="right")
    _lines(ax, place(bridged(truth), 0), color=style.RED, linewidth=1.6)
    for row in range(len(models) + 1):
        _lines(ax, place(truth[:, width:], row), color=style.INK, linewidth=0.8)
    for row, name in enumerate(models, start=1):
        one = results.sel(model=name)
        colour = style.colour(one.family.item())
        if "plausible_xy" in one and one.plausible_xy.notnull().any():
            arcs = bridged(_complex(one.plausible_xy)[:, kept])
            _lines(ax, place(arcs, row), color=colour, linewidth=0.5, alpha=0.4)
        _lines(ax, place(bridged(truth), row), color=style.INK, linewidth=0.8, linestyle=":")
        estimate = bridged(_complex(one.completion_xy)[kept])
        _lines(ax, place(estimate, row), color=colour, linewidth=1.8)
        text = f"{_short(name, 28)}\nRMS {one.completion_rms.item():.3f}"
        _label(ax, -0.6 - 1j * row, text, ha="right", size=8)
    return ax


def _completers(results: xr.Dataset) -> list[str]:
    """The evidence's pick, the best completer, and the lecture's models 2 and 3."""
    models = drawn(
        results[["completion_xy", "completion_rms", "log_bayes_factor"]], "completion_xy"
    )
    names = models.model.values
    chosen = [
        *names[models.log_bayes_factor.values == 0][:1],
        names[models.completion_rms.argmin("model")],
    ]
    lecture = [
        name for name in names if name in ("full(maximum likelihood)", "interpolation(linear)")
    ]
    return list(dict.fromkeys([*chosen, *lecture]))


def _complex(xy: xr.DataArray) -> Array:
    """Stored coordinates as complex numbers, less the padding that a sweep of sizes adds."""
    z = xy.values[..., 0] + 1j * xy.values[..., 1]
    return z[..., np.isfinite(z).reshape(-1, z.shape[-1]).any(axis=0)]


def _fitted(points: Array, outlines: Array) -> Array:
    """`points` (..., n, any), moved and resized as it takes to fit `outlines` (n, D) in a cell."""
    x, y = outlines.real, outlines.imag
    centre = (x.max(axis=1) + x.min(axis=1) + 1j * (y.max(axis=1) + y.min(axis=1))) / 2
    extent = np.maximum(np.ptp(x, axis=1), np.ptp(y, axis=1))
    return 0.88 * (points - centre[:, None]) / extent[:, None]


def _closed(points: Array) -> Array:
    return np.concatenate([points, points[..., :1]], axis=-1)


def _canvas(
    ax: Axes | None, columns: int, rows: float, size: tuple[float, float], margin: float = 0.0
) -> Axes:
    if ax is None:
        ax = style.axes(None, size)
        ax.set_position((0.01, 0.01, 0.98, 0.98))  # which also spares the cost of a layout
    ax.set(xlim=(-0.5 - margin, columns - 0.5), ylim=(0.5 - rows, 0.5), aspect="equal")
    ax.set(xticks=[], yticks=[])
    ax.set_axis_off()
    return ax


def _lines(ax: Axes, curves: Array, **look: Any) -> None:
    """Many curves (..., points) as one line with breaks."""
    breaks = np.full((*curves.shape[:-1], 1), complex(np.nan, np.nan))
    z = np.concatenate([curves, breaks], axis=-1).ravel()
    ax.plot(z.real, z.imag, **look)


def _label(ax: Axes, place: complex, text: str, ha: str = "center", **look: Any) -> None:
    ax.text(place.real, place.imag, style.plain(text), ha=ha, va="center", **look)


def _short(name: str, length: int) -> str:
    return name if len(name) <= length else f"…{name[1 - length :]}"
