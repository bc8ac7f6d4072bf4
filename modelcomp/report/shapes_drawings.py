"""Samples from shape models, and their completions beside the truth."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.report import style
from modelcomp.report.outlines import as_points, canvas, closed, drawn, fitted, label, lines, short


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
    draws = as_points(models.sample_xy)
    count = draws.shape[1]
    real = as_points(results.sheet_xy)[results.sheet_side.values == "train"]
    rows = [real[:: max(len(real) // count, 1)][:count], *draws]
    colours = [style.INK, *map(style.colour, models.family.values)]
    names = ["training outlines", *models.model.values]
    ax = canvas(ax, count, len(rows), (8, 0.85 * len(rows)), margin=2.2)
    for number, (row, colour, name) in enumerate(zip(rows, colours, names, strict=True)):
        cells = np.arange(len(row))[:, None] - 1j * number
        lines(ax, closed(fitted(row, row)) + cells, color=colour, linewidth=0.8)
        label(ax, -0.6 - 1j * number, short(name, 30), ha="right")
    return ax


@style.styled
def completions(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Test outlines with a gap: the truth, and under it each chosen model's completion."""
    results = first_setting(results)
    models = _completers(results)
    kept = results.example_name.values != ""
    truth, width = as_points(results.example_xy)[kept], int(results.points_hidden)
    ends = truth[:, -1:], truth[:, width : width + 1]
    count = len(truth)
    ax = canvas(ax, count, len(models) + 1, (8, 1.25 * len(models) + 1.45), margin=1.5)
    ax.set_ylim(top=0.7)

    def place(arcs: Array, row: int) -> Array:
        return fitted(arcs, truth) + np.arange(count)[:, None] - 1j * row

    def bridged(arcs: Array) -> Array:
        first, last = (np.broadcast_to(end, (*arcs.shape[:-1], 1)) for end in ends)
        return np.concatenate([first, arcs[..., :width], last], axis=-1)

    for column, name in enumerate(results.example_name.values[kept]):
        label(ax, column + 0.58j, short(name, 22), size=7)
    label(ax, -0.6, "truth", ha="right")
    lines(ax, place(bridged(truth), 0), color=style.RED, linewidth=1.6)
    for row in range(len(models) + 1):
        lines(ax, place(truth[:, width:], row), color=style.INK, linewidth=0.8)
    for row, name in enumerate(models, start=1):
        one = results.sel(model=name)
        colour = style.colour(one.family.item())
        if "plausible_xy" in one and one.plausible_xy.notnull().any():
            arcs = bridged(as_points(one.plausible_xy)[:, kept])
            lines(ax, place(arcs, row), color=colour, linewidth=0.5, alpha=0.4)
        lines(ax, place(bridged(truth), row), color=style.INK, linewidth=0.8, linestyle=":")
        estimate = bridged(as_points(one.completion_xy)[kept])
        lines(ax, place(estimate, row), color=colour, linewidth=1.8)
        text = f"{short(name, 28)}\nRMS {one.completion_rms.item():#.3g}"
        label(ax, -0.6 - 1j * row, text, ha="right", size=8)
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
