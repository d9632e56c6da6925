//! Where Python's memory meets the library: making a view of an object, and binding it to be read
//! or written.

use std::sync::Arc;

use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use restride::internal::check_distinct;
use restride::{AnyView, Chain, DynView, DynViewMut, Order, Step};

use super::View;
use crate::backing::{self, OfArray, OfTensor, OnDevice, Owner, Tensors, downcast, owner};
use crate::dlpack::{self, Lent, Terms};
use crate::error::{OrRaise, Raised, exception};
use crate::history::{History, Start};
use crate::lazy::{import, intern};
use crate::ndarray::{self, Array, Descr, Region};
use crate::{call, dtype};

/// Return a lazy view of a NumPy array, a buffer, a DLPack tensor on the CPU or a CUDA GPU, or any
/// array that can be sliced, as those of h5py, netCDF4, xarray, Dask, zarr and nibabel can.
///
/// Nothing is copied, whatever the strides, byte order or alignment, and the view keeps its
/// source alive. It refuses a source whose meaning is not in its memory alone: a masked array with
/// masked elements, or a tensor that is being traced. Where a tensor requires grad,
/// `copy` is differentiable. An array that is not in memory is only read, along its chunks.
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
        if let Some(mut tensors) = Tensors::like(object)?
            && let Some((own, Some(chain))) = tensors.take(object)?
        {
            let view = Self::new(AnyView::new(Arc::new(own), chain), tensors.descr().clone());
            return if tensors.has_grad { view.tracking(object) } else { Ok(view) };
        }
        let borrowed = call!(py, "restride._sources", "borrow", object)?;
        let view = match borrowed.cast() {
            Ok(array) => Self::of_array(array)?,
            Err(_) if borrowed.is_instance(import!(py, "restride._lazy", "Source")?)? => {
                Self::of_lazy(&borrowed)?
            }
            Err(_) => return Self::of_lender(&borrowed),
        };
        Ok(view.with_names(call!(py, "restride._labels", "dims", object)?.extract()?))
    }

    fn of_lazy(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let descr: Descr = source.getattr("dtype")?.cast_into()?;
        let any = backing::lazy::view(source, dtype::element(&descr)?)?;
        let any = if source.getattr("is_reversed")?.is_truthy()? { any.transpose() } else { any };
        let start = Start { recipe: Some(source.clone().unbind()), origin: None };
        let text = source.getattr("description")?.extract()?;
        Ok(Self::new(any, descr).with_history(History::start(Some(text), start)))
    }

    /// Like [`Self::of`], for an `out` argument, which needs a place for every element.
    #[inline]
    pub fn of_out(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(view) = object.cast_exact::<Self>() {
            check_distinct(view.get().chain()).or_raise()?;
        }
        Self::of(object)
    }

    /// Like [`Self::of`], but lets NumPy make an array of a scalar or a sequence.
    pub fn of_values(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        if Self::is_array(object)? {
            Self::of(object)
        } else {
            call!(object.py(), "restride._convert", "as_view", object)
                .and_then(|view| Self::of(&view))
        }
    }

    /// Whether an object is an array that is read where it lies, with the dtype that it has.
    pub(super) fn is_array(object: &Bound<'_, PyAny>) -> PyResult<bool> {
        if dtype::is_number(object) {
            return Ok(false);
        }
        Ok(object.is_instance_of::<PyUntypedArray>()
            || object.is_instance_of::<Self>()
            || Tensors::is_one(object)
            || call!(object.py(), "restride._sources", "is_tensor", object)?.is_truthy()?)
    }

    #[inline]
    pub fn of_array(array: &Array<'_>) -> PyResult<Self> {
        Self::of_lent_array(array, None)
    }

    #[inline(always)]
    fn of_lent_array(array: &Array<'_>, lender: Option<Py<PyAny>>) -> PyResult<Self> {
        let descr = array.dtype();
        let mut chain =
            match Chain::strided(dtype::element(&descr)?, array.shape(), array.strides(), 0) {
                Ok(chain) => chain,
                Err(error) => return Err(exception(error)),
            };
        // SAFETY: this is the array's own layout.
        let backing = Arc::new(unsafe { OfArray::new(array, &mut chain, lender) });
        Ok(Self::new(AnyView::new(backing, chain), descr))
    }

    fn of_lender(lender: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = lender.py();
        let exported = lender.call_method0(intern!(py, "export"))?;
        if let Ok(array) = exported.cast() {
            return Self::of_lent_array(array, Some(lender.clone().unbind()));
        }
        let says = |name| lender.getattr(name)?.is_truthy();
        let ordinal = lender.getattr(intern!(py, "ordinal"))?.extract()?;
        let terms = Terms {
            ordinal,
            legacy_is_writable: says(intern!(py, "legacy_is_writable"))?,
            strides: lender.getattr(intern!(py, "strides"))?.extract()?,
        };
        let lent = match exported.cast() {
            Ok(capsule) => dlpack::import(capsule, terms)?,
            Err(_) => Lent::described(&exported)?,
        };
        let lender_ref = lender.clone().unbind();
        let mut view = match ordinal {
            Some(ordinal) => {
                let (descr, element) = (lent.descr.clone(), dtype::element(&lent.descr)?);
                let chain = |offset| match &lent.strides {
                    Some(strides) => Chain::strided(element, &lent.shape, strides, offset),
                    None => Chain::new(element, &lent.shape, Order::C),
                };
                let below = chain(0).or_raise()?.byte_range().start.unsigned_abs();
                let chain = chain(below).or_raise()?;
                let backing = Arc::new(OnDevice::new(ordinal, lent, below, lender_ref));
                Self::new(AnyView::new(backing, chain), descr)
            }
            // SAFETY: the terms named no device.
            None => Self::of_lent_array(&unsafe { lent.into_array() }?, Some(lender_ref))?,
        };
        if says(intern!(py, "conjugated"))? {
            view = view.conj(py)?;
        }
        if says(intern!(py, "negated"))? {
            // Adding −0 leaves the sign of a zero as it is.
            view = view
                .step(py, Step::Affine { scales: vec![-1.0], offsets: vec![-0.0], axis: None })?;
        }
        if says(intern!(py, "requires_grad"))? {
            view = view.tracking(&lender.getattr(intern!(py, "given"))?)?;
        }
        Ok(view)
    }

    /// Whether it has one source, which is in the host's memory.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.any.backing().is_some_and(|own| own.memory().is_some())
    }

    /// The `restride._sources.Lender` that makes arrays like the first source, unless that is NumPy.
    #[inline]
    pub(super) fn lender(&self, py: Python<'_>) -> PyResult<Option<&Py<PyAny>>> {
        owner(self.any.first_backing()).map_or(Ok(None), |own| own.lender(py))
    }

    /// Asks the owner of each source that the view reaches.
    #[inline]
    fn ask_owners(&self, mut ask: impl FnMut(&dyn Owner) -> PyResult<()>) -> PyResult<()> {
        match self.any.backing() {
            Some(backing) => owner(backing).map_or(Ok(()), ask),
            None => Ok(self
                .any
                .for_each_backing(|it| owner(it).map_or(Ok(()), &mut ask).map_err(Raised))?),
        }
    }

    /// Refuses a view whose memory has moved, or may not be used at present. It must be called before
    /// the library reads any.
    #[inline]
    pub fn check(&self, py: Python<'_>) -> PyResult<()> {
        let mut is_calm = None;
        self.ask_owners(|own| match downcast::<OfTensor>(own) {
            Some(tensor) => {
                let known = is_calm.map_or_else(|| OfTensor::is_calm(py), Ok)?;
                tensor.check_given(py, *is_calm.insert(known))
            }
            None => own.check(py),
        })
    }

    /// Refuses a read-only view, and does what [`Self::check`] does.
    pub(super) fn check_writable(&self, py: Python<'_>) -> PyResult<()> {
        if self.has_files() {
            let message =
                "a view of a file or of a lazy array is read-only: write a new file with save";
            return Err(PyValueError::new_err(message));
        }
        self.ask_owners(|own| own.check_writable(py, self.any.dtype()))?;
        self.check(py)?;
        self.any.check_writable().or_raise()
    }

    /// Tells the owners of the memory that it has been written to.
    pub(super) fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        self.ask_owners(|own| own.note_write(py))
    }

    /// Binds a [plain](Self::is_plain) view to be read.
    #[inline]
    pub fn read(&self, py: Python<'_>) -> PyResult<DynView<'_>> {
        self.check(py)?;
        self.any.as_dyn().ok_or_else(|| self.not_on_host())
    }

    /// Binds a [plain](Self::is_plain) view to be written. Whoever writes then calls
    /// [`Self::note_write`].
    pub fn write(&self, py: Python<'_>) -> PyResult<DynViewMut<'_>> {
        self.check_writable(py)?;
        let bytes =
            self.any.backing().and_then(|own| own.memory()).ok_or_else(|| self.not_on_host())?;
        // SAFETY: the chain reaches only the source's memory, which lives as long as `self`, and its
        // owner allows writes.
        unsafe { DynViewMut::from_raw(bytes.start(), self.chain().clone()) }.or_raise()
    }

    /// A NumPy array on the same memory, if that is the host's and strides can describe this view.
    pub(super) fn as_strided<'py>(&self, py: Python<'py>) -> PyResult<Option<Array<'py>>> {
        let backing = self.any.backing();
        let Some((own, bytes)) = backing.and_then(|it| owner(it).zip(it.memory())) else {
            return Ok(None);
        };
        if let Some(lender) = own.lender(py)?
            && lender.bind(py).getattr(intern!(py, "can_move"))?.is_truthy()?
        {
            let message = "a NumPy array cannot share a tensor's storage, which may move";
            return Err(PyValueError::new_err(message));
        }
        let Some((offset, strides)) = self.chain().strides() else { return Ok(None) };
        self.check(py)?;
        let region = Region {
            writable: self.check_writable(py).is_ok() && self.chain().is_distinct(),
            origin: bytes.start().wrapping_offset(offset),
            shape: self.any.shape(),
            strides: Some(&strides),
        };
        // SAFETY: the region is this view's elements, which lie in the memory of the source's array.
        unsafe { ndarray::over(own.object().bind(py).clone(), self.descr(py), region) }.map(Some)
    }

    #[cold]
    fn not_on_host(&self) -> PyErr {
        let place = backing::place(self.any.first_backing());
        PyValueError::new_err(format!("this needs an array on the CPU, not {place}"))
    }
}
