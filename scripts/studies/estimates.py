"""Correct digits on NIST's eleven problems. Needs MODELCOMP_REFERENCE_DATA."""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LinearRegression
from statsmodels.api import OLS

import modelcomp as mc

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
import nist


def main(folder: Path) -> None:
    print("| problem | weights | standard errors | scikit-learn | statsmodels | NumPy's lstsq |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in nist.NAMES:
        problem, constant = nist.read(folder, name), not name.startswith("NoInt")
        if name == "Longley" or not constant:
            basis, columns = mc.Linear(constant), problem.x
        else:
            degree = len(problem.weights) - 1
            basis, columns = mc.Polynomial(degree, raw=True), problem.x ** np.arange(1, degree + 1)
        design = np.column_stack([np.ones((len(columns), int(constant))), columns])
        fit = mc.least_squares(basis, problem.x, problem.y)
        learned = LinearRegression(fit_intercept=constant).fit(columns, problem.y)
        peers = (
            np.append([learned.intercept_] * constant, learned.coef_),
            OLS(problem.y, design).fit().params,
            np.linalg.lstsq(design, problem.y)[0],
        )
        digits = [
            nist.digits(fit.weights, problem.weights),
            nist.digits(fit.standard_errors, problem.standard_errors),
            *(nist.digits(weights, problem.weights) for weights in peers),
        ]
        print(f"| {name} |", " | ".join(f"{abs(count):.1f}" for count in digits), "|")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The design matrix is rank-deficient")
    main(Path(os.environ["MODELCOMP_REFERENCE_DATA"]))
