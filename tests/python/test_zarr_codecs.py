"""Zarr's codecs, records and damaged chunks, with zarr-python and numcodecs as the reference."""

import base64
import itertools
import json
import lzma
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting

pytestmark = [
    pytest.mark.usefixtures("folder"),
    # zarr-python warns of every codec and type that the specification does not have yet.
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
]

SHAPE, CHUNKS = (9, 11), (3, 5)
REALS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def native(a):
    return np.asarray(a).astype(a.dtype.newbyteorder("="))


def numbers(dtype, shape=SHAPE):
    values = np.random.default_rng(0).random(shape) * 100
    return values > 50 if dtype == "?" else values.astype(dtype)


def in_version_3(config):
    given = {key: value for key, value in config.items() if key != "id"}
    return {"name": f"numcodecs.{config['id']}", "configuration": given}


def create(zarr, a, **options):
    """A store of which the first row of chunks is missing."""
    options = {"chunks": CHUNKS, "overwrite": True, **options}
    if options.get("zarr_format") == 2:
        options["filters"] = list(map(zarr.registry.get_numcodec, options.get("filters", [])))
    zarr.create_array("a.zarr", shape=a.shape, dtype=a.dtype, **options)[3:] = a[3:]


def by_hand(dtype, length, chunk=None, **fields):
    """A store of version 2 with one chunk."""
    shutil.rmtree("a.zarr", ignore_errors=True)
    Path("a.zarr").mkdir()
    metadata = {"zarr_format": 2, "shape": [length], "chunks": [length], "dtype": dtype}
    metadata |= {"compressor": None, "filters": None, "fill_value": None, "order": "C", **fields}
    Path("a.zarr/.zarray").write_text(json.dumps(metadata))
    if chunk is not None:
        Path("a.zarr/0").write_bytes(bytes(memoryview(chunk)))


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def read():
    return rs.open("a.zarr").copy()


def assert_read_as_zarr_does(zarr):
    expected = native(zarr.open_array("a.zarr")[...])
    assert_same(native(read()), expected)
    assert_same(native(rs.open("a.zarr")[::-2, 4:].T.copy()), expected[::-2, 4:].T)


LZMA_DELTA = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
CHECKSUMS = [
    {"id": "fletcher32"},
    {"id": "jenkins_lookup3"},
    {"id": "jenkins_lookup3", "initval": 77},
    *(
        {"id": name, **location}
        for name in ("adler32", "crc32", "crc32c")
        for location in ({}, {"location": "start"}, {"location": "end"})
    ),
]
COMPRESSORS = [
    *({"id": name} for name in ("lz4", "bz2", "zlib", "gzip", "zstd", "blosc")),
    {"id": "lzma", "preset": 0},
    {"id": "lzma", "preset": 0, "check": lzma.CHECK_SHA256},
    {"id": "lzma", "preset": 0, "format": lzma.FORMAT_ALONE},
    {"id": "lzma", "format": lzma.FORMAT_RAW, "filters": LZMA_DELTA},
    {"id": "lzma", "format": 3, "filters": [{"id": lzma.FILTER_LZMA1, "preset": 0, "lc": 1}]},
]
SHUFFLE = {"id": "shuffle", "elementsize": 4}
STACKS = [
    [SHUFFLE, {"id": "lz4"}, {"id": "fletcher32"}],
    [{"id": "adler32"}, SHUFFLE, {"id": "bz2"}],
    [{"id": "crc32"}, {"id": "lz4"}, {"id": "zstd"}, {"id": "adler32"}, {"id": "crc32c"}],
]


@pytest.mark.parametrize("codecs", [[one] for one in CHECKSUMS + COMPRESSORS] + STACKS, ids=str)
def test_codecs_on_bytes(zarr, codecs):
    a, named = numbers("f4"), [in_version_3(config) for config in codecs]
    old = {"zarr_format": 2, "filters": codecs[:-1], "compressors": codecs[-1]}
    turned = [zarr.codecs.TransposeCodec(order=(1, 0))]
    big = zarr.codecs.BytesCodec(endian="big")
    for data, options in [
        (a, old),
        (a.astype(">f4"), {**old, "order": "F"}),
        (a, {"compressors": named}),
        (a, {"compressors": named, "shards": (6, 10), "filters": turned, "serializer": big}),
    ]:
        create(zarr, data, fill_value=7, **options)
        assert_read_as_zarr_does(zarr)


def scaled(dtype, astype, scale=10, offset=3):
    factors = {"scale": scale, "offset": offset}
    return {"id": "fixedscaleoffset", "dtype": dtype, "astype": astype, **factors}


FILTERS = [
    ("<i4", [{"id": "delta", "dtype": "<i4"}]),
    ("<i8", [{"id": "delta", "dtype": "int64", "astype": "int8"}]),
    ("<f4", [{"id": "delta", "dtype": "f4"}]),
    ("<c8", [{"id": "delta", "dtype": "<c8"}]),
    ("<f8", [scaled("<f8", "<u2", 1 / 0.3, 0.1)]),
    ("<f4", [scaled("<f4", "|u1", 2, -1)]),
    ("<f8", [scaled("<f8", "<i2"), {"id": "delta", "dtype": "<i2"}]),
    ("<f8", [{"id": "astype", "encode_dtype": "<f2", "decode_dtype": "<f8"}]),
    ("<i2", [{"id": "astype", "encode_dtype": "<f8", "decode_dtype": "<i2"}]),
    ("<f8", [{"id": "quantize", "digits": 1, "dtype": "<f8"}, {"id": "delta", "dtype": "<f8"}]),
    ("?", [{"id": "packbits"}]),
]


@pytest.mark.parametrize(("dtype", "filters"), FILTERS, ids=str)
def test_filters(zarr, dtype, filters):
    named = [in_version_3(config) for config in filters]
    for options in [
        {"zarr_format": 2, "filters": filters, "compressors": None},
        {"zarr_format": 2, "filters": filters, "compressors": {"id": "lz4"}, "order": "F"},
        {"filters": named},
        {"filters": named, "shards": (6, 10), "compressors": [in_version_3({"id": "adler32"})]},
    ]:
        create(zarr, numbers(dtype), fill_value=1, **options)
        assert_read_as_zarr_does(zarr)


@pytest.mark.parametrize(
    ("dtype", "filters"),
    [
        (">i4", [{"id": "delta", "dtype": ">i4"}]),
        (">i4", [{"id": "delta", "dtype": "<i4"}]),
        ("<i4", [{"id": "delta", "dtype": "<i4", "astype": ">i2"}]),
        (">f8", [scaled(">f8", "<i2")]),
        (">f8", [scaled(">f8", "|u1", 2)]),
        ("<f4", [{"id": "delta", "dtype": "<i2"}]),
        ("<M8[s]", [{"id": "delta", "dtype": "<i8"}]),
        ("<f4", [SHUFFLE, {"id": "delta", "dtype": "|u1"}, {"id": "base64"}]),
        ("<f4", [{"id": "bitround", "keepbits": 5}, {"id": "delta", "dtype": "<i4"}]),
        ("<f8", [{"id": "quantize", "digits": 2, "dtype": "<f8", "astype": "<f4"}]),
        ("<U1", [{"id": "categorize", "labels": ["1", "é", "5"], "dtype": "<U1"}]),
        (">U2", [{"id": "categorize", "labels": ["1", "63"], "dtype": ">U2", "astype": "<i2"}]),
    ],
    ids=str,
)
def test_filters_of_version_2_take_bytes_as_their_own_type(zarr, dtype, filters):
    create(zarr, numbers(dtype), zarr_format=2, filters=filters)
    assert rs.open("a.zarr").dtype == dtype
    assert_read_as_zarr_does(zarr)


def test_a_filter_of_version_3_gives_numbers_in_either_byte_order(zarr):
    """zarr-python writes these, but takes their bytes in the wrong order when it reads."""
    a = numbers("i4")
    filters = [in_version_3({"id": "delta", "dtype": "<i4", "astype": "<i2"})]
    create(zarr, a, filters=filters, serializer=zarr.codecs.BytesCodec(endian="big"))
    assert_same(native(read())[3:], a[3:])


def test_filters_and_transpositions_around_shards(zarr):
    narrow = in_version_3({"id": "astype", "encode_dtype": "<i2", "decode_dtype": "<f8"})
    turned = zarr.codecs.TransposeCodec(order=(1, 0))
    inner = [turned, zarr.codecs.BytesCodec(), in_version_3({"id": "lz4"})]
    shards = zarr.codecs.ShardingCodec(chunk_shape=(3, 2), codecs=inner)
    checked = [in_version_3({"id": "fletcher32"})]
    for options in [
        {"filters": [narrow, turned]},
        {"filters": [narrow], "serializer": shards, "compressors": None},
        {"serializer": shards, "compressors": checked},
    ]:
        create(zarr, numbers("f8"), chunks=(6, 4), fill_value=7, **options)
        assert_read_as_zarr_does(zarr)


@pytest.mark.parametrize("dtype", REALS)
def test_arithmetic_rounds_as_numpys_does(numcodecs, dtype, monkeypatch):
    """The chunk is longer than the blocks that are computed at a time."""
    # `Delta` has NumPy cast its output before writing it, which warns of a stray signalling NaN.
    monkeypatch.setattr(np, "empty_like", np.zeros_like)
    length = 20_001
    for astype in REALS:
        # Sums of alternating sign stay in the range of every type.
        steps = numbers("f8", length) / 3 + 60
        if "u" not in astype or astype[0] == dtype[0]:
            steps = np.diff(steps, prepend=0)
        steps = steps.astype("i8" if astype[0] == "u" else astype).astype(astype)
        for codec, encoded in [
            (numcodecs.Delta(dtype, astype), steps),
            (numcodecs.FixedScaleOffset(0.1, 1.7, dtype, astype), numbers(astype, length)),
            (numcodecs.FixedScaleOffset(2, 3, dtype, astype), numbers(astype, length)),
            (numcodecs.AsType(astype, dtype), numbers(astype, length)),
        ]:
            by_hand(np.dtype(dtype).str, length, encoded, filters=[codec.get_config()])
            with np.errstate(over="ignore"):
                assert_same(read(), codec.decode(encoded))


def test_xz_with_a_filter_of_its_own():
    """numcodecs writes such a chunk, but cannot read it."""
    a, config = numbers("<i4", 99), {"id": "lzma", "format": 1, "filters": LZMA_DELTA}
    by_hand("<i4", 99, lzma.compress(a, filters=LZMA_DELTA), compressor=config)
    assert_same(read(), a)


@pytest.mark.parametrize("config", CHECKSUMS, ids=str)
def test_a_checksum_covers_every_byte_of_any_length(numcodecs, config):
    codec = numcodecs.get_codec(config)
    for length in [*range(1, 27), 200_001]:
        for a in numbers("u1", length), np.full(length, 255, "u1"), np.zeros(length, "u1"):
            by_hand("|u1", length, codec.encode(a), compressor=config)
            assert_same(read(), a)
    sound = bytes(codec.encode(numbers("u1", 13)))
    for place in range(len(sound)):
        chunk = bytearray(sound)
        chunk[place] ^= 16
        by_hand("|u1", 13, chunk, compressor=config)
        with pytest.raises(ValueError, match="chunk 0 is corrupt: its checksum"):
            rs.open("a.zarr")[:1].copy()


@pytest.mark.parametrize(
    "config",
    [*COMPRESSORS, SHUFFLE, {"id": "packbits"}, {"id": "base64"}, {"id": "delta", "dtype": "<i4"}],
    ids=str,
)
def test_a_chunk_of_the_wrong_length_is_an_error(numcodecs, config):
    codec, a = numcodecs.get_codec(config), numbers("?", 64).view("u1")
    sound = bytes(memoryview(codec.encode(a)))
    others = [codec.encode(np.zeros(length, "u1")) for length in (60, 68, 1 << 20)]
    for chunk, inner in itertools.product([b"", sound[:3], sound[:-7], *others], [[], [SHUFFLE]]):
        by_hand("|u1", 64, chunk, filters=inner, compressor=config)
        with pytest.raises(ValueError, match="chunk 0 is corrupt"):
            read()


@pytest.mark.parametrize("config", COMPRESSORS, ids=str)
def test_damage_under_a_checksum_is_never_read(numcodecs, config):
    a, check = numbers("u1", 64) // 30, {"id": "crc32"}
    sound = bytes(numcodecs.get_codec(config).encode(numcodecs.get_codec(check).encode(a)))
    refused = 0
    for place in range(len(sound)):
        chunk = bytearray(sound)
        chunk[place] ^= 0xFF
        by_hand("|u1", 64, chunk, filters=[check], compressor=config)
        try:
            assert_same(read(), a)
        except ValueError:
            refused += 1
    assert refused > len(sound) // 2


@pytest.mark.parametrize(
    ("options", "wishes", "codecs"),
    [
        ({"compressors": {"id": "lz4"}}, {}, ["blosc"]),
        ({"compressors": {"id": "bz2"}}, {}, ["zstd"]),
        ({"compressors": {"id": "lzma", "preset": 0}}, {}, ["zstd"]),
        ({"compressors": {"id": "fletcher32"}}, {}, ["crc32c"]),
        ({"filters": [{"id": "adler32"}], "compressors": {"id": "lz4"}}, {}, ["blosc", "crc32c"]),
        ({"compressors": {"id": "crc32"}}, {"codec": "blosc"}, ["blosc", "crc32c"]),
        ({"compressors": {"id": "crc32"}}, {"codec": "none"}, []),
        ({"filters": [scaled("<f8", "<i2")], "compressors": None}, {}, ["zstd"]),
        ({"filters": [{"id": "delta", "dtype": "<f8"}], "compressors": None}, {}, []),
    ],
    ids=str,
)
def test_a_new_array_stays_compressed_and_checked(zarr, options, wishes, codecs):
    create(zarr, numbers("f8"), zarr_format=2, **options)
    rs.open("a.zarr").T.save("b.zarr", **wishes)
    out = zarr.open_array("b.zarr")
    assert [codec.to_dict()["name"] for codec in out.compressors] == codecs
    assert_same(out[...], zarr.open_array("a.zarr")[...].T)


FLAT = [("id", "<i4"), ("it's é\\\n", "<f8"), ("tag", "S3"), ("u", "<U2"), ("t", "<M8[s]")]
NESTED = [("at", [("x", "<f4"), ("ok", "?")]), ("z", "<c8")]


def records(dtype, shape=SHAPE):
    dtype = np.dtype(dtype)
    if dtype.names is None:
        return numbers("i8", shape + dtype.shape).astype(dtype.base)
    a = np.zeros(shape, dtype)
    for name in dtype.names:
        a[name] = records(dtype[name], shape)
    return a


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        (FLAT, {"zarr_format": 2, "compressors": None}),
        (FLAT[:-1], {"zarr_format": 2, "order": "F", "filters": [{"id": "fletcher32"}]}),
        (FLAT, {}),
        (NESTED, {"compressors": [in_version_3({"id": "lz4"})]}),
    ],
    ids=str,
)
@pytest.mark.parametrize("has_fill_value", [True, False])
def test_records_go_both_ways(zarr, dtype, options, has_fill_value):
    a = records(dtype)
    create(zarr, a, fill_value=a[0, 0] if has_fill_value else None, **options)
    expected = zarr.open_array("a.zarr")[...]
    assert_same(read(), expected)
    rs.open("a.zarr").T.save("b.zarr")
    rs.view(a).T.save("c.zarr")
    for path, own in ("b.zarr", expected), ("c.zarr", a):
        assert zarr.open_array(path).metadata.zarr_format == 3
        assert_same(zarr.open_array(path)[...], own.T)


@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype([("a", ">i4"), ("b", "<f8"), ("c", ">U2")]),
        np.dtype([("xyz", "<f4", (3,)), ("m", [("k", ">i2", (2, 2))], (2,))]),
        np.dtype([("a", "u1"), ("b", "<f8"), ("c", "<i2")], align=True),
    ],
    ids=str,
)
def test_records_that_only_version_2_has(dtype):
    """zarr-python 2 writes NumPy's own list of the fields."""
    a = records(dtype, (5,))
    fill = base64.b64encode(a[1:2].tobytes()).decode()
    by_hand(dtype.descr, 5, a.view("u1"), shape=[7], fill_value=fill)
    found = read()
    assert found.dtype == dtype
    assert np.array_equal(found, a[[0, 1, 2, 3, 4, 1, 1]])


@pytest.mark.parametrize("endian", ["little", "big"])
def test_the_struct_extension(zarr, endian):
    a = records([("n", "i2"), ("at", [("x", "f4")])], (2,))
    a = a.astype(a.dtype.newbyteorder(endian))
    zarr.create_array("a.zarr", shape=(3,), chunks=(2,), dtype="u1", compressors=None)[:2] = 1
    Path("a.zarr/c/0").write_bytes(a.tobytes())

    def struct(**fields):
        listed = [{"name": name, "data_type": own} for name, own in fields.items()]
        return {"name": "struct", "configuration": {"fields": listed}}

    metadata = json.loads(Path("a.zarr/zarr.json").read_text()) | {
        "data_type": struct(n="int16", at=struct(x="float32")),
        "fill_value": {"n": -2, "at": {"x": "Infinity"}},
        "codecs": [{"name": "bytes", "configuration": {"endian": endian}}],
    }
    Path("a.zarr/zarr.json").write_text(json.dumps(metadata))
    assert read().tolist() == [*a.tolist(), (-2, (np.inf,))]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"shape": [np.nan]}, "invalid type: NaN,"),
        ({"chunks": [10**30]}, f"invalid type: {10**30},"),
        ({"fill_value": -np.inf}, "bad fill value: -Infinity$"),
        ({"fill_value": 1e30}, "bad fill value: 1e"),
        ({"dtype": [["a", "<i4"], ["a", "<i4"]]}, "Zarr type"),
        ({"dtype": [["a", "<i4"]], "fill_value": "AAA="}, "bad fill value"),
        ({"compressor": {"id": "zfpy", "rate": np.nan}}, 'zfpy" is not supported as {"rate":NaN}'),
        ({"filters": [{"id": "delta", "dtype": "|S2"}]}, 'delta" is not supported as .*S2'),
    ],
    ids=str,
)
def test_a_refusal_quotes_the_metadata_as_it_was_written(fields, cause):
    by_hand(**{"dtype": "<i8", "length": 2, **fields})
    with pytest.raises((ValueError, TypeError), match=cause):
        read()


@pytest.mark.parametrize(("old", "new"), [('"little"', '"BIG"'), ('"end"', '"front"')])
def test_a_misspelt_setting_is_not_taken_for_its_default(zarr, old, new):
    create(zarr, numbers("i4"), shards=(6, 10))
    edit("a.zarr/zarr.json", old, new)
    with pytest.raises(ValueError, match=new):
        read()


def test_fill_values_are_read_exactly():
    for fill in np.random.default_rng(0).random(50) * 10.0 ** np.arange(-25, 25):
        by_hand("<f8", 1, fill_value=fill)
        assert read()[0] == fill
    for dtype, written, value in [
        ("<f8", "0.10000000000000001", 0.1),
        ("<f4", "340282346638528859811704183484516925440", np.finfo("f4").max),
        ("<u8", "1e19", 10**19),
    ]:
        by_hand(dtype, 1, fill_value="FILL")
        edit("a.zarr/.zarray", '"FILL"', written)
        assert read()[0] == value


def test_attributes_keep_their_numbers():
    by_hand("<i4", 2)
    text = f"""{{"id": {2**64}, "low": [{-(2**63) - 1}, {10**400}], "pi": 3.14159265358979323846,
        "g": 0.10000000000000001, "e": 2.2250738585072011e-308, "far": 1e-999, "text": "1e999"}}"""
    Path("a.zarr/.zattrs").write_text(text)
    rs.open("a.zarr").flip().save("b.zarr")
    written = json.loads(Path("b.zarr/zarr.json").read_text(), parse_float=Decimal)
    assert written["attributes"] == json.loads(text, parse_float=Decimal)
    (array,) = rs.info("b.zarr")
    assert array.attributes == json.loads(text)


@pytest.mark.parametrize("name", ["c", "c/1", "c/1/0", "c/1/0/0"])
def test_a_dangling_link_is_not_a_missing_chunk(zarr, name):
    a = counting(4, 2, 2) + 1
    zarr.create_array("a.zarr", data=a, chunks=(2, 2, 2))
    Path("a.zarr", name).rename("fetched")
    Path("a.zarr", name).symlink_to(Path("fetched").resolve())
    assert_same(read(), a)
    Path("fetched").rename("dropped")
    with pytest.raises(ValueError, match=f"{name} is .*a link"):
        read()


def test_chunks_in_folders_that_the_metadata_does_not_mention(zarr):
    create(zarr, numbers("i4"), zarr_format=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    edit("a.zarr/.zarray", '"dimension_separator": "/"', '"dimension_separator": "."')
    with pytest.raises(ValueError, match="dimension_separator"):
        read()
