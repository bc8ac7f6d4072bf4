"""What a regression's report says in words."""

import json

import numpy as np
import xarray as xr

from modelcomp.report import evidence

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


def prediction_verdict(results: xr.Dataset) -> list[str]:
    if "elpd_difference" not in results:
        return []
    leader = results.model.values[np.nanargmax(results.elpd_difference.values)]
    best = evidence.best_model(results)
    if best is None:
        return [f"Leave-one-out prediction favours {leader}."]
    if best.elpd_difference > -0.05:
        return [f"{best.model.item()} also predicts left-out points as well as any."]
    gap, error = -best.elpd_difference.item(), best.elpd_difference_se.item()
    # Below 4 nats the standard error of a LOO difference is itself unreliable.
    judgement = "a clear lead" if gap > max(2 * error, 4) else "too little to tell them apart"
    return [
        f"{leader} predicts left-out points better, by {gap:,.1f} ± {error:,.1f} nats: {judgement}."
    ]


def sensitivity(results: xr.Dataset, best: xr.Dataset) -> tuple[bool, str]:
    """Whether the winner holds within a factor of 10 in the prior's scale, and that in words."""
    scales = results.prior_scale.values
    scaled = results.scaled_log_evidence.where(results.prior_probability > 0)
    leaders = scaled.idxmax("model").values
    name, middle = best.model.item(), len(scales) // 2
    changed = np.flatnonzero(scaled.max("model") > scaled.sel(model=name) + 1e-6)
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


def period(results: xr.Dataset, value: float) -> str:
    """A period in the units of x or, for dates, in a unit that suits it."""
    if not results.input_is_date.values[0]:
        return f"{value:.5g}"
    days = value * 365.2425
    if days > 300:
        return f"{value:.5g} years"
    return f"{days:.5g} days" if days > 2 else f"{24 * days:.5g} hours"


def _round(scale: float) -> str:
    return f"{scale:.0f}" if scale >= 10 else f"{scale:.2g}"


def misfits(results: xr.Dataset) -> list[str]:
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
    for name in results.input.values[results.input_is_date.values == 0]:
        low, middle, high = np.nanquantile(results.x.sel(input=name), [0, 0.5, 1])
        if low > 0 and 30 * middle < high:
            warnings.append(
                f"Half of the data lie in the lowest thirtieth of the range of {name}, where "
                "evenly spread bases cannot follow them. Try data.log_x=true."
            )
    if "new_x" in results:
        beyond = (results.new_x < results.x.min("row")) | (results.new_x > results.x.max("row"))
        if count := int(beyond.any("input").sum()):
            warnings.append(
                f"{count} of the predictions lie outside the data, where they rest on the form of "
                "the curve alone."
            )
    return warnings


def priors(results: xr.Dataset) -> list[str]:
    prior = json.loads(results.attrs["config"])["prior"]
    kind = prior["_target_"].rpartition(".")[2]
    known = ["The error bars are known, so σ is 1 in their units."] * ("sigma" in results)
    return [
        _PRIORS[kind].format(**prior) if kind in _PRIORS else f"{kind}.",
        *known,
        "An unknown period is log-uniform, from twice the range of x to the limit in the table of "
        "further scores, and the widths of a basis are equally likely.",
        *(text for family, text in _FAMILY_PRIORS.items() if family in results.family.values),
    ]
