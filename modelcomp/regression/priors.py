"""Priors on a regression's weights and noise.

Each is put in the engine's terms, weights = mean + root·z with z ~ N(0, gσ²I), and says what
becomes of the ratio g and the noise variance σ².
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_positive
from modelcomp.core.evidence import Method
from modelcomp.core.quadrature import NEGLIGIBLE, Integral, maximise
from modelcomp.core.spectrum import BestNoise, GammaNoise, KnownNoise, Noise, Spectrum


class Prior:
    """By default z is the weights of the design as it stands, the constant included."""

    method: ClassVar[Method] = "exact"
    # Whether the constant is flat, the noise scale-free, and the columns' own scales irrelevant.
    invariant: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """What a model's name says of its prior."""
        return repr(self)

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        """A (columns, k) matrix, or its diagonal. `design` is triangular, and centred if flat."""
        return np.ones(design.shape[1])

    def centre(self, columns: int) -> Array | None:
        """The weights' prior mean, unless it is zero."""
        return None

    def noise_model(self, known: bool) -> Noise:
        """`known` says that each row was divided by its error bar."""
        return KnownNoise() if known else GammaNoise()

    def ratio(self, spectrum: Spectrum, noise: Noise) -> Integral:
        """The evidence, and the posterior of log g. By default g is 1."""
        return _at(np.zeros(spectrum.residual.shape), spectrum, noise)


def _at(log_ratio: Array, spectrum: Spectrum, noise: Noise) -> Integral:
    nodes = log_ratio[..., None]
    value = spectrum.log_likelihood(nodes, noise)[..., 0]
    return Integral(value, np.zeros_like(value), nodes, np.zeros_like(nodes))


@dataclass(frozen=True)
class _Invariant(Prior):
    """A flat constant, p(σ²) = 1/σ², and a curve whose variance over the data is g·scale²·σ²."""

    scale: float = 1.0
    method: ClassVar[Method] = "quadrature"
    invariant: ClassVar[bool] = True
    lowest: ClassVar[float] = -5.0  # of log g

    def __post_init__(self) -> None:
        require_positive("scale", self.scale)

    def log_density(self, log_ratio: Array) -> Array:
        """Of log g, for g ~ InverseGamma(1/2, 1/2): the weights' marginal prior is Cauchy."""
        return -(log_ratio + np.exp(-log_ratio) + math.log(2 * math.pi)) / 2

    def ratio(self, spectrum: Spectrum, noise: Noise) -> Integral:
        high = np.maximum(spectrum.ratio_limits()[1], 2 * NEGLIGIBLE)
        return spectrum.integrate(self.log_density, noise, (np.full_like(high, self.lowest), high))


@dataclass(frozen=True)
class Hierarchical(_Invariant):
    """The default: independent weights whose common scale, and the noise, are integrated out.

    The curve's prior variance, averaged over the data, is g·scale²·σ², shared equally between
    the terms of a sum, and g ~ InverseGamma(1/2, 1/2). Bayes factors are the same in any units.
    """

    @property
    def name(self) -> str:
        return "" if type(self) is Hierarchical and self.scale == 1 else repr(self)

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        squares = np.vecdot(design.T, design.T)
        if len(groups) == 1:
            total = squares.sum()
            return np.full(groups[0], self.scale * math.sqrt(rows / total) if total else 0.0)
        member = np.repeat(np.arange(len(groups)), groups)
        totals = np.bincount(member, squares, len(groups))
        share = np.divide(rows, totals * np.count_nonzero(totals), where=totals > 0, out=0 * totals)
        return self.scale * np.sqrt(share)[member]


@dataclass(frozen=True)
class ZellnerSiow(_Invariant):
    """Weights ~ N(0, g·n·scale²·σ²(Φ'Φ)⁻¹) on the centred design, g ~ InverseGamma(1/2, 1/2).

    The evidence depends on the design's span alone. A collinear column adds nothing.
    """

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        lengths = np.linalg.norm(design, axis=0)
        lengths[lengths == 0] = 1
        _, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
        kept = singular > 1e-11
        return self.scale * math.sqrt(rows) * right[kept].T / singular[kept] / lengths[:, None]


@dataclass(frozen=True)
class FixedPrecisions(Prior):
    """The lecture's prior: weights ~ N(0, I/`weight`) (α), and noise of precision `noise` (β).

    With error bars, a point's noise variance is sigma²/`noise`.
    """

    weight: float
    noise: float

    def __post_init__(self) -> None:
        require_positive("weight", self.weight)
        require_positive("noise", self.noise)

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        return np.full(design.shape[1], math.sqrt(self.noise / self.weight))

    def noise_model(self, known: bool) -> Noise:
        return KnownNoise(1 / self.noise)


@dataclass(frozen=True)
class EmpiricalBayes(Prior):
    """`FixedPrecisions` at the global maximum of the evidence. Error bars fix the noise."""

    method: ClassVar[Method] = "maximised"

    def noise_model(self, known: bool) -> Noise:
        return KnownNoise() if known else BestNoise()

    def ratio(self, spectrum: Spectrum, noise: Noise) -> Integral:
        place, _ = maximise(lambda u: spectrum.log_likelihood(u, noise), *spectrum.ratio_limits())
        return _at(place, spectrum, noise)


@dataclass(frozen=True)
class NormalGamma(Prior):
    """Conjugate: τ = 1/σ² ~ Gamma(`shape`, `rate`), weights ~ N(`mean`, (τ·`precision`)⁻¹).

    `mean` is a number or a vector; `precision` is a number, a diagonal or a matrix. With error
    bars, a point's noise variance is sigma²/τ.
    """

    mean: Any
    precision: Any
    shape: float
    rate: float

    def __post_init__(self) -> None:
        require_positive("shape", self.shape)
        require_positive("rate", self.rate)
        for name in ("mean", "precision"):
            value = np.asarray(getattr(self, name), dtype=float)
            if not np.isfinite(value).all():
                raise InputError(f"The prior's {name} must be finite.")
            frozen = tuple(map(tuple, value.tolist())) if value.ndim == 2 else value.tolist()
            object.__setattr__(self, name, tuple(frozen) if value.ndim else frozen)

    @property
    def name(self) -> str:
        return "NormalGamma"

    def root(self, design: Array, groups: list[int], rows: int) -> Array:
        size = design.shape[1]
        precision = np.asarray(self.precision)
        if precision.shape not in ((), (size,), (size, size)):
            raise InputError(
                f"The prior's precision has shape {precision.shape}, for {size} weights."
            )
        matrix = precision if precision.ndim == 2 else precision * np.eye(size)
        try:
            if not np.allclose(matrix, matrix.T, rtol=1e-10, atol=0):
                raise np.linalg.LinAlgError
            return np.linalg.inv(np.linalg.cholesky(matrix)).T
        except np.linalg.LinAlgError as error:
            raise InputError("The prior's precision must be symmetric and positive.") from error

    def centre(self, columns: int) -> Array:
        if np.shape(self.mean) not in ((), (columns,)):
            raise InputError(
                f"The prior's mean has {np.size(self.mean)} values, for {columns} weights."
            )
        return np.broadcast_to(self.mean, columns)

    def noise_model(self, known: bool) -> Noise:
        return GammaNoise(self.shape, self.rate)
