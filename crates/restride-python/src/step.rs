//! A step as the public call that takes it. A `repr` spells that call, and a pickle repeats it.

use std::fmt::{self, Display};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use restride::{DType, Index};

use crate::dtype;
use crate::key::{Item, Rules};
use crate::ndarray::Descr;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Reversed,
    Call(&'static str, &'a [Arg<'a>]),
    /// The items of a key, and the indices that were made of them.
    Subscript(Rules, &'a [Item], &'a [Index]),
}

#[derive(Clone, Copy)]
pub enum Arg<'a> {
    None,
    Int(isize),
    Ints(&'a [isize]),
    /// Integers that are spelt as arguments of their own, as in `reshape(2, 3)`.
    Spread(&'a [isize]),
    Lengths(&'a [usize]),
    Factors(&'a [f64]),
    Text(&'a str),
    Type(&'a Descr<'a>, DType),
    Index(&'a Item, &'a Index),
    Keyword(&'a str, &'a Arg<'a>),
}

impl Step<'_> {
    /// The name of a member of `View`, its arguments or the items of its key, and its keywords.
    pub fn to_call(self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let (mut positional, keywords) = (Vec::new(), PyDict::new(py));
        let name = match self {
            Self::Reversed => "transpose",
            Self::Call(name, args) => {
                for arg in args {
                    match arg {
                        Arg::Keyword(keyword, _) => keywords.set_item(keyword, arg.value(py)?)?,
                        _ => positional.push(arg.value(py)?),
                    }
                }
                name
            }
            Self::Subscript(rules, items, indices) => {
                for (item, index) in items.iter().zip(indices) {
                    positional.push(item.value(py, index)?);
                }
                rules.attribute().unwrap_or("[]")
            }
        };
        (name, PyTuple::new(py, positional)?, keywords).into_py_any(py)
    }
}

impl Arg<'_> {
    fn value(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match *self {
            Self::None => Ok(py.None()),
            Self::Int(int) => int.into_py_any(py),
            Self::Ints(ints) | Self::Spread(ints) => PyTuple::new(py, ints)?.into_py_any(py),
            Self::Lengths(lengths) => PyTuple::new(py, lengths)?.into_py_any(py),
            Self::Factors(factors) => PyTuple::new(py, factors)?.into_py_any(py),
            Self::Text(text) => text.into_py_any(py),
            Self::Type(descr, _) => Ok(descr.clone().into_any().unbind()),
            Self::Index(item, index) => item.value(py, index),
            Self::Keyword(_, arg) => arg.value(py),
        }
    }
}

impl Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Reversed => f.write_str(".T"),
            Self::Call(name, args) => write!(f, ".{name}({})", Commas(args)),
            Self::Subscript(rules, items, _) => match rules.attribute() {
                Some(attribute) => write!(f, ".{attribute}[{}]", Commas(items)),
                None => write!(f, "[{}]", Commas(items)),
            },
        }
    }
}

impl Display for Arg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => f.write_str("None"),
            Self::Int(int) | Self::Ints(&[int]) => int.fmt(f),
            Self::Ints(ints) | Self::Spread(ints @ []) => write!(f, "({})", Commas(ints)),
            Self::Spread(ints) => Commas(ints).fmt(f),
            Self::Lengths([length]) => length.fmt(f),
            Self::Lengths(lengths) => write!(f, "({})", Commas(lengths)),
            Self::Factors([factor]) => factor.fmt(f),
            Self::Factors(factors) => write!(f, "float64[{}]", factors.len()),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::Type(descr, element) if element.is_opaque() => dtype::label(descr).fmt(f),
            Self::Type(_, element) => element.fmt(f),
            Self::Index(item, _) => item.fmt(f),
            Self::Keyword(keyword, arg) => write!(f, "{keyword}={arg}"),
        }
    }
}

/// Items with commas between them.
pub struct Commas<'a, T>(pub &'a [T]);

impl<T: Display> Display for Commas<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, item) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str(", ")?;
            }
            item.fmt(f)?;
        }
        Ok(())
    }
}
