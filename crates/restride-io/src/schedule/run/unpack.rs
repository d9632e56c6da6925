//! Chunks that are too large for boxes to line up with. Each is decoded once, when it is first
//! needed, and kept in a scratch file from which any part of it can be read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::workers::{LazyBuffer, lock};
use crate::store::chunks::{ChunkReader, ChunkSource, Chunking};
use crate::store::failure::{Failure, Result};
use crate::store::storage::Storage;

pub(super) struct Unpacked<'a> {
    encoded: &'a dyn ChunkSource,
    chunking: Chunking,
    file: &'a dyn Storage,
    /// By the chunk's number in the grid. They lie in the file in the order of their first use.
    slots: Mutex<HashMap<usize, Arc<Slot>>>,
}

struct Slot {
    offset: u64,
    /// Whether the chunk exists, once that is known. It is locked while the chunk is decoded.
    exists: Mutex<Option<bool>>,
}

impl<'a> Unpacked<'a> {
    pub fn new(encoded: &'a dyn ChunkSource, file: &'a dyn Storage) -> Self {
        Self { encoded, chunking: encoded.chunking().unpacked(0), file, slots: Mutex::default() }
    }

    fn slot(&self, chunk: &[usize]) -> Arc<Slot> {
        let mut slots = lock(&self.slots);
        let offset = slots.len() as u64 * self.chunking.bytes() as u64;
        let new = || Arc::new(Slot { offset, exists: Mutex::default() });
        slots.entry(self.chunking.number(chunk)).or_insert_with(new).clone()
    }
}

impl ChunkSource for Unpacked<'_> {
    fn chunking(&self) -> &Chunking {
        &self.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        let decoded = LazyBuffer::new(self.chunking.bytes());
        Box::new(Reader { store: self, decoder: self.encoded.reader(), decoded })
    }
}

struct Reader<'a> {
    store: &'a Unpacked<'a>,
    decoder: Box<dyn ChunkReader + 'a>,
    decoded: LazyBuffer,
}

impl Reader<'_> {
    /// Returns whether the chunk exists.
    fn unpack(&mut self, chunk: &[usize], slot: &Slot) -> Result<bool> {
        let mut known = lock(&slot.exists);
        if let Some(exists) = *known {
            return Ok(exists);
        }
        let decoded = self.decoded.bytes()?;
        let exists = self.decoder.read(chunk, 0, decoded)?;
        if exists {
            self.store.file.write_all(decoded, slot.offset).map_err(Failure::Scratch)?;
        }
        Ok(*known.insert(exists))
    }
}

impl ChunkReader for Reader<'_> {
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool> {
        let slot = self.store.slot(chunk);
        let exists = self.unpack(chunk, &slot)?;
        if exists {
            self.store.file.read_all(bytes, slot.offset + at as u64).map_err(Failure::Scratch)?;
        }
        Ok(exists)
    }
}
