"""The figures of `experiment=recognition`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import NullLocator, PercentFormatter

from modelcomp.comparison.joining import first_setting
from modelcomp.report import outlines as draw
from modelcomp.report import style
from modelcomp.report.evidence import percent

_SUPPORT = LinearSegmentedColormap.from_list("support", [style.RED, "#cccccc", style.BLUE])
_NAMED, _COUNTED = 80, 15  # classes, beyond which a confusion matrix has no room for text


def leader(results: xr.Dataset, variable: str = "accuracy") -> xr.Dataset:
    """The model with the highest evidence, of those that have `variable`."""
    results = first_setting(results)
    rows = draw.drawn(results, variable)
    return rows.isel(model=int(np.nanargmax(rows.log_evidence.values)))


def _plot(ax: Axes, one: xr.Dataset, x: object, y: object, error: object) -> None:
    family = one.family.item()
    look = {"color": style.colour(family), "marker": style.marker(family), "elinewidth": 0.7}
    ax.errorbar(x, y, error, label=style.plain(one.model.item()), **look)  # type: ignore[arg-type]


def _each(results: xr.Dataset) -> list[xr.Dataset]:
    """The most probable model of each family."""
    rows = draw.drawn(first_setting(results), "accuracy")
    return [
        leader(rows.isel(model=rows.family == name)) for name in dict.fromkeys(rows.family.values)
    ]


@style.styled
def learning_curves(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Accuracy and log loss on the test outlines, as the training set grows."""
    left, right = style.panels(ax, 1, 2, (7.6, 3.1))[0]
    for one in _each(results):
        sizes = one.stage_outlines.values
        _plot(left, one, sizes, one.curve_accuracy.values, one.curve_accuracy_se.values)
        _plot(right, one, sizes, one.curve_log_loss.values, one.curve_log_loss_se.values)
    sizes = sizes[np.isfinite(sizes)]
    for panel, label in ((left, "test accuracy"), (right, "test log loss (nats an outline)")):
        panel.set(xscale="log", xlabel="training outlines", ylabel=label)
        panel.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
        panel.xaxis.set_minor_locator(NullLocator())
    left.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    right.set_ylim(bottom=0)
    style.side_legend(right)
    return left


@style.styled
def reliability(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """How often answers were right against their probability, in groups of the test outlines."""
    ax = style.axes(ax, (4.8, 3.4))
    ax.plot([0, 1], [0, 1], color=style.GREY, linestyle=":")
    for one in _each(results):
        tested = one.test_label.values != ""
        posterior = np.nan_to_num(one.class_probability.values[tested])
        right = one.answer.values[posterior.argmax(axis=1)] == one.test_label.values[tested]
        sure = posterior.max(axis=1)
        bins = np.array_split(np.argsort(sure), np.clip(len(sure) // 10, 1, 5))
        x, y = (np.array([values[rows].mean() for rows in bins]) for values in (sure, right))
        _plot(ax, one, x, y, np.sqrt(y * (1 - y) / len(bins[0])))
    ax.set(xlabel="probability given to the answer", ylabel="share of answers that were right")
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03))
    style.side_legend(ax)
    return ax


@style.styled
def confusion_matrix(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The answers that the most probable model gave to the test outlines of each class."""
    one = leader(results)
    counts, size = np.nan_to_num(one.confusion.values), one.sizes["label"]
    side = min(3.4 + 0.12 * size, 8.5)
    ax = style.axes(ax, (side + 1, side))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="share of the true class")
    ax.set(xlabel="answer", ylabel="true class")
    if size <= _NAMED:
        names = [style.plain(draw.short(name, 20)) for name in one.label.values]
        ax.set_xticks(range(size), names, rotation=90, size=min(9, 440 / size))
        ax.set_yticks(range(size), names, size=min(9, 440 / size))
    for row, column in np.argwhere(counts) if size <= _COUNTED else []:
        ink = "white" if shares[row, column] > 0.55 else style.INK
        ax.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=ink)
    return ax


@style.styled
def parts(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Test outlines, with each part coloured by how much it spoke for the answer."""
    one = leader(results, "part_support")
    one = one.isel(example=one.example_outline.notnull().values)
    count, names = one.sizes["example"], one.answer.values
    columns, pitch = min(count, 4), 1.35
    row, column = np.divmod(np.arange(count), columns)
    cells, rows = column - 1j * pitch * row, pitch * (row[-1] + 1)
    ax = draw.canvas(ax, columns, rows + 0.35, (8, 8 * (rows + 0.35) / 4))
    points = draw.as_points(one.part_xy)
    flat = points.reshape(count, -1)
    placed = (draw.fitted(flat, flat) + cells[:, None]).reshape(points.shape)
    support = one.part_support.values
    seen, most = np.isfinite(support), max(np.nanmax(np.abs(support)), 0.01)
    stretches = LineCollection(
        list(np.stack([placed[seen].real, placed[seen].imag], axis=-1)),
        array=support[seen],
        cmap=_SUPPORT,
        norm=Normalize(-most, most),
        linewidths=2.4,
    )
    ax.add_collection(stretches)
    draw.lines(ax, placed[~seen], color=style.INK, linewidth=1, linestyle=":")
    ax.plot(placed[..., 0].real.ravel(), placed[..., 0].imag.ravel(), ".", color=style.INK, ms=2)
    for number, cell in enumerate(cells):
        case = one.isel(example=number)
        answer, rival = (
            draw.short(names[int(case[f"example_{k}"])], 14) for k in ("answer", "rival")
        )
        place = int(case.example_outline)
        text = (
            f"{draw.short(one.test_name.values[place], 30)}\n"
            f"{answer} ({percent(case.example_probability.item())}) over {rival}\n"
            f"truly {draw.short(one.test_label.values[place], 20)}"
        )
        draw.label(ax, cell - 0.64j, text, size=7.5)
    bar = ax.inset_axes((columns / 2 - 1, 0.45 - rows, 1, 0.05), transform=ax.transData)
    ax.figure.colorbar(stretches, bar, orientation="horizontal").set_label(
        "support for the answer over the runner-up (nats)", size=8
    )
    return ax


@style.styled
def class_samples(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Outlines drawn from the most probable generative model: a row for each of some classes."""
    one = leader(results, "sample_xy")
    rows = draw.as_points(one.sample_xy)
    ax = draw.canvas(ax, rows.shape[1], len(rows), (8, 0.95 * len(rows)), margin=1.4)
    for number, (row, name) in enumerate(zip(rows, one.label.values, strict=False)):
        cells = np.arange(len(row))[:, None] - 1j * number
        colour = style.colour(one.family.item())
        draw.lines(ax, draw.closed(draw.fitted(row, row)) + cells, color=colour, linewidth=0.8)
        draw.label(ax, -0.6 - 1j * number, draw.short(name, 20), ha="right")
    return ax


def new_outlines(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The first of the outlines that had no label, each with its answer."""
    one = first_setting(results)
    points = draw.as_points(one.new_xy)
    posterior = np.nan_to_num(one.new_probability.values[: len(points)])
    names = [f"{one.answer.values[p.argmax()]}: {percent(p.max())}" for p in posterior]
    colours = [style.BLUE if p.max() >= 0.5 else style.ORANGE for p in posterior]
    return draw.outline_sheet(points, names, colours, ax)
