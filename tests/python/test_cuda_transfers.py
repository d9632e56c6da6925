"""Copies between the host, files and a GPU. `gpu_libraries` says where each library runs."""

import sys

import numpy as np
import pytest

import gpu_libraries
import restride as rs
from support import assert_same, bytes_read, counting, filled, run_python

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("name", ["toy-torch", "toy-cupy", "torch", "cupy"])
def test_a_shard_of_a_checkpoint_goes_to_the_device_and_back(name, monkeypatch):
    gpu, like = gpu_libraries.load(name, monkeypatch), name.rpartition("-")[2]
    weight = filled((6, 8), "f4")
    rs.save("model.safetensors", {"weight": weight})
    expected = weight[:, 4:].T.astype("f2")
    for source in rs.open("model.safetensors"), rs.view(weight):
        shard = source[:, 4:].T.astype("f2")
        for options in {"device": "cuda"}, {"device": "cuda:0", "order": "F"}, {"device": 0}:
            found = shard.copy(like=like, **options)
            assert type(found) is gpu.kind
            assert_same(gpu.get(found), expected)
    back = rs.view(found).T.copy(device="cpu")
    assert_same(back.numpy() if like == "torch" else back, expected.T)
    assert_same(rs.view(found).copy(like="numpy"), expected)
    assert type(shard.copy(like=found)) is gpu.kind


def test_the_library_that_is_imported_makes_the_result(toy, monkeypatch):
    gpu = gpu_libraries.load("toy-cupy", monkeypatch)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert type(rs.view(counting(2)).copy(device="cuda")) is gpu.kind
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match="PyTorch or CuPy"):
        rs.view(counting(2)).copy(device="cuda")


def test_out_may_lie_on_the_other_side(gpu):
    a = counting(4, 3)
    np.save("a.npy", a)
    for source in rs.view(a), rs.open("a.npy"), rs.View.concatenate([rs.open("a.npy")[:1], a[1:]]):
        out = gpu.put(a * 0)
        assert source.copy(out=out) is out
        assert_same(gpu.get(out), a)
        source.copy(out=rs.view(out)[[2, 0, 3, 1]].flip(1))
        assert_same(gpu.get(out)[[2, 0, 3, 1], ::-1], a)
        source.copy(out=rs.View.concatenate([rs.view(out)[2:], rs.view(out)[:2]]))
        assert_same(gpu.get(out), np.roll(a, 2, 0))
    assert_same(gpu.get(rs.concatenate([a[:1], a[1:]], out=out)), a)
    assert_same(rs.view(out).T.copy(out=np.empty((3, 4), int, "F")), a.T)
    assert gpu.get(rs.view(a).sum(0, out=gpu.put(a[0]))).tolist() == [18, 22, 26]


def test_dlpack_exports_a_copy_on_the_device_or_the_host(toy):
    view = rs.view(toy.asarray(counting(2, 3))).T

    class Consumer:
        __dlpack_device__ = view.__dlpack_device__

        def __dlpack__(self, **options):
            return view.__dlpack__(stream=options["stream"])

    assert view.__dlpack_device__() == (2, 0)
    assert_same(rs.view(Consumer()), counting(2, 3).T)
    assert_same(np.from_dlpack(view, device="cpu"), counting(2, 3).T)


@pytest.mark.parametrize("name", ["a.npy", "a.zarr", "a.npz"])
def test_a_transposition_of_many_pieces_reads_its_file_once(toy, name):
    a = filled((1100, 1500), "f8")
    rs.view(a).save(name, **({"compress": True} if name == "a.npz" else {}))
    view, out = rs.open(name).T, toy.empty(a.T.shape, "f8")
    # The first run may compile kernels, and read them.
    for _ in range(2):
        before = bytes_read()
        view.copy(out=out, memory="32M")
    assert bytes_read() - before < 1.3 * a.nbytes
    assert_same(out.get(), a.T)


def test_large_copies_in_any_order_arrive_whole(toy):
    a = filled((3, 700, 600), "f8")
    there = toy.empty(a.T.shape, "f8")
    rs.view(a).T.copy(out=there)
    assert_same(rs.view(there).copy(out=np.empty_like(a).T), a.T)
    rs.view(there)[1:].save("a.zarr", memory="24M")
    assert_same(rs.open("a.zarr"), a.T[1:])


@pytest.mark.usefixtures("on_standin")
def test_no_side_holds_a_second_copy():
    code = """
        import toy_gpu
        from support import peak_memory
        row = toy_gpu.asarray(np.arange(1 << 20, dtype="i4"))
        view = rs.view(row).broadcast_to((64, 1 << 20))
        view[:3].save("warm.npy")
        before = peak_memory()
        view.save("a.npy", memory="16M")
        print((peak_memory() - before) >> 20, np.load("a.npy", "r")[-1, -1])
    """
    grown, last = map(int, run_python(code, STANDIN_MEMORY=str(32 << 20)).split())
    assert last == (1 << 20) - 1
    assert grown < 16 + 64


def test_a_budget_that_is_too_small_is_refused(toy):
    rs.view(np.ones(1 << 22)).save("a.zarr", chunks=-1)
    for options in {}, {"out": toy.empty((1 << 22,), "f8")}:
        with pytest.raises(ValueError, match="memory"):
            rs.open("a.zarr").copy(memory="1M", **options)


@pytest.mark.parametrize("name", ["toy-torch", "torch"])
def test_large_joins_come_down_and_files_go_up_into_joins(name, monkeypatch):
    gpu, a = gpu_libraries.load(name, monkeypatch), filled((17 << 20,), "u1")
    view = rs.view(gpu.put(a))
    assert_same(view.pad(1).copy(like="numpy"), np.pad(a, 1))
    np.save("a.npy", a[:100])
    rs.open("a.npy").copy(out=rs.View.concatenate([view[5:100], view[:5]]))
    assert view[:100].tolist() == np.roll(a[:100], 5).tolist()
