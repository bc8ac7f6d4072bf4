import numpy as np
import pandas as pd
import pytest

import modelcomp as mc
from modelcomp.regression.subsets import sampler


@pytest.fixture
def trial(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 2)), columns=["dose $_$", "<b>age</b>"])
    frame = frame.assign(site=[1, 2, 3, 4] * 10, sex=["f"] * 20 + ["m"] * 20)
    frame["twice"] = 2 * frame["dose $_$"]
    frame["score"] = frame.twice + 2 * (frame.site == 2) + rng.normal(size=40)
    frame.assign(who=[f"p{i}" for i in range(40)]).to_csv(tmp_path / "trial.csv")
    return frame, f"data.path={tmp_path / 'trial.csv'}"


def test_the_default_is_labelled_as_simulated_and_finds_the_truth(sweep):
    status, folder = sweep("experiment=subsets", "scale=0.5,1")
    results = mc.open_results(folder).sel(scale=1)
    assert status == 0
    assert results.posterior_probability.idxmax("model") == "rain + nitrogen + sun + soil"
    assert "Simulated" in (folder / "report.html").read_text()


def test_a_table_gives_what_python_gives(sweep, trial, tmp_path):
    frame, path = trial
    frame.head(3).to_csv(tmp_path / "new.csv", index=False)
    words = "data.y=score", "data.always=sex", "data.categories=site", "model_prior=beta-binomial"
    status, folder = sweep("experiment=subsets", path, *words, f"data.predict={tmp_path}/new.csv")
    x = frame.drop(columns="score").astype({"site": str})
    expected = mc.compare_subsets(x, frame.score, model_prior="beta-binomial", always="sex")
    results, page = mc.open_results(folder), (folder / "report.html").read_text()
    assert status == 0
    for name in ("inclusion_probability", "posterior_probability", "log_evidence"):
        assert results[name].values == pytest.approx(expected[name].values)
    assert results.prediction.sel(statistic="mean").values == pytest.approx(
        expected.predict(x[:3]).mean
    )
    assert "determine twice exactly" in page
    assert "<b>age" not in page


def test_an_unsettled_sampler_is_flagged_in_the_report(sweep, monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_WORK", 0)
    monkeypatch.setattr(sampler, "ACCEPTABLE", 0)
    _, folder = sweep("experiment=subsets", "method=sample")
    assert "did not converge" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "Choose one column to explain"),
        (("data.y=scor",), "Did you mean 'score'"),
        (("data.y=score", "data.always=score"), "both y and a predictor"),
        (("data.y=score", "data.x=[who,sex]"), "too many for a category"),
        (("data.y=score", "top=0"), "whole number"),
    ],
)
def test_bad_input_gets_one_line(sweep, trial, capsys, words, message):
    status, _ = sweep("experiment=subsets", trial[1], *words)
    assert status == 2
    assert message in capsys.readouterr().err


def test_identifiers_constants_and_mostly_empty_columns_are_left_out(sweep, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 2)), columns=["acid", "y"])
    frame = frame.assign(PatientID=rng.permutation(30), year=range(30), same=1, site_id=[1, 2] * 15)
    frame.loc[:2, "note"] = [1.0, 2.0, 4.0]
    frame.to_csv(tmp_path / "t.csv", index=False)
    results = mc.open_results(sweep("experiment=subsets", f"data.path={tmp_path / 't.csv'}")[1])
    assert (list(results.predictor.values), results.row_count) == (["acid", "year", "site_id"], 30)
