//! Pinned host memory, through which a transfer runs while the host does other work.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Mutex;

use super::device::Device;
use super::driver::{OUT_OF_MEMORY, call};
use super::stream::Event;
use super::{Stream, lock};
use crate::{Error, Result};

/// The bytes of a transfer's pieces: the host works on one while another is on its way.
pub(crate) const PIECE: usize = 4 << 20;
/// Pinning takes far longer than a small upload, so no block is smaller than this.
const SMALLEST: usize = 64 << 10;
/// Beyond this many bytes in flight, an upload waits for the oldest.
const MOST_PINNED: usize = 32 << 20;

/// Blocks, oldest first, each with the end of the transfer that last used it.
#[derive(Default)]
pub(super) struct Staging(Mutex<VecDeque<(Block, Event)>>);

struct Block {
    device: &'static Device,
    start: *mut u8,
    len: usize,
}

// SAFETY: a block owns its memory.
unsafe impl Send for Block {}

impl Block {
    fn new(device: &'static Device, len: usize) -> Result<Self> {
        let mut start = std::ptr::null_mut();
        // SAFETY: on success there are `len` bytes at `start`.
        unsafe {
            match (device.driver.cuMemHostAlloc)(&mut start, len, 0) {
                OUT_OF_MEMORY => return Err(Error::OutOfMemory { bytes: len }),
                status => device.driver.check("cuMemHostAlloc", status)?,
            }
            start.write_bytes(0, len);
        }
        Ok(Self { device, start, len })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the context is current wherever a block is dropped, and no transfer is using it.
        unsafe { (self.device.driver.cuMemFreeHost)(self.start) };
    }
}

impl Staging {
    fn take(&self, device: &'static Device, len: usize) -> Result<Block> {
        let mut blocks = lock(&self.0);
        if let Some(at) = blocks.iter().position(|(block, _)| block.len >= len)
            && blocks[at].1.has_passed()?
        {
            return Ok(blocks.remove(at).expect("it was just found").0);
        }
        let len = len.max(SMALLEST).next_power_of_two();
        while blocks.iter().map(|(block, _)| block.len).sum::<usize>() + len > MOST_PINNED
            && let Some((_, read)) = blocks.front()
        {
            read.synchronize()?;
            if let Some((block, _)) = blocks.pop_front().filter(|(block, _)| block.len >= len) {
                return Ok(block);
            }
        }
        Block::new(device, len)
    }
}

impl Stream {
    /// Uploads the `len` bytes that `fill` writes.
    ///
    /// # Safety
    ///
    /// As many bytes at `address` must be device memory that this stream may write.
    pub(crate) unsafe fn upload(
        &self,
        address: u64,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let device = self.device;
        let _current = device.enter()?;
        let block = device.staging.take(device, len)?;
        // SAFETY: the block has `len` initialised bytes that nothing else is using.
        unsafe {
            fill(std::slice::from_raw_parts_mut(block.start, len))?;
            call!(device.driver, cuMemcpyHtoDAsync_v2(address, block.start, len, self.as_raw()))?;
        }
        let sent = self.after_transfer(block)?;
        lock(&device.staging.0).push_back(sent);
        Ok(())
    }

    /// Starts to download `len` bytes.
    ///
    /// # Safety
    ///
    /// As many bytes at `address` must be device memory that this stream may read.
    pub(crate) unsafe fn download(&self, address: u64, len: usize) -> Result<Download> {
        let device = self.device;
        let _current = device.enter()?;
        let block = device.staging.take(device, len)?;
        // SAFETY: the block has `len` bytes that nothing else is using.
        unsafe {
            call!(device.driver, cuMemcpyDtoHAsync_v2(block.start, address, len, self.as_raw()))
        }?;
        Ok(Download { sent: Some(self.after_transfer(block)?), len })
    }

    fn after_transfer(&self, block: Block) -> Result<(Block, Event)> {
        // If there is no telling when the transfer ends, the block can never be freed.
        let block = ManuallyDrop::new(block);
        Event::after(self).map(|end| (ManuallyDrop::into_inner(block), end))
    }
}

/// Bytes on their way to the host.
pub(crate) struct Download {
    /// It is there until the drop.
    sent: Option<(Block, Event)>,
    len: usize,
}

impl Download {
    /// Waits for them.
    pub fn bytes(&self) -> Result<&[u8]> {
        let (block, end) = self.sent.as_ref().expect("it has not been dropped");
        // SAFETY: the block has so many bytes, which nothing writes once the transfer has ended.
        end.synchronize().map(|()| unsafe { std::slice::from_raw_parts(block.start, self.len) })
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some((block, end)) = self.sent.take() {
            lock(&block.device.staging.0).push_back((block, end));
        }
    }
}
