"""Laplace's method over a free spectrum and a few more hyperparameters."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.evidence import Evidence
from modelcomp.core.spectrum import LOG_2PI
from modelcomp.shapes import priors
from modelcomp.shapes.base import outline_evidence

# (log spectrum (P,), other hyperparameters (m,)) -> the log likelihood, its gradient in both,
# (P + m,), and its Hessian in the first, (P, P).
Likelihood = Callable[[Array, Array], tuple[float, Array, Array]]


@dataclass(frozen=True)
class Mode:
    """The most probable `spectrum` (P,) and `others` (m,), both out of their logarithms."""

    spectrum: Array
    others: Array
    evidence: Evidence


def integrate_spectrum(
    points: Array, likelihood: Likelihood, start: Array, centres: Array, spreads: Array
) -> Mode:
    """Integrate over the spectrum, from the guess `start`, and over the other hyperparameters.

    The spectrum has the stationary model's prior. The others have normal logarithms, with these
    `centres` and `spreads`.
    """
    size = len(start)
    floor = priors.spectrum_floor(size + 2)
    log_norm = (priors.SHAPE * np.log(floor) - math.lgamma(priors.SHAPE)).sum()

    def posterior(x: Array) -> tuple[float, Array, Array]:
        u, others = x[:size], x[size:]
        value, gradient, hessian = likelihood(u, others)
        pull = floor * np.exp(-u)
        value += log_norm - (priors.SHAPE * u + pull).sum()
        value += priors.log_normal(others, centres, spreads).sum()
        slope = np.concatenate([pull - priors.SHAPE, (centres - others) / spreads**2])
        return value, gradient + slope, hessian - np.diag(pull)

    x = np.concatenate([np.log(start), centres])
    value, gradient, hessian = posterior(x)
    converged = False
    for _ in range(100):
        curvature = np.pad(-hessian, (0, len(centres)))
        for j in range(size, len(x)):
            moved = posterior(x + 1e-4 * (np.arange(len(x)) == j))[1]
            curvature[j] = curvature[:, j] = (gradient - moved) / 1e-4
        # The posterior is concave in the spectrum. Far from the mode it need not be in the rest,
        # where taking absolute curvatures keeps the step uphill.
        solved = np.linalg.solve(
            -hessian, np.column_stack([gradient[:size], curvature[:size, size:]])
        )
        reduced = curvature[size:, :size] @ solved
        bends, axes = np.linalg.eigh(curvature[size:, size:] - reduced[:, 1:])
        outer = axes @ (axes.T @ (gradient[size:] - reduced[:, 0]) / np.abs(bends))
        outer /= max(1, np.abs(outer).max() / 2)
        step = np.concatenate([solved[:, 0] - solved[:, 1:] @ outer, outer])
        if gradient @ step < 1e-3:
            converged = bool(bends.min() > 0)
            break
        step /= max(1, np.abs(step).max() / 4)
        for _ in range(30):
            trial = posterior(x + step)
            if trial[0] >= value:
                break
            step /= 2
        else:
            break
        x, (value, gradient, hessian) = x + step, trial
    log_determinant = np.linalg.slogdet(-hessian).logabsdet + np.log(np.abs(bends)).sum()
    # Each variance has a posterior close to an inverse gamma, for which Laplace's method is
    # Stirling's formula. Its next term is added. The error is that term, and half a nat for each
    # other hyperparameter, which is what importance sampling finds on small problems.
    stirling = (1 / (-12 * hessian.diagonal())).sum()
    log_value = value + (len(x) * LOG_2PI - log_determinant) / 2 + stirling
    error = stirling + 0.5 * len(centres)
    evidence = outline_evidence(points, log_value, "laplace", error, converged)
    return Mode(np.exp(x[:size]), np.exp(x[size:]), evidence)
