"""`experiment=clusters`: how many clusters are there, and of what shape?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from modelcomp.comparison.table import Row, best_first, tabulate
from modelcomp.core.arrays import Array
from modelcomp.core.errors import InputError
from modelcomp.core.mixture import GaussianMixture
from modelcomp.data import table_path
from modelcomp.experiments import Loaded, Settings, read_once
from modelcomp.io.outlines import described_outlines
from modelcomp.io.point_data import PointData, table_points
from modelcomp.io.store import save_text
from modelcomp.io.tables import table_from
from modelcomp.mixtures.clusters import Clusters, outline_scores
from modelcomp.report.tables import as_csv
from modelcomp.shapes.outlines import Outlines

_OUTLINE_FILES = (".npz", ".npy", ".mat", ".tps", ".svg", ".json")
_EXAMPLES = 10


def _read(source: Settings) -> tuple[Outlines, str] | PointData:
    path = Path(str(source["path"])).expanduser()
    if "size" in source or path.is_dir() or path.suffix.lower() in _OUTLINE_FILES:
        if source["columns"] is not None:
            raise InputError("Outlines are clustered whole, so they take no data.columns.")
        return described_outlines(source)
    return table_points(table_from(source, table_path("faithful")), source)


def load(settings: Settings) -> Loaded:
    data = read_once(_read, settings["data"])
    if not isinstance(data, PointData):
        outlines, description = data
        points = outline_scores(outlines, settings["components"])
        description += f"; clustering their {len(points.names)} leading principal components"
        data = PointData(points, points.rows + 1, description, outlines.labels, outlines)
    Clusters.prepare(data.points).unit(settings["units"])
    return Loaded(data, data.fingerprint, data.description)


def run(data: PointData, models: Sequence[Any], settings: Settings) -> xr.Dataset:
    def measure(model: Any) -> Row:
        fit = model.fit(data.points)
        values = {
            "cluster_weight": ("cluster", fit.weights),
            "cluster_mean": (("cluster", "column"), fit.means),
            "cluster_covariance": (("cluster", "column", "other_column"), fit.covariances),
            "sample": data.sample(fit, settings["seed"]),
        }
        return Row(fit.evidence, fit.summary() | values)

    return tabulate(models, measure)


def finish(
    data: PointData, results: xr.Dataset, models: Sequence[Any], settings: Settings, folder: Path
) -> xr.Dataset:
    best = results.isel(model=best_first(results)[0])
    kept = best.cluster_weight.notnull().values
    parts = (best[f"cluster_{name}"].values[kept] for name in ("weight", "mean", "covariance"))
    membership = GaussianMixture(*parts).membership(data.points.values)
    padded = np.pad(membership, [(0, 0), (0, int((~kept).sum()))], constant_values=np.nan)
    results = results.assign(**data.variables(), membership=(("point", "cluster"), padded))
    frame = pd.DataFrame({"row": data.rows})
    if data.outlines is not None:
        frame["name"] = data.outlines.names
        examples = _examples(data, data.outlines, membership, len(kept))
        results["example_xy"] = (("cluster", "example", "vertex", "axis"), examples)
    frame["cluster"] = membership.argmax(axis=1) + 1
    for k, column in enumerate(membership.T):
        frame[f"probability {k + 1}"] = column.round(4)
    save_text(as_csv(frame), folder / "memberships.csv")
    return results


def _examples(data: PointData, outlines: Outlines, membership: Array, clusters: int) -> Array:
    """The members that are nearest to each cluster's mean; NaN where there are too few."""
    scores, labels = data.points.values, membership.argmax(axis=1)
    shown = np.full((clusters, _EXAMPLES, outlines.points.shape[1]), complex(np.nan, np.nan))
    for k in np.unique(labels):
        members = np.flatnonzero(labels == k)
        distances = np.linalg.norm(scores[members] - scores[members].mean(axis=0), axis=1)
        shown[k, : len(members)] = outlines[members[np.argsort(distances)[:_EXAMPLES]]].upright
    return np.stack([shown.real, shown.imag], axis=-1)
