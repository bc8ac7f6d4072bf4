"""The figures of docs/completion.md: python scripts/studies/mending.py [OUTLINES ...]

Each set is split in half three times. A mender learns from one half and completes the other,
from which 5% to 30% of each outline is cut at random.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import modelcomp as mc
from modelcomp.core.arrays import Array
from modelcomp.shapes import geometry, split
from modelcomp.shapes.learned.crossing import crosses_itself

SIZE, CUTS = 256, 4


def in_pixels(outline: Array, rng: np.random.Generator) -> Array:
    """As a mask 100 pixels across would show it."""
    pixel = max(np.ptp(outline.real), np.ptp(outline.imag)) / 100
    return np.round(outline / pixel) * pixel


def shaky(outline: Array, rng: np.random.Generator) -> Array:
    """With an error of half a step in each coordinate."""
    return outline + np.abs(np.diff(outline)).mean() / 2 * rng.standard_normal((SIZE, 2)) @ [1, 1j]


def cut(outline: Array, gaps: int, uneven: bool, rng: np.random.Generator) -> tuple[Array, ...]:
    """The outline from a random start, which points are missing, and the curve that is left."""
    whole, missing = np.roll(outline, rng.integers(SIZE)), np.zeros(SIZE, bool)
    room = SIZE // gaps
    for number in range(gaps):
        width = round(rng.uniform(0.05, 0.3) * room)
        start = number * room + (rng.integers(4, room - width - 4) if number else 0)
        missing[start : start + width] = True
    at_gap = missing | np.roll(missing, 1) | np.roll(missing, -1)
    kept = at_gap | (rng.random(SIZE) < (0.6 if uneven else 1))
    return whole, missing, np.where(missing, np.nan, whole)[kept]


def squared_nearest(a: Array, b: Array) -> float:
    distances = np.abs(a[:, None] - b) ** 2
    return (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2


def measure(
    fit: mc.shapes.MenderFit,
    test: Iterable[Array],
    gaps: int,
    uneven: bool,
    rng: np.random.Generator,
) -> pd.Series:
    cases = [cut(outline, gaps, uneven, rng) for outline in test for _ in range(CUTS)]
    index, rows = np.arange(SIZE), []
    for (whole, missing, _), mended in zip(cases, fit.mend_all(c[2] for c in cases), strict=True):
        chord = np.interp(index[missing], index[~missing], whole[~missing], period=SIZE)
        arc = mended.points[mended.completed] if mended.completed.any() else chord
        area, perimeter = geometry.signed_area(whole), np.abs(whole - np.roll(whole, 1)).sum()
        rows.append(
            [
                squared_nearest(arc, whole[missing]),
                squared_nearest(chord, whole[missing]),
                mended.area.low <= area <= mended.area.high,
                mended.perimeter.low <= perimeter <= mended.perimeter.high,
                crosses_itself(mended.points[None])[0],
            ]
        )
    ours, chords, *shares = np.mean(rows, axis=0)
    names = ["nearest / chord's", "area covered", "perimeter covered", "crossing"]
    return pd.Series([np.sqrt(ours / chords), *shares], names)


def study(outlines: mc.Outlines) -> pd.DataFrame:
    rows = {}
    for seed in (0, 1, 2):
        train, test = (outlines.points[side] for side in split(outlines, seed))
        fit, rng = mc.shapes.Mender().fit(train), np.random.default_rng(seed)
        for gaps, uneven in ((1, False), (1, True), (2, False), (3, False)):
            name = f"gaps: {gaps}" + (", uneven spacing" if uneven else "")
            rows[name, seed] = measure(fit, test, gaps, uneven, rng)
        for trace in (in_pixels, shaky):
            traced = [trace(outline, rng) for outline in test]
            rows[f"gaps: 1, {trace.__name__}", seed] = measure(fit, traced, 1, False, rng)
    return pd.DataFrame(rows).T.groupby(level=0).mean().round(3)


if __name__ == "__main__":
    for path in sys.argv[1:] or [None]:
        outlines = mc.read_outlines(path, size=SIZE) if path else mc.animals(SIZE)
        print(Path(path).name if path else "animals", study(outlines).to_string(), sep="\n")
