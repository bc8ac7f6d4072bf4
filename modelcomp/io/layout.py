"""Where the table is in a text file: its separator, its header and its first row of data.

All is judged from the first lines, so that pandas can then read the body at full speed.
"""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

from modelcomp.core.errors import InputError
from modelcomp.io.cells import is_missing, is_value
from modelcomp.io.files import require_within

ONE_COLUMN = "\x1f"
# In order of preference, where two split a file equally well.
SEPARATORS = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "pipe": "|",
    "ampersand": "&",
    "space": " ",
    "none": ONE_COLUMN,
}
_UNIT = re.compile(
    r"[(\[].*[)\]]|-?|%|°.?|units?|(?:[kcmµμun]?(?:m|g|s|l|L|V|A|N|W|J|Hz|Pa|mol)|K|h|min|deg"
    r"|days?|years?|ppm|px)(?:\^?[23²³])?(?:/\w+)?"
)


@dataclass(frozen=True)
class Layout:
    """`names` has one entry for each column, empty where the file gives none. `start` counts
    the lines above the data. `sample` holds the first rows of data, by line number."""

    separator: str
    names: list[str]
    start: int
    sample: dict[int, list[str]]


@dataclass(frozen=True)
class _Row:
    """`kinds` has a letter for each cell: v for a value, t for text, a space for neither."""

    line: int
    cells: list[str]
    kinds: str
    comment: bool
    quoted: bool


def split(line: str, separator: str) -> list[str]:
    """The cells of one line. The separator " " stands for any run of white space."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]


def is_comment(line: str) -> bool:
    """A leading #, % or //, unless it is part of a cell such as #N/A, #12 or "% cover"."""
    return re.match(r"\s*(#(?![\d,;\t]|[A-Z/0]+[!?]|N/A|NV)|%[% ]|//|```)", line) is not None


def find_layout(lines: list[str], separator: str | None, header: int | None) -> Layout:
    """`header` is the line that holds the names, from 1; or 0 for none; or None to find it."""
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip(" \r")):
        separator, lines = separator or hint[1], ["", *lines[1:]]
    text = "".join(lines)
    text += ONE_COLUMN + " " * ("\t" in text)
    present = [mark for mark in SEPARATORS.values() if mark in text]
    readings = [_Reading(lines, mark) for mark in ([separator] if separator else present)]
    readings = [reading for reading in readings if reading.body]
    if not readings:
        raise InputError("There are no rows of data.")
    return max(readings, key=_Reading.merit).layout(header)


class _Reading:
    """The first lines, split at one separator."""

    def __init__(self, lines: list[str], separator: str) -> None:
        kind = cache(lambda cell: "v" if is_value(cell) else " " if is_missing(cell) else "t")
        self.separator = separator
        self.rows = []
        for number, line in enumerate(lines, 1):
            comment = is_comment(line)
            cells = split(line.lstrip("#%/` \t") if comment else line, separator)
            if separator == " " and cells[1:] and cells[0].endswith(":") and kind(cells[1]) == "t":
                cells = cells[1:]  # as in "Data:  y  x"
            if any(cells):
                require_within("columns", len(cells))
                kinds = "".join(map(kind, cells))
                self.rows.append(
                    _Row(number, cells, kinds, comment, separator == " " and line[0] == '"')
                )
        self.body = [row for row in self.rows if not row.comment]
        # Titles come first, so the later rows show what a row of data looks like.
        late = self.body[len(self.body) // 2 :][-25:]
        widths = Counter(len(row.cells) for row in late)
        self.width = max(widths, key=lambda width: (widths[width], width), default=0)
        self.typical = [row.kinds for row in late if len(row.cells) == self.width]
        columns = ["".join(column) for column in zip(*self.typical, strict=True)]
        self.numeric = [i for i, c in enumerate(columns) if c.count("v") >= max(c.count("t"), 1)]
        self.filled = sum(bool(column.strip()) for column in columns)
        self.regularity = len(self.typical) / max(len(late), 1)

    def merit(self) -> float:
        """High where the rows are of one width, their cells are values, and a header fits."""
        if self.width == 1 and self.separator != ONE_COLUMN:
            return -1
        kinds = "".join(self.typical)
        values = kinds.count("v") / max(len(kinds) - kinds.count(" "), 1)
        header = self._header(self._start())
        fits = header is not None and len(header.cells) == self.width
        if self.separator == ONE_COLUMN:
            # Under a name with no comma, 1,5 is one number.
            return values * (1.3 if header and "," not in header.cells[0] else 1)
        return (values + 0.01) * self.regularity + 0.3 * fits

    def _numeric_kinds(self, row: _Row) -> str:
        return "".join(row.kinds[i : i + 1] for i in self.numeric)

    def _is_heading(self, row: _Row) -> bool:
        kinds = self._numeric_kinds(row)
        return "v" not in kinds and ("t" in kinds or ("t" in row.kinds and len(row.cells) == 1))

    def _is_plain_data(self, row: _Row) -> bool:
        kinds = self._numeric_kinds(row)
        wide = len(row.cells) == self.width and 2 * len(row.kinds.replace(" ", "")) > self.filled
        return wide and "v" in kinds and "t" not in kinds

    def _start(self) -> int:
        """The index in `body` of the first row of data."""
        body = self.body
        if not self.numeric:
            full = (i for i, row in enumerate(body) if row.kinds.count("t") >= self.filled)
            return next(full, 0) + 1
        plain = [i for i, row in enumerate(body) if self._is_plain_data(row)]
        start = plain[0] if plain else len(body) - 1
        # Details such as "Samples, 25" pass for data, but the header follows them closely.
        for i in range(start + 1, min(start + 4, len(body) // 2)):
            named = self._is_heading(body[i]) and body[i].kinds.count("t") >= max(self.filled, 2)
            if named and body[start].kinds[0] == "t" and body[i].cells != body[start - 1].cells:
                start = i + 1
        while start < len(body) and self._is_heading(body[start]):
            start += 1
        # Rows with gaps or slips are data too, when they come below the header.
        while start and not self._is_heading(above := body[start - 1]):
            prose = "t" in self._numeric_kinds(above) and len(above.cells) != self.width
            if prose:
                break
            start -= 1
        return start

    def _header(self, start: int) -> _Row | None:
        """The row of names, among the titles, group names and units above the data."""
        end = self.body[start].line if start < len(self.body) else self.rows[-1].line + 1
        above = [row for row in self.rows if row.line < end]
        plain = [row for row in above if not row.comment]
        for rows in (plain[-3:], [row for row in above[-3:] if "t" in row.kinds]):
            rows = [row for row in rows if self._could_name(row)]
            if rows:
                return max(reversed(rows), key=self._naming_merit)
        return None

    def _could_name(self, row: _Row) -> bool:
        if self.separator == " ":
            return len(row.cells) >= self.width - (not row.comment) and not (
                row.comment and len(row.cells) > self.width
            )
        return sum(map(bool, row.cells)) >= min(2, self.filled)

    def _naming_merit(self, row: _Row) -> tuple[bool, bool, int]:
        units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row.cells) > len(row.cells)
        return len(row.cells) == self.width, not units, len(set(row.cells) - {""})

    def layout(self, header: int | None) -> Layout:
        start = self._start()
        if header is None:
            named = self._header(start)
            first = self.body[start] if start < len(self.body) else None
            if first and not named and "t" in self._numeric_kinds(first):
                raise InputError(
                    f"Line {first.line} could be column names or data. "
                    f"Set data.header={first.line} or data.header=0."
                )
        elif header:
            named = next((row for row in self.rows if row.line == header), None)
            if named is None:
                raise InputError(f"data.header={header}, but that line holds no names.")
            start = sum(row.line <= header for row in self.body)
            below = self.body[start:][:1]
            start += bool(
                below and self._is_heading(below[0]) and not self._naming_merit(below[0])[1]
            )
        else:
            named = None
            start = next(i for i, row in enumerate(self.body) if len(row.cells) == self.width)
        data = self.body[start:]
        if not data:
            raise InputError("There are no rows of data below the column names.")
        names = self._names(named, data[0]) if named else [""] * self.width
        width = max(len(names), self.width, len(data[0].cells))
        if any(data[0].cells[max(len(names), self.width) :]):
            raise too_many_cells(data[0].line)
        names += [""] * (width - len(names))
        return Layout(
            self.separator, names, data[0].line - 1, {row.line: row.cells for row in data}
        )

    def _names(self, row: _Row, first: _Row) -> list[str]:
        names = list(row.cells)
        if len(names) == self.filled - 1 and (self.separator == "\t" or row.quoted):
            return ["", *names]  # R gives the column of row names no name.
        if len(names) < self.filled or (self.separator == " " and len(names) != self.width):
            raise InputError(
                f"Line {row.line} has {len(names)} names, but the rows from line {first.line} have "
                f"{self.width} cells. Check for decimal commas and spaces in names, or set "
                "data.separator or data.header."
            )
        return names


def too_many_cells(line: int) -> InputError:
    return InputError(
        f"Line {line} has more cells than the table has columns. "
        "Put quotes around cells that hold the separator, or set data.separator."
    )
