"""The evidence of a Gaussian mixture, by a particle filter over the assignments of its points.

Weights, means and covariances are integrated out, so a particle is β and each component's sums of
features. Points enter one at a time; each particle tries the new point in every component, and the
offspring are thinned. Now and then a Gibbs sweep reassigns the points seen so far. Each run gives
an unbiased estimate of the evidence, over all K! labellings, so independent runs give its error.
"""

import math

import numpy as np
from scipy.special import gammaln

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.components import Form
from modelcomp.core.mixture import CONCENTRATION, draw_coefficients, reassign, resample

_FLATTENING = 0.85  # offspring survive by this power of their weight, so long shots last longer
_GROWTH = 1.15  # of the number of points between sweeps


def _order(points: Array, rng: np.random.Generator) -> Array:
    """A random order whose every beginning resembles the whole, so that late points bring few
    surprises. The points are halved again and again, and the halves take turns."""
    count = len(points)
    order, turn, starts = np.arange(count), np.zeros(count, int), np.zeros(1, int)
    for level in range((count - 1).bit_length()):
        sizes, placed = np.diff(starts, append=count), points[order]
        group = np.repeat(np.arange(len(starts)), sizes)
        spans = np.maximum.reduceat(placed, starts) - np.minimum.reduceat(placed, starts)
        widest = (spans * rng.uniform(0.7, 1, spans.shape)).argmax(axis=1)
        signs = rng.choice([-1, 1], len(starts))
        order = order[np.lexsort((placed[np.arange(count), widest[group]] * signs[group], group))]
        middles = starts + (sizes + 1) // 2
        turn += (np.arange(count) >= middles[group]) << level
        starts = np.union1d(starts, middles[sizes > 1])
    return order[np.argsort(turn)]


class _Particles:
    """`sums` (features, K, runs, size); their `spread`, (K, runs, size); and the `place` of β among
    the form's scales, with the `log_weights`, both (runs, size). At first each β has a particle."""

    def __init__(self, form: Form, shape: tuple[int, int, int], points: int) -> None:
        self.form, scales = form, len(form.scales)
        counts = np.arange(points + 1.0)[:, None]
        self.constants = form.log_constant(counts, form.scales) + gammaln(counts + CONCENTRATION)
        self.gains = np.diff(self.constants, axis=0).ravel()
        self.sums = np.zeros((*shape, scales))
        self.place = np.tile(np.arange(scales), (shape[-1], 1))
        self.log_weights = np.full(self.place.shape, -math.log(scales))
        self.spread = form.log_spread(self.sums, form.scales[self.place])

    def admit(self, features: Array, size: int, rng: np.random.Generator) -> None:
        """Add one point to each run, (features, runs), and keep `size` of the offspring."""
        form, (width, count, runs, parents) = self.form, self.sums.shape
        features = features[:, None, :, None]
        tried = form.log_spread(self.sums + features, form.scales[self.place])
        gains = self.gains.take(self.sums[0].astype(int) * len(form.scales) + self.place)
        offspring = np.hstack(tried - self.spread + gains + self.log_weights)
        chances = _FLATTENING * offspring
        picked = resample(chances, size, rng)
        self.log_weights = (offspring - chances).take(picked).reshape(runs, size)
        self.log_weights += log_sum_exp(chances)[:, None] - math.log(size)
        run, rest = np.divmod(picked.reshape(runs, size), count * parents)
        component, parent = np.divmod(rest, parents)
        parent += run * parents
        joined = component == np.arange(count)[:, None, None]
        self.sums = self.sums.reshape(width, count, -1).take(parent, axis=2)
        self.sums += joined * features
        before = self.spread.reshape(count, -1).take(parent, axis=1)
        self.spread = np.where(joined, tried.take(component * runs * parents + parent), before)
        self.place = self.place.take(parent)

    def sweep(self, features: Array, rng: np.random.Generator) -> None:
        """Redraw the assignments of the points so far, (runs, features, n), and then β."""
        form = self.form
        coefficients = draw_coefficients(form, self.sums, form.scales[self.place], rng)
        for run, block in enumerate(features):
            self.sums[:, :, run] = reassign(coefficients[:, :, run], block, rng)
        other = self.place + rng.choice([-3, -2, -1, -1, 1, 1, 2, 3], self.place.shape)
        other = np.where((other < 0) | (other >= len(form.scales)), self.place, other)
        old, new = (form.log_spread(self.sums, form.scales[place]) for place in (self.place, other))
        counts = self.sums[0].astype(int)
        change = new - old + self.constants[counts, other] - self.constants[counts, self.place]
        moved = change.sum(axis=0) > -rng.standard_exponential(other.shape)
        self.place, self.spread = np.where(moved, other, self.place), np.where(moved, new, old)


def filtered_evidences(
    form: Form, points: Array, count: int, runs: int, size: int, rng: np.random.Generator
) -> Array:
    """The log evidence of `count` components from each of `runs` filters of `size` particles."""
    orders = np.array([_order(points, rng) for _ in range(runs)])
    features = np.moveaxis(form.features(points.T)[:, orders], 0, 1).copy()
    particles = _Particles(form, (features.shape[1], count, runs), len(points))
    due = 6.0
    for seen in range(1, len(points) + 1):
        particles.admit(features[..., seen - 1].T, size, rng)
        if due <= seen < len(points):
            particles.sweep(features[..., :seen], rng)
            due = _GROWTH * seen
    total = CONCENTRATION * count
    return (
        log_sum_exp(particles.log_weights) + math.lgamma(total) - math.lgamma(len(points) + total)
    )
