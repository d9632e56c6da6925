//! The host's memory, which is always held as a NumPy array.
//!
//! As with NumPy's own loops, which also run without the GIL, it is for the program to keep other
//! threads from writing to an array while it is being copied.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use restride::{Chain, DType, DynViewMut};

use crate::callbacks::{ask, call};
use crate::error::{OrRaise, read_only};
use crate::ndarray::{self, Array};
use crate::step::Commas;

pub struct OnHost {
    /// Keeps the memory alive.
    pub array: Py<PyUntypedArray>,
    /// Where the memory was when the view was made. `resize(refcheck=False)` can move it, and
    /// `__setstate__` can also move the first element within it.
    place: Place,
    pub lender: Option<Py<PyAny>>,
}

type Place = ((usize, usize), usize);

#[inline]
fn place(array: &Array<'_>) -> Place {
    (ndarray::place(array), ndarray::origin(array).addr())
}

impl OnHost {
    #[inline]
    pub fn new(array: &Array<'_>, lender: Option<Py<PyAny>>) -> Self {
        Self { array: array.clone().unbind(), place: place(array), lender }
    }

    #[inline]
    pub fn clone_ref(&self, py: Python<'_>) -> Self {
        let lender = self.lender.as_ref().map(|lender| lender.clone_ref(py));
        Self { array: self.array.clone_ref(py), place: self.place, lender }
    }

    pub fn describe(&self, py: Python<'_>) -> String {
        let array = self.array.bind(py);
        format!("{}[{}]", array.dtype(), Commas(array.shape()))
    }

    /// The address of the chain's byte 0, unless the memory has moved since.
    #[inline]
    pub fn origin(&self, py: Python<'_>) -> PyResult<*mut u8> {
        if let Some(lender) = &self.lender {
            ask(lender, intern!(py, "check"), ())?;
        }
        let array = self.array.bind(py);
        if place(array) != self.place {
            return Err(PyBufferError::new_err("the array was resized after the view was made"));
        }
        Ok(ndarray::origin(array))
    }

    /// The object that holds the memory, if that may be a mapping of a file.
    #[inline]
    pub fn mapping_owner<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let owner = ndarray::foreign_owner(self.array.bind(py));
        match (&owner, &self.lender) {
            (Some(_), Some(lender))
                if ask(lender, intern!(py, "is_private"), ())?.is_truthy()? =>
            {
                Ok(None)
            }
            _ => Ok(owner),
        }
    }
}

#[inline]
pub fn check_writable(array: &Array<'_>, element: DType) -> PyResult<()> {
    if !ndarray::is_writable(array) {
        return Err(read_only());
    }
    if element.is_opaque() {
        call!(array.py(), "restride._memory", "check_whole_records", array)?;
    }
    Ok(())
}

/// Binds a whole array to be written, for less than it costs to make a view of it first. Nobody is
/// told of the write, so the array should have no [`ndarray::foreign_owner`].
///
/// # Safety
///
/// `element` must have the size of the array's elements.
#[inline(always)]
pub unsafe fn write<'a>(array: &'a Array<'_>, element: DType) -> PyResult<DynViewMut<'a>> {
    check_writable(array, element)?;
    let chain = Chain::strided(element, array.shape(), array.strides(), 0).or_raise()?;
    // SAFETY: this is the array's own layout, and its owner allows writes.
    unsafe { DynViewMut::from_raw(ndarray::origin(array), chain) }.or_raise()
}
