"""A NumPy dtype for every element type, and NumPy's rules between them.

NumPy has no bfloat16 or float8. They come from ml_dtypes where that is installed. Elsewhere a
*stand-in* carries the name and the size: a record with one opaque field, such as
`[("bfloat16", "V2")]`.
"""

import re
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMBER = re.compile(r"(b?float|complex|u?int)\d")


@cache
def named(name: str, size: int) -> np.dtype[Any]:
    """The dtype that NumPy, ml_dtypes, PyTorch and DLPack all call `name`."""
    scalar = np.sctypeDict.get(name)
    if scalar is None:
        try:
            import ml_dtypes
        except ImportError:
            pass
        else:
            scalar = getattr(ml_dtypes, name, None)
    if scalar is not None and np.dtype(scalar).itemsize == size:
        return np.dtype(scalar)
    return np.dtype([(name, f"V{size}")])


def stands_for(dtype: np.dtype[Any]) -> str | None:
    """The name that a stand-in carries, and None for any other dtype."""
    match dtype.names:
        case (name,) if _NUMBER.match(name) and dtype[0] == f"V{dtype.itemsize}":
            return str(name)
    return None


def name(dtype: np.dtype[Any]) -> str:
    """The inverse of `named`."""
    return stands_for(dtype) or dtype.name


def parse(given: Any) -> np.dtype[Any]:
    """As `np.dtype`, but also takes "bfloat16" and PyTorch's dtypes."""
    if "torch" in sys.modules and isinstance(given, sys.modules["torch"].dtype):
        return named(str(given).removeprefix("torch."), given.itemsize)
    if isinstance(given, str) and given == "bfloat16":
        return named(given, 2)
    dtype: np.dtype[Any] = np.dtype(given)
    return dtype


def common(dtypes: list[np.dtype[Any]]) -> np.dtype[Any]:
    return np.result_type(*dict.fromkeys(dtypes))


def check_cast(source: np.dtype[Any], target: np.dtype[Any], casting: Any) -> None:
    def judged(dtype: np.dtype[Any]) -> np.dtype[Any]:
        is_float = casting == "same_kind" and name(dtype) == "bfloat16"
        return np.dtype(np.float32) if is_float else dtype

    if not np.can_cast(judged(source), judged(target), casting):
        raise TypeError(f"cannot cast {source} to {target} according to the rule {casting!r}")


def check_whole_records(array: NDArray[Any]) -> None:
    """Refuses `a[["x", "z"]]` as a destination: the gaps in its records are `a`'s other fields."""
    dtype, base = array.dtype, array.base
    if not dtype.fields or not isinstance(base, np.ndarray) or base.dtype == dtype:
        return
    has_gaps = sum(field[0].itemsize for field in dtype.fields.values()) < dtype.itemsize
    only_padded = dtype.isalignedstruct and not base.dtype.fields
    if has_gaps and not only_padded:
        raise ValueError(
            "the destination may hold only some fields of its records, and records are written "
            "whole: write to one field at a time"
        )
