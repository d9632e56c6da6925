"""Every layout rule, on seeded random graphs, against onnxruntime."""

import os
import re
import zlib
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from onnx_operators import BARRIERS, OPERATORS, applied, shuffled
from onnx_support import LAST_RUNTIME_OPSET, Graph, onnx, ops, optimized

OPSETS = [9, 10, 11, 12, 13, 15, 17, 18, 21, 23, 25, 28]
SCALE = int(os.environ.get("RESTRIDE_EXAMPLES", 300))
FAMILIES = {}
for name, function in OPERATORS.items():
    FAMILIES.setdefault(function, []).append(name)


def test_every_operator_of_the_table_is_tested():
    source = (Path(__file__).parents[2] / "crates/restride-onnx/src/family.rs").read_text()
    table = re.search(r"impl Family \{.*?\n\}", source, re.DOTALL)[0]
    assert set(re.findall(r'"(\w+)"', table)) == set(OPERATORS)


def random_input(g, ranks, lengths):
    shape = [g.choice(lengths) for _ in range(g.choice(ranks))]
    if g.choice([False, True]):
        for axis, name in zip(g.random.permutation(len(shape)), "nab", strict=False):
            shape[axis] = g.choice([shape[axis], name])
    return g.input(*shape)


def checked(g, ends, folder, **options):
    options |= {"channels_last": g.channels_last, "input_shape": g.typical_shapes()}
    return optimized(g.model(*ends), folder, counted=g.predictable, **options)


def between_transposes(op, seed):
    """A graph that transposes an input, applies the operator, and transposes back. Also says
    whether no Transpose may remain."""
    is_new = onnx.defs.has(op) and not onnx.defs.has(op, LAST_RUNTIME_OPSET)
    g = Graph(29 if is_new else OPSETS[seed % len(OPSETS)], [seed, zlib.crc32(op.encode())])
    g.channels_last = g.choice([False, False, True])
    x = random_input(g, [2, 3, 4, 4], [2, 3, 4, 6])
    perm = g.random.permutation(x.rank)
    y = applied(g, g.transpose(x, *perm), op)
    if y is None or list(perm) == sorted(perm):
        return None
    origins = getattr(y, "origins", None) or range(y.rank)
    passes = getattr(y, "passes", lambda _: True)(np.argsort(perm).tolist())
    # Another input would need a Transpose of its own.
    passes &= len(g.inputs) == 1
    if op in BARRIERS:
        # These cancel only if the rank of the result is known.
        flipped = g.op("Transpose", [g.op("Neg", [g.op("Transpose", [y])])])
        return g, g.transpose(flipped, *reversed(range(y.rank))), False
    return g, g.transpose(y, *np.argsort(perm[origins], kind="stable")), passes


@pytest.mark.parametrize("op", OPERATORS)
def test_between_two_transposes(op, tmp_path):
    """Both go wherever the operator can take the input's layout, and never at a barrier."""
    # Operators that share a function share their rule too.
    each = max(3, SCALE // 20 // len(FAMILIES[OPERATORS[op]]))
    left = {True: 0 if op in BARRIERS else each, False: each}
    for seed in range(100 * SCALE):
        if not (case := between_transposes(op, seed)) or not left[case[2]]:
            continue
        g, y, passes = case
        report, _ = checked(g, [y], tmp_path)
        assert g.channels_last or report.after.bytes <= report.before.bytes, seed
        assert not passes or report.after.transposes == 0, seed
        assert op not in BARRIERS or report.after.transposes == 2, seed
        left[passes] -= 1
        if not left[op not in BARRIERS]:
            return
    pytest.fail("too few graphs suit the operator")


def random_model(seed):
    g = Graph(OPSETS[seed % len(OPSETS)], seed)
    tensors = [random_input(g, [3, 4, 4], [1, 2, 3, 4])]
    for _ in range(14):
        x = g.choice([tensors[-1]] * 2 + tensors[-4:])
        alike = [other for other in tensors if other.shape == x.shape and other != x]
        if alike and g.choice([False, False, True]):
            y = g.op("Add", [x, g.choice(alike)])
        else:
            op = g.choice(g.choice(FAMILIES.values()))
            y = shuffled(g, x) if g.choice([False, False, True]) else applied(g, x, op)
        if y is not None and 2 <= y.rank <= 5:
            tensors.append(y)
    read = {name for node in g.nodes for name in node.input}
    ends = [x for x in tensors[1:] if x not in read or g.choice(range(8)) == 0]
    return g, ends or [g.op("Neg", [tensors[0]])]


@pytest.mark.parametrize("mode", ["plain", "channels_last", "interface"])
def test_random_graphs(mode, tmp_path):
    before = after = 0
    for seed in range(SCALE // 2):
        g, ends = random_model(seed * 3 + len(mode) % 3)
        options, g.channels_last = {}, mode == "channels_last"
        if mode == "interface":
            for option, x in [("input_layout", g.inputs[0]), ("output_layout", ends[-1])]:
                options[option] = {str(x): g.random.permutation(x.rank)}
        report, new = checked(g, ends, tmp_path, **options)
        if mode == "plain":
            assert report.after.bytes <= report.before.bytes, seed
        if mode == "channels_last":
            assert not any(re.search("Conv|Pool", op) and "_" not in op for op in ops(new)), seed
        before, after = before + report.before.transposes, after + report.after.transposes
    assert mode != "plain" or after < 0.6 * before


def test_nonsense_gets_an_answer_or_an_error(tmp_path):
    """Operators, operands and numbers are swapped at random. A panic is no `ValueError`."""
    source, refused = tmp_path / "in.onnx", 0
    for seed in range(SCALE):
        g, ends = random_model(seed)
        model = g.model(*ends)
        nodes = model.graph.node
        for _ in range(4):
            index = g.choice(range(len(nodes)))
            node, odd = nodes[index], g.choice([-(2**63), -7, -1, 0, 1, 2, 65, 2**63 - 1])
            match g.choice(["op", "input", "fewer", "attribute", "attribute", "shape"]):
                case "op":
                    node.op_type = g.choice(nodes).op_type
                case "input" if node.input and index:
                    other = g.choice(["", *g.choice(nodes[:index]).output])
                    node.input[g.choice(range(len(node.input)))] = other
                case "fewer":
                    del node.input[-1:]
                case "attribute" if node.attribute:
                    attribute = g.choice(node.attribute)
                    attribute.i = odd
                    attribute.ints[g.choice([slice(0, 0), slice(0, 1)])] = [odd]
                case "shape" if model.graph.initializer:
                    g.choice(model.graph.initializer).dims[:1] = [odd]
        source.write_bytes(model.SerializeToString())
        try:
            rs.onnx.optimize(source, tmp_path / "out.onnx", force=True, channels_last=seed % 2)
        except ValueError:
            refused += 1
    assert refused < SCALE / 2
