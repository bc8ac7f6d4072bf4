"""Large tables of plain ASCII, which pandas can read straight from the disk, on all cores.

Copying such a file into Python would take as long as pandas takes to parse it.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

COMMENT_MARKS = "#%/`"
_LARGE, _BLOCK = 2**20, 2**17  # bytes
_SPECIAL = [mark.encode() for mark in f'{COMMENT_MARKS}"\0']


@dataclass(frozen=True)
class Plain:
    """A file, its number of `rows`, and enough of its first lines to show their layout."""

    path: Path
    rows: int
    head: str


def plain_file(path: Path) -> Plain | None:
    """None unless the first line is UTF-8, and the rest ASCII with no quote and no comment."""
    if path.stat().st_size < _LARGE:
        return None
    with path.open("rb") as file:
        first = file.readline(_BLOCK).decode("utf-8-sig", "replace")
        if first.count('"') % 2 or {"\0", "\ufffd", "\r"} & set(first.removesuffix("\r\n")):
            return None
        head, rows = "", 1
        for block in iter(partial(file.read, _BLOCK), b""):
            if not block.isascii() or any(mark in block for mark in _SPECIAL):
                return None
            head = head or first + block.decode()
            rows += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    head = head.rpartition("\n")[0]
    return Plain(path, rows, head) if head.count("\n") > 200 else None
