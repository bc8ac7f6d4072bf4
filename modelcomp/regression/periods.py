"""The integral of a Fourier model's evidence over its period."""

import math
from dataclasses import replace

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.errors import Inapplicable, InputError
from modelcomp.core.quadrature import integrate_panels
from modelcomp.regression.bases import Polynomial
from modelcomp.regression.basis import Basis, Sum
from modelcomp.regression.fourier import FourierBasis
from modelcomp.regression.priors import Prior
from modelcomp.regression.reduction import Reducer
from modelcomp.regression.solution import Solution, solve
from modelcomp.regression.waves import Waves

# Cycles of the highest harmonic over the range of x. By default, uneven spacing takes the search
# at most to the first and a long table to the second; a given range may reach the third.
UNEVEN_CYCLES, DEFAULT_CYCLES, MAX_CYCLES = 2048, 32_768, 100_000
_ALL_PANELS, _BEST_PANELS, _SAMPLES = 160, 48, 128


def open_periods(basis: Basis) -> list[FourierBasis]:
    return [part for part in basis.parts if isinstance(part, FourierBasis) and part.searched]


def integrate_period(
    basis: Basis, prior: Prior, reducer: Reducer
) -> tuple[list[Solution], Array, float]:
    """Solutions at the nodes of the integral, the log prior mass of each, and the error.

    The variable is the number of cycles over the range of x, with a log-uniform prior. Every
    panel is integrated if there are few. Otherwise a periodogram picks those that can hold a
    peak, and an even sample stands for the rest.
    """
    data, (wave, *others) = reducer.data, open_periods(basis)
    if others:
        raise InputError(f"{basis.name} has two unknown periods. Give at least one of them.")
    if data.x.shape[1] > 1:
        raise Inapplicable("With several inputs, a Fourier basis needs its period given.")
    span, middle = data.domain.span[0], (data.domain.low + data.domain.high)[0] / 2
    low, high = _range(wave, reducer)
    products, place = _waves(basis, wave, reducer, high)
    solved: dict[float, Solution] = {}

    def log_prior(cycles: Array) -> Array:
        return -np.log(cycles * math.log(high / low))

    def integrand(cycles: Array) -> Array:
        # Phases count from the middle, so that weights at nearby periods are alike.
        waves = [replace(wave, period=span / count, origin=middle) for count in cycles.tolist()]
        bases = [Sum(tuple(w if part is wave else part for part in basis.parts)) for w in waves]
        quick = products.triangles(cycles, wave.harmonics, place)
        slow = iter(reducer.triangles([b for b, q in zip(bases, quick, strict=True) if q is None]))
        found = solve(bases, [next(slow) if q is None else q for q in quick], prior, data)
        solved.update(zip(cycles.tolist(), found, strict=True))
        return np.array([one.log_evidence for one in found]) + log_prior(cycles)

    # A peak is at least 1/harmonics wide at its foot, and Simpson's rule puts four nodes on that.
    edges = np.linspace(low, high, max(math.ceil(2 * wave.harmonics * (high - low) - 1e-3), 4) + 1)
    left, right = edges[:-1], edges[1:]
    chosen = np.ones(len(left), dtype=bool)
    if len(left) > _ALL_PANELS:
        steps = (left + (right - left) * t for t in (0, 0.25, 0.5, 0.75, 1))
        score = np.max([products.power(cycles, wave.harmonics) for cycles in steps], axis=0)
        chosen[np.argsort(-score)[_BEST_PANELS:]] = False
        chosen[: 16 + 4 * wave.harmonics] = True  # the periodogram is unreliable below a few cycles
        chosen[-1] = True  # so that a node marks the end of the range
    integral = integrate_panels(integrand, left[chosen], right[chosen], tolerance=1e-2)
    nodes, shares = integral.nodes, integral.log_weights + integral.log_value
    error = float(integral.error)
    if not chosen.all():
        # Evenly spaced in prior probability.
        mass = np.concatenate([[0], np.cumsum(np.log(right / left)[~chosen])])
        places = (np.arange(_SAMPLES) + 0.5) / _SAMPLES * mass[-1]
        panel = np.searchsorted(mass, places) - 1
        sample = left[~chosen][panel] * np.exp(places - mass[panel])
        extra = integrand(sample) + np.log(sample * mass[-1] / _SAMPLES)
        nodes, shares = np.concatenate([nodes, sample]), np.concatenate([shares, extra])
        error += float(np.exp(extra - log_sum_exp(shares)).std() * math.sqrt(_SAMPLES))
    solutions = [solved[count] for count in nodes.tolist()]
    return solutions, shares - [one.log_evidence for one in solutions], error


def _range(wave: FourierBasis, reducer: Reducer) -> tuple[float, float]:
    span = reducer.data.domain.span[0]
    if not isinstance(wave.period, tuple):
        if len(gaps := reducer.gaps) < 2:
            raise Inapplicable("A period cannot be found from two values of x.")
        # Past half a cycle a step, a wave is an alias of a slower one. Uneven data see beyond
        # their mean step, as far as their short steps go.
        short = float(np.quantile(gaps, 0.05, method="lower"))
        uneven = min(span / short / 2, 10 * len(gaps), UNEVEN_CYCLES)
        return 0.5, max(min(max(len(gaps) / 2, uneven), DEFAULT_CYCLES) / wave.harmonics, 1.0)
    if wave.harmonics * span / wave.period[0] > MAX_CYCLES:
        shortest = wave.harmonics * span / MAX_CYCLES
        raise InputError(
            f"On these data, the shortest period that can be searched is {shortest:.3g}."
        )
    return span / wave.period[1], span / wave.period[0]


def _waves(basis: Basis, wave: FourierBasis, reducer: Reducer, high: float) -> tuple[Waves, int]:
    """The inner products, shared by models with the same other terms, and the waves' place."""
    rest = Sum((Polynomial(0), *(part for part in basis.parts if part is not wave)))
    key = (repr(rest), highest := 2 ** math.ceil(math.log2(wave.harmonics * high) - 1e-5))
    if key not in reducer.shared:
        reducer.shared[key] = Waves.of(rest, reducer.triangles([rest])[0], reducer.data, highest)
    before = Sum(rest.parts[: 1 + basis.parts.index(wave)])
    return reducer.shared[key], before.column_count(reducer.data.domain)
