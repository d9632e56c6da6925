"""Transposes that go into weights, and the groups of nodes that a quantised model keeps whole."""

import numpy as np
import pytest

from onnx_support import Graph, ops, optimized, parsed

TO_LAST = (0, 2, 3, 1)
RANDOM = np.random.default_rng(0)
CONSTANTS = {
    "k": RANDOM.random((3, 3, 3, 3), np.float32),
    "w": RANDOM.random((60, 7), np.float32),
    "turned": RANDOM.random((7, 60), np.float32),
    "small_k": RANDOM.integers(-9, 9, (3, 3, 3, 3), np.int8),
    "small_w": RANDOM.integers(-9, 9, (60, 7), np.int8),
    "by_row": RANDOM.random(60, np.float32),
    "s": np.float32(0.02),
    "z": np.uint8(128),
}


def model(text):
    words = set(text.translate(str.maketrans("(),", "   ")).split())
    return parsed(text, **{name: array for name, array in CONSTANTS.items() if name in words})


def flattened(rest, outputs=""):
    return model(f"""g(float[n,3,4,5] x) => (float[n,7] y {outputs}) {{
        a = Conv<pads=[1,1,1,1]>(x, k)  b = Transpose<perm=[0,2,3,1]>(a)  c = Relu(b)
        f = Flatten(c)  {rest} }}""")


@pytest.mark.parametrize(
    "rest",
    [
        "y = MatMul(f, w)",
        "y = Gemm(f, w)",
        "y = Gemm<transB=1>(f, turned)",
        "t = Transpose(f)  y = Gemm<transA=1>(t, w)",
        "t = Transpose(turned)  d = Dropout(f)  e = Mul(d, s)  y = MatMul(e, t)",
        "p = MatMul(f, w)  q = Gemm<transB=1>(f, turned)  y = Add(p, q)",
        "n = Shape(f)  m = Cast<to=1>(n)  o = ReduceSum(m)  p = MatMul(f, w)  y = Add(p, o)",
        "h = Cast<to=1>(small_w)  y = MatMul(f, h)",
        "q, u, v = DynamicQuantizeLinear(f)  p = MatMulInteger(q, small_w, v)  y = Cast<to=1>(p)",
    ],
)
def test_a_flattened_feature_map_goes_into_dense_weights(rest, tmp_path):
    report, new = optimized(flattened(rest), tmp_path)
    assert report.after.transposes == 0
    assert "f" not in {name for node in new.graph.node for name in node.output}


@pytest.mark.parametrize(
    ("rest", "outputs"),
    [
        ("y = MatMul(f, w)", ", float[n,60] f"),
        ("d = Add(f, by_row)  y = MatMul(d, w)", ""),
        ("one = Constant<value_int=1>()  d = CumSum(f, one)  y = MatMul(d, w)", ""),
    ],
)
def test_but_not_if_anything_else_sees_its_order(rest, outputs, tmp_path):
    assert optimized(flattened(rest, outputs), tmp_path)[0].after.transposes == 1


@pytest.mark.parametrize(
    ("middle", "options"),
    [("Relu(a)", {}), ("Conv<pads=[1,1,1,1]>(a, k)", {"channels_last": True})],
)
def test_weights_stay_where_the_transposes_cancel(middle, options, tmp_path):
    old = model(f"""g(float[1,4,5,3] x) => (float[1,7] y) {{ a = Transpose<perm=[0,3,1,2]>(x)
        b = {middle}  c = Transpose<perm=[0,2,3,1]>(b)  f = Flatten(c)  y = MatMul(f, w) }}""")
    report, new = optimized(old, tmp_path, **options)
    assert report.after.transposes == 0
    assert new.graph.initializer == old.graph.initializer


def test_weights_take_a_layout_that_only_channels_last_brings(tmp_path):
    old = model("""g(float[1,3,4,5] x) => (float[1,7] y) {
        a = Conv<pads=[1,1,1,1]>(x, k)  f = Flatten(a)  y = MatMul(f, w) }""")
    report, _ = optimized(old, tmp_path, channels_last=True, input_layout={"x": TO_LAST})
    assert report.after.transposes == 0


@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        (("n", 3, "a", 5), TO_LAST),
        ((1, 3, "a", 5), TO_LAST),
        (("n", 3, "a", 5), (0, 2, 1, 3)),
        (("n", 3, 5, "a"), (0, 3, 2, 1)),
    ],
)
def test_merged_channels_go_into_a_convolutions_weights(shape, perm, kernel, tmp_path):
    g = Graph()
    x = g.op("Reshape", [g.transpose(g.input(*shape), *perm), g.ints([0, 0, -1])], ["n", "a", 15])
    given = {"pads": [1, 2], "strides": [2]} if kernel > 1 else {}
    y = g.op("Conv", [g.transpose(x, 0, 2, 1), g.weights(4, 15, kernel)], **given)
    assert optimized(g.model(y), tmp_path)[0].after.transposes == 0


@pytest.mark.parametrize("seed", range(40))
def test_random_digits_go_into_weights(seed, tmp_path):
    """The merged axes lie together in the input, in any order and among any others."""
    g = Graph(18, seed)
    digits = [g.choice([1, 2, 3, 4]) for _ in range(g.choice([2, 3]))]
    x, count = g.input(g.choice([1, "n"]), g.choice([1, 2, "a"]), *digits), int(np.prod(digits))
    outer = g.random.permutation(2)
    x = g.transpose(x, *outer, *2 + g.random.permutation(len(digits)))
    x = g.op("Reshape", [x, g.ints([0, 0, count])], [*x.shape[:2], count])
    if g.choice([False, True]):
        y = g.op("MatMul", [x, g.weights(count, 3)])
    else:
        y = g.op("Conv", [g.transpose(g.op("Neg", [x]), 0, 2, 1), g.weights(3, count, 1)])
        y = g.transpose(y, 0, 2, 1)
    y = g.transpose(y, *outer, 2)
    assert optimized(g.model(y), tmp_path)[0].after.transposes == 0


def test_changed_constants_are_stored_once(tmp_path):
    g = Graph()
    x, ends = g.input(1, 4, 5, 3), []
    dense, factors = g.weights(60, 7), [g.weights(3, low=0.2) for _ in range(4)]
    for _ in range(3):
        x = g.op("Sin", [x])
        y = g.op("BatchNormalization", [g.transpose(x, 0, 3, 1, 2), *factors])
        ends += [g.transpose(y, *TO_LAST), g.op("MatMul", [g.op("Flatten", [y], [1, 60]), dense])]
    report, new = optimized(g.model(*ends), tmp_path)
    assert report.after.transposes == 0
    floats = [tuple(one.dims) for one in new.graph.initializer if one.data_type == 1]
    assert sorted(floats) == [(3,), (3,), (60, 7)]


def test_nothing_comes_between_a_quantize_and_its_dequantize(tmp_path):
    """The bytes are a quarter there, so it would be the cheapest place."""
    old = model("""g(float[4,5] x) => (float[5,4] y) {
        a = Transpose(x)  q = QuantizeLinear(a, s, z)  y = DequantizeLinear(q, s, z) }""")
    assert ops(optimized(old, tmp_path)[1]) == ["Transpose", "QuantizeLinear", "DequantizeLinear"]


def test_a_dynamic_quantize_stays_with_its_product(tmp_path):
    old = model("""g(float[2,60,8] x) => (float[2,8,7] y) {
        a = Transpose<perm=[0,2,1]>(x)  q, u, v = DynamicQuantizeLinear(a)
        p = MatMulInteger(q, small_w, v)  f = Cast<to=1>(p)  y = Mul(f, u) }""")
    assert ops(optimized(old, tmp_path)[1]) == ops(old)


@pytest.mark.parametrize("activation", ["", "Relu"])
def test_channels_last_keeps_a_quantised_convolution_whole(activation, tmp_path):
    middle = "c = Relu(b)" if activation else ""
    old = model(f"""g(float[1,3,8,8] x) => (float[1,3,6,6] y) {{
        v = DequantizeLinear(small_k, s)  p = QuantizeLinear(x, s, z)  a = DequantizeLinear(p, s, z)
        b = Conv(a, v)  {middle}  q = QuantizeLinear({middle[:1] or "b"}, s, z)
        y = DequantizeLinear(q, s, z) }}""")
    pair = ["QuantizeLinear", "DequantizeLinear"]
    whole = ["Transpose", *pair, "Conv_2d_2", *activation.split(), *pair, "Transpose"]
    assert ops(optimized(old, tmp_path, channels_last=True)[1])[1:] == whole


def test_channels_last_keeps_a_dynamic_quantize_with_its_convolution(tmp_path):
    old = model("""g(float[1,3,8,8] x) => (float[1,3,6,6] y) { q, u, v = DynamicQuantizeLinear(x)
        p = ConvInteger(q, small_k, v)  y = Cast<to=1>(p) }""")
    new = optimized(old, tmp_path, channels_last=True)[1]
    assert ops(new)[:3] == ["Transpose", "DynamicQuantizeLinear", "ConvInteger_2d_3"]
