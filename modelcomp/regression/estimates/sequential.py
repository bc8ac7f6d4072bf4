"""Learning from a stream in constant memory: exact Bayesian updating, and least mean squares."""

import copy
import math
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg.lapack import dtrtrs

from modelcomp.core.arrays import Array, ReadOnly
from modelcomp.core.errors import InputError, require_positive
from modelcomp.core.evidence import Evidence
from modelcomp.core.spectrum import triangle
from modelcomp.regression.basis import as_basis
from modelcomp.regression.estimates.fit import BLOCK, unmix
from modelcomp.regression.linear import Regression
from modelcomp.regression.linear_fit import RegressionFit
from modelcomp.regression.observations import Domain, Observations, as_columns, checked_error_bars
from modelcomp.regression.predictive import Predictive
from modelcomp.regression.priors import Hierarchical, Prior
from modelcomp.regression.solution import solve


def _domain(interval: Any) -> Domain:
    """From (low, high), or one such pair for each input."""
    try:
        ends = np.asarray(interval).T
    except ValueError:  # pairs of different lengths
        ends = np.empty(0)
    if ends.ndim == 0 or len(ends) != 2:
        raise InputError("interval is (low, high), or a list of one such pair for each input.")
    (low, high), names, dates = as_columns(ends, "x")
    if not (low < high).all():
        raise InputError("Each interval must run from a lower to a higher value.")
    return Domain(names, low, high, dates, (low + high) / 2)


def _rows(domain: Domain, x: Any, y: Any, sigma: Any = None) -> tuple[Array, Array, Array]:
    """x (n, inputs), y (n,) and error bars (n,), without the rows that have a missing value."""
    inputs, targets = as_columns(x, "x")[0], as_columns(y, "y")[0]
    if len(targets) == 1:
        inputs = inputs.reshape(1, -1)
    if targets.shape[1] > 1:
        raise InputError(f"A stream takes one output, but y has {targets.shape[1]}.")
    if inputs.shape != (len(targets), len(domain.names)):
        raise InputError(
            f"x has shape {inputs.shape}, for {len(targets):,} values of y and "
            f"{len(domain.names)} interval(s)."
        )
    bars = (
        np.ones(len(targets)) if sigma is None else checked_error_bars(sigma, targets.shape)[:, 0]
    )
    kept = ~np.isnan(inputs.sum(axis=1) + targets[:, 0] + bars)
    return inputs[kept], targets[kept, 0], bars[kept]


@dataclass(frozen=True, eq=False)
class _Seen(Observations):
    """Stands for `count` rows that are gone. `sigma` holds their root mean square error bar."""

    count: int = 0

    def __len__(self) -> int:
        return self.count


@dataclass(frozen=True, eq=False)
class _Totals(ReadOnly):
    """All that is kept of the rows: the triangle of [columns | y], and sums over the error bars."""

    factor: Array
    count: int = 0
    has_bars: bool = False
    log_bars: float = 0.0
    squared_bars: float = 0.0
    checksum: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Sequential:
    """The posterior and evidence of `Regression(basis, prior)` after the rows seen so far.

    `interval` is the (low, high) of x, or one pair for each input. It places the basis functions,
    as the range of x does in a batch fit. `update` returns a new state and keeps no rows.
    """

    basis: Any
    interval: Any
    prior: Prior = field(default_factory=Hierarchical)
    model: Regression = field(init=False)
    domain: Domain = field(init=False)
    _totals: _Totals = field(init=False)

    def __post_init__(self) -> None:
        model, domain = Regression(self.basis, self.prior), _domain(self.interval)
        model.basis.require_size(domain)
        size = model.basis.columns(domain.example[None], domain).shape[1]
        vars(self).update(model=model, domain=domain, _totals=_Totals(np.zeros((0, size + 1))))

    @property
    def count(self) -> int:
        return self._totals.count

    def update(self, x: Any, y: Any, sigma: Any = None) -> Self:
        """The state after one more point, or a batch. Rows with missing values are skipped."""
        x, y, bars = _rows(self.domain, x, y, sigma)
        old = self._totals
        if old.count and old.has_bars != (sigma is not None):
            raise InputError("Give sigma with every update, or with none.")
        factor = old.factor
        for rows in (slice(start, start + BLOCK) for start in range(0, len(y), BLOCK)):
            block = np.empty((len(factor) + len(y[rows]), factor.shape[1]), order="F")
            block[: len(factor)], new = factor, block[len(factor) :]
            new[:, :-1], new[:, -1] = self.model.basis.columns(x[rows], self.domain), y[rows]
            new /= bars[rows, None]
            factor = triangle([block])
        state = copy.copy(self)
        vars(state).pop("_fit", None)
        vars(state)["_totals"] = _Totals(
            factor,
            old.count + len(y),
            sigma is not None,
            old.log_bars + float(np.log(bars).sum()),
            old.squared_bars + float(bars @ bars),
            zlib.crc32(y.tobytes(), old.checksum),
        )
        return state

    @cached_property
    def _fit(self) -> RegressionFit:
        totals, basis, none = self._totals, self.model.basis, np.empty((0, 1))
        typical = math.sqrt(totals.squared_bars / totals.count) if totals.count else 1.0
        sigma = np.array([[typical]]) if totals.has_bars else None
        seen = _Seen(none, none, sigma, self.domain, ("y",), count=totals.count)
        self.model.require_fit(seen)
        factor = totals.factor if totals.count else np.zeros((1, totals.factor.shape[1]))
        (solution,) = solve([basis], [factor], self.prior, seen)
        flat = self.prior.invariant
        subject = seen.subject(flat and basis.constant, flat)
        evidence = Evidence(
            solution.log_evidence + math.log(typical) - totals.log_bars if totals.count else 0.0,
            solution.error,
            self.prior.method,
            replace(subject, data=f"stream {totals.count} {totals.checksum:08x}"),
        )
        return RegressionFit(self.model, seen, evidence, (solution,), np.zeros(1))

    @property
    def evidence(self) -> Evidence:
        """Comparable with that of any other model that has seen the same stream."""
        return self._fit.evidence

    @property
    def log_evidence(self) -> float:
        return self._fit.log_evidence

    @property
    def weights(self) -> Array:
        return self._fit.weights

    @property
    def weight_covariance(self) -> Array:
        return self._fit.weight_covariance

    @property
    def noise_std(self) -> float:
        return self._fit.noise_std

    def summary(self) -> dict[str, float]:
        return self._fit.summary()

    def predict(self, x: Any, sigma: Any = None, noise: bool = True) -> Predictive:
        return self._fit.predict(x, sigma, noise)

    def sample_curves(self, x: Any, count: int, rng: np.random.Generator) -> Array:
        return self._fit.sample_curves(x, count, rng)

    def __repr__(self) -> str:
        return f"Sequential({self.model.name}) after {self.count:,} rows"


@dataclass(frozen=True, eq=False, repr=False)
class LeastMeanSquares(ReadOnly):
    """The rule w ← w + η(y − w'φ)φ, from w = 0. `interval` is as in `Sequential`.

    A given `step` η acts on the design as it stands. The default acts on well-conditioned columns
    and is 1 / (max |φ|² √(1 + n / 10M)) at row n, so that no update overshoots and the weights
    settle.
    """

    basis: Any
    interval: Any
    step: float | None = None
    count: int = field(init=False, default=0)
    domain: Domain = field(init=False)
    _weights: Array = field(init=False)
    _longest: float = field(init=False, default=1e-300)
    _largest: float = field(init=False, default=0.0)

    def __post_init__(self) -> None:
        if self.step is not None:
            require_positive("step", self.step)
        basis, domain = as_basis(self.basis), _domain(self.interval)
        basis.require_size(domain)
        vars(self).update(basis=basis, domain=domain, _weights=np.zeros(basis.column_count(domain)))
        super().__post_init__()

    def _features(self, x: Array) -> Array:
        if self.step is None:
            return self.basis.columns(x, self.domain)
        return self.basis.design(x, self.domain)

    @property
    def weights(self) -> Array:
        """On `basis.design`."""
        mixing = None if self.step else self.basis.mixing(self.domain)
        return unmix(mixing, self._weights.copy())

    def predict(self, x: Any) -> Array:
        """The curve at x, (n,)."""
        return self._features(self.domain.points(x)) @ self._weights

    def update(self, x: Any, y: Any) -> Self:
        """The state after these points, taken in order. Rows with missing values are skipped."""
        x, y, _ = _rows(self.domain, x, y)
        weights, longest = self._weights, self._longest
        largest = max(self._largest, np.abs(y).max(initial=0))
        for start in range(0, len(y), BLOCK):
            features = np.ascontiguousarray(self._features(x[start : start + BLOCK]))
            lengths = np.maximum.accumulate(np.maximum((features**2).sum(axis=1), longest))
            seen, longest = self.count + start + np.arange(len(features)), lengths[-1]
            steps = self.step or 1 / (lengths * np.sqrt(1 + seen / (10 * len(weights))))
            with np.errstate(all="ignore"):
                weights = _descend(weights, features, y[start : start + BLOCK], steps)
                stable = not self.step or np.abs(features @ weights).max() <= 1e3 * largest
            if not stable:
                raise InputError(
                    f"The weights diverge with step={self.step:g}. "
                    f"A step below {1 / longest:.3g} is safe for these rows, as is the default."
                )
        state = copy.copy(self)
        vars(state).update(
            count=self.count + len(y), _weights=weights, _longest=longest, _largest=largest
        )
        return state

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=12):
            return f"LeastMeanSquares({self.basis.name}) after {self.count:,} rows: {self.weights}"


def _descend(weights: Array, features: Array, y: Array, steps: Any) -> Array:
    """The rule row by row. Each error is linear in the earlier ones, so 64 are solved at once."""
    moves = features * np.reshape(steps, (-1, 1))
    for rows in (slice(start, start + 64) for start in range(0, len(y), 64)):
        coupling, errors = (moves[rows] @ features[rows].T).T, y[rows] - features[rows] @ weights
        weights = weights + dtrtrs(coupling, errors, lower=1, unitdiag=1)[0] @ moves[rows]
    return weights
