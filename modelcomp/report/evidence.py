"""What every experiment says and draws about its evidences."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from modelcomp.comparison.joining import first_setting, swept
from modelcomp.comparison.table import best_first, families, fitted
from modelcomp.report import style
from modelcomp.report.tables import Table


def best_model(results: xr.Dataset) -> xr.Dataset | None:
    """The row with the highest ranked evidence, of one setting; None if no model has one."""
    factors = results.log_bayes_factor
    return None if factors.isnull().all() else results.isel(model=best_first(results)[0])


def by_family(results: xr.Dataset) -> Iterator[tuple[str, xr.Dataset]]:
    """Each family with its rows, in order of complexity."""
    family, complexity = results.family.values, results.complexity.values
    for name in dict.fromkeys(family):
        members = np.flatnonzero(family == name)
        yield str(name), results.isel(model=members[np.argsort(complexity[members], kind="stable")])


def factor_in_words(log_factor: float) -> str:
    """A Bayes factor of any size, from its natural logarithm."""
    digits = log_factor / math.log(10)
    if abs(digits) >= 6:
        return f"10^{digits:.0f}"
    return f"{10**digits:,.0f}" if digits >= 1 else f"{10**digits:.2g}"


def strength(log_factor: float) -> str:
    """Kass and Raftery's (1995) grades."""
    grades = ((5, "very strong"), (3, "strong"), (1, "positive"))
    return next((word for limit, word in grades if log_factor >= limit), "weak")


def percent(probability: float) -> str:
    """A probability that is never rounded to certainty."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def verdict(results: xr.Dataset) -> str:
    """Which model the evidence picks, and by how much."""
    ranked = results[["log_bayes_factor", "posterior_probability"]].to_dataframe()
    ranked = ranked.iloc[best_first(results)].dropna(subset="log_bayes_factor")
    if ranked.empty:
        return "None of these models has an evidence."
    if len(ranked) == 1:
        return f"Only {ranked.index[0]} has an evidence, so there is no Bayes factor."
    margin = -ranked.log_bayes_factor.iloc[1]
    return (
        f"The evidence picks {ranked.index[0]} (probability "
        f"{percent(ranked.posterior_probability.iloc[0])}). Its Bayes factor against the next, "
        f"{ranked.index[1]}, is {factor_in_words(margin)}: {strength(margin)} evidence."
    )


def family_verdict(results: xr.Dataset) -> str:
    """The most probable family, if there are several."""
    table = families(results)
    shares = table.posterior_probability.to_series()
    if (table.prior_probability > 0).sum() < 2:
        return ""
    return f"The most probable family is {shares.idxmax()} ({percent(shares.max())})."


def family_table(results: xr.Dataset) -> Table:
    """Each family's prior and posterior probability."""
    frame = families(results).to_dataframe().query("prior_probability > 0")
    frame = frame[["prior_probability", "posterior_probability"]].set_axis(
        ["prior", "posterior"], axis=1
    )
    return Table(
        "families",
        "The probability of each family, before and after the data.",
        frame.sort_values("posterior", ascending=False).reset_index(),
        {"prior": ".3f", "posterior": ".3f"},
    )


def details(results: xr.Dataset, columns: Mapping[str, tuple[str, str]]) -> Table:
    """Further variables of the fitted models, in the order of the sweep."""
    shown = {name: column for name, column in columns.items() if name in results}
    frame = pd.DataFrame({heading: results[name].values for name, (heading, _) in shown.items()})
    frame.insert(0, "model", results.model.values)
    caption = "Further scores, in the order of the sweep."
    return Table("details", caption, frame[fitted(results)], dict(shown.values()))


def some(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" * (len(names) > most))


def evidence_warnings(results: xr.Dataset) -> list[str]:
    """Unconverged evidences, a lead within numerical error, and a winner at its range's end."""
    warnings = []
    if unsettled := list(results.model.values[results.evidence_converged.values == 0]):
        warnings.append(f"The computation did not converge for {some(unsettled)}.")
    if (best := best_model(results)) is None:
        return warnings
    factor, error = results.log_bayes_factor.values, results.log_bayes_factor_error.values
    if close := list(results.model.values[(error > 0.01) & (factor + 2 * error > 0)]):
        warnings.append(f"The lead over {some(close)} is within the numerical error.")
    kin = (results.family.values == best.family.item()) & np.isfinite(
        factor + results.complexity.values
    )
    sizes = np.unique(results.complexity.values[kin])
    if "grid_limit" in best and (limit := best.grid_limit.item()):
        warnings.append(
            f"{best.model.item()} has the largest {limit} of this sweep, so a still more complex "
            "model may do better."
        )
    elif len(sizes) > 1 and best.complexity == sizes[-1]:
        warnings.append(
            f"{best.model.item()} is the most complex of its family in this sweep, so a still "
            "more complex model may do better."
        )
    elif len(sizes) > 1 and best.complexity == np.nanmin(results.complexity) > 2:
        warnings.append(
            f"{best.model.item()} is the simplest of its family in this sweep, so a still "
            "simpler model may do better."
        )
    return warnings


def ranking(results: xr.Dataset, columns: Mapping[str, tuple[str, str]] | None = None) -> Table:
    """All models, best first. `columns` adds variables: {name: (heading, format)}."""
    shown = {
        "log_evidence": ("log evidence", ",.2f"),
        "log_bayes_factor": ("log BF", ",.2f"),
        "posterior_probability": ("probability", ".3f"),
    }
    if (results.log_evidence_error > 0.005).any():
        shown = {"log_evidence": shown["log_evidence"], "log_evidence_error": ("±", ".2f")} | shown
    shown |= {name: column for name, column in (columns or {}).items() if name in results}
    frame = pd.DataFrame({"model": results.model.values})
    for name, (heading, _) in shown.items():
        frame[heading] = results[name].values
    flag = np.where(results.evidence_converged.values == 0, ", not converged", "")
    frame["method"] = np.char.add(results.evidence_method.values.astype(str), flag)
    frame.loc[frame["log BF"].isna(), "probability"] = np.nan
    frame = frame[fitted(results)]
    return Table(
        "ranking",
        "All models, best evidence first. Logarithms are natural; BF is the Bayes factor against "
        "the best. A model with no evidence, or only a maximised one, takes no probability.",
        frame.iloc[best_first(results.isel(model=fitted(results)))].dropna(axis=1, how="all"),
        dict(shown.values()),
    )


def winners(results: xr.Dataset) -> Table:
    """The best model at each value of the swept settings."""
    keys = swept(results)
    rows = []
    for place in np.ndindex(*(results.sizes[key] for key in keys)):
        one = results[["log_bayes_factor", "posterior_probability"]].isel(
            dict(zip(keys, place, strict=True))
        )
        row = {key: one[key].item() for key in keys}
        if (best := best_model(one)) is not None:
            row |= {
                "best model": best.model.item(),
                "complexity": best.complexity.item(),
                "probability": best.posterior_probability.item(),
            }
        rows.append(row)
    caption = "The model that the evidence picks at each swept setting."
    return Table("settings", caption, pd.DataFrame(rows), {"probability": ".3f"})


@style.styled
def evidence_against(
    results: xr.Dataset,
    ax: Axes | None = None,
    variable: str = "complexity",
    label: str = "complexity (number of parameters)",
) -> Axes:
    """The log Bayes factor against any variable, with a line through each family."""
    results, ax = first_setting(results), style.axes(ax)
    for family, rows in by_family(
        results[["log_bayes_factor", "log_bayes_factor_error", variable]]
    ):
        if rows.log_bayes_factor.isnull().all():
            continue
        error = rows.log_bayes_factor_error.values
        ax.errorbar(
            rows[variable].values,
            rows.log_bayes_factor.values,
            error if np.nanmax(error) > 0.05 else None,
            # A grid of several keys has no one order, so a line through it would zigzag.
            linestyle="" if (np.diff(rows.complexity.values) == 0).any() else "-",
            **style.line(family),
        )
    ax.set_xlabel(style.plain(label))
    if variable == "complexity":
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    style.bayes_factor_axis(ax, results.log_bayes_factor.values)
    if ax.containers:
        style.side_legend(ax)
    return ax
