"""Writes valid inputs to corpus/, for the fuzzers to start from."""

import importlib
import io
import json
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import safetensors.numpy
import xarray
import zarr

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


def flags() -> Iterator[bytes]:
    lines = """
        index=x=1:3,t=[1,0] oindex=[1],::-1 take=y:[0,2] flat=::2 diagonal=1:-2,-1 transpose=x,y,t
        swapaxes=t,x moveaxis=-1:0 flip=all rot90=1:y,x roll=x:-3 fftshift=y reshape=-1,4
        expand-dims=0 digit-reverse=x:2,2 broadcast=2,2,3,4 tile=2,3 repeat=0:1,3 windows=x:2:2
        pad=y=1:2 pad=((0,0),(1,1),(2,0)) cast=>i2 affine=y:1,2,3:0 clip=0:1/2 round-to=2
        rename=v*=w* dims=a,b,c chunks=t=-1,x=2 shards=2,3,4 codec=blosc:lz4:5 stack=run
        squeeze=all view=int16 concatenate=t
        pad=1|pad-mode=reflect pad=2|fill=nan cast=uint8|unpack=4:signed|pack=4 exclude=[x]*
    """
    for line in [*lines.split(), "rearrange=t y (a b) -> (b t) y a|size=a=2"]:
        for first in ["name=v", "only=v*"]:
            yield f"{first}|{line}".replace("|", "\n").encode()


def folders() -> Iterator[bytes]:
    def packed(write: Callable[[Path], Any]) -> bytes:
        with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
            write(folder := Path(name))
            files = (path for path in folder.rglob("*") if path.is_file())
            return b"".join(
                b"\xf5FILE%b\n%b" % (bytes(path.relative_to(folder)), path.read_bytes())
                for path in files
            )

    data = np.arange(48, dtype="i2").reshape(6, 8)
    store = partial(zarr.create_array, name="a", data=data, chunks=(6, 4))
    compressors = (
        "LZ4 BZ2 LZMA Zlib GZip Zstd Blosc CRC32 Adler32 Fletcher32 JenkinsLookup3 Shuffle"
    )
    for name in compressors.split():
        yield packed(partial(store, zarr_format=2, compressors=getattr(numcodecs, name)()))
    scaled = numcodecs.FixedScaleOffset(1, 2, "i2", "u1")
    for codec in [numcodecs.Delta("i2"), numcodecs.AsType("i1", "i2"), scaled, numcodecs.Base64()]:
        yield packed(partial(store, zarr_format=2, filters=[codec], compressors=None))
    yield packed(partial(store, chunks=(3, 4), shards=(6, 8)))
    yield packed(partial(store, data=data.astype([("a", ">i2"), ("b", "S4")]), zarr_format=2))

    attributes = {"scale_factor": 0.5, "_FillValue": 7, "valid_range": [0, 40], "units": "K"}
    times = ("t", np.arange(6), {"units": "days since 2000-01-01"})
    dataset = xarray.Dataset({"v": (("t", "x"), data, attributes)}, {"t": times})
    for version in [2, 3]:
        yield packed(partial(dataset.to_zarr, mode="w", zarr_format=version))

    def image(folder: Path) -> None:
        store(folder, compressors=None, dimension_names=["y", "x"])
        scale = [{"type": "scale", "scale": [1, 2]}]
        axes = [{"name": name, "type": "space"} for name in "yx"]
        levels = [{"axes": axes, "datasets": [{"path": "a", "coordinateTransformations": scale}]}]
        zarr.open_group(folder).attrs["ome"] = {"version": "0.5", "multiscales": levels}

    def checkpoint(folder: Path) -> None:
        shards = {name: f"model-0000{k}-of-00002.safetensors" for k, name in enumerate("ab", 1)}
        for name, file in shards.items():
            safetensors.numpy.save_file({name: data[0]}, folder / file)
        index = {"metadata": {"total_size": 32}, "weight_map": shards}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))

    yield from map(packed, [image, checkpoint])


def keys() -> Iterator[bytes]:
    texts = ["1, ::-1, [0,2], ..., None", "[[0],[1]], [2,0], 1:-1:2", "[True, False], @'a b'"]
    yield from (text.encode() for text in [*texts, "(np.newaxis, …)", ">f4", "2,0,1", "1.5GiB"])
    yield b"s3://key:word@bucket/a.zarr?x=1"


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


for target in [chains, files, flags, folders, keys, patterns, onnx]:
    folder = HERE / "corpus" / target.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target()):
        (folder / f"seed-{number}").write_bytes(seed)
