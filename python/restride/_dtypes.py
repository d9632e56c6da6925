"""A NumPy dtype for every element type, and NumPy's rules between them.

NumPy has no bfloat16 or float8. They come from ml_dtypes where that is installed. Elsewhere a
*stand-in* carries the name and the size: a record with one opaque field, such as
`[("bfloat16", "V2")]`.
"""

import re
import sys
from functools import cache, lru_cache
from typing import Any

import numpy as np

_NUMBER = re.compile(r"(b?float|complex|u?int)\d")
#: The floats that the library computes with, and NumPy does not.
_NARROW = {"float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "bfloat16"}
_FLOATS = {*_NARROW, "float16", "float32", "float64", "complex64", "complex128"}
_FLOAT8 = re.compile(r"float8_e\dm\d\w*")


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


def label(dtype: np.dtype[Any]) -> str:
    """What a message calls a dtype."""
    return stands_for(dtype) or str(dtype)


def parse(given: Any) -> np.dtype[Any]:
    """As `np.dtype`, but also takes "bfloat16", the names of float8 and PyTorch's dtypes."""
    if "torch" in sys.modules and isinstance(given, sys.modules["torch"].dtype):
        return named(str(given).removeprefix("torch."), given.itemsize)
    if isinstance(given, str) and given == "bfloat16":
        return named(given, 2)
    if isinstance(given, str) and _FLOAT8.fullmatch(given):
        return named(given, 1)
    dtype: np.dtype[Any] = np.dtype(given)
    return dtype


def common(dtypes: list[np.dtype[Any]]) -> np.dtype[Any]:
    return np.result_type(*dict.fromkeys(dtypes))


def is_unsized(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype leaves its length or its unit of time open, as "U" and "M8" do."""
    if dtype.kind in "mM":
        return np.datetime_data(dtype)[0] == "generic"
    return dtype.itemsize == 0 and dtype.names is None


def sized(dtype: np.dtype[Any], sources: list[np.dtype[Any]]) -> np.dtype[Any]:
    """`dtype`, with any open length or unit as NumPy settles it for values of these dtypes."""
    if not is_unsized(dtype):
        return dtype
    parts = [np.empty(0, source) for source in dict.fromkeys(sources)]
    settled: np.dtype[Any] = np.concatenate(parts, dtype=dtype, casting="unsafe").dtype
    return settled


def _computable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A dtype that NumPy has rules for: float32 in place of bfloat16 and float8."""
    return np.dtype(np.float32) if name(dtype) in _NARROW else dtype


def result(dtype: np.dtype[Any], operands: list[Any]) -> np.dtype[Any]:
    """`np.result_type` of a dtype, and of other dtypes and Python numbers."""
    others = [it for it in operands if isinstance(it, np.dtype)]
    if name(dtype) in _NARROW and all(name(it) == name(dtype) for it in others):
        return dtype
    every = [_computable(it) if isinstance(it, np.dtype) else it for it in (dtype, *operands)]
    return np.result_type(*every)


def accumulator(result: np.dtype[Any], out: np.dtype[Any]) -> np.dtype[Any] | None:
    """The wider type to add in, if `out` calls for one, for a sum that would be a `result`."""
    if result == out or _computable(out).kind not in "fc":
        return None
    wide = np.result_type(_computable(result), _computable(out))
    widest = np.dtype(complex if wide.kind == "c" else float)
    wide = wide if wide.itemsize <= widest.itemsize else widest
    return None if wide == result else wide


@lru_cache
def sum_type(source: np.dtype[Any], target: np.dtype[Any]) -> np.dtype[Any] | None:
    """The type to add in, if the values are floats that the target's type would round.

    It refuses values that would have to become a lower kind of number first.
    """
    if _kind(source) > _kind(target):
        raise TypeError(
            f"cannot add {label(source)} to {label(target)}, a lower kind: cast the values first"
        )
    if name(source) == name(target) or not {name(source), name(target)} <= _FLOATS:
        return None
    wide = np.result_type(_computable(source), _computable(target))
    return None if name(wide) == name(target) else wide


def _kind(dtype: np.dtype[Any]) -> int:
    kinds = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
    return kinds["f"] if "float" in name(dtype) else kinds.get(dtype.kind, len(kinds))


def check_cast(source: np.dtype[Any], target: np.dtype[Any], casting: Any) -> None:
    def judged(dtype: np.dtype[Any]) -> np.dtype[Any]:
        return _computable(dtype) if casting == "same_kind" else dtype

    if not np.can_cast(judged(source), judged(target), casting):
        raise TypeError(
            f"cannot cast {label(source)} to {label(target)} according to the rule {casting!r}"
        )
