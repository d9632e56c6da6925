"""Bad input raises an ordinary exception that names the cause, and writes nothing."""

import numpy as np
import pytest
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import as_strided

import restride as rs
from support import assert_same, counting


def read_only(a):
    a.flags.writeable = False
    return a


MISTAKES = [
    ("rs.view([1, 2])", TypeError, "type list"),
    ("rs.view(np.array([None]))", TypeError, "holds objects"),
    ("rs.view(np.zeros(1, 'i4,O'))", TypeError, "holds objects"),
    ("rs.view(np.array(['a'], 'T'))", TypeError, "holds objects"),
    ("v.astype(object)", TypeError, "holds objects"),
    ("v.astype('no such type')", TypeError, "not understood"),
    ("v.astype('i1', casting='safe')", TypeError, "safe"),
    ("rs.view(a.view('M8[s]')).astype('M8[D]')", TypeError, "cannot cast"),
    ("rs.view(a.view('M8[s]')).copy(out=a.view('M8[D]'))", TypeError, "out has dtype"),
    ("v[2]", IndexError, "index 2 .* axis 0"),
    ("v[:, [0, -4]]", IndexError, "index -4 .* axis 1"),
    ("v[0, 0, 0]", IndexError, "too many"),
    ("v[..., ...]", IndexError, "only one"),
    ("v[10**30]", IndexError, "too large"),
    ("v[np.array([2**63], 'u8')]", IndexError, "out of range"),
    ("v[1.0]", IndexError, "float"),
    ("v['x']", IndexError, "str"),
    ("v[np.array([None])]", IndexError, "object"),
    ("v[[True]]", IndexError, "mask"),
    ("v[[0, 1], [0, 1, 2]]", IndexError, "broadcast"),
    ("v[(None,) * 63]", IndexError, "more than 64 axes"),
    ("v[::0]", ValueError, "zero"),
    ("v[0.5:]", TypeError, "slice indices"),
    ("v.flat[6]", IndexError, "6"),
    ("v.flat[0, 1]", IndexError, "one index"),
    ("v.take([6])", IndexError, "6"),
    ("v.take(np.array([1.0]))", TypeError, "integer"),
    ("v.take([1], mode='fold')", ValueError, "fold"),
    ("v.take_along_axis(a > 0)", IndexError, "integer"),
    ("v.transpose(0)", ValueError, "permutation"),
    ("v.transpose(0, 0)", ValueError, "permutation|more than once"),
    ("v.transpose(0, 2)", AxisError, "axis 2"),
    ("v.transpose(range(10**12))", ValueError, "more than 64"),
    ("v.flip(2)", AxisError, "axis 2"),
    ("v.flip((0, -2))", ValueError, "more than once"),
    ("v.flip(0.5)", TypeError, "integer"),
    ("v.moveaxis((0, 1), 0)", ValueError, "as many"),
    ("v.roll((1, 2, 3), (0, 1))", ValueError, "broadcast"),
    ("v.squeeze(0)", ValueError, "length 2"),
    ("v.reshape(4, -1)", ValueError, "cannot reshape"),
    ("v.reshape(6, order='X')", ValueError, "order"),
    ("v.broadcast_to((-1, 3))", ValueError, "negative"),
    ("v[0, 0, ...].broadcast_to((2, 2, 5, 5581, 8681, 49477, 384773))", ValueError, "overflows"),
    ("v[0, 0, ...].broadcast_to(2**62).copy()", ValueError, "too big"),
    ("v[0, 0, ...].broadcast_to(2**55).copy()", MemoryError, "allocate"),
    ("v[rs.view(a)[0, 0, ...].broadcast_to(2**55)]", MemoryError, "allocate"),
    ("v.windows(4)", ValueError, "window of 4"),
    ("v.digit_reverse([2, 2])", ValueError, "radices"),
    ("v.rearrange('a b -> a c')", ValueError, "pattern"),
    ("v.affine(1, 0)", TypeError, "floats"),
    ("v.astype(float).affine([1, 2], 0)", ValueError, "cannot broadcast"),
    ("v.astype(float).affine([1, 2], 0, 1)", ValueError, "2 factors"),
    ("v.astype(float).affine(None, 0)", TypeError, "cannot cast"),
    ("v.copy(threads=0)", ValueError, "threads"),
    ("v.T.copy(out=a)", ValueError, "shape"),
    ("v.astype(float).copy(out=a)", TypeError, "out has dtype"),
    ("v.flip().copy(out=read_only(a[:]))", ValueError, "read-only"),
    ("v.flip().copy(out=as_strided(a, (2, 3), (8, 8)))", ValueError, "overlap"),
    ("v[[0, 5]] = 9", IndexError, "index 5"),
    ("v[:] = [9, 9]", ValueError, "broadcast"),
    ("v[:] = np.array(1j)", TypeError, "imaginary"),
    ("v.astype(float)[:] = 9", ValueError, "read-only"),
    ("v.windows(2)[:] = 9", ValueError, "read-only"),
    ("rs.view(b'ab')[0] = 9", ValueError, "read-only"),
    ("rs.view(a.view('i8,i8,i8')[['f0', 'f2']])[:] = 9", ValueError, "some fields"),
    ("del v[0]", ValueError, "delete"),
    ("rs.copyto(a, 9, where=a)", TypeError, "bool"),
    ("rs.stack([])", ValueError, "at least one"),
    ("rs.stack([a[1], a[0, :2]], out=a)", ValueError, "shape"),
    ("rs.concatenate([a[1:], a[:1] * 1.5], out=a)", TypeError, "same_kind"),
    ("rs.concatenate([a], out=a, dtype=int)", TypeError, "not both"),
]


@pytest.mark.parametrize(("code", "error", "cause"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_is_named_and_writes_nothing(code, error, cause):
    a = counting(2, 3)
    names = {"np": np, "rs": rs, "read_only": read_only, "as_strided": as_strided}
    with pytest.raises(error, match=cause):
        exec(code, names | {"a": a, "v": rs.view(a)})
    assert_same(a, counting(2, 3))


@pytest.mark.parametrize("value", [-0.5, [-0.5], np.array([-0.5]), np.float32(-0.5), 1j, "1"])
def test_add_refuses_a_higher_kind(value):
    a = np.array([10], "u1")
    with pytest.raises(TypeError, match="cannot add"):
        rs.view(a)[[0]].add(value)
    rs.view(a)[[0]].add([1])
    assert a[0] == 11


@pytest.mark.parametrize(
    "write",
    [
        lambda out: rs.view(np.arange(3)).copy(out=out),
        lambda out: rs.view(np.arange(3)).take([2, 1, 0], out=out),
        lambda out: rs.view(np.ones((2, 3), int)).sum(0, out=out),
        lambda out: rs.view(np.ones((2, 3), "u1")).max(0, out=out),
    ],
)
def test_out_cannot_repeat_a_position(write):
    a = np.zeros(3, int)
    with pytest.raises(ValueError, match="repeat"):
        write(rs.view(a)[[0, 0, 1]])
    assert not a.any()
    write(rs.view(a)[[2, 0, 1]])
    assert a.any()


def test_some_fields_are_refused_behind_any_views(tmp_path):
    a = np.memmap(tmp_path / "a", [("a", "i4"), ("b", "i4"), ("c", "i4")], "w+", shape=2)
    a["b"] = 9
    some = a[["a", "c"]]
    for part in (
        np.asarray(some),
        some.view(np.recarray),
        np.array(a)[["a", "c"]].view(np.recarray),
    ):
        with pytest.raises(ValueError, match="some fields"):
            rs.view(part)[:] = (1, 2)
    assert a.tolist() == [(0, 9, 0)] * 2


@pytest.mark.parametrize("size", [1, 1 << 21])
def test_a_resized_array_is_refused(size):
    a = np.ones(1 << 20)
    views = rs.view(a), rs.view(a[::2])
    a.resize(size, refcheck=False)
    for view in views:
        with pytest.raises(BufferError, match="resized"):
            view.copy()
        with pytest.raises(BufferError, match="resized"):
            view[...] = 0
