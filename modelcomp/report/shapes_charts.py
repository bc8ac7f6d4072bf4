"""Charts of the evidence and the completion error of shape models."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from modelcomp.comparison.joining import first_setting, swept
from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.report import style
from modelcomp.report.evidence import best_model, by_family

_ERROR = "RMS completion error (radii of the unit circle)"
_TINY = 1e-3
_MAIN = ["log_evidence", "log_bayes_factor", "completion_rms", "completion_rms_se"]


def _logarithmic(axis: Axis, values: Array) -> None:
    """Plain numbers as the ticks of a log axis, as many as its range has room for."""
    positive = values[values > 0]
    span = np.log10(positive.max() / positive.min()) if len(positive) else 0
    if span < 0.4:
        return
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    steps = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8) if span < 1 else (1, 2, 5) if span < 3 else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _evidence_axis(ax: Axes) -> None:
    ax.set_ylabel("log evidence (nats)")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,.0f}".replace("-", "−")))


def references(results: xr.Dataset) -> xr.Dataset:
    """The methods that complete outlines, in families that have no evidence."""
    family, scored = results.family.values, results.completion_rms.notnull().values
    proper = family[results.log_evidence.notnull().values]
    return results.isel(model=scored & ~np.isin(family, proper))


def ladders(results: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    """The families that have evidences at three or more complexities."""
    rows = results.isel(model=results.log_evidence.notnull().values)
    return [(name, part) for name, part in by_family(rows) if len(set(part.complexity.values)) > 2]


@style.styled
def evidence_against_error(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Log evidence against completion error, with a line through each family."""
    results, ax = first_setting(results)[_MAIN], style.axes(ax, (8, 4.8))
    ranked = results.isel(model=results.log_evidence.notnull().values)
    for family, rows in by_family(ranked):
        x, y, look = rows.completion_rms.values, rows.log_evidence.values, style.line(family)
        if len(x) == 1:
            ax.plot(x, y, **look, linestyle="none", markersize=7, zorder=3)
        else:
            ax.plot(x, y, **look, linewidth=1)
            ax.plot(x[0], y[0], marker=look["marker"], color=look["color"], ms=6, mfc="white")
    lines = references(results)
    _reference_lines(ax, lines.model.values, lines.completion_rms.values)
    if (best := best_model(results)) is not None:
        point = best.completion_rms.item(), best.log_evidence.item()
        ax.plot(*point, "o", markersize=13, markerfacecolor="none", color=style.INK)
        text = f"most probable: {style.plain(best.model.item())}"
        side = 1 if point[0] < np.mean(ax.get_xlim()) else -1
        align, box = "left" if side > 0 else "right", {"fc": "white", "ec": "none", "pad": 1}
        ax.annotate(text, point, (9 * side, 5), textcoords="offset points", ha=align, bbox=box)
        ax.margins(y=0.07)
    shown = np.append(ranked.completion_rms.values, lines.completion_rms.values)
    _logarithmic(ax.xaxis, shown)
    if shown.min(initial=1) < _TINY / 10:  # exact completions would take up the whole axis
        ax.set_xscale("symlog", linthresh=_TINY, linscale=0.3)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlim(-_TINY / 2, 1.3 * max(shown.max(), _TINY))
    _evidence_axis(ax)
    ax.set_xlabel(f"{_ERROR} on test outlines")
    ax.set_title("Higher is more probable; further left completes better", loc="left")
    if ranked.model.size:
        style.side_legend(ax)
    return ax


def _reference_lines(ax: Axes, names: Array, errors: Array) -> None:
    """Vertical lines, each named at its foot, on the side where its neighbour is further away."""
    order = np.argsort(errors)
    room = np.diff(errors[order], prepend=-np.inf, append=np.inf)
    for name, error, before, after in zip(
        names[order], errors[order], room, room[1:], strict=False
    ):
        ax.axvline(error, color=style.GREY, linestyle="--", linewidth=0.9, zorder=1)
        ax.annotate(
            style.plain(name),
            (error, 0),
            (-1 if before > after else 2, 4),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if before > after else "left",
            rotation=90,
            size=8,
        )


@style.styled
def against_complexity(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """Evidence and error against complexity, with a ring round each family's best by either."""
    results = first_setting(results)[_MAIN]
    panels = style.panels(ax, 1, 2, (8, 3.6))[0]
    families = ladders(results)
    for panel, variable, sign in zip(
        panels, ("log_evidence", "completion_rms"), (1, -1), strict=True
    ):
        peaks = []
        for family, rows in families:
            x, y = rows.complexity.values, rows[variable].values
            panel.plot(x, y, **style.line(family), markersize=3)
            peaks.append((x[np.argmax(sign * y)], y[np.argmax(sign * y)]))
        rings = np.reshape(peaks, (-1, 2)).T
        panel.plot(*rings, "o", markersize=8, markerfacecolor="none", color=style.INK, mew=0.7)
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
        panel.xaxis.set_major_formatter("{x:g}")
        panel.set_xlabel("terms, rank or smoothness")
    _evidence_axis(panels[0])
    panels[1].set_ylabel("RMS completion error (radii)")
    style.side_legend(panels[1])
    return panels


def leads(results: xr.Dataset) -> xr.Dataset:
    """The most probable model of each family and those with no evidence, best completer first."""
    rows = results.isel(model=results.fraction_rms.notnull().any("fraction").values)
    return rows.isel(model=np.argsort(rows.completion_rms.values, kind="stable"))


@style.styled
def error_bars(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The lecture's bar chart: the completion error of each family's most probable model."""
    rows = leads(first_setting(results)[[*_MAIN, "fraction_rms"]])
    errors, spreads = rows.completion_rms.values, rows.completion_rms_se.values
    ax = style.axes(ax, (7, 0.8 + 0.2 * len(errors)))
    colours = [style.colour(family) for family in rows.family.values]
    places = np.arange(len(errors))
    ax.barh(places, errors, xerr=spreads, color=colours, error_kw={"linewidth": 1})
    names = [f"{style.plain(n)}  {e:#.3g}" for n, e in zip(rows.model.values, errors, strict=True)]
    ax.set_yticks(places, names)
    ax.tick_params(axis="y", length=0)
    ax.set(xlabel=_ERROR, ylim=(len(errors) - 0.4, -0.6))
    return ax


def by_amount(results: xr.Dataset) -> xr.Dataset:
    """Results over `model`, `n_train` and `seed` alone, in order of the training set's size."""
    if "n_train" not in swept(results):
        raise InputError("These results have one training size. Sweep it, as in n_train=10,40.")
    others = {key: 0 for key in swept(results) if key not in ("n_train", "seed")}
    rows = results[[*_MAIN, "outlines_trained"]]
    # Few outlines lower a rank, and it is the fitted rank that the evidence favours.
    used = results.get("fitted_rank", rows.log_evidence * np.nan).fillna(rows.complexity)
    rows = rows.assign(used=used).isel(others)
    rows = rows if "seed" in rows.dims else rows.expand_dims("seed")
    rows = rows.assign_coords(n_train=rows.outlines_trained.min("seed").values.astype(int))
    return rows.drop_duplicates("n_train").sortby("n_train").transpose("model", "n_train", "seed")


def favoured(rows: xr.Dataset) -> Array:
    """The complexity with the highest evidence in one family: (n_train, seed)."""
    evidence = np.nan_to_num(rows.log_evidence.values, nan=-np.inf)
    picks = np.take_along_axis(rows.used.values, evidence.argmax(axis=0)[None], axis=0)[0]
    return np.where(np.isfinite(evidence).any(axis=0), picks, np.nan)


@style.styled
def against_amount(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """How the favoured complexity, and the standing of each family, move with `n_train`."""
    results = by_amount(results)
    left, right = panels = style.panels(ax, 1, 2, (8, 3.8))[0]
    amounts = results.n_train.values
    for family, rows in by_family(results):
        if rows.log_evidence.isnull().all():
            continue
        look = style.line(family)
        standing = rows.log_bayes_factor.max("model").mean("seed").values / amounts
        right.plot(amounts, standing, **look)
        if len(set(rows.complexity.values)) > 2:
            picks = favoured(rows)
            left.plot(amounts, np.median(picks, axis=1), **look)
            left.fill_between(amounts, picks.min(1), picks.max(1), fc=look["color"], alpha=0.15)
    for panel in panels:
        panel.set(xscale="log", xlabel="training outlines")
        panel.set_xticks(amounts, map(str, amounts))
        panel.xaxis.set_minor_locator(NullLocator())
    _logarithmic(left.yaxis, results.complexity.values)
    left.set_ylabel("favoured terms, rank or smoothness")
    style.bayes_factor_axis(right, np.concatenate([[0], *(x.get_ydata() for x in right.lines)]))
    right.set_ylabel("log Bayes factor against the best\n(nats per outline)")
    style.side_legend(right)
    return panels
