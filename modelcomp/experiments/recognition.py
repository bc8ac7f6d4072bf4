"""Classifiers of outlines: their evidence on training labels, and their answers on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.table import Row, tabulate
from modelcomp.core.arrays import Array, fingerprint, generator
from modelcomp.core.errors import InputError
from modelcomp.experiments import Loaded, Settings, as_list, read_once
from modelcomp.experiments.shapes import as_xy, sheet
from modelcomp.io.files import naming
from modelcomp.io.outlines import (
    UNLABELLED,
    described_outlines,
    outlines_from,
    read_curves,
    reader_options,
)
from modelcomp.io.store import save_text
from modelcomp.report.recognition import predictions
from modelcomp.shapes.geometry import MIN_POINTS
from modelcomp.shapes.occlusion import gap_width
from modelcomp.shapes.outlines import Outlines
from modelcomp.shapes.recognition.base import Classifier, ClassifierFit, require_trainable
from modelcomp.shapes.recognition.contours import Contours, as_contours
from modelcomp.shapes.recognition.guesses import guesses
from modelcomp.shapes.recognition.parts import Recognizer, RecognizerFit
from modelcomp.shapes.recognition.trial import Answers, hide, split_by_class

_RIGHT, _WRONG, _HIDDEN = 4, 2, 2  # test outlines whose parts are drawn
_SAMPLED_CLASSES, _SAMPLES, _NEW_DRAWN = 6, 7, 60
_MOST_HIDDEN = 0.8
_OF_LABELLED_ONLY = ("pattern", "label", "label_pattern", "group", "group_pattern")

New = tuple[str, Contours]


@dataclass(frozen=True, eq=False)
class Trial:
    """Labelled outlines, and the positions of the training and the test outlines.

    smaller: the training sets of the learning curve. covered: the test outlines, with gaps.
    new: the outlines to classify, each as its name and the guesses at its missing lengths.
    """

    outlines: Outlines
    labels: Array
    train: Array
    test: Array
    smaller: list[Array]
    covered: Array
    new: list[New]

    @property
    def classes(self) -> Array:
        return np.unique(self.labels)

    def fit(self, model: Classifier, rows: Array | slice) -> ClassifierFit:
        chosen = self.outlines[rows]
        return model.fit(chosen.points, chosen.labels, chosen.groups)

    def answers(self, fit: ClassifierFit, points: Array) -> Answers:
        truth = np.searchsorted(self.classes, self.labels[self.test])
        return Answers(fit.log_probabilities(points), truth)


def _read(source: Settings) -> tuple[Outlines, Array, list[New], str]:
    """The labelled outlines, their labels, those to classify, and what was read."""
    outlines, description = described_outlines(source)
    if outlines.labels is None:
        raise InputError(
            "These outlines have no labels. Put each class in a sub-folder, or set data.label to a "
            "column, or set data.label_pattern to find the label in each name."
        )
    known = outlines.labels != UNLABELLED
    new = _whole(outlines[~known])
    if source["predict"] is not None:
        new += _new(source | dict.fromkeys(_OF_LABELLED_ONLY) | {"path": source["predict"]})
    if new:
        broken = sum(not contours.seen.all() for _, contours in new)
        description += f"; {len(new):,} to classify, {broken:,} of them with gaps"
    return outlines[known], outlines.labels[known], new, description


def _whole(outlines: Outlines) -> list[New]:
    return list(zip(outlines.names.tolist(), map(as_contours, outlines.upright), strict=True))


def _new(source: Settings) -> list[New]:
    if source["start"] == "landmarks":
        return _whole(outlines_from(source))
    new = []
    for curve in read_curves(str(source["path"]), **reader_options(source)):
        pieces = [piece.conj() if curve.y_down else piece for piece in curve.pieces]
        if len(pieces) == 1 and len(pieces[0]) < MIN_POINTS:  # the corners of a polygon
            pieces = [np.append(pieces[0], pieces[0][0])]
        with naming(curve.source):
            new.append((curve.name, as_contours(guesses(pieces, curve.name), curve.name)))
    return new


def load(settings: Settings) -> Loaded:
    outlines, labels, new, description = read_once(_read, settings["data"])
    seed = settings["seed"]
    train, test = split_by_class(labels, settings["train"], seed, outlines.groups)
    require_trainable(len(labels) if new else len(train), len(set(labels)))
    if not len(test):
        raise InputError(
            f"train={settings['train']} leaves no outline to test. Each class needs two outlines "
            "or more, in different groups, and train must be fewer than it has."
        )
    width = gap_width(settings["hidden"], outlines.points.shape[1])
    covered = hide(outlines.points[test], width, generator(seed, "hidden"))
    if settings["hidden"] > _MOST_HIDDEN:
        raise InputError(f"hidden must be at most {_MOST_HIDDEN}, not {settings['hidden']}.")
    smaller = _smaller(outlines[train], labels[train], settings["curve"], seed)
    trial = Trial(outlines, labels, train, test, [train[rows] for rows in smaller], covered, new)
    groups = labels[:0] if outlines.groups is None else outlines.groups
    return Loaded(trial, fingerprint(outlines.points, labels, groups), description)


def _smaller(train: Outlines, labels: Array, shares: Any, seed: int) -> list[Array]:
    shares = as_list(shares)
    if not all(isinstance(share, float) and 0 < share < 1 for share in shares):
        raise InputError(f"curve is a list of shares between 0 and 1, not {shares}.")
    sets = (split_by_class(labels, share, seed, train.groups)[0] for share in sorted(shares))
    return list({len(rows): rows for rows in sets if len(rows) < len(labels)}.values())


def run(data: Trial, models: Sequence[Classifier], settings: Settings) -> xr.Dataset:
    test = data.outlines.points[data.test]

    def measure(model: Classifier) -> Row:
        fit = data.fit(model, data.train)
        answers = data.answers(fit, test)
        scores, hidden = answers.scores(), data.answers(fit, data.covered).scores()
        curve = [data.answers(data.fit(model, rows), test).scores() for rows in data.smaller]
        values = {
            **fit.summary(),
            **scores,
            **{f"hidden_{name}": value for name, value in hidden.items()},
            **{f"curve_{name}": ("stage", [s[name] for s in (*curve, scores)]) for name in scores},
            "class_probability": (
                ("test_outline", "answer"),
                np.exp(answers.log_probabilities, dtype=np.float32),
            ),
            "confusion": (("label", "answer"), answers.confusion()),
        }
        if isinstance(fit, RecognizerFit):
            values |= _drawings(data, fit, answers, generator(settings["seed"], "drawings"))
        return Row(fit.evidence, values)

    return tabulate(models, measure)


def _drawings(
    data: Trial, fit: RecognizerFit, answers: Answers, rng: np.random.Generator
) -> dict[str, Any]:
    """Samples, and the parts of right answers, of wrong ones, and of outlines with a gap."""
    order = rng.permutation(len(data.test))
    right = (answers.chosen == answers.truth)[order]
    whole = [*order[right][:_RIGHT], *order[~right][:_WRONG]]
    cases = np.array([*whole, *whole[:_HIDDEN]])
    gaps = np.isnan(data.covered[cases]) & (np.arange(len(cases)) >= len(whole))[:, None]
    told = list(map(fit.explain, np.where(gaps, np.nan, data.outlines[data.test[cases]].upright)))
    samples = [fit.sample(_SAMPLES, rng, label) for label in fit.classes[:_SAMPLED_CLASSES]]
    return {
        "example_outline": ("example", cases),
        "example_answer": ("example", np.searchsorted(fit.classes, [e.answer for e in told])),
        "example_rival": ("example", np.searchsorted(fit.classes, [e.rival for e in told])),
        "example_probability": ("example", [e.probability for e in told]),
        "part_support": (("example", "part"), [e.support for e in told]),
        "part_xy": (("example", "part", "corner", "xy"), as_xy(np.array([e.parts for e in told]))),
        "sample_xy": (("sampled_label", "sample", "sample_point", "xy"), as_xy(np.array(samples))),
    }


def finish(
    data: Trial, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    classes = data.classes
    results = results.assign(
        **sheet(data.outlines, data.train, data.test),
        hidden_share=np.isnan(data.covered).mean(),
        stage_outlines=("stage", [len(rows) for rows in (*data.smaller, data.train)]),
        label_trained=("label", np.unique(data.labels[data.train], return_counts=True)[1]),
        test_name=("test_outline", data.outlines.names[data.test]),
        test_label=("test_outline", data.labels[data.test]),
    ).assign_coords(label=classes, answer=classes, xy=["x", "y"])
    if data.new:
        results = results.assign(_classified(data, results.log_evidence.values, models))
        save_text(predictions(results).as_csv(), folder / "predictions.csv")
    return results


def _classified(data: Trial, evidence: Array, models: Sequence[Classifier]) -> dict[str, Any]:
    """The new outlines, by the most probable model. Gaps call for a generative one."""
    names, new = zip(*data.new, strict=True)
    gaps = [int(not contours.seen.all()) for contours in new]
    fitted = np.flatnonzero(np.isfinite(evidence)).tolist()
    best = max(fitted, key=lambda i: (any(gaps) and isinstance(models[i], Recognizer), evidence[i]))
    fit = data.fit(models[best], slice(None))
    drawn = np.array([contours.points[0] for contours in new[:_NEW_DRAWN]])
    return {
        "new_model": fit.name,
        "new_name": ("new", list(names)),
        "new_has_gap": ("new", gaps),
        "new_probability": (("new", "answer"), list(map(fit.over_guesses, new))),
        "new_xy": (("new_drawn", "new_point", "xy"), as_xy(drawn)),
    }
