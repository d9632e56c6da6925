"""The names of axes and the attributes that other libraries keep for their arrays."""

import json
from contextlib import suppress
from typing import Any

import numpy as np

from ._wrappers import is_a

#: HDF5, NetCDF and xarray keep the axes in these.
_OF_AXES = ("DIMENSION_", "REFERENCE_LIST", "CLASS", "NAME", "_Netcdf4", "_ARRAY_DIMENSIONS")
_PACKING = ("scale_factor", "add_offset", "_Unsigned")
_MASKING = ("_FillValue", "missing_value", "valid_range", "valid_min", "valid_max")


def is_xarray(source: Any) -> bool:
    return is_a(source, "xarray", "DataArray") or is_a(source, "xarray", "Variable")


def dims(source: Any) -> tuple[str | None, ...] | None:
    """The names that its library has for an array's axes."""
    names: Any = None
    if is_xarray(source):
        names = source.dims
    elif is_a(source, "h5py", "Dataset"):
        names = [axis.label for axis in source.dims]
    elif is_a(source, "zarr", "Array"):
        names = getattr(source.metadata, "dimension_names", None)
        names = names or source.attrs.get("_ARRAY_DIMENSIONS")
    elif isinstance(getattr(source, "dimensions", None), tuple):
        names = source.dimensions
    if names is None or len(names) != len(source.shape):
        return None
    own = tuple(name if isinstance(name, str) and name else None for name in names)
    return own if any(own) else None


def attributes(source: Any) -> list[tuple[str, str]]:
    """The name and the JSON text of each that describes the elements as the library reads them."""
    found: dict[Any, Any] = {}
    if is_xarray(source):
        found = source.attrs
    elif is_a(source, "h5py", "Dataset") or is_a(source, "zarr", "Array"):
        found = {key: source.attrs[key] for key in source.attrs if not key.startswith(_OF_AXES)}
        # In version 2, xarray takes the fill value for the mark of missing elements.
        if "_ARRAY_DIMENSIONS" in source.attrs and getattr(source, "fill_value", None) is not None:
            found.setdefault("_FillValue", source.fill_value)
    elif is_a(source, "netCDF4", "Variable"):
        applied = _PACKING * source.scale + _MASKING * source.mask
        found = {key: source.getncattr(key) for key in source.ncattrs() if key not in applied}
    texts = []
    for key, value in found.items():
        # HDF5's references, for one, mean nothing outside their file.
        with suppress(TypeError, UnicodeError):
            texts.append((str(key), json.dumps(value, default=_plain)))
    return texts


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, np.ndarray | np.generic) and value.dtype.char not in "gG":
        return value.tolist()
    raise TypeError(value)
