"""NumPy's functions on views.

One that gives a view of an array gives a lazy view. One that rearranges into a new array gives a
NumPy array, in one pass. All others run as they are, and copy the view when they need its elements.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from . import _native
from ._native import View

_Function = Callable[..., Any]
_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _at_least(rank: int, v: View) -> View:
    """For a `rank` of 3, NumPy adds the last axis before it adds the first."""
    while v.ndim < rank:
        v = v.expand_dims(2 if v.ndim == 2 else 0)
    return v


def _for_each(rank: int, func: _Function) -> _Function:
    def all_of(*arrays: Any) -> Any:
        made = tuple(_at_least(rank, a) if isinstance(a, View) else func(a) for a in arrays)
        return made[0] if len(made) == 1 else made

    return all_of


def _flip(axis: int) -> _Function:
    def flip(m: View) -> View:
        if m.ndim <= axis:
            raise ValueError(f"Input must be >= {axis + 1}-d.")
        return m.flip(axis)

    return flip


def _broadcast_arrays(*arrays: Any, subok: bool = False) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(a if np.shape(a) == shape else np.broadcast_to(a, shape, subok) for a in arrays)


def _windows(x: View, window_shape: Any, axis: Any = None, **_: bool) -> View:
    sizes = tuple(np.atleast_1d(window_shape))
    axes = tuple(range(x.ndim) if axis is None else np.atleast_1d(axis))
    if len(sizes) != len(axes):
        raise ValueError(f"window_shape has {len(sizes)} lengths, for {len(axes)} axes")
    return x.windows(sizes, axes)


def _reshape(a: View, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Any:
    reshaped = a.reshape(shape, order=order)
    return np.asarray(reshaped) if copy else reshaped


def _ravel(a: View, order: Any = "C") -> Any:
    """NumPy's gives a new array unless the elements lie end to end."""
    if order not in ("C", "F"):
        return NotImplemented
    return a.ravel(order) if a._is_packed(order) else np.asarray(a.ravel(order))


def _diag(v: View, k: int = 0) -> Any:
    return v.diagonal(k) if v.ndim == 2 else NotImplemented


def _pad(array: View, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode not in _MODES or options.pop("reflect_type", "even") != "even":
        return NotImplemented
    return np.asarray(array.pad(pad_width, mode, **options))


def _take(a: View, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    return np.asarray(a.take(indices, axis, None, mode))[()] if out is None else NotImplemented


def _copied(method: _Function) -> _Function:
    return lambda *args, **keywords: np.asarray(method(*args, **keywords))


def _join(lazy: _Function, eager: _Function) -> _Function:
    def join(arrays: Any, axis: Any = 0, out: Any = None, **options: Any) -> Any:
        if out is not None:
            return eager(arrays, axis, out, **options)
        # The result is NumPy's whatever the parts are, and only NumPy knows every cast.
        return NotImplemented if options.get("dtype") else np.asarray(lazy(arrays, axis))

    return join


#: Each takes the arguments of NumPy's function. With `NotImplemented`, it leaves a call to that.
_OF_A_VIEW: dict[_Function, _Function] = {
    np.reshape: _reshape,
    np.ravel: _ravel,
    np.real: lambda val: val.real,
    np.imag: lambda val: val.imag,
    # NumPy's own would call the view's methods, which are lazy.
    np.clip: lambda a, *args, **keywords: np.clip(np.asarray(a), *args, **keywords),
    np.round: lambda a, *args, **keywords: np.round(np.asarray(a), *args, **keywords),
    np.around: lambda a, *args, **keywords: np.round(np.asarray(a), *args, **keywords),
    np.expand_dims: lambda a, axis: a.expand_dims(axis),
    np.flip: lambda m, axis=None: m.flip(axis),
    np.flipud: _flip(0),
    np.fliplr: _flip(1),
    np.rot90: lambda m, k=1, axes=(0, 1): m.rot90(k, axes),
    np.matrix_transpose: lambda x: x.swapaxes(-1, -2),
    np.linalg.matrix_transpose: lambda x: x.swapaxes(-1, -2),
    np.diagonal: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
    np.diag: _diag,
    np.broadcast_to: lambda array, shape, subok=False: array.broadcast_to(shape),
    sliding_window_view: _windows,
    np.pad: _pad,
    np.take: _take,
    np.take_along_axis: _copied(lambda arr, indices, axis=-1: arr.take_along_axis(indices, axis)),
    np.roll: _copied(lambda a, shift, axis=None: a.roll(shift, axis)),
    np.tile: _copied(lambda A, reps: A.tile(reps)),
    np.repeat: _copied(lambda a, repeats, axis=None: a.repeat(repeats, axis)),
    np.fft.fftshift: _copied(lambda x, axes=None: x.fftshift(axes)),
    np.fft.ifftshift: _copied(lambda x, axes=None: x.ifftshift(axes)),
}
#: These have several arrays, of which any may be the view.
_OF_SEVERAL: dict[_Function, _Function] = {
    np.atleast_1d: _for_each(1, np.atleast_1d),
    np.atleast_2d: _for_each(2, np.atleast_2d),
    np.atleast_3d: _for_each(3, np.atleast_3d),
    np.broadcast_arrays: _broadcast_arrays,
    np.copyto: _native.copyto,
}
_JOINS: dict[_Function, _Function] = {
    np.concatenate: _join(View.concatenate, _native.concatenate),
    np.stack: _join(View.stack, _native.stack),
    np.block: lambda arrays: np.asarray(View.block(arrays)),
}
_ARRAY: NDArray[Any] = np.empty(0)


def dispatch(
    func: _Function, types: Collection[type], args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, View | np.ndarray) for kind in types):
        # Another library may know the function, but not our views.
        arrays = _as_arrays(args), {name: _as_arrays(value) for name, value in keywords.items()}
        return func(*arrays[0], **arrays[1])
    result = NotImplemented
    if func in _OF_A_VIEW:
        first = args[0] if args else next(v for v in keywords.values() if isinstance(v, View))
        if isinstance(first, View):
            result = _OF_A_VIEW[func](*args, **keywords)
    elif func in _OF_SEVERAL:
        result = _OF_SEVERAL[func](*args, **keywords)
    elif func in _JOINS and all(kind in (View, np.ndarray) for kind in types):
        try:
            result = _JOINS[func](*args, **keywords)
        except TypeError:
            # Parts of objects, or of strings of several lengths, have to be converted.
            result = NotImplemented
    if result is NotImplemented:
        return _ARRAY.__array_function__(func, (np.ndarray,), args, keywords)
    return result


def _as_arrays(value: Any) -> Any:
    if isinstance(value, View):
        array = np.asarray(value)
        # A write to this copy would never reach the view's source.
        array.flags.writeable = False
        return array
    return type(value)(map(_as_arrays, value)) if type(value) in (list, tuple) else value
