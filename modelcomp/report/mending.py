"""The picture of a completed outline, and the table of measurements."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from modelcomp.io.store import replacing
from modelcomp.report import style
from modelcomp.report.tables import Table
from modelcomp.shapes.mending.mended import Mended

MEASURES = ("area", "perimeter", "missing_share")
_TITLE_WIDTH = 72  # characters


@style.styled
def mended_outline(mended: Mended, ax: Axes | None = None, y_down: bool = False) -> Axes:
    """The visible outline, its completion and other plausible ones, in the user's coordinates."""
    ax = style.axes(ax, (5.6, 5.2))
    ring, new = np.vstack([mended.xy, mended.xy[:1]]), np.append(mended.completed, False)
    ax.fill(*ring.T, color=style.GREY, alpha=0.12, linewidth=0)
    ax.plot(*np.where(new[:, None], np.nan, ring).T, color=style.INK, label="visible")
    if mended.plausible:
        joined = np.convolve(new, [1, 1, 1], "same") > 0
        bridge = np.where(joined[:, None], ring, np.nan)
        ax.plot(*bridge.T, color=style.RED, linewidth=2, label="completed", zorder=3)
        others = [np.column_stack([arc.real, arc.imag]) for gap in mended.plausible for arc in gap]
        look: dict[str, Any] = {"color": style.BLUE, "linewidth": 0.7, "alpha": 0.45}
        ax.add_collection(LineCollection(others, label="also plausible", zorder=1.5, **look))
    ax.set(xlabel="x, as given", ylabel="y, as given", title=style.plain(_title(mended)))
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale_view()
    ax.yaxis.set_inverted(y_down)
    ax.locator_params(nbins=5)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=3)
    return ax


def _title(mended: Mended) -> str:
    if mended.plausible:
        lines = [
            mended.name,
            f"about {mended.missing_share.median:.0%} missing; area {mended.area}",
            f"perimeter {mended.perimeter}; {100 * mended.level:g}% intervals",
        ]
    else:
        area, perimeter = mended.area.median, mended.perimeter.median
        lines = [f"{mended.name}: already closed", f"area {area:.4g}, perimeter {perimeter:.4g}"]
    return "\n".join(
        line if len(line) <= _TITLE_WIDTH else f"…{line[-_TITLE_WIDTH:]}" for line in lines
    )


def measurements(mended: Mended | None) -> dict[str, Any]:
    """One row of the summary table; blank for an outline that was skipped."""
    row: dict[str, Any] = {"gaps": mended and len(mended.plausible)}
    for measure in MEASURES:
        values = getattr(mended, measure, [np.nan] * 3)
        row |= dict(zip([measure, f"{measure}_low", f"{measure}_high"], values, strict=True))
    return row | {"level": mended and mended.level}


def summary_table(rows: list[dict[str, Any]]) -> tuple[Table, Table]:
    """The whole summary, and a short form of it for a terminal."""
    frame = pd.DataFrame(rows).astype({"gaps": "Int64"})
    done = frame[frame["status"] != "skipped"]
    shown = ["name", "status", *(m + end for m in MEASURES[:2] for end in ("", "_low", "_high"))]
    brief = done[shown].assign(missing=done["missing_share"])
    return Table("summary", "", frame), Table("summary", "", brief, {"missing": ".0%"})


@style.styled
def save_picture(mended: Mended, path: Path, y_down: bool = False) -> None:
    """Write `mended_outline` as a PNG file. A fixed layout halves the time that this takes."""
    figure = Figure((5.6, 5.4), constrained_layout=False)
    mended_outline(mended, figure.add_axes((0.16, 0.16, 0.8, 0.72)), y_down)
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(draft, format="png", dpi=120, pil_kwargs={"compress_level": 1})
