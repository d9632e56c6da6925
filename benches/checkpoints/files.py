#!/usr/bin/env python3
"""Times the conversion of a checkpoint and the reading of many small tensors, beside safetensors.

Each conversion is a process of its own, with the input in the page cache. It is timed from after
its imports until its output is synced. Its memory is the peak of the whole process.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import restride as rs

WIDTH, INNER, WORDS, SHARD = 2048, 5632, 32000, "500MB"


def make(folder: Path, layers: int) -> None:
    shapes = {"model.embed_tokens.weight": (WORDS, WIDTH), "lm_head.weight": (WORDS, WIDTH)}
    one = {f"self_attn.{part}_proj": (WIDTH, WIDTH) for part in "qkvo"} | {
        "mlp.gate_proj": (INNER, WIDTH),
        "mlp.up_proj": (INNER, WIDTH),
        "mlp.down_proj": (WIDTH, INNER),
        "input_layernorm": (WIDTH,),
    }
    for layer in range(layers):
        shapes |= {f"model.layers.{layer}.{name}.weight": shape for name, shape in one.items()}
    noise = np.random.default_rng(0).standard_normal(WORDS * WIDTH + len(shapes), np.float32)
    arrays = {
        name: noise[start : start + np.prod(shape)].reshape(shape)
        for start, (name, shape) in enumerate(shapes.items())
    }
    rs.save(folder, arrays, max_shard_size=SHARD)


def converted(old: Any, join: Callable[..., Any], finish: Callable[..., Any]) -> dict[str, Any]:
    new = {}
    for name in old:
        if "k_proj" in name or "v_proj" in name:
            continue
        fused = [name.replace("q_proj", f"{part}_proj") for part in "qkv"]
        value = join([old[it] for it in fused]) if "q_proj" in name else old[name]
        renamed = name.replace("model.", "transformer.").replace("q_proj", "qkv_proj")
        new[renamed] = finish(value.T if "_proj" in name else value)
    return new


def by_restride(source: Path, target: Path) -> Callable[[], None]:
    import ml_dtypes

    def run() -> None:
        old = rs.open_all(source)
        new = converted(old, rs.View.concatenate, lambda view: view.astype(ml_dtypes.bfloat16))
        rs.save(target, new, max_shard_size=SHARD, memory="128M")

    return run


def by_torch(source: Path, target: Path) -> Callable[[], None]:
    import torch
    from huggingface_hub import save_torch_state_dict
    from safetensors.torch import load_file

    def run() -> None:
        old = {k: v for it in source.glob("*.safetensors") for k, v in load_file(it).items()}
        target.mkdir()
        new = converted(old, torch.cat, lambda tensor: tensor.bfloat16().contiguous())
        save_torch_state_dict(new, target, max_shard_size=SHARD)
        for path in *target.iterdir(), target:
            os.fsync(os.open(path, os.O_RDONLY))

    return run


CONVERTERS = {"restride": by_restride, "torch": by_torch}


def timed(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def convert_here(name: str, folder: Path) -> None:
    seconds = timed(CONVERTERS[name](folder / "in", folder / name))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(seconds, int(peak) >> 10)


def race_conversions(folder: Path, layers: int, rounds: int) -> None:
    make(folder / "in", layers)
    runs: dict[str, list[list[float]]] = {name: [] for name in CONVERTERS}
    for name in [*CONVERTERS] * rounds:
        shutil.rmtree(folder / name, ignore_errors=True)
        os.sync()
        command = [sys.executable, __file__, "--folder", str(folder), "--only", name]
        runs[name].append([*map(float, subprocess.check_output(command).split())])
    ours, theirs = (rs.open_all(folder / name) for name in CONVERTERS)
    assert set(ours) == set(theirs)
    assert all(ours[name].tobytes() == theirs[name].tobytes() for name in ours)
    size = sum(view.nbytes for view in rs.open_all(folder / "in").values())
    for name, own in runs.items():
        seconds, peak = min(seconds for seconds, _ in own), max(peak for _, peak in own)
        print(f"| convert {size / 1e9:.2f} GB | {name} | {seconds:.2f} s | {peak:.0f} |")


def race_small_reads(path: Path, count: int, rounds: int) -> None:
    import safetensors.numpy
    import safetensors.torch

    rs.save(path, {f"experts.{k}.weight": np.full((16, 16), k, "f4") for k in range(count)})
    readers = {
        "restride": lambda: {name: view.copy() for name, view in rs.open_all(path).items()},
        "safetensors.numpy": lambda: safetensors.numpy.load_file(path),
        "safetensors.torch": lambda: safetensors.torch.load_file(path),
    }
    best = dict.fromkeys(readers, np.inf)
    for name in [*readers] * rounds:
        # restride would remember the header of an unchanged file.
        os.utime(path)
        best[name] = min(best[name], timed(readers[name]))
    for name, seconds in best.items():
        print(f"| read {count:,} tensors of 1 KiB | {name} | {seconds * 1e3:.0f} ms | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="where the files go")
    parser.add_argument("--layers", type=int, default=8, help="each has 0.2 GB; 0 skips this job")
    parser.add_argument("--tensors", type=int, default=20_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=CONVERTERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        return convert_here(args.only, args.folder)
    print("| job | by | time | peak MiB |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        if args.layers:
            race_conversions(Path(folder), args.layers, args.rounds)
        race_small_reads(Path(folder, "small.safetensors"), args.tensors, args.rounds + 2)


if __name__ == "__main__":
    main()
