"""Array conventions: read-only results, fingerprints, and seeds that come from names."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class ReadOnly:
    """Base of a frozen dataclass whose arrays cannot be written either."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                view = value.view()
                view.flags.writeable = False
                object.__setattr__(self, name, view)


def fingerprint(*arrays: Array) -> str:
    """Sixteen hex digits that identify the shapes and values of numeric or text arrays."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:16]


def generator(seed: int, *names: str) -> np.random.Generator:
    """A random stream fixed by `seed` and `names`, whatever else has run."""
    return np.random.default_rng([seed, *"\0".join(names).encode()])


def log_sum_exp(values: Array, axis: int | None = -1) -> Array:
    """log Σ exp(values). SciPy's version spends 100 µs a call, as long as a whole small fit."""
    top = np.max(values, axis=axis, keepdims=True)
    top = np.where(np.isneginf(top), 0.0, top)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - top).sum(axis=axis)) + np.squeeze(top, axis=axis)
