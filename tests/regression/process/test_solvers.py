"""Each solver against the dense formulas, with a very wide prior standing for the flat constant."""

import numpy as np
import pytest

import modelcomp as mc
from modelcomp.regression.observations import observe
from modelcomp.regression.process.dense import Dense
from modelcomp.regression.process.low_rank import LowRank
from modelcomp.regression.process.sequence import Sequence
from modelcomp.regression.process.solver import Centred

RATIO = 30.0
NEW = np.array([[-4.0], [0.3], [0.3], [1.1], [2.9]])
BELL, SEASON = mc.SquaredExponential(length=0.7), mc.Periodic(1.3, length=0.9)
FORMULAS = {
    BELL: lambda t: np.exp(-((t / 0.7) ** 2) / 2),
    SEASON: lambda t: np.exp(-2 * (np.sin(np.pi * t / 1.3) / 0.9) ** 2),
    mc.Matern(0.5, length=2): lambda t: np.exp(-t / 2),
    mc.Matern(1.5, length=3**0.5): lambda t: (1 + t) * np.exp(-t),
    mc.Matern(2.5, length=5**0.5): lambda t: (1 + t + t**2 / 3) * np.exp(-t),
    mc.KernelSum((BELL, SEASON), (1, 3)): lambda t: (
        FORMULAS[BELL](t) / 4 + FORMULAS[SEASON](t) * 0.75
    ),
    SEASON * mc.Matern(0.5, length=2): lambda t: FORMULAS[SEASON](t) * np.exp(-t / 2),
}
CASES = [
    (kernel, kind)
    for kernel in FORMULAS
    for kind in (Dense, Sequence, LowRank)
    if kind is not LowRank or np.isfinite(kernel.rank(5))
]


@pytest.mark.parametrize(("kernel", "kind"), CASES, ids=lambda c: getattr(c, "name", None))
def test_solver_matches_the_dense_formulas(kernel, kind):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 5, 60).round(1)
    rows = Centred.of(observe(x, np.sin(x) + rng.normal(size=60), rng.uniform(0.5, 2, 60)))
    solver = kind(kernel, rows, kernel.exponentials()) if kind is Sequence else kind(kernel, rows)
    x, y, wide = rows.data.x, rows.data.y[:, 0], 1e7

    def prior(a, b):
        return RATIO * FORMULAS[kernel](np.abs(a - b.T)) + wide

    covariance = prior(x, x) + np.diag(rows.noise)
    inverse = np.linalg.inv(covariance)
    gain = np.linalg.solve(covariance, prior(x, NEW)).T
    posterior = prior(NEW, NEW) - gain @ prior(x, NEW)
    close = {"rel": 1e-4, "abs": 1e-4}
    expected = np.linalg.slogdet(covariance)[1] - np.log(wide), y @ inverse @ y
    assert solver.terms(RATIO) == pytest.approx(expected, **close)
    assert solver.influence(RATIO, NEW) == pytest.approx(gain, **close)
    mean, variance = solver.curve(RATIO, NEW)
    assert mean == pytest.approx(gain @ y, **close)
    assert variance == pytest.approx(posterior.diagonal(), **close)
    error, free = solver.left_out(RATIO, np.arange(60))
    assert error == pytest.approx(inverse @ y / inverse.diagonal(), **close)
    assert free == pytest.approx(inverse.diagonal() * rows.noise, **close)
    drawn = np.cov(solver.wander(RATIO, NEW, 5000, rng))
    assert np.abs((drawn - posterior) / np.sqrt(np.outer(variance, variance))).max() < 0.08


def test_sequence_variances_hold_when_the_noise_is_tiny():
    x = np.linspace(0, 5, 100)
    kernel, rows = mc.Matern(length=1), Centred.of(observe(x, np.sin(x)))
    found = Sequence(kernel, rows, kernel.exponentials()).curve(1e7, NEW)[1]
    assert found == pytest.approx(Dense(kernel, rows).curve(1e7, NEW)[1], rel=1e-2)


def test_condensed_rows_match_the_recursions():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 5, 4000)
    rows = Centred.of(observe(x, np.sin(x) + rng.normal(size=len(x))))
    expected = Sequence(BELL, rows, BELL.exponentials()).terms(RATIO)
    assert LowRank(BELL, rows).terms(RATIO) == pytest.approx(expected, abs=1e-4)
