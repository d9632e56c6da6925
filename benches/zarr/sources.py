#!/usr/bin/env python3
"""Times jobs on data that is not a local store: NetCDF and HDF5 files, and URLs on a slow server.

Each job is a process of its own, whose time leaves out its imports.
It needs xarray, Dask, netCDF4, h5py and zarr.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from run import MIB, Run, measure

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/python"))
import servers

SERIES = {"time": -1, "y": 32, "x": 32}
#: The days in each file, and the sides of a day's map. All the files have 1 GiB of float32.
FILES, DAYS, MAP = 32, 32, (512, 512)
VOLUME, CHUNKS, DELAY = (512, 1024, 1024), 1000, 0.05


def field(shape: tuple[int, ...], seed: int) -> Any:
    """A smooth field with noise, rounded as measurements are, so that it compresses by half."""
    import numpy as np

    noise = np.random.default_rng(seed).integers(64, size=shape, dtype=np.int16)
    return noise + (400 + 300 * np.sin(np.arange(shape[-1]) / 40)).astype(np.int16)


def make_netcdf() -> None:
    import numpy as np
    import xarray as xr

    for number in range(FILES):
        days = np.datetime64("2020-01-01", "ns") + np.arange(DAYS) * np.timedelta64(1, "D")
        variable = ("time", "y", "x"), field((DAYS, *MAP), number).astype("f4") / 8
        part = xr.Dataset({"t": variable}, {"time": days + np.timedelta64(number * DAYS, "D")})
        packing = {"zlib": True, "complevel": 1, "chunksizes": (1, *MAP)}
        part.to_netcdf(f"{number:02}.nc", encoding={"t": packing})


def netcdf(way: str) -> Callable[[], Any]:
    import dask.array  # noqa: F401
    import netCDF4  # noqa: F401
    import xarray as xr
    import zarr

    import restride as rs

    def job() -> None:
        if way == "restride":
            with xr.open_mfdataset("*.nc", chunks={"time": 8}) as dataset:
                return rs.save("out.zarr", dataset, chunks=SERIES, memory="128M")
        with xr.open_mfdataset("*.nc", chunks={"time": int(way)}) as dataset:
            chunks = dataset.sizes["time"], SERIES["y"], SERIES["x"]
            encoding = {"chunks": chunks, "compressors": zarr.codecs.ZstdCodec(level=3)}
            turned = dataset.chunk(SERIES | {"x": -1}).drop_encoding()
            turned.to_zarr("out.zarr", encoding={"t": encoding}, consolidated=False)

    return job


def check_netcdf() -> None:
    import xarray as xr

    found = xr.open_zarr("out.zarr", consolidated=False, chunks=None).load()
    xr.testing.assert_identical(found, xr.open_mfdataset("*.nc").load())


def make_hdf5() -> None:
    import h5py

    with h5py.File("in.h5", "w") as file:
        options = {"chunks": (64,) * 3, "compression": "gzip", "compression_opts": 1}
        volume = file.create_dataset("volume", VOLUME, "i2", **options)
        for start in range(0, VOLUME[0], 64):
            volume[start : start + 64] = field((64, *VOLUME[1:]), start)


def hdf5(way: str) -> Callable[[], Any]:
    import h5py

    import restride as rs

    volume = h5py.File("in.h5")["volume"]

    def read() -> None:
        for start in range(0, VOLUME[0], 64):
            volume[start : start + 64]

    def turn() -> None:
        rs.view(volume).transpose(2, 0, 1).flip(1).save(way, memory="64M")

    return {"nothing": lambda: None, "read": read}.get(way, turn)


def check_hdf5(name: str) -> None:
    import h5py
    import numpy as np
    import zarr

    found = np.load(name) if name.endswith("npy") else zarr.open_array(name)[:]
    assert np.array_equal(found, h5py.File("in.h5")["volume"][:].transpose(2, 0, 1)[:, ::-1])


def make_served() -> None:
    import numpy as np

    import restride as rs

    rs.view(field((CHUNKS, 128, 128), 0)).save("a.zarr", chunks=(1, -1, -1))
    weight = rs.view(np.arange(4096, dtype="f4")).broadcast_to((4096, 4096))
    rs.save("a.safetensors", {f"layer{number}": weight for number in range(16)})


def served(way: str, url: str) -> Callable[[], Any]:
    import numpy as np

    import restride as rs

    def one_at_a_time() -> None:
        for number in range(CHUNKS):
            urllib.request.urlopen(f"{url}/a.zarr/c/{number}/0/0").read()

    def chunks() -> None:
        assert np.array_equal(rs.open(f"{url}/a.zarr").copy(), expected)

    def shard() -> None:
        key = np.s_[1024:2048] if way == "rows" else np.s_[:, 1024:2048]
        found = rs.open(f"{url}/a.safetensors", "layer7")[key].copy()
        assert np.array_equal(found, np.broadcast_to(np.arange(4096), (4096, 4096))[key])

    expected = field((CHUNKS, 128, 128), 0)
    return {"one at a time": one_at_a_time, "chunks": chunks}.get(way, shard)


def command(*arguments: str) -> list[str]:
    return [sys.executable, str(Path(__file__).resolve()), "--job", *arguments]


def timed(rounds: int, *arguments: str) -> Run:
    """The best time, and the highest peak."""
    runs = []
    for _ in range(rounds):
        shutil.rmtree("out.zarr", ignore_errors=True)
        Path("out.npy").unlink(missing_ok=True)
        os.sync()
        runs.append(measure(command(*arguments)))
    best = min(runs, key=lambda run: run.seconds)
    return Run(best.seconds, best.unsynced, max(run.peak_bytes for run in runs))


def untimed(*arguments: str) -> None:
    subprocess.run(command(*arguments), check=True)


def shown(run: Run) -> str:
    return f"{run.seconds:.2f} s, {run.peak_bytes / MIB:.0f} MiB"


def race_netcdf(rounds: int) -> Iterator[str]:
    untimed("make_netcdf")
    ours = timed(rounds, "netcdf", "restride")
    untimed("check_netcdf")
    days = min(map(str, (8, DAYS)), key=lambda days: timed(1, "netcdf", days).seconds)
    theirs = timed(rounds, "netcdf", days)
    yield f"NetCDF files to time series | {shown(ours)}"
    yield f"the same by xarray with Dask | {shown(theirs)}"


def race_hdf5(rounds: int) -> Iterator[str]:
    untimed("make_hdf5")
    yield f"the interpreter with h5py | {shown(timed(1, 'hdf5', 'nothing'))}"
    yield f"h5py alone reads the volume | {shown(timed(rounds, 'hdf5', 'read'))}"
    for name in "out.npy", "out.zarr":
        yield f"the volume, reoriented, to {name} | {shown(timed(rounds, 'hdf5', name))}"
        untimed("check_hdf5", name)


def race_served(rounds: int) -> Iterator[str]:
    untimed("make_served")
    with servers.Server() as server:
        server.delay = DELAY
        for way, times in ("one at a time", 1), ("chunks", rounds), ("rows", 1), ("columns", 1):
            server.sent.clear()
            run = timed(times, "served", way, server.url)
            requests, sent = len(server.sent) // times, sum(server.sent) / times / MIB
            yield f"served, {way} | {run.seconds:.2f} s, {requests} requests, {sent:.2f} MiB sent"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regex: netcdf, hdf5 or served")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--dir", default=".", help="on the device to measure, with 4 GiB free")
    parser.add_argument("--job", nargs="+", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        if job := globals()[args.job[0]](*args.job[1:]):
            start = time.perf_counter()
            job()
            unsynced = time.perf_counter() - start
            os.sync()
            print(json.dumps({"seconds": time.perf_counter() - start, "unsynced": unsynced}))
        return
    print("| job | measured |\n|---|---|")
    for race in race_netcdf, race_hdf5, race_served:
        if re.search(args.pattern, race.__name__):
            with (
                tempfile.TemporaryDirectory(dir=Path(args.dir).absolute()) as folder,
                chdir(folder),
            ):
                for line in race(args.rounds):
                    print(f"| {line} |", flush=True)


if __name__ == "__main__":
    main()
