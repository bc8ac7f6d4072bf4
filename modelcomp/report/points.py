"""What the reports of lines and of clusters share: the stored points, and samples beside them."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.report import style
from modelcomp.report.evidence import by_family, evidence_warnings

_MOST = 3000


def one_setting(results: xr.Dataset) -> xr.Dataset:
    """The first setting, less the padding that a sweep of data adds."""
    one = first_setting(results)
    present = one.points.notnull()
    return one.isel(point=present.any("column").values, column=present.any("point").values)


def thinned(one: xr.Dataset) -> xr.Dataset:
    """As many of the points as a figure can show."""
    if (count := one.sizes["point"]) <= _MOST:
        return one
    return one.isel(point=np.sort(np.random.default_rng(0).choice(count, _MOST, replace=False)))


def dot_size(count: int) -> float:
    return float(np.clip(2500 / count, 2, 16))


def ranked(one: xr.Dataset) -> xr.Dataset:
    """The models that have a Bayes factor."""
    return one.isel(model=one.log_bayes_factor.notnull().values)


def family_leaders(one: xr.Dataset) -> list[xr.Dataset]:
    """The best model of each family."""
    return [
        rows.isel(model=int(rows.log_bayes_factor.values.argmax()))
        for _, rows in by_family(ranked(one))
    ]


def sampling_warnings(one: xr.Dataset) -> list[str]:
    """`evidence_warnings`, with the remedy where a sampler's error matters."""
    warnings = evidence_warnings(one)
    factor, error = one.log_bayes_factor.values, one.log_bayes_factor_error.values
    unsettled, sampled = one.evidence_converged.values == 0, one.evidence_method.values == "sampled"
    remedy = " effort=4 takes four times the draws, and about halves the sampling error."
    if unsettled.any() and (factor + 3 * error)[unsettled].max() < -3:
        warnings[0] += " Even three errors higher, none would come close to the best."
    elif (unsettled & sampled).any():
        warnings[0] += remedy
        return warnings
    if (sampled & (error > 0.01) & (factor + 2 * error > 0)).any():
        warnings[int(unsettled.any())] += remedy
    return warnings


def label_axes(ax: Axes, one: xr.Dataset, columns: tuple[int, ...] = (0, 1)) -> None:
    names = [style.plain(name) for name in one.column_name.values[list(columns)]]
    ax.set(xlabel=names[0], ylabel=names[1] if len(names) > 1 else "density")


@style.styled
def samples(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The data beside points drawn from the best model of each family, in the first two columns."""
    one = thinned(one_setting(results))
    sets = [("the data", style.INK, one.points.values)] + [
        (
            model.model.item(),
            style.colour(model.family.item()),
            model["sample"].dropna("sampled").values,
        )
        for model in family_leaders(one)
    ]
    size = (max(1.75 * len(sets), 4), 2.3)
    panels = style.panels(ax, 1, len(sets), size, sharex=True, sharey=True)[0]
    low, high = (f(one.points.values, axis=0) for f in (np.min, np.max))
    low, high = (
        low - (margin := 0.3 * np.where(high > low, high - low, (high - low).max())),
        high + margin,
    )
    for panel, (name, colour, points) in zip(panels, sets, strict=True):
        if points.shape[1] == 1:
            panel.hist(
                points,
                30,
                range=(low[0], high[0]),
                density=True,
                color=colour,
                histtype="stepfilled",
            )
        else:
            panel.scatter(*points.T[:2], dot_size(len(points)) / 2, colour, linewidths=0)
            panel.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        label_axes(panel, one, (0, 1)[: points.shape[1]])
        panel.set_title(style.plain(name))
        panel.locator_params(nbins=3)
        panel.label_outer()
    return panels
