"""Permutations by cuTENSOR 2, from its wheel, the loader's path or `CUTENSOR_LIB`."""

import ctypes
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_double, c_float, c_int32, c_int64, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import torch

from runners import Run, Unsupported

#: For each type: its `cudaDataType_t`, the precision to compute in, and the parts of a factor.
TYPES = {
    torch.float16: (2, "32F", c_float),
    torch.float32: (0, "32F", c_float),
    torch.float64: (1, "64F", c_double),
    torch.complex64: (4, "32F", c_float),
    torch.complex128: (5, "64F", c_double),
}
IDENTITY, DEFAULT_ALGORITHM, NO_JIT, NOT_SUPPORTED = 1, -1, 0, 15
#: Of every tensor that PyTorch allocates, in bytes.
ALIGNMENT = 256


@cache
def library() -> ctypes.CDLL:
    name = "libcutensor.so.2"
    wheels = (Path(root, "cutensor/lib", name) for root in sys.path)
    for path in (os.environ.get("CUTENSOR_LIB", name), *wheels):
        with suppress(OSError):
            return ctypes.CDLL(os.fspath(path))
    raise ImportError(f"no {name}")


def call(name: str, *arguments: Any) -> None:
    if status := getattr(library(), name)(*arguments):
        raise Unsupported if status == NOT_SUPPORTED else RuntimeError(f"{name} gives {status}")


@cache
def handle() -> c_void_p:
    made = c_void_p()
    call("cutensorCreate", byref(made))
    return made


def create(kind: str, *arguments: Any) -> c_void_p:
    made = c_void_p()
    call(f"cutensorCreate{kind}", handle(), byref(made), *arguments)
    return made


def permutation(source: torch.Tensor, axes: Sequence[int], out: torch.Tensor) -> Run:
    if source.dtype not in TYPES:
        raise Unsupported
    code, precision, real = TYPES[source.dtype]
    rank = len(axes)

    def described(tensor: torch.Tensor, modes: Sequence[int]) -> tuple[c_void_p, Any]:
        # Innermost first, as is cuTENSOR's habit.
        extents, strides = ((c_int64 * rank)(*v[::-1]) for v in (tensor.shape, tensor.stride()))
        descriptor = create("TensorDescriptor", rank, extents, strides, code, ALIGNMENT)
        return descriptor, (c_int32 * rank)(*modes[::-1])

    compute = c_void_p.in_dll(library(), f"CUTENSOR_COMPUTE_DESC_{precision}")
    operation = create(
        "Permutation", *described(source, range(rank)), IDENTITY, *described(out, axes), compute
    )
    preference = create("PlanPreference", DEFAULT_ALGORITHM, NO_JIT)
    plan = create("Plan", operation, preference, c_uint64(0))
    arguments = (handle(), plan, (real * 2)(1, 0), *(c_void_p(t.data_ptr()) for t in (source, out)))

    def run() -> torch.Tensor:
        call("cutensorPermute", *arguments, None)
        return out

    return run
