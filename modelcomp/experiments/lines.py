"""`experiment=lines`: no line, one line, a line with outliers, or several lines?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from modelcomp.comparison.table import Row, tabulate
from modelcomp.data import table_path
from modelcomp.experiments import Loaded, Settings, read_once
from modelcomp.io.point_data import PointData, plane_points
from modelcomp.io.store import save_text
from modelcomp.io.tables import table_from
from modelcomp.mixtures.estimates import ESTIMATES
from modelcomp.mixtures.lines import LineFit, assumption
from modelcomp.report.tables import as_csv

_DRAWN_LINES = 40


def _read(source: Settings) -> PointData:
    return plane_points(table_from(source, table_path("starsCYG")), source)


def load(settings: Settings) -> Loaded:
    data = read_once(_read, settings["data"])
    if data.points.bars is None:
        data.points.unit(settings["units"])
    return Loaded(data, data.fingerprint, data.description)


def run(data: PointData, models: Sequence[Any], settings: Settings) -> xr.Dataset:
    def measure(model: Any) -> Row:
        fit = model.fit(data.points)
        values = fit.summary() | {"sample": data.sample(fit, settings["seed"])}
        return Row(fit.evidence, values | (_lines(fit) if hasattr(fit, "lines") else {}))

    return tabulate(models, measure)


def _lines(fit: LineFit) -> dict[str, Any]:
    """Of each line: its estimates and some draws. Of the first: its whole posterior."""
    estimates = [
        [line, *map(posterior.estimate, ESTIMATES)]
        for line, posterior in zip(fit.lines, fit.posteriors, strict=True)
    ]
    angles, shifts, density = fit.posterior.density()
    values: dict[str, Any] = {
        "angle_interval": (("line", "end"), [p.angle_interval() for p in fit.posteriors]),
        "line_points": ("line", fit.membership.sum(axis=0)[: len(estimates)]),
        "pivot": ("column", fit.posterior.pivot),
        "grid_angle": ("angle_node", angles),
        "grid_offset": ("offset_node", shifts),
        "line_density": (("angle_node", "offset_node"), density),
        "likeliest_line": (
            "point",
            fit.membership[:, : len(estimates)].argmax(axis=1).astype("f4"),
        ),
    }
    for name in ("angle", "offset"):
        values[name] = (
            ("line", "estimate"),
            [[getattr(e, name) for e in row] for row in estimates],
        )
        draws = [getattr(posterior, name)[:_DRAWN_LINES] for posterior in fit.posteriors]
        values[f"drawn_{name}"] = (("line", "draw"), draws)
    if fit.model.outliers:
        values["outlier_probability"] = ("point", fit.outlier_probability)
    return values


def finish(
    data: PointData, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    results = results.assign(
        **data.variables(), assumption=assumption(data.points, settings["units"])
    )
    frame = pd.DataFrame({"row": data.rows})
    if "estimate" in results.dims:
        results["estimate"] = ["maximum likelihood", *ESTIMATES]
    if "outlier_probability" in results:
        for name, values in results.outlier_probability.dropna("model").to_pandas().iterrows():
            frame[f"outlier probability, {name}"] = values.to_numpy()
        save_text(as_csv(frame.round(4)), folder / "outliers.csv")
    return results
