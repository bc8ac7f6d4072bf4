import numpy as np
import pytest
import regression_oracles as oracle
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import modelcomp as mc

X, Y = oracle.sine()
BASES = [
    mc.Polynomial(1),
    mc.Polynomial(5),
    mc.GaussianBasis(6),
    mc.SigmoidBasis(4, width=0.5),
    mc.FourierBasis(2, period=1.3),
    mc.Linear(),
]


def evidence(basis, x, y, prior=None, **options):
    return mc.Regression(basis, prior or mc.Hierarchical()).fit(x, y, **options).log_evidence


def test_the_sine_cubic_at_and_without_given_precisions():
    cubic = mc.Polynomial(3, raw=True)
    assert evidence(cubic, X, Y, mc.FixedPrecisions(2.39403e-3, 14.2337)) == pytest.approx(
        -18.5456, abs=1e-4
    )
    fit = mc.Regression(cubic, mc.EmpiricalBayes()).fit(X, Y)
    assert fit.log_evidence == pytest.approx(-18.5456, abs=1e-4)
    assert fit.evidence.method == "maximised"


@pytest.mark.parametrize("seed", range(1, 9))
def test_empirical_bayes_reaches_the_highest_of_many_local_searches(seed):
    x, y = oracle.sine(seed)
    design = np.vander(x, 4, increasing=True)
    powers, vectors = np.linalg.eigh(design @ design.T)

    def loss(point):
        variance = np.maximum(powers, 0) * np.exp(point[0]) + np.exp(point[1])
        return np.sum(np.log(2 * np.pi * variance) + (vectors.T @ y) ** 2 / variance) / 2

    best = min(optimize.minimize(loss, [start, -2]).fun for start in (-4, 0, 4, 8))
    found = evidence(mc.Polynomial(3, raw=True), x, y, mc.EmpiricalBayes())
    assert found == pytest.approx(-best, abs=1e-6)


@pytest.mark.parametrize("basis", BASES, ids=lambda basis: basis.name)
@pytest.mark.parametrize("sigma", [None, 0.2 + 0.3 * X], ids=["unknown noise", "error bars"])
def test_evidence_matches_the_dense_formula(basis, sigma):
    design = basis.design(X)
    fixed = oracle.normal_evidence(design, Y, 0.7, 9.0, 1.0 if sigma is None else sigma)
    assert evidence(basis, X, Y, mc.FixedPrecisions(0.7, 9.0), sigma=sigma) == pytest.approx(fixed)
    default = oracle.over_ratio(oracle.hierarchical_kernel(design[:, 1:], sigma), Y, sigma)
    assert evidence(basis, X, Y, sigma=sigma) == pytest.approx(default, abs=1e-4)


def test_terms_of_a_sum_share_the_prior_variance_equally():
    terms = mc.Polynomial(2), mc.FourierBasis(2, period=0.4)
    kernel = sum(oracle.hierarchical_kernel(term.design(X)[:, 1:]) for term in terms) / 2
    assert evidence(terms[0] + terms[1], X, Y) == pytest.approx(oracle.over_ratio(kernel, Y))


def test_normal_gamma_is_a_multivariate_t():
    design, mean = np.vander(X, 3, increasing=True), np.array([0.5, -1, 2])
    precision = np.array([[2, 0.3, 0], [0.3, 1, 0.1], [0, 0.1, 0.5]])
    shape = (np.eye(25) + design @ np.linalg.inv(precision) @ design.T) * 1.5 / 4
    found = evidence(mc.Polynomial(2, raw=True), X, Y, mc.NormalGamma(mean, precision, 4, 1.5))
    assert found == pytest.approx(stats.multivariate_t(design @ mean, shape, df=8).logpdf(Y))


@pytest.mark.parametrize(("start", "stop", "degree"), [(0, 1, 14), (2000, 2024, 3), (-9, -3, 10)])
def test_ill_conditioned_powers_match_fifty_digits(start, stop, degree):
    x = np.linspace(start, stop, 25)
    found = evidence(mc.Polynomial(degree, raw=True), x, Y, mc.FixedPrecisions(1e-6, 11.0))
    assert found == pytest.approx(oracle.precise_normal_evidence(x, Y, degree, 1e-6, 11), rel=1e-8)


def test_nearly_collinear_bumps_match_fifty_digits():
    found = evidence(mc.GaussianBasis(12, width=5), X, Y)
    assert found == pytest.approx(oracle.precise_bump_evidence(X, Y, 12, 5), rel=1e-8)


@pytest.mark.parametrize(
    ("rows", "predictors", "r_squared", "expected"),
    [
        (20_000, 1, 0.997, 58077.5388),
        (5, 1, 0, -1.175082),
        (30, 3, 0.6, 6.936361),
        (10**6, 20, 0.5, 346448.110),
    ],
)
def test_zellner_siow_matches_bayesfactor(rows, predictors, r_squared, expected):
    """The expected values are from R's BayesFactor. Cosines make exactly orthogonal columns."""
    waves = np.cos(np.outer((np.arange(rows) + 0.5) * np.pi / rows, np.arange(1, predictors + 2)))
    x, y = waves[:, :-1], np.sqrt(r_squared) * waves[:, 0] + np.sqrt(1 - r_squared) * waves[:, -1]
    models = [
        mc.Regression(basis, mc.ZellnerSiow(1.0)) for basis in (mc.Polynomial(0), mc.Linear())
    ]
    null, full = mc.compare(models, x, y).log_evidence.values
    assert full - null == pytest.approx(expected, rel=2e-9, abs=1e-6)


def test_radiata_pine(reference_data):
    _, y, *inputs = np.loadtxt(reference_data / "regression" / "radiata_pine.dat").T
    model = mc.Regression(mc.Linear(), mc.NormalGamma([3000, 185], [0.06, 6], 3, 180_000))
    fits = [model.fit(x - x.mean(), y) for x in inputs]
    results = mc.compare(fits)
    assert results.log_evidence.values == pytest.approx([-310.128286, -301.704602], abs=1e-6)
    assert np.exp(-results.log_bayes_factor[0].item()) == pytest.approx(4553.65, abs=0.01)


@pytest.mark.parametrize(
    ("first", "intercept", "slope"), [(4, (34, 18), (2.24, 0.11)), (0, (213, 14), (1.08, 0.08))]
)
def test_hogg_weighted_fits(reference_data, first, intercept, slope):
    table = np.loadtxt(reference_data / "regression" / "hogg2010_table1.dat", delimiter="&")[first:]
    model = mc.Regression(mc.Linear(), mc.FixedPrecisions(1e-12, 1))
    fit = model.fit(table[:, 1], table[:, 2], sigma=table[:, 3])
    found = np.array([fit.weights, np.sqrt(np.diag(fit.weight_covariance))])
    assert found[:, 0] == pytest.approx(intercept, abs=0.5)
    assert found[:, 1] == pytest.approx(slope, abs=0.005)


@given(
    st.floats(-6, 6), st.floats(-1e4, 1e4), st.floats(-6, 6), st.floats(-1e4, 1e4), st.booleans()
)
def test_bayes_factors_do_not_depend_on_units(log_x, shift_x, log_y, shift_y, error_bars):
    bases = [mc.Polynomial(0), mc.Polynomial(3, raw=True), mc.GaussianBasis(5), mc.SigmoidBasis(5)]
    models = [mc.Regression(basis) for basis in (*bases, mc.FourierBasis(1), mc.Linear())]
    sigma = 0.2 + 0.2 * X
    before = mc.compare(models, X, Y, sigma=sigma if error_bars else None)
    x, y = (X + shift_x) * 10**log_x, -(Y + shift_y) * 10**log_y
    after = mc.compare(models, x, y, sigma=sigma * 10**log_y if error_bars else None)
    assert after.log_bayes_factor.values == pytest.approx(before.log_bayes_factor.values, abs=1e-6)


def test_widths_are_averaged_over():
    each = [evidence(mc.GaussianBasis(5, width=width), X, Y) for width in (0.5, 1, 2)]
    found = evidence(mc.GaussianBasis(5, width=(0.5, 1, 2)), X, Y)
    assert found == pytest.approx(special.logsumexp(each) - np.log(3))


@pytest.mark.parametrize(("rows", "amplitude"), [(40, 1.5), (120, 0.9), (120, 0.0)])
def test_a_searched_period_pays_for_the_search(rows, amplitude):
    rng = np.random.default_rng(1)
    x = np.sort(rng.uniform(0, 1, rows))
    y = amplitude * np.sin(2 * np.pi * x * rows / 7) + rng.standard_normal(rows)
    fit = mc.Regression(mc.FourierBasis(1)).fit(x, y)
    highest = np.ptp(x) / fit.summary()["shortest_period"]
    assert rows / 2 < highest < 10 * rows
    cycles = np.concatenate([np.geomspace(0.5, 5, 100), np.arange(5.1, highest, 0.1)])
    given = [mc.Regression(mc.FourierBasis(1, period=np.ptp(x) / count)) for count in cycles]
    each = mc.compare(given, x, y).log_evidence.values
    area = np.trapezoid(np.exp(each - each.max()), np.log(cycles))
    expected = each.max() + np.log(area / np.log(highest / 0.5))
    assert abs(fit.log_evidence - expected) < 0.02 + 2 * fit.evidence.error
    assert fit.evidence.error < 0.1
    if amplitude:
        assert fit.summary()["period"] == pytest.approx(7 / rows, rel=0.05)


@pytest.mark.parametrize("noise", [1, 1e-2, 1e-7])
@pytest.mark.parametrize("even", [False, True])
def test_each_searched_period_has_the_evidence_of_that_period_given(noise, even):
    rng = np.random.default_rng(6)
    x = np.arange(600.0) if even else rng.uniform(0, 600, 600)
    sigma = None if even else noise * rng.uniform(0.5, 2, 600)
    y = x / 200 + np.sin(x / 2) + noise * rng.standard_normal(600)
    basis = mc.GaussianBasis(2) + mc.FourierBasis(2) + mc.Linear()
    nodes = mc.Regression(basis).fit(x, y, sigma).solutions[::3]
    given = mc.compare([mc.Regression(node.basis) for node in nodes], x, y, sigma=sigma)
    found = [node.log_evidence for node in nodes]
    # With tiny error bars, a wrong period lies 1e12 nats below the right one.
    behind = max(found) - np.array(found)
    assert (np.abs(found - given.log_evidence.values) < 1e-4 + 1e-6 * behind).all()


@pytest.mark.parametrize("sigma", [False, True])
def test_long_tables_give_the_evidence_of_their_plain_design(sigma):
    """Smooth bases of one input are condensed piece by piece; a user's function never is."""
    rng = np.random.default_rng(2)
    x = rng.beta(0.5, 2, 30_000)
    y = np.sin(9 * x) + 0.01 * rng.standard_normal(len(x))
    bases = [mc.Polynomial(14), mc.GaussianBasis(12), mc.SigmoidBasis(9), mc.FourierBasis(5, 0.9)]
    bars, prior = rng.uniform(0.5, 2, len(x)) if sigma else None, mc.FixedPrecisions(0.1, 1e4)
    found = mc.compare([mc.Regression(basis, prior) for basis in bases], x, y, sigma=bars)
    plain = mc.Linear(constant=False)
    expected = [evidence(plain, basis.design(x), y, prior, sigma=bars) for basis in bases]
    assert found.log_evidence.values == pytest.approx(expected, rel=1e-9)


def test_outputs_multiply_and_inputs_cross():
    rng = np.random.default_rng(3)
    x = rng.uniform(size=(40, 2))
    y = np.column_stack([x[:, 0] * x[:, 1], x[:, 1]]) + 0.1 * rng.standard_normal((40, 2))
    basis = mc.GaussianBasis(3)
    assert basis.design(x).shape == (40, 10)
    kernel = oracle.hierarchical_kernel(basis.design(x)[:, 1:])
    expected = sum(oracle.over_ratio(kernel, column) for column in y.T)
    assert evidence(basis, x, y) == pytest.approx(expected, abs=1e-5)


def test_a_function_is_a_basis():
    def wave(x):
        return np.sin(2 * np.pi * x)

    fit = mc.Regression(wave).fit(X, Y)
    expected = oracle.over_ratio(oracle.hierarchical_kernel(wave(X)[:, None]), Y)
    assert (fit.model.name, fit.log_evidence) == ("wave", pytest.approx(expected, abs=1e-5))


@pytest.mark.parametrize("prior", [mc.Hierarchical(), mc.ZellnerSiow(1.0), mc.EmpiricalBayes()])
def test_rank_deficient_and_perfect_fits_stay_finite(prior):
    models = [mc.Regression(mc.Polynomial(degree), prior) for degree in range(5)]
    x, y = np.array([1, 1, 2, 2, 3, 3]), np.array([1.1, 0.9, 2.3, 1.8, 2.9, 3.4])
    table = mc.compare(models, x, y, loo=True)
    assert np.isfinite(table[["log_evidence", "elpd_loo"]].to_dataarray()).all()
    assert table.log_evidence[1] == pytest.approx(models[1].fit(x, y).log_evidence)
    exact = mc.compare(models, X, 3 - 2 * X, loo=True)
    assert np.isfinite(exact.log_evidence).all()
    assert exact.log_evidence.idxmax().item() == models[1].name


def test_one_point_needs_a_proper_prior():
    basis = mc.GaussianBasis(9, interval=(0, 1))
    expected = oracle.normal_evidence(basis.design([0.3]), np.array([0.8]), 2, 25)
    assert evidence(basis, [0.3], [0.8], mc.FixedPrecisions(2, 25)) == pytest.approx(expected)
    with pytest.raises(mc.InputError, match="proper prior"):
        evidence(basis, [0.3], [0.8])
