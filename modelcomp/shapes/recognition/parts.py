"""The lecture's hierarchy: a class generates an object, the object parts, and parts features."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array, ReadOnly, generator, log_sum_exp
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.core.evidence import Evidence
from modelcomp.shapes.completion import MAX_DRAWS
from modelcomp.shapes.outlines import Outlines
from modelcomp.shapes.recognition.base import Classifier, ClassifierFit, Examples, normalised
from modelcomp.shapes.recognition.chain import Chain
from modelcomp.shapes.recognition.contours import BATCH, PARTS, SPAN, Contours, as_contours
from modelcomp.shapes.recognition.gallery import Gallery

_POWERS = 2.0 ** np.arange(-6, 2.1, 0.25)
_POWER_PRIOR = normalised(-0.5 * ((np.log2(_POWERS) + 1.5) / 1.5) ** 2)
_TOLERANCES = (0.025, 0.075, 0.225)
_ORDERS = 8


@dataclass(frozen=True)
class Recognizer(Classifier):
    """A generative model of each class, with stretches of contour as its parts.

    An outline copies one training outline of its class, perhaps mirrored, from any start. Each of
    its 16 parts copies the stretch after the last, give or take a slide, with Student noise on its
    edges. docs/recognition.md gives the formulas.

    slide: the scale of a part's slide, as a share of the outline. 0 matches outlines rigidly.
    tolerance: the scale of the noise, as a share of a part's length. By default it is learnt.
    """

    slide: float = 0.01
    tolerance: float | None = None

    family = "parts"

    def __post_init__(self) -> None:
        _require_share("slide", self.slide, 0)
        if self.tolerance is not None:
            _require_share("tolerance", self.tolerance, _TOLERANCES[0])

    @property
    def name(self) -> str:
        changed = [f"slide={self.slide:g}"] if self.slide not in (0, Recognizer.slide) else []
        changed += [] if self.tolerance is None else [f"tolerance={self.tolerance:g}"]
        return ("parts" if self.slide else "rigid") + (f"({', '.join(changed)})" if changed else "")

    @property
    def complexity(self) -> float:
        return self.slide

    def learn(self, examples: Examples) -> "RecognizerFit":
        order = np.argsort(examples.kinds, kind="stable")
        contours = examples.contours[order]
        kinds, groups = examples.kinds[order], examples.groups[order]
        gallery = Gallery.of(contours)
        tolerances = [self.tolerance] if self.tolerance else _plausible(gallery, groups)
        chains = [Chain(gallery, self.slide, tolerance) for tolerance in tolerances]
        checks = _self_check(chains, contours, kinds, groups) + _POWER_PRIOR
        best = log_sum_exp(checks[:, 0]).argmax()
        totals = log_sum_exp(log_sum_exp(checks[:, 1:]), 0) - math.log(len(chains))
        error = totals.std(ddof=1) / math.sqrt(_ORDERS)
        evidence = Evidence(float(totals.mean()), float(error), "prequential", examples.subject)
        belief = normalised(checks[best, 0])
        return RecognizerFit(self.name, examples.classes, evidence, chains[best], kinds, belief)


def _require_share(name: str, value: Any, least: float) -> None:
    if isinstance(value, bool) or not (hasattr(value, "__float__") and least <= value <= 1):
        raise InputError(f"{name} must be a number from {least} to 1, not {value!r}.")


def _plausible(gallery: Gallery, groups: Array) -> list[float]:
    """Tolerances far below the difference between neighbouring outlines are not worth trying."""
    least = min(math.sqrt(gallery.typical_misfit(groups)) / 2, _TOLERANCES[-1])
    return [tolerance for tolerance in _TOLERANCES if tolerance >= least]


def _by_class(densities: Array, kinds: Array, allowed: Array) -> tuple[Array, Array]:
    """Each class's log likelihood, (..., n, classes), and its number of examples.

    densities: (..., n, examples), logs. kinds: (examples,), sorted. allowed: (..., n, examples),
    which examples count. A class that has none of them borrows those of all classes.
    """
    starts = np.flatnonzero(np.diff(kinds, prepend=-1))
    counts = np.add.reduceat(allowed, starts, axis=-1, dtype=np.int16)
    # 16 parts cannot differ by the 700 nats that would underflow.
    top = densities.max(axis=-1, keepdims=True)
    sums = np.add.reduceat(np.exp(densities - top) * allowed, starts, axis=-1)
    known = counts.sum(axis=-1, keepdims=True)
    pooled = (sums.sum(axis=-1, keepdims=True) + (known == 0)) / np.maximum(known, 1)
    return top + np.log(np.where(counts, sums / np.maximum(counts, 1), pooled)), counts


def _self_check(chains: list[Chain], contours: Contours, kinds: Array, groups: Array) -> Array:
    """The log probability of the training labels, (chains, 1 + orders, `_POWERS`).

    In the first order each is predicted from all other groups; in the rest, from the groups before
    its own in a random order.
    """
    rng = generator(0, "orders")
    turns = np.array([rng.permutation(groups.max() + 1)[groups] for _ in range(_ORDERS)], np.int16)
    totals = np.zeros((len(chains), 1 + _ORDERS, len(_POWERS)))
    points, shown = contours.upright, contours.whole_parts
    for first in range(0, len(kinds), BATCH):
        rows = slice(first, first + BATCH)
        misfits = chains[0].gallery.misfits(points[rows], shown[rows])
        densities = np.array([chain.given(points[rows], shown[rows], misfits) for chain in chains])
        truth = np.arange(len(misfits)), kinds[rows]
        masks = np.vstack([[groups[rows, None] != groups], turns[:, rows, None] > turns[:, None]])
        likelihoods, counts = _by_class(densities[:, None], kinds, masks)
        for number, order in np.ndindex(totals.shape[:2]):
            scores = _scores(likelihoods[number, order], counts[order], kinds[rows])
            # The only example of a class says nothing of how far to trust a class's examples.
            totals[number, order] += scores @ ((counts[order][truth] > 0) | (order > 0))
    return totals


def _scores(likelihood: Array, counts: Array, truth: Array) -> Array:
    """The log posterior of each true class at each of `_POWERS`, (powers, n)."""
    gaps, prior = (likelihood - likelihood.max(axis=1, keepdims=True)).T, counts.T + 1
    exponents = _POWERS.astype(np.float32)[:, None, None] * gaps.astype(np.float32, order="C")
    # The floor keeps the weights out of the subnormal range, which is far slower.
    weights = np.exp(exponents.clip(-60, 0, out=exponents), out=exponents)
    total = np.einsum("pcn,cn->pn", weights, prior.astype(np.float32, order="C"))
    true = truth, np.arange(len(truth))
    return _POWERS[:, None] * gaps[true] + np.log(prior[true] / total, dtype=float)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ReadOnly):
    """Why an outline was given `answer`, with `probability`, rather than the next class, `rival`.

    parts: (16, 9) complex, each stretch of contour in the outline's own coordinates.
    support: (16,) by how much the log odds of the answer against the rival fall if that part is
        hidden. It is negative where a part spoke for the rival, and NaN where one is hidden.
    """

    answer: Any
    rival: Any
    probability: float
    parts: Array
    support: Array

    def __repr__(self) -> str:
        return (
            f"<{self.answer} (probability {self.probability:.3f}) rather than {self.rival}: "
            f"{(self.support > 0).sum()} parts for, {(self.support < 0).sum()} against>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class RecognizerFit(ClassifierFit):
    """The posterior is the class's frequency times a power of its likelihood.

    Neighbouring parts of real outlines err together, so the model's likelihood overstates what
    they say. The power is learnt by leaving out each training outline in turn, and is averaged
    over: `power_belief` holds the log weight of each. Fewer parts repeat each other less, so the
    power grows as parts are hidden, to at most twice its value.
    """

    chain: Chain
    kinds: Array
    power_belief: Array

    @property
    def power(self) -> float:
        """The geometric mean of the likelihood's power."""
        return math.exp(np.exp(self.power_belief) @ np.log(_POWERS))

    def summary(self) -> dict[str, float]:
        return {"likelihood_power": self.power, "part_tolerance": self.chain.tolerance}

    def log_weights(self, contours: Contours) -> Array:
        return np.vstack([self._weights(some, some.whole_parts) for some in contours.batches()])

    def log_likelihoods(self, points: ArrayLike) -> Array:
        """log p(the visible parts' features | class), (n, classes) or (classes,)."""
        rows = [self._likelihood(some, some.whole_parts) for some in as_contours(points).batches()]
        return np.vstack(rows).reshape(*np.shape(points)[:-1], -1)

    def explain(self, outline: ArrayLike) -> Explanation:
        """Which parts of one outline, (D,), spoke for its most probable class."""
        if np.ndim(outline) != 1:
            raise InputError(f"Give one outline as a complex vector, not {np.shape(outline)}.")
        contours = as_contours(outline)
        shown = contours.whole_parts[0]
        each_hidden = shown & ~np.eye(PARTS + 1, PARTS, -1, bool)
        posterior = normalised(self._weights(contours[np.zeros(PARTS + 1, int)], each_hidden))
        answer, rival = np.argsort(-posterior[0], kind="stable")[:2]
        odds = posterior[:, answer] - posterior[:, rival]
        corners = SPAN * np.arange(PARTS)[:, None] + np.arange(SPAN + 1)
        return Explanation(
            self.classes[answer],
            self.classes[rival],
            math.exp(posterior[0, answer]),
            contours.points[0].take(corners, mode="wrap"),
            np.where(shown, odds[0] - odds[1:], np.nan),
        )

    def sample(
        self, count: int, rng: np.random.Generator | int | None = None, label: Any = None
    ) -> Outlines:
        """New outlines with their labels: of the class `label`, or of classes drawn too."""
        require_count("count", count, 1, MAX_DRAWS)
        rng = np.random.default_rng(rng)
        sizes = np.bincount(self.kinds)
        weights = sizes + 1 if label is None else self.classes == label
        if not weights.any():
            raise unknown("label", str(label), map(str, self.classes))
        kinds = rng.choice(len(sizes), count, p=weights / weights.sum())
        examples = np.searchsorted(self.kinds, kinds) + rng.integers(sizes[kinds])
        return Outlines.from_polygons(self.chain.draw(examples, rng), labels=self.classes[kinds])

    def _likelihood(self, contours: Contours, shown: Array) -> Array:
        densities = self.chain.log_density(contours, shown)
        return _by_class(densities, self.kinds, np.ones(densities.shape, bool))[0]

    def _weights(self, contours: Contours, shown: Array) -> Array:
        prior = np.log1p(np.bincount(self.kinds))
        likelihood = self._likelihood(contours, shown)
        share = contours.whole_parts.mean(axis=1, keepdims=True)
        each = normalised(prior + _POWERS[:, None, None] * likelihood / share.clip(0.5))
        # Fit is measured for each visible part, so that outlines with unequal gaps compare.
        fit = log_sum_exp(prior + self.power * likelihood / share)[:, None]
        return log_sum_exp(each + self.power_belief[:, None, None], 0) + fit
