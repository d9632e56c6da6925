"""Real PyTorch and JAX."""

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting, run_python

DTYPES = "bool uint8 int16 int64 float16 bfloat16 float32 complex64 float8_e4m3fn float8_e5m2"


@pytest.mark.parametrize("name", DTYPES.split())
def test_a_tensor_copies_to_a_tensor(torch, name):
    tensor = (torch.arange(60) % 7).reshape(3, 4, 5).to(getattr(torch, name))[1:, ::2]
    view = rs.view(tensor).transpose(2, 0, 1)
    copy, expected = view.copy(), tensor.permute(2, 0, 1).contiguous()
    assert view.dtype.name == name
    assert (copy.dtype, copy.stride()) == (tensor.dtype, expected.stride())
    assert torch.equal(copy.view(torch.uint8), expected.view(torch.uint8))
    assert copy.data_ptr() % 64 == 0


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_tensors_of_one_element_and_of_none(torch, shape):
    for dtype in (torch.float32, torch.bfloat16):
        tensor = torch.ones(shape, dtype=dtype)
        torch.testing.assert_close(rs.view(tensor).copy(), tensor)


def test_tensors_as_out_index_and_value(torch):
    tensor, out = torch.arange(6.0).reshape(2, 3), torch.empty(3, 2, dtype=torch.bfloat16)
    assert rs.view(tensor).T.astype(torch.bfloat16).copy(out=out) is out
    assert out.tolist() == tensor.T.tolist()
    rs.view(tensor)[torch.tensor([1]), torch.tensor([True, False, True])] = torch.tensor([8, 9])
    assert tensor.tolist() == [[0, 1, 2], [8, 4, 9]]
    assert rs.view(tensor)[torch.tensor([1])].shape == (1, 3)


def test_functions_return_tensors(torch):
    tensor = torch.arange(6).reshape(2, 3)
    assert rs.ascontiguousarray(tensor) is tensor
    assert torch.equal(rs.ascontiguousarray(tensor.T), tensor.T)
    assert torch.equal(rs.stack([tensor, tensor], 1), torch.stack([tensor, tensor], 1))
    assert rs.view(tensor).copy(order="F").stride() == (1, 2)
    assert_same(np.asarray(rs.view(tensor)), tensor.numpy())


def test_lazy_conjugation_and_negation_are_honoured(torch):
    tensor = torch.tensor([9, 1 + 2j, 3 + 0j])[1:]
    conjugate, negative = rs.view(tensor.conj()), rs.view(tensor.conj().imag)
    tensor *= 2
    assert conjugate.tolist() == [2 - 4j, 6]
    assert_same(negative, np.array([-4, -0.0], np.float32))
    assert not rs.ascontiguousarray(tensor.conj()).is_conj()
    with pytest.raises(ValueError, match="read-only"):
        rs.view(tensor).copy(out=tensor.conj())


def test_tensors_that_cannot_be_viewed(torch):
    for tensor, cause in [
        (torch.ones(2, device="meta"), "on meta"),
        (torch.ones(2).to_sparse(), "strided"),
    ]:
        with pytest.raises(BufferError, match=cause):
            rs.view(tensor)
    with pytest.raises(TypeError, match="cannot have dtype >f4"):
        rs.view(torch.ones(2)).astype(">f4").copy()


def test_a_view_outlives_its_tensor_but_notices_moved_storage(torch):
    tensor = torch.arange(4)
    view = rs.view(tensor)
    tensor.set_(torch.zeros(4, dtype=torch.int64))
    assert view.tolist() == [0, 1, 2, 3]
    view = rs.view(tensor)
    tensor.resize_(100_000)
    with pytest.raises(BufferError, match="resized"):
        view.copy()


@pytest.mark.usefixtures("torch")
def test_bfloat16_and_float8_without_ml_dtypes():
    printed = run_python("""
        import sys
        sys.modules["ml_dtypes"] = None
        import torch
        t = torch.arange(4.0).reshape(2, 2)
        halves = rs.view(t).T.astype("bfloat16").copy()
        rs.view(halves)[0, 0] = 1.5
        rs.copyto(halves[1], t[1])
        small = rs.view(t.to(torch.float8_e5m2))
        print(halves.dtype, halves.tolist(), small.T.copy().float().tolist(), small.dtype)
        small[0] = np.ones(2, np.float32)
        small[1, 1] = 5
        print(small.astype("f4").tolist())
    """)
    assert printed.splitlines() == [
        "torch.bfloat16 [[1.5, 2.0], [2.0, 3.0]] [[0.0, 2.0], [1.0, 3.0]] [('float8_e5m2', 'V1')]",
        "[[1.0, 1.0], [2.0, 5.0]]",
    ]


@pytest.mark.usefixtures("torch")
@pytest.mark.parametrize("setup", ["", "sys.modules['ml_dtypes'] = None"])
def test_messages_name_float8(setup):
    printed = run_python(f"""
        {setup}
        import torch
        v, wide = rs.view(torch.ones(2).to(torch.float8_e4m3fnuz)), rs.view(np.ones(2))
        print(repr(v).rpartition(":")[2])
        for code in (
            "wide.astype('float8_e4m3fnuz')", "v.astype('f4')", "v.astype('i1', casting='safe')",
            "v.sum()", "v.max()", "v.affine(1, 0)", "v.conj()", "v.add(v)", "wide[v]",
            "v.copy(wide)",
        ):
            try:
                eval(code)
            except (TypeError, IndexError) as error:
                print(error)
    """)
    assert ["float8_e4m3fnuz" in line for line in printed.splitlines()] == [True] * 11
    assert "V1" not in printed


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn"])
def test_a_jax_array_copies_to_a_jax_array_and_is_never_written(jax, name):
    expected = counting(2, 3).astype(name)
    array = jax.device_put(expected)
    copy = rs.view(array).T.copy()
    assert isinstance(copy, jax.Array)
    assert_same(copy, expected.T)
    with pytest.raises(ValueError, match="read-only"):
        rs.view(array)[0] = 1


def test_jax_does_not_narrow_a_result(jax):
    view = rs.view(jax.numpy.full(4, 2**30, "int32"))
    assert view.sum() == 2**32
    assert_same(view.astype("f8").copy(), np.full(4, 2.0**30))
    assert isinstance(view.copy(), jax.Array)


def test_numpy_cannot_share_storage_that_may_move(torch):
    with pytest.raises(ValueError, match="may move"):
        np.asarray(rs.view(torch.ones(3)), copy=False)


def test_a_tensor_larger_than_its_storage_is_refused(torch):
    tensor = torch.ones(4, 4)[1:, 1:]
    tensor.untyped_storage().resize_(60)
    with pytest.raises(BufferError, match="past the end"):
        rs.view(tensor)


def test_lazy_negation_of_other_than_floats_names_the_way_out(torch):
    for dtype in (torch.int32, torch.complex64):
        tensor = torch._neg_view(torch.ones(2, dtype=dtype))
        with pytest.raises(BufferError, match="resolve_neg"):
            rs.view(tensor)
        assert rs.view(tensor.resolve_neg()).tolist() == [-1, -1]


def test_a_dtype_with_its_byte_order_spelled_out_gives_a_tensor(torch):
    copy = rs.view(torch.ones(3)).astype(np.dtype(complex).newbyteorder("=")).copy()
    torch.testing.assert_close(copy, torch.ones(3, dtype=torch.complex128))
