"""Approximate nearest neighbours in a few dozen dimensions, by matrix products."""

from dataclasses import dataclass

import numpy as np

from modelcomp.core.arrays import Array

_QUERIES = 64  # in one product, so that it stays in the cache
_BAND = 2048


@dataclass(frozen=True, eq=False)
class Index:
    """Keys sorted by their first coordinate. A query meets only those near it in that order.

    order: (entries,) the original row of each. table: (dimensions + 1, entries), each key with
    −|key|² / 2 below it, so that the largest product with (query, 1) is the nearest.
    """

    order: Array
    table: Array

    @classmethod
    def of(cls, keys: Array) -> "Index":
        """The index of real `keys`, (entries, dimensions)."""
        order = np.argsort(keys[:, 0])
        table = np.column_stack([keys, np.einsum("ij,ij->i", keys, keys) / -2])
        return cls(order, table[order].T.copy())

    def nearest(
        self, queries: Array, count: int, barred: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """Rows and squared distances, each (queries, count), of keys near each query.

        The band is cut into `count` slices and each gives its nearest, which takes one pass.
        `barred` labels the queries and the keys; a pair with equal labels is infinitely far apart.
        """
        total = len(self.order)
        band = min(total, max(_BAND, total // 16)) // count * count
        # Bands start on a fixed grid, so a query's answer does not depend on its company.
        stride = max(band // 4, 1)
        places = np.searchsorted(self.table[0], queries[:, 0]) - band // 2
        starts = np.clip(np.rint(places / stride).astype(int) * stride, 0, total - band)
        padded = np.column_stack([queries, np.ones(len(queries), queries.dtype)])
        rows = np.empty((len(queries), count), int)
        scores = np.empty(rows.shape, queries.dtype)
        offsets = np.arange(count) * (band // count)
        for start in np.unique(starts):
            members = np.flatnonzero(starts == start)
            window = slice(start, start + band)
            labels = None if barred is None else barred[1][self.order[window]]
            for batch in np.split(members, range(_QUERIES, len(members), _QUERIES)):
                products = padded[batch] @ self.table[:, window]
                if barred is not None:
                    products[barred[0][batch, None] == labels] = -np.inf
                best = products.reshape(len(batch), count, -1).argmax(axis=-1) + offsets
                rows[batch], scores[batch] = start + best, np.take_along_axis(products, best, 1)
        return self.order[rows], np.maximum((queries**2).sum(axis=1)[:, None] - 2 * scores, 0)
