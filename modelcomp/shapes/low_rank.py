"""Probabilistic principal components: a covariance of low rank, plus white noise."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from modelcomp.core.arrays import Array
from modelcomp.core.errors import require_count
from modelcomp.shapes import geometry, priors
from modelcomp.shapes.base import ShapeFit, ShapeModel, outline_evidence
from modelcomp.shapes.gaussian import GaussianFit


@dataclass(frozen=True)
class LowRank(ShapeModel):
    """w ~ CN(m, Σ), where Σ has r free eigenvalues above the noise v, which all the rest equal.

    The eigenvectors are uniform, the r + 1 variances have the shared vague prior, and
    m ~ CN(0, Σ). r is `rank`, but less than P, and at most half the rank of the training outlines
    if they do not span all P dimensions: with more, nothing would be left to measure the noise.
    """

    rank: int
    family = "low_rank"

    def __post_init__(self) -> None:
        require_count("The rank", self.rank, 1, geometry.MAX_POINTS)

    @property
    def name(self) -> str:
        return f"low_rank({self.rank})"

    @property
    def complexity(self) -> float:
        return self.rank

    def learn(self, points: Array) -> ShapeFit:
        w = geometry.to_coefficients(points)
        count, size = w.shape
        mean = w.sum(axis=0) / (count + 1)
        energy, directions = np.linalg.eigh(
            w.T @ w.conj() - (count + 1) * np.outer(mean, mean.conj())
        )
        energy, directions = np.maximum(energy[::-1], 0), directions[:, ::-1]
        spanned = np.count_nonzero(energy > 1e-14 * energy[0] + priors.FLOOR)
        rank = min(self.rank, size - 1 if spanned == size else int(spanned) // 2)

        # Each direction that is fitted uses up one outline's worth of those that come after it.
        counts = np.append(count - np.arange(rank), (count - rank) * (size - rank))
        energies = np.append(energy[:rank], energy[rank:].sum())
        variances = (energies + priors.FLOOR) / (counts + priors.SHAPE)
        repeats = np.append(np.ones(rank, int), size - rank)
        spectrum = np.repeat(variances, repeats)
        log_value = (
            priors.log_marginal(energies, counts).sum()
            - (count * repeats - counts) @ np.log(np.pi * variances)
            + _log_direction_factors(energy, spectrum, rank).sum()
            + math.lgamma(rank + 2)  # the variances are ordered, with the noise last
            - size * math.log(count + 1)  # the mean
        )
        evidence = outline_evidence(points, log_value, "laplace", rank)
        # A new outline strays further than the training ones, from the mean and from each
        # direction before the j-th, because they were all fitted.
        earlier = np.minimum(np.arange(size), rank)
        spectrum *= (count + 2) / (count + 1 - earlier)
        covariance = directions * spectrum @ directions.conj().T
        learned = {"fitted_rank": rank, "noise_rms": math.sqrt(variances[-1])}
        return GaussianFit(size + 2, evidence, covariance, mean, 2 * (count + 1 - rank), learned)


def _log_direction_factors(energy: Array, variances: Array, rank: int) -> Array:
    """The Occam factor of each fitted eigenvector, among the directions after it: (rank,).

    Turning eigenvector i toward j by x costs cᵢⱼ|x|² nats. The mean of exp(−cost) over the sphere
    is a complex Bingham constant. Its saddle point agrees with Laplace's method when the costs
    are large, and stays below 1 when eigenvalues nearly tie, where Laplace's method diverges.
    """
    later = np.arange(len(energy)) >= np.arange(rank)[:, None]
    costs = (energy[:rank, None] - energy) * (1 / variances - 1 / variances[:rank, None])
    costs = np.where(later, np.maximum(costs, 0), np.inf)
    saddle = np.ones((rank, 1))
    for _ in range(30):  # Newton's method on Σ 1 / (t + c) = 1, which converges from below
        shares = 1 / (saddle + costs)
        curvature = (shares**2).sum(axis=1)
        saddle += ((shares.sum(axis=1) - 1) / curvature)[:, None]
    log_shares = np.log(shares, out=np.zeros_like(shares), where=later).sum(axis=1)
    # Stirling's next term makes the result exact in both limits to within 0.003 nats.
    stirling = (shares**4).sum(axis=1) * 0.75 / curvature**2
    stirling -= (shares**3).sum(axis=1) ** 2 * 5 / 6 / curvature**3
    volume = gammaln(later.sum(axis=1))
    return volume + saddle[:, 0] + log_shares - np.log(2 * np.pi * curvature) / 2 + stirling
