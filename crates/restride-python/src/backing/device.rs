//! A CUDA device's memory, lent through DLPack.
//!
//! A view is live, so the order of streams cannot be settled when it is made. Each job asks the
//! lender for its stream anew. The library then runs on the destination's, and has it and the
//! source's wait for each other.

use std::any::Any;
use std::collections::HashMap;

use pyo3::marker::Ungil;
use pyo3::prelude::*;
use restride::cuda::{DeviceArray, DeviceView, DeviceViewMut, Stream};
use restride::{AnyView, Backing, Chain, DType, DynViewMut};

use super::{Owner, downcast};
use crate::callbacks::{ask, call};
use crate::dlpack::{Lent, Managed};
use crate::error::{OrRaise, Raised, read_only};
use crate::lazy::intern;

pub struct OnDevice {
    pub ordinal: usize,
    /// The address of the first byte that the tensor reaches.
    start: u64,
    /// A `restride._cuda.DeviceLender`.
    lender: Py<PyAny>,
    writable: bool,
    description: String,
    /// Keeps the memory alive.
    _tensor: Option<Managed>,
}

impl OnDevice {
    /// `below` is how far the tensor reaches below its first element.
    pub fn new(ordinal: usize, lent: Lent<'_>, below: usize, lender: Py<PyAny>) -> Self {
        let description = format!("{}{:?}(cuda:{ordinal})", lent.descr, lent.shape);
        let (start, writable) = (lent.origin.addr().wrapping_sub(below) as u64, lent.writable);
        Self { ordinal, start, lender, writable, description, _tensor: lent.tensor }
    }
}

/// The number of the GPU whose memory an address is in.
#[pyfunction]
pub fn device_of(address: u64) -> PyResult<usize> {
    restride::cuda::device_of(address).or_raise()
}

/// Has PyTorch and CuPy give back the memory that they hold and do not use.
pub fn release_caches(ordinal: usize) {
    // After a failure here, the allocation fails again and says so.
    Python::try_attach(|py| call!(py, "restride._cuda", "release_caches", ordinal).is_ok());
}

impl Backing for OnDevice {
    /// It uses a stream of its own, so [`Claims::settle`] must have come first.
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> restride::Result<()> {
        // SAFETY: a chain over this source selects from its tensor, which outlives the wait.
        unsafe { DeviceView::from_raw(self.start, chain.clone(), &Stream::new(self.ordinal)?) }
            .copy_to_host(to)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn address(&self) -> Option<usize> {
        Some(self.start as usize)
    }
}

impl Owner for OnDevice {
    /// The lender checks as it is claimed.
    fn check(&self, _: Python<'_>) -> PyResult<()> {
        Ok(())
    }

    fn check_writable(&self, _: Python<'_>, _: DType) -> PyResult<()> {
        if self.writable { Ok(()) } else { Err(read_only()) }
    }

    fn note_write(&self, py: Python<'_>) -> PyResult<()> {
        ask(&self.lender, intern!(py, "note_write"), ()).map(drop)
    }

    fn lender<'a>(&'a self, _: Python<'_>) -> PyResult<Option<&'a Py<PyAny>>> {
        Ok(Some(&self.lender))
    }

    fn object(&self) -> &Py<PyAny> {
        &self.lender
    }

    fn describe(&self, _: Python<'_>) -> PyResult<String> {
        Ok(self.description.clone())
    }
}

/// The memory that one job uses, each with a stream on which it is ready.
#[derive(Default)]
pub struct Claims(HashMap<usize, Claim>);

struct Claim {
    start: u64,
    stream: Stream,
    /// Whether the lender's later work goes on this stream too.
    is_callers: bool,
}

fn key(backing: &dyn Backing) -> usize {
    std::ptr::from_ref(backing).addr()
}

impl Claims {
    /// Readies the device memory that a view reaches.
    pub fn add(&mut self, py: Python<'_>, view: &AnyView<'_>) -> PyResult<()> {
        self.add_one(py, view.first_backing())?;
        Ok(view.for_each_backing(|backing| self.add_one(py, backing).map_err(Raised))?)
    }

    fn add_one(&mut self, py: Python<'_>, backing: &dyn Backing) -> PyResult<()> {
        let device = downcast::<OnDevice>(backing).filter(|_| !self.0.contains_key(&key(backing)));
        let Some(OnDevice { ordinal, start, lender, .. }) = device else { return Ok(()) };
        let handle = ask(lender, intern!(py, "claim"), ())?.extract()?;
        let is_callers = lender.bind(py).getattr(intern!(py, "has_current_stream"))?.is_truthy()?;
        // SAFETY: the lender answers with a default stream, or with its library's current one on
        // this device, which lives for as long as it is current.
        let stream = unsafe { Stream::from_raw(*ordinal, handle) }.or_raise()?;
        self.0.insert(key(backing), Claim { start: *start, stream, is_callers });
        Ok(())
    }

    /// Waits until the device memory that a view reaches holds all that has been written so far.
    pub fn settle(py: Python<'_>, view: &AnyView<'_>) -> PyResult<()> {
        let mut claims = Self::default();
        claims.add(py, view)?;
        py.detach(|| claims.0.values().try_for_each(|claim| claim.stream.synchronize())).or_raise()
    }

    /// The stream of a view's first source.
    pub fn stream(&self, view: &AnyView<'_>) -> &Stream {
        &self.0[&key(view.first_backing())].stream
    }

    /// # Safety
    ///
    /// The chain must select from the layout of the source's tensor.
    unsafe fn read(&self, backing: &dyn Backing, chain: Chain) -> DeviceView<'_> {
        let Claim { start, stream, .. } = &self.0[&key(backing)];
        // SAFETY: the chain reaches only the tensor. It is not freed ahead of the job, which is on
        // its library's stream, or else is waited for by `run`.
        unsafe { DeviceView::from_raw(*start, chain, stream) }
    }

    /// # Safety
    ///
    /// As for [`Self::read`], and the tensor's owner must allow writes.
    pub unsafe fn write(
        &self,
        backing: &dyn Backing,
        chain: Chain,
    ) -> restride::Result<DeviceViewMut<'_>> {
        let Claim { start, stream, .. } = &self.0[&key(backing)];
        // SAFETY: as in `read`.
        unsafe { DeviceViewMut::from_raw(*start, chain, stream) }
    }

    /// Copies a view that has been claimed to a destination of its shape and type.
    pub fn copy(&self, view: &AnyView<'_>, to: &mut DeviceViewMut<'_>) -> restride::Result<()> {
        // SAFETY: the chains of a view, and of its pieces, select from its tensors' layouts.
        view.copy_to_device_by(to, &|backing, chain| Ok(unsafe { self.read(backing, chain) }))
    }

    /// Runs a job on the elements of a view that has been claimed. Those of a join are copied first.
    pub fn with<T>(
        &self,
        view: &AnyView<'_>,
        job: impl FnOnce(DeviceView<'_>) -> restride::Result<T>,
    ) -> restride::Result<T> {
        if let Some(backing) = view.backing() {
            // SAFETY: a view's chain selects from its tensor's layout.
            return job(unsafe { self.read(backing, view.chain().clone()) });
        }
        let mut whole = DeviceArray::zeros(view.dtype(), view.shape(), self.stream(view))?;
        self.copy(view, &mut whole.view_mut())?;
        job(whole.view())
    }

    /// Runs a job on the claimed memory, without the GIL, since it may compile a kernel or wait.
    ///
    /// DLPack has no way to tell a lender to wait for us. So where its stream is unknown, this
    /// returns only once the job is done.
    pub fn run<T: Ungil + Send>(
        &self,
        py: Python<'_>,
        job: impl Ungil + Send + FnOnce() -> restride::Result<T>,
    ) -> PyResult<T> {
        let run = || {
            let outcome = job();
            let mut unknown = self.0.values().filter(|claim| !claim.is_callers);
            let waited = unknown.try_for_each(|claim| claim.stream.synchronize());
            outcome.and_then(|value| waited.map(|()| value))
        };
        py.detach(run).or_raise()
    }
}
