"""An outline as a walk: each step as a turn and a stretch, and what the walker knows before it.

The first step sets the frame and the last is forced, which leaves D − 2 complex numbers: as many
as a normalised outline has.
"""

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.shapes.gaussian import squared
from modelcomp.shapes.learned.crossing import flow

_BACK = np.array([0, 1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 64])  # steps behind the walker
# Places that feel for the path so far, in steps ahead and to the left.
_FEELERS = np.outer(np.exp(1j * np.array([-1.5, -0.6, 0.6, 1.5])), [1, 2.5, 6]).ravel()
TINY = 1e-9  # stands for a step of no length


def _last_and_pace(path: Array) -> tuple[Array, Array]:
    """The direction of the last step, and the length of the longest so far: each (n, 1)."""
    steps = np.diff(path)
    pace = np.sqrt(squared(steps).max(axis=1, keepdims=True)) + TINY
    return np.exp(1j * np.angle(steps[:, -1:])), pace


def to_move(path: Array, following: Array) -> tuple[Array, Array]:
    """The move from paths (n, k) to the points `following` (n,), and the log of its Jacobian.

    A move, (n, 2), is the logarithm of the step's length over the pace, and artanh(turn / π).
    """
    heading, pace = _last_and_pace(path)
    step = (following - path[:, -1]) * heading[:, 0].conj()
    length, turn = np.abs(step) + TINY, np.angle(step) / np.pi * (1 - TINY)
    move = np.column_stack([np.log(length / pace[:, 0]), np.arctanh(turn)])
    return move, -np.log(np.pi * (1 - turn**2) * length**2)


def from_move(path: Array, move: Array) -> Array:
    """The points that follow, (n,): the inverse of `to_move`."""
    heading, pace = _last_and_pace(path)
    step = np.exp(move[:, 0] + 1j * np.pi * np.tanh(move[:, 1]))
    return path[:, -1] + (heading * pace)[:, 0] * step


def senses(path: Array, size: int) -> Array:
    """What walkers know after `path`, (n, k), of an outline of `size` points: (n, inputs)."""
    heading, pace = _last_and_pace(path)
    local = ((path - path[:, -1:]) * (heading.conj() / pace)).astype("c8")
    count, steps = path.shape[1], np.diff(local)
    left = size - count + 1
    course = -np.diff(local[:, np.maximum(count - 1 - _BACK, 0)]) / np.diff(_BACK)
    turns = np.angle(steps[:, 1:] * steps[:, :-1].conj())
    recent = np.hstack([np.zeros((len(path), 3), "f4"), turns[:, -3:]])[:, -3:]
    shortfall = 1 - np.abs(steps[:, np.maximum(count - 2 - np.arange(3), 0)])
    home = local[:, :1]
    way, need = np.exp(1j * np.angle(home)), np.minimum(np.abs(home) / left, 1.2)
    winding = turns.sum(axis=1, keepdims=True) / np.pi
    near = 1 / left
    vectors = [
        course[:, 1:],
        flow(local[:, :-2], _FEELERS, 0.6 * np.abs(_FEELERS)) / np.abs(_FEELERS),
        way * np.hstack([need**0, 2 * need, 2 * need**4, 4 * need * near**0.5, 4 * need * near]),
        steps[:, :1] * [1, 3 * near**0.5],
        local.mean(axis=1, keepdims=True) * (4 / count),
    ]
    scalars = [
        np.arcsinh(10 * recent) / 2,
        np.log(shortfall.clip(0) + 1e-4) / 3 + 1.5,
        (winding - 2 * count / size).clip(-4, 4),
        (local[:, :-1].conj() * steps).imag.sum(axis=1, keepdims=True) * (10 / count / size),
        2 * need,
        np.log(np.abs(1 - need) + 0.002) / 2,
        np.broadcast_to([2 * count / size - 1, 3 * near**0.5, 3 * near, 4 / count], (len(path), 4)),
    ]
    return np.hstack([np.hstack(vectors, dtype="c8").view("f4"), *scalars], dtype="f4")
