//! A CUDA device's memory, lent through DLPack.
//!
//! A view is live, so the order of streams cannot be settled when it is made. Each job asks the
//! lender for its stream anew. The library then runs on the destination's, and has it and the
//! source's wait for each other.

use std::fmt::{self, Display};

use pyo3::intern;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use restride::Chain;
use restride::cuda::{DeviceView, DeviceViewMut, Stream};

use crate::callbacks::ask;
use crate::dlpack::{Lent, Managed};
use crate::error::{OrRaise, read_only};
use crate::step::Commas;

pub struct OnDevice {
    pub ordinal: usize,
    /// The address of the chain's byte 0.
    pub origin: u64,
    /// A `restride._cuda.DeviceLender`.
    pub lender: Py<PyAny>,
    writable: bool,
    description: String,
    /// Keeps the memory alive.
    _tensor: Managed,
}

impl OnDevice {
    pub fn new(ordinal: usize, lent: Lent<'_>, lender: Py<PyAny>) -> Self {
        let description = format!("{}[{}](cuda:{ordinal})", lent.descr, Commas(&lent.shape));
        let (origin, writable) = (lent.origin.addr() as u64, lent.writable);
        Self { ordinal, origin, lender, writable, description, _tensor: lent.tensor }
    }

    pub fn check_writable(&self) -> PyResult<()> {
        if self.writable { Ok(()) } else { Err(read_only()) }
    }

    /// Readies the memory for one job.
    pub fn claim(&self, py: Python<'_>) -> PyResult<Claim<'_>> {
        let lender = self.lender.bind(py);
        let handle = ask(&self.lender, intern!(py, "claim"), ())?.extract()?;
        let is_callers = lender.getattr(intern!(py, "has_current_stream"))?.is_truthy()?;
        // SAFETY: the lender answers with a default stream, or with its library's current one on
        // this device, which lives for as long as it is current.
        let stream = unsafe { Stream::from_raw(self.ordinal, handle) }.or_raise()?;
        Ok(Claim { memory: self, stream, is_callers })
    }
}

impl Display for OnDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// The memory, and a stream on which it is ready.
pub struct Claim<'a> {
    memory: &'a OnDevice,
    pub stream: Stream,
    /// Whether the lender's later work goes on this stream too.
    is_callers: bool,
}

impl Claim<'_> {
    /// # Safety
    ///
    /// The chain must be the tensor's own layout, and then only steps.
    pub unsafe fn read(&self, chain: Chain) -> DeviceView<'_> {
        // SAFETY: the chain reaches only the tensor. It is not freed ahead of the job, which is on
        // its library's stream, or else is waited for by `run`.
        unsafe { DeviceView::from_raw(self.memory.origin, chain, &self.stream) }
    }

    /// # Safety
    ///
    /// As for [`Self::read`].
    pub unsafe fn write(&self, chain: Chain) -> PyResult<DeviceViewMut<'_>> {
        self.memory.check_writable()?;
        // SAFETY: as in `read`, and the tensor's owner allows writes.
        unsafe { DeviceViewMut::from_raw(self.memory.origin, chain, &self.stream) }.or_raise()
    }

    /// Runs a job on claimed memory, without the GIL, since it may compile a kernel or wait.
    ///
    /// DLPack has no way to tell a lender to wait for us. So where its stream is unknown, this
    /// returns only once the job is done.
    pub fn run<T: Ungil + Send>(
        py: Python<'_>,
        claims: &[&Self],
        job: impl Ungil + Send + FnOnce() -> restride::Result<T>,
    ) -> PyResult<T> {
        let run = || {
            let outcome = job();
            let mut unknown = claims.iter().filter(|claim| !claim.is_callers);
            let waited = unknown.try_for_each(|claim| claim.stream.synchronize());
            outcome.and_then(|value| waited.map(|()| value))
        };
        py.detach(run).or_raise()
    }
}
