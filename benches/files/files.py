#!/usr/bin/env python3
"""Times `restride convert` on large files, beside a plain read and write and `numpy.memmap`.

Every contender is a process that ends with its output synced. restride runs under a `ulimit -v` of
its budget and 64 MiB. `plain` is `dd conv=fsync`, at the better of two block sizes. `growth` is
the time per byte, over that at the smallest size. The first outputs are checked in full.
This script stays clear of NumPy, since a child's peak memory starts from its parent's.
"""

import argparse
import json
import math
import os
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ARRAYS = [sys.executable, str(HERE / "arrays.py")]
MIB = 1 << 20
#: What the command may take above its budget.
ALLOWANCE = 64 * MIB
#: The plain copy is the faster of `dd` with each of these.
BLOCKS = ["1M", "16M"]


@dataclass
class Case:
    dtype: str
    #: The shape for a number of elements.
    shape: Callable[[int], list[int]]
    axes: str
    suffix: str = ".npy"


CASES = {
    "square": Case("<u4", lambda size: [math.isqrt(size)] * 2, "1,0"),
    "odd square": Case("<u4", lambda size: [math.isqrt(size) + 3, math.isqrt(size) - 3], "1,0"),
    "time by 384 channels": Case("<u2", lambda size: [size // 384, 384], "1,0"),
    "384 channels by time": Case("<u2", lambda size: [384, size // 384], "1,0"),
    "cube": Case("<u4", lambda size: [round(math.cbrt(size))] * 3, "2,1,0"),
    "big-endian scan": Case(">i2", lambda size: [round(size**0.25)] * 4, "2,3,0,1"),
    "one tensor": Case("<u2", lambda size: [size // 4096, 4096], "1,0", ".safetensors"),
}


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    #: Shows whether the cache was as warm or as cold as it was meant to be.
    bytes_from_device: int
    finished: bool


@dataclass
class Row:
    case: str
    shape: list[int]
    bytes: int
    cache: str
    runs: dict[str, list[Run]]

    def best(self, name: str) -> Run:
        return min(self.runs[name], key=lambda run: run.seconds)


def size(text: str) -> int:
    return int(float(text[:-1]) * 1024 ** "_KMGT".index(text[-1].upper()))


def set_cache(path: Path, cache: str) -> None:
    """Leaves nothing to write back, and all of the file in the page cache or none of it."""
    os.sync()
    with path.open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        buffer = bytearray(MIB)
        while cache == "warm" and file.readinto(buffer):
            pass


def measure(command: list[str], address_space: int | None, timeout: float) -> Run:
    def limit() -> None:
        if address_space:
            resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space))

    start = time.perf_counter()
    process = subprocess.Popen(command, preexec_fn=limit)
    timer = threading.Timer(timeout, process.kill)
    timer.start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    timer.cancel()
    timer.join()
    if process.returncode and seconds < timeout:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Run(seconds, usage.ru_maxrss << 10, usage.ru_inblock * 512, process.returncode == 0)


def race(name: str, total: int, folder: Path, args: argparse.Namespace) -> Iterator[Row]:
    case = CASES[name]
    width, axes = int(case.dtype[2:]), case.axes
    shape = case.shape(total // width)
    source, out = folder / "in.npy", folder / f"out{case.suffix}"
    paths = [str(source), str(out)]
    subprocess.run([*ARRAYS, "make", source, case.dtype, *map(str, shape)], check=True)

    convert = [args.command, "convert", *paths, "--transpose", axes, "--memory", args.memory]
    dd = ["dd", f"if={source}", f"of={out}", "conv=fsync", "status=none"]
    turn = [*(("plain", [*dd, f"bs={block}"]) for block in BLOCKS), ("restride", convert)]
    alone = args.no_memmap or case.suffix != ".npy"
    rival = [] if alone else [("memmap", [*ARRAYS, "memmap", *paths, axes])]
    limits = {} if args.no_ulimit else {"restride": size(args.memory) + ALLOWANCE}
    for cache in ("warm", "cold"):
        row = Row(name, shape, math.prod(shape) * width, cache, {})
        for contender, command in turn * args.rounds + rival:
            set_cache(source, cache)
            run = measure(command, limits.get(contender), args.timeout)
            if contender != "plain" and contender not in row.runs and run.finished:
                subprocess.run([*ARRAYS, "check", *paths, axes], check=True)
            row.runs.setdefault(contender, []).append(run)
            out.unlink(missing_ok=True)
        yield row


def seconds(run: Run) -> str:
    return f"{'' if run.finished else 'over '}{run.seconds:.2f} s"


def cells(row: Row, smallest: Row) -> dict[str, str]:
    ours, plain = row.best("restride"), row.best("plain")
    growth = ours.seconds / row.bytes / (smallest.best("restride").seconds / smallest.bytes)
    peak = max(run.peak_bytes for run in row.runs["restride"])
    found = {
        "case": row.case,
        "MiB": f"{row.bytes / MIB:.0f}",
        "cache": row.cache,
        "from device": f"{ours.bytes_from_device / row.bytes:.0%}",
        "plain": seconds(plain),
        "restride": seconds(ours),
        "over plain": f"{ours.seconds / plain.seconds:.2f}",
        "growth": f"{growth:.2f}",
        "peak MiB": f"{peak / MIB:.0f}",
    }
    if "memmap" in row.runs:
        rival = row.best("memmap")
        found |= {"memmap": seconds(rival), "its peak MiB": f"{rival.peak_bytes / MIB:.0f}"}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex that selects cases")
    parser.add_argument("--command", default=str(HERE.parents[1] / "target/release/restride"))
    parser.add_argument("--sizes", default="400M,4G", help="the smallest first")
    parser.add_argument("--memory", default="256M")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=300, help="for one run, in seconds")
    parser.add_argument("--dir", default=".", help="on the device to measure, with twice the size")
    parser.add_argument("--no-memmap", action="store_true")
    parser.add_argument("--no-ulimit", action="store_true", help="for the wheel's command")
    parser.add_argument("--json", type=Path, help="a file for every run's figures")
    args = parser.parse_args()

    rows: list[Row] = []
    jobs = [(case, size(text)) for case in CASES for text in args.sizes.split(",")]
    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        for case, total in (job for job in jobs if re.search(args.pattern, job[0])):
            for row in race(case, total, Path(folder), args):
                rows.append(row)
                line = cells(row, next(r for r in rows if (r.case, r.cache) == (case, row.cache)))
                if len(rows) == 1:
                    print("|", " | ".join(line), "|\n" + "|---" * len(line) + "|")
                print("|", " | ".join(line.values()), "|", flush=True)
                if args.json:
                    args.json.write_text(json.dumps([asdict(row) for row in rows], indent=1))


if __name__ == "__main__":
    main()
