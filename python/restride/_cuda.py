"""Sources on a CUDA device: their streams, and more arrays of their kind.

DLPack orders streams once, at the export: the producer makes the stream that it is given wait for
its own work. A view is read later and again, so before each job its lender is asked to `claim`.
"""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from . import _makers, _sources

# DLPack's number for the legacy default stream. It forbids 0, which the libraries use.
_LEGACY_STREAM = 1

if sys.platform == "win32":
    _FOLDERS, _BUILTINS = ["bin", "bin/x86_64"], "nvrtc-builtins64_*.dll"
    _NVRTC = "nvrtc64_130_0.dll", "nvrtc64_120_0.dll"
else:
    _FOLDERS, _BUILTINS = ["lib"], "libnvrtc-builtins.so.*"
    _NVRTC = "libnvrtc.so.13", "libnvrtc.so.12"


class DeviceLender(_sources.Lender):
    """Any object that lends a device's memory. Its copies come from its array API namespace."""

    #: Whether the library queues its own work on `stream`. If not, each job is waited for.
    has_current_stream = False

    def __init__(self, tensor: Any, ordinal: int) -> None:
        self.ordinal = ordinal
        super().__init__(tensor)

    def stream(self) -> int:
        return _LEGACY_STREAM

    def export_options(self) -> dict[str, int]:
        return {"stream": self.stream()}

    def claim(self) -> int:
        """A stream on which the memory holds all that has been written so far."""
        load_nvrtc()
        self.check()
        if not self.has_current_stream:
            if _is_capturing():
                raise ValueError(
                    f"work on a {type(self.tensor).__name__} cannot be captured in a CUDA graph: "
                    "make it a PyTorch or CuPy array first"
                )
            self.export()
        return self.stream()

    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        tensor = self.tensor
        # JAX has a namespace, but its arrays may not be written.
        if not hasattr(tensor, "__array_namespace__") or _sources.is_a(tensor, "jax", "Array"):
            raise TypeError(
                f"cannot make a new {type(tensor).__name__} on the GPU: pass an `out` that is "
                "there, or use copy(like=...)"
            )
        library = tensor.__array_namespace__()
        options = {"dtype": _sources.library_dtype(library, dtype), "device": tensor.device}
        if order == "C":
            return library.empty(tuple(shape), **options)
        return library.permute_dims(library.empty(tuple(shape[::-1]), **options), _reversal(shape))


class _Torch(DeviceLender, _sources.Torch):
    has_current_stream = True

    def stream(self) -> int:
        torch = sys.modules["torch"]
        # The public way builds an object, which takes as long as the GPU does for megabytes.
        if raw_stream := getattr(torch._C, "_cuda_getCurrentRawStream", None):
            return raw_stream(self.ordinal) or _LEGACY_STREAM
        return torch.cuda.current_stream(self.ordinal).cuda_stream or _LEGACY_STREAM

    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        torch = sys.modules["torch"]
        options = {"dtype": _sources.library_dtype(torch, dtype), "device": self.tensor.device}
        if order == "C":
            return torch.empty(shape, **options)
        return torch.empty_permuted(shape, _reversal(shape), **options)

    def adopt(self, array: Any) -> Any:
        return array


class _CuPy(DeviceLender):
    has_current_stream = True
    legacy_is_writable = True
    library = "cupy"

    def __init__(self, tensor: Any, ordinal: int) -> None:
        super().__init__(tensor, ordinal)
        # For its capsule, CuPy divides them by the item size, whatever the sign or the remainder.
        self.strides = tensor.strides

    def stream(self) -> int:
        with self.tensor.device:
            return sys.modules["cupy"].cuda.get_current_stream().ptr or _LEGACY_STREAM

    def export(self) -> object:
        with self.tensor.device:
            return super().export()

    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        if not dtype.isnative or dtype.names:
            raise _sources.no_such_dtype(dtype)
        with self.tensor.device:
            return sys.modules["cupy"].empty(shape, dtype, order)


class _Interface(DeviceLender):
    """An object that has `__cuda_array_interface__` and no DLPack, as Numba's arrays do."""

    def stream(self) -> int:
        return self.tensor.__cuda_array_interface__.get("stream") or _LEGACY_STREAM

    def export(self) -> object:
        interface = self.tensor.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise ValueError("the array has a mask, and its masked elements would pass for data")
        (address, is_read_only), dtype = interface["data"], np.dtype(interface["typestr"])
        if dtype.kind == "V" and "descr" in interface:
            dtype = np.lib.format.descr_to_dtype(interface["descr"])
        return address, interface["shape"], interface.get("strides"), dtype, not is_read_only

    def empty(self, shape: list[int], dtype: np.dtype[Any], order: Literal["C", "F"]) -> Any:
        return _makers.on_gpu(None, self.ordinal).empty(shape, dtype, order)


def _is_capturing() -> bool:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return True
    return bool(cupy and cupy.cuda.get_current_stream().is_capturing())


def _reversal(shape: list[int]) -> tuple[int, ...]:
    return tuple(reversed(range(len(shape))))


def lender(tensor: Any, ordinal: int) -> DeviceLender:
    if _sources.is_a(tensor, "torch", "Tensor"):
        return _Torch(tensor, ordinal)
    if not hasattr(tensor, "__dlpack__"):
        return _Interface(tensor, ordinal)
    return (_CuPy if _sources.is_a(tensor, "cupy", "ndarray") else DeviceLender)(tensor, ordinal)


def release_caches(ordinal: int) -> None:
    """Is called when a table or a temporary does not fit beside what the libraries keep."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
    if cupy := sys.modules.get("cupy"):
        with cupy.cuda.Device(ordinal):
            cupy.get_default_memory_pool().free_all_blocks()


def _in_wheels(pattern: str) -> Iterator[str]:
    """NVIDIA's wheels share one folder from CUDA 13 on, and had one each before."""
    for folder in ("cu13", "cuda_nvrtc"):
        for root in sys.path:
            for inside in _FOLDERS:
                yield from map(str, Path(root, "nvidia", folder, inside).glob(pattern))


def _load(library: str) -> bool:
    with suppress(OSError):
        ctypes.CDLL(library)
        return True
    return False


@cache
def load_nvrtc() -> None:
    """Loads NVRTC from its wheel, which is on no search path, so that its name finds it later."""
    if os.environ.get("RESTRIDE_NVRTC"):
        return
    # NVRTC looks for these by name, even where another library has loaded it from the wheel.
    for builtins in _in_wheels(_BUILTINS):
        _load(builtins)
    # One of each version, from which the back end picks the newest that the driver can take. By
    # name comes first, which finds one that PyTorch or CuPy has loaded.
    for name in _NVRTC:
        any(map(_load, (name, *_in_wheels(name))))
