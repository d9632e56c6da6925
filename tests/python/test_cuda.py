"""Views of a GPU's memory. `gpu_libraries` says where each library runs."""

import ctypes
import gc
import os
import pickle
import subprocess
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpu_libraries
import restride as rs
from support import NATIVE, arrays, assert_same, counting, filled, run_python
from test_chains import draw_chain
from test_element_chains import draw_all

standin = pytest.mark.usefixtures("on_standin")


@pytest.mark.parametrize("order", "CF")
def test_a_copy_is_the_sources_kind_of_array(gpu, order):
    frames = filled((4, 9, 10, 3), "u1")
    view = rs.view(gpu.put(frames))[[3, 1], 1:, :8, ::-1].transpose(0, 3, 1, 2).astype("f4")
    copy = view.affine([1, 2, 4], -1, axis=1).copy(order=order)
    eager = frames[[3, 1], 1:, :8, ::-1].transpose(0, 3, 1, 2).astype("f4")
    assert type(copy) is gpu.kind
    assert_same(gpu.get(copy), eager * np.float32([1, 2, 4])[:, None, None] - 1)
    assert gpu.get(copy).flags[order]


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_one_element_and_none(gpu, shape):
    assert_same(gpu.get(rs.view(gpu.put(np.ones(shape))).T.copy()), np.ones(shape).T)


@settings(max_examples=settings().max_examples // 15)
@given(arrays(NATIVE), st.data())
def test_a_chain_gives_numpys_result(toy, a, data):
    view, expected = draw_chain(data.draw, rs.view(toy.asarray(a)), a)
    assert_same(view.copy().get(), expected)


@settings(max_examples=settings().max_examples // 15)
@given(arrays(NATIVE), st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_element_work_gives_numpys_result(toy, a, data):
    view, expected = draw_all(data.draw, rs.view(toy.asarray(a)), a)
    assert_same(np.asarray(view), expected)


@pytest.mark.parametrize(
    "steps",
    [
        lambda v, _: v.unpack(4).T.pack(4),
        lambda v, _: v.unpack(2, signed=True).clip(-1, None),
        lambda v, _: v.unpack(1)[::-1].pack(1).view("i4"),
        lambda v, _: v.astype("f4").affine(1.5, -9).round().clip(3, 200).astype("u1").T,
        lambda v, _: v.astype("f8").affine(0.37).round(1).astype("c16").conj().imag,
        lambda v, scales: v.astype("f4").affine(scales.repeat(8, 0).repeat(8, 1)).T,
    ],
)
def test_low_precision_has_the_bits_of_the_cpu(gpu, steps):
    a, scales = counting(16, 16).astype("u1"), filled((2, 2), "f4")
    found = steps(rs.view(gpu.put(a)), rs.view(gpu.put(scales))).copy()
    assert type(found) is gpu.kind
    assert_same(gpu.get(found), steps(rs.view(a), rs.view(scales)).copy())


def test_out_may_be_an_array_or_a_view_and_may_overlap(gpu):
    a = counting(5, 5)
    source, out = gpu.put(a), gpu.put(a * 0)
    assert rs.view(source).T.copy(out=out) is out
    assert_same(gpu.get(out), a.T)
    rs.view(source).copy(out=rs.view(out).flip())
    assert_same(gpu.get(out), np.flip(a))
    rs.view(source).T.copy(out=source)
    assert_same(gpu.get(source), a.T)
    with pytest.raises(ValueError, match="shape"):
        rs.view(source)[:1].copy(out=out)
    with pytest.raises(TypeError, match="astype"):
        rs.view(source).astype("f8").copy(out=out)


def test_indices_and_masks_on_the_device(gpu):
    a, picks = counting(4, 5), np.array([3, -4, 3])
    view = rs.view(gpu.put(a))
    assert_same(gpu.get(view[gpu.put(picks)].copy()), a[picks])
    assert_same(gpu.get(view[gpu.put(picks), [0, 4, 1]].copy()), a[picks, [0, 4, 1]])
    assert_same(gpu.get(view[gpu.put(a % 3 == 0)].copy()), a[a % 3 == 0])
    along = np.argsort(-a)
    assert_same(gpu.get(view.take_along_axis(gpu.put(along)).copy()), a[:, ::-1])
    with pytest.raises(IndexError, match="4"):
        view[gpu.put(np.array([0, 4]))]


def test_assignment_and_scatter_add(gpu):
    expected = np.zeros((3, 4), "f4")
    target, picks = gpu.put(expected), np.array([2, 0, 2])
    view, rows = rs.view(target), counting(3, 4)
    view[gpu.put(picks)] = gpu.put(rows)
    expected[picks] = rows
    view[1] = expected[1] = [1, 2, 3, 4]
    view[:, 0] = expected[:, 0] = np.array(7, ">f8")
    view[gpu.put(picks)].add(gpu.put(rows))
    np.add.at(expected, picks, rows)
    view[1:] = view[:-1]
    expected[1:] = expected[:-1]
    rs.copyto(target, -1, where=gpu.put(rows > 9))
    rs.copyto(target, gpu.put(rows), where=[True, False, False, False])
    expected[rows > 9], expected[:, 0] = -1, rows[:, 0]
    assert_same(gpu.get(target), expected)


def test_overlapping_rows_of_an_index_are_written_in_order(gpu):
    expected, values = np.zeros(60, "f4"), counting(3, 40).astype("f4")
    target, index = gpu.put(expected), np.array([[9], [0], [5]]) + np.arange(40)
    rs.view(target)[index] = gpu.put(values)
    rs.view(target)[index].add(gpu.put(values))
    expected[index] = values
    np.add.at(expected, index, values)
    assert_same(gpu.get(target), expected)


def test_joins_and_pads(gpu):
    a, b = counting(2, 3), counting(1, 3).astype("i1")
    view = rs.View.concatenate([gpu.put(a), gpu.put(b)]).pad(1, constant_values=7)
    expected = np.pad(np.concatenate([a, b]), 1, constant_values=7)
    copy = view[gpu.put(np.array([3, 0, 1]))].T.copy()
    assert type(copy) is gpu.kind
    assert_same(gpu.get(copy), expected[[3, 0, 1]].T)
    ragged = rs.View.stack([gpu.put(a[0]), gpu.put(a[1, :1])], fill=-1)
    assert ragged.tolist() == [[0, 1, 2], [3, -1, -1]]
    with pytest.raises(ValueError, match="move one of them"):
        rs.View.concatenate([gpu.put(a), a])


def test_writes_through_a_join(gpu):
    left, right = gpu.put(counting(2)), gpu.put(counting(3) + 2)
    view = rs.View.concatenate([left, right])
    view[...] = view.flip()
    view.windows(3, step=2).add(10)
    assert [*gpu.get(left), *gpu.get(right)] == [14, 13, 22, 11, 10]


def test_an_element_is_a_copy_on_the_device(gpu):
    source = gpu.put(counting(3))
    view = rs.view(source)
    first = view[0]
    view[0], view[2] = view[2], view[0]
    assert type(first) is gpu.kind
    assert_same(gpu.get(first), np.array(0))
    assert gpu.get(source).tolist() == [2, 1, 0]


def test_wider_floats_are_added_before_they_are_rounded(gpu):
    target, values = gpu.put(np.full(2, -6e4, "f2")), gpu.put(np.full(2, 7e4, "f4"))
    rs.view(target).add(values)
    with pytest.raises(TypeError, match="astype"):
        rs.view(target)[[0, 0]].add(values)
    assert gpu.get(target).tolist() == [1e4, 1e4]


@pytest.mark.parametrize("name", ["toy-torch", "torch"])
def test_autograd_learns_of_each_write(name, monkeypatch):
    gpu = gpu_libraries.load(name, monkeypatch)
    source, target = gpu.put(counting(4)), gpu.put(counting(4))

    def version(tensor):
        return tensor._version if name == "torch" else tensor.memory.version

    for write in (
        lambda: rs.view(target).__setitem__(0, 1),
        lambda: rs.view(target).add(source),
        lambda: rs.view(source).copy(out=target),
        lambda: rs.copyto(target, source),
        lambda: rs.concatenate([source], out=target),
    ):
        before = version(source), version(target)
        write()
        assert version(source) == before[0]
        assert version(target) > before[1]


def test_functions_stay_on_the_device(gpu):
    a = counting(2, 3)
    source = gpu.put(a)
    view = rs.view(source)
    assert rs.ascontiguousarray(source) is source
    assert_same(gpu.get(rs.ascontiguousarray(view.T)), a.T)
    assert_same(gpu.get(rs.stack([source, view.flip()], 1)), np.stack([a, np.flip(a)], 1))
    rs.concatenate([view[1:], view[:1]], out=source)
    assert_same(gpu.get(source), a[::-1])


def test_what_asks_for_the_hosts_values_gets_them(gpu, folder):
    a = counting(2, 3)
    view = rs.view(gpu.put(a)).T
    assert_same(np.asarray(view), a.T)
    assert (view.item(2, 1), view.tolist()) == (5, a.T.tolist())
    assert repr(view) == "<restride.View (3, 2) int64: int64[2, 3](cuda:0).T>"
    assert view.explain() != view.explain("F")
    view.save("a.npy")
    assert_same(np.load("a.npy"), a.T)
    factors = gpu.put(np.array([1.0, 2.0]))
    assert_same(view.astype("f8").affine(factors, 0, 1), a.T * [1.0, 2.0])


def test_a_view_does_not_leave_for_another_process(gpu):
    view = rs.view(gpu.put(counting(2, 3)))
    for send in pickle.dumps, rs.View.to_dask:
        with pytest.raises(TypeError, match="cuda:0"):
            send(view)


def test_work_keeps_its_order_on_the_current_stream(gpu):
    a = counting(40, 50)
    source = gpu.put(a * 0)
    view = rs.view(source).T
    with gpu.new_stream():
        rs.copyto(source, gpu.put(a))
        copy = view.copy()
        rs.view(source)[...] = 0
        assert_same(gpu.get(copy), a.T)


def test_mixing_the_host_and_a_device_is_refused(gpu):
    a = counting(2, 2)
    there, here = rs.view(gpu.put(a)), rs.view(a)
    for mix in (
        lambda: there.__setitem__(..., a),
        lambda: here.__setitem__(0, there[0, 0]),
        lambda: there.add(a),
        lambda: rs.copyto(a, there),
        lambda: here[there[0]],
        lambda: rs.stack([there, a]),
        lambda: rs.concatenate([a, there]),
    ):
        with pytest.raises(ValueError, match=r"on cuda:0.*move one"):
            mix()
    assert_same(a, counting(2, 2))


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f8", "c8"])
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_reductions_have_the_types_and_values_of_the_cpu(toy, name, dtype):
    # Sums of whole numbers are the same in any order.
    a = (filled((3, 35, 41), "u1") // 16).astype(dtype)
    views = [rs.view(source)[:, ::-1].transpose(1, 2, 0) for source in (a, toy.asarray(a))]
    for axis in None, 1, (0, 2), ():
        expected, found = (getattr(view, name)(axis, keepdims=True) for view in views)
        assert_same(found.get(), expected)


def test_reductions_of_nans_joins_and_nothing(gpu):
    a = counting(2, 3).astype("f8")
    a[1, 1] = np.nan
    view, out = rs.view(gpu.put(a)), gpu.put(np.zeros(3, "f4"))
    assert type(view.max()) is gpu.kind
    for name in "min", "max":
        np.testing.assert_array_equal(gpu.get(getattr(view, name)(0)), getattr(a, name)(0))
    assert rs.View.concatenate([view[:1]] * 2).sum(0, out=out) is out
    assert gpu.get(out).tolist() == [0, 2, 4]
    assert view[0].sum(out=np.zeros(())) == 3
    assert gpu.get(view[:0].sum(0)).tolist() == [0, 0, 0]
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(gpu.get(view[:0].mean()))
    with pytest.raises(ValueError, match="nothing to compare"):
        view[:0].min()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8"])
def test_integers_add_and_the_last_value_wins_at_repeated_positions(toy, dtype):
    expected, picks = filled((7, 3), dtype), filled(500, "i8", 1) % 6
    target, values = toy.asarray(expected), filled((500, 3), dtype, 2)
    for index in picks, toy.asarray(picks):
        rs.view(target)[index].add(toy.asarray(values))
        np.add.at(expected, picks, values)
        assert_same(target.get(), expected)
        rs.view(target)[index, 1:] = toy.asarray(values[:, :2])
        expected[picks, 1:] = values[:, :2]
        assert_same(target.get(), expected)


def test_an_array_with_only_the_cuda_array_interface(toy):
    class Numba:
        def __init__(self, array, **more):
            self.array = array
            self.__cuda_array_interface__ = {
                **array.elements.__array_interface__,
                "stream": toy.stream(),
                **more,
            }

    a = counting(3, 4)
    source, out = toy.asarray(a * 0), toy.empty((4, 3), int)
    view = rs.view(Numba(source.arranged(lambda x: x[::-1])))
    source.set(a)
    view.T.copy(out=Numba(out))
    assert_same(out.get(), a[::-1].T)
    with pytest.raises(ValueError, match="read-only"):
        view.copy(out=Numba(source, data=(source.memory.address, True)))
    with pytest.raises(ValueError, match="mask"):
        rs.view(Numba(source, mask=source))


def test_gradients_on_the_device_and_on_the_way_there(monkeypatch):
    gpu_libraries.load("torch", monkeypatch)
    import torch

    def steps(x):
        return rs.view(x)[[2, 0, 2]].T.pad(1, "edge").affine(3.0).copy(device="cuda")

    for device in "cpu", "cuda":
        x = torch.rand(3, 4, dtype=torch.float64, device=device, requires_grad=True)
        assert torch.autograd.gradgradcheck(lambda x: steps(x).cpu() ** 2, x)


def test_what_the_gpu_cannot_do_is_refused(gpu):
    view = rs.view(gpu.put(counting(4)))
    with pytest.raises(NotImplementedError, match="wrap"):
        view.take(view, mode="wrap")
    with pytest.raises(TypeError, match="cannot have dtype >i2"):
        view.astype(">i2").copy()
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(view, copy=False)
    with pytest.raises(ValueError, match="read-only"):
        view.broadcast_to((2, 4))[...] = 0


@pytest.mark.parametrize("kind", ["Array", "CuPyArray"])
@pytest.mark.parametrize("handle", [None, 0, 2], ids=["own", "legacy", "per-thread"])
def test_a_view_sees_writes_that_were_queued_after_it_was_made(toy, monkeypatch, kind, handle):
    gpu_libraries.load("toy-cupy", monkeypatch)
    a = counting(6, 7)
    with toy.on_stream(handle):
        source = toy.asarray(a * 0, getattr(toy, kind))
        view = rs.view(source).T
        source.set(a)
        copy = view.copy()
        source.set(-a)
        assert_same(view, -a.T)
        assert_same(copy.get(), a.T)


def test_two_libraries_on_two_streams_wait_for_each_other(toy, monkeypatch):
    gpu_libraries.load("toy-cupy", monkeypatch)
    gpu_libraries.load("toy-torch", monkeypatch)
    a = counting(6, 7)
    out = toy.empty((7, 6), int, kind=toy.Tensor)
    ours, theirs = toy.current.streams, {}
    monkeypatch.setattr(toy.current, "streams", theirs)
    source, stream = toy.asarray(a, toy.CuPyArray), toy.as_cupy.cuda.get_current_stream()
    monkeypatch.setattr(toy.as_cupy.cuda, "get_current_stream", lambda: stream)
    toy.current.streams = ours
    rs.view(source).T.copy(out=out)
    toy.current.streams = theirs
    source.set(-1)
    toy.current.streams = ours
    assert_same(out.get(), a.T)


@pytest.mark.parametrize("name", ["toy-cupy", "cupy"])
def test_cupys_strides_may_be_negative(name, monkeypatch):
    gpu, a = gpu_libraries.load(name, monkeypatch), counting(4, 6)
    source = gpu.put(a)
    source = source[::-1, 1::2] if name == "cupy" else source.arranged(lambda x: x[::-1, 1::2])
    assert_same(gpu.get(rs.view(source).copy()), a[::-1, 1::2])


def test_pytorchs_own_types_and_lazy_bits(monkeypatch):
    gpu_libraries.load("torch", monkeypatch)
    import torch

    tensor = torch.arange(12.0, device="cuda").reshape(3, 4)
    assert torch.equal(rs.view(tensor).T.astype(torch.bfloat16).copy(), tensor.T.bfloat16())
    small = tensor.to(torch.float8_e4m3fn)
    assert torch.equal(rs.view(small).T.copy().float(), small.float().T)
    assert rs.view(torch.tensor([1 + 2j], device="cuda").conj().imag).tolist() == [-2]
    view = rs.view(tensor)
    tensor.untyped_storage().resize_(0)
    with pytest.raises(BufferError, match="resized"):
        view.copy()


def test_a_library_with_no_namespace_needs_out(toy, monkeypatch):
    monkeypatch.delattr(toy.Array, "__array_namespace__")
    source, out = toy.asarray(counting(3)), toy.empty((3,), int)
    with pytest.raises(TypeError, match="pass an `out` that is there"):
        rs.view(source).copy()
    assert rs.view(source).flip().copy(out=out).get().tolist() == [2, 1, 0]
    out.elements.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        rs.view(source).copy(out=out)


def test_a_view_keeps_its_source_alive_and_no_longer(toy):
    source = toy.asarray(counting(3))
    alive, view = weakref.ref(source.memory), rs.view(source).flip()
    del source
    gc.collect()
    assert view.tolist() == [2, 1, 0]
    del view
    assert alive() is None


@standin
def test_nothing_goes_through_the_host_and_nothing_is_waited_for(toy, monkeypatch):
    gpu = gpu_libraries.load("toy-torch", monkeypatch)
    downloaded = toy.driver.standin_downloaded_bytes
    downloaded.restype = ctypes.c_uint64
    a = counting(100, 30)
    source, picks, mask = gpu.put(a), gpu.put(a[:, 0] * 7 % 97), gpu.put(a % 7 < 3)
    before = downloaded()
    view = rs.view(source)
    view[picks].copy(), view[mask].copy(), view[picks].add(source), rs.stack([view, view])
    assert downloaded() - before < 200
    copy = view.T.copy()
    with toy.Device(0), pytest.raises(OSError, match="returned 600"):  # CUDA_ERROR_NOT_READY
        toy.call("cuStreamQuery", toy.stream())
    assert_same(copy.get(), source.get().T)


# Needs no driver to be viewed.
FAKE = """
    import ctypes
    from support import capsule_address
    class Fake:
        def __dlpack_device__(self):
            return 2, 0
        def __dlpack__(self, stream, **options):
            capsule = np.ones(3).__dlpack__(**options)
            ctypes.c_int32.from_address(capsule_address(capsule) + 40).value = 2
            return capsule
    view = rs.view(Fake())
"""
TOY = """
    import toy_gpu
    view = rs.view(toy_gpu.empty((1 << 10, 1 << 10), "f4"))
"""


@standin
@pytest.mark.parametrize(
    ("setup", "environment", "words"),
    [
        (FAKE, {"RESTRIDE_CUDA_DRIVER": "absent.so"}, ["RuntimeError", "driver"]),
        (FAKE, {"STANDIN_DEVICES": "0"}, ["RuntimeError", "device"]),
        (TOY, {"RESTRIDE_NVRTC": "absent.so"}, ["RuntimeError", "NVRTC", "restride[cuda]"]),
        (TOY, {"STANDIN_MEMORY": str(6 << 20)}, ["MemoryError", "4194304"]),
    ],
    ids=["driver", "device", "nvrtc", "memory"],
)
def test_the_error_says_what_is_missing(setup, environment, words):
    attempt = """
    try:
        view.flip().copy(out=view)
    except Exception as error:
        print(type(error).__name__, error)
    """
    printed = run_python(setup + attempt, **environment)
    assert all(word in printed for word in words), printed


@standin
def test_a_librarys_cache_gives_way_to_a_temporary():
    code = """
        import toy_gpu
        sys.modules["torch"] = toy_gpu.as_torch
        array = toy_gpu.empty((1 << 20,), "u1", kind=toy_gpu.Tensor)
        toy_gpu.cached.append(toy_gpu.Memory(2 << 20))
        rs.view(array).flip().copy(out=array)
        print(toy_gpu.cached)
    """
    assert run_python(code, STANDIN_MEMORY=str(7 << 19)) == "[]"


@standin
def test_a_gpu_that_is_newer_than_the_compiler_gets_ptx():
    code = """
        import toy_gpu
        print(rs.view(toy_gpu.asarray(np.arange(3))).flip().copy().get())
    """
    assert run_python(code, STANDIN_CAPABILITY="130") == "[2 1 0]"


@standin
def test_a_second_device():
    printed = run_python(
        """
        import toy_gpu
        sys.modules["torch"], sys.modules["cupy"] = toy_gpu.as_torch, toy_gpu.as_cupy
        first = toy_gpu.asarray(np.arange(2))
        for kind in toy_gpu.Array, toy_gpu.Tensor, toy_gpu.CuPyArray:
            with toy_gpu.Device(1):
                view = rs.view(toy_gpu.asarray(np.arange(2), kind))
            copy = rs.view(view.flip().copy()).flip().copy()
            assert (copy.device.ordinal, copy.get().tolist()) == (1, [0, 1])
        assert toy_gpu.make("cuCtxGetCurrent") == 0
        assert view.flip().copy(out=first).get().tolist() == [1, 0]
        copy = rs.view(first).copy(device=1)
        assert (copy.device.ordinal, copy.get().tolist()) == (1, [1, 0])
        for mix in lambda: view.add(first), lambda: view[first]:
            try:
                mix()
            except ValueError as error:
                print(error)
        """,
        STANDIN_DEVICES="2",
    )
    assert printed.splitlines() == [
        f"the array is on cuda:1, but {role} is on cuda:0: move one of them first"
        for role in ("the value", "its index")
    ]


@standin
def test_nvrtc_is_found_in_a_wheels_folder(tmp_path):
    library = tmp_path / "nvidia/cu13/lib/libnvrtc.so.13"
    library.parent.mkdir(parents=True)
    # An empty library of NVRTC's name, whose functions are the stand-in's.
    link = ["-shared", f"-Wl,-soname,{library.name},--no-as-needed", os.environ["RESTRIDE_NVRTC"]]
    subprocess.run(["cc", *link, "-o", library], check=True)
    code = f"""
        import os, toy_gpu
        del os.environ["RESTRIDE_NVRTC"]
        sys.path.insert(0, {str(tmp_path)!r})
        print(rs.view(toy_gpu.asarray(np.arange(3))).flip().copy().get())
    """
    assert run_python(code, LD_LIBRARY_PATH="") == "[2 1 0]"


@standin
def test_the_real_wheel_compiles_once_it_is_loaded():
    """This has a process without the stand-in driver, whose private tables NVRTC would ask for."""
    if not os.environ.get("CI"):
        pytest.importorskip("nvidia.cu13")
    code = """
        import ctypes, restride._cuda
        restride._cuda.load_nvrtc()
        nvrtc, program = ctypes.CDLL("libnvrtc.so.13"), ctypes.c_void_p()
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), b"__global__ void f() {}", None, 0, 0, 0)
        print(nvrtc.nvrtcCompileProgram(program, 0, None))
    """
    assert run_python(code, LD_LIBRARY_PATH="", RESTRIDE_NVRTC="") == "0"
