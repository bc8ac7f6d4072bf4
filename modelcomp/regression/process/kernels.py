"""The squared-exponential, Matérn and periodic kernels. What is left as None is integrated out."""

import itertools
import math
import operator
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, reduce
from typing import Any, Self

import numpy as np
from scipy.linalg import hankel
from scipy.special import ive

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError, require_count, require_positive, unknown
from modelcomp.regression.process.hyperpriors import Inputs, Unknown, ripple_length
from modelcomp.regression.process.kernel import Exponentials, Kernel


def _given(value: Any, name: str) -> Any:
    if value is None:
        raise InputError(f"This kernel has no {name} yet. Give one, or use a fit's kernel.")
    return value


def _decay(exponent: Array) -> Array:
    """exp in place. Below e⁻⁶⁰ nothing matters, and smaller products are slow denormal numbers."""
    return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)


@dataclass(frozen=True)
class _Radial(Kernel):
    """A function of r² = Σ ((x − x′) / length)², with one length for each input, in its units.

    `column` restricts the kernel to that input, counted from 0.
    """

    _: KW_ONLY
    length: float | tuple[float, ...] | None = None
    column: int | None = None

    def __post_init__(self) -> None:
        if self.column is not None:
            require_count("column", self.column, 0, 1000)
        if isinstance(self.length, list | np.ndarray):
            object.__setattr__(self, "length", tuple(np.ravel(self.length).tolist()))
        if self.length is not None:
            for length in self.length if isinstance(self.length, tuple) else [self.length]:
                require_positive("length", length)

    def shape(self, squared: Array) -> Array:
        """k as a function of r², which it may overwrite."""
        raise NotImplementedError

    def __call__(self, a: Array, b: Array) -> Array:
        a, b = (self._seen(x) / _given(self.length, "length") for x in (a, b))
        squared = np.square(gaps := a[:, :1] - b[:, 0], out=gaps)
        for left, right in zip(a.T[1:], b.T[1:].copy(), strict=True):
            squared += np.square(gaps := left[:, None] - right, out=gaps)
        return self.shape(squared)

    def unknowns(self, inputs: Inputs) -> list[Unknown]:
        own = inputs.column(self.column)
        if isinstance(self.length, tuple) and len(self.length) != (count := own.x.shape[1]):
            raise InputError(f"{self.name} has {len(self.length)} lengths for {count} input(s).")
        own.require_resolved("length", self.length)
        return [own.lengths()] if self.length is None else []

    def filled(self, values: Iterator[Any]) -> Self:
        return replace(self, length=next(values)) if self.length is None else self

    def hyperparameters(self) -> dict[str, float]:
        if isinstance(self.length, tuple):
            return {f"length_{i}": length for i, length in enumerate(self.length)}
        return {"length": self._length}

    @property
    def _length(self) -> float:
        return self.length[0] if isinstance(self.length, tuple) else _given(self.length, "length")

    def _seen(self, x: Array) -> Array:
        x = np.reshape(x, (-1, 1)) if np.ndim(x) < 2 else np.asarray(x)
        return x if self.column is None else x[:, self.column : self.column + 1]

    def _named(self, kind: str, **given: Any) -> str:
        given |= {"length": self.length, "column": self.column}
        texts = {key: np.ravel(value) for key, value in given.items() if value is not None}
        shown = [f"{key}={'/'.join(f'{v:.4g}' for v in value)}" for key, value in texts.items()]
        return f"{kind}({', '.join(shown)})" if shown else kind


@dataclass(frozen=True)
class SquaredExponential(_Radial):
    """k = exp(−r²/2), where r is the distance in units of `length`: infinitely smooth curves."""

    @property
    def name(self) -> str:
        return self._named("squared exponential")

    def shape(self, squared: Array) -> Array:
        return _decay(np.multiply(squared, -0.5, out=squared))

    def exponentials(self) -> Exponentials:
        amplitudes, rates = _bell_exponentials()
        return amplitudes, rates / self._length

    def roundoff(self) -> float:
        return 1e-10

    def rank(self, span: float) -> float:
        return 8 + 2.6 * span / self._length

    def detail(self, span: float) -> float:
        return 2 * span / self._length


@cache
def _bell_exponentials() -> Exponentials:
    """Six damped waves whose sum is within 1e-10 of exp(−τ²/2). More would lose that to rounding.

    Their rates are the poles of the best rational approximation to its spectrum, found by the
    Carathéodory–Fejér method (Trefethen, Weideman and Schmelzer 2006).
    """
    series = np.fft.rfft(np.exp(-9 * np.tan(np.pi * np.arange(1024) / 1024) ** 2)).real
    roots = np.roots(np.linalg.svd(hankel(series[1:76])).Vh[12])
    roots = roots[(np.abs(roots) > 1) & (roots.imag > 0)]
    rates = np.sqrt(18 * ((roots - 1) / (roots + 1)) ** 2)
    lags = np.linspace(0, 4, 400) ** 2
    waves = np.exp(-np.outer(lags, rates.conj())).view(float)
    return np.linalg.lstsq(waves, np.exp(-(lags**2) / 2), 1e-17)[0].view(complex), rates


@dataclass(frozen=True)
class Matern(_Radial):
    """k = exp(−s), (1 + s)·exp(−s) or (1 + s + s²/3)·exp(−s), where s = √(2ν)·r, for `smoothness`
    ν of 0.5, 1.5 or 2.5: curves with no, one or two derivatives."""

    smoothness: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothness not in (0.5, 1.5, 2.5):
            raise InputError(f"smoothness is 0.5, 1.5 or 2.5, not {self.smoothness!r}.")

    @property
    def name(self) -> str:
        return self._named(f"Matern {2 * self.smoothness:.0f}/2")

    def shape(self, squared: Array) -> Array:
        s = np.sqrt(np.multiply(squared, 2 * self.smoothness, out=squared), out=squared)
        np.minimum(s, 60, out=s)
        factor = 1 if self.smoothness < 1 else 1 + s if self.smoothness < 2 else 1 + s * (1 + s / 3)
        return np.multiply(np.exp(np.negative(s, out=s), out=s), factor, out=s)

    def exponentials(self) -> Exponentials:
        rate = math.sqrt(2 * self.smoothness) / self._length
        if self.smoothness < 1:
            return np.ones(1, complex), np.full(1, rate, complex)
        # sᵏ·exp(−s) is a derivative by the rate, so Cauchy's formula gives it from rates on a small
        # circle, here to 1e-7. A smaller circle would lose more than that to rounding.
        pairs, radius = (2, 0.02) if self.smoothness < 2 else (4, 0.15)
        circle = radius * np.exp(1j * np.pi * (np.arange(pairs) + 0.5) / pairs)
        amplitudes = 1 - 1 / circle + (self.smoothness > 2) * 2 / (3 * circle**2)
        return amplitudes / pairs, rate * (1 + circle)


@dataclass(frozen=True)
class Periodic(_Radial):
    """k = exp(−2 sin²(π(x − x′)/period)/length²), for one input: any smooth repeating shape.

    `period` is in the units of x. `length` has no unit; a shorter one allows more overtones.
    """

    period: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period is not None:
            require_positive("period", self.period)

    @property
    def name(self) -> str:
        return self._named("periodic", period=self.period)

    def __call__(self, a: Array, b: Array) -> Array:
        u, v = (np.pi / _given(self.period, "period") * self._seen(x) for x in (a, b))
        sine = np.hstack([np.sin(u), -np.cos(u)]) @ np.hstack([np.cos(v), np.sin(v)]).T
        return _decay(np.multiply(np.square(sine, out=sine), -2 / self._length**2, out=sine))

    def unknowns(self, inputs: Inputs) -> list[Unknown]:
        own = inputs.column(self.column)
        if own.x.shape[1] > 1:
            raise Inapplicable("A periodic kernel takes one input. Choose it with column=.")
        own.require_resolved("period", self.period)
        period = [own.period()] if self.period is None else []
        return period + ([ripple_length()] if self.length is None else [])

    def filled(self, values: Iterator[Any]) -> Self:
        return replace(self, period=self.period or next(values), length=self.length or next(values))

    def hyperparameters(self) -> dict[str, float]:
        return {"period": _given(self.period, "period"), "length": self._length}

    def exponentials(self) -> Exponentials | None:
        if self.rank(0) > 1000:
            return None
        overtones = np.arange(int(self.rank(0)) // 2 + 1)
        amplitudes = ive(overtones, self._length**-2) * np.where(overtones, 2, 1)
        return amplitudes + 0j, 2j * np.pi / _given(self.period, "period") * overtones

    def rank(self, span: float) -> float:
        return 12 + 15 / self._length

    def detail(self, span: float) -> float:
        return span / _given(self.period, "period") * (8 + 12 / self._length)


def named(name: str) -> Kernel:
    """A kernel from words such as "matern32" or "squared_exponential+periodic*matern52"."""
    known: dict[str, Kernel] = {
        "squared_exponential": SquaredExponential(),
        "periodic": Periodic(),
        **{f"matern{k}2": Matern(k / 2) for k in (1, 3, 5)},
    }
    terms = [term.split("*") for term in str(name).replace(" ", "").split("+")]
    for word in itertools.chain(*terms):
        if word not in known:
            raise unknown("kernel", word, known)
    return reduce(operator.add, (reduce(operator.mul, [known[w] for w in term]) for term in terms))
