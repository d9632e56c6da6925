"""Index arrays whose rows are evenly spaced, which become strides and yet may repeat a position."""

import numpy as np
import pytest

import restride as rs

STARTS = [2 * np.arange(11), np.array([20, 3, 0, 3, 19, 7, 8, 1, 15, 2, 4])]
INDICES = [starts[:, None] + np.arange(100)[::step] for starts in STARTS for step in (1, -1, 2)]


def values_for(index, dtype):
    """Each value lies apart from its neighbours in a row, so that a shuffle gathers them."""
    return (
        (np.arange(8 * index.size) % 251).astype(dtype).reshape(8, *index.shape).transpose(1, 2, 0)
    )


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize("cuts", [[], [4, 50]])
def test_the_last_value_wins_and_sums_take_all(index, dtype, cuts):
    found, expected = np.zeros((2, 120, 8), dtype)
    view = rs.View.concatenate(np.split(found, cuts)) if cuts else rs.view(found)
    view[index] = expected[index] = values = values_for(index, dtype)
    assert np.array_equal(found, expected)
    view[index].add(values)
    np.add.at(expected, index, values)
    assert np.array_equal(found, expected)


def test_the_last_value_wins_in_overlapping_crops():
    found, expected = np.zeros((2, 2, 60, 60), "i4")
    corners = np.array([[0, 5, 3, 5], [9, 0, 4, 1]])[..., None, None]
    key = np.array([1, 1, 0, 1])[:, None, None], corners[0] + np.c_[:50], corners[1] + np.r_[:50]
    rs.view(found)[key] = expected[key] = np.arange(10_000).reshape(50, 50, 4).T
    assert np.array_equal(found, expected)


def test_rows_that_interleave_do_not_repeat():
    found = np.zeros(10, int)
    out = rs.view(found)[np.array([[0, 2, 4, 6], [3, 5, 7, 9]])]
    rs.view(np.arange(1, 9).reshape(2, 4)).copy(out=out)
    assert found.tolist() == [1, 0, 2, 5, 3, 6, 4, 7, 0, 8]
