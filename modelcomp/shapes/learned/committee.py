"""Networks that predict a missing arc from its cues, each trained without some of the outlines.

Every training gap is thus predicted by a member that never saw its outline. Those errors, and not
the networks' own opinion of themselves, set the width of regions and supply random draws.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.errors import Inapplicable
from modelcomp.shapes.learned.arcs import TERMS
from modelcomp.shapes.learned.cues import Cues
from modelcomp.shapes.learned.neighbours import Index
from modelcomp.shapes.learned.perceptron import BATCH, Batch, Perceptron

MIN_OUTLINES = 4
_MEMBERS = 3
_ARC = 2 * TERMS  # outputs; then one gate for each guess; then the log mean squared error
_FLOOR = 0.01  # of the mean squared error
_CHUNK = 1024  # cases at a time, to stay in the cache


def distinct(points: Array, learner: str) -> Array:
    """Outlines (n, D) without their copies, which would make unseen gaps look easy.

    Too few to learn from some and be tested on others are refused.
    """
    if len(points) < MIN_OUTLINES:
        raise Inapplicable(f"{learner} needs at least {MIN_OUTLINES} outlines, not {len(points)}.")
    first = np.sort(np.unique(points.round(5), axis=0, return_index=True)[1])
    return points[first] if len(first) >= MIN_OUTLINES else points


@dataclass(frozen=True, eq=False)
class Examples:
    """Training gaps. truth: (cases, TERMS or more) complex; mirroring conjugates it."""

    cues: Cues
    truth: Array
    owners: Array

    @classmethod
    def join(cls, parts: list["Examples"]) -> "Examples":
        truth, owners = ([getattr(part, key) for part in parts] for key in ("truth", "owners"))
        return cls(Cues.join([p.cues for p in parts]), np.vstack(truth), np.concatenate(owners))

    def untrained(self, units: tuple[int, ...], rng: np.random.Generator) -> Perceptron:
        """A network with these hidden layers, of the right size at both ends."""
        outputs = 2 * self.truth.shape[1] + self.cues.guesses.shape[1] + 1
        return Perceptron.random((self.cues.inputs.shape[1], *units, outputs), rng)

    def teach(
        self, network: Perceptron, used: Array, steps: int, rng: np.random.Generator
    ) -> Perceptron:
        """The network after more training on the cases where `used` is true, and their mirrors."""
        pool = np.flatnonzero(used)

        def batch() -> Batch:
            rows = pool[rng.integers(len(pool), size=BATCH)]
            left, right = rows[: BATCH // 2], rows[BATCH // 2 :]
            cues = Cues.join([self.cues[left], self.cues[right].mirrored()])
            truth = np.vstack([self.truth[left], self.truth[right].conj()], dtype="c8").view("f4")
            offered = cues.guesses.view("f4")

            def gradient(outputs: Array) -> Array:
                mean, gates, log_error = _read(outputs, offered)
                error = mean - truth
                square = np.einsum("ij,ij->i", error, error) + _FLOOR
                gating = (offered @ error[:, :_ARC, None])[..., 0] * gates * (1 - gates)
                spread = 0.2 * np.maximum(1 - square * np.exp(-log_error), -20)
                return np.column_stack([error, gating, spread])

            return cues.inputs, gradient

        return network.trained(batch, steps, rate=0.01, decay=0.3)


def _read(outputs: Array, guesses: Array) -> tuple[Array, Array, Array]:
    """The estimate as reals, the weight of each guess in it, and its log mean squared error."""
    first_gate = -1 - guesses.shape[1]
    gates = 1 / (1 + np.exp(2 - outputs[:, first_gate:-1].clip(-30, 30)))
    mean = outputs[:, :first_gate].copy()
    mean[:, :_ARC] += (gates[:, None] @ guesses)[:, 0]
    return mean, gates, outputs[:, -1].clip(-12, 6)


def predict(members: tuple[Perceptron, ...], cues: Cues) -> tuple[Array, Array]:
    """The estimate, shaped as the truth, and its expected RMS error, (cases,).

    Both are averaged over the members and over the gap and its mirror image.
    """
    means, spreads = [], []
    for start in range(0, len(cues.inputs), _CHUNK):
        chunk, sides = cues[start : start + _CHUNK], []
        for side in (chunk, chunk.mirrored()):
            outputs = np.mean([member(side.inputs) for member in members], axis=0)
            sides.append(_read(outputs, side.guesses.view("f4")))
        means.append((sides[0][0].view("c8") + sides[1][0].view("c8").conj()) / 2)
        spreads.append(np.exp((sides[0][2] + sides[1][2]) / 4))
    return np.concatenate(means), np.concatenate(spreads)


@dataclass(frozen=True, eq=False)
class Record(ReadOnly):
    """How predictions of unseen gaps turned out.

    keys: (cases, k), which say what kind of prediction each was; see `keys_of`.
    errors: shaped as the truth, in units of the predicted RMS error.
    """

    keys: Array
    errors: Array

    @staticmethod
    def keys_of(cues: Cues, mean: Array, spread: Array) -> Array:
        """The predicted error, the chord, the arc's leading terms, and all else predicted."""
        arc, rest = mean[:, :3].view("f4"), 2 * mean[:, TERMS:].real
        return np.column_stack([np.log(spread), cues.inputs[:, :1] / 2, arc, rest])

    def __getitem__(self, rows: Array | slice) -> "Record":
        return Record(self.keys[rows], self.errors[rows])

    @cached_property
    def _index(self) -> Index:
        return Index.of(self.keys)

    def similar(self, keys: Array, count: int) -> Array:
        """Rows of `errors`, (cases, at most count), from predictions like those with `keys`."""
        return self._index.nearest(keys, min(count, len(self.keys)))[0]


def convene(
    examples: Examples, units: tuple[int, ...], steps: int, rng: np.random.Generator
) -> tuple[tuple[Perceptron, ...], Record]:
    """The trained members, and the record of each example under the member that did not see it."""
    folds = rng.permutation(examples.owners.max() + 1)[examples.owners] % _MEMBERS
    members = []
    mean, spread = np.empty(examples.truth.shape, "c8"), np.empty(len(folds), "f4")
    for fold in range(_MEMBERS):
        unseen = folds == fold
        members.append(examples.teach(examples.untrained(units, rng), ~unseen, steps, rng))
        mean[unseen], spread[unseen] = predict((members[-1],), examples.cues[unseen])
    errors = ((examples.truth - mean) / spread[:, None]).astype("c8")
    return tuple(members), Record(Record.keys_of(examples.cues, mean, spread), errors)
