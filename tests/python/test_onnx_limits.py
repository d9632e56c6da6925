"""Rewrites that look right and must not be made."""

import numpy as np
import pytest

import restride as rs
from onnx_support import onnx, ops, parsed, session

RANDOM = np.random.default_rng(0)


def rewritten(folder, text, *, opset=18, version=10, constants=(), **options):
    model = parsed(text, opset=opset, version=version, **dict(constants))
    onnx.save(model, folder / "in.onnx")
    report = rs.onnx.optimize(folder / "in.onnx", folder / "out.onnx", **options)
    return report, onnx.load(folder / "out.onnx")


def assert_same_results(folder, **feed):
    old, new = (session(folder / name).run(None, feed) for name in ["in.onnx", "out.onnx"])
    for expected, found in zip(old, new, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_weights_of_a_gemm_of_higher_rank_keep_their_order(tmp_path):
    text = """g(float[1,2,3,6] x) => (float[1,6,7] y) {
        a = Transpose<perm=[0,2,1,3]>(x)  b = Reshape(a, shape)  y = Gemm(b, w) }"""
    weights = RANDOM.random((6, 7), np.float32)
    constants = {"shape": np.array([1, 6, 6]), "w": weights}
    _, new = rewritten(tmp_path, text, opset=29, constants=constants)
    [gemm] = [node for node in new.graph.node if node.op_type == "Gemm"]
    [kept] = [tensor for tensor in new.graph.initializer if tensor.name == gemm.input[1]]
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(kept), weights)


def test_four_bit_elements_are_not_reshaped(tmp_path):
    text = """g(float[8,1] x) => (float[1,8] y) {
        q = QuantizeLinear<output_dtype=22>(x, s)  t = Transpose(q)  y = DequantizeLinear(t, s) }"""
    rewritten(tmp_path, text, opset=21, constants={"s": np.float32(0.5)})
    assert_same_results(tmp_path, x=RANDOM.random((8, 1), np.float32))


def test_a_flattened_map_that_is_measured_moves_no_more_bytes(tmp_path):
    text = """g(uint8[n,4,5,3] x) => (float[n,7] y, int64[2] s) {
        a = Transpose<perm=[0,3,1,2]>(x)  b = Cast<to=1>(a)  c = Flatten(b)
        y = MatMul(c, w)  s = Shape(c) }"""
    report, _ = rewritten(tmp_path, text, constants={"w": RANDOM.random((60, 7), np.float32)})
    assert report.after.bytes <= report.before.bytes


def test_a_quantised_pair_that_is_measured_stays_whole(tmp_path):
    text = """g(float[4,5] x) => (float[5,4] y, int64[2] n) {
        a = Transpose(x)  q = QuantizeLinear(a, s, z)  n = Shape(q)
        y = DequantizeLinear(q, s, z) }"""
    _, new = rewritten(tmp_path, text, constants={"s": np.float32(0.1), "z": np.uint8(128)})
    order = [op for op in ops(new) if op in ("QuantizeLinear", "Transpose", "DequantizeLinear")]
    assert order[order.index("QuantizeLinear") + 1] == "DequantizeLinear"


@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_integer_images_are_resized_in_the_layout_that_they_were(kind, tmp_path):
    text = f"""g({kind}[1,5,6,3] x) => ({kind}[1,?,?,3] y) {{
        a = Transpose<perm=[0,3,1,2]>(x)  b = Resize<mode="linear">(a, , s)
        y = Transpose<perm=[0,2,3,1]>(b) }}"""
    rewritten(tmp_path, text, constants={"s": np.float32([1, 1, 1.7, 2.3])})
    assert_same_results(tmp_path, x=RANDOM.integers(0, 127, (1, 5, 6, 3), kind))


def test_constants_of_old_subgraphs_do_not_become_inputs(tmp_path):
    text = """g(float[1,1,3,3] x, bool c) => (float[1,1,3,3] y) {
        a = MaxPool<kernel_shape=[1,1]>(x)
        y = If(c) <then_branch = t(float[1] w = {2}) => (float[1,1,3,3] p) { p = Mul(a, w) },
                   else_branch = e() => (float[1,1,3,3] q) { q = Abs(a) }> }"""
    _, new = rewritten(tmp_path, text, opset=9, version=3, channels_last=True)
    onnx.checker.check_model(new, full_check=True)
