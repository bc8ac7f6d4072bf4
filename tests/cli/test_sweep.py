"""The sweep's promises, on the quickest experiment."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from filelock import FileLock

import modelcomp as mc
from modelcomp.io.store import FORMAT_VERSION

SINE = ("experiment=regression", "data=sine", "arviz=0")
SCRIPT = Path(__file__).parents[2] / "scripts" / "sweep.py"
OWN_MODULE = """
import os, time
from dataclasses import dataclass
import numpy as np
import modelcomp as mc


@dataclass(frozen=True)
class Steps(mc.Basis):
    count: int

    @property
    def name(self):
        return f"steps({self.count})"

    def size(self, inputs):
        return 1 + self.count

    def columns(self, x, domain):
        if os.path.exists("break") and self.count == 2:
            raise ZeroDivisionError("on purpose")
        while os.path.exists("stall"):
            time.sleep(0.05)
        return 1.0 * (domain.unit(x) >= np.arange(self.count + 1) / (self.count + 1))
"""
OWN_FAMILY = """
model:
  _target_: modelcomp.Regression
  basis: {_target_: own_steps.Steps, count: "${count}"}
grid:
  count: [1, 2, 3]
"""


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Figures take most of a small run's time, and are tested with the reports."""
    monkeypatch.setattr("modelcomp.report.render._prepare", lambda item, folder: {"text": ""})


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's own basis and family, outside the package."""
    family = tmp_path / "mine" / "family" / "regression" / "steps.yaml"
    family.parent.mkdir(parents=True)
    family.write_text(OWN_FAMILY)
    (tmp_path / "mine" / "own_steps.py").write_text(OWN_MODULE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.delitem(sys.modules, "own_steps", raising=False)
    return "--config-dir=mine"


def numbers(folder):
    return mc.open_results(folder).drop_attrs()


def test_swept_settings_become_dimensions(sweep):
    status, folder = sweep(*SINE, "family=polynomial,fourier", "seed=0,1", "data.points=20,30")
    results = xr.load_dataset(folder / "results.nc")
    assert status == 0
    assert results.log_evidence.dims == ("model", "seed", "data.points")
    assert results.family.dims == results.complexity.dims == ("model",)
    assert results.posterior_probability.sum("model").values == pytest.approx(1)
    assert json.loads(results.config)["prior"]["scale"] == 1
    assert results.format_version == FORMAT_VERSION
    for points in (20, 30):
        one = results.sel({"seed": 1, "data.points": points})
        best = mc.restore(one).best
        assert (len(best.data), best.log_evidence) == (
            points,
            pytest.approx(one.log_evidence.max()),
        )
    with pytest.raises(mc.InputError, match="Select one value of seed"):
        mc.restore(folder)


def test_adding_a_family_computes_only_that_family(sweep, capsys, tmp_path):
    sweep(*SINE, "family=polynomial")
    capsys.readouterr()
    status, folder = sweep(*SINE, "family=polynomial,gaussian")
    printed = capsys.readouterr().out
    assert (status, "Reusing 1 of 2 jobs" in printed, "1 of 1: gaussian" in printed) == (0, 1, 1)
    _, fresh = sweep(*SINE, "family=gaussian,polynomial", out=tmp_path / "fresh")
    first, second = numbers(folder), numbers(fresh)
    xr.testing.assert_allclose(first, second.reindex_like(first))


def test_a_job_is_not_reused_after_its_code_changed(sweep, own, capsys):
    sweep(own, *SINE, "family=polynomial,steps")
    Path("mine/own_steps.py").write_text(OWN_MODULE + "# changed\n")
    capsys.readouterr()
    assert sweep(own, *SINE, "family=polynomial,steps")[0] == 0
    assert "Reusing 1 of 2 jobs" in capsys.readouterr().out


def test_another_runs_results_are_kept(sweep, capsys):
    _, folder = sweep(*SINE, "family=polynomial")
    before = numbers(folder)
    with xr.open_dataset(folder / "results.nc") as notebook:
        assert sweep(*SINE, "family=polynomial", "seed=1")[0] == 2
        assert "overwrite=true" in capsys.readouterr().err
        assert sweep(*SINE, "family=polynomial", "seed=1", "overwrite=true")[0] == 0
        assert notebook.log_evidence.equals(before.log_evidence)
    xr.testing.assert_identical(numbers(next(folder.glob("replaced-*"))), before)
    assert not numbers(folder).y.equals(before.y)


def test_two_runs_do_not_share_a_folder(sweep, tmp_path, capsys):
    with FileLock(tmp_path / ".lock"):
        assert sweep(*SINE, "family=polynomial", out=tmp_path)[0] == 2
    assert "Another run" in capsys.readouterr().err


def test_a_failure_is_listed_everywhere_and_tried_again(sweep, own, capsys):
    Path("break").touch()
    status, folder = sweep(own, *SINE, "family=polynomial,steps")
    results = numbers(folder)
    assert status == 1
    assert list(results.model[results.log_evidence.isnull()]) == ["steps(2)"]
    for text in (
        results.failure.sel(model="steps(2)").item(),
        capsys.readouterr().out,
        (folder / "report.html").read_text(),
    ):
        assert "ZeroDivisionError: on purpose" in text
    Path("break").unlink()
    assert sweep(own, *SINE, "family=polynomial,steps")[0] == 0
    with pytest.raises(mc.InputError, match=r"own=\[Steps\]"):
        mc.restore(folder, ["steps(2)"])
    restored = mc.restore(folder, ["steps(2)"], own=[sys.modules["own_steps"].Steps]).best
    assert restored.log_evidence == pytest.approx(
        numbers(folder).log_evidence.sel(model="steps(2)")
    )


def test_a_killed_run_resumes(sweep, own, tmp_path, capsys):
    words = (own, *SINE, "family=polynomial,steps")
    Path("stall").touch()
    with subprocess.Popen([sys.executable, SCRIPT, *words, "out=run", "-m"]) as process:
        while not list(Path("run/jobs").glob("[!.]*.nc")) and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    Path("stall").unlink()
    status, folder = sweep(*words)
    assert (status, "Reusing 1 of 2 jobs" in capsys.readouterr().out) == (0, True)
    xr.testing.assert_identical(numbers(folder), numbers(sweep(*words, out=tmp_path / "whole")[1]))


def test_a_full_disk_loses_nothing(sweep, monkeypatch, capsys):
    _, folder = sweep(*SINE, "family=polynomial")
    before = numbers(folder)

    def fill(self, path, **options):
        Path(path).write_bytes(b"half")
        raise RuntimeError("NetCDF: HDF error")

    with monkeypatch.context() as patch:
        patch.setattr(xr.Dataset, "to_netcdf", fill)
        assert sweep(*SINE, "family=polynomial,sigmoid")[0] == 2
    assert "disk full" in capsys.readouterr().err
    xr.testing.assert_identical(numbers(folder), before)
    assert sweep(*SINE, "family=polynomial,sigmoid")[0] == 0


@pytest.mark.parametrize(
    "launcher",
    [("hydra/launcher=joblib", "hydra.launcher.n_jobs=2"), ("hydra/launcher=submitit_local",)],
    ids=["joblib", "submitit"],
)
def test_launchers_give_the_serial_numbers(sweep, own, launcher):
    many = "seed=0,1,2,3" if "joblib" in launcher[0] else "seed=0"  # enough to go in batches
    words = (own, *SINE, "family=gaussian,steps", many)
    subprocess.run([sys.executable, SCRIPT, "-m", *words, *launcher, "out=a b,[c]"], check=True)
    xr.testing.assert_identical(numbers("a b,[c]"), numbers(sweep(*words)[1]))


@pytest.mark.parametrize("name", ["a b,c.csv", "(é) [1]=it's.csv", "2024", "${x}.csv"])
def test_paths_are_taken_as_typed(sweep, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / name).write_text("x,y\n1,2\n2,3.5\n3,3.9\n4,5.2\n")
    words = ("experiment=regression", "family=polynomial", "family.degree=[0,1]", "arviz=0")
    assert sweep(*words, f"data.path=~/{name}", out=f"~/out {name}")[0] == 0
    assert numbers(tmp_path / f"out {name}").y.values.ravel().tolist() == [2, 3.5, 3.9, 5.2]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("sed=1", "Did you mean 'seed'?"),
        ("family=polynomal", "Did you mean 'polynomial'?"),
        ("experiment=regresion", "Did you mean 'regression'?"),
        ("path=a.csv", "data.path"),
        ("data.path=absent.csv", "absent.csv"),
        ("data.y=acel", "times, accel"),
        ("data.predict=soon", "neither a file nor"),
        ("family.degree=[-1]", "degree must be a whole number"),
        ("prior=fixed", "need a value: prior.noise, prior.weight"),
        ("seed=range(0,50000)", "the limit is 10,000"),
        ("flow.csv", "data.path=FILE"),
    ],
)
def test_bad_settings_get_one_line_before_any_work(sweep, capsys, word, message):
    status, folder = sweep("experiment=regression", word)
    error = capsys.readouterr().err
    assert (status, folder.exists(), error.count("\n")) == (2, False, 1)
    assert message in error


def test_predictions_need_no_table_later(sweep, tmp_path):
    table = tmp_path / "flow.csv"
    days = np.datetime64("2001-01-15") + np.timedelta64(30, "D") * np.arange(40)
    flow = np.arange(40) / 10 + np.random.default_rng(0).normal(size=40)
    table.write_text("day,flow,error\n" + "".join(map("{},{},1\n".format, days, flow)))
    words = ("experiment=regression", f"data.path={table}", "data.sigma=error", "family=polynomial")
    status, folder = sweep(*words, "data.predict=2002-03-04,2005-01-01")
    table.unlink()
    shutil.rmtree(folder / "jobs")
    new = np.array(["2002-03-04", "2005-01-01"], "M8[D]")
    models = [mc.Regression(mc.Polynomial(int(d))) for d in numbers(folder).complexity]
    expected = mc.average(models, days, flow, sigma=1).predict(new).mean
    assert status == 0
    assert mc.restore(folder).predict(new).mean == pytest.approx(expected)
    assert numbers(folder).prediction.sel(statistic="mean")[:, 0].values == pytest.approx(expected)


def test_a_newer_format_is_refused(tmp_path):
    xr.Dataset(attrs={"format_version": FORMAT_VERSION + 1}).to_netcdf(tmp_path / "results.nc")
    with pytest.raises(mc.InputError, match="Upgrade modelcomp"):
        mc.open_results(tmp_path)


def test_a_slice_of_the_results_restores(sweep):
    results = mc.open_results(sweep(*SINE, "family=polynomial,fourier")[1])
    average = mc.restore(results.sel(family="polynomial"))
    assert average.results.posterior_probability.sum() == pytest.approx(1)
    one = mc.restore(results, "polynomial(1)")
    assert one.predict([0.5]).mean == pytest.approx(results.y.values.mean())


def test_doses_can_be_fitted_on_a_log_scale(sweep, tmp_path, capsys):
    table = tmp_path / "dose.csv"
    table.write_text("dose,y\n" + "".join(f"1e{k},{2 * k + (-1) ** k / 9}\n" for k in range(-4, 5)))
    words = ("experiment=regression", f"data.path={table}", "family=polynomial", "arviz=0")
    sweep(*words, out=tmp_path / "plain")
    assert "data.log_x=true" in capsys.readouterr().out
    results = mc.open_results(sweep(*words, "data.log_x=true", "data.predict=100")[1])
    assert results.coefficient_term.values.tolist() == [["1", "log10 dose"]]
    assert results.prediction.sel(statistic="mean").item() == pytest.approx(4, abs=0.1)
