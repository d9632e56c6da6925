"""Datasets and images stay what xarray, zarr-python and OME-Zarr readers took them for."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses, snapshot
from support import counting

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
    pytest.mark.filterwarnings("ignore:Object at"),
    pytest.mark.filterwarnings("ignore:The data type"),
]


@pytest.fixture(params=[2, 3])
def dataset(request, xarray):
    """The dataset in `in.zarr`, in either version."""
    days = np.array(["2020-01-01", "2020-01-03"], "M8[ns]")
    made = xarray.Dataset(
        {
            "t": (("time", "lat", "lon"), counting(2, 3, 4).astype("f8")),
            "count": (("lat", "lon"), counting(3, 4)),
            "seen": ("time", days + 1),
            "lat_bounds": (("lat", "edge"), counting(3, 2) * 1.5),
        },
        {
            "time": days,
            "lat": ("lat", [-60.1, 0, 60.1], {"bounds": "lat_bounds"}),
            "lon": [0.0, 90, 180, 270],
            "depth": (("lat", "lon"), counting(3, 4) / 7),
        },
        {"title": "sea"},
    )
    made.to_zarr("in.zarr", zarr_format=request.param)
    return made


@pytest.fixture
def opened(xarray):
    return lambda path="out.zarr", **options: xarray.open_zarr(path, chunks=None, **options)


def test_casts_and_affine_steps_are_for_data_variables(dataset, opened):
    notes = convert("in.zarr", "out.zarr", "--cast", "float32", "--affine", "1:0.5")
    assert '"depth", "lat", "lat_bounds", "lon", "time"' in notes
    assert '"seen"' in notes
    changed = {name: dataset[name].astype("f4") + np.float32(0.5) for name in ("t", "count")}
    assert opened().identical(dataset.assign(changed))
    assert (opened().t.dtype, opened()["count"].dtype) == ("f4", "f4")


def test_a_coordinate_changes_only_if_it_is_named(dataset, opened):
    convert("in.zarr", "out.zarr", "--only", "t*", "--only", "lo*", "--affine", "1:-180")
    expected = dataset.assign(t=dataset.t - 180).assign_coords(lon=dataset.lon - 180)
    assert opened().identical(expected)


@pytest.mark.parametrize(
    "steps",
    [
        ["--only", "t", "--flip", "1"],
        ["--only", "t", "--index", ":, :, [0,2,1,3]"],
        ["--only", "t", "--index", "0"],
        ["--only", "t", "--reshape", "2,4,3"],
        ["--only", "lon", "--flip", "0"],
        ["--only", "count", "--index", ":2"],
        ["--flip", "0"],
    ],
)
def test_data_is_not_parted_from_its_coordinates(dataset, steps):
    for output in "out.zarr", "out.npz":
        refuses("from its coordinate", "in.zarr", output, *steps)


def test_steps_that_keep_the_coordinates_are_taken(dataset, opened):
    convert("in.zarr", "out.zarr", "--only", "t", "--transpose", "2,0,1")
    assert opened().identical(dataset.assign(t=dataset.t.transpose("lon", "time", "lat")))
    along_lon = ["--only", "t", "--only", "count", "--only", "depth", "--only", "lon"]
    convert("in.zarr", "out.zarr", "--force", *along_lon, "--index", "..., [3,0,1]")
    assert opened().identical(dataset.isel(lon=[3, 0, 1]))


def test_variables_keep_their_axes_names_and_lengths(xarray):
    xarray.Dataset({"a": ("x", [1, 2]), "b": ("x", [3, 4])}).to_zarr("in.zarr")
    refuses("would have length", "in.zarr", "out.zarr", "--only", "a", "--index", ":1")
    refuses("an axis without a name", "in.zarr", "out.zarr", "--index", "None")


def test_a_geotransform_holds_its_pixels_in_place(xarray):
    band = (("y", "x"), counting(2, 2), {"grid_mapping": "crs"})
    crs = ((), 0, {"GeoTransform": "0 1 0 2 0 -1"})
    xarray.Dataset({"band": band, "crs": crs}).to_zarr("in.zarr")
    refuses("GeoTransform", "in.zarr", "out.zarr", "--only", "band", "--flip", "0")


def test_an_array_joins_a_dataset_only_if_it_fits(dataset, opened):
    shutil.copytree("in.zarr", "twin.zarr")
    t, twin, lat = rs.open("in.zarr", "t"), rs.open("twin.zarr", "t"), rs.open("in.zarr", "lat")
    before = snapshot()
    for view, name, cause in [
        (rs.view(np.ones(3)), "u", "an axis without a name"),
        (t[:, :2], "u", "would have length 2"),
        (t.flip(1), "u", "from its coordinate"),
        (t.flip(1), "t", "from its coordinate"),
        (twin.roll(1, 2), "u", "from its coordinate"),
        (lat.flip(), "lat", "from its coordinate"),
    ]:
        for arguments in ("in.zarr", name), (f"in.zarr/{name}",):
            with pytest.raises(ValueError, match=cause):
                view.save(*arguments, force=True)
    assert snapshot() == before

    twin[0].T.save("in.zarr", "u")
    t.affine(2, 0).save("in.zarr", "t", force=True)
    rs.view(np.ones(5)).save("in.zarr", "extra/v")
    expected = dataset.assign(t=dataset.t * 2, u=dataset.t[0].T.drop_vars("time"))
    for consolidated in True, False:
        assert opened("in.zarr", consolidated=consolidated).identical(expected)


def test_a_flipped_dataset_can_be_built_array_by_array(dataset, opened):
    for name in "lon", "count", "depth":
        rs.open("in.zarr", name).flip(-1).save("out.zarr", name)
    found = opened(consolidated=False)["count"]
    assert found.sel(lon=90).values.tolist() == dataset["count"].sel(lon=90).values.tolist()


def test_a_tree_keeps_its_inherited_coordinates(xarray):
    root, child = xarray.Dataset(coords={"x": [1, 2, 3]}), xarray.Dataset({"t": ("x", [4, 5, 6])})
    tree = xarray.DataTree.from_dict({"/": root, "/a": child})
    tree.to_zarr("g.zarr")
    for cause, *words in [
        ("from its coordinate", "g.zarr", "g.zarr", "--name", "a/t", "--flip", "0"),
        ("from its coordinate", "g.zarr", "g.zarr", "--name", "x", "--flip", "0"),
        ("from its coordinate", "g.zarr/a", "g.zarr/a", "--flip", "0"),
        ("from its coordinate", "g.zarr/a/t", "g.zarr", "--name", "new/t", "--flip", "0"),
        ("would have length", "g.zarr", "g.zarr", "--name", "a/t", "--index", ":2"),
        ('would lose its array "x"', "g.zarr/a", "g.zarr"),
        ('"a" exists and is a Zarr group', "g.zarr/x", "g.zarr", "--name", "a"),
    ]:
        refuses(cause, *words, "--force")
    convert("g.zarr/a", "g.zarr/b")
    tree["b"] = child
    xarray.testing.assert_identical(xarray.open_datatree("g.zarr", engine="zarr"), tree)


DAYS = np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "M8[ns]")


@pytest.mark.parametrize("name", ["x", "lat"])
@pytest.mark.parametrize(
    ("own", "other"),
    [
        (["a", "b", "c"], ["c", "b", "a"]),
        (np.array(["a", "b", "c"], object), np.array(["c", "b", "a"], object)),
        (DAYS, DAYS[::-1]),
        ([0, 1, 2], [1, 2, 3]),
    ],
)
def test_a_variable_from_another_dataset_keeps_its_labels(xarray, opened, name, own, other):
    for path, labels in ("here", own), ("alike", own), ("unlike", other):
        xarray.Dataset({path: ("x", [4, 5, 6])}, {name: ("x", labels)}).to_zarr(f"{path}.zarr")
    with pytest.raises(ValueError, match="from its coordinate"):
        rs.open("unlike.zarr", "unlike").save("here.zarr", "u")
    rs.open("alike.zarr", "alike").save("here.zarr", "u")
    assert opened("here.zarr").u.equals(opened("alike.zarr").alike)


def test_what_would_keep_a_dataset_from_opening_is_refused(xarray):
    xarray.Dataset({"t": ("y", [1.0, 2])}).to_zarr("g.zarr")
    for view, name, cause in [
        (rs.open("g.zarr", "t").astype("bfloat16"), "u", "has no type bfloat16"),
        (rs.view(np.ones(2)).astype("bfloat16"), "sub/u", "has no type bfloat16"),
        (rs.view(np.array(1.0)), "y", "a scalar with the name of an axis"),
        (rs.view(np.ones(2)), "t", "an axis without a name"),
    ]:
        with pytest.raises(ValueError, match=cause):
            view.save("g.zarr", name, force=True)


def test_empty_text_is_not_missing_in_version_2(xarray, opened):
    xarray.Dataset({"s": ("x", np.array(["a", "", "c"]))}).to_zarr("three.zarr")
    xarray.Dataset({"t": ("x", [1, 2, 3])}).to_zarr("out.zarr", zarr_format=2)
    rs.open("three.zarr", "s").save("out.zarr", "s")
    assert opened().s.values.tolist() == ["a", "", "c"]


def test_a_cast_makes_no_data_of_nat_or_of_invalid_elements(xarray, opened):
    times, counts = np.array(["2020-01-01", "NaT"], "M8[ns]"), np.array([1, 300], "i2")
    made = xarray.Dataset({"w": ("x", times), "n": ("x", counts, {"valid_max": 100})})
    made.to_zarr("in.zarr")
    refuses("missing elements", "in.zarr", "out.zarr", "--only", "w", "--cast", "int32")
    refuses("into the valid range", "in.zarr", "out.zarr", "--only", "n", "--cast", "uint8")
    convert("in.zarr", "out.zarr", "--only", "w", "--only", "n", "--cast", "float64")
    assert opened().equals(made)


def test_label_images_keep_their_numbers(zarr):
    image(zarr, 3)
    cells = zarr.open_group("in.zarr").create_group("labels/cells")
    cells.attrs["ome"] = {"version": "0.5", "image-label": {}}
    cells.create_array("0", data=np.array([5000, 5001], "u4"))
    assert "label images" in convert("in.zarr", "out.zarr", "--cast", "float16")
    out = zarr.open_group("out.zarr")
    assert (out["0"].dtype, out["labels/cells/0"][:].tolist()) == ("f2", [5000, 5001])


def test_a_name_does_not_replace_an_archive_of_another_format():
    np.savez("m.npz", w=[1], b=[2])
    np.save("y.npy", [3])
    refuses("would lose", "y.npy", "m.npz", "--name", "w", "--format", "safetensors", "--force")


def test_a_join_spares_integers_if_any_input_has_floats():
    np.savez("a.npz", w=[1], ids=[4999])
    np.savez("b.npz", w=[0.5], ids=[7])
    convert("a.npz", "b.npz", "out.npz", "--concatenate", "0", "--cast", "float16")
    out = np.load("out.npz")
    assert (out["ids"].tolist(), out["w"].dtype) == ([4999, 7], "f2")


def image(zarr, version):
    """An image of two levels with axes czyx, and its description."""
    root = zarr.open_group("in.zarr", mode="w", zarr_format=version)
    names = {"dimension_names": list("czyx")} if version == 3 else {}
    levels = []
    for level in 0, 1:
        root.create_array(str(level), data=counting(1, 2, 6 >> level, 8 >> level), **names)
        scale = {"type": "scale", "scale": [1, 5, 2 << level, 1 << level]}
        shift = {"type": "translation", "translation": [0, 7, 8, 9]}
        levels.append({"path": str(level), "coordinateTransformations": [scale, shift]})
    axes = [{"name": name, "type": "channel" if name == "c" else "space"} for name in "czyx"]
    described = {"axes": axes, "datasets": levels}
    if version == 3:
        root.attrs["ome"] = {"version": "0.5", "multiscales": [described]}
    else:
        root.attrs["multiscales"] = [{"version": "0.4", **described}]
    return copy.deepcopy(dict(root.attrs))


@pytest.mark.parametrize("version", [2, 3])
def test_an_images_axes_follow_a_transposition(zarr, version):
    image(zarr, version)
    convert("in.zarr", "out.zarr", "--transpose", "0,3,1,2")
    out = zarr.open_group("out.zarr", zarr_format=version)
    (found,) = out.attrs.get("ome", out.attrs)["multiscales"]
    scale, shift = found["datasets"][1]["coordinateTransformations"]
    assert [axis["name"] for axis in found["axes"]] == list("cxzy")
    assert (scale["scale"], shift["translation"]) == ([1, 2, 5, 4], [0, 9, 7, 8])
    np.testing.assert_array_equal(out["1"][...], counting(1, 2, 3, 4).transpose(0, 3, 1, 2))


@pytest.mark.parametrize("version", [2, 3])
def test_other_steps_on_an_image_are_refused(zarr, version):
    image(zarr, version)
    for steps in [
        ["--transpose", "1,2,3,0"],
        ["--only", "0", "--transpose", "0,1,3,2"],
        ["--index", "..., ::2"],
        ["--index", "0"],
        ["--flip", "2"],
    ]:
        refuses("multiscales would no longer", "in.zarr", "out.zarr", *steps)
    in_place = ["in.zarr", "in.zarr", "--force", "--name", "0"]
    refuses("multiscales would no longer", *in_place, "--flip", "2")
    convert(*in_place, "--chunks", "1,1,2,2")
    assert zarr.open_group("in.zarr")["0"].chunks == (1, 1, 2, 2)


@pytest.mark.parametrize("codec", ["none", "zstd", "gzip", "blosc:lz4:3:bitshuffle"])
def test_an_image_of_version_2_stays_so(zarr, codec):
    attributes = image(zarr, 2)
    zarr.consolidate_metadata("in.zarr")
    steps = ["--chunks", "1,1,2,2", "--cast", ">u2", "--order", "F", "--codec", codec]
    convert("in.zarr", "out.zarr", *steps)
    assert not list(Path("out.zarr").rglob("zarr.json"))
    assert json.loads(Path("out.zarr/0/.zarray").read_text())["dimension_separator"] == "/"
    for consolidated in True, False:
        out = zarr.open_group("out.zarr", zarr_format=2, use_consolidated=consolidated)
        assert (dict(out.attrs), out["0"].chunks) == (attributes, (1, 1, 2, 2))
        np.testing.assert_array_equal(out["0"][...], counting(1, 2, 6, 8))
    refuses("has no shards", "in.zarr", "more.zarr", "--shards", "1,1,2,2")


def test_names_in_an_attribute_follow_their_axes(zarr):
    zarr.create_array("a.zarr", data=counting(2, 3), attributes={"_ARRAY_DIMENSIONS": ["y", "x"]})
    rs.open("a.zarr").T.save("b.zarr")
    assert zarr.open_array("b.zarr").attrs["_ARRAY_DIMENSIONS"] == ["x", "y"]


def test_what_a_format_has_no_place_for_gets_one_warning(zarr):
    options = {"dimension_names": ["x"], "attributes": {"units": "K", "level": 2}}
    zarr.open_group("g.zarr").create_array("t", data=counting(2), **options)
    said = 'attributes; left out: "level", "units"; nor for dimension names; left out: "x"'
    assert convert("g.zarr", "t.npy", "--name", "t").splitlines() == [
        f"restride: warning: .npy has no place for {said}"
    ]
    with pytest.warns(UserWarning, match=said) as caught:
        rs.open("g.zarr", "t").save("t.npz")
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(UserWarning, match='attributes; left out: "level"; nor'):
        rs.open("g.zarr", "t").save("t.safetensors")
    assert rs.info("t.safetensors").metadata == {"units": "K"}
    with pytest.warns(UserWarning, match='metadata; left out: "units"'):
        rs.open("t.safetensors").save("u.npy")


@pytest.mark.filterwarnings("ignore:The data type")
@pytest.mark.parametrize("version", [2, 3])
def test_every_kind_of_variable_comes_through(xarray, version):
    line = {
        "bools": [True, False],
        "text": np.array(["é", ""]),
        "objects": np.array(["a", "bc"], object),
        "bytes": np.array([b"a", b"bc"]),
        "times": np.array(["2020-01-01", "NaT"], "M8[ns]"),
        "spans": np.array([1, "NaT"], "m8[s]"),
        "complex": [1j, np.nan],
        "large": np.array([0, 2**64 - 1], "u8"),
        "halves": np.array([0, np.nan], "f2"),
        "__xarray_dataarray_variable__": [1, 2],
    }
    others = {"scalar": 1.5, "square": (("a", "b"), np.eye(1)), "empty": ("none", np.zeros(0))}
    root = xarray.Dataset(
        {**{name: ("x", values) for name, values in line.items()}, **others},
        {"x": ["p", "q"], "height": 2},
    )
    root["marked"] = ("x", [1 + 2j, np.nan])
    root["marked"].encoding["_FillValue"] = -9 + 0j
    child = xarray.Dataset({"u": (("x", "z"), counting(2, 3))}, attrs={"limit": np.inf})
    xarray.DataTree.from_dict({"/": root, "/in/side": child}).to_zarr(
        "in.zarr", zarr_format=version
    )
    convert("in.zarr", "out.zarr")
    before, after = (xarray.open_datatree(f"{n}.zarr", engine="zarr") for n in ("in", "out"))
    xarray.testing.assert_identical(before, after)
    refuses('from its coordinate "x"', "in.zarr", "o.zarr", "--only", "*/u", "--flip", "0")
