"""Times restride on generated graphs of tens of thousands of nodes.

    pip install . onnx
    python benches/onnx/long.py [NODES]

The exit status is 1 if one takes over 2 s.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

import restride as rs

LIMIT = 2.0
RANDOM = np.random.default_rng(0)
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def transpose(self, x: str, perm: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=perm)


def converted(g: Graph, x: str) -> str:
    """A residual block of a channels-last network."""
    y = g.transpose(g.op("Conv", g.transpose(x, TO_FIRST), "w", pads=[1] * 4), TO_LAST)
    return g.op("Add", x, g.op("Relu", y))


def chain(g: Graph, x: str) -> str:
    """One Transpose at the start, and nothing to stop it."""
    return g.op("Sin", x if g.nodes else g.transpose(x, TO_FIRST))


def masked(g: Graph, x: str) -> str:
    """Every block also reads the input."""
    return g.op("Mul", converted(g, x), "x")


def tangled(g: Graph, x: str) -> str:
    """Every link wants another layout."""
    return g.op("Add", g.transpose(x, RANDOM.permutation(4).tolist()), x)


def model(block: Callable[[Graph, str], str], nodes: int) -> onnx.ModelProto:
    g, y = Graph(), "x"
    while len(g.nodes) < nodes:
        y = block(g, y)
    ends = [[helper.make_tensor_value_info(name, 1, [8] * 4)] for name in ["x", y]]
    weights = onnx.numpy_helper.from_array(np.ones((8, 8, 3, 3), np.float32), "w")
    graph = helper.make_graph(g.nodes, "long", ends[0], ends[1], [weights])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def main() -> int:
    nodes, worst = int(sys.argv[1]) if sys.argv[1:] else 30_000, 0.0
    print("| graph | nodes | Transposes before | after | s |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.onnx")
        for block in [converted, chain, masked, tangled]:
            onnx.save(model(block, nodes), path)
            start = time.perf_counter()
            report = rs.onnx.optimize(path, path, force=True)
            took = time.perf_counter() - start
            cells = [report.before.nodes, report.before.transposes, report.after.transposes]
            print("|", " | ".join(map(str, [block.__name__, *cells, f"{took:.2f}"])), "|")
            worst = max(worst, took)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
