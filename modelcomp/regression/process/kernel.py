"""What a kernel is, and sums and products of kernels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_positive
from modelcomp.regression.process.hyperpriors import Inputs, Unknown, shares

Exponentials = tuple[Array, Array]


class Kernel:
    """k(x, x′), with k(x, x) = 1. Kernels are combined with + and *.

    A new kernel is a frozen dataclass with `__call__`, and with `unknowns`, `filled` and
    `hyperparameters` if it has any to learn. The rest only make one input faster.
    """

    @property
    def name(self) -> str:
        return type(self).__name__

    def __call__(self, a: Array, b: Array) -> Array:
        """The (n, m) covariances between the rows of `a` (n, inputs) and of `b` (m, inputs)."""
        raise NotImplementedError

    def unknowns(self, inputs: Inputs) -> list[Unknown]:
        """The priors of the hyperparameters that are not given."""
        return []

    def filled(self, values: Iterator[Any]) -> Self:
        """This kernel with the next `values` in the place of its unknowns."""
        return self

    def hyperparameters(self) -> dict[str, float]:
        """The values of a filled kernel, by name."""
        return {}

    def exponentials(self) -> Exponentials | None:
        """For one input, complex a and r with k(τ) = Re Σ a·exp(−r|τ|), if there are any."""
        return None

    def roundoff(self) -> float:
        """The error in k that working with those leaves, where it is a threat to a valid kernel."""
        return 0.0

    def rank(self, span: float) -> float:
        """For one input, about how many features reproduce k over `span` to rounding error."""
        return math.inf

    def detail(self, span: float) -> float:
        """`Basis.detail` of those features."""
        return math.inf

    def __add__(self, other: "Kernel") -> "KernelSum":
        return KernelSum((*_terms(self), *_terms(other)))

    def __mul__(self, other: "Kernel") -> "KernelProduct":
        return KernelProduct((self, other))

    __radd__, __rmul__ = __add__, __mul__


def _terms(kernel: Kernel) -> tuple[Kernel, ...]:
    return kernel.parts if isinstance(kernel, KernelSum) and kernel.shares is None else (kernel,)


@dataclass(frozen=True)
class _Combination(Kernel):
    parts: tuple[Kernel, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(self.parts))
        if not (self.parts and all(isinstance(part, Kernel) for part in self.parts)):
            raise InputError("Only kernels can be combined; their scale is always inferred.")

    def unknowns(self, inputs: Inputs) -> list[Unknown]:
        return [unknown for part in self.parts for unknown in part.unknowns(inputs)]

    def filled(self, values: Iterator[Any]) -> Self:
        return replace(self, parts=tuple(part.filled(values) for part in self.parts))

    def hyperparameters(self) -> dict[str, float]:
        return {
            f"part_{i}_{name}": value
            for i, part in enumerate(self.parts)
            for name, value in part.hyperparameters().items()
        }

    def _exponentials(self) -> list[Exponentials]:
        found = [terms for part in self.parts if (terms := part.exponentials())]
        return found if len(found) == len(self.parts) else []


@dataclass(frozen=True)
class KernelSum(_Combination):
    """k = Σ shareᵢ·kᵢ: independent curves added together. The `shares` sum to 1."""

    shares: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shares is not None:
            if np.shape(self.shares) != (len(self.parts),):
                raise InputError(f"A sum of {len(self.parts)} kernels needs as many shares.")
            for share in self.shares:
                require_positive("A share", share)
            object.__setattr__(self, "shares", tuple(s / sum(self.shares) for s in self.shares))

    @property
    def name(self) -> str:
        return " + ".join(part.name for part in self.parts)

    def __call__(self, a: Array, b: Array) -> Array:
        return reduce(np.add, (share * part(a, b) for share, part in self._weighted()))

    def unknowns(self, inputs: Inputs) -> list[Unknown]:
        return super().unknowns(inputs) + (shares(len(self.parts)) if self.shares is None else [])

    def filled(self, values: Iterator[Any]) -> Self:
        result = super().filled(values)
        if self.shares is not None:
            return result
        # Equally correlated log ratios, so that the order of the terms does not matter.
        logs = np.array([0.0, *(next(values) for _ in self.parts[1:])])
        logs[1:] += (math.sqrt(len(logs)) - 1) * logs[1:].sum() / max(len(logs) - 1, 1)
        return replace(result, shares=tuple(np.exp((logs - logs.max()) / math.sqrt(2)).tolist()))

    def hyperparameters(self) -> dict[str, float]:
        named = {f"part_{i}_share": share for i, (share, _) in enumerate(self._weighted())}
        return super().hyperparameters() | named

    def exponentials(self) -> Exponentials | None:
        if not (terms := self._exponentials()):
            return None
        scaled = [share * a for (share, _), (a, _) in zip(self._weighted(), terms, strict=True)]
        return np.concatenate(scaled), np.concatenate([rates for _, rates in terms])

    def roundoff(self) -> float:
        return sum(share * part.roundoff() for share, part in self._weighted())

    def rank(self, span: float) -> float:
        return sum(part.rank(span) for part in self.parts)

    def detail(self, span: float) -> float:
        return max(part.detail(span) for part in self.parts)

    def _weighted(self) -> Iterator[tuple[float, Kernel]]:
        if self.shares is None:
            raise InputError("This sum has no shares yet. Give them, or use a fit's kernel.")
        return zip(self.shares, self.parts, strict=True)


@dataclass(frozen=True)
class KernelProduct(_Combination):
    """k = Π kᵢ. Periodic times squared exponential is a season whose shape drifts."""

    @property
    def name(self) -> str:
        return " × ".join(f"({p.name})" if isinstance(p, KernelSum) else p.name for p in self.parts)

    def __call__(self, a: Array, b: Array) -> Array:
        return reduce(np.multiply, (part(a, b) for part in self.parts))

    def exponentials(self) -> Exponentials | None:
        def multiply(left: Exponentials, right: Exponentials) -> Exponentials:
            a, r = (np.concatenate([values, values.conj()]) for values in right)
            return np.outer(left[0], a / 2).ravel(), np.add.outer(left[1], r).ravel()

        return reduce(multiply, terms) if (terms := self._exponentials()) else None

    def roundoff(self) -> float:
        return sum(part.roundoff() for part in self.parts)

    def rank(self, span: float) -> float:
        return math.prod(part.rank(span) for part in self.parts)

    def detail(self, span: float) -> float:
        return sum(part.detail(span) for part in self.parts)
