"""A gap in its own frame, and the arc that fills it as a short sine series.

The frame puts the middle of the chord at 0, the chord along the real axis, and the length of the
missing arc at 1. Every complex number that describes a gap is arranged so that the mirror image
of the outline has its conjugate. Mirroring is then free, in training and in prediction.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from modelcomp.core.arrays import Array

TERMS = 16


@lru_cache(maxsize=256)
def sines(width: int) -> Array:
    """(TERMS, width): an arc's coefficients times this are its points' offsets from the chord.

    Term k is (−i)ᵏ sin(πkt) / 4 at t = 1 / (width + 1), 2 / (width + 1), …, and zero if k > width.
    """
    k = np.arange(1, TERMS + 1)[:, None]
    waves = np.sin(np.pi * k * np.arange(1, width + 1) / (width + 1))
    return ((-1j) ** k * waves * (k <= width) / 4).astype("c8")


def to_arcs(offsets: Array) -> Array:
    """The coefficients, (..., TERMS), of offsets from the chord, (..., width)."""
    width = offsets.shape[-1]
    return offsets @ (sines(width).conj().T * (32 / (width + 1)))


def chord_points(visible: Array, width: int) -> Array:
    """`width` equal steps from the last visible point to the first: (..., V) to (..., width)."""
    before, after = visible[..., -1:], visible[..., :1]
    along = np.arange(1, width + 1, dtype=visible.real.dtype) / (width + 1)
    return before + (after - before) * along


def unit(visible: Array, width: int) -> Array:
    """The frame's unit, (cases, 1): along the chord, and as long as width + 1 average steps."""
    spacing = np.abs(np.diff(visible)).mean(axis=-1, keepdims=True)
    return np.exp(1j * np.angle(visible[:, :1] - visible[:, -1:])) * spacing * (width + 1)


def in_frame(visible: Array, scale: Array) -> Array:
    """Visible points, (cases, V), in the frame whose unit is `scale`, in single precision."""
    centred = visible - (visible[:, :1] + visible[:, -1:]) / 2
    centred *= 1 / scale
    return centred.astype("c8", copy=False)


def fold(first: Array, second: Array) -> Array:
    """Join two sets of numbers that mirroring conjugates and swaps into one that it conjugates."""
    return np.concatenate([first + second, 1j * (first - second)], axis=-1) * 0.5**0.5


@dataclass(frozen=True, eq=False)
class Cuts:
    """Gaps cut from whole outlines, each in its frame.

    visible: (cases, D − width). arcs: (cases, TERMS), the truth. owners: (cases,), the outline.
    """

    visible: Array
    arcs: Array
    owners: Array

    @classmethod
    def of(cls, points: Array, width: int, places: Array) -> "Cuts":
        """Gaps of outlines (n, D). Place p ends just before point p % D of outline p // D."""
        size = points.shape[1]
        owners, starts = np.divmod(places, size)
        rolled = sliding_window_view(np.tile(points.astype("c8"), 2), size, axis=1)[owners, starts]
        visible, hidden = rolled[:, :-width], rolled[:, -width:]
        scale = unit(visible, width)
        arcs = to_arcs((hidden - chord_points(visible, width)) / scale)
        return cls(in_frame(visible, scale), arcs, owners)
