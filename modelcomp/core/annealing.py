"""The evidence of a Gaussian mixture, by annealing from its variational bound.

The bound is the exact evidence of a model in which every point is split between the components in
fixed shares. Points are freed from their shares a block at a time, with a Gibbs sweep after each
block, and the product of the gains is unbiased. It needs far fewer steps than a filter that starts
from nothing, but in practice it covers only the peak that the bound found, and its neighbours.
"""

import itertools
import math

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.components import Form
from modelcomp.core.mixture import (
    draw_coefficients,
    log_joint_of_sums,
    memberships,
    reassign,
    resample,
)

MAX_COUNT = 10  # the relabellings cost 2^K


def log_permanent(logs: Array) -> Array:
    """log Σ over permutations π of Π exp(logs[k, π(k)]): (K, K, ...) in, (...) out."""
    count = len(logs)
    subsets, bits = np.arange(1 << count), 1 << np.arange(count)
    table = np.full((len(subsets), *logs.shape[2:]), -np.inf)
    table[0] = 0
    for row in range(count):
        # Dropping a column that a subset lacks leads to a larger one, which is still −∞.
        now = subsets[np.bitwise_count(subsets) == row + 1]
        table[now] = log_sum_exp(table[now[:, None] ^ bits] + logs[row], axis=1)
    return table[-1]


def annealed_evidences(
    form: Form,
    points: Array,
    shares: Array,
    runs: int,
    size: int,
    stages: int,
    rng: np.random.Generator,
) -> Array:
    """The log evidence from each of `runs` runs of `size` particles, given `shares` (K, n)."""
    order = rng.permutation(len(points))
    features, shares, count = form.features(points[order].T), shares[:, order], len(shares)
    width, entropies = len(features), -(shares * np.log(shares)).sum(axis=0)
    fixed = features @ shares.T
    by_scale = log_joint_of_sums(form, fixed[..., None], form.scales)
    totals = np.full(runs, log_sum_exp(by_scale) - math.log(len(by_scale)) + entropies.sum())
    place = resample(np.tile(by_scale, (runs, 1)), size, rng) % len(by_scale)
    sums = np.repeat(fixed[..., None], runs * size, axis=-1)
    for start, stop in itertools.pairwise(
        np.unique(np.linspace(0, len(points), stages + 1).astype(int))
    ):
        coefficients = draw_coefficients(form, sums, form.scales[place], rng)
        freed = features[:, start:stop] @ shares[:, start:stop].T
        logits = (coefficients.reshape(width, -1).T @ features[:, start:stop]).reshape(
            count, runs * size, -1
        )
        gains = memberships(logits)[0].sum(axis=-1) - np.einsum("fkp,fk->p", coefficients, freed)
        gains = gains.reshape(runs, size) - entropies[start:stop].sum()
        totals += log_sum_exp(gains) - math.log(size)
        picked = resample(gains, size, rng)
        coefficients, place = coefficients[..., picked], place[picked]
        fixed = features[:, stop:] @ shares[:, stop:].T
        # At the end the shares are summed too, to tell how each particle is labelled.
        summed = features if stop < len(points) else np.vstack([features, shares])
        sums = reassign(coefficients, summed[:, :stop], rng)
        overlaps, sums = sums[width:], sums[:width] + fixed[..., None]
        other = np.clip(place + rng.choice([-1, 1], len(place)), 0, len(by_scale) - 1)
        old, new = (log_joint_of_sums(form, sums, form.scales[p]) for p in (place, other))
        place = np.where(new - old > -rng.standard_exponential(len(place)), other, place)
    # These weights sum to one over an assignment's K! labellings, so no labelling counts twice,
    # however freely the particles moved between them.
    aligned = np.einsum("kkp->p", overlaps) - log_permanent(overlaps)
    return (
        totals + log_sum_exp(aligned.reshape(runs, size)) - math.log(size) + math.lgamma(count + 1)
    )
