"""The lecture's bases, apart from the Fourier one."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from typing import ClassVar

import numpy as np
from numpy.polynomial import legendre

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError, require_count, require_positive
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


@cache
def _times_u(degree: int) -> Array:
    """The matrix that multiplies a Legendre series by its variable, up to this degree."""
    k = np.arange(1, degree + 1, dtype=np.longdouble)
    return np.diag(k / (2 * k - 1), -1) + np.diag(k / (2 * k + 1), 1)


def products(factors: Sequence[Array]) -> Array:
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
            if abs(self.degree * math.log10(max(-low, high) or 1)) > 140:
                raise Inapplicable(
                    f"In these units, x to the power {self.degree} is too large or too small to "
                    "work with. Rescale x, or leave out raw=True."
                )
            single = np.eye(self.degree + 1, dtype=np.longdouble)
            times_x = (high + low) / 2 * single + (high - low) / 2 * _times_u(self.degree)
            for j in range(self.degree):
                single[:, j + 1] = times_x @ single[:, j]
            result *= single.astype(float)[power[:, None], power]
        return result

    def labels(self, domain: Domain) -> list[str]:
        if not self.raw:
            return super().labels(domain)
        terms = (
            zip(domain.names, row, strict=True)
            for row in _exponents(self.degree, len(domain.names))[1:]
        )
        return [" · ".join(x + f"^{p}" * int(p > 1) for x, p in term if p) for term in terms]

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

    def labels(self, domain: Domain) -> list[str]:
        return list(domain.names)

    def detail(self, domain: Domain) -> float:
        return 1


@dataclass(frozen=True)
class _Local(Basis):
    """A constant and `count` functions of (x − μ)/s on each input, in all their products."""

    count: int
    width: float | tuple[float, ...] = 1.0
    interval: tuple[float, float] | None = None
    formula: ClassVar[str]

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

    def labels(self, domain: Domain) -> list[str]:
        if len(domain.names) > 1:
            return super().labels(domain)
        low, high = self.interval or (domain.low[0], domain.high[0])
        centres = np.linspace(low, high, self.count) if self.count > 1 else [(low + high) / 2]
        s = self._widths[0] * (high - low) / max(self.count - 1, 1)
        return [self.formula.format(f"({domain.names[0]} {-c:+z.10g})/{s:.8g}") for c in centres]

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
    formula: ClassVar[str] = "exp(-({})^2/2)"

    def size(self, inputs: int) -> int:
        return 1 + int(self.count) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        # The cap keeps far tails clear of subnormal numbers, which are a hundred times slower.
        bumps = [np.exp(np.maximum(t * t / -2, -200)) for t in self._steps(x, domain)]
        return with_constant(products(bumps))


@dataclass(frozen=True)
class SigmoidBasis(_Local):
    """A constant and `count` steps tanh((x − μ)/s), which is 2·logistic(2(x − μ)/s) − 1.

    μ and s are as in `GaussianBasis`. With D inputs there are (count + 1)^D columns.
    """

    family: ClassVar[str] = "sigmoid"
    formula: ClassVar[str] = "tanh({})"

    def size(self, inputs: int) -> int:
        return (1 + int(self.count)) ** inputs

    def columns(self, x: Array, domain: Domain) -> Array:
        return products([with_constant(np.tanh(t)) for t in self._steps(x, domain)])
