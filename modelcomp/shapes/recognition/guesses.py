"""A traced outline with gaps of unknown length, as evenly spaced outlines with hidden points."""

from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.shapes.mending.broken import Broken
from modelcomp.shapes.outlines import Outlines

_DETOURS = (1, 1.4, 2, 3, 5)  # the length of a missing stretch, in chords across its gap
_POINTS = 512


def guesses(curve: Any, name: str = "outline") -> Array:
    """One row for each guess at how much is missing, or a single row if nothing is.

    `curve` is a polyline, (points, 2) or complex, with NaN at its gaps; or a list of pieces. Its
    two ends make a gap too, unless they are about as close as its other points.
    """
    broken = Broken.of(curve, name, jumps=False)
    vertices = np.concatenate(broken.pieces)
    if not broken.gaps:
        return Outlines.from_polygons([vertices], [name]).original
    vertices = np.append(vertices, vertices[0])
    steps = np.abs(np.diff(vertices))
    gap = np.zeros(len(steps), bool)
    gap[np.cumsum([len(piece) for piece in broken.pieces])[broken.gaps] - 1] = True
    # At least a third of the outline is taken to be there.
    most = max(1, 2 * steps[~gap].sum() / steps[gap].sum())
    rows = []
    for detour in np.unique(np.minimum(_DETOURS, most)):
        along = np.append(0, np.cumsum(np.where(gap, detour * steps, steps)))
        places = along[-1] * np.arange(_POINTS) / _POINTS
        hidden = gap[np.searchsorted(along, places, side="right") - 1]
        rows.append(np.where(hidden, np.nan, np.interp(places, along, vertices)))
    return np.array(rows)
