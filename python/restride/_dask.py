"""Views as Dask arrays, in which each task is one window read.

The graph of a file has one `_Source`, and a blockwise layer of Dask's own getters. So it stays
small until it runs, and Dask can cull it and fold later slices into the reads.
"""

import itertools
import math
import os
import threading
import uuid
import warnings
import weakref
from collections import deque
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _convert
from ._native import View
from ._pickling import AnyRecipe

try:
    import dask.array as da
    from dask.array.core import normalize_chunks, slices_from_chunks
    from dask.base import tokenize
except ImportError as error:
    raise ImportError("to_dask needs Dask: `pip install 'restride[dask]'` brings it") from error

Chunks = tuple[tuple[int, ...], ...]

#: Decoding a store this many times over takes longer than writing it out in other chunks first.
_WASTEFUL = 8
#: The sizes of the blocks whose memory is used again, up to Dask's default for a chunk.
_REUSED = range(1 << 20, (128 << 20) + 1)


class _Blocks:
    """Arrays for tasks to fill, on the memory of the last one that was let go.

    The system clears every page of a new array first, which takes about as long as filling it.
    All sources in a process share one of these, and its memory goes with the last of them.
    """

    _shared: ClassVar[weakref.WeakValueDictionary[None, "_Blocks"]] = weakref.WeakValueDictionary()

    def __init__(self) -> None:
        self.free: deque[NDArray[np.uint8]] = deque(maxlen=1)

    @classmethod
    def shared(cls) -> "_Blocks":
        return cls._shared.setdefault(None, cls())

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        size = math.prod(shape) * dtype.itemsize
        # Padded records on borrowed bytes would be taken for some of the fields of wider ones.
        if size not in _REUSED or dtype.fields:
            return np.empty(shape, dtype)
        memory = None
        with suppress(IndexError):
            memory = self.free.pop()
        if memory is None or memory.size != size:
            memory = np.empty(size, np.uint8)
        # NumPy makes this the base of every array on its elements, so it is the last to go.
        lent = np.frombuffer(memory.data, dtype)
        weakref.finalize(lent, self.free.append, memory).atexit = False
        return lent.reshape(shape)


class _Source:
    """A view of files, as the array that Dask's getters index.

    It travels as its recipe, and opens them at its first read. So a worker opens each once, and
    the scheduler, which may not see the storage, never does.

    No one worker may read enough of a zip member to check its CRC, so the task that reads the block
    at `checking` does that for all. It lies in the middle, away from a look at either end.
    """

    def __init__(
        self,
        recipe: AnyRecipe,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        threads: int | None,
        checking: tuple[slice, ...],
    ) -> None:
        self.checking = checking
        self.recipe, self.shape, self.dtype, self.threads = recipe, shape, dtype, threads
        self.ndim = len(shape)
        self.view: View | None = None
        self.files = {(file.path, file.options.get("name")): file for file in recipe.files()}
        self.opening = threading.Lock()
        self.blocks = _Blocks.shared()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (self.recipe, self.shape, self.dtype, self.threads, self.checking)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        with self.opening:
            if self.view is None:
                self.view = self.recipe.view()
        window = _window(self.view, key)
        block = self.blocks.empty(window.shape, window.dtype)
        window.copy(block, threads=self.threads)
        if _is_window(key, self.checking, self.shape):
            self.view._check_crc()
        # Otherwise tasks that ran before and after a change would mix two versions.
        read = set(window._files())
        for file in read if read <= self.files.keys() else self.files:
            self.files[file].check()
        return block


def _middle_block(chunks: Chunks) -> tuple[slice, ...]:
    starts = (sum(lengths[: len(lengths) // 2]) for lengths in chunks)
    sides = (lengths[len(lengths) // 2] for lengths in chunks)
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))


def _is_window(key: Any, window: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    """Whether a key selects just the elements of a window, in any direction."""
    if not isinstance(key, tuple) or len(key) != len(window):
        return False
    return all(
        isinstance(own, slice) and range(n)[own] in (range(n)[side], range(n)[side][::-1])
        for own, side, n in zip(key, window, shape, strict=True)
    )


def _window(view: View, key: Any) -> View:
    """What one of Dask's keys selects, as a view even if that is one element."""
    window: View = view[(*key, ...) if isinstance(key, tuple) else (key, ...)]
    return window


def token(view: View, recipe: AnyRecipe | None) -> str:
    """Text that is the same for two views only if their elements are."""
    if recipe is None:
        return str(tokenize(np.asarray(view)))
    paths = [Path(file.path) for file in recipe.files()]
    if view._has_lazy_arrays() or any(file.is_remote() for file in recipe.files()):
        return uuid.uuid4().hex
    if os.name == "nt" or any(path.is_dir() for path in paths):
        # Only asking every chunk would show a rewritten one. And Windows has no change time.
        return uuid.uuid4().hex
    # `cp -p` keeps the size and the time of modification, but not these.
    inodes = [(status.st_ino, status.st_ctime_ns) for status in map(Path.stat, paths)]
    return str(tokenize(tuple(recipe), inodes))


def _read(window: View, threads: int | None) -> NDArray[Any]:
    return window.copy(np.empty(window.shape, window.dtype), threads=threads)


def of_file(
    view: View,
    chunks: Any,
    threads: int | None,
    recipe: AnyRecipe,
    read_unit: list[int],
    is_decoded: bool,
) -> Any:
    """`read_unit` is the shape of a window that is cheap to read, or that is decoded as a whole."""
    for file in recipe.files():
        file.check()
    chunks = _normalize(chunks, view, read_unit)
    if is_decoded and view.size:
        _warn_if_wasteful(chunks, read_unit)
    source = _Source(recipe, view.shape, view.dtype, threads, _middle_block(chunks))
    source.view = view
    name = f"restride-{tokenize(token(view, recipe), chunks, threads)}"
    return da.from_array(source, chunks, name=name, meta=_meta(view))


def of_memory(view: View, chunks: Any, threads: int | None) -> Any:
    """Each task holds its own window, so that a worker is sent only the elements that it needs."""
    chunks = _normalize(chunks, view, [1] * view.ndim)
    # The memory may change at any time, so nothing tells whether two arrays are the same.
    name = f"restride-{uuid.uuid4().hex}"
    keys = itertools.product([name], *(range(len(axis)) for axis in chunks))
    windows = (_window(view, key) for key in slices_from_chunks(chunks))
    tasks = ((partial(_read, window, threads),) for window in windows)
    return da.Array(dict(zip(keys, tasks, strict=True)), name, chunks, meta=_meta(view))


def _meta(view: View) -> NDArray[Any]:
    return np.zeros((0,) * view.ndim, view.dtype)


def _normalize(chunks: Any, view: View, read_unit: list[int]) -> Chunks:
    """The lengths of the chunks on each axis. Those that are left to Dask are whole read units.

    Dask's `previous_chunks` would cut a large unit up, and list every small one.
    """
    if chunks is None or isinstance(chunks, str):
        chunks = (chunks or "auto",) * view.ndim
    elif isinstance(chunks, dict):
        chunks = tuple(_convert.by_axis(chunks, view, None))
    if isinstance(chunks, tuple | list) and len(chunks) == view.ndim:
        is_open = [isinstance(given, str) for given in chunks]
        if not view.size:
            chunks = [-1 if left else given for given, left in zip(chunks, is_open, strict=True)]
        elif any(is_open):
            units = [side if left else 1 for side, left in zip(read_unit, is_open, strict=True)]
            counts = tuple(-(-n // unit) for n, unit in zip(view.shape, units, strict=True))
            # The upper limit is NumPy's, and far above that of any chunk.
            size = min(max(view.itemsize * math.prod(units), 1), 2**31 - 1)
            coarse = normalize_chunks(chunks, counts, dtype=np.dtype(f"V{size}"))
            axes = zip(coarse, units, is_open, strict=True)
            chunks = [lengths[0] * unit if left else lengths for lengths, unit, left in axes]
    normal: Chunks = normalize_chunks(chunks, view.shape, dtype=view.dtype)
    return normal


def _warn_if_wasteful(chunks: Chunks, stored: list[int]) -> None:
    axes = zip(chunks, stored, strict=True)
    times = math.prod(max(1, len(lengths) / -(-sum(lengths) // side)) for lengths, side in axes)
    if times >= _WASTEFUL:
        warnings.warn(
            f"these chunks cut across the store's {tuple(stored)}, so each of those is decoded "
            f"about {times:.0f} times: leave chunks to 'auto', or first write the array with "
            "save(chunks=...)",
            da.PerformanceWarning,
            stacklevel=3,
        )
