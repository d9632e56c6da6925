#!/usr/bin/env python3
"""Times `restride convert` on a join of many files, beside the same job from one file.

The array is split by rows, by columns, or as the frames of a stack. The method is that of files.py.
"""

import argparse
import math
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from files import ALLOWANCE, ARRAYS, HERE, MIB, Run, measure, set_cache, size

DTYPE = "<u4"


@dataclass
class Case:
    #: The shape of the whole, for a number of elements and of files.
    shape: Callable[[int, int], list[int]]
    join: str
    axis: int
    axes: str


def square(elements: int, _: int) -> list[int]:
    return [math.isqrt(elements)] * 2


def frames(elements: int, count: int) -> list[int]:
    return [count, *square(elements // count, count)]


CASES = {
    "rows": Case(square, "concatenate", 0, "1,0"),
    "columns": Case(square, "concatenate", 1, "1,0"),
    "frames": Case(frames, "stack", 0, "1,2,0"),
}


def race(name: str, folder: Path, args: argparse.Namespace) -> Iterator[dict[str, str]]:
    case, whole, out = CASES[name], folder / "whole.npy", folder / "out.npy"
    shape = case.shape(args.times * size(args.memory) // int(DTYPE[2:]), args.files)
    parts = [folder / f"part{number}.npy" for number in range(args.files)]
    subprocess.run([*ARRAYS, "make", whole, DTYPE, *map(str, shape)], check=True)
    subprocess.run([*ARRAYS, "split", whole, case.join, str(case.axis), *parts], check=True)

    steps = [str(out), "--transpose", case.axes, "--memory", args.memory]
    contenders = {"one": ([whole], []), "many": (parts, [f"--{case.join}", str(case.axis)])}
    limit = None if args.no_ulimit else size(args.memory) + ALLOWANCE
    for cache in args.caches.split(","):
        runs: dict[str, list[Run]] = {contender: [] for contender in contenders}
        for contender, (inputs, join) in [*contenders.items()] * args.rounds:
            for path in inputs:
                set_cache(path, cache)
            command = [args.command, "convert", *map(str, inputs), *steps, *join]
            runs[contender].append(measure(command, limit, args.timeout))
            if len(runs[contender]) == 1:
                subprocess.run([*ARRAYS, "check", whole, out, case.axes], check=True)
            out.unlink()
        one, many = (min(run.seconds for run in own) for own in runs.values())
        yield {
            "case": name,
            "MiB": f"{whole.stat().st_size / MIB:.0f}",
            "cache": cache,
            "one file": f"{one:.2f} s",
            f"{args.files} files": f"{many:.2f} s",
            "ratio": f"{many / one:.2f}",
            "peak MiB": f"{max(run.peak_bytes for run in runs['many']) / MIB:.0f}",
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex that selects cases")
    parser.add_argument("--command", default=str(HERE.parents[1] / "target/release/restride"))
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--memory", default="128M")
    parser.add_argument("--times", type=int, default=8, help="the array's size, in budgets")
    parser.add_argument("--caches", default="warm,cold")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=300, help="for one run, in seconds")
    parser.add_argument("--dir", default=".", help="on the device, with four times the size")
    parser.add_argument("--no-ulimit", action="store_true", help="for the wheel's command")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=args.dir) as folder:
        names = [name for name in CASES if re.search(args.pattern, name)]
        lines = (line for name in names for line in race(name, Path(folder), args))
        for number, line in enumerate(lines):
            if number == 0:
                print("|", " | ".join(line), "|\n" + "|---" * len(line) + "|")
            print("|", " | ".join(line.values()), "|", flush=True)


if __name__ == "__main__":
    main()
