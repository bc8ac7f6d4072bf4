"""Dense and high-precision formulas for regression evidences. Nothing here imports modelcomp."""

import mpmath as mp
import numpy as np
from scipy import integrate, special, stats


def sine(seed=0, points=25):
    x = np.linspace(0, 1, points)
    return x, np.sin(2 * np.pi * x) + 0.3 * np.random.default_rng(seed).standard_normal(points)


def normal_evidence(design, y, weight, noise, sigma=1.0):
    covariance = design @ design.T / weight + np.diag(np.ones(len(y)) * sigma**2) / noise
    return stats.multivariate_normal(cov=covariance).logpdf(y)


def flat_constant_evidence(kernel, y, sigma=None):
    """log ∫ N(y | c, σ²I + σ²K) dc dσ²/σ², or with known error bars ∫ N(y | c, Σ + K) dc."""
    n, ones = len(y), np.ones(len(y))
    covariance = kernel + np.diag(ones if sigma is None else sigma**2)
    inverse = np.linalg.inv(covariance)
    total = ones @ inverse @ ones
    misfit = y @ inverse @ y - (ones @ inverse @ y) ** 2 / total
    value = -(np.linalg.slogdet(covariance)[1] + np.log(total) + (n - 1) * np.log(2 * np.pi)) / 2
    if sigma is not None:
        return value - misfit / 2
    return value + special.gammaln((n - 1) / 2) - (n - 1) / 2 * np.log(misfit / 2)


def hierarchical_kernel(columns, sigma=None):
    """The curve's prior covariance at g = 1: its weighted variance over the data is 1."""
    weights = np.ones(len(columns)) if sigma is None else sigma**-2.0
    centred = columns - weights @ columns / weights.sum()
    return centred @ centred.T * len(columns) / (weights @ centred**2).sum()


def over_ratio(kernel, y, sigma=None):
    """The evidence with g ~ InverseGamma(1/2, 1/2) integrated by QUADPACK."""

    def log_integrand(u):
        prior = stats.invgamma(0.5, scale=0.5).logpdf(np.exp(u)) + u
        return flat_constant_evidence(np.exp(u) * kernel, y, sigma) + prior

    top = max(map(log_integrand, np.arange(-3.0, 15)))
    area = integrate.quad(lambda u: np.exp(log_integrand(u) - top), -6, 22, epsrel=1e-8)[0]
    return top + np.log(area)


@mp.workdps(50)
def precise_normal_evidence(x, y, degree, weight, noise):
    """Of raw powers, in 50 digits."""
    design = mp.matrix([[mp.mpf(value) ** j for j in range(degree + 1)] for value in x])
    covariance = design * design.T / weight + mp.eye(len(x)) / noise
    targets = mp.matrix(list(y))
    misfit = (targets.T * mp.lu_solve(covariance, targets))[0]
    return float(-(len(x) * mp.log(2 * mp.pi) + mp.log(mp.det(covariance)) + misfit) / 2)


@mp.workdps(50)
def precise_bump_evidence(x, y, count, width):
    """Of the default prior on nearly collinear Gaussian bumps over [0, 1], in 50 digits."""
    n = len(x)
    design = mp.matrix(
        [
            [mp.exp(-(((mp.mpf(value) * (count - 1) - j) / width) ** 2) / 2) for j in range(count)]
            for value in x
        ]
    )
    centring = mp.eye(n) - mp.ones(n) / n
    design, targets = centring * design, centring * mp.matrix(list(y))
    powers, vectors = mp.eigsy(design.T * design)
    energy = [value**2 / p for value, p in zip(vectors.T * design.T * targets, powers, strict=True)]
    powers = powers * n / sum(powers)
    residual, half = (targets.T * targets)[0] - sum(energy), mp.mpf(n - 1) / 2

    def integrand(u):
        spread = [1 + mp.exp(u) * power for power in powers]
        misfit = residual + sum(e / s for e, s in zip(energy, spread, strict=True))
        prior = mp.exp(-(u + mp.exp(-u)) / 2) / mp.sqrt(2 * mp.pi)
        return prior * mp.gamma(half) * (mp.pi * misfit) ** -half / mp.sqrt(n * mp.fprod(spread))

    return float(mp.log(sum(integrand(mp.mpf(k) / 5) for k in range(-30, 400)) / 5))
