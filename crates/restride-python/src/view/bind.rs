//! Where Python's memory meets the library: making a view of an object, and binding it to be read
//! or written.
//!
//! As with NumPy's own loops, which also run without the GIL, it is for the program to keep other
//! threads from writing to an array while it is being copied.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use restride::{Chain, DynView, DynViewMut};

use super::View;
use crate::error::OrRaise;
use crate::history::{Commas, History};
use crate::ndarray::{self, Array, Region};
use crate::{call, dlpack, dtype};

/// The memory of a view.
pub(super) struct Source {
    /// Keeps the memory alive.
    array: Py<PyUntypedArray>,
    /// Where the memory was when the view was made. `resize(refcheck=False)` can move it.
    place: (usize, usize),
    /// The `restride._sources.Lender` of memory that came through DLPack.
    pub lender: Option<Py<PyAny>>,
}

impl Source {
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
    fn origin(&self, py: Python<'_>) -> PyResult<*mut u8> {
        if let Some(lender) = &self.lender {
            lender.call_method0(py, intern!(py, "check"))?;
        }
        let array = self.array.bind(py);
        if ndarray::place(array) != self.place {
            return Err(PyBufferError::new_err("the array was resized after the view was made"));
        }
        Ok(ndarray::origin(array))
    }
}

/// Return a lazy view of a NumPy array, a buffer or a DLPack tensor on the CPU.
///
/// Nothing is copied, whatever the strides, byte order or alignment, and the view keeps its
/// source alive.
///
/// >>> rs.view(b"abcdef").reshape(2, 3).T.copy().tobytes()
/// b'adbecf'
#[pyfunction(name = "view")]
#[pyo3(signature = (a, /))]
pub fn view_of(a: &Bound<'_, PyAny>) -> PyResult<View> {
    View::of(a)
}

impl View {
    /// A view of anything that has memory to view.
    #[inline]
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(array) = object.cast() {
            Self::of_array(array)
        } else if let Ok(view) = object.cast::<Self>() {
            Ok(view.get().clone_ref(object.py()))
        } else {
            let borrowed = call!(object.py(), "restride._sources", "borrow", object)?;
            borrowed.cast().map_or_else(|_| Self::of_lender(&borrowed), Self::of_array)
        }
    }

    /// Like [`Self::of`], for an `out` argument, which needs a place for every element.
    #[inline]
    pub(super) fn of_out(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if object.cast_exact::<Self>().is_ok_and(|view| !view.get().chain.is_distinct()) {
            let reason = "its indices repeat a position";
            return Err(restride::Error::ReadOnly { reason }).or_raise();
        }
        Self::of(object)
    }

    /// Like [`Self::of`], but lets NumPy make an array of a scalar or a sequence.
    pub fn of_values(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if Self::is_array(object)? {
            Self::of(object)
        } else {
            Self::of(&call!(object.py(), "numpy", "asarray", object)?)
        }
    }

    /// Whether an object is an array that is read where it lies, with the dtype that it has.
    pub(super) fn is_array(object: &Bound<'_, PyAny>) -> PyResult<bool> {
        Ok(object.is_instance_of::<PyUntypedArray>()
            || object.is_instance_of::<Self>()
            || call!(object.py(), "restride._sources", "is_tensor", object)?.is_truthy()?)
    }

    #[inline]
    pub(super) fn of_array(array: &Array<'_>) -> PyResult<Self> {
        let descr = array.dtype();
        let chain = Chain::strided(dtype::element(&descr)?, array.shape(), array.strides(), 0);
        Ok(Self {
            chain: chain.map(Box::new).or_raise()?,
            source: Source {
                array: array.clone().unbind(),
                place: ndarray::place(array),
                lender: None,
            },
            descr: descr.unbind(),
            history: History::default(),
        })
    }

    fn of_lender(lender: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = lender.py();
        let says = |name| lender.getattr(name)?.is_truthy();
        let capsule = lender.call_method0(intern!(py, "export"))?;
        let array = dlpack::import(capsule.cast()?, says(intern!(py, "legacy_is_writable"))?)?;
        let mut view = Self::of_array(&array)?;
        view.source.lender = Some(lender.clone().unbind());
        if says(intern!(py, "conjugated"))? {
            view = view.conj(py)?;
        }
        if says(intern!(py, "negated"))? {
            // Adding −0 leaves the sign of a zero as it is.
            view = view.step(py, ".neg()", |chain| chain.affine(&[-1.0], &[-0.0], 0))?;
        }
        Ok(view)
    }

    #[inline(always)]
    pub fn read(&self, py: Python<'_>) -> PyResult<DynView<'_>> {
        let origin = self.source.origin(py)?;
        // SAFETY: the chain reaches only the source's memory, which lives as long as `self`.
        Ok(unsafe { DynView::from_raw(origin, self.chain().clone()) })
    }

    #[inline(always)]
    pub fn write(&self, py: Python<'_>) -> PyResult<DynViewMut<'_>> {
        let array = self.source.array.bind(py);
        if !ndarray::is_writable(array) {
            return Err(PyValueError::new_err("the destination is read-only"));
        }
        if self.chain.dtype().is_opaque() {
            call!(py, "restride._dtypes", "check_whole_records", array)?;
        }
        let origin = self.source.origin(py)?;
        // SAFETY: as in `read`, and the source's owner allows writes.
        unsafe { DynViewMut::from_raw(origin, self.chain().clone()) }.or_raise()
    }

    /// A NumPy array on the same memory, if strides can describe this view.
    pub(super) fn as_strided<'py>(&self, py: Python<'py>) -> PyResult<Option<Array<'py>>> {
        if let Some(lender) = &self.source.lender
            && lender.bind(py).getattr(intern!(py, "can_move"))?.is_truthy()?
        {
            let message = "a NumPy array cannot share a tensor's storage, which may move";
            return Err(PyValueError::new_err(message));
        }
        let Some((offset, strides)) = self.chain.strides() else { return Ok(None) };
        let region = Region {
            writable: self.write(py).is_ok(),
            origin: self.source.origin(py)?.wrapping_offset(offset),
            shape: self.chain.shape(),
            strides: Some(&strides),
        };
        let owner = self.source.array.bind(py).clone().into_any();
        // SAFETY: the region is this view's elements, which lie in the source's memory.
        unsafe { ndarray::over(owner, self.descr(py), region) }.map(Some)
    }
}
