"""The functions that stand in for NumPy's, and a view as NumPy and Python see it."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import restride as rs
from support import NUMERIC, arrays, assert_same, counting


@given(arrays())
def test_ascontiguousarray(a):
    found, expected = rs.ascontiguousarray(a), np.ascontiguousarray(a)
    assert_same(found, expected)
    assert found.flags.c_contiguous
    assert (found is a) == (expected is a)


def test_ascontiguousarray_casts_and_converts():
    a = counting(2, 3)
    assert_same(rs.ascontiguousarray(a, "f4"), a.astype("f4"))
    assert_same(rs.ascontiguousarray([[1, 2]], "u1"), np.array([[1, 2]], "u1"))
    assert_same(rs.ascontiguousarray(rs.view(a)[1, 1]), [4])
    assert not np.shares_memory(rs.ascontiguousarray(rs.view(a)), a)


@given(
    arrays(NUMERIC),
    st.sampled_from(["no", "equiv", "safe", "same_kind"]),
    st.data(),
)
def test_copyto(dst, casting, data):
    tails = st.sampled_from([dst.shape, dst.shape[1:]])
    src = data.draw(
        arrays([dst.dtype], tails) | arrays(NUMERIC, tails) | st.sampled_from([7, 300, 1.5])
    )
    where = data.draw(st.booleans() | arrays([np.dtype(bool)], tails))
    expected = dst.copy()
    try:
        np.copyto(expected, src, casting, where)
    except (TypeError, OverflowError) as error:
        with pytest.raises(type(error)):
            rs.copyto(dst, src, casting, where)
    else:
        rs.copyto(dst, src, casting, where)
    assert_same(dst, expected)


@given(arrays(NUMERIC), st.sampled_from(["stack", "concatenate"]), st.data())
def test_joins(first, name, data):
    axis = data.draw(st.integers(-first.ndim - 1, first.ndim))
    parts = [first, *data.draw(st.lists(arrays(NUMERIC, st.just(first.shape)), max_size=2))]
    views, join = [rs.view(part) for part in parts], getattr(rs, name)
    try:
        expected = getattr(np, name)(parts, axis)
    except ValueError as error:
        with pytest.raises(type(error)):
            join(views, axis)
        return
    assert_same(join(views, axis), expected)
    out = data.draw(arrays([expected.dtype], st.just(expected.shape)))
    assert join(parts, axis, out) is out
    assert_same(out, expected)


def test_concatenate_takes_uneven_parts_and_numpys_options():
    a, b = counting(2, 3), counting(2, 1)
    for options in ({"axis": 1}, {"axis": None}, {"axis": -1, "dtype": "f4"}):
        assert_same(rs.concatenate([a, b], **options), np.concatenate([a, b], **options))
    assert_same(rs.concatenate([[1], [2.5]]), [1, 2.5])
    assert_same(rs.stack(a, 1), a.T)
    with pytest.raises(TypeError, match="same_kind"):
        rs.concatenate([[1.5]], dtype=int)


def test_numpy_converts_what_restride_cannot_cast():
    assert_same(rs.concatenate([["a"], ["bc"]]), ["a", "bc"])
    assert_same(rs.ascontiguousarray(counting(2, 2).T, "U1"), [["0", "2"], ["1", "3"]])
    words = np.array(["a", "b"])
    rs.copyto(words, np.array([[1, 2]]), "unsafe", where=[0, 1])
    assert_same(words, ["a", "2"])


def test_parts_may_overlap_the_output():
    a = counting(6)
    rs.concatenate([a[4:], a[:4]], out=a)
    assert a.tolist() == [4, 5, 0, 1, 2, 3]


def test_asarray_copies_unless_told_not_to():
    a = counting(3, 4)
    view = rs.view(a).T[::-2]
    assert not np.shares_memory(np.asarray(view), a)
    assert_same(np.asarray(view, "f4"), a.T[::-2].astype("f4"))
    assert_same(np.asarray(view, "U2"), a.T[::-2].astype("U2"))
    np.asarray(view, copy=False)[0, 1] = -1
    assert a[1, 3] == -1
    assert not np.asarray(view.broadcast_to((2, 2, 3)), copy=False).flags.writeable
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(view[:, [0, 2, 1]], copy=False)


def test_order_a_keeps_fortran_order():
    view = rs.view(counting(3, 4))
    assert view.T.copy(order="A").flags.f_contiguous
    assert view[:, ::2].copy(order="A").flags.c_contiguous


def test_a_view_converts_to_python_values():
    view = rs.view(counting(2, 3))
    assert [row.tolist() for row in view] == [[0, 1, 2], [3, 4, 5]]
    assert (int(view[1, 1, ...]), float(view[1, 1, ...]), complex(view[1, 1, ...])) == (4, 4, 4)
    assert (bool(view[0, 0, ...]), bool(view[0, 1, ...]), len(view)) == (False, True, 2)
    assert (view.T.item(1), view.item(1, 2), view.item((0, 1))) == (3, 5, 1)
    assert [row.tolist() for row in reversed(view)] == [[3, 4, 5], [0, 1, 2]]
    assert (f"{view[0, 1, ...]:.1f}", "abc"[view[0, 2, ...]], 5 in view, 6 in view) == (
        "1.0",
        "c",
        True,
        False,
    )
    assert view[view > 3].tolist() == [4, 5]
    with pytest.raises(TypeError, match="0-d"):
        iter(view[0, 0, ...])


@pytest.mark.parametrize(
    "convert", [bool, int, float, complex, lambda a: a.item(), lambda a: f"{a:.1f}"]
)
def test_many_elements_are_no_scalar_and_are_not_read(convert):
    huge = np.broadcast_to(1.0, (2**28, 2**28))
    with pytest.raises((TypeError, ValueError)) as expected:
        convert(huge)
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        convert(rs.view(huge))


def test_repr_shows_shape_dtype_and_steps():
    view = rs.view(counting(4, 5))[1:, ::-2].oindex[[0, 2], ..., None].astype(">f4")
    steps = "int64[4, 5][1:, ::-2].oindex[int[2], ..., None].astype(>f4)"
    assert repr(view) == f"<restride.View (2, 3, 1) >f4: {steps}>"


def test_the_repr_of_a_long_chain_keeps_its_end():
    view = rs.view(counting(9))
    for _ in range(1000):
        view = view.flip(0)
    assert len(repr(view)) < 400
    assert repr(view[2:]).endswith(".flip(0)[2:]>")


def test_explain_tells_a_transposition_from_a_plain_copy():
    view = rs.view(np.empty((512, 512), np.float32))
    assert "transpos" in view.T.explain()
    assert "transpos" not in view.T.explain(order="F")


@pytest.mark.parametrize("dtype", [str, "S"])
@pytest.mark.parametrize("name", ["concatenate", "stack"])
def test_a_join_sizes_an_unsized_dtype(name, dtype):
    parts = [np.array(["de"], dtype), np.array(["abc"], dtype)]
    assert_same(getattr(rs, name)(parts, dtype=dtype), getattr(np, name)(parts, dtype=dtype))


def test_an_unsized_dtype_follows_the_source():
    days, numbers = np.array(["2020-01-01"], "M8[D]"), counting(3, 4).T
    for a, dtype in [(numbers, "U"), (days, "M8"), (days.astype("U"), "M8")]:
        assert_same(rs.ascontiguousarray(a, dtype), np.ascontiguousarray(a, dtype))
        assert_same(rs.ascontiguousarray(rs.view(a), dtype), np.ascontiguousarray(a, dtype))
    assert_same(rs.concatenate([days, days], dtype="M8"), days.repeat(2))
    assert_same(rs.view(days).astype("M8"), days)


def test_bytes_are_those_of_a_copy():
    a = np.array([[5, 1], [2, 3]], "u2")
    assert bytes(rs.view(a)[0]) == a[0].tobytes()
    assert bytes(rs.view(a)[0, 0, ...]) == a[0, 0].tobytes()
    for order in ("C", "F", "A", None):
        assert rs.view(a).T.tobytes(order) == a.T.tobytes(order)


def test_none_is_an_empty_mask_and_the_default_order():
    a = counting(3, 4)
    rs.copyto(a, 7, where=None)
    assert_same(a, counting(3, 4))
    assert rs.view(a).T.copy(order=None).flags.c_contiguous
    assert_same(rs.view(a).T.reshape(-1, order=None).astype(a.dtype, order=None), a.T.ravel())


def test_flat_is_a_sequence():
    a = counting(3, 4).T
    assert_same(np.asarray(rs.view(a).flat), a.ravel())
    assert list(rs.view(a).flat) == list(a.flat)
    with pytest.raises(TypeError, match="key"):
        list(rs.view(a).oindex)
