"""Compare candidates for the default regression prior on simulated data. See docs/priors.md."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import modelcomp as mc
from modelcomp.core.arrays import Array, generator

REPEATS = 12
SETTINGS = list(itertools.product((12, 30, 200), (1, 4, 30), range(REPEATS)))  # rows, signal/noise
POLYNOMIALS = [mc.Polynomial(degree) for degree in range(10)]
LOCAL = [kind(count) for kind in (mc.GaussianBasis, mc.SigmoidBasis) for count in (3, 6, 12, 24)]
CURVES: list[Callable[[Array], Array]] = [
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.exp(3 * x),
    lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
    lambda x: np.tanh(20 * (x - 0.4)),
    lambda x: np.abs(x - 0.3),
]


@dataclass(frozen=True)
class HalfCauchy(mc.Hierarchical):
    """√g is half-Cauchy."""

    lowest: ClassVar[float] = -50.0

    def log_density(self, log_ratio: Array) -> Array:
        return log_ratio / 2 - np.logaddexp(0, log_ratio) - math.log(math.pi)


CANDIDATES = {
    "`Hierarchical()`": mc.Hierarchical(),
    "`Hierarchical(0.3)`": mc.Hierarchical(0.3),
    "`Hierarchical(3)`": mc.Hierarchical(3),
    "half-Cauchy √g": HalfCauchy(),
    "`ZellnerSiow(1)`": mc.ZellnerSiow(1.0),
    "`EmpiricalBayes()`": mc.EmpiricalBayes(),
}


def simulate(curve: Callable[[Array], Array], rows: int, signal: float, rng: Any) -> list[Array]:
    """Training x and y, then 200 test points within the same range. The noise is 1."""
    x = rng.uniform(size=rows)
    x = np.concatenate([x, rng.uniform(x.min(), x.max(), 200)])
    y = curve(x) - curve(x).mean()
    y = signal * y / max(y.std(), 1e-9) + rng.standard_normal(len(x))
    return [x[:rows], y[:rows], x[rows:], y[rows:]]


def recovery(prior: Any, degrees: range) -> tuple[float, float]:
    """How often the true degree wins, and the mean logarithm of its probability."""
    found = []
    for degree, (rows, signal, repeat) in itertools.product(degrees, SETTINGS):
        rng = generator(repeat, f"{degree} {rows} {signal}")
        curve = np.polynomial.Legendre(rng.standard_normal(degree + 1), (0, 1))
        x, y, *_ = simulate(curve, rows, signal, rng)
        models = [mc.Regression(basis, prior) for basis in POLYNOMIALS]
        shares = mc.compare(models, x, y).posterior_probability.values
        found.append((shares.argmax() == degree, np.log(shares[degree])))
    return tuple(np.mean(found, axis=0))


def held_out(prior: Any) -> Array:
    """The averaged model's mean log density of new points, on curves that are in no family."""
    scores = []
    for (number, curve), (rows, signal, repeat) in itertools.product(enumerate(CURVES), SETTINGS):
        x, y, new_x, new_y = simulate(curve, rows, signal, generator(repeat, f"{number} {rows}"))
        average = mc.average([mc.Regression(basis, prior) for basis in POLYNOMIALS + LOCAL], x, y)
        scores.append(average.predict(new_x).log_density(new_y).mean())
    return np.array(scores)


def main() -> None:
    print("| prior | constant found | degrees 1–5 found | log P(true degree) | held-out density |")
    print("|---|--:|--:|--:|--:|")
    reference = held_out(mc.Hierarchical())
    for name, prior in CANDIDATES.items():
        (null, null_score), (rate, score) = recovery(prior, range(1)), recovery(prior, range(1, 6))
        gain = held_out(prior) - reference
        density = f"{gain.mean():+.3f} ± {gain.std() / math.sqrt(len(gain)):.3f}"
        print(
            f"| {name} | {null:.0%} | {rate:.0%} | {(null_score + 5 * score) / 6:.2f} | {density} |"
        )


if __name__ == "__main__":
    main()
