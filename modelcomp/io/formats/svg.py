"""Outlines in SVG drawings, with their transforms applied."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.io.files import parsing, require_within
from modelcomp.io.formats.curve import Curve, Options, numbered, to_complex
from modelcomp.io.formats.images import encloses
from modelcomp.shapes.geometry import signed_area

_STEPS = np.linspace(0, 1, 33)[1:]


@dataclass(frozen=True, eq=False)
class _Drawn:
    element: Any
    pieces: list[Array]
    filled: bool

    @property
    def area(self) -> float:
        return abs(float(signed_area(np.concatenate(self.pieces))))


def read(path: Path, options: Options) -> Iterator[Curve]:
    import svgelements

    with parsing("SVG"):
        drawing = svgelements.SVG.parse(str(path), on_error="raise")
        to_user = ~svgelements.Matrix(drawing.viewbox_transform)
        shapes = [e for e in drawing.elements() if isinstance(e, svgelements.Shape)]
        shapes = [e for e in shapes if e.values.get("visibility") != "hidden"]
        # A rectangle beside other shapes is the page or a frame.
        shapes = [e for e in shapes if not isinstance(e, svgelements.Rect)] or shapes
        drawn = [d for e in shapes for d in _flatten(e, abs(svgelements.Path(e) * to_user))]
    if not drawn:
        raise InputError("The drawing has no paths or shapes.")
    require_within("outlines", len(drawn))
    kept = _outermost(drawn)
    note = "holes, specks or inner details" if len(kept) < len(drawn) else None
    for i, item in enumerate(kept):
        name = numbered(path.stem, i, len(kept))
        name = (item.element.id or name) if len(kept) > 1 else name
        yield Curve(name, path, item.pieces, y_down=True, note=note)


def _flatten(element: Any, path: Any) -> Iterator[_Drawn]:
    """Each closed subpath alone; the open subpaths of an unfilled path as pieces of one curve."""
    from svgelements import Close, Line, Move

    filled = element.fill is not None and element.fill.value is not None
    require_within("points", len(path))
    pieces = []
    for subpath in path.as_subpaths():
        parts = [
            [tuple(segment.end)]
            if isinstance(segment, Move | Line | Close)
            else segment.npoint(_STEPS)
            for segment in subpath
        ]
        if not isinstance(subpath[0], Move):
            parts.insert(0, [tuple(subpath[0].start)])
        points = to_complex(*np.concatenate(parts).T)
        if not np.all(np.abs(points) < 1e100):
            raise InputError("A path has a coordinate that is not a finite number.")
        if len(points) > 2 and (filled or points[0] == points[-1]):
            yield _Drawn(element, [points], filled)
        elif len(points) > 1:
            pieces.append(points)
    if pieces:
        yield _Drawn(element, pieces, False)


def _outermost(drawn: list[_Drawn]) -> list[_Drawn]:
    """What is neither a speck, nor inside its own path or a filled one; in the drawing's order."""
    areas = {item: item.area for item in drawn}
    least = max(areas.values()) / 1000
    kept: dict[_Drawn, Array] = {}
    boxes = np.empty((len(drawn), 4))
    for item in sorted(drawn, key=lambda item: -areas[item]):
        if areas[item] < least:
            break
        points = item.pieces[0]
        box = np.array(
            [points.real.max(), points.imag.max(), -points.real.min(), -points.imag.min()]
        )
        around = np.flatnonzero((boxes[: len(kept)] > box).all(axis=1))
        outers = [list(kept)[i] for i in around]
        outers = [outer for outer in outers if outer.filled or outer.element is item.element]
        if not any(encloses(kept[outer], points[0]) for outer in outers):
            boxes[len(kept)] = box
            kept[item] = points
    return [item for item in drawn if item in kept]
