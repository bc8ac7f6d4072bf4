"""Two extensions of the stationary model: a scale for each outline, and a full covariance."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import digamma

from modelcomp.core.arrays import Array
from modelcomp.core.errors import require_switch
from modelcomp.shapes import geometry, priors
from modelcomp.shapes.base import ShapeFit, ShapeModel
from modelcomp.shapes.conjugate import log_wishart_marginal
from modelcomp.shapes.gaussian import GaussianFit, log_student, squared
from modelcomp.shapes.laplace import integrate_spectrum


def _first_guess(w: Array) -> Array:
    return (squared(w).sum(axis=0) + priors.spectrum_floor(w.shape[1] + 2)) / len(w)


@dataclass(frozen=True)
class HeavyTailed(ShapeModel):
    """wₖ ~ CN(0, vₖ / τ), where each outline has its own τ ~ Gamma(ν/2, rate ν/2).

    Smooth outlines then get tight regions and jagged ones wide regions. Each τ is integrated
    out exactly; the spectrum and log(ν − 1) ~ N(log 8, 1.5²) by Laplace's method.
    """

    family = "heavy_tailed"

    def learn(self, points: Array) -> ShapeFit:
        w = geometry.to_coefficients(points)
        energy, (count, size) = squared(w), w.shape

        def likelihood(u: Array, others: Array) -> tuple[float, Array, Array]:
            a = (1 + math.exp(others[0])) / 2
            parts = energy * np.exp(-u)
            misfit = parts.sum(axis=1)
            shares = parts / (a + misfit)[:, None]
            value = log_student(misfit, size, 2 * a).sum() - count * u.sum()
            taken = (a + size) * shares.sum(axis=0)
            by_a = digamma(a + size) - digamma(a) - np.log1p(misfit / a)
            by_a += (misfit - size) / (a + misfit)
            hessian = (a + size) * (shares.T @ shares) - np.diag(taken)
            return value, np.append(taken - count, (a - 0.5) * by_a.sum()), hessian

        mode = integrate_spectrum(points, likelihood, _first_guess(w), np.log([8]), np.array([1.5]))
        freedom = 1 + float(mode.others[0])
        learned = {"degrees_of_freedom": freedom}
        return GaussianFit(size + 2, mode.evidence, mode.spectrum, None, freedom, learned)


@dataclass(frozen=True)
class Shrunk(ShapeModel):
    """A full covariance shrunk toward a stationary one: Σ ~ InverseWishart(P + s, s diag(v)).

    The strength s counts prior outlines. With `learn_mean`, the mean shape is m ~ CN(0, Σ / κ).
    Σ and m are integrated out exactly; v, log(s − 1) ~ N(log 100, 3²) and log κ ~ N(0, 3²) by
    Laplace's method. Without the bound on s, repeated outlines would drive it to zero.
    """

    learn_mean: bool = True
    family = "shrunk"

    def __post_init__(self) -> None:
        require_switch("learn_mean", self.learn_mean)

    @property
    def name(self) -> str:
        return "shrunk(learned mean)" if self.learn_mean else "shrunk"

    def learn(self, points: Array) -> ShapeFit:
        w = geometry.to_coefficients(points)
        count, size = w.shape
        average = w.mean(axis=0) * self.learn_mean
        # The scatter is kept as a square root: copies among the outlines make it near singular.
        within = np.linalg.qr((w - average).conj(), mode="r")
        between = math.sqrt(count) * average.conj()

        def likelihood(u: Array, others: Array) -> tuple[float, Array, Array]:
            strength = 1 + math.exp(others[0])
            kept = 1 / (1 + count * math.exp(-others[-1])) if self.learn_mean else 1.0
            scale, freedom = strength * np.exp(u), size + strength
            root = np.sqrt(scale)
            rows = np.vstack([within / root, math.sqrt(kept) * between / root, np.eye(size)])
            factor = np.linalg.qr(rows, mode="r")
            log_gain = np.log(squared(np.diagonal(factor))).sum()
            whitener = solve_triangular(factor, np.eye(size), check_finite=False)
            inverse = whitener @ whitener.conj().T
            value = log_wishart_marginal(scale, log_gain + np.log(scale).sum(), count, strength)
            diagonal = inverse.diagonal().real
            by_u = freedom - (freedom + count) * diagonal
            orders = freedom - np.arange(size)
            by_freedom = (digamma(orders + count) - digamma(orders)).sum() - log_gain
            gradient = np.append(by_u, (strength - 1) * (by_u.sum() / strength + by_freedom))
            if self.learn_mean:
                misfit = squared(between / root @ whitener).sum()
                by_mean = (1 - kept) * (size - (freedom + count) * kept * misfit)
                gradient = np.append(gradient, by_mean)
            hessian = (freedom + count) * (squared(inverse) - np.diag(diagonal))
            return value + size * math.log(kept), gradient, hessian

        centres = np.log([100, 1][: 1 + self.learn_mean])
        mode = integrate_spectrum(points, likelihood, _first_guess(w), centres, 0 * centres + 3)
        strength = 1 + float(mode.others[0])
        mean_weight = mode.others[1] if self.learn_mean else math.inf
        trust = count / (count + mean_weight)
        rows = np.vstack([within, math.sqrt(1 - trust) * between])
        total = np.diag(strength * mode.spectrum) + rows.conj().T @ rows
        shape = strength + count + 1
        return GaussianFit(
            size + 2,
            mode.evidence,
            total * (1 + trust / count) / shape,
            trust * average if self.learn_mean else None,
            2 * shape,
            {"prior_strength": strength},
        )
