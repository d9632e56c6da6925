"""Views as pickles. One of files is their paths and its steps, and one of memory is its elements.

People store pickles, so their form is fixed for good: a call of `restride._restore` with the fields
of a `Recipe`, a `Joined` or a `Held`. Those hold only Python's and NumPy's own values, the names
and arguments of public calls, and any other library's array that was viewed, but no credentials.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _convert, _lazy, _native

#: The size of a file, and when it was last written, in nanoseconds.
Stamp = tuple[int, int]
#: The name of a member of `View` or "[]", its arguments or the items of its key, and its keywords.
#: An argument that is a view stands as a dict: see `_operand`.
Step = tuple[str, tuple[Any, ...], dict[str, Any]]
#: A file's absolute path, the other arguments of `open`, and the file's stamp.
_Opening = tuple[str, tuple[Any, ...], Stamp]


class Recipe(NamedTuple):
    """All that another process needs to make the same view of a file."""

    #: Absolute, or a URL without its query.
    path: str
    #: The keywords of `open`.
    options: dict[str, Any]
    #: From when the file was opened. For a URL it is text, or None if the server has told nothing.
    stamp: Stamp | str | None
    steps: list[Step]

    def files(self) -> Iterator["Recipe"]:
        yield self
        yield from _files_of_operands(self.steps)

    def is_remote(self) -> bool:
        return not isinstance(self.stamp, tuple)

    def check(self) -> None:
        """Each read of a URL checks that for itself."""
        if not self.is_remote() and _stamp(self.path, self.options.get("name")) != self.stamp:
            raise self._changed()

    def _changed(self) -> OSError:
        return OSError(f"{self.path}: it has changed since the view was made: open it again")

    def view(self) -> _native.View:
        try:
            view = _native.open(self.path, **self.options)
        finally:
            # A change is the likely cause of any other failure.
            self.check()
        if isinstance(self.stamp, str) and view._remote_version() not in (self.stamp, None):
            raise self._changed()
        return _replay(view, self.steps)


class Held(NamedTuple):
    """Likewise for a lazy array, which pickles in its own way, or for an array with named axes."""

    source: Any
    steps: list[Step]

    def files(self) -> Iterator[Recipe]:
        return _files_of_operands(self.steps)

    def view(self) -> _native.View:
        return _replay(_native.view(self.source), self.steps)


class Joined(NamedTuple):
    """Likewise for a join that has a file among its parts."""

    #: A static method of `View` by name, the arguments of `_restore` for each part, and keywords.
    call: tuple[str, list[tuple[Any, ...]], dict[str, Any]]
    steps: list[Step]

    def files(self) -> Iterator[Recipe]:
        for part in self.call[1]:
            if len(part) > 1:
                yield from _parsed(*part).files()
        yield from _files_of_operands(self.steps)

    def view(self) -> _native.View:
        name, parts, keywords = self.call
        joined = getattr(_native.View, name)([_restore(*part) for part in parts], **keywords)
        return _replay(joined, self.steps)


AnyRecipe = Recipe | Held | Joined


class _Joining(NamedTuple):
    """What a join was made of. Its parts are turned into recipes only if it is pickled."""

    name: str
    parts: tuple[_native.View, ...]
    keywords: dict[str, Any]


def _operand(view: _native.View) -> dict[str, Any]:
    """The arguments of `_restore`, a shape to broadcast that view to, and the whole's shape."""
    recipe, digits = view._recipe(), view._repeats()
    if recipe is not None or view.size == 0:
        return {"view": _arguments(view, recipe), "repeated": view.shape, "shape": view.shape}
    repeated = tuple(length for length, _ in digits)
    once = view.reshape(repeated)[*(slice(1 if repeats else None) for _, repeats in digits), ...]
    return {"view": _arguments(once, None), "repeated": repeated, "shape": view.shape}


def _argument(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    return _restore(*given["view"]).broadcast_to(given["repeated"]).reshape(given["shape"])


def _files_of_operands(steps: list[Step]) -> Iterator[Recipe]:
    for _, args, _ in steps:
        for given in args:
            if isinstance(given, dict) and len(given["view"]) > 1:
                yield from _parsed(*given["view"]).files()


def _replay(view: _native.View, steps: list[Step]) -> _native.View:
    for name, args, keywords in steps:
        member = view if name == "[]" else getattr(view, name)
        if callable(member):
            view = member(*map(_argument, args), **keywords)
            continue
        if name in ("real", "imag") or (args and isinstance(args[0], str)):
            view = member[args[0]] if args else member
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


def opening(path: str, arguments: tuple[Any, ...]) -> _Opening:
    """For an array that has just been opened, where there was no stamp to take before."""
    return path, arguments, _stamp(path, arguments[0])


def joining(
    name: str, parts: tuple[Any, ...], axis: int | str | None, fill: NDArray[Any] | None
) -> _Joining:
    keywords = {"axis": axis} if fill is None else {"axis": axis, "fill": fill}
    return _Joining(name, tuple(map(_convert.as_view, parts)), keywords)


def recipe(start: _Opening | _Joining | _lazy.Source, steps: list[Step]) -> AnyRecipe:
    steps = [
        (name, tuple(_operand(it) if isinstance(it, _native.View) else it for it in args), keywords)
        for name, args, keywords in steps
    ]
    if isinstance(start, _lazy.Source):
        return Held(start.given, steps)
    if not isinstance(start, _Joining):
        path, arguments, stamp = start
        given = zip(
            ("name", "dtype", "shape", "offset", "storage_options"), arguments, strict=False
        )
        return Recipe(path, {key: value for key, value in given if value is not None}, stamp, steps)
    parts = [_arguments(part, part._recipe()) for part in start.parts]
    return Joined((start.name, parts, start.keywords), steps)


def _arguments(view: _native.View, recipe: AnyRecipe | None) -> tuple[Any, ...]:
    if recipe is not None:
        return tuple(recipe)
    array = np.asarray(view)
    return (array, [("with_dims", view.dims, {})]) if any(view.dims) else (array,)


def reduce(view: _native.View, recipe: AnyRecipe | None) -> tuple[Any, tuple[Any, ...]]:
    return _restore, _arguments(view, recipe)


def _parsed(source: Any, *rest: Any) -> AnyRecipe:
    if isinstance(source, str):
        return Recipe(source, *rest)
    return Joined(source, *rest) if isinstance(source, tuple) else Held(source, *rest)


def _restore(source: Any, *rest: Any) -> _native.View:
    """Make the view that a pickle describes.

    Stored pickles call this as `restride._restore`. So that name stays for good, and takes all that
    any release has passed to it: an array, or the fields of one of the recipes.
    """
    return _parsed(source, *rest).view() if rest else _native.view(source)


_restore.__module__ = "restride"
