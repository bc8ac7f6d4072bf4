"""How the evidence moves from few parameters to many, as outlines get more numerous and alike.

python scripts/studies/shape_evidence.py [MPEG7.npz]
"""

import sys
from collections import Counter

import numpy as np

import modelcomp as mc
from modelcomp import shapes
from modelcomp.core.arrays import Array

# From 3 shared hyperparameters to 126, 127, and a whole covariance with a mean.
MODELS = [shapes.Matern(1.5), shapes.Stationary(), shapes.HeavyTailed(), shapes.Shrunk()]
DRAWS = 5


def evidences(points: Array) -> Array:
    return np.array([model.fit(points).log_evidence for model in MODELS])


def row(name: str, points: Array, count: int) -> None:
    """Log Bayes factors against the Matérn model, in nats per outline, over random subsets."""
    subsets = (np.random.default_rng(seed).permutation(points)[:count] for seed in range(DRAWS))
    mean = np.mean([evidences(subset) for subset in subsets], axis=0) / count
    factors = " | ".join(f"{value:+.1f}" for value in mean[1:] - mean[0])
    print(f"| {name} | {count} | {factors} | {MODELS[mean.argmax()].name} |")


def simulated(likeness: float, count: int = 400) -> Array:
    """Matérn outlines that have the share `likeness` of their variance in common."""
    rng = np.random.default_rng(0)
    k = np.fft.fftfreq(128, 1 / 128)[2:] + 128 * np.arange(-2, 3)[:, None]
    spread = np.sqrt((1000 / (12 + k**2) ** 2).sum(axis=0))
    noise = rng.standard_normal((count + 1, 126, 2)) @ [1, 1j] * spread / np.sqrt(2)
    return shapes.from_coefficients(
        np.sqrt(likeness) * noise[0] + np.sqrt(1 - likeness) * noise[1:]
    )


def main(path: str | None = None) -> None:
    print(f"| outlines | n | {' | '.join(model.name for model in MODELS[1:])} | most probable |")
    print("|---" + "|--:" * len(MODELS) + "|---|")
    for count in (2, 5, 10, 40, 175, 350):
        row("animals", mc.animals().points, count)
    for likeness in (0, 0.1, 0.9):
        for count in (5, 40, 400):
            row(f"simulated, {likeness:.0%} shared", simulated(likeness), count)
    if path:
        outlines = mc.read_outlines(path)
        classes = {name: outlines.points[outlines.labels == name] for name in set(outlines.labels)}
        for count in (2, 5, 10, 20):
            row("MPEG-7 horses", classes["horse"], count)
        for count in (2, 5, 20):
            wins = Counter(MODELS[evidences(z[:count]).argmax()].name for z in classes.values())
            print(f"\nMost probable in each class, from its first {count}: {dict(wins)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
