"""The exact sum over all subsets, as a binary tree that is walked a batch of nodes at a time.

Factors go down the tree and posterior sums come back up. Half of the nodes are leaves, a quarter
have one column left, and so on, so the cost of a subset does not grow with their number.
"""

from typing import NamedTuple

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.regression.subsets.problem import Posterior, Problem
from modelcomp.regression.subsets.triangles import Batch, Moments, branch, take_first

_BATCH_NUMBERS = 2**17  # keeps a batch in the processor's cache
_BATCH_NODES = 2**13


class _Sums(NamedTuple):
    """Over the subsets below each node: log Σ prior × factor, (batch,); the same without and with
    each undecided predictor, (predictors, 2, batch); and the averaged moments."""

    log_total: Array
    log_parts: Array
    moments: Moments

    def part(self, nodes: slice) -> "_Sums":
        return _Sums(self.log_total[nodes], self.log_parts[..., nodes], self.moments[nodes])


def _log_add(a: Array, b: Array) -> Array:
    """`np.logaddexp` for finite values, which these vectorised calls do several times faster."""
    return np.maximum(a, b) + np.log(1 + np.exp(-np.minimum(np.abs(a - b), 40)))


class _Walk:
    """The walk, which keeps the best subsets and the total of each size as it meets the leaves."""

    def __init__(self, problem: Problem, top: int) -> None:
        self.problem, self.top = problem, top
        self.log_sizes = np.full(len(problem.log_prior), -np.inf)
        self.best = [np.empty((3, 0))]  # rows: log posterior, log factor, code
        self.bar = -np.inf

    def descend(self, batch: Batch, widths: list[int]) -> _Sums:
        if not widths:
            return self.leaves(batch)
        dropped, taken, rows = branch(batch, widths[0])
        nodes = len(batch.code)
        if 2 * taken.factor.size <= _BATCH_NUMBERS and 2 * nodes <= _BATCH_NODES:
            both = self.descend(dropped.join(taken), widths[1:])
            out, within = both.part(slice(nodes)), both.part(slice(nodes, None))
        else:
            out, within = self.descend(dropped, widths[1:]), self.descend(taken, widths[1:])
        total = _log_add(out.log_total, within.log_total)
        own = np.array([[out.log_total, within.log_total]])
        parts = [own, _log_add(out.log_parts, within.log_parts)]
        # Shares below 1e-87 change no moment, and their products would be slow denormal numbers.
        shares = np.exp(np.maximum([within.log_total - total, out.log_total - total], -200))
        moments = within.moments.solve(rows).mix(shares[0], out.moments, shares[1])
        return _Sums(total, np.concatenate(parts), moments)

    def leaves(self, batch: Batch) -> _Sums:
        misfit = batch.misfit
        log_factor, first, second = self.problem.factors(batch.rank, misfit)
        log_weight = log_factor + self.problem.log_prior[batch.size]
        peak = log_weight.max()
        sizes = np.bincount(batch.size, np.exp(log_weight - peak), len(self.log_sizes))
        with np.errstate(divide="ignore"):
            self.log_sizes = np.logaddexp(self.log_sizes, np.log(sizes) + peak)
        if peak > self.bar:
            self.best.append(
                np.array([log_weight, log_factor, batch.code])[:, log_weight > self.bar]
            )
            if sum(held.shape[1] for held in self.best) > 2 * self.top:
                self.bar = self.leaders()[0, -1]
        moments = Moments.start(misfit, first, second, self.problem.count)
        return _Sums(log_weight, np.empty((0, 2, len(misfit))), moments)

    def leaders(self) -> Array:
        held = np.concatenate(self.best, axis=1)
        self.best = [held[:, np.argsort(-held[0])[: self.top]]]
        return self.best[0]


def work(widths: Array) -> float:
    """Roughly how many multiplications `enumerate_subsets` needs."""
    left = np.cumsum(widths[::-1])[::-1] + 1
    return float((2.0 ** np.arange(len(widths)) * widths * left**2).sum())


def enumerate_subsets(problem: Problem, top: int) -> Posterior:
    """The exact posterior. It is fastest with the widest candidates first."""
    factor, rank, rows = take_first(problem.factor[..., None], problem.always)
    walk, zero = _Walk(problem, top), np.zeros(1, np.intp)
    sums = walk.descend(Batch(factor, rank, zero, zero), problem.widths.tolist())
    _, log_factor, code = walk.leaders()
    bits = np.arange(len(problem.widths))[::-1]
    return Posterior(
        log_total=float(sums.log_total[0]),
        log_total_error=problem.factors.error,
        log_odds=sums.log_parts[:, 1, 0] - sums.log_parts[:, 0, 0],
        inclusion_error=np.zeros(len(bits)),
        sizes=np.exp(walk.log_sizes - sums.log_total[0]),
        top=(code.astype(np.intp)[:, None] >> bits & 1).astype(bool),
        top_log_factor=log_factor,
        moments=sums.moments.solve(rows),
    )
