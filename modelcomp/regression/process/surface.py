"""The log posterior of a Gaussian process's hyperparameters, and its derivatives.

A point is the kernel's z, which have standard normal priors, followed by log g.
"""

import itertools
import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import Inapplicable
from modelcomp.core.spectrum import LOG_2PI, BestNoise, GammaNoise, KnownNoise, Noise
from modelcomp.regression.priors import Hierarchical
from modelcomp.regression.process import dense, low_rank, sequence
from modelcomp.regression.process.hyperpriors import Unknown
from modelcomp.regression.process.kernel import Kernel
from modelcomp.regression.process.solver import Centred, Solver

# Rounding error in a covariance is about 1e-16 of its largest eigenvalue, and must stay well below
# the noise. So the prior lets rows × signal variance / noise variance approach this, and no more.
MAX_SIGNAL = 1e12
SATURATED = 0.7
_FAINT = 1e-6  # the weight of the priors in a maximum, which keeps a flat direction finite
_NUDGE = 2e-2  # of a step, for the derivative of a kernel
_PRECISE_ROWS = 1000  # up to which precision is worth a dense factorisation


def solvers_for(kernel: Kernel, rows: Centred) -> list[Solver]:
    """Those that suit, fastest first."""
    count = len(rows.data)
    able: list[Solver] = [dense.Dense(kernel, rows)] if count <= dense.MAX_ROWS else []
    if rows.data.x.shape[1] == 1:
        if kernel.rank(rows.data.domain.span[0]) <= min(low_rank.MAX_RANK, count / 2):
            return [low_rank.LowRank(kernel, rows)]
        terms = kernel.exponentials()
        if terms and count * sequence.width(terms) ** 2 <= sequence.MAX_VALUES:
            able.append(sequence.Sequence(kernel, rows, terms))
    if not able:
        where = " and several inputs" if rows.data.x.shape[1] > 1 else ""
        raise Inapplicable(
            f"{count:,} rows are too many for this kernel{where}; any kernel takes "
            f"{dense.MAX_ROWS:,}."
        )
    return sorted(able, key=lambda solver: solver.work)


@dataclass(frozen=True, eq=False)
class Surface:
    """Call it for the height at a point. `summit` holds the best height so far, and its point.

    With `maximise`, the height is the likelihood at the best noise level instead.
    """

    kernel: Kernel
    unknowns: list[Unknown]
    rows: Centred
    prior: Hierarchical
    maximise: bool
    summit: list = field(default_factory=lambda: [-math.inf, None], init=False)
    _held: dict[bytes, list[Solver]] = field(default_factory=dict, init=False)

    @cached_property
    def noise(self) -> Noise:
        if self.rows.data.sigma is not None:
            return KnownNoise()
        return BestNoise() if self.maximise else GammaNoise()

    @property
    def count(self) -> int:
        """The number of values left once the constant is integrated out."""
        return len(self.rows.data) - 1

    @cached_property
    def places(self) -> list[tuple[slice, Unknown]]:
        """Each unknown with its part of a point."""
        ends = itertools.accumulate(unknown.size for unknown in self.unknowns)
        return [(slice(end - u.size, end), u) for u, end in zip(self.unknowns, ends, strict=True)]

    def filled(self, point: Array) -> Kernel:
        z = np.minimum(np.maximum(point, -20), 20)
        return self.kernel.filled(unknown.value(z[place]) for place, unknown in self.places)

    def solver(self, point: Array) -> Solver:
        """The last kernel's are kept, since points that differ in g alone come in runs."""
        if (key := point[:-1].tobytes()) not in self._held:
            self._held.clear()
            self._held[key] = solvers_for(self.filled(point), self.rows)
        fastest, *others = self._held[key]
        limit = 0.03 * fastest.ceiling
        if (
            not others
            or len(self.rows.data) > _PRECISE_ROWS
            or limit > MAX_SIGNAL / self.rows.precision
        ):
            return fastest
        return fastest if self._wanted(point) < limit * fastest.variance else others[0]

    def _wanted(self, point: Array) -> float:
        """The curve's variance over the data, over σ²: g·scale², as in a basis regression."""
        return math.exp(min(point[-1], 200)) * self.prior.scale**2 * self.rows.typical_noise

    def _ceiling(self, point: Array) -> float:
        return min(MAX_SIGNAL / self.rows.precision, self.solver(point).ceiling)

    def saturation(self, point: Array) -> float:
        """The ratio as a fraction of the most that rounding error allows."""
        ratio = self._wanted(point) / max(self.solver(point).variance, 1e-14)
        return ratio / math.hypot(ratio, self._ceiling(point))

    def held_down(self, point: Array) -> bool:
        """Whether the limit spoils the fit: it binds, and is the solver's own and not the prior's,
        or error bars keep the noise from rising to meet it."""
        own = self.solver(point).ceiling < MAX_SIGNAL / self.rows.precision / 10
        return bool(
            self.saturation(point) > SATURATED and (own or self.rows.data.sigma is not None)
        )

    def ratio(self, point: Array) -> float:
        """The kernel's variance over σ²."""
        return self.saturation(point) * self._ceiling(point)

    def terms(self, point: Array) -> tuple[float, float]:
        log_determinant, misfit = self.solver(point).terms(self.ratio(point))
        return log_determinant, max(misfit, 1e-290)

    def log_prior(self, point: Array) -> float:
        z, log_g = point[:-1], point[-1]
        if self.maximise:
            return -_FAINT * float(point @ point)
        return float(self.prior.log_density(log_g) - (z @ z + len(z) * LOG_2PI) / 2)

    def __call__(self, point: Array) -> float:
        if point[-1] < -30:
            return -1e300
        log_determinant, misfit = self.terms(point)
        fit = self.noise.log_marginal(np.asarray(misfit), self.count)
        height = float(fit) - log_determinant / 2 + self.log_prior(point)
        if height > self.summit[0]:
            self.summit[:] = height, point.copy()
        return height

    def thinned(self, size: int) -> "Surface":
        """On fewer rows: half from everywhere, and half from one place to show fine detail."""
        data = self.rows.data
        order = generator(0, "thinned").permutation(len(data))
        unit = data.domain.unit(data.x)
        nearest = np.argsort(((unit - np.median(unit, axis=0)) ** 2).sum(axis=1))
        kept = np.union1d(order[: size // 2], nearest[: size // 2])
        return replace(self, rows=replace(self.rows, data=data.rows(kept)))

    def slopes(self, point: Array, height: float, steps: Array) -> tuple[Array, Array]:
        """The gradient, and minus the Hessian. `steps` are small beside the peak's widths."""
        solver = self.solver(point)
        costly = self.rows.data.x.shape[1] > 1 or self.count > 300
        if isinstance(solver, dense.Dense) and len(point) > 2 and costly:
            return self._information(solver, point, _NUDGE * steps)
        moves, size = np.diag(steps), len(point)
        up, down, both = np.empty(size), np.empty(size), np.zeros((size, size))
        for i in reversed(range(size)):
            down[i], up[i] = self(point - moves[i]), self(point + moves[i])
            for j in reversed(range(i + 1, size)):
                both[i, j] = up[i] + up[j] - height - self(point + moves[i] + moves[j])
        curvature = (both + both.T + np.diag(2 * height - up - down)) / np.outer(steps, steps)
        return (up - down) / (2 * steps), curvature

    def _information(self, solver: dense.Dense, point: Array, sizes: Array) -> tuple[Array, Array]:
        """From one inverse, with the average of the observed and expected information as the
        curvature (Gilmour, Thompson and Cullis 1995)."""
        ratio, size = self.ratio(point), len(point)
        factor, nudges = solver.factor(ratio), np.diag(sizes)
        traces, pulls, means = solver.responses(
            factor, [self.filled(point + n) for n in nudges[:-1]]
        )
        # Each derivative of A is a combination of K and the changes in K.
        mixing = np.eye(size, k=-1) / sizes
        mixing[0] = np.append(means[1:] / sizes[:-1] / max(solver.variance, 1e-14), 1)
        mixing[0] *= 1 - self.saturation(point) ** 2
        traces, pulls = ratio * traces @ mixing, ratio * pulls @ mixing
        misfit, gains = factor.pull @ self.rows.data.y[:, 0], factor.pull @ pulls
        variance = self.noise.posterior(np.asarray(misfit), self.count)[0]
        curvature = pulls.T @ solver.project(factor, pulls)
        if self.rows.data.sigma is None:
            curvature -= np.outer(gains, gains) / misfit
        moves = 1e-3 * np.eye(size)
        up, down = (np.array([self.log_prior(point + m) for m in ms]) for ms in (moves, -moves))
        bend = (2 * self.log_prior(point) - up - down) / 1e-6
        gradient = (gains / variance - traces) / 2 + (up - down) / 2e-3
        return gradient, curvature / (2 * variance) + np.diag(bend)
