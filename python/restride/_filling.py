"""Copying into a tensor that PyTorch has just allocated, and which copies are worth our doing."""

from typing import Any

import torch

from . import _native

#: Below this, PyTorch has done the copy before a call of ours has paid for itself.
LEAST_BYTES = 2 << 20
#: PyTorch is as quick where the innermost axis stays so, until results are so large that the
#: allocator maps new pages for each.
LEAST_BYTES_IN_RUNS = 28 << 20

#: Bools are left out, since restride makes each 0 or 1 whatever its byte.
_DTYPES = {
    *(torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
    *(torch.complex64, torch.complex128, torch.float8_e4m3fn, torch.float8_e5m2),
}


def is_worth_it(x: Any, keeps_runs: bool) -> bool:
    """Whether a tensor is large, and its values are just what its strides reach in plain memory."""
    return bool(
        type(x) in (torch.Tensor, torch.nn.Parameter)
        and x.layout is torch.strided
        and x.nbytes >= (LEAST_BYTES_IN_RUNS if keeps_runs else LEAST_BYTES)
        and x.is_cpu
        and x.dtype in _DTYPES
        and torch.autograd.forward_ad._current_level < 0
        and not (x.is_nested or x.is_conj() or x.is_neg())
    )


def fill(out: Any, view: _native.View) -> Any:
    """Copies a view to a new tensor, on as many threads as PyTorch would take."""
    _native.advise_huge_pages(out.data_ptr(), out.nbytes)
    view.copy(out, threads=min(torch.get_num_threads(), _native.get_threads()))
    return out
