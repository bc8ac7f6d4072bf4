"""Closed outlines as complex vectors: resampling, direction, starting point and frame."""

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError

MIN_POINTS, MAX_POINTS = 8, 1024
_TIE = 1e-6  # relative; above the rounding of coordinates that were stored in single precision


def circle(size: int) -> Array:
    """exp(2πik / size): the unit circle that outlines are normalised to."""
    return np.exp(2j * np.pi * np.arange(size) / size)


def frequencies(size: int) -> Array:
    """The signed frequencies that normalising leaves free, all but 0 and 1: (size − 2,)."""
    return np.fft.fftfreq(size, 1 / size)[2:].round()


def to_coefficients(points: Array) -> Array:
    """Orthonormal coordinates of normalised outlines, (..., D) to (..., D − 2).

    Every density of outlines is a density of the real and imaginary parts of these.
    """
    return np.fft.fft(points, norm="ortho")[..., 2:]


def from_coefficients(coefficients: Array) -> Array:
    """The normalised outlines with these coordinates, (..., D − 2) to (..., D)."""
    padded = np.pad(coefficients, [(0, 0)] * (coefficients.ndim - 1) + [(2, 0)])
    return np.fft.ifft(padded, norm="ortho") + circle(padded.shape[-1])


def frame(points: Array) -> tuple[Array, Array]:
    """The centre and the complex scale (size and rotation) of outlines (..., D), each (..., 1)."""
    centre = points.mean(axis=-1, keepdims=True)
    size = points.shape[-1]
    return centre, ((points - centre) @ circle(size).conj())[..., None] / size


def normalise(points: Array) -> Array:
    """Move, turn and resize outlines (..., D) to mean 0 and first Fourier coefficient 1."""
    centre, scale = frame(points)
    return (points - centre) / scale


def signed_area(points: Array) -> Array:
    """The area inside closed polygons (..., vertices); negative if they run clockwise."""
    z = points - points[..., :1]
    return (z[..., :-1].conj() * z[..., 1:]).imag.sum(axis=-1) / 2


def reverse(points: Array) -> Array:
    """The same outlines (..., D) run the other way round, from the same first point."""
    return np.roll(points[..., ::-1], 1, axis=-1)


def arc_lengths(curve: Array) -> Array:
    """The distance along an open curve (vertices,) from its first vertex to each."""
    return np.concatenate([[0.0], np.cumsum(np.abs(np.diff(curve)))])


def resample(polygon: Array, size: int, starts: Array | int = 0) -> Array:
    """`size` points at equal steps round a closed polygon (vertices,), from the vertex `starts`.

    An array of `starts` gives one outline for each: (..., size).
    """
    closed = np.append(polygon, polygon[0])
    along = arc_lengths(closed)
    places = along[starts][..., None] + along[-1] * np.arange(size) / size
    return np.interp(places % along[-1], along, closed)


def resample_canonically(polygon: Array, size: int) -> Array:
    """As `resample`, from the point that lies farthest from the centroid of the boundary."""
    following = np.roll(polygon, -1)
    lengths = np.abs(following - polygon)
    reach = np.abs(polygon - lengths @ (polygon + following) / (2 * lengths.sum()))
    tied = np.flatnonzero(reach >= reach.max() * (1 - _TIE))
    if len(tied) > 1:
        # A mirror-symmetric shape has two farthest points, which give different outlines. An
        # irregular weighting of the normalised outline tells them apart in any frame. Starts
        # that still tie give the same outline.
        weights = np.exp(1j * np.arange(size) ** 2.0)
        batches = np.array_split(tied, len(tied) // 4096 + 1)
        scores = [(normalise(resample(polygon, size, batch)) @ weights).real for batch in batches]
        tied = tied[[np.concatenate(scores).argmax()]]
    return resample(polygon, size, tied[0])


def as_complex(polygon: object, name: str) -> Array:
    """Coordinates given as (vertices, 2) reals or (vertices,) complex numbers, as the latter."""
    try:
        values = np.asarray(polygon)
        values = values.astype(complex if np.iscomplexobj(values) else float)
    except (TypeError, ValueError):
        raise InputError(f"Outline '{name}' is not an array of numbers.") from None
    if not np.isfinite(values).all():
        raise InputError(f"Outline '{name}' has a missing or infinite coordinate.")
    if np.iscomplexobj(values) and values.ndim == 1:
        return values
    if not np.iscomplexobj(values) and values.ndim == 2 and values.shape[1] == 2:
        return values[:, 0] + 1j * values[:, 1]
    raise InputError(f"Outline '{name}' must have the shape (points, 2), not {values.shape}.")


def counter_clockwise(polygon: Array, name: str) -> Array:
    """A polygon (vertices,) with its inside on the left. One that has no inside is refused."""
    if np.count_nonzero(polygon != np.roll(polygon, 1)) < 3:
        raise InputError(f"Outline '{name}' has fewer than 3 distinct points.")
    centred = polygon - polygon.mean()
    centred /= np.abs(centred).max()
    area = signed_area(centred)
    if abs(area) < _TIE:
        straight = abs(centred @ centred) > (1 - _TIE) * np.vdot(centred, centred).real
        cause = "its points lie on a line" if straight else "it crosses or retraces itself"
        raise InputError(f"Outline '{name}' encloses no area: {cause}.")
    return polygon if area > 0 else reverse(polygon)


def require_frames(points: Array, names: Array | None = None) -> None:
    """Refuse outlines (n, D) that cannot be normalised, for want of a first harmonic."""
    centre, scale = frame(points)
    lacking = np.abs(scale[:, 0]) <= _TIE * np.abs(points - centre).max(axis=1)
    if lacking.any():
        name = lacking.argmax() if names is None else names[lacking.argmax()]
        raise InputError(f"Outline '{name}' does not go once round an area.")
