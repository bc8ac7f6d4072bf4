from types import SimpleNamespace

import numpy as np
import pytest
import regression_oracles as oracle
from hypothesis import given
from hypothesis import strategies as st

import modelcomp as mc
from modelcomp.comparison.residuals import residual_checks
from modelcomp.comparison.table import Row, assemble
from modelcomp.core.evidence import Subject

X, Y = oracle.sine()
POLYNOMIALS = [mc.Regression(mc.Polynomial(degree)) for degree in range(7)]


def table(values, families=None, methods=None, **options):
    families, methods = families or "a" * len(values), methods or ["exact"] * len(values)
    models = [SimpleNamespace(name=f"m{i}", family=f, complexity=i) for i, f in enumerate(families)]
    subject = Subject("y | x", "data")
    rows = [Row(mc.Evidence(v, 0, m, subject)) for v, m in zip(values, methods, strict=True)]
    return assemble(models, rows, **options)


def test_probabilities_stay_in_log_space():
    results = table([0, 800, 801])
    assert results.posterior_probability.values == pytest.approx([0, 0.269, 0.731], abs=1e-3)
    assert results.log_bayes_factor.values.tolist() == [-801, -1, 0]
    assert mc.bayes_factors(results).sel(model="m2", against="m0") == 801


@given(st.floats(-1e6, 1e6), st.floats(-5, 5), st.integers(1, 20))
def test_a_family_does_not_gain_by_having_more_members(value, lead, copies):
    results = table([value + lead] + [value] * copies, "a" + "b" * copies)
    share = mc.families(results).posterior_probability.sel(family="a")
    assert share == pytest.approx(1 / (1 + np.exp(-lead)))


def test_other_model_priors():
    assert table([0, 0, 0], "abb", model_prior="uniform").posterior_probability[0] == 1 / 3
    weighted = mc.rank(table([0, 0]), model_prior=[1, 3])
    assert weighted.posterior_probability.values == pytest.approx([0.25, 0.75])
    with pytest.raises(mc.InputError, match="needs 2 weights"):
        table([0, 0], model_prior=[1])


def test_a_maximum_does_not_beat_an_integral():
    results = table([0, 50], methods=["exact", "maximised"])
    assert results.posterior_probability.values.tolist() == [1, 0]
    assert results.log_evidence[1] == 50


def test_only_like_is_compared_with_like():
    line = POLYNOMIALS[1]
    with pytest.raises(mc.InputError, match="different data"):
        mc.compare([line.fit(X, Y), line.fit(X, Y / 10)])
    with pytest.raises(mc.InputError, match="different improper factors"):
        mc.compare([line, mc.Regression(mc.Linear(), mc.FixedPrecisions(1, 1))], X, Y)


def test_models_stay_in_order_and_a_failure_spoils_no_other():
    models = [POLYNOMIALS[3], mc.Regression(np.log), POLYNOMIALS[1], POLYNOMIALS[3]]
    results = mc.compare(models, X, Y, loo=True, folds=5, sensitivity=True)
    assert list(results.model) == ["polynomial(3)", "log", "polynomial(1)", "polynomial(3) #2"]
    assert "not finite at x = 0" in results.failure.values[1]
    assert results.posterior_probability[1] == 0
    assert list(mc.summary(results).index[-2:]) == ["polynomial(1)", "log"]
    assert results.log_evidence[2] == pytest.approx(POLYNOMIALS[1].fit(X, Y).log_evidence)
    assert results.scaled_probability.sum("model").values == pytest.approx(1)


def test_loo_differences_are_paired_and_bic_is_the_textbooks():
    results = mc.compare([POLYNOMIALS[1], POLYNOMIALS[3]], X, Y, loo=True)
    line, cubic = (POLYNOMIALS[d].fit(X, Y).loo().log_density for d in (1, 3))
    assert results.elpd_difference.values == pytest.approx([np.sum(line - cubic), 0])
    assert results.elpd_difference_se[0] == pytest.approx(5 * np.std(line - cubic))
    variance = np.mean((Y - np.polyval(np.polyfit(X, Y, 3), X)) ** 2)
    assert results.bic[1] == pytest.approx(
        25 * np.log(2 * np.pi * np.e * variance) + 5 * np.log(25)
    )


def test_the_average_is_the_mixture_by_probability():
    average = mc.average(POLYNOMIALS, X, Y)
    shares = average.results.posterior_probability.values
    each = [model.fit(X, Y).predict([0.3, 1.1]) for model in POLYNOMIALS]
    mixed, mean = average.predict([0.3, 1.1]), shares @ [one.mean for one in each]
    assert mixed.mean == pytest.approx(mean, abs=1e-5)
    variance = shares @ [one.std**2 + (one.mean - mean) ** 2 for one in each]
    assert mixed.std**2 == pytest.approx(variance, rel=1e-4)
    upper = mixed.interval(0.9)[1]
    assert shares @ [one.cdf(upper) for one in each] == pytest.approx(0.95, abs=1e-5)
    assert average.best.model is POLYNOMIALS[shares.argmax()]


@pytest.mark.parametrize("fault", [None, "uneven", "serial", "outlying", "error_bars"])
def test_residual_checks_find_the_fault_that_is_there(fault):
    x, noise = np.linspace(0, 1, 200), np.random.default_rng(5).standard_normal(200)
    noise *= 0.2 + 2 * x if fault == "uneven" else 1
    noise += 2 * np.sin(30 * x) * (fault == "serial") + 9 * (x == x[70]) * (fault == "outlying")
    fit = POLYNOMIALS[1].fit(x, x + noise, sigma=0.6 if fault == "error_bars" else None)
    p_values = residual_checks(fit, np.arange(200)).check_p_value[:, 0].to_series()
    assert p_values.idxmin() == fault if fault else p_values.min() > 1e-3
    assert (p_values.min() < 1e-3) == bool(fault)
