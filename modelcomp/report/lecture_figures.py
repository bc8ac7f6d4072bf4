"""The figures of the lecture page. Each takes the stored results and, optionally, axes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.core.arrays import Array
from modelcomp.report import style

_DOTS = {"linestyle": "", "marker": "o", "markersize": 3, "color": style.INK}


def _row(ax: Axes | None, count: int, height: float = 2.1, **shared: bool) -> Array:
    return style.panels(ax, 1, count, (7.2, height), **shared)[0]


def _truth(panel: Axes, grid: Array) -> None:
    panel.plot(grid, np.sin(2 * np.pi * grid), color=style.GREY, linestyle="--", linewidth=1)
    panel.set(xlabel="x", ylim=(-2, 2), xticks=[0, 0.5, 1])


def _points(count: int) -> str:
    return f"{count} point{'' if count == 1 else 's'}"


@style.styled
def basis_functions(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The columns of each design, without the constant."""
    panels = _row(ax, 4, sharey=True)
    for panel, design in zip(panels, results.designs, strict=True):
        family = design.basis.item()
        for k, column in enumerate(design.values.T[1:]):
            panel.plot(2 * results.grid - 1, column, color=style.colour(family), alpha=1 - k / 8)
        panel.set(title=family, xlabel="x")
    panels[0].set_ylabel("φ(x)")
    return panels


@style.styled
def over_fitting(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """Least-squares polynomials, and their errors on old and on new points."""
    panels = _row(ax, 4)
    for panel, degree in zip(panels, (1, 3, 9), strict=False):
        _truth(panel, results.grid.values)
        panel.plot(results.grid, results.least_squares[degree], color=style.BLUE)
        panel.plot(*results.few_points.values, **_DOTS)
        panel.set_title(f"degree {degree}")
    panels[0].set_ylabel("y")
    errors = results.least_squares_rms
    for error, colour in zip(errors, (style.INK, style.RED), strict=True):
        panels[3].plot(error, marker="o", markersize=3, color=colour, label=error["sample"].item())
    panels[3].set(xlabel="degree", ylabel="RMS error", xticks=[0, 3, 6, 9])
    panels[3].set_ylim(-0.03, 1.6 * float(errors.max()))
    panels[3].legend(loc="upper left", handlelength=1, borderpad=0)
    return panels


@style.styled
def ridge_against_lasso(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """Each weight along the two paths."""
    panels = _row(ax, 2, 2.6, sharey=True)
    for panel, path in zip(panels, results.paths, strict=True):
        panel.semilogx(results.penalties, path.values)
        panel.set(title=path.penalty_kind.item(), xlabel="penalty λ")
        panel.xaxis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("weight of each bump")
    return panels


@style.styled
def learning_a_line(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The posterior of intercept and slope, above lines drawn from it."""
    panels = style.panels(ax, 2, 4, (7.2, 4), sharey="row")
    steps = np.linspace(-1, 1, 121)
    plane = np.stack(np.meshgrid(steps, steps), axis=-1)
    for (top, bottom), count in zip(panels.T, results.line_seen.values, strict=True):
        one = results.sel(line_seen=count)
        offset = plane - one.means.values
        squares = (offset @ np.linalg.inv(one.covariances.values) * offset).sum(axis=-1)
        top.imshow(np.exp(-squares / 2), "Blues", vmin=0, extent=(-1, 1, -1, 1), origin="lower")
        top.plot(-0.3, 0.5, "+", color=style.RED, markersize=7)
        top.set(title=_points(count), xlabel="intercept", aspect="auto")
        bottom.plot([-1, 1], one.lines.values.T, color=style.BLUE, linewidth=0.9)
        bottom.plot(*one.line_points.values[:, :count], **_DOTS)
        bottom.set(xlabel="x", xlim=(-1, 1), ylim=(-1.3, 1))
    panels[0, 0].set_ylabel("slope")
    panels[1, 0].set_ylabel("y")
    return panels


@style.styled
def predictive_band(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The predictive mean ± one standard deviation, with curves from the posterior."""
    panels, grid = _row(ax, 4, sharey=True), results.grid.values
    colour = style.colour("gaussian")
    for panel, count in zip(panels, results.band_seen.values, strict=True):
        one = results.sel(band_seen=count)
        mean, std = one.bands.values
        panel.fill_between(grid, mean - std, mean + std, color=colour, alpha=0.25, linewidth=0)
        panel.plot(grid, one.band_draws.values.T, color=colour, linewidth=0.5)
        panel.plot(grid, mean, color=style.RED)
        _truth(panel, grid)
        panel.plot(*one.band_points.values[:, :count], **_DOTS)
        panel.set_title(_points(count))
    panels[0].set_ylabel("y")
    return panels


@style.styled
def equivalent_kernels(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The weight of each data point in the prediction at three places."""
    panels = _row(ax, 3, sharey=True)
    for panel, kernel in zip(panels, results.kernels, strict=True):
        family = kernel.kernel_basis.item()
        for place, dashes in zip((0.2, 0.5, 0.8), (":", "-", "--"), strict=True):
            weights = kernel.sel(grid=place, method="nearest")
            panel.plot(results.grid, weights, dashes, color=style.colour(family), label=place)
        panel.set(title=family, xlabel="x′")
    panels[0].set_ylabel("k(x, x′)")
    style.side_legend(panels[-1], title="x")
    return panels


@style.styled
def occam_factor(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """Fit, Occam factor and their sum, by degree."""
    panels = _row(ax, 3)
    titles = {
        "log_best_fit": "log likelihood of the fit",
        "log_occam_factor": "+ log Occam factor",
        "log_evidence": "= log evidence",
    }
    for panel, (name, title) in zip(panels, titles.items(), strict=True):
        panel.plot(results.complexity, results[name], **style.line("polynomial"))
        panel.set(title=title, xlabel="degree")
        panel.locator_params(axis="x", integer=True)
    panels[0].set_ylabel("nats")
    return panels


@style.styled
def recovery(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """How often each degree is chosen, for each degree that generated the data."""
    panels = _row(ax, 2, 3.3)
    for panel, shares in zip(panels, results.recovered, strict=True):
        panel.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), share in np.ndenumerate(shares.values):
            ink = "white" if share > 0.5 else style.INK
            text = f"{share:.0%}" if share else ""
            panel.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
        panel.set(title=_points(shares.points.item()), xlabel="chosen degree", ylabel="true degree")
    return panels


@style.styled
def completing_animals(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The three shape models' errors under the two ways of scoring."""
    ax, places = style.axes(ax, (6.4, 3.2)), np.arange(3)
    for k, colour in enumerate((style.GREY, style.BLUE)):
        one = results.shape_errors.isel(scoring=k)
        rms, error = one.values.T
        bars = ax.bar(
            places + 0.38 * (k - 0.5), rms, 0.36, yerr=error, color=colour, label=one.scoring.item()
        )
        ax.bar_label(bars, fmt="%.2f", padding=2)
    ax.set_xticks(places, results.shape_model.values)
    ax.set_ylabel("RMS completion error (unit-circle radii)")
    ax.margins(y=0.1)
    ax.legend(loc="upper right")
    return ax
