"""Scoring completions: hide a run of points at every place of every test outline.

A model is shown only what could be known if those points were really missing. Each outline is
put in an arbitrary frame. Its indices are renumbered too, because the canonical starting point
is found from the whole outline: to say "point 0 is hidden" would be to say "the farthest tip is
in the gap".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import InputError, require_count
from modelcomp.shapes.base import MIN_VISIBLE, ShapeFit
from modelcomp.shapes.completion import Filling, Gaps
from modelcomp.shapes.gaussian import squared

LEVELS = (0.5, 0.9)
_BATCH_VALUES = 3_000_000  # complex numbers that a batch holds


def gap_width(fraction: float, size: int) -> int:
    """How many of `size` points a hidden `fraction` is: at least one."""
    number = isinstance(fraction, int | float) and 0 < fraction < 1
    if not (number and round(fraction * size) <= size - MIN_VISIBLE):
        raise InputError(
            f"The hidden fraction must be above 0 and leave {MIN_VISIBLE} of the {size} points "
            f"visible, as 0.1 does; {fraction!r} does not."
        )
    return max(round(fraction * size), 1)


@dataclass(frozen=True, eq=False)
class Score:
    """Means over the hidden points of each test outline, in the units of normalised outlines.

    squared_error: (n,) the squared distance between each point and its estimate.
    squared_nearest: (n,) the squared distance to the nearest point of the other arc, both ways.
    covered: (n, LEVELS) the share of true points in their regions; NaN if there are no regions.
    The last two are NaN unless they were asked for.
    """

    squared_error: Array
    squared_nearest: Array
    covered: Array

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.squared_error.mean()))

    @property
    def rms_se(self) -> float:
        """The standard error of `rms`. Gaps overlap, so the outline is the unit."""
        count = len(self.squared_error)
        if count < 2 or not self.rms:
            return np.nan if count < 2 else 0.0
        return float(self.squared_error.std(ddof=1) / np.sqrt(count) / (2 * self.rms))

    @property
    def nearest_rms(self) -> float:
        return float(np.sqrt(self.squared_nearest.mean()))

    @property
    def coverage(self) -> Array:
        return self.covered.mean(axis=0)


@dataclass(frozen=True, eq=False)
class Occlusion:
    """Gaps of `width` points, starting at every `stride`-th point of normalised outlines (n, D).

    With a `template` (D,), such as the mean of the training outlines, each case is renumbered so
    that its visible points match the template best. Without one the indices are shown as they
    are, which is fair only if they are known whatever is hidden, as landmarks are.
    """

    points: Array
    width: int
    template: Array | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        size = self.points.shape[1]
        require_count("The number of hidden points", self.width, 1, size - MIN_VISIBLE)
        require_count("The stride", self.stride, 1, size)

    def score(self, fit: ShapeFit, thorough: bool = False) -> Score:
        """The errors of `fit`; if `thorough`, its nearest-point errors and coverage too."""
        count = len(self.points)
        sums = np.zeros((2 + len(LEVELS), count))
        for outline, gaps, truth in self._batches():
            filling = fit.fill_gaps(gaps)
            if filling.mean.shape != truth.shape or not np.isfinite(filling.mean).all():
                raise InputError("The model must give one finite estimate for each hidden point.")
            errors = (truth - filling.mean).view(float)
            rows = [np.einsum("ij,ij->i", errors, errors) / self.width]
            if thorough:
                rows.append(_squared_nearest(truth, filling.mean))
                inside = [filling.covers(truth, level) for level in LEVELS]
                rows += [hits.mean(axis=1) for hits in inside if hits is not None]
            sums[: len(rows)] += [np.bincount(outline, row, count) for row in rows]
            sums[len(rows) :] = np.nan
        sums /= len(self._places)
        sums[:2] /= squared(self._frames[1][:, 0])
        return Score(sums[0], sums[1], sums[2:].T)

    def fill_at(self, fit: ShapeFit, points: Array, places: Array) -> tuple[Filling, Array]:
        """One gap in each of `points`, from its index in `places`, under the rules of `score`.

        Returns the filling, and the case in it of each outline.
        """
        told = self.renumbered(points, np.arange(points.shape[1]))[np.arange(len(points)), places]
        order = np.argsort(told)
        windows = _windows(points, points.shape[1] - self.width)
        gaps = Gaps(windows[order, places[order] + self.width], told[order], self.width)
        return fit.fill_gaps(gaps), np.argsort(order)

    def renumbered(self, points: Array, places: Array) -> Array:
        """The index that a model is told for the first hidden point: (n, places)."""
        if self.template is None:
            return np.broadcast_to(places, (len(points), len(places)))
        size = points.shape[1]
        seen = size - self.width
        # Row s is what would be visible of the template if the gap started at its point s.
        candidates = _windows(self.template[None], seen)[0, self.width : self.width + size]
        candidates = candidates - candidates.mean(axis=1, keepdims=True)
        candidates = (candidates / np.linalg.norm(candidates, axis=1, keepdims=True)).conj().T
        windows = _windows(points, seen)
        return np.array(
            [squared(rows[places + self.width] @ candidates).argmax(axis=1) for rows in windows]
        )

    @property
    def _places(self) -> Array:
        return np.arange(0, self.points.shape[1], self.stride)

    @cached_property
    def _frames(self) -> tuple[Array, Array]:
        normal = generator(0, "frames").standard_normal((2, len(self.points), 1, 2)) @ [1, 1j]
        return normal[0], np.exp(normal[1].real / 2 + 3j * normal[1].imag)

    @cached_property
    def _cases(self) -> tuple[Array, Array, Array]:
        """The outline, the true place and the place told of every gap, in order of the last."""
        told = self.renumbered(self.points, self._places).ravel()
        order = np.argsort(told, kind="stable")
        outline, place = np.divmod(order, len(self._places))
        return outline, place * self.stride, told[order]

    def _batches(self) -> Iterator[tuple[Array, Gaps, Array]]:
        total, step = len(self._cases[0]), _BATCH_VALUES // self.points.shape[1]
        # Memory stays flat: only the first batch is kept from one model to the next.
        yield self._first_batch
        for start in range(step, total, step):
            yield self._batch(slice(start, start + step))

    @cached_property
    def _first_batch(self) -> tuple[Array, Gaps, Array]:
        return self._batch(slice(_BATCH_VALUES // self.points.shape[1]))

    @cached_property
    def _laps(self) -> Array:
        centres, scales = self._frames
        return _windows(centres + scales * self.points, self.points.shape[1])

    def _batch(self, cases: slice) -> tuple[Array, Gaps, Array]:
        outline, place, told = (values[cases] for values in self._cases)
        visible = self._laps[..., self.width :][outline, place]
        truth = self._laps[..., : self.width][outline, place]
        return outline, Gaps(visible, told, self.width), truth


def _windows(points: Array, length: int) -> Array:
    """A view whose [i, s] is `length` points of outline i from its point s, for s up to 2D."""
    return sliding_window_view(np.tile(points, 3), length, axis=1)


def _squared_nearest(truth: Array, estimate: Array) -> Array:
    """The symmetric mean squared distance from each point to the other set: (cases, h) twice."""
    result = np.empty(len(truth))
    # Single precision about the start of the gap, in blocks that stay in the cache.
    for start in range(0, len(truth), 2048):
        cases = slice(start, start + 2048)
        (x, y), (u, v) = (
            np.array([offsets.real, offsets.imag], np.float32, order="C")
            for offsets in ((arc[cases] - truth[cases, :1]).T for arc in (truth, estimate))
        )
        from_truth, from_estimate = np.zeros(x.shape[1]), np.full(u.shape, np.inf, np.float32)
        for point in range(len(x)):
            distances = (u - x[point]) ** 2 + (v - y[point]) ** 2
            from_truth += distances.min(axis=0)
            np.minimum(from_estimate, distances, out=from_estimate)
        result[cases] = (from_truth + from_estimate.sum(axis=0)) / (2 * len(x))
    return result
