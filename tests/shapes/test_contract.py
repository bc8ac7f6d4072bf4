"""What every model in conf/family/shapes must do."""

from dataclasses import FrozenInstanceError, dataclass, replace
from functools import cache

import numpy as np
import pytest
import shape_oracles as oracles
from numpy.testing import assert_allclose
from scipy.stats import f, kstest

from modelcomp import shapes
from modelcomp.cli.jobs import build_models
from modelcomp.cli.plan import CONF, make_plan
from modelcomp.data import animals
from modelcomp.shapes.completion import Gaps

SIZE, COUNT = 24, 30
FAMILIES = sorted(file.stem for file in (CONF / "family" / "shapes").glob("*.yaml"))
JOBS = make_plan(["experiment=shapes", f"family={','.join(FAMILIES)}"]).jobs[0]
MODELS = [model for job in JOBS for model in build_models(job)]
OUTLINES = animals(SIZE).points[::7]
TRAIN, TEST = OUTLINES[:COUNT], OUTLINES[COUNT:]
GAPS = {"run": [22, 23, 0, 1], "two runs": [3, 4, 5, 12, 13], "one point": [7]}

ORACLES = {
    "isotropic": lambda w, model: oracles.isotropic(w),
    "full": lambda w, model: oracles.full(w),
    "stationary": lambda w, model: oracles.stationary(w),
    "matern": lambda w, model: oracles.matern(w, model.smoothness),
    "fourier_decay": lambda w, model: oracles.fourier_decay(w, model.terms),
} | dict.fromkeys(
    ("polynomial", "gaussian", "sigmoid", "fourier"),
    lambda w, model: oracles.regression(w, model.family, model.terms),
)


@cache
def fitted(model):
    return model.fit(TRAIN)


def each(models):
    return pytest.mark.parametrize("model", models, ids=[model.name for model in models])


def hide(outline, gap):
    return np.where(np.isin(np.arange(len(outline)), gap), np.nan, outline)


INTEGRATED = [m for m in MODELS if m.family in ORACLES and "maximum" not in m.name]
LAPLACE = [m for m in MODELS if m.family in ("heavy_tailed", "shrunk", "low_rank")]
GAUSSIAN = INTEGRATED + LAPLACE + [m for m in MODELS if "maximum" in m.name]
DENSITIES = [m for m in MODELS if m.family not in ("interpolation", "network")]


def test_the_default_sweep_has_every_family_and_sixty_models():
    assert sorted(job.family for job in make_plan([]).jobs[0]) == FAMILIES
    assert len({model.name for model in MODELS}) == len(MODELS) >= 60
    assert [model.family for model in MODELS] == [job.family for job in JOBS for _ in job.models]


@each(MODELS)
def test_models_and_fits_are_frozen(model):
    fit = fitted(model)
    assert model.name in repr(fit)
    assert fit.generative == (model in DENSITIES)
    with pytest.raises(FrozenInstanceError):
        fit.size = 1
    assert not any(fit.__dict__[name].flags.writeable for name in _array_fields(fit))


def _array_fields(fit):
    return [name for name in fit.__dataclass_fields__ if isinstance(getattr(fit, name), np.ndarray)]


@each(INTEGRATED)
def test_evidence_is_the_dense_integral(model):
    # Noise keeps the ratio of signal to noise in the range that dense algebra can reach.
    w = TRAIN[:6, ::2] @ oracles.transform(12).T
    w = w + 0.3 * oracles.normal(np.random.default_rng(0), *w.shape)
    evidence = model.fit(oracles.outlines(w)).evidence
    assert evidence.converged
    assert evidence.log_value == pytest.approx(ORACLES[model.family](w, model), abs=1e-4)


def check_chain_rule(model):
    before, after = model.fit(TRAIN[:-1]), model.fit(TRAIN)
    gain = after.log_evidence - before.log_evidence
    assert before.log_density(TRAIN[-1]) == pytest.approx(gain, abs=1e-3)


@each(INTEGRATED)
def test_evidence_is_the_product_of_predictive_densities(model):
    check_chain_rule(model)


@each(LAPLACE)
def test_approximate_evidence_grows_by_the_predictive_density(model):
    points = animals(12).points[:110]
    densities = [model.fit(points[:n]).log_density(points[n]) for n in range(100, 110)]
    gain = model.fit(points).log_evidence - model.fit(points[:100]).log_evidence
    assert np.mean(densities) == pytest.approx(gain / 10, abs=0.6)


@each(GAUSSIAN)
def test_completion_is_dense_kriging(model):
    fit = fitted(model)
    for gap in GAPS.values():
        z = hide(3 - 2j + (1 + 2j) * TEST[0], gap)
        mean, covariance = oracles.krige(z, fit.covariance, fit.mean)
        completion = fit.complete(z)
        assert_allclose(completion.mean[np.isnan(z)], mean, atol=1e-6)
        # The regions are in the proportions of the dense ones, and sized to this outline.
        ratio = completion.std[np.isnan(z)] / np.sqrt(covariance.diagonal().real)
        assert_allclose(ratio, ratio[0], rtol=1e-5)
        if fit.freedom == np.inf:
            scale = np.vdot(oracles.circle(SIZE), completion.mean) / SIZE
            assert ratio[0] == pytest.approx(abs(scale))


def check_frames(model):
    fit, z = fitted(model), hide(TEST[1], GAPS["run"])
    completion = fit.complete(z)
    assert np.array_equal(completion.mean[2:22], z[2:22])
    for shift, scale in ((50 - 7j, 1), (0, 1j), (3e-4, 1e-4 * (2 - 1j)), (-2e5j, 1e4)):
        moved = fit.complete(shift + scale * z)
        assert_allclose((moved.mean - shift) / scale, completion.mean, atol=1e-4)
        assert_allclose(moved.std / abs(scale), completion.std, rtol=1e-3)
    backwards = -np.arange(SIZE)
    assert_allclose(fit.complete(z[backwards]).mean[backwards], completion.mean, atol=1e-4)


@each(MODELS)
def test_completion_commutes_with_moving_turning_resizing_and_reversing(model):
    check_frames(model)


@each(MODELS)
def test_many_gaps_at_once_are_the_same_as_one_at_a_time(model):
    fit, first = fitted(model), np.array([0, 5, 5, 22])
    order = (first[:, None] + np.arange(SIZE)) % SIZE
    rolled = np.take_along_axis(2 + 3j * TEST[:4], order, axis=1)
    filling = fit.fill_gaps(Gaps(rolled[:, 4:], first, 4))
    for case, gap in enumerate(order[:, :4]):
        alone = fit.complete(hide(2 + 3j * TEST[case], gap))
        assert_allclose(filling.mean[case], alone.mean[gap], atol=1e-4)
        if filling.variance is not None:
            assert_allclose(filling.variance[case], alone.std[gap] ** 2, rtol=1e-3)


@each(GAUSSIAN)
def test_plausible_completions_have_the_stated_mean_and_spread(model):
    completion = fitted(model).complete(hide(5 * TEST[2], GAPS["two runs"]))
    errors = completion.sample(3000, 0) - completion.mean
    assert_allclose(np.sqrt((abs(errors) ** 2).mean(axis=0)), completion.std, rtol=0.06)
    assert np.all(abs(errors.mean(axis=0)) <= 0.07 * completion.std)


@each(GAUSSIAN)
def test_samples_have_the_stated_moments(model):
    fit = fitted(model)
    w = fit.sample(3000, 0) @ oracles.transform(SIZE).T
    covariance = np.diag(fit.covariance) if fit.covariance.ndim == 1 else fit.covariance
    white = np.linalg.solve(np.linalg.cholesky(covariance), (w - _mean(fit)).T).T
    if fit.freedom < np.inf:  # a Student vector may have no variance, but its direction has
        misfit = (abs(white) ** 2).mean(axis=1, keepdims=True)
        assert kstest(misfit[:, 0], f(2 * SIZE - 4, fit.freedom).cdf).pvalue > 1e-4
        white /= np.sqrt(misfit)
    assert abs(white.mean(axis=0)).max() < 0.08
    assert abs(white.T @ white.conj() / len(w) - np.eye(SIZE - 2)).max() < 0.1
    assert abs(white.T @ white / len(w)).max() < 0.12


def _mean(fit):
    return 0 if fit.mean is None else fit.mean


def check_samples_follow_density(fit):
    """Stein's identity: under any smooth density p in d dimensions, E[w · ∇ log p(w)] = −d."""
    w = fit.sample(1000, 1) @ oracles.transform(SIZE).T
    up, down = (fit.log_density(oracles.outlines(w * (1 + step))) for step in (1e-4, -1e-4))
    slopes = (up - down) / 2e-4
    assert slopes.mean() == pytest.approx(4 - 2 * SIZE, abs=4.5 * slopes.std() / len(w) ** 0.5)


@each(DENSITIES)
def test_samples_are_normalised_and_follow_the_density(model):
    fit = fitted(model)
    draws = fit.sample(3, 0)
    assert_allclose(np.fft.fft(draws)[:, :2] / SIZE, [[0, 1]] * 3, atol=1e-9)
    assert np.array_equal(draws, fit.sample(3, np.random.default_rng(0)))
    assert_allclose(fit.log_density(7 + 2j * TEST), fit.log_density(TEST), atol=1e-2)
    check_samples_follow_density(fit)


@each(INTEGRATED + LAPLACE)
def test_evidence_ignores_frame_direction_and_order(model):
    rng = np.random.default_rng(0)
    moved = 100 * oracles.normal(rng, COUNT, 1) + 30 * oracles.normal(rng, COUNT, 1) * TRAIN
    moved[3] = moved[3, -np.arange(SIZE)]
    assert model.fit(moved).evidence.log_bayes_factor(fitted(model).evidence) == pytest.approx(
        0, abs=1e-3
    )
    assert model.fit(TRAIN[::-1]).log_evidence == pytest.approx(
        fitted(model).log_evidence, abs=1e-3
    )


@dataclass(frozen=True, eq=False, repr=False)
class _AssumesTheFrame(shapes.GaussianFit):
    def fill(self, points, hidden):
        return shapes.Filling(oracles.circle(self.size)[None, hidden])


@dataclass(frozen=True, eq=False, repr=False)
class _DrawsTooWide(shapes.GaussianFit):
    def draw(self, count, rng):
        return 1.05 * super().draw(count, rng) - 0.05 * oracles.circle(self.size)


class _Leaky(shapes.Isotropic):
    def learn(self, points):
        return _AssumesTheFrame(SIZE, None, np.ones(SIZE - 2))


class _ForgetsAConstant(shapes.Isotropic):
    def learn(self, points):
        fit = super().learn(points)
        wrong = fit.log_evidence + 0.01 * len(points)
        return replace(fit, evidence=replace(fit.evidence, log_value=wrong))


@pytest.mark.parametrize(
    ("check", "subject"),
    [
        (check_frames, _Leaky()),
        (check_chain_rule, _ForgetsAConstant()),
        (check_samples_follow_density, _DrawsTooWide(SIZE, None, np.ones(SIZE - 2))),
    ],
)
def test_the_checks_catch_a_wrong_model(check, subject):
    with pytest.raises(AssertionError):
        check(subject)
