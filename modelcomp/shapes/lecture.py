"""The lecture's three models, scored as the lecture does and with hidden points kept hidden."""

import numpy as np
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array
from modelcomp.core.gaussian import condition
from modelcomp.shapes import geometry
from modelcomp.shapes.base import as_normalised
from modelcomp.shapes.conjugate import Full, Isotropic, vanishing_ridge
from modelcomp.shapes.gaussian import squared
from modelcomp.shapes.interpolation import Interpolation
from modelcomp.shapes.occlusion import Occlusion, Score

LECTURE_MODELS = (Isotropic(True), Full(True), Interpolation("linear"))


def lecture_scores(
    train: ArrayLike, test: ArrayLike, width: int = 13
) -> dict[str, tuple[Score, Score]]:
    """For each of `LECTURE_MODELS`, by name: its score when aligned first, and its honest score.

    Aligning the whole outline fixes two sums of its points. Model 2 learns both from the
    training outlines, and can then read the sum of the hidden points off the visible ones.
    """
    known, held = as_normalised(train), as_normalised(test)
    occlusion = Occlusion(held, width, known.mean(axis=0))
    honest = [occlusion.score(model.fit(known)) for model in LECTURE_MODELS]
    circle = geometry.circle(known.shape[1])
    precisions = np.eye(len(circle)), vanishing_ridge(known - circle, np.eye(len(circle)))
    aligned = [_aligned_first(precision, held - circle, width) for precision in precisions]
    aligned.append(honest[2])  # a straight line between two points knows nothing of the frame
    names = (model.name for model in LECTURE_MODELS)
    return dict(zip(names, zip(aligned, honest, strict=True), strict=True))


def _aligned_first(precision: Array, residuals: Array, width: int) -> Score:
    count, size = residuals.shape
    total = np.zeros(count)
    for hidden in (np.arange(size)[:, None] + np.arange(width)) % size:
        gain, _ = condition(precision, hidden)
        total += squared(residuals @ gain.T - residuals[:, hidden]).mean(axis=1)
    return Score(total / size, np.full(count, np.nan), np.full((count, 2), np.nan))
