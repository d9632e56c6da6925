"""For each family of ONNX operators, a function that applies a random one to a tensor.

Each takes a float tensor of rank 2 or more, and gives `None` if it has no operator for that shape
or opset.
"""

import math

import numpy as np

FAMILIES = {}
END = 2**63 - 1


def family(function):
    FAMILIES[function.__name__] = function
    return function


def static(x, least=1):
    return [axis for axis, n in enumerate(x.shape) if isinstance(n, int) and n >= least]


def signed(g, axis, rank):
    """The axis, sometimes counted from the end where the opset allows it."""
    return int(axis) - rank * (g.opset >= 11 and g.choice([False, True]))


def some_axes(g, x, most):
    return [int(axis) for axis in g.random.permutation(x.rank)[: g.choice(range(1, most + 1))]]


def changed(g, x, changes):
    """The shape after a function of each of some lengths."""
    shape = list(x.shape)
    for axis, change in changes.items():
        shape[axis] = change(shape[axis]) if isinstance(shape[axis], int) else g.name("d")
    return shape


def as_float(g, x):
    return g.op("Cast", [x], to=1)


def operand(g, x):
    """A constant or an input that broadcasts to `x`."""
    shape = [g.choice([1, n, n]) if isinstance(n, int) else 1 for n in x.shape]
    shape = shape[g.choice(range(x.rank + 1)) :]
    return g.choice([g.weights, g.weights, g.input])(*shape)


def measured(g, x, axes):
    """Some lengths of `x`, computed as exporters do it."""
    if g.opset >= 15 and g.choice([False, True]):
        return [g.op("Shape", [x], [1], start=signed(g, a, x.rank), end=a + 1) for a in axes]
    shape = g.op("Shape", [x], [x.rank])
    picks = [g.op("Gather", [shape, g.ints(signed(g, a, x.rank))], []) for a in axes]
    return [g.listed("Unsqueeze", pick, [1], 13, "axes", [0]) for pick in picks]


@family
def unary(g, x):
    if g.opset >= 15 and g.choice([False, False, True]):
        return g.op("CastLike", [g.op("Cast", [x], to=11), x])
    return g.op(g.choice(["Tanh", "Neg", "Elu", "Sin", "Identity", "Dropout", "LeakyRelu"]), [x])


@family
def binary(g, x):
    if g.choice([False, False, True]):
        return g.op("PRelu", [x, operand(g, x)])
    inputs = g.choice([[x, operand(g, x)], [operand(g, x), x]])
    return g.op(g.choice(["Add", "Sub", "Mul", "Sum"]), inputs, x.shape)


@family
def where(g, x):
    test = g.op("Less", [operand(g, x), g.weights()])
    return g.op("Where", [test, x, operand(g, x)], x.shape)


@family
def reduce(g, x):
    op = g.choice(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"])
    axes, keep = some_axes(g, x, x.rank - 1), g.choice([0, 1])
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keep or a not in axes]
    axes = [signed(g, axis, x.rank) for axis in axes]
    return g.listed(op, x, shape, 13 if op == "ReduceSum" else 18, "axes", axes, keepdims=keep)


@family
def arg_max(g, x):
    axis, keep = g.choice(range(x.rank)), g.choice([0, 1])
    shape = [*x.shape[:axis], *[1] * keep, *x.shape[axis + 1 :]]
    given = {"axis": signed(g, axis, x.rank)} if axis else {}
    return as_float(g, g.op(g.choice(["ArgMax", "ArgMin"]), [x], shape, keepdims=keep, **given))


@family
def softmax(g, x):
    given = g.choice([{}, *({"axis": signed(g, axis, x.rank)} for axis in range(x.rank))])
    op = g.choice(["Softmax", "LogSoftmax", "Hardmax"])
    # Hardmax must break ties as it did.
    return g.op(op, [g.op("Sign", [x]) if op == "Hardmax" else x], **given)


@family
def along(g, x):
    axis = g.choice(range(x.rank))
    if g.opset < 11:
        return g.op("LpNormalization", [x], axis=axis)
    if g.choice([False, True]):
        return g.op("CumSum", [x, g.ints(signed(g, axis, x.rank))], reverse=g.choice([0, 1]))
    shape = [*x.shape[:axis], 1, *x.shape[axis + 1 :]]
    values, indices = g.op("TopK", [x, g.ints([1])], shape, outputs=2, axis=axis)
    return g.op("Add", [values, as_float(g, indices)])


@family
def concat(g, x):
    axis = g.choice(range(x.rank))
    other = g.weights(*x.shape) if len(static(x)) == x.rank else g.op("Neg", [x])
    shape = changed(g, x, {axis: lambda n: 2 * n})
    return g.op("Concat", [x, other], shape, axis=signed(g, axis, x.rank))


@family
def split(g, x):
    if not static(x, 2):
        return None
    axis = g.choice(static(x, 2))
    parts, shape = [1, x.shape[axis] - 1], changed(g, x, {axis: lambda n: n - 1})
    one, rest = g.listed("Split", x, shape, 13, "split", parts, outputs=2, axis=axis)
    return g.op("Sub", [rest, one])


@family
def slices(g, x):
    axes = g.choice([some_axes(g, x, x.rank), [0, 1]])
    back = g.opset >= 10 and g.choice([False, True])
    starts = [-1 if back else int(a in static(x, 2)) for a in axes]
    shape = [n - 1 if a in axes and a in static(x, 2) and not back else n
             for a, n in enumerate(x.shape)]  # fmt: skip
    if g.opset < 10:
        given = {} if axes == [0, 1] else {"axes": axes}
        return g.op("Slice", [x], shape, starts=starts, ends=[END] * len(axes), **given)
    dtype = g.choice([np.int32, np.int64])
    lists = [starts, [np.iinfo(dtype).min if back else np.iinfo(dtype).max] * len(axes)]
    if back or axes != [0, 1]:
        lists += [[signed(g, a, x.rank) for a in axes], [-1 if back else 1] * len(axes)]
    return g.op("Slice", [x, *(g.constant(one, dtype) for one in lists)], shape)


@family
def pad(g, x):
    by_axes = g.opset >= 18 and g.choice([False, True])
    axes = some_axes(g, x, x.rank) if by_axes else range(x.rank)
    pads = g.random.integers(0, 2, (2, len(axes))).tolist()
    grown = {a: lambda n, more=p + q: n + more for a, p, q in zip(axes, *pads, strict=True)}
    shape, mode = changed(g, x, grown), g.choice(["constant", "edge"])
    if by_axes:
        return g.op("Pad", [x, g.ints(pads[0] + pads[1]), "", g.ints(axes)], shape, mode=mode)
    if g.opset >= 11 and g.choice([False, True]):
        pairs = g.transpose(g.ints(np.transpose(pads)), 1, 0)
        return g.op("Pad", [x, g.op("Reshape", [pairs, g.ints([-1])])], shape, mode=mode)
    return g.listed("Pad", x, shape, 11, "pads", pads[0] + pads[1], mode=mode)


@family
def gather(g, x):
    axis, picks = g.choice(range(x.rank)), g.choice([(), (2,), (2, 3)])
    length = x.shape[axis] if axis in static(x) else 1
    indices = g.ints(g.random.integers(0, length, picks))
    shape = [*x.shape[:axis], *picks, *x.shape[axis + 1 :]]
    return g.op("Gather", [x, indices], shape, axis=signed(g, axis, x.rank))


@family
def elements(g, x):
    if g.opset < 11 or len(static(x)) < x.rank:
        return None
    axis = g.choice(range(x.rank))
    indices = g.ints(g.random.random(x.shape).argsort(axis))
    if g.choice([False, True]):
        return g.op("GatherElements", [x, indices], axis=axis)
    return g.op("ScatterElements", [x, indices, g.op("Sin", [x])], axis=axis)


@family
def expand(g, x):
    kind = g.choice(["measured", "filled", "short"])
    if kind == "short":
        last = 3 if x.shape[-1] == 1 else 1
        return g.op("Expand", [x, g.ints([last])], changed(g, x, {-1: lambda n: n * last}))
    shape = g.op("Shape", [x], [x.rank])
    if kind == "filled":
        return g.op("Max", [x, g.op("ConstantOfShape", [shape], x.shape)])
    return g.op("Mul", [x, g.op("Expand", [operand(g, x), shape], x.shape)])


@family
def tile(g, x):
    axis = g.choice(range(x.rank))
    repeats = [1 + (a == axis) for a in range(x.rank)]
    return g.op("Tile", [x, g.ints(repeats)], changed(g, x, {axis: lambda n: 2 * n}))


@family
def merge(g, x):
    axis = g.choice(range(x.rank - 1))
    pair = x.shape[axis : axis + 2]
    merged = math.prod(pair) if all(isinstance(n, int) for n in pair) else g.name("d")
    shape = [*x.shape[:axis], merged, *x.shape[axis + 2 :]]
    parts = [*measured(g, x, range(axis)), g.ints([-1]), *measured(g, x, range(axis + 2, x.rank))]
    if axis and g.choice([False, True]):
        parts[0] = g.ints([0])
    return g.op("Reshape", [x, g.op("Concat", parts, [x.rank - 1], axis=0)], shape)


@family
def unmerge(g, x):
    even = [axis for axis in static(x) if x.shape[axis] % 2 == 0]
    if not even:
        return None
    axis = g.choice(even)
    halves = [2, x.shape[axis] // 2]
    parts = [*measured(g, x, range(axis)), g.ints(halves), *measured(g, x, range(axis + 1, x.rank))]
    shape = [*x.shape[:axis], *halves, *x.shape[axis + 1 :]]
    return g.op("Reshape", [x, g.op("Concat", parts, [x.rank + 1], axis=0)], shape)


@family
def flatten(g, x):
    axis = g.choice(range(1, x.rank))
    sides = [x.shape[:axis], x.shape[axis:]]
    shape = [math.prod(s) if all(isinstance(n, int) for n in s) else g.name("d") for s in sides]
    return g.op("Flatten", [x], shape, axis=axis)


@family
def squeeze(g, x):
    axis = g.choice(range(x.rank + 1))
    shape = [*x.shape[:axis], 1, *x.shape[axis:]]
    y = g.listed("Unsqueeze", x, shape, 13, "axes", [signed(g, axis, x.rank + 1)])
    axis = g.choice([None, *(a for a, n in enumerate(shape) if n == 1)])
    if axis is None:
        return y
    return g.listed("Squeeze", y, shape[:axis] + shape[axis + 1 :], 13, "axes", [axis])


@family
def resize(g, x):
    linear = x.rank == 4 and g.choice([False, True])
    axes = [2, 3] if linear else some_axes(g, x, 2)
    shape = changed(g, x, dict.fromkeys(axes, lambda n: 2 * n))
    factors, mode = [1 + (a in axes) for a in range(x.rank)], "linear" if linear else "nearest"
    scales, empty = g.constant(factors, np.float32), g.constant([], np.float32)
    if g.opset < 11:
        return g.op("Resize" if g.opset == 10 else "Upsample", [x, scales], shape, mode=mode)
    if g.opset >= 18 and g.choice([False, True]):
        scales = g.constant([2] * len(axes), np.float32)
        return g.op("Resize", [x, "", scales], shape, mode=mode, axes=axes)
    if g.choice([False, True]):
        # Inference does not follow lengths through floats.
        parts = measured(g, x, range(x.rank))
        for axis in g.choice([axes, range(x.rank)]):
            parts[axis] = g.op("Cast", [as_float(g, parts[axis])], to=7)
        sizes = g.op("Mul", [g.op("Concat", parts, [x.rank], axis=0), g.ints(factors)])
        return g.op("Resize", [x, empty, empty if g.opset < 13 else "", sizes], shape, mode=mode)
    return g.op("Resize", [x, empty, scales], shape, mode=mode)


@family
def channel_norm(g, x):
    if 1 not in static(x):
        return None
    scale, bias, mean, variance = (g.weights(x.shape[1], low=0.2) for _ in range(4))
    if x.rank > 2 and g.choice([False, False, True]):
        return g.op("InstanceNormalization", [x, scale, bias], epsilon=0.1)
    return g.op("BatchNormalization", [x, scale, bias, mean, variance], epsilon=0.1)


@family
def layer_norm(g, x):
    axis = g.choice([x.rank - 1, x.rank - 2])
    if g.opset < 17 or not set(range(axis, x.rank)) <= set(static(x)):
        return None
    return g.op("LayerNormalization", [x, g.weights(*x.shape[axis:])], axis=axis, epsilon=0.1)


@family
def quantize(g, x):
    if g.opset < 10:
        return None
    shape, given = [], {}
    if g.opset >= 13 and static(x) and g.choice([False, True]):
        axis = g.choice(static(x))
        shape, given = [x.shape[axis]], {} if axis == 1 else {"axis": signed(g, axis, x.rank)}
        if g.opset >= 21 and len(static(x)) == x.rank and g.choice([False, True]):
            shape, given = changed(g, x, {axis: lambda n: (n + 1) // 2}), given | {"block_size": 2}
    scale = g.constant(g.random.uniform(0.01, 0.1, shape), np.float32)
    zero = g.constant(g.random.integers(100, 150, shape), np.uint8)
    small = g.op("QuantizeLinear", [x, scale, zero], **given)
    return g.op("DequantizeLinear", [small, scale, zero], **given)


def window(g, x):
    """Attributes under which each spatial length stays, or is halved and rounded up."""
    kernel = [g.choice([1, 2, 3]) for _ in x.shape[2:]]
    strides = [g.choice([1, 1, 2]) for _ in kernel]
    pads = [k // 2 for k in kernel] + [(k - 1) // 2 for k in kernel]
    halved = {2 + a: lambda n: (n + 1) // 2 for a, stride in enumerate(strides) if stride == 2}
    return changed(g, x, halved), {"kernel_shape": kernel, "strides": strides, "pads": pads}


@family
def conv(g, x):
    if not 3 <= x.rank <= 5 or 1 not in static(x):
        return None
    (shape, given), channels = window(g, x), x.shape[1]
    bias = g.choice([[], [g.weights(channels)]])
    if g.choice([False, False, True]):
        kernel = given["kernel_shape"]
        shape = changed(g, x, {2 + a: lambda n, k=k: n + k - 1 for a, k in enumerate(kernel)})
        return g.op("ConvTranspose", [x, g.weights(channels, channels, *kernel), *bias], shape)
    group = g.choice([1, channels])
    weights = g.weights(channels, channels // group, *given["kernel_shape"])
    return g.op("Conv", [x, weights, *bias], shape, group=group, **given)


@family
def pointwise(g, x):
    if not 3 <= x.rank <= 5 or 1 not in static(x):
        return None
    inputs = [x, g.weights(3, x.shape[1], *[1] * (x.rank - 2)), *g.choice([[], [g.weights(3)]])]
    return g.op("Conv", inputs, [x.shape[0], 3, *x.shape[2:]])


@family
def pool(g, x):
    if not 3 <= x.rank <= 5:
        return None
    shape, given = window(g, x)
    return g.op(g.choice(["MaxPool", "AveragePool"]), [x], shape, **given)


@family
def global_pool(g, x):
    if not 3 <= x.rank <= 5:
        return None
    op = g.choice(["GlobalAveragePool", "GlobalMaxPool"])
    return g.op(op, [x], [*x.shape[:2], *[1] * (x.rank - 2)])


@family
def mat_mul(g, x):
    if x.rank - 1 in static(x) and g.choice([False, True]):
        return g.op("MatMul", [x, g.weights(x.shape[-1], 3)], [*x.shape[:-1], 3])
    other = g.transpose(g.op("Sin", [x]), *range(x.rank - 2), x.rank - 1, x.rank - 2)
    return g.op("MatMul", [x, other], [*x.shape[:-1], x.shape[-2]])


@family
def gemm(g, x):
    turn_a, turn_b = g.choice([0, 1]), g.choice([0, 1])
    if x.rank != 2 or 1 - turn_a not in static(x):
        return None
    shape = [x.shape[1 - turn_a], 3][:: -1 if turn_b else 1]
    other = g.choice([g.weights, g.input])(*shape)
    bias = [g.weights(3)] if g.opset < 11 or g.choice([False, True]) else []
    return g.op(
        "Gemm", [x, other, *bias], [x.shape[turn_a], 3], transA=turn_a, transB=turn_b, alpha=0.5
    )
