"""`View.save`, read back by NumPy and safetensors."""

import errno
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import DESCRIBED, NUMERIC, arrays, assert_same, counting, filled, run_python
from test_chains import draw_chain

pytestmark = pytest.mark.usefixtures("folder")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and signals")


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@settings(max_examples=settings().max_examples // 8)
@given(arrays(), st.sampled_from("CF"), st.booleans(), st.data())
def test_a_chain_saves_numpys_result(a, order, from_file, data):
    np.save("a.npy", a)
    view, expected = draw_chain(data.draw, rs.open("a.npy") if from_file else rs.view(a), a)
    view.save("b.npy", order=order, force=True)
    loaded = np.load("b.npy")
    assert_same(loaded, expected)
    assert loaded.flags[order]


@pytest.mark.parametrize("dtype", NUMERIC + DESCRIBED, ids=str)
def test_dtypes_are_kept_from_memory_and_from_a_file(dtype):
    a = filled((3, 4), dtype)
    rs.view(a).T.save("a.npy")
    rs.open("a.npy").T.save("b.npz")
    with np.load("b.npz") as archive:
        for found, expected in [(np.load("a.npy"), a.T), (archive["b"], a)]:
            assert found.dtype == dtype
            assert np.array_equal(found, expected)


@pytest.mark.parametrize("name", ["bool", "int16", "bfloat16", "complex64", "float8_e5m2"])
@pytest.mark.usefixtures("safetensors")
def test_safetensors(torch, name):
    from safetensors.torch import load_file

    tensor = (torch.arange(12) % 5).reshape(3, 4).to(getattr(torch, name))
    rs.view(tensor).T.save("a.safetensors", "layer.0/w")
    rs.open("a.safetensors").T.save("b.safetensors")
    for file, key, expected in [("a", "layer.0/w", tensor.T), ("b", "b", tensor)]:
        ((found_key, found),) = load_file(f"{file}.safetensors").items()
        assert (found_key, found.dtype) == (key, tensor.dtype)
        assert_same(rs.view(found), rs.view(expected))


@pytest.mark.usefixtures("torch", "safetensors")
def test_bfloat16_and_float8_without_ml_dtypes():
    printed = run_python("""
        import sys
        sys.modules["ml_dtypes"] = None
        import torch
        from safetensors.torch import load_file
        for dtype in torch.bfloat16, torch.float8_e4m3fn:
            rs.view(torch.arange(3.0).to(dtype)).save("a.safetensors", force=True)
            rs.view(rs.open("a.safetensors").flip().copy()).save("b.safetensors", force=True)
            back = load_file("b.safetensors")["b"]
            print(back.dtype == dtype, back.float().tolist())
    """)
    assert printed.splitlines() == ["True [2.0, 1.0, 0.0]"] * 2


def test_format_and_compression():
    a = np.zeros((100, 30), "i2")
    a[1, 2] = 3
    rs.view(a).T.save("a.data", format="raw")
    assert Path("a.data").read_bytes() == a.T.tobytes()
    rs.view(a).save(Path("a.NPZ"), "x", compress=True)
    with zipfile.ZipFile("a.NPZ") as archive, np.load("a.NPZ") as loaded:
        assert archive.getinfo("x.npy").compress_type == zipfile.ZIP_DEFLATED
        assert_same(loaded["x"], a)


def test_errors_are_pythons_and_leave_nothing(folder):
    view = rs.view(counting(2, 3))
    Path("old.npy").write_text("old")
    with pytest.raises(FileExistsError, match="force=True") as caught:
        view.save("old.npy")
    assert (caught.value.errno, caught.value.filename) == (errno.EEXIST, "old.npy")
    with pytest.raises(FileNotFoundError):
        view.save("missing/a.npy")
    for path, options, cause in [
        ("a.txt", {}, "extension"),
        ("a.npy", {"format": "hdf5"}, "hdf5"),
        ("a.npy", {"chunks": (1, 1)}, "chunks"),
        ("a.npy", {"name": "w"}, "no names"),
        ("a.npy", {"order": "Z"}, "order"),
        ("a.npy", {"memory": "lots"}, "lots"),
        ("a.npy", {"memory": -1}, "negative"),
        ("a.safetensors", {"order": "F"}, "order"),
    ]:
        with pytest.raises(ValueError, match=cause):
            view.save(path, **options)
    with pytest.raises(ValueError, match="safetensors"):
        rs.view(np.array(["text"])).save("a.safetensors")
    assert names(folder) == ["old.npy"]
    assert Path("old.npy").read_text() == "old"


def test_a_file_may_replace_its_own_source():
    a = counting(300, 200)
    np.save("a.npy", a)
    view = rs.open("a.npy")
    view.T.save("a.npy", force=True)
    assert_same(np.load("a.npy"), a.T)
    assert_same(view, a)


@linux
def test_a_file_larger_than_the_budget():
    a = np.lib.format.open_memmap("a.npy", "w+", "u4", (1 << 13, 1 << 13))
    a[::1000, ::999] = counting(9, 9)
    printed = run_python("""
        from support import peak_memory
        before = peak_memory()
        rs.open("a.npy").T.save("b.npy", memory="16M")
        print((peak_memory() - before) >> 20)
    """)
    assert int(printed) < 16 + 64
    turned = np.load("b.npy", "r")
    assert_same(turned[::999, ::1000], a[::1000, ::999].T)
    assert np.count_nonzero(turned) == 80
    Path("b.npy").unlink()


@linux
def test_a_full_disk_is_an_error_that_leaves_nothing(folder):
    printed = run_python("""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
        try:
            rs.view(np.ones(1 << 16)).save("a.npy")
        except OSError as error:
            print(error.errno)
    """)
    assert (int(printed), names(folder)) == (errno.EFBIG, [])


def counter(process, name):
    lines = Path(f"/proc/{process.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)[name])


@linux
@pytest.mark.parametrize(
    ("job", "moved"),
    [
        ("rs.open('a.npy').T.save('old.npy', memory='16M', force=True)", "wchar"),
        ("rs.view(np.ones(9)).broadcast_to((1 << 24, 9)).save('new.npz', memory='16M')", "wchar"),
        ("rs.open('a.npy').sum()", "rchar"),
        ("rs.open('a.npy').copy()", "rchar"),
    ],
)
def test_ctrl_c_ends_a_long_job_and_leaves_nothing(folder, job, moved):
    np.lib.format.open_memmap("a.npy", "w+", "u1", (1 << 15, 1 << 15))
    Path("old.npy").write_text("old")
    script = f"""if True:
        import signal, numpy as np, restride as rs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print(flush=True)
        input()
        try:
            {job}
        except KeyboardInterrupt:
            print("interrupted", flush=True)
            input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdout.readline()
        before = counter(process, moved)
        print(file=process.stdin)
        while process.poll() is None and counter(process, moved) < before + (1 << 20):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        assert counter(process, moved) - before < 1 << 30
        print(file=process.stdin)
    assert names(folder) == ["a.npy", "old.npy"]
    assert Path("old.npy").read_text() == "old"
