"""The lecture's bases."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import ClassVar

import numpy as np
from numpy.polynomial import legendre

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count, require_positive
from modelcomp.regression.basis import MAX_COLUMNS, Basis, with_constant
from modelcomp.regression.observations import Domain


@cache
def _exponents(degree: int, inputs: int) -> Array:
    """(terms, inputs), by total degree, so that a lower degree is a leading block."""
    terms = (
        np.bincount(np.array(chosen, dtype=int), minlength=inputs)
        for total in range(degree + 1)
        for chosen in itertools.combinations_with_replacement(range(inputs), total)
    )
    return np.array(list(terms))


def _product(factors: Sequence[Array]) -> Array:
    """All products of one column of each (n, M) factor."""
    return reduce(lambda a, b: (a[:, :, None] * b[:, None, :]).reshape(len(a), -1), factors)


@dataclass(frozen=True)
class Polynomial(Basis):
    """All terms up to a total `degree`.

    The weights are those of Legendre polynomials on the range of x or, with `raw`, of the powers
    1, x, x², ... in the user's units.
    """

    degree: int
    raw: bool = False
    family: ClassVar[str] = "polynomial"

    def __post_init__(self) -> None:
        require_count("degree", self.degree, 0, 200)

    @property
    def name(self) -> str:
        return f"polynomial({self.degree})"

    def size(self, inputs: int) -> int:
        return math.comb(self.degree + inputs, inputs)

    def columns(self, x: Array, domain: Domain) -> Array:
        factors = [legendre.legvander(2 * u - 1, self.degree) for u in domain.unit(x).T]
        if len(factors) == 1:
            return factors[0]
        powers = _exponents(self.degree, len(factors)).T
        return reduce(np.multiply, (f[:, p] for f, p in zip(factors, powers, strict=True)))

    def mixing(self, domain: Domain) -> Array | None:
        if not self.raw:
            return None
        result = np.ones((self.size(len(domain.names)),) * 2)
        powers = _exponents(self.degree, len(domain.names)).T
        for low, high, power in zip(domain.low, domain.high, powers, strict=True):
            # Column j is x^j as a Legendre series: multiply the one before by x = centre + half·u.
            single = np.eye(self.degree + 1)
            for j in range(1, self.degree + 1):
                single[: j + 1, j] = (high - low) / 2 * legendre.legmulx(single[:j, j - 1])
                single[:j, j] += (high + low) / 2 * single[:j, j - 1]
            result *= single[np.ix_(power, power)]
        return result

    def detail(self, domain: Domain) -> float:
        return max(4 * self.degree, self.degree**2 / 8)


@dataclass(frozen=True)
class Linear(Basis):
    """The inputs themselves, after a constant unless `constant` is false."""

    constant: bool = True
    family: ClassVar[str] = "linear"

    @property
    def name(self) -> str:
        return "linear" if self.constant else "linear(no constant)"

    def size(self, inputs: int) -> int:
        return inputs + self.constant

    def columns(self, x: Array, domain: Domain) -> Array:
        return with_constant(2 * domain.unit(x) - 1) if self.constant else x

    def mixing(self, domain: Domain) -> Array | None:
        if not self.constant:
            return None
        mixing = np.diag([1, *(domain.span / 2)])
        mixing[0, 1:] = (domain.low + domain.high) / 2
        return mixing

    def groups(self, domain: Domain) -> list[int]:
        return [1] * (self.column_count(domain) - self.constant)

    def detail(self, domain: Domain) -> float:
        return 1


@dataclass(frozen=True)
class _Local(Basis):
    """A constant and `count` functions of (x − μ)/s on each input, in all their products."""

    count: int
    width: float | tuple[float, ...] = 1.0
    interval: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require_count("count", self.count, 1, MAX_COLUMNS)
        if isinstance(self.width, Sequence) and not isinstance(self.width, str) and self.width:
            object.__setattr__(self, "width", tuple(self.width))
        for width in self._widths:
            require_positive("width", width)
        if self.interval is not None:
            object.__setattr__(self, "interval", tuple(self.interval))
            require_positive("The length of interval", self.interval[1] - self.interval[0])

    @property
    def _widths(self) -> tuple[float, ...]:
        return self.width if isinstance(self.width, tuple) else (self.width,)

    @property
    def name(self) -> str:
        named = self.width != 1 and len(self._widths) == 1
        return f"{self.family}({self.count}{f', width={self._widths[0]:g}' if named else ''})"

    def choices(self) -> list[Basis]:
        return (
            [replace(self, width=w) for w in self.width]
            if isinstance(self.width, tuple)
            else [self]
        )

    def _steps(self, x: Array, domain: Domain) -> list[Array]:
        """(x − μ)/s for each input, (n, count)."""
        if isinstance(self.width, tuple):
            raise InputError("A basis with several widths has no single design.")
        unit = domain.unit(x)
        if self.interval is not None:
            unit = (x - self.interval[0]) / (self.interval[1] - self.interval[0])
        gaps = max(self.count - 1, 1)
        centres = np.arange(self.count) + (0.5 if self.count == 1 else 0)
        return [(u * (gaps / self.width) - centres[:, None] / self.width).T for u in unit.T]

    def detail(self, domain: Domain) -> float:
        stretch = domain.span[0] / np.ptp(self.interval) if self.interval else 1
        return 2 * stretch * self.count / min(self._widths)


@dataclass(frozen=True)
class GaussianBasis(_Local):
    """A constant and `count` bumps exp(−(x − μ)²/2s²); with D inputs, count^D of them.

    The centres μ are evenly spaced over `interval`, by default the range of x. s is `width` times
    their spacing; given several widths, the evidence averages over them.
    """

    family: ClassVar[str] = "gaussian"

    def size(self, inputs: int) -> int:
        return 1 + int(self.count) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        # The cap keeps far tails clear of subnormal numbers, which are a hundred times slower.
        bumps = [np.exp(np.maximum(t * t / -2, -200)) for t in self._steps(x, domain)]
        return with_constant(_product(bumps))


@dataclass(frozen=True)
class SigmoidBasis(_Local):
    """A constant and `count` steps tanh((x − μ)/s), which is 2·logistic(2(x − μ)/s) − 1.

    μ and s are as in `GaussianBasis`. With D inputs there are (count + 1)^D columns.
    """

    family: ClassVar[str] = "sigmoid"

    def size(self, inputs: int) -> int:
        return (1 + int(self.count)) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        return _product([with_constant(np.tanh(t)) for t in self._steps(x, domain)])


@dataclass(frozen=True)
class FourierBasis(Basis):
    """A constant, then the cosine and sine of 2πk(x − origin)/period for k = 1 ... `harmonics`.

    `period` is in the units of x (years, for dates). A pair (shortest, longest) integrates it
    over that range, log-uniformly; None does so from twice the range of x down to the sampling
    limit. With D inputs the period must be given, and there are (2·harmonics + 1)^D columns.
    """

    harmonics: int
    period: float | tuple[float, float] | None = None
    origin: float = field(default=0.0, repr=False)
    family: ClassVar[str] = "fourier"

    def __post_init__(self) -> None:
        require_count("harmonics", self.harmonics, 1, MAX_COLUMNS // 2)
        if isinstance(self.period, list | tuple) and len(self.period) == 2:
            object.__setattr__(self, "period", tuple(self.period))
            require_positive("The shortest period", self.period[0])
            require_positive(
                "The longest period less the shortest", self.period[1] - self.period[0]
            )
        elif self.period is not None:
            require_positive("period", self.period)

    @property
    def searched(self) -> bool:
        return self.period is None or isinstance(self.period, tuple)

    @property
    def name(self) -> str:
        return f"fourier({self.harmonics}{'' if self.searched else f', period={self.period:g}'})"

    @property
    def _frequency(self) -> float:
        if self.period is None or isinstance(self.period, tuple):
            raise InputError("A Fourier basis has no single design until its period is given.")
        return 2 * math.pi / self.period

    def size(self, inputs: int) -> int:
        return (1 + 2 * int(self.harmonics)) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        factors = []
        for turn in np.exp(1j * self._frequency * (x - self.origin).T):
            waves = np.cumprod(np.broadcast_to(turn[:, None], (len(x), self.harmonics)), axis=1)
            factors.append(with_constant(np.ascontiguousarray(waves).view(float)))
        return _product(factors)

    def detail(self, domain: Domain) -> float:
        return self._frequency * self.harmonics * domain.span[0] / 1.5
