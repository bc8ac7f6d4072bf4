"""Reading tables beside pandas when it is told the dialect, and masks beside decoding alone."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness import Case
from PIL import Image, ImageDraw

from modelcomp.data import animals
from modelcomp.io.outlines import read_outlines
from modelcomp.io.tables import read_table


def _take(path: Path) -> object:
    return read_table(path).take(["x", "y"])


def _pandas(path: Path, **dialect: Any) -> object:
    return pd.read_csv(path, **dialect)


def _decode(folder: Path) -> None:
    for path in folder.iterdir():
        with Image.open(path) as image:
            np.asarray(image)


def _tables(folder: Path, rows: int) -> Iterator[Case]:
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)).round(6), None, [*"xyz"])
    dated = numbers.assign(x=pd.date_range("2000-01-01", periods=rows, freq="min"))
    forms: list[tuple[str, pd.DataFrame, dict[str, Any]]] = [
        ("CSV", numbers, {}),
        ("Windows CSV with semicolons and decimal commas", numbers, {"sep": ";", "decimal": ","}),
        ("CSV with dates", dated, {}),
    ]
    for name, frame, dialect in forms:
        frame.to_csv(
            path := folder / f"{name} {rows}.csv",
            index=False,
            lineterminator="\r\n" if dialect else "\n",
            **dialect,
        )
        dates = {"parse_dates": ["x"], "date_format": "ISO8601"} if frame is dated else {}
        yield Case(
            f"read {name}, {rows:,} rows",
            partial(_take, path),
            "pandas, told the dialect",
            partial(_pandas, path, **dialect, **dates),
            target=1 / 1.5 if rows >= 10**6 else None,
        )


def _masks(folder: Path, count: int) -> Case:
    folder.mkdir()
    drawn = animals().upright
    for i in range(count):
        path = folder / f"{i}.png"
        if i >= len(drawn):
            path.hardlink_to(folder / f"{i % len(drawn)}.png")
            continue
        points = 128 + 128j + 120 * drawn[i].conj() / np.abs(drawn[i]).max()
        image = Image.new("L", (256, 256))
        ImageDraw.Draw(image).polygon([(z.real, z.imag) for z in points], 255)
        image.save(path)
    return Case(
        f"trace {count:,} masks of 256 × 256",
        partial(read_outlines, folder, objects="largest"),
        "Pillow, decoding only",
        partial(_decode, folder),
    )


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (1000, 10**6):
            yield from _tables(folder, rows)
        for count in (100, 10_000):
            yield _masks(folder / str(count), count)
