"""restride inside PyTorch: an operator, a `collate_fn`, and faster copies for all code.

Importing this module imports PyTorch, which `import restride` never does.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate as collating

from . import _accelerate, _filling, _native, _operator, _shared, _sources

__all__ = ["accelerate", "collate", "rearrange"]

_parsed = lru_cache(maxsize=1024)(_native.parse_pattern)


def _parse(pattern: str, sized: tuple[str, ...], rank: int) -> Any:
    return _parsed(pattern, sized, rank)


torch.compiler.assume_constant_result(_parse)


def rearrange(x: torch.Tensor, pattern: str, /, **sizes: int) -> torch.Tensor:
    """Return a new contiguous tensor, with its axes rearranged by an einops pattern.

    It is differentiable, and works under `torch.compile`, `torch.export` and `torch.func`.

    >>> import torch
    >>> rs.torch.rearrange(torch.ones(2, 5, 12), "b t (head d) -> b head t d", head=3).shape
    torch.Size([2, 3, 5, 4])
    """
    groups, axes, counts = _parse(pattern, tuple(sizes), x.dim())
    # The lengths may be symbols, so this arithmetic cannot be the library's.
    split = []
    for names, length in zip(groups, x.shape, strict=True):
        known = math.prod([sizes[name] for name in names if name in sizes])
        lengths = [sizes.get(name, length // known if known else -1) for name in names]
        if math.prod(lengths) != length or any(own < 0 for own in lengths):
            raise ValueError(f"pattern {pattern!r} with {sizes} does not fit {list(x.shape)}")
        split += lengths
    shape, first = [], 0
    for count in counts:
        shape.append(math.prod([split[axis] for axis in axes[first : first + count]]))
        first += count
    if torch.jit.is_tracing() or torch.autograd.forward_ad._current_level >= 0:
        # The operator cannot take traced lengths, nor learn of a dual level in a compiled graph.
        turned = x.reshape(split).permute(axes)
        return turned.clone(memory_format=torch.contiguous_format).view(shape)
    if torch.compiler.is_compiling():
        return torch.ops.restride.rearrange(x, split, list(axes), shape)
    return _operator.run(x, split, axes, shape)


def collate(samples: Sequence[Any], *, pin_memory: bool = False) -> Any:
    """Make a batch as `torch.utils.data.default_collate` does, of samples that may hold views.

    The views at one place in the samples become one tensor, in one pass. In a DataLoader's worker
    that lies in shared memory. In any other process it is pinned if `pin_memory` is set.

    >>> image = rs.view(np.zeros((8, 8, 3), np.uint8)).transpose(2, 0, 1)
    >>> images, labels = rs.torch.collate([(image[:, :4], 0), (image[:, 4:], 1)])
    >>> images.shape, labels
    (torch.Size([2, 3, 4, 8]), tensor([0, 1]))
    """

    def stack(parts: Sequence[Any], **_: Any) -> torch.Tensor:
        if not any(isinstance(part, _native.View) for part in parts):
            return collating.default_collate(parts)
        batch = _native.View.stack(parts)
        batch = batch if batch.dtype.isnative else batch.astype(batch.dtype.newbyteorder("="))
        is_on_gpu = batch.__dlpack_device__()[0] == 2
        if is_on_gpu or (batch._is_tracked and torch.is_grad_enabled()):
            return batch.copy(like="torch")
        dtype = _sources.library_dtype(torch, batch.dtype)
        if torch.utils.data.get_worker_info() is not None:
            return _shared.tensor(batch.shape, dtype, lambda out: _filling.fill(out, batch))
        out = torch.empty(batch.shape, dtype=dtype, device="cpu", pin_memory=pin_memory)
        return _filling.fill(out, batch)

    arrays = dict.fromkeys([_native.View, np.ndarray, torch.Tensor], stack)
    rules = collating.default_collate_fn_map | arrays
    return collating.collate(samples, collate_fn_map=rules)


def accelerate() -> _accelerate.Acceleration:
    """Run PyTorch's own large strided copies on the CPU through restride, in all threads.

    It starts at once. As a context manager, it ends on leaving the `with`.

    >>> import torch
    >>> with rs.torch.accelerate():
    ...     torch.ones(2000, 3000).T.contiguous().stride()
    (2000, 1)
    """
    return _accelerate.Acceleration()
