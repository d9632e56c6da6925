//! Device memory from the pool, which is allocated and freed in a stream's order.

use super::Stream;
use super::driver::{OUT_OF_MEMORY, call};
use super::stream::Event;
use crate::layout::Resident;
use crate::{
    Chain, DynView, DynViewMut, Element, Error, Order, Result, View, buffer, with_threads,
};

/// The bytes of an upload's pieces: the host fills one while the device reads another.
const PIECE: usize = 4 << 20;

/// Memory that is freed after the work that its stream has been given.
pub(crate) struct Buffer {
    pub address: u64,
    pub len: usize,
    pub stream: Stream,
}

impl Buffer {
    /// Its contents are whatever the pool last held.
    pub fn new(len: usize, stream: &Stream) -> Result<Self> {
        let (device, mut address) = (stream.device, 0);
        if len > 0 {
            stream.refuse_capture()?;
            let (_current, allocate) = (device.enter()?, device.driver.cuMemAllocFromPoolAsync);
            // SAFETY: it writes one address.
            match unsafe { allocate(&mut address, len, device.pool, stream.as_raw()) } {
                OUT_OF_MEMORY => {
                    return Err(Error::DeviceOutOfMemory { device: device.ordinal, bytes: len });
                }
                status => device.driver.check("cuMemAllocFromPoolAsync", status)?,
            }
        }
        Ok(Self { address, len, stream: stream.clone() })
    }

    pub fn zeros(len: usize, stream: &Stream) -> Result<Self> {
        let (buffer, device) = (Self::new(len, stream)?, stream.device);
        if len > 0 {
            let _current = device.enter()?;
            // SAFETY: these are the buffer's bytes.
            unsafe {
                call!(device.driver, cuMemsetD8Async(buffer.address, 0, len, stream.as_raw()))
            }?;
        }
        Ok(buffer)
    }

    /// A view's elements in row-major order. It has been read when this returns.
    pub fn of_view(view: &DynView<'_>, stream: &Stream) -> Result<Self> {
        let (dtype, size) = (view.dtype(), view.size());
        let buffer =
            Self::new(crate::layout::checked_size(&[size], dtype.size())? * dtype.size(), stream)?;
        let Some(step) = PIECE.checked_div(dtype.size()) else { return Ok(buffer) };
        for start in (0..size).step_by(step.max(1)) {
            let piece = view.clone().flat(start..size.min(start + step.max(1)))?;
            let packed = Chain::new(dtype, piece.shape(), Order::C)?;
            let (at, len) =
                (buffer.address + (start * dtype.size()) as u64, piece.size() * dtype.size());
            let fill = |bytes: &mut [u8]| piece.copy_into(&mut DynViewMut::new(bytes, packed)?);
            // SAFETY: the piece lies in the buffer, which is new and of this stream.
            unsafe { stream.upload(at, len, fill) }?;
        }
        Ok(buffer)
    }

    /// It keeps to this thread, since a table is uploaded under a lock. A rayon worker that waits
    /// for others runs its pool's jobs meanwhile, and one of those may want the same table.
    pub fn of_slice<T: Element>(values: &[T], stream: &Stream) -> Result<Self> {
        with_threads(1, || Self::of_view(&View::from(values).into_dyn(), stream))
    }

    /// Waits for the stream, and returns `len` bytes from `start` on.
    pub fn download(&self, start: usize, len: usize) -> Result<Vec<u8>> {
        assert!(start + len <= self.len, "the bytes lie in the buffer");
        let (device, mut bytes) = (self.stream.device, buffer::reserve(len)?);
        bytes.resize(len, 0);
        if len > 0 {
            let (_current, from) = (device.enter()?, self.address + start as u64);
            let (to, stream) = (bytes.as_mut_ptr(), self.stream.as_raw());
            // SAFETY: both sides have `len` bytes, and the host's are kept until the copy is done.
            unsafe { call!(device.driver, cuMemcpyDtoHAsync_v2(to, from, len, stream)) }?;
            if let Err(error) = self.stream.synchronize() {
                // There is no telling when they are last written.
                std::mem::forget(bytes);
                return Err(error);
            }
        }
        Ok(bytes)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.len > 0
            && let Ok(_current) = self.stream.device.enter()
        {
            // SAFETY: this stream has waited for any other that used the memory.
            unsafe {
                (self.stream.device.driver.cuMemFreeAsync)(self.address, self.stream.as_raw())
            };
        }
    }
}

/// Memory that is no longer written, and that any stream of its device may read.
///
/// It outlives the stream that filled it, and sharing it makes no stream wait for another's reads.
pub(crate) struct SharedBuffer {
    buffer: Buffer,
    filled: Event,
}

impl SharedBuffer {
    pub fn new(mut buffer: Buffer) -> Result<Self> {
        let (filled, device) = (Event::after(&buffer.stream)?, buffer.stream.device);
        let janitor = Stream::borrowed(device, device.janitor);
        janitor.wait_until(&filled)?;
        buffer.stream = janitor;
        Ok(Self { buffer, filled })
    }

    pub fn device(&self) -> usize {
        self.buffer.stream.device()
    }

    /// Its address, for work that is given to `stream` before [`Self::release`] is called.
    pub fn acquire(&self, stream: &Stream) -> Result<u64> {
        stream.wait_until(&self.filled).map(|()| self.buffer.address)
    }

    /// Keeps every shared buffer that is alive now until the work that `stream` has is done.
    pub fn release(stream: &Stream) -> Result<()> {
        Stream::borrowed(stream.device, stream.device.janitor).wait_for(stream)
    }
}

impl Resident for SharedBuffer {
    fn fetch(&self) -> Result<Vec<u8>> {
        self.buffer.download(0, self.buffer.len)
    }
}
