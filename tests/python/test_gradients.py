"""Copies of tensors that require grad, beside PyTorch's own gradients."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import restride as rs
from support import counting, filled, shapes
from test_chains import draw_chain


def leaf(torch, shape, dtype="f8", seed=0):
    return torch.tensor(filled(shape, dtype, seed) / 50).requires_grad_()


@given(shapes, st.data())
def test_a_gradient_goes_back_to_the_places_that_a_chain_reads(torch, shape, data):
    x = leaf(torch, shape)
    # A pad's margin shows position 0, which is none of the tensor's.
    view, places = draw_chain(data.draw, rs.view(x), counting(*shape) + 1)
    weights = np.floor(filled(places.shape, "f8", 1))
    (found,) = torch.autograd.grad(view.copy(), x, torch.tensor(weights))
    expected = np.bincount(places.ravel(), weights.ravel(), x.numel() + 1)[1:]
    assert found.shape == x.shape
    assert found.ravel().tolist() == expected.tolist()


class Replay:
    """Gives the draws that made a chain again."""

    def __init__(self, data):
        self.data, self.drawn = data, []

    def record(self, strategy):
        self.drawn.append(self.data.draw(strategy))
        return self.drawn[-1]

    def again(self):
        drawn = iter(self.drawn)
        return lambda _: next(drawn)


@settings(max_examples=settings().max_examples // 4)
@given(st.sampled_from([(3,), (2, 3), (2, 1, 3)]), st.sampled_from(["f8", "c16"]), st.data())
def test_gradcheck_on_random_chains(torch, shape, dtype, data):
    def chain(draw, x):
        view = rs.view(x).conj() if dtype == "c16" else rs.view(x).affine(filled(3, "f8"), 2, -1)
        view, a = draw_chain(draw, view, counting(*shape))
        view = view.imag if dtype == "c16" else view.affine(filled(a.shape, "f8", 2) / 50, 1)
        return draw_chain(draw, view, a)[0].copy()

    x, replay = leaf(torch, shape, dtype), Replay(data)
    if chain(replay.record, x).numel():
        assert torch.autograd.gradcheck(lambda x: chain(replay.again(), x), x, fast_mode=True)
        squared = lambda x: chain(replay.again(), x) ** 2  # noqa: E731
        assert torch.autograd.gradgradcheck(squared, x, fast_mode=True, rtol=1e-2)


JOBS = {
    "stack": lambda a, b: rs.stack([a, b, a], 1),
    "concatenate": lambda a, b: rs.concatenate([np.ones((1, 3)), rs.view(a).flip(), b * 2, b]),
    "flat": lambda a, b: rs.concatenate([a.T, rs.view(b)[1:]], axis=None),
    "wider": lambda a, b: rs.stack([a, b], dtype="c16"),
    "ragged": lambda a, b: rs.View.stack([a[:1], rs.view(b)[:, 1:]], -1, fill=7).T.copy(),
    "block": lambda a, b: rs.View.block([[a, b], [b, a]]).pad(2, "reflect")[::2].copy(order="F"),
    "contiguous": lambda a, b: rs.ascontiguousarray(a.T) + rs.ascontiguousarray(b[0, 0]),
    "element": lambda a, b: rs.view(a)[1, 2] * rs.view(b).flat[3],
    "constant": lambda a, b: rs.view(a).pad(1, constant_values=((1, 2), (3, 4))).copy() * b[0, 0],
    "windows": lambda a, b: rs.view(a).windows(2).copy() * rs.view(b).windows(2, step=2).copy(),
    "long repeats": lambda a, b: rs.view(a).repeat([300, 0, 200], 1).copy() * b[0, 0],
    "complex": lambda a, b: rs.view(a).astype("c16").T.conj().real.copy() * b.T,
    "lazy bits": lambda a, b: rs.stack([(a + 1j * b).conj(), (b + 1j * a).conj().imag]),
    "pattern": lambda a, b: rs.view(a).rearrange("i j -> (j i)").copy(like="torch") * b.ravel(),
    "collate": lambda a, b: rs.torch.collate([rs.view(a).T, rs.view(b).T]),
}


@pytest.mark.parametrize("name", JOBS)
def test_gradcheck(torch, name):
    inputs = leaf(torch, (2, 3)), leaf(torch, (2, 3), seed=1)
    assert torch.autograd.gradcheck(JOBS[name], inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda *x: JOBS[name](*x) ** 2, inputs, fast_mode=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_casts_give_pytorchs_gradients_and_a_result_may_change_in_place(torch, dtype):
    dtype, weights = getattr(torch, dtype), torch.rand(4, 3)
    for source, target in (dtype, torch.float64), (torch.float32, dtype):
        x = torch.nn.Parameter(torch.rand(3, 4, dtype=source))
        ours, theirs = rs.view(x).T.astype(target).copy(), x.T.to(target, copy=True)
        grads = [torch.autograd.grad(y.relu_(), x, weights.to(target))[0] for y in (ours, theirs)]
        assert torch.equal(ours, theirs)
        assert grads[0].dtype == source
        assert torch.equal(*grads)


def test_narrow_gradients_add_up_before_they_are_rounded(torch):
    x = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    for view in rs.view(x)[[0, 1] * 1000], rs.view(x).tile(1000):
        assert torch.autograd.grad(view.copy().sum(), x)[0].tolist() == [1000, 1000]


def test_a_sparse_gradient_and_a_second_pass(torch):
    x = torch.ones(2, 3, requires_grad=True)
    loss = torch.nn.functional.embedding(torch.tensor([2]), rs.view(x).T.copy(), sparse=True).sum()
    for _ in range(2):
        assert torch.autograd.grad(loss, x, retain_graph=True)[0].tolist() == [[0, 0, 1]] * 2


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (lambda v: v.round(), "round"),
        (lambda v: v.clip(0, 1), "clip"),
        (lambda v: v.clip(np.zeros(2)), "clip"),
        (lambda v: v.astype("i4").astype("f4"), r"astype\(int32\)"),
        (lambda v: v.view("f8"), "view"),
        (lambda v: v.imag, "imag"),
    ],
)
def test_a_step_with_no_gradient_says_so(torch, step, name):
    x = torch.ones(2, requires_grad=True)
    view = step(rs.view(x)).T
    with pytest.raises(RuntimeError, match=f"{name}.* has no gradient"):
        view.copy()
    with torch.no_grad():
        assert torch.equal(view.copy(), step(rs.view(x.detach())).copy())


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    "use",
    [
        lambda x: np.asarray(rs.view(x)),
        lambda x: rs.view(x).copy(like="numpy"),
        lambda x: rs.view(x).copy(out=np.empty(2, "f4")),
        lambda x: rs.stack([x], out=np.empty((1, 2), "f4")),
        lambda x: rs.view(np.ones(2, "f4")).copy(out=x),
        lambda x: rs.view(x).add(1),
        lambda x: rs.copyto(np.empty(2), x),
        lambda x: rs.view(x).sum(),
        lambda x: rs.view(x).save("x.npy"),
        lambda x: pickle.dumps(rs.view(x)),
        lambda x: np.from_dlpack(rs.view(x)),
        lambda x: rs.view(np.ones(2)).affine(x),
        lambda x: rs.view(np.ones(2)).affine(x, axis=0),
        lambda x: rs.view(np.ones(2)).clip(x),
    ],
)
def test_what_would_lose_a_gradient_is_refused_unless_none_is_wanted(torch, use):
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(BufferError, match=r"requires grad.*detach"):
        use(x)
    with torch.no_grad():
        use(x)


def test_no_part_of_a_join_loses_its_gradient_quietly(torch):
    x, y = torch.ones(2, requires_grad=True), torch.ones(2)
    of_tensors, of_views = rs.View.stack([x, y]), rs.View.stack([x, rs.view(y)])
    y.requires_grad_()
    assert torch.autograd.grad(of_tensors.copy().sum(), y)[0].tolist() == [1, 1]
    with pytest.raises(BufferError, match="requires grad"):
        of_views.copy()
    with pytest.raises(RuntimeError, match="int32 has no gradient"):
        rs.stack([x, y], dtype="i4", casting="unsafe")


def test_a_view_follows_its_tensors_values_but_not_a_new_layout(torch):
    x = torch.ones(2, 2, requires_grad=True)
    y = x * 1
    view = rs.view(y)[0]
    y.mul_(3)
    assert torch.autograd.grad(view.copy().sum(), x)[0].tolist() == [[3, 3], [0, 0]]
    y.t_()
    with pytest.raises(BufferError, match="another shape"):
        view.copy()
    view = rs.view(x)
    x.requires_grad_(False)
    assert not view.copy().requires_grad


def test_the_graph_keeps_no_input_alive(torch):
    x = torch.ones(3, requires_grad=True)
    y = x + 1
    alive, loss = weakref.ref(y.untyped_storage()), rs.stack([rs.view(y).flip(), y]).sum()
    del y
    gc.collect()
    assert alive() is None
    assert torch.autograd.grad(loss, x)[0].tolist() == [2, 2, 2]


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_function_keeps_the_gradient(torch):
    x = torch.arange(6.0).view(2, 3).requires_grad_()
    turn = torch.compile(lambda x: rs.view(x * 2).T[1:].copy() ** 2, backend="aot_eager")
    assert torch.autograd.grad(turn(x).sum(), x)[0].tolist() == [[0, 8, 16], [0, 32, 40]]


def test_a_gradient_that_is_all_zeros_by_construction_passes(torch):
    x = leaf(torch, (2, 3))
    (first,) = torch.autograd.grad(rs.view(x * x).T.copy().abs().sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), x)
    assert torch.equal(second, 2 * (x != 0).double())


def test_a_part_of_a_narrower_join_has_its_gradient_in_its_own_type(torch):
    x = torch.full((2,), 1e-3, requires_grad=True)
    (found,) = torch.autograd.grad(rs.stack([rs.view(x).affine(1e5)], dtype="f2").sum(), x)
    assert found.tolist() == [1e5, 1e5]


def test_batched_gradients_are_refused_by_name(torch):
    with pytest.raises(RuntimeError, match="no batched gradient"):
        torch.autograd.functional.jacobian(
            lambda x: rs.view(x).T.copy(), torch.ones(2, 3), vectorize=True
        )
