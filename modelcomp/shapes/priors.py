"""The priors that shape models share. All are proper, so that all evidences can be compared.

Outlines are normalised, so fixed constants here do not depend on the user's units.
"""

import math

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import LOG_2PI, GammaNoise
from modelcomp.shapes import geometry

# A complex variance is InverseGamma(SHAPE, FLOOR): nearly flat in its logarithm above the floor.
SHAPE, FLOOR = 0.1, 1e-10
NOISE = GammaNoise(SHAPE, FLOOR / 2)  # the same prior, on the variance of each real part


def corner_spectrum(size: int) -> Array:
    """D / k⁴, the variances of the coefficients of a curve with corners: (D − 2,)."""
    return size / geometry.frequencies(size) ** 4


def spectrum_floor(size: int) -> Array:
    """The rates of the priors on a free spectrum, which fall with frequency: (D − 2,)."""
    return 1e-8 * corner_spectrum(size)


def log_marginal(energy: Array, count: Array | float, floor: Array | float = FLOOR) -> Array:
    """log ∫ (πv)^−count exp(−energy / v) InverseGamma(v; SHAPE, floor) dv."""
    shape = SHAPE + count
    log_gamma = np.vectorize(math.lgamma)(shape) - math.lgamma(SHAPE)
    constant = log_gamma - count * math.log(math.pi) + SHAPE * np.log(floor)
    return constant - shape * np.log(floor + energy)


def log_normal(value: Array, mean: Array | float, deviation: Array | float) -> Array:
    """The normal log density, for hyperparameters on a log scale."""
    return -(((value - mean) / deviation) ** 2 + LOG_2PI) / 2 - np.log(deviation)
