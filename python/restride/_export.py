"""A view as a DLPack capsule, which holds a copy unless its consumer forbids one."""

from typing import Any

import numpy as np

from . import _dtypes, _native

_HOST = (1, 0)


def capsule(
    view: _native.View, stream: Any, max_version: Any, device: Any, copy: bool | None
) -> Any:
    own = view.__dlpack_device__()
    wanted = own if device is None else tuple(map(int, device))
    if copy is False and (wanted, own) != (_HOST, _HOST):
        raise BufferError(
            "a view on a GPU, or on its way to one, cannot be exported without a copy"
        )
    if copy is not False and not view.dtype.isnative and not view.dtype.names:
        view = view.astype(view.dtype.newbyteorder("="))
    if wanted != _HOST:
        if wanted[0] != 2:
            raise BufferError(f"a view cannot be exported to DLPack's device {wanted}")
        made = view.copy(device=wanted[1])
        if getattr(made, "requires_grad", False):
            raise BufferError("the tensor requires grad, which DLPack would lose: use copy()")
        options = {} if max_version is None else {"max_version": max_version}
        return made.__dlpack__(stream=stream, **options)
    try:
        array = np.asarray(view, copy=copy)
    except ValueError as error:
        if copy is not False:
            raise
        raise BufferError(str(error)) from None
    if any(stride < 0 and n > 1 for stride, n in zip(array.strides, array.shape, strict=True)):
        # PyTorch aborts the process on one.
        raise BufferError("a view that runs backward cannot be exported without a copy")
    name = _dtypes.name(view.dtype)
    if name == "bfloat16" or name.startswith("float8"):
        array = array.view(f"u{array.itemsize}")
    exported: Any = array
    exported = exported.__dlpack__(**({} if max_version is None else {"max_version": max_version}))
    _native.relabel(exported, name, copy is not False)
    return exported
