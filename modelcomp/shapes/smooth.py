"""Outlines as a smooth function of the angle θ round the circle, plus white noise.

Each outline has its own function. The noise variance v, the ratio g of signal to noise and any
third hyperparameter are shared, and integrated out by the spectral engine. The covariance of the
coefficients is v U diag(1 + g × power) Uᴴ, where the power has mean 1 and log g ~ N(0, 10²).
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.errors import InputError, require_count, require_positive
from modelcomp.core.evidence import Evidence
from modelcomp.core.quadrature import NEGLIGIBLE, Integral, integrate
from modelcomp.core.spectrum import Spectrum, decompose
from modelcomp.shapes import geometry, priors
from modelcomp.shapes.base import ShapeFit, ShapeModel, outline_evidence
from modelcomp.shapes.gaussian import GaussianFit, draw_student, log_student, squared

RATIO_SPREAD = 10.0
REACH = 9  # prior standard deviations that an integral covers
MAX_TERMS = 1024


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SmoothFit(GaussianFit):
    """The exact predictive density: a mixture of Student densities over the quadrature nodes.

    directions: U, (P, P), or None for the Fourier basis. scales: (nodes, P), along U.
    Completion conditions on the covariance of the mixture.
    """

    directions: Array | None
    scales: Array
    log_weights: Array
    node_freedom: float

    def log_density_of(self, points: Array) -> Array:
        w = geometry.to_coefficients(points)
        energy = squared(w if self.directions is None else w @ self.directions.conj())
        inverse, offsets = 1 / self.scales.T, self.log_weights - np.log(self.scales).sum(axis=1)
        blocks = np.array_split(energy, len(w) * len(offsets) // 100_000 + 1)
        terms = (log_student(b @ inverse, self.size - 2, self.node_freedom) for b in blocks)
        return np.concatenate([log_sum_exp(block + offsets) for block in terms])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        nodes = rng.choice(len(self.scales), count, p=np.exp(self.log_weights))
        noise = draw_student((count, self.size - 2), self.node_freedom, rng)
        w = noise * np.sqrt(self.scales[nodes])
        return geometry.from_coefficients(w if self.directions is None else w @ self.directions.T)


def _spectrum(power: Array, energy: Array, count: int) -> Spectrum:
    """`power` (..., P) scaled to mean 1, with the directions that it never reaches set aside."""
    used = np.any(power > 0, axis=tuple(range(power.ndim - 1)))
    scaled = power[..., used] / power.mean(axis=-1, keepdims=True)
    return Spectrum(scaled, energy[used], np.asarray(energy[~used].sum()), len(energy), 2 * count)


def _over_ratio(spectrum: Spectrum) -> Integral:
    limit = np.full(spectrum.power.shape[:-1], REACH * RATIO_SPREAD)
    return spectrum.integrate(
        lambda u: priors.log_normal(u, 0, RATIO_SPREAD), priors.NOISE, (-limit, limit)
    )


def _predictive(
    evidence: Evidence,
    power: Array,
    energy: Array,
    count: int,
    nodes: tuple[Array, Array],
    directions: Array | None = None,
    **learned: float,
) -> SmoothFit:
    """The fit from `power` (rows, P) and the `nodes`: log g and log weights, (rows, columns)."""
    log_ratios, log_weights = nodes
    kept = log_weights > log_weights.max() - NEGLIGIBLE
    power = (power / power.mean(axis=-1, keepdims=True))[kept.nonzero()[0]]
    spread = 1 + np.exp(log_ratios[kept])[:, None] * power
    noise, freedom = priors.NOISE.posterior((1 / spread) @ energy, 2 * count * len(energy))
    log_weights = log_weights[kept] - log_sum_exp(log_weights[kept])
    scales = 2 * noise[:, None] * spread
    variances = np.exp(log_weights) @ scales / (1 - 2 / freedom)
    covariance = variances if directions is None else directions * variances @ directions.conj().T
    return SmoothFit(
        len(energy) + 2,
        evidence,
        covariance,
        learned={"noise_rms": float(np.sqrt(2 * np.exp(log_weights) @ noise)), **learned},
        directions=directions,
        scales=scales,
        log_weights=log_weights,
        node_freedom=freedom,
    )


def _fit_power(points: Array, power: Array, energy: Array, directions: Array | None) -> SmoothFit:
    integral = _over_ratio(_spectrum(power, energy, len(points)))
    evidence = _evidence(points, integral)
    nodes = integral.nodes[None], integral.log_weights[None]
    return _predictive(evidence, power[None], energy, len(points), nodes, directions)


def _fit_powers(
    points: Array, power_at: Callable[[Array], Array], name: str, low: float, high: float
) -> SmoothFit:
    """A stationary model whose power (..., P) depends on one more number.

    Its logarithm is uniform from `low` to `high`. The integral runs over the probit of that,
    where the integrand vanishes at both ends even if the data press against a bound.
    """
    count, energy = len(points), _energy(points)
    inner: list[Integral] = []

    def value_at(u: Array) -> Array:
        return low * (high / low) ** ndtr(u)

    def marginal(u: Array) -> Array:
        inner[:] = [_over_ratio(_spectrum(power_at(value_at(u)[:, None]), energy, count))]
        return inner[0].log_value + priors.log_normal(u, 0, 1)

    outer = integrate(marginal, np.array(-REACH), np.array(REACH), 1e-3)
    weights, values = np.exp(outer.log_weights), value_at(outer.nodes)
    evidence = _evidence(points, outer, float(weights @ inner[0].error))
    # Every other node is enough: the stated error is that of the rule that they form.
    nodes = inner[0].nodes[::2, ::2], (inner[0].log_weights + outer.log_weights[:, None])[::2, ::2]
    learned = {name: float(weights @ values)}
    return _predictive(evidence, power_at(values[::2, None]), energy, count, nodes, None, **learned)


def _evidence(points: Array, integral: Integral, more_error: float = 0.0) -> Evidence:
    error = float(integral.error + more_error)
    return outline_evidence(points, float(integral.log_value), "quadrature", error, error < 0.1)


def _energy(points: Array) -> Array:
    return squared(geometry.to_coefficients(points)).sum(axis=0)


@dataclass(frozen=True)
class AngleRegression(ShapeModel):
    """z(θ) = Σ wⱼ φⱼ(θ) + noise, with equal weight variances. A subclass gives the basis φ."""

    terms: int

    def __post_init__(self) -> None:
        require_count(f"The number of {self.family} terms", self.terms, 1, MAX_TERMS)

    @property
    def name(self) -> str:
        return f"{self.family}({self.terms})"

    @property
    def complexity(self) -> float:
        return self.terms

    @abstractmethod
    def design(self, turns: Array) -> Array:
        """The basis at θ / 2π, which is (D,) in [0, 1): (D, columns), real or complex."""

    def learn(self, points: Array) -> ShapeFit:
        size = points.shape[1]
        basis = np.asarray(self.design(np.arange(size) / size))
        if basis.ndim != 2 or len(basis) != size or not np.isfinite(basis).all():
            raise InputError(
                f"`design` must return finite numbers of the shape ({size}, columns); "
                f"it gave the shape {basis.shape}."
            )
        design = geometry.to_coefficients(basis.T).T
        # With the identity as targets, the projections are the left singular vectors themselves.
        parts = decompose(design, np.eye(size - 2))
        directions = np.linalg.qr(parts.projected.conj().T, mode="complete").Q
        power = np.pad(parts.singular**2, (0, size - 2 - len(parts.singular)))
        energy = squared(geometry.to_coefficients(points) @ directions.conj()).sum(axis=0)
        return _fit_power(points, power, energy, directions)


@dataclass(frozen=True)
class Polynomial(AngleRegression):
    """Orthonormal Legendre polynomials in θ, of degree 1 to `terms`. They do not wrap round."""

    family = "polynomial"

    def design(self, turns: Array) -> Array:
        columns = np.polynomial.legendre.legvander(2 * turns - 1 + turns[1], self.terms)
        return (columns * np.sqrt(2 * np.arange(self.terms + 1) + 1))[:, 1:]


@dataclass(frozen=True)
class GaussianBasis(AngleRegression):
    """`terms` Gaussian bumps, wrapped round the circle, each as wide as their spacing."""

    family = "gaussian"

    def design(self, turns: Array) -> Array:
        offsets = turns[:, None] * self.terms - np.arange(self.terms)
        reach = 8 // self.terms + 1
        laps = self.terms * np.arange(-reach, reach + 1)[:, None, None]
        return np.exp(-((offsets + laps) ** 2) / 2).sum(axis=0)


@dataclass(frozen=True)
class SigmoidBasis(AngleRegression):
    """`terms` logistic steps in θ, each half as wide as their spacing. They do not wrap round."""

    family = "sigmoid"

    def design(self, turns: Array) -> Array:
        return (1 + np.tanh(turns[:, None] * self.terms - np.arange(self.terms) - 0.5)) / 2


@dataclass(frozen=True)
class FourierBasis(AngleRegression):
    """exp(ikθ) for |k| ≤ `terms`, with equal weight variances."""

    family = "fourier"

    def design(self, turns: Array) -> Array:
        k = geometry.frequencies(len(turns))
        return np.exp(2j * np.pi * np.outer(turns, k[np.abs(k) <= self.terms]))

    def learn(self, points: Array) -> ShapeFit:
        # The coefficients lie along this design's singular vectors already.
        used = np.abs(geometry.frequencies(points.shape[1])) <= self.terms
        return _fit_power(points, used * 1.0, _energy(points), None)


@dataclass(frozen=True)
class DecayingFourier(FourierBasis):
    """As `FourierBasis`, with weight variances ∝ |k|^−decay, and decay log-uniform on [½, 10]."""

    family = "fourier_decay"

    def learn(self, points: Array) -> ShapeFit:
        k = np.abs(geometry.frequencies(points.shape[1]))
        return _fit_powers(points, lambda d: (k <= self.terms) * k**-d, "decay", 0.5, 10)


@dataclass(frozen=True)
class Matern(ShapeModel):
    """A periodic Matérn process of `smoothness` ν, seen at the D points.

    Its spectrum is (2ν / ℓ² + k²)^−(ν + ½), with ℓ log-uniform on [0.02, 20] radians.
    Frequencies up to two turns of the spectrum away are aliased on to the D that can be seen.
    """

    smoothness: float = 1.5
    family = "matern"

    def __post_init__(self) -> None:
        require_positive("The smoothness", self.smoothness)

    @property
    def name(self) -> str:
        return f"matern({self.smoothness:g})"

    @property
    def complexity(self) -> float:
        return self.smoothness

    def learn(self, points: Array) -> ShapeFit:
        size, nu = points.shape[1], self.smoothness
        k = geometry.frequencies(size) + size * np.arange(-2, 3)[:, None, None]

        def power_at(length: Array) -> Array:
            knee = 2 * nu / length**2
            return (((knee + 1) / (knee + k**2)) ** (nu + 0.5)).sum(axis=0)

        return _fit_powers(points, power_at, "length", 0.02, 20)
