"""Completion errors and coverage of the main shape models, as means over three splits.

python scripts/studies/shape_errors.py [OUTLINES]
"""

import sys
from collections.abc import Iterator

import numpy as np

import modelcomp as mc
from modelcomp import shapes

MODELS = [
    *(shapes.Isotropic(True), shapes.Full(True), shapes.Interpolation("linear")),
    *(shapes.Interpolation("spline"), shapes.Stationary(), shapes.Matern(1.5)),
    *(shapes.LowRank(96), shapes.Shrunk(), shapes.HeavyTailed()),
]
WIDTHS = {"5%": 6, "10%": 13, "20%": 26, "30%": 38}


def measures(outlines: mc.Outlines, seed: int) -> Iterator[list[float]]:
    train, test = (outlines.points[rows] for rows in shapes.split(outlines, seed))
    gaps = {key: shapes.Occlusion(test, width, train.mean(axis=0)) for key, width in WIDTHS.items()}
    for model in MODELS:
        fit = model.fit(train)
        scores = {key: gap.score(fit, thorough=key == "10%") for key, gap in gaps.items()}
        yield [
            *(s.rms for s in scores.values()),
            scores["10%"].nearest_rms,
            *scores["10%"].coverage,
        ]


def main(path: str | None = None) -> None:
    outlines = mc.read_outlines(path) if path else mc.animals()
    means = np.mean([list(measures(outlines, seed)) for seed in range(3)], axis=0)
    print(f"| model | RMS, {' | '.join(WIDTHS)} | nearest, 10% | in 50% | in 90% |")
    print("|---" + "|--:" * means.shape[1] + "|")
    for model, values in zip(MODELS, means, strict=True):
        cells = [*(f"{v:.3f}" for v in values[:-2]), *(f"{v:.0%}" for v in values[-2:])]
        print(f"| {model.name} | {' | '.join(cells)} |".replace("nan%", ""))


if __name__ == "__main__":
    main(*sys.argv[1:])
