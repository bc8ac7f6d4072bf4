"""The contract of a shape model and its fit.

A model implements `learn`. Its fit implements `fill`, and also `log_density_of` and `draw` if it
is a density. The public methods check their input and deal with frames, once for all models.
A Gaussian model needs only a covariance: see `shapes.gaussian.GaussianFit`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array, ReadOnly, fingerprint
from modelcomp.core.errors import InputError, require_count
from modelcomp.core.evidence import Evidence, Method, Subject
from modelcomp.shapes import geometry
from modelcomp.shapes.completion import MAX_DRAWS, Completion, Filling, Gaps, JoinedFilling

MIN_VISIBLE = 4


def as_normalised(points: ArrayLike) -> Array:
    """Outlines (n, D) or (D,), complex, in any frame and direction, as normalised (n, D)."""
    try:
        z = np.atleast_2d(points)
    except ValueError:
        raise InputError(
            "Outlines must have equally many points. `Outlines.from_polygons` resamples them."
        ) from None
    if z.ndim != 2 or not np.iscomplexobj(z) or not len(z):
        raise InputError(
            "Outlines must be a complex array (outlines, points), such as `outlines.points`, "
            f"not {z.dtype} {z.shape}."
        )
    require_count("The number of points", z.shape[1], geometry.MIN_POINTS, geometry.MAX_POINTS)
    finite = np.isfinite(z).all(axis=1)
    if not finite.all():
        raise InputError(f"Outline '{finite.argmin()}' has a missing or infinite coordinate.")
    z = np.ascontiguousarray(z, complex)
    centre, scale = geometry.frame(z)
    # A model's own samples may loop backwards. They are normalised already, and stay as they are.
    raw = (np.abs(centre) + np.abs(scale - 1))[:, 0] > 1e-9
    if not raw.any():
        return z.copy()
    backwards = raw & (geometry.signed_area(z) < 0)
    z = np.where(backwards[:, None], geometry.reverse(z), z)
    geometry.require_frames(z)
    return geometry.normalise(z)


def outline_evidence(
    points: Array, log_value: float, method: Method, error: float = 0.0, converged: bool = True
) -> Evidence:
    """The evidence of normalised outlines under a proper prior, comparable with any other such."""
    # Rounded, so that the same outlines given in another frame are the same subject.
    digits = np.rint(np.ascontiguousarray(points).view(float) * 1e5).astype(np.int32)
    subject = Subject("outlines", fingerprint(digits))
    return Evidence(float(log_value), float(error), method, subject, converged)


@dataclass(frozen=True, eq=False, repr=False)
class ShapeFit(ReadOnly, ABC):
    """A shape model that has seen outlines of `size` points.

    `evidence` is None for a method that has no marginal likelihood. `ShapeModel.fit` sets `model`.
    """

    size: int
    evidence: Evidence | None
    model: "ShapeModel | None" = field(default=None, kw_only=True)

    @abstractmethod
    def fill(self, points: Array, hidden: Array) -> Filling:
        """Estimate the points at the indices `hidden`, (h,), in that order.

        points: (cases, D), counter-clockwise, NaN at `hidden`. Each case is in an arbitrary
        frame, so the answer must move, turn and resize with it.
        """

    def fill_gaps(self, gaps: Gaps) -> Filling:
        """As `fill`, for many gaps at once. Scoring calls only this; override it to be faster."""
        parts = []
        for first, cases in gaps.runs():
            padded = np.pad(gaps.visible[cases], [(0, 0), (gaps.width, 0)], constant_values=np.nan)
            hidden = (first + np.arange(gaps.width)) % self.size
            parts.append(self.fill(np.roll(padded, first, axis=1), hidden))
        return JoinedFilling(np.concatenate([part.mean for part in parts]), tuple(parts))

    def log_density_of(self, points: Array) -> Array:
        """The log density of `geometry.to_coefficients(points)`, for normalised points (n, D)."""
        raise InputError("This method completes outlines, but gives them no density.")

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Normalised outlines from the density, (count, D)."""
        raise InputError("This method completes outlines, but has no density to draw from.")

    @property
    def generative(self) -> bool:
        """Whether `log_density` and `sample` work."""
        return type(self).log_density_of is not ShapeFit.log_density_of

    @property
    def log_evidence(self) -> float:
        """log p(outlines | model), or NaN for a method that has none."""
        return np.nan if self.evidence is None else self.evidence.log_value

    def summary(self) -> dict[str, float]:
        """Scalars for the comparison table."""
        return {}

    def log_density(self, points: ArrayLike) -> Array:
        """The log density of new outlines in any frame: (n, D) gives (n,), and (D,) a scalar."""
        z = as_normalised(points)
        self.require_size(z.shape[1])
        return self.log_density_of(z).reshape(np.shape(points)[:-1])[()]

    def sample(self, count: int, rng: np.random.Generator | int | None = None) -> Array:
        """New normalised outlines, (count, D). `rng` is a generator or a seed."""
        require_count("count", count, 1, MAX_DRAWS)
        return self.draw(count, np.random.default_rng(rng))

    def complete(self, outline: ArrayLike) -> Completion:
        """Estimate the NaN points of one outline, (D,) complex, in any frame and direction."""
        z = np.array(outline)
        if z.ndim != 1 or not np.iscomplexobj(z):
            raise InputError(f"Give one outline as a complex vector, not {z.dtype} {z.shape}.")
        self.require_size(len(z))
        z = z.astype(complex)
        missing = np.isnan(z)
        seen = z[~missing]
        if np.isinf(seen).any() or len(np.unique(seen)) < MIN_VISIBLE:
            raise InputError(f"The visible points must be finite, and {MIN_VISIBLE} distinct.")
        if not missing.any():
            return Completion(z, np.flatnonzero(missing), Unchanged(np.empty((1, 0), complex)))
        order = np.arange(self.size)
        if geometry.signed_area(seen) < 0:
            order = geometry.reverse(order)
        hidden = np.flatnonzero(missing[order])
        return Completion(z, order[hidden], self.fill(z[None, order], hidden))

    def require_size(self, size: int) -> None:
        """Refuse outlines of another number of points."""
        if size != self.size:
            raise InputError(f"The model was fitted to outlines of {self.size} points, not {size}.")

    def __repr__(self) -> str:
        evidence = self.evidence
        told = f"log evidence {evidence.log_value:,.1f} ({evidence.method})" if evidence else None
        name = self.model.name if self.model else type(self).__name__
        return f"<{name} fitted to outlines of {self.size} points: {told or 'no evidence'}>"


class Unchanged(Filling):
    """The filling of an outline with nothing hidden."""

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        return np.empty((count, 1, 0), complex)


class _ClassName:
    """The default name of a family."""

    def __get__(self, model: object, kind: type) -> str:
        return kind.__name__.lower()


class ShapeModel(ABC):
    """A frozen description of a shape model. Subclasses are frozen dataclasses."""

    family: ClassVar[str] = _ClassName()  # type: ignore[assignment]
    prepare = staticmethod(as_normalised)  # lets a comparison check its outlines once

    @property
    def name(self) -> str:
        """Unique among the models that are compared."""
        return self.family

    @property
    def complexity(self) -> float:
        """Orders the models of a family, from simple to complex."""
        return 0

    @abstractmethod
    def learn(self, points: Array) -> ShapeFit:
        """Fit to checked, normalised outlines, (n, D)."""

    def fit(self, points: ArrayLike) -> ShapeFit:
        """Fit to outlines (n, D), complex, each in any frame, with their indices as given."""
        fit = self.learn(as_normalised(points))
        if not isinstance(fit, ShapeFit):
            raise InputError(f"`learn` must return a ShapeFit, such as a GaussianFit, not {fit!r}.")
        return replace(fit, model=self)
