"""`view`, `real`, `imag`, record fields, `unpack` and `pack`."""

import pickle

import numpy as np
import pytest

import restride as rs
from support import assert_same, bytes_read, filled, packed, run_python, unpacked

pytestmark = pytest.mark.usefixtures("folder")

RECORD = np.dtype([("id", ">u2"), ("at", "f4", (2, 3)), ("in", [("t", "M8[D]"), ("ok", "u1")])])


def random_bytes(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "f4", "c8", "S4", "M8[s]", "i2,i2", ("u1", (2, 2))])
def test_view_gives_numpys_result(dtype):
    a = filled((5, 6), "i4")
    assert_same(rs.view(a).view(dtype).copy(), a.view(dtype))
    assert_same(rs.view(a)[:4].T.view(dtype).copy(), a[:4].T.copy().view(dtype))


def test_a_tensor_is_viewed_as_pytorch_does(torch):
    tensor = torch.from_numpy(filled((4, 6), "f4")).bfloat16()
    assert torch.equal(rs.view(tensor).view(torch.uint8).copy(), tensor.view(torch.uint8))
    back = rs.view(tensor.view(torch.int32)).view(torch.bfloat16).copy()
    assert torch.equal(back, tensor)


def test_writes_reach_the_source():
    a, z, records = np.zeros((2, 4), "u1"), np.zeros((2, 3), "c8"), np.zeros(3, RECORD)
    rs.view(a).view("<u2")[1, 0] = 0x0201
    assert a.tolist() == [[0, 0, 0, 0], [1, 2, 0, 0]]
    rs.view(z).T.imag[1] = [5, 6]
    rs.view(z).real = 1
    assert z.tolist() == [[1, 1 + 5j, 1], [1, 1 + 6j, 1]]
    rs.view(records)[[2, 0]]["id"] = [7, 8]
    rs.view(records)["at"][1, :, 2] = 4
    assert records["id"].tolist() == [8, 0, 7]
    assert records["at"].sum((0, 1)).tolist() == [0, 0, 8]


@pytest.mark.parametrize(
    "step", [lambda v: v.T.view("u2"), lambda v: v.unpack(4), lambda v: v.imag]
)
def test_what_is_computed_is_read_only(step):
    a = np.ones((2, 2), "u1")
    with pytest.raises(ValueError, match="read-only"):
        step(rs.view(a))[...] = 0
    assert a.all()


@pytest.mark.parametrize("path", [None, "a.npy", "a.npz"])
def test_fields(path):
    a = filled((4, 5), RECORD)
    if path:
        rs.view(a).save(path)
    view = (rs.open(path) if path else rs.view(a)).T[::-1]
    for get in lambda x: x["id"], lambda x: x["at"], lambda x: x["in"]["t"], lambda x: x["in"][1]:
        assert_same(get(view).copy(), get(a.T[::-1]))
        assert_same(pickle.loads(pickle.dumps(get(view), 5)).copy(), get(a.T[::-1]))


def test_the_parts_of_complex_numbers_follow_a_conjugation():
    a = filled((5, 7), ">c16")
    assert_same(rs.view(a).conj().imag.T.copy(), a.conj().imag.T.astype(">f8"))
    assert isinstance(np.real(rs.view(a)), rs.View)


@pytest.mark.parametrize("bits", [1, 2, 4])
@pytest.mark.parametrize("signed", [False, True])
def test_every_byte_unpacks_and_packs_again(bits, signed):
    a = np.arange(256, dtype="u1")
    fields = rs.view(a).unpack(bits, signed=signed)
    assert_same(fields.copy(), unpacked(a, bits, signed))
    assert_same(fields.pack(bits).copy(), a)
    assert_same(rs.view(fields.copy()).pack(bits).copy(), a)


def test_single_bits_are_numpys():
    a = random_bytes(5, 7)
    assert_same(rs.view(a).unpack(1).copy(), np.unpackbits(a, -1, bitorder="little"))
    mask = random_bytes(5, 16) > 99
    assert_same(rs.view(mask).pack(1).copy(), np.packbits(mask, -1, bitorder="little"))


@pytest.mark.parametrize("bits", [1, 2, 4])
@pytest.mark.parametrize("shape", [(8, 1), (200, 33), (1504, 700)])
def test_packed_weights_are_transposed(bits, shape):
    a = random_bytes(*shape)
    expected = packed(unpacked(a, bits).T, bits)
    assert_same(rs.view(a).unpack(bits).T.pack(bits).copy(), expected)
    np.save("a.npy", a)
    rs.open("a.npy").unpack(bits).T.pack(bits).save("b.npy", memory="1M")
    assert_same(np.load("b.npy"), expected)


def test_fields_of_words_are_put_in_order():
    order = [0, 4, 1, 5, 2, 6, 3, 7]
    words = random_bytes(40, 24).view("<i4")
    found = rs.view(words).unpack(4).reshape(40, 6, 8)[..., order].reshape(40, 48).pack(4)
    expected = packed(unpacked(words, 4).reshape(40, 6, 8)[..., order].reshape(40, 48), 4)
    assert_same(found.view("<i4").copy(), expected.view("<i4"))


def test_repacking_takes_no_temporary():
    grown = run_python("""
        from support import peak_memory
        a, out = np.ones((8192, 4096), "u1"), np.ones((8192, 4096), "u1")
        before = peak_memory()
        rs.view(a).unpack(4).T.pack(4).copy(out=out, threads=2)
        print(peak_memory() - before)
    """)
    assert int(grown) < 24 << 20


@pytest.mark.parametrize("step", [lambda v: v.unpack(4).T.pack(4), lambda v: v.T.view("u2")])
def test_a_transposition_of_packed_fields_reads_its_file_only_a_few_times(step):
    np.save("a.npy", a := random_bytes(4096, 4096))
    view = step(rs.open("a.npy"))
    for job, times in (view.copy, 1), (lambda: view.save("b.npy", memory="8M"), 12):
        before = bytes_read()
        job()
        assert bytes_read() - before < (times + 0.1) * a.nbytes


def test_repacking_in_place():
    a = random_bytes(600, 300)
    expected = packed(unpacked(a, 4).T, 4)
    rs.view(a).unpack(4).T.pack(4).copy(out=a)
    assert_same(a, expected)


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        (lambda v: v.view("u2"), ValueError, "length 3, which is no multiple of 2"),
        (lambda v: v[0, 0, ...].view("u2"), ValueError, "no last axis"),
        (lambda v: v.view(object), TypeError, "object"),
        (lambda v: v.unpack(3), ValueError, "1, 2 or 4"),
        (lambda v: v.astype("f4").unpack(4), TypeError, "float32"),
        (lambda v: v.pack(4), ValueError, "length 3, and a byte takes 2"),
        (lambda v: v.view([("x", "u1")])["y"], ValueError, "no field of name y"),
    ],
)
def test_refusals(step, error, cause):
    with pytest.raises(error, match=cause):
        step(rs.view(np.ones((2, 3), "u1")))
