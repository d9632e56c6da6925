"""Any view as another library's array: by `copy(like=...)`, and through DLPack."""

import numpy as np
import pytest

import restride as rs
from support import assert_same, counting, run_python


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "bfloat16", "float8_e4m3fn"])
@pytest.mark.usefixtures("folder")
def test_any_view_gives_a_tensor(torch, dtype):
    a = counting(2, 3)
    np.save("a.npy", a)
    expected = torch.from_numpy(a).T.to(getattr(torch, dtype))
    for source in rs.view(a), rs.open("a.npy"), rs.view(torch.from_numpy(a)), rs.View.stack(a):
        view = source.T.astype(dtype)
        for found in view.copy(like="torch"), view.copy(like=expected), torch.from_dlpack(view):
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
            assert found.is_contiguous()
        assert view.copy(order="F", like="torch").stride() == (1, 3)


def test_like_and_device_choose_the_library(torch, jax):
    a, tensor = counting(3).astype("i4"), torch.arange(3)
    for source, options, kind in [
        (tensor, {"like": "numpy"}, np.ndarray),
        (tensor, {"like": a}, np.ndarray),
        (tensor, {"device": torch.device("cpu")}, torch.Tensor),
        (a, {"device": "cpu"}, np.ndarray),
        (a, {"like": " Torch", "device": "CPU"}, torch.Tensor),
        (a, {"like": jax.numpy.ones(1)}, jax.Array),
    ]:
        found = rs.view(source).flip().copy(**options)
        assert isinstance(found, kind)
        assert found.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"like": "tensorflow"}, ValueError, "'torch', 'numpy', 'cupy' or an array"),
        ({"like": 3}, TypeError, "int"),
        ({"device": "mps"}, ValueError, "'cuda:1', not 'mps'"),
        ({"device": -1}, ValueError, "not -1"),
        ({"like": "numpy", "device": "cuda"}, ValueError, "no arrays on"),
        ({"like": "cupy", "device": "cpu"}, ValueError, "no arrays on"),
        ({"like": "numpy", "out": np.empty(2)}, TypeError, "not both"),
        ({"memory": "lots"}, ValueError, "lots"),
    ],
)
def test_a_wrong_choice_is_named(options, error, words):
    with pytest.raises(error, match=words):
        rs.view(np.ones(2)).copy(**options)


def test_like_imports_pytorch_only_when_it_is_asked_for(torch):
    code = """
        view = rs.view(np.ones(2))
        print(view.copy(device="cpu"), "torch" in sys.modules, view.copy(like="torch").shape)
    """
    assert run_python(code) == "[1. 1.] False torch.Size([2])"


def test_dlpack_shares_memory_only_on_request():
    a = counting(2, 3)
    view = rs.view(a).T
    assert not np.shares_memory(np.from_dlpack(view), a)
    assert np.shares_memory(np.from_dlpack(view, copy=False), a)
    assert_same(np.from_dlpack(view.astype(">f4")), a.T.astype("f4"))
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(view[[2, 0, 1]], copy=False)
    with pytest.raises(BufferError):
        np.from_dlpack(view.view("M8[s]"))


def test_what_pytorch_would_misread_is_swapped_or_refused(torch):
    bfloat16 = rs.view(np.ones(2)).astype("bfloat16")
    swapped = bfloat16.astype(bfloat16.dtype.newbyteorder()).copy()
    assert torch.from_dlpack(rs.view(swapped)).tolist() == [1, 1]
    with pytest.raises(BufferError, match="runs backward"):
        rs.view(np.ones((2, 3))).flip().__dlpack__(copy=False)
    for like in torch, torch.Tensor, bfloat16:
        with pytest.raises(TypeError, match="like must be"):
            bfloat16.copy(like=like)
