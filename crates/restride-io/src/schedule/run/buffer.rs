//! Memory for a box.

use std::cell::Cell;
use std::ops::RangeInclusive;

use restride::Array;

use crate::store::failure::Result;

/// The kernels stream whole cache lines.
const LINE: usize = 64;

/// The sizes of buffer that a thread keeps between reads. The allocator has smaller ones at hand,
/// and these it may get from the system each time, which faults in and clears every page.
const WORTH_KEEPING: RangeInclusive<usize> = 128 << 10..=32 << 20;

thread_local! {
    static KEPT: Cell<Option<Buffer>> = const { Cell::new(None) };
}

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

    /// The buffer that this thread [kept](Self::keep) last, if that is of this size, or a new one.
    pub fn reused(len: usize) -> Result<Self> {
        let kept = WORTH_KEEPING.contains(&len).then(|| KEPT.try_with(Cell::take).ok()?).flatten();
        kept.filter(|kept| kept.len == len).map_or_else(|| Self::new(0, len), Ok)
    }

    pub fn keep(self) {
        if WORTH_KEEPING.contains(&self.len) {
            _ = KEPT.try_with(|kept| kept.set(Some(self)));
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.array.as_mut_slice()[self.start..][..self.len]
    }

    /// The room and the bytes together, and where the bytes start.
    pub fn with_room(&mut self) -> (&mut [u8], usize) {
        (self.array.as_mut_slice(), self.start)
    }
}
