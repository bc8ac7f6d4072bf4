"""The triangles of a basis at many periods, without a pass over the data for each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.fourier import FourierSums
from modelcomp.regression.basis import Basis
from modelcomp.regression.observations import Observations

_BLOCK = 16_384
# Inner products are good to about 1e-9, so they serve only while the waves, the other terms and y
# stay this far from collinear.
_LEAST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Waves:
    """Inner products of sines and cosines with each other, with the other terms and with y.

    `fixed` is the other terms' columns and y in an orthonormal basis of those terms. `sums` has a
    column for each member of that basis, then for what they leave of y (of squared length
    `residual`), then for the rows' weights. Frequencies are cycles over the range of x, and
    phases count from its middle.
    """

    fixed: Array
    residual: float
    sums: FourierSums
    full_rank: bool

    @staticmethod
    def of(rest: Basis, factor: Array, data: Observations, highest: float) -> "Waves":
        """`factor` is the triangle of `rest`, and `highest` the highest harmonic's frequency."""
        left, singular, right = np.linalg.svd(factor[:, :-1], full_matrices=False)
        kept = singular > 1e-6 * singular[0]
        whitening, fixed = right[kept].T / singular[kept], left[:, kept].T @ factor
        residual = np.sum((factor[:, -1] - left[:, kept] @ fixed[:, -1]) ** 2)

        def chunks() -> Iterator[tuple[Array, Array]]:
            for start in range(0, len(data), _BLOCK):
                block = data.rows(slice(start, start + _BLOCK))
                members = rest.columns(block.x, data.domain) @ whitening
                values = np.hstack([members, block.y - members @ fixed[:, -1:], block.y * 0 + 1])
                weights = 1 if block.sigma is None else block.sigma**-2
                yield data.domain.unit(block.x)[:, 0] - 0.5, values * weights

        return Waves(fixed, float(residual), FourierSums.of(chunks(), 2 * highest), kept.all())

    def power(self, cycles: Array, harmonics: int) -> Array:
        """The periodogram of what the other terms leave of y, summed over the harmonics."""
        sums = self.sums(cycles[:, None] * np.arange(1, harmonics + 1))
        return (np.abs(sums[..., -2]) ** 2).sum(axis=1)

    def triangles(self, cycles: Array, harmonics: int, place: int) -> list[Array | None]:
        """At each frequency, the triangle with the waves' columns starting at `place`.

        It is None where the inner products would lose too many digits.
        """
        count, size, (rank, width) = len(cycles), 2 * harmonics, self.fixed.shape
        sums = self.sums(cycles[:, None] * np.arange(size + 1))
        low = sums[:, 1 : harmonics + 1, :-1]
        cross = np.stack([low.real, low.imag], axis=2).reshape(count, size, rank + 1)
        # Products of two waves are waves at the sum and the difference of their frequencies.
        j, k = np.ogrid[1 : harmonics + 1, 1 : harmonics + 1]
        above, below = sums[:, j + k, -1] / 2, sums[:, np.abs(j - k), -1] / 2
        mixed = above.imag - np.sign(j - k) * below.imag
        gram = np.empty((count, size + 1, size + 1))
        gram[:, :-1:2, :-1:2], gram[:, 1::2, 1::2] = (below + above).real, (below - above).real
        gram[:, :-1:2, 1::2], gram[:, 1::2, :-1:2] = mixed, mixed.mT
        gram[:, :-1, :-1] -= cross[..., :-1] @ cross[..., :-1].mT
        gram[:, -1, :-1] = gram[:, :-1, -1] = cross[..., -1]
        gram[:, -1, -1] = self.residual

        lengths = np.sqrt([*[sums[0, 0, -1].real] * size, self.residual + 1e-300])
        values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        # What the other terms leave of a perfect fit is rounding, which differs between passes.
        usable = self.full_rank and self.residual > 1e-12 * np.sum(self.fixed[:, -1] ** 2)
        good = usable & (values[:, 0] > _LEAST_EIGENVALUE)
        rows = np.zeros((count, rank + size + 1, width + size))
        waves = np.arange(place, place + size)
        rows[:, :rank, np.delete(np.arange(width + size), waves)] = self.fixed
        rows[:, :rank, waves] = cross[..., :-1].mT
        rows[:, rank:, [*waves, -1]] = np.sqrt(np.abs(values))[..., None] * vectors.mT * lengths
        factors = np.linalg.qr(rows, "r")
        return [factor if ok else None for factor, ok in zip(factors, good, strict=True)]
