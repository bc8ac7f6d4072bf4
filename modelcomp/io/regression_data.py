"""From the `data` settings of a regression to its observations, and to where it predicts."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.io import cells
from modelcomp.io.tables import Table, read_table
from modelcomp.regression.observations import Domain, Observations, observe, require_variation

_LOG = "log10 "


def observations_from(table: Table, data: Mapping[str, Any]) -> tuple[Observations, str]:
    """The columns that `x`, `y` and `sigma` name, and one line on what was read."""
    x, y, sigma = (
        [] if data.get(key) is None else table.names(data[key]) for key in ("x", "y", "sigma")
    )
    if not (x and y):
        spare = [name for name in table.numeric_columns() if name not in x + y + sigma]
        if len(spare) != (not x) + (not y):
            raise table.unchosen([key for key, names in (("x", x), ("y", y)) if not names])
        x, y = x or spare[:1], y or spare[-1:]
    if repeated := [name for name in y if (x + y).count(name) > 1] or [
        name for name in x if x.count(name) > 1
    ]:
        raise InputError(f"{table.source}: Column '{repeated[0]}' is used twice in x and y.")
    columns = table.take(list(dict.fromkeys(x + y + sigma)))
    frame = columns.frame
    for name in sigma:
        bars = frame[name].to_numpy()
        if np.any(bad := bars.dtype.kind != "f" or bars <= 0):
            line = columns.lines[np.argmax(bad)]
            raise InputError(
                f"{table.source}: Error bars must be numbers above zero, unlike '{name}' on line "
                f"{line}."
            )
    if len(sigma) not in (0, 1, len(y)):
        raise InputError(f"data.sigma names {len(sigma)} columns, for {len(y)} in data.y.")
    inputs = _logarithms(frame[x]) if data["log_x"] else frame[x]
    observed = observe(inputs, frame[y if len(y) > 1 else y[0]], frame[sigma] if sigma else None)
    require_variation(observed.domain.constant)
    roles = f"{', '.join(y)} against {', '.join(inputs)}"
    return observed, f"{columns.description}; fitting {roles}"


def new_points(domain: Domain, data: Mapping[str, Any]) -> Array:
    """`data.predict` as (n, inputs): a table with the x columns, or values between commas."""
    wanted, order, logged = data["predict"], data.get("date_order"), data["log_x"]
    names = [name.removeprefix(_LOG) if logged else name for name in domain.names]
    if not isinstance(wanted, list) and os.path.isfile(os.path.expanduser(str(wanted))):
        table = read_table(wanted, date_order=order)
        lone = len(table.columns) == len(names) == 1
        values = table.take(table.columns if lone else names).values
        points = pd.DataFrame(dict(zip(names, values, strict=True)))
    elif len(names) > 1:
        raise InputError(f"data.predict must be a table with {', '.join(names)}.")
    else:
        words = wanted if isinstance(wanted, list) else str(wanted).strip("[]").split(",")
        if not all(cells.is_value(str(word).strip()) for word in words):
            raise InputError(f"data.predict is neither a file nor a list of values: {wanted}")
        typed = pd.Series(map(str, words), range(1, len(words) + 1), object, "data.predict")
        points = cells.parse_values(typed, ".", order).to_frame(names[0])
    return domain.points(_logarithms(points) if logged else points)


def _logarithms(frame: pd.DataFrame) -> pd.DataFrame:
    for name, column in frame.items():
        if column.dtype.kind != "f" or column.min() <= 0:
            raise InputError(f"data.log_x needs numbers above zero, but {name} has {column.min()}.")
    return frame.apply(np.log10).add_prefix(_LOG)
