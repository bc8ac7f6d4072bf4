"""The figures of `experiment=lines`."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from modelcomp.core.arrays import Array
from modelcomp.mixtures.estimates import StraightLine, wrapped
from modelcomp.mixtures.plane import axes
from modelcomp.report import style
from modelcomp.report.evidence import best_model
from modelcomp.report.points import (
    dot_size,
    family_leaders,
    label_axes,
    one_setting,
    thinned,
)

_LEVELS = (0.99, 0.9, 0.5)


def with_lines(one: xr.Dataset) -> list[xr.Dataset]:
    """The best model of each family that has lines."""
    return [model for model in family_leaders(one) if model.complexity > 0]


def best_single_line(one: xr.Dataset) -> xr.Dataset | None:
    """The best model of one line, with or without outliers."""
    return best_model(one.isel(model=one.complexity.values == 1))


def _draw_lines(ax: Axes, angle: Array, offset: Array, **look: Any) -> None:
    """Lines across the axes, whose limits are already fixed."""
    corners = np.array([ax.get_xlim(), ax.get_ylim()])
    middle, lines = corners.mean(axis=1), StraightLine(angle, offset)
    along, across = axes(angle)
    feet = middle - across * lines.distance(*middle)[:, None]
    reach = np.linalg.norm(np.ptp(corners, axis=1))
    ends = np.stack([feet - reach * along, feet + reach * along], axis=1)
    ax.add_collection(LineCollection(list(ends), **look), autolim=False)


@style.styled
def fitted_lines(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The points under the best model of each family, with draws of its lines and its outliers."""
    one = thinned(one_setting(results))
    models, points = with_lines(one), one.points.values
    size = (max(2.8 * len(models), 4.5), 3.3)
    panels = style.panels(ax, 1, len(models), size, sharex=True, sharey=True)[0]
    for panel, model in zip(panels, models, strict=True):
        if "error_bars" in one and len(points) <= 300:
            bars = one.error_bars.values.T[::-1]
            panel.errorbar(*points.T, *bars, "none", ecolor=style.GREY, elinewidth=0.6)
        chance = model.get("outlier_probability", 0 * model.row).fillna(0).values
        stray, area = chance > 0.5, dot_size(len(points))
        panel.scatter(*points[~stray].T, area, style.INK, linewidths=0, zorder=3)
        panel.scatter(*points[stray].T, 1.5 * area, style.RED, marker="x", linewidths=1, zorder=3)
        if stray.sum() <= 12:
            _number(panel, points[stray], one.row.values[stray], np.ptp(points, axis=0))
    panels[0].margins(0.1)
    panels[0].set(xlim=panels[0].get_xlim(), ylim=panels[0].get_ylim())
    for panel, model in zip(panels, models, strict=True):
        model, colour = (
            model.isel(line=slice(int(model.complexity))),
            style.colour(model.family.item()),
        )
        drawn = model.drawn_angle.values.ravel(), model.drawn_offset.values.ravel()
        _draw_lines(panel, *drawn, color=colour, alpha=0.13, linewidth=0.7)
        _draw_lines(
            panel, model.angle.values[:, 0], model.offset.values[:, 0], color=colour, linewidth=1.6
        )
        factor = f"{model.log_bayes_factor.item():z,.1f}".replace("-", "−")
        panel.set_title(f"{style.plain(model.model.item())}\nlog BF {factor}")
        label_axes(panel, one)
        panel.locator_params(nbins=5)
        panel.label_outer()
    return panels


def _number(ax: Axes, points: Array, rows: Array, span: Array) -> None:
    """Row numbers beside points. Points too close for a label each share one."""
    places, left = points / np.where(span > 0, span, 1), np.ones(len(points), bool)
    while left.any():
        near = left & (np.abs(places - places[left.argmax()]) < [0.15, 0.06]).all(axis=1)
        text = ", ".join(f"{row:.0f}" for row in rows[near]) if near.sum() < 5 else ""
        corner = points[near, 0].max(), points[near, 1].mean()
        ax.annotate(
            text, corner, (5, 0), textcoords="offset points", size=7, color=style.RED, va="center"
        )
        left &= ~near


@style.styled
def line_posterior(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The posterior of the best single line, over its angle and offset, with its estimates."""
    model = best_single_line(one_setting(results))
    assert model is not None, "no model of one line was fitted"
    joint, marginal = style.panels(ax, 1, 2, (8.4, 3.2))[0]
    angles, offsets, density = (
        model[k].values for k in ("grid_angle", "grid_offset", "line_density")
    )
    colour, ordered = style.colour(model.family.item()), np.sort(density.ravel())[::-1]
    levels = ordered[np.searchsorted(np.cumsum(ordered) / ordered.sum(), _LEVELS)]
    for level in levels:
        joint.contourf(
            np.degrees(angles),
            offsets,
            density.T,
            [level, 2 * ordered[0]],
            colors=colour,
            alpha=0.25,
        )
    heights = density.sum(axis=1) / density.sum() / np.degrees(angles[1] - angles[0])
    marginal.fill_between(np.degrees(angles), heights, color=colour, alpha=0.5, linewidth=0)
    for name, marker in zip(model.estimate.values, "x^os", strict=True):
        line = StraightLine(*(model[k].sel(estimate=name).values[0] for k in ("angle", "offset")))
        angle = angles.mean() + wrapped(line.angle - angles.mean())
        shift = -np.cos(angle - line.angle) * line.distance(*model["pivot"].values)
        joint.plot(np.degrees(angle), shift, marker, color=style.INK, mfc="none", label=name)
    joint.set(ylabel="offset from the middle of the line's points")
    marginal.set(ylabel="posterior density (per degree)", ylim=(0, None))
    marginal.legend(*joint.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=(1, 1))
    for panel in (joint, marginal):
        panel.set_xlabel("angle from the x axis (degrees)")
        panel.locator_params(nbins=4)
        panel.ticklabel_format(axis="x", useOffset=bool(np.ptp(angles) < 1e-5))
    return np.array([joint, marginal])
