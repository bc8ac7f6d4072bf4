"""The main job: the whole command, its growth with the data, completion and fitting."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import BARE_IMPORT, Case, script
from scipy.interpolate import CubicSpline
from sklearn.decomposition import PCA
from sklearn.linear_model import BayesianRidge

import modelcomp as mc
from modelcomp import shapes

LINEAR = (
    "family=polynomial,gaussian,sigmoid,fourier,fourier_decay,isotropic,full,stationary,matern,"
    "low_rank,shrunk,heavy_tailed,interpolation"
)
ANIMALS = mc.animals().points
TRAIN, TEST = ANIMALS[::2], ANIMALS[1::2]
SIZE, WIDTH = 128, 13


def herd(count: int, folder: Path) -> str:
    """The setting for a file of `count` animals, each stretched in its own way."""
    rng = np.random.default_rng(0)
    z = ANIMALS[np.arange(count) % len(ANIMALS)]
    z = z + 0.1 * (rng.standard_normal((count, 1, 2)) @ [1, 1j]) * z.conj()
    np.savez(folder / f"{count}.npz", xy=np.stack([z.real, z.imag], axis=-1))
    return f"data.path={folder / f'{count}.npz'}"


def score(fit: mc.shapes.ShapeFit) -> object:
    return shapes.Occlusion(TEST, WIDTH, TRAIN.mean(axis=0)).score(fit)


def dense_solves() -> None:
    """Kriging of every gap in one outline."""
    residuals = TRAIN - TRAIN.mean(axis=0)
    covariance = residuals.T @ residuals.conj() / len(TRAIN) + 1e-4 * np.eye(SIZE)
    for first in range(SIZE):
        hidden, seen = np.split(np.roll(np.arange(SIZE), -first), [WIDTH])
        weights = np.linalg.solve(covariance[np.ix_(seen, seen)], TEST[0, seen])
        covariance[np.ix_(hidden, seen)] @ weights


def splines() -> None:
    for first in range(SIZE):
        z = np.roll(TEST, -first, axis=1)[:, [*range(WIDTH, SIZE), WIDTH]]
        knots = [*range(WIDTH, SIZE), SIZE + WIDTH]
        CubicSpline(knots, z, axis=1, bc_type="periodic")(np.arange(WIDTH))


def ridges(models: list[Any]) -> None:
    """The evidence of one outline under each basis."""
    for model in models:
        design = model.design(np.arange(SIZE) / SIZE)
        for target in (TRAIN[0].real, TRAIN[0].imag):
            BayesianRidge(compute_score=True).fit(design, target)


def cases() -> Iterator[Case]:
    default, linear = script("sweep", "-m"), script("sweep", "-m", LINEAR)
    yield Case("the default command", default, "bare import", BARE_IMPORT, 1 / 12)
    yield Case("the default command", default, "without walk and network", linear, 1 / 2)
    with tempfile.TemporaryDirectory() as folder:
        many, few = (script("sweep", "-m", herd(n, Path(folder))) for n in (1750, 175))
        yield Case("the command on 1,750 outlines", many, "10 × 175 outlines", few, 1, 10)
    gaps = shapes.Occlusion(TEST, WIDTH, TRAIN.mean(axis=0))  # a sweep cuts them once, for all
    stationary, shrunk = shapes.Stationary().fit(TRAIN), shapes.Shrunk().fit(TRAIN)
    for name, ours in {
        "22,400 completions, stationary": partial(gaps.score, stationary),
        "22,400 completions, full covariance": partial(gaps.score, shrunk),
        "the same, with the gaps cut anew": partial(score, shrunk),
    }.items():
        yield Case(name, ours, "a dense solve for each", dense_solves, 50, len(TEST))
    ours = partial(gaps.score, shapes.Interpolation("spline").fit(TRAIN))
    yield Case("22,400 completions, spline", ours, "SciPy, all outlines at once", splines)
    bases = [shapes.GaussianBasis(terms) for terms in (4, 8, 16, 32, 64, 128)]
    yield Case(
        "evidence of 6 bases, 175 outlines",
        partial(mc.compare, bases, TRAIN),
        "BayesianRidge on each outline",
        partial(ridges, bases),
        peer_scale=len(TRAIN),
    )
    yield Case(
        "evidence of every rank, 350 outlines",
        partial(mc.compare, [shapes.LowRank(rank) for rank in range(1, 126)], ANIMALS),
        "scikit-learn's PCA('mle')",
        partial(PCA("mle").fit, shapes.to_coefficients(ANIMALS).view(float)),
    )
