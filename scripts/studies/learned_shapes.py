"""The figures of docs/learned-shapes.md.

python scripts/studies/learned_shapes.py [completion] [density] [limits]

MODELCOMP_REFERENCE_DATA may name a folder that holds outlines/phylopic.npz and outlines/mpeg7.npz.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import modelcomp as mc
from modelcomp.core.arrays import Array
from modelcomp.shapes import Occlusion, geometry, split
from modelcomp.shapes.completion import Gaps
from modelcomp.shapes.learned.crossing import crosses_itself
from modelcomp.shapes.occlusion import gap_width

SEEDS = (0, 1, 2)
Rows = Iterator[tuple[tuple[Any, ...], dict[str, float]]]


def collections(*names: str) -> Iterator[tuple[str, mc.Outlines]]:
    yield "animals", mc.animals()
    if folder := os.environ.get("MODELCOMP_REFERENCE_DATA"):
        for name in names:
            yield name, mc.read_outlines(Path(folder) / "outlines" / f"{name}.npz")


def halves(outlines: mc.Outlines, seed: int, n_train: int | None = None) -> list[Array]:
    return [outlines.points[side] for side in split(outlines, seed, n_train)]


def against_linear(
    fit: mc.shapes.ShapeFit, test: Array, width: int, stride: int = 1
) -> dict[str, float]:
    occlusion = Occlusion(test, width, stride=stride)
    score = occlusion.score(fit, thorough=True)
    linear = occlusion.score(mc.shapes.Interpolation().fit(test), thorough=True)
    return {
        "rms": score.rms / linear.rms,
        "nearest": score.nearest_rms / linear.nearest_rms,
        "50%": score.coverage[0],
        "90%": score.coverage[1],
    }


def completion() -> Rows:
    for name, outlines in collections("phylopic"):
        for seed in SEEDS:
            train, test = halves(outlines, seed)
            for model in (mc.shapes.Stationary(), mc.shapes.Network()):
                fit = model.fit(train)
                for hidden in (0.05, 0.1, 0.2, 0.3):
                    width, stride = gap_width(hidden, fit.size), 1 if hidden == 0.1 else 4
                    yield (
                        (name, model.name, f"{hidden:.0%}"),
                        against_linear(fit, test, width, stride),
                    )


def looks(points: Array) -> Array:
    """What the eye sees of outlines, whatever their spacing: turning at four scales, and bulk."""
    z = np.array([geometry.resample(outline, 128) for outline in points])
    length = np.abs(z - np.roll(z, 1, axis=1)).sum(axis=1)
    features = [geometry.signed_area(z) / length**2, crosses_itself(points)]
    for scale in (2, 4, 8, 16):
        steps = np.roll(z, -scale, axis=1) - z
        turns = np.angle(np.roll(steps, -scale, axis=1) * steps.conj())
        features += list(np.percentile(turns, [2, 10, 25, 50, 75, 90, 98], axis=1))
    return np.column_stack(features)


def told_apart(real: Array, drawn: Array) -> float:
    """How often a random forest tells draws from real outlines; one half is never."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score

    forest = RandomForestClassifier(random_state=0)
    truth = np.repeat([0, 1], [len(real), len(drawn)])
    return cross_val_score(forest, looks(np.vstack([real, drawn])), truth, cv=4).mean()


def density() -> Rows:
    models = (mc.shapes.Stationary(), mc.shapes.HeavyTailed(), mc.shapes.Walk())
    for name, outlines in collections("phylopic"):
        for seed in SEEDS:
            train, test = halves(outlines, seed)
            yield (name, "real"), {"crossing": crosses_itself(test).mean()}
            for model in models:
                fit = model.fit(train)
                drawn = fit.sample(len(test), seed)
                yield (
                    (name, model.name),
                    {
                        "evidence each": fit.log_evidence / len(train),
                        "test density": fit.log_density(test).mean(),
                        "crossing": crosses_itself(drawn).mean(),
                        "told apart": told_apart(test, drawn),
                    },
                )


def oracles(fit: mc.shapes.ShapeFit, test: Array, width: int = 13) -> dict[str, float]:
    """Errors that knowledge of the truth would give, and how unevenly the error is spread."""
    rolled = np.vstack([np.roll(test, shift, axis=1) for shift in range(0, fit.size, 4)])
    gaps, truth = Gaps(rolled[:, width:], np.zeros(len(rolled), int), width), rolled[:, :width]
    filling = fit.fill_gaps(gaps)
    linear = (abs(mc.shapes.Interpolation().fit(test).fill_gaps(gaps).mean - truth) ** 2).sum()
    errors = truth - filling.mean
    costs = np.sort((abs(errors) ** 2).sum(axis=1))
    bulge = np.sin(np.pi * np.arange(1, width + 1) / (width + 1))
    rest = errors - np.outer(errors @ bulge, bulge) / (bulge @ bulge)
    return {
        "rms": np.sqrt(costs.sum() / linear),
        "rms, told the bulge": np.sqrt((abs(rest) ** 2).sum() / linear),
        "error in worst tenth": costs[-len(costs) // 10 :].sum() / costs.sum(),
    }


def limits() -> Rows:
    for name, outlines in collections("mpeg7"):
        for seed in SEEDS:
            runs = (
                [(22, 1), (44, 1), (88, 1), (175, 1), (175, 5)] if name == "animals" else [(700, 1)]
            )
            for count, effort in runs:
                train, test = halves(outlines, seed, count)
                fit = mc.shapes.Network(effort).fit(train)
                yield (name, count, effort), oracles(fit, test)


if __name__ == "__main__":
    for study in (completion, density, limits):
        if study.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            keys, rows = zip(*study(), strict=True)
            table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(keys))
            means = table.groupby(level=list(range(len(keys[0]))), sort=False).mean()
            print(means.round(3).to_string(), end="\n\n", flush=True)
