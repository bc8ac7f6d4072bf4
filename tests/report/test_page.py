"""What every page promises, on the regression and lecture pages."""

import shutil
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import modelcomp as mc
from modelcomp.cli import report
from modelcomp.report import regression_figures, style
from modelcomp.report.evidence import factor_in_words
from modelcomp.report.tables import Table

NAMES = ["<script>", "$x_1$", "=1+1", "a/b", "50%_&", "${x}"]
QUICK = ("experiment=regression", "family=polynomial,gaussian", "family.degree=[0,1,2]")


@pytest.fixture
def awkward(sweep, tmp_path):
    """A run on two inputs and four outputs with awkward names."""
    values = np.random.default_rng(0).normal(size=(30, 6))
    values[:, 2:] += 3 * values[:, :1]
    table = tmp_path / "table.csv"
    pd.DataFrame(values, columns=NAMES).to_csv(table, index=False)
    columns = (f"data.x={','.join(NAMES[:2])}", f"data.y={','.join(NAMES[2:])}")
    status, folder = sweep(
        *QUICK, "family.count=[2,99]", f"data.path={table}", f"data.predict={table}", *columns
    )
    assert status == 0
    return folder


def test_text_stays_text_and_the_page_works_in_a_browser(awkward):
    results = mc.open_results(awkward)
    assert [*results.input.values, *results.output.values] == NAMES
    assert "the limit is 4,096" in results.skipped.sel(model="gaussian(99)").item()
    assert pd.read_csv(awkward / "tables" / "predictions.csv").columns[2] == "'=1+1 mean"
    assert r"\$x\_1\$ & =1+1 mean" in (awkward / "tables" / "predictions.tex").read_text()

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the path")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((awkward / "report.html").as_uri())
        assert all(name in page.inner_text("h1") for name in NAMES)
        assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 6
        assert "To reproduce this" in page.locator("h2").last.inner_text()
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert all(url.startswith(("file:", "data:")) for url in requests)


def test_the_report_is_rebuilt_from_the_results_alone(sweep, tmp_path, monkeypatch):
    _, folder = sweep(*QUICK)
    page = (folder / "report.html").read_text()
    assert "does not fit accel" in page
    assert "spread changes" in page
    (tmp_path / "copy").mkdir()
    shutil.copy(folder / "results.nc", tmp_path / "copy")
    monkeypatch.setattr(sys, "argv", ["modelcomp-report", str(tmp_path / "copy")])
    report.main()
    assert (tmp_path / "copy" / "report.html").read_text() == page
    assert (tmp_path / "copy" / "figures" / "curves.pdf").read_bytes().startswith(b"%PDF")

    _, ax = plt.subplots()
    assert regression_figures.curves(mc.open_results(folder), ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("times", "accel")
    plt.close("all")


def test_a_winner_at_the_edge_or_at_the_priors_mercy_is_flagged(sweep, capsys, monkeypatch):
    monkeypatch.setattr("modelcomp.report.render._prepare", lambda item, folder: {"text": ""})
    sweep(
        "experiment=regression",
        "data=sine",
        "data.noise=1.5",
        "family=polynomial",
        "family.degree=[0,1]",
    )
    printed = " ".join(capsys.readouterr().out.split())
    assert "Warning: polynomial(1) is the most complex of its family" in printed
    assert "Warning: The winner depends on the prior" in printed


def test_the_lecture_page_shows_code_that_runs(sweep):
    status, folder = sweep("experiment=lecture", "repeats=5")
    results = mc.open_results(folder)
    assert (status, len(list((folder / "figures").glob("*.png")))) == (0, 9)
    assert np.trace(results.recovered.sel(points=200).values) > 0.7 * 6
    aligned, honest = results.shape_errors.values[1, :, 0]
    assert aligned < 0.15 < 0.35 < honest
    names = {}
    exec("\n".join(results.code.values), names)
    assert names["wins"].sum() == 60


def test_tables_and_labels_escape_users_words():
    table = Table("t", "", pd.DataFrame({"name": NAMES, "value": -1.5}))
    assert [line.split(",")[0] for line in table.as_csv().splitlines()[3:5]] == ["'=1+1", "a/b"]
    assert r"50\%\_\& & $-$1.5" in table.as_latex()
    assert r"\<script\>" in table.as_markdown()
    assert style.plain("$x_1$") == r"\$x_1\$"
    assert factor_in_words(5000 * np.log(10)) == "10^5000"
