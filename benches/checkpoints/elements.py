#!/usr/bin/env python3
"""Times low-precision work in memory, beside eager PyTorch, `torch.compile`, NumPy, XLA and OpenCV.

Every contender returns a new array with the same bits. They take turns, and the best round counts.
"""

import argparse
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import restride as rs

Contenders = dict[str, Callable[[], Any]]
BLOCK = 128


def in_torch(function: Callable[..., torch.Tensor], *tensors: torch.Tensor) -> Contenders:
    compiled = torch.compile(function, dynamic=False)
    return {"torch": lambda: function(*tensors), "compiled": lambda: compiled(*tensors)}


def dequantise(rows: int, columns: int) -> Contenders:
    weights = torch.randn(rows, columns).to(torch.float8_e4m3fn)
    scales = torch.rand(rows // BLOCK, columns // BLOCK)

    def ours() -> Any:
        every = rs.view(scales).repeat(BLOCK, 0).repeat(BLOCK, 1)
        return rs.view(weights).astype("float32").affine(every).astype("bfloat16").T.copy()

    def theirs(weights: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
        blocks = weights.view(rows // BLOCK, BLOCK, -1, BLOCK).float()
        return blocks.mul_(scales[:, None, :, None]).bfloat16().view(rows, columns).T.contiguous()

    return {"restride": ours, **in_torch(theirs, weights, scales)}


def repack(rows: int, columns: int) -> Contenders:
    packed = torch.randint(256, (rows, columns // 2), dtype=torch.uint8)

    def theirs(packed: torch.Tensor) -> torch.Tensor:
        turned = torch.stack([packed & 15, packed >> 4], -1).view(rows, columns).T
        return (turned[:, 0::2] | turned[:, 1::2] << 4).contiguous()

    ours = lambda: rs.view(packed).unpack(4).T.pack(4).copy()  # noqa: E731
    return {"restride": ours, **in_torch(theirs, packed)}


def to_bytes(rows: int, columns: int) -> Contenders:
    import cv2
    import jax

    cv2.setNumThreads(rs.get_threads())
    tensor = torch.rand(3, rows, columns) * 1.2 - 0.1
    array, on_xla = tensor.numpy(), jax.numpy.asarray(tensor.numpy())

    def ours() -> Any:
        return (
            rs.view(array).affine(255).round().clip(0, 255).astype("u1").transpose(1, 2, 0).copy()
        )

    def theirs(tensor: torch.Tensor) -> torch.Tensor:
        return (tensor * 255).round_().clamp_(0, 255).byte().permute(1, 2, 0).contiguous()

    def eager(a: Any) -> Any:
        return (a * 255).round().clip(0, 255).astype("u1").transpose(1, 2, 0).copy()

    def opencv() -> Any:
        return cv2.merge([cv2.multiply(plane, 255.0, dtype=cv2.CV_8U) for plane in array])

    jitted = jax.jit(eager)
    others = {"numpy": lambda: eager(array), "xla": lambda: jitted(on_xla).block_until_ready()}
    return {"restride": ours, **in_torch(theirs, tensor), **others, "opencv": opencv}


JOBS = {
    "fp8": (dequantise, [(7168, 2048), (4096, 11008)]),
    "int4": (repack, [(4096, 4096), (4096, 11008)]),
    "bytes": (to_bytes, [(1080, 1920), (2160, 3840)]),
}


def bits(result: Any) -> np.ndarray:
    is_tensor = isinstance(result, torch.Tensor)
    return result.view(torch.uint8).numpy() if is_tensor else np.asarray(result)


def race(contenders: Contenders, rounds: int) -> Iterator[str]:
    expected, best = bits(contenders["torch"]()), dict.fromkeys(contenders, np.inf)
    for name, run in contenders.items():
        if wrong := np.count_nonzero(bits(run()) != expected):
            print(f"{name} differs in {wrong} bytes", file=sys.stderr)
    # The compiler's processes take a while to settle.
    time.sleep(3)
    for _ in range(rounds):
        for name, run in contenders.items():
            # The threads of the one before may still spin.
            time.sleep(0.02)
            for _ in range(2):
                start = time.perf_counter()
                run()
                best[name] = min(best[name], time.perf_counter() - start)
    ours = best.pop("restride")
    yield f"{ours * 1e3:.3g}"
    yield ", ".join(f"{name} {seconds * 1e3:.3g}" for name, seconds in best.items())
    yield f"{min(best.values()) / ours:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--threads", type=int, default=rs.get_threads())
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    rs.set_threads(args.threads)
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    print("| job | shape | restride, ms | peers, ms | lead |\n|---|---|--:|---|--:|")
    for name, (job, shapes) in JOBS.items():
        for shape in shapes if re.search(args.pattern, name) else []:
            print(
                "|",
                " | ".join([name, str(shape), *race(job(*shape), args.rounds)]),
                "|",
                flush=True,
            )


if __name__ == "__main__":
    main()
