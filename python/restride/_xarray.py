"""An xarray dataset as arrays and attributes for a Zarr store. xarray does all the encoding.

A variable's encoding is used only where xarray's decoding gives every value back. That of a dataset
from many files is the first file's, and may have no room for the others' values.
"""

import itertools
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray import conventions

from . import _convert, _lazy, _native

#: What in an encoding changes the numbers that are stored.
_PACKING = ("dtype", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned")
#: A variable of up to so many bytes is encoded as a whole, and a larger one box by box.
_SMALL = 256 << 10
_OPEN_FILES = 2
#: For each save that is under way, how many files xarray kept open before the first.
_limits: list[int] = []
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


class Unpacked(NamedTuple):
    """A dataset whose large variables are to be stored as they are."""

    dataset: Any


class Lossy(Exception):
    """Stops a save at a value that its encoding would change. Its argument is saved instead."""


def contents(given: Any) -> tuple[list[tuple[str, Any, str | None]], dict[str, str]]:
    """Each variable's path, its view and its attributes, and the attributes of each group."""
    arrays: list[tuple[str, Any, str | None]] = []
    groups = {}
    again = None if isinstance(given, Unpacked) else Unpacked(given)
    for path, dataset in _datasets(given if again else given.dataset).items():
        variables, attributes = conventions.encode_dataset_coordinates(dataset)
        groups[path] = _convert.json_text(attributes)
        for name, variable in variables.items():
            try:
                if not all(isinstance(own, str) for own in (name, *variable.dims)) or "/" in name:
                    raise ValueError("its name and those of its axes must be text, with no slash")
                view, attributes = _stored(name, variable, again)
                arrays.append((f"{path}/{name}".lstrip("/"), view, _convert.json_text(attributes)))
            except Exception as error:
                error.add_note(f"in the variable {name!r}")
                raise
    return arrays, groups


def values_alone(given: Any) -> list[tuple[str, Any, None]]:
    """Each variable and each coordinate, for a format that has nothing but named arrays."""
    warnings.warn("only Zarr has a place for a dataset's attributes and axes", stacklevel=3)
    arrays: list[tuple[str, Any, None]] = []
    for path, dataset in _datasets(given).items():
        for name, variable in dataset.variables.items():
            bare = variable.copy(deep=False)
            bare.attrs = {}
            array = bare if _lazy.is_lazy(bare) else _as_text(np.asarray(bare.values))[0]
            arrays.append((f"{path}/{name}".lstrip("/"), array, None))
    return arrays


@contextmanager
def few_open_files(given: Any) -> Iterator[None]:
    """HDF5 keeps tens of megabytes of chunks for each open file, and xarray keeps 128 files open.
    It opens a file again when that is needed."""
    variables = (own for dataset in _datasets(given).values() for own in dataset.variables.values())
    if not any(own.encoding.get("chunksizes") and _lazy.is_lazy(own) for own in variables):
        yield
        return
    from xarray.backends.locks import HDF5_LOCK, NETCDFC_LOCK, combine_locks

    # This closes files, so no other thread may be reading one.
    with combine_locks([NETCDFC_LOCK, HDF5_LOCK]):
        _limits.append(_limits[0] if _limits else xr.get_options()["file_cache_maxsize"])
        xr.set_options(file_cache_maxsize=min(_limits[0], _OPEN_FILES))
    try:
        yield
    finally:
        limit = _limits.pop()
        if not _limits:
            xr.set_options(file_cache_maxsize=limit)


def _datasets(given: Any) -> dict[str, Any]:
    if isinstance(given, xr.DataArray):
        if given.name is not None and given.name not in (*given.coords, *given.dims):
            return {"": given.to_dataset()}
        # These are the names that `xr.open_dataarray` looks for.
        dataset = given.to_dataset(name="__xarray_dataarray_variable__")
        named = {} if given.name is None else {"__xarray_dataarray_name__": given.name}
        return {"": dataset.assign_attrs(named)}
    if isinstance(given, xr.Dataset):
        return {"": given}
    paths = ((node.relative_to(given), node) for node in given.subtree)
    return {
        "" if path == "." else path: node.to_dataset(inherit=node is given) for path, node in paths
    }


def _stored(name: str, variable: Any, again: Unpacked | None) -> tuple[_native.View, Any]:
    if getattr(variable.dtype, "tz", None) is not None:
        raise TypeError("its times have a zone, which Zarr has no place for: convert them first")
    kind, is_lazy = variable.dtype.kind, _lazy.is_lazy(variable)
    if variable.nbytes <= _SMALL or kind in "OT" or (kind in "mM" and not is_lazy):
        encoded = _whole(name, variable)
        array, attributes = encoded.values, encoded.attrs
    else:
        array, attributes = _by_boxes(name, variable, again)
    return _native.view(array).with_dims(*variable.dims), attributes


def _bare(variable: Any) -> dict[str, Any]:
    """Its encoding without all that could change a value."""
    lost = (*_PACKING, "units")
    return {key: value for key, value in variable.encoding.items() if key not in lost}


def _encode(name: str, like: Any, values: NDArray[Any], encoding: dict[str, Any]) -> Any:
    variable = xr.Variable(like.dims, values, like.attrs, encoding)
    encoded = conventions.encode_cf_variable(variable, name=name)
    if values.dtype.kind == "b":
        # Zarr has booleans, though NetCDF has none.
        attributes = {key: own for key, own in encoded.attrs.items() if key != "dtype"}
        return xr.Variable(like.dims, values, attributes | like.attrs)
    return encoded


def _survives(name: str, values: NDArray[Any], encoded: Any) -> bool:
    """Whether a reader gets the values back. It has the attributes as JSON leaves them."""
    attributes = json.loads(_convert.json_text(encoded.attrs))
    stored = xr.Variable(encoded.dims, encoded.values, attributes)
    decoded = conventions.decode_cf_variable(name, stored, stack_char_dim=False).values
    if values.dtype.kind not in "mM" and decoded.dtype != values.dtype:
        return False
    return np.array_equal(decoded, values, equal_nan=values.dtype.kind in "fcmM")


def _tried(name: str, like: Any, values: NDArray[Any], *, as_sample: bool = False) -> Any:
    """The values in the variable's own encoding, unless that would change one."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            encoded = _encode(name, like, values, like.encoding)
            if as_sample:
                # Any value will do that the encoding can give.
                decoded = conventions.decode_cf_variable(name, encoded, stack_char_dim=False)
                values = decoded.values.astype(values.dtype)
            return encoded if _survives(name, values, encoded) else None
        except (ArithmeticError, TypeError, ValueError):
            return None


def _as_text(values: NDArray[Any]) -> tuple[NDArray[Any], str | None]:
    """Text at one length, and what stands for its missing items if it has any. Others stay."""
    if values.dtype.kind not in "OT":
        return values, None
    items, marker = values.ravel().tolist(), None
    texts = {item for item in items if isinstance(item, str | bytes)}
    others = [item for item in items if not isinstance(item, str | bytes)]
    if others:
        is_missing = all(it is None or (isinstance(it, float) and it != it) for it in others)
        if not is_missing or not all(isinstance(item, str) for item in texts):
            return values, None
        marker = next(own for count in itertools.count() if (own := "?" * count) not in texts)
        items = [item if isinstance(item, str) else marker for item in items]
    text = np.array(items, None if items else str).reshape(values.shape)
    if text.ravel().tolist() != items:
        raise ValueError("it mixes text and bytes, or has text that ends in a null character")
    return text, marker


def _whole(name: str, variable: Any) -> Any:
    conventions.ensure_not_multiindex(variable, name=name)
    values = np.asarray(_lazy.loaded(variable) if _lazy.is_lazy(variable) else variable.values)
    values, marker = _as_text(values)
    encoded = None if values.dtype.kind in "SU" else _tried(name, variable, values)
    if encoded is None:
        encoded = _encode(name, variable, values, _bare(variable))
    if encoded.dtype.kind == "O":
        raise TypeError("it holds Python objects that are not all text or all dates")
    if marker is not None:
        encoded.attrs["missing_value"] = marker
    return encoded


def _by_boxes(name: str, variable: Any, again: Unpacked | None) -> tuple[Any, Any]:
    """An array for `view`, and its attributes."""
    zeros = np.zeros((1,) * variable.ndim, variable.dtype)
    if variable.dtype.kind in "mM":
        # xarray would choose the units anew for each box.
        unit = _UNITS[np.datetime_data(variable.dtype)[0]]
        units = f"{unit} since 1970-01-01" if variable.dtype.kind == "M" else unit
        encoding = _bare(variable) | {"units": units, "dtype": np.dtype("i8")}
        encoding.pop("calendar", None)
        sample = _encode(name, variable, zeros, encoding)
        return Encoded(
            variable, sample, lambda it: _encode(name, variable, it, encoding)
        ), sample.attrs
    sample = (
        again and variable.dtype.kind in "iuf" and _tried(name, variable, zeros, as_sample=True)
    )
    if not isinstance(sample, xr.Variable) or not _changes(variable, sample):
        array = variable if _lazy.is_lazy(variable) else variable.values
        return array, _encode(name, variable, zeros, _bare(variable)).attrs

    def encode(values: NDArray[Any]) -> Any:
        if (encoded := _tried(name, variable, values)) is None:
            assert again is not None
            raise Lossy(again)
        return encoded

    return Encoded(variable, sample, encode), sample.attrs


def _changes(variable: Any, sample: Any) -> bool:
    added = {
        key: sample.attrs[key] for key in sample.attrs.keys() & variable.encoding & {*_PACKING}
    }
    return sample.dtype != variable.dtype or not all(np.all(own != own) for own in added.values())


class Encoded:
    """A variable, as a lazy array of the numbers that are stored for it."""

    def __init__(self, variable: Any, sample: Any, encode: Any) -> None:
        self.slices, self.encode = _lazy.Slices(variable), encode
        self.shape, self.dtype = variable.shape, sample.dtype
        self.chunks = _lazy.chunks_of(variable)

    def __getitem__(self, key: Any) -> Any:
        return self.encode(self.slices[key]).values
