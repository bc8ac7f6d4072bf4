import numpy as np
import pytest
import shape_oracles as oracles
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from modelcomp import InputError, shapes
from modelcomp.data import animals
from modelcomp.shapes import occlusion
from modelcomp.shapes.completion import Filling

ANIMALS = animals()
SMALL = animals(20).points


class Spy(shapes.ShapeFit):
    """Keeps what it is shown."""

    def fill(self, points, hidden):
        self.__dict__.setdefault("shown", []).append((points, hidden))
        return Filling(np.zeros((len(points), len(hidden)), complex))


@pytest.mark.parametrize("batch", [100, 200_000])
@pytest.mark.parametrize("model", [shapes.Stationary(), shapes.Shrunk()], ids=str)
def test_scores_match_a_loop_over_outlines_and_gaps(model, batch, monkeypatch):
    monkeypatch.setattr(occlusion, "_BATCH_VALUES", batch)
    fit, test = model.fit(SMALL[:60]), SMALL[60:68]
    errors, nearest = np.zeros((2, len(test), 20))
    for i, start in np.ndindex(errors.shape):
        hidden = np.sort((start + np.arange(3)) % 20)
        z = test[i].copy()
        z[hidden] = np.nan
        arcs = oracles.krige(z, fit.covariance, fit.mean)[0], test[i, hidden]
        errors[i, start] = np.mean(abs(arcs[0] - arcs[1]) ** 2)
        apart = cdist(*(np.column_stack([a.real, a.imag]) for a in arcs), "sqeuclidean")
        nearest[i, start] = (apart.min(axis=0).mean() + apart.min(axis=1).mean()) / 2
    score = shapes.Occlusion(test, 3).score(fit, thorough=True)
    assert_allclose(score.squared_error, errors.mean(axis=1))
    assert score.rms == pytest.approx(np.sqrt(errors.mean()))
    assert score.nearest_rms == pytest.approx(np.sqrt(nearest.mean()), rel=1e-5)


def test_the_standard_error_agrees_with_a_bootstrap_over_outlines():
    score = shapes.Occlusion(SMALL[100:], 3).score(shapes.Stationary().fit(SMALL[:100]))
    resampled = np.random.default_rng(0).choice(score.squared_error, (2000, 250))
    assert score.rms_se == pytest.approx(np.sqrt(resampled.mean(axis=1)).std(), rel=0.1)


@pytest.mark.parametrize("model", [shapes.Stationary(), shapes.HeavyTailed(), shapes.Shrunk()])
def test_regions_cover_outlines_from_the_model_itself(model):
    fit = model.fit(animals(64).points[:100])
    score = shapes.Occlusion(fit.sample(600, 0), 6, stride=8).score(fit, thorough=True)
    assert_allclose(score.coverage, [0.5, 0.9], atol=0.025)


def test_a_model_is_shown_no_hidden_point_and_no_aligned_frame():
    spy = Spy(20, None)
    shapes.Occlusion(SMALL[:9], 4, SMALL[9:].mean(axis=0)).score(spy)
    assert sum(len(points) for points, _ in spy.shown) == 9 * 20
    for points, hidden in spy.shown:
        assert np.isnan(points[:, hidden]).all() and np.isnan(points).sum() == 4 * len(points)
        assert not np.isin(points, SMALL).any()


@given(st.integers(0, 19), st.integers(0, 99))
def test_the_index_that_is_told_depends_on_the_visible_points_alone(shift, row):
    gaps = shapes.Occlusion(SMALL[:2], 4, SMALL[100:].mean(axis=0))
    changed = SMALL[row].copy()
    changed[5:9] = 9 + 9j
    changed = np.roll(3j * changed - 2, shift)
    told = gaps.renumbered(np.array([SMALL[row], changed]), np.array([[5], [(5 + shift) % 20]]))
    assert told[0] == told[1]


def test_the_start_of_a_test_outline_changes_no_score():
    fit, template = shapes.Shrunk().fit(SMALL[:100]), SMALL[:100].mean(axis=0)
    turned = np.roll(SMALL[100:120], 7, axis=1) * oracles.circle(20)[7]
    first, second = (shapes.Occlusion(z, 3, template).score(fit) for z in (SMALL[100:120], turned))
    assert_allclose(first.squared_error, second.squared_error)


def test_the_animals_give_the_known_errors_and_the_leak_gives_a_false_one():
    train, test = (ANIMALS[rows] for rows in shapes.split(ANIMALS))
    isotropic, full, linear = shapes.lecture_scores(train, test).values()
    assert 0.55 < isotropic[1].rms < 0.67 and 0.41 < full[1].rms < 0.45
    assert 0.26 < linear[0].rms == linear[1].rms < 0.28
    assert full[0].rms < full[1].rms / 3
    assert isotropic[0].rms == pytest.approx(np.std(test.points - oracles.circle(128)))
    assert 0.22 < shapes.Occlusion(test.points, 13).score(shapes.Stationary().fit(train)).rms < 0.23


def test_outlines_can_be_given_in_any_frame():
    fit = shapes.Stationary().fit(SMALL[:50])
    moved, plain = (shapes.Occlusion(z, 3).score(fit) for z in (5 + 40j * SMALL[50:], SMALL[50:]))
    assert moved.rms == pytest.approx(plain.rms)


def test_impossible_gaps_are_refused():
    with pytest.raises(InputError, match="hidden points"):
        shapes.Occlusion(SMALL, 17)
    with pytest.raises(InputError, match="128 points, not 20"):
        shapes.Occlusion(SMALL, 3).score(shapes.Stationary().fit(ANIMALS[:3]))
