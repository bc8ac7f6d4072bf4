"""The one check of a regression's data, whatever model follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array, ReadOnly, fingerprint
from modelcomp.core.errors import InputError
from modelcomp.core.evidence import Subject

MAX_MAGNITUDE = 1e100  # squares and their sums must stay finite
YEAR = np.timedelta64(31_556_952_000, "ms")  # the Gregorian mean


@dataclass(frozen=True)
class Domain(ReadOnly):
    """The inputs that a model was fitted to: their names, ranges, and which of them are dates."""

    names: tuple[str, ...]
    low: Array
    high: Array
    dates: tuple[bool, ...]
    example: Array  # one row of x, at which a user's function is known to be defined
    constant: tuple[str, ...] = ()  # inputs that do not vary, whose range is nominal

    @property
    def span(self) -> Array:
        return self.high - self.low

    def unit(self, x: Array) -> Array:
        """`x` with each input's range mapped to [0, 1]."""
        return (x - self.low) / self.span

    def points(self, x: Any) -> Array:
        """New inputs as (n, inputs) numbers. Named columns are matched by name."""
        if hasattr(x, "columns") and set(self.names) <= set(map(str, x.columns)):
            x = x.rename(columns=str)[list(self.names)]
        if self.dates == (True,) and np.asarray(x).dtype.kind == "U":
            try:
                x = np.asarray(x, "datetime64")
            except ValueError as error:
                raise InputError(f"x must hold dates such as 2024-01-31 ({error}).") from error
        values, _, dates = as_columns(x, "x")
        if np.ndim(x) == 1 and len(values) == len(self.names) > 1:
            values, dates = values.T, dates * len(self.names)
        if values.shape[1] != len(self.names):
            raise InputError(
                f"The model was fitted to {len(self.names)} inputs ({', '.join(self.names)}), "
                f"but x has {values.shape[1]}."
            )
        if any(new and not old for new, old in zip(dates, self.dates, strict=True)):
            raise InputError("x holds dates, but the model was fitted to numbers.")
        if np.isnan(values).any():
            raise InputError(f"x is missing in row {np.isnan(values).any(axis=1).argmax()}.")
        return values


@dataclass(frozen=True, eq=False)
class Observations(ReadOnly):
    """Complete rows of x (n, inputs), y (n, outputs) and, if known, y's error bars (n, outputs).

    Dates are held as years, so that a period of 1 is a year. `single` says that y came as a vector.
    """

    x: Array
    y: Array
    sigma: Array | None
    domain: Domain
    outputs: tuple[str, ...]
    single: bool = True
    dropped: int = 0

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self.y)

    def subject(self, flat_constant: bool = True, flat_noise: bool = True) -> Subject:
        """What an evidence of these data is a density of. x is given, so it is no part of that.

        The improper factors are a constant of density 1, and p(σ²) = 1/σ² if σ is not known.
        """
        factors = ["flat constant"] * flat_constant
        factors += ["scale-free noise"] * (flat_noise and self.sigma is None)
        return Subject("y | x", self._fingerprint, " and ".join(factors))

    def rows(self, index: Any) -> "Observations":
        """Some of the rows, with the same domain."""
        sigma = None if self.sigma is None else self.sigma[index]
        return replace(self, x=self.x[index], y=self.y[index], sigma=sigma, dropped=0)

    def output(self, index: int) -> "Observations":
        """One of the outputs."""
        sigma = None if self.sigma is None else self.sigma[:, [index]]
        name = (self.outputs[index],)
        return replace(self, y=self.y[:, [index]], sigma=sigma, outputs=name, single=True)

    def error_bars(self, sigma: Any, count: int) -> Array:
        """The error bars of `count` new points of one output, in units of the noise level.

        They are 1 if the fit had none, and by default the root mean square of the fit's own.
        """
        if self.sigma is None:
            if sigma is not None:
                raise InputError("This fit learned its noise level, so it takes no sigma.")
            return np.ones(count)
        if sigma is None:
            return np.full(count, np.sqrt(np.mean(self.sigma**2)))
        return checked_error_bars(sigma, (count, 1))[:, 0]


def observe(x: Any, y: Any = None, sigma: Any = None) -> Observations:
    """Check the data, and drop rows with missing values. Takes arrays, pandas or xarray objects."""
    if isinstance(x, Observations):
        return x
    if y is None:
        raise InputError("A regression needs both x and y.")
    inputs, names, dates = as_columns(x, "x")
    targets, outputs, dated = as_columns(y, "y")
    if any(dated):
        raise InputError(f"{outputs[dated.index(True)]} holds dates; only x may.")
    if len(inputs) != len(targets):
        raise InputError(f"x has {len(inputs):,} rows, but y has {len(targets):,}.")
    _require_one_order(x, y, sigma)
    bars = None if sigma is None else checked_error_bars(sigma, targets.shape)
    given = len(inputs)
    arrays = [inputs, targets] + ([] if bars is None else [bars])
    if any(np.isnan(array.sum()) for array in arrays):
        kept = ~np.any([np.isnan(array).any(axis=1) for array in arrays], axis=0)
        inputs, targets, bars = inputs[kept], targets[kept], None if bars is None else bars[kept]
    if not len(inputs):
        raise InputError(f"There are no complete rows, of {given:,} given.")
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    constant = _constant(names, high - low) if len(inputs) > 1 else ()
    if len(inputs) > 1:
        # One input among several may be constant: a design matrix has its column of ones.
        require_variation(constant if len(constant) == len(names) else ())
        require_variation(_constant(outputs, targets.max(axis=0) - targets.min(axis=0)))
    room = (high - low < 1 / MAX_MAGNITUDE) * np.maximum(0.5, np.abs(low) * 1e-9)
    domain = Domain(names, low - room, high + room, dates, inputs[0], constant)
    return Observations(inputs, targets, bars, domain, outputs, np.ndim(y) < 2, given - len(inputs))


def as_columns(values: Any, name: str) -> tuple[Array, tuple[str, ...], tuple[bool, ...]]:
    """A copy as (n, columns) floats, NaN where missing; the columns' names; which were dates."""
    if hasattr(values, "dims") and getattr(values, "ndim", 0) == 2:
        values = values.to_pandas()
    elif hasattr(values, "data_vars"):
        values = values.to_dataframe()[list(values.data_vars)]
    if hasattr(values, "columns"):
        names = tuple(map(str, values.columns))
        columns = [values.iloc[:, i] for i in range(len(names))]
    else:
        label = getattr(values, "name", None)
        name = name if label is None else str(label)
        if not hasattr(values, "ndim"):
            try:
                values = np.asarray(values)
            except ValueError as error:
                raise InputError(f"The rows of {name} have different lengths.") from error
        if values.ndim > 2:
            raise InputError(f"{name} must be a vector or a table, not of shape {values.shape}.")
        columns = list(values.T) if values.ndim == 2 else [values]
        names = (name,) if len(columns) == 1 else tuple(f"{name}{i}" for i in range(len(columns)))
        if type(values) is np.ndarray and values.ndim == 2 and values.dtype == float:
            table = np.array(values, order="F")
            # Anything missing or wild takes the slow way, which names the place.
            if table.size and max(table.max(), -table.min()) <= MAX_MAGNITUDE:
                return table, names, (False,) * len(names)
    if not columns:
        raise InputError(f"{name} has no columns.")
    numbers, dates = zip(*map(_numbers, columns, names), strict=True)
    return np.array(numbers).T, names, dates


def as_years(dates: Array) -> Array:
    return (dates.astype("datetime64[us]") - np.datetime64("1970")) / YEAR + 1970


def as_dates(years: Array) -> Array:
    """The inverse of `as_years`, to the millisecond."""
    return np.datetime64("1970") + np.round((years - 1970) * YEAR.astype(float)).astype("m8[ms]")


def _numbers(column: Any, name: str) -> tuple[Array, bool]:
    array = np.atleast_1d(np.asarray(column))
    if array.dtype.kind in "OUS":
        array = _from_objects(array, name)
    if array.dtype.kind == "c":
        raise InputError(f"{name} is complex. Give its real and imaginary parts as two columns.")
    if array.dtype.kind == "M":
        return as_years(array), True
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    numbers = array.astype(float, copy=False)
    if isinstance(column, np.ma.MaskedArray):
        numbers = np.where(column.mask, np.nan, numbers)
    if (wild := np.abs(numbers) > MAX_MAGNITUDE).any():
        row = int(wild.argmax())
        what = "infinite" if np.isinf(numbers[row]) else f"beyond {MAX_MAGNITUDE:g}"
        raise InputError(f"{name} is {what} in row {row} (counting from 0).")
    return numbers, False


def _from_objects(array: Array, name: str) -> Array:
    import pandas as pd

    kind = pd.api.types.infer_dtype(array, skipna=True)
    if kind == "period":
        return pd.PeriodIndex(array).to_timestamp().to_numpy()
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(array, utc=True).tz_localize(None).to_numpy()
    numbers = pd.to_numeric(pd.Series(array), errors="coerce").to_numpy(float, na_value=np.nan)
    if (text := np.isnan(numbers) & ~pd.isna(array)).any():
        row = int(text.argmax())
        raise InputError(f"{name} holds the text '{array[row]}' in row {row} (counting from 0).")
    return numbers


def checked_error_bars(sigma: Any, shape: tuple[int, ...]) -> Array:
    bars, names, _ = as_columns(sigma, "sigma")
    if len(bars) not in (1, shape[0]) or bars.shape[1] not in (1, shape[1]):
        raise InputError(f"sigma has shape {np.shape(sigma)}, which does not match y's {shape}.")
    if (bad := bars < 1 / MAX_MAGNITUDE).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"Error bars must be above zero, but {names[column]} is {bars[row, column]:g} in row "
            f"{row} (counting from 0)."
        )
    return np.broadcast_to(bars, shape)


def _require_one_order(*columns: Any) -> None:
    """Rows are paired by position, which pandas users will not mean if the labels are shuffled."""
    first, *others = [column.index for column in columns if hasattr(column, "iloc")] or [None]
    if any(not index.equals(first) and index.isin(first).all() for index in others):
        raise InputError(
            "These data have the same row labels in different orders. Align them, as with "
            "y.loc[x.index], or pass arrays to pair the rows by position."
        )


def _constant(names: Sequence[str], spans: Array) -> tuple[str, ...]:
    pairs = zip(names, spans.tolist(), strict=True)
    return tuple(name for name, span in pairs if span < 1 / MAX_MAGNITUDE)


def require_variation(constant: Sequence[str]) -> None:
    """Refuse the columns that are named as constant."""
    if constant:
        raise InputError(f"{constant[0]} does not vary, so there is no curve to fit.")
