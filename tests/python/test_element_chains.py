"""Random chains with operands, rounding and other meanings for bytes, beside eager NumPy."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import NUMERIC, arrays, assert_same, filled, packed, unpacked
from test_chains import draw_chain

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw_operand(draw, shape, dtype):
    """An array that broadcasts to a shape, and a view or an array of the same values."""
    own = [draw(st.sampled_from([1, n])) for n in shape[draw(st.integers(0, len(shape))) :]]
    blocks = [draw(st.sampled_from([1, 2, 3])) for _ in own]
    few = [-(-n // block) for n, block in zip(own, blocks, strict=True)]
    a = filled(few, dtype, draw(st.integers(0, 9)))
    view = rs.view(a)
    for axis, block in enumerate(blocks):
        a, view = a.repeat(block, axis), view.repeat(block, axis)
    key = (*map(slice, own), ...)
    return a[key], draw(st.sampled_from([a[key], view[key]]))


def draw_work(draw, view, a):
    """One step of element work."""
    kind, last = a.dtype.kind, a.shape[-1] if a.ndim else None
    steps = ["real", "imag", "view"] + ["clip", "round", "cast"] * (kind in "iuf")
    steps += ["affine"] * 2 * (kind == "f") + ["unpack", "pack"] * (kind in "iu" and a.ndim > 0)
    bits = draw(st.sampled_from([1, 2, 4]))
    match draw(st.sampled_from(steps)):
        case "real":
            return view.real, a.real
        case "imag":
            return view.imag, a.imag
        case "cast":
            dtype = draw(st.sampled_from(["f4", "f8"]))
            return view.astype(dtype), a.astype(dtype)
        case "round":
            decimals = draw(st.sampled_from([0, 0, 1, -1])) if kind == "f" and a.itemsize > 2 else 0
            return view.round(decimals), np.asarray(a.round(decimals), a.dtype)
        case "clip":
            (low, lazy), high = (
                draw_operand(draw, a.shape, a.dtype),
                draw(st.sampled_from([None, 70])),
            )
            low, lazy = draw(st.sampled_from([(low, lazy), (20, 20)]))
            return view.clip(lazy, high), np.asarray(a.clip(low, high))
        case "affine":
            wide = "f8" if a.itemsize == 8 else "f4"
            (scale, first), (offset, second) = (draw_operand(draw, a.shape, wide) for _ in "ab")
            return view.affine(first, second), np.asarray(a.astype(wide) * scale + offset, a.dtype)
        case "unpack":
            signed = draw(st.booleans())
            return view.unpack(bits, signed=signed), unpacked(a, bits, signed)
        case "pack" if last % (8 // bits) == 0:
            return view.pack(bits), packed(a, bits)
    fits = lambda size: size == a.itemsize or (a.ndim and last * a.itemsize % size == 0)  # noqa: E731
    dtypes = [np.dtype(it) for it in ["u1", "i2", ">u2", "u4", "i8"] if fits(np.dtype(it).itemsize)]
    if not dtypes:
        return view, a
    dtype = draw(st.sampled_from(dtypes))
    return view.view(dtype), np.frombuffer(a.tobytes(), dtype).reshape(
        (*a.shape[:-1], last * a.itemsize // dtype.itemsize) if a.ndim else ()
    )


def draw_all(draw, view, a):
    for _ in range(draw(st.integers(1, 3))):
        view, a = draw_work(draw, view, a)
        if draw(st.booleans()):
            view, a = draw_chain(draw, view, a)
        if a.size > 2000:
            break
    return view, a


@given(arrays(NUMERIC), st.data())
def test_in_memory(a, data):
    view, expected = draw_all(data.draw, rs.view(a), a)
    assert_same(view.copy(), expected)
    out = data.draw(arrays([view.dtype], st.just(view.shape)))
    assert_same(view.copy(out=out), expected)
    assert_same(pickle.loads(pickle.dumps(view, 5)).copy(), expected)
    if expected.dtype.kind in "iu" and expected.size:
        assert view.max() == expected.max()


@settings(max_examples=settings.default.max_examples // 2)
@given(arrays(NUMERIC), st.sampled_from(["npy", "npz", "zarr"]), st.data())
def test_between_files(tmp_path_factory, a, format, data):
    source, target = (tmp_path_factory.mktemp("chain") / f"a.{format}" for _ in "ab")
    options = {"npz": {"compress": True}, "zarr": {"chunks": (2,) * a.ndim}}.get(format, {})
    rs.view(a).save(source, **options)
    view = rs.open(source)
    view, expected = draw_all(data.draw, view, a.astype(view.dtype))
    assert_same(view.copy(), expected)
    assert_same(pickle.loads(pickle.dumps(view)).copy(), expected)
    view.save(target)
    assert_same(rs.open(target).astype(expected.dtype).copy(), expected)
