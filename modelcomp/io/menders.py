"""A fitted mender on disk: an npz archive of plain arrays, which runs no code when it is read."""

import os
import zipfile
from pathlib import Path

import numpy as np

from modelcomp.core.errors import InputError
from modelcomp.io.files import naming, parsing, require_file, require_unpacked_within
from modelcomp.io.store import replacing
from modelcomp.shapes.learned.committee import Record
from modelcomp.shapes.learned.perceptron import Perceptron
from modelcomp.shapes.mending.mender import MenderFit

# Raise this whenever the cues or the trial gaps change: old weights would then mean nothing.
# tests/io/test_menders.py fails until it is raised.
MENDER_VERSION = 2


def save_mender(fit: MenderFit, path: str | os.PathLike[str]) -> None:
    """Write `fit` to exactly `path`, whole or not at all. The file holds its reference outlines."""
    with replacing(Path(path).expanduser()) as draft, draft.open("wb") as file:
        np.savez(
            file,
            mender_version=MENDER_VERSION,
            reference=fit.reference,
            each=fit.each,
            candidates=list(fit.log_evidence),
            log_evidence=list(fit.log_evidence.values()),
            widths=fit.members[0].widths,
            weights=[member.weights for member in fit.members],
            keys=fit.record.keys,
            errors=fit.record.errors,
        )


def load_mender(path: str | os.PathLike[str]) -> MenderFit:
    """Read what `save_mender` wrote. It gives the same completions as the fit that was saved."""
    file = Path(path).expanduser()
    with naming(file), parsing("a saved model"):
        require_file(file)
        require_unpacked_within(file)
        if not zipfile.is_zipfile(file):
            raise InputError("This is not a saved model, or it is damaged.")
        with np.load(file, allow_pickle=False) as stored:
            if "mender_version" not in stored:
                raise InputError("This is not a saved model: it has no mender_version.")
            if (version := int(stored["mender_version"])) != MENDER_VERSION:
                raise InputError(
                    f"This model has version {version}, and this modelcomp reads version "
                    f"{MENDER_VERSION}. Learn it again from its reference outlines."
                )
            fit = MenderFit(
                stored["reference"],
                int(stored["each"]),
                dict(
                    zip(stored["candidates"].tolist(), stored["log_evidence"].tolist(), strict=True)
                ),
                tuple(Perceptron(stored["widths"], weights) for weights in stored["weights"]),
                Record(stored["keys"], stored["errors"]),
            )
        fit.verify()
    return fit
