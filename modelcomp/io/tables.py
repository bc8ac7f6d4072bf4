"""Tables from text files and spreadsheets, and the columns that an experiment takes from them."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.io import cells
from modelcomp.io.files import (
    naming,
    parsing,
    read_text,
    require_file,
    require_unpacked_within,
    require_within,
)
from modelcomp.io.layout import SEPARATORS, Layout, find_layout, is_comment, split, too_many_cells

Key = str | int

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
OPTIONS = ("separator", "decimal", "header", "sheet", "date_order", "encoding")
_DECIMALS = {"point": ".", "comma": ","}
_SAMPLE_LINES = 120
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|gesamt|mean|average|median|std|sd|stdev|min|max|count):?", re.I
)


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


@dataclass(frozen=True)
class Table:
    """A file's table. `frame` is indexed by line number, and holds as text any column that is
    not plain numbers; `take` and `values` interpret those."""

    source: str
    frame: pd.DataFrame
    notes: list[str]
    decimal: str | None
    date_order: str | None
    as_typed: Callable[[str], pd.Series]
    unclear: Mapping[str, int]

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, *names: str) -> str | None:
        """The first of `names` that the table has, in any case and spacing."""
        for name in names:
            if name in self.frame.columns:
                return name
            alike = [column for column in self.columns if _folded(column) == _folded(name)]
            if len(alike) > 1:
                raise InputError(f"{self.source}: '{name}' could be {' or '.join(alike)}.")
            if alike:
                return alike[0]
        return None

    def name(self, key: Key) -> str:
        """The column called `key`, or else the one at that position, counted from 1."""
        if found := self.find(str(key)):
            return found
        if str(key).isdecimal() and 1 <= int(key) <= len(self.columns):
            return self.columns[int(key) - 1]
        raise InputError(f"{self.source}: {unknown('column', str(key), self.columns)}")

    def numeric_columns(self) -> list[str]:
        """The columns that hold mostly numbers or dates."""

        def mostly_values(column: pd.Series) -> bool:
            words = [str(cell).strip() for cell in column.dropna().head(50)]
            values = [cells.is_value(word) for word in words if not cells.is_missing(word)]
            return 2 * sum(values) >= max(len(values), 1)

        return [name for name in self.columns if mostly_values(self.frame[name])]

    def values(self, key: Key) -> pd.Series:
        """A whole column as floats or dates, with NaN or NaT where it has no value."""
        name = self.name(key)
        column = self.frame[name]
        with naming(Path(self.source)):
            if name in self.unclear:
                raise cells.unclear_mark(self.text(name), self.unclear[name])
            if column.dtype.kind in "fiub":
                column = column.astype(float)
            else:
                column = cells.parse_values(self._words(name), self.decimal, self.date_order)
            if column.dtype.kind == "f" and (infinite := np.isinf(column)).any():
                raise cells.refusal(self.text(name), infinite.idxmax(), "is not a finite number.")
        return column

    def text(self, key: Key) -> pd.Series:
        """A whole column as it was typed, so that 007 and 1.10 stay so; NaN where it is empty."""
        codes, words = pd.factorize(self._words(self.name(key)))
        stripped = np.array([word.strip() or np.nan for word in words] + [np.nan], object)
        return pd.Series(stripped[codes], self.frame.index, object, self.name(key))

    def _words(self, name: str) -> pd.Series:
        column = self.frame[name]
        if pd.api.types.infer_dtype(column) == "string":
            return column
        return self.as_typed(name).loc[column.index].rename(name)

    def take(self, keys: Sequence[Key], text: Sequence[Key] = ()) -> Columns:
        """The columns `keys` as numbers or dates, then the columns `text` as text.

        A row that lacks any of them is dropped from all, so that every model sees the same data.
        """
        names = [self.name(key) for key in (*keys, *text)]
        columns = [*map(self.values, keys), *map(self.text, text)]
        complete = np.ones(len(self.frame), bool)
        for name, column in zip(names, columns, strict=True):
            present = column.notna().to_numpy()
            if not present.any():
                raise InputError(f"{self.source}: Column '{name}' has no values.")
            complete &= present
        if not complete.any():
            raise InputError(f"{self.source}: No row has a value in all of {', '.join(names)}.")
        lines = self.frame.index.to_numpy()
        values = [column.to_numpy()[complete] for column in columns]
        values = [array.astype(str) if array.dtype == object else array for array in values]
        notes = [f"{complete.sum():,} rows of {', '.join(names)}", *self.notes]
        if len(dropped := lines[~complete]):
            listed = ", ".join(map(str, dropped[:5])) + (", ..." if len(dropped) > 5 else "")
            s = "s" if len(dropped) > 1 else ""
            notes.append(f"{len(dropped):,} row{s} dropped for missing values (line{s} {listed})")
        else:
            notes.append("no rows dropped")
        description = f"{self.source}: {'; '.join(notes)}"
        return Columns(names, values, np.flatnonzero(complete) + 1, lines[complete], description)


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
        notes = []
        if path.suffix.lower() in SPREADSHEETS:
            text, notes = _sheet_as_text(path, sheet)
            separator = "\t"
        else:
            text = read_text(path, encoding)
        with parsing("a table"):
            return _parse(path.name, text, notes, separator, decimal, header, date_order)


def _choice(setting: str, word: object, choices: Mapping[str, str]) -> str:
    if str(word) not in choices:
        raise unknown(setting, str(word), choices)
    return choices[str(word)]


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def _sheet_as_text(path: Path, sheet: Key | None) -> tuple[str, list[str]]:
    """One sheet as tab-separated text, so that titles and spellings are handled in one place."""
    with parsing("a spreadsheet"):
        require_unpacked_within(path)
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            known = {str(i): name for i, name in enumerate(names, 1)}
            known |= {_folded(name): name for name in names}
            if sheet is not None and _folded(str(sheet)) not in known:
                raise unknown("data.sheet", str(sheet), names)
            for name in names if sheet is None else [known[_folded(str(sheet))]]:
                frame = book.parse(name, header=None, dtype=object, na_filter=False)
                if not frame.empty:
                    break
    frame = frame.map(lambda cell: " ".join(cell.split()) if isinstance(cell, str) else cell)
    notes = [f"sheet '{name}' of {len(names)} (data.sheet picks another)"] if names[1:] else []
    return frame.to_csv(sep="\t", header=False, index=False, lineterminator="\n"), notes


def _parse(
    source: str,
    text: str,
    notes: list[str],
    separator: str | None,
    decimal: str | None,
    header: int | None,
    date_order: str | None,
) -> Table:
    if "\0" in text:
        raise InputError("This is not a text file. If it is, set data.encoding.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = _first_lines(text, header or 0)
    layout = find_layout(lines, separator, header)
    require_within("columns", len(layout.names))
    body = text[sum(map(len, lines[: layout.start])) + layout.start :].encode()
    rows = int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n")))
    require_within("rows", rows)
    require_within("cells", rows * len(layout.names))
    if any(mark in body for mark in (b"#", b"%", b"/", b"`")):
        body = re.sub(
            rb"(?m)^ *[#%/`].*", lambda m: b"" if is_comment(m[0].decode()) else m[0], body
        )

    proved = cells.decimal_marks({cell for row in layout.sample for cell in row})
    given = decimal
    decimal = decimal or (proved.pop() if len(proved) == 1 else None)
    names = _unique(layout.names)
    frame = _read_body(
        body, layout, names, decimal="," if decimal == "," != layout.separator else "."
    )
    frame, footer = _without_footer(_without_blanks(frame))
    unnamed = [name for name, typed in zip(names, layout.names, strict=True) if not typed]
    frame = frame.drop(columns=[name for name in unnamed if frame[name].isna().all()])
    if layout.separator == " ":
        _require_full_rows(frame, body, layout)
    if layout.start > 1:
        notes.append(f"data from line {layout.start + 1}")
    if decimal == ",":
        notes.append("decimal commas")
    if footer:
        notes.append(f"totals or notes from line {footer} left out")
    # Semicolons come from countries where 1.234 is a whole number.
    suspect = (decimal is None and layout.separator == ";") or (
        not given and decimal == "," == layout.separator
    )
    unclear = {
        name: layout.start + 1 + i
        for i, row in reversed(list(enumerate(layout.sample if suspect else [])))
        for name, cell in zip(names, row, strict=False)
        if cells.is_ambiguous(cell) and layout.start + 1 + i in frame.index
    }

    def as_typed(name: str) -> pd.Series:
        return _read_body(body, layout, names, dtype={name: object})[name]

    return Table(source, frame, notes, decimal, date_order, as_typed, unclear)


def _first_lines(text: str, header: int) -> list[str]:
    """Enough lines to hold any title and some rows of data; comments do not count."""
    lines: list[str] = []
    wanted = header + _SAMPLE_LINES
    for match in re.finditer(r"(?m)^.*", text):
        lines.append(match[0])
        wanted -= bool(match[0].strip()) and not is_comment(match[0])
        if not wanted or len(lines) > header + 10_000:
            break
    return lines


def _unique(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [
        f"column {i}" if not name else f"{name} (column {i})" if counts[name] > 1 else name
        for i, name in enumerate(names, 1)
    ]


def _read_body(body: bytes, layout: Layout, names: list[str], **options: Any) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                header=None,
                names=names,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=cells.MISSING,
                **options,
            )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise too_many_cells(layout.start + int(found[1])) from error
        if found := re.search(r"string starting at row (\d+)", str(error)):
            line = layout.start + int(found[1]) + 1
            raise InputError(f"A quote on line {line} is never closed.") from error
        raise
    frame.index += layout.start + 1
    return frame


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    suspects = frame[frame.iloc[:, 0].isna()]
    blank = suspects.index[suspects.isna().all(axis=1)]
    return frame.drop(blank) if len(blank) else frame


def _without_footer(frame: pd.DataFrame) -> tuple[pd.DataFrame, int | None]:
    """Leave out closing rows of totals or prose, and give the line where they start."""
    end = len(frame)
    textual = [i for i, kind in enumerate(frame.dtypes) if kind.kind == "O"]
    while textual and end > max(1, len(frame) - 10):
        row = frame.iloc[end - 1].dropna()
        words = {name: cell.strip() for name, cell in row.items() if isinstance(cell, str)}
        prose = (
            frame.shape[1] > 1
            and len(row) == 1
            and len(words.get(frame.columns[0], "").split()) > 1
        )
        prose = prose and not cells.is_value(row.iloc[0])
        # A word that also labels earlier rows is a label.
        summary = any(
            _SUMMARY.fullmatch(word) and (frame[name] == row[name]).sum() == 1
            for name, word in words.items()
        )
        if not (prose or summary):
            break
        end -= 1
    return (frame.iloc[:end], int(frame.index[end])) if end < len(frame) else (frame, None)


def _require_full_rows(frame: pd.DataFrame, body: bytes, layout: Layout) -> None:
    """Between spaces an empty cell leaves no trace, and would shift the cells after it."""
    suspects = frame.index[frame.iloc[:, -1].isna()]
    lines = body.split(b"\n") if len(suspects) else []
    for line in suspects:
        if len(split(lines[line - layout.start - 1].decode(), " ")) < frame.shape[1]:
            raise InputError(f"Line {line} has too few cells. Write NA where a value is missing.")
