"""The benchmark's work that needs NumPy: making an input, checking an output, and the rival.

An element is the sum of one random number for each of its coordinates. So any slab of an array or
of its transpose can be worked out on its own, and a misplaced box does not go unnoticed.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

Array = np.ndarray[Any, Any]
SLAB_BYTES = 16 << 20


def terms(shape: tuple[int, ...], dtype: np.dtype[Any]) -> list[Array]:
    random = np.random.default_rng(0)
    dtype = dtype.newbyteorder("=")
    return [random.integers(np.iinfo(dtype).max, size=length, dtype=dtype) for length in shape]


def slabs(axes: list[Array], dtype: np.dtype[Any]) -> Iterator[bytes]:
    """The array with these terms on its axes, in row-major order."""
    row = sum(np.ix_(*axes[1:]))
    rows = max(1, SLAB_BYTES // row.nbytes)
    for start in range(0, len(axes[0]), rows):
        yield np.add.outer(axes[0][start : start + rows], row).astype(dtype, copy=False).tobytes()


def make(path: str, dtype: str, *lengths: str) -> None:
    shape = tuple(map(int, lengths))
    with Path(path).open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(file, header)
        file.writelines(slabs(terms(shape, np.dtype(dtype)), np.dtype(dtype)))


def stored(path: str) -> Array:
    """The array of a .npy file, or the only one of a .safetensors file, which holds uint16."""
    if path.endswith(".npy"):
        return np.load(path, mmap_mode="r")
    with Path(path).open("rb") as file:
        [entry] = json.loads(file.read(int.from_bytes(file.read(8), "little"))).values()
        return np.memmap(path, {"U16": "<u2"}[entry["dtype"]], "r", file.tell(), entry["shape"])


def split(source: str, join: str, axis: str, *paths: str) -> None:
    """Writes the files that `join`, "concatenate" or "stack", makes `source` of."""
    for path, part in zip(
        paths, np.array_split(stored(source), len(paths), int(axis)), strict=True
    ):
        np.save(path, part.squeeze(int(axis)) if join == "stack" else part)


def check(source: str, path: str, axes: str) -> None:
    """Exits with an error unless `path` holds the transpose of `source`."""
    made, found, order = stored(source), stored(path), list(map(int, axes.split(",")))
    alike = (found.shape, found.dtype) == (made.transpose(order).shape, made.dtype)
    with Path(path).open("rb") as file:
        file.seek(found.offset)
        expected = slabs([terms(made.shape, made.dtype)[axis] for axis in order], made.dtype)
        if not (alike and all(file.read(len(slab)) == slab for slab in expected)):
            sys.exit(f"{path} is not the transpose of {source}")


def memmap(source: str, path: str, axes: str) -> None:
    array = stored(source).transpose(list(map(int, axes.split(","))))
    out = npy.open_memmap(path, "w+", array.dtype, array.shape)
    out[...] = array
    out.flush()


if __name__ == "__main__":
    {"make": make, "split": split, "check": check, "memmap": memmap}[sys.argv[1]](*sys.argv[2:])
