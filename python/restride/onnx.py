"""Takes the needless Transposes out of ONNX models. It does not need the `onnx` package."""

import json
import operator
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, SupportsIndex

from . import _native

__all__ = ["Remaining", "Report", "Totals", "optimize"]

_Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
_ByName = Mapping[str, Iterable[SupportsIndex]]


@dataclass(frozen=True, kw_only=True)
class Totals:
    """How many `nodes` and `transposes` a graph has, and the `bytes` that those write in a run."""

    nodes: int
    transposes: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Remaining:
    """A Transpose that stays: its `output` tensor, `perm`, the `bytes` it writes and a `reason`."""

    output: str
    perm: tuple[int, ...]
    bytes: int
    reason: str


@dataclass(frozen=True, kw_only=True)
class Report:
    """The Transposes of a model's main graph, before and after. It prints as a table."""

    before: Totals
    after: Totals
    remaining: tuple[Remaining, ...]
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


def _lists(option: str, given: _ByName | None) -> dict[str, list[int]]:
    if given is None:
        return {}
    try:
        return {str(name): list(map(operator.index, numbers)) for name, numbers in given.items()}
    except (AttributeError, TypeError):
        raise TypeError(f"{option} must map names to sequences of integers: {given!r}") from None


def optimize(
    src: _Path,
    dst: _Path,
    *,
    channels_last: bool = False,
    input_layout: _ByName | None = None,
    output_layout: _ByName | None = None,
    input_shape: _ByName | None = None,
    force: bool = False,
) -> Report:
    """Write the model at `src` to `dst`, with the layouts that move the fewest bytes.

    `channels_last` makes convolutions and pools channels-last operators, as functions with standard
    bodies. `input_layout={"image": (0, 2, 3, 1)}` changes an input, so that callers pass
    `old.transpose(0, 2, 3, 1)`, and `output_layout` reads the same way. `input_shape` gives typical
    shapes of the inputs of `src`, at which bytes are counted; dynamic axes stay dynamic.

    External data goes beside `dst`, with `.data` added to its name, or `.1.data` and so on if that
    is taken. Only `force` replaces `dst`, and data that it alone reads. A damaged model, or an
    option that does not fit it, raises `ValueError` and leaves no output.
    """
    options: dict[str, Any] = {
        "channels_last": bool(channels_last),
        "input_layout": _lists("input_layout", input_layout),
        "output_layout": _lists("output_layout", output_layout),
        "input_shape": _lists("input_shape", input_shape),
        "force": bool(force),
    }
    data, text = _native.optimize_onnx(src, dst, **options)
    report = json.loads(data)
    remaining = (Remaining(**one | {"perm": tuple(one["perm"])}) for one in report["remaining"])
    before, after = Totals(**report["before"]), Totals(**report["after"])
    return Report(before=before, after=after, remaining=tuple(remaining), _text=text)
