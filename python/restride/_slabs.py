"""The arithmetic that joins the slabs of a reduction, without NumPy's warnings."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def combine(ufunc: str, results: NDArray[Any], more: NDArray[Any]) -> None:
    """Folds the results of one slab into those of another."""
    with np.errstate(all="ignore"):
        getattr(np, ufunc)(results, more, out=results)


def divide(sums: NDArray[Any], count: int) -> None:
    with np.errstate(all="ignore"):
        np.divide(sums, np.float64(count), out=sums)
