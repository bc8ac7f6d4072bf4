"""Outlines as classifiers see them: of one size and direction, and cut into parts.

Only the visible points decide the cut and the frame. Neither depends on the position, size,
rotation, direction or starting point that an outline was given in.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count
from modelcomp.shapes import geometry

SIZE, PARTS = 128, 16
SPAN = SIZE // PARTS
BATCH = 128  # outlines that are classified together
_PROBES = np.array([[0], [1e-6], [1 - 1e-6]])
_BRIDGED = 1 / 32  # a gap this short a share of the outline is as good as seen


@dataclass(frozen=True, eq=False)
class Contours:
    """points: (n, SIZE), counter-clockwise, in the given coordinates, with straight bridges over
    gaps. Part k runs from point k × SPAN to the start of the next.
    seen: (n, SIZE), whether the step from each point to the next is visible.
    """

    points: Array
    seen: Array

    @property
    def whole_parts(self) -> Array:
        """Whether all of each part is visible, (n, PARTS)."""
        return np.all(self.seen.reshape(-1, PARTS, SPAN), axis=2)

    @property
    def upright(self) -> Array:
        """The points turned so that the first harmonic is real, with visible steps of length 1."""
        centre, scale = geometry.frame(self.points)
        steps = np.abs(np.roll(self.points, -1, axis=1) - self.points)
        length = steps.mean(axis=1, where=self.seen, keepdims=True)
        return (self.points - centre) * np.exp(-1j * np.angle(scale)) / length

    def batches(self) -> list["Contours"]:
        return [self[first : first + BATCH] for first in range(0, len(self), BATCH)]

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Array | slice) -> "Contours":
        return Contours(self.points[rows], self.seen[rows])


def as_contours(points: ArrayLike, name: str | None = None) -> Contours:
    """Check and cut outlines (n, D) or (D,), complex, with NaN where they are hidden.

    Errors call an outline `name`, or else by its position.
    """
    try:
        z = np.atleast_2d(np.asarray(points))
    except ValueError:
        z = np.empty(0, object)
    if z.ndim != 2 or not np.iscomplexobj(z) or not len(z):
        raise InputError(
            "Outlines must be a complex array (outlines, points), such as `outlines.points`. "
            "`Outlines.from_polygons` makes one from polygons."
        )
    require_count("The number of points", z.shape[1], geometry.MIN_POINTS, geometry.MAX_POINTS)
    z = z.astype(complex)
    contours = Contours(np.empty((len(z), SIZE), complex), np.ones((len(z), SIZE), bool))
    plain = _is_plain(z)
    starts = np.abs(z[plain] - z[plain].mean(axis=1, keepdims=True)).argmax(axis=1)
    order = (starts[:, None] + np.arange(SIZE)) % SIZE
    contours.points[plain] = np.take_along_axis(z[plain], order, axis=1)
    for row in np.flatnonzero(~plain):
        contours.points[row], contours.seen[row] = _cut(z[row], name or str(row))
    if not (usable := contours.whole_parts.any(axis=1)).all():
        raise _too_little(name or str(usable.argmin()))
    return contours


def _is_plain(z: Array) -> Array:
    """Which outlines need only a new start: whole, of SIZE points, clearly counter-clockwise."""
    with np.errstate(invalid="ignore", over="ignore"):
        reach = np.abs(z - z[:, :1]).max(axis=1)
        return (z.shape[1] == SIZE) & (geometry.signed_area(z) > 1e-4 * reach**2)


def _too_little(name: str) -> InputError:
    return InputError(f"Outline '{name}' must show 1/{PARTS} of its length in one stretch.")


def _cut(z: Array, name: str) -> tuple[Array, Array]:
    size, visible = len(z), ~np.isnan(z)
    if np.isinf(z[visible]).any():
        raise InputError(f"Outline '{name}' has an infinite coordinate.")
    if visible.sum() < 3:
        raise _too_little(name)
    if geometry.counter_clockwise(shown := z[visible], name) is not shown:
        z, visible = geometry.reverse(z), geometry.reverse(visible)
    at, shown = np.flatnonzero(visible), z[visible]
    at, shown = np.append(at, at[0] + size), np.append(shown, shown[0])
    steps = np.diff(at)
    hidden = steps > max(1, _BRIDGED * size)
    if hidden.any():
        # Parts are centred in what the widest gap leaves, so that a mirror image has the same.
        gap = np.lexsort((np.abs(np.diff(shown)), steps))[-1]
        start = at[gap + 1] + (size - steps[gap]) % (size / PARTS) / 2
    else:
        start = at[np.abs(shown - shown[:-1].mean()).argmax()]
    # Each point, and just inside either end of the step that follows it.
    places = (start - at[0] + (np.arange(SIZE) + _PROBES) * size / SIZE) % size + at[0]
    under = np.searchsorted(at[:-1], places[1:], side="right") - 1
    return np.interp(places[0], at, shown), ~hidden[under].any(axis=0)
