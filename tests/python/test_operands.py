"""`affine` and `clip` with arrays and views, and `round`."""

import pickle

import numpy as np
import pytest

import restride as rs
from support import REAL, assert_same, filled, run_python

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("shape", [(256, 384), (300, 1000), (1, 129)])
@pytest.mark.parametrize("kind", ["float32", "float8_e8m0fnu"])
def test_block_scales_dequantise_as_in_pytorch(torch, shape, kind):
    weights = torch.from_numpy(filled(shape, "f4") - 50).to(torch.float8_e4m3fn)
    scales = torch.from_numpy(filled([-(-n // 128) for n in shape], "f4") + 1).to(
        getattr(torch, kind)
    )
    key = tuple(map(slice, shape))
    every = scales.float().repeat_interleave(128, 0).repeat_interleave(128, 1)[key]
    expected = (weights.float() * every).bfloat16().T
    lazy = rs.view(scales).repeat(128, 0).repeat(128, 1)[key]
    found = rs.view(weights).astype("float32").affine(lazy).astype("bfloat16").T.copy()
    assert torch.equal(found.view(torch.int16), expected.view(torch.int16))


def test_repeats_are_never_expanded():
    side = 1 << 20
    scales = filled((4, 4), "f4")
    blocks = rs.view(scales).repeat(side // 4, 0).repeat(side // 4, 1)
    np.save("two.npy", np.float32(2))
    for cut in side - 5, side:
        view = rs.open("two.npy").broadcast_to((cut, cut)).affine(blocks[:cut, :cut])
        assert_same(view[:: side // 4, :: side // 4].copy(), 2 * scales)
    assert len(pickle.dumps(view)) < 4000


def test_a_large_operand_in_a_file_is_read_within_the_budget():
    side = 6000
    for seed, name in enumerate("ab"):
        rs.view(filled(side, "f4", seed)).broadcast_to((side, side)).save(f"{name}.npy")
    grown = run_python("""
        from support import peak_memory
        before = peak_memory()
        rs.open("a.npy").affine(rs.open("b.npy").T, 1).save("c.npy", memory="16M")
        print(peak_memory() - before)
    """)
    assert int(grown) < 80 << 20
    a, b = (filled(side, "f4", seed) for seed in (0, 1))
    assert_same(rs.open("c.npy")[::7, ::11].copy(), a[::11] * b[::7, None] + 1)


def test_an_operand_is_read_when_the_step_is_taken():
    scale = np.array([2.0, 3.0])
    view = rs.view(np.ones(2)).affine(scale)
    scale[:] = 0
    assert view.tolist() == pickle.loads(pickle.dumps(view)).tolist() == [2, 3]


def test_a_view_may_be_scaled_into_its_own_operand():
    a = filled((40, 40), "f4")
    expected = a * a.T
    rs.view(a).affine(a.T).copy(out=a)
    assert_same(a, expected)


def test_without_an_offset_a_zero_keeps_its_sign():
    assert_same(rs.view(np.array([-0.0, 0.0])).affine(2).copy(), np.array([-0.0, 0.0]))


@pytest.mark.parametrize("dtype", REAL, ids=str)
@pytest.mark.parametrize(
    "bounds",
    [
        (10, 60),
        (None, 60),
        (10, None),
        (60, 10),
        (0.5, 60.5),
        (-1000, 100_000),
        (None, None),
        (np.int16(3), np.arange(37)),
        (np.nan, 5),
        (np.arange(9, dtype="f4")[:, None], None),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_clip_gives_numpys_values_and_dtype(dtype, bounds):
    a = filled((9, 37), dtype)
    if dtype.kind == "b" and bounds[0] is bounds[1] is None:
        return assert_same(rs.view(a).clip().copy(), a)
    np.testing.assert_array_equal(np.clip(rs.view(a), *bounds), np.clip(a, *bounds), strict=True)


def test_clip_keeps_every_bit_of_wide_integers():
    a = np.array([2**63 - 1, 2**62 + 1, 2**62 - 1, -(2**63)])
    assert_same(rs.view(a).clip(-(2**63) + 1, 2**62).copy(), a.clip(-(2**63) + 1, 2**62))


def test_clip_keeps_a_nan():
    assert_same(rs.view(np.array([np.nan, 9])).clip(0, 1).copy(), np.array([np.nan, 1]))


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "c8", "i4"])
def test_a_half_rounds_to_even(dtype):
    a = (np.arange(-400, 400) / 4).astype(dtype)
    assert_same(rs.view(a).round().copy(), a.round().astype(dtype))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("decimals", [-2, 1, 3])
def test_decimals(dtype, decimals):
    a = filled(999, dtype) * 7
    assert_same(np.round(rs.view(a), decimals), a.round(decimals))


def test_floats_become_bytes():
    a = (filled((3, 50, 70), "f4") - 10) / 80
    found = rs.view(a).affine(255).round().clip(0, 255).astype("u1").transpose(1, 2, 0).copy()
    assert_same(found, (a * 255).round().clip(0, 255).astype("u1").transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        (lambda v: v.affine(np.ones(2)), ValueError, "broadcast"),
        (lambda v: v.affine(np.ones((2, 2, 3))), ValueError, "broadcast"),
        (lambda v: v.affine(np.ones(3, complex)), TypeError, "complex"),
        (lambda v: v.astype(int).affine(np.ones(3)), TypeError, "int64"),
        (lambda v: v.clip(np.ones(2)), ValueError, "broadcast"),
        (lambda v: v.astype(complex).clip(0, 1), TypeError, "complex"),
        (lambda v: v.astype("u1").clip(300), OverflowError, "300"),
        (lambda v: v.clip(0, 1).__setitem__(0, 1), ValueError, "read-only"),
    ],
)
def test_refusals(step, error, cause):
    with pytest.raises(error, match=cause):
        step(rs.view(np.ones((2, 3))))


def test_dask_computes_them(dask):
    a, scale = filled((300, 200), "f4"), filled((300, 200), "f4", 1)
    rs.save("a.safetensors", {"a": a, "scale": scale})
    stored = rs.open_all("a.safetensors")
    view = stored["a"].affine(stored["scale"]).clip(None, 5000).T
    assert_same(view.to_dask((64, 64)).compute(), (a * scale).clip(None, 5000).T)
    assert dask.base.tokenize(stored["a"].affine(scale)) != dask.base.tokenize(
        stored["a"].affine(a)
    )


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("rounds", [False, True])
@pytest.mark.parametrize("shape", [(), (3, 1), (1203,)])
def test_bytes_saturate_after_any_factors(dtype, rounds, shape):
    odd = [np.nan, np.inf, -np.inf, 3e9, -3e9, 70_000, -70_000]
    a = np.resize([*odd, *np.arange(-600, 600) / 2], (3, 1203)).astype("f4")
    scale, limits = (filled(shape, "i4") % 3 + 1).astype("f4") / 2, np.iinfo(dtype)
    view, eager = rs.view(a).affine(scale, 0.5), a * scale + np.float32(0.5)
    if rounds:
        view, eager = view.round(), eager.round()
    expected = np.nan_to_num(eager).clip(limits.min, limits.max).astype(dtype)
    assert_same(view.astype(dtype).copy(), expected)
    assert_same(view.astype(dtype).T.copy(), expected.T)


@pytest.mark.parametrize("side", [3, 200])
def test_a_missing_operand_makes_a_missing_element(xarray, side):
    a, scale = filled((side, side), "f4"), filled((side, side), "f4", 1)
    a[0, 1] = scale[1, 2] = np.nan
    dataset = xarray.Dataset({"a": (("y", "x"), a, {"units": "K"}), "scale": (("y", "x"), scale)})
    encoding = {name: {"_FillValue": -9999.0} for name in dataset}
    dataset.to_zarr("a.zarr", encoding=encoding, zarr_format=2)
    stored = rs.open_all("a.zarr")
    np.testing.assert_equal(stored["a"].clip(None, stored["scale"]).copy(), a.clip(None, scale))
    np.testing.assert_equal(stored["a"].affine(stored["scale"][1], axis=1).copy(), a * scale[1])
    rs.save("b.zarr", {"a": stored["a"].affine(stored["scale"]).T})
    found = xarray.open_zarr("b.zarr", consolidated=False)["a"]
    assert (found.dims, found.attrs) == (("x", "y"), {"units": "K"})
    np.testing.assert_equal(found.values, (a * scale).T)


def test_a_join_of_block_scales_is_not_expanded():
    side, scales = 1 << 20, filled((4, 4), "f4")
    halves = [
        rs.view(half).repeat(side // 4, 0).repeat(side // 4, 1) for half in np.split(scales, 2)
    ]
    view = rs.view(np.float32(2)).broadcast_to((side, side)).affine(rs.View.concatenate(halves))
    assert_same(view[:: side // 4, :: side // 4].copy(), 2 * scales)


@pytest.mark.parametrize("in_file", [False, True])
def test_fused_weights_take_their_joined_scales(in_file):
    a, scales = filled((512, 256), "f4"), filled((4, 2), "f4")
    np.save("a.npy", a)
    halves = [rs.view(half).repeat(128, 0).repeat(128, 1) for half in np.split(scales, 2)]
    view = (rs.open("a.npy") if in_file else rs.view(a)).affine(rs.View.concatenate(halves)).T
    expected = (a * scales.repeat(128, 0).repeat(128, 1)).T
    view.save("b.npy")
    for found in view.copy(), np.load("b.npy"), pickle.loads(pickle.dumps(view)).copy():
        assert_same(found, expected)
