"""Jobs with several sources or with margins, each written as every library's users would at best.

A job is a function of its sizes. It makes the inputs, and returns the right result with the
contenders. A library may have several ways to do it, of which the fastest counts. Each is a
function of the thread count, and gives the function to time, which returns its result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from chains import Array
from runners import Run

#: Its name starts with that of its library: `numpy_by_image`.
Way = Callable[[int], Run]
#: The bytes that the job must read, its result, and the contenders.
Race = tuple[int, Array, list[Way]]

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SCALE, OFFSET = 1 / STD, -MEAN / STD


def use_restride(threads: int) -> Any:
    import restride

    restride.set_threads(threads)
    return restride


def use_torch(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    return torch


def use_opencv(threads: int) -> Any:
    import cv2

    cv2.setNumThreads(threads)
    return cv2


def compiled(function: Callable[..., Any], out: Array, *inputs: Array) -> Run:
    """One fused JAX function that reuses its output buffer."""
    import jax

    run = jax.jit(lambda _, *args: function(jax, *args), donate_argnums=0, keep_unused=True)
    result, *operands = map(jax.numpy.asarray, (out, *inputs))

    def again() -> Any:
        nonlocal result
        result = run(result, *operands).block_until_ready()
        return result

    return again


def normalise(pixels: Any, out: Any, scale: Any = SCALE, offset: Any = OFFSET) -> Any:
    """Channels come first in both arrays, which are NumPy's or PyTorch's."""
    out[...] = pixels
    out *= scale[:, None, None]
    out += offset[:, None, None]
    return out


def blob_of(cv2: Any) -> Callable[[list[Array], Array], Any]:
    how = cv2.dnn.Image2BlobParams()
    how.mean, how.scalefactor = MEAN.tolist(), SCALE.tolist()
    return lambda images, out: cv2.dnn.blobFromImagesWithParams(images, out, how)


def crops(count: int, side: int) -> Race:
    """Each image is padded, cropped at its own place and perhaps flipped."""
    rng, margin = np.random.default_rng(0), side // 8
    batch = rng.integers(0, 256, (count, side, side, 3), np.uint8)
    draws = rng.integers(0, [2 * margin + 1, 2 * margin + 1, 2], (count, 3))
    images, widths = list(batch), ((margin, margin), (margin, margin), (0, 0))
    keys = [(np.s_[y : y + side, x : x + side], flips) for y, x, flips in draws.tolist()]
    out = np.ones((count, 3, side, side), np.float32)

    def each(padded: Any, flip: Callable[[Any], Any]) -> list[Any]:
        pairs = zip(padded, keys, strict=True)
        return [flip(image[key]) if flips else image[key] for image, (key, flips) in pairs]

    def restride(threads: int) -> Run:
        rs = use_restride(threads)

        def run() -> Any:
            parts = each([rs.view(image).pad(widths) for image in images], lambda v: v.flip(1))
            planes = rs.View.stack(parts).transpose(0, 3, 1, 2).astype(np.float32)
            return planes.affine(SCALE, OFFSET, 1).copy(out=out)

        return run

    def cropped() -> list[Array]:
        return each(np.pad(batch, ((0, 0), *widths)), np.fliplr)

    def numpy(threads: int) -> Run:
        return lambda: normalise(np.stack(cropped()).transpose(0, 3, 1, 2), out)

    def numpy_by_image(threads: int) -> Run:
        def run() -> Array:
            for crop, planes in zip(cropped(), out, strict=True):
                normalise(crop.transpose(2, 0, 1), planes)
            return out

        return run

    def torch(threads: int) -> Run:
        t = use_torch(threads)
        source, *rest = map(t.from_numpy, (batch, out, SCALE, OFFSET))

        def run() -> Any:
            padded = t.nn.functional.pad(source, (0, 0, *[margin] * 4))
            return normalise(t.stack(each(padded, t.fliplr)).permute(0, 3, 1, 2), *rest)

        return run

    def xla(threads: int) -> Run:
        def all_of(jax: Any, batch: Any, draws: Any) -> Any:
            def one(image: Any, draw: Any) -> Any:
                padded = jax.numpy.pad(image, widths)
                crop = jax.lax.dynamic_slice(padded, (draw[0], draw[1], 0 * draw[0]), image.shape)
                crop = jax.numpy.where(draw[2], crop[:, ::-1], crop)
                return (crop * SCALE + OFFSET).transpose(2, 0, 1)

            return jax.vmap(one)(batch, draws)

        return compiled(all_of, out, batch, draws.astype(np.int32))

    def opencv(threads: int) -> Run:
        cv2 = use_opencv(threads)
        blob, border = blob_of(cv2), (margin, margin, margin, margin, cv2.BORDER_CONSTANT)

        def run() -> Any:
            padded = (cv2.copyMakeBorder(image, *border) for image in images)
            return blob(each(padded, lambda crop: cv2.flip(crop, 1)), out)

        return run

    return batch.nbytes, numpy(1)().copy(), [restride, numpy, numpy_by_image, torch, xla, opencv]


def letterbox(height: int, width: int) -> Race:
    """A frame is padded to a square, and becomes normalised planes."""
    frame = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    top, grey = (width - height) // 2, 114
    widths = ((top, width - height - top), (0, 0), (0, 0))
    out = np.ones((3, width, width), np.float32)

    def restride(threads: int) -> Run:
        rs = use_restride(threads)

        def run() -> Any:
            planes = rs.view(frame).pad(widths, constant_values=grey).transpose(2, 0, 1)
            return planes.astype(np.float32).affine(SCALE, OFFSET, 0).copy(out=out)

        return run

    def in_place(planes: Any, out: Any, scale: Any, offset: Any) -> Any:
        out[:, :top] = out[:, top + height :] = (grey * scale + offset)[:, None, None]
        normalise(planes, out[:, top : top + height], scale, offset)
        return out

    def numpy(threads: int) -> Run:
        return partial(in_place, frame.transpose(2, 0, 1), out, SCALE, OFFSET)

    def torch(threads: int) -> Run:
        operands = frame.transpose(2, 0, 1), out, SCALE, OFFSET
        return partial(in_place, *map(use_torch(threads).from_numpy, operands))

    def xla(threads: int) -> Run:
        def planes(jax: Any, frame: Any) -> Any:
            padded = jax.numpy.pad(frame, widths, constant_values=grey)
            return (padded * SCALE + OFFSET).transpose(2, 0, 1)

        return compiled(planes, out, frame)

    def opencv(threads: int) -> Run:
        cv2 = use_opencv(threads)
        blob, border = blob_of(cv2), (*widths[0], 0, 0, cv2.BORDER_CONSTANT, None, [grey] * 3)
        return lambda: blob([cv2.copyMakeBorder(frame, *border)], out[None])[0]

    return frame.nbytes, numpy(1)().copy(), [restride, numpy, torch, xla, opencv]


def pad(side: int, mode: str) -> Race:
    a, n = np.random.default_rng(0).random((side, side), np.float32), 16
    expected = np.pad(a, n, mode)
    out = np.ones_like(expected)

    def restride(threads: int) -> Run:
        rs = use_restride(threads)
        return lambda: rs.view(a).pad(n, mode).copy(out=out)

    def in_place(a: Any, out: Any, flip: Callable[[Any], Any]) -> Any:
        out[n:-n, n:-n] = a
        for lines in out[n:-n].T, out:
            lines[:n] = flip(lines[n + 1 : 2 * n + 1]) if mode == "reflect" else 0
            lines[-n:] = flip(lines[-2 * n - 1 : -n - 1]) if mode == "reflect" else 0
        return out

    def numpy(threads: int) -> Run:
        return partial(in_place, a, out, np.flipud)

    def torch(threads: int) -> Run:
        t = use_torch(threads)
        return partial(in_place, t.from_numpy(a), t.from_numpy(out), t.flipud)

    def xla(threads: int) -> Run:
        return compiled(lambda jax, a: jax.numpy.pad(a, n, mode), out, a)

    def opencv(threads: int) -> Run:
        cv2 = use_opencv(threads)
        border = cv2.BORDER_REFLECT_101 if mode == "reflect" else cv2.BORDER_CONSTANT
        return lambda: cv2.copyMakeBorder(a, n, n, n, n, border, out)

    return a.nbytes, expected, [restride, numpy, torch, xla, opencv]


def ragged(library: str, count: int, longest: int) -> Race:
    """Rows of tokens, each an array or a tensor of its own, become one new padded batch."""
    rng = np.random.default_rng(0)
    rows = [rng.integers(1, 50_000, n) for n in rng.integers(longest // 32, longest + 1, count)]

    @cache
    def parts(threads: int) -> list[Any]:
        return rows if library == "numpy" else list(map(use_torch(threads).tensor, rows))

    def restride(threads: int) -> Run:
        rs, own = use_restride(threads), parts(threads)
        return lambda: rs.View.stack(own, fill=0).copy()

    def torch(threads: int) -> Run:
        pad_sequence = use_torch(threads).nn.utils.rnn.pad_sequence
        return partial(pad_sequence, parts(threads), batch_first=True)

    def numpy(threads: int) -> Run:
        def run() -> Array:
            batch = np.zeros((count, max(map(len, rows))), np.int64)
            for line, row in zip(batch, rows, strict=True):
                line[: len(row)] = row
            return batch

        return run

    peer = numpy if library == "numpy" else torch
    return sum(row.nbytes for row in rows), numpy(1)(), [restride, peer]


def windows(count: int, samples: int) -> Race:
    """The 64 samples of 32 channels around each of many events, with zeros beyond the ends."""
    rng, size, widths = np.random.default_rng(0), 64, ((32, 31), (0, 0))
    recording = rng.integers(-999, 999, (samples, 32), np.int16)
    events, out = rng.integers(0, samples, count), np.ones((count, size, 32), np.int16)

    def restride(threads: int) -> Run:
        rs = use_restride(threads)
        return lambda: (
            rs.view(recording).pad(widths).windows(size, 0)[events].swapaxes(1, 2).copy(out=out)
        )

    def numpy(threads: int) -> Run:
        return lambda: np.pad(recording, widths).take(
            events[:, None] + np.arange(size), 0, out, "wrap"
        )

    def numpy_by_window(threads: int) -> Run:
        return lambda: sliding_window_view(np.pad(recording, widths), (size, 32))[events, 0]

    def torch(threads: int) -> Run:
        t = use_torch(threads)
        source, index, target = map(t.from_numpy, (recording, events, out))

        def run() -> Any:
            padded = t.nn.functional.pad(source, (0, 0, *widths[0])).flatten()
            t.index_select(padded.unfold(0, size * 32, 32), 0, index, out=target.flatten(1))
            return target

        return run

    def xla(threads: int) -> Run:
        def gather(jax: Any, recording: Any, events: Any) -> Any:
            padded = jax.numpy.pad(recording, widths)
            return jax.vmap(lambda at: jax.lax.dynamic_slice_in_dim(padded, at, size))(events)

        return compiled(gather, out, recording, events.astype(np.int32))

    return out.nbytes, numpy(1)().copy(), [restride, numpy, numpy_by_window, torch, xla]


def small_parts(function: str, library: str, count: int) -> Race:
    """Arrays or tensors of 200 bytes, each with memory of its own, beside their own library."""
    rows = np.random.default_rng(0).random((count, 50), np.float32)

    @cache
    def parts(threads: int) -> list[Any]:
        return list(map(np.array if library == "numpy" else use_torch(threads).tensor, rows))

    def restride(threads: int) -> Run:
        return partial(getattr(use_restride(threads), function), parts(threads))

    def numpy(threads: int) -> Run:
        return partial(getattr(np, function), parts(threads))

    def numpy_by_constructor(threads: int) -> Run:
        run = partial(np.array, parts(threads))
        return run if function == "stack" else lambda: run().reshape(-1)

    def torch(threads: int) -> Run:
        return partial(getattr(use_torch(threads), function), parts(threads))

    peers = [numpy, numpy_by_constructor] if library == "numpy" else [torch]
    return rows.nbytes, getattr(np, function)(rows), [restride, *peers]


@dataclass(frozen=True)
class Job:
    name: str
    make: Callable[[], Race]
    group: str = "join"


JOBS = [
    Job("crops-224", partial(crops, 256, 224)),
    Job("crops-32", partial(crops, 256, 32)),
    Job("letterbox", partial(letterbox, 1080, 1920)),
    Job("pad-constant", partial(pad, 4096, "constant")),
    Job("pad-reflect", partial(pad, 4096, "reflect")),
    Job("ragged-numpy", partial(ragged, "numpy", 4096, 512)),
    Job("ragged-torch", partial(ragged, "torch", 4096, 512)),
    Job("windows", partial(windows, 100_000, 1_000_000)),
    *(
        Job(
            f"{function}-{library}-{count}", partial(small_parts, function, library, count), "parts"
        )
        for function in ("stack", "concatenate")
        for library in ("numpy", "torch")
        for count in (64, 4096, 1_000_000)
    ),
]
