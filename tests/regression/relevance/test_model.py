import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln

import modelcomp as mc
from modelcomp.regression.relevance import selection

X = np.linspace(0, 1, 60)
Y = np.sin(2 * np.pi * X) + 0.2 * np.random.default_rng(0).standard_normal(60)
LINEAR = mc.RelevanceVectors(mc.Linear())


def table(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return x, 3 + 2 * x[:, 0] - x[:, 1] + 0.5 * rng.normal(size=rows)


def dense_evidence(design, y, ratios, sigma):
    covariance = design * ratios @ design.T + np.diag(
        np.ones(len(y)) if sigma is None else sigma**2
    )
    inverse, count = np.linalg.inv(covariance), len(y) - 1
    misfit = y @ inverse @ y - (inverse @ y).sum() ** 2 / inverse.sum()
    fit = gammaln(count / 2) - count / 2 * np.log(np.pi * misfit)
    if sigma is not None:
        fit = -(misfit + count * np.log(2 * np.pi)) / 2
    return fit - (np.linalg.slogdet(covariance)[1] + np.log(inverse.sum())) / 2


@given(st.integers(0, 999), st.booleans(), st.sampled_from([mc.Linear(), mc.Polynomial(2, True)]))
def test_the_evidence_is_complete_and_no_one_variance_can_raise_it(seed, bars, basis):
    x, y = table(seed, 30, 3)
    sigma = np.linspace(0.3, 1, 30) if bars else None
    fit, design = mc.RelevanceVectors(basis).fit(x, y, sigma), basis.design(x)
    assert fit.log_evidence == pytest.approx(dense_evidence(design[:, 1:], y, fit.ratios, sigma))
    assert fit.sparse.solutions[0].log_evidence == pytest.approx(fit.log_evidence)
    assert fit.predict(x).mean == pytest.approx(design @ fit.weights)
    for column, ratio in enumerate(fit.ratios):
        for trial in (0, ratio / 2 + 1e-3, 2 * ratio + 0.1):
            ratios = np.where(np.arange(len(fit.ratios)) == column, trial, fit.ratios)
            assert dense_evidence(design[:, 1:], y, ratios, sigma) < fit.log_evidence + 2e-3


def test_units_and_copied_columns_change_nothing():
    x, y = table(0, 50, 6)
    fit, other = LINEAR.fit(x, y), LINEAR.fit(np.c_[x * 1e6 + 5, x[:, 0], np.ones(50)], y / 1e9)
    assert other.log_evidence - 49 * np.log(1e9) == pytest.approx(fit.log_evidence, abs=5e-3)
    assert other.weights[-1] == 0


def test_more_columns_than_rows_do_not_end_in_interpolation():
    fit = LINEAR.fit(*table(1, 60, 300))
    assert fit.toll > 0
    assert {0, 1} <= set(fit.relevant) and len(fit.relevant) < 8


@pytest.mark.parametrize("rows", [60, 5000])
def test_a_few_kernels_make_a_sine(rows):
    x = np.linspace(0, 1, rows).round(2)
    y = np.sin(2 * np.pi * x) + 0.2 * np.random.default_rng(0).standard_normal(rows)
    fit = mc.RelevanceVectors().fit(x, y)
    assert len(fit.vectors) <= 8
    assert np.abs(fit.predict(X).mean - np.sin(2 * np.pi * X)).mean() < 1 / rows**0.5
    assert fit.equivalent_kernel(X) @ y == pytest.approx(fit.predict(X).mean)


def test_exact_data_are_fitted():
    x, _ = table(2, 20, 4)
    assert LINEAR.fit(x, 1 + 2 * x[:, 2]).weights == pytest.approx([1, 0, 0, 2, 0], abs=1e-6)


def test_a_maximum_takes_no_share_beside_an_integral():
    results = mc.compare([mc.RelevanceVectors(), mc.Regression(mc.Polynomial(1))], X, Y, loo=True)
    assert results.log_evidence[0] > results.log_evidence[1]
    assert results.evidence_method.values.tolist() == ["maximised", "quadrature"]
    assert results.posterior_probability.values.tolist() == [0, 1]
    assert results.loo_rms[0] == pytest.approx(0.2, rel=0.2)


def test_a_search_that_stops_early_says_so(monkeypatch):
    monkeypatch.setattr(selection, "MAX_STEPS", 1)
    assert not mc.RelevanceVectors().fit(X, Y).evidence.converged


def test_bad_input_is_refused():
    with pytest.raises(mc.InputError, match="one length"):
        mc.RelevanceVectors(mc.Periodic()).fit(X, Y)
    with pytest.raises(mc.InputError, match="Expected a basis"):
        mc.RelevanceVectors("rbf")
