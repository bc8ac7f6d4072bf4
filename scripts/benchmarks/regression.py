"""Basis regression, beside scikit-learn's BayesianRidge (handed its designs) and dynesty."""

import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dynesty
import numpy as np
import pandas as pd
from harness import BARE_IMPORT, Case, Command, script
from scipy import special
from sklearn.linear_model import BayesianRidge

import modelcomp as mc
from modelcomp.core.arrays import Array

PEER = "BayesianRidge loop"
# The same 51 fixed designs as three of our families, from the CSV file to the scores alone.
PEER_SCRIPT = """
import sys, numpy as np, pandas as pd
from sklearn.linear_model import BayesianRidge
x, y = pd.read_csv(sys.argv[1]).to_numpy().T
u = (x - x.min()) / np.ptp(x)
for degree in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 20]:
    BayesianRidge(compute_score=True).fit(np.polynomial.legendre.legvander(2 * u - 1, degree), y)
for count in [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 28, 40]:
    for width in (0.5, 1, 2):
        t = (u[:, None] * (count - 1) - np.arange(count)) / width
        BayesianRidge(compute_score=True).fit(np.exp(np.maximum(-t * t / 2, -200)), y)
"""


def curve(rows: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(rows)
    x = rng.uniform(3, 11, rows)
    return x, np.sin(x) * np.sqrt(x) + 0.4 * rng.standard_normal(rows)


def _loop(designs: list[Array], y: Array) -> None:
    for design in designs:
        BayesianRidge(compute_score=True).fit(design, y)


def _family(name: str, bases: list[Any], rows: int, target: float, **options: Any) -> Case:
    x, y = curve(rows)
    models = [mc.Regression(basis) for basis in bases]
    ours = partial(mc.compare, models, x, y, **options)
    peer = partial(_loop, [basis.design(x) for basis in bases], y)
    return Case(f"{name}, N = {rows:,}", ours, PEER, peer, target)


def _polynomials(degree: int) -> list[Any]:
    return [mc.Polynomial(d) for d in range(degree + 1)]


def _radiata(folder: Path) -> Case:
    _, y, x, _ = np.loadtxt(folder / "regression" / "radiata_pine.dat").T
    x, mean, precision = x - x.mean(), np.array([3000, 185]), np.array([0.06, 6])
    model = mc.Regression(mc.Linear(), mc.NormalGamma(mean, precision, 3, 180_000))

    def transform(unit: Array) -> Array:
        tau = special.gammaincinv(3, unit[2]) / 180_000
        return np.array([*(mean + special.ndtri(unit[:2]) / np.sqrt(tau * precision)), tau])

    def log_likelihood(point: Array) -> float:
        residual = y - point[0] - point[1] * x
        return (len(y) * np.log(point[2] / (2 * np.pi)) - point[2] * residual @ residual) / 2

    def nested() -> None:
        rng = np.random.default_rng(0)
        dynesty.NestedSampler(log_likelihood, transform, 3, rstate=rng).run_nested(
            print_progress=False
        )

    return Case("one radiata pine evidence", lambda: model.fit(x, y), "dynesty", nested, 1000)


def _predictions() -> Iterator[Case]:
    x, y = curve(1000)
    basis, new = mc.Polynomial(9), curve(100_000)[0]
    fit, peer = mc.Regression(basis).fit(x, y), BayesianRidge().fit(basis.design(x), y)

    def ours() -> object:
        predictive = fit.predict(new)
        return predictive.mean, predictive.std

    def theirs() -> object:
        return peer.predict(basis.design(new, fit.data.domain), return_std=True)

    yield Case("mean and std at 100,000 points", ours, "BayesianRidge.predict", theirs)
    design = basis.design(x)
    yield Case(
        "leave-one-out, N = 1,000",
        lambda: mc.Regression(basis).fit(x, y).loo(),
        "BayesianRidge refits",
        partial(_loop, [design] * 20, y),
        peer_scale=50,
    )


def _commands() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as folder:
        yield Case(
            "command: the default regression, with its report",
            script("sweep", "-m", "experiment=regression"),
            "bare import",
            BARE_IMPORT,
        )
        for rows in (30_000, 300_000):
            path = Path(folder) / f"{rows}.csv"
            pd.DataFrame(dict(zip("xy", curve(rows), strict=True))).to_csv(path, index=False)
            words = ("experiment=regression", "family=polynomial,gaussian", f"data.path={path}")
            yield Case(
                f"command: 51 designs, LOO and report, N = {rows:,}",
                script("sweep", "-m", *words),
                f"{PEER}, as a script with no report",
                Command(("-c", PEER_SCRIPT, str(path))),
            )


def cases() -> Iterator[Case]:
    for rows in (30, 200, 1000):
        yield _family("polynomials to degree 9", _polynomials(9), rows, 4)
    yield _family("polynomials to degree 15", _polynomials(15), 1000, 4)
    yield _family("polynomials to degree 25", _polynomials(25), 100_000, 20)
    counts = (3, 5, 8, 12, 16, 24)
    yield _family("Gaussian bases", [mc.GaussianBasis(n) for n in counts], 50_000, 3)
    yield _family("sigmoid bases", [mc.SigmoidBasis(n) for n in counts], 50_000, 3)
    yield _family("Gaussian bases", [mc.GaussianBasis(n) for n in counts], 200, 2)
    models = [mc.Regression(basis) for basis in _polynomials(25)]
    yield Case(
        "polynomials to degree 25, N = 10,000,000",
        partial(mc.compare, models, *curve(10**7)),
        "ten times our own N = 1,000,000",
        partial(mc.compare, models, *curve(10**6)),
        peer_scale=10,
    )
    if folder := os.environ.get("MODELCOMP_REFERENCE_DATA"):
        yield _radiata(Path(folder))
    else:
        print("Radiata pine is left out: MODELCOMP_REFERENCE_DATA is not set.", file=sys.stderr)
    yield from _predictions()
    yield from _commands()
