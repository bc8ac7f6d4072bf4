"""A set of closed outlines, resampled and normalised so that they can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.shapes import geometry

STARTS = ("canonical", "first", "landmarks")


@dataclass(frozen=True, eq=False, repr=False)
class Outlines(ReadOnly):
    """n outlines of D points. `outlines[index]` selects some, by a slice, a mask or positions.

    points: (n, D) complex, counter-clockwise, with mean 0 and first Fourier coefficient 1.
    names: (n,) text.
    labels: (n,) text, the class of each outline, or None.
    groups: (n,) text, or None. A split keeps the outlines of a group on one side.
    centres, scales: (n,) complex; an outline as it was read is centre + scale × points.
    start: how the first point was chosen; see `from_polygons`.
    """

    points: Array
    names: Array
    labels: Array | None
    groups: Array | None
    centres: Array
    scales: Array
    start: str

    @classmethod
    def from_polygons(
        cls,
        polygons: Sequence[Any] | Array,
        names: Sequence[Any] | Array | None = None,
        labels: Sequence[Any] | Array | None = None,
        groups: Sequence[Any] | Array | None = None,
        *,
        size: int = 128,
        start: str = "canonical",
    ) -> "Outlines":
        """Outlines from closed polygons, each (vertices, 2) or complex (vertices,), with y up.

        start="canonical" takes `size` equal steps from the point farthest from the centroid;
        "first" takes them from each polygon's first vertex; "landmarks" keeps the vertices
        themselves, which must be equally many in every polygon.
        """
        if start not in STARTS:
            raise unknown("start", start, STARTS)
        require_count("The number of points", size, geometry.MIN_POINTS, geometry.MAX_POINTS)
        count = len(polygons)
        if not count:
            raise InputError("There are no outlines.")
        titles = _text(range(count) if names is None else names, "names", count)
        rows = [_prepare(*pair, size, start) for pair in zip(polygons, titles, strict=True)]
        for row, name in zip(rows, titles, strict=True):
            if len(row) != len(rows[0]):
                raise InputError(
                    f"Outline '{name}' has {len(row)} landmarks, but '{titles[0]}' has "
                    f"{len(rows[0])}."
                )
        points = np.array(rows)
        geometry.require_frames(points, titles)
        centres, scales = geometry.frame(points)
        return cls(
            (points - centres) / scales,
            titles,
            None if labels is None else _text(labels, "labels", count),
            None if groups is None else _text(groups, "groups", count),
            centres[:, 0],
            scales[:, 0],
            start,
        )

    @property
    def upright(self) -> Array:
        """The normalised outlines turned back to the way up that they were read, (n, D)."""
        return self.points * (self.scales / np.abs(self.scales))[:, None]

    @property
    def original(self) -> Array:
        """The resampled outlines in the coordinates that they were read in, (n, D)."""
        return self.centres[:, None] + self.scales[:, None] * self.points

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Any) -> "Outlines":
        rows = np.atleast_1d(np.arange(len(self))[index])
        arrays: dict[str, Any] = {
            key: value[rows] for key, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def __repr__(self) -> str:
        classes = "" if self.labels is None else f" in {len(set(self.labels))} classes"
        return f"<{len(self)} outlines of {self.points.shape[1]} points{classes}>"


def _text(values: Sequence[Any] | Array, what: str, count: int) -> Array:
    if len(values) != count:
        raise InputError(f"There are {len(values)} {what} for {count} outlines.")
    return np.array([str(value) for value in values])


def _prepare(polygon: object, name: str, size: int, start: str) -> Array:
    vertices = geometry.as_complex(polygon, name)
    if len(vertices) > 1 and vertices[0] == vertices[-1]:
        vertices = vertices[:-1]
    vertices = geometry.counter_clockwise(vertices, name)
    if start == "canonical":
        return geometry.resample_canonically(vertices, size)
    if start == "first":
        return geometry.resample(vertices, size)
    landmarks = f"The number of landmarks of outline '{name}'"
    require_count(landmarks, len(vertices), geometry.MIN_POINTS, geometry.MAX_POINTS)
    return vertices
