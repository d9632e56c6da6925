"""Dynamic axes of length 0: wherever the old model runs, the new one gives the same shapes."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest

import restride as rs
from onnx_operators import measured, shuffled
from onnx_support import Graph, Tensor, onnx, ops, ort, parsed, session

SCALE = int(os.environ.get("RESTRIDE_EXAMPLES", 300))


def same_at_every_size(model: onnx.ModelProto, folder: Path) -> tuple[onnx.ModelProto, int]:
    """The new model, and on how many empty inputs the old one ran."""
    onnx.save(model, folder / "in.onnx")
    rs.onnx.optimize(folder / "in.onnx", folder / "out.onnx", force=True)
    old, new = session(folder / "in.onnx"), session(folder / "out.onnx")
    [given], empty = old.get_inputs(), 0
    choices = [[n] if isinstance(n, int) else [0, 2 + axis] for axis, n in enumerate(given.shape)]
    for shape in itertools.product(*choices):
        feed = {given.name: np.arange(np.prod(shape), dtype="f").reshape(shape)}
        try:
            [expected] = old.run(None, feed)
        except ort.capi.onnxruntime_pybind11_state.Fail:
            assert 0 in shape
            continue
        np.testing.assert_array_equal(new.run(None, feed)[0], expected, strict=True)
        empty += 0 in shape
    return onnx.load(folder / "out.onnx"), empty


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize(
    ("shape", "first", "step", "last"),
    [
        ("3,4,n,t", [2, 3, 0, 1], "Reshape(a, merged)", [2, 0, 1]),
        ("3,4,n,t", [2, 3, 0, 1], "Reshape(a, rest)", [2, 0, 1]),
        ("12,n,t", [1, 2, 0], "Reshape(a, split)", [2, 3, 0, 1]),
        ("n,t,4", [1, 2, 0], "Flatten<axis=2>(a)", [1, 0]),
    ],
)
def test_transposes_cancel_through_a_reshape_with_two_dynamic_axes(
    shape: str, first: list[int], step: str, last: list[int], opset: int, tmp_path: Path
) -> None:
    text = f"""g(float[{shape}] x) => (float[{",".join("?" * len(last))}] y) {{
        a = Transpose<perm={first}>(x)  b = {step}  y = Transpose<perm={last}>(b) }}"""
    targets = {"merged": [0, 0, 12], "rest": [0, 0, -1], "split": [0, 0, 3, 4]}
    new, empty = same_at_every_size(parsed(text, opset=opset, **targets), tmp_path)
    assert ("Transpose" in ops(new), empty) == (False, 0 if "rest" in step else 3)


def reshaped(g: Graph, x: Tensor) -> Tensor:
    """Merges two axes or splits one, and writes each length in any way that exporters do."""
    axis, names = g.choice(range(x.rank - 1)), range(x.rank)
    if x.shape[axis] == 4 and g.choice([False, True]):
        sources = [*([a] for a in names[:axis]), 2, 2, *([a] for a in names[axis + 1 :])]
    else:
        sources = [[a] for a in names]
        sources[axis : axis + 2] = [[axis, axis + 1]]
    literal, rest = g.opset >= 14 and g.choice([False, False, True]), g.choice(range(2 * x.rank))
    shape, parts = [], []
    for at, source in enumerate(sources):
        lengths = [source] if source == 2 else [x.shape[a] for a in source]
        known = all(isinstance(n, int) for n in lengths)
        shape.append(int(np.prod(lengths)) if known else g.name("d"))
        if at == rest and not literal:
            parts.append(g.ints([-1]))
        elif source == [at] and not literal and g.choice([False, True]):
            parts.append(g.ints([0]))
        elif known:
            parts.append(g.ints(shape[-1:]))
        else:
            factors = measured(g, x, source)
            parts.append(g.op("Mul", factors) if len(factors) == 2 else factors[0])
    target = g.op("Concat", parts, [len(parts)], axis=0)
    return g.op("Reshape", [x, target], shape, **{"allowzero": 1} if literal else {})


def test_random_reshapes_between_transposes(tmp_path: Path) -> None:
    before = after = empty = 0
    for seed in range(SCALE):
        g = Graph([9, 13, 14, 18][seed % 4], seed)
        x = g.input(*(g.choice([name, name, 1, 3, 4]) for name in "nabc"))
        for _ in range(g.choice([1, 2])):
            x = shuffled(g, x)
            if g.choice(range(5)):
                x = reshaped(g, x)
            else:
                x = g.op("Flatten", [x], [g.name("d"), g.name("d")], axis=g.choice(range(x.rank)))
        model = g.model(shuffled(g, x))
        new, runs = same_at_every_size(model, tmp_path)
        before, after = before + ops(model).count("Transpose"), after + ops(new).count("Transpose")
        empty += runs
    assert empty > SCALE
    assert after < 0.7 * before
