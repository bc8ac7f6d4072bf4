import numpy as np
import pandas as pd
import pytest
import xarray as xr

ANGLE = np.arange(90) * 2 * np.pi / 90
CLASSES = {"$x_1$": 3, "<script>": 4, "=1+1": 5}


def save(path, lobes, seed, points=slice(None)):
    wobble = 0.05 * np.cos(2 * ANGLE + seed)
    z = (1 + 0.3 * np.cos(lobes * ANGLE) + wobble) * np.exp(1j * (ANGLE + seed))
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.c_[z.real, z.imag][points])


@pytest.fixture
def known(tmp_path):
    for label, lobes in CLASSES.items():
        for seed in range(6):
            save(tmp_path / "known" / label / f"lobes{lobes}-{seed}.txt", lobes, seed)
    return tmp_path / "known"


def test_a_labelled_folder_is_compared_and_new_outlines_are_classified(sweep, known, tmp_path):
    save(known / "rare" / "only.txt", 7, 0)
    save(known / "loose.txt", 3, 10)
    save(tmp_path / "new" / "open.txt", 4, 11, slice(70))
    save(tmp_path / "new" / "whole.txt", 5, 12)
    (tmp_path / "new" / "x.txt").write_text("0 0\n2 0\n1 1.7\n")
    words = f"data.path={known}", f"data.predict={tmp_path / 'new'}", "seed=0,1"
    status, folder = sweep("experiment=recognition", *words)
    assert status == 0
    results = xr.load_dataset(folder / "results.nc")
    assert results.model.values.tolist() == ["parts", "rigid", "logistic"]
    assert results.label.values.tolist() == [*CLASSES, "rare"]
    np.testing.assert_allclose(results.posterior_probability.sum("model"), 1)
    parts = results.sel(model="parts", seed=1)
    assert parts.accuracy == parts.hidden_accuracy == parts.curve_accuracy[-1] == 1
    np.testing.assert_array_equal(parts.confusion, np.diag([3, 3, 3, 0]))
    truth = parts.class_probability.sel(answer=parts.test_label)
    assert parts.log_loss.item() == pytest.approx(-np.log(truth.values).mean(), abs=1e-5)

    answers = pd.read_csv(folder / "settings" / "seed=0" / "predictions.csv").set_index("outline")
    assert answers.answer[:3].to_dict() == {"loose": "$x_1$", "open": "<script>", "whole": "'=1+1"}
    assert answers.has_gap.tolist() == ["no", "yes", "no", "no"]
    page = (folder / "report.html").read_text()
    assert "Only one training outline stands for rare" in page
    assert "&lt;script&gt;" in page
    assert "Over 2 splits" in page
    assert (folder / "figures" / "parts.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("data.path={known}/<script>", "have no labels"),
        ("data.path={known} data.label=species", "Unknown column 'species'"),
        ("data.path={known} data.label_pattern=lobes", "at least two classes"),
        ("data.path={known} train=6", "leaves no outline to test"),
        ("data.path={known} data.group=label", "in different groups"),
        ("data.path={known} train=0", "train is a share"),
        ("data.path={known} hidden=0.9", "at most 0.8"),
        ("data.path={known} curve=[2]", "list of shares"),
        ("data.path={known} data.predict=nowhere", "no such file"),
        ("data.path={known} family.slide=-1", "slide must be"),
    ],
)
def test_bad_input_stops_the_run_with_its_cause(sweep, known, capsys, words, message):
    status, folder = sweep(
        "experiment=recognition", *(w.format(known=known) for w in words.split())
    )
    assert (status, folder.exists()) == (2, False)
    assert message in capsys.readouterr().err
