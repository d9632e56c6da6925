"""Writes valid inputs to corpus/, for the fuzzers to start from."""

import importlib
import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

HERE = Path(__file__).parent


def chains() -> Iterator[bytes]:
    """Any bytes are valid, but left to itself the fuzzer keeps to too few for a step."""
    random = np.random.default_rng(0)
    return (random.bytes(length) for length in range(34, 258))


def files() -> Iterator[bytes]:
    matrix = np.arange(6).reshape(2, 3)
    record = np.dtype([("a", ">i2", (2,)), (("title", "é"), [("b", "<U2"), ("t", "M8[ns]")])])
    for array in [matrix.astype(">f4"), matrix.T, np.zeros(2, record), np.zeros((0, 2), "S3")]:
        for version in [(1, 0), (2, 0), (3, 0)]:
            npy = io.BytesIO()
            np.lib.format.write_array(npy, array, version)
            yield npy.getvalue()
    for save in [np.savez, np.savez_compressed]:
        npz = io.BytesIO()
        save(npz, a=matrix.T, b=np.array(True))
        yield npz.getvalue()
    yield safetensors.numpy.save({"a": matrix, "b": np.ones(3, "f2")}, {"format": "np"})

    v2 = {"zarr_format": 2, "shape": [3, 4], "chunks": [2, 3], "dtype": "<i8", "order": "C"}
    v3 = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [3, 4],
        "data_type": "int64",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 3]}},
        "chunk_key_encoding": {"name": "default"},
        "codecs": [
            {"name": "transpose", "configuration": {"order": [1, 0]}},
            {"name": "bytes", "configuration": {"endian": "little"}},
        ],
    }
    for metadata in [v2 | {"compressor": None, "filters": None}, v3]:
        yield json.dumps(metadata | {"fill_value": 7}).encode() + b"\0" + matrix.tobytes()


def keys() -> Iterator[bytes]:
    texts = ["1, ::-1, [0,2], ..., None", "[[0],[1]], [2,0], 1:-1:2", "[True, False], @'a b'"]
    yield from (text.encode() for text in [*texts, "(np.newaxis, …)", ">f4", "2,0,1", "1.5GiB"])


def patterns() -> Iterator[bytes]:
    yield b"\2\1\2(a p) (b q) -> (q a) 1 b p"
    yield b"\4\1\1a ... b -> b (...) () a"


def onnx() -> Iterator[bytes]:
    """The random graphs of the rules' tests."""
    sys.path.append(str(HERE.parent / "tests" / "python"))
    rules = importlib.import_module("test_onnx_rules")
    for seed in range(150):
        graph, ends = rules.random_model(seed)
        yield bytes([seed % 2]) + graph.model(*ends).SerializeToString()


for target in [chains, files, keys, patterns, onnx]:
    folder = HERE / "corpus" / target.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target()):
        (folder / f"seed-{number}").write_bytes(seed)
