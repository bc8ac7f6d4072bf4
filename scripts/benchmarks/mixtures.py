"""Lines, outliers and clusters, beside scikit-learn, dynesty and the shape sweep."""

import math
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import BARE_IMPORT, Case, script
from scipy.special import ndtri

import modelcomp as mc
from modelcomp.core.arrays import Array
from modelcomp.data import table_path
from modelcomp.mixtures.plane import Plane
from modelcomp.mixtures.points import as_points

STARS = np.loadtxt(table_path("starsCYG"), delimiter=",", skiprows=1)
FORMS = {"spherical": "spherical", "diagonal": "diag", "full": "full"}


def blobs(count: int, dimension: int, clusters: int = 5, seed: int = 0) -> Array:
    """Overlapping, tilted clusters."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, 6 / math.sqrt(dimension), (clusters, dimension))
    tilts = np.eye(dimension) + rng.normal(
        0, 0.5 / math.sqrt(dimension), (clusters, dimension, dimension)
    )
    labels, points = rng.integers(clusters, size=count), rng.standard_normal((count, dimension))
    for k in range(clusters):
        points[labels == k] = centres[k] + points[labels == k] @ tilts[k]
    return points


def spoilt_line(count: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, count)
    return x, np.where(
        rng.random(count) < 0.1, rng.uniform(-20, 40, count), rng.normal(1 + 2 * x, 0.5)
    )


def scikit_learn(points: Array, clusters: int, covariance: str) -> Any:
    from sklearn.mixture import BayesianGaussianMixture

    peer = BayesianGaussianMixture(
        n_components=clusters, covariance_type=FORMS[covariance], random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        return peer.fit(points)


def nested_sampling(points: Array, live: int = 500, seed: int = 0) -> tuple[float, float]:
    """dynesty's log evidence of one line with outliers, and its error."""
    from dynesty import NestedSampler

    plane = Plane.of(as_points(points), "common")
    x, y = plane.points

    def prior(unit: Array) -> Array:
        sizes = np.tan(np.pi / 2 * unit[5:8]) * [1, 0.25, 1]
        return np.array(
            [np.pi * (unit[0] - 0.5), *2 * ndtri(unit[1:5]), *sizes, 1 - unit[8] ** (1 / 3)]
        )

    def log_likelihood(parameters: Array) -> float:
        angle, offset, foot, u, v, length, noise, breadth, rate = parameters.tolist()
        cos, sin, narrow = math.cos(angle), math.sin(angle), noise**2
        long, gap = narrow + length**2, v * cos - u * sin - offset
        broad = max(
            breadth**2, (9 * narrow + length**2 / 4) * math.exp(-((gap**2 / 9 / narrow) ** 2))
        )
        line = (y * cos - x * sin - offset) ** 2 / narrow + (x * cos + y * sin - foot) ** 2 / long
        stray = ((x - u) ** 2 + (y - v) ** 2) / broad
        weights = (1 - rate) / math.sqrt(narrow * long), rate / broad
        each = np.logaddexp(math.log(weights[0]) - line / 2, math.log(weights[1]) - stray / 2)
        return float(each.sum()) - len(x) * math.log(2 * math.pi)

    sampler = NestedSampler(
        log_likelihood, prior, 9, nlive=live, sample="rwalk", rstate=np.random.default_rng(seed)
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1] + plane.log_jacobian, sampler.results.logzerr[-1]


def _ransac(x: Array, y: Array) -> Any:
    from sklearn.linear_model import RANSACRegressor

    return RANSACRegressor(random_state=0).fit(x[:, None], y)


def cases() -> Iterator[Case]:
    for dimension, covariance in ((2, "full"), (10, "spherical"), (10, "diagonal"), (10, "full")):
        points = blobs(100_000, dimension)
        yield Case(
            f"5 {covariance} clusters, 10⁵ points in {dimension} dimensions",
            partial(mc.Clusters(5, covariance, "common").fit, points),
            "scikit-learn BayesianGaussianMixture",
            partial(scikit_learn, points, 5, covariance),
            target=2,
        )
    points = blobs(300, 2, 3)
    yield Case(
        "3 full clusters, 300 points, variational",
        partial(mc.Clusters(3, method="variational").fit, points),
        "scikit-learn BayesianGaussianMixture",
        partial(scikit_learn, points, 3, "full"),
    )
    yield Case(
        "evidence of a line with outliers, 47 stars",
        partial(mc.Line(outliers=True).fit, STARS),
        "dynesty, 500 live points (a larger error)",
        partial(nested_sampling, STARS),
        target=10,
    )
    x, y = spoilt_line(1_000_000)
    yield Case(
        "one line with its evidence, 10⁶ points",
        lambda: mc.Line().fit(x, y).slope,
        "NumPy SVD (no evidence)",
        lambda: np.linalg.svd(np.c_[x - x.mean(), y - y.mean()], full_matrices=False),
    )
    for count in (100, 10_000):
        yield Case(
            f"robust straight line with its evidence, {count:,} points",
            partial(mc.RobustRegression(mc.Polynomial(1)).fit, x[:count], y[:count]),
            "scikit-learn RANSAC (no evidence)",
            partial(_ransac, x[:count], y[:count]),
        )
    for experiment in ("lines", "clusters"):
        ours = script("sweep", "-m", f"experiment={experiment}")
        yield Case(
            f"experiment={experiment}", ours, "the shape sweep", script("sweep", "-m"), target=1
        )
    with tempfile.TemporaryDirectory() as folder:
        for experiment, table in (("lines", np.c_[x, y][:10_000]), ("clusters", blobs(100_000, 2))):
            np.savetxt(path := Path(folder) / f"{experiment}.csv", table, delimiter=",")
            ours = script("sweep", "-m", f"experiment={experiment}", f"data.path={path}")
            yield Case(
                f"experiment={experiment}, {len(table):,} points",
                ours,
                "bare import",
                BARE_IMPORT,
            )
