"""Polygons in LabelMe and COCO files."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.io.files import parsing, read_text
from modelcomp.io.formats.curve import Curve, Options, numbered, to_complex
from modelcomp.shapes.geometry import signed_area

_PARTS = "smaller parts of objects that are drawn in several polygons"
_OTHERS = "annotations that are not polygons"


def read(path: Path, options: Options) -> Iterator[Curve]:
    text = read_text(path, options.encoding)
    with parsing("LabelMe or COCO"):
        document = json.loads(text)
        if not isinstance(document, dict) or not {"shapes", "annotations"} & document.keys():
            raise InputError("This is neither LabelMe (with 'shapes') nor COCO ('annotations').")
        objects = list(_labelme(document, path) if "shapes" in document else _coco(document))
    drawn = [entry for entry in objects if entry[2]]
    if objects and not drawn:
        raise InputError("There are no polygons, only boxes, points or run-length masks.")
    totals, seen = Counter(image for image, _, _ in drawn), Counter[str]()
    for i, (image, label, polygons) in enumerate(drawn):
        picture = PureWindowsPath(image)
        name = numbered(picture.stem, seen[image], totals[image])
        seen[image] += 1
        largest = max(polygons, key=lambda polygon: abs(signed_area(polygon)))
        note = _PARTS if len(polygons) > 1 else None
        curve = Curve(name, path, [largest], label, y_down=True, image=picture.name, note=note)
        yield replace(curve, note=_OTHERS) if i == 0 and len(drawn) < len(objects) else curve


def _polygon(coordinates: Any) -> Array:
    values = np.array(coordinates, float)
    if (values.ndim == 2 and values.shape[1] != 2) or not np.all(np.abs(values) < 1e100):
        raise InputError("A polygon's points are not pairs of finite numbers.")
    return to_complex(*values.reshape(-1, 2).T)


def _labelme(document: Any, path: Path) -> Iterator[tuple[str, str | None, list[Array]]]:
    """The image, label and polygons of each object. Shapes with one group_id are one object."""
    objects: dict[Any, list[Array]] = {}
    for i, shape in enumerate(document["shapes"]):
        label, group = shape.get("label"), shape.get("group_id")
        if label != "__ignore__":
            polygons = objects.setdefault((label, group, i if group is None else 0), [])
            if shape.get("shape_type") in (None, "polygon", "linestrip") and shape["points"]:
                polygons.append(_polygon(shape["points"]))
    for (label, _, _), polygons in objects.items():
        yield str(document.get("imagePath") or path.name), label and str(label), polygons


def _coco(document: Any) -> Iterator[tuple[str, str | None, list[Array]]]:
    images = {image["id"]: str(image["file_name"]) for image in document.get("images", [])}
    labels = {entry["id"]: entry.get("name") for entry in document.get("categories", [])}
    for entry in document["annotations"]:
        parts = entry.get("segmentation")
        polygons = [_polygon(part) for part in parts if part] if isinstance(parts, list) else []
        image, category = entry.get("image_id"), entry.get("category_id")
        label = None if category is None else str(labels.get(category) or category)
        yield images.get(image, f"image {image}"), label, polygons
