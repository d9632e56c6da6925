"""Whose memory a NumPy array shows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def bases(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Every array that `array` is a view of, however many objects lie between."""
    owner: object = array
    seen = set()
    while owner is not None and id(owner) not in seen:
        seen.add(id(owner))
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
        if isinstance(owner, np.ndarray):
            yield owner


def check_whole_records(array: NDArray[Any]) -> None:
    """Refuses `a[["x", "z"]]` as a destination: the gaps in its records are `a`'s other fields."""
    dtype = array.dtype
    if not dtype.fields:
        return
    has_gaps = sum(field[0].itemsize for field in dtype.fields.values()) < dtype.itemsize
    others = [base.dtype for base in bases(array) if base.dtype != dtype]
    only_padded = dtype.isalignedstruct and not any(other.fields for other in others)
    if has_gaps and others and not only_padded:
        raise ValueError(
            "the destination may hold only some fields of its records, and records are written "
            "whole: write to one field at a time"
        )


def may_share_a_file(arrays: list[Any], sources: list[Any]) -> bool:
    """Whether any array may be a mapping of the file, or of a file in the store, of any source.

    A source is an array, a tensor or a path.
    """
    paths = {source if isinstance(source, Path) else _mapped_file(source) for source in sources}
    with suppress(OSError):
        return any(
            written is None
            or path is None
            or path.samefile(written)
            or path.resolve() in written.resolve().parents
            for written in set(map(_mapped_file, arrays))
            for path in paths
        )
    return True


def _mapped_file(array: NDArray[Any]) -> Path | None:
    for base in (array, *bases(array)):
        if isinstance(base, np.memmap) and base.filename is not None:
            return Path(base.filename)
    return None
