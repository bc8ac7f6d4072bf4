"""A table of candidate predictors as numeric columns. A text column becomes one group of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, unknown
from modelcomp.regression.observations import Observations, as_columns, observe

MAX_PREDICTORS = 200
MAX_COLUMNS = 500
MAX_LEVELS = 100


def _frame(x: Any) -> pd.DataFrame:
    """`x` with distinct text for column names."""
    if isinstance(x, dict | pd.Series):
        try:
            x = pd.DataFrame(x)
        except ValueError as error:
            raise InputError(f"The columns of x do not form a table: {error}.") from error
    if not isinstance(x, pd.DataFrame):
        values, names, _ = as_columns(x, "x")
        return pd.DataFrame(values, columns=names, copy=False)
    x = x.set_axis([str(name) for name in x.columns], axis=1)
    if x.columns.has_duplicates:
        raise InputError(f"Two columns of x are called '{x.columns[x.columns.duplicated()][0]}'.")
    return x


def _is_text(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    kind = pd.api.types.infer_dtype(column, skipna=True)
    return kind in ("string", "categorical")


@dataclass(frozen=True)
class Predictors:
    """`levels` has, for each predictor by name, its categories, or None if it is numeric.

    Each category but the first has a column, which is 1 in its rows.
    """

    levels: dict[str, tuple[Any, ...] | None]

    @staticmethod
    def read(x: Any, y: Any) -> tuple["Predictors", Observations]:
        """The predictors of `x`, and the complete rows of their columns and y."""
        frame = _frame(x)
        if not 0 < frame.shape[1] <= MAX_PREDICTORS:
            raise InputError(f"x has {frame.shape[1]:,} columns; give 1 to {MAX_PREDICTORS}.")
        levels: dict[str, tuple[Any, ...] | None] = dict.fromkeys(frame.columns)
        for name, column in frame.items():
            if _is_text(column):
                levels[name] = found = tuple(pd.factorize(column, sort=True)[1])
                if len(found) > MAX_LEVELS or len(found) == len(column) > 1:
                    raise InputError(
                        f"'{name}' has {len(found):,} different words in {len(column):,} rows, too "
                        "many for a category. Leave it out, or make it numeric."
                    )
        predictors = Predictors(levels)
        if (count := sum(predictors.widths)) > MAX_COLUMNS:
            raise InputError(f"The predictors make {count:,} columns; the limit is {MAX_COLUMNS}.")
        data = observe(predictors.encode(frame), y)
        if len(data.outputs) > 1:
            raise InputError(f"Subsets are compared for one y, not {len(data.outputs)}.")
        if len(data) < 4:
            raise InputError(f"Comparing subsets needs 4 complete rows, not {len(data)}.")
        return predictors, data

    @property
    def names(self) -> list[str]:
        return list(self.levels)

    @property
    def widths(self) -> list[int]:
        return [max(len(found or ()) - 1, 1) for found in self.levels.values()]

    def places(self, keys: Any) -> list[int]:
        """The positions of predictors that are given by name, or by position from 0."""
        keys, names = [keys] if np.isscalar(keys) else list(keys), self.names
        for key in keys:
            if str(key) not in names and key not in range(len(names)):
                raise unknown("predictor", str(key), names)
        return sorted({names.index(str(key)) if str(key) in names else int(key) for key in keys})

    def encode(self, x: Any) -> Any:
        """`x` with its categories as columns, NaN where one is missing."""
        if not any(self.levels.values()):
            return x
        frame, columns = _frame(x), []
        for name, found in self.levels.items():
            if name not in frame:
                raise InputError(f"x needs a column '{name}'.")
            column = frame[name]
            if not found:
                columns.append(column)
                continue
            codes: Array = pd.Index(found).get_indexer(column)
            if (strange := (codes < 0) & column.notna().to_numpy()).any():
                raise unknown(name, str(column.iloc[strange.argmax()]), map(str, found))
            for code in range(len(found) > 1, len(found)):
                values = np.where(codes < 0, np.nan, codes == code)
                columns.append(pd.Series(values, frame.index, name=f"{name}: {found[code]}"))
        return pd.concat(columns, axis=1)
