"""The broken outlines in files and folders, and a safe place for each one's results."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from modelcomp.core.errors import InputError
from modelcomp.io.files import naming
from modelcomp.io.outlines import checked_options, outline_files, read_curves
from modelcomp.shapes.mending.broken import Broken
from modelcomp.shapes.mending.mended import Mended

SUMMARY = "summary"
_LONGEST_NAME = 220  # bytes; a file system allows 255, and a draft's name is longer


@dataclass(frozen=True)
class Entry:
    """One outline, or the `problem` that stops it. `name` is that of its output files."""

    name: str
    source: Path
    outline: Broken | None = None
    problem: str = ""
    y_down: bool = False


def input_files(paths: Iterable[Path], out: Path, pattern: str | None = None) -> dict[Path, str]:
    """Each file, with its NAME. A folder gives its files, but not earlier results in `out`."""
    files, out = {}, out.resolve()
    for path in paths:
        if not path.is_dir():
            files[path] = path.stem
            continue
        with naming(path):
            found = outline_files(path, pattern, Counter())
        inside = path.resolve() in out.parents
        for file in found:
            if not (inside and out in file.resolve().parents):
                files[file] = file.relative_to(path).with_suffix("").as_posix()
    return files


def read_broken(files: dict[Path, str], jumps: bool = True, **options: Any) -> list[Entry]:
    """The outlines of all files, named so that no two share an output, on any file system."""
    checked_options(options)
    taken = {SUMMARY}
    entries = []
    for file, stem in files.items():
        try:
            curves = read_curves(file, **options)
        except (InputError, OSError) as error:
            entries.append(Entry(_free_name(stem, taken), file, problem=str(error)))
            continue
        for curve in curves:
            own = curve.name.removeprefix(f"{file.stem} ")
            name = _free_name(stem if len(curves) == 1 else f"{stem}_{own}", taken)
            try:
                with naming(file):
                    outline = Broken.of(curve.pieces, name, jumps)
                entries.append(Entry(name, file, outline, y_down=curve.y_down))
            except InputError as error:
                entries.append(Entry(name, file, problem=str(error)))
    return entries


def _free_name(wanted: str, taken: set[str]) -> str:
    """`wanted` as a plain file name, numbered if it is `taken`, which it then joins."""
    plain = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", wanted)
    name = base = plain.encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{base}-{number}"
    taken.add(name.casefold())
    return name


def require_apart(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that are inputs too, under any name or link, or that are folders."""
    sources = {_identity(file): file for file in _files_under(inputs) if file.exists()}
    for output in outputs:
        if output.is_dir():
            raise InputError(f"{output} is a folder, so a file cannot be written there.")
        if output.exists() and (source := sources.get(_identity(output))):
            raise InputError(
                f"Writing {output} would overwrite the input {source}. Choose another place."
            )


def _files_under(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        yield from path.rglob("*") if path.is_dir() else [path]


def _identity(path: Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def save_mended(mended: Mended, path: Path) -> None:
    """Write the columns x, y, completed, with every digit of each coordinate."""
    rows = zip(mended.points.tolist(), mended.completed.tolist(), strict=True)
    body = "".join(f"{z.real!r},{z.imag!r},{new:d}\n" for z, new in rows)
    # `store.save_text` waits for the disk, which can take longer than the completion did.
    path.unlink(missing_ok=True)
    path.write_text(f"x,y,completed\n{body}", encoding="utf-8", newline="")
