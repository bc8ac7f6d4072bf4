"""The outer outline of the object in a silhouette image."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError, unknown
from modelcomp.io.files import parsing, require_within
from modelcomp.io.formats.curve import Curve, Options, numbered
from modelcomp.shapes.geometry import signed_area

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_SPECK = 0.02  # of the largest object's area


def read(path: Path, options: Options) -> Iterator[Curve]:
    from PIL import Image, ImageOps

    if options.foreground not in (None, "dark", "light"):
        raise unknown("data.foreground", str(options.foreground), ["dark", "light"])
    if options.objects not in (None, "largest", "all"):
        raise unknown("data.objects", str(options.objects), ["largest", "all"])
    # Pillow warns of large images, for which we have a limit of our own.
    with (
        parsing("an image"),
        catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
    ):
        image = Image.open(path, formats=_FORMATS)
    with image, parsing("an image"):
        # The frames of a JPEG are previews.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        for index in range(count):
            image.seek(index)
            require_within("pixels", image.width * image.height)
            name = numbered(path.stem, index, count)
            mask = _mask(ImageOps.exif_transpose(image), name, options.foreground)
            objects, note = _chosen(_objects(mask), name, options.objects)
            for i, points in enumerate(objects):
                title = numbered(name, i, len(objects))
                yield Curve(title, path, [_smoothed(points)], y_down=True, note=note)


def _mask(image: Any, name: str, foreground: str | None) -> Array:
    """True on the object."""
    if image.has_transparency_data and foreground is None:
        alpha = image.convert("RGBA").getchannel("A")
        low, high = alpha.getextrema()
        if low < high / 2:
            return np.asarray(alpha) > (low + high) / 2
    light = _light(image)
    if light.all() or not light.any():
        raise InputError(f"Outline '{name}' is missing: the mask is empty, all of one colour.")
    if foreground is None:
        border = np.concatenate([light[0], light[-1], light[:, 0], light[:, -1]])
        # A closely cropped object takes up much of the border, but seldom the corners.
        share = (border.mean() + light[[0, 0, -1, -1], [0, -1, 0, -1]].mean()) / 2
        if abs(share - 0.5) < 0.02:
            raise InputError(
                f"Outline '{name}' could be the dark or the light part. "
                "Set data.foreground=dark or data.foreground=light."
            )
        foreground = "dark" if share > 0.5 else "light"
    return light if foreground == "light" else ~light


def _light(image: Any) -> Array:
    """The lighter of the two classes of pixels that Otsu's threshold gives."""
    from PIL import Image, ImageStat

    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        values = (values - values.min()) * (255 / (np.ptp(values) or 1))
        grey = Image.fromarray(values.astype(np.uint8))
    else:
        if image.mode not in ("1", "L"):
            image = image.convert("RGBA").convert("RGB")
        grey = image.convert("L")
        if image.mode == "RGB":
            # Two colours can be equally bright, yet differ greatly in one band.
            bands = ImageStat.Stat(image).var
            if max(bands) > 4 * ImageStat.Stat(grey).var[0]:
                grey = image.getchannel(bands.index(max(bands)))
    counts = np.array(grey.histogram(), float)
    below, sums = np.cumsum(counts), np.cumsum(counts * np.arange(256))
    between = (sums[-1] * below - sums * below[-1]) ** 2 / np.maximum(
        below * (below[-1] - below), 1
    )
    return np.asarray(grey) > between.argmax()


def _contours(mask: Array) -> list[Array]:
    """Closed contours, x + iy in pixels. Those of holes have negative area."""
    from contourpy import contour_generator

    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return []
    # The margin closes a contour that touches the border.
    field = np.pad(mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    # Just under a half, so that pixels which meet at a corner are joined.
    lines: Any = contour_generator(z=field, line_type="Separate").lines(0.4999)
    return [line.view(complex)[:-1, 0] + complex(columns[0] - 1, rows[0] - 1) for line in lines]


def _objects(mask: Array) -> list[Array]:
    """The outer contours of the objects, largest first, without specks."""
    from scipy import ndimage

    lone = mask[1:-1, 1:-1] != mask[:-2, 1:-1]
    for neighbour in (mask[2:, 1:-1], mask[1:-1, :-2], mask[1:-1, 2:]):
        lone &= mask[1:-1, 1:-1] != neighbour
    if np.count_nonzero(lone) > max(20, mask.size / 2000):
        # Speckle also roughens the edge. A majority vote of nine mends that, but is kept from
        # clean masks, where it would cut off thin legs.
        votes = ndimage.convolve(mask.view(np.uint8), np.ones((3, 3), np.uint8), mode="nearest")
        mask = votes > 4
    contours = [contour for contour in _contours(mask) if len(contour) > 4]
    areas = [float(signed_area(contour)) for contour in contours]
    ranked = sorted(zip(areas, contours, strict=True), key=lambda pair: -abs(pair[0]))
    while (
        len(ranked) > 1 and _is_frame(*ranked[0], mask.size) and abs(ranked[1][0]) > mask.size / 100
    ):
        ranked.pop(0)
    objects: list[Array] = []
    for area, contour in ranked:
        if abs(area) < _SPECK * abs(ranked[0][0]):
            break
        if area * ranked[0][0] > 0 and not any(encloses(outer, contour[0]) for outer in objects):
            objects.append(contour)
    return objects


def _is_frame(area: float, contour: Array, pixels: int) -> bool:
    """Whether a contour is a rectangle round nearly the whole image."""
    return abs(area) > max(0.8 * pixels, 0.995 * np.ptp(contour.real) * np.ptp(contour.imag))


def encloses(polygon: Array, point: complex) -> bool:
    """Whether a closed polygon (vertices,) winds round `point`."""
    rays = polygon - point
    return bool(abs(np.angle(np.roll(rays, -1) * rays.conj()).sum()) > np.pi)


def _chosen(objects: list[Array], name: str, which: str | None) -> tuple[list[Array], str | None]:
    if not objects:
        raise InputError(f"Outline '{name}' is missing: the mask is empty but for specks.")
    if which == "all" or len(objects) == 1:
        return objects, None
    if which is None and signed_area(objects[1]) / signed_area(objects[0]) > 0.5:
        raise InputError(
            f"Image '{name}' shows {len(objects)} objects. "
            "Set data.objects=all or data.objects=largest."
        )
    return objects[:1], "smaller objects (data.objects=all reads them)"


def _smoothed(contour: Array) -> Array:
    """Without the staircase of pixels, which makes a slanting edge up to 8% too long."""
    for _ in range(3):
        contour = (np.roll(contour, 1) + 2 * contour + np.roll(contour, -1)) / 4
    return contour
