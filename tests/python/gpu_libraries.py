"""The libraries that the GPU tests run on, behind one small interface.

The three toys run on the stand-in driver or on a GPU. PyTorch and CuPy need a real one.
"""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

ON_STANDIN = bool(os.environ.get("RESTRIDE_STANDIN"))
NAMES = ["toy", "toy-cupy", "toy-torch", "torch", "cupy"]


@dataclass
class Library:
    kind: type
    #: To the device and back, on the current stream.
    put: Callable
    get: Callable
    #: A context in which a new stream is the current one.
    new_stream: Callable
    #: Captures a function's work. It gives the result, and a function that replays the work.
    capture: Callable


def lacking(reason):
    """Skips a test that needs something absent. In CI it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def toy():
    try:
        return importlib.import_module("toy_gpu")
    except OSError as error:
        lacking(f"needs a CUDA driver, or tests/standin/run: {error}")


def _real(name):
    if ON_STANDIN:
        pytest.skip(f"{name} needs a real GPU")
    library = pytest.importorskip(name)
    if not library.cuda.is_available():
        pytest.skip(f"{name} finds no GPU")
    return library


def load(name, monkeypatch):
    if name in ("torch", "cupy"):
        real = _real(name)

        @contextlib.contextmanager
        def new_stream():
            real.cuda.synchronize() if name == "torch" else real.cuda.Device().synchronize()
            stream = real.cuda.Stream() if name == "torch" else real.cuda.Stream(non_blocking=True)
            with real.cuda.stream(stream) if name == "torch" else stream:
                yield
            stream.synchronize()

        def capture(work):
            if name == "torch":
                graph = real.cuda.CUDAGraph()
                with real.cuda.graph(graph):
                    return work(), graph.replay
            stream = real.cuda.get_current_stream()
            stream.begin_capture()
            try:
                made = work()
            finally:
                graph = stream.end_capture()
            return made, graph.launch

        if name == "cupy":
            return Library(
                real.ndarray,
                lambda a: real.array(a, order="C"),
                lambda a: a.get(order="A"),
                new_stream,
                capture,
            )
        return Library(
            real.Tensor,
            lambda a: real.from_numpy(np.array(a, order="C")).cuda(),
            lambda tensor: tensor.cpu().numpy(),
            new_stream,
            capture,
        )
    gpu = toy()
    kind = {"toy": gpu.Array, "toy-cupy": gpu.CuPyArray, "toy-torch": gpu.Tensor}[name]
    if dress := name.partition("-")[2]:
        monkeypatch.setitem(sys.modules, dress, getattr(gpu, f"as_{dress}"))

    def captured(work):
        with gpu.Graph() as graph:
            return work(), graph.replay

    put = lambda a: gpu.asarray(np.asarray(a), kind)  # noqa: E731
    return Library(kind, put, kind.get, gpu.on_stream, captured)
