"""Gradients of copies. The extension imports this once it has met a tensor that requires grad.

A view of such a tensor keeps its origin and its steps. Each step is linear, so the backward pass
saves no values: it takes the adjoint of each stage in reverse, by views of the gradient. Those are
differentiable in their turn.
"""

from typing import Any, NamedTuple

import torch

from . import _convert, _native, _sources
from ._native import Selection, View

#: A run of selecting steps and casts, or another step's name and arguments.
_Stage = Selection | tuple[str, tuple[Any, ...]]


class Leaf:
    """A tensor, as it was when it was viewed."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.layout = tensor, _layout(tensor)


def _layout(tensor: Any) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride()


class Join:
    def __init__(self, name: str, axis: int | None, parts: tuple[Any, ...]) -> None:
        self.name, self.axis = name, axis
        self.parts = [
            Leaf(part) if isinstance(part, torch.Tensor) else _convert.as_view(part)
            for part in parts
        ]


class _Input(NamedTuple):
    number: int
    device: Any


class _Part(NamedTuple):
    shape: tuple[int, ...]
    #: It is None for a part whose type PyTorch need not know.
    dtype: Any
    #: There is none for a part that gets no gradient.
    path: "_Path | None"


class _Split(NamedTuple):
    name: str
    axis: int | None
    parts: list[_Part]


class _Path(NamedTuple):
    """The way back from a view to the inputs. It holds none of them, so it keeps none alive."""

    start: _Input | _Split
    stages: list[_Stage]


def _trace(source: Leaf | View, inputs: list[Any]) -> _Path | None:
    """Appends the tensors that a source is made of."""
    tape = (source, []) if isinstance(source, Leaf) else source._tape()
    if tape is None:
        assert isinstance(source, View)
        source._check()
        return None
    origin, stages = tape
    if isinstance(origin, Join):
        parts = [_part(part, inputs) for part in origin.parts]
        return _Path(_Split(origin.name, origin.axis, parts), stages)
    if not origin.tensor.requires_grad:
        return None
    if _layout(origin.tensor) != origin.layout:
        raise BufferError("the tensor was given another shape or storage after its view was made")
    inputs.append(origin.tensor)
    return _Path(_Input(len(inputs) - 1, origin.tensor.device), stages)


def _part(part: Leaf | View, inputs: list[Any]) -> _Part:
    path = _trace(part, inputs)
    if isinstance(part, Leaf):
        return _Part(part.layout[1], part.tensor.dtype, path)
    dtype = path and _sources.library_dtype(torch, part.dtype.newbyteorder("="))
    return _Part(part.shape, dtype, path)


def copy(view: View, maker: _sources.Lender | None, is_fortran: bool) -> Any:
    inputs: list[Any] = []
    is_recorded = torch.is_grad_enabled() and isinstance(maker, _sources.TensorMaker)
    path = _trace(view, inputs) if is_recorded else None
    if not inputs:
        return view._copy_by(maker, is_fortran)
    return _Copy.apply(path, lambda: view._copy_by(maker, is_fortran), *inputs)


def _whole(made: Any) -> Any:
    """Autograd forbids changing a function's result in place if that is a view, as for bfloat16."""
    return made.detach() if made._is_view() else made


class _Copy(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, path: _Path, run: Any, *inputs: Any) -> Any:
        ctx.path, ctx.count = path, len(inputs)
        return _whole(run())

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        grads = [None] * ctx.count
        _carry(_plain(grad), ctx.path, grads)
        return None, None, *grads


class _Scatter(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, selection: Selection, values: Any) -> Any:
        ctx.selection = selection
        return _whole(selection.scatter(_native.view(values)))

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        return None, ctx.selection.gather(_native.view(_plain(grad))).copy()


def _plain(grad: Any) -> Any:
    if torch._C._functorch.is_legacy_batchedtensor(grad):
        raise RuntimeError(
            "a view's copy has no batched gradient, which vectorize=True and is_grads_batched=True "
            "need: leave them off, or use restride.torch.rearrange"
        )
    if grad._is_zerotensor():
        return torch.zeros(grad.shape, dtype=grad.dtype, device=grad.device)
    return (grad if grad.layout is torch.strided else grad.to_dense()).resolve_neg()


def _as_tensor(value: Any) -> Any:
    return value.copy() if isinstance(value, View) else value


def _carry(grad: Any, path: _Path, grads: list[Any]) -> None:
    for stage in reversed(path.stages):
        grad = _adjoint(stage, grad)
    grad, start = _as_tensor(grad), path.start
    if isinstance(start, _Input):
        grads[start.number] = grad.to(start.device)
        return
    for own, part in zip(_split(grad, start), start.parts, strict=True):
        if part.path is not None:
            _carry((own if part.dtype.is_complex else own.real).to(part.dtype), part.path, grads)


def _adjoint(stage: _Stage, grad: Any) -> Any:
    """It takes and gives a tensor, or a view that the next stage runs in its own pass."""
    view = _native.view(grad)
    if isinstance(stage, Selection):
        if view._is_tracked and torch.is_grad_enabled():
            return _Scatter.apply(stage, _as_tensor(grad))
        return stage.scatter(view)
    name, arguments = stage
    if name == "affine":
        return view.affine(arguments[0], None, *arguments[2:])
    if name == "conj":
        return view.conj()
    if name == "complex":
        return view.real
    grad = _as_tensor(grad)
    grad = grad.float() if grad.itemsize < 4 else grad
    zeros = torch.zeros_like(grad)
    return torch.complex(*((grad, zeros) if name == "real" else (zeros, grad)))


def _split(grad: Any, join: _Split) -> list[Any]:
    """The gradient of each part, on the memory of the join's."""
    shapes = [part.shape for part in join.parts]
    if join.name == "stack":
        slots = zip(grad.unbind(join.axis), shapes, strict=True)
        return [own if own.shape == shape else own[*map(slice, shape)] for own, shape in slots]
    if join.axis is not None:
        return list(grad.split([shape[join.axis] for shape in shapes], join.axis))
    runs = grad.split([torch.Size(shape).numel() for shape in shapes])
    return [own.reshape(shape) for own, shape in zip(runs, shapes, strict=True)]
