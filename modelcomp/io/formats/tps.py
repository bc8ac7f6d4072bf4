"""TPS files, as tpsDig, geomorph and MorphoJ write them. No library reads all their forms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, unknown
from modelcomp.io.files import read_text, require_within
from modelcomp.io.formats.curve import Curve, Options, numbered, split_at_gaps, to_complex

_KEY = re.compile(r"(?m)^[ \t]*([A-Za-z]\w*)[ \t]*=(.*)")
_PARTS = ("outlines", "curves", "landmarks")


@dataclass
class _Specimen:
    line: int
    parts: dict[str, list[Array]] = field(default_factory=lambda: {part: [] for part in _PARTS})
    promised: dict[str, int] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    scale: float = 1.0


def read(path: Path, options: Options) -> Iterator[Curve]:
    specimens = _specimens("\n".join(read_text(path, options.encoding).splitlines()))
    for index, specimen in enumerate(specimens):
        image = PureWindowsPath(specimen.fields.get("IMAGE", ""))
        # tpsDig numbers the specimens itself, and then the image's name says more.
        given = specimen.fields.get("ID", "")
        name = (image.stem if given.isdecimal() else given) or given or image.stem
        name = name or numbered(path.stem, index, len(specimens))
        outlines = _chosen(specimen, name, options.part)
        for i, blocks in enumerate(outlines):
            pieces = [run * specimen.scale for block in blocks for run in split_at_gaps(block)]
            group = name if len(outlines) > 1 else None
            yield Curve(
                numbered(name, i, len(outlines)), path, pieces, None, group, image=image.name
            )


def _chosen(specimen: _Specimen, name: str, part: str | int | None) -> list[list[Array]]:
    """The blocks of points of each outline of a specimen. Its curves are pieces of one outline."""
    for kind, count in specimen.promised.items():
        if (found := len(specimen.parts[kind])) != count:
            raise InputError(f"Specimen '{name}' should have {count} {kind}, but has {found}.")
    richest = next((kind for kind in _PARTS if specimen.parts[kind]), "landmarks")
    if str(part).isdecimal():
        blocks = specimen.parts[richest][int(str(part)) - 1 :][:1]
        if blocks and int(str(part)):
            return [blocks]
        raise InputError(f"Specimen '{name}' has no curve or outline number {part} (data.part).")
    kind = richest if part is None else str(part)
    if kind not in _PARTS:
        raise unknown("data.part", kind, _PARTS)
    if not (blocks := specimen.parts[kind]):
        raise InputError(f"Specimen '{name}', on line {specimen.line}, has no {kind}.")
    return [[block] for block in blocks] if kind == "outlines" else [blocks]


def _specimens(text: str) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    before, *rest = _KEY.split(text)
    line, section = before.count("\n") + 1, "curves"
    for key, value, block in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        key, value = key.upper(), value.strip()
        if key == "LM3":
            raise InputError(f"Line {line}: LM3 holds points in space, but outlines are flat.")
        if key == "LM":
            specimens.append(_Specimen(line))
            section = "curves"
        if not specimens:
            if key in ("POINTS", "CURVES", "OUTLINES"):
                raise InputError(f"Line {line}: {key}= comes before any LM=.")
        elif key in ("LM", "POINTS"):
            points = _points(block, _count(key, value, line), line)
            if len(points) or key == "POINTS":
                specimens[-1].parts["landmarks" if key == "LM" else section].append(points)
        elif key in ("CURVES", "OUTLINES"):
            section = key.lower()
            specimens[-1].promised[section] = _count(key, value, line)
        elif key == "SCALE" and value:
            specimens[-1].scale = _number(value, line)
            if not 1e-100 < specimens[-1].scale < 1e100:
                raise InputError(f"Line {line}: SCALE must be above zero, not {value}.")
        else:
            specimens[-1].fields[key] = value
        line += block.count("\n")
    if not specimens:
        raise InputError("There is no line LM=, with which each specimen of a TPS file starts.")
    return specimens


def _count(key: str, value: str, line: int) -> int:
    if not re.fullmatch(r"\d{1,12}", value):
        raise InputError(f"Line {line}: {key}= needs a whole number, not '{value[:40]}'.")
    require_within("points", int(value))
    return int(value)


def _number(word: str, line: int) -> float:
    try:
        value = np.nan if word == "NA" else float(word.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise InputError(f"Line {line}: '{word[:40]}' is not a number.") from None
    if abs(value) > 1e100:
        raise InputError(f"Line {line}: '{word[:40]}' is too large for a coordinate.")
    return value


def _points(block: str, count: int, line: int) -> Array:
    """The `count` points in the lines after a key, with NaN for those that are missing."""
    values = [
        _number(word, line + offset)
        for offset, row in enumerate(block.split("\n"))
        for word in row.replace(", ", " ").split()
    ]
    if len(values) != 2 * count:
        raise InputError(
            f"Line {line} announces {count} points, but {len(values)} numbers follow, "
            f"not {2 * count}."
        )
    points = to_complex(*np.reshape(values, (-1, 2)).T)
    # tpsDig writes a missing point as -1 -1. Among other negative coordinates, it is a point.
    missing = points == -1 - 1j
    others = points[~missing]
    if count > 4 and not np.any((others.real < 0) | (others.imag < 0)) and np.any(abs(others) > 50):
        points[missing] = np.nan
    return points
