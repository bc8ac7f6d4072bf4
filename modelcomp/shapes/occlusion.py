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
from modelcomp.shapes.base import MIN_VISIBLE, ShapeFit, as_normalised
from modelcomp.shapes.completion import Filling, Gaps
from modelcomp.shapes.gaussian import squared

LEVELS = (0.5, 0.9)
_BATCH_VALUES = 200_000  # complex numbers in a batch, which then works within the cache
_KEPT = 24

Batch = tuple[Array, Gaps, Array]  # the outline of each case, what is shown, and the truth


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
    """Gaps of `width` points, starting at every `stride`-th point of outlines (n, D).

    With a `template` (D,), such as the mean of the training outlines, each case is renumbered so
    that its visible points match the template best. Without one the indices are shown as they
    are, which is fair only if they are known whatever is hidden, as landmarks are.
    """

    points: Array
    width: int
    template: Array | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", as_normalised(self.points))
        size = self.points.shape[1]
        require_count("The number of hidden points", self.width, 1, size - MIN_VISIBLE)
        require_count("The stride", self.stride, 1, size)

    def score(self, fit: ShapeFit, thorough: bool = False) -> Score:
        """The errors of `fit`; if `thorough`, its nearest-point errors and coverage too."""
        count, size = self.points.shape
        fit.require_size(size)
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
        sums /= self._places.shape[1]
        sums[:2] /= squared(self._frames[1][:, 0])
        return Score(sums[0], sums[1], sums[2:].T)

    def fill_at(self, fit: ShapeFit, points: Array, places: Array) -> tuple[Filling, Array]:
        """One gap in each of `points`, from its index in `places`, under the rules of `score`.

        Returns the filling, and the case in it of each outline.
        """
        told = self.renumbered(points, places[:, None])[:, 0]
        order = np.argsort(told)
        windows = _windows(points, points.shape[1] - self.width)
        gaps = Gaps(windows[order, places[order] + self.width], told[order], self.width)
        return fit.fill_gaps(gaps), np.argsort(order)

    def renumbered(self, points: Array, places: Array) -> Array:
        """The index that a model is told for each gap that starts at `places`, (n, gaps)."""
        if self.template is None:
            return places
        size = points.shape[1]
        seen = size - self.width
        # Row s is what would be visible of the template if the gap started at its point s.
        candidates = _windows(self.template[None], seen)[0, self.width : self.width + size]
        candidates = candidates - candidates.mean(axis=1, keepdims=True)
        candidates = (candidates / np.linalg.norm(candidates, axis=1, keepdims=True)).conj().T
        candidates, points = candidates.astype(np.complex64), points.astype(np.complex64)
        pairs = zip(_windows(points, seen), places + self.width, strict=True)
        return np.array(
            [np.abs(rows[starts] @ candidates).argmax(axis=1) for rows, starts in pairs]
        )

    @cached_property
    def _places(self) -> Array:
        """Staggered between outlines, so that a stride favours no index: (n, gaps)."""
        count, size = self.points.shape
        return (np.arange(count)[:, None] + np.arange(0, size, self.stride)) % size

    @cached_property
    def _frames(self) -> tuple[Array, Array]:
        normal = generator(0, "frames").standard_normal((2, len(self.points), 1, 2)) @ [1, 1j]
        return normal[0], np.exp(normal[1].real / 2 + 3j * normal[1].imag)

    @cached_property
    def _cases(self) -> tuple[Array, Array, Array]:
        """The outline, the true place and the place told of every gap, in order of the last."""
        told = self.renumbered(self.points, self._places).ravel()
        order = np.argsort(told, kind="stable")
        return order // self._places.shape[1], self._places.ravel()[order], told[order]

    def _batches(self) -> Iterator[Batch]:
        yield from self._kept
        yield from map(self._batch, self._slices[_KEPT:])

    @cached_property
    def _slices(self) -> list[slice]:
        size, total = self.points.shape[1], len(self._cases[0])
        # A model may also hold a (width, size) matrix for each place that a batch has.
        places = 10 * _BATCH_VALUES // (self.width * size) + 1
        step = min(_BATCH_VALUES // size, places * (total // size + 1))
        return [slice(start, start + step) for start in range(0, total, step)]

    @cached_property
    def _kept(self) -> list[Batch]:
        """The batches that are kept from one model to the next: few, so that memory stays flat."""
        return [self._batch(cases) for cases in self._slices[:_KEPT]]

    @cached_property
    def _laps(self) -> Array:
        centres, scales = self._frames
        return _windows(centres + scales * self.points, self.points.shape[1])

    def _batch(self, cases: slice) -> Batch:
        outline, place, told = (values[cases] for values in self._cases)
        visible = self._laps[..., self.width :][outline, place]
        truth = self._laps[..., : self.width][outline, place]
        return outline, Gaps(visible, told, self.width), truth


def _windows(points: Array, length: int) -> Array:
    """A view whose [i, s] is `length` points of outline i from its point s, for s up to 2D."""
    return sliding_window_view(np.tile(points, 3), length, axis=1)


def _squared_nearest(truth: Array, estimate: Array) -> Array:
    """The symmetric mean squared distance from each point to the other set: (cases, h) twice."""
    # Single precision about the start of the gap, with the cases along the fast axis.
    arcs = (np.stack([truth, estimate]) - truth[:, :1]).astype(np.complex64).mT
    (x, u), (y, v) = np.ascontiguousarray(arcs.real), np.ascontiguousarray(arcs.imag)
    from_truth, from_estimate = np.zeros(len(truth)), np.full(u.shape, np.inf, np.float32)
    for point in range(len(x)):
        distances = (u - x[point]) ** 2 + (v - y[point]) ** 2
        from_truth += distances.min(axis=0)
        np.minimum(from_estimate, distances, out=from_estimate)
    return (from_truth + from_estimate.sum(axis=0)) / (2 * len(x))
