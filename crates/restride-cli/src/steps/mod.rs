//! The steps of `convert`: what each one's value means, and what it does to a chain.

mod flags;
mod key;

use restride::internal::axes_in;
use restride::{Chain, DType};
use restride_io::IndexBudget;

pub(crate) use self::flags::Steps;
use self::key::Key;
use crate::failure::{Failure, Result};
use crate::values::{self, list};

/// A step whose value is well formed. Whether it suits the array shows when it is applied.
pub(crate) struct Step<'a> {
    /// The step's number and its text, for messages.
    label: String,
    action: Action<'a>,
}

/// Some arrays of a file, and their steps.
pub(crate) struct Selection<'a> {
    /// The values of `--only`. Without any, it is all the arrays.
    pub patterns: Vec<&'a str>,
    pub steps: Vec<Step<'a>>,
}

enum Action<'a> {
    Index(Key<'a>),
    Oindex(Key<'a>),
    Transpose(Vec<isize>),
    Flip(Vec<isize>),
    Reshape(Vec<i128>),
    Rearrange { pattern: &'a str, sizes: Vec<(&'a str, usize)> },
    DigitReverse { axis: isize, radices: Vec<usize> },
    Cast(DType),
    Conj,
    Affine { axis: isize, scales: Vec<f64>, offsets: Vec<f64> },
}

impl Step<'_> {
    /// Reads the files that the step names, once for all the arrays that it will apply to.
    pub fn load(&mut self, budget: &IndexBudget) -> Result {
        let (Action::Index(key) | Action::Oindex(key)) = &mut self.action else { return Ok(()) };
        key.load(budget).map_err(|failure| failure.within(&self.label))
    }

    /// Whether it is a cast or an affine step.
    pub fn changes_values(&self) -> bool {
        matches!(self.action, Action::Cast(_) | Action::Affine { .. })
    }

    pub fn casts_to_float(&self) -> bool {
        matches!(self.action, Action::Cast(dtype) if dtype.is_float() || dtype.is_complex())
    }

    pub fn apply(&self, chain: Chain) -> Result<Chain> {
        if let Action::Index(key) | Action::Oindex(key) = &self.action {
            key.admit(&chain).map_err(|failure| failure.within(&self.label))?;
        }
        self.action.apply(chain).map_err(|error| Failure::from(error).within(&self.label))
    }
}

impl Action<'_> {
    fn apply(&self, chain: Chain) -> restride::Result<Chain> {
        match self {
            Self::Index(key) => chain.numpy_index(key.indices()),
            Self::Oindex(key) => chain.oindex(key.indices()),
            Self::Transpose(axes) => chain.permute(axes),
            Self::Flip(axes) => flip(chain, axes),
            Self::Reshape(shape) => chain.reshape(shape),
            Self::Rearrange { pattern, sizes } => chain.rearrange(pattern, sizes),
            Self::DigitReverse { axis, radices } => chain.digit_reverse(radices, axis),
            Self::Cast(dtype) => chain.cast(*dtype),
            Self::Conj => chain.conj(),
            Self::Affine { axis, scales, offsets } => chain.affine(scales, offsets, axis),
        }
    }
}

/// Flips each axis. One that is named twice is a slip, as in NumPy, and not a flip undone.
fn flip(chain: Chain, axes: &[isize]) -> restride::Result<Chain> {
    axes_in::<Vec<_>>(axes, chain.rank())?.into_iter().try_fold(chain, Chain::flip)
}

fn digit_reverse(text: &str) -> Result<Action<'_>> {
    let Some((axis, radices)) = text.split_once(':') else {
        return Err(Failure::usage("expected AXIS:RADICES, as in 1:8,5,3"));
    };
    Ok(Action::DigitReverse { axis: values::axis(axis)?, radices: list(radices, values::length)? })
}

fn affine(text: &str) -> Result<Action<'_>> {
    let (axis, scales, offsets) = match text.split(':').collect::<Vec<_>>()[..] {
        [scales, offsets] => (None, scales, offsets),
        [axis, scales, offsets] => (Some(values::axis(axis)?), scales, offsets),
        _ => return Err(Failure::usage("expected [AXIS:]SCALES:OFFSETS, as in 1/255:0")),
    };
    let (scales, offsets) = (list(scales, values::factor)?, list(offsets, values::factor)?);
    if axis.is_none() && (scales.len(), offsets.len()) != (1, 1) {
        return Err(Failure::usage("a list of factors needs its axis: AXIS:SCALES:OFFSETS"));
    }
    Ok(Action::Affine { axis: axis.unwrap_or(0), scales, offsets })
}
