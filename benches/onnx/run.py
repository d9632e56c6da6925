"""Optimises real ONNX models, checks them in onnxruntime, and prints a table.

    pip install . onnx onnxruntime huggingface_hub pillow
    python benches/onnx/run.py [--time] [NAME ...]

Transposes and their bytes are counted on a real run, not taken from restride's report. The exit
status is 1 if a result differs, or has more Transposes or moves more bytes than the original.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from models import MODELS, Feed, Model

import restride as rs

Level = ort.GraphOptimizationLevel

# The largest difference allowed, as a share of an output's range. Sums change their order.
TOLERANCE = 1e-3


def session(
    model: Path | bytes, level: Level, threads: int = 1, save: Path | None = None
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = level, threads
    options.log_severity_level = 3
    options.optimized_model_filepath = str(save or "")
    # Two sessions take turns, and the idle one must not spin.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def moved(path: Path, feed: Feed) -> tuple[int, int]:
    """The Transposes of the main graph, and the bytes that they write."""
    model = onnx.load(path)
    names = [node.output[0] for node in model.graph.node if node.op_type == "Transpose"]
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in outputs)
    run = session(model.SerializeToString(), Level.ORT_DISABLE_ALL).run
    return len(names), sum(array.nbytes for array in run(names, feed)) if names else 0


def difference(source: Path, result: Path, feeds: list[Feed]) -> float:
    """The largest difference between the two models, as a share of an output's size."""
    worst = 0.0
    for level in [Level.ORT_DISABLE_ALL, Level.ORT_ENABLE_ALL]:
        old, new = session(source, level), session(result, level)
        for feed in feeds:
            for expected, found in zip(old.run(None, feed), new.run(None, feed), strict=True):
                size = np.abs(expected).max()
                if not size > 0.01 or found.shape != expected.shape or np.isnan(found).any():
                    return np.inf
                worst = max(worst, np.abs(found - expected).max() / size)
    return worst


def run_times(paths: list[Path], feed: Feed, threads: int, seconds: float) -> list[float]:
    """Median times at onnxruntime's default level. The models take turns, in both orders."""
    runs = [(session(path, Level.ORT_ENABLE_ALL, threads), []) for path in paths]
    end, rounds = time.perf_counter() + seconds, 0
    while rounds < 7 or time.perf_counter() < end:
        for model, times in runs[:: 1 if rounds % 2 else -1]:
            start = time.perf_counter()
            model.run(None, feed)
            times.append(time.perf_counter() - start)
        rounds += 1
    return [statistics.median(times[2:]) for _, times in runs]


def measure(model: Model, folder: Path, args: argparse.Namespace) -> tuple[list[str], bool]:
    source, result, basic = model.fetch(args.cache), folder / "result.onnx", folder / "basic.onnx"
    feed = model.feed(False)
    start = time.perf_counter()
    rs.onnx.optimize(source, result, channels_last=model.channels_last, force=True)
    took = time.perf_counter() - start
    onnx.checker.check_model(result)
    session(source, Level.ORT_ENABLE_BASIC, save=basic)
    counts = [moved(path, feed) for path in [source, basic, result]]
    error = difference(source, result, [feed, model.feed(True)])
    cells = [model.name + (", channels last" if model.channels_last else "")]
    cells += [*(f"{count} / {size / 1024:.0f}" for count, size in counts), f"{error:.0e}"]
    if args.time:
        before, after = run_times([source, result], feed, args.threads, args.seconds)
        cells += [f"{before * 1e3:.1f}", f"{after / before - 1:+.1%}", f"{took:.2f}"]
    no_worse = all(new <= old for old, new in zip(counts[0], counts[2], strict=True))
    return cells, error <= TOLERANCE and (model.channels_last or no_worse)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these models")
    parser.add_argument("--time", action="store_true", help="also time the runs and the tool")
    parser.add_argument("--seconds", type=float, default=8, help="how long to time each model")
    parser.add_argument("--threads", type=int, default=1, help="onnxruntime's threads when timed")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/restride-onnx-models")
    args = parser.parse_args()
    if unknown := set(args.names) - {model.name for model in MODELS}:
        parser.error(f"no such model: {', '.join(sorted(unknown))}")

    header = ["model", "as shipped", f"onnxruntime {ort.__version__}, basic", "restride", "error"]
    header += ["run before, ms", "run after", "tool, s"] * args.time
    print("Transposes / KiB moved\n\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    all_sound = True
    with tempfile.TemporaryDirectory() as folder:
        for model in MODELS:
            if model.name in args.names or not args.names:
                cells, sound = measure(model, Path(folder), args)
                print("|", " | ".join(cells), "|" if sound else "| FAILED", flush=True)
                all_sound &= sound
    return 0 if all_sound else 1


if __name__ == "__main__":
    sys.exit(main())
