"""The text of a table as a pandas frame, without its titles, comments, blank rows and totals."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modelcomp.core.errors import InputError
from modelcomp.io import cells
from modelcomp.io.files import require_within
from modelcomp.io.layout import Layout, find_layout, is_comment, split, too_many_cells
from modelcomp.io.plain import COMMENT_MARKS, Plain, plain_file

_SAMPLE_LINES, _SAMPLE_LETTERS, _BLOCK = 120, 100_000, 2**16
_PLAIN_LINES = 30  # so many rows of bare numbers leave no doubt about the layout
_PLAIN_ROW = re.compile(r"[-+ \t]*\d[-+\d.eE, \t\r]*")
_QUOTED = re.compile(r'(?<![^,;|\t\n])"(?:[^"]|"")*+"(?![^,;|\t\r\n])')
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|gesamt|mean|average|median|std|sd|stdev|min|max|count):?", re.I
)


@dataclass(frozen=True)
class Parsed:
    """frame: indexed by line number. decimal: the mark, if it was given or the first rows prove it.
    unclear: for each column that needs the mark and lacks it, a line that shows so.
    as_typed: reads one column again, as text."""

    frame: pd.DataFrame
    notes: list[str]
    decimal: str | None
    unclear: dict[str, int]
    as_typed: Callable[[str], pd.Series]


@dataclass
class _Body(io.TextIOBase):
    """`text` from `start` on, as a file. StringIO would first copy it at four times the size.

    If `file` is set, `text` is only its head.
    """

    text: str
    start: int
    file: Path | None = None

    def read(self, size: int | None = -1) -> str:
        part = self.text[self.start : self.start + size if size and size > 0 else None]
        self.start += len(part)
        return part


def parse(text: str, separator: str | None, decimal: str | None, header: int | None) -> Parsed:
    """The arguments are those of `read_table`, as characters."""
    if "\0" in text:
        raise InputError("This is not a text file. If it is, set data.encoding.")
    if re.search(r"\r[^\n]", text[:_SAMPLE_LETTERS]):  # Windows line ends can stay as they are
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _unwrapped(text)
    try:
        return _parse(text, separator, decimal, header)
    except InputError:
        # Aligned text can have empty cells, and spaces inside cells.
        if separator not in (None, " ") or (tabbed := _aligned_to_tabs(text)) is None:
            raise
    return _parse(tabbed, "\t", decimal, header)


def parse_plain(
    path: Path, separator: str | None, decimal: str | None, header: int | None
) -> Parsed | None:
    """What `parse` gives for a large plain file, sooner. None if it is not plain or has a fault."""
    if (header or 0) > 50 or not (plain := plain_file(path)):
        return None
    require_within("rows", plain.rows)
    try:
        return _parse(plain.head, separator, decimal, header, plain)
    except InputError:
        return None


def _unwrapped(text: str) -> str:
    """The first rows on one line each. Line breaks in quoted cells move to the end of their row."""
    head = text[:_SAMPLE_LETTERS]
    marked = _QUOTED.sub(lambda cell: re.sub("\r?\n", "\0", cell[0]), head) if '"' in head else head
    if marked == head:
        return text
    lines = (marked + text[len(head) :]).split("\n", head.count("\n") + 1)
    return "\n".join(line.replace("\0", " ") + "\n" * line.count("\0") for line in lines)


def _parse(
    text: str,
    separator: str | None,
    decimal: str | None,
    header: int | None,
    plain: Plain | None = None,
) -> Parsed:
    lines = _first_lines(text, header or 0)
    layout = find_layout(lines, separator, header)
    body = _body(
        text, sum(map(len, lines[: layout.start])) + layout.start, len(layout.names), plain
    )
    proved = cells.decimal_marks({cell for row in layout.sample.values() for cell in row})
    decimal = decimal or (proved.pop() if len(proved) == 1 else None)
    names = _unique(layout.names)
    first = zip(names, next(iter(layout.sample.values())), strict=False)
    # pandas reads standard dates far faster at once than from text. Any slip leaves them text.
    dates = [name for name, cell in first if _ISO_DATE.fullmatch(cell)]
    options = {"parse_dates": dates, "date_format": "ISO8601"} if dates else {}
    frame = _read_body(body, layout, names, decimal=decimal or ".", **options)
    frame, footer = _without_footer(_without_blanks(frame))
    unnamed = [name for name, typed in zip(names, layout.names, strict=True) if not typed]
    if empty := [name for name in unnamed if frame[name].isna().all()]:
        frame = frame.drop(columns=empty)
    if frame.empty:
        raise InputError("There are no rows of data.")
    if layout.separator == " ":
        _require_full_rows(frame, body, layout)
    notes = [f"data from line {layout.start + 1}"] if layout.start > 1 else []
    notes += ["decimal commas"] if decimal == "," else []
    notes += [f"totals or notes from line {footer} left out"] if footer else []
    unclear: dict[str, int] = {}
    if decimal is None and layout.separator == ";":
        # Semicolons come from countries where 1.234 is a whole number.
        for line, row in layout.sample.items():
            for name, cell in zip(names, row, strict=False):
                if cells.is_ambiguous(cell) and line in frame.index:
                    unclear.setdefault(name, line)

    def as_typed(name: str) -> pd.Series:
        return _read_body(body, layout, names, dtype={name: object})[name]

    return Parsed(frame, notes, decimal, unclear, as_typed)


def _body(text: str, start: int, width: int, plain: Plain | None) -> _Body:
    """The text from `start` on, checked against the limits, with comments blanked out."""
    if plain:
        require_within("cells", plain.rows * width)
        return _Body(text, start, plain.path)
    # NumPy counts several times faster than str.count, in blocks that stay in the cache.
    blocks = (text[i : i + _BLOCK].encode() for i in range(start, len(text), _BLOCK))
    rows = sum(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")) for block in blocks)
    require_within("rows", int(rows))
    require_within("cells", int(rows) * width)
    if all(text.find(mark, start) < 0 for mark in COMMENT_MARKS):
        return _Body(text, start)
    kept = re.sub(r"\n *+[#%/`].*", lambda m: "\n" if is_comment(m[0]) else m[0], text[start:])
    return _Body(kept, 0)


def _aligned_to_tabs(text: str) -> str | None:
    """The text with tabs in the gaps that run down all its rows, or None if there are none."""
    if "\t" in text or len(text) > 10_000_000:
        return None
    lines = text.split("\n")
    rows = [line for line in lines if "  " in line.strip() and not is_comment(line)]
    width = max(map(len, rows), default=0)
    if len(rows) < 3 or width * len(rows) > 10 * len(text):
        return None
    letters = np.array(rows).view(np.uint32).reshape(len(rows), width)
    profile = np.where((letters > ord(" ")).any(axis=0), ord("x"), ord(" ")).astype(np.uint8)
    spans = [found.span() for found in re.finditer(rb"x+( x+)*", profile.tobytes())]
    if len(spans) < 2:
        return None
    first = lines.index(rows[0])
    return "\n".join(
        "" if i < first or is_comment(line) else "\t".join(line[a:b].strip() for a, b in spans)
        for i, line in enumerate(lines)
    )


def _first_lines(text: str, header: int) -> list[str]:
    """Enough lines to hold any title and some rows of data; comments do not count."""
    lines: list[str] = []
    wanted, plain = header + _SAMPLE_LINES, 0
    for match in re.finditer(r"(?m)^.*", text):
        lines.append(match[0])
        wanted -= bool(match[0].strip()) and not is_comment(match[0])
        plain = plain + 1 if _PLAIN_ROW.fullmatch(match[0]) else 0
        if not wanted or plain > header + _PLAIN_LINES or len(lines) > header + 10_000:
            break
    return lines


def _unique(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [
        f"column {i}" if not name else f"{name} (column {i})" if counts[name] > 1 else name
        for i, name in enumerate(names, 1)
    ]


def _read_body(body: _Body, layout: Layout, names: list[str], **options: Any) -> pd.DataFrame:
    # Skipping spaces costs a tenth more. Any that it would have met are stripped later, slowly.
    ends = "\n" + body.text[:_SAMPLE_LETTERS] + body.text[-_SAMPLE_LETTERS:]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                body.file or replace(body),
                skiprows=layout.start if body.file else 0,
                compression=None,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                header=None,
                names=names,
                skipinitialspace=any(f"{mark} " in ends for mark in (layout.separator, "\n")),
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
    if not (unfilled := frame.iloc[:, 0].isna().to_numpy()).any():
        return frame
    suspects = frame[unfilled]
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


def _require_full_rows(frame: pd.DataFrame, body: _Body, layout: Layout) -> None:
    """Between spaces an empty cell leaves no trace, and would shift the cells after it."""
    suspects = frame.index[frame.iloc[:, -1].isna()]
    lines = replace(body).read().split("\n") if len(suspects) else []
    for line in suspects:
        if body.file or len(split(lines[line - layout.start - 1], " ")) < frame.shape[1]:
            raise InputError(f"Line {line} has too few cells. Write NA where a value is missing.")
