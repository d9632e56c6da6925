//! Device memory from the pool, which is allocated and freed in a stream's order.

use std::ffi::c_int;
use std::sync::OnceLock;

use super::capture::free_orphans;
use super::driver::{Driver, OUT_OF_MEMORY, call};
use super::stream::Event;
use super::{PIECE, Stream};
use crate::layout::Resident;
use crate::{Element, Error, Result, buffer};

const POINTER_DEVICE_ORDINAL: c_int = 9;

static ON_OUT_OF_MEMORY: OnceLock<fn(usize)> = OnceLock::new();

/// Has `release` called, with a GPU's number, before an allocation there is tried once more.
#[doc(hidden)]
pub fn on_out_of_memory(release: fn(usize)) {
    _ = ON_OUT_OF_MEMORY.set(release);
}

/// The number of the GPU whose memory an address is in.
#[doc(hidden)]
pub fn device_of(address: u64) -> Result<usize> {
    let (driver, mut ordinal) = (Driver::get()?, 0 as c_int);
    // SAFETY: this attribute is one integer.
    unsafe {
        call!(
            driver,
            cuPointerGetAttribute((&raw mut ordinal).cast(), POINTER_DEVICE_ORDINAL, address)
        )
    }?;
    Ok(ordinal as usize)
}

/// Memory that is freed after the work that its stream has been given. If that is being captured, it
/// is freed with the graph.
pub(crate) struct Buffer {
    pub address: u64,
    pub len: usize,
    pub stream: Stream,
}

impl Buffer {
    /// Its contents are whatever the pool last held.
    pub fn new(len: usize, stream: &Stream) -> Result<Self> {
        Self::filled(len, stream, |_| Ok(()))
    }

    /// Memory that `fill` writes, on the stream that it finds in the buffer. That is done once, and now,
    /// even if `stream` is being captured.
    pub fn filled(
        len: usize,
        stream: &Stream,
        fill: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Self> {
        free_orphans();
        let eager = stream.eager()?;
        let mut buffer = Self { address: allocate(len, &eager)?, len, stream: eager };
        fill(&buffer)?;
        if buffer.stream.as_raw() != stream.as_raw() {
            buffer.stream.synchronize()?;
            buffer.stream = stream.clone();
        }
        Ok(buffer)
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

    pub fn of_slice<T: Element>(values: &[T], stream: &Stream) -> Result<Self> {
        // SAFETY: elements are plain numbers, with no padding.
        let bytes: &[u8] =
            unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) };
        Self::filled(bytes.len(), stream, |buffer| {
            (buffer.address..).step_by(PIECE).zip(bytes.chunks(PIECE)).try_for_each(
                |(at, piece)| {
                    let fill = |to: &mut [u8]| {
                        to.copy_from_slice(piece);
                        Ok(())
                    };
                    // SAFETY: the piece lies in the buffer, which is new and of this stream.
                    unsafe { buffer.stream.upload(at, piece.len(), fill) }
                },
            )
        })
    }

    /// Waits for the stream, and returns `len` bytes from `start` on.
    pub fn download(&self, start: usize, len: usize) -> Result<Vec<u8>> {
        assert!(start + len <= self.len, "the bytes lie in the buffer");
        self.stream.refuse_capture("making an index of an array on the GPU")?;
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

fn allocate(len: usize, stream: &Stream) -> Result<u64> {
    let (device, mut address) = (stream.device, 0);
    if len == 0 {
        return Ok(0);
    }
    let (_current, allocate) = (device.enter()?, device.driver.cuMemAllocFromPoolAsync);
    // SAFETY: it writes one address.
    let mut attempt = || unsafe { allocate(&mut address, len, device.pool, stream.as_raw()) };
    let mut status = attempt();
    // Other libraries cannot free memory during a capture.
    if let (OUT_OF_MEMORY, Some(release)) = (status, ON_OUT_OF_MEMORY.get())
        && stream.as_raw() != device.aside
    {
        release(device.ordinal);
        status = attempt();
    }
    match status {
        OUT_OF_MEMORY => Err(Error::DeviceOutOfMemory { device: device.ordinal, bytes: len }),
        _ => device.driver.check("cuMemAllocFromPoolAsync", status).map(|()| address),
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let (Self { address, len: len @ 1.., .. }, device) = (&*self, self.stream.device) else {
            return;
        };
        if let Ok(Some(graph)) = self.stream.graph() {
            graph.keep(Self {
                address: *address,
                len: *len,
                stream: Stream::borrowed(device, device.janitor),
            });
        } else if let Ok(_current) = device.enter() {
            // SAFETY: this stream has waited for any other that used the memory.
            unsafe { (device.driver.cuMemFreeAsync)(*address, self.stream.as_raw()) };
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

    /// Its address, once the host has seen it filled. A graph cannot wait for work outside it.
    pub fn acquire_now(&self) -> Result<u64> {
        self.filled.synchronize().map(|()| self.buffer.address)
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
