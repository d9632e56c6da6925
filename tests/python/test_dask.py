"""`to_dask` under Dask's local schedulers."""

import math
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import arrays, assert_same, counting, run_python, touch
from test_chains import draw_chain
from test_open import bytes_read, linux, saved

pytestmark = pytest.mark.usefixtures("folder", "dask")


def sparse(shape, dtype="f4"):
    """A view of a file of zeros that takes no space."""
    np.lib.format.open_memmap("a.npy", "w+", dtype, shape)
    return rs.open("a.npy")


@settings(max_examples=settings().max_examples // 4)
@given(arrays(), st.sampled_from([saved, rs.view]), st.data())
def test_a_chain_gives_numpys_result(a, source, data):
    view, expected = draw_chain(data.draw, source(a), a)
    sides = tuple(data.draw(st.integers(n // 2, n)) or 1 for n in view.shape)
    array = view.to_dask(data.draw(st.sampled_from([sides, "auto", f"{view.nbytes // 4}B"])))
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    assert_same(np.asarray(array.compute(scheduler="sync"), expected.dtype), expected)


@pytest.mark.parametrize("source", [saved, rs.view])
@pytest.mark.parametrize(
    "chunks",
    [4, -1, (4, -1), [None, 3], {1: 2}, ((1, 5), (7, 0, 3)), np.array([2, 5]), (4, "auto")],
)
def test_chunks_are_as_dask_takes_them(source, chunks):
    import dask.array as da

    a = counting(10, 6)
    array = source(a).T.to_dask(chunks)
    assert array.chunks == da.from_array(a.T, chunks).chunks
    assert_same(array.compute(), a.T)


def test_bad_arguments():
    view = saved(counting(4, 4))
    for options, cause in [
        ({"chunks": (1, 2, 3)}, "same length"),
        ({"chunks": ((1, 1), "auto")}, "add up"),
        ({"chunks": "lots"}, "lots"),
        ({"threads": 0}, "threads"),
    ]:
        with pytest.raises(ValueError, match=cause):
            view.to_dask(**options)


def test_open_sizes_keep_to_their_limit_and_follow_the_file(dask):
    view = sparse((300, 200, 1000))
    for turned in view, view.transpose(2, 0, 1).astype("f8"), view[counting(300) ** 2 % 300].T:
        with dask.config.set({"array.chunk-size": "8MiB"}):
            sides = turned.to_dask().chunksize
        assert turned.to_dask("8MiB").chunksize == sides
        assert 2 << 20 < math.prod(sides) * turned.itemsize <= 8 << 20
        assert sides[turned.shape.index(1000)] == 1000


@linux
def test_slicing_reads_only_what_it_needs():
    array = sparse((4096, 4096)).T.to_dask(2048)
    array[0, 0].compute()
    before = bytes_read()
    for key in np.s_[5:9, 7], np.s_[2040:2050, 2040:2050], np.s_[::512, :3]:
        assert not array[key].compute().any()
    assert bytes_read() - before < 1 << 20


def test_the_graph_is_small_and_holds_a_table_once(dask):
    picks = np.random.default_rng(0).permutation(100_000).astype("i4")
    array = sparse((100_000, 100), "u1")[picks].to_dask((10, 10))
    assert array.npartitions == 100_000
    assert not array.dask.layers[array.name].is_materialized()
    assert len(pickle.dumps(array)) < 2 * picks.nbytes
    (part,) = dask.optimize(array[:100])
    assert len(part.dask) < 300
    assert len(pickle.dumps(part)) < 2 * picks.nbytes


def test_names_follow_the_file_the_steps_and_the_chunks():
    def name(picks=(2, 0, 1), dtype="f4", chunks=2):
        return rs.open("a.npy")[list(picks)].astype(dtype).to_dask(chunks).name

    np.save("a.npy", counting(3, 4))
    names = [name(), name(picks=(2, 1, 0)), name(dtype="f8"), name(chunks=3)]
    code = "print(rs.open('a.npy')[[2, 0, 1]].astype('f4').to_dask(2).name)"
    assert run_python(code) == names[0]
    touch("a.npy")
    assert len({*names, name()}) == 5


@pytest.mark.parametrize("token", [lambda view: view.to_dask().name, lambda view: view])
def test_other_elements_never_have_the_same_token(dask, zarr, token):
    memory, store = counting(4), zarr.create_array("a.zarr", data=counting(4), chunks=(2,))
    views = [rs.view(memory), rs.open("a.zarr"), saved(memory)]
    before = [dask.base.tokenize(token(view)) for view in views]
    memory[0] = store[0] = 9
    # Another file of the same size and time takes the place of the first.
    np.save("b.npy", memory)
    os.utime("b.npy", ns=(0, Path("a.npy").stat().st_mtime_ns))
    Path("b.npy").replace("a.npy")
    views[2] = rs.open("a.npy")
    assert not {dask.base.tokenize(token(view)) for view in views} & set(before)


def test_a_worker_opens_the_file_once_and_only_to_read(monkeypatch):
    a, opened, real = counting(8, 8), [], rs._native.open
    pickled = pickle.dumps(saved(a).T.to_dask(2))
    monkeypatch.setattr(rs._native, "open", lambda path: opened.append(path) or real(path))
    array = pickle.loads(pickled)
    assert not opened
    assert_same(array.compute(), a.T)
    assert opened == [str(Path("a.npy").absolute())]


def test_a_blocks_memory_is_used_again_only_once_nothing_sees_it():
    a = counting(6, 1 << 19).astype("f4")
    array = saved(a).to_dask((1, -1))

    def read(row):
        (source,) = (value for value in array.dask.values() if hasattr(value, "recipe"))
        return source[row : row + 1]

    holders = [read(0)[0, 5:].view("u4"), memoryview(read(1)), read(2)]
    address = read(3).ctypes.data
    assert read(4).ctypes.data == address
    assert_same(holders[0], a[0, 5:].view("u4"))
    assert_same(np.concatenate(holders[1:]), a[1:3])
    assert_same(array.compute(), a)


def test_large_blocks_of_padded_records():
    a = np.zeros(1 << 18, np.dtype("u1,i4", align=True))
    a["f1"] = np.arange(len(a))
    np.testing.assert_array_equal(saved(a).to_dask(-1).compute(), a)


def test_a_file_that_changed_is_an_error():
    view = saved(counting(4))
    array = view.to_dask(2)
    np.save("a.npy", counting(4) + 1)
    touch("a.npy")
    for use in array.compute, pickle.loads(pickle.dumps(array)).compute, view.to_dask:
        with pytest.raises(OSError, match="changed"):
            use()


def test_a_view_of_memory_is_read_when_it_is_computed(torch):
    tensor = torch.zeros(200, 300)
    array = rs.view(tensor).T.to_dask(100)
    tensor += 1
    assert type(array.blocks[0, 0].compute()) is np.ndarray
    assert array.sum().compute() == 60_000
    assert len(pickle.dumps(array.dask[array.name, 0, 0])) < 50_000


@linux
@pytest.mark.parametrize(("options", "starts"), [("", "False"), ("threads=2", "True")])
def test_a_task_keeps_to_its_thread(options, starts):
    sparse((2048, 2048))
    code = f"""
        from pathlib import Path
        arrays = [v.T.to_dask(-1, {options}) for v in (rs.open("a.npy"), rs.view(np.load("a.npy")))]
        for array in arrays:
            array.compute(scheduler="threads")
        names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
        print(any(name.startswith("restride") for name in names))
    """
    assert run_python(code, RESTRIDE_THREADS="2") == starts


def test_without_dask_the_error_says_what_to_install():
    code = """
        assert "dask" not in sys.modules
        sys.modules["dask"] = None
        try:
            rs.view(np.arange(3)).to_dask()
        except ImportError as error:
            print(error)
    """
    assert "pip install 'restride[dask]'" in run_python(code)
