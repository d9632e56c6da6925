#!/usr/bin/env python3
"""Runs the benchmarks, and rewrites the tables of docs/performance.md and its chart.

It takes about 40 minutes, on a quiet Linux machine with 10 GiB free. It builds the command itself.
The package must be a release build, beside the peers:

    pip install . --group dev opencv-python-headless pillow tensorstore torchvision
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean

from scoreboard.report import chart, group_table, table

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs/performance.md"
PEERS = "numpy torch torchvision jax cv2 dask xarray zarr h5py netCDF4 safetensors"
#: The scoreboard's groups that do not rearrange one large array into an existing one.
APART = {"cached", "tiny", "fresh", "assign", "join", "parts"}


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def cargo(verb: str, *options: str) -> str:
    manifest = f"--manifest-path={HERE.parent}/Cargo.toml"
    return output("cargo", verb, "--quiet", "--release", manifest, *options)


def rows(script: str, *arguments: str) -> list[list[str]]:
    """The cells of the table that a benchmark prints, with its header first."""
    lines = output(sys.executable, HERE / script, *arguments).splitlines()
    found = (line[1:-1].split("|") for line in lines if line.startswith("| "))
    return [[cell.strip() for cell in cells] for cells in found]


def printed(script: str, *arguments: str, without: str = "") -> Callable[[], str]:
    """A benchmark's table, less the columns that `without` lists."""

    def make() -> str:
        lines = rows(script, *arguments)
        kept = [at for at, name in enumerate(lines[0]) if name not in without.split("|")]
        header, *body = ([cells[at] for at in kept] for cells in lines)
        return table(header, body)

    return make


def machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name, family = (
        re.findall(f"{key}\\s*: (.*)", facts)[0] for key in ("model name", "cpu family")
    )
    kernels = re.findall("kernels: (.*)", import_module("restride").view(bytes(9999)).explain())[0]
    versions = ", ".join(f"{name} {import_module(name).__version__}" for name in PEERS.split())
    cores = len(os.sched_getaffinity(0))
    return f"It ran on {cores} cores of an {name} (family {family}, {kernels}), with {versions}."


def scoreboard() -> str:
    def run(*arguments: str) -> list[dict]:
        output(sys.executable, HERE / "scoreboard/scoreboard.py", *arguments, "--json", "rows.json")
        return json.loads(Path("rows.json").read_text())

    def summary(title: str, cases: list[dict]) -> list[str]:
        shares, leads = ([case[key] for case in cases] for key in ("of_copy", "lead"))
        over_numpy = [case["seconds"]["numpy"] / case["seconds"]["restride"] for case in cases]
        figures = [*map(geometric_mean, (shares, over_numpy, leads)), min(leads)]
        return [title, str(len(cases)), *(f"{figure:.2f}" for figure in figures)]

    cases = run()
    drawn = [case for case in cases if case["group"] not in ("join", "parts")]
    PAGE.with_suffix(".svg").write_text(chart(drawn))
    lines = [
        summary("large, into an existing array", [it for it in cases if it["group"] not in APART]),
        summary("some of those on one thread", run("^(matrix|image|model|gather)", "--threads=1")),
        summary("random shapes, beside NumPy", run("--sweep=40", "--seed=1", "--peers=numpy")),
    ]
    header = ["in all", "cases", "share of the copy", "over NumPy", "lead", "worst lead"]
    lost = (f"{it['group']}/{it['name']} {it['lead']:.2f}" for it in cases if it["lead"] < 0.95)
    losses = f"The leads under 0.95: {', '.join(lost)}."
    return "\n\n".join([group_table(cases), table(header, lines), losses])


def rust() -> str:
    lines = []
    for case in cargo("run", "--package=restride-bench").split("\n\n"):
        name, *rest = case.splitlines()
        timed = re.findall(r"^  (.*?) +([\d.]+) ([mn]s)$", "\n".join(rest), re.MULTILINE)
        times = {who: float(time) * (1e6 if unit == "ms" else 1) for who, time, unit in timed}
        ours = [times.pop(who) for who in list(times) if who.startswith("restride")]
        peers = {who: time for who, time in times.items() if "copy" not in who}
        if ours and peers:
            peer = min(peers, key=peers.__getitem__)
            lines.append([name, peer, f"{peers[peer] / min(ours):.2f}"])
    return table(["case", "fastest peer", "lead"], lines)


def torch() -> str:
    leads: dict[str, dict[str, str]] = {}
    for pages, pattern in ("reused", "MB"), ("new", "38 MB"):
        for name, *_, lead in rows("torch/run.py", pattern, f"--pages={pages}")[1:]:
            job, _, size = name.partition(", ")
            leads.setdefault(job, {})[f"{size}, {pages}"] = lead
    others = []
    for job, before, after, lead in rows("torch/run.py", "small|model", "--models")[1:]:
        more = f"takes {(float(after) - float(before)) * 1e3:.1f} µs more"
        others.append(f"{job} {more if job.startswith('small') else lead}")
    sizes = list(next(iter(leads.values())))
    lines = [[job, *own.values()] for job, own in leads.items()]
    return f"{table(['job', *sizes], lines)}\n\nUnder `accelerate`: {', '.join(others)}."


def build() -> str:
    def minutes(*options: str) -> str:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cargo("build", *options)
        return f"{(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / 60:.1f}"

    lines = [
        ["the README's first command", minutes("--no-default-features", "--target-dir=least")],
        ["the command with Zarr, URLs and ONNX", minutes("--target-dir=whole")],
    ]
    # The benchmarks of files run this one.
    (HERE.parent / "target/release").mkdir(parents=True, exist_ok=True)
    shutil.copy("whole/release/restride", HERE.parent / "target/release")
    return table(["build", "minutes"], lines)


BLOCKS: dict[str, Callable[[], str]] = {
    "build": build,
    "machine": machine,
    "scoreboard": scoreboard,
    "everyday": printed("everyday/run.py", "--seed=11", "--count=15", "--by-time"),
    "rust": rust,
    "torch": torch,
    "epoch": printed("torch/epoch.py"),
    "elements": printed("checkpoints/elements.py"),
    "checkpoints": printed("checkpoints/files.py", "--folder=."),
    "files": printed(
        "files/files.py",
        "^square|^384|cube",
        "--sizes=2G",
        "--rounds=2",
        "--timeout=20",
        without="from device|growth|its peak MiB",
    ),
    "joins": printed("files/joins.py", "--rounds=2", "--caches=warm"),
    "zarr": printed("zarr/run.py", "--size=1G", without="before its sync|Dask's fastest setup"),
    "sources": printed("zarr/sources.py"),
    "onnx": printed("onnx/run.py", "--time", "--seconds=3", without="error|run before, ms"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only some of: {', '.join(BLOCKS)}")
    parser.add_argument("--dir", default=".", help="on the drive to measure")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BLOCKS):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory(dir=Path(options.dir).absolute()) as folder:
        os.chdir(folder)
        for name in options.names or BLOCKS:
            print(text := BLOCKS[name](), flush=True)
            before, start, rest = PAGE.read_text().partition(f"<!-- figures: {name} -->\n")
            PAGE.write_text(f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}")


if __name__ == "__main__":
    main()
