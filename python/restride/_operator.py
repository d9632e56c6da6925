"""`restride::rearrange`, which makes a copy of `x.reshape(split).permute(axes).reshape(shape)`."""

from collections.abc import Sequence
from typing import Any

import torch

from . import _filling, _native

_Ints = Sequence[int]
_NAME = "restride::rearrange"


def _by_pytorch(x: Any, split: _Ints, axes: _Ints, shape: _Ints) -> Any:
    turned = x.reshape(split).permute(axes)
    # Unlike `view`, this gives a tensor that autograd lets the caller change in place at no cost.
    return torch.ops.aten._unsafe_view(turned.clone(memory_format=torch.contiguous_format), shape)


def _is_worth_it(x: Any, axes: _Ints) -> bool:
    keeps_runs = not axes or (axes[-1] == len(axes) - 1 and x.stride()[-1:] == (1,))
    return _filling.is_worth_it(x, keeps_runs)


def _on_cpu(x: Any, split: _Ints, axes: _Ints, shape: _Ints) -> Any:
    if not _is_worth_it(x, axes):
        return _by_pytorch(x, split, axes, shape)
    view = _native.view(x.detach()).reshape(split).transpose(axes).reshape(shape)
    return _filling.fill(x.new_empty(shape), view)


def _fake(x: Any, _split: _Ints, _axes: _Ints, shape: _Ints) -> Any:
    return x.new_empty(shape)


def _below_autograd(*arguments: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return torch.ops.restride.rearrange(*arguments)


class _Recorded(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Any, split: _Ints, axes: _Ints, shape: _Ints) -> Any:
        back = sorted(range(len(axes)), key=axes.__getitem__)
        ctx.inverse = [split[axis] for axis in axes], back, x.shape
        return _below_autograd(x, split, axes, shape)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        return torch.ops.restride.rearrange(grad, *ctx.inverse), None, None, None


def _with_autograd(x: Any, *arguments: _Ints) -> Any:
    """A rule from `register_autograd` would drop tangents, and fail under `torch.func.grad`."""
    is_transformed = torch._C._functorch.is_functorch_wrapped_tensor(x)
    if is_transformed or torch.autograd.forward_ad._current_level >= 0:
        return _by_pytorch(x, *arguments)
    is_recorded = x.requires_grad and torch.is_grad_enabled()
    return (_Recorded.apply if is_recorded else _below_autograd)(x, *arguments)


def _batched(
    info: Any, places: tuple[Any, ...], x: Any, split: _Ints, axes: _Ints, shape: _Ints
) -> tuple[Any, int]:
    size, axes = info.batch_size, [0, *(axis + 1 for axis in axes)]
    x = x.movedim(places[0], 0)
    return torch.ops.restride.rearrange(x, [size, *split], axes, [size, *shape]), 0


_library = torch.library.Library("restride", "FRAGMENT")
_library.define("rearrange(Tensor x, SymInt[] split, int[] axes, SymInt[] shape) -> Tensor")
_library.impl("rearrange", _by_pytorch, "CompositeExplicitAutograd")
_library.impl("rearrange", _on_cpu, "CPU")
_library.impl("rearrange", _with_autograd, "Autograd")
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_vmap(_NAME, _batched, lib=_library)


def run(x: Any, split: _Ints, axes: _Ints, shape: _Ints) -> Any:
    """The operator, where that is quicker."""
    if torch._C._functorch.is_batchedtensor(x) or _is_worth_it(x, axes):
        return torch.ops.restride.rearrange(x, split, axes, shape)
    return _by_pytorch(x, split, axes, shape)
