"""Gaussian processes' maxima and evidences, and relevance vectors' held-out errors."""

import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from fastrvm import RVR
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import ARDRegression

import modelcomp as mc
from modelcomp.regression.process import integration, search

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
import process_oracle

CURVES = {
    "wave": (1, lambda x: np.sin(12 * x[:, 0])),
    "fast wave": (1, lambda x: np.sin(150 * x[:, 0])),
    "ripple on a wave": (1, lambda x: np.sin(4 * x[:, 0]) + 0.3 * np.sin(200 * x[:, 0])),
    "step": (1, lambda x: 1.0 * (x[:, 0] > 0.5)),
    "ridges, 2 inputs": (2, lambda x: np.sin(60 * x[:, 0]) + x[:, 1]),
    "2 of 5 inputs": (5, lambda x: np.sin(8 * x[:, 0] * x[:, 1])),
}


def sample(name: str, rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng, (inputs, curve) = np.random.default_rng(seed), CURVES[name]
    x = rng.random((rows, inputs))
    return x, curve(x) + 0.2 * rng.normal(size=rows)


def maxima(rows: int = 1000) -> None:
    """Both maxima on scikit-learn's own likelihood, with a wide constant for our flat one."""
    print("| curve | squared exponential | Matérn 5/2 |\n|---|--:|--:|")
    for name in CURVES:
        x, y = sample(name, rows)
        ones, gains = np.ones(x.shape[1]), []
        pairs = (
            (mc.SquaredExponential(), kernels.RBF(ones)),
            (mc.Matern(), kernels.Matern(ones, nu=2.5)),
        )
        for ours, shape in pairs:
            kernel = 1.0 * shape + kernels.WhiteKernel() + kernels.ConstantKernel(1e6, "fixed")
            peer = GaussianProcessRegressor(kernel).fit(x, y)
            amplitude, noise = (
                (found := mc.GaussianProcess(ours, maximise=True).fit(x, y)).hyperparameters[key]
                for key in ("amplitude", "noise")
            )
            theta = np.log([amplitude**2, *np.ravel(found.kernel.length), noise**2])
            gains.append(peer.log_marginal_likelihood(theta) - peer.log_marginal_likelihood_value_)
        print(f"| {name} | {gains[0]:+.3f} | {gains[1]:+.3f} |", flush=True)


def searches() -> None:
    """A trend and a season: the peak found, against six climbs that are told the true period."""
    smooth, season, shortfalls = mc.SquaredExponential(), mc.Periodic(), []
    for seed in range(14):
        rng = np.random.default_rng(seed)
        rows = int(rng.choice([60, 150]))
        x, period = np.sort(rng.uniform(0, 20, rows)), rng.uniform(0.8, 4)
        y = rng.uniform(0, 3) * np.sin(x / rng.uniform(0.6, 5)) + rng.uniform(0, 0.5) * x
        y += np.sin(2 * np.pi * x / period) + 0.5 * np.cos(4 * np.pi * x / period)
        y += 0.2 * rng.normal(size=rows)
        for kernel in (smooth + season, smooth + season * smooth):
            fit = mc.GaussianProcess(kernel).fit(x, y)
            starts, prior = rng.normal(size=(6, len(fit.mode))), fit.surface.unknowns[1]
            starts[:, 1] = min(
                np.linspace(-3, 3, 6001), key=lambda z: abs(prior.value([z]) - period)
            )
            starts[:, -1] = 4
            best = max(search.climb(fit.surface, start, []).height for start in starts)
            shortfalls.append(best - fit.surface(fit.mode))
    missed = np.sum(np.array(shortfalls) > 0.5)
    print(
        f"\n{missed} of {len(shortfalls)} searches fell short, by up to {max(shortfalls):.1f} nats."
    )


def evidences() -> None:
    print("\n| method | largest gap | largest stated error | within twice its error |")
    print("|---|--:|--:|--:|")
    found: dict[str, list] = {}
    pairs = (
        (mc.SquaredExponential(), process_oracle.squared_exponential),
        (mc.Matern(1.5), process_oracle.matern32),
    )
    for seed in range(10):
        for kernel, shape in pairs:
            x, y = sample("wave", 40, seed)
            wider = np.column_stack([x, np.random.default_rng(seed + 100).random(40)])
            for inputs, step, budgets in ((x, 0.02, [3e10]), (wider, 0.15, [3e10, 0])):
                exact = process_oracle.log_evidence(shape, inputs, y, step=step)
                for budget in budgets:
                    with mock.patch.object(integration, "BUDGET", budget):
                        one = mc.GaussianProcess(kernel).fit(inputs, y).evidence
                    found.setdefault(one.method, []).append((abs(one.log_value - exact), one.error))
    for method, values in found.items():
        gap, error = np.transpose(values)
        covered = f"{np.sum(gap <= 2 * error)} of {len(gap)}"
        print(f"| {method} | {gap.max():.2g} | {error.max():.2g} | {covered} |")


def relevance() -> None:
    print("\n| data | held-out RMS | peer | its RMS |\n|---|--:|---|--:|")

    def row(title: str, model: object, peer: object, draw: object, rows: int) -> None:
        errors = []
        for seed in range(5):
            x, y = draw(rows + 2000, seed)
            ours, theirs = model.fit(x[:rows], y[:rows]), peer.fit(x[:rows], y[:rows])
            predicted = np.array([ours.predict(x[rows:]).mean, theirs.predict(x[rows:])])
            errors.append(np.sqrt(np.mean((predicted - y[rows:]) ** 2, axis=1)))
        mine, other = np.mean(errors, axis=0)
        print(f"| {title} | {mine:.4f} | {type(peer).__name__} | {other:.4f} |")

    for rows, columns in ((100, 10), (1000, 100), (200, 500), (2000, 500), (20_000, 50)):

        def table(count: int, seed: int, columns: int = columns) -> tuple:
            rng = np.random.default_rng(seed)
            x = rng.normal(size=(count, columns)) + 0.5 * rng.normal(size=(count, 1))
            return x, x[:, :5] @ [3, 2, 1, 0.5, 0.3] + rng.normal(size=count)

        row(f"{rows:,} × {columns}", mc.RelevanceVectors(mc.Linear()), ARDRegression(), table, rows)
    model, peer = (
        mc.RelevanceVectors(mc.SquaredExponential(length=0.1)),
        RVR(gamma=50.0, fit_intercept=True),
    )
    for rows in (100, 1000):
        row(f"wave, {rows:,} rows", model, peer, lambda n, seed: sample("wave", n, seed), rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    studies = {study.__name__: study for study in (maxima, searches, evidences, relevance)}
    for name in sys.argv[1:] or studies:
        studies[name]()
