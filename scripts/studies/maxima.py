"""How often an evidence maximiser stops at a lower peak, or changes its mind with y's units."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import BayesianRidge

import modelcomp as mc
from modelcomp.core.arrays import Array

X = np.linspace(0, 1, 25)
SINES = [
    np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(seed).standard_normal(25)
    for seed in range(100)
]


def ours(degree: int, y: Array) -> float:
    model = mc.Regression(mc.Polynomial(degree, raw=True), mc.EmpiricalBayes())
    return model.fit(X, y).log_evidence


def theirs(degree: int, y: Array) -> float:
    design = np.vander(X, degree + 1, increasing=True)
    return BayesianRidge(fit_intercept=False, compute_score=True).fit(design, y).scores_[-1]


def choice(evidence: Callable[[int, Array], float], y: Array) -> int:
    return int(np.argmax([evidence(degree, y) for degree in range(10)]))


if __name__ == "__main__":
    for name, one, other in (("modelcomp", ours, theirs), ("BayesianRidge", theirs, ours)):
        lower = sum(one(3, y) < other(3, y) - 0.01 for y in SINES)
        changed = sum(choice(one, y) != choice(one, 1e6 * y) for y in SINES)
        print(f"{name}: a lower peak in {lower} of 100, another degree in {changed} of 100")
