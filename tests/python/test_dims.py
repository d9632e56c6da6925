"""Axes with names, in Python and in the command."""

import pickle

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses, run
from support import assert_same, counting, filled

pytestmark = pytest.mark.usefixtures("folder")
A = counting(2, 3, 4)


def named():
    return rs.view(A).with_dims("t", "y", "x")


@pytest.mark.parametrize(
    ("step", "dims"),
    [
        (lambda v, t, y, x: v.transpose(x, t, 1), "xty"),
        (lambda v, t, y, x: v.swapaxes(t, x).T, "tyx"),
        (lambda v, t, y, x: v.moveaxis([t, y], [-1, 0]), "yxt"),
        (lambda v, t, y, x: v.flip([y, x]).roll(1, t).fftshift(x).ifftshift(y), "tyx"),
        (lambda v, t, y, x: v.rot90(1, (y, x)), "txy"),
        (lambda v, t, y, x: v.rot90(2, (y, x)).digit_reverse([2, 2], x), "tyx"),
        (lambda v, t, y, x: v.diagonal(0, t, x), "y."),
        (lambda v, t, y, x: v.windows(2, y), "tyx."),
        (lambda v, t, y, x: v.take([1, 0], y).repeat(2, x).pad({t: 1}), "tyx"),
        (lambda v, t, y, x: v.take([[1], [0]], y), "t..x"),
        (lambda v, t, y, x: v.take(1, t), "yx"),
        (lambda v, t, y, x: v.take_along_axis(A % 2, t), "tyx"),
        (lambda v, t, y, x: v[{x: [0, 2], t: [1], y: 1}], "tx"),
        (lambda v, t, y, x: v[:1].squeeze(t).expand_dims([0, -1]), ".yx."),
        (lambda v, t, y, x: v.split(2, x)[1].astype("f4").affine([1, 2], axis=t), "tyx"),
        (lambda v, t, y, x: rs.View.concatenate([A, v], y), "tyx"),
        (lambda v, *_: rs.View.stack([v, v], -2), "ty.x"),
        (lambda v, *_: v[0, :, [1, 2]], "xy"),
        (lambda v, *_: v[:, 0, [1, 2]], "tx"),
        (lambda v, *_: v[:, [0, 1], [1, 2]], "t."),
        (lambda v, *_: v[None, ..., A[0] > 3], ".t."),
        (lambda v, *_: v[..., [True, False, True], :], "tyx"),
        (lambda v, *_: v.reshape(2, 12), "t."),
        (lambda v, *_: v.reshape(6, 1, 4), "..x"),
        (lambda v, *_: v[:1, :1].reshape(1, 4), ".x"),
        (lambda v, *_: v.rearrange("a b (c d) -> b c a d", c=2), "y.t."),
        (lambda v, *_: v.tile((2, 1, 1, 2)), ".tyx"),
        (lambda v, *_: v.clip(np.zeros((5, 1, 1, 1), int)).view("i4"), ".tyx"),
        (lambda v, *_: v.flat[::2], "."),
    ],
)
def test_a_name_serves_as_its_number_and_follows_its_axis(step, dims):
    view = step(named(), "t", "y", "x")
    assert "".join(name or "." for name in view.dims) == dims
    assert_same(view.copy(), step(rs.view(A), 0, 1, 2).copy())
    assert pickle.loads(pickle.dumps(view)).dims == view.dims
    view.save("a.zarr")
    assert rs.open("a.zarr").dims == view.dims


def test_reductions_assignments_joins_and_chunks_take_names(dask):
    assert_same(named().sum(("t", "x")), A.sum((0, 2)))
    assert_same(rs.concatenate([named(), named()], "x"), np.concatenate([A, A], 2))
    target = A.copy()
    rs.view(target).with_dims(["t", None, "x"])[{"x": 1}] = -1
    assert (target[..., 1] == -1).all()
    named().save("a.zarr", chunks={"t": -1, "y": 1}, shards={"y": 2})
    (array,) = rs.info("a.zarr")
    assert (array.chunks, array.shards) == ((2, 1, 4), (2, 2, 4))
    members = rs.View.stack([rs.open("a.zarr").with_dims("time", "y", "x")] * 2, "member")
    assert pickle.loads(pickle.dumps(members)).dims == ("member", "time", "y", "x")
    assert named().to_dask({"x": 2}).chunksize == (2, 3, 2)


def test_mistakes_with_names_are_named():
    for use, cause in [
        (lambda: named().flip("z"), r'axis "z".*\["t", "y", "x"\]'),
        (lambda: rs.view(A).transpose("x", "y", "t"), "no names"),
        (lambda: named().with_dims("a", "b"), "2 given for rank 3"),
        (lambda: named().with_dims("a", "b", "a"), "twice"),
        (lambda: named()[{"t": 0, 0: 1}], "twice"),
        (lambda: rs.View.stack([named()], "t"), "twice"),
        (lambda: rs.View.concatenate([named(), named().T], "y"), "different places"),
        (lambda: rs.save("a.zarr", {"a": named()}, chunks={"z": 1}), 'axis "z"'),
    ]:
        with pytest.raises(ValueError, match=cause):
            use()


@pytest.fixture
def weather(xarray):
    time = np.arange("2020-01-01", "2020-01-07", dtype="M8[D]").astype("M8[ns]")
    variables = {
        "t": (("time", "y", "x"), filled((6, 4, 5), "f4")),
        "wind": (("x", "level", "time"), filled((5, 2, 6), "f4", 1)),
        "land": (("y", "x"), counting(4, 5)),
        "count": 3,
    }
    given = xarray.Dataset(variables, {"time": time, "y": np.arange(4) / 2, "x": np.arange(5)})
    rs.save("in.zarr", given)
    return given


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("--index x=1:4,time=[4,0]", lambda it: it.isel(x=slice(1, 4), time=[4, 0])),
        ("--index y=2", lambda it: it.isel(y=2)),
        ("--flip y,level", lambda it: it.isel(y=[3, 2, 1, 0], level=[1, 0])),
        ("--roll x:2,y:-1", lambda it: it.roll(x=2, y=-1, roll_coords=True)),
        ("--take time:::2 --swapaxes y,x", lambda it: it.isel(time=slice(None, None, 2))),
        ("--transpose y,x,time", lambda it: it),
        ("--chunks 2,2,2", lambda it: it),
    ],
)
def test_a_step_by_name_applies_to_every_array_with_that_axis(xarray, weather, words, expected):
    convert("in.zarr", "out.zarr", *words.split())
    found, expected = xarray.open_zarr("out.zarr").load(), expected(weather)
    found = found.set_coords([name for name in expected.coords if name in found.data_vars])
    order = list(expected.dims)
    xarray.testing.assert_identical(found.transpose(*order), expected.transpose(*order))


def test_transpose_and_chunks_act_on_the_named_axes_that_an_array_has(weather):
    convert("in.zarr", "out.zarr", "--transpose", "time,y,x", "--chunks", "time=-1, x=2")
    found = {own.name: (own.dimension_names, own.chunks) for own in rs.info("out.zarr")}
    assert found["wind"] == (("time", "level", "x"), (6, 2, 2))
    assert found["land"] == (("y", "x"), (4, 2))


def test_groups_join_by_name(xarray, weather):
    later = weather.assign_coords(time=weather.time + np.timedelta64(6, "D"))
    later.time.encoding["units"] = "days since 2020-01-01 00:00:00"
    rs.save("later.zarr", later)
    convert("in.zarr", "later.zarr", "both.zarr", "--concatenate", "time", "--flip", "y")
    expected = xarray.concat([weather, later], "time", data_vars="minimal").isel(y=[3, 2, 1, 0])
    xarray.testing.assert_identical(xarray.open_zarr("both.zarr").load(), expected)
    convert("in.zarr", "in.zarr", "members.zarr", "--stack", "member")
    expected = xarray.concat([weather] * 2, "member", data_vars="all")
    xarray.testing.assert_identical(xarray.open_zarr("members.zarr").load(), expected)
    refuses('"time" differs', "in.zarr", "later.zarr", "no.zarr", "--concatenate", "x")
    joined = "in.zarr", "later.zarr", "no.zarr", "--concatenate", "time"
    refuses("part", *joined, "--only", "t", "--flip", "y")


def test_dims_names_the_axes_of_any_input():
    np.save("a.npy", A)
    words = "--dims t,y,x --pad y=1:2 --index x=::2 --transpose x,y,t --zarr-format 2"
    convert("a.npy", "a.zarr", *words.split())
    assert rs.open("a.zarr").dims == ("x", "y", "t")
    assert_same(rs.open("a.zarr").copy(), np.pad(A, [(0, 0), (1, 2), (0, 0)])[..., ::2].T)
    refuses("--dims names them", "a.npy", "b.npy", "--flip", "y")
    refuses('axis "z"', "a.zarr", "b.npy", "--flip", "z")
    refuses("no array has so many", "a.npy", "b.npy", "--dims", "y,x")
    assert "twice" in run("a.zarr", "b.npy", "--index", "x=0,x=0").stderr


def test_one_position_of_a_coordinate_is_still_a_coordinate(xarray):
    given = xarray.Dataset({"v": (("t", "y", "x"), A)}, {"t": [3, 5], "y": [1, 2, 4]})
    rs.save("a.zarr", given)
    convert("a.zarr", "b.zarr", "--index", "t=1,y=0")
    assert xarray.open_zarr("b.zarr", chunks=None).identical(given.isel(t=1, y=0))


def test_a_dataset_is_padded_along_an_axis_without_a_coordinate(xarray):
    given = xarray.Dataset({"v": (("t", "y", "x"), A)}, {"t": [3, 5], "y": [1, 2, 4]})
    rs.save("a.zarr", given)
    convert("a.zarr", "b.zarr", "--pad", "x=1:2")
    assert xarray.open_zarr("b.zarr", chunks=None).equals(given.pad(x=(1, 2), constant_values=0))
    refuses('the coordinate "y" has no labels', "a.zarr", "c.zarr", "--pad", "y=1:1")


@pytest.mark.parametrize(
    ("words", "note"),
    [
        ("--index y=20:50", 'nothing of "y" is left'),
        ("--concatenate y", "joins files, and there is one"),
        ("--only v", "all arrays are copied"),
    ],
)
def test_a_likely_slip_gets_a_note(xarray, words, note):
    rs.save("a.zarr", xarray.Dataset({"v": (("t", "y", "x"), A)}, {"y": [10, 20, 40]}))
    assert note in convert("a.zarr", "b.zarr", *words.split())
    assert convert("a.zarr", "c.zarr", "--index", "y=1:50") == ""
