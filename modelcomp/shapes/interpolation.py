"""Completion by interpolation, which learns nothing and has no density."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import circulant

from modelcomp.core.arrays import Array
from modelcomp.core.errors import unknown
from modelcomp.shapes import geometry
from modelcomp.shapes.base import ShapeFit, ShapeModel
from modelcomp.shapes.gaussian import LinearFit

DEGREES = {"linear": 1, "spline": 3}


@dataclass(frozen=True)
class Interpolation(ShapeModel):
    """A straight line across each gap (the lecture's model 3), or the periodic cubic spline."""

    kind: str = "linear"
    family = "interpolation"

    def __post_init__(self) -> None:
        if self.kind not in DEGREES:
            raise unknown("kind of interpolation", self.kind, DEGREES)

    @property
    def name(self) -> str:
        return f"interpolation({self.kind})"

    @property
    def complexity(self) -> float:
        return DEGREES[self.kind]

    def learn(self, points: Array) -> ShapeFit:
        # The two minimise ∫|z′|² and ∫|z″|², which are circulant quadratic forms in the points.
        cosine = geometry.circle(points.shape[1]).real
        penalty = 1 - cosine if self.kind == "linear" else (1 - cosine) ** 2 / (2 + cosine)
        return InterpolationFit(points.shape[1], None, penalty)


@dataclass(frozen=True, eq=False, repr=False)
class InterpolationFit(LinearFit):
    """`penalty` is the weight of each frequency, (D,)."""

    penalty: Array

    @property
    def precision(self) -> Array:
        return circulant(np.fft.ifft(self.penalty).real)

    @property
    def stationary(self) -> bool:
        return True
