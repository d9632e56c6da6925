import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import restride as rs
from support import NUMERIC, REAL, arrays, assert_same, counting

NAMES = ["sum", "mean", "min", "max"]


@given(st.sampled_from(NAMES), st.booleans(), st.data())
def test_a_reduction_agrees_with_numpy(name, keepdims, data):
    shapes = hnp.array_shapes(min_dims=0, max_dims=3, max_side=5)
    a = data.draw(arrays(NUMERIC if name in ("sum", "mean") else REAL, shapes))
    axis = data.draw(st.none() | hnp.valid_tuple_axes(a.ndim))
    found = getattr(rs.view(a), name)(axis, keepdims=keepdims)
    expected = getattr(a, name)(axis, keepdims=keepdims)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert np.isscalar(found) == np.isscalar(expected)
    precision = np.finfo(found.dtype).eps if found.dtype.kind in "fc" else 0
    np.testing.assert_allclose(found, expected, rtol=16 * precision)


@pytest.mark.parametrize("name", NAMES)
def test_a_nan_spreads(name):
    a = np.array([[1, np.nan, 3], [4, 5, 6]])
    np.testing.assert_array_equal(getattr(rs.view(a), name)(1), getattr(a, name)(1))


@pytest.mark.parametrize(
    "reduce",
    [
        lambda a: a.sum(0, np.int8),
        lambda a: a.sum(dtype=np.float32),
        lambda a: a.mean(1, np.float32),
        lambda a: a.sum(1, out=np.empty(20, np.float64)),
        lambda a: a.max(0, np.empty((1, 3), np.int64), True),
        lambda a: np.sum(a, axis=0),
        np.max,
        lambda a: a[:0].sum(0),
    ],
)
def test_numpys_options(reduce):
    a = counting(20, 3)
    assert_same(reduce(rs.view(a)), reduce(a))


def test_nothing_has_no_minimum_and_a_mean_of_nan():
    nothing = rs.view(np.empty(0))
    with pytest.raises(ValueError, match="min"):
        nothing.min()
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(nothing.mean())


def test_a_tensor_reduces_to_a_tensor(torch):
    tensor = torch.arange(6, dtype=torch.bfloat16).reshape(2, 3)
    torch.testing.assert_close(rs.view(tensor).sum(0), tensor.sum(0))
    torch.testing.assert_close(rs.view(tensor).max(), tensor.max())


@pytest.mark.parametrize("name", ["sum", "mean"])
@pytest.mark.parametrize(
    ("a", "dtype"),
    [
        (np.full((1000, 2), 100, "f2"), "f4"),
        (np.full((2, 2), 2**62), "f8"),
        (np.array([[2**24], [1]], "f4"), ">f8"),
        (np.array([[2**24], [1]], "f4"), "c16"),
    ],
)
def test_a_wider_out_widens_the_additions(name, a, dtype):
    found, expected = np.zeros((2, a.shape[1]), dtype)
    getattr(rs.view(a), name)(0, out=found)
    assert_same(found, getattr(a, name)(0, out=expected))


@pytest.mark.parametrize("name", NAMES)
def test_keepdims_may_be_a_number(name):
    a = np.ones((2, 3))
    assert_same(getattr(rs.view(a), name)(0, keepdims=1), getattr(a, name)(0, keepdims=1))
