"""The look that all figures share."""

import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from modelcomp.core.arrays import Array

P = ParamSpec("P")
R = TypeVar("R")

# Okabe and Ito's palette, then Paul Tol's muted one; both are safe for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
INK, GREY = "#222222", "#888888"
PALETTE = (
    *(BLUE, ORANGE, GREEN, RED, PINK, SKY),
    *("#332288", "#999933", "#882255", "#44AA99", "#AA4499", "#117733", "#CC6677", "#664400"),
)
_MARKERS = "osD^vP<X>ph*dH"

# The families of each experiment, whose places fix their colours and markers.
_BASES = ("polynomial", "gaussian", "sigmoid", "fourier")
_ORDERS = (
    (
        *_BASES,
        "fourier_decay",
        "isotropic",
        "full",
        "stationary",
        "matern",
        "low_rank",
        "shrunk",
        "heavy_tailed",
        "walk",
        "network",
    ),
    (*_BASES, "seasonal", "robust", "gp", "relevance", "least_squares", "ridge", "lasso"),
    ("parts", "rigid", "logistic"),
    ("none", "line", "outliers", "several", "several_outliers"),
    ("spherical", "diagonal"),
)
_PLACE = {family: place for order in _ORDERS for place, family in enumerate(order)}

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,  # slower to write than Type 3 fonts, which many journals refuse
}


def _place(family: str) -> int:
    return _PLACE.get(family, 4 + zlib.crc32(family.encode()) % (len(PALETTE) - 4))


def colour(family: str) -> str:
    """The colour of a family, the same in every figure."""
    return GREY if family == "interpolation" else PALETTE[_place(family) % len(PALETTE)]


def marker(family: str) -> str:
    """The marker of a family, so that figures also read in grey."""
    return _MARKERS[_place(family) % len(_MARKERS)]


def line(family: str) -> dict[str, Any]:
    """The colour, marker and label of a family's line, as keywords for `plot`."""
    return {"color": colour(family), "marker": marker(family), "label": plain(family)}


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Decorate a figure function so that it draws in this style and leaves the user's alone."""

    @wraps(draw)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> R:
        with plt.rc_context(STYLE):
            return draw(*args, **kwargs)

    return wrapped


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 3.8)) -> Axes:
    """The user's axes, or those of a new figure of `size` inches."""
    return ax or plt.subplots(figsize=size)[1]


def panels(
    ax: Axes | None, rows: int, columns: int, size: tuple[float, float], **shared: Any
) -> Array:
    """A (rows, columns) grid of axes, in a new figure or in the place of the user's axes."""
    if ax is None:
        return plt.subplots(rows, columns, figsize=size, squeeze=False, **shared)[1]
    place = ax.get_subplotspec()
    assert place is not None, "a figure of several panels needs axes that belong to a grid"
    ax.remove()
    return place.subgridspec(rows, columns).subplots(squeeze=False, **shared)


def plain(text: object) -> str:
    """A user's words for matplotlib, which would otherwise typeset what lies between dollars."""
    return str(text).replace("$", r"\$")


def bayes_factor_axis(ax: Axes, values: Array) -> None:
    """Scale the y axis for log Bayes factors: linear near the best, logarithmic far below it."""
    depth = -float(np.min(values, initial=-1, where=np.isfinite(values)))
    ax.set_ylabel("log Bayes factor against the best (nats)")
    if depth > 60:
        top = int(np.log10(depth))
        knee = max(top - 3, 0) if depth > 3000 else 0
        ax.set_yscale("symlog", linthresh=10.0**knee * 3, linscale=0.6)
        ticks = np.outer(10.0 ** np.arange(knee, top + 1), [1, 3]).ravel()[1:]
        ax.set_yticks([0, *-ticks[ticks < 1.4 * depth]])
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:,.0f}".replace("-", "−")))
        ax.set_ylim(-1.4 * depth, 10.0**knee * 1.2)


def error_axis(ax: Axes, values: Array) -> None:
    """Make the x axis logarithmic if errors differ so much that the good ones would crowd."""
    low, high = np.nanmin(values), np.nanmax(values)
    if 0 < 4 * low < high:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter("{x:g}")


def side_legend(ax: Axes, **options: Any) -> None:
    """A legend beside the axes, where it covers nothing."""
    ax.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, **options)
