"""NumPy's rules for the operands of `affine` and `clip`."""

from typing import Any

import numpy as np

from . import _convert, _dtypes
from ._native import View

_NUMBERS = (bool, int, float)
_Number = bool | int | float


def factor(given: Any) -> View:
    """A factor of `affine`. A single value serves any shape."""
    if given is None:
        raise TypeError("cannot cast None to a scale: give a number or an array")
    view = _convert.as_view(given)
    _dtypes.check_cast(view.dtype, np.dtype(float), "same_kind")
    return view.reshape(()) if view.size == 1 else view


def clipping(
    view: View, low: Any, high: Any
) -> tuple[View, list[View | _Number | None], list[View | None] | None]:
    """The view in the result's dtype and shape, its bounds, and those as arrays if any is one."""
    bounds = [
        it if it is None or type(it) in _NUMBERS else _convert.as_view(it) for it in (low, high)
    ]
    shapes = [it.shape for it in bounds if isinstance(it, View)]
    dtype = _dtypes.result(
        view.dtype, [getattr(it, "dtype", it) for it in bounds if it is not None]
    )
    if dtype.kind in "iu":
        # NumPy passes over an integer that is too far out to limit anything.
        limits = np.iinfo(dtype)
        bounds[0] = None if type(low) is int and low <= limits.min else bounds[0]
        bounds[1] = None if type(high) is int and high >= limits.max else bounds[1]
        bounds = [
            it if it is None or isinstance(it, View) else int(dtype.type(it)) for it in bounds
        ]
    elif dtype.kind != "b":
        bounds = [it if it is None or isinstance(it, View) else float(it) for it in bounds]
    if dtype != view.dtype:
        view = view.astype(dtype)
    if not shapes:
        return view, bounds, None
    shape = np.broadcast_shapes(view.shape, *shapes)
    exact = dtype if dtype.kind in "biu" else np.dtype(float)
    arrays = [
        it if it is None or isinstance(it, View) else _convert.as_view(np.array(it, exact))
        for it in bounds
    ]
    return view if shape == view.shape else view.broadcast_to(shape), bounds, arrays
