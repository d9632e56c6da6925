//! An array that owns its device memory.

use std::fmt;
use std::marker::PhantomData;

use super::plan::Bound;
use super::runtime::Buffer;
use super::{DeviceView, DeviceViewMut, Stream};
use crate::view::forward::accessors;
use crate::{Chain, DType, Order, Result};

/// A row-major array in a GPU's memory.
///
/// The memory comes from a pool, and goes back to it once the work that the array's stream has been
/// given is done. Neither makes the host wait.
pub struct DeviceArray {
    pub(super) buffer: Buffer,
    pub(super) chain: Chain,
}

impl DeviceArray {
    /// An array whose bytes are all zero.
    pub fn zeros(dtype: DType, shape: impl AsRef<[usize]>, stream: &Stream) -> Result<Self> {
        let chain = Chain::new(dtype, shape, Order::C)?;
        Ok(Self { buffer: Buffer::zeros(chain.byte_range().len(), stream)?, chain })
    }

    /// The device address of the first element, or zero if there is none. Other code must use the
    /// memory on [`stream`](Self::stream), or make that stream wait for it.
    pub fn address(&self) -> u64 {
        self.buffer.address
    }

    /// The stream that it was made on, which its views work on too.
    pub fn stream(&self) -> &Stream {
        &self.buffer.stream
    }

    /// Its layout.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    accessors!();

    /// A view of all its elements.
    pub fn view(&self) -> DeviceView<'_> {
        let memory = self.address()..self.address() + self.buffer.len as u64;
        let bound = Bound { chain: self.chain.clone(), memory };
        DeviceView { bound, stream: self.stream().clone(), borrow: PhantomData }
    }

    /// A writable view of all its elements.
    pub fn view_mut(&mut self) -> DeviceViewMut<'_> {
        DeviceViewMut(self.view())
    }
}

impl fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().describe("DeviceArray", f)
    }
}
