//! Asking the system for the next arrays' bytes while one array is copied, so that the device reads on
//! from one array to the next. They wait in the system's cache, which is no part of a budget.

use std::cell::Cell;

use crate::formats::catalog::stored::StoredArray;
use crate::formats::output::OutputArray;
use crate::store::storage::Storage;

/// Enough to keep a fast device busy while a large array is rearranged and written.
const AHEAD: u64 = 32 << 20;

pub(super) struct ReadAhead<'a> {
    arrays: &'a [OutputArray<'a>],
    /// The first array that has not been asked for, and the bytes that have and are still to be copied.
    state: Cell<(usize, u64)>,
}

impl<'a> ReadAhead<'a> {
    pub fn new(arrays: &'a [OutputArray<'a>]) -> Self {
        Self { arrays, state: Cell::new((0, 0)) }
    }

    /// Notes that the copy of an array begins.
    pub fn reach(&self, number: usize) {
        let (mut next, mut waiting) = self.state.get();
        waiting = match number < next {
            true => waiting.saturating_sub(wanted(&self.arrays[number]).map(|it| it.1).sum()),
            false => 0,
        };
        next = next.max(number + 1);
        while let Some(array) = self.arrays.get(next).filter(|_| waiting < AHEAD) {
            for (input, len) in wanted(array) {
                let start = input.entry.offset;
                input.file.input.file().iter().for_each(|file| file.will_need(start..start + len));
                waiting += len;
            }
            next += 1;
        }
        self.state.set((next, waiting));
    }
}

/// The first bytes of each input in a flat file, unless the array has far fewer elements than they do.
fn wanted<'s>(array: &'s OutputArray<'_>) -> impl Iterator<Item = (&'s StoredArray, u64)> {
    let size = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
    let inputs = array.inputs();
    let takes_most =
        inputs.iter().map(|it| size(it.shape())).sum::<f64>() <= 2.0 * size(array.shape);
    let flat =
        inputs.iter().filter(move |it| takes_most && it.store().is_none() && !it.is_deflated());
    flat.map(|it| (it, it.byte_len().min(AHEAD / inputs.len() as u64))).filter(|&(_, len)| len > 0)
}
