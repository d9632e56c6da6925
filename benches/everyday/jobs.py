"""The kinds of everyday job. Each draws its arrays, and gives the way that each library does it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

import restride as rs
from draw import DTYPES, REALS, Array, Draw

Run = Callable[[], Any]
V, T = rs.view, torch.from_numpy


@dataclass
class Job:
    restride: Run
    numpy: Run
    #: It may raise, where PyTorch lacks a type or a step.
    torch: Run | None = None
    #: The array that the job writes to, if it returns nothing.
    target: Array | None = None
    #: Whether the libraries may add floats in orders of their own.
    rounds: bool = False


KINDS: dict[str, Callable[[Draw], Job]] = {}


def kind(make: Callable[[Draw], Job]) -> Callable[[Draw], Job]:
    KINDS[make.__name__] = make
    return make


def packed(t: torch.Tensor) -> torch.Tensor:
    return t.clone(memory_format=torch.contiguous_format)


def torch_type(dtype: str) -> torch.dtype:
    return T(np.empty(0, dtype)).dtype


def on_axis(axis: int, item: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, item)


@kind
def permute(d: Draw) -> Job:
    a = d.array((2, 2, 3, 4))
    axes, t = d.axes(a), T(a)
    return Job(
        lambda: V(a).transpose(axes).copy(),
        lambda: a.transpose(axes).copy(),
        lambda: packed(t.permute(axes)),
    )


@kind
def crop(d: Draw) -> Job:
    a = d.array()
    key, t = d.slices(a), T(a)
    return Job(lambda: V(a)[key].copy(), lambda: a[key].copy(), lambda: packed(t[key]))


@kind
def reshape(d: Draw) -> Job:
    a = d.array((2, 3))
    key, axes, t = d.slices(a), d.axes(a), T(a)
    shape = a[key].transpose(axes).shape[::-1]
    return Job(
        lambda: V(a)[key].transpose(axes).reshape(shape).swapaxes(0, 1).copy(),
        lambda: a[key].transpose(axes).reshape(shape).swapaxes(0, 1).copy(),
        lambda: packed(t[key].permute(axes).reshape(shape).swapaxes(0, 1)),
    )


@kind
def cast(d: Draw) -> Job:
    a = d.array(dtypes=REALS)
    to, t = d.choice(*DTYPES), T(a)
    axes = d.axes(a) if d.random.random() < 0.3 else tuple(range(a.ndim))
    target, layout = torch_type(to), torch.contiguous_format
    return Job(
        lambda: V(a).transpose(axes).astype(to).copy(),
        lambda: a.transpose(axes).astype(to, order="C"),
        lambda: t.permute(axes).to(target, copy=True, memory_format=layout),
    )


@kind
def roll(d: Draw) -> Job:
    a = d.array()
    axis, t = d.axis(a), T(a)
    shift = d.note(d.random.randrange(1, a.shape[axis]))
    return Job(
        lambda: V(a).roll(shift, axis).copy(),
        lambda: np.roll(a, shift, axis),
        lambda: t.roll(shift, axis),
    )


@kind
def repeat(d: Draw) -> Job:
    a = d.array()
    axis, times, t = d.axis(a), d.choice(2, 3, 4), T(a)
    return Job(
        lambda: V(a).repeat(times, axis).copy(),
        lambda: a.repeat(times, axis),
        lambda: t.repeat_interleave(times, axis),
    )


@kind
def tile(d: Draw) -> Job:
    a = d.array()
    axis, t = d.axis(a), T(a)
    times = tuple(3 if own == axis else 1 for own in range(a.ndim))
    return Job(lambda: V(a).tile(times).copy(), lambda: np.tile(a, times), lambda: t.tile(times))


@kind
def pad(d: Draw) -> Job:
    a = d.array((1, 2, 2, 3))
    mode: Any = d.choice("constant", "constant", "edge", "reflect", "wrap")
    widths = d.note([(d.random.randint(0, min(8, length - 1)),) * 2 for length in a.shape])
    flat, t = [width for pair in reversed(widths) for width in pair], T(a)
    theirs = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return Job(
        lambda: V(a).pad(widths, mode).copy(),
        lambda: np.pad(a, widths, mode),
        lambda: torch.nn.functional.pad(t[None], flat, theirs)[0],
    )


@kind
def windows(d: Draw) -> Job:
    a = d.array((1, 2))
    axis, t = d.axis(a), T(a)
    size = min(a.shape[axis], d.choice(3, 16, 400))
    step = max(1, size // 2)
    key = on_axis(axis, slice(None, None, step))
    return Job(
        lambda: V(a).windows(size, axis, step=step).copy(),
        lambda: sliding_window_view(a, size, axis)[key].copy(),
        lambda: packed(t.unfold(axis, size, step)),
    )


@kind
def join(d: Draw) -> Job:
    count, name = d.choice(2, 3, 16, 64), d.choice("stack", "concatenate")
    d.bytes //= count
    a = d.array((1, 2, 3))
    axis, parts = d.axis(a), [a.copy() for _ in range(count)]
    tensors = [T(part) for part in parts]
    ours, numpy, theirs = (getattr(library, name) for library in (rs, np, torch))
    return Job(lambda: ours(parts, axis), lambda: numpy(parts, axis), lambda: theirs(tensors, axis))


@kind
def take(d: Draw) -> Job:
    a = d.array()
    axis = d.axis(a)
    picks = d.picks(a.shape[axis])
    t, index = T(a), T(picks)
    return Job(
        lambda: V(a).take(picks, axis).copy(),
        lambda: a.take(picks, axis),
        lambda: t.index_select(axis, index),
    )


@kind
def points(d: Draw) -> Job:
    a = d.array((2, 3))
    count = d.note(max(2, int(a.shape[0] * a.shape[1] * d.spread(0.02, 0.5))))
    key = tuple(d.generator.integers(0, length, count) for length in a.shape[:2])
    t, index = T(a), tuple(map(T, key))
    return Job(lambda: V(a)[key].copy(), lambda: a[key], lambda: t[index])


@kind
def take_along_axis(d: Draw) -> Job:
    d.bytes //= 4
    a = d.array((2, 3))
    axis = d.axis(a)
    along = d.generator.integers(0, a.shape[axis], a.shape)
    t, index = T(a), T(along)
    return Job(
        lambda: V(a).take_along_axis(along, axis).copy(),
        lambda: np.take_along_axis(a, along, axis),
        lambda: t.gather(axis, index),
    )


@kind
def mask(d: Draw) -> Job:
    a = d.array()
    key = d.mask(a.shape[: d.choice(1, a.ndim)])
    t, index = T(a), T(key)
    return Job(lambda: V(a)[key].copy(), lambda: a[key], lambda: t[index])


def assignment(a: Array, key: Any, value: Any) -> Job:
    t, index, theirs = T(a), *(T(x) if isinstance(x, np.ndarray) else x for x in (key, value))
    return Job(
        lambda: V(a).__setitem__(key, value),
        lambda: a.__setitem__(key, value),
        lambda: t.__setitem__(index, theirs),
        target=a,
    )


def values_for(d: Draw, selected: Array) -> Any:
    return 1 if d.choice("scalar", "array", "array") == "scalar" else d.values(*layout(selected))


def layout(a: Array) -> tuple[tuple[int, ...], Any]:
    return a.shape, a.dtype


@kind
def assign_slices(d: Draw) -> Job:
    a = d.array()
    key = d.slices(a)
    return assignment(a, key, values_for(d, a[key]))


@kind
def assign_picks(d: Draw) -> Job:
    a = d.array()
    key = d.generator.permutation(len(a))[: d.note(math.ceil(len(a) * d.spread(0.05, 1)))]
    return assignment(a, key, values_for(d, a[key]))


@kind
def assign_mask(d: Draw) -> Job:
    a = d.array()
    key = d.mask(a.shape[: d.choice(1, a.ndim)])
    return assignment(a, key, values_for(d, a[key]))


@kind
def copyto_where(d: Draw) -> Job:
    a = d.array()
    where, source = d.mask(a.shape), d.values(*layout(a))
    t, index, theirs = T(a), T(where), T(source)
    return Job(
        lambda: rs.copyto(a, source, where=where),
        lambda: np.copyto(a, source, where=where),
        lambda: torch.where(index, theirs, t, out=t),
        target=a,
    )


@kind
def shift(d: Draw) -> Job:
    a = d.array()
    axis = d.axis(a)
    keys = [on_axis(axis, slice(1, None)), on_axis(axis, slice(None, -1))]
    to, source = (a[key] for key in keys[:: d.choice(1, -1)])
    return Job(lambda: rs.copyto(to, source), lambda: np.copyto(to, source), target=a)


@kind
def add_at(d: Draw) -> Job:
    a = d.array(dtypes=("i4", "i8", "f4", "f8"))
    picks = d.picks(len(a))
    values = d.values(*layout(a[picks]))
    t, index, theirs = T(a), T(picks), T(values)
    return Job(
        lambda: V(a)[picks].add(values),
        lambda: np.add.at(a, picks, values),
        lambda: t.index_add_(0, index, theirs),
        target=a,
    )


@kind
def reduce(d: Draw) -> Job:
    name = d.choice("sum", "mean", "min", "max")
    # A sum of float16 overflows.
    a = d.array(dtypes=tuple(dtype for dtype in REALS if dtype != "f2" or name != "sum"))
    key = d.slices(a) if d.random.random() < 0.3 else ()
    axis, t = d.choice(None, *range(a.ndim)), T(a)
    theirs = {"min": "amin", "max": "amax"}.get(name, name)
    return Job(
        lambda: getattr(V(a)[key], name)(axis),
        lambda: getattr(a[key], name)(axis),
        lambda: getattr(t[key], theirs)(() if axis is None else axis),
        rounds=True,
    )


def on_disk(d: Draw, a: Array) -> tuple[rs.View, Array]:
    """The array in a cached file of the working folder, as each library opens it."""
    path = Path("array.npy")
    path.unlink(missing_ok=True)
    np.save(path, a)
    return rs.open(path), np.load(path, "r")


@kind
def file_crop(d: Draw) -> Job:
    a = d.array((2, 3, 4))
    key, (ours, mapped) = d.slices(a), on_disk(d, a)
    axes = d.axes(a) if d.random.random() < 0.5 else tuple(range(a.ndim))
    return Job(
        lambda: ours[key].transpose(axes).copy(),
        lambda: np.array(mapped[key].transpose(axes), order="C"),
    )


@kind
def file_take(d: Draw) -> Job:
    a = d.array()
    axis, (ours, mapped) = d.axis(a), on_disk(d, a)
    picks = d.picks(a.shape[axis])
    return Job(lambda: ours.take(picks, axis).copy(), lambda: mapped.take(picks, axis))
