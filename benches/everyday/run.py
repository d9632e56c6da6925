#!/usr/bin/env python3
"""Races restride, NumPy and PyTorch on whole everyday jobs, drawn at random.

A job's `lead` is the faster peer's time over restride's. Building the view and allocating the
result are inside the timing. Every result is checked against NumPy's.
"""

import argparse
import contextlib
import os
import re
import tempfile
import time
from statistics import geometric_mean

import numpy as np
import torch

import restride as rs
from draw import Array, Draw
from jobs import KINDS, Job, Run

#: A lead under this is a loss.
LEVEL = 0.9
#: A timing repeats a short job until it takes this many seconds.
SHORTEST = 0.0005


def result_of(job: Job, run: Run) -> Array:
    if job.target is None:
        return np.asarray(run())
    before = job.target.copy()
    run()
    after, job.target[...] = job.target.copy(), before
    return after


def contenders(name: str, job: Job) -> dict[str, Run]:
    """The libraries that can do a job."""
    ours, expected = result_of(job, job.restride), result_of(job, job.numpy)
    if job.rounds:
        # NumPy adds along an outer axis one by one, and so rounds far more.
        is_right = ours.shape == expected.shape and np.allclose(ours, expected, rtol=0.05)
    else:
        is_right = np.array_equal(ours, expected)
    if not is_right or ours.dtype != expected.dtype:
        raise SystemExit(f"{name}: wrong result")
    runs = {"restride": job.restride, "numpy": job.numpy}
    if job.torch:
        with contextlib.suppress(RuntimeError, ValueError):
            job.torch()
            runs["torch"] = job.torch
    return runs


def seconds(run: Run, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def best_times(runs: dict[str, Run], rounds: int) -> dict[str, float]:
    """The contenders take turns. A peer that is far behind the other stops early."""
    best = {name: seconds(run, 1) for name, run in runs.items()}
    for turn in range(rounds):
        rival = min(taken for name, taken in best.items() if name != "restride")
        for name, run in runs.items():
            if name == "restride" or turn == 0 or best[name] < 2 * rival:
                best[name] = min(best[name], seconds(run, max(1, int(SHORTEST / best[name]))))
    return best


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", default="", help="regular expression on a job's name, such as take/3")
    add("--seed", type=int, default=0)
    add("--count", type=int, default=10, help="jobs of each kind")
    add("--bytes", type=float, nargs=2, default=(1e4, 1e8), metavar=("LEAST", "MOST"))
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--rounds", type=int, default=7)
    add("--all", action="store_true", help="print every job, not only the losses")
    add("--by-time", action="store_true", help="sum up by the faster peer's time, not by kind")
    add("--check", action="store_true", help="check restride's results, and time nothing")
    return parser.parse_args()


def span(kind: str, seconds: float) -> str:
    if kind.startswith("file"):
        return "reads of a cached file"
    if seconds < 20e-6:
        return "the peer takes under 20 µs"
    return "the peer takes 20 to 200 µs" if seconds < 200e-6 else "the peer takes longer"


def race(options: argparse.Namespace) -> dict[str, list[float]]:
    """The leads of each kind of job, or of each span of time."""
    leads: dict[str, list[float]] = {}
    for kind, make in KINDS.items():
        for name in (f"{kind}/{number}" for number in range(options.count)):
            if not re.search(options.only, name):
                continue
            draw = Draw(f"{options.seed}/{name}", *options.bytes)
            runs = contenders(name, make(draw))
            if options.check:
                print(f"{name} is right")
                continue
            times = best_times(runs, options.rounds)
            text = "  ".join(f"{library} {taken * 1e6:.1f}" for library, taken in times.items())
            ours = times.pop("restride")
            theirs = min(times.values())
            group = span(kind, theirs) if options.by_time else kind
            leads.setdefault(group, []).append(lead := theirs / ours)
            if options.all or lead < LEVEL:
                print(f"{lead:5.2f}  {name:18}  µs: {text}  |", *draw.notes, flush=True)
    return leads


def main() -> None:
    options = parse_options()
    rs.set_threads(options.threads)
    torch.set_num_threads(options.threads)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        leads = race(options)
    if leads:
        leads["all"] = [lead for own in leads.values() for lead in own]
        print("| jobs | lead | worst | lost |\n|---|--:|--:|--:|")
    for kind, own in leads.items():
        lost = sum(lead < LEVEL for lead in own)
        mean, worst = geometric_mean(own), min(own)
        print(f"| {kind} | {mean:.2f} | {worst:.2f} | {lost} of {len(own)} |")


if __name__ == "__main__":
    main()
