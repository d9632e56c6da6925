"""The benchmark for Zarr and Dask, on sizes small enough to take no time, and with no cluster."""

import importlib.util
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from test_command import COMMAND

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux for its cores"),
    pytest.mark.usefixtures("zarr", "distributed"),
]
ARGS = Namespace(size=1 << 16, chunk=1 << 14, memory="1M", command=str(COMMAND))


def script(name):
    path = Path(__file__).parents[2] / f"benches/zarr/{name}.py"
    spec = importlib.util.spec_from_file_location(name, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("kind", ["rechunk", "memory", "store"])
def test_every_way_is_right_and_the_check_finds_one_wrong_element(folder, monkeypatch, kind, codec):
    run, jobs = script("run"), script("jobs")
    monkeypatch.setattr("os.sync", lambda: None)
    fields = run.case_of(kind, codec, str(folder), ARGS)
    jobs.make(case := jobs.Case(**fields))
    ways = {setup.way: setup for side in run.setups(kind).values() for setup in side}
    ways.pop("p2p", None)
    for way, setup in ways.items():
        run.shutil.rmtree("out.zarr", ignore_errors=True)
        if setup == run.COMMAND:
            assert run.run(fields, setup, ARGS).peak_bytes > 0
        else:
            jobs.run(case, "threads", way, setup.factor)
        jobs.check(case, way, setup.factor)
    jobs.np.load("in.npy", "r+").flat[-1] += 1
    with pytest.raises(SystemExit, match="wrong"):
        jobs.check(case, way, 1)
