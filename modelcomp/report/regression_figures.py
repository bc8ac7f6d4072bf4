"""The figures of a regression sweep. Each takes the stored results and, optionally, axes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.regression.observations import as_dates
from modelcomp.report import style
from modelcomp.report.evidence import best_model, by_family, evidence_against

_OUTPUTS = 6


def _output_panels(results: xr.Dataset, ax: Axes | None, height: float) -> list[tuple]:
    """Axes for each of the first outputs, with that output's results at the scored rows."""
    results = first_setting(results)
    if "best_model" not in results:
        raise InputError("This figure needs the stored results of experiment=regression.")
    count = min(results.sizes["output"], _OUTPUTS)
    if count == 1:
        panels = [style.axes(ax, (6.4, height))]
    else:
        panels = list(style.panels(ax, count, 1, (6.4, 0.6 * height * count), sharex=True)[:, 0])
    scored = results.isel(row=results.observation.astype(int))
    return [
        (panel, scored.isel(output=k).dropna("observation", subset=["fitted"]))
        for k, panel in enumerate(panels)
    ]


def _points(ax: Axes, x: Array, y: Array, sigma: Array | None = None) -> None:
    many = len(x) > 400
    ax.errorbar(
        x,
        y,
        None if many else sigma,
        fmt=".",
        color=style.INK,
        alpha=0.35 if many else 0.8,
        markersize=2 if many else 4,
        elinewidth=0.6,
        label="data",
        rasterized=many,
        zorder=1.5 if many else 3,
    )


def _along(ax: Axes, results: xr.Dataset, values: Array) -> Array:
    """Values of the first input as they are plotted, with the axis labelled for them."""
    ax.set_xlabel(style.plain(results.input.values[0]))
    if not results.input_is_date.values[0]:
        return values
    ax.xaxis.set_major_locator(locator := AutoDateLocator())
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return as_dates(values)


@style.styled
def curves(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The data with the best and the averaged curve; with several inputs, y against its fit."""
    panels = _output_panels(results, ax, 4.1)
    # The stored curve is that of the whole sweep's winner, whichever models have been selected.
    best = panels[0][1].best_model.item()
    colour = style.colour(results.family.to_series().get(best, ""))
    for panel, one in panels:
        sigma = one.sigma.values if "sigma" in one else None
        name = style.plain(one.output.item())
        panel.set_ylabel(name)
        if "curve_x" not in one:
            _points(panel, one.fitted.values, one.y.values, sigma)
            centre = float(one.y.mean())
            panel.axline((centre, centre), slope=1, color=colour, label="perfect fit")
            panel.set_xlabel(f"{name} as fitted by {style.plain(best)}")
            continue
        grid, x = (
            _along(panel, one, values) for values in (one.curve_x.values, one.x.values[:, 0])
        )
        mean, _, low, high = one.averaged_curve.values
        band = {"color": style.GREY, "linewidth": 0}
        panel.fill_between(
            grid, *one.averaged_prediction.values[2:], alpha=0.18, label="90% of new data", **band
        )
        panel.fill_between(grid, low, high, alpha=0.4, label="90%, averaged curve", **band)
        _points(panel, x, one.y.values, sigma)
        if (far := one.outlier_probability.values > 0.5).any():
            ring = {"markerfacecolor": "none", "markersize": 8, "color": style.RED}
            panel.plot(x[far], one.y.values[far], "o", label="outliers", **ring)
        panel.plot(grid, mean, color=style.INK, linewidth=0.9, label="averaged curve")
        mean, _, low, high = one.best_curve.values
        panel.plot(grid, mean, color=colour, label=style.plain(best))
        panel.plot(grid, low, grid, high, color=colour, linewidth=0.9, linestyle=":")
        panel.lines[-1].set_label("its 90% band")
        if len(panels) > 1:
            panel.label_outer()
    panels[0][0].legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return panels[0][0]


@style.styled
def residuals(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The best model's standardised residuals, against the first input."""
    panels = _output_panels(results, ax, 2.8)
    for panel, one in panels:
        panel.axhspan(-2, 2, color=style.GREY, alpha=0.15, linewidth=0)
        panel.axhline(0, color=style.GREY, linewidth=0.8)
        _points(panel, _along(panel, one, one.x.values[:, 0]), one.residual.values)
        unit = "error bars" if "sigma" in one else "standard deviations"
        panel.set_ylabel(f"residual of {style.plain(one.output.item())}\n({unit})")
        if len(panels) > 1:
            panel.label_outer()
    return panels[0][0]


def evidence_against_complexity(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The log Bayes factor against the number of basis functions."""
    results = first_setting(results)
    if "effective_parameters" in results:
        known = results.complexity.fillna(results.effective_parameters - 1)
        results = results.assign_coords(complexity=("model", known.values))
    ax = evidence_against(results, ax, label="complexity (basis functions of one input)")
    if (top := float(results.complexity.max())) > 80:
        ax.set_xscale("symlog", linthresh=3, linscale=0.4)
        ax.set_xticks([0, *(n for n in (3, 10, 30, 100, 300, 1000, 3000) if n < top)])
        ax.set_xlim(-0.5, 1.2 * top)
        ax.xaxis.set_major_formatter("{x:g}")
    return ax


def evidence_against_error(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The log Bayes factor against the leave-one-out RMS error."""
    names = results.output.values if "output" in results else ["y"]
    unit = f"units of {names[0]}" if len(names) == 1 else "all outputs pooled"
    ax = evidence_against(results, ax, "loo_rms", f"leave-one-out RMS error ({unit})")
    style.error_axis(ax, first_setting(results).loo_rms.values)
    return ax


@style.styled
def fit_against_occam(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The two parts of each log evidence, which is constant along the diagonal."""
    results, ax = first_setting(results), style.axes(ax)
    parts = results[["log_best_fit", "log_occam_factor", "log_bayes_factor"]]
    # Models far behind would squeeze the contenders into a corner.
    factors = np.sort(parts.log_bayes_factor.dropna("model").values)[::-1]
    depth = max(50, -factors[min(11, len(factors) - 1)])
    best, near = best_model(parts), parts.log_bayes_factor >= -depth
    if best is not None:
        near &= ~(parts.log_occam_factor < 4 * min(best.log_occam_factor.item(), -50))
    for family, rows in by_family(parts.isel(model=near.values)):
        x, y = rows.log_occam_factor.values, rows.log_best_fit.values
        ax.plot(x, y, **style.line(family))
    if best is not None and best.log_occam_factor.notnull():
        place = (best.log_occam_factor.item(), best.log_best_fit.item())
        ax.axline(place, slope=-1, color=style.GREY, linestyle="--", label="the best evidence")
    ax.set(xlabel="log Occam factor (nats)", ylabel="log likelihood of the fitted curve (nats)")
    ax.invert_xaxis()
    style.side_legend(ax)
    return ax


@style.styled
def sensitivity(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Every model's probability as the prior's scale changes. Those that lead are named."""
    results, ax = first_setting(results), style.axes(ax)
    shares = results.scaled_probability.transpose("model", ...).values
    leaders = [*np.unique(shares.argmax(axis=0)), *np.argsort(-shares.max(axis=1))[:4]]
    named = list(dict.fromkeys(leaders))[:8]
    scales, families = results.prior_scale.values, results.family.values
    for place in np.flatnonzero(shares.max(axis=1) > 1e-3):
        look = style.line(families[place])
        look["label"] = style.plain(results.model.values[place])
        if place in named:
            kin = [other for other in named if families[other] == families[place]]
            look["linestyle"] = ("-", "--", ":", "-.")[kin.index(place) % 4]
            look["markevery"] = 4
        else:
            look |= {"label": None, "marker": "", "linewidth": 0.6, "alpha": 0.5}
        ax.plot(scales, shares[place], **look)
    ax.axvline(1, color=style.GREY, linewidth=0.8)
    ax.set(xscale="log", ylim=(-0.02, 1.02), ylabel="posterior probability")
    ax.set_xlabel("prior standard deviation of the curve, relative to the one used")
    ax.xaxis.set_major_formatter("{x:g}")
    style.side_legend(ax, handlelength=3.5)
    return ax
