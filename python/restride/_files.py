"""What `info` returns, and NumPy's part in reading files."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _dtypes

# The numbers that an .npy header has no code for.
_NAMED = re.compile(r"bfloat16|float8_\w+")


@dataclass(frozen=True, kw_only=True)
class ArrayInfo:
    """One array in a file, as its header describes it. `info` makes these.

    Attributes:
        name: None in an .npy file, and for a Zarr array that is opened on its own.
        shape: The length of each axis.
        dtype: None if the array cannot be opened, as when its elements are pickled.
        type_name: The element type in words, which every array has.
        order: "C" for row-major, or "F" for column-major.
        nbytes: The size of the elements, before any compression.
        compressed: Whether they are compressed in the file.
        chunks: In a Zarr store, the shape of what is decoded at a time. Else None.
        shards: The shape of what one file of a sharded store holds. Else None.
        codecs: The names of a store's codecs.
        dimension_names: A name or None for each axis, if the store has them. Else None.
        attributes: The array's attributes in a store.
    """

    __module__ = "restride"

    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    type_name: str
    order: Literal["C", "F"]
    nbytes: int
    compressed: bool
    chunks: tuple[int, ...] | None = None
    shards: tuple[int, ...] | None = None
    codecs: tuple[str, ...] = ()
    dimension_names: tuple[str | None, ...] | None = None
    attributes: dict[str, Any] = field(default_factory=dict, hash=False)


class FileInfo(Sequence[ArrayInfo]):
    """The arrays of a file, in their order, as `info` returns them.

    Attributes:
        format: "npy", "npz", "safetensors" or "zarr".
        metadata: The `__metadata__` of a .safetensors file.
        other_members: The names of what an .npz file holds besides arrays.
        attributes: The attributes of a Zarr group.
    """

    __module__ = "restride"

    def __init__(
        self,
        *,
        format: str,
        arrays: Iterable[ArrayInfo],
        metadata: dict[str, str],
        other_members: list[str],
        attributes: dict[str, Any],
    ) -> None:
        self.format = format
        self.metadata = metadata
        self.other_members = other_members
        self.attributes = attributes
        self._arrays = list(arrays)

    @overload
    def __getitem__(self, index: int) -> ArrayInfo: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[ArrayInfo]: ...
    def __getitem__(self, index: int | slice) -> ArrayInfo | Sequence[ArrayInfo]:
        return self._arrays[index]

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        fields = self.format, self._arrays, self.metadata, self.other_members, self.attributes
        return f"FileInfo{fields!r}"


def dtype_of(name: str, literal: str | None, size: int) -> np.dtype[Any]:
    """The dtype of a file's elements, from their name and their text in an .npy header."""
    if literal is None or _NAMED.fullmatch(name):
        return _dtypes.named(name, size)
    try:
        return np.lib.format.descr_to_dtype(ast.literal_eval(literal))
    except TypeError:
        # NumPy cannot read all that it writes: float8_e5m2 becomes "<f1".
        return np.dtype(f"V{size}")


def describe(dtype: np.dtype[Any]) -> str:
    """The text that stands for a dtype in a file: the inverse of `dtype_of`."""
    if _NAMED.fullmatch(name := _dtypes.name(dtype)):
        return name
    if dtype.subdtype is not None:
        raise TypeError(f"the elements of a file cannot be arrays, as in {dtype}: give a shape")
    if dtype.names is None:
        return dtype.str
    with warnings.catch_warnings(action="ignore"):
        # NumPy warns that it drops a dtype's `metadata`.
        return repr(np.lib.format.dtype_to_descr(dtype))


def is_mapped_by(path: Path, array: NDArray[Any]) -> bool:
    """Whether an array is part of an `np.memmap` of this file."""
    for base in (array, *_dtypes.bases(array)):
        if isinstance(base, np.memmap) and base.filename is not None:
            with suppress(OSError):
                return path.samefile(base.filename)
    return False


def is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def combine(ufunc: str, results: NDArray[Any], more: NDArray[Any]) -> None:
    """Folds the results of one slab into those of another."""
    with np.errstate(all="ignore"):
        getattr(np, ufunc)(results, more, out=results)


def divide(sums: NDArray[Any], count: int) -> None:
    with np.errstate(all="ignore"):
        np.divide(sums, np.float64(count), out=sums)
