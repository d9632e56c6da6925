"""Between NumPy's dtypes and the text that files have for them."""

import ast
import re
import warnings
from typing import Any

import numpy as np

from . import _dtypes

# The numbers that an .npy header has no code for.
_NAMED = re.compile(r"bfloat16|float8_\w+")


def dtype_of(name: str, literal: str | None, size: int) -> np.dtype[Any]:
    """The dtype of a file's elements, from their name and their text in an .npy header."""
    if literal is None or _NAMED.fullmatch(name):
        return _dtypes.named(name, size)
    try:
        return np.lib.format.descr_to_dtype(ast.literal_eval(literal))
    except TypeError:
        # NumPy cannot read all that it writes: float8_e5m2 becomes "<f1".
        return np.dtype(f"V{size}")


def describe(dtype: np.dtype[Any]) -> str:
    """The text that stands for a dtype in a file: the inverse of `dtype_of`."""
    if _NAMED.fullmatch(name := _dtypes.name(dtype)):
        return name
    if dtype.subdtype is not None:
        raise TypeError(f"the elements of a file cannot be arrays, as in {dtype}: give a shape")
    if dtype.names is None:
        return dtype.str
    with warnings.catch_warnings(action="ignore"):
        # NumPy warns that it drops a dtype's `metadata`.
        return repr(np.lib.format.dtype_to_descr(dtype))
