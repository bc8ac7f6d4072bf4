"""The contract of a classifier of outlines and its fit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array, ReadOnly, fingerprint, log_sum_exp
from modelcomp.core.errors import InputError
from modelcomp.core.evidence import Evidence, Subject
from modelcomp.shapes.recognition.contours import Contours, as_contours
from modelcomp.shapes.recognition.guesses import guesses

MAX_OUTLINES, MAX_CLASSES = 10_000, 1_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Whole outlines. `kinds` (n,) index the sorted `classes`, and `groups` (n,) count from 0."""

    contours: Contours
    classes: Array
    kinds: Array
    groups: Array
    subject: Subject


def as_examples(points: ArrayLike, labels: Any, groups: Any = None) -> Examples:
    """Check a training set."""
    contours = as_contours(points)
    count = len(contours)
    if not (whole := contours.seen.all(axis=1)).all():
        raise InputError(f"Training outlines must be whole, but '{whole.argmin()}' has a gap.")
    classes, kinds = _coded(labels, "label", count)
    require_trainable(count, len(classes))
    members = np.arange(count) if groups is None else _coded(groups, "group", count)[1]
    # Perimeter² / area says which outlines these are, and is the same in any frame.
    z = contours.upright
    areas = np.rint((z.conj() * np.roll(z, -1, axis=1)).imag.sum(axis=1) / 10).astype(int)
    subject = Subject("labels | outlines", fingerprint(areas, kinds))
    return Examples(contours, classes, kinds, members, subject)


def require_trainable(outlines: int, classes: int) -> None:
    """Refuse a training set that is past the limits, or offers no choice."""
    if classes < 2:
        raise InputError("All the outlines have one label. Recognition needs at least two classes.")
    for noun, count, limit in [
        ("training outlines", outlines, MAX_OUTLINES),
        ("classes", classes, MAX_CLASSES),
    ]:
        if count > limit:
            raise InputError(f"{count:,} {noun} are more than the limit of {limit:,}.")


def _coded(values: Any, noun: str, count: int) -> tuple[Array, Array]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"Give one {noun} for each outline, not {values!r}.")
    entries = np.array(list(values), object)
    if entries.shape != (count,):
        raise InputError(f"There are {entries.size} {noun}s for {count} outlines.")
    for number, entry in enumerate(entries):
        if not isinstance(entry, str) and str(entry) in ("None", "nan", "<NA>"):
            raise InputError(f"Outline '{number}' has no {noun}.")
    return np.unique(np.array(entries.tolist()), return_inverse=True)


def normalised(log_weights: Array) -> Array:
    """Log probabilities along the last axis."""
    return log_weights - log_sum_exp(log_weights)[..., None]


@dataclass(frozen=True, eq=False, repr=False)
class ClassifierFit(ReadOnly, ABC):
    """A classifier that has seen labelled outlines. `evidence` is p(labels | outlines, model).

    Its methods take outlines (n, D), or one (D,): complex, in any frame, direction and starting
    point, with NaN where they are hidden.
    """

    name: str
    classes: Array
    evidence: Evidence

    @abstractmethod
    def log_weights(self, contours: Contours) -> Array:
        """The log posterior of each class, plus how well the outline fits: (n, classes)."""

    @abstractmethod
    def summary(self) -> dict[str, float]:
        """Scalars for the comparison table."""

    @property
    def log_evidence(self) -> float:
        return self.evidence.log_value

    def log_probabilities(self, points: ArrayLike) -> Array:
        """The log posterior of each of `classes`, (n, classes) or (classes,)."""
        return normalised(self.log_weights(as_contours(points))).reshape(*np.shape(points)[:-1], -1)

    def probabilities(self, points: ArrayLike) -> Array:
        """The posterior probability of each of `classes`, (n, classes) or (classes,)."""
        return np.exp(self.log_probabilities(points))

    def predict(self, points: ArrayLike) -> Any:
        """The most probable label of each outline."""
        return self.classes[self.log_probabilities(points).argmax(axis=-1)]

    def probabilities_of_broken(self, curve: Any) -> Array:
        """The posterior (classes,) for one traced outline with gaps of unknown length.

        `curve` is an open polyline at any spacing, with NaN at further gaps; or a list of pieces.
        """
        return self.over_guesses(as_contours(guesses(curve)))

    def over_guesses(self, contours: Contours) -> Array:
        """The posterior (classes,) for an outline that could be any of `contours`."""
        return np.exp(normalised(log_sum_exp(self.log_weights(contours), 0)))

    def __repr__(self) -> str:
        return (
            f"<{self.name} fitted to {len(self.classes)} classes: log evidence of the labels "
            f"{self.log_evidence:,.1f} ({self.evidence.method})>"
        )


class Classifier(ABC):
    """A frozen description of a classifier. Subclasses are frozen dataclasses."""

    family: ClassVar[str]

    @property
    def name(self) -> str:
        return self.family

    @property
    def complexity(self) -> float:
        return 0

    @abstractmethod
    def learn(self, examples: Examples) -> ClassifierFit:
        """Fit to a checked training set."""

    def fit(self, points: ArrayLike, labels: Any, groups: Any = None) -> Any:
        """Fit to whole outlines (n, D), complex, each in any frame, and their n labels.

        Outlines that share one of `groups`, such as a specimen, never vouch for each other when
        the model checks itself.
        """
        return self.learn(as_examples(points, labels, groups))
