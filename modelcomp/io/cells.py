"""Numbers and dates as people spell them. A column of text is indexed by line number."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from modelcomp.core.errors import InputError

MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "<NA>"]
# These are missing among numbers and dates, but could be labels.
_NO_VALUE = re.compile(
    r"|n\.?/?a\.?|n\.?d\.?|[+-]?nan|nat|<na>|null|none|nil|missing|[-–—.?*]{1,3}"
    r"|#(n/a|nv|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(?:[T ]+\d\d?:\d\d[\d:.]*(?: ?[ap]m)?(?: ?(?:Z|UTC|[+-][\d:]+))?)?"
_YEAR_FIRST = re.compile(rf"\d{{4}}(?:[-/]\d\d?|([-/.])\d\d?\1\d\d?{_TIME})", re.IGNORECASE)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d)({_TIME})", re.IGNORECASE)
_MONTH_NAMED = re.compile(
    rf"(?:\d\d?[- ]{_MONTH}[- ]\d\d(?:\d\d)?|{_MONTH}[- ](?:\d\d?,? )?\d{{4}}){_TIME}",
    re.IGNORECASE,
)
_DATES = (_YEAR_FIRST, _YEAR_LAST, _MONTH_NAMED)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SIGNS = str.maketrans("−–’", "--'")


def _number(decimal: str) -> re.Pattern[str]:
    other = "," if decimal == "." else "."
    whole = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+"
    if decimal == ".":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"
    body = rf"(?:{whole}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[+-]?(?:(?:{body})(?:[ed][+-]?\d+)?|inf(?:inity)?)", re.I | re.ASCII)


_NUMBERS = {decimal: _number(decimal) for decimal in ".,"}
_PLAIN = {
    ".": str.maketrans("dD", "ee", ", '"),
    ",": str.maketrans(",dD", ".ee", ". '"),
}


def _tidy(cell: str) -> str:
    """Wide digits, narrow spaces and typographic signs as ASCII."""
    if not cell.isascii() and not any(unicodedata.category(letter) == "No" for letter in cell):
        # The exception keeps 10² from becoming 102.
        cell = unicodedata.normalize("NFKC", cell).translate(_SIGNS)
    return cell.strip()


def folded(name: str) -> str:
    """A name without its case and spacing, for looking it up."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_missing(cell: str) -> bool:
    return _NO_VALUE.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether `cell` is a number or a date, in any spelling."""
    cell = _tidy(cell)
    return any(pattern.fullmatch(cell) for pattern in (*_NUMBERS.values(), *_DATES))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that `cells` prove: 0,5 and 1.234,5 prove a comma, 1,234 nothing."""
    proved = set()
    for cell in map(_tidy, cells):
        fits = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]
        if len(fits) == 1:
            proved.add(fits[0])
    return proved


def is_ambiguous(cell: str) -> bool:
    """Whether the mark in `cell` could be decimal or could part thousands, as in 1.234."""
    return _EITHER.fullmatch(cell) is not None


def refusal(cells: pd.Series, line: object, cause: str) -> InputError:
    """The error for one cell of a column."""
    shown = " ".join(str(cells.loc[line]).split())[:60]
    return InputError(f"Line {line}, column '{cells.name}': '{shown}' {cause}")


def parse_values(cells: pd.Series, decimal: str | None, date_order: str | None) -> pd.Series:
    """A column of text as floats or as dates, with NaN or NaT where it has no value.

    `decimal` is what the rest of the file or the user says, and settles cells such as 1,234.
    """
    present = cells.dropna()
    first = next((cell for cell in map(_tidy, present) if not is_missing(cell)), "")
    if _YEAR_FIRST.fullmatch(first):
        # This form needs no work cell by cell.
        dates = _dates(present, "ISO8601")
        if dates.notna().all():
            return dates.reindex(cells.index)
    present = present.map(_tidy)
    present = present[[not is_missing(cell) for cell in present.tolist()]]
    if any(pattern.fullmatch(first) for pattern in _DATES):
        return _parse_dates(present, date_order).reindex(cells.index)
    return _parse_numbers(present, decimal).reindex(cells.index)


def _parse_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    words = cells.tolist()
    telling = next((c for c in words if ("," in c or "." in c) and not is_ambiguous(c)), "")
    mark = next(iter(decimal_marks([telling])), decimal)
    if mark is None and (unclear := [is_ambiguous(c) and "," in c for c in words]).count(True):
        raise unclear_mark(cells, cells.index[unclear.index(True)])
    mark = mark or "."
    fits, plain = _NUMBERS[mark].fullmatch, _PLAIN[mark]
    for line, word in zip(cells.index, words, strict=True):
        if not fits(word):
            others = "is spelt unlike the numbers before it." if is_value(word) else ""
            raise refusal(cells, line, others or "is not a number. Correct it, or leave it empty.")
    return pd.Series([float(word.translate(plain)) for word in words], cells.index, float)


def unclear_mark(cells: pd.Series, line: object) -> InputError:
    return refusal(
        cells,
        line,
        "could hold decimals or thousands. Set data.decimal=point or data.decimal=comma.",
    )


def _dates(cells: pd.Series, form: str) -> pd.Series:
    """Dates with an offset from UTC are moved to UTC; others stay as they are written."""
    return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def _parse_dates(cells: pd.Series, date_order: str | None) -> pd.Series:
    pattern = next(pattern for pattern in _DATES if pattern.fullmatch(cells.iloc[0]))
    alike = cells.where([pattern.fullmatch(cell) is not None for cell in cells.tolist()])
    if pattern is not _YEAR_LAST:
        readings = [_dates(alike, "mixed")]
    else:
        parts = alike.str.extract(_YEAR_LAST)
        days = parts[0] + "-" + parts[2] + "-" + parts[3]
        clock = _dates("2000-01-01" + parts[4], "mixed") - pd.Timestamp("2000-01-01")
        year = "%Y" if len(parts[3].iloc[0]) == 4 else "%y"
        forms = {"dmy": f"%d-%m-{year}", "mdy": f"%m-%d-{year}", "ymd": "%y-%m-%d"}
        orders = [date_order] if date_order else ["dmy", "mdy", "ymd"][: 2 if year == "%Y" else 3]
        readings = [_dates(days, forms[order]) + clock for order in orders]
    best, *others = sorted(readings, key=lambda dates: dates.isna().sum())
    if best.isna().any():
        raise refusal(cells, best.isna().idxmax(), "is not a date of the same form as the others.")
    for other in others:
        if other.notna().all() and np.any(differs := other != best):
            raise refusal(
                cells,
                differs.idxmax(),
                "could be more than one date. Set data.date_order to dmy, mdy or ymd.",
            )
    return best
