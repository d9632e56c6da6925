#!/usr/bin/env python3
"""Times rechunking a Zarr store, and transposing one through `to_dask`, beside plain Dask.

Each side tries all its setups once, and the fastest then takes turns with the other side's.
The input is in the page cache, with ten bits of noise an element. A time leaves out imports and a
cluster's start, and ends when the output is synced. Memory is that of all of a run's processes.
This script stays clear of NumPy, since a child's peak memory starts from its parent's.
"""

import argparse
import importlib.util
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).resolve().parent
MIB = 1 << 20
TITLES = {
    "rechunk": "rows to columns",
    "memory": "transpose and cast, to memory",
    "store": "transpose and cast, to a store",
}
#: The seconds between two looks at the memory, and how many of those go by between two searches
#: for new processes, which take much longer.
PERIOD, SEARCH = 0.02, 25

Case = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    #: "threads" is Dask's local scheduler. "processes" and "one worker" are clusters.
    scheduler: str
    way: str
    #: How many stored chunks a block has on each side.
    factor: int

    def __str__(self) -> str:
        return f"{self.scheduler}, {self.way}, blocks of {self.factor}"


COMMAND = Setup("command", "restride", 1)


@dataclass
class Run:
    seconds: float
    #: The time before the output was synced.
    unsynced: float
    peak_bytes: int


def size(text: str) -> int:
    return int(float(text[:-1]) * 1024 ** "_KMGT".index(text[-1].upper()))


def halved(lengths: list[int], elements: int) -> list[int]:
    """A box of at most this many elements, from halving the first of its longest sides."""
    lengths = list(lengths)
    while math.prod(lengths) > elements:
        lengths[lengths.index(max(lengths))] //= 2
    return lengths


def case_of(kind: str, codec: str, folder: str, args: argparse.Namespace) -> Case:
    if kind == "rechunk":
        dtype, shape = "float32", halved([1 << 30] * 2, args.size // 4)
        rows, columns = (max(1, length * args.chunk // args.size) for length in shape)
        chunks, out_chunks = [rows, shape[1]], [shape[0], columns]
    else:
        dtype, shape = "uint16", halved([1 << 20] * 3, args.size // 2)
        chunks = halved(shape, args.chunk // 2)
        out_chunks = [chunks[2], *chunks[:2]]
    form = {"shape": shape, "dtype": dtype, "chunks": chunks, "out_chunks": out_chunks}
    return {"folder": folder, "kind": kind, "codec": codec, **form}


def setups(kind: str) -> dict[str, list[Setup]]:
    if kind == "rechunk":
        ways = [("threads", "tasks")]
        ways += [(on, way) for on in ("processes", "one worker") for way in ("tasks", "p2p")]
        sides = {"restride": [COMMAND], "Dask": [Setup(*way, n) for way in ways for n in (1, 4)]}
        if importlib.util.find_spec("tensorstore"):
            sides["TensorStore"] = [Setup("threads", way, 1) for way in ("at once", "by memory")]
        return sides
    return {
        side: [Setup("processes", way, n) for way in ways for n in (1, 2)]
        for side, ways in {"restride": ["restride"], "Dask": ["astype", "one pass"]}.items()
    }


def job(*arguments: Any) -> list[str]:
    return [sys.executable, str(HERE / "jobs.py"), json.dumps(arguments)]


def measure(command: list[str]) -> Run:
    """Runs a process, and adds up the resident memory of it and all its descendants."""
    totals, ended = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        family = []
        while not ended.wait(PERIOD):
            # A process may end at any time, and that look is then lost.
            with suppress(psutil.NoSuchProcess):
                if not family or len(totals) % SEARCH == 0:
                    family = [root, *root.children(recursive=True)]
                members, family = family, []
                totals.append(sum(member.memory_info().rss for member in members))
                family = members

    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        watcher = threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True)
        watcher.start()
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
    ended.set()
    watcher.join()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    times = json.loads(printed) if printed else {"seconds": seconds, "unsynced": seconds}
    return Run(**times, peak_bytes=max(*totals, usage.ru_maxrss << 10))


def run(case: Case, setup: Setup, args: argparse.Namespace) -> Run:
    """Starts with no output, nothing to write back, and the input in the page cache."""
    source, out = (Path(case["folder"], name) for name in ("in.zarr", "out.zarr"))
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    buffer = bytearray(MIB)
    for path in filter(Path.is_file, source.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    if setup != COMMAND:
        return measure(job("run", case, setup.scheduler, setup.way, setup.factor))
    chunks = ",".join(map(str, case["out_chunks"]))
    codec = "zstd:3" if case["codec"] == "zstd" else "none"
    options = ["--chunks", chunks, "--codec", codec, "--memory", args.memory]
    return measure([args.command, "convert", str(source), str(out), *options])


def race(case: Case, args: argparse.Namespace) -> Iterator[tuple[str, Setup, Run]]:
    """Every run of a case. The first result of each side's fastest setup is checked in full."""
    subprocess.run(job("make", case), check=True, stdout=subprocess.DEVNULL)
    fastest = {}
    for side, all_setups in setups(case["kind"]).items():
        choices = [
            setup for setup in all_setups if re.search(args.setups, str(setup))
        ] or all_setups
        trials = {setup: run(case, setup, args) for setup in choices if len(choices) > 1}
        yield from ((side, setup, trial) for setup, trial in trials.items())
        fastest[side] = min(trials, key=lambda setup: trials[setup].seconds, default=choices[0])
    for turn in range(args.rounds):
        for side, setup in fastest.items():
            yield side, setup, run(case, setup, args)
            if turn == 0:
                check = job("check", case, setup.way, setup.factor)
                subprocess.run(check, check=True, stdout=subprocess.DEVNULL)


def cells(case: Case, runs: list[tuple[str, Setup, Run]]) -> dict[str, str]:
    def summary(side: str) -> tuple[Setup, Run, str]:
        chosen = [setup for name, setup, _ in runs if name == side][-1]
        mine = [run for _, setup, run in runs if setup == chosen]
        peak = max(run.peak_bytes for run in mine)
        return chosen, min(mine, key=lambda run: run.seconds), f"{peak / MIB:.0f}"

    (_, ours, our_peak), (setup, theirs, their_peak) = summary("restride"), summary("Dask")
    others = {"TensorStore": "-"}
    if any(side == "TensorStore" for side, *_ in runs):
        _, best, peak = summary("TensorStore")
        others["TensorStore"] = f"{best.seconds:.2f} s, {peak} MiB"
    return {
        "case": TITLES[case["kind"]],
        "codec": case["codec"],
        "restride": f"{ours.seconds:.2f} s",
        "peak MiB": our_peak,
        "Dask": f"{theirs.seconds:.2f} s",
        "before its sync": f"{theirs.unsynced:.2f} s",
        "its peak MiB": their_peak,
        "speed-up": f"{theirs.seconds / ours.seconds:.2f}",
        "Dask's fastest setup": str(setup),
        **others,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex, as for 'rechunk zstd'")
    parser.add_argument("--command", default=str(HERE.parents[1] / "target/release/restride"))
    parser.add_argument("--size", type=size, default="2G", help="of the input: a power of two")
    parser.add_argument("--chunk", type=size, default="16M", help="of the input: a power of two")
    parser.add_argument("--memory", default="256M", help="the command's budget")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--setups", default="", help="a regex for those to try; a side with no match tries all"
    )
    parser.add_argument("--dir", default=".", help="on the device to measure: 5 times the size")
    parser.add_argument("--json", type=Path, help="a file for every run's figures")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    results = []
    for kind, codec in ((kind, codec) for kind in TITLES for codec in ("none", "zstd")):
        if not re.search(args.pattern, f"{kind} {codec}"):
            continue
        with tempfile.TemporaryDirectory(dir=Path(args.dir).absolute()) as folder:
            case = case_of(kind, codec, folder, args)
            runs = list(race(case, args))
        listed = [{"side": side, **asdict(setup), **asdict(run)} for side, setup, run in runs]
        results.append({**case, "runs": listed})
        line = cells(case, runs)
        if len(results) == 1:
            print("|", " | ".join(line), "|\n" + "|---" * len(line) + "|")
        print("|", " | ".join(line.values()), "|", flush=True)
        if args.json:
            args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
