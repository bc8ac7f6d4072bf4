"""Evidences by brute force, from the priors as the documentation states them."""

import itertools

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, multigammaln


def subsets(count):
    """Every subset of `count` points as a row of 0 and 1, in binary order."""
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1


def log_normal(value, mean, variance):
    return -((value - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


def half_cauchy_nodes(scale, count):
    """The midpoints of `count` equally likely cells."""
    return scale * np.tan(np.pi / 2 * (np.arange(count) + 0.5) / count)


def _wishart_marginals(points, members, scale, freedom):
    """Of each subset, for Σ ~ InverseWishart(freedom, scale·I) and μ ~ N(0, 400Σ/scale)."""
    d, count, weight = points.shape[1], members.sum(axis=1), scale / 400
    first = members @ points
    scatter = np.einsum("sn,ni,nj->sij", members, points, points) + scale * np.eye(d)
    scatter -= first[:, :, None] * first[:, None] / (count + weight)[:, None, None]
    return (
        d
        / 2
        * (np.log(weight / (count + weight)) - count * np.log(np.pi) + freedom * np.log(scale))
        + multigammaln((freedom + count) / 2, d)
        - multigammaln(freedom / 2, d)
        - (freedom + count) / 2 * np.linalg.slogdet(scatter)[1]
    )


def _marginals(points, members, scale, covariance):
    d = points.shape[1]
    if covariance == "full":
        return _wishart_marginals(points, members, scale, d + 2)
    if covariance == "diagonal":
        return sum(_wishart_marginals(column[:, None], members, scale, 3) for column in points.T)
    count, weight = members.sum(axis=1), scale / 400
    squares = members @ (points**2).sum(axis=1) - ((members @ points) ** 2).sum(axis=1) / (
        count + weight
    )
    shape = (3 + count * d) / 2
    return (
        d / 2 * (np.log(weight / (count + weight)) - count * np.log(np.pi))
        + (gammaln(shape) - shape * np.log(scale + squares))
        - (gammaln(1.5) - 1.5 * np.log(scale))
    )


def cluster_evidence(points, count, covariance):
    """The sum over all count^n assignments, for points without ties."""
    n, spread = len(points), points.std(axis=0)
    members = subsets(n)
    labels = np.array(list(itertools.product(range(count), repeat=n)))
    masks = np.array([(labels == k) @ (1 << np.arange(n)) for k in range(count)])
    totals = []
    for scale in 3.0 ** -np.arange(16):
        each = _marginals((points - points.mean(axis=0)) / spread, members, scale, covariance)
        totals.append(
            logsumexp((each + gammaln(members.sum(axis=1) + 2) - gammaln(2))[masks].sum(axis=0))
        )
    weights = gammaln(2 * count) - gammaln(2 * count + n)
    return logsumexp(totals) - np.log(16) + weights - n * np.log(spread).sum()


def standardised(points):
    """Points about their spatial median, on their principal axes, in units of s; and s."""
    median = points.mean(axis=0)
    for _ in range(500):
        closeness = 1 / (np.linalg.norm(points - median, axis=1) + 1e-14)
        median = closeness @ points / closeness.sum()
    axes = np.linalg.svd(points - points.mean(axis=0))[2]
    size = np.sqrt(((points - median) ** 2).mean())
    return (points - median) @ axes.T / size, size


def _log_nodes(scale, low, high, count):
    """An even grid in log s, and its log weights under s ~ half-Cauchy(scale)."""
    logs, step = np.linspace(low, high, count, retstep=True)
    return np.exp(logs), stats.halfcauchy.logpdf(np.exp(logs), scale=scale) + logs + np.log(step)


def _about_unknown_mean(count, total, squares, variance):
    """Normal values whose mean is N(0, 4)."""
    misfit = (squares - total**2 / (count + variance / 4)) / variance
    return -(misfit + count * np.log(2 * np.pi * variance) + np.log1p(4 * count / variance)) / 2


def _rotated(points, count):
    angles = np.pi * ((np.arange(count) + 0.5) / count - 0.5)
    z = (points @ [1, 1j]) * np.exp(-1j * angles[:, None])
    return angles, z.real, z.imag


def one_line_posterior(points):
    """The log evidence, and the angles from the principal axis with their probabilities."""
    (points, size), n = standardised(points), len(points)
    angles, t, d = _rotated(points, 180)
    noise, noise_weights = _log_nodes(0.25, -7, 3, 80)
    length, length_weights = _log_nodes(1, -9, 5, 80)
    across = _about_unknown_mean(n, d.sum(axis=1)[:, None], (d**2).sum(axis=1)[:, None], noise**2)
    sums = (values.sum(axis=1)[:, None, None] for values in (t, t**2))
    along = _about_unknown_mean(n, *sums, noise[:, None] ** 2 + length**2)
    each = logsumexp(logsumexp(along + length_weights, axis=2) + across + noise_weights, axis=1)
    return (
        logsumexp(each) - np.log(180) - 2 * n * np.log(size),
        angles,
        np.exp(each - logsumexp(each)),
    )


def no_line_evidence(points):
    (points, size), n = standardised(points), len(points)
    spread, weights = _log_nodes(1, -5, 5, 400)
    each = sum(
        _about_unknown_mean(n, column.sum(), column @ column, spread**2) for column in points.T
    )
    return logsumexp(each + weights) - 2 * n * np.log(size)


def two_lines_evidence(points):
    """The sum over all 2^n assignments, with each line's angle and offset integrated out."""
    (points, size), n = standardised(points), len(points)
    members = subsets(n)
    count = members.sum(axis=1)
    angles, t, d = _rotated(points, 36)
    middles, step = np.linspace(-4, 4, 21, retstep=True)
    gaps = t - np.multiply.outer(middles, np.cos(angles))[..., None]
    squares = (gaps**2 @ members.T).astype(np.float32)
    prior = np.exp(betaln(3 + count, 3 + n - count) - betaln(3, 3))
    total, (nodes, weights) = 0.0, np.polynomial.legendre.leggauss(12)
    for noise, noise_weight in zip(*_log_nodes(0.25, -3.3, 0.6, 14), strict=True):
        across = np.exp(_about_unknown_mean(count, d @ members.T, d**2 @ members.T, noise**2))
        # τ is at least 2σ: a mass at that floor, and Gauss-Legendre nodes in log τ above it.
        span = max(1.6 - np.log(2 * noise), 1)
        lengths = 2 * noise * np.exp(np.append(0, (1 + nodes) * span / 2))
        masses = stats.halfcauchy.pdf(lengths[1:]) * lengths[1:] * weights * span / 2
        for length, mass in zip(lengths, [stats.halfcauchy.cdf(2 * noise), *masses], strict=True):
            variance = noise**2 + length**2
            along = np.exp(np.maximum(squares / np.float32(-2 * variance), -60))
            each = np.einsum("mas,as->ms", along, across) / len(angles)
            weight = np.exp(noise_weight) * mass * (2 * np.pi * variance) ** (-n / 2)
            total += weight * step * stats.norm.pdf(middles, 0, 2) @ (each * each[:, ::-1]) @ prior
    return np.log(total) - 2 * n * np.log(size)


def _least_variance(gap, noise, broad=0):
    return (9 * noise + broad) * np.exp(-((gap**2 / (9 * noise)) ** 2))


def _over_assignments(regular, stray):
    """Σ over all 2^n assignments of Π densities, (n, ...) each, with a Beta(1, 3) rate integrated
    out. Assignments with equally many outliers have one prior, so they are gathered."""
    n = len(regular)
    by_count = [1.0]
    for a, b in zip(regular, stray, strict=True):
        by_count = [x * a + y * b for x, y in zip([*by_count, 0], [0, *by_count], strict=True)]
    priors = np.exp(betaln(1 + np.arange(n + 1), 3 + n - np.arange(n + 1)) - betaln(1, 3))
    return sum(prior * term for prior, term in zip(priors, by_count, strict=True))


def line_and_background(points, angle, offset, foot, length, noise, centre_x, centre_y, breadth):
    """The log densities of standardised points under the line and the background, (n, ...)."""
    x, y = points.T.reshape(2, -1, *[1] * np.ndim(angle))
    cos, sin = np.cos(angle), np.sin(angle)
    line = log_normal(y * cos - x * sin, offset, noise**2)
    line += log_normal(x * cos + y * sin, foot, noise**2 + length**2)
    least = _least_variance(centre_y * cos - centre_x * sin - offset, noise**2, length**2 / 4)
    variance = np.maximum(breadth**2, least)
    return line, log_normal(x, centre_x, variance) + log_normal(y, centre_y, variance)


def line_prior(unit):
    """From eight uniform numbers to the arguments of `line_and_background`."""
    normal, cauchy = 2 * stats.norm._ppf(unit), np.tan(np.pi / 2 * unit)
    return np.pi * unit[0], *normal[1:3], cauchy[3], cauchy[4] / 4, *normal[5:7], cauchy[7]


def line_with_outliers_evidence(points, power=19):
    """All assignments, at 2^power quasi-random draws from the prior."""
    (points, size), sobol = standardised(points), stats.qmc.Sobol(8, seed=0)
    means = []
    for _ in range(2 ** (power - 12)):
        logs = line_and_background(points, *line_prior(sobol.random(2**12).T))
        means.append(_over_assignments(*np.exp(np.maximum(logs, -30))).mean())
    return np.log(np.mean(means)) - 2 * len(points) * np.log(size)


def robust_constant_evidence(y):
    """A flat constant and p(σ²) = 1/σ², with outliers: all assignments, on a grid."""
    spread = y.std()
    constants, step = np.linspace(-3 * spread, 3 * spread, 49, retstep=True)
    logs, log_step = np.linspace(-3.5, 1.5, 21, retstep=True)
    noise = (spread * np.exp(logs))[:, None, None]
    breadth = half_cauchy_nodes(2 * noise, 16).reshape(-1, 16, 1)
    gap = 2 * np.hypot(noise, breadth) * stats.norm.ppf((np.arange(48) + 0.5) / 48)
    variance = np.maximum(breadth**2, _least_variance(gap, noise**2))
    total = 0.0
    for constant in constants + np.median(y):
        residual = (y - constant)[:, None, None, None]
        logs = log_normal(residual, 0, noise**2), log_normal(residual, gap, variance)
        densities = (np.exp(np.maximum(values, -30)) for values in logs)
        total += _over_assignments(*densities).mean(axis=(1, 2)).sum()
    return np.log(total * step * 2 * log_step)


def check_calibration(evidences, exact, slack=0.0):
    """Two stated errors cover the exact value in at least 17 runs of 20, and are not padded."""
    misses = np.array([e.log_value for e in evidences]) - exact
    errors = np.array([e.error for e in evidences])
    assert {e.method for e in evidences} == {"sampled"}
    assert np.mean([e.converged for e in evidences]) >= 0.75
    assert (np.abs(misses) < 2 * errors + slack).mean() >= 0.85, (misses, errors)
    assert errors.mean() < 3 * misses.std(), (misses, errors)
