import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import betaln, logsumexp

import modelcomp as mc
from modelcomp.regression.subsets import enumeration, sampler


def table(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    return x, 2 + x[:, 0] - 0.5 * x[:, 1] + rng.normal(size=rows)


def brute_force(groups, y, always=(), scale=1.0, beta=None):
    """Each subset by its own pseudo-inverse and its own grid over g."""
    n, log_g = len(y), np.arange(-15, 70, 0.05)
    g, centred = np.exp(log_g), y - y.mean()
    log_prior = stats.invgamma(0.5, scale=n * scale**2 / 2).logpdf(g) + log_g + np.log(0.05)
    whole = np.hstack(groups) - np.hstack(groups).mean(axis=0)
    owner = np.repeat(np.arange(len(groups)), [group.shape[1] for group in groups])
    found = []
    for held in itertools.product(*[[1] if j in always else [0, 1] for j in range(len(groups))]):
        design = whole * np.array(held)[owner]
        inverse, rank = np.linalg.pinv(design, 1e-10), np.linalg.matrix_rank(design, 1e-9)
        slopes = inverse @ centred
        explained, s = centred @ design @ slopes, g / (1 + g)
        misfit = np.maximum(centred @ centred - explained, 0) + explained / (1 + g)
        terms = log_prior - rank / 2 * np.log1p(g) - (n - 1) / 2 * np.log(misfit / (n * y.var()))
        factor = logsumexp(terms)
        share, noise = np.exp(terms - factor), misfit / (n - 3)
        second = share @ s**2 * np.outer(slopes, slopes) + share @ (s * noise) * inverse @ inverse.T
        size, free = sum(held) - len(always), len(groups) - len(always)
        prior = betaln(beta[0] + size, beta[1] + free - size) if beta else 0
        found.append((factor + prior, held, share @ s * slopes, second, share @ noise))
    log_weights, *values = map(np.array, zip(*found, strict=True))
    weights = np.exp(log_weights - logsumexp(log_weights))
    inclusion, mean, second, noise = (np.tensordot(weights, value, 1) for value in values)
    return weights, inclusion, mean, second - np.outer(mean, mean), noise


def test_us_crime_matches_bas_and_bayesfactor(reference_data):
    crime = pd.read_csv(reference_data / "regression" / "UScrime.csv")
    crime = np.log(crime.replace({"So": {0: 1, 1: np.e}}))
    x, y = crime.drop(columns="y"), crime.y
    found = mc.compare_subsets(x, y, prior=mc.ZellnerSiow(1.0), model_prior="uniform")
    bas = [0.849794, 0.270387, 0.973499, 0.664251, 0.447721, 0.198775, 0.201598, 0.365300]
    bas += [0.688182, 0.248456, 0.608898, 0.354561, 0.996407, 0.895533, 0.365724]
    assert found.inclusion_probability.values == pytest.approx(bas, abs=1e-6)
    best = "M + Ed + Po1 + NW + U2 + Ineq + Prob + Time"
    assert found.model.values[0] == best
    for scale, expected in ((1, 23.8681839786), (2**0.5 / 4, 23.7223842963)):
        factors = mc.compare_subsets(x, y, mc.ZellnerSiow(scale)).log_bayes_factor_against_constant
        assert factors.sel(model=best) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.2, 1, 5]), st.sampled_from([(), (1,), (0, 3)]))
def test_everything_matches_brute_force(seed, scale, always):
    x, y = table(seed, 24, 4)
    soil = np.resize(["clay", "sand", "loam"], 24)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(soil=soil)
    found = mc.compare_subsets(
        frame, y, mc.ZellnerSiow(scale), mc.BetaBinomial(1, 3), always=always
    )
    groups = [*x.T[..., None], 1.0 * (soil[:, None] == ["loam", "sand"])]
    weights, inclusion, mean, covariance, noise = brute_force(groups, y, always, scale, (1, 3))
    assert found.posterior_probability.values == pytest.approx(np.sort(weights)[::-1], rel=1e-5)
    assert found.inclusion_probability.values == pytest.approx(inclusion)
    assert found.coefficient_mean.values[1:] == pytest.approx(mean, abs=1e-7)
    assert found.coefficient_std.values[1:] == pytest.approx(covariance.diagonal() ** 0.5, rel=1e-5)
    assert found.size_probability.values @ found["size"].values == pytest.approx(inclusion.sum())
    odds = inclusion[2] / (1 - inclusion[2])
    assert found.log_inclusion_bayes_factor[2] == pytest.approx(np.log(3 * odds), abs=1e-5)
    centred, predictive = np.hstack(groups) - np.hstack(groups).mean(axis=0), found.predict(frame)
    assert predictive.mean == pytest.approx(y.mean() + centred @ mean, abs=1e-6)
    variance = (centred @ covariance * centred).sum(axis=1) + noise * (1 + 1 / 24)
    assert predictive.std == pytest.approx(variance**0.5)


def test_a_subset_has_the_evidence_of_that_regression_in_any_units():
    x, y = table(0, 30, 3)
    found = mc.compare_subsets(x, y)
    alone = mc.Regression(mc.Linear(), mc.ZellnerSiow()).fit(x[:, [0, 2]], y)
    assert found.log_evidence.sel(model="x0 + x2") == pytest.approx(alone.log_evidence)
    moved = mc.compare_subsets(x * [1e-30, 1, 1e30] + [0, 1e6, 0], y * 1e20)
    assert moved.inclusion_probability.values == pytest.approx(found.inclusion_probability.values)


@pytest.mark.parametrize("rows", [5, 30])
@pytest.mark.parametrize("method", ["enumerate", "sample"])
def test_collinear_and_constant_columns_spoil_nothing(rows, method):
    x, y = table(1, rows, 4)
    x = np.c_[x, x[:, 0], x[:, 1] - 2 * x[:, 2], np.full(rows, 0.1)]
    found = mc.compare_subsets(x, y, method=method)
    expected = brute_force(list(x.T[..., None]), y)[1]
    tolerance = 0.01 if method == "sample" else 1e-5
    assert found.inclusion_probability.values == pytest.approx(expected, abs=tolerance)
    assert np.isfinite(found.coefficient_std).all()


def test_an_exact_fit_and_a_huge_factor_stay_finite():
    x, _ = table(2, 20_000, 3)
    found = mc.compare_subsets(x, 1 + 2 * x[:, 1])
    assert found.model.values[0] == "x1"
    assert found.coefficient_mean.values == pytest.approx([1, 0, 2, 0], abs=1e-9)
    assert 1e5 < found.log_inclusion_bayes_factor[1] < np.inf


def test_splitting_the_tree_into_batches_changes_nothing(monkeypatch):
    x, y = table(3, 40, 7)
    whole = mc.compare_subsets(x, y, top=5).results
    monkeypatch.setattr(enumeration, "_BATCH_NODES", 4)
    split = mc.compare_subsets(x, y, top=5).results
    for name in ("posterior_probability", "inclusion_probability", "coefficient_std"):
        assert split[name].values == pytest.approx(whole[name].values)


def test_the_sampler_agrees_with_enumeration_within_its_error():
    x, y = table(4, 50, 14)
    exact, found = (mc.compare_subsets(x, y, method=m) for m in ("enumerate", "sample"))
    assert found.converged and found.sampled and not exact.sampled
    gap = np.abs(found.inclusion_probability - exact.inclusion_probability)
    assert (gap < 4 * found.inclusion_error + 1e-6).all()
    gap = np.abs(found.log_total_evidence - exact.log_total_evidence)
    assert gap < 4 * found.log_total_evidence_error
    assert found.model.values[0] == exact.model.values[0]
    assert found.predict(x).std == pytest.approx(exact.predict(x).std, rel=0.01)


def test_past_25_predictors_are_sampled_and_unsettled_chains_say_so(monkeypatch):
    monkeypatch.setattr(sampler, "_MOST_WORK", 0)
    found = mc.compare_subsets(*table(5, 40, 26))
    assert "sampled, NOT CONVERGED" in repr(found)


def test_rows_with_a_missing_word_or_number_are_dropped():
    x, y = table(6, 12, 2)
    frame = pd.DataFrame({"a": x[:, 0], "kind": pd.Categorical([1, 2, None] * 4)})
    frame.loc[0, "a"] = np.nan
    found = mc.compare_subsets(frame, y)
    assert found.results.attrs == {"rows": 7, "rows_dropped": 5}
    with pytest.raises(mc.InputError, match="Unknown kind '3'"):
        found.predict({"a": [0], "kind": [3]})


X, Y = table(7, 10, 3)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[1:]), {}, "10 rows"),
        ((X[:3], Y[:3]), {}, "4 complete rows"),
        ((X, np.c_[Y, Y]), {}, "one y"),
        ((X, 0 * Y), {}, "does not vary"),
        ((X, Y), {"always": ["x7"]}, "Unknown predictor"),
        ((X, Y), {"prior": mc.Hierarchical()}, "ZellnerSiow"),
        ((X, Y), {"model_prior": "binomial"}, "Did you mean 'beta-binomial'"),
        ((X, Y), {"top": 0}, "whole number"),
        (({"name": list("abcdefghij")}, Y), {}, "too many for a category"),
        (table(0, 10, 26), {"method": "enumerate"}, "too many to enumerate"),
        (table(0, 10, 201), {}, "give 1 to 200"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(mc.InputError, match=message):
        mc.compare_subsets(*arguments, **options)
