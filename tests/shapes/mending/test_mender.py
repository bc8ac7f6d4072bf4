"""Completing outlines whose missing length is unknown."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from modelcomp import InputError, shapes
from modelcomp.data import animals
from modelcomp.shapes.mending import choice, views

ANIMALS = animals(256)
TRAIN, TEST = (ANIMALS.points[side] for side in shapes.split(ANIMALS, 0))


@pytest.fixture(scope="module")
def fit():
    return shapes.Mender().fit(TRAIN)


def area(z):
    return abs(z.real @ np.roll(z.imag, -1) - z.imag @ np.roll(z.real, -1)) / 2


def perimeter(z):
    return abs(z - np.roll(z, 1)).sum()


def squared_nearest(a, b):
    distances = abs(a[:, None] - b) ** 2
    return distances.min(axis=0).mean() + distances.min(axis=1).mean()


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_one_gap_meets_the_targets(fit):
    rng = np.random.default_rng(0)
    wholes = [np.roll(z, rng.integers(256)) for z in [*TEST] * 3]
    widths = rng.integers(13, 78, len(wholes))
    results = fit.mend_all(z[w:] for z, w in zip(wholes, widths, strict=True))
    rows = [
        [
            squared_nearest(mended.points[mended.completed], z[:w]),
            squared_nearest(np.linspace(z[-1], z[w], w + 2)[1:-1], z[:w]),
            covers(mended.area, area(z)),
            covers(mended.perimeter, perimeter(z)),
        ]
        for z, w, mended in zip(wholes, widths, results, strict=True)
        if mended.completed.any()
    ]
    ours, chord, *coverage = np.mean(rows, axis=0)
    assert len(rows) > 0.98 * len(wholes)
    assert np.sqrt(ours / chord) < 0.8
    assert_allclose(coverage, 0.9, atol=0.05)
    assert fit.chosen == "network"


def test_several_gaps_are_filled_in_place_and_covered(fit):
    missing = np.isin(np.arange(256), [*range(30, 55), *range(150, 170)])
    curves = np.where(missing, np.nan, TEST[:100])
    results = list(fit.mend_all(curves))
    for z, mended in zip(TEST, results, strict=False):
        assert np.array_equal(mended.points[~mended.completed], z[~missing])
    assert np.median([np.diff(m.completed).sum() for m in results]) == 4
    assert np.mean([covers(m.area, area(z)) for z, m in zip(TEST, results, strict=False)]) > 0.82


@settings(max_examples=10)
@given(st.floats(-6, 6), st.floats(0, 6), st.sampled_from([0, 1e5 - 3e5j]), st.booleans())
def test_units_and_the_direction_of_y_do_not_matter(fit, power, turn, shift, mirror):
    def move(z):
        return 10**power * np.exp(1j * turn) * ((z.conj() if mirror else z) + shift)

    plain, moved = fit.mend(TEST[3, 40:]), fit.mend(move(TEST[3, 40:]))
    assert_allclose(moved.points, move(plain.points), rtol=0, atol=1e-3 * 10**power)
    assert_allclose(moved.area, np.multiply(plain.area, 100**power), rtol=1e-3)
    assert_allclose(moved.missing_share, plain.missing_share, rtol=1e-3)


def test_spacing_does_not_matter(fit):
    curve = TEST[5, 40:]
    places = np.union1d(np.arange(216), np.random.default_rng(0).uniform(0, 60, 500))
    crowded = fit.mend(np.interp(places, np.arange(216), curve))
    assert_allclose(crowded.area, fit.mend(curve).area, rtol=1e-3)


def test_levels_nest_and_bad_ones_are_refused(fit):
    narrow, wide = (fit.mend(TEST[0, 40:], level).area for level in (0.5, 0.95))
    assert wide.low < narrow.low < narrow.median == wide.median < narrow.high < wide.high
    with pytest.raises(InputError, match="level"):
        fit.mend_all([], 90)


def test_a_large_gap_gets_a_warning(fit):
    assert "a guess" in fit.mend(np.exp(1j * np.linspace(0, 2.5, 50))).notes[0]


def test_a_reference_of_like_shapes_gives_the_shape_and_its_missing_length():
    angle = 2 * np.pi * np.arange(400) / 400
    ellipses = [np.cos(angle) + 1j * b * np.sin(angle) for b in np.linspace(0.4, 0.8, 9)]
    outlines = shapes.Outlines.from_polygons(ellipses, size=256)
    fit = shapes.Mender().fit(np.delete(outlines.points, 4, axis=0))
    mended = fit.mend(outlines.original[4, 50:])
    new = mended.points[mended.completed]
    assert_allclose(np.hypot(new.real, new.imag / 0.6), 1, atol=0.06)
    assert mended.area.median == pytest.approx(0.6 * np.pi, rel=0.02)
    assert mended.missing_share.median == pytest.approx(51 / 256, abs=0.02)


def test_too_few_reference_outlines_are_refused():
    with pytest.raises(InputError, match="at least 4 outlines, not 2"):
        shapes.Mender().fit(TRAIN[:2])


def test_intervals_allow_for_pixel_steps_and_noise_that_the_reference_lacks():
    rng = np.random.default_rng(0)
    angle, orders = 2 * np.pi * np.arange(512) / 512, np.arange(2, 7)
    waves = np.cos(orders * angle[:, None] + rng.uniform(0, 7, (120, 1, 5))) / orders
    radii = 1 + (waves * rng.normal(0, 0.15, (120, 1, 5))).sum(axis=2)
    blobs = shapes.Outlines.from_polygons(60 * radii * np.exp(1j * angle), size=512).original
    fit = shapes.Mender().fit(blobs[:30])
    noise = rng.normal(0, 0.4, (90, 512, 2)) @ [1, 1j]
    for traced in (blobs[30:].round(), blobs[30:] + noise):
        wholes = [np.roll(z, rng.integers(512)) for z in traced]
        results = fit.mend_all(z[rng.integers(26, 154) :] for z in wholes)
        hits = [
            [covers(mended.area, area(z)), covers(mended.perimeter, perimeter(z))]
            for z, mended in zip(wholes, results, strict=True)
        ]
        assert np.mean(hits, axis=0).min() > 0.78


def test_a_wild_arc_is_not_preferred_for_crossing_nothing():
    along = np.linspace(-1, 1, views.ARC_POINTS + 2)[1:-1]
    visible = np.array([1, 1 - 1j, 0.1 - 1j, 1j, -0.1 - 1j, -1 - 1j, -1])  # a spike in the way
    likely = along + 1j * np.outer(np.linspace(0.1, 0.5, 20), 1 - along**2)
    for height, avoided in ((1.05, True), (4, False)):
        draws = np.vstack(
            [likely, likely - 2j * (1 - along**2), along + height * 1j * (1 - along**2)]
        )
        arc, clear = choice.choose(likely[10], draws, visible)
        assert clear == avoided == (arc.imag.max() > 1.0)


def test_an_outline_unlike_the_reference_gets_a_warning(fit):
    angle = 2 * np.pi * np.arange(200) / 200
    ellipses = [np.cos(angle) + 1j * b * np.sin(angle) for b in np.linspace(0.4, 0.8, 7)]
    smooth = shapes.Mender(effort=0.05).fit(shapes.Outlines.from_polygons(ellipses).points)

    def warned(mender, curves):
        return np.mean(["unlike" in " ".join(m.notes) for m in mender.mend_all(curves)])

    assert warned(smooth, TEST[:40, 40:]) > 0.8
    assert warned(smooth, [np.cos(angle[30:]) + 0.63j * np.sin(angle[30:])]) == 0
    assert warned(fit, TEST[:40, 40:]) < 0.05
