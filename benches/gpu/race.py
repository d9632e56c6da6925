"""Times restride on a GPU beside its peers and a device copy, and checks every answer.

A time is that of calls made one after another and then waited for, so it is the longer of the
host's part and the device's. The host's part is recorded too. Contenders take turns, and the best
round of each counts.
"""

import argparse
import json
import re
import time
from pathlib import Path
from typing import Any

import torch

import chains
from contenders import OURS, PEERS, Job, device_copies
from runners import Run, Unsupported
from sweep import random_cases
from targets import LEAST_BYTES, Row

#: Long enough to hide the first launch and the last wait, and too short to fill the launch queue.
ROUND_SECONDS, MOST_CALLS = 0.01, 200


def time_calls(run: Run, calls: int, device: str) -> tuple[float, float]:
    """The seconds that a call takes until it is done, and until it returns."""
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    issued = time.perf_counter()
    synchronize()
    return (time.perf_counter() - start) / calls, (issued - start) / calls


def best_times(runs: dict[str, Run], rounds: int, device: str) -> dict[str, tuple[float, float]]:
    calls = {}
    for name, run in runs.items():
        run()
        calls[name] = min(MOST_CALLS, 1 + int(ROUND_SECONDS / time_calls(run, 2, device)[0]))
    turns = [
        {name: time_calls(run, calls[name], device) for name, run in runs.items()}
        for _ in range(rounds)
    ]
    return {name: min(turn[name] for turn in turns) for name in runs}


def is_right(name: str, result: Any, expected: torch.Tensor) -> bool:
    if not isinstance(result, torch.Tensor):
        result = torch.from_dlpack(result)
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return False
    if torch.equal(*(tensor.reshape(-1).view(torch.uint8) for tensor in (result, expected))):
        return True
    # A peer may fuse a multiplication with an addition.
    return name in PEERS and torch.allclose(result, expected, rtol=1e-5, atol=1e-6)


def measure(job: Job, peers: list[str], rounds: int) -> Row:
    """A contender that fails or is wrong sits the case out, and `problems` says why."""
    runs, problems = {}, {}
    for name, runner in (OURS | {name: PEERS[name] for name in peers}).items():
        job.reset()
        try:
            run = runner(job)
            if is_right(name, run(), job.expected):
                runs[name] = run
            else:
                problems[name] = "wrong result"
        except Unsupported:
            pass
        except Exception as error:
            problems[name] = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
    copies = device_copies(job)
    times = best_times(copies | runs, rounds, job.device)
    times["copy"] = min(times.pop(name) for name in copies)
    return {
        "group": job.case.group,
        "name": job.case.name,
        "device": torch.cuda.get_device_name() if job.device == "cuda" else job.device,
        "bytes": job.bytes,
        "permutation": job.is_permutation,
        "seconds": {name: done for name, (done, _) in times.items()},
        "host_seconds": {name: issued for name, (_, issued) in times.items()},
        "problems": problems,
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="regular expression on group/name")
    add("--cases", type=Path, default=Path(chains.__file__).with_name("cases.tsv"))
    add("--sweep", type=int, metavar="COUNT", help="run random cases instead of the table")
    add("--seed", type=int, default=0, help="of the sweep")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--rounds", type=int, default=5)
    add("--json", type=Path, required=True, help="rewritten after each case")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu only tries these scripts")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("the scoreboard keeps its arrays in PyTorch, which finds no GPU")
    cases = chains.read_cases(options.cases)
    if options.sweep:
        cases = random_cases(options.sweep, options.seed, LEAST_BYTES)
    rows = []
    for case in cases:
        if not re.search(options.only, f"{case.group}/{case.name}"):
            continue
        try:
            job = Job(case, options.device)
        except Unsupported:
            print(f"{case.name:24}  no tensor can hold its array")
            continue
        rows.append(row := measure(job, options.peers, options.rounds))
        times = (f"{name} {seconds * 1e6:.1f}" for name, seconds in row["seconds"].items())
        print(f"{case.name:24}  microseconds:", *times, row["problems"] or "", sep="  ")
        draft = options.json.with_suffix(".draft")
        draft.write_text(json.dumps(rows, indent=1))
        draft.replace(options.json)
    if not rows:
        raise SystemExit(f"no case that matches {options.only!r} can run")
    if failed := [row["name"] for row in rows if OURS.keys() & row["problems"]]:
        raise SystemExit(f"restride failed on {', '.join(failed)}")
    print(f"{len(rows)} cases are right")


if __name__ == "__main__":
    main()
