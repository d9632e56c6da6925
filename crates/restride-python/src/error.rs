//! The library's errors, as the exceptions that NumPy and Python raise for the same mistakes.

use std::io;
use std::path::Path;

use pyo3::exceptions::{
    PyIndexError, PyKeyError, PyMemoryError, PyOSError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use restride::Error;
use restride_io::ErrorKind;

use crate::ndarray::Descr;
use crate::{call, dtype};

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for restride::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// An exception on its way through one of the library's walks, which may fail too.
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(exception(error))
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(Raised(error): Raised) -> Self {
        error
    }
}

#[cold]
pub fn exception(error: Error) -> PyErr {
    exception_saying(error.to_string(), error)
}

/// The exception of a call on elements of this dtype. The library knows an opaque type only by its
/// size, and would call a datetime "V8".
#[cold]
pub fn exception_on(descr: &Descr<'_>, error: Error) -> PyErr {
    match error {
        Error::UnsupportedType { dtype, .. } | Error::IndexType { dtype, .. }
            if dtype.is_opaque() =>
        {
            let message = error.to_string().replace(&dtype.to_string(), &dtype::label(descr));
            exception_saying(message, error)
        }
        _ => exception(error),
    }
}

fn exception_saying(message: String, error: Error) -> PyErr {
    match error {
        Error::AxisOutOfRange { axis, rank, .. } => Python::attach(|py| {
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
        Error::Read { .. } => PyOSError::new_err(message),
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
    match error.kind() {
        ErrorKind::Io(cause) => io_exception(cause, error.path(), message),
        ErrorKind::Exists => exists_exception(error.path()),
        ErrorKind::Changed => PyOSError::new_err(message),
        ErrorKind::NoSuchArray(_) => PyKeyError::new_err(message),
        ErrorKind::Engine(cause) => exception(cause.clone()),
        _ => PyValueError::new_err(message),
    }
}

/// Given an error number, `OSError` turns into the subclass for it.
fn numbered(path: &Path, describe: impl FnOnce(Python<'_>) -> PyResult<(i32, String)>) -> PyErr {
    match Python::attach(describe) {
        Ok((errno, text)) => PyOSError::new_err((errno, text, path.as_os_str().to_owned())),
        Err(failure) => failure,
    }
}

#[cold]
pub fn io_exception(cause: &io::Error, path: &Path, message: String) -> PyErr {
    if let Some(raised) = cause.get_ref().and_then(|inner| inner.downcast_ref::<PyErr>()) {
        return Python::attach(|py| raised.clone_ref(py));
    }
    match cause.raw_os_error() {
        // Python derives the number from Windows' own code, which comes last.
        Some(code) if cfg!(windows) => {
            PyOSError::new_err((0, cause.to_string(), path.as_os_str().to_owned(), code))
        }
        Some(errno) => {
            numbered(path, |py| Ok((errno, call!(py, "os", "strerror", errno)?.extract()?)))
        }
        None if cause.kind() == io::ErrorKind::InvalidFilename => PyValueError::new_err(message),
        None => io::Error::new(cause.kind(), message).into(),
    }
}

#[cold]
pub fn exists_exception(path: &Path) -> PyErr {
    let text = "File exists, and only force=True replaces it".into();
    numbered(path, |py| Ok((py.import("errno")?.getattr("EEXIST")?.extract()?, text)))
}

#[cold]
pub fn read_only() -> PyErr {
    PyValueError::new_err("the destination is read-only")
}
