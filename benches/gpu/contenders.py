"""Each library's way to do a case on the device, as a function that returns the result.

All of them get their index arrays and factors on the device, and peers get the table of a digit
reversal for free. PyTorch and CuPy return new arrays from their pools, which saves them a pass
wherever their last step copies anyway.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import cutensor_api
import restride as rs
from chains import Array, Case, Step, as_takes, evaluate
from runners import Run, Unsupported, require_plain, split_affine
from scoreboard import operands

Convert = Callable[[torch.Tensor], Any]


class Job:
    """A case with its arrays on the device."""

    def __init__(self, case: Case, device: str) -> None:
        self.case, self.device = case, device
        source, out, expected = operands(case)
        require_plain(source, out)
        self.original = self.upload(source)
        self.source = self.original.clone()
        #: The output, or the values to assign.
        self.out = self.upload(out)
        self.expected = self.upload(expected)
        self.bytes = (out.size * source.itemsize + out.nbytes) // 2
        self.is_permutation = case.task == "copy" and all(
            name in ("transpose", "reshape") for name, _ in case.steps()
        )

    def upload(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(np.array(array, order="C")).to(self.device)

    def with_arrays(self, steps: Sequence[Step], convert: Convert = torch.as_tensor) -> list[Step]:
        """The steps with their arrays on the device, and passed through `convert`."""

        def place(value: Any) -> Any:
            return convert(self.upload(value)) if isinstance(value, np.ndarray) else value

        return [(name, tuple(map(place, args))) for name, args in steps]

    def peer_steps(self, convert: Convert = torch.as_tensor) -> list[Step]:
        steps, factors = split_affine(as_takes(self.case.steps()), self.out.ndim)
        steps += zip(("__mul__", "__add__"), ((factor,) for factor in factors), strict=False)
        return self.with_arrays(steps, convert)

    def reset(self) -> None:
        """Clears what the last contender left, so that the next cannot pass on its work."""
        self.source.copy_(self.original)
        if self.case.task != "assign":
            self.out.view(torch.uint8).fill_(0xA5)

    def assignment(
        self, follow: Callable[[list[Step]], Any], steps: list[Step], values: Any
    ) -> Run:
        """Assigns through the last step, after `follow` has applied the others."""
        *head, (_, (key,)) = steps

        def run() -> torch.Tensor:
            follow(head)[key] = values
            return self.source

        return run


def restride_view(job: Job, steps: Sequence[Step]) -> Any:
    view = rs.view(job.source)
    for name, args in steps:
        view = getattr(view, name)(*args)
    return view


def restride(job: Job) -> Run:
    """Building the view, checking its indices and planning are inside the timing."""
    steps = job.with_arrays(job.case.steps())
    if job.case.task == "assign":
        return job.assignment(lambda head: restride_view(job, head), steps, job.out)
    out = job.out if job.case.task == "copy" else None
    return lambda: restride_view(job, steps).copy(out=out)


def reused(job: Job) -> Run:
    """restride again, with a view that is built beforehand."""
    if job.case.task != "copy":
        raise Unsupported
    view = restride_view(job, job.with_arrays(job.case.steps()))
    return lambda: view.copy(out=job.out)


def torch_steps(tensor: torch.Tensor, steps: Sequence[Step]) -> torch.Tensor:
    for name, args in steps:
        if name == "take":
            tensor = tensor.index_select(args[1], args[0])
        elif name == "astype":
            tensor = tensor.to(getattr(torch, args[0]), memory_format=torch.contiguous_format)
        elif name == "__getitem__":
            tensor = tensor[args[0]]
        else:
            tensor = getattr(tensor, "permute" if name == "transpose" else name)(*args)
    return tensor


def torch_function(job: Job) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    steps, assigns = job.peer_steps(), job.case.task == "assign"

    def function(source: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        if not assigns:
            return torch_steps(source, steps).contiguous().resolve_conj()
        torch_steps(source, steps[:-1])[steps[-1][1][0]] = values
        return source

    return function


def eager(job: Job) -> Run:
    function = torch_function(job)
    return lambda: function(job.source, job.out)


def compiled(job: Job) -> Run:
    """Specialised for the case's shape, and compiled outside the timing."""
    # After a few versions of one function, PyTorch would fall back to running it eagerly.
    torch.compiler.reset()
    function = torch.compile(torch_function(job), dynamic=False)
    # The compiler leaves a conjugation lazy.
    return lambda: function(job.source, job.out).resolve_conj()


def cupy(job: Job) -> Run:
    import cupy as cp

    source, values = cp.from_dlpack(job.source), cp.from_dlpack(job.out)
    steps = job.peer_steps(cp.from_dlpack)
    steps = [(name, (*args, "C") if name == "astype" else args) for name, args in steps]
    if job.case.task == "assign":
        return job.assignment(lambda head: evaluate(cp, source, head), steps, values)
    return lambda: cp.ascontiguousarray(evaluate(cp, source, steps))


def cutensor(job: Job) -> Run:
    """Planning is outside the timing."""
    if not job.is_permutation:
        raise Unsupported
    *head, (last, axes) = job.case.steps()
    if last != "transpose":
        raise Unsupported
    return cutensor_api.permutation(torch_steps(job.source, head), axes, job.out)


def device_copies(job: Job) -> dict[str, Run]:
    """The driver's copy of as many bytes, and an element-wise kernel. The faster is the limit."""
    source = torch.rand(max(1, job.bytes // 4), device=job.device)
    out = torch.empty_like(source)
    return {"memcpy": lambda: out.copy_(source), "kernel": lambda: torch.neg(source, out=out)}


OURS = {runner.__name__: runner for runner in (restride, reused)}
PEERS = {runner.__name__: runner for runner in (eager, compiled, cupy, cutensor)}
