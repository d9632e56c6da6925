"""`View.block`: nested lists of parts, as one join within another."""

from typing import Any

from . import _convert, _dtypes
from ._native import View


def block(nested: Any) -> View:
    parts: list[View] = []
    tree, depth = _walk(nested, parts, "arrays")
    dtype = _dtypes.common([part.dtype for part in parts])
    rank = max(depth, *(part.ndim for part in parts))

    def join(node: Any, axis: int, place: str) -> View:
        if isinstance(node, list):
            items = [join(item, axis + 1, f"{place}[{at}]") for at, item in enumerate(node)]
            try:
                return View.concatenate(items, axis)
            except ValueError as error:
                raise ValueError(f"in the list at {place}, {error}") from None
        part: View = node.expand_dims(range(rank - node.ndim)) if node.ndim < rank else node
        return part if part.dtype == dtype else part.astype(dtype)

    return join(tree, -depth, "arrays")


def _walk(node: Any, parts: list[View], place: str) -> tuple[Any, int]:
    """The lists with a view for each part, which goes into `parts` too, and their depth."""
    if isinstance(node, tuple):
        raise TypeError(f"{place} is a tuple: only lists can arrange blocks")
    if not isinstance(node, list):
        parts.append(_convert.as_view(node))
        return parts[-1], 0
    if not node:
        raise ValueError(f"the list at {place} cannot be empty")
    walked = [_walk(item, parts, f"{place}[{at}]") for at, item in enumerate(node)]
    for at, (_, depth) in enumerate(walked):
        if depth != walked[0][1]:
            raise ValueError(
                f"list depths are mismatched: {place}[0] has {walked[0][1]} levels, and "
                f"{place}[{at}] has {depth}"
            )
    return [tree for tree, _ in walked], walked[0][1] + 1
