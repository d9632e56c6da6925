"""The benchmark's work that needs NumPy, zarr and Dask. `run.py` starts each job as a process.

A case has a folder, with the input store and the same elements as a plain .npy file. Results are
checked against that file by NumPy and zarr alone.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from dask.array.core import normalize_chunks, slices_from_chunks

Array = np.ndarray[Any, Any]
#: What a transposition does, and its cast.
AXES, CAST = (2, 0, 1), "float32"
NAMES = "in.zarr", "out.zarr"
TENSORSTORE = "at once", "by memory"


@dataclass
class Case:
    folder: str
    #: "rechunk", "store" or "memory": the last two are where a transposition's chunks end.
    kind: str
    shape: list[int]
    dtype: str
    chunks: list[int]
    out_chunks: list[int]
    codec: str

    def path(self, name: str) -> str:
        return str(Path(self.folder, name))

    def create(self, name: str, shape: Any, chunks: Any, dtype: Any) -> Any:
        return zarr.create_array(
            self.path(name),
            shape=shape,
            chunks=tuple(chunks),
            dtype=dtype,
            compressors=zarr.codecs.ZstdCodec(level=3) if self.codec == "zstd" else None,
            # This spares zarr a search of each chunk for the fill value.
            config={"write_empty_chunks": True},
        )

    def expected(self, window: Any) -> Array:
        source = np.load(self.path("in.npy"), mmap_mode="r")
        return source[window] if self.kind == "rechunk" else source.transpose(AXES)[window]


def windows(store: Any) -> list[tuple[slice, ...]]:
    return slices_from_chunks(normalize_chunks(store.chunks, store.shape))


def make(case: Case) -> None:
    """Ten bits of noise in each element, as from a sensor, so that zstd has work to do."""
    random, shape = np.random.default_rng(0), tuple(case.shape)
    plain = np.lib.format.open_memmap(case.path("in.npy"), "w+", case.dtype, shape)
    store = case.create("in.zarr", shape, case.chunks, case.dtype)
    for window in windows(store):
        plain[window] = random.integers(1 << 10, size=plain[window].shape, dtype=np.uint16)
        store[window] = np.asarray(plain[window])


def check(case: Case, way: str, factor: int) -> None:
    """Exits with an error unless the output has the right form and elements."""
    if case.kind == "memory":
        return consume(graph(case, way, factor), case)
    out = zarr.open_array(case.path("out.zarr"), mode="r")
    dtype = case.dtype if case.kind == "rechunk" else CAST
    found = out.shape, list(out.chunks), out.dtype, [type(codec) for codec in out.compressors]
    codecs = [zarr.codecs.ZstdCodec] if case.codec == "zstd" else []
    if found != (case.expected(...).shape, case.out_chunks, dtype, codecs):
        sys.exit(f"the output has the wrong form: {found}")
    if not all(np.array_equal(out[window], case.expected(window)) for window in windows(out)):
        sys.exit("the output has wrong elements")
    return None


@contextmanager
def scheduler(setup: str, folder: str) -> Iterator[None]:
    """Dask on every core, with its modules loaded, and its spills on the device under test."""
    cores = len(os.sched_getaffinity(0))
    if setup == "threads":
        with dask.config.set(scheduler="threads", num_workers=cores):
            yield
        return
    from distributed import Client, LocalCluster

    workers = {"processes": cores, "one worker": 1}[setup]
    with (
        dask.config.set({"temporary-directory": folder}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=cores // workers,
            host="127.0.0.1",
            silence_logs=logging.ERROR,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        client.run(exec, "import dask.array, restride._dask, zarr")
        yield


def turn(block: Array) -> Array:
    """NumPy's one pass. `astype` alone keeps the old order in memory, and transposes nothing."""
    return block.astype(CAST, order="C")


def graph(case: Case, way: str, factor: int) -> Any:
    """The result, in blocks that have `factor` stored chunks on each side."""
    sides, out_sides = (tuple(factor * n for n in each) for each in (case.chunks, case.out_chunks))
    if way == "restride":
        import restride as rs

        return rs.open(case.path("in.zarr")).transpose(AXES).astype(CAST).to_dask(out_sides)
    source = da.from_zarr(case.path("in.zarr"), chunks=sides)
    if case.kind == "rechunk":
        return source.rechunk(out_sides, method=way)
    turned = source.transpose(AXES)
    if way == "one pass":
        return turned.map_blocks(turn, dtype=CAST)
    # On the way to a store, zarr puts each chunk in row-major order itself.
    cast = turned.astype(CAST)
    return cast if case.kind == "store" else cast.map_blocks(np.ascontiguousarray)


def is_right(block: Array, case: Case | None, block_info: Any = None) -> Array:
    """Whether a block is ready for a consumer and, given its case, has the right elements."""
    right = block.flags.c_contiguous and block.dtype == CAST
    if case is not None:
        window = tuple(slice(*ends) for ends in block_info[0]["array-location"])
        right = right and np.array_equal(block, case.expected(window))
    return np.full((1,) * block.ndim, right)


def consume(array: Any, case: Case | None) -> None:
    meta = np.empty((0,) * array.ndim, bool)
    if not array.map_blocks(is_right, case, chunks=(1,) * array.ndim, meta=meta).compute().all():
        sys.exit("a block is wrong")


def by_tensorstore(case: Case, way: str) -> None:
    """Its own copy decodes a chunk for each that it makes, unless its cache holds them all."""
    import tensorstore

    case.create("out.zarr", case.shape, case.out_chunks, case.dtype)
    cached = 2 * np.prod(case.shape) * np.dtype(case.dtype).itemsize if way == "at once" else 0
    context = tensorstore.Context({"cache_pool": {"total_bytes_limit": int(cached)}})
    specs = ({"driver": "zarr3", "kvstore": f"file://{case.path(name)}"} for name in NAMES)
    source, out = (
        tensorstore.open(spec, context=context, recheck_cached="open").result() for spec in specs
    )
    out.write(source if way == "at once" else source.read().result()).result()


def run(case: Case, setup: str, way: str, factor: int) -> dict[str, float]:
    """The seconds from opening the input until the work is done, and until it is on the device."""
    with scheduler(setup, case.folder):
        if way == "restride":
            import restride._dask  # noqa: F401
        elif way in TENSORSTORE:
            import tensorstore  # noqa: F401
        start = time.perf_counter()
        if way in TENSORSTORE:
            by_tensorstore(case, way)
        elif case.kind == "memory":
            consume(graph(case, way, factor), None)
        else:
            array = graph(case, way, factor)
            # This is how `to_zarr` ends, which might first change the blocks.
            out = case.create("out.zarr", array.shape, case.out_chunks, array.dtype)
            da.store(array, out, lock=False)
        unsynced = time.perf_counter() - start
        if case.kind != "memory":
            os.sync()
        seconds = time.perf_counter() - start
    return {"seconds": seconds, "unsynced": unsynced}


if __name__ == "__main__":
    job, fields, *rest = json.loads(sys.argv[1])
    print(json.dumps({"make": make, "check": check, "run": run}[job](Case(**fields), *rest)))
