//! A step as the Python call that takes it. Its text and its pickle are both made from that.

use std::fmt::{self, Display};

use super::Step;
use crate::{Constant, DType, Index, Order, Pad};

/// A member of Python's `View`, and what it is called or subscripted with.
pub struct Call<'a> {
    /// `[]` stands for the view's own subscript.
    pub name: &'static str,
    /// The positional arguments, or the items of a key.
    pub arguments: Vec<Argument<'a>>,
    /// The arguments that are given by name.
    pub keywords: Vec<(&'a str, Argument<'a>)>,
}

/// A value in a [`Call`].
#[expect(missing_docs, reason = "each is its payload")]
pub enum Argument<'a> {
    None,
    Integer(i128),
    Integers(Vec<i128>),
    Pairs(&'a [[usize; 2]]),
    Floats(&'a [f64]),
    Text(&'a str),
    Type(DType),
    Index(&'a Index),
    Constant(&'a Constant),
    /// A constant as a Python number, which has no type of its own.
    Number(&'a Constant),
    True,
}

fn integers<I: crate::Integer>(list: &[I]) -> Argument<'static> {
    Argument::Integers(list.iter().map(|&item| item.widen()).collect())
}

impl Step {
    /// Stored pickles hold these calls, so each must mean the same in every later release.
    #[doc(hidden)]
    pub fn call(&self) -> Call<'_> {
        use Argument as A;
        let integer = |value: &isize| A::Integer(*value as i128);
        let axis = |axis: &Option<isize>| axis.as_ref().map_or(A::None, integer);
        let optional = |axes: &Option<Vec<isize>>| axes.iter().map(|axes| integers(axes)).collect();
        let mut keywords = Vec::new();
        let (name, arguments) = match self {
            Self::Index(key) => ("[]", key.iter().map(A::Index).collect()),
            Self::Oindex(key) => ("oindex", key.iter().map(A::Index).collect()),
            Self::Flat(index) => ("flat", vec![A::Index(index)]),
            Self::Take { index, axis: own } => ("take", vec![A::Index(index), axis(own)]),
            Self::TakeAlongAxis { index, axis: own } => {
                ("take_along_axis", vec![A::Index(index), axis(own)])
            }
            Self::Transpose(axes) => ("transpose", optional(axes)),
            Self::SwapAxes(a, b) => ("swapaxes", vec![integer(a), integer(b)]),
            Self::MoveAxis { from, to } => ("moveaxis", vec![integers(from), integers(to)]),
            Self::Reshape { shape, order } => {
                keywords.extend((*order == Order::F).then_some(("order", A::Text("F"))));
                ("reshape", vec![integers(shape)])
            }
            Self::Squeeze(axes) => ("squeeze", optional(axes)),
            Self::ExpandDims(axes) => ("expand_dims", vec![integers(axes)]),
            Self::Flip(axes) => ("flip", optional(axes)),
            Self::Roll { shifts, axes } => {
                ("roll", [shifts].into_iter().chain(axes).map(|list| integers(list)).collect())
            }
            Self::Rot90 { turns, axes } => ("rot90", vec![integer(turns), integers(axes)]),
            Self::FftShift(axes) => ("fftshift", optional(axes)),
            Self::IfftShift(axes) => ("ifftshift", optional(axes)),
            Self::Diagonal { offset, axes: [a, b] } => {
                ("diagonal", [offset, a, b].map(integer).into())
            }
            Self::Rearrange { pattern, sizes } => {
                keywords
                    .extend(sizes.iter().map(|(name, len)| (&**name, A::Integer(*len as i128))));
                ("rearrange", vec![A::Text(pattern)])
            }
            Self::DigitReverse { radices, axis } => {
                ("digit_reverse", vec![integers(radices), integer(axis)])
            }
            Self::Broadcast(shape) => ("broadcast_to", vec![integers(shape)]),
            Self::Windows { sizes, axes, steps } => {
                keywords
                    .extend(steps.iter().any(|&step| step != 1).then(|| ("step", integers(steps))));
                ("windows", vec![integers(sizes), integers(axes)])
            }
            Self::Tile(times) => ("tile", vec![integers(times)]),
            Self::Repeat { counts, axis: own } => ("repeat", vec![integers(counts), axis(own)]),
            Self::Pad { widths, mode: Pad::Constant(value) } => {
                keywords.extend(value.element().map(|_| ("constant_values", A::Constant(value))));
                ("pad", vec![A::Pairs(widths)])
            }
            Self::Pad { widths, mode } => ("pad", vec![A::Pairs(widths), A::Text(mode.name())]),
            Self::Cast(dtype) => ("astype", vec![A::Type(*dtype)]),
            Self::Clip { min, max } => {
                ("clip", [min, max].map(|bound| bound.as_ref().map_or(A::None, A::Number)).into())
            }
            Self::Round(0) => ("round", Vec::new()),
            Self::Round(decimals) => ("round", vec![A::Integer((*decimals).into())]),
            Self::View(dtype) => ("view", vec![A::Type(*dtype)]),
            Self::Real => ("real", Vec::new()),
            Self::Imag => ("imag", Vec::new()),
            Self::Unpack { bits, signed } => {
                keywords.extend(signed.then_some(("signed", A::True)));
                ("unpack", vec![A::Integer(*bits as i128)])
            }
            Self::Pack(bits) => ("pack", vec![A::Integer(*bits as i128)]),
            Self::Conj => ("conj", Vec::new()),
            Self::Affine { scales, offsets, axis } => {
                let factors = [A::Floats(scales), A::Floats(offsets)].into_iter();
                ("affine", factors.chain(axis.as_ref().map(integer)).collect())
            }
        };
        Call { name, arguments, keywords }
    }
}

/// Longer lists are shown by their type and their length.
const SHOWN: usize = crate::MAX_RANK;

fn commas<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Call { name, arguments, keywords } = self.call();
        let positional = match (name, &arguments[..]) {
            ("transpose", []) => return f.write_str(".T"),
            ("real" | "imag", _) => return write!(f, ".{name}"),
            ("[]", key) => return write!(f, "[{}]", commas(key)),
            ("oindex" | "flat", key) => return write!(f, ".{name}[{}]", commas(key)),
            ("transpose" | "reshape", [Argument::Integers(list)]) if !list.is_empty() => {
                list.iter().map(i128::to_string).collect()
            }
            _ => arguments.iter().map(Argument::to_string).collect::<Vec<_>>(),
        };
        let named = keywords.iter().map(|(name, value)| format!("{name}={value}"));
        write!(f, ".{name}({})", commas(positional.into_iter().chain(named)))
    }
}

impl Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Integer(integer) => integer.fmt(f),
            Self::Integers(list) => match list[..] {
                [only] => only.fmt(f),
                _ if list.len() > SHOWN => write!(f, "int[{}]", list.len()),
                _ => write!(f, "({})", commas(list)),
            },
            Self::Pairs([[before, after]]) => write!(f, "({before}, {after})"),
            Self::Pairs(pairs) => write!(f, "({})", commas(pairs.chunks(1).map(Self::Pairs))),
            Self::Floats([only]) => only.fmt(f),
            Self::Floats(list) => write!(f, "float64[{}]", list.len()),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Type(dtype) => dtype.fmt(f),
            Self::Index(index) => index.fmt(f),
            Self::Constant(value) | Self::Number(value) => value.fmt(f),
            Self::True => f.write_str("True"),
        }
    }
}
