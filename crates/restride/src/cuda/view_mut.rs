//! A writable view of device memory.

use std::fmt;

use super::plan::Effect;
use super::{DeviceView, Stream, transfer};
use crate::internal::check_writable;
use crate::view::forward::accessors;
use crate::view::steps::prelude::*;
use crate::{Chain, DType};

/// A [`DeviceView`] that may write its elements.
///
/// Its indices may repeat a position, with the same result as in a
/// [`DynViewMut`](crate::DynViewMut): the last [`assign`](Self::assign) wins, and
/// [`add`](Self::add) accumulates in row-major order. If an index was made on the device, a write
/// may wait for the stream, to learn whether it repeats.
pub struct DeviceViewMut<'a>(pub(super) DeviceView<'a>);

impl DeviceViewMut<'_> {
    /// Like [`DeviceView::from_raw`]. It is an error if the chain has element work, or strides that
    /// overlap, as a broadcast's do.
    ///
    /// # Safety
    ///
    /// As for [`DeviceView::from_raw`]. The elements must also be writable, and nothing may read
    /// them out of the stream's order.
    pub unsafe fn from_raw(origin: u64, chain: Chain, stream: &Stream) -> Result<Self> {
        check_writable(&chain)?;
        // SAFETY: as the caller promises.
        Ok(Self(unsafe { DeviceView::from_raw(origin, chain, stream) }))
    }

    /// The steps so far, without the memory.
    pub fn chain(&self) -> &Chain {
        self.0.chain()
    }

    /// The stream in whose order its memory is valid, and on which its writes run.
    pub fn stream(&self) -> &Stream {
        self.0.stream()
    }

    accessors!();

    /// A read-only view of the same elements.
    pub fn view(&self) -> DeviceView<'_> {
        self.0.clone()
    }

    /// A shorter borrow of the same elements, for steps that should leave this view as it is.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_> {
        DeviceViewMut(self.view())
    }

    /// Writes a source, broadcast to this shape and cast to this type.
    pub fn assign(&mut self, source: &DeviceView<'_>) -> Result<()> {
        self.write(source, Effect::Copy, self.dtype())
    }

    /// Adds a source, broadcast to this shape and cast to this type. Integers wrap, and bools or.
    pub fn add(&mut self, source: &DeviceView<'_>) -> Result<()> {
        match self.dtype() {
            dtype if !dtype.takes_results() => {
                Err(Error::UnsupportedType { operation: "add", dtype })
            }
            dtype => self.write(source, Effect::Add, dtype.native()),
        }
    }

    fn write(&mut self, source: &DeviceView<'_>, effect: Effect<'_>, dtype: DType) -> Result<()> {
        // SAFETY: this view is writable.
        unsafe {
            transfer::write(source, &self.0, effect, |chain| chain.fitted(dtype, self.shape()))
        }
    }

    selecting_steps!();

    fn edit(self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        self.0.edit(change).map(Self)
    }
}

impl fmt::Debug for DeviceViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe("DeviceViewMut", f)
    }
}
