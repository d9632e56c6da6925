//! Where Python's memory meets the library: making a view of an object, and binding it to be read
//! or written.

use std::sync::Arc;

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use restride::internal::check_distinct;
use restride::{Chain, DynView, DynViewMut, Order};

use super::View;
use crate::backing::{Backing, InFile, OnDevice, OnHost, host};
use crate::dlpack::{self, Terms};
use crate::error::{OrRaise, exception};
use crate::history::History;
use crate::ndarray::{self, Array, Descr, Region};
use crate::step::Step;
use crate::{call, dtype};

/// Return a lazy view of a NumPy array, a buffer or a DLPack tensor on the CPU or a CUDA GPU.
///
/// Nothing is copied, whatever the strides, byte order or alignment, and the view keeps its
/// source alive. It refuses a source whose meaning is not in its memory alone: a masked array with
/// masked elements, a lazy array, or a tensor that requires grad or is being traced.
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
        if let Ok(array) = object.cast_exact() {
            Self::of_array(array)
        } else if let Ok(view) = object.cast::<Self>() {
            Ok(view.get().clone_ref(object.py()))
        } else {
            Self::of_other(object)
        }
    }

    fn of_other(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = object.py();
        if let Ok(array) = object.cast()
            && call!(py, "restride._wrappers", "is_plain", object.get_type())?.is_truthy()?
        {
            return Self::of_array(array);
        }
        let borrowed = call!(py, "restride._sources", "borrow", object)?;
        borrowed.cast().map_or_else(|_| Self::of_lender(&borrowed), Self::of_array)
    }

    /// Like [`Self::of`], for an `out` argument, which needs a place for every element.
    #[inline]
    pub fn of_out(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(view) = object.cast_exact::<Self>() {
            check_distinct(&view.get().chain).or_raise()?;
        }
        Self::of(object)
    }

    /// Like [`Self::of`], but lets NumPy make an array of a scalar or a sequence.
    pub fn of_values(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if Self::is_array(object)? {
            Self::of(object)
        } else {
            Self::of(&call!(object.py(), "restride._convert", "as_array", object)?)
        }
    }

    /// Whether an object is an array that is read where it lies, with the dtype that it has.
    pub(super) fn is_array(object: &Bound<'_, PyAny>) -> PyResult<bool> {
        if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            return Ok(false);
        }
        Ok(object.is_instance_of::<PyUntypedArray>()
            || object.is_instance_of::<Self>()
            || call!(object.py(), "restride._sources", "is_tensor", object)?.is_truthy()?)
    }

    #[inline]
    fn new(backing: Backing, chain: Chain, descr: Descr<'_>) -> Self {
        Self { backing, chain: Box::new(chain), descr: descr.unbind(), history: History::EMPTY }
    }

    #[inline]
    pub(super) fn of_array(array: &Array<'_>) -> PyResult<Self> {
        let descr = array.dtype();
        match Chain::strided(dtype::element(&descr)?, array.shape(), array.strides(), 0) {
            Ok(chain) => Ok(Self::new(Backing::Host(OnHost::new(array, None)), chain, descr)),
            Err(error) => Err(exception(error)),
        }
    }

    /// `descr` must be the dtype of the file's elements.
    pub fn of_file(file: InFile, descr: Descr<'_>) -> Self {
        let (chain, history) = (file.whole.chain().clone(), History::recorded(descr.py()));
        Self { history, ..Self::new(Backing::File(Arc::new(file)), chain, descr) }
    }

    fn of_lender(lender: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = lender.py();
        let exported = lender.call_method0(intern!(py, "export"))?;
        if let Ok(array) = exported.cast() {
            let backing = Backing::Host(OnHost::new(array, Some(lender.clone().unbind())));
            return Ok(Self { backing, ..Self::of_array(array)? });
        }
        let says = |name| lender.getattr(name)?.is_truthy();
        let ordinal = lender.getattr(intern!(py, "ordinal"))?.extract()?;
        let terms = Terms {
            ordinal,
            legacy_is_writable: says(intern!(py, "legacy_is_writable"))?,
            strides: lender.getattr(intern!(py, "strides"))?.extract()?,
        };
        let lent = dlpack::import(exported.cast()?, terms)?;
        let (descr, element) = (lent.descr.clone(), dtype::element(&lent.descr)?);
        let chain = match &lent.strides {
            Some(strides) => Chain::strided(element, &lent.shape, strides, 0),
            None => Chain::new(element, &lent.shape, Order::C),
        };
        let (chain, owner) = (chain.or_raise()?, lender.clone().unbind());
        let backing = match ordinal {
            Some(ordinal) => Backing::Device(Arc::new(OnDevice::new(ordinal, lent, owner))),
            // SAFETY: the terms named no device.
            None => Backing::Host(OnHost::new(&unsafe { lent.into_array() }?, Some(owner))),
        };
        let mut view = Self::new(backing, chain, descr);
        if says(intern!(py, "conjugated"))? {
            view = view.conj(py)?;
        }
        if says(intern!(py, "negated"))? {
            // Adding −0 leaves the sign of a zero as it is.
            view =
                view.step(py, Step::Call("neg", &[]), |chain| chain.affine(&[-1.0], &[-0.0], 0))?;
        }
        Ok(view)
    }

    #[inline(always)]
    fn host(&self) -> PyResult<&OnHost> {
        match &self.backing {
            Backing::Host(host) => Ok(host),
            elsewhere => Err(not_on_host(elsewhere)),
        }
    }

    /// Binds a view of the host's memory to be read.
    #[inline(always)]
    pub fn read(&self, py: Python<'_>) -> PyResult<DynView<'_>> {
        let origin = self.host()?.origin(py)?;
        // SAFETY: the chain reaches only the source's memory, which lives as long as `self`.
        Ok(unsafe { DynView::from_raw(origin, self.chain().clone()) })
    }

    /// Binds a view of the host's memory to be written. Whoever writes then calls
    /// [`Backing::note_write`].
    #[inline(always)]
    pub fn write(&self, py: Python<'_>) -> PyResult<DynViewMut<'_>> {
        let host = self.host()?;
        host::check_writable(host.array.bind(py), self.chain.dtype())?;
        let origin = host.origin(py)?;
        // SAFETY: as in `read`, and the source's owner allows writes.
        unsafe { DynViewMut::from_raw(origin, self.chain().clone()) }.or_raise()
    }

    /// Refuses a read-only view, ahead of work that ends in a write.
    pub(super) fn check_writable(&self, py: Python<'_>) -> PyResult<()> {
        match &self.backing {
            Backing::Device(device) => device.check_writable(),
            _ => self.write(py).map(drop),
        }
    }

    /// A NumPy array on the same memory, if that is the host's and strides can describe this view.
    pub(super) fn as_strided<'py>(&self, py: Python<'py>) -> PyResult<Option<Array<'py>>> {
        let Backing::Host(host) = &self.backing else { return Ok(None) };
        if let Some(lender) = &host.lender
            && lender.bind(py).getattr(intern!(py, "can_move"))?.is_truthy()?
        {
            let message = "a NumPy array cannot share a tensor's storage, which may move";
            return Err(PyValueError::new_err(message));
        }
        let Some((offset, strides)) = self.chain.strides() else { return Ok(None) };
        let region = Region {
            writable: self.write(py).is_ok(),
            origin: host.origin(py)?.wrapping_offset(offset),
            shape: self.chain.shape(),
            strides: Some(&strides),
        };
        let owner = host.array.bind(py).clone().into_any();
        // SAFETY: the region is this view's elements, which lie in the source's memory.
        unsafe { ndarray::over(owner, self.descr(py), region) }.map(Some)
    }
}

#[cold]
fn not_on_host(backing: &Backing) -> PyErr {
    PyValueError::new_err(match backing {
        Backing::File(_) => "a view of a file is read-only: write a new file with save".into(),
        _ => format!("this needs an array on the CPU, not {}", backing.place()),
    })
}
