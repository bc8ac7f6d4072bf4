import re

import numpy as np
import pandas as pd
import pytest

import modelcomp as mc
from modelcomp.data import table_path
from modelcomp.mixtures import sampler
from modelcomp.report.points import sampling_warnings


def test_lines_on_the_stars(sweep, capsys):
    status, folder = sweep("experiment=lines", "family.count=[2]")
    results = mc.open_results(folder)
    assert status == 0
    assert list(results.evidence_method.values) == ["quadrature"] * 2 + ["sampled"] * 3
    robust = results.sel(model="one line with outliers")
    assert {11, 20, 30, 34} <= set(results.row.values[robust.outlier_probability > 0.99])
    assert robust.slope > 0
    assert results["sample"].notnull().all()
    assert "x and y share a unit" in " ".join(capsys.readouterr().out.split())
    assert pd.read_csv(folder / "outliers.csv").shape == (47, 3)
    assert {path.stem for path in (folder / "figures").iterdir()} == {
        "lines",
        "posterior",
        "samples",
    }


def test_small_error_bars_and_an_unconverged_run_are_flagged(sweep, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sampler, "ENOUGH", 10**9)
    x = np.arange(30.0)
    table = pd.DataFrame({"$a$": x, "b": np.random.default_rng(0).normal(x), "e": 0.5})
    table.loc[1, "b"] = np.nan
    table.to_csv(tmp_path / "t.csv", index=False)
    words = ("family=line,outliers", f"data.path={tmp_path / 't.csv'}", "data.sigma_y=e")
    status, folder = sweep("experiment=lines", *words)
    assert (status, list(mc.open_results(folder).row.values[:2])) == (0, [1, 3])
    printed = " ".join(capsys.readouterr().out.split())
    assert "sampled, not converged" in printed
    assert "error bars may be too small" in printed
    assert "did not converge for one line with outliers" in (folder / "report.html").read_text()


def test_clusters_of_a_users_table(sweep, tmp_path):
    kind = np.repeat(["=a", "b"], 20)
    values = np.random.default_rng(0).normal(8 * (kind == "b"))
    table = pd.DataFrame({"id": range(40), "size": values, "kind": kind, "same": 1})
    table.to_csv(tmp_path / "t.csv", index=False)
    words = ("family=full", "family.count=[1,2,3,41]", f"data.path={tmp_path / 't.csv'}")
    status, folder = sweep("experiment=clusters", *words, "data.label=kind")
    results = mc.open_results(folder)
    assert (status, results.log_evidence.idxmax().item()) == (0, "full(2)")
    assert list(results.column_name.values) == ["size"]
    assert "more clusters than points" in results.skipped.values[-1]
    assert len(set(zip(pd.read_csv(folder / "memberships.csv").cluster, kind, strict=True))) == 2
    assert "'=a" in (folder / "tables" / "labels.csv").read_text()


def test_clusters_of_the_shipped_outlines(sweep):
    words = ("data=outlines", "data.size=32", "family=diagonal", "family.count=[1,3]")
    status, folder = sweep("experiment=clusters", *words, "method=variational")
    assert (status, mc.open_results(folder).membership.shape) == (0, (350, 3))
    assert (folder / "figures" / "outlines.png").exists()


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        (["experiment=lines"], "a,b\n1,2\n1,2\n1,2\n", "3 points coincide"),
        (["experiment=lines"], "a,b,c\n1,2,3\n2,3,5\n", "Choose with data.x= and data.y="),
        (["experiment=lines", "data.x=a", "data.y=a"], "a,b\n1,2\n2,3\n", "'a' is used twice"),
        (["experiment=lines", "data.sigma_y=e"], "a,b,e\n1,2,1\n2,3,-1\n", "negative on line 3"),
        (["experiment=clusters", "data.label=kind"], "a,b\n1,2\n2,3\n", "Unknown column 'kind'"),
        (["experiment=clusters"], "a,b\nx,y\nz,w\n", "no numeric columns"),
        (["experiment=clusters", "family.count=[5]"], "a,b\n1,2\n2,3\n", "more clusters than"),
    ],
)
def test_bad_input_ends_in_one_line(sweep, tmp_path, capsys, words, text, message):
    (tmp_path / "t.csv").write_text(text)
    assert sweep(*words, f"data.path={tmp_path / 't.csv'}")[0] == 2
    assert message in capsys.readouterr().err


def test_a_line_far_from_the_origin_is_printed_well_and_an_id_is_left_out(sweep, tmp_path, capsys):
    x = 1.7e9 + np.arange(0, 20, 2.0)
    table = pd.DataFrame({"StarId": [7, 3, *range(10, 18)], "x": x, "y": (x - 1.7e9) / 3})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert sweep("experiment=lines", "family=line", f"data.path={tmp_path / 't.csv'}")[0] == 0
    printed = " ".join(capsys.readouterr().out.split())
    slope, intercept = map(float, re.search(r"y = (\S+) x − (\S+)\.", printed).groups())
    assert slope * x - intercept == pytest.approx(table.y, abs=0.01)
    assert "mostly empty: StarId" in printed


def test_the_advice_on_effort_follows_its_warning(monkeypatch):
    monkeypatch.setattr(sampler, "ENOUGH", 10**9)
    results = mc.compare([mc.Line(outliers=True)], np.random.default_rng(0).normal(size=(9, 2)))
    (warning,) = sampling_warnings(results)
    assert warning.startswith("The computation did not converge")
    assert "effort=4" in warning


def test_spare_lines_widen_the_error():
    """A run with effort=30 gives −32.44."""
    stars = pd.read_csv(table_path("starsCYG"))
    for seed in range(2):
        found = mc.Line(count=3, outliers=True, seed=seed).fit(stars).evidence
        assert abs(found.log_value + 32.44) < 2 * found.error
