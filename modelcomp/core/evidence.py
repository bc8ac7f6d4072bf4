"""A marginal likelihood, with what is needed to compare it safely."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Protocol

from modelcomp.core.errors import InputError

Method = Literal[
    "exact", "quadrature", "laplace", "variational", "sampled", "prequential", "maximised"
]


@dataclass(frozen=True)
class Subject:
    """What an evidence is a density of.

    `variables` is such as "y | x", "x, y" or "outlines"; `data` is their values' fingerprint;
    `improper` names any improper prior factors, whose constants cancel only between equals.
    """

    variables: str
    data: str
    improper: str = ""


@dataclass(frozen=True)
class Evidence:
    """log p(data | model), with every constant. `error` is its numerical error, in nats."""

    log_value: float
    error: float
    method: Method
    subject: Subject
    converged: bool = True

    def log_bayes_factor(self, other: "Evidence") -> float:
        """The log Bayes factor of this model against `other`."""
        require_comparable([self.subject, other.subject])
        return self.log_value - other.log_value


class Model(Protocol):
    """What every model says of itself. `name` is unique, `complexity` orders a family."""

    @property
    def name(self) -> str: ...
    @property
    def family(self) -> str: ...
    @property
    def complexity(self) -> float: ...


def require_comparable(subjects: Iterable[Subject]) -> None:
    """Refuse evidences whose ratio would mean nothing."""
    distinct = list(dict.fromkeys(subjects))
    if len(distinct) < 2:
        return
    first, other = distinct[:2]
    if other.variables != first.variables:
        reason = f"one is a density of ({first.variables}), another of ({other.variables})"
    elif other.data != first.data:
        reason = "they were fitted to different data (other values, rows or units)"
    else:
        a, b = (subject.improper or "none" for subject in (first, other))
        reason = f"their priors have different improper factors ({a}, against {b})"
    raise InputError(f"These evidences cannot be compared: {reason}.")
