"""Which method finds the evidence of a Gaussian mixture, and what its error is."""

import math
from dataclasses import replace

import numpy as np

from modelcomp.core.annealing import MAX_COUNT, annealed_evidences
from modelcomp.core.arrays import Array, log_sum_exp
from modelcomp.core.assignments import filtered_evidences
from modelcomp.core.components import Form
from modelcomp.core.errors import Inapplicable
from modelcomp.core.evidence import Evidence, Subject
from modelcomp.core.variational import Bound, variational

_FILTERED_WORK = 15_000  # points × clusters × features (or twice the clusters, if more)
_ANNEALED_WORK = 30_000  # in the cost of one point under one component
_FORCED = 30  # how much further method="sampled" goes
_RUNS, _PARTICLES = 10, 128
_PEAKS, _STAGES = 3, 48
# Annealing misses minor peaks. It fell short of exact values and of long filter runs by about
# this many nats, and by this share of its gain over the bound.
_SHORTFALL, _SHORTFALL_SHARE = 0.3, 0.15


def mixture_evidence(
    form: Form,
    points: Array,
    count: int,
    method: str,
    effort: float,
    subject: Subject,
    rng: np.random.Generator,
) -> tuple[Evidence, Bound]:
    """The evidence of standardised `points` (n, d), and the best variational fit."""
    features, reach = (
        len(form.features(points[:1].T)),
        {"auto": 1, "sampled": _FORCED}.get(method, 0),
    )
    filtered = len(points) * count * max(features, 2 * count) <= _FILTERED_WORK * reach
    work = count * (len(points) * (1 + features // 40) + features * (form.dimension + 4))
    annealed = count <= MAX_COUNT and work <= _ANNEALED_WORK * reach
    if count == 1 or not (filtered or annealed):
        if count > 1 and method == "sampled":
            raise Inapplicable("This mixture is too large to sample. Use method=variational.")
        bound = variational(form, points, count, rng, 1 if count == 1 else 8, 300)
        return _bounded(bound, points, subject), bound

    peaks = [variational(form, points, count, rng, 8, 300) for _ in range(_PEAKS)]
    bound = max(peaks, key=lambda peak: peak.log_total)
    floor, found = bound.log_total, []
    if filtered:
        size = max(round(_PARTICLES * effort), 2)
        found.append(_pooled(filtered_evidences(form, points, count, _RUNS, size, rng), subject))
    if annealed and not (found and found[0].error < 0.4 and found[0].log_value > floor - 1):
        stages = max(round(_STAGES * effort), 2)
        size = 10 * math.ceil(stages / len(points))
        shares = (peak.mixture.membership(points).T for peak in peaks)
        runs = [annealed_evidences(form, points, one, 4, size, stages, rng) for one in shares]
        pooled = _pooled(np.concatenate(runs), subject)
        error = math.hypot(pooled.error, _SHORTFALL + _SHORTFALL_SHARE * (pooled.log_value - floor))
        found.append(replace(pooled, error=error))
    best = max(found, key=lambda evidence: evidence.log_value - 2 * evidence.error)
    # A sampler fails by missing mass, so a higher estimate, however rough, casts doubt on it.
    error = max(best.error, (max(one.log_value for one in found) - best.log_value) / 2)
    converged = best.converged and best.log_value + 3 * error > floor - 1
    value = max(best.log_value, floor)
    return replace(best, log_value=value, error=error, converged=converged), bound


def _pooled(runs: Array, subject: Subject) -> Evidence:
    """A few runs rarely show their long upper tail, so the error is that of a log-normal mean."""
    variance = float(runs.var(ddof=1))
    error = min(math.sqrt((variance + variance**2 / 2) / len(runs)), math.sqrt(variance))
    value = float(log_sum_exp(runs)) - math.log(len(runs))
    return Evidence(value, error, "sampled", subject, error < 1)


def _bounded(bound: Bound, points: Array, subject: Subject) -> Evidence:
    """The variational bound, which is exact for one cluster.

    Its slack comes from treating doubtful assignments as known, which narrows the posterior of
    each parameter of a cluster by about Σr²/Σr. That slack is given as the error.
    """
    if len(bound.sums[0]) == 1:
        return Evidence(bound.log_total, 0.0, "exact", subject)
    shares = bound.mixture.membership(points[:: 1 + len(points) // 5000])
    narrowing = ((shares**2).sum(axis=0) + 1) / (shares.sum(axis=0) + 1)
    slack = len(bound.sums) * float(np.abs(np.log(narrowing)).sum())
    return Evidence(bound.log_total, slack, "variational", subject, bound.converged)
