"""The report of `experiment=lines`."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.mixtures.estimates import StraightLine
from modelcomp.mixtures.sampler import MAX_POINTS
from modelcomp.report import evidence
from modelcomp.report.lines_figures import (
    best_single_line,
    fitted_lines,
    line_posterior,
    with_lines,
)
from modelcomp.report.page import Page, Plot, Section, Table
from modelcomp.report.points import one_setting, ranked, samples, sampling_warnings

_LISTED = 12
_PRIORS = (
    "These are densities of (x, y), so they cannot be ranked against a regression of y on x.",
    "Lengths are in units of s, the points' root-mean-square distance from their spatial median "
    "over √2. Angles are uniform; offsets and centres are normal about that median, with "
    "standard deviation 2s. The spread along the lines is half-Cauchy(s), and the noise across "
    "them half-Cauchy(s/4). Several lines share both, and are at least twice as long as wide.",
    "Outliers come from a round normal background, of unknown centre and size. For one line their "
    "rate is Beta(1, 3). With no line, the points are one round normal cloud.",
)


def page(results: xr.Dataset) -> Page:
    one = one_setting(results)
    single, sections = best_single_line(one), []
    if with_lines(one):
        caption = (
            "The best model of each family. Thick lines are the estimates, and faint ones are "
            "drawn from the posterior. Crosses are probable outliers, with their row numbers."
        )
        sections.append(
            Section(
                "The lines", [Plot("lines", caption, partial(fitted_lines, one)), _line_table(one)]
            )
        )
    if single is not None:
        caption = (
            f"The posterior under {single.model.item()}. The regions hold 50%, 90% and 99%. "
            "The offset is in the units of the data."
        )
        plot = Plot("posterior", caption, partial(line_posterior, one))
        sections.append(Section("How well is the line known?", [plot, _estimates(single)]))
    if (robust := _with_outliers(one)) is not None:
        sections.append(Section("Outliers", [_outlier_table(robust)]))
    if ranked(one).sizes["model"]:
        caption = "Points drawn from each fitted model. A good model's points look like the data."
        sections.append(
            Section("What the models generate", [Plot("samples", caption, partial(samples, one))])
        )
    conclusion = [_verdict(one), *_findings(one), f"Assumed: {one.assumption.item()}."]
    warnings = [*_doubts(one), *sampling_warnings(one)]
    return Page(
        "Lines and outliers", conclusion, warnings, evidence.ranking(one), sections, _PRIORS
    )


def _line(model: xr.Dataset, line: int = 0, estimate: int = 0) -> StraightLine:
    return StraightLine(model.angle.values[line, estimate], model.offset.values[line, estimate])


def _equation(model: xr.Dataset, line: int = 0) -> str:
    """Far from the origin, a line needs more digits to pass through its points."""
    points = model.points.values
    sizes, spans = np.abs(points).max(axis=0), np.ptp(points, axis=0)
    far = (sizes[spans > 0] / spans[spans > 0]).max(initial=1)
    return _line(model, line).equation(int(np.clip(5 + np.log10(far), 6, 17)))


def _likeliest(one: xr.Dataset) -> xr.Dataset:
    return one.isel(model=int(one.posterior_probability.values.argmax()))


def _verdict(one: xr.Dataset) -> str:
    """The models of several lines share one family's prior, so the highest evidence among them
    need not be the most probable model."""
    likeliest, best = _likeliest(one), evidence.best_model(one)
    if best is None or likeliest.log_bayes_factor == 0:
        return evidence.verdict(one)
    return (
        f"The most probable model is {likeliest.model.item()} "
        f"({evidence.percent(likeliest.posterior_probability.item())}). The highest evidence is "
        f"that of {best.model.item()}, by {-likeliest.log_bayes_factor.item():.2f} nats, but it "
        "shares its family's prior probability with others."
    )


def _with_outliers(one: xr.Dataset) -> xr.Dataset | None:
    """The best model with outliers, among those of one line unless another is the likeliest."""
    if "outlier_probability" not in one:
        return None
    robust = one.isel(model=one.outlier_rate.notnull().values)
    robust = robust.isel(
        model=((robust.complexity == 1) | (robust.model == _likeliest(one).model.item())).values
    )
    return evidence.best_model(robust)


def _findings(one: xr.Dataset) -> list[str]:
    findings, best, robust = [], _likeliest(one), _with_outliers(one)
    if count := int(best.complexity):
        x, y = one.column_name.values
        lines = "; ".join(_equation(best, k) for k in range(count))
        named = "" if (x, y) == ("x", "y") else f", where x is {x} and y is {y}"
        findings.append(f"{'Its lines are' if count > 1 else 'Its line is'} {lines}{named}.")
    if robust is None:
        return findings
    rows = one.row.values[robust.outlier_probability.values > 0.5]
    listed = evidence.some([f"{row:.0f}" for row in rows], _LISTED)
    flagged = f"row{'s' * (len(rows) > 1)} {listed}" if len(rows) else "no row"
    line = f" is {_equation(robust)}, and" if robust.model != best.model else ""
    findings.append(f"The fit of {robust.model.item()}{line} sets aside {flagged}.")
    plain = ranked(
        one.isel(model=((one.complexity == robust.complexity) & one.outlier_rate.isnull()).values)
    )
    if plain.sizes["model"]:
        factor = robust.log_evidence.item() - plain.log_evidence.values[0]
        findings.append(
            f"Compared with {plain.model.values[0]}, the Bayes factor "
            f"{'for' if factor > 0 else 'against'} outliers is "
            f"{evidence.factor_in_words(abs(factor))}: {evidence.strength(abs(factor))} evidence."
        )
    return findings


def _doubts(one: xr.Dataset) -> list[str]:
    doubts, best = [], evidence.best_model(one)
    spreads = one.points.values.std(axis=0)
    if "share a unit" in one.assumption.item() and 0 < 10 * spreads.min() < spreads.max():
        doubts.append(
            f"{one.column_name.values[spreads.argmax()]} spreads "
            f"{spreads.max() / spreads.min():,.0f} "
            "times as far as the other column, which alone makes the points look like a line. If "
            "their units differ, give data.sigma_x and data.sigma_y, or set units=spread."
        )
    values = [len(np.unique(column)) for column in one.points.values.T]
    mixed = best is not None and best.family.item() not in ("none", "line")
    if mixed and 1 < min(values) <= min(10, one.sizes["point"] / 5):
        doubts.append(
            f"{one.column_name.values[np.argmin(values)]} takes only {min(values)} values, so "
            "the lines or outliers may only trace that grid."
        )
    if one.sizes["point"] > MAX_POINTS and (one.skipped != "").any():
        doubts.append(
            f"Outliers and several lines were not tried, since they take at most {MAX_POINTS:,} "
            "points. Try them on a random sample of the rows."
        )
    single = best_single_line(one)
    if best is not None and single is not None and "reduced_chi_square" in one:
        misfit, points = single.reduced_chi_square.item(), single.line_points.values[0]
        if misfit > 1 + 4 * np.sqrt(2 / max(points - 2, 1)):
            doubts.append(
                f"χ² is {misfit:,.1f} for each degree of freedom under {single.model.item()}, so "
                "the error bars may be too small. scatter=true adds an unknown scatter to them."
            )
    if best is not None and "outlier_rate" in one and best.outlier_rate > 0.5:
        doubts.append(
            "Most points are outliers in the best model, so its line describes a minority."
        )
    return doubts


def _line_table(one: xr.Dataset) -> Table:
    rows = [
        {
            "model": model.model.item(),
            "line": k + 1,
            "points": model.line_points.values[k],
            **_described(_line(model, k)),
            "angle, 5%": np.degrees(model.angle_interval.values[k, 0]),
            "angle, 95%": np.degrees(model.angle_interval.values[k, 1]),
        }
        for model in with_lines(one)
        for k in range(int(model.complexity))
    ]
    caption = (
        "Maximum-likelihood lines, each point weighted by its membership. Angles are in degrees."
    )
    return Table("lines", caption, pd.DataFrame(rows), {"points": ",.1f"})


def _described(line: StraightLine) -> dict[str, float]:
    return {"slope": line.slope, "intercept": line.intercept, "angle": np.degrees(line.angle)}


def _estimates(model: xr.Dataset) -> Table:
    lines = {name: _line(model, 0, i) for i, name in enumerate(model.estimate.values)}
    frame = pd.DataFrame(
        {"estimate": name, **_described(line), "offset": line.offset}
        for name, line in lines.items()
    )
    caption = (
        "The mode, the mean and the median minimise the chance of a miss, the squared error and "
        "the absolute error. The offset is the signed distance from the origin."
    )
    return Table("estimates", caption, frame)


def _outlier_table(model: xr.Dataset) -> Table:
    chance = model.outlier_probability.values
    order = np.argsort(-chance.round(3), kind="stable")[: int(np.clip((chance > 0.1).sum(), 3, 30))]
    frame = pd.DataFrame(
        np.column_stack([model.points.values[order], chance[order]]),
        columns=["x", "y", "outlier probability"],
    )
    frame.insert(0, "row", model.row.values[order].astype(int))
    caption = (
        f"The likeliest outliers under {model.model.item()}, whose rate is about "
        f"{model.outlier_rate.item():.0%}. Rows count from 1; outliers.csv has them all."
    )
    return Table("outliers", caption, frame, {"outlier probability": ".3f"})
