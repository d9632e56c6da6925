"""Missing and packed values through casts and affine steps, as xarray reads them."""

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]
NAN = np.nan


@pytest.fixture(params=[2, 3])
def store(request, xarray):
    """Writes the variable `t` of `in.zarr`, in either version."""

    def write(values, attrs=None, **encoding):
        values = np.asarray(values)
        dataset = xarray.Dataset({"t": (["y", "x"][-values.ndim :], values, attrs)})
        dataset.to_zarr("in.zarr", mode="w", encoding={"t": encoding}, zarr_format=request.param)
        return rs.open("in.zarr", "t")

    return write


@pytest.fixture
def saved(xarray):
    """What xarray makes of a view once it is saved."""

    def read(view):
        view.save("out.zarr", "t", force=True)
        return xarray.open_zarr("out.zarr", consolidated=False, chunks=None).t

    return read


def equal(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected)


@pytest.mark.parametrize("key", ["_FillValue", "missing_value"])
@pytest.mark.parametrize(
    ("stored", "marker"),
    [("f8", 1e20), ("f8", -9999), ("f4", -9999), ("i2", -9999), ("i4", -(2**31) + 1), ("u1", 255)],
)
def test_what_is_missing_stays_so_in_any_float(store, saved, key, stored, marker):
    view = store([[20, NAN], [NAN, 3]], dtype=stored, **{"_FillValue": None, key: marker})
    for dtype in "f2", "f4", ">f8":
        cast = view.astype(dtype)
        equal(saved(cast), [[20, NAN], [NAN, 3]])
        equal(saved(cast.affine(2, 1).T), [[41, NAN], [NAN, 7]])
        equal(saved(cast.affine([1, 0], [0, 5], axis=1)), [[20, NAN], [NAN, 5]])
        equal(cast.affine(2, 1), [[41, NAN], [NAN, 7]])


def test_data_that_lands_on_the_marker_stays_data(store, saved):
    view = store([1e-60, NAN, -1], dtype="f8", _FillValue=0)
    equal(saved(view.astype("f4")), [0, NAN, -1])
    equal(saved(view.affine(1, 1)), [1, NAN, 0])


def test_a_marker_that_the_new_type_holds_is_kept(store, saved):
    view = store([7, NAN], dtype="i2", _FillValue=-9999)
    for dtype in "f4", "i8", "c8":
        out = saved(view.astype(dtype))
        assert (out.encoding["_FillValue"], out.isnull().values.tolist()) == (-9999, [False, True])
        equal(view.astype(dtype), [7, -9999])
    equal(saved(store([7.5, NAN], dtype="f8", _FillValue=-9999).astype("i2")), [7, NAN])


@pytest.mark.parametrize(
    ("encoding", "steps", "cause"),
    [
        ({}, lambda v: v.astype("i2"), "marked NaN"),
        ({"_FillValue": None}, lambda v: v.astype("?"), "marked NaN"),
        ({"_FillValue": 1e20}, lambda v: v.astype("i4"), "missing elements"),
        ({"dtype": "i2", "_FillValue": -9999}, lambda v: v.astype("u1"), "marked -9999"),
        ({"dtype": "i8", "_FillValue": 2**40 + 1}, lambda v: v.astype("f4"), "missing"),
        ({"_FillValue": -9999}, lambda v: v.affine(1, 1).astype("i2"), "marked -9999"),
    ],
)
def test_a_type_that_cannot_mark_is_refused_only_if_something_is_missing(
    store, saved, encoding, steps, cause
):
    view = store([3.0, NAN, 1.0], **encoding)
    for use in steps(view).copy, lambda: saved(steps(view)), lambda: steps(view).save("a.npy"):
        with pytest.raises(ValueError, match=cause):
            use()
    out = saved(steps(view[::2]))
    equal(out, steps(rs.view(np.array([3.0, 1.0]))))
    assert "_FillValue" not in out.encoding


@pytest.mark.parametrize(("stored", "value"), [("f8", -99.5), ("i2", 157)])
def test_an_integer_that_would_become_the_marker_is_refused(store, saved, stored, value):
    view = store([value, NAN, 1], dtype=stored, _FillValue=-99).astype("i1")
    with pytest.raises(ValueError, match="other elements into -99"):
        saved(view)
    equal(saved(view[1:]), [NAN, 1])


def test_a_flat_file_gets_nan_and_not_a_shifted_marker(store):
    store([20, NAN], dtype="f4", _FillValue=-9999)
    assert "_FillValue" in convert("in.zarr", "t.npy", "--name", "t", "--affine", "1:0.5")
    equal(np.load("t.npy"), [20.5, NAN])


def test_the_fill_value_takes_the_steps_too(zarr):
    zarr.create_array("a.zarr", shape=(4,), chunks=(2,), dtype="i2", fill_value=-9)[:2] = 1
    rs.open("a.zarr").astype("f4").affine(2, 1).save("b.zarr")
    out = zarr.open_array("b.zarr")
    assert (out.fill_value, out.nchunks_initialized, list(out[:])) == (-17, 1, [3, 3, -17, -17])


def test_packed_values_are_scaled_once(store, saved):
    packing = {"scale_factor": np.float32(0.01), "add_offset": np.float32(5)}
    view = store([1.25, NAN, 6], dtype="i2", _FillValue=-9999, **packing).astype("f4")
    for steps, expected in [
        (view.astype("f2"), [1.25, NAN, 6]),
        (view.affine(0.01, 5), [1.25, NAN, 6]),
        (view.affine(0.01, 5).affine(1, 10), [11.25, NAN, 16]),
    ]:
        np.testing.assert_allclose(saved(steps), expected, rtol=1e-5)
    refuses("a first affine step", "in.zarr", "o.zarr", "--cast", "float32", "--affine", "1:273")


def test_bounds_follow_the_values(store, saved):
    attrs = {"valid_range": [0, 10], "valid_min": 1, "actual_range": [2.0, 4.0], "units": "m"}
    view = store([[2.0, 4.0]], attrs)
    expected = {"valid_range": [-19, 1], "valid_max": -1, "actual_range": [-7, -3], "units": "m"}
    assert saved(view.affine(-2, 1)).attrs == expected
    assert saved(view.astype("f4")).attrs == attrs
    with pytest.raises(ValueError, match="valid_range cannot follow"):
        saved(view.affine([1, 2], 0, axis=1))


def test_bools_and_unsigned_bytes_are_not_decoded_again(store, saved):
    equal(saved(store([True, False]).astype("f4").affine(2, 1)), [3, 1])
    view = store(np.array([-1, 1], "i1"), {"_Unsigned": "true"})
    with pytest.raises(ValueError, match="cast to uint8 first"):
        saved(view.astype("f4"))
    equal(saved(view.astype("u1").astype("f4")), [255, 1])


def test_a_complex_marker_is_rounded_with_the_elements(store, saved):
    out = saved(store([1j, NAN], _FillValue=1e20 + 0j).astype("c8"))
    assert out.isnull().values.tolist() == [False, True]


def test_a_missing_position_is_not_position_0(store):
    positions, values = store([2, NAN]).astype("i8"), rs.view(np.arange(3) * 10)
    equal(values[positions[:1]], [20])
    for use in lambda: values[positions], positions.sum, positions.to_dask().compute:
        with pytest.raises(ValueError, match="marked NaN"):
            use()
