"""Rearranges N-dimensional arrays in one pass, at close to the speed of a plain copy.

Slices, index arrays, masks, transpositions, reshapes, casts and scaling compose into one lazy
view. Copying it moves every byte once.

>>> frames = np.zeros((8, 64, 64, 3), np.uint8)
>>> batch = rs.view(frames)[[5, 2], 4:60, 4:60, ::-1].transpose(0, 3, 1, 2).astype("float32")
>>> batch.affine(1 / 255, -0.5).copy().shape
(2, 3, 56, 56)
"""

import importlib
from typing import TYPE_CHECKING

from . import onnx
from ._arrays import Arrays, open_all
from ._info import ArrayInfo, FileInfo
from ._native import (
    Indexer,
    View,
    __version__,
    ascontiguousarray,
    concatenate,
    copyto,
    get_threads,
    info,
    open,
    save,
    set_threads,
    stack,
    view,
)
from ._pickling import _restore as _restore  # Stored pickles name it, so it stays for good.

__all__ = [
    "ArrayInfo",
    "Arrays",
    "FileInfo",
    "Indexer",
    "View",
    "__version__",
    "ascontiguousarray",
    "concatenate",
    "copyto",
    "get_threads",
    "info",
    "onnx",
    "open",
    "open_all",
    "save",
    "set_threads",
    "stack",
    "view",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """`restride.torch` is imported at its first use, since it imports PyTorch."""
        if name == "torch":
            return importlib.import_module("restride.torch")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
