"""The one check of points whose joint density is modelled, and the frame that models work in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, fingerprint
from modelcomp.core.errors import InputError, require_count, require_positive, unknown
from modelcomp.core.evidence import Evidence, Subject
from modelcomp.regression.observations import MAX_MAGNITUDE, as_columns

UNITS = ("common", "spread")
BARS = ("sigma_x", "sigma_y", "correlation")
MAX_EFFORT = 100


@dataclass(frozen=True, eq=False)
class Points(ReadOnly):
    """Complete rows of `values` (n, d). `rows` are their places among the `given` rows, from 0.

    `bars` is None, or (n, 3): the error bars of x and y, and their correlation. `common` says
    that the columns are known to share a unit.
    """

    values: Array
    names: tuple[str, ...]
    rows: Array
    given: int
    bars: Array | None = None
    common: bool = False

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def subject(self) -> Subject:
        variables = "x, y" if len(self.names) == 2 else f"{len(self.names)} columns"
        return Subject(variables, fingerprint(self.values))

    def unit(self, units: str) -> Array:
        """Each column's standard deviation or, for common units, their root mean square."""
        spread = self.values.std(axis=0) * (np.ptp(self.values, axis=0) > 0)
        if units == "common":
            return np.full(len(spread), np.sqrt(np.mean(spread**2)))
        if not spread.all():
            raise InputError(f"{self.names[spread.argmin()]} does not vary. Leave it out.")
        return spread


def require_settings(units: str = "common", effort: float = 1, seed: int = 0) -> None:
    if units not in UNITS:
        raise unknown("units", str(units), UNITS)
    require_positive("effort", effort)
    if effort > MAX_EFFORT:
        raise InputError(f"effort is at most {MAX_EFFORT}, not {effort}.")
    require_count("seed", seed, 0, 2**32 - 1)


def as_points(
    x: Any, y: Any = None, sigma_x: Any = None, sigma_y: Any = None, correlation: Any = None
) -> Points:
    """Check a table x, or columns x and y, and drop rows with missing values."""
    if isinstance(x, Points):
        return x
    values, names, _ = as_columns(x, "x")
    if y is not None:
        more, more_names, _ = as_columns(y, "y")
        if len(more) != len(values):
            raise InputError(f"x has {len(values):,} rows, but y has {len(more):,}.")
        values, names = np.hstack([values, more]), names + more_names
    bars = _bars(sigma_x, sigma_y, correlation, len(values))
    given = len(values)
    rows = np.flatnonzero(~np.isnan(values.sum(axis=1) + (0 if bars is None else bars.sum(axis=1))))
    if len(rows) < 2:
        raise InputError(f"At least 2 complete rows are needed, but there are {len(rows)}.")
    if len(rows) < given:
        values, bars = values[rows], None if bars is None else bars[rows]
    if np.abs(values - values[0]).max() < 1 / MAX_MAGNITUDE:
        raise InputError(f"All {len(rows):,} points coincide, so they have no spread to model.")
    return Points(values, names, rows, given, bars)


def _bars(sigma_x: Any, sigma_y: Any, correlation: Any, count: int) -> Array | None:
    named = dict(zip(BARS, (sigma_x, sigma_y, correlation), strict=True))
    if all(value is None for value in named.values()):
        return None
    if correlation is not None and (sigma_x is None or sigma_y is None):
        raise InputError("A correlation of the errors needs both sigma_x and sigma_y.")
    bars = np.zeros((count, 3))
    for column, (name, value) in zip(bars.T, named.items(), strict=True):
        if value is not None:
            numbers = as_columns(value, name)[0]
            if numbers.shape not in ((1, 1), (count, 1)):
                raise InputError(f"{name} has shape {np.shape(value)}, for {count:,} points.")
            column[:] = numbers[:, 0]
    if fault := faulty_bars(bars):
        raise InputError(f"{fault[0]} in row {fault[1]} (counting from 0).")
    return bars


def faulty_bars(bars: Array) -> tuple[str, int] | None:
    """What is wrong with error bars (n, 3), and in which row."""
    faults = {
        "An error bar is negative": (bars[:, :2] < 0).any(axis=1),
        "Both error bars are zero": (bars[:, :2] < 1 / MAX_MAGNITUDE).all(axis=1),
        "The errors' correlation is not between −1 and 1": np.abs(bars[:, 2]) >= 1,
    }
    return next(((fault, int(rows.argmax())) for fault, rows in faults.items() if rows.any()), None)


@dataclass(frozen=True, eq=False, repr=False)
class PointFit(ReadOnly):
    """A fitted density of points."""

    model: Any
    data: Points
    evidence: Evidence

    @property
    def log_evidence(self) -> float:
        return self.evidence.log_value

    def summary(self) -> dict[str, float]:
        """Numbers for a comparison's table."""
        return {}

    def notes(self) -> dict[str, str]:
        """What printing shows, besides the evidence."""
        return {name: f"{value:.5g}" for name, value in self.summary().items()}

    def __repr__(self) -> str:
        data, evidence = self.data, self.evidence
        dropped = f", {data.given - len(data):,} dropped" if data.given > len(data) else ""
        error = f" ± {evidence.error:.2f}" if evidence.error >= 0.005 else ""
        method = evidence.method + ("" if evidence.converged else ", not converged")
        values = {"log_evidence": f"{evidence.log_value:.2f}{error} ({method})"} | self.notes()
        head = f"{self.model.name}: {', '.join(data.names)} ({len(data):,} rows{dropped})"
        return "\n".join([head, *(f"  {name:<21} {text}" for name, text in values.items())])
