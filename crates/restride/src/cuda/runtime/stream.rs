//! Streams, and the events that order them.

use std::ffi::c_uint;
use std::fmt;
use std::sync::Arc;

use super::device::{Device, STREAM_NON_BLOCKING};
use super::driver::{Handle, NOT_READY, call};
use crate::Result;

const EVENT_DISABLE_TIMING: c_uint = 2;

/// A queue of work on one GPU. Clones are the same queue.
///
/// Work on it runs in order, and calls that add to it return before the work is done.
#[derive(Clone)]
pub struct Stream {
    pub(super) device: &'static Device,
    handle: Handle,
    _owner: Option<Arc<Owner>>,
}

/// Destroys a stream that [`Stream::new`] made. The driver first lets its work finish.
struct Owner(Stream);

impl Drop for Owner {
    fn drop(&mut self) {
        if let Ok(_current) = self.0.device.enter() {
            // SAFETY: the last clone is gone.
            unsafe { (self.0.device.driver.cuStreamDestroy_v2)(self.0.handle) };
        }
    }
}

impl Stream {
    /// A new stream on the GPU of this number. It does not wait for CUDA's default stream.
    ///
    /// Without a driver, or without that device, the error says which is missing.
    pub fn new(device: usize) -> Result<Self> {
        let (device, mut handle) = (Device::get(device)?, 0);
        let _current = device.enter()?;
        // SAFETY: it writes one handle.
        unsafe { call!(device.driver, cuStreamCreate(&mut handle, STREAM_NON_BLOCKING)) }?;
        let stream = Self::borrowed(device, handle);
        Ok(Self { _owner: Some(Arc::new(Owner(stream.clone()))), ..stream })
    }

    /// The caller's `CUstream` or `cudaStream_t`. As in CUDA, 0 and 1 are the legacy default
    /// stream, and 2 is the calling thread's.
    ///
    /// # Safety
    ///
    /// The stream must belong to the device's primary context, which the CUDA runtime uses, and
    /// outlive this value, its clones, and every array and view on it. If it is a thread's default
    /// stream, they must all stay on that thread.
    pub unsafe fn from_raw(device: usize, handle: usize) -> Result<Self> {
        Ok(Self::borrowed(Device::get(device)?, handle))
    }

    pub(super) fn borrowed(device: &'static Device, handle: Handle) -> Self {
        Self { device, handle, _owner: None }
    }

    /// The number of its GPU.
    pub fn device(&self) -> usize {
        self.device.ordinal
    }

    /// Its `CUstream`.
    pub fn as_raw(&self) -> usize {
        self.handle
    }

    /// Makes later work on this stream wait for what `other` has been given so far. The host does
    /// not wait.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if (self.device(), self.handle) == (other.device(), other.handle) {
            return Ok(());
        }
        if other.graph()?.is_none() {
            self.refuse_capture("work on an array whose own stream is not part of the capture")?;
        }
        self.wait_until(&Event::after(other)?)
    }

    /// Waits until all its work is done.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_capture("a wait for the GPU")?;
        let _current = self.device.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(self.device.driver, cuStreamSynchronize(self.handle)) }
    }

    pub(super) fn wait_until(&self, event: &Event) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: both are alive. The wait outlasts the event if it has to.
        unsafe { call!(self.device.driver, cuStreamWaitEvent(self.handle, event.handle, 0)) }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:#x} on device {})", self.handle, self.device())
    }
}

/// A point in a stream's work.
pub(super) struct Event {
    device: &'static Device,
    handle: Handle,
}

impl Event {
    pub fn after(stream: &Stream) -> Result<Self> {
        let (device, mut handle) = (stream.device, 0);
        let _current = device.enter()?;
        // SAFETY: the event is new, and of the stream's context.
        unsafe {
            call!(device.driver, cuEventCreate(&mut handle, EVENT_DISABLE_TIMING))?;
            let event = Self { device, handle };
            call!(device.driver, cuEventRecord(handle, stream.handle)).map(|()| event)
        }
    }

    pub fn has_passed(&self) -> Result<bool> {
        let _current = self.device.enter()?;
        // SAFETY: the event is alive.
        match unsafe { (self.device.driver.cuEventQuery)(self.handle) } {
            NOT_READY => Ok(false),
            status => self.device.driver.check("cuEventQuery", status).map(|()| true),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the event is alive.
        unsafe { call!(self.device.driver, cuEventSynchronize(self.handle)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            // SAFETY: it is not used again.
            unsafe { (self.device.driver.cuEventDestroy_v2)(self.handle) };
        }
    }
}
