"""The shape models of docs/shape-models.md by brute force. Nothing here imports the package."""

import math

import numpy as np
from scipy.special import eval_legendre, expit, gammaln, logsumexp
from scipy.stats import invgamma, multivariate_t, norm

SHAPE, FLOOR = 0.1, 1e-10


def frequencies(size):
    return np.array([k if k < size / 2 else k - size for k in range(2, size)])


def transform(size):
    """The matrix that takes an outline to its coefficients."""
    return np.exp(-2j * np.pi * np.outer(frequencies(size), np.arange(size)) / size) / size**0.5


def circle(size):
    return np.exp(2j * np.pi * np.arange(size) / size)


def outlines(coefficients):
    size = coefficients.shape[-1] + 2
    return circle(size) + coefficients @ transform(size).conj()


def normal(rng, *shape):
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / 2**0.5


def log_gaussian(w, covariance):
    """The joint log density of the rows of w, for a batch of covariances."""
    misfit = np.einsum("in,...in->...", w.T.conj(), np.linalg.solve(covariance, w.T)).real
    return -len(w) * np.linalg.slogdet(np.pi * covariance).logabsdet - misfit


def _log_variance_prior(u, floor):
    return invgamma.logpdf(np.exp(u), SHAPE, scale=floor) + u


def _over_variance(energy, count, floor):
    u, step = np.linspace(-25, 15, 4001, retstep=True)
    likelihood = -count * (u + math.log(math.pi)) - energy * np.exp(-u)
    return logsumexp(likelihood + _log_variance_prior(u, floor)) + math.log(step)


def _floors(size):
    return 1e-8 * size / frequencies(size) ** 4.0


def isotropic(w):
    return _over_variance((abs(w) ** 2).sum(), w.size, FLOOR)


def stationary(w):
    pairs = zip((abs(w) ** 2).sum(axis=0), _floors(w.shape[1] + 2), strict=True)
    return sum(_over_variance(energy, len(w), floor) for energy, floor in pairs)


def _log_inverse_wishart(covariance, scale, freedom):
    """The complex density, less the power of π that all of one size share."""
    size = covariance.shape[-1]
    return (
        freedom * np.linalg.slogdet(scale).logabsdet
        - gammaln(np.subtract.outer(freedom, np.arange(size))).sum(axis=-1)
        - (freedom + size) * np.linalg.slogdet(covariance).logabsdet
        - np.trace(np.linalg.inv(covariance) @ scale, axis1=-2, axis2=-1).real
    )


def _wishart_evidence(w, scale, freedom):
    """Likelihood × prior / posterior, which is the same at any covariance."""
    scatter = np.swapaxes(w, -1, -2) @ w.conj()
    count, size = w.shape[-2:]
    unit = np.eye(size)
    likelihood = -count * size * math.log(math.pi) - (abs(w) ** 2).sum(axis=(-2, -1))
    prior = _log_inverse_wishart(unit, scale, freedom)
    return likelihood + prior - _log_inverse_wishart(unit, scale + scatter, freedom + count)


def full(w):
    size = w.shape[1] + 2
    return _wishart_evidence(w, np.diag(size / frequencies(size) ** 4.0), size - 1)


def design(family, terms, size):
    t, j = np.arange(size)[:, None] / size, np.arange(terms)
    if family == "polynomial":
        return eval_legendre(j + 1, 2 * t - 1 + 1 / size) * np.sqrt(2 * j + 3)
    if family == "gaussian":
        return sum(np.exp(-(((t + lap) * terms - j) ** 2) / 2) for lap in range(-12, 13))
    if family == "sigmoid":
        return expit((t - (j + 0.5) / terms) * 2 * terms)
    k = frequencies(size)
    return np.exp(2j * np.pi * t * k[abs(k) <= terms])


_LOG_RATIOS, _RATIO_STEP = np.linspace(-60, 60, 601, retstep=True)


def _over_noise_and_ratio(w, log_determinant, misfit):
    shape = SHAPE + w.size
    constant = gammaln(shape) - gammaln(SHAPE) + SHAPE * math.log(FLOOR) - w.size * np.log(np.pi)
    terms = constant - len(w) * log_determinant - shape * np.log(FLOOR + misfit)
    return logsumexp(terms + norm.logpdf(_LOG_RATIOS, 0, 10), axis=-1) + math.log(_RATIO_STEP)


def regression(w, family, terms):
    size = w.shape[1] + 2
    columns = transform(size) @ design(family, terms, size)
    signal = columns @ columns.conj().T
    signal /= signal.diagonal().real.mean()
    ratios = np.exp(_LOG_RATIOS.clip(max=25))  # beyond which dense algebra fails
    covariance = np.eye(size - 2) + ratios[:, None, None] * signal
    misfit = np.einsum("in,gin->g", w.T.conj(), np.linalg.solve(covariance, w.T)).real
    return _over_noise_and_ratio(w, np.linalg.slogdet(covariance).logabsdet, misfit)


def _over_powers(w, power_at, low, high):
    nodes, weights = np.polynomial.legendre.leggauss(160)
    power = power_at(low * (high / low) ** ((nodes[:, None] + 1) / 2))
    power = power / power.mean(axis=1, keepdims=True)
    spread = 1 + np.exp(_LOG_RATIOS)[:, None] * power[:, None]
    misfit = (1 / spread) @ (abs(w) ** 2).sum(axis=0)
    return logsumexp(_over_noise_and_ratio(w, np.log(spread).sum(axis=-1), misfit), b=weights / 2)


def fourier_decay(w, terms):
    k = abs(frequencies(w.shape[1] + 2))
    return _over_powers(w, lambda decay: (k <= terms) / k**decay, 0.5, 10)


def matern_power(size, smoothness, length):
    aliases = (frequencies(size) + lap * size for lap in range(-2, 3))
    return sum((2 * smoothness / length**2 + k**2) ** -(smoothness + 0.5) for k in aliases)


def matern(w, smoothness):
    return _over_powers(
        w, lambda length: matern_power(w.shape[1] + 2, smoothness, length), 0.02, 20
    )


def _importance(log_joint, start):
    """log ∫ exp(log_joint), from a Student proposal that is refitted to its own weighted draws."""
    rng = np.random.default_rng(0)
    centre, spread = start, 0.3 * np.eye(len(start))
    for count in (*[1000] * 6, 8000):
        proposal = multivariate_t(centre, spread, df=6, seed=rng)
        draws = proposal.rvs(count)
        weights = log_joint(draws) - proposal.logpdf(draws)
        shares = np.exp(np.minimum(weights - np.sort(weights)[-100], 0))
        centre = np.average(draws, axis=0, weights=shares)
        spread = np.cov(draws.T, aweights=shares)
    return logsumexp(weights) - math.log(count)


def heavy_tailed(w):
    size = w.shape[1]

    def log_joint(x):
        u, a = x[:, :size], (1 + np.exp(x[:, size:])) / 2
        misfit = np.exp(-u) @ abs(w.T) ** 2
        each = a * np.log(a) + gammaln(a + size) - gammaln(a) - (a + size) * np.log(a + misfit)
        priors = _log_variance_prior(u, _floors(size + 2)).sum(axis=1)
        priors += norm.logpdf(x[:, size], math.log(8), 1.5)
        return each.sum(axis=1) - len(w) * (u + math.log(math.pi)).sum(axis=1) + priors

    return _importance(log_joint, np.append(np.log((abs(w) ** 2).mean(axis=0)), 2))


def _without_mean(w, weight):
    """Rows whose mean has the prior CN(0, Σ / weight), made independent; and the log Jacobian."""
    root = np.linalg.cholesky(np.eye(len(w)) + 1 / np.asarray(weight)[..., None, None])
    return np.linalg.solve(root, w), -2 * w.shape[1] * np.linalg.slogdet(root).logabsdet


def shrunk(w, learn_mean):
    size = w.shape[1]

    def log_joint(x):
        u, strength = x[:, :size], 1 + np.exp(x[:, size])
        rows, jacobian = _without_mean(w, np.exp(x[:, -1])) if learn_mean else (w, 0)
        scale = (strength[:, None] * np.exp(u))[:, None] * np.eye(size)
        priors = _log_variance_prior(u, _floors(size + 2)).sum(axis=1)
        priors += norm.logpdf(x[:, size:], np.log([100, 1][: 1 + learn_mean]), 3).sum(axis=1)
        return _wishart_evidence(rows, scale, size + strength) + jacobian + priors

    start = np.append(np.log((abs(w) ** 2).mean(axis=0)), [2, 0][: 1 + learn_mean])
    return _importance(log_joint, start)


def low_rank(w, rank, draws=60_000):
    """Eigenvectors from a proposal near those of the data; ordered variances by sampling.

    Each eigenvector in turn is the direction of a Gaussian vector, among the directions left.
    """
    rng = np.random.default_rng(0)
    rows, jacobian = _without_mean(w, 1.0)
    count, size = w.shape
    energy = np.linalg.eigvalsh(rows.T @ rows.conj())[::-1].clip(0)
    left = np.tile(np.eye(size, dtype=complex), (draws, 1, 1))
    log_weights, taken = np.zeros(draws), []
    for i in range(rank):
        free = size - i
        later = np.maximum(energy[i:], energy[rank:].mean())
        gaps = count * (energy[i] - later) ** 2 / (energy[i] * later)
        spread = 1 / (1 + 0.5 * gaps)
        x = normal(rng, draws, free) * spread**0.5
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        log_weights += np.log(spread).sum() + free * np.log(abs(x) ** 2 @ (1 / spread))
        taken.append(abs((left @ x[..., None])[..., 0]) ** 2 @ energy)
        # A reflection that takes the first axis to x, and moves the others as little as it can.
        v = x.copy()
        v[:, 0] += x[:, 0] / abs(x[:, 0])
        v /= np.linalg.norm(v, axis=1, keepdims=True)
        left = (left - 2 * (left @ v[..., None]) * v.conj()[:, None])[..., 1:]
    rates = FLOOR + np.array([*taken, energy.sum() - sum(taken)]).T
    shapes = SHAPE + count * np.append(np.ones(rank), size - rank)
    terms = gammaln(shapes) - gammaln(SHAPE) + SHAPE * math.log(FLOOR) - shapes * np.log(rates)
    ordered = (np.diff(rates / rng.gamma(shapes, size=rates.shape)) < 0).all(axis=1)
    total = logsumexp((log_weights + terms.sum(axis=1))[ordered]) - math.log(draws)
    return total + gammaln(rank + 2) + jacobian - w.size * math.log(math.pi)


def krige(z, covariance, mean=None):
    """Universal kriging of the NaN points of z, from the covariance of its coefficients.

    Returns the estimates, and their covariance for an outline of unit scale.
    """
    hidden, matrix = np.isnan(z), transform(len(z))
    seen = ~hidden
    covariance = np.diag(covariance) if covariance.ndim == 1 else covariance
    kernel = matrix.conj().T @ covariance @ matrix
    flat = np.column_stack([np.ones(len(z)), circle(len(z)) if mean is None else outlines(mean)])
    system = np.block(
        [[kernel[seen][:, seen], flat[seen]], [flat[seen].conj().T, np.zeros((2, 2))]]
    )
    right = np.vstack([kernel[seen][:, hidden], flat[hidden].conj().T])
    weights = np.linalg.solve(system, right).conj().T
    return weights[:, :-2] @ z[seen], kernel[hidden][:, hidden] - weights @ right
