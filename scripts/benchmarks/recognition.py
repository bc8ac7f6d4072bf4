"""Recognition beside the nearest neighbour, scikit-learn and the default shape sweep."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Case, script
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import modelcomp as mc
from modelcomp.core.arrays import Array


def _ours(model: object, train: Array, labels: Array, test: Array) -> Array:
    return model.fit(train, labels).predict(test)


def _nearest(train: Array, labels: Array, test: Array) -> Array:
    """The nearest neighbour under Procrustes distance, over all starts and mirror images."""
    spectra = np.fft.fft(train / np.linalg.norm(train, axis=1, keepdims=True))
    both = np.vstack([spectra.conj(), spectra])
    nearest = [np.abs(np.fft.ifft(z * both)).max(axis=1).argmax() for z in np.fft.fft(test)]
    return np.tile(labels, 2)[nearest]


def _scikit(train: Array, labels: Array, test: Array) -> Array:
    """Logistic regression on the same features, with the same eight penalties to choose from."""
    known, new = (np.abs(np.fft.fft(z))[:, np.r_[2:17, -16:0]] for z in (train, test))
    centre, spread = known.mean(axis=0), known.std(axis=0)
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": 4.0 ** np.arange(-4, 4)}, cv=3)
    return search.fit((known - centre) / spread, labels).predict((new - centre) / spread)


def cases() -> Iterator[Case]:
    animals = mc.animals()
    rng = np.random.default_rng(0)
    for copies in (1, 4):
        labels = np.tile(animals.labels, copies)
        noise = rng.standard_normal((len(labels), 128)).cumsum(axis=1) * 0.01
        points = np.tile(animals.points, (copies, 1)) + noise - noise[:, -1:] * np.arange(128) / 128
        data = points[::2], labels[::2], points[1::2]
        size = f"fit to {len(labels) // 2} outlines and classify as many"
        yield Case(
            f"parts: {size}",
            partial(_ours, mc.shapes.Recognizer(), *data),
            "Procrustes nearest neighbour by FFT, which gives no probabilities",
            partial(_nearest, *data),
        )
        yield Case(
            f"logistic: {size}",
            partial(_ours, mc.shapes.Logistic(), *data),
            "scikit-learn, with a grid search",
            partial(_scikit, *data),
        )
    yield Case(
        "experiment=recognition",
        script("sweep", "-m", "experiment=recognition"),
        "the default shape sweep",
        script("sweep", "-m"),
        target=1,
    )
