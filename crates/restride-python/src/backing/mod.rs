//! The sources that Python's views have, and what their owners must be asked and told.

mod array;
mod device;
pub mod file;
pub mod lazy;
mod tensor;

use std::any::Any;

use pyo3::prelude::*;
use restride::{Backing, DType};
use restride_io::{LazyArray, StoredArray};

pub use self::array::{OfArray, write_array};
pub use self::device::{Claims, OnDevice, device_of, release_caches};
pub use self::tensor::{OfTensor, Tensors};

/// Memory that a Python object owns. Views are live, so the owner is asked anew at each use.
pub trait Owner: Backing {
    /// Refuses memory that has moved, or that may not be used at present. It must have been called,
    /// since the GIL was last held, before [`Backing::memory`] is read.
    fn check(&self, py: Python<'_>) -> PyResult<()>;

    fn check_writable(&self, py: Python<'_>, element: DType) -> PyResult<()>;

    /// Tells of a write to the memory, which autograd has to know.
    fn note_write(&self, py: Python<'_>) -> PyResult<()>;

    /// The `restride._sources.Lender` that makes arrays of the owner's kind, unless that is NumPy's.
    fn lender<'a>(&'a self, py: Python<'_>) -> PyResult<Option<&'a Py<PyAny>>>;

    /// The object that holds the memory, if that may be a mapping of a file.
    fn mapping_owner<'py>(&self, _py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(None)
    }

    /// The array or the tensor.
    fn object(&self) -> &Py<PyAny>;

    /// For a `repr`.
    fn describe(&self, py: Python<'_>) -> PyResult<String>;
}

#[inline]
pub fn downcast<T: Any>(backing: &dyn Backing) -> Option<&T> {
    backing.as_any()?.downcast_ref()
}

/// There is none for a file or a constant.
#[inline]
pub fn owner(backing: &dyn Backing) -> Option<&dyn Owner> {
    let any = backing.as_any()?;
    (any.downcast_ref::<OfArray>().map(|array| array as &dyn Owner))
        .or_else(|| any.downcast_ref::<OfTensor>().map(|tensor| tensor as _))
        .or_else(|| any.downcast_ref::<OnDevice>().map(|device| device as _))
}

/// The source, for a `repr`.
pub fn describe(backing: &dyn Backing, py: Python<'_>) -> PyResult<String> {
    match owner(backing) {
        Some(owner) => owner.describe(py),
        None => Ok(downcast(backing).map(file::describe).unwrap_or_default()),
    }
}

/// Where the elements are, for an error.
pub fn place(backing: &dyn Backing) -> String {
    match downcast::<OnDevice>(backing) {
        Some(device) => format!("on cuda:{}", device.ordinal),
        None if downcast::<StoredArray>(backing).is_some() => "in a file".into(),
        None if LazyArray::of(backing).is_some() => "read by another library".into(),
        None => "on the CPU".into(),
    }
}
