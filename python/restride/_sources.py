"""Sources other than plain NumPy arrays: how to reach their memory, and make more of their kind.

No library is imported here. If one of its arrays has come in, it is loaded already.
"""

import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _dtypes, _lazy, _native, _tensors, _wrappers
from ._wrappers import is_a as is_a

# `kDLCUDA` and `kDLCUDAManaged`.
_CUDA_DEVICES = (2, 13)


class Lender:
    """An object that lends its memory through DLPack. Its copies are NumPy arrays."""

    #: A legacy capsule has no read-only flag, so by default it is taken as read-only.
    legacy_is_writable = False
    #: Whether the values are the conjugates, or the negatives, of what is in memory.
    conjugated = False
    negated = False
    #: Whether the memory can move while it is lent, so that only `check` makes it safe to use.
    can_move = False
    #: Whether its library takes an index of uint8 for a mask.
    masks_with_uint8 = False
    #: Whether `given`, the caller's tensor, is to get a gradient.
    requires_grad = False
    #: The name by which `like` asks for arrays of its kind.
    library: str | None = None
    #: The CUDA device that the memory is on.
    ordinal: int | None = None
    #: The strides in bytes, where they are to be taken in place of the capsule's.
    strides: tuple[int, ...] | None = None

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    def export(self) -> object:
        """A DLPack capsule, a NumPy array, or the fields of a device's array."""
        options = self.export_options()
        try:
            return self.tensor.__dlpack__(max_version=(1, 1), copy=False, **options)
        except TypeError:
            return self.tensor.__dlpack__(**options)

    def export_options(self) -> dict[str, int]:
        return {}

    def check(self) -> None:
        """Raises if the memory has moved since its export, or may not be used at present."""

    def is_private(self) -> bool:
        """Whether the memory is known to be no mapping of a file."""
        return False

    def note_write(self) -> None:
        """Is called for each write to the memory."""

    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        return np.empty(shape, dtype, order)

    def adopt(self, array: NDArray[Any]) -> Any:
        """An array from `empty`, now filled, as one of this lender's kind."""
        return array


class _Masked(Lender):
    """A masked array, which serves for as long as none of its elements is masked."""

    def export(self) -> object:
        return np.asarray(self.tensor)

    def check(self) -> None:
        _wrappers.check(self.tensor)


class _AligningLender(Lender):
    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        if not dtype.isnative:
            raise no_such_dtype(dtype)
        return _native.aligned_empty(shape, dtype, order == "F")


class TensorMaker(_AligningLender):
    """What all PyTorch tensors have in common. It serves those that need no lender of their own."""

    can_move = True
    masks_with_uint8 = True
    library = "torch"

    def adopt(self, array: NDArray[Any]) -> Any:
        torch = sys.modules["torch"]
        if issubclass(array.dtype.type, np.number | np.bool):
            return torch.from_numpy(array)
        dtype = library_dtype(torch, array.dtype)
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(dtype)


class Torch(TensorMaker):
    legacy_is_writable = True

    def __init__(self, tensor: Any) -> None:
        _tensors.check_modes(tensor)
        _tensors.check_kind(tensor)
        #: The caller's tensor, which may come to require grad later.
        self.given = tensor
        self.requires_grad = tensor.requires_grad
        # A tensor of our own holds on to the storage, whatever is done to the caller's. It has the
        # same version counter.
        self.tensor = tensor.detach()
        # This comes before `set_`, which would grow the storage to fit.
        self.storage = _tensors.storage_of(self.tensor)
        self.place = self.storage.data_ptr(), self.storage.nbytes()
        self.conjugated, self.negated = tensor.is_conj(), tensor.is_neg()
        if self.conjugated or self.negated:
            # DLPack has no place for these bits, so export the storage without them.
            layout = tensor.storage_offset(), tensor.shape, tensor.stride()
            self.tensor = tensor.new_empty(0).set_(self.storage, *layout)

    def export(self) -> object:
        # `__dlpack__` would only repeat our checks, and order two streams where there is one.
        return sys.modules["torch"].utils.dlpack.to_dlpack(self.tensor)

    def check(self) -> None:
        _tensors.check_state(self.given)
        if (self.storage.data_ptr(), self.storage.nbytes()) != self.place:
            raise BufferError("the tensor's storage was resized or moved after the view was made")

    def is_private(self) -> bool:
        return _tensors.is_private(self.storage)

    def note_write(self) -> None:
        _tensors.note_write(self.tensor)


class _Jax(_AligningLender):
    def export(self) -> object:
        # JAX's arrays are immutable, and a legacy capsule is sure to be taken as read-only.
        return self.tensor.__dlpack__()

    def adopt(self, array: NDArray[Any]) -> Any:
        jax = sys.modules["jax"]
        if jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
            # Unless x64 is on, JAX would narrow the values to 32 bits.
            return array
        (device,) = self.tensor.devices()
        return jax.device_put(array, device, may_alias=True)


def no_such_dtype(dtype: np.dtype[Any]) -> TypeError:
    return TypeError(f"a tensor cannot have dtype {dtype}: use np.asarray(view)")


def library_dtype(library: Any, dtype: np.dtype[Any]) -> Any:
    """A library's own object for a dtype."""
    found = getattr(library, _dtypes.name(dtype), None)
    if found is None or not dtype.isnative:
        raise no_such_dtype(dtype)
    return found


def note_write(owner: object) -> None:
    """Is called for each write to a NumPy array on this object's memory, as `tensor.numpy()` is."""
    if is_a(owner, "torch", "Tensor"):
        _tensors.note_write(owner)


def _cuda_ordinal(tensor: Any) -> int | None:
    if is_a(tensor, "torch", "Tensor"):
        # For some devices and kinds of tensor, `__dlpack_device__` would raise.
        return int(tensor.get_device()) if tensor.is_cuda else None
    if is_a(tensor, "jax.core", "Tracer") or is_a(tensor, "torch.fx", "Proxy"):
        raise _tensors.traced()
    if not hasattr(tensor, "__dlpack__"):
        address = tensor.__cuda_array_interface__["data"][0]
        return _native.device_of(address) if address else 0
    kind, ordinal = getattr(tensor, "__dlpack_device__", lambda: (0, 0))()
    return int(ordinal) if kind in _CUDA_DEVICES else None


def is_tensor(source: Any) -> bool:
    if isinstance(source, (np.ndarray, np.generic, _native.View)):
        return False
    return hasattr(source, "__dlpack__") or hasattr(source, "__cuda_array_interface__")


def borrow(source: Any) -> Lender | _lazy.Source | NDArray[Any]:
    """The memory of `source`, with no copy, or else a way to read it."""
    if is_tensor(source):
        if (ordinal := _cuda_ordinal(source)) is not None:
            from . import _cuda

            return _cuda.lender(source, ordinal)
        if is_a(source, "torch", "Tensor"):
            return Torch(source)
        return _Jax(source) if is_a(source, "jax", "Array") else Lender(source)
    if isinstance(source, np.ndarray):
        return _of_array(source)
    if isinstance(source, np.generic):
        scalar = np.array(source)
        scalar.flags.writeable = False
        return scalar
    if _lazy.is_lazy(source):
        return _lazy.Source(source)
    source = _lazy.unwrapped(source)
    try:
        # A memoryview keeps its source from being resized or closed, and makes bytes an array.
        return np.asarray(memoryview(source))
    except TypeError:
        pass
    if hasattr(source, "__array__") or hasattr(source, "__array_interface__"):
        return _of_array(_wrappers.memory_of(source))
    raise TypeError(
        f"cannot view an object of type {type(source).__name__}: "
        "expected a NumPy array, a buffer, a DLPack tensor, or a shape, a dtype and slicing"
    )


def _of_array(array: NDArray[Any]) -> Lender | NDArray[Any]:
    kind: type = type(array)
    if _wrappers.is_plain(kind):
        return array
    _wrappers.check(array)
    return _Masked(array)
