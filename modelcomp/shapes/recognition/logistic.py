"""The discriminative classifier: logistic regression on the magnitudes of Fourier coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.errors import Inapplicable, require_count
from modelcomp.core.evidence import Evidence
from modelcomp.shapes.recognition.base import Classifier, ClassifierFit, Examples, normalised
from modelcomp.shapes.recognition.contours import SIZE, Contours

_SCALES = 2.0 ** np.arange(-4, 4)
MAX_WORK = 50_000_000  # outlines × weights, the size of the arrays behind the Hessian
_LEAST_SPREAD = 1e-4  # a feature that varies less is rounding error, and is not magnified


def magnitudes(contours: Contours, harmonics: int) -> Array:
    """|cₖ| for k = ±1 … ±harmonics, of outlines with a visible step of 1: (n, 2 × harmonics)."""
    k = np.arange(1, harmonics + 1)
    return np.abs(np.fft.fft(contours.upright)[:, [*k, *-k]]) * 2 * np.pi / SIZE**2


@dataclass(frozen=True)
class Logistic(Classifier):
    """Multinomial logistic regression, which models p(class | outline) and no outlines.

    Its features are standardised. Weights and intercepts are N(0, s²), with s equally likely to be
    1/16, 1/8, … or 8. The evidence is Laplace's approximation, averaged over s; predictions use the
    most probable s and weights. A hidden stretch is bridged by a straight line.
    """

    harmonics: int = 16

    family = "logistic"

    def __post_init__(self) -> None:
        require_count("harmonics", self.harmonics, 1, SIZE // 2 - 1)

    @property
    def name(self) -> str:
        return self.family + ("" if self.harmonics == Logistic.harmonics else f"({self.harmonics})")

    @property
    def complexity(self) -> float:
        return 2 * self.harmonics + 1

    def learn(self, examples: Examples) -> "LogisticFit":
        if (work := len(examples.kinds) * len(examples.classes) * self.complexity) > MAX_WORK:
            raise Inapplicable(f"Outlines × weights is {work:,}; the limit is {MAX_WORK:,}.")
        values = magnitudes(examples.contours, self.harmonics)
        centre, spread = values.mean(axis=0), np.maximum(values.std(axis=0), _LEAST_SPREAD)
        design = np.c_[(values - centre) / spread, np.ones(len(values))]
        targets = np.eye(len(examples.classes))[examples.kinds]
        weights = np.zeros((design.shape[1], targets.shape[1]))
        modes, evidences, converged = [], [], True
        for scale in _SCALES:
            unit, log_joint, success = _mode(design * scale, targets, weights / scale)
            modes.append(weights := unit * scale)
            evidences.append(log_joint - _log_determinant(design * scale, unit) / 2)
            converged &= success
        total = float(log_sum_exp(np.array(evidences))) - math.log(len(_SCALES))
        evidence = Evidence(total, 0.0, "laplace", examples.subject, converged)
        best = int(np.argmax(evidences))
        return LogisticFit(
            self.name, examples.classes, evidence, centre, spread, modes[best], _SCALES[best]
        )


def _mode(design: Array, targets: Array, start: Array) -> tuple[Array, float, bool]:
    """The most probable N(0, 1) weights, their log likelihood less |w|²/2, and whether found."""
    from scipy.optimize import minimize

    def loss(flat: Array) -> tuple[float, Array]:
        log_p = normalised(design @ flat.reshape(start.shape))
        gradient = (design.T @ (np.exp(log_p) - targets)).ravel() + flat
        return flat @ flat / 2 - np.vdot(targets, log_p), gradient

    found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return found.x.reshape(start.shape), -found.fun, found.success


def _log_determinant(design: Array, weights: Array) -> float:
    """log |H|, for the Hessian H = blockdiag(I + Xᵀ diag(p_c) X) − UᵀU of `_mode`'s loss."""
    p = np.exp(normalised(design @ weights))
    weighted = p.T[:, None, :] * design.T
    roots = np.linalg.cholesky(np.eye(design.shape[1]) + weighted @ design)
    u = (np.linalg.inv(roots) @ weighted).reshape(-1, len(design))
    gram = u.T @ u if len(design) < len(u) else u @ u.T
    rest = np.linalg.cholesky(np.eye(len(gram)) - gram)
    return 2 * float(np.log(roots.diagonal(0, 1, 2)).sum() + np.log(rest.diagonal()).sum())


@dataclass(frozen=True, eq=False, repr=False)
class LogisticFit(ClassifierFit):
    """weights: (features + 1, classes), with the intercepts last. scale: their prior's s."""

    centre: Array
    spread: Array
    weights: Array
    scale: float

    def summary(self) -> dict[str, float]:
        return {"weight_scale": float(self.scale)}

    def log_weights(self, contours: Contours) -> Array:
        values = (magnitudes(contours, len(self.centre) // 2) - self.centre) / self.spread
        return normalised(values @ self.weights[:-1] + self.weights[-1])
