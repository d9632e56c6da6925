#!/usr/bin/env python3
"""Times `restride.torch` beside plain PyTorch. The two take turns, and the best round counts.

glibc gives a large result new pages unless its heap happens to have a gap of that size, and new
pages cost more than the copy. `--pages` takes that chance out, so that both sides get the same.
"""

import argparse
import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import einops
import torch

import restride as rs

Job = Callable[[], Any]
#: A name, PyTorch's job and ours. Without ours, it is PyTorch's under `accelerate`.
Race = tuple[str, Job, Job | None]

#: What `mallopt` is told, by the numbers of M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_MMAP_MAX.
PAGES = {"new": {-3: 1 << 20}, "reused": {-1: 1 << 30, -4: 0}}

PATTERNS = {
    "windows": ("b (h p) (w q) c -> (b h w) (p q) c", (56, 56, 96), {"p": 7, "q": 7}),
    "heads": ("b t (head d) -> b head t d", (392, 768), {"head": 12}),
    "pixel shuffle": ("b (c p q) h w -> b c (h p) (w q)", (96, 56, 56), {"p": 2, "q": 2}),
}


def eager(x: torch.Tensor, pattern: str, **sizes: int) -> torch.Tensor:
    return einops.rearrange(x, pattern, **sizes).contiguous()


def by_view(x: torch.Tensor, pattern: str, **sizes: int) -> torch.Tensor:
    return rs.view(x).rearrange(pattern, **sizes).copy()


def copies(batch: int) -> Iterator[Race]:
    images, weight = torch.rand(batch, 96, 56, 56), torch.rand(batch * 196, 1536)
    yield "channels-last", partial(images.contiguous, memory_format=torch.channels_last), None
    yield "transposed weight", weight.T.contiguous, None
    pattern, shape, sizes = PATTERNS["heads"]
    yield "heads", partial(eager, torch.rand(batch, *shape), pattern, **sizes), None
    yield "columns", weight[:, :1000].contiguous, None
    yield "clone", weight.clone, None


def small_copies() -> Iterator[Race]:
    x = torch.rand(8, 8)
    yield "small/contiguous", x.T.contiguous, None
    yield "small/cast", x.half, None
    yield "small/times a number", lambda: x * 2, None


def there_and_back(rearrange: Callable[..., Any], x: Any, name: str) -> Job:
    pattern, _, sizes = PATTERNS[name]
    grad = torch.rand_like(rearrange(x, pattern, **sizes))
    return lambda: torch.autograd.grad(rearrange(x, pattern, **sizes), x, grad)[0].contiguous()


def models() -> Iterator[Race]:
    import transformers

    for name in "Bert", "Swin", "ConvNext":
        model = transformers.AutoModel.from_config(getattr(transformers, f"{name}Config")()).eval()
        x = torch.randint(99, (8, 128)) if name == "Bert" else torch.rand(8, 3, 224, 224)
        yield f"model/{name}", partial(torch.no_grad()(model), x), None


def races(with_models: bool) -> Iterator[Race]:
    yield from small_copies()
    for batch in 2, 8, 32:
        size = f"{batch * 1.2:.0f} MB"
        yield from ((f"accelerate/{name}, {size}", *jobs) for name, *jobs in copies(batch))
        for name, (_, shape, _) in PATTERNS.items():
            x = torch.rand(batch, *shape, requires_grad=True)
            for way, ours in ("rearrange", rs.torch.rearrange), ("view", by_view):
                jobs = (there_and_back(function, x, name) for function in (eager, ours))
                yield f"{way}/{name}, {size}", *jobs
    if with_models:
        yield from models()


def best_time(job: Job, seconds: float) -> float:
    times = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--models", action="store_true", help="also time whole forward passes")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--pages", choices=PAGES, help="which every large result gets")
    args = parser.parse_args()
    for option, value in PAGES.get(args.pages, {}).items():
        ctypes.CDLL(None).mallopt(option, value)
    print("| job | PyTorch, ms | restride, ms | lead |\n|---|--:|--:|--:|")
    for name, theirs, ours in races(args.models):
        if not re.search(args.pattern, name):
            continue
        before, after = [], []
        for _ in range(args.rounds):
            before.append(best_time(theirs, 0.03))
            with nullcontext() if ours else rs.torch.accelerate():
                after.append(best_time(ours or theirs, 0.03))
        times = f"{min(before) * 1e3:.4f} | {min(after) * 1e3:.4f}"
        print(f"| {name} | {times} | {min(before) / min(after):.2f} |", flush=True)


if __name__ == "__main__":
    main()
