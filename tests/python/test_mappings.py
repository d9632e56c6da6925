"""Overlap by way of a mapped file, where addresses do not show it."""

import mmap
import subprocess
import sys
import tracemalloc
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting, run_python

pytestmark = pytest.mark.usefixtures("folder")
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what is mapped")

SIDE = 300
A = counting(SIDE, SIDE)


def opened(path="a.raw", side=SIDE):
    return rs.open(path, dtype=A.dtype, shape=(side, side))


def by_numpy(path="a.raw", side=SIDE, mode="r+"):
    return np.memmap(path, A.dtype, mode, shape=(side, side))


def by_mmap():
    with Path("a.raw").open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q", A.shape)


def by_another_name():
    if not Path("link.raw").exists():
        Path("link.raw").hardlink_to("a.raw")
    return by_numpy("link.raw")


def by_torch():
    import torch

    return torch.from_file("a.raw", True, A.size, dtype=torch.int64).view(A.shape)


def by_both():
    import torch

    return torch.from_numpy(by_numpy())


#: Each writes from a view `v` of `A` to `out`, which holds `A` too, and must give this.
JOBS = {
    "copy": (lambda v, out: v.T.copy(out=out), A.T),
    "copyto": (lambda v, out: rs.copyto(out, v.flip(0)), A[::-1]),
    "where": (lambda v, out: rs.copyto(out, v.T, where=A >= 0), A.T),
    "add": (lambda v, out: rs.view(out).add(v.T), A + A.T),
    "join": (lambda v, out: rs.concatenate([v[100:], v[:100]], out=out), np.roll(A, -100, 0)),
    "sum": (lambda v, out: v.T[None].sum(0, out=out), A.T),
    "index": (lambda v, out: rs.view(out).flat.__setitem__(v.flip(), A), np.flip(A)),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    ("source", "destination"),
    [
        *((opened, each) for each in (by_numpy, by_mmap, by_another_name, by_torch, by_both)),
        *((each, each) for each in (by_numpy, by_mmap, by_torch)),
        (by_another_name, by_both),
        (lambda: by_numpy(mode="c"), by_numpy),
    ],
)
@pytest.mark.usefixtures("torch")
def test_the_result_is_as_if_the_file_had_been_read_first(source, destination, job):
    A.tofile("a.raw")
    write, expected = JOBS[job]
    write(rs.view(source()), destination())
    assert_same(by_numpy(), expected)


@pytest.mark.parametrize("side", [3, 2048])
@pytest.mark.parametrize("source", [opened, by_numpy])
def test_a_small_and_a_large_file_that_has_lost_its_name(source, side):
    counting(side, side).tofile("a.raw")
    view, out = rs.view(source(side=side)), by_numpy(side=side)
    Path("a.raw").unlink()
    view.T.copy(out=out)
    assert_same(out, counting(side, side).T)


def test_shared_memory_that_is_attached_twice():
    first = SharedMemory(create=True, size=A.nbytes)
    second = SharedMemory(first.name)
    first.unlink()
    here, there = (np.ndarray(A.shape, A.dtype, memory.buf) for memory in (first, second))
    here[...] = A
    rs.copyto(there, here.T)
    assert_same(here, A.T)


def test_a_mapped_chunk_of_a_store():
    a = counting(1024, 1024)
    rs.view(a).save("a.zarr", chunks=-1, codec="none")
    chunk = by_numpy("a.zarr/c/0/0", 1024)
    rs.open("a.zarr").T.copy(out=chunk)
    assert_same(chunk, a.T)


def needs_a_temporary(source, out):
    tracemalloc.start()
    try:
        rs.view(source).T.copy(out=out)
        return tracemalloc.get_traced_memory()[1] >= out.nbytes
    finally:
        tracemalloc.stop()


def which_need_a_temporary():
    counting(2, 1024, 1024).tofile("a.raw")
    counting(1024, 1024).tofile("b c.raw")
    first = by_numpy(side=1024)
    second = np.memmap("a.raw", A.dtype, "r+", first.nbytes, first.shape)
    others = [opened("b c.raw", 1024), by_numpy("b c.raw", 1024), second]
    same = [by_numpy(side=1024), rs.open("a.raw", dtype=A.dtype, shape=first.shape, offset=0)]
    return [needs_a_temporary(source, first) for source in others + same]


@linux
def test_other_files_and_other_parts_of_the_file_are_copied_directly():
    assert which_need_a_temporary() == [False, False, False, True, True]


@linux
def test_on_a_kernel_that_only_lists_its_mappings(folder):
    old = "#include <errno.h>\nint ioctl() { errno = ENOTTY; return -1; }"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", "old.so"], input=old.encode(), check=True
    )
    code = "import test_mappings; print(test_mappings.which_need_a_temporary())"
    assert run_python(code, LD_PRELOAD=str(folder / "old.so")) == str([False] * 3 + [True] * 2)


def test_where_the_system_does_not_tell_only_a_memmap_of_another_file_is_safe():
    from restride._memory import may_share_a_file

    Path("store").mkdir()
    for path in "a.raw", "b.raw", "store/chunk":
        A.tofile(path)
    assert not may_share_a_file(by_numpy()[1:], [Path("b.raw"), Path("store"), by_numpy("b.raw")])
    for source in Path("a.raw"), by_another_name(), np.asarray(by_mmap()):
        assert may_share_a_file(by_numpy(), [source])
    assert may_share_a_file(np.asarray(by_mmap()), [Path("b.raw")])
    assert may_share_a_file(by_numpy("store/chunk"), [Path("store")])


def test_a_mask_leaves_the_rest_of_a_sparse_file_empty(tmp_path):
    path, mask = tmp_path / "sparse.bin", np.arange(32 << 20, dtype="u4") < 10
    mapped = np.memmap(path, "u1", "w+", shape=mask.shape)
    before = path.stat().st_blocks
    rs.copyto(mapped, np.uint8(1), where=mask)
    mapped.flush()
    assert mapped[:11].tolist() == [1] * 10 + [0]
    assert (path.stat().st_blocks - before) * 512 <= mask.size // 4
