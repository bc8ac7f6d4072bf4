"""The report of `experiment=shapes`."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.joining import first_setting, swept
from modelcomp.report import shapes_charts as charts
from modelcomp.report import shapes_drawings as drawings
from modelcomp.report import shapes_findings as findings
from modelcomp.report.evidence import by_family, ranking
from modelcomp.report.outlines import what_was_read
from modelcomp.report.page import Page, Plot, Section, Table

_PRIORS = (
    "All priors are proper, and are stated for normalised outlines, so they do not depend on "
    "units. Every evidence is a density of the same Fourier coefficients: all but the two that "
    "normalising fixes. docs/shape-models.md gives each model's prior.",
)
_FAMILIES = {
    "polynomial": "position is a polynomial in the angle round the outline",
    "gaussian": "position is a sum of Gaussian bumps in the angle",
    "sigmoid": "position is a sum of smooth steps in the angle",
    "fourier": "a Fourier series whose harmonics are equally large",
    "fourier_decay": "a Fourier series whose higher harmonics are smaller",
    "isotropic": "a circle plus independent noise at each point (the lecture's model 1)",
    "full": "a free covariance between all points (the lecture's model 2)",
    "stationary": "a free variance for each harmonic",
    "matern": "a periodic Matérn process",
    "low_rank": "a mean shape, principal components and noise",
    "shrunk": "a free covariance, pulled toward a stationary one",
    "heavy_tailed": "stationary, with a roughness for each outline",
    "walk": "a learned density of each step along the outline; heavy_tailed completes for it",
    "network": "a neural network that completes outlines, and has no density",
    "interpolation": "a straight line (the lecture's model 3) or a cubic spline",
}


def page(results: xr.Dataset) -> Page:
    one = results
    if "n_train" in swept(results) and "outlines_trained" in results:
        amounts = results.outlines_trained
        most = amounts.max([key for key in amounts.dims if key != "n_train"]).argmax("n_train")
        one = results.isel(n_train=most)
    one = first_setting(one)
    if "completion_rms" not in one or one.completion_rms.isnull().all():
        return Page("Shape models", ["No model could be fitted to these outlines."], [], None, [])
    conclusion = findings.conclusion(one)
    if keys := swept(results):
        where = ", ".join(f"{key}={one[key].item()}" for key in keys)
        conclusion.append(f"Unless it says otherwise, this report shows {where}.")
    sections = [_headline(one)]
    if "n_train" in keys:
        conclusion.append(_movement(results))
        sections.append(_amounts(results))
    sections += [
        _complexity(one),
        _completion(one),
        _samples(one),
        _families(one),
        what_was_read(one),
    ]
    columns = {"completion_rms": ("RMS error", "#.3g"), "test_log_density": ("test density", ".1f")}
    return Page(
        "Shape models: evidence against completion error",
        conclusion,
        findings.warnings(one),
        ranking(one, columns),
        [section for section in sections if section.items],
        _PRIORS,
    )


def _headline(one: xr.Dataset) -> Section:
    tested = int((one.test_name != "").sum())
    method = (
        f"Each model was fitted to {int(one.outlines_trained):,} outlines. A run of "
        f"{int(one.points_hidden)} points was then hidden at every position of {tested:,} others. "
        "A model saw only the visible points, in an arbitrary frame, and was told how many were "
        "missing. Errors are in radii of the circle that outlines are normalised to."
    )
    if one.log_evidence.isnull().all():
        return Section("Evidence against error", [method])
    caption = (
        "Each line runs through a family from its simplest model (hollow) to its most complex. "
        "Dashed lines mark methods that have no evidence."
    )
    plot = Plot("headline", caption, partial(charts.evidence_against_error, one))
    return Section("Evidence against error", [plot, method])


def _complexity(one: xr.Dataset) -> Section:
    caption = "Evidence and error within each family. Rings mark each family's best by either."
    plot = Plot("complexity", caption, partial(charts.against_complexity, one))
    plots = [plot] if charts.ladders(one[["log_evidence"]]) else []
    return Section("Complexity", [*plots, *findings.two_questions(one)])


def _completion(one: xr.Dataset) -> Section:
    if "fraction_rms" not in one or one.fraction_rms.isnull().all():
        return Section("Completion", [])
    bars = (
        "The error of each family's most probable model, and of the methods that have no "
        "evidence, with standard errors over test outlines."
    )
    examples = (
        "Test outlines with a gap at a random place. Thick: the estimate. Thin: plausible "
        "completions drawn from the model. Dotted: the truth. The RMS is over all gaps."
    )
    return Section(
        "Completion",
        [
            Plot("errors", bars, partial(charts.error_bars, one)),
            Plot("completions", examples, partial(drawings.completions, one)),
            *_by_fraction(one),
        ],
    )


def _by_fraction(one: xr.Dataset) -> list[Table]:
    names = ["completion_rms", "fraction_rms", "fraction_nearest_rms", "fraction_coverage"]
    rows = charts.leads(one[names]).dropna("fraction", how="all", subset=["fraction_rms"])
    shares = [f"{100 * share:g}%" for share in rows.fraction.values]

    def table(name: str, caption: str, groups: dict[str, xr.DataArray], spec: str) -> Table:
        columns = {
            f"{heading} {share}": values
            for heading, group in groups.items()
            for share, values in zip(shares, group.values.T, strict=True)
        }
        frame = pd.DataFrame({"model": rows.model.values} | columns)
        frame = frame.dropna(how="all", subset=list(columns))
        return Table(name, caption, frame, dict.fromkeys(columns, spec))

    errors = table(
        "hidden",
        "Errors by the share of the outline that is hidden. RMS pairs each hidden point with its "
        "own estimate; near pairs each point of either arc with the nearest of the other. "
        "All but the main RMS error are from a sample of positions round each outline.",
        {"RMS": rows.fraction_rms, "near": rows.fraction_nearest_rms},
        "#.3g",
    )
    coverage = table(
        "coverage",
        "How many of the hidden points lie in their 50% and 90% regions, by the share hidden.",
        {
            f"in {level:.0%} at": rows.fraction_coverage.sel(level=level)
            for level in rows.level.values
        },
        ".0%",
    )
    return [errors, coverage] if len(coverage.frame) else [errors]


def _samples(one: xr.Dataset) -> Section:
    if "sample_xy" not in one or one.sample_xy.isnull().all():
        return Section("Samples", [])
    caption = "Outlines drawn from the main models, the most probable first."
    return Section("Samples", [Plot("samples", caption, partial(drawings.samples, one))])


def _families(one: xr.Dataset) -> Section:
    rows = [(name, text) for name, text in _FAMILIES.items() if name in one.family.values]
    frame = pd.DataFrame(rows, columns=["family", "what it is"])
    caption = "A number after a model's name is its terms, rank or smoothness."
    return Section("The families", [Table("families", caption, frame)] if rows else [])


def _picks(rows: xr.Dataset) -> list[str]:
    """The models that the evidence picks at each training size, over the seeds."""
    names = rows.model.values
    winners = (rows.log_bayes_factor == 0).any("seed").values.T
    return [" or ".join(names[won]) or "nothing" for won in winners]


def _movement(results: xr.Dataset) -> str:
    rows = charts.by_amount(results)
    amounts = pd.Series(rows.n_train.values.astype(str)).groupby(np.array(_picks(rows)), sort=False)
    if amounts.ngroups == 1:
        return f"The evidence picks {_picks(rows)[0]} at every size of the training set."
    told = "; ".join(f"{pick} with {', '.join(sizes)}" for pick, sizes in amounts)
    return f"As the training set grows, the evidence picks {told} outlines."


def _amounts(results: xr.Dataset) -> Section:
    rows = charts.by_amount(results)
    if rows.log_evidence.isnull().all():
        return Section("The amount of data", [])
    frame = pd.DataFrame({"training outlines": rows.n_train.values, "most probable": _picks(rows)})
    moves = []
    for family, part in by_family(rows):
        if len(set(part.complexity.values)) > 2:
            frame[family] = picks = np.median(charts.favoured(part), axis=1)
            if picks[0] != picks[-1]:
                moves.append(f"{family} from {picks[0]:g} to {picks[-1]:g}")
    span = f"From {rows.n_train.values[0]} to {rows.n_train.values[-1]} training outlines"
    change = f"moves for {', '.join(moves)}" if moves else "stays the same in every family"
    caption = (
        "Left: the complexity that the evidence favours in each family, as the median and range "
        "over seeds. Right: how far each family's best model lies behind the best of all."
    )
    return Section(
        "The amount of data",
        [
            f"{span}, the favoured complexity {change}. More outlines pay for more shared "
            "parameters, such as a rank or a free covariance. In a regression on angle each "
            "outline has its own weights, so more outlines only sharpen the choice.",
            Plot("amount", caption, partial(charts.against_amount, results)),
            Table(
                "amount", "The favoured complexity in each family: the median over seeds.", frame
            ),
        ],
    )
