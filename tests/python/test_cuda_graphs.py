"""Calls that are captured in a CUDA graph. `gpu_libraries` says where each library runs."""

import ctypes
import gc

import numpy as np
import pytest

import gpu_libraries
import restride as rs
from support import assert_same, counting


@pytest.fixture(params=["toy-torch", "toy-cupy", "torch", "cupy"])
def gpu(request, monkeypatch):
    library = gpu_libraries.load(request.param, monkeypatch)
    with library.new_stream():
        yield library


def test_a_replay_reads_the_values_that_are_there_then(gpu):
    def steps(view):
        picked = view[[3, 0, 3]].T.astype("f4").affine(np.arange(6.0), 1, axis=0)
        return [picked.pad(1, constant_values=9).copy(), view[mask].copy(), view.sum(0)]

    a = counting(4, 6)
    source, mask = gpu.put(a * 0), a % 5 == 0
    results, replay = gpu.capture(lambda: steps(rs.view(source)))
    for values in a, a[::-1] * 3:
        # The views and their tables are gone, and other work takes memory from the pool.
        gc.collect()
        rs.view(values).copy(out=rs.view(source).flip()[[3, 2, 1, 0], ::-1])
        replay()
        for found, expected in zip(results, steps(rs.view(values)), strict=True):
            assert_same(gpu.get(found), expected)


@pytest.mark.parametrize("dtype", ["i2", "i8", "f4"])
def test_writes_with_temporaries_and_repeats_are_replayed(gpu, dtype):
    def write(view, picked):
        view[...] = view.T
        picked.add(view[0])
        view[[1, 1], 0] = view[2, 1:]
        view[2, 2] = 5

    expected, picks = counting(3, 3).astype(dtype), np.array([2, 1, 2])
    target = gpu.put(expected)
    picked = rs.view(target)[gpu.put(picks)]
    _, replay = gpu.capture(lambda: write(rs.view(target), picked))
    for _ in range(2):
        replay()
        write(rs.view(expected), rs.view(expected)[picks])
        assert_same(gpu.get(target), expected)


def test_what_needs_the_host_is_refused_and_leaves_the_capture_sound(gpu):
    source = gpu.put(counting(3))
    view, earlier = rs.view(source), [rs.view(source)[[2, 0, 1]]]
    earlier[0].copy()

    def work():
        for use in [
            view.tolist,
            lambda: view[source],
            lambda: rs.view(counting(3)).copy(out=source),
            lambda: rs.view(counting(1)).copy(out=view[:1]),
            lambda: rs.view(counting(3)).copy(out=rs.View.concatenate([view[1:], view[:1]])),
        ]:
            with pytest.raises(ValueError, match="cannot be captured in a CUDA graph"):
                use()
        # This frees a table on the device.
        earlier.clear()
        return view.flip().copy()

    flipped, replay = gpu.capture(work)
    replay()
    assert gpu.get(flipped).tolist() == [2, 1, 0]


@pytest.mark.usefixtures("on_standin")
def test_a_graphs_memory_goes_with_it(toy, monkeypatch):
    def free_bytes():
        rs.view(source)[:2] = rs.view(source)[1::-1]
        source.get()
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        with toy.Device(0):
            toy.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    source = gpu_libraries.load("toy-torch", monkeypatch).put(counting(1000))
    gc.collect()
    before = free_bytes()
    with toy.Graph() as graph:
        rs.view(source).flip().copy(out=source)
    graph.replay()
    assert free_bytes() == before - 8000
    graph.reset()
    assert free_bytes() == before


@pytest.mark.usefixtures("on_standin")
def test_another_librarys_array_is_refused(toy, monkeypatch):
    gpu_libraries.load("toy-torch", monkeypatch)
    source, out = rs.view(toy.asarray(counting(3))), rs.view(toy.asarray(counting(3)))
    source.tolist()
    with toy.Graph(), pytest.raises(ValueError, match="make it a PyTorch or CuPy array"):
        source.flip().copy(out=out)
