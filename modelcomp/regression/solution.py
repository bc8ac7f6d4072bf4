"""The posterior of one fixed design under one prior, for a batch of designs at a time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.quadrature import Integral, gauss_rule
from modelcomp.core.spectrum import BestNoise, Decomposition, KnownNoise, Noise, Spectrum, decompose
from modelcomp.regression.basis import Basis
from modelcomp.regression.observations import Observations
from modelcomp.regression.priors import Prior

# Residuals below this fraction of y's length are rounding. They count as exactly that large, so
# that of the curves that fit perfectly, the simplest wins.
RESOLUTION = 64 * np.finfo(float).eps


@dataclass(frozen=True)
class _Whitened:
    """A design in the engine's terms. `head` is the triangle's row of the flat constant, if any."""

    design: Array
    target: Array
    root: Array
    centre: Array | None
    head: Array | None


@dataclass(frozen=True)
class Posterior:
    """Weights on a basis's columns: offset + axes·z, with z independent given g and σ.

    At each node of g, of probability exp(`log_weights`) (nodes,), z ~ N(`mean`, σ²·`spread`), both
    (k, nodes), and σ² ~ `freedom`·`variance`/χ²(`freedom`) with `variance` (nodes,).
    """

    offset: Array
    axes: Array
    mean: Array
    spread: Array
    variance: Array
    freedom: float
    log_ratio: Array
    log_weights: Array

    @cached_property
    def moments(self) -> tuple[Array, Array, float]:
        """The weights' mean, a root of their covariance, and the mean of σ², if freedom > 2."""
        shares = np.exp(self.log_weights)
        variance = shares * self.variance / (1 - 2 / self.freedom)
        centre = self.mean @ shares
        between = (self.mean - centre[:, None]) * np.sqrt(shares)
        root = np.linalg.qr(np.vstack([np.diag(np.sqrt(self.spread @ variance)), between.T])).R
        return self.offset + self.axes @ centre, self.axes @ root.T, float(variance.sum())


@dataclass(frozen=True)
class _Batch:
    """Designs solved together, padded with zeros to one size."""

    prior: Prior
    noise: Noise
    decomposition: Decomposition
    spectrum: Spectrum
    integral: Integral
    statistics: Array


@dataclass(frozen=True)
class Solution:
    """One design's evidence. The posterior is worked out only when it is asked for."""

    basis: Basis
    log_evidence: float
    error: float
    _whitened: _Whitened
    _batch: _Batch
    _index: int

    @property
    def statistics(self) -> Array:
        """Effective parameters, the log Occam factor, and BIC."""
        return self._batch.statistics[self._index]

    @property
    def spectrum(self) -> Spectrum:
        whole, i = self._batch.spectrum, self._index
        return Spectrum(whole.power[i], whole.energy[i], whole.residual[i], whole.size)

    def rescaled(self, scales: Array) -> Array:
        """The log evidence with the weights' prior standard deviation multiplied by each scale."""
        one, batch = self.spectrum, self._batch
        spectra = replace(
            one, power=one.power * scales[:, None] ** 2, residual=np.full(len(scales), one.residual)
        )
        change = batch.prior.ratio(spectra, batch.noise).log_value
        return self.log_evidence + change - batch.integral.log_value[self._index]

    @cached_property
    def posterior(self) -> Posterior:
        batch, i, whitened = self._batch, self._index, self._whitened
        # Every other node integrates to 1e-4, as the quadrature has checked.
        log_ratio, log_weights = batch.integral.nodes[i, ::2], batch.integral.log_weights[i, ::2]
        kept = log_weights > log_weights.max() - 20
        log_ratio, log_weights = log_ratio[kept], log_weights[kept] - log_sum_exp(log_weights[kept])
        spectrum, columns = self.spectrum, whitened.design.shape[1]
        inverse, shares = np.exp(-log_ratio), np.exp(log_weights)
        weakest = spectrum.power[:columns].min(initial=np.inf) * (columns <= len(spectrum.power))
        if len(shares) > 8 and inverse @ shares < 0.01 * weakest:
            # The data outweigh the prior in every direction, so all is nearly linear in 1/g.
            inverse, shares = gauss_rule(inverse, shares, 4)
            log_ratio, log_weights = -np.log(inverse), np.log(shares)
        variance, freedom = batch.noise.posterior(spectrum.terms(log_ratio)[1], spectrum.count)

        vectors = batch.decomposition.vectors[i]
        if (missed := len(vectors) - vectors.shape[1]) > 0:
            # Directions that the data miss keep their prior variance.
            vectors = np.hstack([vectors, np.linalg.qr(vectors, mode="complete").Q[:, -missed:]])
        singular = np.pad(np.sqrt(spectrum.power), (0, missed))[:, None]
        projected = np.pad(batch.decomposition.projected[i], ((0, missed), (0, 0)))
        spread = 1 / (np.exp(-log_ratio) + singular**2)
        mean = spread * singular * projected

        root = whitened.root
        vectors = vectors[: root.shape[-1]]
        axes = root[:, None] * vectors if root.ndim == 1 else root @ vectors
        offset = np.zeros(len(axes)) if whitened.centre is None else whitened.centre
        if (head := whitened.head) is not None:
            # The flat constant absorbs the mean of the rest, and has its own uncertainty.
            offset = np.concatenate([[head[-1] / head[0]], offset])
            top = np.concatenate([[1.0], -head[1:-1] @ axes]) / head[0]
            axes = np.vstack([top, np.pad(axes, ((0, 0), (1, 0)))])
            mean = np.pad(mean, ((1, 0), (0, 0)))
            spread = np.pad(spread, ((1, 0), (0, 0)), constant_values=1)
        return Posterior(offset, axes, mean, spread, variance, freedom, log_ratio, log_weights)

    def as_weights(self, values: Array, data: Observations) -> Array:
        """From weights on the basis's columns, along the first axis, to weights on its design."""
        mixing = self.basis.mixing(data.domain)
        return values if mixing is None else solve_triangular(mixing, values)


def solve(
    bases: Sequence[Basis], triangles: Sequence[Array], prior: Prior, data: Observations
) -> list[Solution]:
    """Solve each basis from its triangle of [columns | y]."""
    whitened = [_whiten(b, factor, prior, data) for b, factor in zip(bases, triangles, strict=True)]
    batches = defaultdict(list)
    for place, one in enumerate(whitened):
        # Padding wastes little between designs of like size.
        batches[one.head is None, max(one.design.shape[1], 15).bit_length()].append(place)
    floor = RESOLUTION**2 * float(triangles[0][:, -1] @ triangles[0][:, -1]) + 1e-290
    jacobian = 0.0 if data.sigma is None else -float(np.log(data.sigma).sum())
    solutions = {}
    for places in batches.values():
        members = [whitened[place] for place in places]
        batch = _solve_batch(members, prior, data, floor, jacobian)
        values, errors = batch.integral.log_value.tolist(), batch.integral.error.tolist()
        for i, (place, one) in enumerate(zip(places, members, strict=True)):
            constant = jacobian - (0 if one.head is None else math.log(abs(one.head[0])))
            solutions[place] = Solution(
                bases[place], values[i] + constant, errors[i], one, batch, i
            )
    return [solutions[place] for place in range(len(bases))]


def _whiten(basis: Basis, factor: Array, prior: Prior, data: Observations) -> _Whitened:
    design, target, head = factor[:, :-1], factor[:, -1], None
    if prior.invariant:
        if basis.constant:
            head, design, target = factor[0], design[1:, 1:], target[1:]
            # What is left of a column that is constant over the data is rounding.
            design = design * (np.vecdot(design.T, design.T) > 1e-24 * head[1:-1] ** 2)
        root, centre = prior.root(design, basis.groups(data.domain), len(data)), None
    else:
        root, centre = prior.root(design, [], len(data)), prior.centre(design.shape[1])
        if (mixing := basis.mixing(data.domain)) is not None:
            root = mixing * root if root.ndim == 1 else mixing @ root
            centre = None if centre is None else mixing @ centre
        if centre is not None:
            target = target - design @ centre
    return _Whitened(design * root if root.ndim == 1 else design @ root, target, root, centre, head)


def _solve_batch(
    members: list[_Whitened], prior: Prior, data: Observations, floor: float, jacobian: float
) -> _Batch:
    flat = members[0].head is not None
    shapes = np.array([one.design.shape for one in members])
    rows, columns = np.maximum(shapes.max(axis=0), 1)
    stacked = np.zeros((len(members), rows, columns + 1))
    for block, one in zip(stacked, members, strict=True):
        block[: len(one.target), : one.design.shape[1]] = one.design
        block[: len(one.target), -1] = one.target
    decomposition = decompose(stacked[..., :-1], stacked[..., -1:])
    real = np.arange(min(rows, columns)) < shapes.min(axis=1)[:, None]
    energy = decomposition.projected[..., 0] ** 2
    residual = decomposition.residual[:, 0] + (energy * ~real).sum(axis=1)
    spectrum = Spectrum(
        decomposition.singular**2 * real,
        energy * real,
        np.maximum(residual, floor),
        len(data) - flat,
    )
    noise = prior.noise_model(data.sigma is not None)
    integral = prior.ratio(spectrum, noise)

    # The best fit is the likelihood at the posterior mean curve, with the noise at its best.
    kept = 1 / (1 + spectrum.power[:, :, None] * np.exp(integral.nodes)[:, None, :])
    kept = (kept @ np.exp(integral.log_weights)[..., None])[..., 0]
    best = noise if isinstance(noise, KnownNoise) else BestNoise()
    misfit = spectrum.residual + (spectrum.energy * kept**2).sum(axis=1)
    parameters = shapes[:, 1] + flat
    size = max(len(data), 1)  # sequential learning starts from no data
    bic = -2 * (best.log_marginal(spectrum.residual, size) + jacobian)
    bic += (parameters + (best is not noise)) * math.log(size)
    statistics = np.array(
        [
            (1 - kept).sum(axis=1) + flat,
            integral.log_value - best.log_marginal(misfit, max(spectrum.count, 1)),
            np.where(parameters < len(data), bic, np.nan),
        ]
    )
    return _Batch(prior, noise, decomposition, spectrum, integral, statistics.T)
