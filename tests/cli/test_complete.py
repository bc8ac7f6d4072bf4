"""The `modelcomp-complete` command, and its model files."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import modelcomp as mc
from modelcomp.cli.complete import main

OUTLINES = mc.animals(256).original[:6] * 37.1 + 1000
CURVE = OUTLINES[5, 40:]


def rows(points):
    return "".join("\n" if z != z else f"{z.real!r},{z.imag!r}\n" for z in points.tolist())


def write(path, points):
    path.parent.mkdir(exist_ok=True)
    path.write_text("x,y\n" + rows(np.asarray(points, complex)))
    return path


def read(path):
    return pd.read_csv(path, converters={"x": float, "y": float})


@pytest.fixture(scope="module")
def fit():
    return mc.shapes.Mender(effort=0.2).fit(OUTLINES[:4])


@pytest.fixture
def model(fit, tmp_path):
    mc.save_mender(fit, tmp_path / "model")
    return tmp_path / "model"


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Returns the exit status and all that was printed."""

    def run(*words, out=tmp_path / "out"):
        monkeypatch.setattr("sys.argv", ["complete", *map(str, words), "--out", str(out)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def test_it_learns_completes_and_saves_a_model_that_gives_the_same(run, tmp_path):
    np.savez(tmp_path / "like.npz", xy=np.stack([OUTLINES.real, OUTLINES.imag], axis=-1)[:4])
    leaf, out = write(tmp_path / "leaf $1$.txt", CURVE), tmp_path / "out"
    status, said = run(leaf, "--like", tmp_path / "like.npz", "--save-model", tmp_path / "m.npz")
    assert status == 0
    assert "log Bayes factor" in said
    table = read(out / "leaf $1$.csv")
    assert list(table) == ["x", "y", "completed"]
    assert set(table.completed) == {0, 1}
    assert np.array_equal((table.x + 1j * table.y)[table.completed == 0], CURVE)
    with Image.open(out / "leaf $1$.png") as picture:
        assert picture.convert("L").getextrema()[0] < 60
    row = read(out / "summary.csv").iloc[0]
    assert row.area_low < row.area < row.area_high
    assert row.perimeter_low < row.perimeter < row.perimeter_high
    run(leaf, "--model", tmp_path / "m.npz", "--no-pictures", out=tmp_path / "again")
    assert sorted(file.suffix for file in (tmp_path / "again").iterdir()) == [".csv"] * 2
    assert read(tmp_path / "again" / "leaf $1$.csv").equals(table)
    assert len(mc.read_outlines(out / "leaf $1$.csv")) == 1


def test_bad_outlines_are_named_and_skipped_and_the_rest_completed(run, model, tmp_path):
    folder = tmp_path / "in"
    write(folder / "good.csv", np.where(np.arange(216) // 20 == 5, np.nan, CURVE))
    write(folder / "closed.csv", OUTLINES[0])
    write(folder / "short.csv", CURVE[:2])
    write(folder / "flat.csv", np.arange(9))
    (folder / "empty.csv").touch()
    status, said = run(folder, tmp_path / "absent.csv", "--model", model, "--no-pictures")
    summary = read(tmp_path / "out" / "summary.csv").set_index("name")
    assert status == 1
    for name in ("short", "flat", "empty", "absent"):
        assert f"{name}.csv: " in said
        assert summary.status[name] == "skipped"
        assert not (tmp_path / "out" / f"{name}.csv").exists()
    assert summary.gaps["good"] == 2
    assert "closed: already closed" in said
    assert not read(tmp_path / "out" / "closed.csv").completed.any()


def test_every_outline_gets_its_own_file_inside_the_folder(run, model, tmp_path):
    files = [
        write(tmp_path / name, CURVE) for name in ("a/x.csv", "b/X.csv", "summary.csv", "=1.csv")
    ]
    both = pd.concat(
        pd.DataFrame({"id": i, "e": CURVE.real, "n": CURVE.imag}) for i in ("p", "../q")
    )
    both.to_csv(tmp_path / "set.csv", index=False)
    assert run(*files, tmp_path / "set.csv", "--model", model, "--no-pictures")[0] == 0
    names = {"x", "X-2", "summary-2", "=1", "set_p", "set_.._q", "summary"}
    assert {file.stem for file in (tmp_path / "out").iterdir()} == names
    assert "'=1" in read(tmp_path / "out" / "summary.csv").name.tolist()


def test_reader_options_and_image_coordinates(run, model, tmp_path):
    pd.DataFrame({"t": range(216), "e": CURVE.real, "n": CURVE.imag}).to_csv(tmp_path / "a.csv")
    shape = {
        "label": "leaf",
        "shape_type": "linestrip",
        "points": [[z.real, z.imag] for z in CURVE],
    }
    (tmp_path / "b.json").write_text(json.dumps({"shapes": [shape]}))
    options = ["--read", "x=e", "--read", "data.y=n", "--no-pictures", "--model", model]
    assert run(tmp_path / "a.csv", tmp_path / "b.json", *options)[0] == 0
    assert read(tmp_path / "out" / "a.csv").equals(read(tmp_path / "out" / "b.csv"))


@pytest.mark.parametrize("way", ["same folder", "link", "reference", "model"])
def test_an_input_is_never_overwritten(run, tmp_path, way):
    leaf = kept = write(tmp_path / "in" / "leaf.csv", CURVE)
    words, out = [leaf], tmp_path / "out"
    if way == "same folder":
        out = tmp_path / "in" / ".." / "in"
    elif way == "link":
        out.symlink_to(leaf.parent)
    elif way == "reference":
        kept = write(out / "leaf.csv", OUTLINES[0])
        words += ["--like", out]
    else:
        words += ["--save-model", leaf]
    before = kept.read_bytes()
    status, said = run(*words, out=out)
    assert (status, said.count("\n")) == (2, 1)
    assert "would overwrite the input" in said
    assert kept.read_bytes() == before


def test_results_inside_the_input_folder_are_not_read_again(run, tmp_path):
    folder = write(tmp_path / "in" / "whole.csv", OUTLINES[0]).parent
    for _ in range(2):
        assert run(folder, "--no-pictures", out=folder / "out")[0] == 0
    assert len(read(folder / "out" / "summary.csv")) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--level", "90"], "level"),
        (["--read", "colum=x"], "Unknown option"),
        (["--like", "absent.npz"], "no such file"),
        (["--model", "absent.npz"], "no such file"),
    ],
)
def test_bad_settings_get_one_line(run, tmp_path, words, cause):
    status, said = run(write(tmp_path / "leaf.csv", CURVE), *words)
    assert (status, said.count("\n")) == (2, 1)
    assert cause in said


def test_a_loaded_model_completes_as_the_saved_one(fit, model):
    loaded = mc.load_mender(model)
    assert repr(loaded) == repr(fit)
    assert np.array_equal(loaded.mend(CURVE).points, fit.mend(CURVE).points)
    assert loaded.mend(CURVE).area == fit.mend(CURVE).area


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mender_version": 99}, "version 99"),
        ({"weights": np.zeros((3, 5), "f4")}, "cannot be read as a saved model"),
        ({"errors": np.full((9, 17), np.nan)}, "damaged"),
        ({"each": 10**9}, "damaged"),
        ({"keys": np.array([{}])}, "cannot be read as a saved model"),
    ],
)
def test_a_damaged_model_is_refused(model, tmp_path, change, cause):
    with np.load(model) as stored:
        np.savez(tmp_path / "bad.npz", **{**stored, **change})
    with pytest.raises(mc.InputError, match=f"bad.npz: .*{cause}"):
        mc.load_mender(tmp_path / "bad.npz")


def test_another_kind_of_file_is_no_model(model, tmp_path):
    model.write_bytes(model.read_bytes()[:1000])
    np.savez(tmp_path / "other.npz", xy=[1])
    for path in (model, tmp_path / "other.npz"):
        with pytest.raises(mc.InputError, match="not a saved model"):
            mc.load_mender(path)
