"""A Gaussian process's evidence by brute force, on a fixed grid."""

import itertools

import numpy as np
from scipy import stats
from scipy.linalg import null_space
from scipy.special import gammaln, logsumexp


def squared_exponential(r):
    return np.exp(-(r**2) / 2)


def matern32(r):
    return (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r)


def log_evidence(shape, x, y, sigma=None, step=0.05):
    rows, inputs = x.shape
    bars = np.ones(rows) if sigma is None else sigma
    contrasts = null_space(1 / bars[None]).T / bars
    log_g, count = np.arange(-6, 30, 0.1), rows - 1
    log_prior = stats.invgamma(0.5, scale=0.5).logpdf(np.exp(log_g)) + log_g
    terms = []
    for z in itertools.product(np.arange(-5, 5, step), repeat=inputs):
        scaled = x / (0.3 * inputs**0.5 * np.ptp(x, axis=0) * np.exp(1.5 * np.array(z)))
        kernel = shape(np.linalg.norm(scaled[:, None] - scaled, axis=-1))
        values, vectors = np.linalg.eigh(contrasts @ kernel @ contrasts.T)
        spread = 1 + np.exp(log_g)[:, None] * np.maximum(values, 0) * rows / values.sum()
        misfit = ((y @ contrasts.T @ vectors) ** 2 / spread).sum(axis=1)
        if sigma is None:
            fit = gammaln(count / 2) - count / 2 * np.log(np.pi * misfit)
        else:
            fit = -(misfit + count * np.log(2 * np.pi)) / 2
        terms.append(fit - np.log(spread).sum(axis=1) / 2 + log_prior - np.dot(z, z) / 2)
    volume = np.log(0.1) + inputs * np.log(step / np.sqrt(2 * np.pi))
    return logsumexp(terms) + volume - np.log(bars).sum() - np.log((bars**-2.0).sum()) / 2
