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


def _note_the_inverse(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    x, split, axes, _ = inputs
    back = sorted(range(len(axes)), key=axes.__getitem__)
    ctx.inverse = [split[axis] for axis in axes], back, x.shape


def _backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
    return torch.ops.restride.rearrange(grad, *ctx.inverse), None, None, None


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
torch.library.register_fake(_NAME, _fake, lib=_library)
torch.library.register_autograd(_NAME, _backward, setup_context=_note_the_inverse, lib=_library)
torch.library.register_vmap(_NAME, _batched, lib=_library)


def run(x: Any, split: _Ints, axes: _Ints, shape: _Ints) -> Any:
    """The operator, where it is quicker and right.

    An operator that is registered from Python drops a tangent, and fails under `torch.func.grad`.
    """
    transforms = torch._C._functorch.get_interpreter_stack() or ()
    is_plain = torch.autograd.forward_ad._current_level < 0 and all(
        transform.key() == torch._C._functorch.TransformType.Vmap for transform in transforms
    )
    if is_plain and (transforms or _is_worth_it(x, axes)):
        return torch.ops.restride.rearrange(x, split, axes, shape)
    return _by_pytorch(x, split, axes, shape)
