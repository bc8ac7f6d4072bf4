"""Accuracy, log loss and confidence of each classifier, averaged over five splits.

python scripts/studies/recognition.py [LABELLED_OUTLINES [TRAIN]]

With no path it uses the shipped animals, and trains on half of each kind.
"""

import sys

import numpy as np
import pandas as pd

import modelcomp as mc
from modelcomp.core.arrays import generator
from modelcomp.shapes.recognition.trial import Answers, hide, split_by_class

MODELS = [mc.shapes.Recognizer(), mc.shapes.Recognizer(slide=0), mc.shapes.Logistic()]
HIDDEN = (0, 0.1, 0.3, 0.5)


def main(path: str | None = None, train: str | None = None) -> None:
    outlines = mc.read_outlines(path) if path else mc.animals()
    points, labels = outlines.points, outlines.labels
    kinds = np.unique(labels, return_inverse=True)[1]
    rows = []
    for seed in range(5):
        known, test = split_by_class(labels, int(train) if train else 0.5, seed)
        for model in MODELS:
            fit = model.fit(points[known], labels[known])
            for share in HIDDEN:
                shown = hide(points[test], round(share * 128), generator(seed, "hidden"))
                scores = Answers(fit.log_probabilities(shown), kinds[test]).scores()
                rows.append({"model": model.name, "hidden": share, "seed": seed, **scores})
    frame = pd.DataFrame(rows)
    means = frame.groupby(["model", "hidden"], sort=False)[["accuracy", "confidence", "log_loss"]]
    print(means.mean().round(3).to_string())
    print(
        "Accuracy of parts in each split:",
        frame.query("model == 'parts' and hidden == 0").accuracy.round(3).tolist(),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
