"""The 8-bit floats, beside ml_dtypes and PyTorch."""

import numpy as np
import pytest

import restride as rs
from support import REAL, assert_same, filled

SIGNED = ["float8_e4m3fn", "float8_e5m2"]
ALL = [*SIGNED, "float8_e8m0fnu"]

pytestmark = [
    pytest.mark.usefixtures("ml_dtypes"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def every(name):
    return np.arange(256, dtype=np.uint8).view(name)


def assert_same_but_for_payloads(found, expected):
    is_nan = np.isnan(expected)
    assert np.array_equal(np.isnan(found), is_nan)
    assert_same(found[~is_nan], expected[~is_nan])


def near_every_tie():
    """Each float32 with 7 bits of fraction, and its two neighbours."""
    bits = np.arange(1 << 16, dtype=np.uint32) << 16
    return np.concatenate([bits - 1, bits, bits + 1]).view(np.float32)


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("wide", ["f2", "bfloat16", "f4", ">f4", "f8", "c8"])
def test_every_value_widens(name, wide):
    expected = every(name).astype("f8").astype(wide)
    assert_same_but_for_payloads(rs.view(every(name)).astype(wide).copy(), expected)


@pytest.mark.parametrize("name", SIGNED)
@pytest.mark.parametrize("wide", ["f2", "bfloat16", "f4", "f8", *SIGNED])
def test_floats_narrow_as_in_ml_dtypes(name, wide):
    a = near_every_tie().astype(wide)
    assert_same_but_for_payloads(rs.view(a).astype(name).copy(), a.astype("f4").astype(name))


@pytest.mark.parametrize("name", SIGNED)
def test_tensors_narrow_as_in_pytorch(torch, ml_dtypes, name):
    a = near_every_tie()
    tensor = torch.from_numpy(a[np.abs(a) <= float(ml_dtypes.finfo(name).max)])
    dtype = getattr(torch, name)
    found = rs.view(tensor).astype(dtype).copy()
    assert found.dtype == dtype
    assert torch.equal(found.view(torch.uint8), tensor.to(dtype).view(torch.uint8))
    assert torch.equal(rs.view(found).astype(torch.bfloat16).copy(), found.bfloat16())


def test_beyond_the_largest_value():
    def narrowed(name, *values):
        return rs.view(np.array(values, "f4")).astype(name).astype("f4").copy()

    np.testing.assert_equal(narrowed(SIGNED[0], 464, 465, -np.inf), [448, np.nan, np.nan])
    np.testing.assert_equal(narrowed(SIGNED[1], 61439, 61440, -1e9), [57344, np.inf, -np.inf])
    clipped = rs.view(np.array([1e9, -np.inf])).clip(-448, 448).astype(SIGNED[0])
    assert clipped.astype("f4").tolist() == [448, -448]


def test_a_double_is_rounded_once():
    # As a float32 it is the tie between 1 and 1.125, which goes down.
    assert rs.view(np.array([1.0625 + 2**-40])).astype(SIGNED[0]).astype("f8").tolist() == [1.125]


@pytest.mark.parametrize("name", SIGNED)
@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_casts_with_every_real_type(name, dtype):
    a = filled((9, 37), dtype)
    narrow = a.T.astype("f4").astype(name)
    assert_same(rs.view(a).T.astype(name).copy(), narrow)
    assert_same(rs.view(narrow).T.astype(dtype).copy(), narrow.T.astype("f4").astype(dtype))


def test_nothing_casts_to_the_powers_of_two():
    with pytest.raises(TypeError, match="float8_e8m0fnu"):
        rs.view(np.ones(2)).astype("float8_e8m0fnu")


@pytest.mark.parametrize("name", SIGNED)
def test_they_serve_wherever_floats_do(name):
    a = (filled((4, 6), "f4") / 8).astype(name)
    view, wide = rs.view(a), a.astype("f4")
    assert_same(view.affine(0.5, 1).copy(), (wide * 0.5 + 1).astype(name))
    assert_same(view.round().copy(), wide.round().astype(name))
    assert_same(view.max(0), wide.max(0).astype(name))
    assert_same(view.sum(0, dtype="f4"), wide.sum(0))
    assert_same(
        view.pad(1, constant_values=2).copy(), np.pad(wide, 1, constant_values=2).astype(name)
    )
    view.add(a.copy())
    assert_same(a, (2 * wide).astype(name))


@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize("path", ["a.safetensors", "a.zarr"])
@pytest.mark.usefixtures("folder")
def test_files_keep_the_type(name, path):
    rs.save(path, {"w": every(name)})
    assert_same(rs.open(path, "w").copy(), every(name))
    assert_same_but_for_payloads(rs.open(path, "w").astype("f4").copy(), every(name).astype("f4"))
