"""The report of `experiment=clusters`, with its figures."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.core.arrays import Array
from modelcomp.core.mixture import GaussianMixture
from modelcomp.report import evidence, outlines, style
from modelcomp.report.page import Page, Plot, Section, Table
from modelcomp.report.points import (
    dot_size,
    label_axes,
    one_setting,
    ranked,
    samples,
    sampling_warnings,
    thinned,
)

_SURE = 0.9
_PRIORS = (
    "The weights are Dirichlet(2, ..., 2). In standardised columns, a cluster's covariance is "
    "inverse-Wishart with mean βI, and its centre is normal with covariance 400Σ/β. The clusters "
    "share β, which is equally likely to be 1, 1/3, 1/9, ... 1/3¹⁵.",
    "Each evidence covers all K! labellings. The clusters that are shown are the posterior means "
    "about the best peak that was found.",
)


def _best(results: xr.Dataset) -> xr.Dataset:
    """The best model of the first setting, with only its own clusters."""
    best = evidence.best_model(one_setting(results))
    assert best is not None
    best = best.isel(cluster=best.cluster_weight.notnull().values)
    return best.isel(other_column=slice(best.sizes["column"]))


def _colour(cluster: int | np.integer) -> str:
    return style.PALETTE[cluster % len(style.PALETTE)]


def page(results: xr.Dataset) -> Page:
    one, best = one_setting(results), _best(results)
    caption = (
        f"The clusters of {best.model.item()}, at two standard deviations. Faint points belong to "
        f"theirs with a probability below {_SURE:.0%}. memberships.csv has every point's."
    )
    found: list = [Plot("clusters", caption, partial(clusters, one)), _cluster_table(best)]
    if "example_xy" in one:
        caption = "The most typical outlines of each cluster."
        found.insert(0, Plot("outlines", caption, partial(clustered_outlines, one)))
    if "label" in one:
        found.append(_label_table(best))
    counted = partial(evidence.evidence_against, one, label="number of clusters")
    generated = "Points drawn from each fitted model. A good model's points look like the data."
    sections = [
        Section("The clusters", found),
        Section(
            "How many are there?",
            [
                Plot("evidence", "The evidence, with its numerical error.", counted),
                _count_table(one),
            ],
        ),
        Section("What the models generate", [Plot("samples", generated, partial(samples, one))]),
    ]
    shares = _counts(one)
    sure = (best.membership.values.max(axis=1) >= _SURE).mean()
    conclusion = [
        evidence.verdict(one),
        f"Over all covariances, the most probable number of clusters is {shares.idxmax()} "
        f"({evidence.percent(shares.max())}).",
    ]
    if best.complexity > 1:
        conclusion.append(
            f"{np.floor(100 * sure):.0f}% of the points belong to one cluster of "
            f"{best.model.item()} with a probability of {_SURE:.0%} or more."
        )
    ranking = evidence.ranking(one, {"occupied_clusters": ("occupied", ".0f")})
    return Page(
        "Clusters",
        conclusion,
        _doubts(one, best) + sampling_warnings(one),
        ranking,
        sections,
        _PRIORS,
    )


def _doubts(one: xr.Dataset, best: xr.Dataset) -> list[str]:
    doubts, shares = [], best.membership.values
    certainty = ((shares**2).sum(axis=0) + 1e-9) / (shares.sum(axis=0) + 1e-9)
    if best.occupied_clusters < best.complexity:
        count = best.occupied_clusters.item()
        doubts.append(f"The points fill only {count:.0f} of the clusters of {best.model.item()}.")
    elif certainty.min() < 0.85:
        doubts.append(
            "Some clusters overlap. The evidence counts normal components, and one skewed or "
            "heavy-tailed group can take several."
        )
    if bounds := int(((one.evidence_method == "variational") & (one.log_bayes_factor > -20)).sum()):
        doubts.append(
            f"The evidence of {bounds} leading model{'s' * (bounds > 1)} is a variational bound, "
            "which undervalues overlapping clusters. Its ± is an estimate of that shortfall."
        )
    return doubts


def _counts(one: xr.Dataset) -> pd.Series:
    one = ranked(one)
    return (
        pd.Series(one.posterior_probability.values).groupby(one.complexity.values.astype(int)).sum()
    )


def _count_table(one: xr.Dataset) -> Table:
    frame = _counts(one).rename_axis("clusters").reset_index(name="probability")
    return Table(
        "counts", "The probability of each number of clusters.", frame, {"probability": ".3f"}
    )


def _cluster_table(best: xr.Dataset) -> Table:
    count = best.sizes["cluster"]
    frame = pd.DataFrame(
        {
            "cluster": np.arange(1, count + 1),
            "weight": best.cluster_weight.values,
            "points": np.bincount(best.membership.values.argmax(axis=1), minlength=count),
        }
    )
    deviations = np.sqrt(np.einsum("kii->ki", best.cluster_covariance.values))
    for i, name in enumerate(best.column_name.values[:4]):
        frame[f"{name}: mean"], frame[f"{name}: SD"] = (
            best.cluster_mean.values[:, i],
            deviations[:, i],
        )
    more = " results.nc has all the columns." * (best.sizes["column"] > 4)
    return Table(
        "clusters", f"The clusters of {best.model.item()}.{more}", frame, {"weight": ".3f"}
    )


def _label_table(best: xr.Dataset) -> Table:
    numbers = best.membership.values.argmax(axis=1) + 1
    frame = pd.crosstab(best.label.values, numbers).add_prefix("cluster ")
    caption = "How the known classes, which the models never saw, fall into the clusters."
    return Table("labels", caption, frame.rename_axis("class").reset_index().head(200))


@style.styled
def clusters(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The best model's clusters, in pairs of the three columns that separate them most."""
    best = thinned(_best(results))
    weights, means, covariances = (
        best[f"cluster_{k}"].values for k in ("weight", "mean", "covariance")
    )
    points, shares = best.points.values, best.membership.values
    if points.shape[1] == 1:
        ax = style.axes(ax)
        heights, edges, _ = ax.hist(points, 40, density=True, color="0.85", histtype="stepfilled")
        grid = np.linspace(edges[0], edges[-1], 500)
        curves = np.exp(GaussianMixture(weights, means, covariances).log_joint(grid[:, None]))
        for k, curve in enumerate(curves):
            ax.plot(grid, curve, color=_colour(k), label=f"cluster {k + 1}")
        ax.set_ylim(0, 1.05 * min(max(curves.max(), np.max(heights)), 2 * np.max(heights)))
        label_axes(ax, best, (0,))
        style.side_legend(ax)
        return np.array([ax])
    within = weights @ np.einsum("kii->ki", covariances)
    separation = weights @ (means - weights @ means) ** 2 / within
    pairs = list(itertools.combinations(np.sort(np.argsort(-separation, kind="stable")[:3]), 2))
    panels = style.panels(ax, 1, len(pairs), (6.2, 4) if len(pairs) == 1 else (8.6, 2.9))[0]
    turn = np.linspace(0, 2 * np.pi, 80)
    for panel, pair in zip(panels, map(list, pairs), strict=True):
        colours = [_colour(k) for k in shares.argmax(axis=1)]
        alpha = np.where(shares.max(axis=1) >= _SURE, 0.9, 0.35)
        panel.scatter(*points[:, pair].T, dot_size(len(points)), colours, alpha=alpha, linewidths=0)
        panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())
        panel.locator_params(axis="x", nbins=6 if len(pairs) == 1 else 3)
        for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
            ring = (
                2
                * np.linalg.cholesky(covariance[np.ix_(pair, pair)])
                @ [np.cos(turn), np.sin(turn)]
            )
            panel.plot(*(ring + mean[pair, None]), color=_colour(k), label=f"cluster {k + 1}")
        label_axes(panel, best, tuple(pair))
        panel.locator_params(nbins=5)
    if len(weights) <= len(style.PALETTE):
        style.side_legend(panels[-1])
    return panels


@style.styled
def clustered_outlines(results: xr.Dataset, ax: Axes | None = None) -> Axes:
    """A row for each cluster: its most typical members."""
    shown = outlines.as_points(_best(results).example_xy)
    filled = np.flatnonzero(np.isfinite(shown[:, 0, 0]))
    columns = shown.shape[1]
    ax = outlines.canvas(ax, columns, len(filled), (7.6, 7.6 * len(filled) / (columns + 1.2)), 1.2)
    for row, k in enumerate(filled):
        curves = shown[k][np.isfinite(shown[k, :, 0])]
        placed = outlines.closed(outlines.fitted(curves, curves))
        placed += np.arange(len(curves))[:, None] - 1j * row
        outlines.lines(ax, placed, color=_colour(k), linewidth=0.8)
        outlines.label(ax, -0.6 - 1j * row, f"cluster {k + 1}", ha="right", size=8)
    return ax
