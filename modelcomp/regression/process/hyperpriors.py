"""The priors of a kernel's hyperparameters, which take their scale from the inputs.

Each hyperparameter is a function of a standard normal z. Searches and integrals work in z, where
there are no bounds and no units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtr, ndtri

from modelcomp.core.arrays import Array
from modelcomp.core.errors import Inapplicable, InputError

LENGTH_MEDIAN, LENGTH_SPREAD = 0.3, 1.5  # of length / range, and of its logarithm
SHARE_SPREAD = 3.0  # of the log ratio of two terms' variances
RIPPLE_LENGTHS = (0.25, 4.0)  # of a periodic kernel, whose length is relative to its period


@dataclass(frozen=True)
class Unknown:
    """`size` hyperparameters with the `value` of their z.

    A search tries them together at each z in `scan`, likeliest first if these are `isolated`
    peaks. `step` is a change of z that is small beside any peak.
    """

    size: int
    value: Callable[[Array], float | tuple[float, ...]]
    scan: Array
    step: float = 0.1
    isolated: bool = False


def _log_uniform(low: float, high: float, z: Array) -> float:
    return float(low * (high / low) ** ndtr(z[0]))


def _log_normal(medians: Array, z: Array) -> float | tuple[float, ...]:
    found = (medians * np.exp(LENGTH_SPREAD * z)).tolist()
    return found[0] if len(found) == 1 else tuple(found)


def _log_share(z: Array) -> float:
    return SHARE_SPREAD * z[0]


def ripple_length() -> Unknown:
    return Unknown(1, partial(_log_uniform, *RIPPLE_LENGTHS), np.array([-1.0, 0.0, 1.0]))


def shares(terms: int) -> list[Unknown]:
    """The log variance of each later term of a sum against the first."""
    return [Unknown(1, _log_share, np.arange(-3.0, 4.0))] * (terms - 1)


@dataclass(frozen=True)
class Inputs:
    """The inputs (n, d) that a kernel sees, and the targets (n,) that suggest periods."""

    x: Array
    y: Array

    @cached_property
    def spans(self) -> Array:
        return np.ptp(self.x, axis=0)

    def column(self, column: int | None) -> "Inputs":
        if column is not None and column >= self.x.shape[1]:
            raise InputError(f"x has no column {column}; columns are counted from 0.")
        return self if column is None else Inputs(self.x[:, [column]], self.y)

    def lengths(self) -> Unknown:
        """One log-normal length for each input, scanned down to the spacing of the points."""
        count, inputs = self.x.shape
        median = LENGTH_MEDIAN * math.sqrt(inputs)
        # Far-off points stretch the range, but leave the typical gap alone.
        gaps = [np.median(np.diff(np.unique(column))) for column in self.x.T] / self.spans
        crowding = np.clip(1.5 * count * gaps.min(), 1e-6, 1)
        shortest = crowding * max(count, 8) ** (-1 / inputs)
        scan = np.arange(math.log(shortest / median), math.log(5), math.log(2.2)) / LENGTH_SPREAD
        return Unknown(inputs, partial(_log_normal, median * self.spans), scan[::-1])

    def require_resolved(self, name: str, given: float | tuple[float, ...] | None) -> None:
        if given is not None and (np.asarray(given) < 1e-12 * self.spans).any():
            raise InputError(f"{name}={given} is too small to tell from rounding error in x.")

    def period(self) -> Unknown:
        """Log-uniform from two typical gaps to the range of x, scanned at a periodogram's peaks."""
        span, gaps = self.spans[0], np.diff(np.unique(self.x))
        if len(gaps) < 5:
            raise Inapplicable("A period is searched only among 6 or more distinct values of x.")
        most = max(span / max(2 * np.median(gaps), gaps.mean() / 4), 2)  # cycles in the range
        cycles = self._strong_cycles(most)
        scan = ndtri(np.clip(1 - np.log(cycles) / math.log(most), 0.002, 0.998))
        step = 0.05 / (cycles.max() * math.log(most))
        return Unknown(1, partial(_log_uniform, span / most, span), scan, step, isolated=True)

    def _strong_cycles(self, most: float) -> Array:
        """Peaks that stand out in absolute terms or above their neighbourhood, and their halves
        and thirds, since the strongest line of a repeating shape can be an overtone."""
        place = (self.x[:, 0] - self.x.min()) / self.spans[0]
        trend = np.vander(place - 0.5, 2)
        wiggle = self.y - trend @ np.linalg.lstsq(trend, self.y)[0]
        bins, fine = 1 << math.ceil(math.log2(6 * most)), 8
        cell = np.rint(place * bins).astype(np.intp)
        used = slice(int(fine * most) + 1)
        power = np.abs(np.fft.rfft(np.bincount(cell, wiggle), fine * bins)[used]) ** 2
        power = np.pad(power, (0, 1))
        peaks = np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] >= power[2:])) + 1
        peaks = np.append(peaks[peaks > fine], fine)
        around = np.lib.stride_tricks.sliding_window_view(np.pad(power[peaks], 7, "edge"), 15)
        contrast = power[peaks] / (np.median(around, axis=1) + 1e-300)
        strong = np.stack([peaks[np.argsort(-score)[:4]] for score in (contrast, power[peaks])], 1)
        found = np.concatenate([strong.ravel(), strong[0] / 2, strong[0] / 3]) / fine
        return np.array(list(dict.fromkeys(found[found >= 1])))
