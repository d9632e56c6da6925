"""What `info` returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, overload

import numpy as np


@dataclass(frozen=True, kw_only=True)
class ArrayInfo:
    """One array in a file, as its header describes it. `info` makes these.

    Attributes:
        name: None in an .npy file, and for a Zarr array that is opened on its own.
        shape: The length of each axis.
        dtype: None if the array cannot be opened, as when its elements are pickled.
        type_name: The element type in words, which every array has. It is "unknown" if the
            array's header or metadata cannot be read, and `open` then says why.
        order: "C" for row-major, or "F" for column-major.
        nbytes: The size of the elements, before any compression.
        compressed: Whether they are compressed in the file.
        chunks: In a Zarr store, the shape of what is decoded at a time. Else None.
        shards: The shape of what one file of a sharded store holds. Else None.
        codecs: The names of a store's codecs.
        dimension_names: A name or None for each axis, if the store has them. Else None.
        attributes: The array's attributes in a store.
    """

    __module__ = "restride"

    name: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    type_name: str
    order: Literal["C", "F"]
    nbytes: int
    compressed: bool
    chunks: tuple[int, ...] | None = None
    shards: tuple[int, ...] | None = None
    codecs: tuple[str, ...] = ()
    dimension_names: tuple[str | None, ...] | None = None
    attributes: dict[str, Any] = field(default_factory=dict, hash=False)


class FileInfo(Sequence[ArrayInfo]):
    """The arrays of a file, in their order, as `info` returns them.

    Attributes:
        format: "npy", "npz", "safetensors" or "zarr".
        metadata: The `__metadata__` of a .safetensors file.
        other_members: The names of what an .npz file holds besides arrays.
        attributes: The attributes of a Zarr group.
    """

    __module__ = "restride"

    format: str
    metadata: dict[str, str]
    other_members: tuple[str, ...]
    attributes: dict[str, Any]

    def __init__(
        self,
        *,
        format: str,
        arrays: Iterable[ArrayInfo],
        metadata: dict[str, str],
        other_members: Iterable[str],
        attributes: dict[str, Any],
    ) -> None:
        self.format = format
        self.metadata = metadata
        self.other_members = tuple(other_members)
        self.attributes = attributes
        self._arrays = list(arrays)

    @overload
    def __getitem__(self, index: int) -> ArrayInfo: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[ArrayInfo]: ...
    def __getitem__(self, index: int | slice) -> ArrayInfo | Sequence[ArrayInfo]:
        return self._arrays[index]

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return (
            f"FileInfo(format={self.format!r}, arrays={self._arrays!r}, "
            f"metadata={self.metadata!r}, other_members={self.other_members!r}, "
            f"attributes={self.attributes!r})"
        )
