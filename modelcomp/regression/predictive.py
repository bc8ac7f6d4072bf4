"""Predictive distributions: at each point, a mixture of Student t's."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import special

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.errors import InputError, require_probability
from modelcomp.core.spectrum import LOG_2PI

_BLOCK = 1024


def log_student(squares: Array, freedom: Any) -> Array:
    """The log density of the standard t at ±√squares. Infinite `freedom` gives the normal."""
    freedom = np.minimum(freedom, 1e15)
    constant = np.log(special.poch(freedom / 2, 0.5)) - (np.log(freedom / 2) + LOG_2PI) / 2
    return constant - (freedom + 1) / 2 * np.log1p(squares / freedom)


@dataclass(frozen=True)
class Components:
    """`location` and `scale` are (points, K); `freedom` (inf: normal) and `weights` are (K,)."""

    location: Array
    scale: Array
    freedom: Array
    weights: Array

    @staticmethod
    def mix(parts: Sequence["Components"], shares: Any) -> "Components":
        return Components(
            np.hstack([part.location for part in parts]),
            np.hstack([part.scale for part in parts]),
            np.concatenate([part.freedom for part in parts]),
            np.concatenate([part.weights * s for part, s in zip(parts, shares, strict=True)]),
        )

    def thinned(self, count: int) -> "Components":
        """At most `count` of the components, by systematic resampling."""
        if len(self.weights) <= count:
            return self
        steps = np.rint(np.cumsum(self.weights) / self.weights.sum() * count)
        copies = np.diff(steps, prepend=0)
        kept = copies > 0
        location = self.location[:, kept]
        location += (self.mean() - location @ copies[kept] / count)[:, None]
        return Components(location, self.scale[:, kept], self.freedom[kept], copies[kept] / count)

    def mean(self) -> Array:
        return self.location @ self.weights

    def moments(self) -> tuple[Array, Array]:
        """The mean and the variance."""
        mean = self.mean()
        if (self.freedom <= 2).any():
            return mean, np.full(len(mean), np.inf)
        within = self.scale**2 / (1 - 2 / self.freedom)
        return mean, (within + (self.location - mean[:, None]) ** 2) @ self.weights

    def log_density(self, y: Array) -> Array:
        terms = log_student(((y[:, None] - self.location) / self.scale) ** 2, self.freedom)
        return log_sum_exp(terms + np.log(self.weights / self.scale))

    def cdf(self, y: Array) -> Array:
        return special.stdtr(self.freedom, (y[:, None] - self.location) / self.scale) @ self.weights

    def quantile(self, probability: float) -> Array:
        """Newton's method, kept between the components' own quantiles."""
        own = self.location + self.scale * special.stdtrit(self.freedom, probability)
        low, high, y = own.min(axis=1), own.max(axis=1), own @ self.weights
        for _ in range(100):
            excess = self.cdf(y) - probability
            low, high = np.where(excess < 0, y, low), np.where(excess < 0, high, y)
            if ((np.abs(excess) < 1e-9) | (high - low <= 1e-15 * np.abs(y))).all():
                break
            step = y - excess * np.exp(np.minimum(-self.log_density(y), 500))
            y = np.where((step >= low) & (step <= high), step, (low + high) / 2)
        return y

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """(points, count)."""
        shape = (len(self.location), count)
        chosen = rng.choice(len(self.weights), shape, p=self.weights / self.weights.sum())
        noise = rng.standard_t(np.minimum(self.freedom, 1e15)[chosen])
        location, scale = (np.take_along_axis(a, chosen, 1) for a in (self.location, self.scale))
        return location + scale * noise


@dataclass(frozen=True)
class Predictive:
    """The distribution of y at each of `size` points. Results are (size,), or (size, outputs).

    `outputs` has, for each output, a function from a slice of the points to their `Components`,
    so that a million points never hold all their components at once. `shortcuts` may have, for
    each, a cheaper function to their mean and variance.
    """

    size: int
    outputs: tuple[Callable[[slice], Components], ...]
    single: bool = True
    shortcuts: tuple[Callable[[slice], tuple[Array, Array]], ...] = ()

    @staticmethod
    def mix(parts: Sequence["Predictive"], shares: Any) -> "Predictive":
        """The mixture of distributions at the same points."""

        def mixed(k: int) -> Callable[[slice], Components]:
            return lambda rows: Components.mix([part.outputs[k](rows) for part in parts], shares)

        first = parts[0]
        return Predictive(first.size, tuple(map(mixed, range(len(first.outputs)))), first.single)

    def thinned(self, count: int = 100) -> "Predictive":
        """A mixture of at most `count` parts with the same mean: close enough to draw, and fast."""

        def thin(output: Callable[[slice], Components]) -> Callable[[slice], Components]:
            made = cache(lambda start, stop: output(slice(start, stop)).thinned(count))
            return lambda rows: made(rows.start, rows.stop)

        return Predictive(self.size, tuple(map(thin, self.outputs)), self.single)

    def _each(self, compute: Callable[..., Array], y: Any = None) -> Array:
        if y is not None:
            y = np.asarray(y, dtype=float)
            if y.size != self.size * len(self.outputs):
                raise InputError(f"y has shape {y.shape}, for {self.size} predicted points.")
            y = y.reshape(self.size, -1)
        blocks = [slice(start, start + _BLOCK) for start in range(0, self.size or 1, _BLOCK)]
        columns = [
            np.concatenate(
                [compute(output(rows), *([] if y is None else [y[rows, k]])) for rows in blocks]
            )
            for k, output in enumerate(self.outputs)
        ]
        return columns[0] if self.single else np.stack(columns, axis=1)

    @cached_property
    def _moments(self) -> Array:
        if not self.shortcuts:
            return self._each(lambda components: np.stack(components.moments(), axis=-1))
        moments = np.empty((2, self.size, len(self.shortcuts)))
        for start, k in itertools.product(range(0, self.size, 4 * _BLOCK), range(moments.shape[2])):
            rows = slice(start, start + 4 * _BLOCK)
            moments[0, rows, k], moments[1, rows, k] = self.shortcuts[k](rows)
        return np.moveaxis(moments[..., 0] if self.single else moments, 0, -1)

    @property
    def mean(self) -> Array:
        return self._moments[..., 0].copy()

    @property
    def std(self) -> Array:
        """Infinite if there are too few points for the variance to exist; intervals still do."""
        return np.sqrt(self._moments[..., 1])

    def quantile(self, probability: float) -> Array:
        require_probability(probability)
        return self._each(lambda components: components.quantile(probability))

    def interval(self, probability: float = 0.9) -> tuple[Array, Array]:
        """The lower and upper ends of the central interval."""
        require_probability(probability)
        return self.quantile((1 - probability) / 2), self.quantile((1 + probability) / 2)

    def log_density(self, y: Any) -> Array:
        return self._each(Components.log_density, y)

    def cdf(self, y: Any) -> Array:
        return self._each(Components.cdf, y)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draws that are independent from point to point, (count, size[, outputs])."""
        return np.moveaxis(self._each(lambda components: components.sample(count, rng)), -1, 0)

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=8):
            return f"Predictive(mean={self.mean}, std={self.std})"
