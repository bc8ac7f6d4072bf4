"""Outlines from a file or a folder, in any of the formats of `modelcomp.io.formats`."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from tqdm import tqdm

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, require_count, unknown
from modelcomp.data import ANIMALS
from modelcomp.io.files import naming, require_file, require_within
from modelcomp.io.formats import annotations, arrays, columns, images, svg, tps
from modelcomp.io.formats.curve import Curve, Options
from modelcomp.io.sheets import SPREADSHEETS
from modelcomp.shapes.geometry import MAX_POINTS, MIN_POINTS
from modelcomp.shapes.outlines import Outlines

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".xy", *SPREADSHEETS), columns),
    **dict.fromkeys((".mat", ".npy", ".npz"), arrays),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"), images),
    **dict.fromkeys((".pbm", ".pgm", ".ppm"), images),
    ".tps": tps,
    ".svg": svg,
    ".json": annotations,
}
_OPTIONS = [field.name for field in fields(Options)]
_CLUTTER = re.compile(r"\.|~\$|__MACOSX|thumbs\.db|(readme|licen[cs]e|credits)(\.\w+)?$", re.I)
UNLABELLED = "unlabelled"


def read_outlines(
    path: str | Path, *, size: int = 128, start: str = "canonical", **options: Any
) -> Outlines:
    """The closed outlines in a file or folder, resampled to `size` points and normalised.

    `start` is "canonical", "first" (keep each outline's first point) or "landmarks" (keep all its
    points). `options` are the fields of `Options`, described in docs/files.md. Sub-folders give
    labels. Whatever is left out is logged as a warning.
    """
    outlines, notes = _read(
        Path(path).expanduser(), checked_options(options), size=size, start=start
    )
    if notes:
        logging.getLogger(__name__).warning("%s: %s", path, "; ".join(notes))
    return outlines


def read_curves(path: str | Path, **options: Any) -> list[Curve]:
    """The polylines in a file or folder, open or closed, exactly as they are stored."""
    return list(_curves(Path(path).expanduser(), checked_options(options), Counter()))


def described_outlines(data: Mapping[str, Any]) -> tuple[Outlines, str]:
    """The outlines that an experiment's `data` settings name (by default the shipped animals),
    and one line that says what was read and what was left out."""
    given = {key: value for key, value in data.items() if value is not None}
    path = Path(str(given.get("path", ANIMALS))).expanduser()
    options = Options(**reader_options(data))
    outlines, notes = _read(path, options, **{k: given[k] for k in ("size", "start") if k in given})
    count, size = outlines.points.shape
    summary = f"{count:,} outline{'s' if count > 1 else ''} of {size} points"
    for noun, values in (("classes", outlines.labels), ("groups", outlines.groups)):
        summary += "" if values is None else f", {len(set(values) - {UNLABELLED}):,} {noun}"
    source = path.resolve().name if "path" in given else "The shipped animals"
    return outlines, f"{source}: {'; '.join([summary, *notes])}"


def outlines_from(data: Mapping[str, Any]) -> Outlines:
    """As `described_outlines`, without the description."""
    return described_outlines(data)[0]


def reader_options(data: Mapping[str, Any]) -> dict[str, Any]:
    """Those of an experiment's `data` settings that say what a file means."""
    return {key: data[key] for key in _OPTIONS if data.get(key) is not None}


def checked_options(given: Mapping[str, Any]) -> Options:
    """The options of these names. An unknown name is refused."""
    for key in given.keys() - set(_OPTIONS):
        raise unknown("option", key, _OPTIONS)
    return Options(**given)


def _read(path: Path, options: Options, **sampling: Any) -> tuple[Outlines, list[str]]:
    """Curves are resampled a batch at a time, so that memory does not grow with their detail."""
    if "size" in sampling:  # before a file can be blamed for it
        require_count("The number of points, size,", sampling["size"], MIN_POINTS, MAX_POINTS)
    left_out = Counter[str]()
    curves = _curves(path, options, left_out)
    batch_size = None if sampling.get("start") == "landmarks" else 64
    batches, labels, groups = [], [], []
    while batch := list(islice(curves, batch_size)):
        polygons = [_closed(curve) for curve in batch]
        with naming(path):
            batches.append(Outlines.from_polygons(polygons, [c.name for c in batch], **sampling))
        labels += [curve.label for curve in batch]
        groups += [curve.group for curve in batch]
    joined: dict[str, Any] = {
        key: np.concatenate([getattr(outlines, key) for outlines in batches])
        for key in ("points", "names", "centres", "scales")
    }
    names = joined["names"] = _distinct(joined["names"].tolist())
    if any(labels):
        joined["labels"] = np.array([label or UNLABELLED for label in labels])
    if any(groups):
        joined["groups"] = np.array([g or name for g, name in zip(groups, names, strict=True)])
    notes = [
        f"left out: {what}" + (f" ({n:,} times)" if n > 1 else "") for what, n in left_out.items()
    ]
    return replace(batches[0], **joined), notes


def _distinct(names: list[str]) -> Array:
    seen = Counter[str]()
    for i, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            names[i] = f"{name} ({seen[name]})"
    return np.array(names)


def _closed(curve: Curve) -> Array:
    """The polygon with y up. Pieces are joined, nearest ends first, if they leave no real gap."""
    polygon, *rest = curve.pieces
    if rest:
        steps = np.abs(np.concatenate([np.diff(piece) for piece in curve.pieces]))
        allowed = max(2.5 * steps.max(initial=0), 0.02 * steps.sum())
        chain = curve.pieces
        if _widest_gap(chain) > allowed and len(chain) <= 100:
            chain = [polygon]
            while rest:
                ends = np.array([[piece[0], piece[-1]] for piece in rest])
                index, turned = divmod(int(np.abs(ends - chain[-1][-1]).argmin()), 2)
                chain.append(rest.pop(index)[:: -1 if turned else 1])
        if _widest_gap(chain) > allowed:
            remedy = "give each outline its own id"
            if _FORMATS.get(curve.source.suffix.lower()) is tps:
                remedy = "set data.part to the number of one curve, or to landmarks"
            raise InputError(
                f"{curve.source}: Outline '{curve.name}' is in {len(chain)} pieces that do not "
                f"meet. Mend it with modelcomp-complete, or {remedy}."
            )
        polygon = np.concatenate(chain)
    return polygon.conj() if curve.y_down else polygon


def _widest_gap(chain: list[Array]) -> float:
    return max(abs(chain[i][0] - chain[i - 1][-1]) for i in range(len(chain)))


def outline_files(folder: Path, pattern: str | None, left_out: Counter[str]) -> list[Path]:
    """The files to read: 2 before 10, and pictures after what may be drawn on them."""
    found = []
    for file in folder.rglob("*"):
        relative = file.relative_to(folder)
        if any(map(_CLUTTER.match, relative.parts)) or file.is_dir():
            continue
        if pattern is not None and not relative.match(pattern):
            continue
        if file.suffix.lower() in _FORMATS:
            found.append(file)
            require_within("outlines", len(found))
        else:
            left_out[f"{file.suffix or 'other'} files"] += 1
    if not found:
        wanted = f"matches data.pattern={pattern} and " if pattern else ""
        raise InputError(f"No file in this folder {wanted}ends in {', '.join(_FORMATS)}.")

    def order(file: Path) -> tuple[bool, str, Path]:
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix())
        return _FORMATS[file.suffix.lower()] is images, padded, file

    return sorted(found, key=order)


def _curves(path: Path, options: Options, left_out: Counter[str]) -> Iterator[Curve]:
    if options.y_axis not in (None, "up", "down"):
        raise unknown("data.y_axis", str(options.y_axis), ["up", "down"])
    with naming(path):
        files = outline_files(path, options.pattern, left_out) if path.is_dir() else [path]
    annotated: set[str | Path] = set()
    count = 0
    for file in tqdm(files, "Reading", unit="file", delay=1, leave=False, disable=len(files) < 2):
        reader = _FORMATS.get(file.suffix.lower(), columns)
        if reader is images and annotated & {file.name, file.with_suffix("")}:
            left_out["pictures whose outlines are in other files"] += 1
            continue
        folder = file.parent.relative_to(path).as_posix() if file != path else "."
        with naming(file):
            require_file(file)
            for curve in reader.read(file, options):
                count += 1
                require_within("outlines", count)
                if curve.note:
                    left_out[curve.note] += 1
                if reader is not images:
                    annotated |= {curve.image or "", file.with_suffix("")}
                yield _tagged(curve, "" if folder == "." else folder, options)
    if not count:
        raise InputError(f"{path}: There are no outlines.")


def _tagged(curve: Curve, folder: str, options: Options) -> Curve:
    """The curve with what its folder and the settings say of its label, group and axes."""
    label, group = curve.label or folder, curve.group
    if options.label is not None and _FORMATS.get(curve.source.suffix.lower()) in (
        images,
        svg,
        tps,
    ):
        raise InputError(
            f"This format has no column '{options.label}'. Leave data.label out, and put each "
            "class in a sub-folder or set data.label_pattern."
        )
    if options.label_pattern is not None:
        label = _matched(curve.name, options.label_pattern, "data.label_pattern")
    # macOS stores an accent apart from its letter, which would make one class two.
    label = " ".join(unicodedata.normalize("NFC", label).split())
    if options.group_pattern is not None:
        group = _matched(curve.name, options.group_pattern, "data.group_pattern")
    elif options.group == "file" and group is None:
        group = PurePath(folder, curve.image or curve.source.name).as_posix()
    elif options.group == "label":
        group = label or None
    if options.group is not None and group is None:
        raise InputError(
            f"Outline '{curve.name}' has no '{options.group}' to group it by. "
            "Set data.group to a column, file or label, or set data.group_pattern."
        )
    y_down = curve.y_down if options.y_axis is None else options.y_axis == "down"
    name = f"{folder}/{curve.name}" if folder else curve.name
    return replace(curve, name=name, label=label or None, group=group, y_down=y_down)


def _matched(name: str, pattern: str, setting: str) -> str:
    """What `pattern` finds in `name`: its first group, or the whole match if it has none."""
    try:
        found = re.search(str(pattern), name)
    except re.error as error:
        raise InputError(f"{setting} is no regular expression: {error}.") from error
    if not found:
        raise InputError(f"The name '{name}' does not match {setting}.")
    return found[1 if found.lastindex else 0] or ""
