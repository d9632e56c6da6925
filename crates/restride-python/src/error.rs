//! The library's errors, as the exceptions that NumPy and Python raise for the same mistakes.

use std::io;

use pyo3::exceptions::{
    PyIndexError, PyKeyError, PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use restride::Error;
use restride_io::ErrorKind;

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
        Error::OutOfMemory { .. } | Error::DeviceOutOfMemory { .. } => {
            PyMemoryError::new_err(message)
        }
        Error::CudaUnavailable { missing: "NVRTC", .. } => {
            PyRuntimeError::new_err(format!("{message}; `pip install 'restride[cuda]'` brings it"))
        }
        Error::CudaUnavailable { .. } | Error::Cuda { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

#[cold]
pub fn file_exception(error: restride_io::Error) -> PyErr {
    let message = error.to_string();
    // Given an error number, `OSError` turns into the subclass for it.
    let numbered = |errno: Bound<'_, PyAny>, text: String| {
        PyOSError::new_err((errno.unbind(), text, error.path().as_os_str().to_owned()))
    };
    let raised = Python::attach(|py| match error.kind() {
        ErrorKind::Io(cause) => Ok(match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(errno) => {
                let text = call!(py, "os", "strerror", errno)?.extract()?;
                numbered(errno.into_pyobject(py)?.into_any(), text)
            }
            None => io::Error::new(cause.kind(), message).into(),
        }),
        ErrorKind::Exists => {
            let text = "File exists, and only force=True replaces it".into();
            Ok(numbered(py.import("errno")?.getattr("EEXIST")?, text))
        }
        ErrorKind::Changed => Ok(PyOSError::new_err(message)),
        ErrorKind::NoSuchArray(_) => Ok(PyKeyError::new_err(message)),
        ErrorKind::Engine(cause) => Ok(exception(cause.clone())),
        _ => Ok(PyValueError::new_err(message)),
    });
    raised.unwrap_or_else(|failure| failure)
}

#[cold]
pub fn read_only() -> PyErr {
    PyValueError::new_err("the destination is read-only")
}
