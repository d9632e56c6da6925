//! What counts against a memory budget beside the scheduler's buffers: the lists of arrays, and the
//! tables of arrays that wait for their turn.

use crate::error::ErrorKind;

/// An array's entry, with its place in an output. A view of it takes as much again.
pub(crate) const BYTES_PER_ARRAY: u64 = 1 << 10;
/// Names and metadata are held by the input, by the contents and by the output's header, whose
/// buffer doubles as it grows.
const COPIES_OF_TEXT: u64 = 4;
/// So much is not counted. It is part of the 64 MiB that is allowed above a budget.
const FREE_BYTES: u64 = 32 << 20;
/// What must be left for copying.
const LEAST_LEFT: usize = 1 << 20;

/// The memory for a file with so many arrays, and so many bytes of text in its headers.
pub(crate) fn listing(arrays: u64, text: u64) -> u64 {
    arrays * BYTES_PER_ARRAY + text * COPIES_OF_TEXT
}

/// The share of a budget that `held` bytes take.
pub(crate) fn counted(held: u64) -> usize {
    held.saturating_sub(FREE_BYTES).try_into().unwrap_or(usize::MAX)
}

/// What is left of a budget beside `held` bytes.
pub(crate) fn left(memory: usize, held: u64) -> Result<usize, ErrorKind> {
    let taken = counted(held);
    let needed = taken.saturating_add(LEAST_LEFT);
    if taken > 0 && memory < needed {
        return Err(ErrorKind::Budget { needed, given: memory });
    }
    Ok(memory - taken)
}
