"""Checks of a fit's residuals against independent normal noise.

A Bayes factor only says which model is least bad. These say whether that one fits at all.
"""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from modelcomp.core.arrays import Array, generator

CHECKS = ("uneven", "serial", "outlying", "error_bars")
_BINS = 5


def residual_checks(fit: Any, rows: Array) -> xr.Dataset:
    """The `fitted` values and standardised `residual`s at `rows`, and each check's outcome.

    uneven: the largest spread over the smallest, in five equal parts of the data.
    serial: the correlation of neighbours in x.
    outlying: the largest residual, in standard deviations of the others.
    error_bars: the root mean square residual, in units of known error bars.
    """
    data = fit.data.rows(rows)
    fitted = fit.predict(data.x, data.sigma).mean.reshape(data.y.shape)
    within, held_out = data.y - fitted, fit.loo(rows).residual.reshape(data.y.shape)
    # With leverage h these are e and e / (1 − h), so the geometric mean has constant variance.
    residual = np.sign(within) * np.sqrt(np.abs(within * held_out))
    outcomes = np.full((2, len(CHECKS), data.y.shape[1]), np.nan)
    outlier = np.zeros(data.y.shape)
    for k, part in enumerate(getattr(fit, "parts", [fit])):
        z, y = residual[:, k], data.y[:, k]
        if hasattr(part, "outlier_probability"):
            outlier[:, k] = part.outlier_probability[rows]
        kept = outlier[:, k] < 0.5
        scale = np.sqrt(np.mean(z[kept] ** 2))
        exact = scale <= 1e-7 * np.abs(y - y.mean()).max()
        z /= data.sigma[:, k] if data.sigma is not None else (np.inf if exact else scale)
        if not exact and kept.sum() >= 2 * _BINS:
            outcomes[:, :, k] = _worst(z[kept], data.x[kept], data.sigma is not None)
    return xr.Dataset(
        {
            "fitted": (("observation", "output"), fitted),
            "residual": (("observation", "output"), residual),
            "outlier_probability": (("observation", "output"), outlier),
            "check_statistic": (("check", "output"), outcomes[0]),
            "check_p_value": (("check", "output"), outcomes[1]),
        },
        {"observation": rows, "check": list(CHECKS), "output": list(data.outputs)},
    )


def _worst(z: Array, x: Array, known: bool) -> Array:
    """Each check along the input on which it does worst, with Bonferroni's price for choosing."""
    # Equal values of x must not keep the file's order, which may be that of y.
    shuffle = generator(0, "ties").permutation(len(z))
    orders = shuffle[np.argsort(x[shuffle], axis=0, kind="stable")].T
    each = np.array([_checks(z[order], known) for order in orders])
    statistic, p_value = each[each[..., 1].argmin(axis=0), np.arange(len(CHECKS))].T
    p_value[:2] = np.minimum(p_value[:2] * len(orders), 1)
    return np.array([statistic, p_value])


def _checks(z: Array, known: bool) -> Array:
    n, squares = len(z), z @ z
    # Levene's test: an analysis of variance of the residuals' sizes.
    parts = np.array_split(np.abs(z), _BINS)
    between = sum(len(part) * (part.mean() - np.abs(z).mean()) ** 2 for part in parts)
    inside = sum(len(part) * part.var() for part in parts)
    ratio = between / (_BINS - 1) / max(inside / (n - _BINS), 1e-300)
    spreads = np.sqrt([max(np.mean(part**2), 1e-300) for part in parts])
    correlation = z[1:] @ z[:-1] / squares
    top = np.max(z**2)
    largest = np.sqrt(top * (n - 1) / max(squares - top, 1e-16 * top))
    tail = 2 * min(special.chdtr(n, squares), special.chdtrc(n, squares))
    return np.array(
        [
            (spreads.max() / spreads.min(), special.fdtrc(_BINS - 1, n - _BINS, ratio)),
            (correlation, special.ndtr(-correlation * np.sqrt(n))),
            (largest, min(2 * n * special.stdtr(n - 1, -largest), 1)),
            (np.sqrt(squares / n), tail) if known else (np.nan, np.nan),
        ]
    )
