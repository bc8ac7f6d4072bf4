"""The report of `experiment=regression`."""

import json
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.joining import first_setting
from modelcomp.regression.observations import as_dates
from modelcomp.report import evidence
from modelcomp.report import regression_figures as figures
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
}
_FAULTS = {
    "uneven": "their spread changes {:.1f}-fold across the data, where the models assume one level",
    "serial": "neighbours are correlated ({:.2f}), where the models assume independence",
    "outlying": "one lies {:.1f} standard deviations out (family=robust allows for outliers)",
    "error_bars": "their size is {:.2g} times what the error bars claim",
}
_PRIORS = {
    "Hierarchical": "The constant is flat, p(σ²) ∝ 1/σ², and the weights are independent normals "
    "that give the curve a variance of g·{scale}²·σ², with g ~ InverseGamma(1/2, 1/2).",
    "ZellnerSiow": "The constant is flat, p(σ²) ∝ 1/σ², and the weights have the Zellner–Siow "
    "prior at scale {scale}.",
    "EmpiricalBayes": "The weight and noise precisions maximise each model's evidence.",
    "FixedPrecisions": "The weights have precision {weight}, and the noise {noise}.",
    "NormalGamma": "τ = 1/σ² ~ Gamma({shape}, {rate}), and the weights have mean {mean} and "
    "precision τ·{precision}.",
}
_FAMILY_PRIORS = {
    "gp": "A Gaussian process's lengths are log-normal about 0.3 of the range of x, and its scale "
    "has the weights' prior.",
}


def page(stored: xr.Dataset) -> Page:
    results = first_setting(stored)
    inputs, outputs = (", ".join(results[name].values) for name in ("input", "output"))
    title = f"Which curve explains {outputs} from {inputs}?"
    conclusion = [evidence.verdict(results), *_prediction_verdict(results)]
    ranking, priors = evidence.ranking(results, _COLUMNS), _priors(results)
    details = evidence.details(results, _DETAILS)
    if "fitted" not in results or (best := evidence.best_model(results)) is None:
        return Page(title, conclusion, [], ranking, [Section("Scores", [details])], priors)
    if "period" in best and best.period.notnull():
        unit = " years" if results.input_is_date.values[0] else ""
        conclusion[0] += f" The winner's period is {best.period.item():.5g}{unit}."
    conclusion[0] += f" {evidence.family_verdict(results)}"
    if results.posterior_probability.max() < 0.5:
        conclusion[0] += " No model is more likely than not, so predict with their average."
    warnings = [*_misfits(results), *evidence.evidence_warnings(results)]
    holds, sensitivity = _sensitivity(results, best)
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


def _prediction_verdict(results: xr.Dataset) -> list[str]:
    if "elpd_difference" not in results:
        return []
    leader = results.model.values[np.nanargmax(results.elpd_difference.values)]
    best = evidence.best_model(results)
    if best is None:
        return [f"Leave-one-out prediction favours {leader}."]
    if best.model.item() == leader:
        return [f"{leader} also predicts left-out points best."]
    gap, error = -best.elpd_difference.item(), best.elpd_difference_se.item()
    # Below 4 nats the standard error of a LOO difference is itself unreliable.
    judgement = "a clear lead" if gap > max(2 * error, 4) else "too little to tell them apart"
    return [
        f"{leader} predicts left-out points better, by {gap:,.1f} ± {error:,.1f} nats: {judgement}."
    ]


def _sensitivity(results: xr.Dataset, best: xr.Dataset) -> tuple[bool, str]:
    """Whether the winner holds within a factor of 10 in the prior's scale, and that in words."""
    scales = results.prior_scale.values
    scaled = results.scaled_log_evidence.where(results.prior_probability > 0)
    leaders = scaled.idxmax("model").values
    name, middle = best.model.item(), len(scales) // 2
    changed = np.flatnonzero(leaders != name)
    below, above = changed[changed < middle][-1:], changed[changed > middle][:1]
    if best.evidence_method == "maximised":
        return True, "The prior's scale is maximised, so there is none to vary."
    if not len(below) + len(above):
        return (
            True,
            f"{name} wins with a prior from {scales[0]:g} to {scales[-1]:g} times as wide.",
        )
    low = scales[below[0] + 1] if len(below) else scales[0]
    high = scales[above[0] - 1] if len(above) else scales[-1]
    rivals = [f"{leaders[i]} wins at {_round(scales[i])}" for i in (*below, *above)]
    text = f"{name} wins with a prior from {_round(low)} to {_round(high)} times as wide; "
    text += " and ".join(rivals) + "."
    holds = low < 0.101 and high > 9.9
    return holds, text if holds else f"The winner depends on the prior. {text}"


def _round(scale: float) -> str:
    return f"{scale:.0f}" if scale >= 10 else f"{scale:.2g}"


def _misfits(results: xr.Dataset) -> list[str]:
    warnings = []
    for output in results.output.values:
        one = results.sel(output=output)
        faults = [
            text.format(one.check_statistic.sel(check=check).item())
            for check, text in _FAULTS.items()
            if one.check_p_value.sel(check=check) < 1e-3
        ]
        if faults:
            warnings.append(
                f"Even the best model does not fit {output}. Its residuals show that "
                f"{'; and '.join(faults)}. Trust the probabilities and bands less."
            )
    if "new_x" in results:
        beyond = (results.new_x < results.x.min("row")) | (results.new_x > results.x.max("row"))
        if count := int(beyond.any("input").sum()):
            warnings.append(
                f"{count} of the predictions lie outside the data, where they rest on the form of "
                "the curve alone."
            )
    return warnings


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
        for statistic in results.statistic.values:
            frame[f"{output} {statistic}"] = one.sel(statistic=statistic).values
            formats[f"{output} {statistic}"] = f".{decimals}f" if 0 <= decimals < 9 else ".7g"
    caption = "New measurements as predicted by the average of all models, noise included."
    return Table("predictions", caption, frame, formats)


def _priors(results: xr.Dataset) -> list[str]:
    prior = json.loads(results.attrs["config"])["prior"]
    kind = prior["_target_"].rpartition(".")[2]
    known = ["The error bars are known, so σ is 1 in their units."] * ("sigma" in results)
    return [
        _PRIORS[kind].format(**prior) if kind in _PRIORS else f"{kind}.",
        *known,
        "An unknown period is log-uniform, and the widths of a basis are equally likely.",
        *(text for family, text in _FAMILY_PRIORS.items() if family in results.family.values),
    ]
