//! Launching a program, after putting on the device whatever it reads that is not there yet.

use std::sync::Arc;

use super::program::{Program, Word};
use super::runtime::{Buffer, SharedBuffer};
use super::{Stream, index};
use crate::layout::{Copies, Entries, Mask, Table};
use crate::{Error, Result};

/// # Safety
///
/// Every address among the program's values must be valid for what its kernel does there, in this
/// stream's order.
pub(super) unsafe fn launch(program: &Program, stream: &Stream) -> Result<()> {
    stream.refuse_capture()?;
    let mut uses = Uses { stream, shared: Vec::new(), own: Vec::new() };
    let mut words: Vec<u64> =
        program.words.iter().map(|word| uses.value(word)).collect::<Result<_>>()?;
    if program.indirect {
        words = vec![uses.upload(&words)?];
    }
    // SAFETY: the words are the kernel's arguments. What they point to is the caller's, or in
    // `uses`.
    unsafe { stream.launch(program, program.grid, &words) }
}

/// What one launch reads, kept until the launch is in its stream.
pub(super) struct Uses<'s> {
    stream: &'s Stream,
    shared: Vec<Arc<SharedBuffer>>,
    own: Vec<Buffer>,
}

impl Uses<'_> {
    fn value(&mut self, word: &Word) -> Result<u64> {
        let stream = self.stream;
        match word {
            Word::Value(value) => Ok(*value),
            Word::Table(table) => self.shared(&table.copies, || upload_table(table, stream)),
            Word::Slots(slots) if slots.wide => {
                self.shared(&slots.copies, || Buffer::of_slice(&slots.table, stream))
            }
            Word::Slots(slots) => self.shared(&slots.copies, || {
                let narrow: Vec<i32> = slots.table.iter().map(|&number| number as i32).collect();
                Buffer::of_slice(&narrow, stream)
            }),
            Word::Mask(mask, word) => Ok(self.mask(mask)? + 8 * *word as u64),
            Word::Positions(mask) => {
                let address = self.mask(mask)?;
                // SAFETY: the mask is on the device, and in use until `self` is dropped.
                self.shared(&mask.copies[1], || unsafe { index::positions(mask, address, stream) })
            }
            Word::Upload(words) => self.upload(words),
        }
    }

    fn mask(&mut self, mask: &Mask) -> Result<u64> {
        let stream = self.stream;
        self.shared(&mask.copies[0], || match mask.is_resident() {
            true => Err(elsewhere(stream)),
            false => Buffer::of_slice(&mask.for_device()?, stream),
        })
    }

    fn shared(&mut self, copies: &Copies, make: impl FnOnce() -> Result<Buffer>) -> Result<u64> {
        let here = |copy: &SharedBuffer| copy.device() == self.stream.device();
        let copy = copies.find_or(here, || SharedBuffer::new(make()?))?;
        let address = copy.acquire(self.stream);
        self.shared.push(copy);
        address
    }

    fn upload(&mut self, words: &[u64]) -> Result<u64> {
        let buffer = Buffer::of_slice(words, self.stream)?;
        let address = buffer.address;
        self.own.push(buffer);
        Ok(address)
    }
}

impl Drop for Uses<'_> {
    fn drop(&mut self) {
        if !self.shared.is_empty() && SharedBuffer::release(self.stream).is_err() {
            // There is no telling when they are last read.
            self.shared.drain(..).for_each(std::mem::forget);
        }
    }
}

fn upload_table(table: &Table, stream: &Stream) -> Result<Buffer> {
    match table.entries() {
        Entries::Narrow(entries) => Buffer::of_slice(entries, stream),
        Entries::Wide(entries) => Buffer::of_slice(entries, stream),
        Entries::Remote(_) => Err(elsewhere(stream)),
    }
}

fn elsewhere(stream: &Stream) -> Error {
    let reason =
        format_args!("it is on another GPU than the array, which is on {}", stream.device());
    Error::invalid("index", reason)
}
