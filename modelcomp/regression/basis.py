"""What a basis is: a frozen class with a size and `columns`. Also sums, and users' functions."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError
from modelcomp.regression.observations import Domain, Observations, observe

MAX_COLUMNS = 4096


class Basis:
    """Functions of x whose weighted sum is the curve. Bases can be added with `+`."""

    constant: Any = True  # whether the first column is 1

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def family(self) -> str:
        return type(self).__name__.lower()

    @property
    def complexity(self) -> float:
        """The number of functions of one input, not counting the constant."""
        return self.size(1) - self.constant

    def size(self, inputs: int) -> int:
        """The number of columns, known before any is built."""
        raise NotImplementedError

    def column_count(self, domain: Domain) -> int:
        """The number of columns on these data."""
        return self.size(len(domain.names))

    def columns(self, x: Array, domain: Domain) -> Array:
        """(n, inputs) → (n, size): well-conditioned columns that span the basis."""
        raise NotImplementedError

    def mixing(self, domain: Domain) -> Array | None:
        """The upper triangular T of design = columns @ T, where the two differ."""
        return None

    def groups(self, domain: Domain) -> list[int]:
        """The lengths of the runs of columns that share a unit, the constant left out."""
        return [self.column_count(domain) - self.constant]

    def labels(self, domain: Domain) -> list[str]:
        """What each column of the design is, the constant left out."""
        return [f"{self.name}[{k}]" for k in range(self.column_count(domain) - self.constant)]

    def require_suited(self, data: Observations) -> None:
        """Raise `Inapplicable` if these data can say nothing of this basis."""

    def detail(self, domain: Domain) -> float:
        """In how many equal pieces of x's range 12 Chebyshev points give each column to 1e-13."""
        return math.inf

    def choices(self) -> list["Basis"]:
        """The equally likely settings that the evidence averages over."""
        return [self]

    @property
    def parts(self) -> tuple["Basis", ...]:
        return (self,)

    def design(self, x: Any, domain: Domain | None = None) -> Array:
        """The design matrix Φ that the weights refer to. `domain` is by default the range of x."""
        domain = domain or observe(x, np.arange(len(x))).domain
        columns, mixing = self.columns(domain.points(x), domain), self.mixing(domain)
        return columns if mixing is None else columns @ mixing

    def require_size(self, domain: Domain) -> None:
        if (size := self.column_count(domain)) > MAX_COLUMNS:
            raise Inapplicable(
                f"{self.name} on {len(domain.names)} input(s) has {size:,} columns; the limit is "
                f"{MAX_COLUMNS:,}."
            )

    def __add__(self, other: Any) -> "Sum":
        return Sum((*self.parts, *as_basis(other).parts))


def as_basis(basis: Any) -> Basis:
    """A basis, or a user's function as one."""
    if isinstance(basis, Basis):
        return basis
    if callable(basis) and not isinstance(basis, type):
        return FunctionBasis(basis)
    raise InputError(f"Expected a basis such as Polynomial(3), or a function of x, not {basis!r}.")


def with_constant(columns: Array) -> Array:
    return np.concatenate([np.ones((1, len(columns))), columns.T]).T


@dataclass(frozen=True)
class FunctionBasis(Basis):
    """The columns that `function` returns, after a constant unless `constant` is false.

    It takes x in the user's units, as (n,) or (n, inputs), and returns (n,), (n, M) or a list of
    M vectors. It is called on blocks of rows, so a row's result must depend on that row alone.
    """

    function: Callable[[Array], Any]
    label: str | None = None
    constant: bool = True

    @property
    def name(self) -> str:
        return self.label or getattr(self.function, "__name__", "function").strip("<>")

    @property
    def family(self) -> str:
        return self.name

    @property
    def complexity(self) -> float:
        return math.nan  # unknown until the function has seen data

    def column_count(self, domain: Domain) -> int:
        return self.columns(domain.example[None], domain).shape[1]

    def columns(self, x: Array, domain: Domain) -> Array:
        with np.errstate(all="ignore"):
            made = self.function(x[:, 0] if x.shape[1] == 1 else x)
        if isinstance(made, list | tuple):
            made = np.column_stack([np.broadcast_to(column, len(x)) for column in made])
        made = np.asarray(made, dtype=float)
        if made.ndim not in (1, 2) or len(made) != len(x):
            raise InputError(f"{self.name} returned shape {made.shape} for {len(x)} points.")
        made = made.reshape(len(x), -1)
        if not (finite := np.isfinite(made).all(axis=1)).all():
            place = ", ".join(f"{value:g}" for value in x[finite.argmin()])
            raise InputError(f"{self.name} is not finite at x = {place}.")
        return with_constant(made) if self.constant else made

    def groups(self, domain: Domain) -> list[int]:
        return [1] * (self.column_count(domain) - self.constant)


@dataclass(frozen=True)
class Sum(Basis):
    """The columns of several bases, such as a trend and a season, with one constant."""

    terms: tuple[Basis, ...]

    def __post_init__(self) -> None:
        terms = tuple(part for term in self.terms for part in as_basis(term).parts)
        object.__setattr__(self, "terms", terms)

    @property
    def parts(self) -> tuple[Basis, ...]:
        return self.terms

    @property
    def constant(self) -> bool:
        return any(term.constant for term in self.terms)

    @property
    def name(self) -> str:
        return " + ".join(term.name for term in self.terms)

    @property
    def family(self) -> str:
        return " + ".join(term.family for term in self.terms)

    @property
    def complexity(self) -> float:
        return sum(term.complexity for term in self.terms)

    def column_count(self, domain: Domain) -> int:
        return self.constant + sum(term.column_count(domain) - term.constant for term in self.terms)

    def columns(self, x: Array, domain: Domain) -> Array:
        blocks = [term.columns(x, domain)[:, term.constant :] for term in self.terms]
        return np.hstack([np.ones((len(x), int(self.constant))), *blocks])

    def mixing(self, domain: Domain) -> Array | None:
        mixings = [term.mixing(domain) for term in self.terms]
        if all(mixing is None for mixing in mixings):
            return None
        result = np.eye(self.column_count(domain))
        start = 1
        for term, mixing in zip(self.terms, mixings, strict=True):
            stop = start + term.column_count(domain) - term.constant
            if mixing is not None:
                places = [0, *range(start, stop)]
                result[np.ix_(places, places)] = mixing
            start = stop
        return result

    def groups(self, domain: Domain) -> list[int]:
        return [length for term in self.terms for length in term.groups(domain)]

    def labels(self, domain: Domain) -> list[str]:
        return [label for term in self.terms for label in term.labels(domain)]

    def detail(self, domain: Domain) -> float:
        return max(term.detail(domain) for term in self.terms)

    def choices(self) -> list[Basis]:
        return [Sum(terms) for terms in itertools.product(*(t.choices() for t in self.terms))]
