"""Quantised models give the same bits as before, whatever onnxruntime fuses in them."""

import os
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from onnx_support import Graph, Tensor, onnx, ops, parsed, session

SCALE = int(os.environ.get("RESTRIDE_EXAMPLES", 300))
RANDOM = np.random.default_rng(0)
TO_FIRST, TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def same_bits(model: onnx.ModelProto, folder: Path) -> onnx.ModelProto:
    onnx.save(model, folder / "in.onnx")
    rs.onnx.optimize(folder / "in.onnx", folder / "out.onnx", force=True)
    for level in ["DISABLE_ALL", "ENABLE_ALL"]:
        old, new = session(folder / "in.onnx", level), session(folder / "out.onnx", level)
        feed = {x.name: RANDOM.uniform(-1, 1, x.shape).astype("f") for x in old.get_inputs()}
        for found, expected in zip(new.run(None, feed), old.run(None, feed), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True, err_msg=level)
    return onnx.load(folder / "out.onnx")


def quantized(g: Graph, x: Tensor, unit: list[Tensor]) -> Tensor:
    return g.op("DequantizeLinear", [g.op("QuantizeLinear", [x, *unit]), *unit])


class Network:
    """Random layers on a map of four axes, quantised in the ways that tools do it."""

    def __init__(self, seed: int) -> None:
        self.g = Graph([13, 17, 19, 21][seed % 4], seed)
        # At opset 21, onnxruntime cannot load some graphs that transpose what was `int8`.
        self.signed = self.g.choice([False, self.g.opset < 21])
        self.unit = self.new_unit()

    def new_unit(self) -> list[Tensor]:
        g = self.g
        zero = g.constant(g.choice([0, 5]), "i1") if self.signed else g.constant(128, "u1")
        return [g.constant(g.choice([0.01, 0.02, 0.03, 0.037]), "f"), zero]

    def weights(self, *shape: int) -> Tensor:
        g = self.g
        if not g.choice(range(4)):
            return g.weights(*shape)
        small = g.constant(g.random.integers(-127, 128, shape), "i1")
        return g.op("DequantizeLinear", [small, g.constant(0.002, "f"), g.constant(0, "i1")])

    def product(self, x: Tensor) -> Tensor:
        g, shape = self.g, [*x.shape[:-1], 8]
        if g.choice(range(3)):
            if g.choice(range(3)):
                return g.op("MatMul", [x, self.weights(x.shape[-1], 8)], shape)
            return g.op("MatMul", [x, g.transpose(self.weights(8, x.shape[-1]), 1, 0)], shape)
        small, scale, zero = g.op("DynamicQuantizeLinear", [x], outputs=3)
        weights = g.constant(g.random.integers(-127, 128, (x.shape[-1], 8)), "i1")
        sums = g.op("Cast", [g.op("MatMulInteger", [small, weights, zero], shape)], to=1)
        return g.op("Mul", [sums, g.op("Mul", [scale, g.constant(0.002, "f")])])

    def layer(self, x: Tensor) -> Tensor:
        g, channels = self.g, x.shape[1]
        match g.choice(["conv", "conv", "bias", "add", "norm", "unary", "pool", "mean", "dense"]):
            case "conv":
                k = g.choice([1, 3])
                inputs = [x, self.weights(channels, channels, k, k)]
                return g.op("Conv", inputs, pads=[k // 2] * 4)
            case "bias":
                return g.op(g.choice(["Add", "Mul"]), [x, self.weights(x.shape[-1])])
            case "add":
                return g.op("Add", [x, quantized(g, g.op("Neg", [x]), self.new_unit())])
            case "norm":
                factors = [g.weights(channels, low=0.5) for _ in range(4)]
                return g.op("BatchNormalization", [x, *factors])
            case "unary":
                return g.op(g.choice(["Relu", "Sigmoid", "LeakyRelu", "Softmax"]), [x])
            case "pool":
                op = g.choice(["MaxPool", "AveragePool"])
                return g.op(op, [x], kernel_shape=[3, 3], pads=[1] * 4)
            case "mean":
                mean = g.listed("ReduceMean", x, x.shape, 18, "axes", [2, 3])
                return g.op("Sub", [x, mean])
            case _:
                return self.product(x)

    def between(self, x: Tensor, perm: tuple[int, ...] | None) -> Tensor:
        """Quantisation and a Transpose, in any order."""
        g, self.unit = self.g, self.new_unit()
        if perm is None:
            return quantized(g, x, self.unit) if g.choice(range(4)) else x
        match g.choice(["around", "around", "other", "before", "after", "inside", "none"]):
            case "around":
                return quantized(g, g.transpose(quantized(g, x, self.unit), *perm), self.unit)
            case "other":
                return quantized(g, g.transpose(quantized(g, x, self.unit), *perm), self.new_unit())
            case "before":
                return quantized(g, g.transpose(x, *perm), self.unit)
            case "after":
                return g.transpose(quantized(g, x, self.unit), *perm)
            case "inside":
                small = g.transpose(g.op("QuantizeLinear", [x, *self.unit]), *perm)
                return g.op("DequantizeLinear", [small, *self.unit])
            case _:
                return g.transpose(x, *perm)

    def model(self) -> onnx.ModelProto:
        g = self.g
        x = g.input(4, 6, 7, 5)
        perms = g.choice([(TO_FIRST, TO_LAST), (TO_LAST, TO_FIRST), [(0, 1, 3, 2)] * 2])
        turns = 0
        for _ in range(g.choice([1, 2, 3])):
            turn = g.choice([False, True, True])
            x = self.layer(self.between(x, perms[turns % 2] if turn else None))
            turns += turn
        x = self.between(x, perms[turns % 2])
        if not g.choice(range(3)):
            x = self.product(g.op("Flatten", [x], [4, int(np.prod(x.shape[1:]))]))
        return g.model(quantized(g, x, self.new_unit()))


def test_random_networks(tmp_path: Path) -> None:
    before = after = 0
    for seed in range(SCALE):
        model = Network(seed).model()
        before += ops(model).count("Transpose")
        after += ops(same_bits(model, tmp_path)).count("Transpose")
    assert after < before


CONSTANTS = {
    "k": RANDOM.integers(-127, 128, (3, 3, 3, 3), np.int8),
    "w": RANDOM.integers(-127, 128, (192, 16), np.int8),
    "turned": RANDOM.integers(-127, 128, (16, 192), np.int8),
    "by_column": RANDOM.uniform(0.01, 0.02, 16).astype("f"),
    "s": np.float32(0.02),
    "z": np.uint8(128),
}


@pytest.mark.parametrize(
    "rest",
    [
        "v = DequantizeLinear(w, s)  y = MatMul(f, v)",
        "v = DequantizeLinear<axis=1>(w, by_column)  y = Gemm(f, v)",
        "d = DequantizeLinear(turned, s)  v = Transpose(d)  y = MatMul(f, v)",
        """q = QuantizeLinear(f, s, z)  d = DequantizeLinear(q, s, z)
           v = DequantizeLinear<axis=1>(w, by_column)  y = MatMul(d, v)""",
        "q, u, v = DynamicQuantizeLinear(f)  p = MatMulInteger(q, w, v)  y = Cast<to=1>(p)",
    ],
)
def test_quantised_weights_keep_their_order(rest: str, tmp_path: Path) -> None:
    text = f"""g(float[9,3,8,8] x) => (float[9,16] y) {{
        a = Transpose<perm=[0,2,3,1]>(x)  f = Flatten(a)  {rest} }}"""
    old = parsed(text, **CONSTANTS)
    assert same_bits(old, tmp_path).graph == old.graph


def test_transposes_cancel_through_quantised_layers(tmp_path: Path) -> None:
    def pair(name: str, result: str) -> str:
        return f"q{name} = QuantizeLinear({name}, s, z)  {result} = DequantizeLinear(q{name}, s, z)"

    text = f"""g(float[1,3,8,8] x) => (float[1,3,4,4] y) {{ v = DequantizeLinear(k, s)
        {pair("x", "a")}  b = Conv(a, v)  {pair("b", "c")}
        d = Transpose<perm=[0,2,3,1]>(c)  {pair("d", "e")}  f = Sigmoid(e)  {pair("f", "h")}
        i = Transpose<perm=[0,3,1,2]>(h)  {pair("i", "j")}  l = Conv(j, v)  {pair("l", "y")} }}"""
    assert "Transpose" not in ops(same_bits(parsed(text, **CONSTANTS), tmp_path))


@pytest.mark.parametrize("place", ["graph", "branch", "function"])
def test_what_is_quantised_later_is_computed_as_before(place: str, tmp_path: Path) -> None:
    pair = "q = QuantizeLinear(c, s)  r = DequantizeLinear(q, s)"
    end = {
        "graph": f"{pair}  y = Neg(r)",
        "branch": f"""y = If(go) <then_branch = t() => (float[2,4,5,3] r) {{ {pair} }},
                                  else_branch = e() => (float[2,4,5,3] p) {{ p = Neg(c) }}>""",
        "function": "y = own.Snap(c, s)",
    }[place]
    text = f"""g(float[2,4,5,3] x) => (float[2,4,5,3] y) {{ a = Transpose<perm=[0,3,1,2]>(x)
        b = BatchNormalization(a, m, m, m, m)  c = Transpose<perm=[0,2,3,1]>(b)  {end} }}"""
    if place == "function":
        text += f'<domain: "own", opset_import: ["": 18]> Snap(c, s) => (r) {{ {pair} }}'
    old = parsed(text, m=RANDOM.random(3, "f"), s=np.float32(0.01), go=True)
    old.opset_import.add(domain="own", version=1)
    assert ops(same_bits(old, tmp_path)) == ops(old)
