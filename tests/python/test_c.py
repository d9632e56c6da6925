"""The C interface: its example under both compilers, and its functions on NumPy's tensors."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import assert_same, capsule_address, counting, filled, shapes

ROOT = Path(__file__).parents[2]
CRATE = ROOT / "crates/restride-c"
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "debug")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it knows Linux's linker")


@pytest.fixture(scope="module")
def library():
    loaded = ctypes.CDLL(BUILT / "librestride_c.so")
    loaded.restride_last_error.restype = ctypes.c_char_p
    return loaded


def call(library, name, *arguments):
    """Gives the text of the error, if there is one."""
    capsules = [it.__dlpack__() if isinstance(it, np.ndarray) else it for it in arguments]
    given = [
        ctypes.c_void_p(capsule_address(capsule, b"dltensor")) if capsule is not it else it
        for capsule, it in zip(capsules, arguments, strict=True)
    ]
    failed = getattr(library, f"restride_{name}")(*given)
    return library.restride_last_error().decode() if failed else None


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "g++ -xc++"])
def test_the_example_compiles_and_runs(folder, compiler):
    flags = [
        "-Wall",
        "-Wextra",
        "-Werror",
        f"-I{CRATE}/include",
        f"-L{BUILT}",
        f"-Wl,-rpath,{BUILT}",
    ]
    source = CRATE / "examples/transpose.c"
    subprocess.run([*compiler.split(), source, *flags, "-lrestride_c"], check=True)
    assert subprocess.check_output(folder / "a.out", text=True) == "2 5\n1 4\n0 3\n"


@given(shapes, st.sampled_from(["?", "u1", "i2", "f2", "f4", "i8", "c16"]), st.data())
def test_a_copy_takes_any_strides_and_a_cast(library, shape, dtype, data):
    a = np.flip(counting(*shape) % 100).transpose(data.draw(st.permutations(range(len(shape)))))
    a, out = np.asarray(a), np.empty(a.shape[::-1], dtype).T
    assert call(library, "copy", a, out) is None
    assert_same(out, a.astype(dtype))


def test_gathers_and_scatters_are_numpys_even_in_place(library):
    a, picks = filled((4, 5, 6), "f4"), np.array([[4, -1], [0, 2]], "i1")
    out, expected = np.empty((4, 2, 2, 6)), a.copy()
    assert call(library, "gather", a, -2, picks, out) is None
    assert_same(out, a[:, picks].astype("f8"))
    assert call(library, "scatter", a[:, 1:].reshape(out.shape), 1, picks, a) is None
    expected[:, picks] = expected[:, 1:].reshape(out.shape).copy()
    assert_same(a, expected)
    assert call(library, "copy", a[::-1], a) is None
    assert_same(a, expected[::-1])


def test_an_error_has_its_text_and_writes_nothing(library):
    a, out = counting(2, 3) + 1, np.zeros((2, 3))
    overlapping = np.lib.stride_tricks.as_strided(out, strides=(8, 8))
    for name, arguments, cause in [
        ("copy", (a[0], out), "shape"),
        ("copy", (None, out), "source: it is null"),
        ("copy", (a * 1j, out), "complex"),
        ("copy", (a, overlapping), "overlap"),
        ("gather", (a, 0, np.array([0, 2]), out), "out of range"),
        ("gather", (a, 2, np.array([0, 1]), out), "axis 2"),
        ("scatter", (a, 0, np.zeros(2), out), "float64"),
        ("scatter", (a[:1], 0, np.array([0, 1]), out), "shape"),
    ]:
        assert cause in call(library, name, *arguments)
    assert not out.any()


def test_the_thread_limit(library):
    usual = library.restride_threads()
    for limit, expected in (usual + 3, usual + 3), (0, usual):
        library.restride_set_threads(ctypes.c_size_t(limit))
        assert library.restride_threads() == expected
