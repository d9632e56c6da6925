"""`View.add` of wider floats, which are added in their own type and then rounded."""

from typing import Any

import numpy as np

from . import _native


def add_once(view: _native.View, values: _native.View, wide: np.dtype[Any]) -> None:
    """For a view in which no position repeats."""
    sums = _native.view(view.astype(wide).copy())
    sums.add(values)
    view[...] = sums


def add_at(
    view: _native.View, values: _native.View, wide: np.dtype[Any], scratch: _native.View
) -> None:
    """`scratch` repeats its positions just as `view` does, in memory of its own."""
    view, values, scratch = view.reshape(-1), values.reshape(-1), scratch.reshape(-1)
    # Writing the elements' numbers and reading them back gives each the number of the last one at
    # its position. A number travels in pieces of an element's size, which are copied bit for bit.
    last = np.arange(view.size, dtype=np.int64)
    for pieces in last.view(view.dtype).reshape(view.size, -1).T:
        scratch[...] = pieces
        scratch.copy(out=pieces)
    sums = _native.view(np.asarray(view.astype(wide)))[last]
    sums.add(values)
    view[...] = sums
