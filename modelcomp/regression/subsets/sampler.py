"""Block Gibbs sampling of subsets, for more candidates than can be enumerated.

A step enumerates every setting of a few candidates given the rest, and draws one. Correlated
candidates tend to share a block, so that one can replace another in a single step. Inclusion
probabilities average the exact conditional ones. Errors come from the spread of independent chains.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.regression.subsets.problem import Posterior, Problem
from modelcomp.regression.subsets.triangles import Batch, Moments, branch, take_first

CHAINS = 64
TOLERANCE = 0.003  # the standard error sought for every inclusion probability
ACCEPTABLE = 0.01  # and the most that counts as converged, if the work runs out first
_BLOCK = 6
_MOST_WORK = 3e11  # multiplications, after which the chains stop
_STEP_WORK = 3e7  # what a step costs apart from its factorisations, in the same unit


class _Sweep(NamedTuple):
    """log_parts: (candidates, 2, chains), the conditional log probabilities of out and in.
    states, log_factors: (steps, chains, candidates) and (steps, chains), after each step."""

    log_parts: Array
    states: Array
    log_factors: Array


class _Chains:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng, self.work = problem, rng, 0.0
        candidates, columns = len(problem.widths), len(problem.factor) - 1
        self.owner = np.repeat(np.arange(candidates), problem.widths)
        self.columns = np.split(np.arange(problem.always, columns), np.cumsum(problem.widths)[:-1])
        leading = problem.factor[:, [columns[0] for columns in self.columns]]
        self.likeness = np.abs(leading.T @ leading)
        # From empty to crowded, so that chains caught in different places disagree visibly.
        crowding = np.linspace(0, min(0.7, problem.count / (3 * columns), 40 / columns), CHAINS)
        self.state = rng.random((CHAINS, candidates)) < rng.permutation(crowding)[:, None]

    def condition(self, state: Array, free: Array) -> tuple[Batch, list[Array], Array]:
        """Take the columns of each `state`, which leaves the `free` columns and y.

        Also returns the removed rows and their columns, (chains, most taken). A chain with fewer
        is padded by columns orthogonal to all others, and these are numbered −1.
        """
        factor = self.problem.factor
        taken = np.hstack([np.ones((len(state), self.problem.always), bool), state[:, self.owner]])
        counts = taken.sum(axis=1)
        width = int(counts.max())
        padding = np.arange(width) >= counts[:, None]
        index = np.where(padding, -1, np.argsort(~taken, axis=1, kind="stable")[:, :width])
        stack = np.zeros((len(state), width + len(free) + 1, len(factor) + width))
        stack[:, :width, : len(factor)] = factor.T[index] * ~padding[..., None]
        stack[:, np.arange(width), len(factor) + np.arange(width)] = padding
        stack[:, width:, : len(factor)] = factor.T[[*free, -1]]
        self.work += _STEP_WORK + 2 * stack.size * stack.shape[1]
        left, rank, rows = take_first(
            np.moveaxis(np.asarray(np.linalg.qr(stack.mT, "r")), 0, -1), width
        )
        code = np.zeros(len(state), np.intp)
        return Batch(left, rank - padding.sum(axis=1), state.sum(axis=1), code), rows, index

    def blocks(self) -> list[Array]:
        """A random partition of the candidates. It ignores the state, as Gibbs sampling needs."""
        left, blocks = self.rng.permutation(len(self.likeness)), []
        while len(left):
            pull = self.likeness[left[0], left] + self.rng.exponential(0.15, len(left))
            left = left[np.argsort(-pull)]
            blocks.append(np.sort(left[:_BLOCK]))
            left = self.rng.permutation(left[_BLOCK:])
        return blocks

    def sweep(self) -> _Sweep:
        """Redraw every candidate once."""
        log_parts = np.empty((len(self.likeness), 2, CHAINS))
        states, log_factors = [], []
        for block in self.blocks():
            self.state[:, block] = False
            batch = self.condition(self.state, np.concatenate([self.columns[j] for j in block]))[0]
            for width in self.problem.widths[block]:
                dropped, taken, _ = branch(batch, width)
                batch = dropped.join(taken)
            log_factor = self.problem.factors(batch.rank, batch.misfit)[0].reshape(-1, CHAINS)
            log_weight = log_factor + self.problem.log_prior[batch.size].reshape(-1, CHAINS)
            log_weight -= log_sum_exp(log_weight, axis=0)
            settings = (np.arange(len(log_weight))[:, None] >> np.arange(len(block)) & 1) > 0
            halves = np.argsort(settings.T, axis=1).reshape(len(block), 2, -1)
            log_parts[block] = log_sum_exp(log_weight[halves], axis=2)
            drawn = np.argmax(log_weight + self.rng.gumbel(size=log_weight.shape), axis=0)
            self.state[:, block] = settings[drawn]
            states.append(self.state.copy())
            log_factors.append(log_factor[drawn, np.arange(CHAINS)])
        return _Sweep(log_parts, np.packbits(states, axis=-1), np.array(log_factors))

    def moments(self, states: Array) -> Moments:
        """The moments of the weights, averaged over `states`: (sweeps, chains, candidates)."""
        size = len(self.problem.factor)
        means, within, noise = np.zeros((*states.shape[:2], size)), np.zeros(size**2), []
        for state, mean in zip(states, means, strict=True):
            batch, rows, index = self.condition(state, np.arange(0))
            _, first, second = self.problem.factors(batch.rank, batch.misfit)
            found = Moments.start(batch.misfit, first, second, self.problem.count).solve(rows)
            index %= size  # padding lands in the last place, which holds no weight
            np.put_along_axis(mean, index, found.mean[:-1].T, axis=1)
            pairs = index.T[:, None] * size + index.T
            within += np.bincount(pairs.ravel(), found.covariance[:-1, :-1].ravel(), size**2)
            noise.append(found.noise.mean(axis=1))
        draws = means.reshape(-1, size)
        covariance = within.reshape(size, size) / len(draws) + np.cov(draws.T, bias=True)
        return Moments(
            draws.mean(axis=0)[:, None], covariance[..., None], np.mean(noise, 0)[:, None]
        )


def _standard_error(by_chain: Array) -> Array:
    return by_chain.std(axis=-1, ddof=1) / math.sqrt(by_chain.shape[-1])


def _inclusion_error(sweeps: list[_Sweep]) -> tuple[Array, bool]:
    """The standard errors, and whether the chains no longer drift."""
    chances = np.exp([sweep.log_parts[:, 1] for sweep in sweeps])
    error = _standard_error(chances.mean(axis=0))
    early, late = (half.mean(axis=0) for half in np.array_split(chances, 2))
    drift = np.abs((late - early).mean(axis=-1)) - 4 * _standard_error(late - early)
    return error, bool(drift.max() < TOLERANCE / 10)


def _log_total(
    chains: _Chains, states: Array, factors: Array, chances: Array
) -> tuple[float, float]:
    """The normaliser and its error, by bridge sampling (Meng and Wong 1996).

    The chains' `states`, (steps, chains, candidates), with their log `factors`, are set against
    as many subsets whose predictors are drawn independently, with these `chances`.
    """
    problem, chances = chains.problem, np.clip(chances, 1e-6, 1 - 1e-6)
    drawn = chains.rng.random(states.shape) < chances
    batches = (chains.condition(state, np.arange(0))[0] for state in drawn)
    drawn_factors = np.array([problem.factors(batch.rank, batch.misfit)[0] for batch in batches])
    visited, proposed = (
        own
        + problem.log_prior[held.sum(axis=-1)]
        - np.log(np.where(held, chances, 1 - chances)).sum(-1)
        for held, own in ((states, factors), (drawn, drawn_factors))
    )
    total = float(np.median(visited))
    for _ in range(100):
        above, below = (expit(v).mean(axis=0) + 1e-300 for v in (proposed - total, total - visited))
        total += math.log(above.mean() / below.mean())
    return total, math.hypot(*(float(_standard_error(v / v.mean())) for v in (above, below)))


def sample_subsets(problem: Problem, top: int, rng: np.random.Generator) -> Posterior:
    """Run the chains until every inclusion probability meets `TOLERANCE`, or the work runs out."""
    chains, candidates = _Chains(problem, rng), len(problem.widths)
    history = [chains.sweep() for _ in range(4)]
    while True:
        goal = max(32, len(history) * 3 // 2)
        while len(history) < goal and chains.work < _MOST_WORK:
            history.append(chains.sweep())
        kept = history[len(history) // 4 :]
        error, steady = _inclusion_error(kept)
        if (steady and error.max() < TOLERANCE) or chains.work >= _MOST_WORK:
            break

    def unpack(packed: Array) -> Array:
        return np.unpackbits(packed, axis=-1, count=candidates).view(bool)

    packed = np.concatenate([sweep.states for sweep in kept])
    keys = packed.view(f"V{packed.shape[-1]}")[..., 0]
    _, first, states = np.unique(keys, return_index=True, return_inverse=True)
    visited = packed.reshape(-1, packed.shape[-1])[first]
    sizes = np.bitwise_count(visited).sum(axis=1, dtype=np.intp)
    factors = np.concatenate([sweep.log_factors for sweep in kept])
    log_factors = factors.ravel()[first]
    best = np.argsort(-log_factors - problem.log_prior[sizes])[:top]
    log_parts = log_sum_exp(log_sum_exp(np.array([sweep.log_parts for sweep in kept])), axis=0)
    log_odds, stride = (
        log_parts[:, 1] - log_parts[:, 0],
        max(len(packed) // min(4 * len(kept), 200), 1),
    )
    thinned = unpack(packed[::stride])
    log_total, log_total_error = _log_total(chains, thinned, factors[::stride], expit(log_odds))
    return Posterior(
        log_total=log_total,
        log_total_error=log_total_error,
        log_odds=log_odds,
        inclusion_error=error,
        sizes=np.bincount(sizes[states].ravel(), minlength=candidates + 1) / states.size,
        top=unpack(visited[best]),
        top_log_factor=log_factors[best],
        moments=chains.moments(thinned),
        converged=steady and bool(error.max() < ACCEPTABLE),
    )
