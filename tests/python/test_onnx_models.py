"""Whole ONNX models: the patterns of real ones, what must survive, and bad input."""

import json
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from onnx_support import Graph, Tensor, compare, described, helper, onnx, ops, optimized, parsed

TO_FIRST, TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def conv(g, x, channels=4):
    shape = [x.shape[0], channels, *x.shape[2:]]
    return g.op("Conv", [x, g.weights(channels, x.shape[1], 3, 3)], shape, pads=[1] * 4)


def converted(opset=18):
    """A channels-last network, as a converter writes it: each Conv between two Transposes."""
    g = Graph(opset)
    x = g.input("n", "a", "b", 4, name="image")
    for _ in range(3):
        y = g.transpose(conv(g, g.transpose(x, *TO_FIRST)), *TO_LAST)
        x = g.op("Add", [x, g.op("Relu", [g.op("Add", [y, g.weights(4)])])])
    return g, x


def test_only_the_interface_keeps_transposes(tmp_path):
    g, y = converted()
    report, _ = optimized(g.model(y), tmp_path, input_shape={"image": (2, 10, 20, 4)})
    assert (report.before.transposes, report.before.bytes) == (6, 6 * 6400)
    assert [(one.perm, one.bytes) for one in report.remaining] == [
        (TO_FIRST, 6400),
        (TO_LAST, 6400),
    ]
    first, last = (one.reason for one in report.remaining)
    assert first.startswith('after the input "image"; before Conv')
    assert last.endswith(f'before the output "{y}"')
    assert "Transposes" in str(report)


def test_a_new_interface_absorbs_them(tmp_path):
    g, y = converted()
    layouts = {"input_layout": {"image": TO_FIRST}, "output_layout": {str(y): TO_FIRST}}
    report, new = optimized(g.model(y), tmp_path, **layouts)
    assert report.after.transposes == 0
    lengths = new.graph.input[0].type.tensor_type.shape.dim
    assert [n.dim_param or n.dim_value for n in lengths] == ["n", 4, "a", "b"]


@pytest.mark.parametrize("opset", [9, 18])
def test_channels_last_needs_none_and_can_be_run_again(opset, tmp_path):
    g, y = converted(opset)
    report, new = optimized(g.model(y), tmp_path, channels_last=True)
    assert report.after.transposes == 0
    [function] = new.functions
    assert [node.op_type for node in function.node] == ["Transpose", "Conv", "Transpose"]
    assert optimized(new, tmp_path, channels_last=True)[1] == new


def test_the_cut_goes_through_the_smallest_tensor(tmp_path):
    """Pushing the Transpose down one node at a time would first make it larger."""
    g = Graph()
    x = g.op("Tile", [g.transpose(g.input(8, 6, 5), 2, 0, 1), g.ints([1, 2, 2])], [5, 16, 12])
    x = g.listed("ReduceSum", x, [5, 16, 1], 13, "axes", [2])
    report, _ = optimized(g.model(g.op("Tile", [x, g.ints([9, 9, 9])])), tmp_path)
    assert (report.after.transposes, report.after.bytes) == (1, 5 * 16 * 4)


@pytest.mark.parametrize("shape", [(2, 3, 4, 1), ("n", 3, 4, 1), ("n", "a", "b", 1)])
@pytest.mark.parametrize("opset", [11, 13])
def test_moving_unit_axes_is_no_copy(shape, opset, tmp_path):
    g = Graph(opset)
    _, new = optimized(g.model(g.transpose(g.input(*shape), *TO_FIRST)), tmp_path)
    assert ops(new) == (["Squeeze", "Unsqueeze"] if "a" in shape else ["Reshape"])


@pytest.mark.parametrize("batch", [1, "n"])
def test_cutting_an_image_into_patches_takes_one_transpose(batch, tmp_path):
    g = Graph()
    x = g.op("Reshape", [g.input(batch, 5, 6, 8), g.ints([-1, 2, 4, 2])], ["rows", 2, 4, 2])
    x = g.op("Reshape", [g.transpose(x, 0, 2, 1, 3), g.ints([-1, 5, 12, 4])], [batch, 5, 12, 4])
    report, _ = optimized(g.model(g.transpose(x, 0, 3, 2, 1)), tmp_path)
    assert report.after.transposes == 1


@pytest.mark.parametrize("seed", range(30))
def test_transposes_of_the_same_digits_become_one(seed, tmp_path):
    g = Graph(18, seed)
    x = g.input(*[2] * 6)
    for _ in range(4):
        edges = np.sort(g.random.integers(0, 7, g.choice([1, 2, 3])))
        shape = (2 ** np.diff([0, *edges, 6])).tolist()
        x = g.transpose(
            g.op("Reshape", [x, g.ints(shape)], shape), *g.random.permutation(len(shape))
        )
    assert optimized(g.model(x), tmp_path, counted=True)[0].after.transposes <= 1


def test_transposes_across_digits_stay_apart(tmp_path):
    g = Graph()
    x = g.op("Reshape", [g.transpose(g.input(2, 3), 1, 0), g.ints([2, 3])], [2, 3])
    assert optimized(g.model(g.transpose(x, 1, 0)), tmp_path)[0].after.transposes == 2


@pytest.mark.parametrize(("spare", "transposes", "parts"), [(False, 2, 4), (True, 3, 3)])
def test_packed_attention_is_split_only_if_other_transposes_go(spare, transposes, parts, tmp_path):
    """As exported, queries, keys and values are transposed together, and the keys once more. To
    move each once takes three Transposes."""
    g = Graph(13)
    others = [g.transpose(g.op("Neg", [g.transpose(g.input(2, 3), 1, 0)]), 1, 0)] if spare else []
    packed = g.transpose(g.input(2, 64, 3, 4, 16), 2, 0, 3, 1, 4)
    q, k, v = (g.op("Gather", [packed, g.ints(part)], [2, 4, 64, 16]) for part in range(3))
    scores = g.op("Softmax", [g.op("MatMul", [q, g.transpose(k, 0, 1, 3, 2)], [2, 4, 64, 64])])
    report, _ = optimized(g.model(g.op("MatMul", [scores, v]), *others), tmp_path, counted=True)
    assert (report.after.transposes, report.after.bytes) == (transposes, parts * 32768)


def test_attention_is_left_alone(tmp_path):
    g = Graph()
    x = g.input("n", "a", 8)

    def heads(*perm):
        projected = g.op("MatMul", [x, g.weights(8, 8)])
        return g.transpose(g.op("Reshape", [projected, g.ints([0, 0, 2, 4])], "na24"), *perm)

    scores = g.op("Softmax", [g.op("MatMul", [heads(0, 2, 1, 3), heads(0, 2, 3, 1)])])
    mixed = g.transpose(g.op("MatMul", [scores, heads(0, 2, 1, 3)]), 0, 2, 1, 3)
    y = g.op("MatMul", [g.op("Reshape", [mixed, g.ints([0, 0, 8])], "na8"), g.weights(8, 8)])
    model = g.model(y)
    new = optimized(model, tmp_path)[1]
    assert sorted(new.graph.node, key=str) == sorted(model.graph.node, key=str)


@pytest.mark.parametrize("options", [{}, {"input_layout": {"x": (1, 0)}}])
def test_what_a_subgraph_captures_keeps_its_name_and_layout(options, tmp_path):
    g = Graph()
    x = g.input(3, 4, name="x")
    inner = g.op("Relu", [g.transpose(x, 1, 0)])
    back = g.transpose(inner, 1, 0)

    def branch(prefix, first):
        b = Graph(prefix=prefix)
        y = b.op("Add", [b.transpose(inner, 1, 0), first])
        return helper.make_graph(b.nodes, prefix, [], [described(y)])

    test = g.op("Less", [g.op("ReduceSum", [x], [], keepdims=0), g.weights()])
    chosen = g.op("If", [test], [3, 4], then_branch=branch("p", back), else_branch=branch("q", x))
    report, _ = optimized(g.model(chosen, g.op("Neg", [back])), tmp_path, **options)
    assert any("has a subgraph" in one.reason for one in report.remaining)


@pytest.mark.parametrize("result", ["y", "o"])
def test_a_name_is_not_defined_before_a_subgraph_that_has_its_own(result, tmp_path):
    """`y` is `w` in another layout, and the node that writes `w` could have taken its name."""
    text = f"""g(float[2,3] x) => (float[2,3] {result}, float[2,3] z) {{
        v = Transpose(x)  w = Sin(v)
        z = If(c) <then_branch = t() => (float[2,3] y) {{ y = Neg(x) }},
                   else_branch = e() => (float[2,3] q) {{ q = Abs(x) }}>
        y = Transpose(w)  o = Neg(y) }}"""
    assert optimized(parsed(text, c=True), tmp_path)[0].after.transposes == 0


def test_a_max_pool_with_indices_takes_channels_last(tmp_path):
    text = """g(float[2,5,6,3] x) => (float[2,4,5,3] y, int64[2,4,5,3] i, float[2,3,4,3] z) {
        a = Transpose<perm=[0,3,1,2]>(x)  b, j = MaxPool<kernel_shape=[2,2]>(a)
        y = Transpose<perm=[0,2,3,1]>(b)  i = Transpose<perm=[0,2,3,1]>(j)
        c = MaxPool<kernel_shape=[2,2]>(b)  z = Transpose<perm=[0,2,3,1]>(c) }"""
    _, new = optimized(parsed(text), tmp_path, channels_last=True)
    assert ops(new) == ["MaxPool_2d_1_indices", "MaxPool_2d_1"]


def test_a_layout_is_checked_against_a_rank_that_is_only_inferred(tmp_path):
    model = parsed("g(float[2,3] x) => (float[2,3] y) { y = Relu(x) }")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, tmp_path / "in.onnx")
    with pytest.raises(ValueError, match='"y" has 2 axes'):
        rs.onnx.optimize(tmp_path / "in.onnx", tmp_path / "o", output_layout={"y": (0, 2, 1)})


def test_an_unknown_operator_is_a_barrier(tmp_path):
    g = Graph()
    x = g.op("Gelu", [g.transpose(g.input(3, 4), 1, 0)], domain="com.microsoft")
    model = g.model(g.transpose(x, 1, 0))
    report, new = optimized(model, tmp_path)
    assert new == model
    assert "has no layout rule" in report.remaining[0].reason


def test_a_stale_value_info_is_not_believed(tmp_path):
    g = Graph()
    x = g.op("Gelu", [g.input("a", "b")], domain="com.microsoft")
    model = g.model(g.transpose(x, 1, 0))
    model.graph.value_info.append(described(Tensor(x, [1, 4])))
    assert ops(optimized(model, tmp_path)[1]) == ["Gelu", "Transpose"]


@pytest.mark.parametrize(("version", "transposes"), [(3, 0), (4, 1)])
def test_an_initializer_that_is_an_input_is_constant_only_in_old_files(
    version, transposes, tmp_path
):
    g = Graph(9)
    g.constants.append(onnx.numpy_helper.from_array(np.arange(6, dtype="f").reshape(2, 3), "w"))
    y = g.op("Add", [g.input(3, 2), g.transpose(Tensor("w", [2, 3]), 1, 0)])
    model = g.model(y, ir_version=version)
    model.graph.input.append(described(Tensor("w", [2, 3])))
    assert optimized(model, tmp_path)[0].after.transposes == transposes


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f2", "f8"])
@pytest.mark.parametrize("raw", [False, True])
def test_constants_of_every_width_fold(dtype, raw, tmp_path):
    g, values = Graph(), (np.arange(600).reshape(20, 30) % 97 - 3 * (dtype[0] == "i")).astype(dtype)
    tensor = onnx.numpy_helper.from_array(values, "w")
    g.constants.append(
        tensor if raw else helper.make_tensor("w", tensor.data_type, [20, 30], values)
    )
    y = g.op("Cast", [g.transpose(Tensor("w", [20, 30]), 1, 0)], to=1)
    assert ops(optimized(g.model(y), tmp_path)[1]) == ["Cast"]


def test_metadata_names_and_unknown_fields_survive(tmp_path):
    g, y = converted()
    model, unknown = g.model(y), b"\xc2\x3e\x03new"
    model.doc_string, model.producer_name = "ünïcode", "someone"
    helper.set_model_props(model, {"labels": "a,b"})
    relu = next(node for node in model.graph.node if node.op_type == "Relu")
    relu.doc_string = "kept"
    for message in [model, model.graph, relu, model.graph.input[0]]:
        message.MergeFromString(unknown)
    _, new = optimized(onnx.shape_inference.infer_shapes(model), tmp_path)
    assert new.SerializeToString().count(unknown) == 4
    assert (new.doc_string, new.producer_name) == ("ünïcode", "someone")
    assert new.metadata_props == model.metadata_props
    assert [node.doc_string for node in new.graph.node if node.name == relu.name] == ["kept"]
    read = {node.input[0] for node in new.graph.node if node.op_type == "Relu"}
    assert read <= {value.name for value in new.graph.value_info}


def test_nodes_may_come_in_any_order(tmp_path):
    g, y = converted()
    g.nodes.reverse()
    assert optimized(g.model(y), tmp_path)[0].after.transposes == 2


def test_only_force_replaces_a_file(tmp_path):
    g, y = converted()
    onnx.save(g.model(y), path := tmp_path / "m.onnx")
    with pytest.raises(FileExistsError):
        rs.onnx.optimize(path, path)
    with pytest.raises(FileNotFoundError):
        rs.onnx.optimize(tmp_path / "missing.onnx", path, force=True)
    assert rs.onnx.optimize(path, path, force=True).before.transposes == 6
    assert ops(onnx.load(path)).count("Transpose") == 2


def chain(*links, opset=18):
    g = Graph(opset)
    g.input(2, 3, name="x")
    g.nodes = [helper.make_node("Relu", [link[0]], [link[1]]) for link in links]
    return g.model(Tensor("y", [2, 3]), ir_version=8).SerializeToString()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "no graph"),
        (b"version https://git-lfs", {}, "not an ONNX model"),
        (chain("xy")[:30], {}, "damaged"),
        (chain("by", "ab", "ba"), {}, 'cycle through Relu "[ab]"'),
        (chain("zy"), {}, 'reads "z", which nothing defines'),
        (chain("xy", "xy"), {}, "defined twice"),
        (chain("xa"), {}, 'nothing defines the output "y"'),
        (chain("xy", opset=8), {}, "opset 8 is not supported"),
        (chain("xy"), {"input_layout": {"y": (1, 0)}}, r'no input "y", only \["x"\]'),
        (chain("xy"), {"output_layout": {"y": (0, 2, 1)}}, "has 2 axes"),
        (chain("xy"), {"output_layout": {"y": (0, 2)}}, 'the layout of output "y": '),
        (chain("xy"), {"input_shape": {"x": (-1, 3)}}, "input_shape cannot be negative: -1"),
        (chain("xy"), {"input_shape": {"x": (2, 4)}}, r"has shape \[2, 3\]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_leaves_nothing(data, options, message, tmp_path):
    (tmp_path / "in.onnx").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        rs.onnx.optimize(tmp_path / "in.onnx", tmp_path / "out.onnx", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["in.onnx"]


@pytest.mark.parametrize("layout", [(1, 0), {"x": "1,0"}, {"x": 1}, {"x": (1.0, 0.0)}])
def test_an_option_of_the_wrong_type_is_named(layout, tmp_path):
    with pytest.raises(TypeError, match="input_layout must map names to sequences of integers"):
        rs.onnx.optimize(tmp_path / "in.onnx", tmp_path / "out.onnx", input_layout=layout)


def test_the_command(tmp_path):
    def run(*args):
        command = [Path(sysconfig.get_path("scripts"), "restride"), "onnx", "in.onnx", "out.onnx"]
        return subprocess.run([*command, *args], cwd=tmp_path, capture_output=True, text=True)

    g, y = converted()
    onnx.save(g.model(y), tmp_path / "in.onnx")
    assert run("--input-layout", "image=0,0").returncode == 2
    assert run(*["--input-shape", "image=1,8,8,4"] * 2).returncode == 2
    done = run("--input-layout", "image=(0, 3, 1, 2)", "--input-shape", "image=1,8,8,4", "--json")
    assert json.loads(done.stdout)["after"]["bytes"] == 1024
    compare(tmp_path / "in.onnx", tmp_path / "out.onnx", input_layout={"image": TO_FIRST})
    refused = run()
    assert (refused.returncode, "--force replaces it" in refused.stderr) == (1, True)
    assert "Transposes" in run("--force", "--channels-last").stdout
