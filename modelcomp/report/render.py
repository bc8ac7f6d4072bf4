"""Write a page as one self-contained HTML file, with its figures and tables beside it."""

import base64
import json
import warnings
from collections import defaultdict
from importlib import import_module, resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

from modelcomp.comparison.joining import swept
from modelcomp.core.errors import InputError
from modelcomp.io.store import replacing, save_text
from modelcomp.report import style
from modelcomp.report.evidence import winners
from modelcomp.report.page import Code, Page, Plot, Section, Table

_DPI = 160


def failures(results: xr.Dataset, variable: str = "failure") -> list[str]:
    """One line for each reason why models failed (or were "skipped"), with their names."""
    if variable not in results:
        return []
    reasons = results[variable].transpose("model", ...)
    models = defaultdict(list)
    for place in np.argwhere(reasons.values != ""):
        one = reasons[tuple(place)]
        where = ", ".join(f"{key}={one[key].item()}" for key in swept(results))
        models[one.item()].append(one.model.item() + (f" at {where}" if where else ""))
    return [f"{'; '.join(names)}: {reason}" for reason, names in models.items()]


def write_report(results: xr.Dataset, folder: Path) -> Page:
    """Write report.html, figures/ and tables/ into `folder`."""
    experiment = str(results.attrs.get("experiment"))
    if not Path(__file__).with_name(f"{experiment.replace('/', '')}.py").is_file():
        raise InputError(f"These results name no known experiment ('{experiment}').")
    plt.switch_backend("agg")
    page: Page = import_module(f"modelcomp.report.{experiment}").page(results)
    sections = list(page.sections)
    if page.ranking:
        sections.insert(1, Section("Ranking", [page.ranking]))
    if swept(results):
        sections.append(Section("Swept settings", [winners(results)]))
    if skipped := failures(results, "skipped"):
        sections.append(Section("Models that do not suit these data", skipped))
    template = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    html = jinja2.Template(template, autoescape=True, trim_blocks=True).render(
        page=page,
        sections=[(s.title, [_prepare(item, folder) for item in s.items]) for s in sections],
        failures=failures(results),
        run=results.attrs,
        versions=json.loads(results.attrs["versions"]),
        config=json.loads(results.attrs["config"]),
    )
    save_text(html, folder / "report.html")
    return page


def _prepare(item: str | Plot | Table | Code, folder: Path) -> dict[str, Any]:
    """Save the item's files, and return what the template shows of it."""
    match item:
        case Plot():
            png, width = _save_figure(item, folder / "figures")
            return {"plot": item, "source": _link("image/png", png), "width": width}
        case Table():
            texts = {"csv": item.as_csv(), "md": item.as_markdown(), "tex": item.as_latex()}
            for suffix, text in texts.items():
                save_text(text, folder / "tables" / f"{item.name}.{suffix}")
            links = {suffix: _link("text/plain", text.encode()) for suffix, text in texts.items()}
            return {"table": item, "links": links}
        case Code():
            return {"code": item.text}
    return {"text": item}


def _save_figure(plot: Plot, folder: Path) -> tuple[bytes, int]:
    with plt.rc_context(style.STYLE), warnings.catch_warnings():
        # A script that the font lacks is drawn as boxes; the page and the tables still show it.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawn = np.ravel(plot.draw())[0]
        figure = drawn.get_figure(root=True)
        # Lay out once. With a layout engine, every save would first draw the figure an extra time.
        figure.set_dpi(_DPI)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        plt.rcParams["figure.constrained_layout.use"] = False
        figure.set_layout_engine(None)
        with replacing(folder / f"{plot.name}.png") as draft:
            figure.savefig(draft, dpi=_DPI, pil_kwargs={"compress_level": 3})
            png = draft.read_bytes()
        with replacing(folder / f"{plot.name}.pdf") as draft:
            figure.savefig(draft, dpi=2 * _DPI, metadata={"CreationDate": None})
        plt.close(figure)
    return png, round(figure.get_figwidth() * 120)


def _link(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
