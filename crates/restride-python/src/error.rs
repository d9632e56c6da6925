//! The library's errors, as the exceptions that NumPy raises for the same mistakes.

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use restride::Error;

use crate::call;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for restride::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

#[cold]
pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::AxisOutOfRange { axis, rank } => Python::attach(|py| {
            call!(py, "numpy.exceptions", "AxisError", axis, rank)
                .map_or_else(|failure| failure, PyErr::from_value)
        }),
        Error::IndexOutOfRange { .. }
        | Error::RangeOutOfBounds { .. }
        | Error::FlatIndexOutOfRange { .. }
        | Error::IndexCount { .. }
        | Error::RepeatedRest
        | Error::IndexType { .. }
        | Error::MaskShape { .. }
        | Error::IndexShapes { .. } => PyIndexError::new_err(message),
        Error::Cast { .. } | Error::TypeMismatch { .. } | Error::UnsupportedType { .. } => {
            PyTypeError::new_err(message)
        }
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
