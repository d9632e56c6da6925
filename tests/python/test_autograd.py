"""What PyTorch and JAX know of an array beyond its memory: gradients, transforms and traces."""

import numpy as np
import pytest

import restride as rs

# PyTorch warns of its own features: that `jit` is deprecated, and that others are prototypes.
pytestmark = pytest.mark.filterwarnings("ignore")

FIVES = np.full(4, 5, "f4")


def from_a_file(x):
    np.save("a.npy", FIVES)
    rs.open("a.npy").copy(out=x)


#: Each makes fives of a tensor of four ones.
WRITES = {
    "assign": lambda x: rs.view(x).__setitem__(..., 5),
    "oindex": lambda x: rs.view(x).oindex.__setitem__([3, 2, 1, 0], FIVES),
    "flat": lambda x: rs.view(x.view(2, 2).T).flat.__setitem__(slice(None), 5),
    "add": lambda x: rs.view(x).add(4),
    "add wider": lambda x: rs.view(x)[[0, 1, 2, 3] * 2].add(np.full(8, 2.0)),
    "operator": lambda x: rs.view(x).__imul__(5),
    "out": lambda x: rs.view(FIVES).copy(out=x),
    "out view": lambda x: rs.view(FIVES).copy(out=rs.view(x).flip()),
    "take": lambda x: rs.view(FIVES).take([0, 0, 0, 0], out=x),
    "copyto": lambda x: rs.copyto(x, FIVES),
    "where": lambda x: rs.copyto(x, 5, where=FIVES > 0),
    "sum": lambda x: rs.view(FIVES)[None].sum(0, out=x),
    "max": lambda x: rs.view(FIVES).astype("u1")[None].max(0, out=x),
    "concatenate": lambda x: rs.concatenate([FIVES[:1], FIVES[1:]], out=x),
    "stack": lambda x: rs.stack([FIVES[:2], FIVES[2:]], out=x.view(2, 2)),
    "file": from_a_file,
    "numpy": lambda x: rs.view(FIVES).copy(out=x.numpy()[::-1]),
}


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("mode", ["enable_grad", "no_grad", "inference_mode"])
@pytest.mark.usefixtures("folder")
def test_autograd_learns_of_a_write(torch, name, mode):
    weights, x = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (weights * x).sum()
    with getattr(torch, mode)():
        WRITES[name](x)
    assert x.tolist() == [5] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_reads_and_refused_writes_leave_the_backward_pass_alone(torch):
    weights, x = torch.ones(4, requires_grad=True), torch.arange(4.0)
    loss, view = (weights * x).sum(), rs.view(x)
    view.copy(), view.sum(), view[1], rs.stack([x, x]), np.asarray(rs.view(x.numpy()), copy=False)
    with pytest.raises(ValueError, match="broadcast"):
        view[...] = [1, 2]
    loss.backward()
    assert weights.grad.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("is_inside", [True, False])
def test_an_inference_tensor_is_read_and_written(torch, is_inside):
    with torch.inference_mode():
        x = torch.zeros(2)
    with torch.inference_mode(is_inside):
        rs.view(x)[0] = 1
        assert rs.view(x).flip().copy().tolist() == [0, 1]


def test_a_tensor_that_comes_to_require_grad_is_refused_from_then_on(torch):
    x = torch.zeros(2)
    view = rs.view(x)
    x += torch.ones(2, requires_grad=True)
    for use in view.copy, lambda: view.add(1):
        with pytest.raises(BufferError, match="requires grad"):
            use()


def test_a_tangent_is_not_dropped(torch):
    forward, x = torch.autograd.forward_ad, torch.zeros(2)
    with forward.dual_level():
        dual, view = forward.make_dual(torch.ones(2), torch.ones(2)), rs.view(x)
        for use in lambda: rs.view(dual), lambda: rs.copyto(x, dual), lambda: rs.stack([[dual]]):
            with pytest.raises(BufferError, match=r"tangent.*detach"):
                use()
        assert rs.view(dual.detach()).tolist() == [1, 1]
        x.copy_(dual)
        with pytest.raises(BufferError, match="tangent"):
            view.copy()


def test_tensors_whose_values_are_not_in_their_memory_are_refused(torch):
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(64, 64)[8:]
    freed, ones = torch.ones(64)[8:], torch.ones(2)
    freed.untyped_storage().resize_(0)
    for tensor, cause in [
        (fake, "FakeTensor"),
        (freed, "freed"),
        (torch.ones(64, device="meta")[8:], "on meta"),
        (torch._efficientzerotensor(64)[8:], "no memory"),
        (torch._to_functional_tensor(ones), "no memory"),
        (torch.masked.masked_tensor(ones, ones > 0), "MaskedTensor"),
        (torch.nested.nested_tensor([ones, ones[1:]]), "unbind"),
        (torch.nested.nested_tensor([ones, ones[1:]], layout=torch.jagged), "NestedTensor"),
        (torch.quantize_per_tensor(ones, 0.5, 3, torch.quint8), "dequantize"),
        (torch.eye(2).to_sparse_csr(), "to_dense"),
    ]:
        for use in rs.view, rs.ascontiguousarray, rs.view(ones).__getitem__, rs.view(ones).copy:
            with pytest.raises(BufferError, match=cause):
                use(tensor)


def test_subclasses_and_modes_that_keep_to_plain_memory_work(torch):
    from torch.utils.flop_counter import FlopCounterMode

    class Image(torch.Tensor):
        pass

    x = torch.arange(3.0)
    for tensor in x.as_subclass(Image), torch.nn.Parameter(x, requires_grad=False):
        with FlopCounterMode(display=False), torch.device("cpu"):
            assert rs.view(tensor).flip().copy().tolist() == [2, 1, 0]


@pytest.mark.parametrize("name", ["vmap", "grad", "functionalize", "jacfwd"])
def test_a_function_transform_is_refused(torch, name):
    with pytest.raises(BufferError, match=r"no memory|requires grad|tangent"):
        getattr(torch.func, name)(lambda x: rs.view(x).copy().sum())(torch.ones(2, 3))


def test_symbolic_tracing_is_refused(torch):
    with pytest.raises(BufferError, match="traced"):
        torch.fx.symbolic_trace(lambda x: rs.view(x).T.copy())


@pytest.mark.parametrize("name", ["jit", "real", "pre-dispatch", "fake", "symbolic", "export"])
@pytest.mark.parametrize("use", ["read", "write", "read earlier", "write earlier"])
def test_tracing_is_refused(torch, name, use):
    from torch.fx.experimental.proxy_tensor import make_fx

    earlier = rs.view(torch.zeros(2, 3))

    class Model(torch.nn.Module):
        def forward(self, x):
            view = earlier if "earlier" in use else rs.view(x)
            if "read" in use:
                return view.T.copy()
            view[0] = 1
            return x

    x = torch.zeros(2, 3)
    trace = {
        "jit": lambda: torch.jit.trace(Model(), x),
        "pre-dispatch": lambda: make_fx(Model(), pre_dispatch=True)(x),
        "export": lambda: torch.export.export(Model(), (x,), strict=False),
    }.get(name, lambda: make_fx(Model(), tracing_mode=name)(x))
    with pytest.raises(BufferError, match="traced"):
        trace()
    assert not earlier.copy().any()


def test_a_compiled_function_calls_restride_between_its_graphs(torch):
    def step(weights, x, small):
        turned = rs.view(x + 1).T.astype("f8").copy()
        loss = (weights * x).sum()
        view = rs.view(x)
        view[0, 0], view[1, 1] = view[1, 1], view[0, 0]
        try:
            rs.view(small)[...] = [1, 300]
        except OverflowError:
            rs.view(small)[...] = [1, 2]
        return turned * 2 + x.T, loss

    compiled = torch.compile(step, backend="aot_eager")
    for start in 0.0, 10.0:
        weights, small = torch.ones(2, 2, requires_grad=True), torch.zeros(2, dtype=torch.uint8)
        x = start + torch.arange(4.0).view(2, 2)
        expected, _ = step(weights, x.clone(), small.clone())
        found, loss = compiled(weights, x, small)
        assert (found.tolist(), small.tolist()) == (expected.tolist(), [1, 2])
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("name", ["jit", "vmap", "grad", "make_jaxpr"])
def test_a_jax_tracer_is_refused(jax, name):
    for use in rs.view, lambda x: rs.copyto(np.ones((2, 2)), x), lambda x: rs.stack([[x]]):
        with pytest.raises(BufferError, match="traced"):
            getattr(jax, name)(use)(np.ones((2, 2), "f4"))


def test_a_uint8_tensor_is_no_index_of_a_tensor(torch):
    x, index = torch.tensor([5, 6, 7]), torch.tensor([1, 0, 1], dtype=torch.uint8)
    view = rs.view(x)
    for indexer in view, view.oindex, view.flat:
        for key in index, (index, ...), index[0]:
            with pytest.raises(TypeError, match=r"bool\(\).*long\(\)"):
                indexer[key]
            with pytest.raises(TypeError, match="uint8"):
                indexer[key] = 0
    assert view[index.bool()].tolist() == [5, 7]
    # These have one reading, which is NumPy's.
    for positions in view.take(index), view[index.numpy()], rs.view(x.numpy())[index]:
        assert positions.tolist() == [6, 5, 6]
