"""Fourier sums over uneven points at any frequencies: one pass over the points, then O(1) each."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from modelcomp.core.arrays import Array

# B-splines of this order spread the points onto a grid and interpolate its transform. Each step
# is oversampled so that its aliases are below 15^−8, or 4e-10.
_ORDER = 8
_CELLS_A_CYCLE, _STEPS_A_CYCLE = 16, 8


def _splines(places: Array, count: int) -> sparse.csr_array:
    """(places, count): the B-splines centred on −4, −3, ..., at each place ≥ 0."""
    whole = places.astype(np.int32)
    part = places - whole
    values = np.zeros((_ORDER + 1, len(places)))
    values[1] = 1
    for degree in range(1, _ORDER):
        rising = (part + np.arange(degree, -1, -1)[:, None]) / degree
        values[1 : degree + 2] = (
            rising * values[: degree + 1] + (1 + 1 / degree - rising) * values[1 : degree + 2]
        )
    columns = whole[:, None] + np.arange(1, _ORDER + 1, dtype=np.int32)
    starts = np.arange(0, columns.size + 1, _ORDER)
    return sparse.csr_array((values[1:].T.ravel(), columns.ravel(), starts), (len(places), count))


@dataclass(frozen=True)
class FourierSums:
    """Called with frequencies f of any shape, gives Σᵢ vᵢ·exp(2πi·f·tᵢ), shape (..., columns)."""

    table: Array
    cells: int

    @staticmethod
    def of(chunks: Iterable[tuple[Array, Array]], highest: float) -> "FourierSums":
        """From blocks of t (n,) in [−1/2, 1/2] and real v (n, columns), for 0 ≤ f ≤ `highest`."""
        cells = 1 << math.ceil(math.log2(_CELLS_A_CYCLE * highest))
        count, length = cells + _ORDER + 1, cells * _STEPS_A_CYCLE
        grid = sum(_splines(np.clip(t + 0.5, 0, 1) * cells, count).T @ v for t, v in chunks)
        places = np.arange(count) - (_ORDER + cells) // 2
        steps = np.arange(math.ceil(highest * _STEPS_A_CYCLE) + _ORDER + 2) - _ORDER // 2
        table = np.empty((len(steps), np.shape(grid)[1]), complex)
        padded = np.zeros(length)
        for k, column in enumerate(np.transpose(grid) / np.sinc(places / length) ** _ORDER):
            padded[places] = column
            table[:, k] = fft.rfft(padded)[np.abs(steps)]
        table.imag *= -np.sign(steps)[:, None]
        return FourierSums(table, cells)

    def __call__(self, frequencies: Array) -> Array:
        splines = _splines(frequencies.ravel() * _STEPS_A_CYCLE, len(self.table))
        sums = (splines @ self.table).reshape(*frequencies.shape, -1)
        return sums / np.sinc(frequencies / self.cells)[..., None] ** _ORDER
