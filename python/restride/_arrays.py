"""The arrays of a file, as a mapping."""

import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from . import _convert
from ._labels import is_xarray
from ._native import ArrayFile, View
from ._wrappers import is_a

_Path = str | bytes | PathLike[str] | PathLike[bytes]
_DATASETS = [("xarray", kind) for kind in ("Dataset", "DataArray", "DataTree")]
_DATASETS.append(("restride._xarray", "Unpacked"))


class Arrays(Mapping[str, View]):
    """A read-only mapping from each name in a file to a lazy view, as `open_all` returns it.

    Attributes:
        metadata: The `__metadata__` of a .safetensors file or of all shards, or the attributes
            of a Zarr group that are text.
    """

    __module__ = "restride"

    metadata: dict[str, str]

    def __init__(self, path: _Path, storage_options: Mapping[str, Any] | None = None) -> None:
        self._file = ArrayFile(path, storage_options)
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


def open_all(path: _Path, *, storage_options: Mapping[str, Any] | None = None) -> Arrays:
    """Return a read-only mapping from name to lazy view. Only headers are read.

    `path` is a .safetensors or .npz file, a Zarr group, or a checkpoint's folder or index.
    It may be a URL, as for `open`.

    >>> np.savez("model.npz", weight=np.ones((3, 2), "f4"), step=7)
    >>> {name: v.shape for name, v in rs.open_all("model.npz").items()}
    {'weight': (3, 2), 'step': ()}
    """
    return Arrays(path, storage_options)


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
    arrays: Any, metadata: Any, of_store: tuple[Any, bool], replaced: tuple[str, str, Any] | None
) -> tuple[ArrayFile | None, list[Any], dict[str, str] | None, dict[str, str]]:
    """The file whose contents are the start, any arrays in place of its own, any metadata, and the
    attributes of groups.

    `of_store` has the root's attributes, and whether the output is a Zarr store. `replaced` has its
    path, that without any secrets, and its storage options.
    """
    attributes, is_store = of_store
    groups: dict[str, str] = {}
    whole: ArrayFile | None = None
    named: list[Any] = []
    if is_store and any(is_a(arrays, *kind) for kind in _DATASETS):
        from . import _xarray

        named, groups = _xarray.contents(arrays)
    elif is_a(arrays, "xarray", "Dataset") or is_a(arrays, "xarray", "DataTree"):
        from . import _xarray

        named = _xarray.values_alone(arrays)
    elif isinstance(arrays, Arrays):
        whole = arrays._file
        metadata = arrays.metadata if metadata is None else metadata
    elif isinstance(arrays, Mapping):
        named = [
            (
                name,
                array,
                _convert.json_text(array.attrs) if is_store and is_xarray(array) else None,
            )
            for name, array in arrays.items()
        ]
        if replaced is not None and _is_read_by(Path(replaced[1]), list(arrays.values())):
            # A folder may have inputs and no checkpoint.
            with suppress(FileNotFoundError, IsADirectoryError, ValueError):
                whole = ArrayFile(replaced[0], replaced[2])
    else:
        kind = f"{type(arrays).__module__.partition('.')[0]}.{type(arrays).__name__}"
        raise TypeError(
            f"arrays must map names to arrays, and is a {kind}; for one array, a view has its own "
            "save: rs.view(array).save(path)"
        )
    if attributes is not None:
        given = json.loads(_convert.json_text(attributes))
        groups[""] = json.dumps(json.loads(groups.get("", "{}")) | given)
    for name, *_ in named:
        if not isinstance(name, str):
            raise TypeError(f"an array's name must be text, not {name!r}")
    if metadata is None:
        return whole, named, None, groups
    if not isinstance(metadata, Mapping):
        raise TypeError(f"metadata must map text to text, and is a {type(metadata).__name__}")
    for key, value in metadata.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise TypeError(f"metadata must map text to text, not {key!r} to {value!r}")
    return whole, named, dict(metadata), groups


def reading(arrays: Any, is_store: bool) -> AbstractContextManager[None]:
    """What holds for as long as the arrays are being saved."""
    if not (is_store and any(is_a(arrays, *kind) for kind in _DATASETS)):
        return nullcontext()
    from . import _xarray

    return _xarray.few_open_files(arrays)


def again(error: BaseException) -> Any:
    """What to save after all, if a save has ended with this."""
    return error.args[0] if is_a(error, "restride._xarray", "Lossy") else None
