"""The bar of a long save, on a terminal or in a notebook. The extension says when to draw it."""

import os
import sys
from contextlib import suppress

_CELLS = 24
_WIDTH = 72


def _is_watched() -> bool:
    if os.environ.get("RESTRIDE_PROGRESS") == "0" or sys.stderr is None:
        return False
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))


def _write(text: str) -> None:
    # A stream that has been closed is no reason to lose the save.
    with suppress(AttributeError, OSError, ValueError):
        if _is_watched():
            sys.stderr.write(text)
            sys.stderr.flush()


def show(done: int, total: int, seconds: float) -> None:
    share = done / total if total else 1.0
    cells = "#" * int(share * _CELLS)
    line = f"[{cells:{_CELLS}}] {int(share * 100):3}% of {total / 2**20:,.0f} MiB"
    if 0 < share < 1:
        minutes, left = divmod(round(seconds / share - seconds), 60)
        line += f", {minutes}:{left:02} left"
    _write(f"\r{line:{_WIDTH}}")


def clear() -> None:
    _write(f"\r{'':{_WIDTH}}\r")
