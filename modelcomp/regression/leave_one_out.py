"""Leave-one-out predictions of a basis regression, in closed form."""

import math
from collections.abc import Iterable

import numpy as np

from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.regression.predictive import log_student
from modelcomp.regression.solution import Posterior

# Taking a row out subtracts its leverage from 1 and its misfit from the whole. Where the product of
# what is left is below this, the differences are mostly rounding.
_LEAST_LEFT = 1e-10
_LOST = 1e-3  # of the posterior, at most, may lie on such nodes


def leave_one_out(
    y: Array, bars: Array, parts: Iterable[tuple[Array, Posterior, Array, Array]]
) -> tuple[Array, Array, Array]:
    """Each row's log density and residual given the others, and whether they can be trusted.

    `bars` is (rows, 1). Each part holds the probabilities of a posterior's nodes, the posterior,
    and the `base` and `features` of its curve at the rows.
    """
    totals, means, kept, dominant = [], [], np.zeros(len(y)), np.zeros(len(y))
    for weights, posterior, base, features in parts:
        free = np.maximum(1 - (features / bars) ** 2 @ posterior.spread, _LEAST_LEFT)
        error = ((y - base)[:, None] - features @ posterior.mean) / free
        squares, freedom = (error / bars) ** 2 * free, posterior.freedom
        variance, sound = posterior.variance, free > _LEAST_LEFT
        if math.isfinite(freedom):
            left = np.maximum(1 - squares / (freedom * variance), _LEAST_LEFT)
            sound = free * left > _LEAST_LEFT
            # Without a row that holds most of a sizeable misfit, g may move beyond the nodes.
            dominant += (left < 0.5) @ weights * (freedom > 10)
            variance = variance * left * (freedom / max(freedom - 1, 1e-9))
            freedom = max(freedom - 1, 1e-9)
        # p(θ | the others) ∝ p(θ | all) / p(this y | the others, θ).
        terms = np.log(weights) + np.log(variance / free) / 2
        terms = np.where(sound, terms - log_student(squares / variance, freedom), -1e300)
        totals.append(log_sum_exp(terms))
        means.append((np.exp(terms - totals[-1][:, None]) * error).sum(axis=1))
        kept += sound @ weights
    total = log_sum_exp(np.array(totals), axis=0)
    log_density = np.log(np.maximum(kept, _LOST) / bars[:, 0]) - total
    residual = (np.exp(totals - total) * means).sum(axis=0)
    return log_density, residual, (kept > 1 - _LOST) & (dominant < 0.5)
