"""What the outline readers are told, and what they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.io.files import require_within


@dataclass(frozen=True)
class Options:
    """The settings that settle what a file means; docs/files.md describes each."""

    pattern: str | None = None
    y_axis: str | None = None
    label_pattern: str | None = None
    group: str | None = None
    group_pattern: str | None = None
    # Tables
    id: str | int | Sequence[str] | None = None
    x: str | int | None = None
    y: str | int | None = None
    label: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    # TPS
    part: str | int | None = None
    # Arrays
    variable: str | None = None
    axis: int | None = None
    # Images
    foreground: str | None = None
    objects: str | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """A polyline, open or closed, in the file's own coordinates and order.

    pieces: complex (vertices,) arrays, x + iy; several where the file has gaps.
    y_down: whether y grows downwards, as in an image.
    image: the file name of the picture that it was drawn on, if the file gives one.
    note: what was left out in reading it, as a plural noun phrase.
    """

    name: str
    source: Path
    pieces: list[Array]
    label: str | None = None
    group: str | None = None
    y_down: bool = False
    image: str | None = None
    note: str | None = None

    def __post_init__(self) -> None:
        if not self.pieces:
            raise InputError(f"Outline '{self.name}' has no points.")
        require_within("points", sum(map(len, self.pieces)))

    @property
    def points(self) -> Array:
        """All the vertices, in order."""
        return np.concatenate(self.pieces)


def to_complex(x: Array, y: Array) -> Array:
    """x + iy, without the warning that 1j × ∞ gives."""
    return np.stack([x, y], axis=-1).astype(float).view(complex)[..., 0]


def split_at_gaps(points: Array, breaks: Array | None = None) -> list[Array]:
    """The runs of `points` (vertices,) between NaNs. `breaks` marks others that start a run."""
    present = ~np.isnan(points)
    if breaks is None and present.all():
        return [points] if len(points) else []
    starts = np.roll(~present, 1) | (False if breaks is None else breaks)
    runs = np.split(points[present], np.flatnonzero(starts[present]))
    return [run for run in runs if len(run)]


def numbered(name: str, index: int, count: int) -> str:
    """The name of one of the `count` outlines that share `name`."""
    return name if count == 1 else f"{name} {index + 1}"
