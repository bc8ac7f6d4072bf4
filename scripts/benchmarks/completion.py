"""The learned shape models, and the completion of broken outlines."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import BARE_IMPORT, Case, script

import modelcomp as mc

BARE = "bare import"


def cases() -> Iterator[Case]:
    animals, rng = mc.animals(256), np.random.default_rng(0)
    curves = [
        np.roll(outline, rng.integers(256))[rng.integers(13, 77) :]
        for outline in animals.original[np.arange(1000) % len(animals)]
    ]
    fit = mc.shapes.Mender().fit(animals.points)
    yield Case("mend 1 outline", lambda: fit.mend(curves[0]), BARE, BARE_IMPORT)
    yield Case("mend 1,000 outlines", lambda: list(fit.mend_all(curves)), BARE, BARE_IMPORT, 0.1)
    yield Case(
        "learn to mend from 350 outlines",
        lambda: mc.shapes.Mender().fit(animals.points),
        BARE,
        BARE_IMPORT,
    )
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name) / "broken", Path(name) / "model.npz"
        folder.mkdir()
        mc.save_mender(fit, model)
        for number, curve in enumerate(curves):
            xy = np.column_stack([curve.real, curve.imag])
            np.savetxt(folder / f"{number}.csv", xy, "%.6f", ",", header="x,y", comments="")
        one = script("complete", folder / "0.csv", "--out", "out")
        yield Case("complete.py, 1 file, with learning and a picture", one, BARE, BARE_IMPORT)
        many = script("complete", folder, "--model", model, "--no-pictures", "--out", "out")
        yield Case("complete.py, 1,000 files, saved model", many, BARE, BARE_IMPORT, 0.1)
