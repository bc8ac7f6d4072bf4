import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.stats import spearmanr

import modelcomp as mc
from modelcomp.data import animals

SMALL = ("data.size=24", "n_test=12")
FIGURES = {"headline", "complexity", "errors", "completions", "samples", "outlines"}
POLYGONS = animals(40).points[::15]


@pytest.fixture
def quiet_sweep(sweep, monkeypatch):
    """A sweep that builds its page, but draws no figure."""
    monkeypatch.setattr("modelcomp.report.render._save_figure", lambda plot, folder: (b"", 1))
    return sweep


def save(path, polygons):
    np.savez(path, xy=np.stack([polygons.real, polygons.imag], axis=-1))
    return f"data.path={path}"


def test_a_run_stores_what_python_computes_and_reports_it(sweep, capsys):
    status, folder = sweep(*SMALL, "family=fourier,full,stationary,interpolation", "seed=3")
    assert status == 0
    results = xr.load_dataset(folder / "results.nc")
    outlines = animals(24)
    train, test = (outlines[rows] for rows in mc.shapes.split(outlines, 3, n_test=12))
    fit = mc.shapes.Stationary().fit(train)
    score = mc.shapes.Occlusion(test.points, 2).score(fit)
    row = results.sel(model="stationary")
    assert row.log_evidence == pytest.approx(fit.log_evidence)
    assert row.test_log_density == pytest.approx(fit.log_density(test).mean())
    assert_allclose([row.completion_rms, row.completion_rms_se], [score.rms, score.rms_se])
    assert_allclose(row.outline_rms**2, score.squared_error)
    assert list(results.test_name.values) == list(test.names)
    assert list(row.fraction.values) == [0.05, 0.1, 0.2, 0.3]
    assert (np.diff(row.fraction_rms) > 0).all() and row.fraction_rms[1] == row.completion_rms
    linear = results.sel(model="interpolation(linear)")
    assert linear.log_evidence.isnull() and linear.posterior_probability == 0

    # The drawn completion is the model's own, of the drawn outline.
    truth = results.example_xy.values[0] @ [1, 1j]
    mean = fit.complete(np.where(np.arange(24) < 2, np.nan, truth)).mean
    assert_allclose(row.completion_xy.values[0] @ [1, 1j], mean[:2], atol=1e-5)

    for suffix in ("png", "pdf"):
        assert {file.stem for file in folder.glob(f"figures/*.{suffix}")} == FIGURES
    said = " ".join(capsys.readouterr().out.split())
    ranked = results.dropna("model", subset=["log_evidence"])
    assert f"picks {results.log_evidence.idxmax().item()} " in said
    assert f"{results.completion_rms.idxmin().item()} completes best" in said
    assert f"error is {spearmanr(ranked.log_evidence, ranked.completion_rms)[0]:.2f}" in said


def test_training_sizes_and_seeds_become_dimensions(sweep):
    status, folder = sweep(
        *SMALL, "family=low_rank", "family.rank=[1,4,16]", "n_train=6,90", "seed=0,1"
    )
    results = mc.open_results(folder)
    assert status == 0 and set(results.completion_rms.dims) == {"model", "n_train", "seed"}
    assert (results.test_name.sel(n_train=6) == results.test_name.sel(n_train=90)).all()
    assert list(pd.read_csv(folder / "tables" / "amount.csv").low_rank) == [3, 16]
    assert "moves for low_rank from 3 to 16" in (folder / "report.html").read_text()


def test_frame_direction_and_start_in_the_file_change_no_result(quiet_sweep, tmp_path):
    rng = np.random.default_rng(0)
    moved = np.array(
        [
            np.roll(polygon, rng.integers(40))[:: rng.choice([1, -1])] * 90j ** rng.random()
            + 500 * i
            for i, polygon in enumerate(POLYGONS)
        ]
    )
    runs = []
    for name, polygons in (("plain", POLYGONS), ("moved", moved)):
        path = save(tmp_path / f"{name}.npz", polygons)
        _, folder = quiet_sweep(path, *SMALL, "family=shrunk,stationary", out=tmp_path / name)
        runs.append(mc.open_results(folder)[["log_evidence", "outline_rms", "coverage"]])
    xr.testing.assert_allclose(*runs, rtol=1e-6)


def test_groups_stay_together_and_names_stay_text(sweep, tmp_path):
    names = ["<script>", "$x_1$", "=1+1", "a/b", "50%_&", "${x}", r"$\frac$", "plain"]
    rows = [
        (name, f"plant {i // 2}", point.real, point.imag)
        for i, name in enumerate(names)
        for point in POLYGONS[i]
    ]
    pd.DataFrame(rows, columns=["id", "plant", "x", "y"]).to_csv(tmp_path / "a.csv", index=False)
    words = "data.group=plant", "data.start=landmarks", "family=interpolation"
    status, folder = sweep(f"data.path={tmp_path / 'a.csv'}", *words)
    results, page = mc.open_results(folder), (folder / "report.html").read_text()
    assert status == 0 and results.points_per_outline == 40
    assert list(results.sheet_name.values) == names
    assert list(results.sheet_side.values[::2]) == list(results.sheet_side.values[1::2])
    assert "<script>" not in page and all(html.escape(name) in page for name in names)


def test_copies_across_the_split_are_warned_of(quiet_sweep, tmp_path, capsys):
    path = save(tmp_path / "twice.npz", np.tile(POLYGONS, (2, 1)))
    assert quiet_sweep(path, *SMALL, "family=full")[0] == 0
    assert "repeat training outlines" in capsys.readouterr().out


def test_other_settings_can_be_swept(quiet_sweep):
    status, folder = quiet_sweep(
        "n_test=3", "family=isotropic", "data.size=16,24", "hidden=0.1,0.4"
    )
    results = mc.open_results(folder)
    assert status == 0 and results.completion_rms.notnull().all()
    assert sorted(results.points_hidden.values.ravel()) == [2, 2, 6, 10]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["data.path=nowhere.npz"], "nowhere.npz"),
        (["family=furier"], "Did you mean 'fourier'"),
        (["n_train=349"], "n_train must be a whole number from 2 to 348"),
        (["n_train=1.5"], "n_train"),
        (["n_test=200"], "n_test"),
        (["hidden=10"], "hidden fraction"),
        (["hidden=0"], "hidden fraction"),
        (["hidden=[0.1]"], "hidden fraction"),
        (["also_hidden=[0.99]"], "hidden fraction"),
        (["data.size=3"], "number of points"),
        (["data.start=tip"], "canonical, first, landmarks"),
        (["data.only=brid"], "Did you mean 'bird'"),
        (["family=fourier", "family.terms=[0]"], "fourier terms"),
    ],
)
def test_impossible_settings_get_one_line_before_any_work(sweep, capsys, words, message):
    status, folder = sweep("family=stationary", *words)
    error = capsys.readouterr().err
    assert status == 2 and message in error and error.count("\n") == 1
    assert not folder.exists()


def test_too_few_or_degenerate_outlines_are_refused(sweep, tmp_path, capsys):
    flat = np.vstack([POLYGONS[:5], np.arange(40) * (1 + 1j)])
    for name, polygons, message in (("few", POLYGONS[:3], "too few"), ("flat", flat, "on a line")):
        assert sweep(save(tmp_path / f"{name}.npz", polygons), "family=stationary")[0] == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["mpeg7", "phylopic"])
def test_other_peoples_outlines(quiet_sweep, reference_data, name):
    path = f"data.path={reference_data / 'outlines' / name}.npz"
    status, folder = quiet_sweep(path, "n_test=60", "family=stationary,interpolation")
    errors = mc.open_results(folder).completion_rms
    assert status == 0
    assert 0.6 < errors.sel(model="stationary") / errors.sel(model="interpolation(linear)") < 0.9


def test_the_manuals_own_model_joins_a_sweep(quiet_sweep, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "shape-models.md").read_text(encoding="utf-8")
    code, family = (manual.split(f"```{kind}\n")[1].split("```")[0] for kind in ("python", "yaml"))
    (tmp_path / "family" / "shapes").mkdir(parents=True)
    (tmp_path / "my_tents.py").write_text(code.split("points = ")[0], encoding="utf-8")
    (tmp_path / "family" / "shapes" / "tents.yaml").write_text(
        family.replace("my_models", "my_tents")
    )
    monkeypatch.syspath_prepend(tmp_path)
    status, folder = quiet_sweep("--config-dir", tmp_path, *SMALL, "family=tents,isotropic")
    results = mc.open_results(folder)
    assert status == 0 and results.log_evidence.idxmax().item().startswith("tents(")
