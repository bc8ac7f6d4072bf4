"""What a report is made of. All strings are plain text: whatever shows them escapes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from modelcomp.report.tables import Table

__all__ = ["Code", "Page", "Plot", "Section", "Table"]


@dataclass(frozen=True)
class Plot:
    """A figure, saved as figures/NAME.png and .pdf. `draw()` returns its Figure, or its Axes."""

    name: str
    caption: str
    draw: Callable[[], Any]


@dataclass(frozen=True)
class Code:
    """Lines of Python, shown as they are."""

    text: str


@dataclass(frozen=True)
class Section:
    """A heading, then paragraphs, figures, tables and code in order."""

    title: str
    items: Sequence[str | Plot | Table | Code]


@dataclass(frozen=True)
class Page:
    """A report. The terminal shows `conclusion`, `warnings` and the top of `ranking`.

    `ranking` is shown after the first section; `priors` are sentences for the closing section.
    """

    title: str
    conclusion: Sequence[str]
    warnings: Sequence[str]
    ranking: Table | None
    sections: Sequence[Section]
    priors: Sequence[str] = ()
