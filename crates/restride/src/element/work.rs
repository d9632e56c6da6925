//! Element work as a chain records it, and as the stages that a back end runs.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::{Bits, DType, Operands, Rule};
use crate::layout::{Layout, Map};

/// One element step of a chain.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Cast(DType),
    Conj,
    /// Each float32 or float64 that equals this number becomes NaN.
    NanFor(f64),
    /// To the nearest whole number, and to the even one of two.
    Round,
    /// From a byte to a little-endian word, which has a byte for each of its fields.
    Unpack {
        bits: Bits,
        signed: bool,
    },
    /// The inverse.
    Pack(Bits),
    /// The layout gives each element the number of its operands, and follows the chain's later steps.
    With(Arc<Operands>, Box<Layout>),
}

impl Op {
    /// The type that it gives, if that is not the type that it takes.
    #[inline]
    pub fn output(&self) -> Option<DType> {
        match self {
            Self::Cast(dtype) => Some(*dtype),
            Self::Unpack { bits, .. } => Some(bits.word().little_endian()),
            Self::Pack(_) => Some(DType::U8),
            _ => None,
        }
    }

    #[inline]
    pub fn operands(&self) -> Option<(&Arc<Operands>, &Layout)> {
        if let Self::With(operands, layout) = self { Some((operands, layout)) } else { None }
    }

    #[inline]
    pub fn layout_mut(&mut self) -> Option<&mut Layout> {
        if let Self::With(_, layout) = self { Some(layout) } else { None }
    }

    /// The same work on other elements. If it has operands, `numbers` picks them.
    pub fn renumbered(&self, numbers: impl FnOnce() -> Layout) -> Self {
        match self {
            Self::With(operands, _) => Self::With(operands.clone(), numbers().into()),
            other => other.clone(),
        }
    }

    /// Whether it is small enough to be kept with a plan, and compared at each call.
    #[inline]
    pub fn is_light(&self) -> bool {
        const MOST_OPERANDS: usize = 64;
        self.operands().is_none_or(|(operands, layout)| {
            let map = layout.map();
            operands.len() <= MOST_OPERANDS
                && map.terms.is_empty()
                && map.digits.iter().filter(|digit| digit.stride != 0).count() <= 1
        })
    }

    /// Whether two lists do the same to every element. Operands that tables pick count as different.
    #[inline]
    pub fn are_same(a: &[Self], b: &[Self]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b))
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cast(a), Self::Cast(b)) => a == b,
            (Self::Conj, Self::Conj) | (Self::Round, Self::Round) => true,
            (Self::NanFor(a), Self::NanFor(b)) => a == b,
            (Self::Unpack { bits, signed }, Self::Unpack { bits: theirs, signed: too }) => {
                (bits, signed) == (theirs, too)
            }
            (Self::Pack(a), Self::Pack(b)) => a == b,
            (Self::With(a, a_layout), Self::With(b, b_layout)) => {
                let (a_map, b_map) = (a_layout.map(), b_layout.map());
                (a_map.offset, &a_map.digits) == (b_map.offset, &b_map.digits)
                    && a_map.terms.len() + b_map.terms.len() == 0
                    && a.is_same(b)
            }
            _ => false,
        }
    }
}

/// One loop over contiguous elements. All but `Swap` see them in native byte order.
#[derive(Clone, Debug)]
pub(crate) enum Stage {
    /// Reverses the bytes of each number.
    Swap(DType),
    /// A float of 8 or 16 bits on one side has float32 on the other.
    Cast(DType, DType),
    /// To float32, on the way to a narrower float.
    RoundToOdd(DType),
    Conj(DType),
    /// On float32 or float64, which holds the number exactly.
    NanFor(DType, f64),
    /// On float32 or float64, or on their complex numbers.
    Round(DType),
    Unpack {
        bits: Bits,
        signed: bool,
    },
    Pack(Bits),
    /// With the operands that the job's operand map number `map` picks.
    With {
        operands: Arc<Operands>,
        map: usize,
    },
}

impl Stage {
    pub fn input(&self) -> DType {
        match *self {
            Self::Swap(dtype) | Self::Cast(dtype, _) | Self::RoundToOdd(dtype) => dtype,
            Self::Conj(dtype) | Self::NanFor(dtype, _) | Self::Round(dtype) => dtype,
            Self::Unpack { .. } => DType::U8,
            Self::Pack(bits) => bits.word(),
            Self::With { ref operands, .. } => operands.dtype(),
        }
    }

    pub fn output(&self) -> DType {
        match *self {
            Self::Cast(_, to) => to,
            Self::RoundToOdd(_) => DType::F32,
            Self::Unpack { bits, .. } => bits.word(),
            Self::Pack(_) => DType::U8,
            _ => self.input(),
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Swap(_) => f.write_str("swap bytes"),
            Self::Cast(from, to) if from == to => f.write_str("make each bool 0 or 1"),
            Self::Cast(..) | Self::RoundToOdd(_) => write!(f, "cast to {}", self.output()),
            Self::Conj(_) => f.write_str("conjugate"),
            Self::NanFor(_, number) => write!(f, "turn {number} into NaN"),
            Self::Round(_) => f.write_str("round"),
            Self::Unpack { .. } => f.write_str("unpack"),
            Self::Pack(_) => f.write_str("pack"),
            Self::With { operands, .. } => f.write_str(operands.rule.name()),
        }
    }
}

/// Whether a cast is defined. An opaque type casts only to itself.
pub(crate) const fn can_cast(from: DType, to: DType) -> bool {
    if from.is_opaque() || to.is_opaque() {
        from.is_opaque() && to.is_opaque() && from.size() == to.size()
    } else if !to.takes_results() {
        !from.takes_results()
    } else {
        to.is_complex() || !from.is_complex()
    }
}

/// The stages that take elements of type `source` through `ops`. Steps with operands add their maps to
/// `operand_maps`.
///
/// Bools always come out as 0 or 1, so no Rust `bool` is ever formed from a foreign byte.
pub(crate) fn lower(source: DType, ops: &[Op], operand_maps: &mut Vec<Map>) -> Vec<Stage> {
    let mut stages = Vec::new();
    let mut wanted = source;
    if !source.is_native() {
        stages.push(Stage::Swap(source.native()));
    }
    for op in ops {
        let dtype = wanted.native();
        match op {
            Op::Cast(to) => push_cast(&mut stages, dtype, to.native()),
            Op::Conj => stages.push(Stage::Conj(dtype)),
            Op::NanFor(number) => stages.push(Stage::NanFor(dtype, *number)),
            Op::Round => push_wide(&mut stages, dtype, Stage::Round(dtype.widened())),
            &Op::Unpack { bits, signed } => stages.push(Stage::Unpack { bits, signed }),
            Op::Pack(bits) => stages.push(Stage::Pack(*bits)),
            Op::With(operands, layout) => {
                let (operands, map) = (operands.clone(), operand_maps.len());
                operand_maps.push(layout.map().clone());
                push_wide(&mut stages, dtype, Stage::With { operands, map });
            }
        }
        wanted = op.output().unwrap_or(wanted);
    }
    if !wanted.is_native() {
        match stages.last() {
            Some(Stage::Swap(_)) => drop(stages.pop()),
            _ => stages.push(Stage::Swap(wanted.native())),
        }
    }
    if wanted == DType::BOOL && stages.is_empty() {
        stages.push(Stage::Cast(wanted, wanted));
    }
    stages
}

/// The type that elements of type `source` have after `stages`.
pub(crate) fn output_of(source: DType, stages: &[Stage]) -> DType {
    stages.last().map_or(source, Stage::output)
}

fn is_narrow(dtype: DType) -> bool {
    dtype.widened() != dtype
}

/// Adds a stage on elements of a type that it may need to have widened.
fn push_wide(stages: &mut Vec<Stage>, dtype: DType, stage: Stage) {
    let wide = stage.input();
    push_cast(stages, dtype, wide);
    stages.push(stage);
    push_cast(stages, wide, dtype);
}

/// Whether a stage clips no closer than a cast of its floats to `to` would saturate.
fn is_within_a_cast(stage: &Stage, to: DType) -> bool {
    let Stage::With { operands, .. } = stage else { return false };
    let [least, most] = match to {
        DType::U8 => [u8::MIN.into(), u8::MAX.into()],
        DType::I8 => [i8::MIN.into(), i8::MAX.into()],
        DType::U16 => [u16::MIN.into(), u16::MAX.into()],
        DType::I16 => [i16::MIN.into(), i16::MAX.into()],
        _ => return false,
    };
    operands.rule == Rule::Clip
        && operands.dtype().is_float()
        && operands.uniform.is_some_and(|[low, high]| low <= least && high >= most)
}

fn push_cast(stages: &mut Vec<Stage>, from: DType, to: DType) {
    if from == to {
        return;
    }
    stages.pop_if(|last| is_within_a_cast(last, to));
    if (is_narrow(from) || is_narrow(to)) && from != DType::F32 && to != DType::F32 {
        if from.size() >= 4 {
            stages.push(Stage::RoundToOdd(from));
        } else {
            push_cast(stages, from, DType::F32);
        }
        return push_cast(stages, DType::F32, to);
    }
    // A byte that a 16-bit float is sure to hold need not go there and back.
    if let [.., Stage::Cast(byte, DType::F32), Stage::Cast(DType::F32, _)] = stages[..]
        && byte.size() == 1
        && byte.takes_results()
        && is_narrow(from)
        && from.size() == 2
    {
        stages.pop();
    } else {
        stages.push(Stage::Cast(from, to));
    }
}
