import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from modelcomp import InputError
from modelcomp.data import animals
from modelcomp.shapes import Outlines, split

PENTAGON = np.array([0, 4, 5 + 2j, 2 + 3j, 1j])
SYMMETRIC = {
    "kite": np.array([0, 3 + 1j, 1.5j, -3 + 1j]),
    "rectangle": np.array([0, 3, 3 + 1j, 1j]),
    "square": np.array([0, 1, 1 + 1j, 1j]),
}
ANIMALS = animals(32)


def normalised(*polygons, **options):
    return Outlines.from_polygons(polygons, **options).points


@pytest.mark.parametrize("polygon", [PENTAGON, *SYMMETRIC.values()])
def test_every_corner_direction_and_turn_gives_one_outline(polygon):
    variants = [
        np.roll(polygon, corner)[::step] * np.exp(0.7j * corner)
        for corner in range(len(polygon))
        for step in (1, -1)
    ]
    points = normalised(*variants)
    assert_allclose(points, points[[0] * len(points)], atol=1e-12)


@given(
    st.integers(0, 349),
    st.integers(0, 31),
    st.sampled_from([1, -1]),
    st.complex_numbers(max_magnitude=1e3),
    st.floats(-20, 20),
    st.floats(-4, 4),
)
def test_position_size_rotation_direction_and_start_change_nothing(
    row, start, step, shift, log_size, angle
):
    polygon = ANIMALS.points[row]
    moved = (np.roll(polygon, start)[::step] + shift) * np.exp(log_size + 1j * angle)
    assert_allclose(*normalised(polygon, moved), atol=1e-8)


def test_repeated_and_extra_points_on_the_edges_change_nothing():
    points = normalised(
        PENTAGON, np.repeat(PENTAGON, [1, 3, 1, 2, 1]), [*PENTAGON, 0], np.insert(PENTAGON, 1, 0.5)
    )
    assert_allclose(points, points[[0] * 4], atol=1e-12)


def test_points_are_equal_steps_from_the_farthest_corner_and_fit_the_unit_circle():
    outlines = Outlines.from_polygons([[(0, 0), (4, 0), (0, 3)]], size=12)
    expected = [4, 3.2 + 0.6j, 2.4 + 1.2j, 1.6 + 1.8j, 0.8 + 2.4j, 3j, 2j, 1j, 0, 1, 2, 3]
    assert_allclose(outlines.original[0], expected, atol=1e-12)
    assert_allclose(np.fft.fft(outlines.points[0])[:2] / 12, [0, 1], atol=1e-12)


def test_the_users_start_or_landmarks_can_be_kept():
    kept = Outlines.from_polygons([PENTAGON[::-1]], start="first")
    assert kept.original[0, 0] == pytest.approx(PENTAGON[-1])
    landmarks = ANIMALS.points[:3, [0, 1, 2, 5, 9, 14, 20, 21, 27]]
    assert_allclose(Outlines.from_polygons(landmarks, start="landmarks").original, landmarks)
    with pytest.raises(InputError, match="'1' has 8 landmarks, but '0' has 9"):
        Outlines.from_polygons([landmarks[0], landmarks[1, :8]], start="landmarks")


@pytest.mark.parametrize(
    ("polygon", "cause"),
    [
        ([(0, 0), (1, 1)], "fewer than 3"),
        ([], "shape|fewer than 3"),
        ([(0, 0), (1, 1), (3, 3), (2, 2)], "on a line"),
        ([(0, 0), (1, 1), (1, 0), (0, 1)], "crosses"),
        ([(0, 0), (1, np.nan), (1, 0)], "missing"),
        ([(0, 0, 0), (1, 1, 0), (1, 0, 0)], "shape"),
        ("leaf", "numbers"),
    ],
)
def test_a_degenerate_outline_is_named_with_its_cause(polygon, cause):
    with pytest.raises(InputError, match=f"'odd'.*({cause})"):
        Outlines.from_polygons([PENTAGON, polygon], ["fine", "odd"])


def test_the_shipped_animals():
    assert repr(animals()) == "<350 outlines of 128 points in 6 classes>"
    assert len(set(ANIMALS.names)) == 350
    assert not ANIMALS.points.flags.writeable


def test_a_split_is_half_and_half_and_smaller_training_sets_are_nested():
    train, test = split(ANIMALS, 3)
    assert len(train) == len(test) == 175 and len({*train, *test}) == 350
    fewer, same = split(ANIMALS, 3, n_train=10)
    assert np.array_equal(fewer, train[:10]) and np.array_equal(same, test)
    assert list(map(len, split(ANIMALS, 3, n_train=300, n_test=20))) == [300, 20]
    assert set(split(ANIMALS, 4)[0]) != set(train)


@given(st.lists(st.integers(0, 7), min_size=4, max_size=30), st.integers(0, 99))
def test_no_group_is_on_both_sides_and_a_split_is_found_if_there_is_one(groups, seed):
    outlines = Outlines.from_polygons([PENTAGON] * len(groups), groups=groups, size=8)
    if len(groups) - max(map(groups.count, groups)) < 2:
        with pytest.raises(InputError, match="cannot be kept whole"):
            split(outlines, seed)
        return
    train, test = split(outlines, seed)
    assert min(len(train), len(test)) >= 2 and len(train) + len(test) == len(groups)
    assert not set(outlines.groups[train]) & set(outlines.groups[test])
