"""The page of `experiment=lecture`: a tutorial, whose code is the code that made its figures."""

from functools import partial

import numpy as np
import xarray as xr

from modelcomp.comparison.joining import first_setting
from modelcomp.report import evidence
from modelcomp.report import lecture_figures as figures
from modelcomp.report.page import Code, Page, Plot, Section, Table

_OCCAM = """\
x = np.linspace(0, 1, 25)
models = [mc.Regression(mc.Polynomial(degree)) for degree in range(10)]
results = mc.compare(models, x, sine(x, rng), loo=True)
results[["log_best_fit", "log_occam_factor", "log_evidence"]].to_dataframe()"""


def page(stored: xr.Dataset) -> Page:
    results = first_setting(stored)
    code = results.code.to_series().to_dict() | {"occam_factor": _OCCAM}

    def section(title: str, name: str, text: str, caption: str, *more: str | Table) -> Section:
        plot = Plot(name, caption, partial(getattr(figures, name), results))
        return Section(title, [text, Code(code[name]), plot, *more])

    training, new = results.least_squares_rms.values
    few, many = (np.diag(shares).mean() for shares in results.recovered.values)
    (_, full, line) = results.shape_errors.values[..., 0]
    sections = [
        Section(
            "Before you start",
            ["Run this once. Every later block follows on from it.", Code(code["start"])],
        ),
        section(
            "Basis functions",
            "basis_functions",
            "A regression is a weighted sum of fixed functions of x, plus noise. It can bend in "
            "any way that they can, yet it is linear in its weights, so the algebra is exact.",
            "Four bases of six functions each. Every basis also has a constant.",
        ),
        section(
            "Over-fitting",
            "over_fitting",
            "Least squares always prefers more freedom. Here degree 9 has an error of "
            f"{training[9]:.2f} on its ten points and of {new[9]:.2f} on new ones, where degree "
            f"{new.argmin()} does best, with {new.min():.2f}.",
            "Polynomials through ten noisy points of the dashed sine.",
        ),
        section(
            "Ridge against lasso",
            "ridge_against_lasso",
            "A penalty on the weights holds the curve back. Ridge charges λΣw², and shrinks all "
            "weights without removing any. The lasso charges λΣ|w|, and sets them to zero in turn.",
            "The weights of nine Gaussian bumps as the penalty grows.",
        ),
        section(
            "Learning a line, point by point",
            "learning_a_line",
            "The Bayesian answer is a distribution over the weights. Each posterior is the prior "
            "for the next point, and the end is the same as if all had come at once. One point "
            "leaves a ridge of lines that pass through it; a second picks a place on that ridge.",
            "Above, the posterior density, with a cross at the truth. Below, six lines from it.",
        ),
        section(
            "The predictive band",
            "predictive_band",
            "A prediction averages over all weights. Its variance is the noise plus the doubt "
            "about the curve, so it narrows near the data and never below the noise.",
            "The mean (dark), one standard deviation (shaded) and four curves from the posterior.",
        ),
        section(
            "Equivalent kernels",
            "equivalent_kernels",
            "The mean prediction at x is a weighted sum of the observed y, with weights k(x, x′) "
            "that add up to one. They gather round x whether or not the basis is local. Choosing "
            "the kernel directly gives mc.GaussianProcess.",
            "The weight of the data at x′ in the prediction at x.",
        ),
        section(
            "The Occam factor",
            "occam_factor",
            "The evidence is the probability that a model gave these data before it saw them. It "
            "equals the likelihood of the fitted curve times the Occam factor: roughly, the share "
            "of the prior that survives the data. Weights raise the first and lower the second.",
            "Polynomials on 25 noisy points of the sine.",
            evidence.verdict(results),
            evidence.ranking(results, {"elpd_difference": ("ΔLOO", ".1f")}),
        ),
        section(
            "Matching data and model complexity",
            "recovery",
            "A simple model stakes its probability on few data sets, and a complex one spreads it "
            f"thin, so each tends to win on its own data: {few:.0%} of the time with 10 points, "
            f"and {many:.0%} with 200. A highest term that is too small to see is left out.",
            "Each row holds the data sets of one degree, and the degrees that the evidence chose.",
        ),
        section(
            "Completing animals",
            "completing_animals",
            "A tenth of each test outline is hidden, and the lecture's three models fill it in.",
            "Error on 175 test outlines, with standard errors.",
            "The lecture first aligns each whole outline to the unit circle, and then hides part "
            "of it. Alignment fixes two sums over all the points, so the visible points give away "
            "those sums over the hidden ones. The full covariance learns this rule and scores "
            f"{full[0]:.2f}, but a broken outline cannot be aligned by its missing points.",
            "With the visible points alone, in an unknown frame, it scores "
            f"{full[1]:.2f}, against {line[1]:.2f} for a straight line: 175 outlines are too few "
            "for its 16,000 parameters. The default sweep, modelcomp -m, compares models that do "
            "better than both.",
        ),
    ]
    conclusion = [
        "This page redraws the demonstrations of a lecture on Bayesian regression, each with the "
        "code that made it. Their lesson is that the best fit is not the best model, and that the "
        "evidence charges for complexity without held-out data.",
        f"On a noisy sine: {evidence.verdict(results)}",
    ]
    priors = ["Each block of code states its prior; where it states none, it is mc.Hierarchical()."]
    return Page("From least squares to evidence", conclusion, [], None, sections, priors)
