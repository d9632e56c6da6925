"""Views of one file share its descriptor and its headers."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import bytes_read, counting, run_python

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc"),
]
COUNT = 300


def descriptors():
    targets = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
    return sum(target.startswith(f"{Path.cwd()}/") for target in targets)


@pytest.fixture(params=["m.npz", "m.safetensors", "m.zarr"])
def path(request):
    """A file whose array `wK` holds K, and whose headers are old enough to be used again."""
    np.savez("m.npz", **{f"w{k}": np.full(2, k) for k in range(COUNT)})
    if request.param != "m.npz":
        line = [sys.executable, "-m", "restride", "convert", "m.npz", request.param]
        subprocess.run(line, check=True)
    if request.param == "m.zarr":
        with warnings.catch_warnings(action="ignore"):
            pytest.importorskip("zarr").consolidate_metadata("m.zarr")
    absolute = str(Path(request.param).absolute())
    rs.open(absolute, "w0")
    time.sleep(0.05)
    rs.open(absolute, "w0")
    return absolute


def test_many_views_have_one_descriptor_which_closes_with_the_last(path):
    with ThreadPoolExecutor(4) as pool:
        views = list(pool.map(lambda k: rs.open(path, f"w{k}"), range(COUNT)))
    views += pickle.loads(pickle.dumps(views))
    assert descriptors() == 1
    assert [view.tolist() for view in views] == [[k, k] for k in range(COUNT)] * 2
    del views[1:]
    assert descriptors() == 1
    del views
    assert descriptors() == 0


def test_headers_are_read_once_although_no_view_is_kept(path):
    start = bytes_read()
    pickles = [pickle.dumps(rs.open(path, f"w{k}")) for k in range(COUNT)]
    assert [pickle.loads(each).shape for each in pickles] == [(2,)] * COUNT
    assert bytes_read() - start < COUNT * 4000


def test_a_change_that_leaves_the_headers_has_them_read_once_more():
    np.savez("m.npz", **{f"w{k}": np.full(2, k) for k in range(COUNT)})
    views = [rs.open("m.npz", f"w{k}") for k in range(COUNT)]
    os.utime("m.npz", (0, 0))
    start = bytes_read()
    assert [view.sum() for view in views] == list(range(0, 2 * COUNT, 2))
    # Each member is read through a buffer of 64 KiB.
    assert bytes_read() - start < COUNT * 70_000


def test_parts_of_a_raw_file_share_it():
    counting(50).astype("u1").tofile("a.bin")
    views = [rs.open("a.bin", dtype="u1", shape=1, offset=k) for k in range(50)]
    assert ([view.item() for view in views], descriptors()) == (list(range(50)), 1)


def test_a_relative_path_is_looked_up_anew():
    views = []
    for k in range(3):
        Path("inner").mkdir()
        os.chdir("inner")
        np.savez("m.npz", w=k)
        views.append(rs.open("m.npz", "w"))
    assert [view.item() for view in views] == [0, 1, 2]


def test_the_arrays_of_a_group_are_never_stale():
    rs.view(counting(2)).save("g.zarr", "a")
    time.sleep(0.05)
    held = [rs.open("g.zarr", "a") for _ in range(2)]
    rs.view(counting(3)).save("g.zarr", "a", force=True)
    rs.view(counting(4)).save("g.zarr", "sub/b")
    assert (rs.open("g.zarr", "a").shape, rs.open("g.zarr", "/sub/b").shape) == ((3,), (4,))
    shutil.rmtree("g.zarr/sub")
    rs.view(counting(2)).save("outside.zarr")
    for name in ("sub/b", "../outside.zarr", "./a", "a/c", ""):
        with pytest.raises(KeyError, match='it holds "a"'):
            rs.open("g.zarr", name)
    assert held[0].shape == (2,)


def test_the_arrays_in_a_group_with_bad_metadata_can_be_opened_by_name():
    rs.view(counting(3)).save("g.zarr", "sub/x")
    Path("g.zarr/sub/zarr.json").write_text(json.dumps([]))
    assert rs.open("g.zarr", "sub/x").tolist() == [0, 1, 2]


def test_a_child_that_is_forked_while_threads_open_the_file_opens_it_too():
    np.savez("m.npz", w=counting(3))
    printed = run_python("""
        import os, signal, threading, warnings
        warnings.simplefilter("ignore")
        done = threading.Event()
        def churn():
            while not done.is_set():
                rs.open("m.npz", "w")
        threads = [threading.Thread(target=churn) for _ in range(3)]
        [thread.start() for thread in threads]
        statuses = set()
        for _ in range(30):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(rs.open("m.npz", "w").tolist() != [0, 1, 2])
            statuses.add(os.waitpid(child, 0)[1])
        done.set()
        print(statuses)
    """)
    assert printed.strip() == "{0}"
