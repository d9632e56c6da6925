//! The operands of element work: two lists of numbers, and the rule that applies them.

#![forbid(unsafe_code)]

use std::sync::Arc;

use super::DType;
use crate::buffer::Numbers;
use crate::{Error, Result};

/// What becomes of an element `x`, given its two operands `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// `x * a + b`, rounded twice.
    Affine,
    /// `min(max(x, a), b)`, or NaN if any of the three is.
    Clip,
    /// `x / a`.
    Divide,
}

impl Rule {
    /// What users call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Affine => "affine",
            Self::Clip => "clip",
            Self::Divide => "divide",
        }
    }

    /// The type in which it is computed on elements of a type, and which its operands have.
    pub(crate) fn computed_in(self, dtype: DType) -> Result<DType> {
        match dtype.native() {
            DType::BOOL if self == Self::Clip => Ok(DType::U8),
            own if own.is_integer() && self == Self::Clip => Ok(own),
            own if own.is_float() && own.takes_results() => Ok(own.widened()),
            _ => Err(Error::UnsupportedType { operation: self.name(), dtype }),
        }
    }

    /// The operands that change no element. A cast to an integer type saturates.
    pub(crate) fn neutral(self) -> [f64; 2] {
        match self {
            // Adding −0 leaves the sign of a zero as it is.
            Self::Affine | Self::Divide => [1.0, -0.0],
            Self::Clip => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}

/// Both lists have one length and one type, in which the rule is computed.
#[derive(Clone, Debug)]
pub(crate) struct Operands {
    pub rule: Rule,
    pub lists: [Arc<Numbers>; 2],
    /// The operands, if all elements have the same. They are as exact as they were given.
    pub uniform: Option<[f64; 2]>,
}

impl Operands {
    pub fn dtype(&self) -> DType {
        self.lists[0].dtype()
    }

    pub fn len(&self) -> usize {
        self.lists[0].len()
    }

    /// Whether they do the same to every element. Zeros of two signs do not.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_same = |(own, theirs): (&Arc<Numbers>, &Arc<Numbers>)| {
            Arc::ptr_eq(own, theirs) || own.bytes() == theirs.bytes()
        };
        (self.rule, self.dtype()) == (other.rule, other.dtype())
            && self.lists.iter().zip(&other.lists).all(is_same)
    }
}
