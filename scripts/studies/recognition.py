"""Accuracy, log loss and confidence of each classifier, averaged over five splits.

python scripts/studies/recognition.py [LABELLED_OUTLINES [TRAIN]]

With no path it uses the shipped animals, and trains on half of each kind.
"""

import sys

import numpy as np
import pandas as pd

import modelcomp as mc
from modelcomp.core.arrays import Array, generator
from modelcomp.shapes.recognition.trial import Answers, hide, split_by_class

# Each model, with the shares that are hidden from it.
MODELS = [
    (mc.shapes.Recognizer(), (0, 0.1, 0.3, 0.5)),
    (mc.shapes.Recognizer(slide=0), (0, 0.1)),
    (mc.shapes.Logistic(), (0, 0.1)),
]


def tuning_half(labels: Array) -> Array:
    """Whether each outline is among those on which the model's constants were chosen."""
    rng, chosen = np.random.default_rng(0), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = rng.permutation(np.flatnonzero(labels == label))
        chosen[rows[: len(rows) // 2]] = True
    return chosen


def main(path: str | None = None, train: str | None = None) -> None:
    outlines = mc.read_outlines(path) if path else mc.animals()
    points, labels = outlines.points, outlines.labels
    kinds = np.unique(labels, return_inverse=True)[1]
    rows = []
    for seed in range(5):
        known, test = split_by_class(labels, int(train) if train else 0.5, seed)
        for model, shares in MODELS:
            fit = model.fit(points[known], labels[known])
            for share in shares:
                shown = hide(points[test], round(share * 128), generator(seed, "hidden"))
                answers = {f"{share:.0%}": fit.log_probabilities(shown)}
                if share == 0.3:
                    traced = [fit.probabilities_of_broken(curve) for curve in shown]
                    answers["30%, length unknown"] = np.log(traced)
                for hidden, posterior in answers.items():
                    scores = Answers(posterior, kinds[test]).scores()
                    rows.append({"model": model.name, "hidden": hidden, **scores})
    cases = pd.DataFrame(rows).groupby(["model", "hidden"], sort=False)
    table = cases[["accuracy", "confidence", "log_loss"]].mean()
    print(table.assign(worst_split=cases.accuracy.min()).round(3).to_string())
    tuning = tuning_half(labels)
    answers = mc.shapes.Recognizer().fit(points[tuning], labels[tuning]).predict(points[~tuning])
    accuracy = (answers == labels[~tuning]).mean()
    print(f"Trained on the tuning half, tested on the other: {accuracy:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
