"""Which library makes the result of `copy(like=..., device=...)`, and where."""

import importlib
import importlib.util
import re
import sys
from types import ModuleType
from typing import Any

from . import _sources
from ._native import View
from ._sources import Lender

_DEVICE = re.compile(r"cpu(?::0)?|cuda(?::([0-9]+))?")
_ON_THE_GPU = ("torch", "cupy")


def choose(own: Lender | None, like: Any, device: Any, is_tracked: bool) -> Lender | None:
    """The lender whose `empty` makes the result, or None for NumPy. `own` is the source's."""
    name = None
    if isinstance(like, str):
        if (name := like.strip().lower()) not in ("numpy", *_ON_THE_GPU):
            raise ValueError(f"like must be 'torch', 'numpy', 'cupy' or an array, not {like!r}")
    elif isinstance(like, type | ModuleType | View):
        raise TypeError(f"like must be 'torch', 'numpy', 'cupy' or an array, not {like!r}")
    elif like is not None:
        borrowed = _sources.borrow(like)
        own = borrowed if isinstance(borrowed, Lender) else None
    elif is_tracked:
        name = "torch"
    library, ordinal = (None, None) if own is None else (own.library, own.ordinal)
    is_there = ordinal is not None
    if device is None:
        is_on_gpu, wanted = name == "cupy" or (is_there and name != "numpy"), ordinal
    else:
        is_on_gpu, wanted = _parse(device)
    if name in (None, library) and is_on_gpu == is_there and wanted in (None, ordinal):
        return own
    name = name or (library if library == "torch" or is_on_gpu else None)
    if name == ("numpy" if is_on_gpu else "cupy"):
        raise ValueError(f"like={name!r} has no arrays on the device {str(device)!r}")
    if is_on_gpu:
        return on_gpu(name, wanted)
    if name == "torch":
        importlib.import_module(name)
        return _sources.TensorMaker(None)
    return None


def _parse(device: Any) -> tuple[bool, int | None]:
    """Whether a device is a GPU, and its number if that is given."""
    number = getattr(device, "id", device)  # CuPy's
    found = _DEVICE.fullmatch(
        f"cuda:{number}" if type(number) is int else str(device).strip().lower()
    )
    if found is None:
        raise ValueError(f"device must be 'cpu', 'cuda' or such as 'cuda:1', not {device!r}")
    return found[0].startswith("cuda"), None if found[1] is None else int(found[1])


def _usual_library() -> str:
    """One that the program has imported, or else one that is installed."""
    for has in sys.modules.get, importlib.util.find_spec:
        for name in _ON_THE_GPU:
            if has(name) is not None:
                return name
    raise ImportError("a new array on a GPU needs PyTorch or CuPy: install one, or pass `out`")


def on_gpu(name: str | None, ordinal: int | None) -> Lender:
    name = name or _usual_library()
    library = importlib.import_module(name)
    if name == "torch":
        if not library.cuda.is_available():
            raise RuntimeError("PyTorch finds no CUDA device, or was built without CUDA")
        device = "cuda" if ordinal is None else f"cuda:{ordinal}"
        example = library.empty((1,), dtype=library.uint8, device=device)
    else:
        with library.cuda.Device(ordinal):
            example = library.empty((1,), "u1", "C")
    lender = _sources.borrow(example)
    assert isinstance(lender, Lender)
    return lender
