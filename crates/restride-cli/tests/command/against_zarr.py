"""Stores that the zarr package writes are read, and it reads those that the command writes."""

import json
import warnings
from pathlib import Path

import numcodecs
import numpy as np
import zarr
from exchange import assert_same, convert, explain, info, random_bits
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)

# About types and metadata that the specification does not have yet.
warnings.simplefilter("ignore")
CUBE = random_bits("<i4", (7, 10, 5))


def create(data, path="in.zarr", **options):
    options.setdefault("chunks", (3, 4, 5)[: data.ndim])
    array = zarr.create_array(path, shape=data.shape, dtype=data.dtype, overwrite=True, **options)
    array[...] = data
    return array


def same(found, expected):
    """Bit for bit, but for the byte order, which zarr does not keep."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.dtype.newbyteorder("=") == expected.dtype.newbyteorder("="), found.dtype
    assert_same({"": found.astype(expected.dtype)}, {"": expected})


def converted(*arguments, source="in.zarr"):
    assert convert(source, "out.zarr", *arguments) == ""
    return zarr.open_array("out.zarr", mode="r", zarr_format=3)


def codecs():
    inner = [BytesCodec(), ZstdCodec()]
    at_start = ShardingCodec(chunk_shape=(2, 2, 5), codecs=inner, index_location="start")
    turned = TransposeCodec(order=(2, 0, 1))
    sharded = {"chunks": (4, 4, 5), "compressors": None}
    nested = ShardingCodec(chunk_shape=(2, 4, 5), codecs=[ShardingCodec(chunk_shape=(1, 2, 5))])
    swapped = ShardingCodec(chunk_shape=(2, 2, 5), codecs=[BytesCodec(endian="big"), GzipCodec()])
    version_3 = [
        {"compressors": None},
        {"compressors": GzipCodec()},
        {"compressors": [ZstdCodec(checksum=True), Crc32cCodec()]},
        {"compressors": Crc32cCodec(), "chunk_key_encoding": {"name": "default", "separator": "."}},
        {"compressors": BloscCodec(cname="lz4", shuffle="bitshuffle")},
        {"serializer": BytesCodec(endian="big"), "chunk_key_encoding": {"name": "v2"}},
        {"filters": [turned, turned], "compressors": None},
        {"shards": (6, 8, 5), "filters": [turned]},
        {"shards": (6, 8, 5), "compressors": None},
        {"serializer": at_start, **sharded},
        {"serializer": ShardingCodec(chunk_shape=(1, 2, 1)), "filters": [turned], **sharded},
        {"serializer": nested, **sharded},
        {"serializer": ShardingCodec(chunk_shape=(2, 4, 5), codecs=[swapped]), **sharded},
        {"serializer": at_start, **sharded, "compressors": GzipCodec()},
    ]
    version_2 = [
        {"compressors": None, "order": "F"},
        {"compressors": numcodecs.Zlib(), "chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"compressors": numcodecs.GZip(), "fill_value": None},
        {"compressors": numcodecs.Zstd(), "filters": [numcodecs.Shuffle(4)]},
        *(
            {"compressors": numcodecs.Blosc(name, shuffle=-1), "order": "F"}
            for name in ("blosclz", "lz4hc", "zlib", "zstd")
        ),
    ]
    for options in version_3 + [{"zarr_format": 2, **options} for options in version_2]:
        create(CUBE, **options)
        same(converted("--transpose", "2,0,1")[...], CUBE.transpose(2, 0, 1))
        convert("in.zarr/", "out.npy", "--oindex", "[6,0,1], 9:2:-3")
        same(np.load("out.npy"), CUBE[[6, 0, 1], 9:2:-3])

    np.save("in.npy", CUBE)
    for arguments, kinds in [
        ([], [ZstdCodec]),
        (["--codec", "none", "--order", "F"], []),
        (["--no-compress", "--shards", "6,-1,5"], []),
        (["--codec", "gzip:1", "--shards", "3,8,10", "--order", "F"], [GzipCodec]),
        (["--codec", "blosc:lz4:9:bitshuffle"], [BloscCodec]),
    ]:
        out = converted("--chunks", "3,4,-1", *arguments, source="in.npy")
        same(out[...], CUBE)
        assert (out.chunks, [type(codec) for codec in out.compressors]) == ((3, 4, 5), kinds)
        assert (out.shards is not None) == ("--shards" in arguments)


def elements():
    fills = {
        **{"bool": True, "u1": 255, "<i8": -(2**63), ">u2": 258, "<u8": 2**64 - 1},
        **{"<f2": np.nan, ">f4": -np.inf, "<f8": -0.0, "<c8": complex(np.nan, 1), ">c16": 2j},
        **{"<M8[10ns]": np.datetime64("NaT"), ">m8[s]": 3, "<U3": "é", "S4": b"ab"},
    }
    for code, fill in fills.items():
        data = (np.arange(35).reshape(7, 5) % 9).astype(code)
        for version in (2, 3):
            options = {"chunks": (3, 4), "fill_value": fill, "zarr_format": version}
            array = zarr.create_array(
                "in.zarr", shape=(7, 5), dtype=code, overwrite=True, **options
            )
            array[2:4, :3] = data[2:4, :3]
            out = converted("--transpose", "1,0")
            same(out[...], array[...].T)
            same(np.asarray(out.fill_value, out.dtype), np.asarray(array.fill_value, out.dtype))
            # The chunks that hold only the fill value are left out again.
            assert out.nchunks_initialized == array.nchunks_initialized <= 2, code

    for shape in [(), (0,), (3, 0, 2)]:
        data = np.full(shape, 1.5)
        for version in (2, 3):
            create(data, zarr_format=version)
            same(converted()[...], data)
            convert("out.zarr", "out.npy")
            same(np.load("out.npy"), data)

    # Padding is the fill value, which shows once the array grows.
    create(CUBE, fill_value=7)
    converted("--cast", "float32", "--codec", "none")
    grown = zarr.open_array("out.zarr")
    grown.resize((9, 12, 5))
    same(grown[...], np.pad(CUBE, [(0, 2), (0, 2), (0, 0)], constant_values=7).astype("f4"))


def axes():
    attributes = {"z": [1, {"a": None}], "missing": float("inf"), "note": 'a "NaN" \\ NaN'}
    names = ("t", "y", "x")
    create(CUBE, dimension_names=names, attributes=attributes, shards=(6, 8, 5))
    out = converted("--transpose", "2,0,1", "--cast", "int16")
    assert list(out.attrs.items()) == list(attributes.items())
    assert (out.metadata.dimension_names, out.chunks) == (("x", "t", "y"), (5, 3, 4))
    assert out.shards == (5, 6, 8)
    for steps, expected in [
        (["--index", "2, ::-2"], ("y", "x")),
        (["--index", "2, None, :, 1:2"], (None, "y", "x")),
        (["--oindex", "[5,0,1], :1, :1", "--transpose", "2,1,0"], ("x", "y", "t")),
        (["--index", ":0", "--transpose", "1,0,2"], ("y", "t", "x")),
        (["--reshape", "7,2,5,5"], ("t", None, None, "x")),
        (["--reshape", "70,5"], (None, "x")),
        (["--reshape", "-1"], None),
    ]:
        assert converted(*steps).metadata.dimension_names == expected, steps

    (shown,) = info("in.zarr")["arrays"]
    assert (shown["name"], shown["chunks"], shown["shards"]) == (None, [3, 4, 5], [6, 8, 5])
    assert shown["attributes"] == {**attributes, "missing": "Infinity"}
    assert shown["codecs"] == ["sharding_indexed", "bytes", "zstd"]
    assert 'no place for attributes; left out: "missing"' in convert("in.zarr", "out.npy")

    # One pixel's series does not get a file for each of its elements.
    zarr.create_array(
        "in.zarr", shape=(9999, 512, 512), dtype="u1", chunks=(1, 512, 512), overwrite=True
    )
    assert "chunks [9999], codec zstd" in explain("in.zarr", "--index", ":, 3, 4")


def groups():
    for version in (2, 3):
        root = zarr.open_group(f"group{version}", mode="w", zarr_format=version)
        root.attrs.update(title="sea", year=2001)
        root.create_group("empty").attrs["kept"] = True
        dims = {"dimension_names": ("t", "y", "x")}
        if version == 2:
            dims = {"attributes": {"_ARRAY_DIMENSIONS": ["t", "y", "x"]}}
        root.create_array("a/b/cube", data=CUBE, chunks=(2, 10, 5), fill_value=-9, **dims)
        root.create_array("line", data=np.arange(5.0), chunks=(2,))
        root.create_array("labels", shape=(3,), dtype=str, chunks=(2,))[:] = ["x", "yy", "é"]
        zarr.consolidate_metadata(root.store)
        source, target = f"group{version}", f"whole{version}.zarr"
        assert [array["name"] for array in info(source)["arrays"]] == ["a/b/cube", "labels", "line"]
        same(converted("--name", "/a/b/cube", source=source)[...], CUBE)

        convert(source, target, "--only", "*cube", "--transpose", "2,1,0", "--chunks", "1,-1,-1")
        for consolidated in (True, False):
            out = zarr.open_group(target, mode="r", use_consolidated=consolidated)
            cube = out["a/b/cube"]
            same(cube[...], CUBE.T)
            assert (cube.chunks, cube.metadata.dimension_names) == ((1, 10, 7), ("x", "y", "t"))
            # That is where xarray looks for it in version 3.
            assert dict(cube.attrs) == ({"_FillValue": -9} if version == 2 else {})
            assert (list(out["labels"][:]), out["line"].chunks) == (["x", "yy", "é"], (2,))
            assert (dict(out.attrs), out["empty"].attrs["kept"]) == (dict(root.attrs), True)

    # An array joins a group or replaces one of its arrays, and the consolidated metadata follows.
    np.save("in.npy", CUBE)
    convert("in.npy", "whole3.zarr", "--name", "a/new/cube")
    convert("whole3.zarr", "whole3.zarr", "--name", "line", "--index", "::-2")
    convert("whole3.zarr/a/b/cube", "whole3.zarr/a/b/cube", "--index", "0")
    out = zarr.open_group("whole3.zarr", mode="r", use_consolidated=True)
    same(out["a/new/cube"][...], CUBE)
    same(out["line"][...], np.array([4.0, 2.0, 0.0]))
    same(out["a/b/cube"][...], CUBE.T[0])

    arrays = {"w": CUBE, "deep/v": np.asfortranarray(random_bits(">f8", (3, 4)))}
    np.savez_compressed("in.npz", **arrays)
    for source, target in [
        ("in.npz", "many.zarr"),
        ("many.zarr", "m.safetensors"),
        ("many.zarr", "out.npz"),
    ]:
        convert(source, target)
    convert("m.safetensors", "again.zarr")
    assert_same(np.load("out.npz"), arrays)
    for name, array in arrays.items():
        same(zarr.open_group("again.zarr", mode="r")[name][...], array)
    assert json.loads(Path("again.zarr/deep/zarr.json").read_text())["node_type"] == "group"


codecs()
elements()
axes()
groups()
