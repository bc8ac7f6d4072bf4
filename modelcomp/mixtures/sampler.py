"""The evidence and posterior of a mixture with few parameters, by adaptive importance sampling.

Assignments are summed out of the likelihood. Given them, the posterior is close to normal, so the
proposal is an average of such conditionals, with heavy tails, over assignments drawn from the
last round. A search from many starts supplies the first round. The proposal is averaged over
all relabellings, so the estimate covers every one of them.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from modelcomp.core.arrays import Array, ReadOnly, log_sum_exp
from modelcomp.core.mixture import choose, memberships, resample

Rows = slice | Array

MAX_POINTS = 200_000
ENOUGH = 50  # effective draws, below which the stated error cannot be trusted
_TRUSTED = 0.3  # nats; a larger error is itself too uncertain
_FREEDOM = 4
_BLOCK_VALUES = 1 << 14
_SEARCH_POINTS = 300


class Mixture(ABC):
    """A mixture on `size` points, whose weights are Dirichlet(`concentration`).

    Parameters are unbounded columns, (D, draws). Those called `own` leave out the weights. The
    first `alike` components are exchangeable, and each has `width` of the leading own parameters.
    """

    size: int
    concentration: Array
    alike = 1
    width = 0

    @abstractmethod
    def log_prior(self, own: Array) -> Array:
        """(draws,). It may be −∞."""

    @abstractmethod
    def log_densities(self, own: Array, rows: Rows) -> Array:
        """Of each point under each component, (components, draws, points)."""

    @abstractmethod
    def starts(self, rows: Rows, rng: np.random.Generator) -> Array:
        """Varied guesses at the assignments, as 0 and 1: (components, starts, points)."""

    @abstractmethod
    def given(self, shares: Array, rows: Rows, rng: np.random.Generator) -> tuple[Array, Array]:
        """A rough posterior of the own parameters given assignments: its mean (D, draws), and a
        square root (draws, D, D) of its covariance. It affects the efficiency, not the answer."""

    def split(self, parameters: Array) -> tuple[Array, Array]:
        """The log weights, (components, draws), and the own parameters."""
        free = len(self.concentration) - 1
        logits = np.vstack([parameters[:free], np.zeros(parameters.shape[1])])
        return logits - log_sum_exp(logits, axis=0), parameters[free:]

    def log_joint(self, parameters: Array, rows: Rows = slice(None)) -> Array:
        """log p(component, point), (components, draws, points)."""
        log_weights, own = self.split(parameters)
        values = self.log_densities(own, rows)
        values += log_weights[..., None]
        return values

    def blocks(self, draws: int) -> Iterator[tuple[slice, slice]]:
        """Draws and rows, in pieces that fit the cache."""
        rows = min(self.size, _BLOCK_VALUES // 8)
        step = 2 * _BLOCK_VALUES // rows
        for i, j in itertools.product(range(0, draws, step), range(0, self.size, rows)):
            yield slice(i, i + step), slice(j, j + rows)

    def log_posterior(self, parameters: Array) -> Array:
        """log p(points, parameters), (draws,)."""
        total = self.log_full_prior(parameters)
        possible = np.flatnonzero(total > -np.inf)
        for some, rows in self.blocks(len(possible)):
            joint = self.log_joint(parameters[:, possible[some]], rows)
            total[possible[some]] += memberships(joint)[0].sum(axis=-1)
        return total

    def log_full_prior(self, parameters: Array) -> Array:
        log_weights, own = self.split(parameters)
        alpha = self.concentration
        constant = gammaln(alpha.sum()) - gammaln(alpha).sum()
        return self.log_prior(own) + alpha @ log_weights + constant

    def membership(self, parameters: Array) -> Array:
        """p(component | point), averaged over evenly spaced draws: (components, points)."""
        parameters = parameters[:, :: 1 + parameters.shape[1] // max(10**6 // self.size, 50)]
        total = np.zeros((len(self.concentration), self.size))
        for some, rows in self.blocks(parameters.shape[1]):
            total[:, rows] += memberships(self.log_joint(parameters[:, some], rows))[1].sum(axis=1)
        return total / parameters.shape[1]

    def relabel(self, parameters: Array, order: tuple[int, ...]) -> Array:
        """The same mixtures, with the exchangeable components in this order."""
        log_weights, own = self.split(parameters)
        log_weights[: self.alike] = log_weights[list(order)]
        places = (self.width * np.array(order)[:, None] + np.arange(self.width)).ravel()
        return np.vstack([log_weights[:-1] - log_weights[-1], own[places], own[len(places) :]])

    def kernels(self, shares: Array, rows: Rows, rng: np.random.Generator) -> "Kernels":
        """`given`, with the weights' own conditional in front."""
        mean, root = self.given(shares, rows, rng)
        counts = shares.sum(axis=-1) + self.concentration[:, None]
        free, variance = len(counts) - 1, (1 / (counts - 0.4)).T
        whole = np.zeros((len(root), free + len(mean), free + len(mean)))
        whole[:, free:, free:] = root
        whole[:, :free, :free] = np.linalg.cholesky(
            variance[:, :-1, None] * np.eye(free) + variance[:, -1:, None]
        )
        return Kernels(np.vstack([digamma(counts[:-1]) - digamma(counts[-1]), mean]).T, whole)


@dataclass(frozen=True)
class Kernels:
    """An equal mixture of Student t's: mean[j] + root[j] × standard t, (J, D) and (J, D, D)."""

    mean: Array
    root: Array

    def __add__(self, other: "Kernels") -> "Kernels":
        return Kernels(np.vstack([self.mean, other.mean]), np.vstack([self.root, other.root]))

    def __getitem__(self, index: Rows) -> "Kernels":
        return Kernels(self.mean[index], self.root[index])

    def widened(self) -> "Kernels":
        """Where assignments are doubtful, each conditional is too narrow, and a few of them leave
        gaps. These kernels also spread towards their nearest neighbours."""
        count = len(self.mean)
        gaps = self.mean - self.mean[:, None]
        distances = (np.linalg.solve(self.root, gaps.mT) ** 2).sum(axis=1)
        near = np.argsort(distances, axis=1)[:, : count // 3]
        gaps = np.take_along_axis(gaps, near[..., None], axis=1) / math.sqrt(2 * near.shape[1])
        root = np.asarray(np.linalg.qr(np.concatenate([self.root.mT, gaps], axis=1), mode="r")).mT
        return Kernels(self.mean, root)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """At least `count` draws, equally many from each kernel, (D, draws)."""
        kernels, dimension = self.mean.shape
        each = -(-count // kernels)
        noise = rng.standard_normal((kernels, dimension, each))
        noise /= np.sqrt(rng.chisquare(_FREEDOM, (kernels, 1, each)) / _FREEDOM)
        return np.hstack(self.mean[..., None] + self.root @ noise)  # type: ignore[call-overload]

    def log_density(self, parameters: Array) -> Array:
        kernels, dimension = self.mean.shape
        inverse = np.linalg.inv(self.root) / math.sqrt(_FREEDOM)
        affine = np.concatenate([inverse, -inverse @ self.mean[..., None]], axis=-1)
        affine = affine.reshape(-1, dimension + 1)
        padded = np.vstack([parameters, np.ones(parameters.shape[1])])
        squares = np.empty((kernels, padded.shape[1]))
        for start in range(0, padded.shape[1], 128):
            white = (affine @ padded[:, start : start + 128]).reshape(kernels, dimension, -1)
            squares[:, start : start + 128] = np.einsum("jdn,jdn->jn", white, white)
        power = (_FREEDOM + dimension) / 2
        constant = math.lgamma(power) - math.lgamma(_FREEDOM / 2) - math.log(kernels)
        terms = np.linalg.slogdet(inverse).logabsdet[:, None] - power * np.log(1 + squares)
        return memberships(terms)[0] + constant - dimension / 2 * math.log(math.pi)


@dataclass(frozen=True)
class Sampled(ReadOnly):
    """A log evidence with its standard error, and equally likely posterior `draws`, (D, count)."""

    log_value: float
    error: float
    converged: bool
    draws: Array


def _search(mixture: Mixture, count: int, rng: np.random.Generator) -> Kernels:
    """The `count` best results of expectation-maximisation from the mixture's starts."""
    rows: Rows = slice(None)
    if mixture.size > _SEARCH_POINTS:
        rows = rng.choice(mixture.size, _SEARCH_POINTS, replace=False)
    shares = mixture.starts(rows, rng)
    for step in range(8 if isinstance(rows, slice) else 14):
        kernels = mixture.kernels(shares, rows, rng)
        rows = rows if step < 7 else slice(None)
        if step == 7 and mixture.size > _SEARCH_POINTS:
            kernels = kernels[:count]
        log_density, shares = memberships(mixture.log_joint(kernels.mean.T, rows))
        mass = log_density.sum(axis=-1) + mixture.log_full_prior(kernels.mean.T)
        order = np.argsort(-mass - np.linalg.slogdet(kernels.root).logabsdet)
        order = order[: max(count, len(order) * 5 // 6)]
        kernels, shares = kernels[order], shares[:, order]
    return kernels[:count]


def _emptied(mixture: Mixture, best: Array, rng: np.random.Generator) -> Kernels:
    """Kernels like the parameters `best`, (D, 1), with each component in turn left without points.
    The search always finds a use for a component, but its wide prior can hold more mass."""
    joint = mixture.log_joint(best)
    joint = joint - 1e100 * np.eye(len(joint))[..., None]
    if mixture.alike == 1:
        joint = joint[:, -1:]
    return mixture.kernels(choose(memberships(joint.repeat(2, axis=1))[1], rng), slice(None), rng)


def _scattered(mixture: Mixture, best: Array, count: int, rng: np.random.Generator) -> Kernels:
    """Kernels for assignments that are drawn at random, for some or all of the points. A few
    points leave room for many small peaks, of which the search keeps only the highest."""
    shares = memberships(mixture.log_joint(best))[1]
    weights = rng.dirichlet(np.ones(len(shares)), count).T[..., None]
    freed = np.minimum(np.exp(rng.uniform(-3, 1.5, (count, 1))), 1)
    return mixture.kernels(choose(freed * weights + (1 - freed) * shares, rng), slice(None), rng)


def _weigh(
    mixture: Mixture, kernels: Kernels, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws from the kernels, and their log importance weights."""
    draws = kernels.draw(count, rng)
    orders = itertools.permutations(range(mixture.alike))
    each = np.array([kernels.log_density(mixture.relabel(draws, order)) for order in orders])
    return draws, mixture.log_posterior(draws) - log_sum_exp(each, axis=0) + math.log(len(each))


def _effective(log_weights: Array) -> float:
    return float(np.exp(2 * log_sum_exp(log_weights) - log_sum_exp(2 * log_weights)))


def _adapted(
    mixture: Mixture,
    kernels: Kernels,
    draws: Array,
    log_weights: Array,
    count: int,
    rng: np.random.Generator,
) -> Kernels:
    """Kernels for `count` assignments drawn from this round, and some of the old ones."""
    # Flattened weights send more kernels to the tails, where the large weights arise.
    parents = draws[:, resample(log_weights * 0.5, count, rng)]
    shares = choose(memberships(mixture.log_joint(parents))[1], rng)
    fresh = mixture.kernels(shares, slice(None), rng)
    if _effective(log_weights) < 0.2 * len(log_weights):
        fresh = fresh[::2] + fresh.widened()
    return fresh + kernels[rng.permutation(len(kernels.mean))[: count // 2]]


def sample(mixture: Mixture, rng: np.random.Generator, effort: float, keep: int) -> Sampled:
    """Aim at an error of 0.03/√`effort` nats, within a budget that also grows with `effort`."""
    count = int(
        np.clip(10**6 // mixture.size * math.sqrt(effort), 12, 48 * max(math.sqrt(effort), 1))
    )
    batch = int(np.clip(2 * 10**6 // mixture.size, 200, 1000))
    kernels = _search(mixture, count // 2, rng)
    best = kernels.mean[:1].T
    kept = kernels[: count // 12] + _emptied(mixture, best, rng)
    scattered = min(count * 30 // mixture.size, count)

    def guarded(kernels: Kernels) -> Kernels:
        kernels += kept
        return kernels + _scattered(mixture, best, scattered, rng) if scattered else kernels

    for step in range(6):
        draws, log_weights = _weigh(mixture, guarded(kernels), batch, rng)
        kernels = _adapted(mixture, kernels, draws, log_weights, count, rng)
        if step and _effective(log_weights) > 0.2 * batch / step:
            break
    for _ in range(3 if mixture.alike < 4 else 1):  # each draw costs K! evaluations
        if _effective(log_weights) < 0.25 * len(log_weights):
            kernels += _adapted(mixture, kernels, draws, log_weights, 2 * count, rng)[: 2 * count]
        wanted = 1100 * effort * (len(log_weights) / _effective(log_weights) - 1)
        total = int(np.clip(wanted, 2 * batch, max(8 * effort, 2) * batch))
        # The estimate uses fresh draws alone, so adapting to the earlier ones cannot bias it.
        draws, log_weights = _weigh(mixture, guarded(kernels), total, rng)
        if _effective(log_weights) > min(2 * ENOUGH, total / 20):
            break
        kernels = kernels[::2]
    effective, total = _effective(log_weights), len(log_weights)
    shares = np.exp(log_weights - log_sum_exp(log_weights))
    # Weights larger than any seen are missing from the variance. The tail's excess measures them.
    tail = np.sort(shares)[-math.isqrt(total) // 2 :]
    unseen = (tail - tail[0]).sum()
    error = math.sqrt(max(1 / effective - 1 / total, 0) + unseen**2)
    # With three or more components, uneven weights also betray small peaks that no draw reached.
    return Sampled(
        float(log_sum_exp(log_weights)) - math.log(total),
        error * max(len(mixture.concentration) - 1, 1),
        effective >= ENOUGH and error < _TRUSTED,
        draws[:, rng.permutation(resample(log_weights, keep, rng))],
    )
