"""The arrays of a file, as a mapping."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ._native import ArrayFile, View

_Path = str | bytes | PathLike[str] | PathLike[bytes]


class Arrays(Mapping[str, View]):
    """A read-only mapping from each name in a file to a lazy view, as `open_all` returns it.

    Attributes:
        metadata: The `__metadata__` of a .safetensors file or of all shards, or the attributes
            of a Zarr group that are text.
    """

    __module__ = "restride"

    metadata: dict[str, str]

    def __init__(self, path: _Path) -> None:
        self._file = ArrayFile(path)
        self._places = {name: place for place, name in enumerate(self._file.names())}
        self.metadata = self._file.metadata()

    def __getitem__(self, name: str) -> View:
        return self._file.view(self._places[name])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    # A mapping's own `==` would read every array, and then fail on their truth.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __reduce__(self) -> Any:
        raise TypeError("this cannot be pickled, but its views can: pickle dict(arrays)")

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, list(self)[:3])) + (", ..." if len(self) > 3 else "")
        return f"<restride.Arrays of {len(self)}: {shown}>"


def open_all(path: _Path) -> Arrays:
    """Return a read-only mapping from name to lazy view. Only headers are read.

    `path` is a .safetensors or .npz file, a Zarr group, or a checkpoint's folder or index.

    >>> np.savez("model.npz", weight=np.ones((3, 2), "f4"), step=7)
    >>> {name: v.shape for name, v in rs.open_all("model.npz").items()}
    {'weight': (3, 2), 'step': ()}
    """
    return Arrays(path)


open_all.__module__ = "restride"


def _is_read_by(path: Path, values: list[Any]) -> bool:
    """Whether a file of named arrays, or a folder of them, is among the sources of these values."""
    files = {
        Path(file) for it in values if isinstance(it, View) for file, name in it._files() if name
    }
    target = path.resolve()
    folder = target.parent if target.suffix == ".json" else target
    return any(target == file.resolve() or folder == file.parent.resolve() for file in files)


def to_save(
    arrays: Any, metadata: Any, replaced: Path | None
) -> tuple[ArrayFile | None, list[tuple[str, Any]], dict[str, str] | None]:
    """The file whose contents are the start, any arrays in place of its own, and any metadata."""
    if isinstance(arrays, Arrays):
        whole, named = arrays._file, []
        metadata = arrays.metadata if metadata is None else metadata
    elif isinstance(arrays, Mapping):
        whole, named = None, list(arrays.items())
        if replaced is not None and _is_read_by(replaced, list(arrays.values())):
            # A folder may have inputs and no checkpoint.
            with suppress(OSError, ValueError):
                whole = ArrayFile(replaced)
    else:
        kind = type(arrays).__name__
        raise TypeError(
            f"arrays must map names to arrays, and is a {kind}; a view has its own save"
        )
    for name, _ in named:
        if not isinstance(name, str):
            raise TypeError(f"an array's name must be text, not {name!r}")
    if metadata is None:
        return whole, named, None
    if not isinstance(metadata, Mapping):
        raise TypeError(f"metadata must map text to text, and is a {type(metadata).__name__}")
    for key, value in metadata.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"metadata must map text to text, not {key!r} to {value!r}")
    return whole, named, dict(metadata)
