"""Dividing outlines into a training set and a test set."""

import numpy as np

from modelcomp.core.arrays import Array, generator
from modelcomp.core.errors import InputError, require_count
from modelcomp.shapes.outlines import Outlines

MIN_SIDE = 2
_TRIES = 100


def split(
    outlines: Outlines, seed: int = 0, n_train: int | None = None, n_test: int | None = None
) -> tuple[Array, Array]:
    """The positions of the training and the test outlines: by default half each, at random.

    No group is on both sides. With one seed, a smaller training set is part of a larger one, and
    any that is at most half has the same test set, so that their errors can be compared.
    """
    count = len(outlines)
    if count < 2 * MIN_SIDE:
        raise InputError(
            f"There are too few outlines ({count}): a comparison needs {MIN_SIDE} to train on "
            f"and {MIN_SIDE} to test."
        )
    if n_train is not None:
        require_count(f"With {count:,} outlines, n_train", n_train, MIN_SIDE, count - MIN_SIDE)
    groups = np.arange(count) if outlines.groups is None else outlines.groups
    names, member = np.unique(groups, return_inverse=True)
    rng = generator(seed, "split")
    least = n_train or MIN_SIDE
    for _ in range(_TRIES):  # with few groups, or uneven ones, not every order has a usable cut
        turn = rng.permutation(len(names))[member]
        cuts = np.cumsum(np.bincount(turn))
        if len(cuts := cuts[(cuts >= least) & (cuts <= count - MIN_SIDE)]):
            break
    else:
        raise InputError(
            f"The {len(names)} group(s) cannot be kept whole with {least} outlines to train on "
            f"and {MIN_SIDE} to test."
        )
    order = np.argsort(turn, kind="stable")
    cut = cuts[np.abs(cuts - count / 2).argmin()]
    if n_test is not None:
        require_count(f"With {count - cut:,} outlines left, n_test", n_test, MIN_SIDE, count - cut)
    return rng.permutation(order[:cut])[:n_train], order[cut:][::-1][:n_test]
