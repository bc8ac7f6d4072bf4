"""The report of `experiment=recognition`."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.joining import first_setting, swept
from modelcomp.report import recognition_figures as figures
from modelcomp.report.evidence import evidence_warnings, ranking, some, verdict
from modelcomp.report.outlines import what_was_read
from modelcomp.report.page import Page, Plot, Section, Table

_TITLE = "Recognition: the class of an outline"
_PRIORS = (
    "Each evidence is the probability of the training labels, given the training outlines. A "
    "generative model predicts each label from the outlines before it (prequential evidence); its "
    "error is the standard error over 8 random orders. The log₂ of its likelihood's power is "
    "normal with mean −1.5 and deviation 1.5, and classes are as likely as their counts plus one.",
    "Logistic regression has normal weights on standardised Fourier magnitudes, with a scale that "
    "is log-uniform from 1/16 to 8. docs/recognition.md gives the formulas.",
)
_COLUMNS = {
    "accuracy": ("accuracy", ".1%"),
    "hidden_accuracy": ("with a gap", ".1%"),
    "confidence": ("confidence", ".1%"),
    "log_loss": ("log loss", ".3f"),
}
_LISTED = 200  # new outlines in the page's table


def page(results: xr.Dataset) -> Page:
    one = first_setting(results)
    if (one.failure != "").all():
        return Page(_TITLE, ["No model could be fitted at the first setting."], [], None, [])
    sections = [_learning(one), _answers(one)]
    if "part_support" in one and one.part_support.notnull().any():
        sections.append(_generative(one))
    if "new_name" in one:
        sections.insert(1, _new(one))
    sections.append(what_was_read(one))
    return Page(
        _TITLE, _conclusion(results), _warnings(one), ranking(one, _COLUMNS), sections, _PRIORS
    )


def predictions(results: xr.Dataset) -> Table:
    """Each new outline's two most probable classes, of one setting."""
    kept = results.new_name.values != ""
    posterior = np.nan_to_num(results.new_probability.values[kept])
    order = np.argsort(-posterior, axis=1, kind="stable")[:, :2]
    names, values = results.answer.values[order], np.take_along_axis(posterior, order, axis=1)
    frame = pd.DataFrame(
        {
            "outline": results.new_name.values[kept],
            "answer": names[:, 0],
            "probability": values[:, 0],
            "runner_up": names[:, 1],
            "runner_up_probability": values[:, 1],
            "has_gap": np.where(results.new_has_gap.values[kept], "yes", "no"),
        }
    )
    formats = {"probability": ".3f", "runner_up_probability": ".3f"}
    return Table("predictions", "The answer for each new outline.", frame, formats)


def _conclusion(results: xr.Dataset) -> list[str]:
    one, best = first_setting(results), figures.leader(results)
    tested, name = int((one.test_label != "").sum()), best.model.item()
    commonest = best.confusion.sum("answer").max().item() / tested
    lines = [
        f"The model '{name}' gets {best.accuracy.item():.1%} ± {best.accuracy_se.item():.1%} of "
        f"{tested:,} test outlines right, and {best.hidden_accuracy.item():.1%} when "
        f"{one.hidden_share.item():.0%} of each is hidden. Its mean confidence is "
        f"{best.confidence.item():.1%}. Always naming the commonest class gets {commonest:.1%}.",
        verdict(one),
    ]
    if keys := swept(results):
        where = ", ".join(f"{key}={one[key].item()}" for key in keys)
        lines.append(f"Unless it says otherwise, this report shows {where}.")
    if "seed" in keys:
        seeds = results.isel({key: 0 for key in keys if key != "seed"}).sel(model=name)
        lines.append(
            f"Over {results.sizes['seed']} splits, {name} averages "
            f"{seeds.accuracy.mean().item():.1%}, and {seeds.hidden_accuracy.mean().item():.1%} "
            f"with a gap, at a mean confidence of {seeds.confidence.mean().item():.1%}."
        )
    if "new_name" in one:
        count = len(predictions(one).frame)
        lines.append(f"predictions.csv has the answers for the new outlines: {count:,} in all.")
    return lines


def _warnings(one: xr.Dataset) -> list[str]:
    best, warnings = figures.leader(one), evidence_warnings(one)
    untested = (best.confusion.sum("answer") == 0) & (one.label_trained > 0)
    for which, what in [
        (one.label_trained == 1, "Only one training outline stands for"),
        (untested, "The accuracy says nothing of classes with no test outline:"),
    ]:
        if len(names := one.label.values[which.values]):
            warnings.append(f"{what} {some(list(names), 8)}.")
    excess = best.confidence.item() - best.accuracy.item()
    if excess > max(0.05, 2 * best.accuracy_se.item()):
        warnings.append(
            f"The answers are {100 * excess:.0f} points less accurate than they claim. If some "
            "outlines come from one specimen, set data.group."
        )
    top = figures.leader(one.isel(model=[int(np.nanargmax(one.accuracy.values))]))
    if top.accuracy - best.accuracy > 2 * np.hypot(top.accuracy_se, best.accuracy_se):
        warnings.append(
            f"{top.model.item()} is more accurate ({top.accuracy.item():.1%}) than the model that "
            "the evidence picks."
        )
    return warnings


def _learning(one: xr.Dataset) -> Section:
    caption = (
        "The most probable model of each family, on the same test outlines. Logistic regression "
        "is discriminative; the others are generative. Bars are standard errors."
    )
    plot = Plot("learning_curves", caption, partial(figures.learning_curves, one))
    return Section("Generative against discriminative", [plot])


def _answers(one: xr.Dataset) -> Section:
    best = figures.leader(one)
    counts = np.nan_to_num(best.confusion.values).astype(int)
    wrong = counts * ~np.eye(len(counts), dtype=bool)
    frame = pd.DataFrame(
        {
            "class": one.label.values,
            "trained on": one.label_trained.fillna(0).values.astype(int),
            "tested": counts.sum(axis=1),
            "right": counts.diagonal(),
            "most often taken for": np.where(wrong.any(1), one.answer.values[wrong.argmax(1)], ""),
        }
    )
    confusion = f"The answers of '{best.model.item()}' for the test outlines of each class."
    calibration = (
        "The test outlines, sorted by confidence, in up to five groups. A model on the dotted "
        "line is right as often as it claims."
    )
    return Section(
        "Answers",
        [
            Plot("confusion", confusion, partial(figures.confusion_matrix, one)),
            Table("classes", confusion, frame),
            Plot("reliability", calibration, partial(figures.reliability, one)),
        ],
    )


def _generative(one: xr.Dataset) -> Section:
    name = figures.leader(one, "part_support").model.item()
    parts = (
        "Right answers, wrong ones and outlines with a gap (dotted), each picked at random. A "
        "part's support is how far the log odds of the answer against the runner-up fall when "
        "that part is hidden: blue parts spoke for the answer, and red ones against it."
    )
    samples = f"Outlines drawn from '{name}'. It models 32 edges, and no finer detail."
    return Section(
        "Which parts spoke for the answer",
        [
            Plot("parts", parts, partial(figures.parts, one)),
            Plot("samples", samples, partial(figures.class_samples, one)),
        ],
    )


def _new(one: xr.Dataset) -> Section:
    table = predictions(one)
    method = (
        f"The model '{one.new_model.item()}' was fitted again, to all the labelled outlines. It "
        "chooses among their classes, so an outline of another class still gets one of them."
    )
    if len(table.frame) > _LISTED:
        caption = f"The first {_LISTED} new outlines. predictions.csv has them all."
        table = Table("first_predictions", caption, table.frame[:_LISTED], table.formats)
    caption = "The first new outlines, with gaps drawn straight. Orange answers are under 50%."
    plot = Plot("new_outlines", caption, partial(figures.new_outlines, one))
    return Section("New outlines", [method, plot, table])
