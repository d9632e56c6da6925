//! Memory for a box.

use restride::Array;

use crate::schedule::failure::Result;

/// The kernels stream whole cache lines.
const LINE: usize = 64;

/// Bytes that start on a cache line, with spare room before them.
pub(super) struct Buffer {
    array: Array<u8>,
    start: usize,
    len: usize,
}

impl Buffer {
    pub fn new(room: usize, len: usize) -> Result<Self> {
        let array = Array::<u8>::zeros([room + len + LINE])?;
        let start = room + (array.as_slice().as_ptr().addr() + room).wrapping_neg() % LINE;
        Ok(Self { array, start, len })
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.array.as_mut_slice()[self.start..][..self.len]
    }

    /// The room and the bytes together, and where the bytes start.
    pub fn with_room(&mut self) -> (&mut [u8], usize) {
        (self.array.as_mut_slice(), self.start)
    }
}
