"""From many rows to the triangle R of [columns | y], which is all that the evidence needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from modelcomp.core.arrays import Array
from modelcomp.core.spectrum import triangle
from modelcomp.regression.bases import Polynomial
from modelcomp.regression.basis import Basis
from modelcomp.regression.observations import Observations

_ORDER = 12
_POINTS = chebyshev.chebpts1(_ORDER)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, _ORDER - 1))


@dataclass(frozen=True)
class _Condensed:
    """One input's rows, reduced piece by piece so that any smooth basis costs O(pieces).

    On a short piece of x a smooth column equals its polynomial through 12 Chebyshev `points`.
    One QR of those polynomials then gives the `operator` (pieces, 12, 12) from a column's values
    at the points to rows that stand in for the piece's data.
    """

    points: Array
    operator: Array
    targets: Array
    residual: float

    def triangle(self, columns: Array) -> Array:
        rows, size = columns.shape
        block = np.zeros((rows + 1, size + 1), order="F")
        block[:-1, :-1] = (self.operator @ columns.reshape(-1, _ORDER, size)).reshape(rows, size)
        block[:-1, -1], block[-1, -1] = self.targets, self.residual
        return triangle([block])


@dataclass(frozen=True)
class Reducer:
    """Makes the triangles of one output's data, each row divided by its error bar."""

    data: Observations
    shared: dict[Any, Any] = field(default_factory=dict)  # other work that models have in common
    _condensed: dict[int, _Condensed] = field(default_factory=dict)

    @cached_property
    def gaps(self) -> Array:
        """The steps between the distinct values of the first input."""
        return np.diff(np.unique(self.data.x[:, 0]))

    def triangles(self, bases: Sequence[Basis]) -> list[Array]:
        """One triangle for each basis. Polynomials are leading blocks of the highest degree's."""
        domain = self.data.domain
        nested = [basis for basis in bases if type(basis) is Polynomial]
        largest = max(nested, key=lambda basis: basis.degree, default=None)
        built = [basis for basis in bases if type(basis) is not Polynomial]
        built += [] if largest is None else [largest]
        made = self._reduce(built)
        separate = iter(made)
        return [
            _leading(made[-1], basis.column_count(domain))
            if type(basis) is Polynomial
            else next(separate)
            for basis in bases
        ]

    def _reduce(self, bases: list[Basis]) -> list[Array]:
        data, domain = self.data, self.data.domain
        pieces = [math.inf] * len(bases)
        if data.x.shape[1] == 1 and len(data) >= 2048:
            pieces = [basis.detail(domain) for basis in bases]
        smooth = [count * 64 <= len(data) and count <= 2**15 for count in pieces]
        widths = [basis.column_count(domain) for basis in bases]
        # Condensing costs about as much as a design of 20 columns.
        if not self._condensed and sum(w for w, s in zip(widths, smooth, strict=True) if s) < 20:
            smooth = [False] * len(bases)
        needed = max((count for count, s in zip(pieces, smooth, strict=True) if s), default=0)
        result = []
        for basis, width, count, is_smooth in zip(bases, widths, pieces, smooth, strict=True):
            if is_smooth:
                level = min((k for k in self._condensed if k >= count), default=max(needed, 8))
                condensed = self._condense(2 ** math.ceil(math.log2(level)))
                result.append(condensed.triangle(basis.columns(condensed.points, domain)))
            else:
                columns = partial(basis.columns, domain=domain)
                chunks = self._chunks(range(len(data)), width, columns)
                result.append(triangle(chunks))
        return result

    def _chunks(
        self, rows: range | Array, width: int, columns: Callable[[Array], Array]
    ) -> Iterator[Array]:
        data = self.data
        step = max(50_000 // (width + 1), 4 * width)
        for start in range(0, len(rows), step):
            index = (
                slice(start, start + step)
                if isinstance(rows, range)
                else rows[start : start + step]
            )
            x = data.x[index]
            block = np.empty((len(x), width + 1), order="F")
            block[:, :-1], block[:, -1:] = columns(x), data.y[index]
            if data.sigma is not None:
                block /= data.sigma[index]
            yield block

    def _condense(self, pieces: int) -> _Condensed:
        if pieces in self._condensed:
            return self._condensed[pieces]
        domain = self.data.domain
        half = domain.span[0] / pieces / 2
        piece = np.minimum(domain.unit(self.data.x)[:, 0] * pieces, pieces - 1).astype(np.uint16)
        order, counts = np.argsort(piece, kind="stable"), np.bincount(piece, minlength=pieces)
        filled = np.flatnonzero(counts)
        centres = domain.low[0] + half * (2 * filled + 1)
        factors = np.zeros((len(filled), _ORDER + 1, _ORDER + 1))
        members = np.split(order, np.cumsum(counts[filled])[:-1])
        for factor, centre, rows in zip(factors, centres, members, strict=True):

            def series(x: Array, centre: float = centre) -> Array:
                return chebyshev.chebvander((x[:, 0] - centre) / half, _ORDER - 1)

            reduced = triangle(self._chunks(rows, _ORDER, series))
            factor[: len(reduced)] = reduced
        self._condensed[pieces] = _Condensed(
            (centres[:, None] + half * _POINTS).reshape(-1, 1),
            factors[:, :-1, :-1] @ _TO_SERIES,
            factors[:, :-1, -1].ravel(),
            float(np.linalg.norm(factors[:, -1, -1])),
        )
        return self._condensed[pieces]


def _leading(factor: Array, size: int) -> Array:
    """The triangle of the first `size` columns and y."""
    block = factor[: size + 1, : size + 1].copy()
    block[:, -1] = factor[: size + 1, -1]
    if len(block) > size:
        block[size, size] = math.hypot(*factor[size:, -1].tolist())
    return block
