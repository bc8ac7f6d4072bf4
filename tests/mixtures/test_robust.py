import numpy as np
import pytest
from mixtures import oracles

import modelcomp as mc
from modelcomp.core.errors import Inapplicable

X = np.linspace(0, 1, 25)
SINE = np.sin(2 * np.pi * X) + 0.3 * np.random.default_rng(0).standard_normal(25)
SPOILT = SINE + 6 * np.isin(np.arange(25), [4, 17])
LINE = mc.RobustRegression(mc.Polynomial(1, raw=True))


@pytest.fixture(scope="module")
def spoilt():
    return mc.RobustRegression(mc.Polynomial(3)).fit(X, SPOILT)


def test_the_evidence_matches_enumeration_within_its_stated_error():
    y = np.append(np.random.default_rng(3).normal(50, 2, 9), 58)
    models = (mc.RobustRegression(mc.Polynomial(0), seed=seed) for seed in range(20))
    found = [model.fit(X[:10], y).evidence for model in models]
    oracles.check_calibration(found, oracles.robust_constant_evidence(y), slack=0.01)


@pytest.mark.parametrize("sigma", [None, np.linspace(0.2, 0.6, 25)])
@pytest.mark.parametrize(
    ("basis", "prior"),
    [
        (mc.Polynomial(3, raw=True), mc.Hierarchical()),
        (mc.GaussianBasis(5), mc.Hierarchical(2.0)),
        (mc.Polynomial(1) + mc.FourierBasis(1, period=1), mc.ZellnerSiow()),
    ],
)
def test_the_share_with_no_outlier_is_the_plain_evidence(basis, prior, sigma):
    fit = mc.RobustRegression(basis, prior, effort=2).fit(X, SINE, sigma)
    draws = fit.draw(4000, np.random.default_rng(0))
    noise = draws.noise[:, None] * (1 if sigma is None else sigma)
    regular = oracles.log_normal(SINE, draws.curve(X[:, None]), noise**2)
    regular += np.log1p(-draws.parameters["outlier_rate"])[:, None]
    whole = fit.replicate(draws, np.random.default_rng(0))[0]
    none = np.exp((regular - whole).sum(axis=1)).mean()
    # A priori, 25 points hold no outlier with probability 3/28.
    assert fit.outlier_log_bayes_factor == pytest.approx(np.log(3 / 28 / none), abs=0.1)


def test_hoggs_table(reference_data):
    _, x, y, sigma, *_ = np.loadtxt(
        reference_data / "regression" / "hogg2010_table1.dat", delimiter="&"
    ).T
    fit = LINE.fit(x, y, sigma)
    assert list(np.flatnonzero(fit.outlier_probability > 0.5) + 1) == [2, 3, 4]
    assert fit.weights[1] == pytest.approx(2.24, abs=0.05)
    assert np.sqrt(fit.weight_covariance[1, 1]) == pytest.approx(0.12, abs=0.03)
    assert fit.outlier_log_bayes_factor > 50


@pytest.mark.parametrize(
    ("centre", "size"), [((30, -20), 0.5), ((5, 60), 1), ((1e4, -1e4), 1), ((15, 0), 0.01)]
)
def test_a_far_clump_of_three_tenths_is_set_aside(centre, size):
    rng = np.random.default_rng(0)
    x, clump = rng.uniform(0, 10, 70), rng.normal(centre, size, (30, 2))
    fit = LINE.fit(np.append(x, clump[:, 0]), np.append(rng.normal(1 + 2 * x, 0.5), clump[:, 1]))
    assert fit.weights[1] == pytest.approx(2, abs=0.1)
    assert list(fit.outlier_probability > 0.5) == [False] * 70 + [True] * 30


def test_it_wins_only_where_there_are_outliers_and_in_any_units():
    models = [mc.Regression(mc.Polynomial(3)), mc.RobustRegression(mc.Polynomial(3))]
    assert mc.compare(models, X, SINE).log_bayes_factor[1] < -1
    factor = mc.compare(models, X, SPOILT).log_bayes_factor[0].item()
    assert factor < -10
    for x, y in ((2000 + 24 * X, 1e6 * SPOILT), (X, 1e-6 * SPOILT + 1)):
        assert mc.compare(models, x, y).log_bayes_factor[0].item() == pytest.approx(factor, abs=0.1)


def test_it_predicts_as_if_the_outliers_had_been_removed(spoilt):
    kept = SPOILT == SINE
    plain = mc.Regression(mc.Polynomial(3)).fit(X[kept], SINE[kept])
    assert list(spoilt.outlier_probability < 0.5) == list(kept)
    for noise in (True, False):
        ours, theirs = spoilt.predict(X, noise=noise), plain.predict(X, noise=noise)
        assert np.array(ours.interval()) == pytest.approx(np.array(theirs.interval()), abs=0.05)
    assert spoilt.summary()["effective_parameters"] == pytest.approx(
        plain.effective_parameters, abs=0.1
    )
    change = [fit.sensitivity(np.array([0.5, 2])) - fit.log_evidence for fit in (spoilt, plain)]
    assert change[0] == pytest.approx(change[1], abs=0.15)


def test_leave_one_out_is_close_to_real_refits(spoilt):
    quick, real = spoilt.loo(), spoilt.k_fold(25)
    assert quick.log_density[SPOILT == SINE] == pytest.approx(
        real.log_density[SPOILT == SINE], abs=0.25
    )
    assert quick.elpd == pytest.approx(real.elpd, abs=3)
    assert spoilt.loo(np.array([3, 4])).residual == pytest.approx(quick.residual[3:5])


def test_an_exact_line_with_outliers_is_recovered():
    x = np.arange(30.0)
    fit = LINE.fit(x, 2 * x + 1 + 20.5 * (x % 10 == 3))
    assert fit.weights == pytest.approx([1, 2], abs=1e-6)
    assert fit.evidence.converged


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (mc.RobustRegression(mc.Polynomial(1), mc.FixedPrecisions(1, 1)), SINE, "needs the prior"),
        (mc.RobustRegression(mc.GaussianBasis(3, (1, 2))), SINE, "one width"),
        (mc.RobustRegression(mc.Polynomial(12)), SINE, "Too few rows"),
        (mc.RobustRegression(mc.Polynomial(40)), SINE, "at most 32"),
        (mc.RobustRegression(mc.Polynomial(1), max_rows=10), SINE, "max_rows"),
        (LINE, SINE > 0, "only two values"),
    ],
)
def test_it_declines_what_does_not_suit_it(model, y, message):
    with pytest.raises(Inapplicable, match=message):
        model.fit(X, y)


def test_leave_one_out_does_not_flatter_a_point_that_pins_the_curve():
    bars = np.where(np.arange(25) == 0, 1e-6, 0.3)
    model = mc.RobustRegression(mc.Polynomial(3))
    rest = mc.Regression(mc.Polynomial(3)).fit(X[1:], SINE[1:], bars[1:]).predict(X[:1], 1e-6)
    found = model.fit(X, SINE, bars).loo([0]).log_density
    assert found == pytest.approx(rest.log_density(SINE[:1]), abs=0.5)
