//! Element work as a chain records it, and as the stages that a back end runs.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::DType;
use crate::layout::{Layout, Map};

/// The factors of an affine step. Both lists have one length.
#[derive(Debug)]
pub(crate) struct Factors {
    pub scales: Vec<f64>,
    pub offsets: Vec<f64>,
}

/// One element step of a chain.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Cast(DType),
    Conj,
    /// Each float32 or float64 that equals this number becomes NaN.
    NanFor(f64),
    /// The layout gives each element the number of its factors, and follows the chain's later steps.
    Affine(Arc<Factors>, Box<Layout>),
}

impl Op {
    /// Whether two lists do the same to every element. Factors that tables pick count as different.
    #[inline]
    pub fn are_same(a: &[Self], b: &[Self]) -> bool {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_same(b))
    }

    fn is_same(&self, other: &Self) -> bool {
        // Zeros of two signs are equal as numbers, and give different results.
        let same =
            |a: &[f64], b: &[f64]| a.iter().map(|x| x.to_bits()).eq(b.iter().map(|x| x.to_bits()));
        match (self, other) {
            (Self::Cast(a), Self::Cast(b)) => a == b,
            (Self::Conj, Self::Conj) => true,
            (Self::NanFor(a), Self::NanFor(b)) => a == b,
            (Self::Affine(a, a_layout), Self::Affine(b, b_layout)) => {
                let (a_map, b_map) = (a_layout.map(), b_layout.map());
                same(&a.scales, &b.scales)
                    && same(&a.offsets, &b.offsets)
                    && (a_map.offset, &a_map.digits) == (b_map.offset, &b_map.digits)
                    && a_map.terms.len() + b_map.terms.len() == 0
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
    /// A 16-bit float on one side has float32 on the other.
    Cast(DType, DType),
    /// To float32, on the way to a 16-bit float.
    RoundToOdd(DType),
    Conj(DType),
    /// On float32 or float64, which holds the number exactly.
    NanFor(DType, f64),
    /// On float32 or float64, with the factors that the job's operand map number `map` picks.
    Affine {
        dtype: DType,
        factors: Arc<Factors>,
        map: usize,
    },
}

impl Stage {
    pub fn input(&self) -> DType {
        match *self {
            Self::Swap(dtype) | Self::Cast(dtype, _) | Self::RoundToOdd(dtype) => dtype,
            Self::Conj(dtype) | Self::NanFor(dtype, _) | Self::Affine { dtype, .. } => dtype,
        }
    }

    pub fn output(&self) -> DType {
        match *self {
            Self::Cast(_, to) => to,
            Self::RoundToOdd(_) => DType::F32,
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
            Self::Affine { .. } => f.write_str("affine"),
        }
    }
}

/// Whether a cast is defined. An opaque type casts only to itself.
pub(crate) const fn can_cast(from: DType, to: DType) -> bool {
    if from.is_opaque() || to.is_opaque() {
        from.is_opaque() && to.is_opaque() && from.size() == to.size()
    } else {
        to.is_complex() || !from.is_complex()
    }
}

/// The stages that take elements of type `source` through `ops`. Affine steps add their maps to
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
            Op::Cast(to) => {
                push_cast(&mut stages, dtype, to.native());
                wanted = *to;
            }
            Op::Conj => stages.push(Stage::Conj(dtype)),
            Op::NanFor(number) => stages.push(Stage::NanFor(dtype, *number)),
            Op::Affine(factors, layout) => {
                let wide = if is_half(dtype) { DType::F32 } else { dtype };
                push_cast(&mut stages, dtype, wide);
                let (factors, map) = (factors.clone(), operand_maps.len());
                operand_maps.push(layout.map().clone());
                stages.push(Stage::Affine { dtype: wide, factors, map });
                push_cast(&mut stages, wide, dtype);
            }
        }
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

fn is_half(dtype: DType) -> bool {
    dtype == DType::F16 || dtype == DType::BF16
}

fn push_cast(stages: &mut Vec<Stage>, from: DType, to: DType) {
    if from == to {
        return;
    }
    if (is_half(from) || is_half(to)) && from != DType::F32 && to != DType::F32 {
        if from.size() >= 4 {
            stages.push(Stage::RoundToOdd(from));
        } else {
            push_cast(stages, from, DType::F32);
        }
        return push_cast(stages, DType::F32, to);
    }
    // Both 16-bit floats hold every one-byte value, so such a value need not go there and back.
    if let [.., Stage::Cast(byte, DType::F32), Stage::Cast(DType::F32, _)] = stages[..]
        && byte.size() == 1
        && is_half(from)
    {
        stages.pop();
    } else {
        stages.push(Stage::Cast(from, to));
    }
}
