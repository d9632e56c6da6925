"""Scalars and sequences as arrays. NumPy does the converting, so its rules and errors apply."""

import json
import operator
import sys
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _lazy, _native, _sources, _wrappers

_SCALARS = frozenset([bool, int, float, complex, str, bytes, *np.sctypeDict.values()])
_SEQUENCES = (list, tuple, deque)


def checked(value: Any, dtype: np.dtype[Any] | None = None) -> Any:
    """A value, once it is known that NumPy will lose no mask, unit or gradient in converting it.

    A wrapper comes back as its array, of this dtype if one is given, so that it is read only once.
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, _SEQUENCES):
        if _SCALARS.issuperset(map(type, value)):
            return value
        # In a record, an item has the dtype of its field.
        items = [checked(item, None if dtype is None or dtype.names else dtype) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if _sources.is_tensor(value):
        _native.view(value)._check()
    elif isinstance(value, np.ndarray):
        _wrappers.check(value)
    elif hasattr(value, "__array__") and not isinstance(value, np.generic):
        return checked(np.asanyarray(value, dtype))
    return value


def as_array(value: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    return np.asarray(checked(value, dtype), dtype)


def as_view(value: Any) -> _native.View:
    is_array = isinstance(value, _native.View) or _sources.is_tensor(value) or _lazy.is_array(value)
    return _native.view(value if is_array else as_array(value))


def index(item: Any) -> Any:
    """An item of a key as an `int`, an array of integers or bools, or a tensor."""
    if _sources.is_tensor(item):
        return item
    is_array = isinstance(item, np.ndarray)
    if hasattr(item, "__index__") and not is_array and not isinstance(item, bool | np.bool):
        return operator.index(item)
    array = as_array(item)
    if array.size == 0 and not is_array:
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "an index must be an integer, a slice, `...`, None, or an array of integers or bools, "
            f"not {type(item).__name__} of dtype {array.dtype}"
        )
    return array


def in_range(indices: Any, length: int, mode: str) -> NDArray[np.intp]:
    """The positions that `np.take` reads in this mode."""
    if mode not in ("wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    positions = np.asarray(indices, np.intp)
    if length == 0:
        return positions
    return np.asarray(positions % length if mode == "wrap" else positions.clip(0, length - 1))


def by_axis(given: Mapping[Any, Any], view: _native.View, others: Any) -> list[Any]:
    """A value for each axis, from those that are given by the numbers or the names of some."""
    own = {view._axis(axis): value for axis, value in given.items()}
    if len(own) < len(given):
        raise ValueError(f"an axis is given twice in {list(given)}")
    return [own.get(axis, others) for axis in range(view.ndim)]


def key_by_axis(given: Mapping[Any, Any], view: _native.View) -> tuple[Any, ...]:
    if any(item is None or item is Ellipsis for item in given.values()):
        raise IndexError("the index of one axis cannot be None or `...`")
    return tuple(by_axis(given, view, slice(None)))


def sides(name: str, given: Any, view: _native.View) -> list[int] | list[tuple[str, int]]:
    """The lengths of a chunk or a shard: one for each axis, one for all, or some by axis."""
    if not isinstance(given, Mapping):
        return _sides(name, given, view.ndim)
    names = [view.dims[view._axis(axis)] for axis in given]
    if None in names and len(names) < view.ndim:
        raise ValueError(f"{name} needs a length for every axis, or axes that have names")
    if None in names:
        return _sides(name, by_axis(given, view, None), view.ndim)
    return sides_by_name(name, dict(zip(names, given.values(), strict=True)))


def sides_by_name(name: str, given: Any) -> list[tuple[str, int]]:
    if not isinstance(given, Mapping) or not all(isinstance(axis, str) for axis in given):
        raise TypeError(f"{name} must map the names of axes to lengths, and is {given!r}")
    return list(zip(given, _sides(name, list(given.values()), 0), strict=True))


def _sides(name: str, given: Any, rank: int) -> list[int]:
    """-1 or None stands for all of an axis."""
    try:
        lengths = list(given) if np.iterable(given) else [given] * rank
        lengths = [-1 if length is None else operator.index(length) for length in lengths]
    except TypeError:
        raise TypeError(f"{name} must be integers, not {given!r}") from None
    if any(length < -1 for length in lengths):
        raise ValueError(f"{name} must be positive, or -1 for a whole axis, not {given!r}")
    # The library cuts a length to its axis.
    whole = 2 * sys.maxsize + 1
    return [whole if length == -1 else min(length, whole) for length in lengths]


def json_text(attributes: Any) -> str:
    """Attributes as JSON, with NumPy's values as Python's."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU":
            return value.tolist()
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"an attribute must be such as JSON holds, and not {value!r:.80}")

    if not isinstance(attributes, Mapping) or not all(isinstance(key, str) for key in attributes):
        raise TypeError("attributes must be a mapping whose keys are text")
    return json.dumps(dict(attributes), default=plain)


def storage(options: Any) -> list[tuple[str, str]]:
    if not isinstance(options, Mapping):
        raise TypeError(f"storage_options must be a mapping, and is a {type(options).__name__}")
    for key, value in options.items():
        if not isinstance(key, str) or not isinstance(value, str | int | None):
            raise TypeError(f"the storage option {key!r} must be text, a bool or an integer")
    given = ((key, value) for key, value in options.items() if value is not None)
    return [(key, value if isinstance(value, str) else json.dumps(value)) for key, value in given]


def pairs(given: Any, rank: int) -> list[tuple[Any, Any]]:
    """A value for each side of each axis, from any form that `np.pad` takes."""
    array = as_array(given)
    if array.ndim < 3 and array.size == 2 and array.shape != (2, 1):
        array = array.ravel()
    return [(before, after) for before, after in np.broadcast_to(array, (rank, 2))]


def pad_widths(given: Any, view: _native.View) -> list[tuple[int, int]]:
    if isinstance(given, dict):
        given = [np.broadcast_to(width, 2) for width in by_axis(given, view, 0)]
    array = as_array(given)
    if array.dtype.kind not in "iu" and array.size:
        raise TypeError("pad_width must be of integral type")
    if np.any(array < 0):
        raise ValueError(f"pad_width cannot be negative: {given}")
    return [(int(before), int(after)) for before, after in pairs(array, view.ndim)]


def counts(given: Any) -> list[int]:
    """The counts of `np.repeat`."""
    array = as_array(given)
    array = array.astype(np.intp, casting="same_kind" if array.size else "unsafe")
    if array.ndim > 1 or np.any(array < 0):
        raise ValueError("repeats must be a count or a list of counts, none of them negative")
    values: list[int] = array.ravel().tolist()
    return values


def split_points(given: Any, length: int) -> list[int]:
    """The positions before which `np.split` cuts an axis."""
    if np.ndim(given):
        return [operator.index(position) for position in given]
    sections = operator.index(given)
    if sections <= 0 or length % sections:
        raise ValueError(f"an axis of length {length} has no {sections} equal sections")
    return [length // sections * section for section in range(1, sections)]


def zero(dtype: np.dtype[Any]) -> Any:
    """What `np.pad` fills with by default: the number 0, which in a string is its digit."""
    return 0 if dtype.kind in "SU" else np.zeros((), dtype)


def scalar(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """One value to fill with, as an assignment would convert it."""
    array = assigned(value, dtype)
    if array.ndim:
        raise ValueError(f"the value to fill with must be a scalar, not of shape {array.shape}")
    return array


def factors(given: Any) -> list[float]:
    array = as_array(given)
    _dtypes.check_cast(array.dtype, np.dtype(float), "same_kind")
    if array.ndim > 1:
        raise ValueError(f"affine factors must be a number or a list, not of shape {array.shape}")
    values: list[float] = array.astype(float).ravel().tolist()
    return values


def assigned(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What `array[...] = value` writes to an array of this dtype."""
    if isinstance(value, np.generic) and value.dtype == dtype:
        return np.asarray(value, dtype)
    target = _convertible(dtype)
    if isinstance(value, np.ndarray) and _dtypes.stands_for(value.dtype):
        raise TypeError(f"converting {_dtypes.name(value.dtype)} to {dtype} needs ml_dtypes")
    if isinstance(value, np.generic):
        # As an array it would wrap where, as a scalar, it overflows.
        array = np.empty((), target)
        array[...] = value
        return array
    return as_array(value, target)


def added(value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What `add` reads of a scalar or a sequence. A Python number has a kind but no size."""
    array = np.asarray(value := checked(value))
    source = array.dtype
    if source.kind == "O":
        source = np.dtype(int if all(isinstance(item, int) for item in array.flat) else float)
    is_wider = array.size and _dtypes.sum_type(source, dtype) is not None
    if is_wider and type(value) not in (float, complex):
        return np.asarray(array, source)
    return assigned(value, dtype)


def copied(value: Any, dtype: np.dtype[Any], casting: Any) -> NDArray[Any]:
    """What `np.copyto` reads. To it, a Python number has a kind but no size."""
    if type(value) not in (int, float, complex):
        return as_array(value)
    array = np.empty((), _convertible(dtype))
    np.copyto(array, value, casting)
    return array


def _convertible(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype to have NumPy convert to, on the way to `dtype`."""
    match _dtypes.stands_for(dtype):
        case None:
            return dtype
        case "bfloat16" | "float8_e4m3fn" | "float8_e5m2":
            return np.dtype(float)
        case name:
            raise TypeError(f"converting to {name} needs ml_dtypes")
