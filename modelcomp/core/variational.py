"""A fast variational fit of a Gaussian mixture, and its bound on the evidence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.components import CENTRE_WEIGHT, Form
from modelcomp.core.mixture import (
    BLOCK_VALUES,
    CONCENTRATION,
    GaussianMixture,
    log_joint_of_sums,
    memberships,
)

_WORTH_MERGING = 5.0  # nats; the bound is slacker for overlapping components than for empty ones
_KEPT_VALUES = 1 << 24


@dataclass(frozen=True)
class Bound:
    """A variational posterior: the soft sums of features (features, K), the scale β, and the
    lower bound on the log evidence that it gives, for one labelling of the components."""

    form: Form
    sums: Array
    scale: Array
    log_value: float
    converged: bool

    @cached_property
    def _by_scale(self) -> Array:
        """How the bound changes at each β."""
        each = log_joint_of_sums(self.form, self.sums[..., None], self.form.scales)
        return each - log_joint_of_sums(self.form, self.sums, self.scale)

    @property
    def log_sum_over_scales(self) -> float:
        """What the bound gains when β is summed out instead of fixed."""
        return float(log_sum_exp(self._by_scale))

    @property
    def log_total(self) -> float:
        """Summed over β and over the distinct labellings: empty components are all alike."""
        counts = self.sums[0]
        labellings = math.lgamma(len(counts) + 1) - math.lgamma((counts < 0.5).sum() + 1)
        return float(self.log_value + self.log_sum_over_scales + labellings)

    @property
    def mixture(self) -> GaussianMixture:
        """The posterior means, with the largest component first."""
        sums = self.sums[:, np.argsort(-self.sums[0], kind="stable")]
        weights = sums[0] + CONCENTRATION
        scale = np.exp(self._by_scale - self.log_sum_over_scales) @ self.form.scales
        means, covariances = self.form.moments(sums, scale)
        # An empty component could be anywhere, and must not claim the points near the origin.
        covariances[sums[0] < 1e-3] *= 1 + 1 / (CENTRE_WEIGHT * scale)
        return GaussianMixture(weights / weights.sum(), means, covariances)


class _Features:
    """The features of points (n, d), in blocks that fit the cache. They are kept if small."""

    def __init__(self, form: Form, points: Array) -> None:
        self.form, self.points = form, points
        self.width = len(form.features(points[:1].T))
        self.kept: list[Array] = []
        if self.width * len(points) <= _KEPT_VALUES:
            self.kept = list(self.blocks())

    def blocks(self) -> Iterator[Array]:
        rows = min(max(BLOCK_VALUES // self.width, 256), 4096)
        starts = range(0, len(self.points), rows)
        made = (self.form.features(self.points[i : i + rows].T.copy()) for i in starts)
        return iter(self.kept or made)

    def step(self, sums: Array, scale: Array) -> tuple[Array, Array, Array]:
        """One variational update of several starts: new sums, their scales and their bounds.

        sums: (features, K, starts). scale: (starts,).
        """
        coefficients = self.form.coefficients(sums, scale)
        coefficients[0] += digamma(sums[0] + CONCENTRATION)
        flat = coefficients.reshape(self.width, -1).T
        new, entropy = np.zeros_like(sums), np.zeros(len(scale))
        for block in self.blocks():
            log_density, shares = memberships((flat @ block).reshape(*sums.shape[1:], -1))
            new += (block @ shares.reshape(len(flat), -1).T).reshape(sums.shape)
            entropy += log_density.sum(axis=-1)
        entropy -= (coefficients * new).sum(axis=(0, 1))
        scales = self.form.scales
        place = np.abs(np.log(scales / scale[:, None])).argmin(axis=1)
        near = scales.take(place[:, None] + [-1, 0, 1], mode="clip")
        joint = log_joint_of_sums(self.form, new[..., None], near) - math.log(len(scales))
        return new, near[np.arange(len(near)), joint.argmax(axis=1)], joint.max(axis=1) + entropy

    def climb(self, sums: Array, scale: Array, steps: int, tolerance: float) -> Bound:
        """Update several starts until the best stops rising, dropping those left behind."""
        last = np.full(len(scale), -np.inf)
        for step in range(steps):
            sums, scale, bounds = self.step(sums, scale)
            best = bounds.argmax()
            gains = bounds - last
            hopeful = (bounds + gains * min(steps - step, 30) > bounds[best]) & (gains > tolerance)
            if not hopeful.any():
                break
            hopeful[best] = True
            sums, scale, last = sums[..., hopeful], scale[hopeful], bounds[hopeful]
            best = last.argmax()
        return Bound(self.form, sums[..., best], scale[best], bounds.max(), step < steps - 1)

    def thinned(self, bound: Bound, steps: int, tolerance: float) -> Bound:
        """`bound`, or a better one in which spare components are empty. A climb seldom empties
        one, least of all in many dimensions, where each costs tens of nats."""
        form, sums = self.form, _mergers(self.form, bound.sums, bound.scale)
        joint = np.array([log_joint_of_sums(form, sums, scale) for scale in form.scales])
        # A merger can only lose entropy, so the rest have no hope.
        hopeful = joint.max(axis=0) > log_joint_of_sums(form, bound.sums, bound.scale)
        if not hopeful.any():
            return bound
        sums, scale, bounds = self.step(sums[..., hopeful], form.scales[joint.argmax(0)[hopeful]])
        best = [bounds.argmax()]
        if bounds.max() < bound.log_value:
            return bound
        other = self.climb(sums[..., best], scale[best], steps, tolerance)
        return other if other.log_total > bound.log_total + _WORTH_MERGING else bound


def _mergers(form: Form, sums: Array, scale: Array) -> Array:
    """The sums after each of a series of greedy mergers of two components, (features, K, tries)."""

    def value(some: Array) -> Array:
        return form.log_marginal(some, scale) + gammaln(some[0] + CONCENTRATION)

    def score(k: int, others: Array) -> None:
        together = value(sums[:, others] + sums[:, [k]])
        gains[k, others] = gains[others, k] = together - alone[k] - alone[others]

    sums, alone, live = sums.copy(), value(sums), np.arange(sums.shape[1])
    gains, found = np.full((len(live),) * 2, -np.inf), []
    kept = np.geomspace(1, len(live), 12).round()
    for k in live[1:]:
        score(k, live[:k])
    while len(live) > 1:
        k, gone = divmod(int(gains.argmax()), len(gains))
        sums[:, k] += sums[:, gone]
        sums[:, gone], gains[gone], gains[:, gone] = 0, -np.inf, -np.inf
        alone[k], live = value(sums[:, k]), live[live != gone]
        score(k, live[live != k])
        if len(live) in kept or len(live) < 12:
            found.append(sums.copy())
    return np.stack(found, axis=-1)


def _seeds(points: Array, count: int, starts: int, rng: np.random.Generator) -> Array:
    """Hard memberships (count, starts, n) of the nearest of `count` greedy k-means++ seeds."""
    lengths = (points**2).sum(axis=1)
    nearest = np.full((starts, len(points)), 4 * lengths.max() + 1)
    labels = np.zeros(nearest.shape, int)
    for k in range(count):
        total = nearest.cumsum(axis=1)
        marks = rng.random((starts, 3)) * total[:, -1:]
        tried = np.array([row.searchsorted(mark) for row, mark in zip(total, marks, strict=True)])
        squares = np.maximum(lengths[tried, None] - 2 * points[tried] @ points.T + lengths, 0)
        costs = np.minimum(squares, nearest[:, None]).sum(axis=-1)
        squares = squares[np.arange(starts), costs.argmin(axis=1)]
        labels[squares < nearest] = k
        nearest = np.minimum(nearest, squares)
    return (labels == np.arange(count)[:, None, None]).astype(float)


def variational(
    form: Form, points: Array, count: int, rng: np.random.Generator, starts: int, steps: int
) -> Bound:
    """Fit `count` components to centred `points` (n, d) of about unit spread.

    The starts race on a subsample, and the winner takes at most `steps` steps on all points.
    """
    size = min(len(points), max(2000, 8 * count * points.shape[1]))
    few = points[rng.choice(len(points), size, replace=False)]
    trial = _Features(form, few)
    sums = np.zeros((trial.width, count, starts))
    shares, done = _seeds(few, count, starts, rng), 0
    for block in trial.blocks():
        sums += np.tensordot(block, shares[..., done : done + block.shape[1]], (1, 2))
        done += block.shape[1]
    scale = form.scales[log_joint_of_sums(form, sums[..., None], form.scales).argmax(axis=1)]
    whole, tolerance = trial, 1e-3
    if size < len(points):
        won = trial.climb(sums, scale, min(steps, 30), 0.05)
        sums, scale = won.sums[..., None] * len(points) / size, won.scale[None]
        whole, tolerance = _Features(form, points), 1e-6 * len(points)
    bound = whole.climb(sums, scale, steps, tolerance)
    return whole.thinned(bound, steps, tolerance) if count > 1 else bound
