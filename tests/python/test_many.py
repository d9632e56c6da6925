"""`open_all` and `save`."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from commands import convert, refuses, snapshot
from support import assert_same, filled, run_python

pytestmark = pytest.mark.usefixtures("folder")

PATHS = ["a.safetensors", "a.npz", "a.zarr"]


@pytest.mark.parametrize("path", PATHS)
def test_any_kind_of_value_is_saved(torch, path):
    a = filled((6, 4), "f4")
    np.save("a.npy", a)
    stored = rs.open("a.npy")
    values = {
        "array": (a.T, a.T),
        "tensor": (torch.from_numpy(a)[::2], a[::2]),
        "view": (rs.view(a).astype("f2"), a.astype("f2")),
        "file": (stored.T, a.T),
        "join": (rs.View.concatenate([stored, a], 1), np.concatenate([a, a], 1)),
        "scalar": (np.int64(7), np.int64(7)),
        "empty": (a[:0], a[:0]),
        "é/模型.0": (a > 50, a > 50),
    }
    rs.save(path, {name: given for name, (given, _) in values.items()})
    found = rs.open_all(path)
    assert set(found) == set(values)
    for name, (_, expected) in values.items():
        assert_same(found[name].copy(), expected)


def test_their_own_libraries_read_them(safetensors, zarr):
    from safetensors.numpy import load_file

    arrays = {"w": filled((3, 5), "f8"), "b": filled(3, "u1"), "n": filled(2, "i4")}
    for path, load in zip(PATHS, [load_file, np.load, zarr.open_group], strict=True):
        rs.save(path, arrays)
        for name, expected in arrays.items():
            assert_same(load(path)[name][...], expected)


def test_the_mapping():
    rs.save("a.safetensors", {"b": np.ones(2), "a": np.ones(3)}, metadata={"note": "é"})
    arrays = rs.open_all("a.safetensors")
    assert (list(arrays), len(arrays), arrays.metadata) == (["b", "a"], 2, {"note": "é"})
    assert ("a" in arrays, 0 in arrays, arrays.get("c")) == (True, False, None)
    with pytest.raises(KeyError, match="'c'"):
        arrays["c"]
    assert pickle.loads(pickle.dumps(dict(arrays)))["a"].shape == (3,)
    rs.save("b.safetensors", arrays)
    assert Path("b.safetensors").read_bytes() == Path("a.safetensors").read_bytes()


@pytest.mark.parametrize("path", PATHS)
def test_a_file_is_rewritten_from_its_own_views(path):
    a = filled((3, 5), "f4")
    rs.save(path, {"w": a})
    turned = {name: view.T for name, view in rs.open_all(path).items()}
    with pytest.raises(FileExistsError):
        rs.save(path, turned)
    rs.save(path, turned, force=True)
    assert_same(rs.open(path, "w").copy(), a.T)


def test_a_group_that_is_rewritten_keeps_its_attributes(zarr):
    attributes = {"title": "x", "levels": [1, 2]}
    group = zarr.open_group("a.zarr", attributes=attributes)
    group["old"], group["dropped"] = np.ones(3), np.ones(2)
    rs.save("a.zarr", {"new": rs.open_all("a.zarr")["old"].astype("f2")}, force=True)
    group = zarr.open_group("a.zarr")
    assert (list(group), dict(group.attrs)) == (["new"], attributes)


@pytest.mark.parametrize(("given", "expected"), [(None, {"step": "7"}), ({}, {})])
def test_a_file_that_is_rewritten_keeps_its_metadata_unless_told(given, expected):
    rs.save("a.safetensors", {"w": [1]}, metadata={"step": "7"})
    rs.save("a.safetensors", dict(rs.open_all("a.safetensors")), metadata=given, force=True)
    assert rs.open_all("a.safetensors").metadata == expected


def test_one_budget_covers_all_arrays():
    row = rs.view(filled(4000, "f4"))
    rs.save("a.safetensors", {f"w{k}": row.broadcast_to((3000, 4000)) for k in range(5)})
    grown = run_python("""
        from support import peak_memory
        before = peak_memory()
        turned = {name: v.T.astype("f2") for name, v in rs.open_all("a.safetensors").items()}
        rs.save("out", turned, memory="16M", max_shard_size="50MB")
        print(peak_memory() - before)
    """)
    assert int(grown) < 48 << 20
    assert_same(rs.open_all("out")["w4"][:, 7].copy(), row.copy().astype("f2"))


@pytest.mark.parametrize(
    ("path", "arrays", "options", "error", "cause"),
    [
        ("a.npy", {"a": [1], "b": [2]}, {}, ValueError, "one array"),
        ("a.safetensors", [np.ones(2)], {}, TypeError, "must map names"),
        ("a.safetensors", {1: [1]}, {}, TypeError, "must be text"),
        ("a.safetensors", {"a": [1], "b": np.ones(1, "c16")}, {}, ValueError, "complex128"),
        ("a.safetensors", {"a": [1], "b": [None]}, {}, TypeError, 'in the array "b"'),
        ("a.safetensors", {"__metadata__": [1]}, {}, ValueError, "__metadata__"),
        ("a.safetensors", {"a": [1]}, {"metadata": {"step": 1}}, TypeError, "text to text"),
        ("a.zarr", {"../a": [1]}, {}, ValueError, r"\.\./a"),
        ("a.npz", {"a": [1]}, {"max_shard_size": 9}, ValueError, "safetensors"),
        ("a", {"a": [1]}, {"max_shard_size": "lots"}, ValueError, "lots"),
    ],
)
def test_refusals(path, arrays, options, error, cause):
    with pytest.raises(error, match=cause):
        rs.save(path, arrays, **options)
    assert not snapshot()


def test_a_file_of_one_array_has_no_names():
    np.save("a.npy", [1])
    with pytest.raises(ValueError, match="use open"):
        rs.open_all("a.npy")


@pytest.mark.parametrize("path", PATHS)
def test_the_command_renames_and_excludes(path):
    a = filled((2, 3), "f4")
    rs.save(f"in-{path}", {"t.h.0.w": a, "t.h.1.w": a + 1, "t.h.1.mask": a > 9, "head": a[0]})
    steps = ["--only", "t.*.w", "--transpose", "1,0", "--exclude", "*.mask"]
    convert(f"in-{path}", path, *steps, "--rename", "t.*=m.*", "--rename", "*.h.*=*.layers.*")
    found = rs.open_all(path)
    assert set(found) == {"m.layers.0.w", "m.layers.1.w", "head"}
    assert_same(found["m.layers.1.w"].copy(), a.T + 1)
    convert(path, path, "--exclude", "head", "--rename", "m.*=*", "--force")
    assert set(rs.open_all(path)) == {"layers.0.w", "layers.1.w"}
    refuses('"x"', f"in-{path}", f"no-{path}", "--rename", "t.h.*.w=x")
    refuses('"head"', f"in-{path}", f"no-{path}", "--rename", "t.h.0.w=head")
    refuses("nothing", f"in-{path}", f"no-{path}", "--rename", "nothing=x")
    refuses("nothing", f"in-{path}", f"no-{path}", "--exclude", "nothing")


@pytest.mark.parametrize(
    ("words", "dtype", "step"),
    [
        ("--clip 10:60 --round", "f4", lambda v: v.clip(10, 60).round()),
        ("--clip :-1.5", "f4", lambda v: v.clip(None, -1.5)),
        ("--round-to 1", "f8", lambda v: v.round(1)),
        ("--transpose 1,0 --view uint8", "i4", lambda v: v.T.view("u1")),
        ("--real", "c8", lambda v: v.real),
        ("--imag", "c8", lambda v: v.imag),
        ("--unpack 4 --transpose 1,0 --pack 4", "u1", lambda v: v.unpack(4).T.pack(4)),
        ("--unpack 2:signed", "i2", lambda v: v.unpack(2, signed=True)),
        ("--cast float8_e5m2", "f4", lambda v: v.astype("float8_e5m2")),
    ],
)
@pytest.mark.usefixtures("ml_dtypes")
def test_the_command_has_the_element_steps(words, dtype, step):
    a = filled((4, 6), dtype)
    rs.save("a.safetensors", {"w": a})
    convert("a.safetensors", "b.safetensors", *words.split())
    assert_same(rs.open("b.safetensors", "w").copy(), step(rs.view(a)).copy())
