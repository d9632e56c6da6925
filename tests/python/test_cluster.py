"""`to_dask` on a real cluster: two worker processes on loopback."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting, touch
from test_open import saved

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture(scope="module")
def client(distributed, dask, tmp_path_factory):
    # With no dashboard, the scheduler and the workers still answer health checks over HTTP.
    loopback = "127.0.0.1:0"
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("cluster"))}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": loopback},
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_files_and_memory(client):
    a, picks = counting(30, 40, 5), np.arange(30) ** 2 % 30
    expected = a[picks, ::-1].transpose(2, 0, 1).astype("f4")
    for view in saved(a), rs.view(a):
        array = view[picks, ::-1].transpose(2, 0, 1).astype("f4").to_dask((2, 16, 16))
        assert_same(client.compute(array).result(), expected)
        assert_same(client.compute(array[1, 3:20].max(0)).result(), expected[1, 3:20].max(0))


def test_from_one_store_to_another(client, zarr):
    a = counting(60, 50)
    zarr.create_array("in.zarr", data=a, chunks=(10, 25))
    array = rs.open("in.zarr").T.astype("f4").to_dask("2kB")
    assert array.npartitions > 1
    client.compute(array.to_zarr(str(Path("out.zarr").absolute()), compute=False)).result()
    assert_same(zarr.open_array("out.zarr")[:], a.T.astype("f4"))


def test_a_view_is_an_argument_of_any_task(client):
    assert client.submit(np.sum, saved(counting(10, 10)).T[0]).result() == 450


def test_a_worker_notices_a_changed_file(client):
    array = saved(counting(4, 4)).to_dask(2)
    touch("a.npy")
    with pytest.raises(OSError, match="changed"):
        client.compute(array).result()


def test_the_result_is_right_when_a_worker_is_killed_midway(client, folder):
    a = counting(64, 48)
    log, gate = folder / "log", folder / "gate"
    log.touch()

    def hold(block):
        """Lets some blocks through, and then holds each worker in the middle of a task."""
        with log.open("a") as lines:
            print(os.getpid(), file=lines)
        while log.read_text().split().count(str(os.getpid())) > 3 and not gate.exists():
            time.sleep(0.01)
        return block

    array = saved(a).T.astype("f4").to_dask(8)
    victim = min(client.run(os.getpid).values())
    result = client.compute(array.map_blocks(hold, meta=array))
    try:
        deadline = time.monotonic() + 60
        while log.read_text().split().count(str(victim)) <= 3:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert not result.done()
        os.kill(victim, signal.SIGKILL)
    finally:
        gate.touch()
    assert_same(result.result(timeout=60), a.T.astype("f4"))
    # The block that it held, and the three that it had finished, were read again.
    assert len(log.read_text().split()) >= array.npartitions + 4
    client.wait_for_workers(2, timeout=60)
    assert victim not in client.run(os.getpid).values()
