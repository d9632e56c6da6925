#!/usr/bin/env python3
"""Runs the checks that need a GPU, from an unpacked bundle.

Options that are not listed here go to the scoreboard, `race.py`.
"""

import argparse
import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[2]
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
STAGES = ["oracle", "python", "scoreboard", "sanitizer"]
SANITIZERS = {
    "memcheck": ["--track-stream-ordered-races", "all"],
    "racecheck": [],
    "synccheck": [],
    "initcheck": [],
}


@dataclass
class Check:
    name: str
    command: list[str | Path]
    #: What its output must hold, so that a run of no tests does not pass.
    proof: str = r"\b[1-9]\d* passed"
    environment: dict[str, str] = field(default_factory=dict)
    #: Why it cannot run on this machine.
    lacks: str | None = None


def find_nvrtc() -> str:
    """The library that the Python package would use, or else the toolkit's."""
    from restride._cuda import load_nvrtc

    load_nvrtc()
    if loaded := re.search(r"/.*/libnvrtc\.so.*", Path("/proc/self/maps").read_text()):
        return loaded[0]
    for path in sorted(TOOLKIT.glob("lib64/libnvrtc.so.*")):
        return str(path)
    raise SystemExit("no NVRTC: install nvidia-cuda-nvrtc, or set RESTRIDE_NVRTC to the library")


def device_name() -> str:
    try:
        driver = ctypes.CDLL(os.environ.get("RESTRIDE_CUDA_DRIVER", "libcuda.so.1"))
    except OSError as error:
        raise SystemExit(f"no CUDA driver: {error}") from None
    name = ctypes.create_string_buffer(256)
    if code := driver.cuInit(0) or driver.cuDeviceGetName(name, len(name), 0):
        raise SystemExit(f"no CUDA device: the driver gives error {code}")
    return name.value.decode()


def lacking(*modules: str) -> str | None:
    return ", ".join(name for name in modules if not find_spec(name)) or None


def checks(options: argparse.Namespace, scoreboard_options: list[str]) -> Iterator[Check]:
    oracle: list[str | Path] = [BUNDLE / "oracle", "cuda", "--skip", "disassembly"]
    if "oracle" in options.stages:
        cases = {"CI": "true", "PROPTEST_CASES": str(options.oracle_cases)}
        yield Check("oracle", oracle, environment=cases)
    if "python" in options.stages:
        files = sorted(BUNDLE.glob("tests/python/test_cuda*.py"))
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *files]
        yield Check("python", command, lacks=lacking("pytest", "hypothesis"))
    if "scoreboard" in options.stages:
        results = options.out / "scoreboard.json"
        command = [sys.executable, BUNDLE / "benches/gpu/race.py", "--json", results]
        yield Check("scoreboard", command + scoreboard_options, "are right", lacks=lacking("torch"))
    if "sanitizer" in options.stages:
        path = os.pathsep.join([os.environ["PATH"], str(TOOLKIT / "bin")])
        sanitizer = shutil.which("compute-sanitizer", path=path)
        for tool, flags in SANITIZERS.items():
            # Some tests make the driver refuse a call on purpose.
            flags = ["--tool", tool, *flags, "--report-api-errors", "no", "--error-exitcode", "1"]
            yield Check(
                tool,
                [sanitizer or "", *flags, BUNDLE / "oracle", "oracle::cuda"],
                environment={"CI": "true", "PROPTEST_CASES": str(options.sanitizer_cases)},
                lacks=None if sanitizer else "compute-sanitizer",
            )


def outcome(check: Check, log: Path, seconds: float) -> str:
    if check.lacks:
        return f"{'skipped' if check.name in SANITIZERS else 'FAILED'}: needs {check.lacks}"
    if seconds <= 0:
        return "FAILED: no time was left"
    with log.open("a") as output:
        start = output.tell()
        print(f"=== {check.name}", file=output, flush=True)
        process = subprocess.Popen(
            check.command,
            env=os.environ | check.environment,
            stdout=output,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            # The sanitizer and PyTorch's compiler have children of their own.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    text = log.read_bytes()[start:].decode(errors="replace")
    passed = status == 0 and re.search(check.proof, text)
    print(*text.splitlines()[-3 if passed else -25 :], sep="\n", flush=True)
    if passed:
        return "passed"
    return "FAILED: out of time" if status is None else f"FAILED: status {status}"


def stage_list(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(STAGES):
        raise argparse.ArgumentTypeError(f"no such stage: {', '.join(sorted(unknown))}")
    return text.split(",")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--stages", type=stage_list, default=STAGES, help=",".join(STAGES))
    add("--out", type=Path, default=Path("results"), help="the folder for the log and the figures")
    add("--minutes", type=float, default=60, help="stop after this long, and report what is done")
    add("--oracle-cases", type=int, default=100, help="for each of its tests")
    add("--sanitizer-cases", type=int, default=10, help="likewise, under each sanitizer")
    options, scoreboard_options = parser.parse_known_args()
    deadline = time.monotonic() + 60 * options.minutes
    if not (BUNDLE / "oracle").exists():
        raise SystemExit("run this from a bundle, which benches/gpu/bundle makes")

    sys.path[1:1] = paths = [str(BUNDLE / "site"), str(BUNDLE / "benches/scoreboard")]
    os.environ["PYTHONPATH"] = os.pathsep.join([*paths, *filter(None, [os.getenv("PYTHONPATH")])])
    os.environ["PYTHONUNBUFFERED"] = "1"
    device = device_name()
    os.environ["RESTRIDE_NVRTC"] = nvrtc = os.environ.get("RESTRIDE_NVRTC") or find_nvrtc()
    os.environ.setdefault("RESTRIDE_CACHE_DIR", str(BUNDLE / "cache"))
    options.out.mkdir(parents=True, exist_ok=True)
    log, results = options.out / "log.txt", options.out / "scoreboard.json"
    log.write_text("")
    if "scoreboard" in options.stages:
        results.unlink(missing_ok=True)

    lines = [f"restride {(BUNDLE / 'build').read_text().strip()}, on {device}, with {nvrtc}\n"]
    for check in checks(options, scoreboard_options):
        started = time.monotonic()
        verdict = outcome(check, log, deadline - started)
        lines.append(f"- {check.name}: {verdict} ({time.monotonic() - started:.0f} s)")
    failed = any("FAILED" in line for line in lines)
    if "scoreboard" in options.stages and results.exists():
        import targets

        lines += ["", targets.markdown(targets.read([results]))]
    (options.out / "summary.md").write_text("\n".join(lines) + "\n")
    print("", *lines, sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
