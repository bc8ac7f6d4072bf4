"""A table as text, CSV, Markdown and LaTeX, with users' words kept as words in each."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "ν": r"$\nu$",
    "σ": r"$\sigma$",
    "λ": r"$\lambda$",
}


@dataclass(frozen=True)
class Table:
    """A table, saved as tables/NAME.csv, .md and .tex. The frame's index is not shown.

    `formats` maps a column to a format such as ".2f"; the CSV file keeps every digit.
    """

    name: str
    caption: str
    frame: pd.DataFrame
    formats: Mapping[str, str] = field(default_factory=dict)

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    @property
    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]

    def cells(self) -> list[list[str]]:
        """The body, formatted. A missing value is blank."""
        specs = [self.formats.get(name, "") for name in self.header]
        return [
            [_format(value, spec) for value, spec in zip(row, specs, strict=True)]
            for row in self.frame.itertuples(index=False)
        ]

    def as_text(self, rows: int) -> str:
        """The first `rows` rows, aligned for a terminal."""
        lines = [self.header, *self.cells()[:rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        specs = [f"{'>' if n else '<'}{w}" for n, w in zip(self.numeric, widths, strict=True)]
        text = ["  ".join(map(format, line, specs)).rstrip() for line in lines]
        rest = len(self.frame) - rows
        return "\n".join([*text, f"... and {rest} more"] if rest > 0 else text)

    def as_csv(self) -> str:
        return as_csv(self.frame)

    def as_markdown(self) -> str:
        def line(cells: list[str]) -> str:
            escaped = (re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", cell) for cell in cells)
            return f"| {' | '.join(escaped)} |\n"

        rule = "".join("|--:" if numeric else "|---" for numeric in self.numeric) + "|\n"
        return line(self.header) + rule + "".join(map(line, self.cells()))

    def as_latex(self) -> str:
        """A `tabular` that needs the booktabs package."""

        def line(cells: list[str], numeric: list[bool]) -> str:
            signed = (
                c.replace("-", "−", 1) if n and c.startswith("-") else c
                for c, n in zip(cells, numeric, strict=True)
            )
            return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in signed) + " \\\\\n"

        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        head = line(self.header, [False] * len(columns))
        body = "".join(line(cells, self.numeric) for cells in self.cells())
        return (
            f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{head}\\midrule\n{body}"
            "\\bottomrule\n\\end{tabular}\n"
        )


def as_csv(frame: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula has a leading apostrophe."""

    def guard(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    safe = frame.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.map(guard))
    return safe.rename(columns=guard).to_csv(index=False, lineterminator="\n")


def _format(value: Any, spec: str) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return format(value, spec)
    text = format(value, spec or ".4g")
    return text.removeprefix("-") if not text.strip("-0.%") else text
