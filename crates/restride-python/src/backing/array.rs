//! The host's memory, held as a NumPy array.
//!
//! As with NumPy's own loops, which also run without the GIL, it is for the program to keep other
//! threads from writing to an array while it is being copied.

use std::any::Any;

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use restride::internal::HostBytes;
use restride::{Backing, Chain, DType, DynViewMut};

use super::Owner;
use crate::callbacks::{ask, call};
use crate::error::{OrRaise, read_only};
use crate::lazy::intern;
use crate::ndarray::{self, Array};

pub struct OfArray {
    /// Keeps the memory alive.
    pub array: Py<PyUntypedArray>,
    bytes: HostBytes<'static>,
    /// Where the memory was when the view was made. `resize(refcheck=False)` can move it, and
    /// `__setstate__` can also move the first element within it.
    place: Place,
    /// The `restride._sources.Lender` of memory that is not a plain array's.
    lender: Option<Py<PyAny>>,
}

type Place = ((usize, usize), usize);

#[inline]
fn place(array: &Array<'_>) -> Place {
    (ndarray::place(array), ndarray::origin(array).addr())
}

impl OfArray {
    /// Shifts the chain to count from the first byte that it reaches.
    ///
    /// # Safety
    ///
    /// With its byte 0 at the array's first element, the chain must reach only memory that the array
    /// keeps alive.
    #[inline]
    pub unsafe fn new(array: &Array<'_>, chain: &mut Chain, lender: Option<Py<PyAny>>) -> Self {
        // SAFETY: the array is held, and `check` finds out if it has let go of this memory.
        let bytes = unsafe { HostBytes::around(ndarray::origin(array), chain) };
        Self { array: array.clone().unbind(), bytes, place: place(array), lender }
    }

    /// Another plain array, if it is laid out just like this one, so that one chain serves both.
    #[inline]
    pub fn alike(&self, other: &Array<'_>) -> Option<Self> {
        let own = self.array.bind(other.py());
        if !ndarray::are_laid_out_alike(own, other) || self.place.1 != ndarray::origin(own).addr() {
            return None;
        }
        let start = ndarray::origin(other).wrapping_sub(self.place.1 - self.bytes.start().addr());
        // SAFETY: as in `new`, since the other array reaches as far on each side of its origin.
        let bytes = unsafe { self.bytes.at(start) };
        Some(Self { array: other.clone().unbind(), bytes, place: place(other), lender: None })
    }
}

impl Backing for OfArray {
    #[inline]
    fn memory(&self) -> Option<HostBytes<'_>> {
        Some(self.bytes)
    }

    #[inline]
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Owner for OfArray {
    #[inline]
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(lender) = &self.lender {
            ask(lender, intern!(py, "check"), ())?;
        }
        if place(self.array.bind(py)) != self.place {
            return Err(PyBufferError::new_err("the array was resized after the view was made"));
        }
        Ok(())
    }

    fn check_writable(&self, py: Python<'_>, element: DType) -> PyResult<()> {
        check_writable(self.array.bind(py), element)
    }

    fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        if let Some(lender) = &self.lender {
            ask(lender, intern!(py, "note_write"), ())?;
        } else if let Some(owner) = ndarray::foreign_owner(self.array.bind(py)) {
            call!(py, "restride._sources", "note_write", owner)?;
        }
        Ok(())
    }

    fn lender<'a>(&'a self, _: Python<'_>) -> PyResult<Option<&'a Py<PyAny>>> {
        Ok(self.lender.as_ref())
    }

    fn mapping_owner<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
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

    fn object(&self) -> &Py<PyAny> {
        self.array.as_any()
    }

    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        let array = self.array.bind(py);
        Ok(format!("{}{:?}", array.dtype(), array.shape()))
    }
}

#[inline]
fn check_writable(array: &Array<'_>, element: DType) -> PyResult<()> {
    if !ndarray::is_writable(array) {
        return Err(read_only());
    }
    // A view of other elements than the array's own may reach any byte of its records.
    if element.is_opaque() || array.dtype().has_fields() {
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
pub unsafe fn write_array<'a>(array: &'a Array<'_>, element: DType) -> PyResult<DynViewMut<'a>> {
    check_writable(array, element)?;
    let chain = Chain::strided(element, array.shape(), array.strides(), 0).or_raise()?;
    // SAFETY: this is the array's own layout, and its owner allows writes.
    unsafe { DynViewMut::from_raw(ndarray::origin(array), chain) }.or_raise()
}
