"""Builds small ONNX models, and compares them with their optimised selves in onnxruntime."""

import importlib
import os

import numpy as np
import pytest

import restride as rs

load = importlib.import_module if os.environ.get("CI") else pytest.importorskip
onnx, ort = load("onnx"), load("onnxruntime")
helper = onnx.helper

# The dynamic axes' lengths on two runs. Bytes are counted on the last.
SIZES = [{"n": 1, "a": 5, "b": 4}, {"n": 3, "a": 6, "b": 7}]

# What onnxruntime cannot run yet runs in the reference evaluator of `onnx`.
LAST_RUNTIME_OPSET = 28


class Tensor(str):
    """A name with a shape, in which a string stands for a dynamic length."""

    def __new__(cls, name, shape):
        self = super().__new__(cls, name)
        self.shape, self.rank = tuple(shape), len(shape)
        return self


def described(tensor, element=1):
    return helper.make_tensor_value_info(tensor, element, tensor.shape)


class Graph:
    def __init__(self, opset=18, seed=0, prefix=""):
        self.opset, self.random, self.prefix = opset, np.random.default_rng(seed), prefix
        self.nodes, self.inputs, self.constants, self.names = [], [], [], 0
        self.channels_last = False
        # Whether all shapes follow from those of the inputs, the same way in every runtime.
        self.predictable = True

    def name(self, stem):
        self.names += 1
        return f"{self.prefix}{stem}{self.names}"

    def choice(self, options):
        options = list(options)
        return options[self.random.integers(len(options))]

    def input(self, *shape, name=None):
        self.inputs.append(Tensor(name or self.name("x"), shape))
        return self.inputs[-1]

    def constant(self, values, dtype=None):
        """An initializer or a Constant node, with raw or typed data."""
        array, name = np.asarray(values, dtype), self.name("c")
        tensor = onnx.numpy_helper.from_array(array, name)
        if self.choice([False, False, True]):
            tensor = helper.make_tensor(name, tensor.data_type, array.shape, array.ravel())
        if self.choice([False, False, True]):
            self.nodes.append(helper.make_node("Constant", [], [name], value=tensor))
        else:
            self.constants.append(tensor)
        return Tensor(name, array.shape)

    def ints(self, values):
        return self.constant(values, np.int64)

    def weights(self, *shape, low=-1):
        return self.constant(self.random.uniform(low, 1, shape), np.float32)

    def op(self, op, inputs, shape=None, outputs=1, **attributes):
        """Adds a node. Its outputs have the shape of its first input, unless one is given."""
        names = [self.name("t") for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, self.name(op), **attributes))
        results = [Tensor(name, inputs[0].shape if shape is None else shape) for name in names]
        return results[0] if outputs == 1 else results

    def listed(self, op, x, shape, since, attribute, values, **more):
        """A node with a list, which is an attribute before opset `since` and then an input."""
        if self.opset < since:
            return self.op(op, [x], shape, **{attribute: values}, **more)
        return self.op(op, [x, self.ints(values)], shape, **more)

    def transpose(self, x, *perm):
        perm = [int(axis) for axis in perm]
        return self.op("Transpose", [x], [x.shape[axis] for axis in perm], perm=perm)

    def typical_shapes(self):
        return {str(x): [SIZES[-1].get(n, n) for n in x.shape] for x in self.inputs if x.rank}

    def model(self, *outputs, ir_version=None):
        inputs = [described(x) for x in self.inputs]
        outputs = [described(Tensor(y, [None] * y.rank)) for y in outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        version = ir_version or helper.find_min_ir_version_for(opsets)
        opsets += [helper.make_opsetid(name, 1) for name in {n.domain for n in self.nodes} - {""}]
        return helper.make_model(graph, opset_imports=opsets, ir_version=version)


def session(path, level="DISABLE_ALL"):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def reference(model):
    return load("onnx.reference").ReferenceEvaluator(model)


def runner(path, start):
    """A function that gives a model's outputs, and the bytes that its Transposes wrote."""
    model = onnx.load(path)
    outputs = [output.name for output in model.graph.output]
    copies = [node.output[0] for node in model.graph.node if node.op_type == "Transpose"]
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in copies if n not in outputs)
    engine = start(model.SerializeToString())

    def run(feed):
        names = [output.name for output in model.graph.output]
        arrays = dict(zip(names, engine.run(None, feed), strict=True))
        return {name: arrays[name] for name in outputs}, sum(arrays[n].nbytes for n in copies)

    return run


def compare(source, result, input_layout=None, output_layout=None, **_):
    """Runs both models at two sizes of the dynamic axes, and gives the bytes that each moved."""
    onnx.checker.check_model(result, full_check=True)
    model, random = onnx.load(source), np.random.default_rng(1)
    graph, start = model.graph, session
    if model.opset_import[0].version > LAST_RUNTIME_OPSET:
        start = reference
    try:
        old = runner(source, start)
    except ort.capi.onnxruntime_pybind11_state.NotImplemented:
        old = runner(source, start := reference)
    new = runner(result, start)
    inputs = [x for x in graph.input if x.name not in {one.name for one in graph.initializer}]

    def turned(arrays, layouts):
        layouts = layouts or {}
        return {k: v.transpose(layouts[k]) if k in layouts else v for k, v in arrays.items()}

    def noise(x, sizes):
        shape = [n.dim_value or sizes[n.dim_param] for n in x.type.tensor_type.shape.dim]
        return random.uniform(-1, 1, shape).astype(np.float32)

    for sizes in SIZES:
        feed = {x.name: noise(x, sizes) for x in inputs}
        (wanted, before), (found, after) = old(feed), new(turned(feed, input_layout))
        assert list(found) == list(wanted)
        for name, expected in turned(wanted, output_layout).items():
            assert np.isfinite(expected).all()
            scale = np.abs(expected).max(initial=1)
            np.testing.assert_allclose(found[name], expected, 0, 1e-4 * scale, strict=True)
    return before, after


def optimized(model, folder, *, counted=False, **options):
    """The report and the new model, which has been checked against the old one. If `counted`, the
    report's bytes must be those of a real run."""
    source, result = folder / "in.onnx", folder / "out.onnx"
    onnx.save(model, source)
    report = rs.onnx.optimize(source, result, force=True, **options)
    moved = compare(source, result, **options)
    assert not counted or moved == (report.before.bytes, report.after.bytes)
    new = onnx.load(result)
    assert report.after.transposes == ops(new).count("Transpose") == len(report.remaining)
    if not options.get("channels_last"):
        turned = len(options.get("input_layout", ())) + len(options.get("output_layout", ()))
        assert report.after.transposes <= report.before.transposes + turned
    return report, new


def ops(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def parsed(text, *, opset=18, version=10, **constants):
    model = onnx.parser.parse_model(f'<ir_version: {version}, opset_import: ["": {opset}]> {text}')
    for name, array in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model
