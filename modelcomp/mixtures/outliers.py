"""The outlier process, shared by lines and curves: a round normal background, at an unknown rate.

The background's centre and size are learned, so that a far clump is explained by it and cannot
capture the model instead. Near the model it must be broad, or it would take ordinary points.
"""

import math

import numpy as np
from scipy.special import expit

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import LOG_2PI

REGULAR = 3.0  # Dirichlet concentration of a line or curve; the background's is 1
RESOLUTION = 1e-9  # of the points' spread: the least standard deviation of any component


def log_normal(squares: Array, variance: Array | float, dimension: int = 1) -> Array:
    """The log density of a round normal at these squared distances from its centre."""
    return squares * (-0.5 / variance) - dimension / 2 * (np.log(variance) + LOG_2PI)


def log_half_cauchy(log_value: Array, log_scale: Array | float = 0.0) -> Array:
    """The log density of log s, for s ~ half-Cauchy(scale)."""
    ratio = log_value - log_scale
    return math.log(2 / math.pi) - np.logaddexp(ratio, -ratio)


def variance_of(log_scale: Array) -> Array:
    """exp(2 log s). A proposal's tails reach values of no probability that would overflow."""
    return np.exp(2 * np.clip(log_scale, -100, 100))


def least_variance(gap: Array, noise: Array, broad: Array | float = 0.0) -> Array:
    """The least variance of a background whose centre is `gap` from a model of variance `noise`:
    9 × noise + `broad` on the model, and falling away beyond three standard deviations."""
    return (9 * noise + broad) * np.exp(-(np.minimum(gap**2 / (9 * noise), 14) ** 2))


def scale_given(
    squares: Array,
    count: Array,
    floor: Array | float,
    typical: Array | float,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """A rough posterior mean and deviation of log s ~ `log_half_cauchy` of scale `typical`, given
    `count` normal values of variance max(s², `floor`) whose squares sum to `squares`."""
    known = count > 0.5
    count = np.maximum(count, 0.5)
    variance = np.maximum(squares / count, floor)
    deviation = np.sqrt(0.5 / count + 0.4 / count**2)
    # Below the floor the likelihood is flat, and that stretch competes with the peak above it.
    excess = variance / floor
    odds = count / 2 * (np.log(excess) + 1 - excess) - np.log(2.5 * deviation * np.sqrt(excess))
    flat = rng.random(count.shape) < expit(odds)
    mean = np.log(np.where(flat, floor / 5, variance)) / 2 + np.where(flat, 0, 0.4 / count)
    return (
        np.where(known, mean, np.log(typical)),
        np.where(known, np.where(flat, 0.8, deviation), 1.4),
    )


def moments(shares: Array, points: Array) -> tuple[Array, Array, Array]:
    """The count (draws,), mean (d, draws) and summed squared deviations (draws,) of the `points`
    (d, n) that each row of `shares` holds."""
    count = shares.sum(axis=-1)
    mean = points @ shares.T / (count + 1e-12)
    squares = sum((row - centre[:, None]) ** 2 for row, centre in zip(points, mean, strict=True))
    return count, mean, np.einsum("pn,pn->p", shares, squares)


def centre_given(
    count: Array, mean: Array, variance: Array, prior: Array | float, prior_variance: Array | float
) -> tuple[Array, Array]:
    """The posterior mean and deviation of a normal's centre, under a normal prior."""
    precision = count / variance + 1 / prior_variance
    return (count / variance * mean + prior / prior_variance) / precision, precision**-0.5


def part_of(mean: Array, deviation: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A random, narrower part of a normal. With few outliers the width of the background's centre
    follows its breadth, which several such parts can cover where one normal cannot."""
    return mean + 0.6 * deviation * rng.standard_normal(mean.shape), 0.8 * deviation


def shaken(variance: Array, freedom: Array, rng: np.random.Generator) -> Array:
    """A variance moved by part of its doubt. The widths of other parameters follow it, and with
    few points that funnel too takes kernels of many sizes."""
    return variance * np.exp(rng.normal(0, 1.2 / (freedom + 0.7)))
