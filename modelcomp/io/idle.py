"""Columns that an experiment leaves out when the user has not said which to take."""

import re

import numpy as np

from modelcomp.io.tables import Table

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])id|^rownames|^index)$|[a-z]I[dD]$")
_UNNAMED = ("unnamed", "column")


def counts_rows(table: Table, name: str) -> bool:
    """Whether a numeric column goes up by one in each row."""
    values = table.values(name).dropna().to_numpy()
    return bool(values.dtype.kind == "f" and len(values) > 4 and (np.diff(values) == 1).all())


def is_idle(table: Table, name: str, text: bool = False) -> bool:
    """Whether a column is constant, identifies the rows, or is so empty that it would cost most."""
    values = (table.text(name) if text else table.values(name)).dropna().to_numpy()
    if 2 * len(values) < len(table.frame) or (values == values[:1]).all():
        return True
    if text:
        return False
    if _IDENTIFIER.search(name) and values.dtype.kind == "f":
        return not (values % 1).any() and len(np.unique(values)) == len(values)
    return name.lower().startswith(_UNNAMED) and counts_rows(table, name)


def left_out(names: list[str]) -> str:
    """What to add to the description of the data."""
    return f"; left out as labels, constant or mostly empty: {', '.join(names)}" if names else ""
