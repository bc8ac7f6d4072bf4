"""Shape models: their evidence on training outlines, and how they complete test outlines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from modelcomp.comparison.table import Row, assemble, attempt
from modelcomp.core.arrays import Array, fingerprint, generator
from modelcomp.core.errors import InputError, unknown
from modelcomp.experiments import Loaded, Settings, as_list, read_once
from modelcomp.io.outlines import described_outlines
from modelcomp.shapes import Occlusion, Outlines, ShapeFit, ShapeModel, split
from modelcomp.shapes.occlusion import LEVELS, Score, gap_width

_PLACES = 16  # positions of the gap round each outline, for all but the main error
_EXAMPLES, _SAMPLES, _DRAWS, _SHEET = 5, 7, 6, 400


@dataclass(frozen=True, eq=False)
class Study:
    """Outlines, the positions of each side, and the points hidden at each fraction.

    The first of `widths` is the main one. `examples` are the test outlines that the report
    draws, and `places` the first hidden point of each.
    """

    outlines: Outlines
    train: Array
    test: Array
    widths: dict[float, int]
    examples: Array
    places: Array

    @property
    def width(self) -> int:
        return next(iter(self.widths.values()))


def load(settings: Settings) -> Loaded:
    outlines, description = read_once(described_outlines, settings["data"])
    if wanted := [str(label) for label in as_list(settings["data"]["only"])]:
        outlines = _with_labels(outlines, wanted)
        description += f"; {len(outlines):,} labelled {', '.join(wanted)}"
    train, test = split(outlines, settings["seed"], settings["n_train"], settings["n_test"])
    size = outlines.points.shape[1]
    widths = {settings["hidden"]: gap_width(settings["hidden"], size)}
    widths |= {share: gap_width(share, size) for share in as_list(settings["also_hidden"])}
    examples = _examples(outlines, test, as_list(settings["examples"]))
    places = generator(settings["seed"], "examples").integers(size, size=len(examples))
    study = Study(outlines, train, test, widths, examples, places)
    return Loaded(study, fingerprint(outlines.points, train, test, examples), description)


def run(data: Study, models: Sequence[ShapeModel], settings: Settings) -> xr.Dataset:
    everywhere, main, *others = _occlusions(data)
    train = data.outlines.points[data.train]
    # The report looks closer at the model that the evidence picks, and at those that have none.
    lead: list[tuple[float, int, ShapeFit, Score]] = []
    rows: list[Row] = []

    def closer(row: Row, fit: ShapeFit, score: Score) -> Row:
        scores = [score, *(occlusion.score(fit, thorough=True) for occlusion in others)]
        values = _by_fraction(scores, list(data.widths)) | _drawings(data, fit, settings["seed"])
        return Row(row.evidence, {**row.values, **values})

    def measure(model: ShapeModel) -> Row:
        fit = model.fit(train)
        errors = everywhere.score(fit).squared_error
        score = replace(main.score(fit, thorough=True), squared_error=errors)
        row = Row(fit.evidence, fit.summary() | _scores(fit, score, main.points))
        if fit.evidence is None:
            return closer(row, fit, score)
        if not lead or fit.log_evidence > lead[0][0]:
            lead[:] = [(fit.log_evidence, len(rows), fit, score)]
        return row

    for model in models:
        rows.append(attempt(measure, model))
    for _, place, fit, score in lead:
        rows[place] = attempt(closer, rows[place], fit, score)
    return assemble(models, rows)


def finish(
    data: Study, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    outlines = data.outlines
    size = outlines.points.shape[1]
    # Each example starts at its gap, so that the hidden points come first.
    order = (data.places[:, None] + np.arange(size)) % size
    examples = np.take_along_axis(outlines[data.examples].upright, order, axis=1)
    known = {fingerprint(row) for row in _rounded(outlines.points[data.train])}
    repeats = sum(fingerprint(row) in known for row in _rounded(outlines.points[data.test]))
    return results.assign(
        **sheet(outlines, data.train, data.test),
        outlines_trained=len(data.train),
        outlines_repeated=repeats,
        points_per_outline=size,
        points_hidden=data.width,
        test_name=("test_outline", outlines.names[data.test]),
        example_name=("example", outlines.names[data.examples]),
        example_xy=(("example", "point", "xy"), as_xy(examples)),
    ).assign_coords(level=list(LEVELS), fraction=sorted(data.widths), xy=["x", "y"])


def sheet(outlines: Outlines, train: Array, test: Array) -> dict[str, Any]:
    """The variables that the contact sheet is drawn from: all outlines, or some spread evenly."""
    side = np.full(len(outlines), "unused")
    side[train], side[test] = "train", "test"
    rows = np.unique(np.linspace(0, len(outlines) - 1, _SHEET).round().astype(int))
    shown = outlines[rows]
    return {
        "outlines_read": len(outlines),
        "sheet_name": ("shown", shown.names),
        "sheet_label": ("shown", [""] * len(rows) if shown.labels is None else shown.labels),
        "sheet_side": ("shown", side[rows]),
        "sheet_xy": (("shown", "point", "xy"), as_xy(shown.upright)),
    }


def _with_labels(outlines: Outlines, wanted: list[str]) -> Outlines:
    if outlines.labels is None:
        raise InputError("data.only picks outlines by label, and these have no labels.")
    for label in set(wanted) - set(outlines.labels):
        raise unknown("label", label, np.unique(outlines.labels).tolist())
    return outlines[np.isin(outlines.labels, wanted)]


def _examples(outlines: Outlines, test: Array, words: list[Any]) -> Array:
    """Chosen by name and then at random, and so never by how well they are completed."""
    names = np.char.lower(outlines.names[test])
    named = [i for word in words for i in test[np.char.find(names, str(word).lower()) >= 0][:1]]
    return np.array(list(dict.fromkeys([*named, *test[:_EXAMPLES]]))[:_EXAMPLES])


@lru_cache(maxsize=1)
def _occlusions(data: Study) -> list[Occlusion]:
    """Every main gap, then a sample at each fraction. The jobs of one setting share them."""
    points = data.outlines.points
    template = points[data.train].mean(axis=0) if data.outlines.start == "canonical" else None
    stride = max(points.shape[1] // _PLACES, 1)
    plan = [(data.width, 1), *((width, stride) for width in data.widths.values())]
    return [Occlusion(points[data.test], width, template, step) for width, step in plan]


def _scores(fit: ShapeFit, score: Score, test: Array) -> dict[str, Any]:
    density = fit.log_density_of(test) if fit.generative else np.full(len(test), np.nan)
    return {
        "completion_rms": score.rms,
        "completion_rms_se": score.rms_se,
        "outline_rms": ("test_outline", np.sqrt(score.squared_error)),
        "nearest_rms": score.nearest_rms,
        "coverage": ("level", score.coverage),
        "test_log_density": density.mean(),
        "test_log_density_se": density.std(ddof=1) / np.sqrt(len(test)),
    }


def _by_fraction(scores: list[Score], fractions: list[float]) -> dict[str, Any]:
    scores = [scores[i] for i in np.argsort(fractions)]
    return {
        "fraction_rms": ("fraction", [score.rms for score in scores]),
        "fraction_rms_se": ("fraction", [score.rms_se for score in scores]),
        "fraction_nearest_rms": ("fraction", [score.nearest_rms for score in scores]),
        "fraction_coverage": (("fraction", "level"), [score.coverage for score in scores]),
    }


def _drawings(data: Study, fit: ShapeFit, seed: int) -> dict[str, Any]:
    """Samples, and each example's completion with plausible alternatives, the right way up."""
    rng = generator(seed, "drawings", fit.model.name if fit.model else "")
    examples = data.outlines[data.examples]
    filling, unsort = _occlusions(data)[0].fill_at(fit, examples.upright, data.places)
    values: dict[str, Any] = {
        "completion_xy": (("example", "gap_point", "xy"), as_xy(filling.mean[unsort]))
    }
    if filling.variance is not None:
        draws = filling.sample(_DRAWS, rng)[:, unsort]
        values["plausible_xy"] = (("draw", "example", "gap_point", "xy"), as_xy(draws))
    if fit.generative:
        values["sample_xy"] = (("sample", "point", "xy"), as_xy(fit.sample(_SAMPLES, rng)))
    return values


def as_xy(points: Array) -> Array:
    """Complex points as they are stored, since netCDF has no portable complex type."""
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)


def _rounded(points: Array) -> Array:
    return np.rint(as_xy(points) * 1e3).astype(np.int32)
