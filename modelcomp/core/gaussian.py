"""Gaussian conditioning, for real and circular complex vectors.

It works on precisions. One inversion then serves every set of hidden entries with a solve of that
set's size, and a flat prior is simply a direction of zero precision.
"""

import numpy as np

from modelcomp.core.arrays import Array


def condition(precision: Array, hidden: Array) -> tuple[Array, Array]:
    """The distribution of the `hidden` entries of a zero-mean Gaussian, given the others.

    precision: (..., n, n). hidden: indices, (h,) or a batch (sets, h).
    Returns the gain, (..., [sets,] h, n), and the covariance, (..., [sets,] h, h). The mean is
    `gain @ values`; the gain is exactly zero on hidden entries, so these may hold any number.
    """
    block = precision[..., hidden[..., :, None], hidden[..., None, :]]
    covariance = np.linalg.inv(block)
    visible = np.ones((*hidden.shape[:-1], 1, precision.shape[-1]))
    np.put_along_axis(visible, hidden[..., None, :], 0.0, axis=-1)
    return -(covariance @ precision[..., hidden, :]) * visible, covariance
