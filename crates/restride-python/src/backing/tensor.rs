//! Ordinary PyTorch tensors on the CPU, read through DLPack's C interface.
//!
//! That runs no Python code, and so takes a tenth of the time of a `restride._sources.Lender`. This
//! file never refuses a tensor. It leaves any that is unusual to the lender, which has the rules.

use std::any::Any;
use std::ops::Range;
use std::sync::OnceLock;

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use restride::internal::HostBytes;
use restride::internal::get_or_try_make;
use restride::{Backing, Chain, DType};

use super::Owner;
use crate::args::Dims;
use crate::callbacks::call;
use crate::dlpack::{DataType, Exchange};
use crate::dtype;
use crate::lazy::intern;
use crate::ndarray::Descr;

/// What is needed of PyTorch, from `restride._tensors.shortcut`.
struct Torch {
    kind: Py<PyType>,
    exchange: Exchange,
    /// Functions that give a true value while tensors may be traced.
    traced_if: Vec<Py<PyAny>>,
    forward_ad: Py<PyAny>,
    lender: Py<PyAny>,
}

/// It is set at the first tensor, and is `None` for a PyTorch without the interface.
static TORCH: OnceLock<Option<Torch>> = OnceLock::new();

impl Torch {
    fn load(py: Python<'_>) -> PyResult<Option<Self>> {
        let found: Option<(_, Bound<'_, PyAny>, _, _)> =
            call!(py, "restride._tensors", "shortcut")?.extract()?;
        let Some((kind, capsule, traced_if, forward_ad)) = found else { return Ok(None) };
        let lender = call!(py, "restride._sources", "TensorMaker", py.None())?.unbind();
        Ok(Exchange::new(&capsule).map(|exchange| Self {
            kind,
            exchange,
            traced_if,
            forward_ad,
            lender,
        }))
    }

    /// Whether no trace and no forward-mode pass can be under way.
    fn is_calm(&self, py: Python<'_>) -> PyResult<bool> {
        for question in &self.traced_if {
            if question.bind(py).call0()?.is_truthy()? {
                return Ok(false);
            }
        }
        Ok(self.forward_ad.bind(py).getattr(intern!(py, "_current_level"))?.extract::<isize>()? < 0)
    }
}

pub struct OfTensor {
    /// The caller's tensor, which may come to require grad later.
    tensor: Py<PyAny>,
    /// Keeps the memory alive, whatever is done to the tensor.
    storage: Py<PyAny>,
    /// The storage's addresses when the view was made.
    place: Range<usize>,
    bytes: HostBytes<'static>,
}

/// Takes in tensors, one after the other, while no Python code of the caller's runs.
pub struct Tensors<'py> {
    torch: &'static Torch,
    last: Option<Last<'py>>,
    /// Whether any has required grad.
    pub has_grad: bool,
}

/// What the next tensor is likely to share with the one before.
struct Last<'py> {
    code: DataType,
    shape: Dims<i64>,
    strides: Dims<i64>,
    descr: Descr<'py>,
    element: DType,
    /// How far below its first element the tensor reaches, and its bytes.
    below: usize,
    bytes: HostBytes<'static>,
    len: usize,
    storage: Bound<'py, PyAny>,
    place: Range<usize>,
}

fn requires_grad(tensor: &Bound<'_, PyAny>) -> PyResult<bool> {
    tensor.getattr(intern!(tensor.py(), "requires_grad"))?.is_truthy()
}

fn place(storage: &Bound<'_, PyAny>) -> PyResult<Range<usize>> {
    let number = |name: &Bound<'_, PyString>| storage.call_method0(name)?.extract::<usize>();
    let start = number(intern!(storage.py(), "data_ptr"))?;
    Ok(start..start + number(intern!(storage.py(), "nbytes"))?)
}

impl<'py> Tensors<'py> {
    /// Whether an object is known to be a plain tensor.
    pub fn is_one(object: &Bound<'_, PyAny>) -> bool {
        TORCH.get().and_then(Option::as_ref).is_some_and(|it| object.get_type().is(&it.kind))
    }

    /// There is none unless the object is a plain tensor, and nothing is being traced.
    pub fn like(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let py = object.py();
        if TORCH.get().is_none() && object.get_type().fully_qualified_name()? != "torch.Tensor" {
            return Ok(None);
        }
        let Some(torch) = get_or_try_make(&TORCH, || Torch::load(py))? else { return Ok(None) };
        let serves = object.get_type().is(&torch.kind) && torch.is_calm(py)?;
        Ok(serves.then_some(Self { torch, last: None, has_grad: false }))
    }

    /// The memory of an ordinary tensor, and its chain unless that is the last tensor's.
    pub fn take(
        &mut self,
        tensor: &Bound<'py, PyAny>,
    ) -> PyResult<Option<(OfTensor, Option<Chain>)>> {
        let py = tensor.py();
        let says = |name: &Bound<'py, PyString>| tensor.call_method0(name)?.is_truthy();
        let before = self.last.take();
        if !tensor.get_type().is(&self.torch.kind) || says(intern!(py, "is_neg"))? {
            return Ok(None);
        }
        self.has_grad |= requires_grad(tensor)?;
        let Some(seen) = self.torch.exchange.look_at(tensor) else { return Ok(None) };
        let is_alike = |last: &Last<'_>| {
            last.code == seen.dtype
                && last.shape.iter().eq(seen.shape)
                && last.strides.iter().eq(seen.strides)
        };
        let (mut last, chain) = match before {
            Some(last) if is_alike(&last) => (last, None),
            before => {
                let (descr, element) = match &before {
                    Some(last) if last.code == seen.dtype => (last.descr.clone(), last.element),
                    _ => crate::dlpack::descr(py, seen.dtype)
                        .and_then(|it| Ok((it.clone(), dtype::element(&it)?)))?,
                };
                let Some(mut chain) = seen.chain(element) else { return Ok(None) };
                // SAFETY: the memory is found below to lie in a storage that is held, and `check`
                // finds out if that has let go of it.
                let bytes = unsafe { HostBytes::around(seen.origin, &mut chain) };
                let (storage, place) =
                    before.map_or((tensor.clone(), 0..0), |it| (it.storage, it.place));
                let (below, len) =
                    (seen.origin.addr() - bytes.start().addr(), chain.byte_range().len());
                let (code, shape, strides) = (seen.dtype, seen.shape.into(), seen.strides.into());
                let last = Last {
                    code,
                    shape,
                    strides,
                    descr,
                    element,
                    below,
                    bytes,
                    len,
                    storage,
                    place,
                };
                (last, Some(chain))
            }
        };
        let start = seen.origin.wrapping_sub(last.below);
        let lies_in = |place: &Range<usize>| {
            place.start > 0
                && place.start <= start.addr()
                && start.addr().saturating_add(last.len) <= place.end
        };
        // The rows of one tensor share its storage.
        if !lies_in(&last.place) {
            let Ok(storage) = tensor.call_method0(intern!(py, "untyped_storage")) else {
                return Ok(None);
            };
            (last.place, last.storage) = (place(&storage).unwrap_or(0..0), storage);
        }
        if !lies_in(&last.place) || (last.element.is_complex() && says(intern!(py, "is_conj"))?) {
            return Ok(None);
        }
        let own = OfTensor {
            tensor: tensor.clone().unbind(),
            storage: last.storage.clone().unbind(),
            place: last.place.clone(),
            // SAFETY: as above, for a tensor that reaches as far on each side of its origin.
            bytes: unsafe { last.bytes.at(start) },
        };
        self.last = Some(last);
        Ok(Some((own, chain)))
    }

    /// The dtype of the tensor that has just been taken.
    pub fn descr(&self) -> &Descr<'py> {
        &self.last.as_ref().expect("a tensor has been taken").descr
    }

    /// Makes the next tensor come with its chain.
    pub fn forget(&mut self) {
        self.last = None;
    }
}

impl OfTensor {
    fn torch() -> &'static Torch {
        TORCH.get().and_then(Option::as_ref).expect("it has taken in this tensor")
    }

    /// Whether every tensor may be used, as far as that does not depend on the tensor.
    pub fn is_calm(py: Python<'_>) -> PyResult<bool> {
        Self::torch().is_calm(py)
    }

    /// [`Owner::check`], for a caller who has asked [`Self::is_calm`].
    pub fn check_given(&self, py: Python<'_>, is_calm: bool) -> PyResult<()> {
        if !is_calm || requires_grad(self.tensor.bind(py))? {
            call!(py, "restride._tensors", "check_state", &self.tensor)?;
        }
        if place(self.storage.bind(py))? != self.place {
            let message = "the tensor's storage was resized or moved after the view was made";
            return Err(PyBufferError::new_err(message));
        }
        Ok(())
    }
}

impl Backing for OfTensor {
    #[inline]
    fn memory(&self) -> Option<HostBytes<'_>> {
        Some(self.bytes)
    }

    #[inline]
    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Owner for OfTensor {
    fn check(&self, py: Python<'_>) -> PyResult<()> {
        self.check_given(py, Self::is_calm(py)?)
    }

    fn check_writable(&self, _: Python<'_>, _: DType) -> PyResult<()> {
        Ok(())
    }

    fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        call!(py, "restride._tensors", "note_write", &self.tensor).map(drop)
    }

    fn lender<'a>(&'a self, _: Python<'_>) -> PyResult<Option<&'a Py<PyAny>>> {
        Ok(Some(&Self::torch().lender))
    }

    fn mapping_owner<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let is_private =
            call!(py, "restride._tensors", "is_private", &self.storage)?.is_truthy()?;
        Ok((!is_private).then(|| self.storage.bind(py).clone()))
    }

    fn object(&self) -> &Py<PyAny> {
        &self.tensor
    }

    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        call!(py, "restride._tensors", "describe", &self.tensor)?.extract()
    }
}
