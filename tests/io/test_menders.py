"""A saved model means something only with the cues and the trial gaps that it was trained on."""

import numpy as np
from numpy.testing import assert_allclose

import modelcomp as mc
from modelcomp.io.menders import MENDER_VERSION

# When this test fails, older files would load and give wrong completions. Raise MENDER_VERSION,
# and then replace these values. Never replace them alone.
PINNED = {2: [-0.0152, 0.0114, 0.7894, 0.5468, 3.1774, 3.1662, 3.1930, 8.5090, 8.4581, 8.5624]}


def wavy(*shape):
    """Numbers with no pattern that matters, the same in every version of NumPy."""
    return np.sin(np.arange(np.prod(shape)) ** 1.5).reshape(shape).astype("f4")


def test_a_stored_model_completes_as_it_did_when_its_version_was_set(tmp_path):
    angle = 2 * np.pi * np.arange(200) / 200
    radii = 1 + 0.12 * wavy(7, 4) @ np.cos(np.outer([2, 3, 5, 8], angle) + np.c_[:4])
    outlines = mc.Outlines.from_polygons(radii * np.exp(1j * angle), start="first")
    widths = [156, 8, 40]
    # Written here and not trained, so that only the meaning of a file can change the answer.
    np.savez(
        tmp_path / "model.npz",
        mender_version=MENDER_VERSION,
        reference=outlines.points[:6].astype("c8"),
        each=20,
        candidates=["linear", "network"],
        log_evidence=[0.0, 1.0],
        widths=widths,
        weights=0.1 * wavy(3, (widths[0] + 1) * 8 + 9 * 40),
        keys=wavy(300, 9),
        errors=0.02 * wavy(300, 34).view("c8"),
    )
    curve = outlines.original[6, 20:].copy()
    curve[50:60] = np.nan
    mended = mc.load_mender(tmp_path / "model.npz").mend(curve)
    new = mended.xy[mended.completed]
    found = [*new.mean(axis=0), *new.std(axis=0), *mended.area, *mended.perimeter]
    assert_allclose(found, PINNED[MENDER_VERSION], atol=2e-4)
