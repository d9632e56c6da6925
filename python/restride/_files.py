"""What `info` returns, and NumPy's part in reading files."""

import ast
import re
import threading
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from . import _dtypes

# The numbers that an .npy header has no code for.
_NAMED = re.compile(r"bfloat16|float8_\w+")


@dataclass(frozen=True)
class ArrayInfo:
    """One array in a file, as its header describes it."""

    __module__ = "restride"

    #: None in an .npy file.
    name: str | None
    shape: tuple[int, ...]
    #: None if the array cannot be opened: its elements are pickled, or smaller than a byte.
    dtype: np.dtype[Any] | None
    #: The element type in words, which every array has.
    type_name: str
    order: Literal["C", "F"]
    #: The size of the elements, before any compression.
    nbytes: int
    compressed: bool


class FileInfo(Sequence[ArrayInfo]):
    """The arrays of a file, in their order.

    It also has the file's `format`, its safetensors `metadata`, and in `other_members` the names
    of what an .npz file holds besides arrays.
    """

    __module__ = "restride"

    def __init__(
        self,
        format: str,
        arrays: Iterable[ArrayInfo],
        metadata: dict[str, str],
        other_members: list[str],
    ) -> None:
        self.format = format
        self.metadata = metadata
        self.other_members = other_members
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
        return f"FileInfo{(self.format, self._arrays, self.metadata, self.other_members)!r}"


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
