"""Inputs on which other array libraries have failed their users."""

import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting, run_python

pytestmark = pytest.mark.usefixtures("folder")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads counters in /proc")


def counter(name):
    """One of this process's counts of bytes and of calls."""
    lines = Path("/proc/self/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)[name])


def mebibytes_taken(job, setup=""):
    """How far a job raises the peak memory of a new process."""
    return int(
        run_python(f"""
            from support import peak_memory
            {setup}
            before = peak_memory()
            {job}
            print((peak_memory() - before) >> 20)
        """)
    )


@linux
def test_a_frame_is_normalised_in_one_pass_on_the_threads_allowed():
    printed = run_python("""
        import os
        from support import peak_memory
        frame = np.tile(np.uint8([10, 20, 30]), (2000, 2000, 1))
        mean, deviation = np.array([1, 2, 3]), np.array([1, 2, 7])
        rgb = rs.view(frame).flip(2).astype("f4").affine(1 / deviation, -mean / deviation, axis=2)
        out = np.ones(rgb.shape, "f4")
        before = len(os.listdir("/proc/self/task")), peak_memory()
        rgb.copy(out=out, threads=1)
        print(len(os.listdir("/proc/self/task")) - before[0], (peak_memory() - before[1]) >> 20)
        assert np.allclose(out[::7], [29, 9, 1], rtol=1e-6)
    """)
    threads, mebibytes = map(int, printed.split())
    # The smallest array between two passes would take 11 MiB.
    assert mebibytes < 8
    assert threads == 0


@linux
def test_pairs_of_axes_of_a_big_endian_file_swap_within_the_budget():
    a = np.lib.format.open_memmap("a.npy", "w+", ">i2", (88,) * 4)
    a[::29, ::29, ::29, ::29] = counting(4, 4, 4, 4)
    # The file has 114 MiB.
    job = 'rs.open("a.npy").transpose(2, 3, 0, 1).save("b.npy", memory="16M")'
    assert mebibytes_taken(job) < 16 + 32
    swapped = np.load("b.npy", "r")
    assert_same(swapped[::29, ::29, ::29, ::29], a[::29, ::29, ::29, ::29].transpose(2, 3, 0, 1))
    for name in ["a.npy", "b.npy"]:
        Path(name).unlink()


@linux
def test_a_raw_recording_is_turned_in_long_runs():
    np.arange(6, dtype="i2").tofile("short.dat")
    rs.open("short.dat", dtype="int16", shape=(3, 2)).T.save("turned.dat", format="raw")
    assert np.fromfile("turned.dat", "i2").tolist() == [0, 2, 4, 1, 3, 5]

    samples = counting(30_000, 384).astype("i2")
    samples.tofile("long.dat")
    before = counter("syscr") + counter("syscw"), counter("rchar")
    rs.open("long.dat", dtype="int16", shape=(-1, 384)).T.save("long.npy", memory="16M")
    assert counter("syscr") + counter("syscw") - before[0] < 2 * samples.nbytes / 4096
    assert counter("rchar") - before[1] < 2.1 * samples.nbytes
    assert_same(np.load("long.npy"), samples.T)


@linux
def test_a_tensor_is_saved_as_safetensors_through_a_small_buffer():
    setup = "a = np.zeros((8192, 8192), 'f4'); a[-1, 0] = 7"
    # Reading pages that were never written makes none of them resident.
    assert mebibytes_taken("rs.view(a).save('a.safetensors')", setup) < 128
    corners = rs.open("a.safetensors").oindex[[0, -1], [0, -1]].tolist()
    assert corners == [[0, 0], [7, 0]]
    Path("a.safetensors").unlink()


@linux
@pytest.mark.parametrize("name", ["a", "ab", "abc"])
def test_a_slice_of_a_stored_member_is_all_that_is_read(name):
    """Each name leaves the data at another alignment."""
    np.savez("a.npz", **{name: counting(1 << 20)})
    assert zipfile.ZipFile("a.npz").infolist()[0].compress_type == zipfile.ZIP_STORED
    rs.open("a.npz")[:1].copy()
    before = counter("rchar")
    assert rs.open("a.npz")[2:4].tolist() == [2, 3]
    assert counter("rchar") - before < 256 << 10


def test_a_negative_step_is_a_view():
    a = np.arange(10)
    odd = rs.view(a)[::-2]
    assert odd.tolist() == [9, 7, 5, 3, 1]
    assert np.shares_memory(np.asarray(odd, copy=False), a)


def test_a_header_from_python_2_is_read():
    header = b"{'descr': '<i2', 'fortran_order': False, 'shape': (2L, 3L), }".ljust(69) + b"\n"
    start = b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little")
    Path("old.npy").write_bytes(start + header + np.arange(6, dtype="<i2").tobytes())
    assert rs.open("old.npy").tolist() == [[0, 1, 2], [3, 4, 5]]
