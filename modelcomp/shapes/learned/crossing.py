"""An outline does not cross itself: the exact test, and a smooth cue for networks."""

import numpy as np

from modelcomp.core.arrays import Array

_PAIRS = 2**17  # of segments at a time


def crosses_itself(polygons: Array) -> Array:
    """Whether any two sides of each closed polygon, (n, vertices), pass through each other."""
    results = []
    for chunk in np.array_split(polygons, polygons.size * polygons.shape[1] // _PAIRS + 1):
        z = np.hstack([chunk, chunk[:, :1]]) - chunk[:, :1]
        sides = np.diff(z)
        lines = np.stack([-sides.imag, sides.real, (sides * z[:, :-1].conj()).imag], axis=-1)
        # offsets[i, j] is how far vertex j lies to the left of side i, times that side's length.
        offsets = lines @ np.stack([z.real, z.imag, np.ones(z.shape)], axis=1)
        touch = 1e-12 * np.abs(z).max(axis=1)[:, None, None] ** 2
        left, right = offsets > touch, offsets < -touch
        parted = (left[..., 1:] & right[..., :-1]) | (right[..., 1:] & left[..., :-1])
        results.append((parted & parted.mT).any(axis=(1, 2)))
    return np.concatenate(results)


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
