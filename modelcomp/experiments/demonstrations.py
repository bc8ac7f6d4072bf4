"""The lecture's demonstrations, in the public API alone. The page shows each body as it stands.

Each returns arrays by name, which `experiments.lecture.AXES` labels.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

import modelcomp as mc
from modelcomp.core.arrays import Array

Arrays = dict[str, Any]

grid = np.linspace(0, 1, 101)


def sine(x: Array, rng: Generator, noise: float = 0.3) -> Array:
    return np.sin(2 * np.pi * x) + noise * rng.standard_normal(len(x))


def basis_functions(rng: Generator) -> Arrays:
    bases = [
        mc.Polynomial(6, raw=True),
        mc.GaussianBasis(6, width=0.7),
        mc.SigmoidBasis(6, width=0.7),
        mc.FourierBasis(3, period=2),
    ]
    designs = [basis.design(2 * grid - 1) for basis in bases]
    return {"designs": designs}


def over_fitting(rng: Generator) -> Arrays:
    x, new_x = np.linspace(0, 1, 10), rng.uniform(size=1000)
    y, new_y = sine(x, rng), sine(new_x, rng)
    fits = [mc.least_squares(mc.Polynomial(degree), x, y) for degree in range(10)]
    curves = [fit.predict(grid).mean for fit in fits]
    errors = [
        [np.sqrt(np.mean((fit.predict(a).mean - b) ** 2)) for fit in fits]
        for a, b in ((x, y), (new_x, new_y))
    ]
    return {"few_points": (x, y), "least_squares": curves, "least_squares_rms": errors}


def ridge_against_lasso(rng: Generator) -> Arrays:
    x, penalties = np.linspace(0, 1, 25), np.logspace(-2, 2, 61)
    y, basis = sine(x, rng), mc.GaussianBasis(9, width=0.7)
    paths = [path(basis, x, y, penalties) for path in (mc.ridge_path, mc.lasso_path)]
    return {"penalties": paths[0].penalties, "paths": [path.weights[:, 1:] for path in paths]}


def learning_a_line(rng: Generator) -> Arrays:
    x = rng.uniform(-1, 1, 20)
    y = -0.3 + 0.5 * x + 0.2 * rng.standard_normal(20)
    states = [mc.Sequential(mc.Linear(), (-1, 1), mc.FixedPrecisions(weight=2, noise=25))]
    for rows in (slice(0, 1), slice(1, 2), slice(2, 20)):
        states.append(states[-1].update(x[rows], y[rows]))
    means = [state.weights for state in states]
    covariances = [state.weight_covariance for state in states]
    lines = [state.sample_curves([-1, 1], 6, rng) for state in states]
    return {"line_points": (x, y), "means": means, "covariances": covariances, "lines": lines}


def predictive_band(rng: Generator) -> Arrays:
    x = rng.uniform(size=25)
    y = sine(x, rng, noise=0.2)
    model = mc.Regression(mc.GaussianBasis(9, interval=(0, 1)), mc.FixedPrecisions(2, 25))
    fits = [model.fit(x[:count], y[:count]) for count in (1, 2, 4, 25)]
    bands = [(fit.predict(grid).mean, fit.predict(grid).std) for fit in fits]
    draws = [fit.sample_curves(grid, 4, rng) for fit in fits]
    return {"band_points": (x, y), "bands": bands, "band_draws": draws}


def equivalent_kernels(rng: Generator) -> Arrays:
    bases = [mc.Polynomial(10), mc.GaussianBasis(11), mc.SigmoidBasis(11)]
    fits = [mc.Regression(basis).fit(grid, sine(grid, rng, noise=0.1)) for basis in bases]
    kernels = [fit.equivalent_kernel(grid) for fit in fits]
    return {"kernels": kernels}


def recovery(rng: Generator, repeats: int = 100) -> Arrays:
    models = [mc.Regression(mc.Polynomial(degree)) for degree in range(6)]
    wins = np.zeros((2, 6, 6))
    for k, x in enumerate([np.linspace(0, 1, 10), np.linspace(0, 1, 200)]):
        for degree in np.repeat(range(6), repeats):
            curve = mc.Polynomial(degree).design(x) @ rng.standard_normal(degree + 1)
            results = mc.compare(models, x, curve + 0.3 * rng.standard_normal(len(x)))
            wins[k, degree, results.log_evidence.values.argmax()] += 1
    return {"recovered": wins / repeats}


def completing_animals(rng: Generator) -> Arrays:
    train, test = np.split(rng.permutation(mc.animals().points), 2)
    scores = mc.shapes.lecture_scores(train, test)
    errors = [[(score.rms, score.rms_se) for score in pair] for pair in scores.values()]
    return {"shape_errors": errors}
