"""Subclasses and wrappers of NumPy arrays, whose meaning need not be in their memory."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_a(source: Any, module: str, kind: str) -> bool:
    """Whether an object is of a library's class. If so, that library is loaded already."""
    return isinstance(source, getattr(sys.modules.get(module), kind, ()))


@lru_cache
def is_plain(kind: Any) -> bool:
    """Whether an array of this class means what its memory holds, as an `np.memmap` does.

    One with units or uncertainties has to take over NumPy's arithmetic, and is known by that.
    """
    return (
        kind.__array_ufunc__ is np.ndarray.__array_ufunc__
        and kind.__array_function__ is np.ndarray.__array_function__
        and not _is_masked(kind)
    )


def _is_masked(kind: type) -> bool:
    # NumPy loads `np.ma` on first use, which most programs never need.
    return "numpy.ma" in sys.modules and issubclass(kind, np.ma.MaskedArray)


def check(array: NDArray[Any]) -> None:
    """Refuses an array whose memory does not tell all that it holds at present."""
    kind: Any = type(array)
    if is_plain(kind):
        return
    if not _is_masked(kind):
        raise TypeError(
            f"a {kind.__name__} has rules of its own, such as units, which would be lost: use "
            "np.asarray(a) for its plain numbers"
        )
    if np.count_nonzero(np.ma.getmask(array)):
        raise ValueError(
            "the array has masked elements, which would be taken for data: use its filled(value), "
            "or take its data and its mask apart"
        )
    check(np.ma.getdata(array))


def memory_of(source: Any) -> NDArray[Any]:
    """The array that an object with `__array__` or `__array_interface__` keeps its elements in."""
    try:
        array: NDArray[Any] = np.asanyarray(source, copy=False)
    except ValueError as error:
        raise _not_memory(source) from error
    # An image of Pillow's hands out its pixels as new bytes, where no write can be lost.
    if not array.flags.writeable and not hasattr(source, "__array__"):
        return array
    # Some ignore `copy=False`. What they give is somewhere else each time.
    if array.size and _address(np.asanyarray(source, copy=False)) != _address(array):
        raise _not_memory(source)
    return array


def _address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _not_memory(source: Any) -> TypeError:
    return TypeError(
        f"this {type(source).__name__} is not one array in memory, so it cannot be viewed or "
        "written in place: load it with np.asarray(a), or open its file with rs.open"
    )
