"""What a comparison of shape models found, in plain sentences."""

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.report.evidence import best_model, evidence_warnings, verdict
from modelcomp.report.shapes_charts import ladders

_FEW = 10  # test outlines
_EXACT = 1e-6  # radii; smaller errors differ by rounding alone


def paired_difference(results: xr.Dataset, first: str, second: str) -> tuple[float, float]:
    """The first model's RMS error less the second's, and its standard error over outlines."""
    squares = results.outline_rms.sel(model=[first, second]).dropna("test_outline").values ** 2
    rms = np.sqrt(squares.mean(axis=1))
    # The change that each outline makes to each root mean square.
    a, b = squares / (2 * np.maximum(rms, 1e-300)[:, None])
    return float(rms[0] - rms[1]), float((a - b).std(ddof=1) / np.sqrt(len(a)))


def rank_correlation(results: xr.Dataset, variable: str = "completion_rms") -> tuple[float, int]:
    """Spearman's correlation of log evidence with `variable`, and the number of models in it."""
    pairs = pd.DataFrame({key: results[key].values for key in ("log_evidence", variable)}).dropna()
    return pairs.rank().corr().values[0, 1], len(pairs)


def conclusion(results: xr.Dataset) -> list[str]:
    """The evidence's pick, the best completer, the cost of the difference, and the agreement."""
    errors = results.completion_rms.to_series().dropna()
    winner, spread = errors.idxmin(), results.completion_rms_se.to_series()
    text = (
        f"With {int(results.points_hidden)} of {int(results.points_per_outline)} points hidden, "
        f"{winner} completes best: RMS error {_with_error(errors[winner], spread[winner])}"
    )
    linear = "interpolation(linear)"
    if winner != linear and errors.get(linear, 0) > 0:
        ratio = errors[winner] / errors[linear]
        text += f", {'under 0.01' if ratio < 0.01 else f'{ratio:.2f}'} of linear interpolation's"
    sentences = [verdict(results), f"{text}."]
    if (best := best_model(results)) is not None:
        pick = best.model.item()
        sentences.append(_cost(results, pick, str(winner)))
        rival = errors[results.log_evidence.to_series().notna()].idxmin()
        if errors[rival] == errors[pick] > errors[winner]:
            sentences[-1] += " No model with an evidence completes better."
        elif errors[rival] > errors[winner]:
            sentences[-1] += f" The best with an evidence is {rival}, at {errors[rival]:#.3g}."
    correlation, count = rank_correlation(results)
    if count > 3 and np.isfinite(correlation):
        sentences.append(_agreement(correlation, count))
    return sentences


def _with_error(value: float, error: float) -> str:
    """Both to the second digit of the error."""
    if abs(value) < 1e-4:
        return f"{value:.1e} ± {error:.1e}"
    places = int(np.clip(1 - np.floor(np.log10(error + 1e-300)), 2, 8))
    return f"{value:.{places}f} ± {error:.{places}f}"


def _cost(results: xr.Dataset, pick: str, winner: str) -> str:
    total = results.completion_rms.sel(model=pick).item()
    if total == results.completion_rms.sel(model=winner):
        return "Trusting the evidence costs nothing here: its pick also completes best."
    if total < _EXACT:
        return "Trusting the evidence costs nothing here: its pick completes all but exactly."
    cost, error = paired_difference(results, pick, winner)
    share = f", or {cost / (total - cost):.1%} more" if total > 1.1 * cost else ""
    doubt = ", which these test outlines cannot tell from nothing" if cost < 2 * error else ""
    if results.family.sel(model=pick) == "walk":
        doubt += ". The walk has no completions of its own, and uses heavy_tailed's"
    return (
        f"The evidence's pick has the error {total:#.3g}, so trusting the evidence costs "
        f"{_with_error(cost, error)}{share}{doubt}."
    )


def _agreement(correlation: float, count: int) -> str:
    if correlation < -0.4:
        meaning = "more probable models tend to complete better"
    elif correlation > 0.4:
        meaning = "more probable models tend to complete worse"
    else:
        meaning = "here the evidence says little about completion"
    return (
        f"Over {count} models, the rank correlation between log evidence and error is "
        f"{correlation:.2f}: {meaning}."
    )


def two_questions(results: xr.Dataset) -> list[str]:
    """What the evidence does predict, and the family in which it disagrees most with the error."""
    sentences = []
    correlation, count = rank_correlation(results, "test_log_density")
    if count > 3 and np.isfinite(correlation):
        sentences.append(
            "The evidence scores whole outlines, fine detail included, while the error depends on "
            "the coarse shape across a gap. With the log density of whole test outlines, the "
            f"evidence has the rank correlation {correlation:.2f}."
        )
    disagreements = []
    for _, rows in ladders(results[["log_evidence", "completion_rms"]]):
        error, names = rows.completion_rms.values, rows.model.values
        pick, best = rows.log_evidence.values.argmax(), error.argmin()
        disagreements.append((error[pick] - error[best], names[pick], error[pick], names[best]))
    if disagreements and max(disagreements)[0] > 0:
        excess, pick, error, best = max(disagreements)
        sentences.append(
            f"Within a family the two disagree most at {pick}, which has its family's highest "
            f"evidence and the error {error:#.3g}, where {best} has {error - excess:#.3g}."
        )
    return sentences


def warnings(results: xr.Dataset) -> list[str]:
    """Whatever should change a reader's mind."""
    found = evidence_warnings(results)
    tested = int((results.test_name != "").sum())
    if tested < _FEW:
        found.append(f"With only {tested} test outlines, errors and their spread are rough.")
    if repeats := int(results.outlines_repeated):
        found.append(
            f"Some test outlines ({repeats} of {tested}) repeat training outlines, which flatters "
            "the richer models. Remove the copies, or keep them together with data.group."
        )
    if (best := best_model(results)) is not None:
        covered = best.coverage.sel(level=0.9).item()
        if covered < 0.8 and tested >= _FEW:
            found.append(
                f"The 90% regions of {best.model.item()} hold only {covered:.0%} of the hidden "
                "points: it is too sure of its completions."
            )
    return found
