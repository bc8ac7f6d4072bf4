"""Testing a classifier: a split within each class, hidden stretches, and scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import InputError


def split_by_class(
    labels: Array, train: Any = 0.5, seed: int = 0, groups: Array | None = None
) -> tuple[Array, Array]:
    """The positions of the training and the test outlines, with no group on both sides.

    `train` is the share of each class to train on, or a whole number of outlines a class. With one
    seed, a smaller training set is part of a larger one, unless groups span classes.
    """
    whole = isinstance(train, int | np.integer) and not isinstance(train, bool) and train >= 1
    if not (whole or (isinstance(train, float) and 0 < train < 1)):
        raise InputError(
            f"train is a share of each class, such as 0.5, or a number of outlines a class, "
            f"such as 10; not {train!r}."
        )
    _, kinds, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    wanted = np.minimum(sizes, min(train, len(kinds))) if whole else np.ceil(train * sizes - 1e-9)
    wanted = wanted.clip(1)
    member = np.arange(len(kinds)) if groups is None else np.unique(groups, return_inverse=True)[1]
    turn = generator(seed, "split by class").permutation(member.max() + 1)[member]
    chosen = np.zeros(len(kinds), bool)
    for rows in np.split(np.argsort(turn, kind="stable"), np.cumsum(np.bincount(turn))[:-1]):
        if (wanted[kinds[rows]] > 0).any():
            chosen[rows] = True
            np.subtract.at(wanted, kinds[rows], 1)
    return np.flatnonzero(chosen), np.flatnonzero(~chosen)


def hide(points: Array, width: int, rng: np.random.Generator) -> Array:
    """Outlines (n, D) with NaN for a run of `width` points, at a random place in each."""
    count, size = points.shape
    places = rng.integers(size, size=(count, 1))
    return np.where((np.arange(size) - places) % size < width, np.nan, points)


@dataclass(frozen=True, eq=False)
class Answers:
    """Log posteriors (n, classes), and the index of each outline's true class (n,)."""

    log_probabilities: Array
    truth: Array

    @property
    def chosen(self) -> Array:
        return self.log_probabilities.argmax(axis=1)

    def scores(self) -> dict[str, float]:
        """Accuracy, log loss in nats, their standard errors, and the answers' mean probability."""
        right = self.chosen == self.truth
        losses = -self.log_probabilities[np.arange(len(right)), self.truth]
        # The posterior's deviation under a flat prior, which is not zero when all are right.
        rate = (right.sum() + 1) / (len(right) + 2)
        return {
            "accuracy": right.mean(),
            "accuracy_se": np.sqrt(rate * (1 - rate) / (len(right) + 3)),
            "log_loss": losses.mean(),
            "log_loss_se": losses.std() / np.sqrt(max(len(right) - 1, 1)),
            "confidence": np.exp(self.log_probabilities.max(axis=1)).mean(),
        }

    def confusion(self) -> Array:
        """How many outlines of each true class (rows) were given each answer (columns)."""
        size = self.log_probabilities.shape[1]
        return np.bincount(self.truth * size + self.chosen, minlength=size**2).reshape(size, size)
