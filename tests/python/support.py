"""Random arrays and keys, and the comparison that every test makes."""

import ctypes
import math
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

REAL = [np.dtype(code) for code in ["?", *"bhiqBHIQ", "f2", "f4", "f8"]]
NATIVE = [*REAL, np.dtype("c8"), np.dtype("c16")]
NUMERIC = NATIVE + [dtype.newbyteorder() for dtype in NATIVE if dtype.itemsize > 1]
OPAQUE = [np.dtype(spec) for spec in ["M8[s]", "S5", "U3", "V3", "V40", "i2,f4"]]
# What a file's header has to spell out.
DESCRIBED = [
    *OPAQUE,
    *map(np.dtype, [">m8[25us]", ">U2", "g", [("é 'x'", "u1", (2, 3)), ("in", [("t", "M8[D]")])]]),
    np.dtype([(("title", "x"), "u1"), ("y", ">i4")], align=True),
]

shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=1, max_side=6) | hnp.array_shapes(
    min_dims=1, max_dims=4, min_side=0, max_side=4
)


def assert_same(found, expected):
    """The same shape, dtype and bytes."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes(), f"{found!r} is not {expected!r}"


def filled(shape, dtype, seed=0):
    """Random values from 0 to 100, which every numeric dtype holds."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "SUV":
        records = np.empty(shape, dtype)
        records.reshape(-1).view(np.uint8)[:] = rng.integers(1, 100, records.nbytes)
        return (
            np.asarray(rng.integers(999, size=shape)).astype(dtype)
            if dtype.kind == "U"
            else records
        )
    values = rng.random(shape) * (2 if dtype.kind == "b" else 100)
    if dtype.kind == "c":
        values = values + 1j * rng.random(shape)
    return np.array(values if dtype.kind in "fc" else np.floor(values).astype(int)).astype(dtype)


@st.composite
def arrays(draw, dtypes=NUMERIC + OPAQUE, shapes=shapes):
    """Writable arrays with any order of strides, gaps, reversed axes and alignment."""
    dtype, shape = draw(st.sampled_from(dtypes)), draw(shapes)
    strides, reach = [0] * len(shape), dtype.itemsize + draw(st.sampled_from([0, 0, 0, 1]))
    for axis in draw(st.permutations(range(len(shape)))):
        strides[axis] = reach * draw(st.sampled_from([1, 1, 2]))
        reach = strides[axis] * max(shape[axis], 1)
    offset = draw(st.sampled_from([0, 0, 1, 8]))
    array = np.ndarray(shape, dtype, bytearray(reach + offset), offset, strides)
    array = array[(*(slice(None, None, draw(st.sampled_from([1, 1, -1]))) for _ in shape), ...)]
    array[...] = filled(shape, dtype, draw(st.integers(0, 3)))
    return array


def positions(length, shapes):
    if length == 0:
        return st.just(np.zeros(0, int))
    dtypes = st.sampled_from(["i8", "i4", "i1", ">i2"] if length < 128 else ["i8"])
    return hnp.arrays(dtypes, shapes, elements=st.integers(-length, length - 1), fill=st.nothing())


@st.composite
def keys(draw, shape):
    """Any kind of NumPy key. Most fit the shape, and the others raise an IndexError."""
    points = draw(st.integers(1, 3))
    point_shapes = st.sampled_from([(points,), (points,), (1,), (2, 1), (2, points), ()])
    items, axis = [], 0
    while axis < len(shape) and draw(st.integers(0, 9)):
        length = shape[axis]
        kind = draw(st.sampled_from(["slice", "slice", "int", "array", "list", "mask", "other"]))
        if kind == "slice":
            ends = st.none() | st.integers(-length - 2, length + 2)
            items.append(slice(draw(ends), draw(ends), draw(st.sampled_from([None, 2, -1, -3]))))
        elif kind == "int":
            items.append(draw(st.integers(-length, length)))
        elif kind == "mask":
            covered = shape[axis : axis + draw(st.integers(1, 2))]
            items.append(draw(hnp.arrays(bool, covered, fill=st.nothing())))
            axis += len(covered) - 1
        elif kind == "other":
            item = draw(st.sampled_from([None, None, ..., ..., True, False]))
            items.append(item)
            axis += (draw(st.integers(0, len(shape) - axis)) if item is ... else 0) - 1
        else:
            array = draw(positions(length, point_shapes))
            items.append(array.tolist() if kind == "list" else array)
        axis += 1
    return items[0] if len(items) == 1 and draw(st.booleans()) else tuple(items)


def live(indexer, key):
    """What a key selects, as a view even if that is one element."""
    items = key if isinstance(key, tuple) else (key,)
    return indexer[key] if any(item is ... for item in items) else indexer[*items, ...]


@st.composite
def factorings(draw, size):
    """Lengths whose product is `size`."""
    lengths = []
    while size > 1 and len(lengths) < 3:
        lengths.append(draw(st.sampled_from([n for n in range(1, size + 1) if size % n == 0])))
        size //= lengths[-1]
    return draw(st.permutations([*lengths, size]))


def counting(*shape):
    return np.arange(math.prod(shape)).reshape(shape)


def capsule_address(capsule, name=b"dltensor_versioned"):
    """Where a capsule's managed tensor is."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def touch(path):
    """Dates a file a second later, since two quick writes may fall in one tick of the clock."""
    later = Path(path).stat().st_mtime_ns + 10**9
    os.utime(path, ns=(later, later))


def peak_memory():
    """The most bytes that have been resident. Unlike `getrusage`, this is not inherited."""
    (line,) = (x for x in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in x)
    return int(line.split()[1]) << 10


def run_python(code, **environment):
    """Runs code in a new interpreter, with `np` and `rs` imported, and returns what it printed."""
    script = (
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        f"import numpy as np, restride as rs\n{textwrap.dedent(code)}"
    )
    command, env = [sys.executable, "-c", script], os.environ | environment
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def bytes_read():
    """All that this process has read from files, on Linux."""
    return int(Path("/proc/self/io").read_text().split()[1])


def unpacked(a, bits, signed=False):
    """The fields of integers along the last axis, the lowest first."""
    wide = a.astype("u8")[..., None] >> np.arange(0, 8 * a.itemsize, bits, "u8")
    fields = (wide % (1 << bits)).astype("i1").reshape(*a.shape[:-1], a.shape[-1] * wide.shape[-1])
    return fields - (fields >> (bits - 1) << bits) if signed else fields.astype("u1")


def packed(a, bits):
    fields = a.astype("u1").reshape(*a.shape[:-1], a.shape[-1] * bits // 8, 8 // bits) % (1 << bits)
    return (fields << np.arange(0, 8, bits, "u1")).sum(-1, dtype="u1")
