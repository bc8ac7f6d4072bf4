"""Finding the gaps in a curve as people give it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from modelcomp import InputError
from modelcomp.shapes import Broken, Mended

RING = np.exp(2j * np.pi * np.arange(100) / 100)


def xy(points):
    return np.column_stack([points.real, points.imag])


def holed(*spans):
    points = RING.copy()
    for span in spans:
        points[span] = np.nan
    return points


@pytest.mark.parametrize(
    ("curve", "lengths"),
    [
        (RING[:80], [80]),
        (xy(RING[:80]).tolist(), [80]),
        (list(RING[:80]), [80]),
        (holed(slice(90, None)), [90]),
        (xy(holed(slice(20, 30), slice(90, None))), [20, 60]),
        ([RING[:20], RING[30:90]], [20, 60]),
        ([xy(RING[:20]), xy(RING[30:90])], [20, 60]),
        (np.r_[RING[:20], RING[30:90]], [20, 60]),
        (np.repeat(RING[:80], 2), [160]),
    ],
)
def test_every_form_of_curve_gives_its_pieces(curve, lengths):
    broken = Broken.of(curve)
    assert [len(piece) for piece in broken.pieces] == lengths
    assert len(broken.gaps) == len(lengths)


def test_ends_that_meet_leave_no_gap():
    assert Broken.of(holed(slice(20, 30))).gaps == [0]


def test_a_long_step_is_no_gap_if_told_so_or_if_the_spacing_is_uneven():
    assert not Broken.of(np.r_[RING[:20], RING[30:]], jumps=False).gaps
    uneven = Broken.of(np.r_[RING[:40], RING[40:71:3], RING[85:]])
    assert not uneven.gaps
    assert "mark that" in uneven.notes[-1]


@pytest.mark.parametrize(
    ("curve", "area", "perimeter"),
    [
        ([[0, 0], [4, 0], [0, 3], [0, 0]], 6, 12),
        ([[0, 0], [0, 2], [3, 2], [3, 0]], 6, 10),
        (xy(RING), 50 * np.sin(np.pi / 50), 200 * np.sin(np.pi / 100)),
    ],
)
def test_a_closed_curve_is_returned_as_it_is(curve, area, perimeter):
    mended = Mended.of(Broken.of(curve), {})
    assert np.array_equal(mended.xy, curve)
    assert not mended.completed.any()
    assert "already closed" in mended.notes[0]
    assert mended.area == pytest.approx([area] * 3)
    assert mended.perimeter == pytest.approx([perimeter] * 3)


@given(st.permutations(range(4)), st.lists(st.sampled_from([1, -1]), min_size=4, max_size=4))
def test_pieces_in_any_order_and_direction_are_sorted_out(order, directions):
    pieces = [RING[25 * k : 25 * k + 18][::d] for k, d in zip(order, directions, strict=True)]
    points = Broken.of(pieces).around(0)
    assert (np.angle(points[1:] / points[:-1]) > 0).all()


@pytest.mark.parametrize(
    ("curve", "cause"),
    [
        ([], "too few points: 0"),
        (RING[:3], "too few points: 3"),
        (np.full((5, 2), np.nan), "too few points: 0"),
        (np.ones((9, 2)), "no extent"),
        (np.arange(9) * (1 + 2j), "lie on a line"),
        (1e200 * RING[:80], "no usable extent"),
        (np.r_[RING[:80], np.inf], "infinite"),
        (np.ones((9, 3)), "shape"),
        ("leaf.csv", "not an array of numbers"),
        ([RING[k : k + 1] for k in range(9)], "separate points"),
        ([np.exp(0.01j * (3 * k + np.arange(2))) for k in range(101)], "more than 100 pieces"),
    ],
)
def test_unusable_curves_are_named_with_the_cause(curve, cause):
    with pytest.raises(InputError, match=f"Outline 'leaf'.*{cause}"):
        Broken.of(curve, "leaf")
