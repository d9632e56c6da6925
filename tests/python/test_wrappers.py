"""Masked arrays, other subclasses, and wrappers that may hold no memory at all."""

from collections import deque

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting

#: Every way in for an array `x` of three integers. `a` is a plain one, and `v` a view of it.
READS = [
    "rs.view(x).mean()",
    "rs.ascontiguousarray(x)",
    "rs.ascontiguousarray(x[::-1], 'f4')",
    "rs.ascontiguousarray([x, x])",
    "rs.concatenate([a, x])",
    "rs.stack([[a], (x,)])",
    "rs.stack([deque([x])])",
    "rs.copyto(a, x)",
    "rs.copyto(a, [x])",
    "rs.copyto(a, 7, where=x > 0)",
    "v.__setitem__(..., x)",
    "v[None].__setitem__(..., [x])",
    "v.oindex.__setitem__(x, 7)",
    "v.add(x)",
    "v[None].add([x])",
    "v.__iadd__(x).copy()",
    "v[x].copy()",
    "v[x > 0].copy()",
    "v.flat[[x]].copy()",
    "v.take(x, mode='clip').copy()",
    "v.take_along_axis(x).copy()",
    "v.astype('f4').affine(x, 0, 0).copy()",
    "v.astype('f4').affine(1, x, 0).copy()",
]
WRITES = [
    "rs.view(x).__setitem__(1, 7)",
    "rs.copyto(x, a)",
    "v.copy(out=x)",
    "v.take([2, 1, 0], out=x)",
    "v[None].sum(0, out=x)",
    "rs.concatenate([a], out=x)",
]


def run(code, x):
    a = counting(3) + 10
    return eval(code, {"rs": rs, "deque": deque, "x": x, "a": a, "v": rs.view(a)}), a


class Metres(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options).view(Metres)


class Tagged(np.ndarray):
    """A subclass that leaves the meaning of its elements alone."""


@pytest.mark.parametrize("code", READS + WRITES)
def test_masked_elements_are_refused(code):
    x = np.ma.array([2, 0, 1], mask=[False, True, False])
    with pytest.raises(ValueError, match=r"masked elements.*filled"):
        run(code, x)
    assert x.data.tolist() == [2, 0, 1]


@pytest.mark.parametrize("code", READS + WRITES)
def test_a_subclass_with_rules_of_its_own_is_refused(code):
    with pytest.raises(TypeError, match=r"Metres.*np\.asarray"):
        run(code, np.array([2, 0, 1]).view(Metres))


@pytest.mark.parametrize("code", READS + WRITES)
@pytest.mark.parametrize(
    "wrap", [np.ma.array, lambda x: np.ma.array(x, mask=False), lambda x: x.view(Tagged)]
)
def test_with_nothing_masked_a_subclass_is_a_plain_array(code, wrap):
    plain, wrapped = np.array([2, 0, 1]), wrap(np.array([2, 0, 1]))
    np.testing.assert_equal(run(code, wrapped), run(code, plain))
    assert_same(wrapped, plain)


def test_a_mask_that_is_set_later_is_noticed(folder):
    x = np.ma.array([1.0, 2.0])
    view = rs.view(x).flip()
    assert type(view.copy()) is type(rs.ascontiguousarray(x)) is np.ndarray
    x[0] = np.ma.masked
    for use in view.copy, view.sum, view.tolist, lambda: view.add(1), lambda: view.save("a.npy"):
        with pytest.raises(ValueError, match="masked"):
            use()


def test_masks_in_other_forms_are_refused():
    class Variable:
        """Reads as netCDF4's do."""

        def __array__(self, dtype=None, copy=None):
            return masked

    masked, view = np.ma.masked_equal([1.0, -9.0], -9.0), rs.view(np.zeros(2))
    for value in np.ma.masked, [1, np.ma.masked], Variable():
        with pytest.raises(ValueError, match="masked"):
            view[...] = value
    records = np.ma.array(np.zeros(2, "i4,f4"), mask=[(False, False), (False, True)])
    for source in records, records[1], Variable():
        with pytest.raises(ValueError, match="masked"):
            rs.view(source)
    assert rs.view(records[:1]).tolist() == [(0, 0)]
    with pytest.raises(TypeError, match="Metres"):
        rs.view(np.ma.array(np.ones(2).view(Metres)))


class Computed:
    """Ignores `copy=False`."""

    def __array__(self, dtype=None, copy=None):
        return np.zeros(3, int)


class Described:
    @property
    def __array_interface__(self):
        return {"shape": (3,), "typestr": "<i8", "data": bytearray(24)}


@pytest.fixture(params=["dask", "chunked", "stored", "zarr", "computed", "described", "flat"])
def lazy(request, xarray, zarr, dask, folder):
    zeros = xarray.DataArray(np.zeros(3, int), name="t")
    zeros.to_zarr("in.zarr", consolidated=False)
    return {
        "dask": zeros.chunk(2).data,
        "chunked": zeros.chunk(2),
        "stored": xarray.open_zarr("in.zarr", consolidated=False, chunks=None).t,
        "zarr": zarr.open_array("in.zarr/t"),
        "computed": Computed(),
        "described": Described(),
        "flat": np.zeros(6, int)[::2].flat,
    }[request.param]


def test_what_is_not_memory_is_read_but_never_written(lazy):
    is_sliced = hasattr(lazy, "shape")
    kind, cause = (ValueError, "read-only") if is_sliced else (TypeError, "not one array in memory")
    for code in WRITES if is_sliced else ["rs.view(x)", *WRITES]:
        with pytest.raises(kind, match=cause):
            run(code, lazy)
    assert run("rs.copyto(a, x)", lazy)[1].tolist() == [0, 0, 0]


def test_a_lazy_array_is_viewed_without_being_loaded(xarray, dask):
    import dask.array as da

    never = da.from_delayed(dask.delayed(pytest.fail)("it was computed"), (3,), float)
    for source in never, xarray.DataArray(never), xarray.Variable("x", never):
        assert rs.View.stack([source, rs.view(source).flip()]).shape == (2, 3)


def test_a_wrapper_of_memory_is_live(xarray):
    wrapper = xarray.DataArray(np.zeros(3), {"x": [1, 2, 3]})
    rs.view(np.arange(3.0)).copy(out=wrapper)
    rs.view(wrapper).flip()[0] = 7
    assert wrapper.values.tolist() == [0, 1, 7]
    assert rs.view(wrapper.x).tolist() == [1, 2, 3]


def test_an_image_that_hands_out_bytes_is_read_only():
    class Image:
        @property
        def __array_interface__(self):
            return {"shape": (2,), "typestr": "u1", "data": bytes([4, 5])}

    assert rs.view(Image()).flip().tolist() == [5, 4]
    with pytest.raises(ValueError, match="read-only"):
        rs.copyto(Image(), 0)
