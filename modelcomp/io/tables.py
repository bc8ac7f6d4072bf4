"""Tables from text files and spreadsheets, and the columns that an experiment takes from them."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.io import cells
from modelcomp.io.delimited import Parsed, parse, parse_plain
from modelcomp.io.files import naming, parsing, read_text, require_file
from modelcomp.io.layout import SEPARATORS
from modelcomp.io.sheets import SPREADSHEETS, sheet_as_text

Key = str | int
Keys = Key | Sequence["Keys"]

OPTIONS = ("separator", "decimal", "header", "sheet", "date_order", "encoding")
_DECIMALS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Columns:
    """Chosen columns without their incomplete rows.

    `values` holds one (n,) array for each name: floats, datetime64 or text. `rows` counts the
    table's rows of data from 1, and `lines` gives their lines in the file.
    """

    names: list[str]
    values: list[Array]
    rows: Array
    lines: Array
    description: str

    @property
    def frame(self) -> pd.DataFrame:
        """The values under their names, indexed from 0."""
        return pd.DataFrame(dict(zip(self.names, self.values, strict=True)), copy=False)


@dataclass(frozen=True)
class Table:
    """A file's table. `frame` is indexed by line number, and holds as text any column that is
    not plain numbers; `take` and `values` interpret those."""

    source: str
    parsed: Parsed
    notes: list[str]
    date_order: str | None

    @property
    def frame(self) -> pd.DataFrame:
        return self.parsed.frame

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, *names: str) -> str | None:
        """The first of `names` that the table has, in any case and spacing."""
        for name in names:
            if name in self.frame.columns:
                return name
            alike = [
                column for column in self.columns if cells.folded(column) == cells.folded(name)
            ]
            if len(alike) > 1:
                raise InputError(f"{self.source}: '{name}' could be {' or '.join(alike)}.")
            if alike:
                return alike[0]
        return None

    def name(self, key: Key) -> str:
        """The column called `key`, or else the one at that position, counted from 1."""
        if found := self.find(str(key)):
            return found
        if str(key).strip().isdecimal() and 1 <= int(key) <= len(self.columns):
            return self.columns[int(key) - 1]
        hint = " If those are not the names, set data.header." if self.notes else ""
        raise InputError(f"{self.source}: {unknown('column', str(key), self.columns)}{hint}")

    def names(self, keys: Keys) -> list[str]:
        """The columns of one key or of several. "a,b" is two columns, unless one is called so."""
        if not isinstance(keys, str | int):
            return [name for key in keys for name in self.names(key)]
        several = "," in str(keys) and not self.find(str(keys))
        return [self.name(key) for key in (str(keys).split(",") if several else [keys])]

    def unchosen(self, settings: Sequence[str]) -> InputError:
        """The error for `data` settings that must each name a column, and do not."""
        keys = " and ".join(f"data.{key}=" for key in settings)
        listed = ", ".join(self.columns[:40])
        return InputError(f"{self.source}: Choose with {keys} from the columns: {listed}.")

    def numeric_columns(self) -> list[str]:
        """The columns that hold mostly numbers or dates."""

        def mostly_values(column: pd.Series) -> bool:
            if column.dtype.kind in "fiuM":
                return bool(column.notna().any())
            words = [str(cell).strip() for cell in column.dropna().head(50)]
            values = [cells.is_value(word) for word in words if not cells.is_missing(word)]
            return 2 * sum(values) >= max(len(values), 1)

        return [name for name in self.columns if mostly_values(self.frame[name])]

    def values(self, key: Key) -> pd.Series:
        """A whole column as floats or dates, with NaN or NaT where it has no value."""
        name = self.name(key)
        column = self.frame[name]
        with naming(Path(self.source)):
            if name in self.parsed.unclear:
                raise cells.unclear_mark(self.text(name), self.parsed.unclear[name])
            if column.dtype.kind in "fiub":
                column = column.astype(float)
            elif not pd.api.types.is_datetime64_dtype(column):
                column = cells.parse_values(self._words(name), self.parsed.decimal, self.date_order)
            if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
                raise cells.refusal(self.text(name), infinite.idxmax(), "is not a finite number.")
        return column

    def text(self, key: Key) -> pd.Series:
        """A whole column as it was typed, so that 007 and 1.10 stay so; NaN where it is empty."""
        codes, words = pd.factorize(self._words(self.name(key)))
        words = [unicodedata.normalize("NFC", word).strip() or np.nan for word in words]
        stripped = np.array([*words, np.nan], object)
        return pd.Series(stripped[codes], self.frame.index, object, self.name(key))

    def _words(self, name: str) -> pd.Series:
        column = self.frame[name]
        if pd.api.types.infer_dtype(column) == "string":
            return column
        return self.parsed.as_typed(name).loc[column.index].rename(name)

    def take(self, keys: Keys, text: Keys = ()) -> Columns:
        """The columns `keys` as numbers or dates, then the columns `text` as text.

        A row that lacks any of them is dropped from all, so that every model sees the same data.
        """
        numeric, textual = self.names(keys), self.names(text)
        names = numeric + textual
        columns = [*map(self.values, numeric), *map(self.text, textual)]
        complete = np.ones(len(self.frame), bool)
        for name, column in zip(names, columns, strict=True):
            present = column.notna().to_numpy()
            if not present.any():
                raise InputError(f"{self.source}: Column '{name}' has no values.")
            complete &= present
        if not complete.any():
            raise InputError(f"{self.source}: No row has a value in all of {', '.join(names)}.")
        lines = self.frame.index.to_numpy()
        kept = slice(None) if complete.all() else complete
        values = [column.to_numpy()[kept] for column in columns]
        values = [array.astype(str) if array.dtype == object else array for array in values]
        notes = [f"{np.count_nonzero(complete):,} rows of {', '.join(names)}", *self.notes]
        if len(dropped := lines[~complete]):
            listed = ", ".join(map(str, dropped[:5])) + (", ..." if len(dropped) > 5 else "")
            s = "s" if len(dropped) > 1 else ""
            notes.append(f"{len(dropped):,} row{s} dropped for missing values (line{s} {listed})")
        else:
            notes.append("no rows dropped")
        description = f"{self.source}: {'; '.join(notes)}"
        return Columns(names, values, np.arange(1, len(lines) + 1)[kept], lines[kept], description)


def table_from(data: Mapping[str, Any], default: Path | None = None) -> Table:
    """The table that an experiment's `data` settings name, or `default` if they name none."""
    path = default if data.get("path") is None else str(data["path"])
    if path is None:
        raise InputError("Set data.path to a table.")
    return read_table(path, **{key: data.get(key) for key in OPTIONS})


def read_table(
    path: str | Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    sheet: Key | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read delimited text, aligned text or a spreadsheet. What is not given is worked out.

    separator: one character, or tab, semicolon, comma, pipe, ampersand, space or none.
    decimal: point or comma. header: the line of the column names, or 0 if there is none.
    sheet: a name, or a position from 1. date_order: dmy, mdy or ymd.
    """
    if separator is not None and len(str(separator)) != 1:
        separator = _choice("data.separator", separator, SEPARATORS)
    if decimal not in (None, ".", ","):
        decimal = _choice("data.decimal", decimal, _DECIMALS)
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise unknown("data.date_order", str(date_order), ["dmy", "mdy", "ymd"])
    if header is not None:
        require_count("data.header", header, 0, 100_000)
    path = Path(path).expanduser()
    with naming(path):
        require_file(path)
        notes: list[str] = []
        if path.suffix.lower() in SPREADSHEETS:
            text, notes = sheet_as_text(path, sheet)
            separator = "\t"
        else:
            with parsing("a table"):
                quick = None if encoding else parse_plain(path, separator, decimal, header)
            if quick:
                return Table(path.name, quick, quick.notes, date_order)
            text = read_text(path, encoding)
        with parsing("a table"):
            parsed = parse(text, separator, decimal, header)
    return Table(path.name, parsed, notes + parsed.notes, date_order)


def _choice(setting: str, word: object, choices: Mapping[str, str]) -> str:
    if str(word) not in choices:
        raise unknown(setting, str(word), choices)
    return choices[str(word)]
