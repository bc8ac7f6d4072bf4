"""A density of outlines that is far from Gaussian: a walker who has learned to draw them.

A network gives the distribution of each step from the path so far. The product over the steps,
times a Jacobian, is a density on the same D − 2 coefficients as every other model's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.shapes import geometry
from modelcomp.shapes.base import ShapeFit, ShapeModel, outline_evidence
from modelcomp.shapes.completion import Filling, Gaps
from modelcomp.shapes.hierarchical import HeavyTailed
from modelcomp.shapes.learned import strides
from modelcomp.shapes.learned.crossing import crosses_itself
from modelcomp.shapes.learned.moves import OUTPUTS, Moves
from modelcomp.shapes.learned.perceptron import BATCH, Batch, Perceptron

_UNITS = (64, 64)
_GROWTH = 4  # the network is trained after 4, 16, 64, … outlines
_MOST_POINTS = 2**17  # of the outlines that one round of training uses
_TRIALS = 100  # walks that estimate the chance of a crossing
_CHUNK = 2**16  # points at a time


@dataclass(frozen=True, eq=False)
class Walker:
    """The network's density q, reweighted: p = q × (`leniency` if the outline crosses) / `total`.

    `total` is estimated by simulation, and `total_error` is the standard error of its logarithm.
    """

    network: Perceptron
    leniency: float = 1.0
    total: float = 1.0
    total_error: float = 0.0

    def log_density(self, points: Array) -> Array:
        size, results = points.shape[1], []
        for chunk in np.array_split(points, points.size // _CHUNK + 1):
            # With the Jacobians of the moves, this changes variables to the coefficients.
            result = 2 * np.log(size / (np.abs(chunk[:, 1] - chunk[:, 0]) + strides.TINY))
            for inputs, moves, log_jacobian in _steps(chunk):
                result += Moves.of(self.network(inputs)).log_density(moves) + log_jacobian
            results.append(result + np.log(self.weights(chunk) / self.total))
        return np.concatenate(results)

    def weights(self, points: Array) -> Array:
        return np.where(crosses_itself(points), self.leniency, 1.0)

    def propose(self, count: int, size: int, rng: np.random.Generator) -> Array:
        """Normalised outlines from q, (count, size)."""
        paths = np.zeros((count, size), complex)
        paths[:, 1] = 1
        for k in range(2, size):
            moves = Moves.of(self.network(strides.senses(paths[:, :k], size))).draw(rng)
            paths[:, k] = strides.from_move(paths[:, :k], moves)
        return geometry.normalise(paths)

    def draw(self, count: int, size: int, rng: np.random.Generator) -> Array:
        """Normalised outlines from p, by rejection."""
        kept: list[Array] = []
        while len(kept) < count:
            tries = min(round(2 * (count - len(kept)) / self.total), _CHUNK // size)
            walks = self.propose(tries, size, rng)
            kept.extend(walks[rng.random(tries) < self.weights(walks)])
        return np.array(kept[:count])


def _steps(points: Array) -> Iterator[tuple[Array, Array, Array]]:
    """At each step of outlines (n, D): what is known, the move made and its log Jacobian."""
    size = points.shape[1]
    for k in range(2, size):
        yield strides.senses(points[:, :k], size), *strides.to_move(points[:, :k], points[:, k])


def _teach(network: Perceptron, points: Array, rng: np.random.Generator) -> Perceptron:
    """The network after more training on these outlines and their mirrors, from random starts."""
    size = points.shape[1]
    points = rng.permutation(points)[: _MOST_POINTS // size]
    walks = np.vstack([points, geometry.reverse(points).conj()] * max(32 // len(points), 1))
    order = (rng.integers(size, size=(len(walks), 1)) + np.arange(size)) % size
    known, made, _ = zip(*_steps(np.take_along_axis(walks, order, axis=1)), strict=True)
    inputs, moves = np.vstack(known), np.vstack(made, dtype="f4")

    def batch() -> Batch:
        rows = rng.integers(len(inputs), size=BATCH)
        return inputs[rows], lambda outputs: Moves.of(outputs).gradient(moves[rows])

    return network.trained(batch, 30 + 8 * points.size // BATCH, rate=0.01, decay=0.3)


@dataclass(frozen=True)
class Walk(ShapeModel):
    """An autoregressive mixture density of the steps round an outline, which seldom crosses.

    The evidence is prequential: each outline is scored before the network has seen it, so the
    weights are paid for. It depends a little on the outlines' order, and on `seed`.
    """

    seed: int = 0
    family = "walk"

    def learn(self, points: Array) -> ShapeFit:
        rng, (count, size) = generator(self.seed, self.family), points.shape
        inputs = strides.senses(points[:1, :2], size).shape[1]
        walker = Walker(Perceptron.random((inputs, *_UNITS, OUTPUTS), rng))
        # Training would amplify the rounding errors that tell one frame from another.
        rounded = np.round(points * 2**20) / 2**20
        crossing = crosses_itself(rounded)
        seen, log_value, variance = 0, 0.0, 0.0
        while seen < count:
            block = points[seen : _GROWTH * max(seen, 1)]
            log_value += walker.log_density(block).sum()
            variance += (len(block) * walker.total_error) ** 2
            seen += len(block)
            odds = (crossing[:seen].sum() + 1) / ((~crossing[:seen]).sum() + 1)
            walker = Walker(_teach(walker.network, rounded[:seen], rng), min(max(odds, 0.01), 1.0))
            weights = walker.weights(walker.propose(_TRIALS, size, rng))
            total = weights.mean()
            walker = replace(walker, total=total, total_error=weights.std() / total / _TRIALS**0.5)
        evidence = outline_evidence(points, log_value, "prequential", variance**0.5)
        return WalkFit(size, evidence, walker, HeavyTailed().learn(points))


@dataclass(frozen=True, eq=False, repr=False)
class WalkFit(ShapeFit):
    """Conditioning a walk takes many simulations for each gap, so `stand_in` completes for it.

    That is the heavy-tailed stationary model, fitted to the same outlines.
    """

    walker: Walker
    stand_in: ShapeFit

    def fill(self, points: Array, hidden: Array) -> Filling:
        return self.stand_in.fill(points, hidden)

    def fill_gaps(self, gaps: Gaps) -> Filling:
        return self.stand_in.fill_gaps(gaps)

    def log_density_of(self, points: Array) -> Array:
        return self.walker.log_density(points)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self.walker.draw(count, self.size, rng)
