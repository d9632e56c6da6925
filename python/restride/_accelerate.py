"""Standing in for PyTorch's kernels of `clone` and `_to_copy` on the CPU.

`contiguous`, `reshape` and `to` all end in those two. They lie below autograd and every transform.
"""

import threading
from typing import Any, Self

import torch

from . import _filling, _native, _tensors

#: Within PyTorch the 2 of `x * 2` is a tensor of such a type. A kernel in Python gets the number.
_SCALARS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_INNERMOST = {torch.contiguous_format: -1, torch.channels_last: 1, torch.channels_last_3d: 1}

_lock = threading.Lock()
_running: set["Acceleration"] = set()
_libraries: list[Any] = []


def _rearranged(x: Any, options: dict[str, Any]) -> Any:
    """The copy, unless PyTorch is as quick, or is asked for more than a layout."""
    order = options.get("memory_format") or torch.preserve_format
    inner = _INNERMOST.get(order)
    keeps_runs = inner is None or x.dim() < 2 or x.stride(inner) == 1
    if (
        not _filling.is_worth_it(x, keeps_runs)
        or options.get("pin_memory")
        or options.get("non_blocking")
    ):
        return None
    if any(
        options.get(key) not in (None, getattr(x, key)) for key in ("dtype", "device", "layout")
    ):
        return None
    out = torch.empty_like(x, memory_format=order)
    try:
        return _filling.fill(out, _native.view(x.detach()))
    except BufferError:
        return None


def _override(library: Any, name: str) -> None:
    own = torch.library.get_kernel(f"aten::{name}", "CPU").call_boxed
    # No element has more than 16 bytes. Small tensors are asked nothing else.
    few = _filling.LEAST_BYTES // 16

    def kernel(keys: Any, x: Any, **options: Any) -> Any:
        if (dtype := _SCALARS.get(type(x))) is not None:
            is_huge = dtype is torch.int64 and x >= 1 << 63
            x = torch.scalar_tensor(x, dtype=torch.uint64 if is_huge else dtype, device="cpu")
        elif x.numel() >= few and (out := _rearranged(x, options)) is not None:
            return out
        return own(keys, x, **options)

    library.impl(name, kernel, "CPU", with_keyset=True)


class Acceleration:
    """What `accelerate` returns. PyTorch has its kernels back once all of these have stopped."""

    def __init__(self) -> None:
        if not hasattr(torch.library, "get_kernel"):
            raise RuntimeError(f"accelerate needs PyTorch 2.9 or later, not {torch.__version__}")
        _tensors.keep_from_compiler()
        with _lock:
            if not _libraries:
                _libraries.append(torch.library.Library("aten", "IMPL"))
                for name in "clone", "_to_copy":
                    _override(_libraries[0], name)
            _running.add(self)

    def stop(self) -> None:
        with _lock:
            _running.discard(self)
            if _libraries and not _running:
                _libraries.pop()._destroy()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
