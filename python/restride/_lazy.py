"""Arrays that another library reads: anything with a shape, a dtype and slicing.

No library is imported here, and no format is parsed. The extension asks a `Source` for boxes that
line up with the array's chunks, from a thread of its own.
"""

import itertools
import math
import sys
import threading
import weakref
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _labels, _native, _wrappers
from ._labels import is_xarray
from ._wrappers import is_a

#: An array whose uneven chunks make more boxes than this is read as if they were even.
_MOST_BOXES = 4096

#: The length of a stretch of an axis, and the side of its chunks.
_Run = tuple[int, int]


def _is_dask(source: Any) -> bool:
    return getattr(source, "__dask_graph__", lambda: None)() is not None


def unwrapped(source: Any) -> Any:
    return source.dataobj if is_a(source, "nibabel.dataobj_images", "DataobjImage") else source


def is_lazy(source: Any) -> bool:
    """Whether an object can be sliced and is not one array in memory. This loads nothing, unless
    the object takes `copy=False` and ignores it."""
    source = unwrapped(source)
    if isinstance(source, np.ndarray | np.generic | _native.View | type):
        return False
    if not all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__")):
        return False
    if is_xarray(source):
        return _is_dask(source) or not source._in_memory
    if hasattr(source, "chunks") or hasattr(source, "chunking"):
        return True
    if isinstance(source, memoryview) or "__array_interface__" in dir(source):
        return False
    try:
        # NumPy would call an older `__array__` again without the keyword, and load it all.
        source.__array__(copy=False)
        _wrappers.memory_of(source)
    except (AttributeError, TypeError, ValueError):
        return not _has_own_arithmetic(source) or _is_dask(source)
    return False


def _has_own_arithmetic(value: Any) -> bool:
    """So have arrays with units, and sparse ones."""
    return hasattr(type(value), "__array_function__") and not isinstance(value, np.ndarray)


def is_array(source: Any) -> bool:
    """Whether `view` does more with an object than NumPy's conversion would."""
    is_named = is_xarray(source) and source.dtype.kind != "O"
    return is_lazy(source) or (is_named and isinstance(source.data, np.ndarray))


class _Turn:
    """A lock that a weak reference can be made to."""

    def __init__(self) -> None:
        self.lock = threading.RLock()


#: By the identity of an array, which its sources keep alive.
_turns: weakref.WeakValueDictionary[int, _Turn] = weakref.WeakValueDictionary()
_finding_a_turn = threading.Lock()


def _turn(array: Any) -> _Turn:
    # The netCDF library takes one call at a time, whatever file that is for.
    key = 0 if is_a(array, "netCDF4", "Variable") else id(array)
    with _finding_a_turn:
        return _turns.setdefault(key, _Turn())


class Slices:
    """Loads slices of an array.

    Dask optimises a graph for each slice, which takes longer than reading a small chunk. So once
    whole chunks are asked for again and again, they come from a graph that is optimised once. A
    part of a chunk does not, since Dask may then read just that part.
    """

    def __init__(self, array: Any) -> None:
        self.array, self.whole_reads = array, 0
        self.optimised = array.data if is_xarray(array) and _is_dask(array) else array

    def __getitem__(self, key: tuple[slice, ...]) -> NDArray[Any]:
        if not is_a(self.optimised, "dask.array", "Array"):
            return loaded(self.array[key])
        size = math.prod(len(range(n)[own]) for n, own in zip(self.array.shape, key, strict=True))
        if size < math.prod(self.optimised.chunksize):
            return loaded(self.array[key])
        self.whole_reads += 1
        if self.whole_reads == 2:
            (self.optimised,) = sys.modules["dask"].optimize(self.optimised)
        return loaded(self.optimised[key])


class Source:
    def __init__(self, given: Any) -> None:
        array = unwrapped(given)
        self.given, self.turn, self.slices = given, _turn(array), Slices(_kept_open(array))
        if array.shape is None:
            raise ValueError(f"this {type(array).__name__} is empty, and has no shape")
        if not all(isinstance(length, int | np.integer) for length in array.shape):
            raise ValueError(f"this {type(array).__name__} has lengths that are not known yet")
        #: Whether it is read with its axes reversed, since the first lies closest in its file.
        self.is_reversed = getattr(array, "order", None) == "F" and not hasattr(array, "chunks")
        shape = [int(length) for length in array.shape]
        with self.turn.lock:
            self.dtype = _dtype(self.slices.array)
            self.attributes = _labels.attributes(array)
            chunks = chunks_of(array) or [1] * len(shape)
        runs = [_runs(length, own) for length, own in zip(shape, chunks, strict=True)]
        if math.prod(map(len, runs)) > _MOST_BOXES:
            runs = [[(n, max(side for _, side in own))] for n, own in zip(shape, runs, strict=True)]
        self.runs = runs[::-1] if self.is_reversed else runs
        self.description = f"{self.dtype}{shape}({type(given).__name__})"

    def read(self, slices: list[tuple[int, int, int]]) -> NDArray[np.uint8]:
        """The bytes of a box, from the first position, the step and the count on each axis."""
        slices = slices[::-1] if self.is_reversed else slices
        key = tuple(
            slice(first, first + step * (count - 1) + 1, step if step > 1 and count > 1 else None)
            for first, step, count in slices
        )
        with self.turn.lock:
            part = _unmasked(self.slices[key], self.dtype)
        shape = tuple(count for *_, count in slices)
        if part.shape != shape or not np.can_cast(part.dtype, self.dtype, "safe"):
            raise ValueError(
                f"a slice of the {type(self.given).__name__} should be {self.dtype}{list(shape)}, "
                f"and is {part.dtype}{list(part.shape)}"
            )
        part = np.ascontiguousarray(part.T if self.is_reversed else part, self.dtype)
        return part.reshape(-1).view(np.uint8)


def loaded(part: Any) -> NDArray[Any]:
    """A slice as a NumPy array, which may be a masked one."""
    part = part.data if is_xarray(part) else part
    part = part.compute() if _is_dask(part) else part
    if _has_own_arithmetic(part):
        raise TypeError(f"a {type(part).__name__} has rules of its own, which would be lost")
    array: NDArray[Any] = np.asanyarray(part)
    return array


def _unmasked(part: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if is_a(part, "numpy.ma", "MaskedArray") and dtype.kind in "fc":
        part = np.ma.filled(part.astype(dtype, copy=False) if part.ndim == 0 else part, np.nan)
    _wrappers.check(part)
    return np.asarray(part)


def _dtype(array: Any) -> np.dtype[Any]:
    """netCDF4 and nibabel unpack as they read, and name the type that is in the file."""
    if is_xarray(array) or _is_dask(array) or is_a(array, "restride._xarray", "Encoded"):
        return cast("np.dtype[Any]", np.dtype(array.dtype))
    first = loaded(array[(slice(1),) * len(array.shape)])
    if first.ndim != len(array.shape):
        raise TypeError(
            f"this {type(array).__name__} has {len(array.shape)} axes, and a slice of it has "
            f"{first.ndim}: load it, and view that"
        )
    # A masked scalar is always a float64.
    is_lost = first.ndim == 0 and is_a(first, "numpy.ma.core", "MaskedConstant")
    return np.dtype(array.dtype) if is_lost else first.dtype


def chunks_of(array: Any) -> Any:
    """For each axis a side, or the lengths of all its chunks. Nothing, if there are no chunks."""
    chunks = array.chunking() if hasattr(array, "chunking") else getattr(array, "chunks", None)
    if chunks is None and is_xarray(array):
        encoding = array.encoding
        named = encoding.get("preferred_chunks")
        chunks = encoding.get("chunksizes") or encoding.get("chunks")
        if named and all(isinstance(side, int | np.integer) for side in named.values()):
            chunks = [named.get(name, 1) for name in array.dims]
    return chunks if isinstance(chunks, tuple | list) and len(chunks) == len(array.shape) else None


def _runs(length: int, chunks: Any) -> list[_Run]:
    if not isinstance(chunks, tuple | list):
        return [(length, int(chunks))]
    runs: list[_Run] = []
    for side, alike in itertools.groupby(filter(None, map(int, chunks))):
        count = len(list(alike))
        # A run may end in a shorter chunk.
        if runs and count == 1 and side < runs[-1][1] and runs[-1][0] % runs[-1][1] == 0:
            runs[-1] = runs[-1][0] + side, runs[-1][1]
        else:
            runs.append((side * count, side))
    return runs if runs and sum(own for own, _ in runs) == length else [(length, 1)]


def _kept_open(array: Any) -> Any:
    """By default nibabel opens the file for each slice, and so inflates it from its start."""
    if type(array) is not getattr(sys.modules.get("nibabel.arrayproxy"), "ArrayProxy", None):
        return array
    layout = array.shape, array.dtype, array.offset, array.slope, array.inter
    return type(array)(array.file_like, layout, mmap=False, order=array.order, keep_file_open=True)
