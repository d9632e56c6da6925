"""The members of a .npz file: their checksums, and those that cannot be read."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import assert_same, bytes_read, counting

pytestmark = pytest.mark.usefixtures("folder")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")
methods = pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])


def npy_bytes(a):
    np.save(file := io.BytesIO(), a)
    return file.getvalue()


def convert(*words):
    """What the command complains of."""
    line = [sys.executable, "-m", "restride", "convert", *words]
    return subprocess.run(line, capture_output=True, text=True, check=False).stderr


def archive(a, method, *, damaged=False, after=b""):
    """Level 0 of deflate keeps the bytes as they are, so only the CRC shows damage to one."""
    with zipfile.ZipFile("a.npz", "w", method, compresslevel=0) as file:
        file.writestr("a.npy", npy_bytes(a) + after)
        file.writestr("b.npy", npy_bytes(counting(3)))
    if damaged:
        with Path("a.npz").open("r+b") as file:
            file.seek(1000)
            file.write(b"\1")
    return rs.open("a.npz", "a")


WAYS = {
    "iteration": lambda view: [row.copy() for row in view],
    "columns": lambda view: [column.sum() for column in view.T],
    "slabs": lambda view: [view[k : k + 3].copy() for k in range(0, 64, 3)],
    "a view for each slab": lambda _: [rs.open("a.npz", "a")[k].copy() for k in range(64)],
    "saved slabs": lambda view: [view[k].save(f"{k}.npy", force=True) for k in range(64)],
    "an index": lambda view: [rs.view(counting(300))[row] for row in view],
}


@methods
@pytest.mark.parametrize("way", WAYS)
def test_a_member_that_is_read_in_parts_is_checked(method, way):
    WAYS[way](archive(np.zeros((64, 64), "i2"), method))
    view = archive(np.zeros((64, 64), "i2"), method, damaged=True)
    for _ in range(2):
        with pytest.raises(ValueError, match="damaged zip member"):
            WAYS[way](view)


@methods
def test_a_reduction_of_several_slabs_is_checked(method):
    with pytest.raises(ValueError, match="damaged zip member"):
        archive(np.zeros(70 << 20, "u1"), method, damaged=True).max()


@methods
def test_bytes_after_the_array_do_not_keep_it_from_being_checked(method):
    with pytest.raises(ValueError, match="damaged zip member"):
        archive(np.zeros(2000, "u1"), method, damaged=True, after=bytes(3 << 20)).copy()


def test_damage_that_makes_a_member_empty_shows():
    np.savez("a.npz", a=np.ones(7))
    Path("a.npz").write_bytes(Path("a.npz").read_bytes().replace(b"(7,)", b"(0,)"))
    with pytest.raises(ValueError, match="damaged zip member"):
        rs.open("a.npz").copy()


def test_one_dask_task_checks_the_member_for_all_workers():
    pytest.importorskip("dask.array")
    blocks = archive(np.zeros((64, 64), "i2"), zipfile.ZIP_STORED, damaged=True).to_dask((1, 64))
    assert blocks[-1].compute().shape == blocks[0].compute().shape == (64,)
    with pytest.raises(ValueError, match="damaged zip member"):
        blocks.blocks[32].compute()


@methods
def test_a_member_that_is_copied_as_it_is_is_checked(method):
    archive(np.zeros(2000, "u1"), method, damaged=True)
    assert "damaged zip member" in convert("a.npz", "out.npz", "--only", "b", "--flip", "0")
    assert not Path("out.npz").exists()


@linux
@methods
def test_reading_in_parts_is_linear_and_a_small_part_is_a_small_read(method):
    a = counting(256, 4096)
    view = archive(a, method)
    view[0].copy()
    start = bytes_read()
    assert_same(view[1], a[1])
    assert bytes_read() - start < a.nbytes // 16
    for k in np.random.default_rng(1).permutation(256):
        assert_same(view[k], a[k])
    assert bytes_read() - start < 5 * a.nbytes


def test_an_inflated_copy_is_not_used_once_the_member_has_changed():
    view = archive(np.zeros((64, 64), "i2"), zipfile.ZIP_DEFLATED)
    WAYS["iteration"](view)
    fresh = archive(np.ones((64, 64), "i2"), zipfile.ZIP_DEFLATED)
    assert fresh[9].sum() == 64
    with pytest.raises(OSError, match="changed"):
        view[9].copy()


@pytest.mark.parametrize(
    ("method", "content", "flags", "cause"),
    [
        (zipfile.ZIP_BZIP2, npy_bytes(counting(9)), 0, "bzip2"),
        (zipfile.ZIP_LZMA, npy_bytes(counting(9)), 0, "LZMA"),
        (zipfile.ZIP_STORED, npy_bytes(counting(9)), 1, "encrypted"),
        (zipfile.ZIP_DEFLATED, b"\x93NUMPY\x09\0", 0, "version 9.0"),
    ],
    ids=["bzip2", "LZMA", "encrypted", "header"],
)
def test_one_odd_member_leaves_the_others_and_is_copied_as_it_is(method, content, flags, cause):
    np.savez("a.npz", a=counting(3))
    with zipfile.ZipFile("a.npz", "a", method) as file:
        for name in ("odd.npy", "notes.txt"):
            file.writestr(name, content)
            file.getinfo(name).flag_bits |= flags
    info = rs.info("a.npz")
    assert [(array.name, array.type_name) for array in info] == [("a", "int64"), ("odd", "unknown")]
    assert info.other_members == ("notes.txt",)
    with pytest.raises(ValueError, match=cause):
        rs.open("a.npz", "odd")
    assert convert("a.npz", "copy.npz") == ""
    assert cause in convert("a.npz", "out.safetensors")
    assert convert("copy.npz", "out.npz", "--only", "a", "--flip", "0") == ""
    assert rs.open("out.npz", "a").tolist() == [2, 1, 0]
    with zipfile.ZipFile("out.npz") as file:
        for name in ("odd.npy", "notes.txt"):
            member = file.getinfo(name)
            assert (member.compress_type, member.flag_bits & 1) == (method, flags)
            member.flag_bits &= ~1
            assert file.read(member) == content
