import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mixtures import oracles
from scipy import stats
from scipy.special import logsumexp

import modelcomp as mc
from modelcomp.core.annealing import annealed_evidences, log_permanent
from modelcomp.core.components import Full
from modelcomp.core.variational import variational
from modelcomp.data import table_path

FORMS = ["spherical", "diagonal", "full"]
FAITHFUL = pd.read_csv(table_path("faithful"))
FEW = np.random.default_rng(0).normal(size=(10, 2)) + np.repeat([[0, 0], [4, 3]], 5, axis=0)


def blobs(count, dimension=2, seed=0):
    rng = np.random.default_rng(seed)
    centres = 7 * np.eye(3, dimension) if dimension > 1 else np.array([[0], [7], [14]])
    return centres[np.arange(count) % 3] + rng.standard_normal((count, dimension))


@pytest.mark.parametrize("covariance", FORMS)
def test_one_cluster_is_exact(covariance):
    fit = mc.Clusters(1, covariance).fit(FEW)
    assert fit.evidence.method == "exact"
    assert fit.log_evidence == pytest.approx(oracles.cluster_evidence(FEW, 1, covariance), abs=1e-9)


@pytest.mark.parametrize(("covariance", "count"), list(zip(FORMS, (3, 2, 3), strict=True)))
def test_sampled_evidence_matches_enumeration_within_its_stated_error(covariance, count):
    exact = oracles.cluster_evidence(FEW, count, covariance)
    found = [mc.Clusters(count, covariance, seed=seed).fit(FEW).evidence for seed in range(20)]
    oracles.check_calibration(found, exact)
    bound = mc.Clusters(count, covariance, method="variational").fit(FEW).evidence
    assert bound.method == "variational"
    assert exact - 3 < bound.log_value < exact


def annealed(points, count, size):
    rng, form = np.random.default_rng(0), Full(np.zeros(2))
    shares = variational(form, points, count, rng, 8, 100).mixture.membership(points).T
    return logsumexp(annealed_evidences(form, points, shares, 4, size, 20, rng)) - np.log(4)


# A spare cluster makes minor peaks, which annealing misses and its stated error allows for.
@pytest.mark.parametrize(("count", "shortfall"), [(2, 0.05), (3, 0.6)])
def test_annealing_against_enumeration(count, shortfall):
    points = stats.zscore(FEW + np.repeat([[0, 0], [12, 0]], 5, axis=0))
    exact = oracles.cluster_evidence(points, count, "full")
    assert -shortfall < annealed(points, count, 1000) - exact < 0.05


def test_annealing_and_the_filter_agree_on_overlapping_clusters():
    points = stats.zscore(
        np.random.default_rng(0).normal(np.repeat([[0, 0], [3.5, 0]], 200, axis=0))
    )
    filtered = mc.Clusters(2, effort=4).fit(points).log_evidence
    assert mc.Clusters(2, method="variational").fit(points).log_evidence < filtered - 0.5
    assert annealed(points, 2, 200) == pytest.approx(filtered, abs=0.25)


def test_the_permanent_sums_over_permutations():
    logs = np.random.default_rng(0).normal(0, 30, (4, 4, 2))
    terms = [logs[range(4), order].sum(axis=0) for order in itertools.permutations(range(4))]
    assert log_permanent(logs) == pytest.approx(logsumexp(terms, axis=0))


def test_the_methods_agree_on_well_separated_clusters():
    for points in (blobs(90), blobs(1500)):
        sampled, bound = (mc.Clusters(3, method=m).fit(points) for m in ("auto", "variational"))
        assert sampled.evidence.method == "sampled"
        assert sampled.log_evidence == pytest.approx(bound.log_evidence, abs=0.4)


@pytest.mark.parametrize(("count", "dimension"), [(90, 1), (90, 2), (150, 8), (30_000, 3)])
def test_the_evidence_finds_three_clusters(count, dimension):
    points = blobs(count, dimension)
    fits = [mc.Clusters(k, "diagonal").fit(points) for k in range(1, 5)]
    assert mc.compare(fits).log_evidence.idxmax() == "diagonal(3)"
    assert (
        np.sort(pd.crosstab(fits[2].labels, np.arange(count) % 3).to_numpy().max(axis=0))[0]
        > 0.32 * count
    )


def test_a_large_cluster_is_not_split_to_match_small_ones():
    centres = np.repeat([[0, 0], [7, 0], [0, 8]], [130, 14, 6], axis=0)
    points = np.random.default_rng(0).normal(centres)
    assert (
        mc.compare([mc.Clusters(k) for k in (2, 3, 4)], points).log_evidence.idxmax() == "full(3)"
    )


def test_old_faithful_has_short_and_long_eruptions():
    fit = mc.Clusters(2).fit(FAITHFUL)
    assert fit.log_evidence > mc.Clusters(1).fit(FAITHFUL).log_evidence + 100
    assert fit.means == pytest.approx(np.array([[4.29, 80.0], [2.04, 54.5]]), rel=0.01)
    assert fit.predict(FAITHFUL[["waiting", "eruptions"]]) == pytest.approx(fit.membership)
    each = [
        stats.multivariate_normal(*p).pdf(FAITHFUL)
        for p in zip(fit.means, fit.covariances, strict=True)
    ]
    assert fit.log_density(FAITHFUL) == pytest.approx(np.log(fit.weights @ each))
    drawn = fit.sample(20_000, np.random.default_rng(0))
    assert np.cov(drawn.T) == pytest.approx(FAITHFUL.cov().to_numpy(), rel=0.04)
    assert "cluster 1" in repr(fit)


@settings(max_examples=10)
@given(st.floats(-30, 30), st.floats(-1e3, 1e3), st.sampled_from(FORMS))
def test_units_do_not_matter(power, shift, covariance):
    model, scale = mc.Clusters(2, covariance, method="variational"), np.array([10.0**power, 3])
    moved = model.fit((FEW + shift) * scale).log_evidence + len(FEW) * np.log(scale).sum()
    assert moved == pytest.approx(model.fit(FEW).log_evidence, abs=1e-6)


@pytest.mark.parametrize("covariance", FORMS)
@pytest.mark.parametrize(
    "points",
    [
        np.vstack([FEW, np.ones((20, 2))]),
        np.repeat([[0.0, 0], [1, 1]], 10, axis=0),
        np.c_[FEW[:, 0], 2 * FEW[:, 0]],
        np.random.default_rng(0).normal(size=(4, 9)),
        FEW[:3],
    ],
)
def test_no_cluster_collapses(points, covariance):
    fit = mc.Clusters(3, covariance).fit(points)
    assert np.isfinite(fit.log_evidence)
    assert np.linalg.eigvalsh(fit.covariances).min() > 1e-9 * points.var()


def test_a_cluster_of_one_point_keeps_a_size():
    assert np.linalg.eigvalsh(mc.Clusters(3).fit(FEW[:3]).covariances).min() > 1e-4


def test_rounding_makes_no_clusters():
    points = np.random.default_rng(0).normal(0, 1.5, (300, 2)).round()
    results = mc.compare([mc.Clusters(k, "diagonal", effort=0.3) for k in (1, 4, 8)], points)
    assert results.log_evidence.idxmax() == "diagonal(1)"


def test_outlines_cluster_by_shape_wherever_they_start():
    rng, turn = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 80, endpoint=False)
    lobes = np.repeat([3, 4, 5], 12)
    radii = 1 + rng.normal(0.3, 0.02, (36, 1)) * np.cos(
        lobes[:, None] * turn + rng.uniform(0, 6, (36, 1))
    )
    outlines = mc.Outlines.from_polygons(radii * np.exp(1j * turn), size=32, start="first")
    assert len(set(zip(mc.Clusters(3).fit(outlines).labels, lobes, strict=True))) == 3


@pytest.mark.parametrize(
    ("arguments", "points", "message"),
    [
        ((11,), FEW, "more clusters than points"),
        ((2,), np.ones((5, 2)), "coincide"),
        ((2,), np.c_[FEW, np.full(10, 0.1)], "x2 does not vary"),
        ((2,), np.eye(201), "the limit is 200"),
        ((2,), [["a", 1], ["b", 2]], "holds the text"),
        ((0,), FEW, "from 1 to 200"),
        ((2, "diag"), FEW, "Did you mean 'diagonal'"),
    ],
)
def test_bad_input_names_its_cause(arguments, points, message):
    with pytest.raises(mc.InputError, match=message):
        mc.Clusters(*arguments).fit(points)


@pytest.mark.parametrize(("covariance", "columns"), [("spherical", 31), ("full", 4)])
@pytest.mark.parametrize("method", ["auto", "variational"])
def test_spare_clusters_are_emptied(covariance, columns, method):
    """One way for K clusters to make the points is for one of them to make all."""
    points = np.random.default_rng(0).normal(size=(40, columns))
    points[:, 3] = points[:, 0] + points[:, 1]
    one, three = (mc.Clusters(count, covariance, method=method).fit(points) for count in (1, 3))
    all_in_one = 3 * np.prod((2 + np.arange(40)) / (6 + np.arange(40)))
    assert three.log_evidence == pytest.approx(one.log_evidence + np.log(all_in_one), abs=0.5)
    assert three.membership[:, 0].min() > 0.99
