"""Covariance models with closed forms: the lecture's two, and the stationary one between them.

w is an outline's P = D − 2 coefficients, and S = Σ w wᴴ over the n training outlines.
"""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, require_switch
from modelcomp.shapes import geometry, priors
from modelcomp.shapes.base import ShapeFit, ShapeModel, outline_evidence
from modelcomp.shapes.gaussian import GaussianFit, LinearFit, draw_student, log_student, squared


@dataclass(frozen=True)
class _LectureModel(ShapeModel):
    maximum_likelihood: bool = False

    def __post_init__(self) -> None:
        require_switch("maximum_likelihood", self.maximum_likelihood)

    @property
    def name(self) -> str:
        return self.family + ("(maximum likelihood)" if self.maximum_likelihood else "")

    def _coefficients(self, points: Array) -> Array:
        w = geometry.to_coefficients(points)
        if self.maximum_likelihood and squared(w).mean() < priors.FLOOR:
            raise Inapplicable("The outlines are all circles, so the likelihood has no maximum.")
        return w


@dataclass(frozen=True)
class Isotropic(_LectureModel):
    """The lecture's model 1: w ~ CN(0, vI), with v integrated out or at its maximum.

    A maximised likelihood is no evidence, so the second form has none.
    """

    family = "isotropic"

    def learn(self, points: Array) -> ShapeFit:
        w, size = self._coefficients(points), points.shape[1]
        energy = squared(w).sum()
        if self.maximum_likelihood:
            return GaussianFit(size, None, np.full(size - 2, energy / w.size))
        evidence = outline_evidence(points, float(priors.log_marginal(energy, w.size)), "exact")
        shape = priors.SHAPE + w.size
        variances = np.full(size - 2, (priors.FLOOR + energy) / shape)
        return GaussianFit(size, evidence, variances, freedom=2 * shape)


@dataclass(frozen=True)
class Full(_LectureModel):
    """The lecture's model 2: w ~ CN(0, Σ), with Σ integrated out or at its maximum, S / n.

    The prior is the complex inverse Wishart with P + 1 degrees of freedom and the mean
    diag(D / k⁴). It is worth one outline, and lets n be smaller than P.
    """

    family = "full"

    def learn(self, points: Array) -> ShapeFit:
        w, (count, size) = self._coefficients(points), points.shape
        scatter = w.T @ w.conj()
        if self.maximum_likelihood:
            # In units of each coefficient's own spread, which falls steeply with frequency.
            if np.linalg.matrix_rank(w / (np.abs(w).max(axis=0) + priors.FLOOR), 1e-6) < size - 2:
                return SingularFit(size, None, w)
            return GaussianFit(size, None, scatter / count)
        prior = priors.corner_spectrum(size)
        total = scatter + np.diag(prior)
        log_value = log_wishart_marginal(prior, np.linalg.slogdet(total).logabsdet, count, 1.0)
        evidence = outline_evidence(points, log_value, "exact")
        return GaussianFit(size, evidence, total / (count + 2), freedom=2 * (count + 2))


def log_wishart_marginal(
    scale: Array, log_determinant: float, count: int, strength: float
) -> float:
    """log p(w₁ … wₙ) for Σ ~ InverseWishart(P + strength, Ψ = diag(scale)), given log |Ψ + S|."""
    size = len(scale)
    freedom = size + strength
    gammas = sum(math.lgamma(freedom + count - j) - math.lgamma(freedom - j) for j in range(size))
    determinants = freedom * np.log(scale).sum() - (freedom + count) * log_determinant
    return float(gammas + determinants - count * size * math.log(math.pi))


def vanishing_ridge(vectors: Array, transform: Array) -> Array:
    """The precision of z, if `transform` @ z has the covariance S + εI and ε is negligible.

    S is the scatter of `vectors`, (n, P). The result is known only up to a factor.
    """
    count, size = vectors.shape
    _, singular, directions = np.linalg.svd(vectors, full_matrices=count < size)
    power = np.pad(singular / singular[0], (0, size - len(singular))) ** 2
    rows = directions.conj() @ transform
    return rows.conj().T @ (rows / (power[:, None] + 1e-12))


@dataclass(frozen=True, eq=False, repr=False)
class SingularFit(LinearFit):
    """The maximum-likelihood covariance of too few outlines, whose `coefficients` are (n, P).

    It has no density. It completes with the combination of training outlines that best fits the
    visible points, which is the limit of conditioning on S / n + εI as ε vanishes.
    """

    coefficients: Array

    @property
    def precision(self) -> Array:
        return vanishing_ridge(self.coefficients, geometry.to_coefficients(np.eye(self.size)).T)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        known = len(self.coefficients)
        weights = draw_student((count, known), math.inf, rng) / math.sqrt(known)
        return geometry.from_coefficients(weights @ self.coefficients)


@dataclass(frozen=True)
class Stationary(ShapeModel):
    """A circulant covariance with a free spectrum: wₖ ~ CN(0, vₖ), each vₖ integrated out."""

    family = "stationary"

    def learn(self, points: Array) -> ShapeFit:
        count, size = points.shape
        energy = squared(geometry.to_coefficients(points)).sum(axis=0)
        floor = priors.spectrum_floor(size)
        log_value = priors.log_marginal(energy, count, floor).sum()
        shape = priors.SHAPE + count
        evidence = outline_evidence(points, log_value, "exact")
        return StationaryFit(size, evidence, (floor + energy) / (shape - 1), shape=shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StationaryFit(GaussianFit):
    """Each coefficient of a new outline is Student, with 2 × `shape` degrees of freedom."""

    shape: float

    @property
    def _scales(self) -> Array:
        return self.covariance * (1 - 1 / self.shape)

    def log_density_of(self, points: Array) -> Array:
        misfit = squared(geometry.to_coefficients(points)) / self._scales
        return (log_student(misfit, 1, 2 * self.shape) - np.log(self._scales)).sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        noise = draw_student((count, self.size - 2, 1), 2 * self.shape, rng)[..., 0]
        return geometry.from_coefficients(noise * np.sqrt(self._scales))
