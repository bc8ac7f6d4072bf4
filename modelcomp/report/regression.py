"""The report of `experiment=regression`."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.joining import first_setting
from modelcomp.regression.observations import as_dates
from modelcomp.report import evidence
from modelcomp.report import regression_figures as figures
from modelcomp.report import regression_findings as findings
from modelcomp.report.page import Page, Plot, Section, Table

_COLUMNS = {
    "elpd_difference": ("ΔLOO", ",.1f"),
    "elpd_difference_se": ("its SE", ",.1f"),
    "loo_rms": ("LOO RMS", ".4g"),
    "effective_parameters": ("parameters", ".1f"),
}
_DETAILS = {
    "prior_probability": ("prior probability", ".3f"),
    "log_occam_factor": ("log Occam factor", ",.1f"),
    "elpd_loo": ("LOO", ",.1f"),
    "elpd_k_fold": ("K-fold", ",.1f"),
    "k_fold_rms": ("K-fold RMS", ".4g"),
    "bic": ("BIC", ",.1f"),
    "period": ("period", ".5g"),
    "shortest_period": ("searched down to", ".3g"),
}


def page(stored: xr.Dataset) -> Page:
    results = first_setting(stored)
    inputs, outputs = (", ".join(results[name].values) for name in ("input", "output"))
    title = f"Which curve explains {outputs} from {inputs}?"
    conclusion = [evidence.verdict(results), *findings.prediction_verdict(results)]
    ranking, priors = evidence.ranking(results, _COLUMNS), findings.priors(results)
    details = evidence.details(results, _DETAILS)
    if "fitted" not in results or (best := evidence.best_model(results)) is None:
        return Page(title, conclusion, [], ranking, [Section("Scores", [details])], priors)
    if "period" in best and best.period.notnull():
        period = findings.period(results, best.period.item())
        conclusion[0] += f" The winner's period is {period}."
    conclusion[0] += f" {evidence.family_verdict(results)}"
    if results.posterior_probability.max() < 0.5:
        conclusion[0] += " No model is more likely than not, so predict with their average."
    warnings = [*findings.misfits(results), *evidence.evidence_warnings(results)]
    holds, sensitivity = findings.sensitivity(results, best)
    (conclusion if holds else warnings).append(sensitivity)

    def plot(name: str, caption: str) -> Plot:
        return Plot(name, caption, partial(getattr(figures, name), results))

    shown = ""
    if (scored := int(results.fitted.notnull().any("output").sum())) < (
        rows := int(results.y.notnull().any("output").sum())
    ):
        shown = f" The dots, like the leave-one-out scores, are {scored:,} of the {rows:,} rows."
    first: list[str | Plot | Table] = [
        plot(
            "curves",
            "The data with the best model, and with the average of all models by probability."
            + shown
            if "curve_x" in results
            else f"The data against the best model's fitted values.{shown}",
        )
    ]
    if "prediction" in results:
        first.append(_predictions(results))
    if "coefficient" in results and results.coefficient.notnull().any():
        first.append(_coefficients(results, best.model.item()))
    comparison: list[str | Plot | Table] = [
        plot(
            "evidence_against_complexity",
            "Evidence against complexity. A model with no fixed basis stands at its effective "
            "number of functions.",
        ),
        plot(
            "evidence_against_error",
            "Evidence against held-out error. The two agree where points run down to the right.",
        ),
        plot(
            "fit_against_occam",
            "The log evidence is the fit plus the log Occam factor, which is the price of "
            "flexibility. The further below the dashed line, the lower the evidence; models far "
            "from the best are left out.",
        ),
        evidence.family_table(results),
        details,
    ]
    checks: list[str | Plot] = [
        plot("sensitivity", "Each model's probability under narrower and wider priors."),
        plot("residuals", "The best model's residuals. About 95% should fall in the band."),
    ]
    sections = [
        Section("The curve", first),
        Section("Evidence, complexity and error", comparison),
        Section("Checks", checks),
    ]
    return Page(title, conclusion, warnings, ranking, sections, priors)


def _predictions(results: xr.Dataset) -> Table:
    frame = pd.DataFrame()
    for name, dated in zip(results.input.values, results.input_is_date.values, strict=True):
        values = results.new_x.sel(input=name).values
        frame[name] = np.datetime_as_string(as_dates(values), "auto") if dated else values
    formats = dict.fromkeys(frame, ".10g")
    for output in results.output.values:
        one = results.prediction.sel(output=output)
        # Enough decimals for three digits of the narrowest interval.
        width = float((one.sel(statistic="95%") - one.sel(statistic="5%")).min())
        decimals = 2 - int(np.floor(np.log10(max(width, 1e-300))))
        columns = {name: one.sel(statistic=name) for name in results.statistic.values}
        columns["std of curve"] = results.prediction_curve_std.sel(output=output)
        for statistic, column in columns.items():
            frame[f"{output} {statistic}"] = column.values
            formats[f"{output} {statistic}"] = f".{decimals}f" if 0 <= decimals < 9 else ".7g"
    noise = "error bars of the data's root mean square" if "sigma" in results else "the noise"
    caption = (
        f"New measurements as predicted by the average of all models, with {noise}. The last "
        "column is the doubt about the curve alone."
    )
    return Table("predictions", caption, frame, formats)


def _coefficients(results: xr.Dataset, name: str) -> Table:
    columns = {"coefficient_term": "term", "coefficient": "weight", "coefficient_std": "std"}
    frame = results[list(columns)].to_dataframe(["output", "term"]).reset_index("output")
    frame = frame[["output", *columns]].rename(columns=columns).dropna(subset="weight")
    caption = f"The curve of {name} is the sum of each term times its weight."
    if results.input_is_date.any():
        caption += " A date counts as its year, with a fraction."
    caption += " Terms can nearly cancel, so compute from the CSV, which has every digit."
    shown = frame if results.sizes["output"] > 1 else frame.drop(columns="output")
    return Table("coefficients", caption, shown, {"weight": ".7g", "std": ".2g"})
