"""Other libraries' arrays that are not in memory."""

import pickle
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import assert_same, bytes_read, counting, filled, run_python, shapes
from test_chains import draw_chain

pytestmark = pytest.mark.usefixtures("folder")


class Sliced:
    """It counts how often each chunk is touched, and fails if two threads call it at once."""

    def __init__(self, array, chunks=None):
        self.array, self.chunks, self.shape, self.dtype = array, chunks, array.shape, array.dtype
        self.keys, self.busy = [], threading.Lock()

    def __getitem__(self, key):
        assert self.busy.acquire(blocking=False)
        time.sleep(0)
        self.keys.append(key)
        self.busy.release()
        return self.array[key]

    def most_reads(self):
        counts = np.zeros([-(-n // side) for n, side in zip(self.shape, self.chunks, strict=True)])
        # The first call asks for the dtype.
        for key in self.keys[1:]:
            axes = zip(key, self.chunks, strict=True)
            counts[*(slice(own.start // side, -(-own.stop // side)) for own, side in axes)] += 1
        return counts.max()


@settings(max_examples=150)
@given(shapes, st.data())
def test_any_chain_reads_what_it_would_of_memory(shape, data):
    def lengths(n):
        cuts = sorted({0, n, *data.draw(st.lists(st.integers(0, n), max_size=3))})
        return tuple(np.diff(cuts).tolist())

    a = counting(*shape)
    view, expected = draw_chain(data.draw, rs.view(Sliced(a, tuple(map(lengths, shape)))), a)
    assert_same(view.copy(), expected)


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
def test_each_chunk_is_read_once_within_a_small_budget(name):
    source = Sliced(filled((200, 220, 240), "f4"), (32, 32, 32))
    rs.view(source).transpose(2, 0, 1).flip(1).save(name, memory="24M")
    assert source.most_reads() == 1
    assert_same(rs.open(name).copy(), source.array.transpose(2, 0, 1)[:, ::-1])


def test_a_slice_asks_for_no_more_than_it_needs():
    source = Sliced(counting(100, 100, 100))
    assert_same(rs.view(source)[10:20:3, 5].copy(), source.array[10:20:3, 5])
    assert source.keys[1:] == [np.s_[10:20:3, 5:6, 0:100]]


@pytest.mark.parametrize("chunks", [(400, 16, 16), (7, 160, 200), (90, 50, 60)])
@pytest.mark.parametrize("axis", [None, 0, (1, 2)])
def test_a_reduction_reads_each_chunk_once(chunks, axis):
    a = np.random.default_rng(0).integers(0, 100, (400, 160, 200))
    source = Sliced(a, chunks)
    found = rs.view(source)[3:, ::-1].sum(axis)
    assert np.array_equal(found, a[3:, ::-1].sum(axis))
    assert source.most_reads() == 1


def test_a_reduction_with_large_results_reads_each_chunk_once():
    a = filled((9, 2200, 2000), "u1")
    source = Sliced(a, (1, 2200, 2000))
    assert_same(rs.view(source).max(0), a.max(0))
    assert source.most_reads() == 1


def test_a_reduction_reads_a_store_of_time_series_once():
    a = np.random.default_rng(0).integers(0, 100, (400, 160, 200))
    rs.view(a).save("a.zarr", chunks=(-1, 8, 8))
    size = sum(path.stat().st_size for path in Path("a.zarr").rglob("*") if path.is_file())
    for view in rs.open("a.zarr"), rs.open("a.zarr").pad(1).T:
        before = bytes_read()
        assert view.sum() == a.sum()
        assert bytes_read() - before < 1.1 * size


def test_h5py(h5py):
    a = filled((30, 20, 10), ">f4")
    with h5py.File("a.h5", "w") as file:
        packed = file.create_dataset("a", data=a, chunks=(7, 6, 5), compression="gzip")
        packed.dims[0].label = "z"
        file["plain"], file["scalar"], file["text"] = a, 2.5, ["a", "b"]
        for name in "a", "plain":
            assert_same(rs.view(file[name])[[4, 1], ::-2].T.copy(), a[[4, 1], ::-2].T)
        assert rs.view(packed).T.dims == (None, None, "z")
        assert rs.view(file["scalar"]).item() == 2.5
        rs.save("a.npz", {"both": rs.View.concatenate([packed, file["plain"]], "z"), "a": packed})
        assert np.array_equal(np.load("a.npz")["both"], np.concatenate([a, a]))
        with pytest.raises(TypeError, match="object"):
            rs.view(file["text"])
        with pytest.raises(ValueError, match="read-only"):
            rs.view(packed)[0] = 1


@pytest.mark.filterwarnings("ignore:numpy.ndarray size changed")
def test_netcdf_is_unpacked_and_masked_floats_are_nan(netCDF4):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("y", 2)
        file.createDimension("x", 3)
        for name in "packed", "whole":
            variable = file.createVariable(name, "i2", ("y", "x"), zlib=True, fill_value=-1)
            variable[:] = np.ma.masked_equal(counting(2, 3), 0)
        file["packed"].scale_factor = 0.5
        view = rs.view(file["packed"])
        assert_same(view.transpose("x", "y").copy(), np.array([[np.nan, 1.5], [0.5, 2], [1, 2.5]]))
        assert rs.view(file["whole"])[1].tolist() == [3, 4, 5]
        with pytest.raises(ValueError, match="masked elements"):
            rs.view(file["whole"]).save("a.npy")
    assert not Path("a.npy").exists()


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nibabel(nibabel, name):
    image = nibabel.Nifti1Image(filled((20, 30, 40), "f4"), np.eye(4))
    image.set_data_dtype("i2")
    image.to_filename(name)
    image = nibabel.load(name)
    expected = np.asarray(image.dataobj)[::-1, :, 5:9]
    for source in image, image.dataobj:
        assert_same(rs.view(source).flip(0)[..., 5:9].copy(), expected)
    assert not image.in_memory


def test_zarr_and_tifffile_through_it(zarr, tifffile):
    a = filled((5, 64, 48), "u2")
    tifffile.imwrite("a.tif", a, tile=(16, 16), compression="zlib", photometric="minisblack")
    with tifffile.imread("a.tif", aszarr=True) as store:
        assert_same(rs.view(zarr.open(store, mode="r")).T.copy(), a.T)
    view = rs.view(zarr.create_array("a.zarr", data=a, dimension_names=["z", "y", "x"]))
    assert_same(pickle.loads(pickle.dumps(view.flip("y"))).copy(), a[:, ::-1])


def test_dask_and_xarray(dask, xarray):
    import dask.array as da

    a = filled((10, 6), "f4")
    uneven = da.from_array(a, chunks=((3, 1, 4, 2), 4))
    named = xarray.DataArray(uneven, dims=["time", "x"])
    named.to_dataset(name="a").chunk(5).to_zarr("a.zarr", consolidated=False)
    stored = xarray.open_zarr("a.zarr", chunks=None, consolidated=False).a
    for source in uneven, named, named.variable, stored:
        view = rs.view(source).T
        assert view.dims == ((None, None) if source is uneven else ("x", "time"))
        for found in view.copy(), view.to_dask().compute(), pickle.loads(pickle.dumps(view)).copy():
            assert_same(found, a.T)
    assert not stored._in_memory
    with pytest.raises(ValueError, match="not known yet"):
        rs.view(uneven[uneven > 0])


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
def test_their_exception_comes_through_and_nothing_stays(folder, name):
    class Broken(Sliced):
        def __getitem__(self, key):
            if len(self.keys) == 3:
                raise fault
            return super().__getitem__(key)

    fault = ZeroDivisionError("theirs")
    for steps in lambda it: it.T, lambda it: it.pad(1):
        view = steps(rs.view(Broken(np.zeros((64, 1 << 16)), (8, 1 << 16))))
        with pytest.raises(ZeroDivisionError) as caught:
            view.save(name, memory="32M")
        assert caught.value is fault
    assert not list(folder.iterdir())


def test_a_slice_that_is_not_what_was_asked_for_is_an_error():
    source = Sliced(counting(4, 3))
    view = rs.view(source)
    for source.array in counting(2, 3), counting(4, 3) / 2:
        with pytest.raises(ValueError, match=r"should be int64\[4, 3\]"):
            view.copy()


def test_a_long_save_draws_a_bar_only_on_a_terminal():
    code = """
        import io, sys, time, numpy as np, restride as rs
        class Slow:
            shape, dtype, chunks = (12, 1 << 19), np.dtype("f8"), (1, 1 << 19)
            def __getitem__(self, key):
                time.sleep(0.2)
                return np.broadcast_to(0.0, self.shape)[key]
        class Terminal(io.StringIO):
            def isatty(self):
                return True
        sys.stderr = Terminal()
        rs.view(Slow()).save("a.npy", memory="24M")
        text = sys.stderr.getvalue()
        assert "% of 48 MiB" in text and text.endswith(" \\r"), text
        sys.stderr = io.StringIO()
        rs._progress.show(1, 2, 3.0)
        assert not sys.stderr.getvalue()
        """
    run_python(code)
