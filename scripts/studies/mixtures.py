"""How accurate the evidences of lines and clusters are, and how good the fitted mixtures.

Usage: python scripts/studies/mixtures.py
"""

import runpy
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import modelcomp as mc
from modelcomp.data import table_path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts" / "benchmarks"))
ORACLES = runpy.run_path(str(ROOT / "tests" / "mixtures" / "oracles.py"))
PEERS = runpy.run_path(str(ROOT / "scripts" / "benchmarks" / "mixtures.py"))


def calibration(name: str, model: Any, data: Iterable[Any], exact: float, seeds: int = 40) -> None:
    found = [replace(model, seed=seed).fit(*data).evidence for seed in range(seeds)]
    misses = np.array([one.log_value for one in found]) - exact
    errors = np.array([one.error for one in found])
    trusted = np.array([one.converged for one in found])
    covered = (abs(misses) < 2 * errors)[trusted].sum()
    print(
        f"| {name} | {exact:.2f} | {misses.mean():+.2f} | {misses.std():.2f} | {errors.mean():.2f} "
        f"| {(~trusted).sum()} of {seeds} | {covered} of {trusted.sum()} |"
    )


def against_enumeration() -> None:
    rng = np.random.default_rng(10)
    points = rng.normal(size=(12, 2)) + np.repeat([[0, 0], [4, 3]], 6, axis=0)
    for covariance in ("spherical", "diagonal", "full"):
        model, exact = (
            mc.Clusters(3, covariance),
            ORACLES["cluster_evidence"](points, 3, covariance),
        )
        calibration(f"{model.name}, 12 points", model, [points], exact)
    points = rng.normal(size=(10, 2)) @ [[1, 0.6], [0, 0.45]]
    calibration(
        "2 lines, 10 points", mc.Line(count=2), [points], ORACLES["two_lines_evidence"](points)
    )
    points[-1] = -1, 1.5
    exact = ORACLES["line_with_outliers_evidence"](points, 23)
    calibration("line with outliers, 10 points", mc.Line(outliers=True), [points], exact)
    y = np.append(rng.normal(50, 2, 9), 58)
    model, exact = mc.RobustRegression(mc.Polynomial(0)), ORACLES["robust_constant_evidence"](y)
    calibration("robust constant, 10 points", model, [np.arange(10), y], exact)


def against_long_runs() -> None:
    faithful = np.loadtxt(table_path("faithful"), delimiter=",", skiprows=1)
    for model in (mc.Clusters(3), mc.Clusters(5), mc.Clusters(4, "spherical")):
        long = replace(model, effort=30, seed=1000).fit(faithful).log_evidence
        calibration(f"{model.name}, Old Faithful", model, [faithful], long, 20)
    for model in (mc.Line(count=count, outliers=True) for count in (1, 2, 3)):
        long = replace(model, effort=30, seed=1000).fit(PEERS["STARS"]).log_evidence
        calibration(f"{model.name}, stars", model, [PEERS["STARS"]], long, 20)


def against_peers() -> None:
    for seed in range(3):
        print(
            "dynesty on the stars: {:.2f} ± {:.2f}".format(
                *PEERS["nested_sampling"](PEERS["STARS"], seed=seed)
            )
        )
    for dimension, covariance in ((2, "full"), (10, "spherical"), (10, "diagonal"), (10, "full")):
        gains = []
        for seed in range(3):
            train, test = np.split(PEERS["blobs"](200_000, dimension, seed=seed), 2)
            ours = mc.Clusters(5, covariance, "common").fit(train).log_density(test).mean()
            gains.append(f"{ours - PEERS['scikit_learn'](train, 5, covariance).score(test):+.5f}")
        print(f"held-out nats a point over scikit-learn, {covariance} in {dimension}:", *gains)


if __name__ == "__main__":
    print("| model | reference | mean miss | SD | stated error | flagged | rest within 2 errors |")
    against_enumeration()
    against_long_runs()
    against_peers()
