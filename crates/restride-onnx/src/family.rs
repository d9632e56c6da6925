//! The table of operators. Shape inference and the layout rules both go by family, and an operator
//! that is not listed is a barrier.

use crate::model::Node;

/// The domain of the channels-last functions.
pub(crate) const CHANNELS_LAST: &str = "restride.nhwc";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// Each output element depends on the same element of input 0. Other inputs are scalars.
    Unary,
    /// The same over all inputs, which broadcast.
    Broadcast,
    /// Works along one axis, and keeps the shape.
    Along,
    /// Keeps the shape of input 0, but not under any other layout.
    SameShape,
    Softmax,
    Reduce,
    ArgReduce,
    TopK,
    LayerNorm,
    /// Keeps the shape, and treats axis 1 as channels.
    ChannelNorm,
    Quantize,
    Concat,
    Split,
    Slice,
    Pad,
    Gather,
    GatherElements,
    ScatterElements,
    GatherNd,
    Expand,
    Fill,
    Tile,
    Reshape,
    Squeeze,
    Unsqueeze,
    Transpose,
    Resize,
    Conv,
    Pool,
    GlobalPool,
    /// Trades channels for spatial axes.
    Blocks,
    MatMul,
    Gemm,
    Recurrent,
    Shape,
    Size,
    Range,
    NonZero,
    /// Has no layout rule, but outputs whose ranks are known.
    Barrier,
    Unknown,
}

impl Family {
    pub fn of(node: &Node) -> Self {
        match (node.domain(), node.op()) {
            _ if node.is_standard() => Self::named(node.op()),
            // onnxruntime's quantiser puts these between the standard integer convolutions.
            ("com.microsoft", "QLinearLeakyRelu" | "QLinearSigmoid") => Self::Unary,
            ("com.microsoft", "QLinearAdd" | "QLinearMul") => Self::Broadcast,
            ("com.microsoft", "QLinearConcat") => Self::Concat,
            ("com.microsoft", "QLinearSoftmax") => Self::SameShape,
            _ => Self::Unknown,
        }
    }

    fn named(op: &str) -> Self {
        match op {
            "Abs"
            | "Acos"
            | "Acosh"
            | "Asin"
            | "Asinh"
            | "Atan"
            | "Atanh"
            | "BitwiseNot"
            | "Cast"
            | "CastLike"
            | "Ceil"
            | "Celu"
            | "Clip"
            | "Cos"
            | "Cosh"
            | "Dropout"
            | "DynamicQuantizeLinear"
            | "Elu"
            | "Erf"
            | "Exp"
            | "Expm1"
            | "Floor"
            | "Gelu"
            | "HardSigmoid"
            | "HardSwish"
            | "Identity"
            | "IsInf"
            | "IsNaN"
            | "LeakyRelu"
            | "Log"
            | "Log1p"
            | "Mish"
            | "Neg"
            | "Not"
            | "Reciprocal"
            | "Relu"
            | "Round"
            | "Selu"
            | "Shrink"
            | "Sigmoid"
            | "Sign"
            | "Sin"
            | "Sinh"
            | "Softplus"
            | "Softsign"
            | "Sqrt"
            | "Swish"
            | "Tan"
            | "Tanh"
            | "ThresholdedRelu" => Self::Unary,
            "Add" | "And" | "BitShift" | "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "Div"
            | "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "Max" | "Mean"
            | "Min" | "Mod" | "Mul" | "Or" | "Pow" | "PRelu" | "Sub" | "Sum" | "Where" | "Xor" => {
                Self::Broadcast
            }
            "CumProd" | "CumSum" | "LpNormalization" => Self::Along,
            "MeanVarianceNormalization"
            | "RandomNormalLike"
            | "RandomUniformLike"
            | "ReverseSequence"
            | "RotaryEmbedding"
            | "ScatterND"
            | "Trilu" => Self::SameShape,
            "Hardmax" | "LogSoftmax" | "Softmax" => Self::Softmax,
            "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax"
            | "ReduceMean" | "ReduceMin" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => {
                Self::Reduce
            }
            "ArgMax" | "ArgMin" => Self::ArgReduce,
            "TopK" => Self::TopK,
            "LayerNormalization" | "RMSNormalization" => Self::LayerNorm,
            "BatchNormalization" | "GroupNormalization" | "InstanceNormalization" | "LRN" => {
                Self::ChannelNorm
            }
            "DequantizeLinear" | "QuantizeLinear" => Self::Quantize,
            "Concat" => Self::Concat,
            "Split" => Self::Split,
            "Slice" => Self::Slice,
            "Pad" => Self::Pad,
            "Gather" => Self::Gather,
            "GatherElements" => Self::GatherElements,
            "Scatter" | "ScatterElements" => Self::ScatterElements,
            "GatherND" => Self::GatherNd,
            "Expand" => Self::Expand,
            "ConstantOfShape" => Self::Fill,
            "Tile" => Self::Tile,
            "Flatten" | "Reshape" => Self::Reshape,
            "Squeeze" => Self::Squeeze,
            "Unsqueeze" => Self::Unsqueeze,
            "Transpose" => Self::Transpose,
            "Resize" | "Upsample" => Self::Resize,
            "Conv" | "ConvInteger" | "ConvTranspose" | "QLinearConv" => Self::Conv,
            "AveragePool" | "LpPool" | "MaxPool" => Self::Pool,
            "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => Self::GlobalPool,
            "DepthToSpace" | "SpaceToDepth" => Self::Blocks,
            "MatMul" | "MatMulInteger" | "QLinearMatMul" => Self::MatMul,
            "Gemm" => Self::Gemm,
            "GRU" | "LSTM" | "RNN" => Self::Recurrent,
            "Shape" => Self::Shape,
            "Size" => Self::Size,
            "Range" => Self::Range,
            "NonZero" => Self::NonZero,
            "Einsum" | "GridSample" | "If" | "Loop" | "NonMaxSuppression" | "OneHot"
            | "RoiAlign" | "Scan" => Self::Barrier,
            _ => Self::Unknown,
        }
    }
}

/// The standard operator that a call of a channels-last function stands for. Such a function is
/// named for it, followed by `_` and its variant.
pub(crate) fn wrapped_op(node: &Node) -> Option<&str> {
    (node.domain() == CHANNELS_LAST).then(|| node.op().split('_').next())?
}

/// Whether a node is a convolution or a product.
pub(crate) fn multiplies(node: &Node) -> bool {
    matches!(Family::of(node), Family::Conv | Family::MatMul | Family::Gemm)
}

/// The input that holds the weights of a convolution, or the second factor of a product.
pub(crate) fn second_operand(node: &Node) -> usize {
    if node.op().starts_with("QLinear") { 3 } else { 1 }
}

/// The inputs that a concatenation joins. In a quantised one, each has a scale and a zero point.
pub(crate) fn parts(node: &Node) -> impl Iterator<Item = usize> + use<> {
    let (first, step) = if node.is_standard() { (0, 1) } else { (2, 3) };
    (first..node.inputs.len()).step_by(step)
}
