//! The steps of `convert`: what each one's value means, and what it does to a view.

mod flags;

use restride::{DType, DynView, Index};

pub(crate) use self::flags::Steps;
use crate::failure::{Failure, Result};
use crate::values::{self, list};

/// A step whose value is well formed. Whether it suits the array shows when it is applied.
pub(crate) struct Step<'a> {
    /// The step's number and its text, for messages.
    label: String,
    action: Action<'a>,
}

enum Action<'a> {
    Index(&'a str),
    Oindex(&'a str),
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
    /// `load` turns a key's `@file` into an index.
    pub fn apply<'v>(&self, view: DynView<'v>, load: Load) -> Result<DynView<'v>> {
        self.action.apply(view, load).map_err(|failure| failure.within(&self.label))
    }
}

type Load = fn(&str) -> Result<Index>;

impl Action<'_> {
    fn apply<'v>(&self, view: DynView<'v>, load: Load) -> Result<DynView<'v>> {
        Ok(match self {
            Self::Index(key) => view.numpy_index(Index::parse_key(key, load)?),
            Self::Oindex(key) => view.oindex(Index::parse_key(key, load)?),
            Self::Transpose(axes) => view.permute(axes),
            Self::Flip(axes) => flip(view, axes),
            Self::Reshape(shape) => view.reshape(shape),
            Self::Rearrange { pattern, sizes } => view.rearrange(pattern, sizes),
            Self::DigitReverse { axis, radices } => view.digit_reverse(radices, axis),
            Self::Cast(dtype) => view.cast(*dtype),
            Self::Conj => view.conj(),
            Self::Affine { axis, scales, offsets } => view.affine(scales, offsets, axis),
        }?)
    }
}

/// Flips each axis. One that is named twice is a slip, as in NumPy, and not a flip undone.
fn flip<'v>(mut view: DynView<'v>, axes: &[isize]) -> restride::Result<DynView<'v>> {
    let mut flipped = vec![false; view.rank()];
    for axis in axes {
        view = view.flip(axis)?;
        let axis = axis.rem_euclid(view.rank() as isize) as usize;
        if std::mem::replace(&mut flipped[axis], true) {
            return Err(restride::Error::RepeatedAxis { axis });
        }
    }
    Ok(view)
}

/// Checks a key's syntax, and leaves its files for later.
fn key(text: &str) -> Result<&str> {
    let parsed = Index::parse_key(text, |_| Ok::<_, restride::Error>(Index::REST));
    parsed.map(|_| text).map_err(Failure::usage)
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
