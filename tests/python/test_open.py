"""`open` and `info`, on files that NumPy and safetensors wrote."""

import json
import os
import sys
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import (
    DESCRIBED,
    NUMERIC,
    arrays,
    assert_same,
    bytes_read,
    counting,
    filled,
    run_python,
    touch,
)
from test_chains import draw_chain

pytestmark = pytest.mark.usefixtures("folder")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")


def saved(array, name="a.npy"):
    np.save(name, array)
    return rs.open(name)


@settings(max_examples=settings().max_examples // 3)
@given(arrays(), st.sampled_from("CF"), st.sampled_from([np.save, np.savez]), st.data())
def test_a_chain_on_a_file_gives_numpys_result(a, order, save, data):
    with Path("a").open("wb") as file:
        save(file, a.copy(order))
    view, expected = draw_chain(data.draw, rs.open("a"), a)
    assert_same(view.copy(order=order), expected)
    out = data.draw(arrays([view.dtype], st.just(view.shape)))
    assert_same(view.copy(out=out), expected)


@pytest.mark.parametrize("dtype", NUMERIC + DESCRIBED, ids=str)
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_numpys_dtypes_are_kept(dtype, save):
    a = filled((3, 4), dtype)
    with Path("a").open("wb") as file:
        save(file, a)
    assert rs.info("a")[0].dtype == dtype
    turned = rs.open("a").T.copy()
    assert turned.dtype == dtype
    assert np.array_equal(turned, a.T)


def test_element_steps_and_values():
    a = filled((4, 5), ">i2")
    view = saved(a)
    assert_same(view.T.astype("f4").affine(2, -1), a.T.astype("f4") * 2 - 1)
    assert (view[1, 2].item(), view.tolist(), int(view[0, 0])) == (a[1, 2], a.tolist(), a[0, 0])
    assert_same(view > 50, a > 50)
    assert repr(view.T) == '<restride.View (5, 4) >i2: >i2[4, 5]("a.npy").T>'
    assert view.T.explain() != view[0].explain()


@pytest.mark.parametrize("name", ["bool", "int16", "float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.usefixtures("safetensors")
def test_safetensors(torch, name):
    from safetensors.torch import save_file

    tensor = (torch.arange(12) % 5).reshape(3, 4).to(getattr(torch, name))
    save_file({"w": tensor, "b": torch.ones(2)}, "m.safetensors", {"format": "pt"})
    view = rs.open("m.safetensors", "w")
    assert view.dtype.name == name
    assert_same(view.T, rs.view(tensor).T)
    info = rs.info("m.safetensors")
    assert (info.format, info.metadata) == ("safetensors", {"format": "pt"})
    assert {array.name: array.shape for array in info} == {"w": (3, 4), "b": (2,)}


def test_raw_files():
    a = counting(6, 2).astype(">i2")
    Path("a.bin").write_bytes(b"header" + a.tobytes())
    assert_same(rs.open("a.bin", dtype=">i2", shape=(-1, 2), offset=6).T, a.T)
    assert_same(rs.open("a.bin", dtype="S6", shape=1, offset=0), np.array([b"header"]))
    with pytest.raises(ValueError, match="30"):
        rs.open("a.bin", dtype="S6", shape=1)
    pairs = np.dtype([("left", ">i2"), ("right", ">i2")])
    assert_same(rs.open("a.bin", dtype=pairs, shape=6, offset=6), a.view(pairs)[:, 0])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e3m4"])
def test_dtype_names_the_opaque_elements_of_npy(ml_dtypes, name):
    a = counting(2, 3).astype(getattr(ml_dtypes, name))
    assert saved(a).dtype == f"V{a.itemsize}"
    assert_same(rs.open("a.npy", dtype=name).T, a.T)
    rs.view(a).T.save("b.npy")
    assert_same(np.load("b.npy").view(a.dtype), a.T)


def test_info_lists_arrays_that_cannot_be_opened():
    np.savez_compressed("a.npz", x=np.ones((2, 3), "f4", "F"), things=np.array([{}]))
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("notes.txt", "text")
    x, things = info = rs.info("a.npz")
    assert info.other_members == ("notes.txt",)
    assert (x.name, x.shape, x.dtype, x.type_name) == ("x", (2, 3), np.dtype("f4"), "float32")
    assert (x.order, x.nbytes, x.compressed) == ("F", 24, True)
    assert (things.dtype, things.type_name) == (None, "object")
    with pytest.raises(ValueError, match="pickle"):
        rs.open("a.npz", "things")


def test_every_form_of_path_and_a_later_change_of_directory(folder):
    names = ["a b é.npy", *([os.fsdecode(b"\xff.npy")] if sys.platform == "linux" else [])]
    for name in names:
        np.save(name, counting(3))
    views = [rs.open(form(name)) for name in names for form in (str, Path, os.fsencode)]
    os.chdir(folder.parent)
    assert all(view.tolist() == [0, 1, 2] for view in views)


def test_errors_are_pythons():
    np.savez("two.npz", x=1, y=2)
    Path("text.npy").write_text("no array")
    for function in (rs.open, rs.info):
        with pytest.raises(FileNotFoundError) as caught:
            function("missing.npy")
        assert caught.value.filename == "missing.npy"
        with pytest.raises(IsADirectoryError):
            function(".")
        with pytest.raises(ValueError, match=r"text\.npy"):
            function("text.npy")
        with pytest.raises(TypeError):
            function(3)
    with pytest.raises(KeyError, match="z"):
        rs.open("two.npz", "z")
    with pytest.raises(ValueError, match="name"):
        rs.open("two.npz")
    for options in [{"shape": 9}, {"shape": (-1, -1)}, {"offset": 9}, {"offset": -1}]:
        with pytest.raises(ValueError, match=r"text\.npy|offset|shape"):
            rs.open("text.npy", dtype="u1", **options)
    for dtype in (object, "(2,)u1"):
        with pytest.raises(TypeError):
            rs.open("text.npy", dtype=dtype)


def test_a_file_is_never_written():
    view = saved(counting(3))
    for write in (
        lambda: view.__setitem__(0, 1),
        lambda: view.add(1),
        lambda: rs.copyto(view, 1),
        lambda: rs.view(counting(3)).copy(out=view),
        lambda: view.copy(out=view),
        lambda: rs.view(counting(2, 3)).sum(0, out=view),
        lambda: rs.concatenate([view], out=view),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(view, copy=False)
    assert_same(np.load("a.npy"), counting(3))


def test_a_file_that_shrinks_is_an_error():
    view = saved(counting(100, 1000))
    os.truncate("a.npy", 5000)
    for read in (view.copy, view.T.copy, view.sum, lambda: view.save("b.npy")):
        with pytest.raises(OSError, match=r"a\.npy"):
            read()
    assert not Path("b.npy").exists()


def test_a_file_that_is_rewritten_as_another_array_is_an_error():
    view = saved(counting(4))
    np.save("a.npy", np.ones(9, "f4"))
    with pytest.raises(OSError, match="changed"):
        view.copy()


def test_a_file_is_an_operand_wherever_a_view_is():
    a, picks = counting(2, 3), np.array([2, 0])
    view, out = saved(a), np.zeros((4, 2, 3), "f4")
    assert_same(rs.stack([view, a, view.flip()], -1), np.stack([a, a, np.flip(a)], -1))
    assert_same(rs.concatenate([a * 0.5, view], 1), np.concatenate([a * 0.5, a], 1))
    assert_same(rs.concatenate([view.T, [9]], None), np.concatenate([a.T, [9]], None))
    assert_same(rs.ascontiguousarray(view.T, "f4"), a.T.astype("f4"))
    rs.view(out)[:2] = view
    rs.view(out)[2] = view[None]
    rs.view(out)[[0, 0]].add(view)
    rs.copyto(out[3], view, where=saved(a > 2, "mask.npy"))
    assert out.tolist() == np.stack([3 * a, a, a, a * (a > 2)]).tolist()
    assert_same(view[:, saved(picks, "picks.npy")], a[:, picks])
    assert_same(rs.view(a)[rs.open("mask.npy")], a[a > 2])
    with pytest.raises(IndexError):
        view[view.astype("f4")]
    line = np.zeros(2, int)
    rs.view(line)[[1, 0, 1]] = view[1]
    assert line.tolist() == [4, 5]


def test_operands_that_do_not_fit_write_nothing():
    view, out = saved(counting(2, 3) + 1), np.zeros((4, 3), int)
    for write in (
        lambda: rs.copyto(out, view),
        lambda: view.copy(out=out),
        lambda: view[:1].copy(out=out),
        lambda: rs.concatenate([view, view[:, :1]], out=out),
        lambda: rs.concatenate([view, view[0]], out=out),
        lambda: rs.stack([view[0]] * 3 + [view[0, :1]], out=out),
    ):
        with pytest.raises(ValueError, match=r"shape|broadcast"):
            write()
    assert not out.any()


def test_a_destination_that_overlaps_is_written_as_if_all_was_read_first():
    a = counting(1500, 1500)
    view, mapped = saved(a), np.load("a.npy", "r+")
    view.T.copy(out=mapped)
    assert_same(mapped, a.T)
    out = counting(4)
    rs.concatenate([rs.open("a.npy")[0, :2], out[:2]], out=out)
    assert out.tolist() == [0, 1500, 0, 1]


def assert_reduces_as_in_memory(view, a, reductions):
    for name, axis in reductions:
        found, expected = (getattr(each, name)(axis) for each in (view, rs.view(a)))
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert np.array_equal(found, expected) or np.allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_reductions(dtype):
    a = filled((3, 5, 7), dtype)
    reductions = [("sum", None), ("mean", 0), ("min", (0, -1)), ("max", 1)]
    assert_reduces_as_in_memory(saved(a).T, a.T, reductions)


@pytest.mark.parametrize(
    ("dtype", "megabytes", "reductions"),
    [
        ("f2", 33, [("mean", None)]),
        (">i4", 33, [("sum", None), ("mean", 0), ("max", 1)]),
        ("c16", 70, [("mean", 1), ("min", 1), ("sum", 0)]),
    ],
)
def test_reductions_of_files_of_several_slabs(dtype, megabytes, reductions):
    row = filled((1 << 20) // np.dtype(dtype).itemsize, "u1")
    a = (row + np.arange(megabytes, dtype="u1")[:, None]).astype(dtype)
    assert_reduces_as_in_memory(saved(a).T, a.T, reductions)


def test_a_file_that_is_rewritten_during_a_reduction_is_an_error():
    np.lib.format.open_memmap("a.npy", "w+", "f8", (12 << 20,)).flush()
    view, done = rs.open("a.npy"), threading.Event()

    def rewrite():
        while not done.wait(1e-4):
            touch("a.npy")

    def reduce_often():
        for _ in range(100):
            view.sum()

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        with pytest.raises(OSError, match="changed"):
            reduce_often()
    finally:
        done.set()
        writer.join()


def test_a_nan_in_any_slab_wins():
    a = np.lib.format.open_memmap("a.npy", "w+", "f8", (2, 3 << 20))
    a[1, -1], a[0, 0] = np.nan, 5
    view = rs.open("a.npy")
    assert np.isnan([view.min(), view.max(), view.mean()]).all()
    np.testing.assert_equal(view.max(1, keepdims=True), [[5], [np.nan]])


@linux
def test_only_what_is_needed_is_read():
    np.lib.format.open_memmap("a.npy", "w+", "f4", (1 << 15, 1 << 15))[-1, -1] = 7
    saved(counting(2), "imports.npy").copy()
    before = bytes_read()
    view = rs.open("a.npy").T.astype("f8").flip()
    assert rs.info("a.npy")[0].nbytes == 4 << 30
    assert view[:2, :2].tolist() == [[7, 0], [0, 0]]
    assert view[:, [0, 9, 20000]].sum() == 7
    assert bytes_read() - before < 2 << 20


@linux
def test_a_reduction_holds_only_part_of_the_file():
    np.lib.format.open_memmap("a.npy", "w+", "f8", (1 << 9, 1 << 16))[-1, -1] = 7
    printed = run_python("""
        from support import peak_memory
        before = peak_memory()
        print(rs.open("a.npy").T.sum(0)[-1], (peak_memory() - before) >> 20)
    """)
    total, megabytes = printed.split()
    assert float(total) == 7
    assert int(megabytes) < 128


def edit_metadata(**changes):
    def edit(folder):
        path = folder / "zarr.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def dangle(path):
    path.rename("elsewhere")
    path.symlink_to("nowhere")


DRAFT_CODECS = [{"name": "transpose", "configuration": {"order": "F"}}, {"name": "bytes"}]
DEFECTS = {
    "bad zarr.json": lambda folder: (folder / "zarr.json").write_text("{"),
    'extension "novel"': edit_metadata(novel={"must_understand": True}),
    "-3": edit_metadata(shape=[-3]),
    "overflows": edit_metadata(shape=[1 << 62]),
    "dimension names": edit_metadata(dimension_names=["x", "y"]),
    "transpose order": edit_metadata(codecs=DRAFT_CODECS),
    "zarr.json is a link": lambda folder: dangle(folder / "zarr.json"),
    "its folder is a link": dangle,
}


@pytest.mark.parametrize("cause", DEFECTS)
def test_bad_metadata_of_one_array_leaves_the_others_of_its_group(cause):
    for name in ("a", "sub/m", "sub/x"):
        rs.view(counting(3)).save("g.zarr", name)
    DEFECTS[cause](Path("g.zarr/sub/m"))
    assert [array.name for array in rs.info("g.zarr")] == ["a", "sub/m", "sub/x"]
    assert rs.open("g.zarr", "a").tolist() == rs.open("g.zarr", "sub/x").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match=f'"sub/m".*{cause}'):
        rs.open("g.zarr", "sub/m")


def test_bad_metadata_of_a_subgroup_leaves_the_other_arrays():
    for name in ("a", "sub/x"):
        rs.view(counting(3)).save("g.zarr", name)
    Path("g.zarr/sub/zarr.json").write_text("[")
    listed = [(array.name, array.type_name) for array in rs.info("g.zarr")]
    assert listed == [("a", "int64"), ("sub", "unknown")]
    assert rs.open("g.zarr", "a").tolist() == [0, 1, 2]


@pytest.mark.parametrize("zipped", [True, False])
def test_the_line_that_a_pytorch_checkpoint_is_refused_with_reads_it(torch, zipped):
    name = 'the "pytorch" model.bin'
    weights = {"NAME": torch.nn.Parameter(torch.ones(2))}
    torch.save(weights, name, _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match="a PyTorch checkpoint") as caught:
        rs.open(name)
    line = str(caught.value).split("in Python: ")[1]
    assert eval(line, {"restride": rs, "torch": torch}).tolist() == [1, 1]
