"""What a search over subsets is given, and what it finds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaln

from modelcomp.core.arrays import Array
from modelcomp.core.errors import require_positive
from modelcomp.regression.priors import ZellnerSiow
from modelcomp.regression.subsets.factors import Factors
from modelcomp.regression.subsets.triangles import Moments


@dataclass(frozen=True)
class BetaBinomial:
    """Each predictor is in with one probability θ ~ Beta(a, b).

    The default makes every size equally likely, so that adding useless candidates raises the bar
    for all of them (Scott and Berger 2010).
    """

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        require_positive("a", self.a)
        require_positive("b", self.b)

    def log_probability(self, candidates: int) -> Array:
        """The log prior probability of one subset of each size, from 0 to `candidates`."""
        size = np.arange(candidates + 1)
        return betaln(self.a + size, self.b + candidates - size) - betaln(self.a, self.b)


@dataclass(frozen=True)
class Problem:
    """`factor` is the square R factor of the centred unit columns: first the `always` columns that
    are in every subset, then `widths[j]` for each candidate j, then y. `log_prior[k]` is the log
    prior probability of one subset of k candidates, and `count` the number of rows."""

    factor: Array
    always: int
    widths: Array
    count: int
    prior: ZellnerSiow
    log_prior: Array

    @cached_property
    def factors(self) -> Factors:
        return Factors(self.prior, self.count, len(self.factor) - 1, self.factor[-1, -1] ** 2)


@dataclass(frozen=True)
class Posterior:
    """The posterior over subsets.

    log_total, log_total_error: log Σ prior × Bayes factor against the constant.
    log_odds, inclusion_error: (candidates,) the posterior log odds of being in, and the standard
        error of that probability.
    sizes: (candidates + 1,) the probability of each size.
    top, top_log_factor: (top, candidates) and (top,), the most probable subsets, best first.
    moments: of the averaged weights of the unit columns, as a batch of one.
    """

    log_total: float
    log_total_error: float
    log_odds: Array
    inclusion_error: Array
    sizes: Array
    top: Array
    top_log_factor: Array
    moments: Moments
    converged: bool = True
