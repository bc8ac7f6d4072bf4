"""A spreadsheet as tab-separated text, so that titles and spellings are handled in one place."""

import re
import zipfile
from pathlib import Path

import pandas as pd

from modelcomp.core.errors import unknown
from modelcomp.io.cells import folded, is_value
from modelcomp.io.files import parsing, require_unpacked_within, require_within

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


def sheet_as_text(path: Path, sheet: str | int | None) -> tuple[str, list[str]]:
    """The text, and a note of which sheet it is. By default, the first that holds numbers."""
    with parsing("a spreadsheet"):
        require_unpacked_within(path)
        _require_small_sheets(path)
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            known = {str(i): name for i, name in enumerate(names, 1)}
            known |= {folded(name): name for name in names}
            if sheet is not None and folded(str(sheet)) not in known:
                raise unknown("data.sheet", str(sheet), names)
            for name in names if sheet is None else [known[folded(str(sheet))]]:
                frame = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                if frame.head(100).iloc[:, :100].astype(str).map(is_value).any(axis=1).sum() > 2:
                    break
    frame = frame.map(lambda cell: " ".join(cell.split()) if isinstance(cell, str) else cell)
    notes = [f"sheet '{name}' of {len(names)} (data.sheet picks another)"] if names[1:] else []
    return frame.to_csv(sep="\t", header=False, index=False, lineterminator="\n"), notes


def _require_small_sheets(path: Path) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away could take all memory."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as part:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
                if corner:
                    columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                    require_within("cells", columns * int(corner[2]))
