"""A broken outline as its owner gives it: where the gaps are, and which way round it runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.shapes import geometry
from modelcomp.shapes.base import MIN_VISIBLE
from modelcomp.shapes.learned.crossing import cross

MAX_PIECES = 100
_EXTENTS = (1e-100, 1e100)  # so that an area is an ordinary number
# In usual steps: ends this near have met; among even steps, one this long is a gap.
_MEETING, _JUMP = 1.1, 3.0
_EVEN = 2.0  # the most that the 90th percentile of even steps is of the 10th


@dataclass(frozen=True, eq=False)
class Broken:
    """`pieces` are complex, in order round the outline. `gaps` lists those that a gap follows.

    `step` is the median distance between points. `notes` says what was assumed.
    """

    name: str
    pieces: list[Array]
    gaps: list[int]
    clockwise: bool
    step: float
    notes: tuple[str, ...]

    @classmethod
    def of(cls, curve: Any, name: str = "outline", jumps: bool = True) -> "Broken":
        """From one polyline, (points, 2) or complex, with NaN at its gaps; or a list of pieces.

        With `jumps`, a step far longer than the rest of an evenly spaced curve is a gap too.
        """
        pieces, notes = _pieces(curve, name), []
        points = np.concatenate(pieces)
        repeats = len(points) > 1 and points[0] == points[-1]
        _require_usable(points, name, 3 if repeats else MIN_VISIBLE)
        steps = np.abs(np.concatenate([np.diff(piece) for piece in pieces]))
        if not steps.any():
            raise InputError(f"Outline '{name}' is only separate points, with no piece of curve.")
        short, step, usual = np.percentile(steps[steps > 0], [10, 50, 90])
        if jumps and not repeats and usual < _EVEN * short:
            cut = [np.split(p, np.flatnonzero(abs(np.diff(p)) > _JUMP * usual) + 1) for p in pieces]
            if found := sum(map(len, cut)) - len(pieces):
                notes.append(f"long steps taken as gaps: {found}")
            pieces = [part for parts in cut for part in parts]
        if len(pieces) > MAX_PIECES:
            raise InputError(f"Outline '{name}' is in more than {MAX_PIECES} pieces.")
        # The chords of a true outline may cross too, but then no other order encloses more.
        untangled = _untangle(pieces)
        if abs(geometry.signed_area(np.concatenate(untangled))) > abs(geometry.signed_area(points)):
            notes.append("pieces put in order")
            pieces, points = untangled, np.concatenate(untangled)
        clockwise = geometry.counter_clockwise(points, name) is not points
        gaps = np.flatnonzero(np.abs(np.subtract(*_ends(pieces))) > _MEETING * usual).tolist()
        if not gaps:
            notes.append("already closed, and returned as it is")
            if jumps and not repeats and steps.max() > _JUMP * usual:
                notes.append("if its longest step is a gap, mark that with a blank line or NaN")
        return cls(name, pieces, gaps, clockwise, step, tuple(notes))

    def around(self, gap: int) -> Array:
        """From the far end of one gap round to its near end, with chords across the others."""
        return self.mirror(np.concatenate(self.pieces[gap + 1 :] + self.pieces[: gap + 1]))

    def mirror(self, points: Array) -> Array:
        """To the plane in which the outline runs counter-clockwise, or back."""
        return points.conj() if self.clockwise else points


def _pieces(curve: Any, name: str) -> list[Array]:
    try:
        first = np.asarray(curve[0]) if isinstance(curve, list | tuple) and curve else None
        several = first is not None and first.ndim == (1 if np.iscomplexobj(first) else 2)
        parts = [np.asarray(part) for part in (curve if several else [curve])]
        parts = [part.astype(complex if np.iscomplexobj(part) else float) for part in parts]
    except (TypeError, ValueError):
        raise InputError(f"Outline '{name}' is not an array of numbers.") from None
    pieces = []
    for part in filter(np.size, parts):
        points = geometry.as_complex(np.where(np.isnan(part), 0, part), name)
        absent = np.isnan(part).any(axis=tuple(range(1, part.ndim)))
        pieces += np.split(points[~absent], np.flatnonzero(np.roll(absent, 1)[~absent]))
    return [piece for piece in pieces if len(piece)] or [np.empty(0, complex)]


def _require_usable(points: Array, name: str, least: int) -> None:
    distinct = len(np.unique(points))
    if distinct == 1 and len(points) >= least:
        raise InputError(f"Outline '{name}' has no extent: all its points are the same.")
    if distinct < least:
        raise InputError(f"Outline '{name}' has too few points: {distinct}, and it needs {least}.")
    if not _EXTENTS[0] < np.abs(points / 2 - points[0] / 2).max() < _EXTENTS[1]:
        raise InputError(f"Outline '{name}' has no usable extent: rescale its coordinates.")


def _ends(pieces: list[Array]) -> tuple[Array, Array]:
    """The last point of each piece, and the first point of the next."""
    return np.array([p[-1] for p in pieces]), np.array([p[0] for p in [*pieces[1:], pieces[0]]])


def _untangle(pieces: list[Array]) -> list[Array]:
    """Pieces drawn out of order, or backwards, have chords that cross. Undo each such crossing.

    Every step shortens the chords, so this ends.
    """
    while len(pieces) > 1:
        chords = np.column_stack(_ends(pieces))
        crossed = np.argwhere(cross(chords[:, None], chords))
        if not len(crossed):
            break
        i, j = crossed[0] + 1
        pieces = [*pieces[:i], *(piece[::-1] for piece in pieces[i:j][::-1]), *pieces[j:]]
    return pieces
