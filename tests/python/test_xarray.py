"""Whole datasets, and what `save` says of an array for xarray and zarr-python to read."""

import numpy as np
import pytest

import restride as rs
from support import counting, filled

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore:numpy.ndarray")]
LARGE = (40, 50, 60)
AXES = ("time", "y", "x")


def varied(xarray):
    gaps = filled(LARGE, "f4")
    gaps[3:20] = np.nan
    time = np.datetime64("2021-03-04T05:06:07", "ns") + np.arange(40) * np.timedelta64(90, "m")
    when = np.broadcast_to(time[:, None, None], LARGE) + counting(*LARGE).astype("m8[ns]")
    when[0, 0] = np.datetime64("NaT", "ns")
    variables = {
        "t": (AXES, gaps, {"units": "K", "range": np.array([1, 2], "f4"), "odd": float("nan")}),
        "marked": (AXES, gaps, {}, {"_FillValue": -9999.0}),
        "packed": (AXES, counting(*LARGE) % 100 / 4, {}, {"dtype": "i2", "scale_factor": 0.25}),
        "when": (AXES, when),
        "span": (AXES, when - when[1]),
        "wet": (AXES, gaps > 0),
        "dry": ("y", np.arange(50) % 2 == 0),
        "zeros": (("y", "x"), np.zeros(LARGE[1:], "i4")),
        "wave": ("x", np.arange(60) * 1j),
        "none": ("nothing", np.zeros(0)),
        "crs": ((), 0, {"name": "Zürich"}),
    }
    coordinates = {
        "time": time,
        "x": np.array([f"n°{number}" for number in range(60)], object),
        "lat": (("y", "x"), filled(LARGE[1:], "f8")),
        "height": 2.0,
        "lone": ("other", [b"a", b"bc"]),
    }
    return xarray.Dataset(variables, coordinates, {"title": "made up", "n": np.int16(3)})


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_xarray_reads_back_an_identical_dataset(xarray, dask, version, is_lazy):
    given = varied(xarray)
    source = given.chunk(time=(7, 20, 13)) if is_lazy else given
    rs.save("a.zarr", source, chunks={"time": -1, "y": 8}, zarr_format=version, memory="64M")
    found = xarray.open_zarr("a.zarr")
    assert found.t.encoding["chunks"] == (40, 8, 60)
    assert (found.packed.encoding["dtype"], found.marked.encoding["_FillValue"]) == ("i2", -9999)
    xarray.testing.assert_identical(found.load(), given)
    numbers = [name for name in given.data_vars if given[name].dtype.kind in "biufc"]
    assert [found[name].dtype for name in numbers] == [given[name].dtype for name in numbers]


@pytest.mark.parametrize("shape", [(2, 3, 4), LARGE])
@pytest.mark.parametrize("scale", [np.float64(0.5), np.float32(0.1)])
def test_the_first_files_packing_changes_no_value(xarray, dask, netCDF4, shape, scale):
    for day, factor in enumerate([1, 1000]):
        values = (counting(*shape) % 200 * scale * factor).astype(scale.dtype)
        time = np.datetime64("2020-01-01", "ns") + np.arange(shape[0]) * np.timedelta64(1, "D")
        time = time + day * np.timedelta64(2400 + 1, "h")
        packing = {"dtype": "i2", "scale_factor": scale * factor, "_FillValue": -1, "zlib": True}
        part = xarray.Dataset({"t": (AXES, values)}, {"time": time})
        part.to_netcdf(f"{day}.nc", encoding={"t": packing, "time": {"dtype": "i4"}})
    with xarray.open_mfdataset("*.nc") as given:
        rs.save("a.zarr", given, chunks={"time": -1})
        assert xarray.get_options()["file_cache_maxsize"] == 128
        xarray.testing.assert_identical(xarray.open_zarr("a.zarr").load(), given.load())


def test_other_calendars_data_arrays_and_trees(xarray, netCDF4):
    time = xarray.date_range("2000-02-27", periods=5, calendar="noleap", use_cftime=True)
    array = xarray.DataArray(np.arange(5.0), {"time": time}, attrs={"units": "m"})
    rs.save("array.zarr", array)
    xarray.testing.assert_identical(xarray.open_dataarray("array.zarr", engine="zarr"), array)
    root = array.to_dataset(name="a")
    tree = xarray.DataTree.from_dict({"/": root, "/b/c": root.assign_attrs(k=1) * 2, "/d": None})
    rs.save("tree.zarr", tree)
    xarray.testing.assert_identical(xarray.open_datatree("tree.zarr", engine="zarr").load(), tree)


def test_what_a_store_cannot_hold_names_its_variable(xarray, folder):
    for variable, kind in [
        (("x", np.array([1, "a"], object)), (TypeError, ValueError)),
        (("x", [1, 2], {"when": object()}), TypeError),
    ]:
        with pytest.raises(kind, match="in the variable 'odd'"):
            rs.save("a.zarr", xarray.Dataset({"odd": variable}))
    assert not list(folder.iterdir())


@pytest.mark.parametrize("version", [2, 3])
def test_xarray_opens_an_array_from_memory(xarray, version):
    view = rs.view(counting(2, 3)).with_dims("y", "x")
    view.save("a.zarr", "a", attributes={"units": "m"}, zarr_format=version)
    view.T.astype("f4").save("a.zarr", "b", attributes={"_FillValue": 5})
    found = xarray.open_zarr("a.zarr")
    assert (found.a.attrs, found.a.values.tolist()) == ({"units": "m"}, [[0, 1, 2], [3, 4, 5]])
    assert found.b.isnull().values.tolist() == [[False, False], [False, False], [False, True]]


@pytest.mark.parametrize("version", [2, 3])
def test_attributes_a_fill_value_and_the_version(zarr, folder, version):
    options = {"chunks": 2, "fill_value": 7, "zarr_format": version}
    rs.view(np.array([7, 7, 0, 0], "u1")).save("a.zarr", attributes={"a": [1], "b": 2}, **options)
    rs.open("a.zarr").save("b.zarr", attributes={"b": None})
    found = zarr.open_array("a.zarr")
    assert (found.metadata.zarr_format, found.fill_value, found.nchunks_initialized) == (
        version,
        7,
        1,
    )
    assert found[:].tolist() == [7, 7, 0, 0]
    assert dict(zarr.open_array("b.zarr").attrs) == {"a": [1], "b": None}
    rs.save("c.zarr", {"a": counting(2)}, attributes={"k": {"deep": 1}}, zarr_format=version)
    assert dict(zarr.open_group("c.zarr").attrs) == {"k": {"deep": 1}}


def test_options_that_do_not_suit_are_refused():
    view = rs.view(counting(3)).astype("u1")
    view.save("a.zarr", "a")
    for path, options, kind, cause in [
        ("b.npy", {"attributes": {}}, ValueError, "only a Zarr store has attributes"),
        ("b.zarr", {"zarr_format": 4}, ValueError, "versions 2 and 3"),
        ("a.zarr/b", {"zarr_format": 2}, ValueError, "other version"),
        ("b.zarr", {"fill_value": 300}, OverflowError, "300"),
        ("b.zarr", {"attributes": {1: 2}}, TypeError, "keys are text"),
    ]:
        with pytest.raises(kind, match=cause):
            view.save(path, **options)


@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_another_format_gets_the_coordinates_too(xarray, suffix):
    given = xarray.Dataset({"v": ("x", [1.0, 2.0], {"units": "K"})}, {"x": [5, 7]})
    with pytest.warns(UserWarning, match="attributes and axes"):
        rs.save(f"a.{suffix}", given)
    found = {name: view.tolist() for name, view in rs.open_all(f"a.{suffix}").items()}
    assert found == {"v": [1.0, 2.0], "x": [5, 7]}


@pytest.mark.parametrize("version", [2, 3])
def test_missing_text_stays_missing(xarray, version):
    texts = {"v": ["a", np.nan, "abc"], "w": ["", None, "?"]}
    given = xarray.Dataset({name: ("x", np.array(own, object)) for name, own in texts.items()})
    rs.save("a.zarr", given, zarr_format=version)
    assert xarray.open_zarr("a.zarr", chunks=None).load().identical(given)


def test_a_coordinate_is_saved_alone_and_a_time_zone_is_refused(xarray):
    given = xarray.Dataset(coords={"x": [5, 7]}).x
    rs.save("a.zarr", given)
    assert xarray.open_dataarray("a.zarr", engine="zarr").identical(given)
    zoned = xarray.Dataset(coords={"t": xarray.date_range("2000", periods=2, tz="Asia/Tokyo")})
    with pytest.raises(TypeError, match="have a zone"):
        rs.save("b.zarr", zoned)


@pytest.mark.parametrize("version", [2, 3])
def test_packed_values_keep_their_meaning_through_any_library(xarray, zarr, version):
    given = xarray.Dataset({"v": (("y", "x"), [[0.25, np.nan], [1.5, 2.0]], {"units": "K"})})
    given.v.encoding = {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -99}
    rs.save("a.zarr", given, zarr_format=version)
    raw = xarray.open_zarr("a.zarr", mask_and_scale=False, chunks=None).v
    for source in (raw, zarr.open_array("a.zarr/v", mode="r")):
        for view in (rs.view(source).T, rs.view(source).T.astype("f4")):
            view.save("b.zarr", "v", force=True)
            assert xarray.open_zarr("b.zarr", chunks=None).v.identical(given.v.T)
        with pytest.raises(ValueError, match="marks as missing into data"):
            rs.view(source).astype("f4").affine(0.25).save("c.zarr")
        with pytest.warns(UserWarning, match="scale_factor"):
            rs.view(source).save("d.npy", force=True)
    rs.save("e.zarr", {"v": raw.load()})
    assert xarray.open_zarr("e.zarr", chunks=None).identical(given)
