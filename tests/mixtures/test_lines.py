import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixtures import oracles
from scipy import stats

import modelcomp as mc
from modelcomp.data import table_path
from modelcomp.mixtures import sampler

STARS = pd.read_csv(table_path("starsCYG")).to_numpy()
GIANTS = [10, 19, 29, 33]
FEW = np.random.default_rng(1).normal(size=(10, 2)) @ [[1, 0.6], [0, 0.45]]
MODELS = [mc.NoLine(), mc.Line(), mc.Line(outliers=True), mc.Line(count=2)]


def on_a_line(count, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, count)
    return np.column_stack([x, 1 + 2 * x]) + rng.normal(0, noise, (count, 2))


def turned(points, angle):
    return points @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


@pytest.fixture(scope="module")
def stars():
    return mc.Line(outliers=True).fit(*STARS.T)


def test_the_line_is_homogeneous_least_squares():
    normal = np.linalg.svd(STARS - STARS.mean(axis=0))[2][1]
    expected = np.append(normal, -normal @ STARS.mean(axis=0)) * np.sign(normal[1])
    assert mc.Line().fit(*STARS.T).line.coefficients == pytest.approx(tuple(expected), abs=1e-12)


@pytest.mark.parametrize("points", [FEW, FEW[:4], STARS])
def test_quadrature_matches_a_dense_grid(points):
    exact, angles, shares = oracles.one_line_posterior(points)
    fit = mc.Line().fit(points)
    assert (fit.evidence.method, fit.evidence.error < 0.05) == ("quadrature", True)
    assert fit.log_evidence == pytest.approx(exact, abs=3e-3)
    spread = np.mean(np.sin(fit.posterior.angle_to(fit.line)) ** 2)
    assert spread == pytest.approx(shares @ np.sin(angles) ** 2, rel=0.04)
    assert mc.NoLine().fit(points).log_evidence == pytest.approx(
        oracles.no_line_evidence(points), abs=1e-3
    )


def test_two_lines_match_enumeration_within_their_stated_error():
    found = [mc.Line(count=2, seed=seed).fit(FEW).evidence for seed in range(20)]
    oracles.check_calibration(found, oracles.two_lines_evidence(FEW), slack=0.01)


def test_outliers_match_enumeration_within_their_stated_error():
    points = np.vstack([FEW[:9], [-1, 1.5]])
    found = [mc.Line(outliers=True, seed=seed).fit(points).evidence for seed in range(20)]
    oracles.check_calibration(found, oracles.line_with_outliers_evidence(points), slack=0.02)


@pytest.mark.parametrize("scatter", [False, True])
def test_error_bars_match_a_dense_normal_density(scatter):
    rng = np.random.default_rng(2)
    points, (sx, sy), rho = FEW[:6], rng.uniform(0.3, 0.8, (2, 6)), rng.uniform(-0.7, 0.7, 6)
    unit = np.sqrt(points.var(axis=0) + np.mean([sx**2, sy**2], axis=1))
    frame, size = oracles.standardised(points / unit)
    to_frame = np.linalg.lstsq(points - points.mean(axis=0), frame - frame.mean(axis=0))[0]
    bars = to_frame.T @ np.array([[sx**2, sx * sy * rho], [sx * sy * rho, sy**2]]).T @ to_frame
    fixed = np.kron(np.ones((6, 6)), 4 * np.eye(2)) + np.einsum(
        "nm,nij->nimj", np.eye(6), bars
    ).reshape(12, 12)
    angles = np.arange(32) * np.pi / 32
    along = np.array(
        [np.kron(np.eye(6), np.outer(u, u)) for u in np.c_[np.cos(angles), np.sin(angles)]]
    )
    densities = []
    for noise in oracles.half_cauchy_nodes(0.25, 16) if scatter else [0]:
        covariance = (
            fixed
            + np.multiply.outer(oracles.half_cauchy_nodes(1, 24) ** 2, along)
            + noise**2 * np.eye(12)
        )
        misfit = np.linalg.solve(covariance, frame.ravel()) @ frame.ravel()
        densities.append(np.exp(-misfit / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance)))
    exact = np.log(np.mean(densities)) - 6 * np.log(size**2 * unit.prod())
    fit = mc.Line(scatter=scatter).fit(*points.T, sx, sy, rho)
    assert fit.log_evidence == pytest.approx(exact, abs=5e-3)
    assert sampler.sample(
        fit._mixture, rng, 2, 1
    ).log_value + fit._mixture.plane.log_jacobian == pytest.approx(exact, abs=0.1)


def test_pearson_york(reference_data):
    table = pd.read_csv(reference_data / "regression" / "pearson_york.csv")
    fit = mc.Line().fit(table.x, table.y, sigma_x=table.wx**-0.5, sigma_y=table.wy**-0.5)
    assert (fit.intercept, fit.slope) == pytest.approx((5.47991022, -0.48053341), abs=1e-8)
    assert fit.estimate("mode").slope == pytest.approx(fit.slope, abs=0.01)
    plain = mc.Line().fit(table.x, table.y)
    assert (plain.intercept, plain.slope) == pytest.approx((5.78404, -0.54556), abs=1e-5)


def test_bars_in_y_alone_give_weighted_least_squares():
    (x, y), sigma = on_a_line(200).T, np.linspace(0.3, 1.5, 200)
    expected, covariance = np.polyfit(x, y, 1, w=1 / sigma, cov="unscaled")
    fit = mc.Line().fit(x, y, sigma_y=sigma)
    assert (fit.slope, fit.intercept) == pytest.approx(tuple(expected), rel=1e-9)
    drawn = np.cov(fit.posterior.slope, fit.posterior.intercept)
    assert drawn == pytest.approx(covariance, rel=0.06)


@given(st.floats(-4, 4), st.floats(-8, 8), st.floats(-1e3, 1e3))
def test_moving_turning_and_scaling_the_data_does_the_same_to_the_answer(angle, power, shift):
    scale = 10.0**power
    old, new = mc.Line().fit(FEW), mc.Line().fit((turned(FEW, angle) + shift) * scale)
    assert new.log_evidence + 20 * np.log(scale) == pytest.approx(old.log_evidence, abs=1e-6)
    for before, after in ((old.line, new.line), (old.estimate("median"), new.estimate("median"))):
        assert np.sin(after.angle - before.angle - angle) == pytest.approx(0, abs=2e-3)
    assert abs(new.line.distance(*new.data.values.T)) / scale == pytest.approx(
        abs(old.line.distance(*FEW.T)), abs=1e-8
    )


def test_turning_the_stars_turns_the_robust_line(stars):
    other = mc.Line(outliers=True).fit(turned(STARS, 2.0))
    assert np.sin(other.line.angle - stars.line.angle - 2.0) == pytest.approx(0, abs=3e-3)
    assert other.log_evidence == pytest.approx(stars.log_evidence, abs=0.1)


def test_with_error_bars_or_by_spread_each_axis_may_have_its_own_unit():
    x, y = FEW.T
    old = mc.compare(MODELS[:3], x, y, sigma_x=0.2, sigma_y=0.4).log_bayes_factor
    new = mc.compare(MODELS[:3], 2000 + x, 1e6 * y, sigma_x=0.2, sigma_y=4e5).log_bayes_factor
    assert new.values == pytest.approx(old.values, abs=0.02)
    slope = mc.Line(units="spread").fit(x, 1e6 * y).slope
    assert slope == pytest.approx(1e6 * y.std() / x.std())


def test_a_vertical_line_and_its_circular_estimates():
    y = np.linspace(0, 10, 40)
    exact = mc.Line().fit(np.full(40, 3.0), y)
    assert (exact.slope, repr(exact.line)) == (np.inf, "x = 3")
    x = np.random.default_rng(0).normal(0, 0.5, 40)
    fit = mc.Line().fit(3 + (x + x[::-1]) / 2, y)
    assert 0.4 < (fit.posterior.angle > 0).mean() < 0.6
    for name in ("mode", "mean", "median"):
        line = fit.estimate(name)
        assert abs(np.cos(line.angle)) < 0.005
        assert abs(line.distance(3 + x.mean(), 5)) < 0.02
    low, high = np.abs(fit.posterior.angle_interval())
    assert (low - np.pi / 2) * (high - np.pi / 2) < 0


def test_a_users_loss_is_minimised(stars):
    def pinball(line, truth):
        error = (truth.slope - line.slope) * np.where(truth.slope > line.slope, 9, -1)
        return error + (truth.distance(4.4, 5) - line.distance(4.4, 5)) ** 2

    assert stars.estimate(pinball).slope == pytest.approx(
        np.quantile(stars.posterior.slope, 0.9), rel=0.01
    )
    with pytest.raises(mc.InputError, match="one number for each draw"):
        stars.estimate(lambda line, truth: 1.0)
    with pytest.raises(mc.InputError, match="Did you mean 'median'"):
        stars.estimate("medain")


def test_the_posterior_density_sums_to_one(stars):
    angles, offsets, density = stars.posterior.density()
    assert np.trapezoid(np.trapezoid(density, offsets), angles) == pytest.approx(1, abs=0.005)


def test_the_giants_are_outliers_and_the_line_rises(stars):
    assert np.polyfit(*STARS.T, 1)[0] == pytest.approx(-0.41, abs=0.005)
    assert stars.slope > 2
    assert (stars.outlier_probability[GIANTS] > 0.99).all()
    assert (stars.outlier_probability > 0.5).sum() <= 6
    assert stars.outlier_log_bayes_factor > 20
    assert mc.Line().fit(STARS).outlier_log_bayes_factor == pytest.approx(
        stars.outlier_log_bayes_factor
    )
    assert "x and y share a unit" in repr(stars)


@pytest.mark.parametrize(
    ("centre", "size"), [((30, -20), 1), ((60, 100), 3), ((1e4, -1e4), 1), ((-999, -999), 0)]
)
def test_a_far_clump_of_three_tenths_is_set_aside(centre, size):
    clump = np.random.default_rng(0).normal(centre, size, (30, 2))
    fit = mc.Line(outliers=True).fit(np.vstack([on_a_line(70), clump]))
    assert fit.slope == pytest.approx(2, abs=0.1)
    assert list(fit.outlier_probability > 0.5) == [False] * 70 + [True] * 30


@pytest.mark.parametrize(
    ("points", "winner"),
    [
        (np.random.default_rng(0).normal(size=(60, 2)), "no line"),
        (on_a_line(400, 1.0), "one line"),
        (np.repeat(on_a_line(20), 2, axis=0), "one line"),
        (on_a_line(100, 1.0).round(), "one line"),
        (
            np.c_[
                np.repeat([1.0, 2, 3], 20),
                np.random.default_rng(0).normal(np.repeat([1, 2, 3], 20), 0.4),
            ],
            "one line",
        ),
        (np.c_[np.arange(20.0), 3 * np.arange(20.0)], "one line"),
        (
            np.vstack([on_a_line(50), np.random.default_rng(1).uniform(0, 20, (25, 2))]),
            "one line with outliers",
        ),
        (np.vstack([on_a_line(40), turned(on_a_line(30, seed=1), 1.0)]), "2 lines"),
        (np.vstack([on_a_line(40), on_a_line(40, seed=1) + np.array([4, 0])]), "2 lines"),
    ],
)
def test_the_evidence_picks_the_model_that_made_the_data(points, winner):
    assert mc.compare(MODELS, *points.T).log_evidence.idxmax().item() == winner


def test_several_lines_are_told_apart_heaviest_first():
    fit = mc.Line(count=2).fit(
        np.vstack([on_a_line(25, 0.1) * [1, -1] + [0, 20], on_a_line(50, 0.1, 1)])
    )
    assert [line.slope for line in fit.lines] == pytest.approx([2, -2], abs=0.08)
    assert max(posterior.slope.std() for posterior in fit.posteriors) < 0.05
    assert fit.membership.sum(axis=0) == pytest.approx([50, 25], abs=2)


@pytest.mark.parametrize("bars", [{}, {"sigma_x": 0.3, "sigma_y": 0.6, "correlation": -0.5}])
def test_samples_resemble_the_data(bars):
    rng = np.random.default_rng(0)
    noise = [[0.09, -0.09], [-0.09, 0.36]] if bars else 0.2 * np.eye(2)
    points = rng.multivariate_normal([5, -3], np.outer([1, 2], [1, 2]) + noise, 600)
    for model in MODELS[1:]:
        drawn = model.fit(*points.T, **bars).sample(2000, rng)
        for direction in ([1, 2], [2, -1]):
            assert stats.ks_2samp(drawn @ direction, points @ direction).statistic < 0.07
    assert mc.NoLine().fit(*points.T, **bars).sample(4000, rng).mean(axis=0) == pytest.approx(
        [5, -3], abs=0.25
    )


def test_a_density_of_points_is_not_ranked_against_a_regression():
    with pytest.raises(mc.InputError, match=r"density of \(x, y\), another of \(y \| x\)"):
        mc.compare([mc.Line(), mc.Regression(mc.Polynomial(1))], *FEW.T)


def test_incomplete_rows_are_dropped_and_arrays_are_frozen():
    fit = mc.Line(outliers=True).fit([np.nan, *FEW[:, 0]], [1, *FEW[:, 1]])
    assert (list(fit.data.rows), "1 dropped" in repr(fit)) == (list(range(1, 11)), True)
    assert not any(
        a.flags.writeable for a in (fit.membership, fit.outlier_probability, fit.posterior.angle)
    )


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, ([1, 1, 1], [2, 2, 2]), "3 points coincide"),
        ({}, ([1], [2]), "At least 2 complete rows"),
        ({}, ([1, 2], [1, 2, 3]), "x has 2 rows, but y has 3"),
        ({}, (np.eye(3),), "needs two columns"),
        ({}, ([1, 2], [1, np.inf]), "infinite in row 1"),
        ({}, (*FEW.T, -1, 1), "negative in row 0"),
        ({}, (*FEW.T, 0, 0), "Both error bars are zero"),
        ({}, (*FEW.T, 1, 1, 1), "between −1 and 1"),
        ({}, (*FEW.T, None, 1, 0.5), "needs both"),
        ({}, (*FEW.T, [1, 2]), "sigma_x has shape"),
        ({"units": "spread"}, ([1, 1], [1, 2]), "x does not vary"),
        ({"count": 3}, (FEW[:5],), "takes 6 points"),
        ({"count": 6}, (FEW,), "from 1 to 5"),
        ({"outliers": "no"}, (FEW,), "true or false"),
        ({"effort": 0}, (FEW,), "above zero"),
        ({"units": "metres"}, (FEW,), "Unknown units"),
    ],
)
def test_bad_input_names_its_cause(settings, data, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Line(**settings).fit(*data)


def test_three_points_on_a_thin_line_converge():
    for seed in range(3):
        points = np.random.default_rng(seed).normal(size=(3, 2)) * [1, 0.02]
        assert mc.Line().fit(points).evidence.converged
