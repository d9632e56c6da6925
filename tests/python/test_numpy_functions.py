"""NumPy's own functions and Python's operators, on views."""

import operator

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import restride as rs
from support import assert_same, counting

LAZY = [
    lambda a: np.rot90(a, 3, (2, 0)),
    lambda a: np.flip(a, axis=1),
    lambda a: np.flip(m=a),
    np.flipud,
    np.fliplr,
    np.ravel,
    np.transpose,
    np.matrix_transpose,
    np.squeeze,
    lambda a: np.reshape(a, (4, 6)),
    lambda a: np.moveaxis(a, 0, -1),
    lambda a: np.rollaxis(a, 2),
    lambda a: np.swapaxes(a, 0, 2),
    lambda a: np.expand_dims(a, (0, -1)),
    lambda a: np.diagonal(a, 1, 2, 1),
    lambda a: np.diag(a[0]),
    lambda a: np.broadcast_to(a, (2, *a.shape)),
    lambda a: np.broadcast_arrays(a[0], np.zeros((5, 1, 1)))[0],
    lambda a: np.atleast_3d(a[0, 0]),
    lambda a: np.atleast_2d(1, a[0, 0])[1],
    lambda a: sliding_window_view(a, (2, 3), (1, 2)),
    lambda a: np.split(a, 2)[1],
    lambda a: np.array_split(a, 3, -1)[0],
    lambda a: np.hsplit(a, [1])[1],
    lambda a: np.vsplit(a, 2)[1],
    lambda a: np.dsplit(a, 2)[1],
]
NEW = [
    lambda a: np.pad(a, 1),
    lambda a: np.pad(a, (2, 1), "reflect"),
    lambda a: np.pad(a, 1, "reflect", reflect_type="odd"),
    lambda a: np.pad(a, 1, mode="mean"),
    lambda a: np.concatenate([a, a[:1]]),
    lambda a: np.concatenate((np.ones(2), a), axis=None),
    lambda a: np.concatenate([a, a], dtype="f4"),
    lambda a: np.concatenate([a[0, 0], ["x"]]),
    lambda a: np.concatenate([a, a], 2, out=np.zeros((2, 3, 8))),
    lambda a: np.stack([a, a], -1),
    lambda a: np.hstack([a, a]),
    lambda a: np.vstack([a[0, 0], a[1]]),
    lambda a: np.dstack([a[0], a[1]]),
    lambda a: np.block([[a[0], a[1]]]),
    lambda a: np.roll(a, 2, 1),
    lambda a: np.roll(a, 0),
    lambda a: np.tile(a, 2),
    lambda a: np.repeat(a, [1, 2], 0),
    lambda a: np.take(a, [2, 0], 1),
    lambda a: np.take_along_axis(a, np.ones((1, 1, 2), int), 2),
    lambda a: np.diag(a[0, 0]),
    np.fft.fftshift,
    np.fft.ifftshift,
    np.sqrt,
    np.copy,
    np.cumsum,
    np.sort,
    np.zeros_like,
    lambda a: np.where(a > 3, a, 0),
    lambda a: np.einsum("abc->ca", a),
    lambda a: np.sum(a, 1),
]


@pytest.mark.parametrize("function", LAZY)
def test_what_gives_a_view_in_numpy_stays_lazy(function):
    a = counting(2, 3, 4)
    view = function(rs.view(a))
    a += 1
    assert isinstance(view, rs.View)
    assert_same(view, function(a))


@pytest.mark.parametrize("function", NEW)
def test_what_gives_a_new_array_in_numpy_still_does(function):
    a = counting(2, 3, 4)
    made, expected = function(rs.view(a)), function(a).copy()
    a += 1
    assert type(made) is np.ndarray
    assert made.flags.writeable
    assert_same(made, expected)


def test_numpys_writers_write_through_or_raise():
    a = counting(2, 3)
    np.copyto(rs.view(a).T, [[7, 8]])
    assert a.tolist() == [[7] * 3, [8] * 3]
    for write in (
        lambda v: np.put(v, 0, 1),
        lambda v: np.putmask(v, a > 0, 1),
        lambda v: np.place(v, a > 0, 1),
        lambda v: np.fill_diagonal(v, 1),
        lambda v: np.put_along_axis(v, np.zeros((2, 1), int), 1, 1),
        lambda v: np.add(a, 1, out=v),
        lambda v: np.cumsum(a, 0, out=v),
        lambda v: np.nan_to_num(v, copy=False),
    ):
        ours, theirs = a.copy(), a.copy()
        write(theirs)
        try:
            write(rs.view(ours))
        except (TypeError, ValueError):
            theirs = a
        assert_same(ours, theirs)


def test_other_libraries_keep_their_functions(dask):
    import dask.array

    a = counting(4)
    joined = np.concatenate([rs.view(a), dask.array.from_array(a)])
    assert isinstance(joined, dask.array.Array)
    assert_same(joined.compute(), np.tile(a, 2))
    masked = np.ma.masked_array(a, a > 1)
    assert_same(np.concatenate([rs.view(a), masked]), np.concatenate([a, masked]))


BINARY = [
    "add",
    "sub",
    "mul",
    "matmul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "xor",
    "lshift",
]


@pytest.mark.parametrize("name", BINARY)
def test_arithmetic_gives_numpys_result(name):
    a, function = (counting(3, 3) + 1).astype("i2"), getattr(operator, name)
    view = rs.view(a).T
    for other in [a, rs.view(a), *([] if name == "matmul" else [2])]:
        plain = a if isinstance(other, rs.View) else other
        assert_same(function(view, other), function(a.T, plain))
        assert_same(function(other, view), function(plain, a.T))


@pytest.mark.parametrize("function", [operator.neg, operator.pos, operator.invert, abs])
def test_unary_operators(function):
    a = counting(2, 3) - 3
    assert_same(function(rs.view(a).T), function(a.T))


def test_a_write_to_a_result_reaches_the_source_just_where_it_would_in_numpy():
    for function in np.ravel, lambda a: np.ravel(a.T), lambda a: np.ravel(a.T, "F"), np.real:
        ours, theirs = np.arange(6).reshape(2, 3), np.arange(6).reshape(2, 3)
        function(rs.view(ours))[...] = 9
        function(theirs)[...] = 9
        assert ours.tolist() == theirs.tolist()
