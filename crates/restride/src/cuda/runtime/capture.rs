//! Streams that are being captured in a CUDA graph.
//!
//! Captured work runs later, and any number of times. So only kernels and fills of scratch go into the
//! graph. What they read is allocated and uploaded at once, on a stream of the device's own, and the
//! graph then owns it.

use std::any::Any;
use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

use super::device::Device;
use super::driver::{Handle, call};
use super::{Stream, lock};
use crate::{Error, Result};

const USER_OBJECT_NO_DESTRUCTOR_SYNC: c_uint = 1;
const USER_OBJECT_MOVE: c_uint = 1;

type Kept = Box<dyn Any + Send>;

/// What destroyed graphs have owned. A destructor may not call CUDA, so it is freed later.
static ORPHANS: Mutex<Vec<Kept>> = Mutex::new(Vec::new());

/// A graph that is being captured.
pub(crate) struct Graph {
    device: &'static Device,
    /// It is null once the capture has failed.
    handle: Handle,
}

impl Graph {
    /// Keeps something until the graph, all that is made from it and their launches are gone. If the
    /// driver refuses, it is kept for good.
    pub fn keep(&self, kept: impl Any + Send) {
        unsafe extern "C" fn orphan(kept: *mut c_void) {
            // SAFETY: this is the box from below, and the driver calls once.
            lock(&ORPHANS).push(*unsafe { Box::from_raw(kept.cast::<Kept>()) });
        }

        let (driver, mut object) = (self.device.driver, 0);
        let kept = Box::into_raw(Box::new(Box::new(kept) as Kept)).cast();
        let Ok(_current) = self.device.enter() else { return };
        // SAFETY: the graph is alive while it is being captured, and takes over the one reference.
        unsafe {
            let flags = USER_OBJECT_NO_DESTRUCTOR_SYNC;
            if self.handle != 0
                && (driver.cuUserObjectCreate)(&mut object, kept, orphan, 1, flags) == 0
            {
                (driver.cuGraphRetainUserObject)(self.handle, object, 1, USER_OBJECT_MOVE);
            }
        }
    }
}

pub(super) fn free_orphans() {
    // They are dropped outside the lock.
    let orphans = std::mem::take(&mut *lock(&ORPHANS));
    drop(orphans);
}

impl Stream {
    /// The graph that this stream's work goes into, if it is being captured.
    pub(crate) fn graph(&self) -> Result<Option<Graph>> {
        let (device, mut status, mut handle) = (self.device, 0, 0);
        // The legacy stream is never captured, and to ask is an error while another one is.
        if self.as_raw() <= 1 {
            return Ok(None);
        }
        let _current = device.enter()?;
        // SAFETY: the stream is alive. The call writes two values, and skips the null pointers.
        unsafe {
            call!(
                device.driver,
                cuStreamGetCaptureInfo_v2(
                    self.as_raw(),
                    &mut status,
                    null_mut(),
                    &mut handle,
                    null_mut(),
                    null_mut()
                )
            )
        }?;
        Ok((status != 0).then_some(Graph { device, handle }))
    }

    /// A stream of the same device whose work runs now: this one, unless it is being captured.
    pub(crate) fn eager(&self) -> Result<Self> {
        Ok(self
            .graph()?
            .map_or_else(|| self.clone(), |_| Self::borrowed(self.device, self.device.aside)))
    }

    /// Refuses `what` before the driver does, which would spoil the whole capture.
    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        match self.graph()? {
            Some(_) => Err(Error::invalid(
                "call",
                format_args!("{what} cannot be captured in a CUDA graph"),
            )),
            None => Ok(()),
        }
    }
}
