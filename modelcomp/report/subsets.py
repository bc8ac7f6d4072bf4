"""The report of `experiment=subsets`, and its figures."""

import json
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from scipy.special import stdtr

from modelcomp.comparison.joining import first_setting
from modelcomp.core.arrays import Array
from modelcomp.report import style
from modelcomp.report.evidence import factor_in_words, percent, some
from modelcomp.report.page import Page, Plot, Section, Table

_SHOWN = 30  # predictors in a figure, and subsets


def _leading(results: xr.Dataset) -> Array:
    """The places of the most probable predictors, best first."""
    return np.argsort(-results.inclusion_probability.values, kind="stable")[:_SHOWN]


def _label_rows(ax: Axes, names: Array) -> None:
    short = [name if len(name) <= 28 else f"{name[:15]}…{name[-12:]}" for name in map(str, names)]
    ax.set_yticks(range(len(short)), [style.plain(name) for name in short])
    ax.set_ylim(len(short) - 0.5, -0.5)


@style.styled
def inclusion(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """Each predictor's inclusion probability, and which of the top subsets hold it."""
    results = first_setting(results)
    results = results.isel(predictor=_leading(results))
    rows = np.arange(results.sizes["predictor"])
    left, right = style.panels(ax, 1, 2, (7.6, 1.3 + 0.22 * len(rows)), sharey=True)[0]
    always = results.log_inclusion_bayes_factor.isnull().values
    error = 2 * results.inclusion_error.values if results.sampled else None
    colours = np.where(always, style.GREY, style.BLUE)
    left.barh(rows, results.inclusion_probability.values, 0.7, xerr=error, color=colours)
    left.plot(results.prior_inclusion_probability, rows, "|", color=style.INK, ms=11, label="prior")
    if "other_prior_inclusion" in results:
        other = results.other_prior_inclusion.values
        left.plot(other, rows, "o", color=style.ORANGE, clip_on=False, label="other model prior")
    left.set(xlim=(0, 1), xlabel="probability of inclusion")
    left.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.1)

    top = _listed(results).isel(model=slice(_SHOWN))
    edges = np.append(0, np.cumsum(top.posterior_probability.values + 1e-200))
    held = top.included.transpose("predictor", "model").values.astype(float)
    colour_map = ListedColormap(["#F0F0F0", style.BLUE])
    right.pcolormesh(
        edges,
        np.append(rows, len(rows)) - 0.5,
        held,
        cmap=colour_map,
        vmin=0,
        vmax=1,
        ec="w",
        lw=0.4,
    )
    right.set_xlabel("top subsets, by cumulative probability")
    right.tick_params(left=False)
    right.xaxis.set_major_formatter("{x:.2g}")
    right.locator_params(axis="x", nbins=4)
    _label_rows(left, results.predictor.values)
    return np.array([left, right])


@style.styled
def effects(results: xr.Dataset, ax: Axes | None = None) -> Array:
    """The averaged coefficients, the probability of each size, and the averaged fit.

    It needs the results of a sweep, which hold the columns' spreads and the fitted values.
    """
    results = first_setting(results)
    columns = results.isel(column=slice(1, None))
    mean, spread = (
        (columns[f"coefficient_{k}"] * columns.column_std).values for k in ("mean", "std")
    )
    order = np.argsort(-np.abs(mean), kind="stable")[:_SHOWN]
    size = (8.4, max(2.8, 1 + 0.2 * len(order)))
    left, middle, right = style.panels(ax, 1, 3, size)[0]
    response = style.plain(results.response.item())
    left.axvline(0, color=style.GREY, lw=0.8)
    left.errorbar(mean[order], range(len(order)), xerr=2 * spread[order], fmt="o", color=style.BLUE)
    left.set_xlabel(f"change in {response}\nper standard deviation")
    _label_rows(left, columns.column.values[order])
    middle.bar(results["size"].values, results.size_probability.values, color=style.BLUE)
    middle.set(xlabel="number of predictors", ylabel="probability")
    middle.xaxis.get_major_locator().set_params(integer=True)
    right.plot(results.fitted, results.observed, ".", color=style.BLUE, alpha=0.6, rasterized=True)
    right.axline((results.observed.mean().item(),) * 2, slope=1, color=style.GREY, lw=0.8)
    right.set(xlabel=f"averaged fit of {response}", ylabel=response)
    for panel in (middle, right):
        panel.set_box_aspect(1)
    return np.array([left, middle, right])


def _listed(results: xr.Dataset) -> xr.Dataset:
    """This setting's own top subsets, most probable first."""
    score = results.log_evidence.values + np.log(results.prior_probability.values + 1e-300)
    return results.isel(model=np.argsort(-score, kind="stable")[: np.isfinite(score).sum()])


def page(stored: xr.Dataset) -> Page:
    results = _listed(first_setting(stored))
    config = json.loads(results.attrs["config"])
    first: list[str | Plot | Table] = [
        Plot(
            "inclusion",
            "Left: the probability that each predictor belongs; grey ones are always in. Right: "
            "each column is one subset, with its predictors in blue.",
            partial(inclusion, results),
        ),
        _predictor_table(results),
    ]
    averaged: list[str | Plot | Table] = [
        Plot(
            "effects",
            "Coefficients averaged over all subsets, ± 2 standard deviations; the probability of "
            "each size of subset; and the data against the averaged fit.",
            partial(effects, results),
        ),
        Table(
            "coefficients",
            "Averaged coefficients, in the table's units. A subset without the column counts as "
            "zero, and a category is measured from its predictor's first.",
            results[["coefficient_mean", "coefficient_std"]]
            .to_dataframe()[["coefficient_mean", "coefficient_std"]]
            .set_axis(["mean", "std"], axis=1)
            .reset_index(),
        ),
    ]
    if "prediction" in results:
        frame = results.prediction.transpose("new", "statistic").to_pandas()
        frame.insert(0, "row", np.arange(len(frame)) + 1)
        caption = "Predictions for the complete rows of data.predict, noise included."
        averaged.append(
            Table("predictions", caption, frame, dict.fromkeys(frame.columns[1:], ".6g"))
        )
    equal = "subsets" if config["model_prior"] == "uniform" else "sizes of subset"
    priors = [
        "The constant is flat, p(σ²) ∝ 1/σ², and each subset's coefficients have the Zellner–Siow "
        f"prior at scale {config['scale']}.",
        f"All {equal} are equally likely before the data.",
    ]
    return Page(
        f"Which predictors explain {results.response.item()}?",
        _conclusion(results),
        _warnings(results),
        _ranking(results),
        [Section("Predictors", first), Section("The average of all subsets", averaged)],
        priors,
    )


def _names(results: xr.Dataset, chosen: Array) -> str:
    order = np.argsort(-results.inclusion_probability.values, kind="stable")
    return some(list(results.predictor.values[order[chosen[order]]]), 8)


def _conclusion(results: xr.Dataset) -> list[str]:
    chance = results.inclusion_probability.values
    free = results.log_inclusion_bayes_factor.notnull().values
    groups = {
        "The data call for {} (probability over 95%).": free & (chance > 0.95),
        "They lean towards {} (75% to 95%).": free & (chance > 0.75) & (chance <= 0.95),
        "They leave {} open (25% to 75%).": free & (chance >= 0.25) & (chance <= 0.75),
        "They speak against {} (under 25%).": free & (chance < 0.25),
        "Every subset holds {}.": ~free,
    }
    said = [text.format(_names(results, chosen)) for text, chosen in groups.items() if chosen.any()]
    said[0] = said[0].replace("They", "The data", 1)
    best, count = results.isel(model=0), int(free.sum())
    total = f"{2**count:,}" if count <= 30 else f"2^{count}"
    among = "subset that the sampler met" if results.sampled else f"of the {total} subsets"
    top = (
        f"The most probable {among} is {best.model.item()} (probability "
        f"{percent(best.posterior_probability.item())}). Its Bayes factor against the constant "
        f"alone is {factor_in_words(best.log_bayes_factor_against_constant.item())}."
    )
    if results.sampled:
        top += (
            f" Of {total} subsets, a sample gives each inclusion probability with a standard "
            f"error of at most {results.inclusion_error.max().item():.3f}."
        )
    return [" ".join(said), top]


def _warnings(results: xr.Dataset) -> list[str]:
    warnings, chance = [], results.inclusion_probability.values
    if not results.converged:
        warnings.append("The sampler did not converge, so treat these probabilities as rough.")
    if len(dependent := results.column.values[results.dependent.values.astype(bool)]):
        warnings.append(
            f"The other columns determine {', '.join(dependent)} exactly. Such columns share their "
            "probability, and the data cannot tell their coefficients apart."
        )
    if results.sizes["column"] >= results.row_count:
        warnings.append(
            "There are as many columns as rows, so large subsets fit exactly and say nothing. "
            "The result leans heavily on the prior."
        )
    if "other_prior_inclusion" in results:
        other = results.other_prior_inclusion.values
        if (moved := (np.abs(other - chance) > 0.2) & ((other > 0.5) != (chance > 0.5))).any():
            warnings.append(f"The verdict on {_names(results, moved)} depends on model_prior.")
    elif len(chance) > 20 and json.loads(results.attrs["config"])["model_prior"] == "uniform":
        warnings.append(
            "The uniform model prior expects half of these many predictors to matter, so some will "
            "get in by chance. model_prior=beta-binomial allows for their number."
        )
    residual = (results.observed - results.fitted).values
    distance = np.abs(residual - np.median(residual))
    if (scale := 1.48 * np.median(distance)) > 1e-9 * results.observed.std():
        # A spread taken from medians is worth about a third as many rows.
        far = distance.max() / scale
        if 2 * len(residual) * stdtr(len(residual) / 3, -far) < 1e-3:
            warnings.append(
                f"One row lies {far:.0f} standard deviations from the fit, where the models assume "
                "normal noise. Check it, or transform y."
            )
    return warnings


def _predictor_table(results: xr.Dataset) -> Table:
    shown = {
        "inclusion_probability": "probability",
        **({"inclusion_error": "its SE"} if results.sampled else {}),
        "log_inclusion_bayes_factor": "log BF",
        "other_prior_inclusion": "with the other model prior",
    }
    frame = pd.DataFrame({new: results[old].values for old, new in shown.items() if old in results})
    frame.insert(0, "predictor", results.predictor.values)
    return Table(
        "inclusion",
        "Inclusion probabilities. BF is the Bayes factor for including the predictor, averaged "
        "over all the others. The model priors are uniform and beta-binomial.",
        frame.sort_values(["probability", "log BF"], ascending=False, kind="stable"),
        dict.fromkeys(shown.values(), ".3f") | {"log BF": ",.2f"},
    )


def _ranking(results: xr.Dataset) -> Table:
    shown = {
        "log_evidence": "log evidence",
        "log_bayes_factor": "log BF",
        "posterior_probability": "probability",
        "model": "subset",
    }
    return Table(
        "ranking",
        "The most probable subsets. BF is the Bayes factor against the best evidence among them.",
        pd.DataFrame({new: results[old].values for old, new in shown.items()}),
        {"log evidence": ",.2f", "log BF": ",.2f", "probability": ".3g"},
    )
