"""Gaussian mixtures as models of clusters, in any dimension."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.components import FORMS, rounding_variance
from modelcomp.core.errors import Inapplicable, InputError, require_count, unknown
from modelcomp.core.mixture import GaussianMixture
from modelcomp.mixtures.cluster_evidence import mixture_evidence
from modelcomp.mixtures.points import PointFit, Points, as_points, require_settings
from modelcomp.regression.observations import as_columns
from modelcomp.shapes.geometry import to_coefficients
from modelcomp.shapes.outlines import Outlines

METHODS = ("auto", "sampled", "variational")
MAX_CLUSTERS = 200
MAX_COLUMNS = 200


def outline_scores(outlines: Outlines, components: int = 6) -> Points:
    """Outlines as points: the leading principal components of their shapes.

    Landmarks correspond, so they are compared as they stand. Other outlines have no true first
    point, so they are compared by the roots of their Fourier amplitudes, which ignore it.
    """
    coefficients = to_coefficients(outlines.points) / math.sqrt(outlines.points.shape[1])
    flat = np.sqrt(np.abs(coefficients))
    if outlines.start == "landmarks":
        flat = np.hstack([coefficients.real, coefficients.imag])
    require_count("components", components, 1, min(flat.shape[1], MAX_COLUMNS))
    flat -= flat.mean(axis=0)
    left, singular, _ = np.linalg.svd(flat, full_matrices=False)
    if not (kept := min(components, int((singular > 1e-6).sum()))):
        raise InputError("Clustering needs at least two outlines that differ.")
    scores = left[:, :kept] * singular[:kept]
    scores *= np.where((scores**3).sum(axis=0) < 0, -1, 1)
    names = tuple(f"principal component {k + 1}" for k in range(kept))
    return replace(as_points(scores), names=names, common=True)


def _prepare(x: Any, y: Any = None) -> Points:
    data = outline_scores(x) if isinstance(x, Outlines) else as_points(x, y)
    if len(data.names) > MAX_COLUMNS:
        raise InputError(f"There are {len(data.names):,} columns; the limit is {MAX_COLUMNS}.")
    return data


@dataclass(frozen=True)
class Clusters:
    """A mixture of `count` Gaussians, whose `covariance` is "spherical", "diagonal" or "full".

    With `units` "spread", each column is measured in its own standard deviation; with "common",
    the columns share a unit. `method` is how the evidence is found: "sampled", "variational" (a
    bound), or "auto", which samples small problems. `effort` scales the number of particles.
    """

    count: int
    covariance: str = "full"
    units: str = "spread"
    method: str = "auto"
    effort: float = 1.0
    seed: int = 0
    prepare: ClassVar = staticmethod(_prepare)

    def __post_init__(self) -> None:
        require_count("The number of clusters", self.count, 1, MAX_CLUSTERS)
        for name, choices in (("covariance", tuple(FORMS)), ("method", METHODS)):
            if getattr(self, name) not in choices:
                raise unknown(name, str(getattr(self, name)), choices)
        require_settings(self.units, self.effort, self.seed)

    @property
    def name(self) -> str:
        return f"{self.covariance}({self.count})"

    @property
    def family(self) -> str:
        return self.covariance

    @property
    def complexity(self) -> float:
        return self.count

    def fit(self, x: Any, y: Any = None) -> "ClusterFit":
        """Fit to a table (n, d), to x and y, or to `Outlines`. Incomplete rows are dropped."""
        data = _prepare(x, y)
        if self.count > len(data):
            raise Inapplicable(
                f"There are more clusters than points, of which there are {len(data)}."
            )
        centre, unit = data.values.mean(axis=0), data.unit("common" if data.common else self.units)
        points = (data.values - centre) / unit
        form = FORMS[self.covariance](np.array([rounding_variance(column) for column in points.T]))
        rng = generator(self.seed, self.name)
        evidence, bound = mixture_evidence(
            form, points, self.count, self.method, self.effort, data.subject, rng
        )
        value = evidence.log_value - len(data) * float(np.log(unit).sum())
        return ClusterFit(
            self, data, replace(evidence, log_value=value), bound.mixture.moved(centre, unit)
        )


@dataclass(frozen=True, eq=False, repr=False)
class ClusterFit(PointFit):
    """`mixture` holds the posterior means about the best peak, with the largest cluster first."""

    mixture: GaussianMixture

    @property
    def weights(self) -> Array:
        return self.mixture.weights

    @property
    def means(self) -> Array:
        return self.mixture.means

    @property
    def covariances(self) -> Array:
        return self.mixture.covariances

    @cached_property
    def membership(self) -> Array:
        """The probability that each point is from each cluster, (n, K)."""
        shares = self.mixture.membership(self.data.values)
        shares.flags.writeable = False
        return shares

    @property
    def labels(self) -> Array:
        """Each point's most probable cluster, counting from 0."""
        return self.membership.argmax(axis=1)

    def _points(self, x: Any) -> Array:
        names = self.data.names
        if hasattr(x, "columns") and set(names) <= set(map(str, x.columns)):
            x = x.rename(columns=str)[list(names)]
        values = as_columns(x, "x")[0]
        values = values.T if np.ndim(x) == 1 and len(values) == len(names) else values
        if values.shape[1] != len(names) or np.isnan(values).any():
            raise InputError(f"New points need a value in each of the {len(names)} fitted columns.")
        return values

    def predict(self, x: Any) -> Array:
        """The membership probabilities of new points, (m, K)."""
        return self.mixture.membership(self._points(x))

    def log_density(self, x: Any) -> Array:
        """Of new points, (m,)."""
        return self.mixture.log_density(self._points(x))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """New points, (count, d)."""
        require_count("count", count, 0, 10**7)
        return self.mixture.sample(count, rng)

    def summary(self) -> dict[str, float]:
        return {"occupied_clusters": len(np.unique(self.labels))}

    def notes(self) -> dict[str, str]:
        centres = (", ".join(f"{value:.4g}" for value in mean) for mean in self.means)
        return {
            f"cluster {k}": f"{weight:.1%} about ({centre})"
            for k, (weight, centre) in enumerate(zip(self.weights, centres, strict=True))
        }
