"""Gaussian mixtures: their density, their memberships, and the steps of a Gibbs sweep.

The weights have a Dirichlet prior; `core.components` gives the prior of a component.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.components import Form
from modelcomp.core.spectrum import LOG_2PI

# Of each weight. Less makes empty components cheap; more makes unequal clusters split.
CONCENTRATION = 2.0
BLOCK_VALUES = 1 << 17


def memberships(log_joint: Array) -> tuple[Array, Array]:
    """log p(point) and p(component | point), from log p(component, point), which it overwrites.

    log_joint: (components, ...). Returns (...) and (components, ...).
    """
    top = log_joint.max(axis=0)
    log_joint -= top
    # Underflow makes exp, and products of its results, many times slower.
    shares = np.exp(np.maximum(log_joint, -200, out=log_joint), out=log_joint)
    total = shares.sum(axis=0)
    shares /= total
    return np.log(total) + top, shares


@dataclass(frozen=True)
class GaussianMixture(ReadOnly):
    """Σ weights[k] N(means[k], covariances[k]), of shapes (K,), (K, d) and (K, d, d)."""

    weights: Array
    means: Array
    covariances: Array

    def log_joint(self, points: Array) -> Array:
        """log p(component, point): (n, d) in, (K, n) out."""
        factors = np.linalg.cholesky(self.covariances)
        constants = np.log(self.weights) - np.log(np.einsum("kii->ki", factors)).sum(axis=1)
        squares = np.empty((len(self.weights), len(points)))
        for row, mean, root in zip(squares, self.means, np.linalg.inv(factors), strict=True):
            white = root @ (points - mean).T
            np.einsum("in,in->n", white, white, out=row)
        return constants[:, None] - (squares + points.shape[1] * LOG_2PI) / 2

    def log_density(self, points: Array) -> Array:
        return memberships(self.log_joint(points))[0]

    def membership(self, points: Array) -> Array:
        """p(component | point), (n, K)."""
        return memberships(self.log_joint(points))[1].T

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        labels = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.means.shape[1]))
        for k, factor in enumerate(np.linalg.cholesky(self.covariances)):
            points[labels == k] = points[labels == k] @ factor.T + self.means[k]
        return points

    def moved(self, centre: Array, unit: Array) -> "GaussianMixture":
        """The distribution of centre + unit × point; both are (d,)."""
        covariances = self.covariances * np.outer(unit, unit)
        return GaussianMixture(self.weights, centre + unit * self.means, covariances)


def choose(shares: Array, rng: np.random.Generator) -> Array:
    """One draw from each distribution along the first axis of `shares`, as 0 and 1 in its place.

    The shares need not sum to one.
    """
    for k in range(1, len(shares)):
        shares[k] += shares[k - 1]
    below = shares > rng.random(shares.shape[1:]) * shares[-1]
    below[1:] ^= below[:-1].copy()
    shares[...] = below
    return shares


def resample(log_weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Systematic resampling of each row of `log_weights` (..., n): `count` flat indices a row."""
    lowered = log_weights - log_weights.max(axis=-1, keepdims=True)
    marks = np.exp(np.maximum(lowered, -200)).cumsum(axis=-1)
    ends = marks / marks[..., -1:] * count + rng.random((*marks.shape[:-1], 1))
    copies = np.diff(np.minimum(ends.astype(int), count), axis=-1, prepend=0)
    return np.repeat(np.arange(copies.size), copies.ravel())


def log_joint_of_sums(form: Form, sums: Array, scale: Array) -> Array:
    """log p(points, assignment | β), from each component's sums, (features, K, ...)."""
    counts = sums[0]
    total = CONCENTRATION * len(counts)
    each = form.log_marginal(sums, scale) + gammaln(counts + CONCENTRATION) - gammaln(CONCENTRATION)
    return each.sum(axis=0) + math.lgamma(total) - gammaln(counts.sum(axis=0) + total)


def draw_coefficients(form: Form, sums: Array, scale: Array, rng: np.random.Generator) -> Array:
    """Half a Gibbs sweep: a posterior draw of the coefficients of log p(component, point)."""
    coefficients = form.coefficients(sums, scale, rng)
    weights = rng.standard_gamma(sums[0] + CONCENTRATION)
    coefficients[0] += np.log(weights / weights.sum(axis=0))
    return coefficients


def reassign(coefficients: Array, features: Array, rng: np.random.Generator) -> Array:
    """The other half: draw each point's component, and sum the features, (features, n), of each.

    coefficients: (features, K, particles). Any further rows of `features` are only summed.
    """
    width, count, size = coefficients.shape
    flat, sums = coefficients.reshape(width, -1).T, np.zeros((len(features), count * size))
    step = max(BLOCK_VALUES // len(flat), 16)
    for block in (features[:, i : i + step] for i in range(0, features.shape[1], step)):
        logits = (flat @ block[:width]).reshape(count, size, -1)
        logits -= logits.max(axis=0)
        chosen = choose(np.exp(np.maximum(logits, -60).astype(np.float32)), rng)
        sums += block @ chosen.reshape(len(flat), -1).T
    return sums.reshape(-1, count, size)
