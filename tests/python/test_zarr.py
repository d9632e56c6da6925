"""Zarr stores, with the `zarr` package as their writer and as their reader."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import NUMERIC, arrays, assert_same, counting, filled, run_python, touch
from test_chains import draw_chain

pytestmark = pytest.mark.usefixtures("folder")
fewer = settings(max_examples=settings().max_examples // 8)


def sides(draw, shape):
    return tuple(draw(st.integers(max(1, n // 3), n + 1)) for n in shape)


def native(a):
    return np.asarray(a).astype(a.dtype.newbyteorder("="))


@fewer
@given(arrays(NUMERIC), st.sampled_from([2, 3]), st.data())
def test_a_chain_on_a_store_gives_numpys_result(zarr, a, version, data):
    options = {"chunks": sides(data.draw, a.shape), "zarr_format": version, "overwrite": True}
    zarr.create_array("a.zarr", shape=a.shape, dtype=a.dtype.str, **options)[...] = a
    view, expected = draw_chain(data.draw, rs.open("a.zarr"), a)
    for each in view, pickle.loads(pickle.dumps(view)):
        assert_same(native(each.copy()), native(expected))


@fewer
@given(arrays(NUMERIC), st.data())
def test_zarr_reads_what_a_chain_saves(zarr, a, data):
    view, expected = draw_chain(data.draw, rs.view(a), a)
    view.save("a.zarr", chunks=sides(data.draw, view.shape), force=True)
    assert_same(native(zarr.open_array("a.zarr")[...]), native(expected))


#: How people store arrays, as keywords of `create_array`.
FORMS = {
    "plain": lambda zarr: {"compressors": None},
    "zstd": lambda zarr: {"compressors": zarr.codecs.ZstdCodec(level=5, checksum=True)},
    "gzip": lambda zarr: {"compressors": zarr.codecs.GzipCodec()},
    "blosc": lambda zarr: {"compressors": zarr.codecs.BloscCodec(shuffle="bitshuffle")},
    "crc32c": lambda zarr: {"compressors": [zarr.codecs.ZstdCodec(), zarr.codecs.Crc32cCodec()]},
    "sharded": lambda zarr: {"shards": (8, 12, 5)},
    "sharded, plain": lambda zarr: {"shards": (8, 12, 5), "compressors": None},
    "transposed": lambda zarr: {"filters": [zarr.codecs.TransposeCodec(order=(2, 0, 1))]},
    "big-endian": lambda zarr: {"serializer": zarr.codecs.BytesCodec(endian="big")},
    "dotted keys": lambda zarr: {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "v2": lambda zarr: {"zarr_format": 2},
    "v2, plain, F": lambda zarr: {"zarr_format": 2, "compressors": None, "order": "F"},
    "v2, blosc": lambda zarr: {"zarr_format": 2, "compressors": {"id": "blosc", "cname": "lz4"}},
    "v2, gzip": lambda zarr: {"zarr_format": 2, "compressors": {"id": "gzip"}},
    "v2, zlib": lambda zarr: {"zarr_format": 2, "compressors": {"id": "zlib"}},
    "v2, nested": lambda zarr: {
        "zarr_format": 2,
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_goes_both_ways_with_missing_chunks(zarr, form):
    a = np.full((13, 17, 5), np.nan, "f4")
    options = {"chunks": (4, 6, 5), "fill_value": np.nan, **FORMS[form](zarr)}
    store = zarr.create_array("a.zarr", shape=a.shape, dtype=a.dtype, **options)
    store[5:, 3:11] = a[5:, 3:11] = filled((8, 8, 5), "f4")
    view = rs.open("a.zarr").transpose(2, 0, 1)
    assert_same(native(view[1:, ::-2, 7].copy()), a.transpose(2, 0, 1)[1:, ::-2, 7])
    view.save("b.zarr")
    out = zarr.open_array("b.zarr")
    assert (out.metadata.zarr_format, out.chunks) == (3, (5, 4, 6))
    assert_same(native(out[...]), a.transpose(2, 0, 1))


@pytest.mark.parametrize("dtype", ["<M8[D]", ">M8[ns]", "<m8[s]"])
def test_times_without_a_fill_value_are_missing_as_nat(zarr, dtype):
    options = {"chunks": (2,), "fill_value": None, "zarr_format": 2}
    zarr.create_array("a.zarr", shape=(4,), dtype=dtype, **options)[:2] = np.ones(2, dtype)
    expected = native(np.array([1, 1, "NaT", "NaT"], dtype))
    rs.open("a.zarr").save("b.zarr")
    for path in "a.zarr", "b.zarr":
        assert_same(native(zarr.open_array(path)[:]), expected)
        assert_same(native(rs.open(path).copy()), expected)


def test_bfloat16(ml_dtypes):
    """zarr-python lacks the type, so the store is made by hand."""
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": [4],
        "data_type": "bfloat16",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": -0.5,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
    }
    Path("a.zarr/c").mkdir(parents=True)
    Path("a.zarr/zarr.json").write_text(json.dumps(metadata))
    Path("a.zarr/c/0").write_bytes(bytes.fromhex("803f 40c0"))
    assert_same(rs.open("a.zarr").copy(), np.array([1, -3, -0.5, -0.5], ml_dtypes.bfloat16))
    rs.open("a.zarr").flip().save("b.zarr")
    written = json.loads(Path("b.zarr/zarr.json").read_text())
    assert (written["data_type"], written["fill_value"]) == ("bfloat16", -0.5)
    chunks = {path.name: path.read_bytes() for path in Path("b.zarr/c").iterdir()}
    assert chunks == {"1": bytes.fromhex("40c0 803f")}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.parametrize("options", ["codec='zstd'", "codec='blosc', shards=-1"])
def test_forked_workers_read_and_write_after_the_parent_has(options):
    code = f"""
        import multiprocessing
        a = np.arange(512 * 512).reshape(512, 512)
        rs.view(a).save("a.zarr", chunks=64, {options})
        view = rs.open("a.zarr").T
        def is_right(number):
            view.save(f"{{number}}.zarr")
            copies = view.copy(threads=2), rs.open(f"{{number}}.zarr").copy()
            return all(np.array_equal(copy, a.T) for copy in copies)
        assert is_right(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map_async(is_right, [1, 2]).get(60))
    """
    assert run_python(code) == "True True"


def test_info_and_groups(zarr):
    root = zarr.create_group("g.zarr", attributes={"site": "Ås"})
    options = {"dimension_names": ["t", None], "attributes": {"units": ["K", 1.5]}}
    root.create_array("raw/a", data=counting(8, 6), chunks=(2, 3), shards=(4, 6), **options)
    root.create_array("b", data=np.ones(3, "f2"), compressors=None)
    info = rs.info("g.zarr")
    assert (info.format, info.attributes) == ("zarr", {"site": "Ås"})
    b, a = sorted(info, key=lambda array: array.name)
    assert (a.name, a.shape, a.dtype, a.nbytes) == ("raw/a", (8, 6), int, 384)
    assert (a.chunks, a.shards, a.compressed, "zstd" in a.codecs) == ((2, 3), (4, 6), True, True)
    assert (a.dimension_names, a.attributes) == (("t", None), options["attributes"])
    assert (b.shards, b.compressed, b.dimension_names, b.attributes) == (None, False, None, {})
    for view in rs.open("g.zarr", "raw/a"), rs.open("g.zarr/raw/a"):
        assert_same(pickle.loads(pickle.dumps(view.T)), counting(8, 6).T)
    with pytest.raises(KeyError, match="raw/a"):
        rs.open("g.zarr", "raw/b")

    rs.open("g.zarr", "raw/a").T.save("h.zarr", "turned/a")
    out = zarr.open_group("h.zarr")["turned/a"]
    assert (out.metadata.dimension_names, dict(out.attrs)) == ((None, "t"), options["attributes"])
    assert_same(out[...], counting(8, 6).T)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (lambda a: a.transpose(1, 0, 2, 3), "ctyx"),
        (lambda a: a.astype("f4").T.flip(), "xyct"),
        (lambda a: a.moveaxis([0, 1], [-1, 0]), "cyxt"),
        (lambda a: a[..., :1, :1].swapaxes(2, 3), "tcxy"),
        (lambda a: a[0, :, None].T, "xy-c"),
        (lambda a: a[None, ..., np.int64(1)], "-tcy"),
        (lambda a: a[:, :, [2, 0]], "tcyx"),
        (lambda a: a.rearrange("t c y x -> c t y x"), "ctyx"),
        (lambda a: a.reshape(1, 3, 4), "-yx"),
    ],
)
def test_names_follow_axes_of_length_1(zarr, steps, expected):
    zarr.create_array("a.zarr", data=counting(1, 1, 3, 4), dimension_names=list("tcyx"))
    steps(rs.open("a.zarr")).save("b.zarr")
    names = zarr.open_array("b.zarr").metadata.dimension_names
    assert "".join(name or "-" for name in names) == expected


def test_a_codec_and_compress_exclude_each_other():
    with pytest.raises(ValueError, match="a codec says whether to compress"):
        rs.view(counting(2)).save("a.zarr", compress=False, codec="zstd")


def test_other_formats_have_no_chunks():
    np.save("a.npy", counting(2))
    (array,) = info = rs.info("a.npy")
    assert (array.chunks, array.shards, array.codecs) == (None, None, ())
    assert (array.dimension_names, array.attributes, info.attributes) == (None, {}, {})


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [(4, (4, 4)), (-1, (6, 10)), ([None, 3], (6, 3)), (np.array([2, -1]), (2, 10))],
)
def test_the_forms_of_chunks(zarr, chunks, expected):
    rs.view(counting(6, 10)).save("a.zarr", chunks=chunks)
    assert zarr.open_array("a.zarr").chunks == expected


@pytest.mark.parametrize(
    ("options", "codecs"),
    [
        ({}, ["ZstdCodec"]),
        ({"compress": False}, []),
        ({"codec": "gzip:1"}, ["GzipCodec"]),
        ({"codec": "blosc:lz4"}, ["BloscCodec"]),
    ],
)
def test_codecs(zarr, options, codecs):
    rs.view(counting(60, 10)).T.save("a", format="zarr", **options)
    out = zarr.open_array("a")
    assert [type(codec).__name__ for codec in out.compressors] == codecs
    assert_same(out[...], counting(60, 10).T)


def test_shards(zarr):
    rs.view(counting(9, 10)).save("a.zarr", chunks=(2, 5), shards=(4, -1))
    out = zarr.open_array("a.zarr")
    assert (out.chunks, out.shards) == ((2, 5), (4, 10))
    assert_same(out[...], counting(9, 10))


def test_rows_become_columns_in_a_small_budget(zarr):
    a = filled((1024, 1024), "f4")
    zarr.create_array("a.zarr", data=a, chunks=(32, 1024))
    rs.open("a.zarr").save("b.zarr", chunks=(-1, 32), memory="1M")
    assert_same(zarr.open_array("b.zarr")[...], a)
    assert sorted(path.name for path in Path().iterdir()) == ["a.zarr", "b.zarr"]


def test_a_refused_save_writes_nothing():
    view = rs.view(counting(4, 4))
    for path, options, cause in [
        ("a.zarr", {"chunks": (2,)}, "chunk"),
        ("a.zarr", {"chunks": (2, 0)}, "chunk"),
        ("a.zarr", {"chunks": -2}, "chunk"),
        ("a.zarr", {"codec": "rar"}, "rar"),
        ("a.npy", {"codec": "zstd"}, "codec"),
    ]:
        with pytest.raises(ValueError, match=cause):
            view.save(path, **options)
    with pytest.raises(TypeError, match="chunks"):
        view.save("a.zarr", chunks="auto")
    assert not any(Path().iterdir())


def test_force_replaces_only_an_array(zarr):
    view = rs.view(counting(4))
    view.save("a.zarr")
    with pytest.raises(FileExistsError):
        view.save("a.zarr")
    rs.open("a.zarr").flip().save("a.zarr", force=True)
    assert_same(zarr.open_array("a.zarr")[...], counting(4)[::-1])
    Path("notes.zarr").mkdir()
    Path("notes.zarr/thesis.txt").write_text("precious")
    with pytest.raises((OSError, ValueError), match=r"notes\.zarr"):
        view.save("notes.zarr", force=True)
    assert Path("notes.zarr/thesis.txt").read_text() == "precious"


def test_a_corrupt_chunk_is_named(zarr):
    zarr.create_array("a.zarr", data=counting(8, 8), chunks=(4, 4))
    Path("a.zarr/c/1/0").write_bytes(b"rubbish")
    assert_same(rs.open("a.zarr")[:4], counting(4, 8))
    with pytest.raises(ValueError, match="c/1/0"):
        rs.open("a.zarr").copy()


@pytest.mark.parametrize(("version", "metadata"), [(2, ".zarray"), (3, "zarr.json")])
def test_a_store_that_was_made_anew_or_removed_is_noticed(zarr, dask, version, metadata):
    group = zarr.create_group("g.zarr", zarr_format=version)
    group.create_array("a", data=counting(4))
    view = rs.open("g.zarr")
    pickled, array = pickle.dumps(view), view.to_dask()
    group.create_array("a", data=counting(4) + 1, overwrite=True)
    touch(f"g.zarr/a/{metadata}")
    for _ in range(2):
        for use in lambda: pickle.loads(pickled), array.compute:
            with pytest.raises(OSError, match=r"g\.zarr"):
                use()
        shutil.rmtree("g.zarr", ignore_errors=True)


def test_dask_chunks_follow_the_stores(zarr, dask):
    zarr.create_array("a.zarr", shape=(1000, 900, 800), dtype="u2", chunks=(10, 900, 50))
    view = rs.open("a.zarr").transpose(2, 0, 1).astype("f4")
    assert view.to_dask("1kB").chunksize == (50, 10, 900)
    assert view.to_dask("8MB").chunksize == (100, 20, 900)
    assert view.to_dask((-1, "auto", -1)).chunksize == (800, 40, 900)
    assert view[::2, 3].to_dask("1kB").chunksize == (50, 900)
    rows, pixels = rs.open("a.zarr").reshape(1000, -1).to_dask("1kB").chunksize
    assert (10 <= rows < 20, pixels) == (True, 900 * 800)


def test_chunks_that_cross_the_stores_get_a_warning(zarr, dask):
    import dask.array as da

    zarr.create_array("a.zarr", data=counting(20, 20), chunks=(1, 20))
    with pytest.warns(da.PerformanceWarning, match="about 10 times") as caught:
        array = rs.open("a.zarr").to_dask((-1, 2))
    assert caught[0].filename == __file__
    assert_same(array.compute(), counting(20, 20))


def test_a_group_replaces_a_group():
    rs.save("g.zarr", {"a": np.arange(3)})
    rs.save("g.zarr", {"b": np.arange(2)}, force=True)
    assert {name: v.tolist() for name, v in rs.open_all("g.zarr").items()} == {"b": [0, 1]}
