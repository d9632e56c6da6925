"""Every layout rule, on seeded random graphs, against onnxruntime."""

import os

import numpy as np
import pytest

import restride as rs
from onnx_operators import FAMILIES
from onnx_support import Graph, ops, optimized

OPSETS = [9, 10, 11, 12, 13, 15, 17, 18, 21, 23]
SCALE = int(os.environ.get("RESTRIDE_EXAMPLES", 300))


def random_input(g, ranks, lengths):
    shape = [g.choice(lengths) for _ in range(g.choice(ranks))]
    if g.choice([False, True]):
        for axis, name in zip(g.random.permutation(len(shape)), "nab", strict=False):
            shape[axis] = g.choice([shape[axis], name])
    return g.input(*shape)


def shuffled(g, x):
    return g.transpose(x, *g.random.permutation(x.rank))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_layout_passes_through(name, tmp_path):
    """Between two Transposes, the operator lets at least one go, and its result stays the same."""
    tried = passed = 0
    for seed in range(100 * SCALE):
        g = Graph(OPSETS[seed % len(OPSETS)], seed)
        x = random_input(g, [2, 3, 4, 4], [2, 3, 4, 6])
        perm = g.random.permutation(x.rank)
        y = FAMILIES[name](g, g.transpose(x, *perm))
        if y is None or list(perm) == sorted(perm):
            continue
        y = g.transpose(y, *np.argsort(perm)) if y.rank == x.rank else shuffled(g, y)
        report, new = optimized(g.model(y), tmp_path)
        assert report.after.bytes <= report.before.bytes, seed
        # The first Transpose is gone only if the operator took the input's own layout.
        readers = [node.op_type for node in new.graph.node if x in node.input]
        passed += "Transpose" not in readers
        tried += 1
        if tried >= SCALE // 12 and passed:
            return
        assert tried < max(SCALE, 100), "the rule never applied"
    pytest.fail("the family never applied")


def random_model(seed):
    g = Graph(OPSETS[seed % len(OPSETS)], seed)
    tensors = [random_input(g, [3, 4, 4], [1, 2, 3, 4])]
    for _ in range(14):
        x = g.choice([tensors[-1]] * 2 + tensors[-4:])
        alike = [other for other in tensors if other.shape == x.shape and other != x]
        if alike and g.choice([False, False, True]):
            y = g.op("Add", [x, g.choice(alike)])
        else:
            y = g.choice([shuffled, g.choice(FAMILIES.values()), g.choice(FAMILIES.values())])(g, x)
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
        options = {"channels_last": mode == "channels_last"}
        if mode == "interface":
            for option, x in [("input_layout", g.inputs[0]), ("output_layout", ends[-1])]:
                options[option] = {str(x): g.random.permutation(x.rank)}
        report, new = optimized(g.model(*ends), tmp_path, **options)
        if mode == "plain":
            assert report.after.bytes <= report.before.bytes, seed
        if mode == "channels_last":
            assert not {"Conv", "MaxPool", "AveragePool", "ConvTranspose"} & set(ops(new)), seed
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
