"""The data that ships with the package. CREDITS.md in this folder says whose it is."""

from pathlib import Path

import numpy as np

from modelcomp.core.errors import unknown
from modelcomp.shapes.outlines import Outlines

ANIMALS = Path(__file__).parent / "animals" / "animals.npz"


def animals(size: int = 128, start: str = "canonical") -> Outlines:
    """350 outlines of drawn animals, of `size` points each, model-labelled as six kinds."""
    with np.load(ANIMALS) as file:
        xy, names, labels = file["xy"], file["name"], file["label"]
    return Outlines.from_polygons(xy, names, labels, size=size, start=start)


def table_path(name: str) -> Path:
    """The CSV file of a shipped table: "faithful", "mcycle" or "starsCYG"."""
    paths = {path.stem: path for path in sorted((Path(__file__).parent / "tables").glob("*.csv"))}
    if name not in paths:
        raise unknown("table", name, paths)
    return paths[name]
