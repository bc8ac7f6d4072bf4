import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

import modelcomp as mc
from modelcomp.core.errors import Inapplicable, InputError
from modelcomp.shapes import Logistic, Recognizer
from modelcomp.shapes.recognition import base, chain, logistic
from modelcomp.shapes.recognition.contours import as_contours
from modelcomp.shapes.recognition.logistic import magnitudes
from modelcomp.shapes.recognition.trial import Answers, hide, split_by_class

ANIMALS = mc.animals()[::7]
Z, LABELS = ANIMALS.points, ANIMALS.labels
NEW = mc.animals().points[3::35]
ANGLE = np.arange(128) * 2 * np.pi / 128


@pytest.fixture(scope="module", params=[Recognizer(), Recognizer(slide=0), Logistic()], ids=str)
def fit(request):
    return request.param.fit(Z, LABELS)


def flowers(kinds, seed):
    """Class k has k + 3 lobes."""
    rng = np.random.default_rng(seed)
    radii = [
        1 + 0.3 * np.cos((k + 3) * ANGLE) + 0.05 * np.cos(2 * ANGLE + rng.uniform(0, 7))
        for k in kinds
    ]
    return mc.Outlines.from_polygons(np.array(radii) * np.exp(1j * ANGLE)).points


def edges(z, start):
    """The four real features of the part that starts at a point."""
    z = z * np.exp(-1j * np.angle(np.fft.fft(z)[1])) / np.abs(np.diff(z, append=z[0])).mean()
    f = np.diff(z[(start + np.array([0, 4, 8])) % 128]) * np.exp(-1j * ANGLE[(start + 4) % 128])
    return np.r_[f.real, f.imag] / (4 * np.sqrt(2))


def from_farthest(z):
    return np.roll(z, -np.abs(z - z.mean()).argmax())


def dense_density(z, example, slide, tolerance):
    """p(z | example), by products of matrices in double precision."""
    z, example = from_farthest(z), from_farthest(example)
    noise = stats.multivariate_t(np.zeros(4), tolerance**2 / 2 * np.eye(4), df=4)
    slips = np.array(
        [[min((j - i - 4) % 64, (i + 4 - j) % 64) for j in range(64)] for i in range(64)]
    )
    step = np.exp(-slips / 64 / slide)
    step = 0.9999 * step / step.sum(axis=1, keepdims=True) + 0.0001 / 64
    total = 0
    for copied in (example, np.roll(example[::-1], 1).conj()):
        places = np.array([edges(copied, 2 * place) for place in range(64)])
        belief = np.full(64, 1 / 128)
        for part in range(16):
            belief = (belief * noise.pdf(edges(z, 8 * part) - places)) @ step
        total += belief.sum()
    return total


@pytest.mark.parametrize(("slide", "tolerance"), [(0.01, 0.225), (0.03, 0.025)])
def test_the_likelihood_is_the_stated_sum_over_examples_mirrors_starts_and_slides(slide, tolerance):
    fit = Recognizer(slide, tolerance).fit(Z[:3], ["b", "a", "b"])
    for z in (NEW[0], Z[1]):
        each = [dense_density(z, example, slide, tolerance) for example in Z[:3]]
        expected = np.log([each[1], (each[0] + each[2]) / 2])
        np.testing.assert_allclose(fit.log_likelihoods(z), expected, atol=0.01)


def test_the_shortlist_gives_nearly_the_posterior_of_the_whole_sum(monkeypatch):
    known, new = mc.animals()[::3], mc.animals().points[1::6]
    fit = Recognizer().fit(known.points, known.labels)
    quick = fit.probabilities(new)
    monkeypatch.setattr(chain, "SHORTLIST", 2 * len(known))
    exact = fit.probabilities(new)
    assert 0 < np.abs(quick - exact).sum(axis=1).mean() / 2 < 0.1
    assert (quick.argmax(axis=1) == exact.argmax(axis=1)).mean() > 0.85


def test_prequential_evidences_sum_to_one_over_all_labellings():
    # The two labellings of one class are refused. They take what is left, which is known when
    # the outlines are all alike: the rule of succession gives them 1/5 each.
    z = np.repeat(Z[:1], 4, axis=0)
    labellings = [y for y in itertools.product("ab", repeat=4) if len(set(y)) == 2]
    total = sum(np.exp(Recognizer().fit(z, y).log_evidence) for y in labellings)
    assert total == pytest.approx(1 - 2 / 5, abs=1e-5)


def test_the_evidence_prefers_true_labels_and_the_posterior_distrusts_shuffled_ones():
    kinds = np.arange(30) % 3
    z, shuffled = flowers(kinds, 0), np.random.default_rng(0).permutation(kinds)
    true, false = Recognizer().fit(z, kinds), Recognizer().fit(z, shuffled)
    assert true.log_evidence > false.log_evidence + 20
    assert true.predict(flowers(kinds, 1)).tolist() == kinds.tolist()
    assert false.probabilities(flowers(kinds, 1)).max(axis=1).mean() < 0.6
    with pytest.raises(InputError, match="different data"):
        true.evidence.log_bayes_factor(false.evidence)
    assert np.isfinite(true.evidence.log_bayes_factor(Logistic().fit(2j * z, kinds).evidence))


def test_copies_in_one_group_do_not_vouch_for_each_other():
    z, labels = np.tile(Z, (2, 1)), np.tile(LABELS, 2)
    grouped = Recognizer().fit(z, labels, groups=np.tile(ANIMALS.names, 2))
    assert grouped.log_evidence < Recognizer().fit(z, labels).log_evidence - 20
    assert grouped.power < 0.3


def test_logistic_regression_matches_scikit_learn_and_a_dense_laplace_approximation():
    fit = Logistic(2).fit(Z, LABELS)
    values = stats.zscore(magnitudes(as_contours(Z), 2))
    design, targets = np.c_[values, np.ones(len(Z))], pd.get_dummies(LABELS).to_numpy(float)
    peer = LogisticRegression(C=fit.scale**2, fit_intercept=False, tol=1e-10).fit(design, LABELS)
    np.testing.assert_allclose(fit.probabilities(Z), peer.predict_proba(design), atol=2e-3)

    def laplace(scale):
        def loss(w):
            scores = special.log_softmax(scale * design @ w.reshape(-1, 5).T, axis=1)
            return w @ w / 2 - (targets * scores).sum()

        mode = optimize.minimize(loss, np.zeros(5 * targets.shape[1]))
        chances = special.softmax(scale * design @ mode.x.reshape(-1, 5).T, axis=1)
        hessian = np.eye(len(mode.x)) + scale**2 * sum(
            np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
            for p, x in zip(chances, design, strict=True)
        )
        return -mode.fun - np.linalg.slogdet(hessian)[1] / 2

    expected = special.logsumexp([laplace(2.0**k) for k in range(-4, 4)], b=1 / 8)
    assert fit.log_evidence == pytest.approx(expected, abs=0.01)


@given(
    shift=st.integers(0, 127),
    backwards=st.booleans(),
    mirrored=st.booleans(),
    scale=st.complex_numbers(min_magnitude=1e-6, max_magnitude=1e6),
    width=st.sampled_from([0, 2, 13, 40]),
)
def test_no_frame_start_direction_or_mirror_changes_the_posterior(
    fit, shift, backwards, mirrored, scale, width
):
    z = hide(NEW[:3], width, np.random.default_rng(0))
    moved = np.roll(z.conj() if mirrored else z, shift, axis=1)[:, :: -1 if backwards else 1]
    expected = fit.probabilities(z)
    np.testing.assert_allclose(expected.sum(axis=1), 1)
    np.testing.assert_allclose(fit.probabilities((moved + 5 - 2j) * scale), expected, atol=1e-4)


def test_nor_does_the_frame_of_the_training_outlines():
    moved = [np.roll(z, 7 * i)[:: (-1) ** i] * (i + 1j) + i for i, z in enumerate(Z)]
    fit, other = Recognizer().fit(Z, LABELS), Recognizer().fit(moved, LABELS)
    np.testing.assert_allclose(other.probabilities(NEW), fit.probabilities(NEW), atol=1e-4)
    assert other.evidence.log_bayes_factor(fit.evidence) == pytest.approx(0, abs=1e-3)


def test_one_outline_gives_one_answer_at_any_size(fit):
    assert (
        fit.predict(NEW[0])
        == fit.predict(NEW)[0]
        == fit.classes[fit.probabilities(NEW[0]).argmax()]
    )
    finer = fit.probabilities(mc.animals(size=512)[3::35])
    assert np.abs(finer - fit.probabilities(NEW)).mean() < 0.02
    assert "log evidence of the labels" in repr(fit)


def test_a_traced_outline_is_recognised_without_knowing_how_much_is_missing():
    fit = Recognizer().fit(Z, np.arange(len(Z)))
    for number in range(0, len(Z), 6):
        z = np.roll(Z[number], 5 * number)
        uneven = np.delete(z[:96], slice(1, 48, 3))
        for curve in (uneven, np.c_[uneven.real, -uneven.imag], [z[:50], z[64:112]], z):
            assert fit.probabilities_of_broken(curve).argmax() == number


def test_the_part_that_tells_two_classes_apart_speaks_loudest():
    def ellipse(bump):
        radius = 1 + bump * np.exp(-(((ANGLE - np.pi / 2) / 0.12) ** 2))
        return mc.Outlines.from_polygons([radius * (2 * np.cos(ANGLE) + 1j * np.sin(ANGLE))])

    z = np.vstack([ellipse(bump).points for bump in (0.25, 0.3, 0.35, -0.02, 0, 0.02)])
    fit = Recognizer().fit(z, ["bump"] * 3 + ["plain"] * 3)
    outline = ellipse(0.28).original[0]
    told = fit.explain(outline)
    assert (told.answer, told.rival) == ("bump", "plain")
    assert told.probability == pytest.approx(fit.probabilities(outline)[0])
    assert np.abs(told.parts[told.support.argmax()] - 1.28j).min() < 0.25
    assert np.isnan(fit.explain(np.where(np.arange(128) < 16, np.nan, outline)).support).sum() == 3


def test_samples_look_like_their_class():
    kinds = np.arange(12) % 3
    fit = Recognizer().fit(flowers(kinds, 0), kinds)
    drawn = fit.sample(60, 0)
    assert (fit.predict(drawn).astype(str) == drawn.labels).mean() > 0.9
    lobes = np.abs(np.fft.rfft(np.abs(fit.sample(20, 1, label=2).points))).mean(axis=0)
    assert lobes[1:].argmax() + 1 == 5
    np.testing.assert_array_equal(fit.sample(60, 0).points, drawn.points)
    with pytest.raises(InputError, match="Unknown label 'rose'"):
        fit.sample(1, label="rose")


@pytest.mark.parametrize("model", [Recognizer(), Logistic()], ids=str)
def test_a_class_of_one_example_and_identical_outlines_give_sound_answers(model):
    fit = model.fit(flowers([0, 0, 0, 1, 2], 0), list("aaabc"))
    assert fit.predict(flowers([0, 1, 2], 1)).tolist() == list("abc")
    circles = np.tile(np.exp(1j * ANGLE), (4, 1))
    np.testing.assert_allclose(model.fit(circles, [0, 0, 1, 1]).probabilities(NEW), 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("points", "labels", "message"),
    [
        (Z, None, "one label for each outline"),
        (Z, LABELS[1:], "49 labels for 50 outlines"),
        (Z[:3], ["a", None, "b"], "Outline '1' has no label"),
        (Z[:3], [1, 2, np.nan], "Outline '2' has no label"),
        (Z[:3], ["a"] * 3, "at least two classes"),
        (Z.real, LABELS, "complex array"),
        ([Z[0], Z[1, :50]], [0, 1], "complex array"),
        ([Z[0], np.ones(128, complex)], [0, 1], "Outline '1' has fewer than 3 distinct points"),
        ([Z[0], ANGLE * (1 + 1j)], [0, 1], "lie on a line"),
        ([Z[0], np.where(ANGLE < 1, np.nan, Z[1])], [0, 1], "must be whole"),
        ([Z[0], np.where(ANGLE > 0.2, np.nan, Z[1])], [0, 1], "must show 1/16"),
        ([Z[0], np.where(ANGLE < 1, np.inf, Z[1])], [0, 1], "infinite"),
    ],
)
def test_bad_input_is_named(points, labels, message):
    with pytest.raises(InputError, match=message):
        Recognizer().fit(points, labels)


def test_settings_and_limits(monkeypatch):
    for settings in ({"slide": -1}, {"slide": "far"}, {"tolerance": 0}):
        with pytest.raises(InputError, match=next(iter(settings))):
            Recognizer(**settings)
    monkeypatch.setattr(logistic, "MAX_WORK", 100)
    with pytest.raises(Inapplicable, match="the limit is 100"):
        Logistic().fit(Z, LABELS)
    monkeypatch.setattr(base, "MAX_OUTLINES", 10)
    with pytest.raises(InputError, match="50 training outlines are more than the limit of 10"):
        Recognizer().fit(Z, LABELS)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=2), st.integers(0, 9))
def test_a_split_trains_on_every_class_and_keeps_groups_whole(pairs, seed):
    labels, groups = np.array(pairs).T
    train, test = split_by_class(labels, 0.5, seed, groups)
    assert sorted([*train, *test]) == list(range(len(pairs)))
    assert set(labels[train]) == set(labels)
    assert not set(groups[train]) & set(groups[test])
    two = split_by_class(labels, 2, seed)[0]
    np.testing.assert_array_equal(np.bincount(labels[two]), np.bincount(labels).clip(max=2))
    assert set(split_by_class(labels, 1, seed)[0]) <= set(two)


def test_scores_by_hand():
    answers = Answers(np.log([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]]), np.array([0, 1, 1]))
    scores = answers.scores()
    assert (scores["accuracy"], scores["confidence"]) == pytest.approx((2 / 3, 2.3 / 3))
    assert scores["log_loss"] == pytest.approx(-np.log(0.9 * 0.4 * 0.8) / 3)
    assert answers.confusion().tolist() == [[1, 0], [1, 1]]


def test_mpeg7(reference_data):
    outlines = mc.read_outlines(reference_data / "outlines" / "mpeg7.npz")
    train, test = split_by_class(outlines.labels, 10)
    fit = Recognizer().fit(outlines.points[train], outlines.labels[train])
    truth = np.searchsorted(fit.classes, outlines.labels[test])
    whole, hidden = (
        Answers(fit.log_probabilities(z), truth).scores()
        for z in (outlines.points[test], hide(outlines.points[test], 13, np.random.default_rng(0)))
    )
    assert whole["accuracy"] >= 0.94
    assert hidden["accuracy"] >= whole["accuracy"] - 0.03
    assert all(abs(s["confidence"] - s["accuracy"]) <= 0.05 for s in (whole, hidden))
