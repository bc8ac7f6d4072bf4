"""A basis regression's weights, as a table that a reader can compute the curve from."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from modelcomp.core.errors import InputError
from modelcomp.regression.bases import Polynomial
from modelcomp.regression.basis import Sum
from modelcomp.regression.linear_fit import RegressionFit


def coefficients(fit: Any) -> pd.DataFrame:
    """The posterior `mean` and `std` of the weight on each `term`, in the data's own units.

    Polynomials are given in powers of x. A width or period that was integrated out is held at its
    most likely value, which the terms show.
    """
    if not isinstance(fit, RegressionFit):
        raise InputError("Coefficients are of one output's Regression; for several, use fit.parts.")
    solution, domain = max(fit.solutions, key=lambda one: one.log_evidence), fit.data.domain
    if solution.posterior.freedom <= 2:
        raise InputError("There are too few points for the weights to have a variance.")
    parts = (replace(p, raw=True) if type(p) is Polynomial else p for p in solution.basis.parts)
    basis = Sum(tuple(parts))
    mean, root, _ = solution.posterior.moments
    if (mixing := basis.mixing(domain)) is not None:
        mean, root = (solve_triangular(mixing, array, check_finite=False) for array in (mean, root))
    terms = pd.Index(["1"] * basis.constant + basis.labels(domain), name="term")
    return pd.DataFrame({"mean": mean, "std": np.linalg.norm(root, axis=1)}, terms)
