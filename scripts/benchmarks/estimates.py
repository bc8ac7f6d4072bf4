"""Least squares, penalised paths and sequential learning, beside scikit-learn and statsmodels."""

from collections.abc import Iterator

import numpy as np
from harness import BARE_IMPORT, Case, script
from sklearn import linear_model
from statsmodels.api import OLS

import modelcomp as mc


def table(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated columns, of which five matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    return x, x[:, :5] @ [3, 2, 1, 0.5, 0.3] + rng.normal(size=rows)


def _curve(rows: int) -> Iterator[Case]:
    x = np.linspace(0, 1, rows)
    y = np.sin(6 * x) + 0.3 * np.random.default_rng(0).normal(size=rows)
    basis, stream = mc.Polynomial(9, raw=True), mc.Polynomial(9)
    yield Case(
        f"least squares with standard errors, degree 9, {rows:,} rows",
        lambda: mc.least_squares(basis, x, y).standard_errors,
        "statsmodels OLS",
        lambda: OLS(y, np.vander(x, 10)).fit().bse,
    )
    yield Case(
        f"least mean squares, degree 9, {rows:,} rows",
        lambda: mc.LeastMeanSquares(stream, (0, 1)).update(x, y),
        "SGDRegressor.partial_fit",
        lambda: linear_model.SGDRegressor(penalty=None).partial_fit(np.vander(x, 10), y),
    )


def _paths(rows: int, columns: int) -> Iterator[Case]:
    x, y = table(rows, columns)
    size, basis = f"{rows:,} × {columns}", mc.Linear()
    ridge, lasso = mc.ridge_path(basis, x, y).penalties, mc.lasso_path(basis, x, y).penalties
    yield Case(
        f"least squares, {size}",
        lambda: mc.least_squares(basis, x, y),
        "LinearRegression",
        lambda: linear_model.LinearRegression().fit(x, y),
    )
    yield Case(
        f"ridge at 100 penalties with leave-one-out, {size}",
        lambda: mc.ridge_path(basis, x, y).held_out_rms,
        "RidgeCV",
        lambda: linear_model.RidgeCV(ridge).fit(x, y),
    )
    yield Case(
        f"lasso at 100 penalties, {size}",
        lambda: mc.lasso_path(basis, x, y),
        "lasso_path (to 1e-4)",
        lambda: linear_model.lasso_path(x - x.mean(axis=0), y - y.mean(), alphas=lasso / 2 / rows),
    )
    yield Case(
        f"lasso, the exact path, {size}",
        lambda: mc.lasso_path(basis, x, y),
        "lars_path",
        lambda: linear_model.lars_path(
            x - x.mean(axis=0), y - y.mean(), Gram="auto", method="lasso"
        ),
    )


def _stream() -> Case:
    x, y = table(200, 5)
    prior = mc.FixedPrecisions(1, 1)

    def ours() -> None:
        state = mc.Sequential(mc.Linear(), [(-4, 4)] * 5, prior)
        for row, target in zip(x, y, strict=True):
            state = state.update(row, target)

    def peer() -> None:
        model = linear_model.SGDRegressor()
        for row, target in zip(x, y, strict=True):
            model.partial_fit([row], [target])

    return Case("exact updating, 200 points one by one", ours, "SGDRegressor.partial_fit", peer)


def cases() -> Iterator[Case]:
    for rows in (30, 1_000_000):
        yield from _curve(rows)
    for size in ((100, 10), (2000, 200), (100_000, 30)):
        yield from _paths(*size)
    yield _stream()
    command = script("sweep", "-m", "experiment=regression", "family=least_squares,ridge,lasso")
    yield Case("sweep of the point estimates", command, "bare import", BARE_IMPORT)
