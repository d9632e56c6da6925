"""Views as pickles. One of a file is its path and its steps, and one of memory is its elements.

People store pickles, so their form is fixed for good: a call of `restride._restore` with the fields
of a `Recipe`. Those hold only Python's and NumPy's own values, and the names and arguments of
public calls.
"""

import os
import stat
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from . import _native

#: The size of a file, and when it was last written, in nanoseconds.
Stamp = tuple[int, int]
#: The name of a member of `View` or "[]", its arguments or the items of its key, and its keywords.
Step = tuple[str, tuple[Any, ...], dict[str, Any]]


class Recipe(NamedTuple):
    """All that another process needs to make the same view of a file."""

    #: Absolute.
    path: str
    #: The keywords of `open`.
    options: dict[str, Any]
    #: From when the file was opened.
    stamp: Stamp
    steps: list[Step]

    def check(self) -> None:
        if _stamp(self.path, self.options.get("name")) != self.stamp:
            raise OSError(f"{self.path}: it has changed since the view was made: open it again")

    def view(self) -> _native.View:
        try:
            view = _native.open(self.path, **self.options)
        finally:
            # A change is the likely cause of any other failure.
            self.check()
        return replay(view, self.steps)


def replay(view: _native.View, steps: list[Step]) -> _native.View:
    for name, args, keywords in steps:
        member = view if name == "[]" else getattr(view, name)
        if callable(member):
            view = member(*args, **keywords)
            continue
        # Stored pickles have keys such as `[1, 2]`, which need a `...` to give a view.
        is_full = len(args) == (1 if name == "flat" else view.ndim)
        view = member[(*args, ...) if is_full and all(map(_is_integer, args)) else args]
    return view


def _is_integer(item: Any) -> bool:
    return isinstance(item, int) or (isinstance(item, np.ndarray) and item.ndim == 0)


def _stamp(path: str, name: str | None) -> Stamp:
    """A Zarr array has too many chunks to ask them all, so its metadata stands for it."""
    status = os.stat(path)  # noqa: PTH116 (a `Path` would double the time of `open`)
    if stat.S_ISDIR(status.st_mode):
        for metadata in ("zarr.json", ".zarray"):
            with suppress(FileNotFoundError):
                return _stamp(f"{path}/{name or ''}/{metadata}", None)
    return status.st_size, status.st_mtime_ns


def stamp_before_opening(path: str) -> Stamp | None:
    """There is none for a store, whose array is not yet known, or where `open` will fail."""
    with suppress(OSError, ValueError):
        return None if os.path.isdir(path) else _stamp(path, None)  # noqa: PTH112
    return None


def opening(path: str, arguments: tuple[Any, ...], stamp: Stamp | None) -> Recipe:
    """The recipe of the view that `open` returned for these arguments."""
    given = zip(("name", "dtype", "shape", "offset"), arguments, strict=True)
    options = {keyword: value for keyword, value in given if value is not None}
    return Recipe(path, options, stamp or _stamp(path, options.get("name")), [])


def steps_of(calls: Any) -> list[Step]:
    """`calls` is None, or a pair of the earlier calls and the last, whose tables are callable."""
    steps = []
    while calls is not None:
        calls, (name, args, keywords) = calls
        steps.append((name, tuple(arg() if callable(arg) else arg for arg in args), keywords))
    return steps[::-1]


def recipe(opened: Recipe, calls: Any) -> Recipe:
    return opened._replace(steps=steps_of(calls))


def reduce(view: _native.View, recipe: Recipe | None) -> tuple[Any, tuple[Any, ...]]:
    return (_restore, (np.asarray(view),) if recipe is None else tuple(recipe))


def _restore(source: Any, *rest: Any) -> _native.View:
    """Make the view that a pickle describes.

    Stored pickles call this as `restride._restore`. So that name stays for good, and takes all that
    any release has passed to it: an array, or the fields of a `Recipe`.
    """
    return Recipe(source, *rest).view() if rest else _native.view(source)


_restore.__module__ = "restride"
