"""What particular shape models promise, beyond the contract."""

import numpy as np
import pytest
import shape_oracles as oracles
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import modelcomp as mc
from modelcomp import InputError, shapes
from modelcomp.data import animals

ANIMALS = animals()
COVARIANCE_MODELS = [
    shapes.Isotropic(),
    shapes.Full(),
    shapes.Stationary(),
    shapes.Matern(),
    shapes.LowRank(2),
    shapes.LowRank(96),
    shapes.HeavyTailed(),
    shapes.Shrunk(False),
    shapes.Shrunk(),
]


@pytest.mark.parametrize(
    ("model", "oracle"),
    [
        (shapes.HeavyTailed(), oracles.heavy_tailed),
        (shapes.Shrunk(False), lambda w: oracles.shrunk(w, False)),
        (shapes.Shrunk(True), lambda w: oracles.shrunk(w, True)),
        (shapes.LowRank(1), lambda w: oracles.low_rank(w, 1, 20_000)),
        (shapes.LowRank(3), lambda w: oracles.low_rank(w, 3, 20_000)),
    ],
    ids=["heavy_tailed", "shrunk", "shrunk with a mean", "rank 1", "rank 3"],
)
def test_laplace_is_within_its_stated_error_of_importance_sampling(model, oracle):
    points = animals(8).points[::14]
    evidence = model.fit(points).evidence
    assert evidence.method == "laplace" and evidence.converged
    assert evidence.log_value == pytest.approx(
        oracle(points @ oracles.transform(8).T), abs=evidence.error
    )


def simulate(truth, rng, count=120, size=32):
    k, noise = oracles.frequencies(size), oracles.normal(rng, count, size - 2)
    free = size / k**4.0 * np.exp(1.5 * rng.standard_normal(size - 2))

    def regression(family, terms):
        columns = oracles.transform(size) @ oracles.design(family, terms, size)
        return 0.05 * oracles.normal(rng, count, columns.shape[1]) @ columns.T + 0.01 * noise

    match truth.rstrip(")").split("("):
        case ["isotropic"]:
            return 0.1 * noise
        case ["stationary"]:
            return noise * free**0.5
        case ["heavy_tailed"]:
            return noise * (free / rng.gamma(2, 0.5, (count, 1))) ** 0.5
        case ["matern", smoothness]:
            power = oracles.matern_power(size, float(smoothness), 0.5)
            return noise * (power / power.max()) ** 0.5
        case ["fourier_decay", terms]:
            return noise * ((abs(k) <= int(terms)) / abs(k) ** 3.0 + 1e-5) ** 0.5
        case ["low_rank", rank]:
            factors = oracles.normal(rng, int(rank), size - 2)
            return 0.1 * (1 + oracles.normal(rng, count, int(rank))) @ factors + 0.02 * noise
        case ["shrunk"]:
            root = oracles.normal(rng, size + 20, size - 2)
            return noise @ np.linalg.inv(np.linalg.qr(root).R).T * (20 * free) ** 0.5
        case [family, terms]:
            return regression(family, int(terms))


RIVALS = [
    *(shapes.Isotropic(), shapes.Stationary(), shapes.HeavyTailed(), shapes.Shrunk(False)),
    *(shapes.Full(), shapes.Matern(0.5), shapes.Matern(1.5), shapes.DecayingFourier(8)),
    *map(shapes.LowRank, (2, 3, 4)),
    *map(shapes.FourierBasis, (3, 4, 5)),
    *map(shapes.Polynomial, (5, 6, 7)),
    *map(shapes.GaussianBasis, (8, 10)),
    *map(shapes.SigmoidBasis, (8, 10)),
]


@pytest.mark.parametrize(
    "truth",
    [
        *("isotropic", "stationary", "heavy_tailed", "shrunk", "matern(1.5)", "fourier_decay(8)"),
        *("low_rank(3)", "fourier(4)", "polynomial(6)", "gaussian(10)", "sigmoid(8)"),
    ],
)
def test_the_generating_model_is_recovered(truth):
    points = oracles.outlines(simulate(truth, np.random.default_rng(1)))
    results = mc.compare(RIVALS, points)
    assert results.log_bayes_factor.idxmax().item() == truth


def test_rich_models_win_as_outlines_grow_more_numerous_and_more_alike():
    rng = np.random.default_rng(0)
    spread = oracles.matern_power(32, 1.5, 0.5) ** 0.5
    shared, own = oracles.normal(rng, 30) * spread, oracles.normal(rng, 200, 30) * spread

    def lead(count, likeness):
        points = oracles.outlines(likeness**0.5 * shared + (1 - likeness) ** 0.5 * own[:count])
        return shapes.Shrunk().fit(points).log_evidence - shapes.Matern().fit(points).log_evidence

    assert lead(10, 0.1) < 0 < lead(200, 0.1)
    assert lead(10, 0.1) < 0 < lead(10, 0.9)


@pytest.mark.parametrize("rows", [np.arange(175), np.arange(20), np.arange(40) % 20, [0, 1]])
def test_every_covariance_model_has_a_finite_evidence(rows):
    results = mc.compare(COVARIANCE_MODELS, ANIMALS.points[rows])
    assert np.isfinite(results.log_evidence).all()
    assert results.evidence_converged.all()


def test_exact_ellipses_and_circles_have_finite_evidences():
    circle = oracles.circle(32)
    for flattening in (np.zeros((8, 1)), np.linspace(0, 0.5, 8)[:, None]):
        results = mc.compare(COVARIANCE_MODELS, circle + flattening * circle.conj())
        assert np.isfinite(results.log_evidence).all()


def test_maximum_likelihood_gives_the_sample_covariance_and_no_evidence():
    points = animals(16).points[:40]
    w = points @ oracles.transform(16).T
    covariance = w.T @ w.conj() / 40
    isotropic, full = shapes.Isotropic(True).fit(points), shapes.Full(True).fit(points)
    assert isotropic.evidence is None and full.evidence is None
    assert full.log_density(points).sum() == pytest.approx(oracles.log_gaussian(w, covariance))
    round_one = np.eye(14) * covariance.trace().real / 14
    assert isotropic.log_density(points).sum() == pytest.approx(oracles.log_gaussian(w, round_one))


def test_a_singular_covariance_completes_its_own_outlines_but_has_no_density():
    fit, z = shapes.Full(True).fit(ANIMALS[:20]), ANIMALS.points[3].copy()
    z[30:43] = np.nan
    assert_allclose(fit.complete(2j * z + 1).mean, 2j * ANIMALS.points[3] + 1, atol=1e-5)
    with pytest.raises(mc.InputError, match="no density"):
        fit.log_density(ANIMALS.points[0])


def test_interpolation_is_the_straight_line_and_the_periodic_spline():
    z, index = ANIMALS.points[0].copy(), np.arange(128)
    z[[*range(10, 23), 60, 126, 127]] = np.nan
    seen = np.flatnonzero(~np.isnan(z))
    linear, spline = (shapes.Interpolation(k).fit(ANIMALS[:2]) for k in ("linear", "spline"))
    assert_allclose(linear.complete(z).mean, np.interp(index, seen, z[seen], period=128))
    curve = CubicSpline([*seen, 128], [*z[seen], z[0]], bc_type="periodic")
    assert_allclose(spline.complete(z).mean, curve(index), atol=1e-9)
    assert np.isnan(linear.log_evidence) and np.isnan(linear.complete(z).std[60])


def test_heavy_tails_give_smooth_outlines_tight_regions():
    rng = np.random.default_rng(0)
    spread = np.sqrt(128 / oracles.frequencies(128) ** 4.0)
    pair = oracles.outlines(np.outer([0.1, 1], oracles.normal(rng, 126) * spread))
    pair[:, :13] = np.nan
    heavy, plain = (m.fit(ANIMALS[::2]) for m in (shapes.HeavyTailed(), shapes.Stationary()))
    (smooth, jagged), (same, other) = ([f.complete(z).std[6] for z in pair] for f in (heavy, plain))
    assert jagged / smooth > 3
    assert other / same == pytest.approx(1, abs=0.1)


def test_fits_can_be_compared_but_not_across_data():
    fits = [model.fit(ANIMALS[:10]) for model in COVARIANCE_MODELS[:3]]
    assert list(mc.compare(fits).model.values) == ["isotropic", "full", "stationary"]
    with pytest.raises(mc.InputError, match="different data"):
        mc.compare([fits[0], shapes.Full().fit(ANIMALS[:11])])


FIT = shapes.Stationary().fit(ANIMALS[:5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: shapes.Stationary().fit(np.ones((5, 128, 2))), "complex array"),
        (lambda: shapes.Stationary().fit(np.ones((5, 128), complex)), "'0' does not go once round"),
        (lambda: shapes.Stationary().fit(ANIMALS.points[:3] * [[1], [np.nan], [1]]), "'1' has a"),
        (lambda: shapes.Stationary().fit(ANIMALS.points[:, :4]), "number of points"),
        (lambda: shapes.Stationary().fit([ANIMALS.points[0], ANIMALS.points[1, 1:]]), "equally"),
        (lambda: FIT.complete(ANIMALS.points[0, ::2]), "128 points, not 64"),
        (lambda: FIT.complete(np.full(128, np.nan, complex)), "visible points"),
        (lambda: FIT.complete(ANIMALS.points[:2]), "one outline"),
        (lambda: FIT.sample(0), "count"),
        (lambda: shapes.Interpolation("cubic"), "Choose from: linear, spline"),
        (lambda: shapes.LowRank(0), "rank"),
        (lambda: shapes.FourierBasis(2.5), "whole number"),
        (lambda: shapes.Matern(-1), "above zero"),
        (lambda: shapes.Full("no"), "true or false"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(mc.InputError, match=message):
        call()


def test_an_outline_with_nothing_hidden_comes_back_as_it_is():
    completion = FIT.complete(ANIMALS.points[9])
    assert np.array_equal(completion.sample(2, 0), [ANIMALS.points[9]] * 2)
    assert not completion.std.any()


def test_slips_in_a_users_model_are_named():
    class Forgetful(shapes.ShapeModel):
        def learn(self, points):
            pass

    class Sideways(shapes.AngleRegression):
        def design(self, turns):
            return np.ones((self.terms, len(turns)))

    points = np.exp(2j * np.pi * np.arange(16) / 16) + np.eye(3, 16) / 10
    assert (Forgetful().name, Sideways(3).name) == ("forgetful", "sideways(3)")
    with pytest.raises(InputError, match="must return a ShapeFit"):
        Forgetful().fit(points)
    with pytest.raises(InputError, match=r"shape \(16, columns\)"):
        Sideways(3).fit(points)
