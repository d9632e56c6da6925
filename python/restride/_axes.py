"""The names of a store's axes after a view's steps.

A chain does not show where its axes of length 1 came from, and OME-Zarr has many of those. The
recorded steps do show it.
"""

from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from . import _native
from ._pickling import Step, steps_of

Names = list[str | None]

_KEEP_AXES = {"astype", "affine", "conj", "neg", "flip"}
_IN_PLACE = {*_KEEP_AXES, "[]", "oindex", "take", "roll", "digit_reverse", "take_along_axis"}
_MOVE_AXES = {"transpose", "swapaxes", "moveaxis"}
_BASIC = {int, slice, NoneType, EllipsisType}
#: The most axes of a stand-in, beyond which NumPy cannot count its strides.
_RANK = 20


def follow(names: Names, calls: Any, traced: Names | None, shape: list[int]) -> Names:
    """`traced` is what the chain shows, which leaves out axes of length 1 if there are several."""
    steps = steps_of(calls)
    if (followed := _followed(names, steps)) is not None:
        return followed
    traced = traced or [None] * len(shape)
    if len(shape) != len(names) or any(step[0] not in _IN_PLACE for step in steps):
        return traced
    axes = zip(traced, names, shape, strict=True)
    unmoved = all(new == old or length == 1 or 0 in shape for new, old, length in axes)
    return names if unmoved and not any(_adds_or_drops(step) for step in steps) else traced


def _adds_or_drops(step: Step) -> bool:
    return step[0] == "[]" and any(item is None or type(item) is int for item in step[1])


def _followed(names: Names, steps: list[Step]) -> Names | None:
    """There are none unless each step leaves the axes, permutes them, or is a basic index."""
    for step, args, keywords in steps:
        if step in _MOVE_AXES and len(names) <= _RANK:
            # Each axis has its own number as its length.
            stand_in = _native.view(np.empty(tuple(range(len(names))), bool))
            names = [names[axis] for axis in getattr(stand_in, step)(*args, **keywords).shape]
        elif step == "[]" and all(type(item) in _BASIC for item in args):
            names = _indexed(names, args)
        elif step not in _KEEP_AXES:
            return None
    return names


def _indexed(names: Names, key: tuple[Any, ...]) -> Names:
    skipped = len(names) - sum(isinstance(item, int | slice) for item in key)
    left, kept = iter(names), Names()
    for item in key:
        if item is None:
            kept.append(None)
        elif item is ...:
            kept += [next(left) for _ in range(skipped)]
        elif isinstance(item, slice):
            kept.append(next(left))
        else:
            next(left)
    return [*kept, *left]
