"""What PyTorch knows of a tensor beyond its memory: gradients, transforms and traces.

Only a gradient follows a read of ours, and only through `_autograd`. In all other cases a tensor
that takes part in one of these is refused.
"""

import importlib
import sys
from functools import cache
from pathlib import Path
from typing import Any


def traced() -> BufferError:
    return BufferError(
        "cannot use an array while it is being traced, since the trace would not record what "
        "restride does: call restride outside the traced function"
    )


def check_state(tensor: Any) -> None:
    """Refuses what may come about at any time, and so is checked at each use of a view."""
    check_modes(tensor)
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise BufferError(
            "the tensor requires grad, which this would lose: only copy() without `out` has a "
            "gradient, and only if the tensor required it when its view was made. Use "
            "tensor.detach() or torch.no_grad()"
        )


def check_modes(tensor: Any) -> None:
    """The part of `check_state` that applies to making a view too."""
    torch = sys.modules["torch"]
    # The public forms of these questions would take as long as a small copy.
    core = torch._C
    has_modes = core._len_torch_dispatch_stack() or core._len_torch_function_stack()
    if core._is_tracing() or (has_modes and _has_tracing_mode(core)):
        raise traced()
    forward = torch.autograd.forward_ad
    if forward._current_level >= 0 and forward.unpack_dual(tensor).tangent is not None:
        raise BufferError("cannot view a tensor with a forward-mode tangent: use tensor.detach()")


def shortcut() -> tuple[Any, ...] | None:
    """What the extension needs to take in ordinary tensors by itself, if PyTorch has it.

    While none of the three functions gives a true value and `_current_level` is negative,
    `check_state` can refuse a tensor only because it requires grad.
    """
    torch = sys.modules["torch"]
    core, capsule = torch._C, getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    questions = [core._is_tracing, core._len_torch_dispatch_stack, core._len_torch_function_stack]
    return (
        None if capsule is None else (torch.Tensor, capsule, questions, torch.autograd.forward_ad)
    )


def _has_tracing_mode(core: Any) -> bool:
    """Whether a mode of `make_fx` or `export` is on. Others, as one that counts, do no harm."""
    keys = core._TorchDispatchModeKey
    return core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch) or any(
        core._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE, keys.FUNCTIONAL)
    )


def check_kind(tensor: Any) -> None:
    """Refuses a tensor whose values are not those that its strides reach in its storage."""
    torch = sys.modules["torch"]
    if not (tensor.is_cpu or tensor.is_cuda):
        raise BufferError(f"cannot view a tensor on {tensor.device}, only on the CPU or CUDA")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BufferError(
            f"cannot view a {type(tensor).__name__}, whose values are not in memory of its own: "
            "pass a plain tensor"
        )
    if tensor.is_nested:
        raise BufferError("cannot view a nested tensor: view the parts that its unbind() gives")
    if tensor.layout is not torch.strided:
        raise BufferError("cannot view a tensor that is not strided: use tensor.to_dense()")
    if tensor.is_quantized:
        raise BufferError("cannot view a quantized tensor: use tensor.dequantize() or int_repr()")
    if tensor.is_neg() and not (tensor.is_floating_point() and tensor.itemsize > 1):
        raise BufferError(
            f"cannot view a lazily negated tensor of {tensor.dtype}: use tensor.resolve_neg()"
        )


def storage_of(tensor: Any) -> Any:
    """The storage of a strided tensor, if that is real memory which holds all its elements."""
    try:
        storage = tensor.untyped_storage()
        address = storage.data_ptr()
    except RuntimeError as error:
        raise _no_memory() from error
    if not (count := tensor.numel()):
        return storage
    if not tensor.is_contiguous():
        count = 1
        for length, step in zip(tensor.shape, tensor.stride(), strict=True):
            count += (length - 1) * step
    if (tensor.storage_offset() + count) * tensor.itemsize > storage.nbytes():
        raise BufferError("the tensor reaches past the end of its storage, which was freed or cut")
    if not address:
        raise _no_memory()
    return storage


def is_private(storage: Any) -> bool:
    """Whether a storage is known to be no mapping of a file. Borrowed memory cannot be resized."""
    return bool(storage.resizable() and not storage.is_shared())


def describe(tensor: Any) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


def _no_memory() -> BufferError:
    return BufferError(
        "cannot view a tensor that has no memory of its own, as under torch.vmap and torch.func: "
        "call restride outside the transformed function"
    )


@cache
def keep_from_compiler() -> None:
    """Has `torch.compile` run the modules that the extension calls as they are written."""
    rules = importlib.import_module("torch._dynamo.trace_rules")
    for source in Path(__file__).parent.glob("_[a-z]*.py"):
        rules.add(f"restride.{source.stem}")


def note_write(tensor: Any) -> None:
    """Makes a backward pass fail if it needs the values that were there, as PyTorch's writes do."""
    # This passes over an inference tensor, which is never saved for a backward pass.
    sys.modules["torch"].autograd.graph.increment_version(tensor)
