//! Launching a program, after putting on the device whatever it reads that is not there yet.

use std::sync::Arc;

use super::program::{Program, Word};
use super::runtime::{Buffer, Graph, SharedBuffer};
use super::{Stream, index};
use crate::layout::{Copies, Entries, Mask, Table};
use crate::{Error, Result};

/// # Safety
///
/// Every address among the program's values must be valid for what its kernel does there, in this
/// stream's order.
pub(super) unsafe fn launch(program: &Program, stream: &Stream) -> Result<()> {
    // SAFETY: the caller's contract.
    unsafe { launch_shifted(program, [0; 2], stream) }
}

/// Launches the program of a pass on a destination and a source that lie so many bytes further on.
///
/// # Safety
///
/// As for [`launch`], at those addresses.
pub(super) unsafe fn launch_shifted(
    program: &Program,
    shifts: [u64; 2],
    stream: &Stream,
) -> Result<()> {
    let mut uses = Uses { stream, graph: stream.graph()?, shared: Vec::new(), own: Vec::new() };
    let mut words: Vec<u64> =
        program.words.iter().map(|word| uses.value(word)).collect::<Result<_>>()?;
    words.iter_mut().zip(shifts).for_each(|(base, shift)| *base = base.wrapping_add(shift));
    if program.indirect {
        words = vec![uses.upload(&words)?];
    }
    // SAFETY: the words are the kernel's arguments. What they point to is the caller's, or in
    // `uses`.
    unsafe { stream.launch(program, program.grid, &words) }
}

/// What one launch reads, kept until the launch is in its stream, or for as long as its graph lasts.
pub(super) struct Uses<'s> {
    stream: &'s Stream,
    graph: Option<Graph>,
    shared: Vec<Arc<SharedBuffer>>,
    own: Vec<Buffer>,
}

impl Uses<'_> {
    fn value(&mut self, word: &Word) -> Result<u64> {
        match word {
            Word::Value(value) => Ok(*value),
            Word::Table(table) => self.shared(&table.copies, |stream| upload_table(table, stream)),
            Word::Slots(slots) if slots.wide => {
                self.shared(&slots.copies, |stream| Buffer::of_slice(&slots.table, stream))
            }
            Word::Slots(slots) => self.shared(&slots.copies, |stream| {
                let narrow: Vec<i32> = slots.table.iter().map(|&number| number as i32).collect();
                Buffer::of_slice(&narrow, stream)
            }),
            Word::Mask(mask, word) => Ok(self.mask(mask)? + 8 * *word as u64),
            Word::Positions(mask) => {
                let address = self.mask(mask)?;
                // SAFETY: the mask is on the device, and in use until `self` is dropped.
                self.shared(&mask.copies[1], |stream| unsafe {
                    index::positions(mask, address, stream)
                })
            }
            Word::Upload(words) => self.upload(words),
        }
    }

    fn mask(&mut self, mask: &Mask) -> Result<u64> {
        self.shared(&mask.copies[0], |stream| match mask.is_resident() {
            true => Err(elsewhere(stream)),
            false => Buffer::of_slice(&mask.for_device()?, stream),
        })
    }

    fn shared(
        &mut self,
        copies: &Copies,
        make: impl FnOnce(&Stream) -> Result<Buffer>,
    ) -> Result<u64> {
        let here = |copy: &SharedBuffer| copy.device() == self.stream.device();
        let copy = copies.find_or(here, || SharedBuffer::new(make(&self.stream.eager()?)?))?;
        let address =
            if self.graph.is_some() { copy.acquire_now() } else { copy.acquire(self.stream) };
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
        if self.shared.is_empty() {
            return;
        }
        if let Some(graph) = &self.graph {
            graph.keep(std::mem::take(&mut self.shared));
        } else if SharedBuffer::release(self.stream).is_err() {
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
