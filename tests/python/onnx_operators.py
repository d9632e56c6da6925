"""For each ONNX operator, a function that applies it to a tensor, with random operands.

Each takes a float tensor of rank 2 or more, and gives `None` if the operator does not suit that
shape. It also says which layouts must pass through; by default, all of them.
"""

import math

import numpy as np

from onnx_support import Graph, Tensor, described, helper, onnx

OPERATORS = {}
BARRIERS = set()
END = 2**63 - 1


def operators(names, barrier=False):
    def register(function):
        OPERATORS.update(dict.fromkeys(names.split(), function))
        BARRIERS.update(names.split() if barrier else [])
        return function

    return register


def applied(g, x, op):
    defs = onnx.defs
    if defs.has(op) and (not defs.has(op, g.opset) or defs.get_schema(op, g.opset).deprecated):
        return None
    return OPERATORS[op](g, x, op)


def carrying(y, passes=lambda _: True, origins=None):
    """`passes` tests a layout of the input. `origins` has the input's axis for each of `y`."""
    y.passes, y.origins = passes, origins
    return y


def windowed(g, y, otherwise=lambda layout: layout[:2] == [0, 1]):
    last = [0, *range(2, y.rank), 1]
    return carrying(y, last.__eq__ if g.channels_last else otherwise)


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


def as_bytes(g, x):
    """Small whole numbers."""
    return g.op("Cast", [g.op("Mul", [positive(g, x), g.constant(7, np.float32)])], to=2)


def positive(g, x):
    """Between 0 and 1."""
    return g.op("Sigmoid", [g.op("Softsign", [x])])


def spread(g, x):
    """A shape that broadcasts to that of `x`."""
    shape = [g.choice([1, n, n]) if isinstance(n, int) else 1 for n in x.shape]
    return shape[g.choice(range(x.rank + 1)) :]


def operand(g, x):
    """A constant or an input that broadcasts to `x`."""
    return g.choice([g.weights, g.weights, g.input])(*spread(g, x))


def measured(g, x, axes):
    """Some lengths of `x`, computed as exporters do it."""
    if g.opset >= 15 and g.choice([False, True]):
        return [g.op("Shape", [x], [1], start=signed(g, a, x.rank), end=a + 1) for a in axes]
    shape = g.op("Shape", [x], [x.rank])
    picks = [g.op("Gather", [shape, g.ints(signed(g, a, x.rank))], []) for a in axes]
    return [g.listed("Unsqueeze", pick, [1], 13, "axes", [0]) for pick in picks]


@operators("""Abs Asinh Atan Ceil Celu Cos Dropout Elu Erf Floor Gelu HardSigmoid HardSwish Identity
    LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Softplus Softsign Swish Tanh
    ThresholdedRelu""")
def unary(g, x, op):
    return g.op(op, [x])


@operators("Acos Acosh Asin Atanh Cosh Exp Expm1 Log Log1p Reciprocal Sinh Sqrt Tan")
def partial(g, x, op):
    x = positive(g, x)
    return g.op(op, [g.op("Exp", [x]) if op == "Acosh" else x])


@operators("Cast CastLike")
def cast(g, x, op):
    wide = g.op("Cast", [x], to=11)
    return as_float(g, wide) if op == "Cast" else g.op(op, [wide, x])


@operators("Clip")
def clip(g, x, op):
    if g.opset < 11:
        return g.op(op, [x], min=-0.5, max=0.3)
    return g.op(op, [x, g.choice(["", g.constant(-0.5, "f")]), g.constant(0.3, "f")])


@operators("IsInf IsNaN Not")
def predicate(g, x, op):
    step = g.op("Relu", [x])
    before = {"IsInf": "Reciprocal", "IsNaN": "Sqrt"}.get(op)
    x = g.op(before, [x if op == "IsNaN" else step]) if before else g.op("Cast", [step], to=9)
    return as_float(g, g.op(op, [x]))


@operators("Add Div Max Mean Min Mul Pow PRelu Sub Sum")
def binary(g, x, op):
    if op in ("Div", "Pow"):
        return g.op(op, [operand(g, x), positive(g, x)][:: 1 if op == "Div" else -1], x.shape)
    inputs = [x, operand(g, x)][:: 1 if op == "PRelu" else g.choice([1, -1])]
    more = [operand(g, x)] if op in ("Max", "Mean", "Min", "Sum") else []
    return g.op(op, inputs + more, x.shape)


@operators("Greater GreaterOrEqual Less LessOrEqual")
def comparison(g, x, op):
    return as_float(g, g.op(op, [x, operand(g, x)]))


@operators("And BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Equal Mod Or Xor")
def integer(g, x, op):
    if op in ("And", "Or", "Xor"):
        x, dtype = g.op("Cast", [g.op("Relu", [x])], to=9), bool
    elif op == "Equal":
        x, dtype = g.op("Cast", [as_bytes(g, x)], to=6), np.int32
    else:
        x, dtype = as_bytes(g, x), np.uint8
    others = g.constant(g.random.integers(dtype is not bool, 4, spread(g, x)), dtype)
    given = {"direction": "LEFT"} if op == "BitShift" else {}
    return as_float(g, g.op(op, [x] if op == "BitwiseNot" else [x, others], **given))


@operators("Where")
def where(g, x, op):
    test = g.op("Less", [operand(g, x), g.weights()])
    return g.op(op, [test, x, operand(g, x)], x.shape)


@operators("""ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum ReduceSumSquare""")
def reduce(g, x, op):
    x = positive(g, x) if op in ("ReduceLogSum", "ReduceProd") else x
    axes, keep = some_axes(g, x, x.rank - 1), g.choice([0, 1])
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keep or a not in axes]
    listed = [signed(g, axis, x.rank) for axis in axes]
    y = g.listed(op, x, shape, 13 if op == "ReduceSum" else 18, "axes", listed, keepdims=keep)
    return carrying(y, origins=[a for a in range(x.rank) if keep or a not in axes])


@operators("ArgMax ArgMin")
def arg_max(g, x, op):
    axis, keep = g.choice(range(x.rank)), g.choice([0, 1])
    shape = [*x.shape[:axis], *[1] * keep, *x.shape[axis + 1 :]]
    given = {"axis": signed(g, axis, x.rank)} if axis else {}
    y = as_float(g, g.op(op, [x], shape, keepdims=keep, **given))
    return carrying(y, origins=[a for a in range(x.rank) if keep or a != axis])


@operators("Hardmax LogSoftmax Softmax")
def softmax(g, x, op):
    given = g.choice([{}, *({"axis": signed(g, axis, x.rank)} for axis in range(x.rank))])
    # Hardmax must break ties as it did.
    y = g.op(op, [g.op("Sign", [x]) if op == "Hardmax" else x], **given)
    first, order = given.get("axis", 1) % x.rank, list if op == "Hardmax" else sorted
    row = list(range(first, x.rank))
    return carrying(y, lambda layout: g.opset >= 13 or order(layout[first:]) == row)


@operators("CumProd CumSum LpNormalization TopK")
def along(g, x, op):
    axis = g.choice(range(x.rank))
    if op == "LpNormalization":
        return g.op(op, [x], axis=axis)
    if op != "TopK":
        inputs = [g.op("Softsign", [x]), g.ints(signed(g, axis, x.rank))]
        return g.op(op, inputs, reverse=g.choice([0, 1]))
    shape = [*x.shape[:axis], 1, *x.shape[axis + 1 :]]
    k, given = ([], {"k": 1}) if g.opset < 10 else ([g.ints([1])], {})
    values, indices = g.op(op, [x, *k], shape, outputs=2, axis=axis, **given)
    return g.op("Add", [values, as_float(g, indices)])


@operators("Concat")
def concat(g, x, op):
    axis = g.choice(range(x.rank))
    other = g.weights(*x.shape) if len(static(x)) == x.rank else g.op("Neg", [x])
    shape = changed(g, x, {axis: lambda n: 2 * n})
    return g.op("Concat", [x, other], shape, axis=signed(g, axis, x.rank))


@operators("Split")
def split(g, x, op):
    if not static(x, 2):
        return None
    axis = g.choice(static(x, 2))
    parts, shape = [1, x.shape[axis] - 1], changed(g, x, {axis: lambda n: n - 1})
    one, rest = g.listed("Split", x, shape, 13, "split", parts, outputs=2, axis=axis)
    return g.op("Sub", [rest, one])


@operators("Slice")
def slices(g, x, op):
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


@operators("Pad")
def pad(g, x, op):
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


@operators("Gather")
def gather(g, x, op):
    axis, picks = g.choice(range(x.rank)), g.choice([(), (2,), (2, 3)])
    length = x.shape[axis] if axis in static(x) else 1
    indices = g.ints(g.random.integers(0, length, picks))
    shape = [*x.shape[:axis], *picks, *x.shape[axis + 1 :]]
    y = g.op(op, [x, indices], shape, axis=signed(g, axis, x.rank))
    origins = [*range(axis), *[axis] * len(picks), *range(axis + 1, x.rank)]
    return carrying(
        y, lambda layout: not picks or axis == x.rank - 1 or layout[-1] != axis, origins
    )


@operators("GatherElements Scatter ScatterElements")
def elements(g, x, op):
    if len(static(x)) < x.rank:
        return None
    axis = g.choice(range(x.rank))
    indices = g.ints(g.random.random(x.shape).argsort(axis))
    updates = [] if op == "GatherElements" else [g.op("Sin", [x])]
    return g.op(op, [x, indices, *updates], axis=axis)


@operators("ConstantOfShape Expand")
def expand(g, x, op):
    kind = g.choice(["measured", "short"]) if op == "Expand" else "filled"
    if kind == "short":
        last = 3 if x.shape[-1] == 1 else 1
        return g.op("Expand", [x, g.ints([last])], changed(g, x, {-1: lambda n: n * last}))
    shape = g.op("Shape", [x], [x.rank])
    if kind == "filled":
        return g.op("Max", [x, g.op("ConstantOfShape", [shape], x.shape)])
    return g.op("Mul", [x, g.op("Expand", [operand(g, x), shape], x.shape)])


@operators("Tile")
def tile(g, x, op):
    axis = g.choice(range(x.rank))
    repeats = [1 + (a == axis) for a in range(x.rank)]
    return g.op("Tile", [x, g.ints(repeats)], changed(g, x, {axis: lambda n: 2 * n}))


def reshaped(g, x, parts, shape, literal):
    given = {"allowzero": g.choice([0, 1])} if literal and g.opset >= 14 else {}
    return g.op("Reshape", [x, g.op("Concat", parts, [len(shape)], axis=0)], shape, **given)


@operators("Reshape")
def reshape(g, x, op):
    return g.choice([merge, unmerge])(g, x)


def merge(g, x):
    axis = g.choice(range(x.rank - 1))
    pair = x.shape[axis : axis + 2]
    merged = math.prod(pair) if all(isinstance(n, int) for n in pair) else g.name("d")
    shape = [*x.shape[:axis], merged, *x.shape[axis + 2 :]]
    parts = [*measured(g, x, range(axis)), g.ints([-1]), *measured(g, x, range(axis + 2, x.rank))]
    literal = not axis or g.choice([False, True])
    if not literal:
        parts[0] = g.ints([0])
    y = reshaped(g, x, parts, shape, literal)

    def passes(layout):
        # A 0 in a computed target stands for an axis of the input, wherever that has gone.
        return layout.index(axis + 1) == layout.index(axis) + 1 and (literal or static(x) == every)

    every = list(range(x.rank))
    return carrying(y, passes, [a for a in every if a != axis + 1])


def unmerge(g, x):
    even = [axis for axis in static(x) if x.shape[axis] % 2 == 0]
    if not even:
        return None
    axis = g.choice(even)
    halves, after = [2, x.shape[axis] // 2], range(axis + 1, x.rank)
    parts = [*measured(g, x, range(axis)), g.ints(halves), *measured(g, x, after)]
    shape = [*x.shape[:axis], *halves, *x.shape[axis + 1 :]]
    # Without `allowzero`, no target says what the old one did where a later axis has length 0.
    may_pass = g.opset >= 14 or len(static(x)) >= x.rank - 1 or set(static(x)) >= set(after)
    y = reshaped(g, x, parts, shape, True)
    return carrying(y, lambda _: may_pass, sorted([axis, *range(x.rank)]))


@operators("Flatten")
def flatten(g, x, op):
    axis = g.choice(range(1, x.rank))
    sides = [x.shape[:axis], x.shape[axis:]]
    shape = [math.prod(s) if all(isinstance(n, int) for n in s) else g.name("d") for s in sides]
    swapped = (
        [*range(axis, x.rank), *range(axis)] if any(isinstance(n, int) for n in shape) else None
    )
    return carrying(g.op(op, [x], shape, axis=axis), lambda layout: layout == swapped, [0, axis])


@operators("Squeeze Unsqueeze")
def squeeze(g, x, op):
    axis = g.choice(range(x.rank + 1))
    shape = [*x.shape[:axis], 1, *x.shape[axis:]]
    y = g.listed("Unsqueeze", x, shape, 13, "axes", [signed(g, axis, x.rank + 1)])
    origins = [*range(axis), 0, *range(axis, x.rank)]
    if op == "Unsqueeze":
        return carrying(y, origins=origins)
    axis = g.choice(a for a, n in enumerate(shape) if n == 1)
    y = g.listed(op, y, shape[:axis] + shape[axis + 1 :], 13, "axes", [axis])
    return carrying(y, origins=origins[:axis] + origins[axis + 1 :])


@operators("Resize Upsample")
def resize(g, x, op):
    linear = x.rank == 4 and g.choice([False, True])
    y = resized(g, x, op, linear)
    return carrying(y, lambda layout: not linear or (g.predictable and layout == [0, 2, 3, 1]))


def resized(g, x, op, linear):
    axes = [2, 3] if linear else some_axes(g, x, 2)
    shape = changed(g, x, dict.fromkeys(axes, lambda n: 2 * n))
    factors, mode = [1 + (a in axes) for a in range(x.rank)], "linear" if linear else "nearest"
    scales, empty = g.constant(factors, np.float32), g.constant([], np.float32)
    if g.opset < 11:
        return g.op(op, [x, scales], shape, mode=mode)
    if g.opset >= 18 and g.choice([False, True]):
        scales = g.constant([2] * len(axes), np.float32)
        return g.op("Resize", [x, "", scales], shape, mode=mode, axes=axes)
    if g.choice([False, True]):
        # Inference does not follow lengths through floats.
        g.predictable, parts = False, measured(g, x, range(x.rank))
        for axis in g.choice([axes, range(x.rank)]):
            parts[axis] = g.op("Cast", [as_float(g, parts[axis])], to=7)
        sizes = g.op("Mul", [g.op("Concat", parts, [x.rank], axis=0), g.ints(factors)])
        return g.op("Resize", [x, empty, empty if g.opset < 13 else "", sizes], shape, mode=mode)
    return g.op("Resize", [x, empty, scales], shape, mode=mode)


@operators("BatchNormalization GroupNormalization InstanceNormalization LRN")
def channel_norm(g, x, op):
    if 1 not in static(x):
        return None
    scale, bias, mean, variance = (g.weights(x.shape[1], low=0.2) for _ in range(4))
    if op == "BatchNormalization":
        return g.op(op, [x, scale, bias, mean, variance], epsilon=0.1)
    if x.rank < 3 or (op == "LRN" and x.rank != 4):
        return None
    if op == "LRN":
        return windowed(g, g.op(op, [x], size=3, alpha=0.9))
    given = {"num_groups": math.gcd(2, x.shape[1])} if op == "GroupNormalization" else {}
    return windowed(g, g.op(op, [x, scale, bias], epsilon=0.1, **given))


@operators("LayerNormalization RMSNormalization")
def layer_norm(g, x, op):
    axis = g.choice([x.rank - 1, x.rank - 2])
    if not set(range(axis, x.rank)) <= set(static(x)):
        return None
    y = g.op(op, [x, g.weights(*x.shape[axis:])], axis=axis, epsilon=0.1)
    return carrying(y, lambda layout: layout[axis:] == list(range(axis, x.rank)))


@operators("DequantizeLinear QuantizeLinear")
def quantize(g, x, op):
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


@operators("DynamicQuantizeLinear")
def dynamic_quantize(g, x, op):
    small, scale, zero = g.op(op, [x], outputs=3)
    return g.op("DequantizeLinear", [small, scale, zero])


@operators("QLinearAdd QLinearConcat QLinearLeakyRelu QLinearMul QLinearSigmoid")
@operators("QLinearSoftmax", barrier=True)
def quantized(g, x, op):
    """These are onnxruntime's own."""
    if g.opset > 21:
        return None
    unit = [g.constant(0.25, np.float32), g.constant(4, np.uint8)]
    first, shape, given = [as_bytes(g, x), *unit], x.shape, {}
    inputs = first + unit
    if op in ("QLinearAdd", "QLinearMul"):
        inputs = [*first, g.constant(g.random.integers(0, 9, spread(g, x)), np.uint8), *unit, *unit]
    elif op == "QLinearConcat":
        axis, second = g.choice(range(x.rank)), [as_bytes(g, g.op("Neg", [x])), *unit]
        inputs, shape = unit + first + second, changed(g, x, {axis: lambda n: 2 * n})
        given = {"axis": signed(g, axis, x.rank)}
    elif op == "QLinearSoftmax":
        if x.rank - 1 not in static(x):
            return None
        given = {"opset": 13}
    return as_float(g, g.op(op, inputs, shape, domain="com.microsoft", **given))


def multiplied(g, x, op, weights, shape, bias=(), **given):
    """A convolution or a product, of floats or of integers."""
    if not op.startswith("QLinear") and not op.endswith("Integer"):
        return g.op(op, [x, g.weights(*weights), *bias], shape, **given)
    x, w = as_bytes(g, x), g.constant(g.random.integers(0, 9, weights), np.uint8)
    scale, zero = g.constant(0.25, np.float32), g.constant(4, np.uint8)
    inputs = [x, w, g.choice(["", zero]), zero]
    if op.startswith("QLinear"):
        inputs = [x, scale, zero, w, scale, zero, scale, g.constant(128, np.uint8)]
    return as_float(g, g.op(op, inputs, shape, **given))


def window(g, x, may_dilate):
    """Attributes under which each spatial length stays, or is halved and rounded up."""
    kernel = [g.choice([1, 2, 3]) for _ in x.shape[2:]]
    strides = [g.choice([1, 1, 2]) if k > 1 else 1 for k in kernel]
    halved = {2 + a: lambda n: (n + 1) // 2 for a, stride in enumerate(strides) if stride == 2}
    given, extents = {"kernel_shape": kernel, "strides": strides}, kernel
    if g.choice([False, False, True]):
        return changed(g, x, halved), given | {"auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER"])}
    if may_dilate and g.choice([False, True]):
        given["dilations"] = [g.choice([1, 2]) if k == 3 else 1 for k in kernel]
        extents = [(k - 1) * d + 1 for k, d in zip(kernel, given["dilations"], strict=True)]
    pads = [k // 2 for k in extents] + [(k - 1) // 2 for k in extents]
    return changed(g, x, halved), given | {"pads": pads}


@operators("Conv ConvInteger ConvTranspose QLinearConv")
def conv(g, x, op):
    if not 3 <= x.rank <= 5 or 1 not in static(x):
        return None
    (shape, given), channels = window(g, x, True), x.shape[1]
    bias, kernel = g.choice([[], [g.weights(channels)]]), given["kernel_shape"]
    group = g.choice([1, channels])
    if op == "Conv" and g.choice([False, False, True]):
        y = multiplied(g, x, op, [channels, channels, *[1] * len(kernel)], x.shape, bias)
        return windowed(g, y, lambda layout: layout[:2] == [0, 1] or layout[-1] == 1)
    if op == "ConvTranspose":
        strides = given["strides"]
        more = [g.choice(range(stride)) for stride in strides]
        steps = zip(kernel, strides, more, strict=True)
        grown = [lambda n, k=k, s=s, m=m: (n - 1) * s + k + m for k, s, m in steps]
        shape = changed(g, x, dict(enumerate(grown, 2)))
        given = {"strides": strides, "output_padding": more}
    weights = [channels, channels // group, *kernel]
    return windowed(g, multiplied(g, x, op, weights, shape, bias, group=group, **given))


@operators("AveragePool LpPool MaxPool")
def pool(g, x, op):
    if not 3 <= x.rank <= 5:
        return None
    shape, given = window(g, x, op == "MaxPool" and g.opset >= 10)
    even = [axis for axis in static(x, 2) if axis >= 2]
    if even and g.opset >= (18 if op == "LpPool" else 10) and g.choice([False, False, True]):
        steps = [1 + (axis == even[0]) for axis in range(2, x.rank)]
        shape = changed(g, x, {even[0]: lambda n: (n + 1) // 2})
        given = {"kernel_shape": steps, "strides": steps, "ceil_mode": 1}
    if op == "MaxPool" and g.choice([False, False, True]):
        values, indices = g.op(op, [x], shape, outputs=2, **given)
        return windowed(g, g.op("Add", [values, as_float(g, indices)]), lambda _: False)
    return windowed(g, g.op(op, [x], shape, **given))


@operators("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(g, x, op):
    if not 3 <= x.rank <= 5:
        return None
    y = g.op(op, [x], [*x.shape[:2], *[1] * (x.rank - 2)])
    return windowed(g, y, lambda layout: op != "GlobalLpPool" or layout[:2] == [0, 1])


@operators("DepthToSpace SpaceToDepth")
def blocks(g, x, op):
    if x.rank != 4:
        return None
    deep, wide = {1: lambda n: 4 * n}, dict.fromkeys([2, 3], lambda n: 2 * n)
    repeats, before, after = [1, 4, 1, 1], deep, wide
    if op == "SpaceToDepth":
        repeats, before, after = [1, 1, 2, 2], wide, deep
    tiled = g.op("Tile", [x, g.ints(repeats)], changed(g, x, before))
    given = {"mode": g.choice(["DCR", "CRD"])} if op == "DepthToSpace" and g.opset >= 11 else {}
    y = g.op(op, [tiled], changed(g, x, after), blocksize=2, **given)
    return windowed(g, y, lambda _: False)


@operators("MatMul MatMulInteger QLinearMatMul")
def mat_mul(g, x, op):
    last = x.rank - 1
    if last in static(x) and (op != "MatMul" or g.choice([False, True])):
        y = multiplied(g, x, op, [x.shape[-1], 3], [*x.shape[:-1], 3])
        return carrying(y, lambda layout: layout[-1] == last)
    if op != "MatMul":
        return None
    other = g.transpose(g.op("Sin", [x]), *range(x.rank - 2), last, last - 1)
    return carrying(g.op(op, [x, other], [*x.shape[:-1], x.shape[-2]]), lambda _: False)


@operators("Gemm")
def gemm(g, x, op):
    turn_a, turn_b = g.choice([0, 1]), g.choice([0, 1])
    if x.rank != 2 or 1 - turn_a not in static(x):
        return None
    shape = [x.shape[1 - turn_a], 3][:: -1 if turn_b else 1]
    other = g.choice([g.weights, g.input])(*shape)
    bias = [g.weights(3)] if g.opset < 11 or g.choice([False, True]) else []
    y = g.op(op, [x, other, *bias], [x.shape[turn_a], 3], transA=turn_a, transB=turn_b, alpha=0.5)
    # Its result is wanted as it is, and a flag takes the Transpose before it.
    return carrying(y, origins=[0, 0])


@operators("Range Shape Size")
def measure(g, x, op):
    if op == "Size":
        return g.op("Div", [x, as_float(g, g.op(op, [x], []))])
    length = g.op("Gather", [g.op("Shape", [x], [x.rank]), g.ints(x.rank - 1)], [])
    if op == "Range":
        length = g.op(op, [g.ints(0), length, g.ints(1)], x.shape[-1:])
    return g.op("Add", [x, as_float(g, length)])


@operators("Transpose")
def shuffled(g, x, op="Transpose"):
    perm = g.random.permutation(x.rank)
    return carrying(g.transpose(x, *perm), origins=list(perm))


@operators("MeanVarianceNormalization ReverseSequence RotaryEmbedding Trilu", barrier=True)
def positional(g, x, op):
    if op == "Trilu":
        return g.op(op, [x])
    if len(static(x, 2)) < x.rank:
        return None
    if op == "ReverseSequence":
        return g.op(op, [x, g.ints([2] * x.shape[1])])
    if op == "MeanVarianceNormalization":
        return g.op(op, [g.op("Add", [g.op("Sin", [x]), g.weights(*x.shape)])], axes=range(x.rank))
    if x.rank != 4 or x.shape[3] % 2:
        return None
    return g.op(op, [x, *(g.weights(x.shape[0], x.shape[2], x.shape[3] // 2) for _ in "cs")])


@operators("RandomNormalLike RandomUniformLike", barrier=True)
def noise(g, x, op):
    return g.op("Add", [x, g.op(op, [x], seed=1.0)]) if g.opset < 22 else None


@operators("GatherND NonZero ScatterND", barrier=True)
def indexed(g, x, op):
    if op == "NonZero":
        g.predictable, shape = False, [x.rank, g.name("d")]
        return as_float(g, g.op(op, [positive(g, x)], shape))
    first = g.op("Gather", [x, g.ints([0])], [1, *x.shape[1:]])
    if op == "GatherND":
        return g.op(op, [x, g.ints([[0], [0]])], [2, *x.shape[1:]])
    return g.op(op, [x, g.ints([[0]]), g.op("Neg", [first])])


@operators("Einsum GridSample NonMaxSuppression OneHot RoiAlign", barrier=True)
def sampled(g, x, op):
    if op == "Einsum":
        axes = "abcde"[: x.rank]
        return g.op(op, [x, x], x.shape[::-1], equation=f"{axes}, {axes} -> {axes[::-1]}")
    if op == "OneHot":
        axis, indices = g.choice(range(x.rank + 1)), g.op("Cast", [positive(g, x)], to=7)
        shape = [*x.shape[:axis], 2, *x.shape[axis:]]
        return g.op(op, [indices, g.ints(2), g.weights(2)], shape, axis=axis)
    if len(static(x)) < x.rank or x.rank != (3 if op == "NonMaxSuppression" else 4):
        return None
    if op == "GridSample":
        return g.op(op, [x, g.weights(x.shape[0], 3, 2, 2)], [*x.shape[:2], 3, 2])
    if op == "RoiAlign":
        inputs = [x, g.constant([[0, 0, 1, 1]] * 2, np.float32), g.ints([0, 0])]
        return g.op(op, inputs, [2, x.shape[1], 3, 2], output_height=3, output_width=2)
    g.predictable, boxes = False, g.weights(x.shape[0], x.shape[2], 4)
    return as_float(g, g.op(op, [boxes, x, g.ints([2])], [g.name("d"), 3]))


@operators("GRU LSTM RNN", barrier=True)
def recurrent(g, x, op):
    if x.rank != 3 or 2 not in static(x):
        return None
    ways, gates = g.choice([1, 2]), {"GRU": 3, "LSTM": 4, "RNN": 1}[op]
    inputs = [x, g.weights(ways, gates * 3, x.shape[2]), g.weights(ways, gates * 3, 3)]
    direction = "bidirectional" if ways == 2 else "forward"
    steps, last = g.op(op, inputs, outputs=2, hidden_size=3, direction=direction)
    return g.choice(
        [Tensor(steps, [x.shape[0], ways, x.shape[1], 3]), Tensor(last, [ways, x.shape[1], 3])]
    )


@operators("If Loop Scan", barrier=True)
def control(g, x, op):
    """The body captures `x`, and its result has a shape that only a run can tell."""
    g.predictable = False

    def body(inputs, *more):
        inner = Graph(g.opset, prefix=g.name("body"))
        y = inner.op("Add", [inner.op("Sin", [x]), inputs[-1][0] if inputs else x])
        kept = [(inner.op("Identity", [name]), element) for name, element in more]

        def values(pairs):
            return [described(Tensor(t, [None] * t.rank), element) for t, element in pairs]

        return helper.make_graph(inner.nodes, "body", values(inputs), values([*kept, (y, 1)]))

    count, go, state = (Tensor(g.name("v"), shape) for shape in [[], [], x.shape])
    if op == "If":
        branches = {"then_branch": body([]), "else_branch": body([])}
        return g.op(op, [g.constant(True)], x.shape, **branches)
    if op == "Loop":
        loop = body([(count, 7), (go, 9), (state, 1)], (go, 9))
        return g.op(op, [g.ints(2), g.constant(True), x], x.shape, body=loop)
    row = Tensor(state, x.shape[1:])
    return g.op(op, [x], [x.shape[0], *x.shape], body=body([(row, 1)]), num_scan_inputs=1)
