"""Selecting and assigning, by NumPy's rules, outer rules and flat position."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import restride as rs
from support import NUMERIC, REAL, arrays, assert_same, counting, filled, keys, live, positions


def selected(a, key):
    """`a[key]`, for tests that want only the keys that fit."""
    try:
        return np.asarray(a[key], a.dtype)
    except IndexError:
        return assume(False)


@given(arrays(), st.data())
def test_a_key_selects_as_in_numpy(a, data):
    key = data.draw(keys(a.shape))
    try:
        expected = np.asarray(a[key], a.dtype)
    except IndexError:
        with pytest.raises(IndexError):
            rs.view(a)[key]
    else:
        assert_same(live(rs.view(a), key), expected)


@given(arrays(), st.data())
def test_assignment_broadcasts_and_casts_as_in_numpy(a, data):
    key = data.draw(keys(a.shape))
    shape = selected(a, key).shape
    shape = tuple(
        data.draw(st.sampled_from([n, n, 1])) for n in shape[data.draw(st.integers(0, 1)) :]
    )
    value = data.draw(arrays([a.dtype, *REAL] if a.dtype in NUMERIC else [a.dtype], st.just(shape)))
    # One position at a time, since NumPy does not promise that the last of a repeat wins.
    expected, places = a.copy(), counting(*a.shape)[key]
    values = np.broadcast_to(value.astype(a.dtype), places.shape)
    for place, element in zip(places.flat, values.flat, strict=True):
        expected.flat[place] = element
    rs.view(a)[key] = value
    assert_same(a, expected)


@given(arrays([np.dtype(code) for code in ["?", "u1", ">i4", "f4", "c16"]]), st.data())
def test_add_accumulates_as_add_at_does(a, data):
    key = data.draw(keys(a.shape))
    value, expected = filled(selected(a, key).shape, a.dtype, seed=9), a.copy()
    np.add.at(expected.reshape(-1), counting(*a.shape)[key].ravel(), value.ravel())
    live(rs.view(a), key).add(value)
    assert_same(a, expected)


@given(arrays([np.dtype(code) for code in ["f2", ">f4", "c8"]]), st.data())
def test_add_rounds_the_sums_of_wider_floats_once(a, data):
    key = data.draw(keys(a.shape))
    value = filled(selected(a, key).shape, "f8", seed=9) - 50
    sums = a.astype(np.result_type(a, value), order="C")
    np.add.at(sums.reshape(-1), counting(*a.shape)[key].ravel(), value.ravel())
    live(rs.view(a), key).add(value)
    assert_same(a, sums.astype(a.dtype))


@pytest.mark.parametrize("value", [np.array([7e4], "f4"), np.float64(7e4), [7e4]])
def test_add_does_not_overflow_on_the_way(value):
    a = np.array([-6e4], "f2")
    rs.view(a).add(value)
    assert a[0] == 1e4


def test_add_tells_more_positions_apart_than_an_element_can_count():
    a, picks = np.zeros(100_000, "f2"), np.arange(150_000) % 100_000
    rs.view(a[::-1])[picks].add(np.ones(picks.size))
    assert_same(a[::-1], np.bincount(picks).astype("f2"))


@given(arrays(), st.data())
def test_oindex_crosses_its_lists(a, data):
    key = tuple(
        data.draw(positions(n, st.sampled_from([1, 3])) | hnp.arrays(bool, n, fill=st.nothing()))
        for n in a.shape
    )
    assert_same(live(rs.view(a).oindex, key), np.asarray(a[np.ix_(*key)], a.dtype))
    value, expected = filled((), a.dtype, seed=9), a.copy()
    expected[np.ix_(*key)] = value
    rs.view(a).oindex[key] = value
    assert_same(a, expected)


@given(arrays(), st.data())
def test_flat_counts_in_row_major_order(a, data):
    key = data.draw(
        st.slices(a.size)
        | positions(a.size, st.sampled_from([(), (4,), (2, 2)]))
        | hnp.arrays(bool, a.size)
    )
    assert_same(live(rs.view(a).flat, key), np.asarray(a.flatten()[key], a.dtype))
    value, expected = filled((), a.dtype, seed=9), a.flatten()
    expected[key] = value
    rs.view(a).flat[key] = value
    assert_same(a, expected.reshape(a.shape))


def test_numpy_moves_the_points_first_and_oindex_does_not():
    view = rs.view(counting(4, 3, 2))
    assert view[1, :, [0, 1]].shape == (2, 3)
    assert view.oindex[1, :, [0, 1]].shape == (3, 2)


@pytest.mark.parametrize(
    "key",
    [
        [],
        range(2),
        (0, (1, 2)),
        np.uint64(1),
        np.array([1, 0], np.uint64),
        np.True_,
        slice(-(10**30), 10**30),
        slice(None, None, -(10**30)),
        slice(np.int8(1), None),
        np.array([0, 7], np.uint8).view(bool),
    ],
    ids=repr,
)
def test_unusual_keys(key):
    a = counting(2, 3)
    assert_same(rs.view(a)[key], a[key])


def test_a_view_can_be_an_index():
    a, picks = counting(5), np.array([0, 3, 4])
    assert rs.view(a)[rs.view(picks).flip()].tolist() == [4, 3, 0]


def test_a_selection_is_live_but_its_indices_are_read_at_once():
    a, picks = counting(5), np.array([4, 0, 1])
    view = rs.view(a)[picks]
    a += 10
    picks[:] = 99
    assert view.tolist() == [14, 10, 11]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i8", "f2", ">f4", "c8", "U4", "M8[D]"])
@pytest.mark.parametrize(
    "value",
    [1, -1, 300, 2**70, 1.9, float("nan"), 1j, True, "12", None, [1, 2.5], [1, 300], np.int64(300)],
    ids=repr,
)
def test_python_values_convert_as_in_numpy(dtype, value):
    found, expected = np.zeros(2, dtype), np.zeros(2, dtype)
    try:
        expected[:] = value
    except Exception as error:
        with pytest.raises(type(error)):
            rs.view(found)[:] = value
        assert_same(found, np.zeros(2, dtype))
    else:
        rs.view(found)[:] = value
        assert_same(found, expected)


def test_opaque_values_convert_by_meaning_and_not_by_size():
    seconds = np.zeros(1, "M8[s]")
    rs.view(seconds)[:] = np.array(["1970-01-02"], "M8[D]")
    assert seconds.view(np.int64) == 86400


def test_overlap_is_as_if_everything_had_been_read_first():
    x = np.array([4, 3, 4, 6, 5, 0, 0, 0])
    rs.view(x)[3:6] = rs.view(x)[2:5]
    assert x.tolist() == [4, 3, 4, 4, 6, 5, 0, 0]

    order = np.array([2, 0, 3, 1])
    rs.view(order)[order] = order[::-1]
    assert order.tolist() == [3, 2, 1, 0]

    square = counting(300, 300)
    rs.view(square).T.copy(out=square)
    assert_same(square, counting(300, 300).T)
