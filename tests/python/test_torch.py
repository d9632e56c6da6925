"""`restride.torch`."""

import os

import numpy as np
import pytest

import restride as rs
from support import filled, run_python

# PyTorch warns of its own features: that `jit` is deprecated, and that others are prototypes.
pytestmark = pytest.mark.filterwarnings("ignore")

HEADS = "b t (head d) -> b head t d"
PATTERNS = [
    (HEADS, (2, 5, 12), {"head": 3}),
    ("b (c p q) h w -> b c (h p) (w q)", (2, 8, 3, 5), {"p": 2, "q": 2}),
    ("... c -> c () (...)", (2, 3, 4), {}),
    ("1 a ... -> ... a", (1, 3), {}),
    ("(a b) c -> c b a", (0, 2), {"b": 3}),
    ("a b -> a b", (2, 3), {}),
    (" -> 1", (), {}),
]


@pytest.fixture
def fills(torch, monkeypatch):
    """Makes every copy worth our doing, and lists those that we do."""
    from restride import _filling

    done, fill = [], _filling.fill
    monkeypatch.setattr(_filling, "LEAST_BYTES", 0)
    monkeypatch.setattr(_filling, "LEAST_BYTES_IN_RUNS", 0)
    monkeypatch.setattr(_filling, "fill", lambda out, view: done.append(view) or fill(out, view))
    return done


def test_pytorch_is_imported_only_with_the_module(torch):
    printed = run_python("print('torch' in sys.modules, rs.torch.__name__, 'torch' in sys.modules)")
    assert printed == "False restride.torch True"


@pytest.mark.parametrize(("pattern", "shape", "sizes"), PATTERNS)
def test_rearrange_and_its_gradients(torch, einops, fills, pattern, shape, sizes):
    x = torch.rand(shape, dtype=torch.float64, requires_grad=True)
    function = lambda x: rs.torch.rearrange(x, pattern, **sizes)  # noqa: E731
    found = function(x)
    assert len(fills) == 1
    assert torch.equal(found, einops.rearrange(x, pattern, **sizes))
    assert found.is_contiguous()
    assert found.untyped_storage().resizable()
    assert not x.numel() or found.data_ptr() != x.data_ptr()
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "complex64"])
def test_what_restride_leaves_is_rearranged_by_pytorch(torch, device, dtype):
    x = torch.arange(6).reshape(2, 3).to(device, getattr(torch, dtype)).conj()
    torch.testing.assert_close(rs.torch.rearrange(x, "a b -> b a"), x.T)


@pytest.mark.parametrize(
    ("pattern", "sizes", "cause"),
    [
        ("a b -> a", {}, "only on the left"),
        ("a -> a", {}, "rank 1"),
        ("(a b) c -> a b c", {}, "needs a size"),
        ("(a b) c -> a b c", {"a": 3}, "does not fit"),
        ("(a b) c -> a b c", {"a": -2}, "does not fit"),
        ("(a b) c -> a b c", {"a": 0}, "does not fit"),
        ("1 c -> c", {}, "does not fit"),
        ("a c -> c a", {"x": 1}, "no axis has that name"),
    ],
)
def test_a_wrong_pattern(torch, pattern, sizes, cause):
    with pytest.raises(ValueError, match=cause):
        rs.torch.rearrange(torch.ones(4, 2), pattern, **sizes)


@pytest.mark.usefixtures("fills")
def test_the_operator_passes_opcheck(torch):
    assert rs.torch
    x = torch.rand(5, 12, requires_grad=True)
    torch.library.opcheck(torch.ops.restride.rearrange.default, (x, [5, 3, 4], [1, 0, 2], [15, 4]))


def test_it_compiles_whole_and_once_for_all_lengths(torch, fills):
    from torch._dynamo.testing import CompileCounterWithBackend

    rearrange, counter = rs.torch.rearrange, CompileCounterWithBackend("aot_eager")
    model = lambda x: rearrange(x * 2, HEADS, head=3).sin()  # noqa: E731
    compiled = torch.compile(model, backend=counter, fullgraph=True, dynamic=True)
    for length in 5, 7, 9:
        x = torch.rand(2, length, 12, requires_grad=True)
        compiled(x).sum().backward()
        assert torch.equal(x.grad, (x * 2).cos() * 2)
    assert (counter.frame_count, len(fills)) == (1, 6)


@pytest.mark.parametrize("strict", [False, True])
def test_it_is_exported(torch, strict):
    rearrange = rs.torch.rearrange

    class Model(torch.nn.Module):
        def forward(self, x):
            return rearrange(x, HEADS, head=3)

    shapes, x = [{1: torch.export.Dim("t")}], torch.rand(2, 9, 12)
    program = torch.export.export(
        Model(), (x[:, :5].clone(),), dynamic_shapes=shapes, strict=strict
    )
    assert "restride.rearrange" in program.graph_module.code
    assert torch.equal(program.module()(x), x.unflatten(2, (3, 4)).transpose(1, 2))


def test_function_transforms(torch, fills):
    x, turn = torch.rand(2, 3, 4), lambda x: rs.torch.rearrange(x, "a b -> (b a)")
    assert torch.equal(torch.vmap(turn, 1)(x), x.permute(1, 2, 0).flatten(1))
    assert len(fills) == 1
    for transform in torch.func.jacrev, torch.func.jacfwd:
        assert torch.equal(transform(turn)(x[0]), transform(lambda x: x.T.flatten())(x[0]))


@pytest.mark.parametrize("name", ["grad", "jacfwd"])
def test_transforms_under_the_compiler(torch, name):
    x, rearrange, transform = torch.rand(2, 3), rs.torch.rearrange, getattr(torch.func, name)
    ours = transform(lambda x: rearrange(x, "a b -> b a")[1].sin().sum())
    expected = transform(lambda x: x.T[1].sin().sum())(x)
    assert torch.equal(torch.compile(ours, backend="aot_eager", fullgraph=True)(x), expected)


def test_a_dual_level_under_the_compiler(torch):
    forward, rearrange, x = torch.autograd.forward_ad, rs.torch.rearrange, torch.rand(2, 3)

    def tangent(x):
        with forward.dual_level():
            return forward.unpack_dual(rearrange(forward.make_dual(x, x), "a b -> b a")).tangent

    assert torch.equal(torch.compile(tangent, backend="aot_eager")(x), x.T)


@pytest.mark.usefixtures("fills")
def test_a_tangent_passes_through_the_backward_pass(torch):
    x, grad = torch.rand(2, 3, requires_grad=True), torch.rand(3, 2)
    y = rs.torch.rearrange(x, "a b -> b a")
    tangent = torch.func.jvp(lambda it: torch.autograd.grad(y, x, it)[0], (grad,), (grad,))[1]
    assert torch.equal(tangent, grad.T)


@pytest.mark.usefixtures("fills")
def test_a_trace_serves_other_lengths(torch):
    traced = torch.jit.trace(lambda x: rs.torch.rearrange(x, HEADS, head=3), torch.rand(2, 5, 12))
    x = torch.rand(1, 7, 6)
    assert torch.equal(traced(x), x.unflatten(2, (3, 2)).transpose(1, 2))


COPIES = {
    "contiguous": lambda torch, x: x.transpose(1, 3).contiguous(),
    "reshape": lambda torch, x: x.transpose(1, 2).reshape(2, -1),
    "slice": lambda torch, x: x.permute(3, 1, 0, 2)[1:, ::2].clone(),
    "expanded": lambda torch, x: x[:, :1].expand(2, 7, 4, 5).contiguous(),
    "format": lambda torch, x: x.contiguous(memory_format=torch.channels_last),
    "to": lambda torch, x: x.to(memory_format=torch.channels_last),
}


@pytest.mark.parametrize("name", COPIES)
@pytest.mark.parametrize("dtype", ["uint8", "bfloat16", "float8_e5m2", "float32", "complex128"])
def test_accelerated_copies_keep_their_bits_and_strides(torch, fills, name, dtype):
    mode = "inference_mode" if dtype == "bfloat16" else "enable_grad"
    dtype = getattr(torch, dtype)
    x = torch.randint(256, (2, 3, 4, 5 * dtype.itemsize), dtype=torch.uint8).view(dtype)
    expected = COPIES[name](torch, x)
    with rs.torch.accelerate(), getattr(torch, mode)():
        found = COPIES[name](torch, x)
    assert len(fills) == 1
    assert (found.dtype, found.shape, found.stride()) == (dtype, expected.shape, expected.stride())
    as_bytes = lambda it: it.as_strided((it.numel(),), (1,)).view(torch.uint8)  # noqa: E731
    assert torch.equal(as_bytes(found), as_bytes(expected))
    assert found.untyped_storage().resizable()


def test_other_copies_stay_pytorchs(torch, fills):
    x = torch.rand(4, 6, dtype=torch.complex64)

    def copies():
        turned = [x.conj().T, x.conj().imag.T, (x.real > 0.5).T]
        casts = [x.real.T.to(torch.half, memory_format=torch.contiguous_format), x.T.to("meta")]
        return [
            x.real.to_sparse().clone(),
            *casts,
            *(it.contiguous() for it in turned),
        ]

    with rs.torch.accelerate():
        found = copies()
    torch.testing.assert_close(found, copies(), rtol=0, atol=0)
    assert not any(view.shape == (6, 4) for view in fills)


@pytest.mark.parametrize("number", [True, 2**62 + 1, 2**63 + 1, 0.1, 1e300, 0.1j])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float64"])
def test_arithmetic_with_numbers_is_unchanged(torch, number, dtype):
    x = torch.arange(1, 4).to(getattr(torch, dtype))
    with rs.torch.accelerate():
        found = [x * number, x / number, x == number]
    expected = [x * number, x / number, x == number]
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def test_acceleration_nests_and_ends(torch, fills):
    turned = torch.ones(2, 3).T
    lasting = rs.torch.accelerate()
    with pytest.raises(KeyError), rs.torch.accelerate():
        raise KeyError
    turned.contiguous()
    lasting.stop()
    turned.contiguous()
    assert len(fills) == 1


@pytest.mark.parametrize("name", ["Bert", "Swin", "ConvNext"])
def test_models_give_the_same_outputs_and_gradients(torch, transformers, fills, name):
    torch.manual_seed(0)
    options = {
        "Bert": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4},
        "Swin": {"image_size": 56, "embed_dim": 12, "depths": [2, 2], "num_heads": [2, 4]},
        "ConvNext": {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]},
    }[name]
    model = transformers.AutoModel.from_config(getattr(transformers, f"{name}Config")(**options))
    x = torch.randint(99, (2, 9)) if name == "Bert" else torch.rand(2, 3, 56, 56)

    def run():
        out = model.eval()(x).last_hidden_state
        return out, torch.autograd.grad(out.sin().sum(), model.parameters(), materialize_grads=True)

    with rs.torch.accelerate():
        found = run()
    assert fills
    torch.testing.assert_close(found, run(), rtol=0, atol=0)


def test_acceleration_under_the_compiler_and_transforms(torch, fills):
    x, turn = torch.rand(3, 4, 5), lambda x: x.mT.contiguous().sin()
    with rs.torch.accelerate():
        found = [torch.compile(turn, backend="aot_eager")(x), torch.vmap(turn)(x)]
        found.append(torch.jit.trace(turn, x * 2)(x))
        tangent = torch.func.jvp(turn, (x,), (x,))[1]
    assert fills
    assert all(torch.equal(own, turn(x)) for own in found)
    assert torch.equal(tangent, torch.func.jvp(turn, (x,), (x,))[1])


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.usefixtures("folder")
def test_a_loader_batches_views_of_memory_and_files(torch, workers):
    images = filled((6, 8, 8, 3), ">u2")
    np.save("images.npy", images)

    def sample(k):
        crop = rs.view(images[k]).pad(((2, 2), (2, 2), (0, 0)))[k % 4 :][:8, ::-1]
        return {"x": (crop.transpose(2, 0, 1).astype("f4"), rs.open("images.npy")[k]), "y": k}

    samples = [sample(k) for k in range(6)]
    loader = torch.utils.data.DataLoader(
        samples, 4, collate_fn=rs.torch.collate, num_workers=workers
    )
    for batch, own in zip(loader, [samples[:4], samples[4:]], strict=True):
        assert batch["y"].tolist() == [it["y"] for it in own]
        for place, found in enumerate(batch["x"]):
            assert found.dtype == [torch.float32, torch.uint16][place]
            assert np.array_equal(found, [np.asarray(it["x"][place]) for it in own])


def test_views_mix_with_arrays_and_tensors_in_any_order(torch):
    a = np.arange(3)
    for other in a, torch.from_numpy(a):
        for samples in [other, rs.view(a)], [rs.view(a), other], [other, other]:
            assert torch.equal(rs.torch.collate(samples), torch.arange(3).expand(2, 3))


def test_a_worker_writes_straight_into_shared_memory(torch, monkeypatch):
    samples = [rs.view(np.arange(3))] * 2
    assert not rs.torch.collate(samples).is_shared()
    monkeypatch.setattr(torch.utils.data, "get_worker_info", object)
    assert rs.torch.collate(samples).is_shared()


class Numbered:
    def __len__(self):
        return 120

    def __getitem__(self, k):
        return rs.view(np.array(k, "i4")).broadcast_to(20_000 + k // 60)


@pytest.mark.filterwarnings("ignore")
def test_a_workers_memory_is_used_again_only_once_its_batch_is_gone(torch):
    loader = torch.utils.data.DataLoader(Numbered(), 2, num_workers=1, collate_fn=rs.torch.collate)
    kept, files = {}, set()
    for number, batch in enumerate(loader):
        files.add(os.fstat(batch.untyped_storage()._get_shared_fd()).st_ino)
        assert batch.unique(dim=1).tolist() == [[2 * number], [2 * number + 1]]
        if number % 3 == 0:
            kept[number] = batch.numpy()[1]
    assert all((row == 2 * number + 1).all() for number, row in kept.items())
    assert len(files) < len(kept) + 10


@pytest.mark.filterwarnings("ignore")
def test_a_batch_that_has_moved_to_other_memory_does_not_pass_for_a_later_one(torch):
    loader = torch.utils.data.DataLoader(Numbered(), 2, num_workers=1, collate_fn=rs.torch.collate)
    batches = iter(loader)
    torch.multiprocessing.set_sharing_strategy("file_system")
    try:
        kept = [batch.share_memory_() for batch in batches]
    finally:
        torch.multiprocessing.set_sharing_strategy("file_descriptor")
    assert [int(batch[0, 0]) for batch in kept] == list(range(0, 120, 2))
