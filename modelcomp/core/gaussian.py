"""Gaussian conditioning, for real and circular complex vectors.

It works on precisions. One inversion then serves every set of hidden entries with a solve of that
set's size, and a flat prior is simply a direction of zero precision.
"""

import numpy as np

from modelcomp.core.arrays import Array


def precision_of(covariance: Array, flat: Array | None = None) -> Array:
    """The precision of N(0, covariance) plus any multiple of the columns of `flat`, (n, k).

    The multiples have flat priors, so `covariance` (..., n, n) need be definite only outside
    their span. Conditioning on the result is universal kriging.
    """
    size = covariance.shape[-1]
    basis = np.eye(size)
    if flat is not None:
        basis = np.linalg.qr(flat, mode="complete").Q[:, flat.shape[1] :]
    root = np.linalg.solve(np.linalg.cholesky(basis.conj().T @ covariance @ basis), basis.conj().T)
    return root.conj().mT @ root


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
