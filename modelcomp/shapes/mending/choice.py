"""From many plausible arcs to the one that is reported."""

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.shapes.learned.crossing import cross
from modelcomp.shapes.mending.views import ARC_POINTS

_ORDERS = np.arange(1, 9)
_WAVES = np.sin(np.pi * np.outer(_ORDERS, np.arange(1, ARC_POINTS + 1)) / (ARC_POINTS + 1))
# Without this cost of bending, the arc would zigzag in order to be near every draw.
_BENDING = np.diag(6e-5 * ARC_POINTS * _ORDERS**4.0)
_ROUNDS = 3


def nearest_to_all(mean: Array, draws: Array, stiffness: float) -> Array:
    """A smooth change to `mean`, (points,), that lowers its nearest-point error to `draws`.

    The mean of arcs is shorter and flatter than any of them; this restores some of their reach.
    """
    arc, count = mean, len(draws)
    x, y = draws.real.ravel(), draws.imag.ravel()
    columns = np.array([x, y, np.ones_like(x), x * x + y * y], "f4")
    for _ in range(_ROUNDS):
        rows = np.array([-2 * arc.real, -2 * arc.imag, abs(arc) ** 2, np.ones(len(arc))], "f4")
        # Each point is pulled by its nearest in every draw, and by those whose nearest it is.
        nearest = (rows.T @ columns).reshape(len(arc), count, -1).argmin(axis=2)
        claimed = (columns.T @ rows).argmin(axis=1)
        pull = draws[np.arange(count), nearest].sum(axis=1)
        np.add.at(pull, claimed, draws.ravel())
        weights = 1 + np.bincount(claimed, minlength=len(arc)) / count
        normal = _WAVES * weights @ _WAVES.T + stiffness * _BENDING
        arc = mean + np.linalg.solve(normal, _WAVES @ (pull / count - weights * mean)) @ _WAVES
    return arc


def with_ends(arcs: Array, visible: Array) -> Array:
    """Arcs (..., points) as paths from the last visible point to the first."""
    ends = np.broadcast_to(visible[[-1, 0]], (*arcs.shape[:-1], 2))
    return np.concatenate([ends[..., :1], arcs, ends[..., 1:]], axis=-1)


def clear(arcs: Array, visible: Array) -> Array:
    """Whether arcs (..., points) cross neither themselves nor the `visible` curve."""
    paths = with_ends(arcs, visible)
    return ~(cross(paths, paths) | cross(paths, visible))


def choose(mean: Array, draws: Array, visible: Array) -> tuple[Array, bool]:
    """The arc to report, and whether it crosses nothing.

    It is `nearest_to_all`, or the nearest clear one, unless that is farther off than most draws.
    """
    # A smooth outline gets a smooth arc.
    steps = np.diff(visible)
    stiffness = 1 / (np.var(np.angle(steps[1:] * steps[:-1].conj())) + 1e-3)
    arc = nearest_to_all(mean, draws, stiffness)
    if clear(arc, visible):
        return arc, True
    if not len(possible := draws[clear(draws, visible)]):
        return arc, False
    centre = possible.mean(axis=0)
    options = np.vstack([nearest_to_all(centre, possible, stiffness), centre, mean, possible])
    options = options[clear(options, visible)]
    distances = np.linalg.norm(options - arc, axis=1)
    if distances.min() > np.median(np.linalg.norm(draws - arc, axis=1)):
        return arc, False
    return options[distances.argmin()], True
