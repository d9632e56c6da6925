//! The steps of a view: as text for its `repr` and, for a view of a file, as calls for its pickle.
//!
//! Text holds on to no index array, and costs one small allocation per step.

use std::fmt::{Display, Write};
use std::sync::Arc;

use pyo3::prelude::*;

use crate::step::{Arg, Step};

/// The bytes that are kept, so that a step costs no more at the end of a long chain.
const LIMIT: usize = 320;
/// Enough for most steps to be written without a second allocation.
const STEP: usize = 40;

/// The most axes of a transposition that is kept as numbers.
const AXES: usize = 14;

/// A transposition that stands alone is not spelt out until it is asked for, because formatting it
/// would be a large part of a tiny copy.
#[derive(Clone)]
pub enum History {
    Text(String),
    Reversed,
    Permuted { axes: [i8; AXES], rank: u8 },
    Recorded(Arc<Record>),
}

pub struct Record {
    text: String,
    /// `None`, or a pair of the earlier calls and the last one. Python frees a long list of these
    /// without running out of stack.
    calls: Py<PyAny>,
}

impl History {
    pub const EMPTY: Self = Self::Text(String::new());

    /// A history that keeps its steps as calls too.
    pub fn recorded(py: Python<'_>) -> Self {
        Self::Recorded(Arc::new(Record { text: String::new(), calls: py.None() }))
    }

    /// The calls, if they are kept, in the form that `restride._pickling` reads.
    pub fn calls(&self) -> Option<&Py<PyAny>> {
        if let Self::Recorded(record) = self { Some(&record.calls) } else { None }
    }

    #[inline]
    fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    pub fn then(&self, py: Python<'_>, step: Step<'_>) -> PyResult<Self> {
        let mut text = String::with_capacity(
            STEP + if let Self::Text(text) = self { text.len() } else { STEP },
        );
        write!(text, "{self}{step}").expect("a string takes any text");
        if text.len() > LIMIT {
            text.replace_range(..text.ceil_char_boundary(text.len() - LIMIT / 2), " … ");
        }
        let Some(earlier) = self.calls() else { return Ok(Self::Text(text)) };
        let calls = (earlier, step.to_call(py)?).into_pyobject(py)?.into_any().unbind();
        Ok(Self::Recorded(Arc::new(Record { text, calls })))
    }

    #[inline]
    pub fn then_reversed(&self, py: Python<'_>) -> PyResult<Self> {
        if self.is_empty() { Ok(Self::Reversed) } else { self.then(py, Step::Reversed) }
    }

    /// The axes must be a permutation, so that each is small.
    #[inline]
    pub fn then_permuted(&self, py: Python<'_>, given: &[isize]) -> PyResult<Self> {
        if !self.is_empty() || given.len() > AXES {
            return self.then(py, Step::Call("transpose", &[Arg::Spread(given)]));
        }
        let mut axes = [0; AXES];
        for (axis, &given) in axes.iter_mut().zip(given) {
            *axis = given as i8;
        }
        Ok(Self::Permuted { axes, rank: given.len() as u8 })
    }
}

impl Display for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Recorded(record) => f.write_str(&record.text),
            Self::Reversed => Step::Reversed.fmt(f),
            Self::Permuted { axes, rank } => {
                let axes = &axes.map(isize::from)[..usize::from(*rank)];
                Step::Call("transpose", &[Arg::Spread(axes)]).fmt(f)
            }
        }
    }
}
