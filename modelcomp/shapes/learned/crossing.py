"""An outline does not cross itself: the exact test, and a smooth cue for networks."""

import numpy as np

from modelcomp.core.arrays import Array

_PAIRS = 2**17  # of segments at a time


def _parts(paths: Array, others: Array) -> Array:
    """[..., i, j]: whether the line of step i of `paths` parts the ends of step j of `others`."""
    origin = paths[..., :1]
    z, w = paths - origin, others - origin
    steps = np.diff(z)
    lines = np.stack([-steps.imag, steps.real, (steps * z[..., :-1].conj()).imag], axis=-1)
    # How far each point lies to the left of each step, times that step's length.
    offsets = lines @ np.stack([w.real, w.imag, np.ones(w.shape)], axis=-2)
    touch = 1e-12 * np.abs(z).max(axis=-1)[..., None, None] ** 2
    left, right = offsets > touch, offsets < -touch
    return (left[..., 1:] & right[..., :-1]) | (right[..., 1:] & left[..., :-1])


def cross(paths: Array, others: Array) -> Array:
    """Whether open paths, (..., points), pass through `others`. To touch is not to cross."""
    parted = _parts(paths, others)
    converse = parted if others is paths else _parts(others, paths)
    return np.asarray((parted & converse.mT).any(axis=(-2, -1)))


def crosses_itself(polygons: Array) -> Array:
    """Whether any two sides of each closed polygon, (n, vertices), pass through each other."""
    closed = np.hstack([polygons, polygons[:, :1]])
    chunks = np.array_split(closed, closed.size * closed.shape[1] // _PAIRS + 1)
    return np.concatenate([cross(chunk, chunk) for chunk in chunks])


def flow(paths: Array, sensors: Array, radius: Array | float) -> Array:
    """Σ step / (1 + (its distance from the sensor / radius)⁴) over open paths, (n, points).

    sensors: (s,) complex. Returns (n, s), in single precision.
    """
    steps = np.diff(paths)
    middles = paths[:, :-1] + steps / 2
    x, y = middles.real, middles.imag
    rows = np.array([-2 * sensors.real, -2 * sensors.imag, abs(sensors) ** 2, abs(sensors) ** 0])
    columns = np.stack([x, y, np.ones_like(x), x * x + y * y], axis=1)
    nearness = (rows / radius**2).T.astype("f4") @ columns
    nearness *= nearness
    nearness += 1
    np.reciprocal(nearness, out=nearness)
    return (nearness @ steps[..., None].view("f4")).view("c8")[..., 0]
