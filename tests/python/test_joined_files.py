"""Joins and pads of files and stores, against NumPy."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from commands import run

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore:Consolidated metadata"),
]

RNG = np.random.default_rng(0)
ROWS = RNG.integers(0, 42, 50)
MASK = RNG.random((42, 10)) < 0.3

# Each takes a view or an array.
STEPS = {
    "none": lambda a: a,
    "transposed": lambda a: a.T,
    "sliced": lambda a: a[3:-2:3, ::-1].astype("f8"),
    "one element": lambda a: a[20, 3, 1, ...],
    "nothing": lambda a: a[5:5],
    "rows": lambda a: a[ROWS].astype("f4"),
    "mask": lambda a: a[MASK],
    "reshaped": lambda a: a.transpose(1, 0, 2).reshape(-1, 7)[::2],
    "windows": lambda a: windows(pad(a, "edge"), 5)[ROWS],
    "constant": lambda a: pad(a, "constant", constant_values=-7).transpose(2, 0, 1),
    "reflect": lambda a: pad(a, "reflect")[::-1],
}


def pad(a, mode, **more):
    widths = ((2, 3), (0, 1), (4, 0))
    return (
        a.pad(widths, mode, **more) if isinstance(a, rs.View) else np.pad(a, widths, mode, **more)
    )


def windows(a, size):
    if isinstance(a, rs.View):
        return a.windows(size, 0)
    return np.lib.stride_tricks.sliding_window_view(a, size, 0)


@pytest.fixture
def mixed(zarr):
    """A join with a part of every kind, and its elements."""
    types = ["i2", ">i2", "u1", "i4", "i2", "i2", "i1"]
    a, b, c, d, e, f, g = (RNG.integers(0, 100, (6, 10, 4)).astype(dtype) for dtype in types)
    np.save("a.npy", a)
    np.save("b.npy", np.asfortranarray(b))
    np.savez_compressed("c.npz", other=a, c=c)
    np.savez("d.npz", d=d.T.copy())
    zarr.create_array("e.zarr", data=e, chunks=(4, 3, 4))
    rs.view(f).save("f.safetensors")
    inner = rs.View.concatenate([rs.open("f.safetensors")[:, :4], f[:, 4:]], 1)
    parts = [rs.open("a.npy"), rs.open("b.npy"), rs.open("c.npz", "c")[::-1], rs.open("d.npz").T]
    view = rs.View.concatenate([*parts, rs.open("e.zarr"), inner, g])
    return view, np.concatenate([a, b, c[::-1], d, e, f, g])


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_every_use_of_a_join_gives_numpys_values(mixed, steps, zarr):
    view, expected = map(steps, mixed)
    same(view.copy(), expected)
    same(view.copy(order="F"), expected)
    same(pickle.loads(pickle.dumps(view)).copy(), expected)
    assert view.explain()
    view.save("out.npy", order="F")
    same(np.load("out.npy"), expected)
    view.save("out.npz", compress=True)
    same(np.load("out.npz")["out"], expected)
    view.save("out.zarr", chunks=3)
    same(zarr.open_array("out.zarr")[...], expected)
    assert view.sum() == expected.sum()
    if expected.ndim and expected.size:
        same(view.max(axis=0), expected.max(axis=0))


@pytest.mark.parametrize("name", ["transposed", "rows", "constant"])
def test_dask_reads_a_join(mixed, name, dask):
    view, expected = map(STEPS[name], mixed)
    for chunks in ["auto", 7]:
        same(view.to_dask(chunks).compute(scheduler="threads"), expected)


def test_a_join_of_files_is_an_index():
    np.save("a.npy", [3, 0])
    index = rs.View.concatenate([rs.open("a.npy"), np.array([1])]).pad(1)
    same(rs.view(np.arange(4) * 2)[index].copy(), np.array([0, 6, 0, 2, 0]))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".zarr"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_join_far_larger_than_its_budget(suffix, axis, zarr):
    whole = RNG.integers(0, 1 << 16, (1200, 1500), "u2")
    names = [f"part{number}{suffix}" for number in range(7)]
    for name, part in zip(names, np.array_split(whole, 7, axis), strict=True):
        options = {"chunks": (100, 90)} if suffix == ".zarr" else {"compress": suffix == ".npz"}
        rs.view(part).save(name, **options)
    view = rs.View.concatenate([rs.open(name) for name in names], axis)
    rows = RNG.permutation(1200)
    for steps in [lambda a: a.T, lambda a: a[rows, ::-1].astype("f4")]:
        steps(view).save("out.npy", memory="400K", force=True)
        same(np.load("out.npy"), steps(whole))
    view.T.save("out.zarr", memory="2M", chunks=(20, 1200))
    same(zarr.open_array("out.zarr")[...], whole.T)


def test_only_the_parts_that_are_read_must_be_unchanged():
    for name in "ab":
        np.save(name, np.arange(4))
    view = rs.View.stack([rs.open("a.npy"), rs.open("b.npy")])
    os.truncate("a.npy", 130)
    same(view[1].copy(), np.arange(4))
    for use in [view.copy, view.sum, lambda: view.save("out.npy")]:
        with pytest.raises(OSError, match=r"a\.npy: the file shrank"):
            use()
    assert not Path("out.npy").exists()


def test_a_damaged_member_of_a_join_is_found():
    np.savez("a.npz", np.zeros(1000))
    data = bytearray(Path("a.npz").read_bytes())
    data[4000] = 1
    Path("a.npz").write_bytes(data)
    view = rs.open("a.npz").pad(1)
    for use in [view.copy, view.sum, view._check_crc, lambda: view.save("out.npy")]:
        with pytest.raises(ValueError, match=r"a\.npz.*damaged"):
            use()


def test_a_join_may_replace_a_part_unless_that_loses_something(zarr):
    a, b = np.arange(6).reshape(2, 3), np.ones((1, 3), int)
    for name, load in [("a.npy", np.load), ("a.zarr", lambda it: zarr.open_array(it)[...])]:
        rs.view(a).save(name)
        rs.View.concatenate([b, rs.open(name)]).T.save(name, force=True)
        same(load(name), np.concatenate([b, a]).T)
    np.savez("a.npz", a=a, b=b)
    view = rs.View.concatenate([b, rs.open("a.npz", "a")])
    with pytest.raises(ValueError, match="would lose its other members"):
        view.save("a.npz", force=True)
    view.save("a.npz", "a", force=True)
    same(np.load("a.npz")["a"], np.concatenate([b, a]))
    same(np.load("a.npz")["b"], b)


def test_a_path_stays_what_it_was_when_the_file_was_opened(folder, monkeypatch):
    np.save("a.npy", np.arange(3))
    view = rs.open("a.npy").pad(1)
    monkeypatch.chdir(folder.parent)
    assert view._files() == [(str(folder / "a.npy"), None)]


MANY_FILES = """
import os, resource
import numpy as np, pytest, restride as rs

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
whole = np.arange(900).reshape(300, 3)
for number, row in enumerate(whole):
    np.save(f"{number}.npy", row)
view = rs.View.stack([rs.open(f"{number}.npy") for number in range(300)])
os.mkdir("elsewhere")
os.chdir("elsewhere")
os.remove("../0.npy")
view.T.save("out.npy")
assert (np.load("out.npy") == whole.T).all() and view.sum() == whole.sum()

rs.view(-whole[299]).save("../299.npy", force=True)
with pytest.raises(OSError, match="299.npy: .*changed.*short of file descriptors"):
    view.copy()
assert (rs.open("../299.npy").copy() == -whole[299]).all()
os.remove("../298.npy")
with pytest.raises(FileNotFoundError, match="298.npy"):
    view[:299].copy()
assert (view[:298].copy() == whole[:298]).all()
"""


def test_more_files_than_descriptors():
    subprocess.run([sys.executable, "-c", MANY_FILES], check=True)


@pytest.fixture
def variable(zarr):
    """Makes a store of [[1, 2], [3, marker]] with these attributes."""

    def make(name, marker=-9999, **attributes):
        data = np.array([[1, 2], [3, marker]], "i2")
        attributes["_FillValue"] = marker
        options = {"chunks": (1, 2), "dimension_names": ["time", "x"], "attributes": attributes}
        zarr.create_array(name, data=data, **options)
        return rs.open(name)

    return make


def test_a_join_keeps_the_attributes_names_and_chunks_that_its_parts_share(variable, zarr):
    shared = {"scale_factor": 0.5, "units": "K"}
    parts = [variable(f"{day}.zarr", day=day, **shared) for day in range(2)]
    with pytest.warns(UserWarning, match='parts of a join differ; left out: "day"'):
        rs.View.concatenate(parts).T.save("out.zarr")
    out = zarr.open_array("out.zarr")
    assert dict(out.attrs) == shared | {"_FillValue": -9999}
    assert (out.metadata.dimension_names, out.chunks) == (("x", "time"), (2, 1))

    rs.View.stack([parts[0], parts[0]]).save("stack.zarr")
    out = zarr.open_array("stack.zarr")
    assert (out.metadata.dimension_names, out.chunks) == ((None, "time", "x"), (1, 1, 2))
    assert rs.View.concatenate(parts).to_dask("4B").chunksize == (1, 2)


@pytest.mark.parametrize(
    ("key", "other"),
    [
        ("_FillValue", {"marker": -1, "units": "K"}),
        ("scale_factor", {"scale_factor": 2.0}),
        ("units", {"units": "degC"}),
        ("_FillValue", None),
    ],
)
def test_parts_that_mean_different_things_cannot_share_a_store(variable, key, other):
    second = np.ones((2, 2), "i2") if other is None else variable("b.zarr", **other)
    with pytest.raises(ValueError, match=rf'differ in the attribute "{key}".* in a\.zarr'):
        rs.View.concatenate([variable("a.zarr", units="K"), second]).save("out.zarr")
    assert not Path("out.zarr").exists()


def test_each_parts_own_marker_becomes_nan(variable, zarr):
    a, b = variable("a.zarr", scale_factor=2.0), variable("b.zarr", -1, scale_factor=3.0)
    expected = np.array([[1, 2], [3, np.nan]] * 2, "f4")
    same(rs.View.concatenate([a, b]).astype("f4").affine(1, 1).copy(), expected + 1)
    with pytest.raises(ValueError, match=r"a\.zarr: it has missing elements"):
        rs.View.concatenate([a, b]).astype("u1").copy()

    unpacked = [a.astype("f4").affine(2, 0), b.astype("f4").affine(3, 0)]
    rs.View.concatenate(unpacked).save("out.zarr")
    out = zarr.open_array("out.zarr")
    same(out[...], expected * np.array([[2], [2], [3], [3]], "f4"))
    assert list(out.attrs) == ["_FillValue"]


def test_the_margin_of_a_packed_variable(variable, zarr):
    packed = variable("a.zarr", scale_factor=2.0, add_offset=100.0)
    with pytest.raises(ValueError, match="would take the fill value 0 for 100"):
        packed.pad(1).save("out.zarr")
    missing = packed.pad(((1, 0), (0, 0)), constant_values=-9999)
    for view in [missing, packed.pad(1, "edge")]:
        view.save("out.zarr", force=True)
        out = zarr.open_array("out.zarr")
        assert (out.attrs["add_offset"], out.metadata.dimension_names) == (100, ("time", "x"))

    expected = np.array([[np.nan, np.nan], [102, 104], [106, np.nan]], "f4")
    unpacked = missing.astype("f4").affine(2, 100)
    same(unpacked.copy(), expected)
    same(unpacked[0].copy(), expected[0])
    with pytest.raises(ValueError, match="margin of a pad: it has missing elements"):
        missing[:2].astype("u1").copy()


def test_parts_that_are_packed_differently_cannot_share_a_plain_file(variable):
    a, b = variable("a.zarr", scale_factor=2.0), variable("b.zarr", scale_factor=3.0)
    with pytest.raises(ValueError, match='differ in the attribute "scale_factor"'):
        rs.View.concatenate([a, b]).save("out.npy")
    unpacked = [a.astype("f4").affine(2, 0), b.astype("f4").affine(3, 0)]
    with pytest.warns(UserWarning, match="no place for attributes"):
        rs.View.concatenate(unpacked).save("out.npy")
    assert np.load("out.npy")[::2].tolist() == [[2, 4], [3, 6]]


def test_errors_name_the_place_and_the_file_of_a_part():
    np.save("a.npy", np.ones((2, 3)))
    a, b = np.ones((2, 2)), rs.open("a.npy")
    with pytest.raises(ValueError, match=r"arrays\[1\], part 1 \(a\.npy\) has shape \[4, 5\]"):
        rs.View.block([[a, a], [a, b.pad(1)]])
    with pytest.raises(TypeError, match=r"rs\.open"):
        rs.View.concatenate(["a.npy", "a.npy"])


@pytest.mark.parametrize(
    "steps",
    [
        "--transpose 1,2,0 --pad 1 --reshape -1,130 --memory 2M",
        "--transpose 1,2,0 --pad 1 --reshape -1,130 --memory 4M",
        "--pad 1 --transpose 2,1,0 --flat ::3",
        "--pad 1 --transpose 2,1,0 --ravel --windows 0:1000:500 --memory 4M",
    ],
)
def test_a_padded_store_is_decoded_about_once(steps, zarr):
    zarr.create_array("a.zarr", shape=(128,) * 3, chunks=(1, 128, 128), dtype="f4")
    plan = run("a.zarr", "out.npy", "--explain", *steps.split()).stdout
    assert 128 <= sum(map(int, re.findall(r"decode (\d+) chunks", plan))) <= 400, plan
