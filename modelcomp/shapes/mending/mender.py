"""Learning from whole outlines how to complete broken ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array, ReadOnly, generator
from modelcomp.core.errors import InputError, require_positive
from modelcomp.shapes import geometry
from modelcomp.shapes.base import as_normalised
from modelcomp.shapes.gaussian import log_student, squared
from modelcomp.shapes.learned import arcs, committee
from modelcomp.shapes.learned.arcs import TERMS
from modelcomp.shapes.learned.committee import Examples, Record
from modelcomp.shapes.learned.cues import Library
from modelcomp.shapes.learned.perceptron import Perceptron, steps_for
from modelcomp.shapes.mending import choice, views
from modelcomp.shapes.mending.broken import Broken
from modelcomp.shapes.mending.mended import Bridge, Mended
from modelcomp.shapes.mending.views import ARC_POINTS, VISIBLE, WIDTH, Trials

CANDIDATES = {"linear": (), "network": (128, 128)}  # their hidden layers
MOST_OUTLINES = 2000  # more reference outlines than this are sampled
_GAPS, _GAPS_EACH = 48_000, 600  # training gaps in all, and the most from one outline
_PASSES = 4
_KEPT_ERRORS = 2**15
_MEASURED, _SHAPES, _SHOWN = 256, 64, 12  # draws for intervals, for the arc, and to look at
_SCORED_TERMS, _FREEDOM = 6, 4.0
_PROBES, _STRANGER = 500, 0.7  # gaps that show what is usual; the margin beyond that, as a log
_BATCH = 128  # outlines
_CROSSES = "the completion crosses the outline, as no likely arc avoids it"
_UNLIKE = "it is unlike the reference outlines, so its intervals may be too narrow"


@dataclass(frozen=True)
class Mender:
    """Learns what gaps hide, and how long they are, by cutting gaps in reference outlines.

    `effort` multiplies the length of training. `seed` fixes the training's random numbers.
    """

    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive("The effort", self.effort)

    def fit(self, points: ArrayLike) -> "MenderFit":
        """Fit to whole outlines (n, D), complex. Finely sampled ones, D ≥ 256, serve best."""
        rng = generator(self.seed, "mender")
        reference = committee.distinct(as_normalised(points), "Learning to complete")
        reference = rng.permutation(reference)[:MOST_OUTLINES].astype("c8")
        each = min(_GAPS // len(reference), _GAPS_EACH)
        log_evidence = self._log_evidence(reference, each // 4, rng)
        trials = list(views.trials(reference, each))
        examples = _examples(Library.of(trials, WIDTH), trials)
        units = CANDIDATES[max(log_evidence, key=log_evidence.__getitem__)]
        steps = steps_for(len(examples.owners), _PASSES * self.effort)
        members, record = committee.convene(examples, units, steps, rng)
        kept = rng.permutation(len(record.keys))[:_KEPT_ERRORS]
        return MenderFit(reference, each, log_evidence, members, record[kept])

    def _log_evidence(self, points: Array, each: int, rng: np.random.Generator) -> dict[str, float]:
        """Each candidate's prequential log density of one gap in each outline, given the rest.

        The first quarter of the outlines only trains. The second quarter, and then the second
        half, are each scored before they are learned from.
        """
        totals, networks = dict.fromkeys(CANDIDATES, 0.0), dict[str, Perceptron]()
        quarter = max(len(points) // 4, 2)
        half = max(len(points) // 2, quarter + 1)
        for seen, end in ((quarter, half), (half, len(points))):
            known = list(views.trials(points[:seen], each))
            library = Library.of(known, WIDTH)
            past = _examples(library, known)
            future = _examples(library, views.trials(points[seen:end], each), unseen=True)
            steps = steps_for(len(past.owners), _PASSES * self.effort / 2)
            for name, units in CANDIDATES.items():
                network = networks.get(name) or past.untrained(units, rng)
                networks[name] = past.teach(network, past.owners >= 0, steps, rng)
                totals[name] += _log_density(networks[name], past, future).sum() / each
        return {name: float(total) for name, total in totals.items()}


def _examples(library: Library, trials: Iterable[Trials], unseen: bool = False) -> Examples:
    fields = ((t.visible, t.gap_counts, t.owners, t.truth) for t in trials)
    visible, counts, owners, truth = map(np.concatenate, zip(*fields, strict=True))
    cues = views.cues_of(library, visible, counts, None if unseen else owners)
    return Examples(cues, truth, owners)


def _log_density(network: Perceptron, past: Examples, future: Examples) -> Array:
    """Of the leading terms of each future arc: Student, with scales set by the past errors."""

    def errors(examples: Examples) -> tuple[Array, Array]:
        mean, spread = committee.predict((network,), examples.cues)
        return squared((examples.truth - mean)[:, :_SCORED_TERMS] / spread[:, None]), spread

    scales = errors(past)[0].mean(axis=0)
    misfits, spread = errors(future)
    log_scale = np.log(scales).sum() + 2 * _SCORED_TERMS * np.log(spread)
    return log_student(misfits @ (1 / scales), _SCORED_TERMS, _FREEDOM) - log_scale


def require_level(level: float) -> None:
    """Refuse a probability that the draws cannot give an interval for."""
    if not (isinstance(level, int | float) and 0 < level <= 0.99):
        raise InputError(f"The level must be above 0 and at most 0.99, as 0.9 is, not {level!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class MenderFit(ReadOnly):
    """`reference` holds the normalised outlines, each of which was cut in `each` ways.

    `log_evidence` compares the candidates with each other, and not with models of whole outlines.
    """

    reference: Array
    each: int
    log_evidence: Mapping[str, float]
    members: tuple[Perceptron, ...]
    record: Record

    @property
    def chosen(self) -> str:
        """The candidate with the most evidence, which does the completing."""
        return max(self.log_evidence, key=self.log_evidence.__getitem__)

    @property
    def verdict(self) -> str:
        """The choice and its evidence, in words."""
        other, best = sorted(self.log_evidence, key=self.log_evidence.__getitem__)[-2:]
        lead = self.log_evidence[best] - self.log_evidence[other]
        return f"{best}, chosen over {other} by a log Bayes factor of {lead:,.1f} (prequential)"

    def mend(self, curve: Any, level: float = 0.9) -> Mended:
        """Complete one outline: (points, 2) or complex, with NaN at gaps, or a list of pieces."""
        return next(self.mend_all([curve], level))

    def mend_all(self, curves: Iterable[Any], level: float = 0.9) -> Iterator[Mended]:
        """As `mend`, for many outlines in turn, and faster. Each may be a `Broken`."""
        require_level(level)
        outlines = (
            curve if isinstance(curve, Broken) else Broken.of(curve, str(number))
            for number, curve in enumerate(curves)
        )
        batches = iter(lambda: list(islice(outlines, _BATCH)), [])
        return (mended for batch in batches for mended in self._mend(batch, level))

    def verify(self) -> None:
        """Fail now, and not in the middle of some work, if the parts do not belong together."""
        arrays = [self.reference, *vars(self.record).values(), *(m.weights for m in self.members)]
        finite = all(np.isfinite(a).all() for a in arrays if isinstance(a, np.ndarray))
        if not (finite and 0 < self.each * len(self.reference) <= _GAPS):
            raise InputError("The model is damaged.")
        self.mend(geometry.circle(16)[:12])

    @cached_property
    def _library(self) -> Library:
        return Library.of(views.trials(self.reference, self.each), WIDTH)

    @cached_property
    def _strangest(self) -> float:
        """A gap that is stranger than this is unlike any that one reference outline has."""
        each = -(-_PROBES // len(self.reference))
        probes = views.trials(self.reference, each)
        usual = np.concatenate([self._library.strangeness(t.visible, t.owners) for t in probes])
        return float(np.quantile(usual, 0.98) + _STRANGER)

    def _mend(self, outlines: list[Broken], level: float) -> Iterator[Mended]:
        curves = (broken.around(gap) for broken in outlines for gap in broken.gaps)
        counts = np.array([len(broken.gaps) for broken in outlines])
        bridges = self._bridges(curves, np.repeat(counts, counts))
        for broken in outlines:
            yield Mended.of(broken, {gap: next(bridges) for gap in broken.gaps}, level)

    def _bridges(self, curves: Iterable[Array], gap_counts: Array) -> Iterator[Bridge]:
        seen = [(views.resample(c, VISIBLE), geometry.arc_lengths(c)[-1]) for c in curves]
        visible, lengths = map(np.array, zip(*seen, strict=True))
        scales = arcs.unit(visible, WIDTH)
        framed = arcs.in_frame(visible, scales)
        cues = views.cues_of(self._library, framed, gap_counts, None)
        strange = self._library.strangeness(framed) > self._strangest
        means, spreads = committee.predict(self.members, cues)
        keys = Record.keys_of(cues, means, spreads)
        many, few = (self.record.similar(keys, count) for count in (_MEASURED, _SHAPES))
        for i, length in enumerate(lengths):
            measured, shapes = (
                means[i] + spreads[i] * self.record.errors[rows[i]] for rows in (many, few)
            )
            bridge = _bridge(visible[i], length, scales[i, 0], means[i], measured, shapes)
            yield replace(bridge, doubts=(*bridge.doubts, _UNLIKE)) if strange[i] else bridge

    def __repr__(self) -> str:
        return f"<Mender fitted to {len(self.reference):,} outlines: {self.verdict}>"


def _bridge(
    visible: Array, length: float, scale: complex, mean: Array, measured: Array, shapes: Array
) -> Bridge:
    """From predictions in the gap's frame. `length` is the visible one, before resampling."""
    origin = visible[0]
    seen = (visible - origin) / scale
    chord = arcs.chord_points(seen, ARC_POINTS)
    centre, many, few = (
        chord + terms[..., :TERMS] @ arcs.sines(ARC_POINTS) for terms in (mean, measured, shapes)
    )
    shown = few[: 2 * _SHOWN]
    best, is_clear = choice.choose(centre, few, seen)
    path, plausible = (
        origin + scale * choice.with_ends(arc, seen)
        for arc in (best, shown[choice.clear(shown, seen)][:_SHOWN])
    )
    areas = geometry.signed_area(choice.with_ends(many, seen)) * abs(scale) ** 2
    lengths = _added_lengths(visible, length, measured[:, TERMS])
    return Bridge(path, plausible, areas, lengths, () if is_clear else (_CROSSES,))


def _added_lengths(visible: Array, length: float, codes: Array) -> Array:
    """Draws of the arc's length beyond its chord, had it been traced as the visible part was.

    Each draw is as rough as one part of the visible curve that is about as long as the gap.
    """
    rough, chord = views.roughness(visible, length), abs(visible[0] - visible[-1])
    excess = views.excess_of(codes).astype(float) * length
    usual = np.median(rough)
    width = np.clip(round(VISIBLE * (usual * chord + excess.mean()) / length), 4, VISIBLE // 4)
    local = np.median(sliding_window_view(rough, width), axis=1)
    # A part that is rich in corners says nothing of the tracing.
    local = np.resize(np.minimum(local, 2 * usual - local.min()), len(codes))
    return np.maximum((usual * chord + excess) * local / usual - chord, 0)
