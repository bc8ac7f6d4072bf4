"""Gaussian processes and relevance vectors, beside scikit-learn, celerite2 and fastrvm."""

from collections.abc import Iterator

import celerite2
import numpy as np
from estimates import table
from fastrvm import RVR
from harness import BARE_IMPORT, Case, script
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import ARDRegression

import modelcomp as mc


def wave(rows: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.random((rows, inputs))
    return x, np.sin(12 * x[:, 0]) + (x[:, 1:] ** 2).sum(axis=1) + 0.2 * rng.normal(size=rows)


def _process(rows: int, inputs: int, smooth: bool) -> Case:
    """Ours integrates over the hyperparameters; the peer climbs once, to a maximum."""
    x, y = wave(rows, inputs)
    model = mc.GaussianProcess(mc.SquaredExponential() if smooth else mc.Matern(2.5))
    shape = kernels.RBF(np.ones(inputs)) if smooth else kernels.Matern(np.ones(inputs), nu=2.5)
    peer = GaussianProcessRegressor(1.0 * shape + kernels.WhiteKernel(), normalize_y=True)
    return Case(
        f"{model.name}, {rows:,} rows, {inputs} input(s)",
        lambda: model.fit(x, y),
        "GaussianProcessRegressor",
        lambda: peer.fit(x, y),
        (10 if smooth else 3) if rows == 1000 else None,
    )


def _long(kernel: mc.Kernel) -> Case:
    x, y = wave(100_000, 1)
    order = np.argsort(x[:, 0])

    def cost(logs: np.ndarray) -> float:
        sigma, rho, noise = np.exp(logs)
        process = celerite2.GaussianProcess(celerite2.terms.Matern32Term(sigma=sigma, rho=rho))
        process.compute(x[order, 0], yerr=noise, quiet=True)
        return -process.log_likelihood(y[order])

    model = mc.GaussianProcess(kernel)
    return Case(
        f"{model.name}, 100,000 rows",
        lambda: model.fit(x, y),
        "celerite2's Matérn 3/2, one climb",
        lambda: minimize(cost, [0, -1, -1], method="L-BFGS-B", bounds=[(-3, 1.5)] * 3),
    )


def _sparse(rows: int, columns: int) -> Case:
    x, y = table(rows, columns)
    return Case(
        f"relevance on columns, {rows:,} × {columns}",
        lambda: mc.RelevanceVectors(mc.Linear()).fit(x, y),
        "ARDRegression",
        lambda: ARDRegression().fit(x, y),
        2,
    )


def _vectors(rows: int) -> Case:
    x, y = wave(rows, 1)
    return Case(
        f"relevance vectors of one length, {rows:,} rows",
        lambda: mc.RelevanceVectors(mc.SquaredExponential(length=0.1)).fit(x, y),
        "fastrvm",
        lambda: RVR(gamma=50.0, fit_intercept=True).fit(x, y),
    )


def cases() -> Iterator[Case]:
    for rows, inputs in ((50, 1), (1000, 1), (1000, 3)):
        yield from (_process(rows, inputs, smooth) for smooth in (True, False))
    yield from map(_long, (mc.Matern(1.5), mc.SquaredExponential()))
    yield from (
        _sparse(*size) for size in ((100, 10), (1000, 100), (200, 500), (2000, 500), (20_000, 50))
    )
    yield from map(_vectors, (100, 1000, 4000))
    for rows in (100, 100_000):
        words = "experiment=regression", "data=sine", f"data.points={rows}", "family=gp"
        command = script("sweep", "-m", *words)
        yield Case(f"sweep of gp, {rows:,} rows", command, "bare import", BARE_IMPORT)
