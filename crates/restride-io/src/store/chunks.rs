//! Arrays that are kept in chunks.
//!
//! To a chain, such an array is packed in row-major order like any other. Only the scheduler's loader
//! and storer know where its chunks begin and end.

use std::ops::Range;

use super::failure::Result;
use crate::trace::packed_strides;

/// What a plan knows of an array's chunks. Those at the edges are stored at full size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chunking {
    pub shape: Vec<usize>,
    pub sides: Vec<usize>,
    /// The bytes between neighbours along each axis of a decoded chunk.
    pub strides: Vec<usize>,
    /// One element, which stands for all of a missing chunk and pads those at the edges.
    pub fill: Vec<u8>,
    pub access: Access,
    pub readers: Readers,
}

/// How many threads read chunks at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readers {
    /// One for each core, since they decode.
    Cores,
    /// Another library decodes, and takes one call at a time.
    One,
    /// Many more than there are cores, since each waits for a server.
    Many,
}

/// Evenly spaced positions on an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are those of a slice")]
pub struct Progression {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

/// How much of a chunk is read or written at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Any range of its bytes.
    Partial,
    /// All of it, through a codec that takes this many bytes beside the decoded chunk.
    Whole { workspace: usize },
    /// Any range of a decoded copy in scratch. A thread takes this many bytes to make such copies.
    Unpacked { workspace: usize },
}

impl Chunking {
    /// Chunks in row-major order.
    pub fn new(shape: &[usize], sides: &[usize], fill: Vec<u8>, access: Access) -> Self {
        let strides = packed_strides(sides, fill.len());
        let (shape, sides) = (shape.to_vec(), sides.to_vec());
        Self { shape, sides, strides, fill, access, readers: Readers::Cores }
    }

    /// The bytes of an element.
    pub fn width(&self) -> usize {
        self.fill.len()
    }

    /// The bytes of a decoded chunk.
    pub fn bytes(&self) -> usize {
        self.sides.iter().product::<usize>() * self.width()
    }

    /// The number of chunks along each axis.
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.shape.iter().zip(&self.sides).map(|(len, &side)| len.div_ceil(side))
    }

    /// A chunk's place in the row-major order of all.
    pub fn number(&self, chunk: &[usize]) -> usize {
        self.counts().zip(chunk).fold(0, |number, (count, own)| number * count + own)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.access, Access::Whole { .. })
    }

    /// The bytes of a thread's buffer, if parts of a chunk go by `piece` bytes.
    pub fn buffer(&self, piece: usize) -> usize {
        if self.is_whole() { self.bytes() } else { self.bytes().min(piece.max(self.width())) }
    }

    /// All that a thread takes.
    pub fn memory(&self, piece: usize) -> usize {
        match self.access {
            Access::Partial => self.buffer(piece),
            Access::Whole { workspace } => self.bytes().saturating_add(workspace),
            Access::Unpacked { workspace } => self.buffer(piece).saturating_add(workspace),
        }
    }

    /// These chunks, decoded to scratch and read from there. `list` bytes say where they lie.
    pub fn unpacked(&self, list: usize) -> Self {
        let workspace = self.memory(0).saturating_add(list);
        Self { access: Access::Unpacked { workspace }, ..self.clone() }
    }
}

/// Chunks to read.
pub(crate) trait ChunkSource: Sync {
    fn chunking(&self) -> &Chunking;

    /// A reader for one thread.
    fn reader(&self) -> Box<dyn ChunkReader + '_>;
}

pub(crate) trait ChunkReader: Send {
    /// Reads a decoded chunk's bytes from `at` on, as its [`Access`] allows. Returns whether the
    /// chunk exists.
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool>;

    /// Gives `take` the elements of a slice on each axis, in row-major order. They lie in one chunk.
    /// Returns false, and reads nothing, if the source has no quicker way to them than that chunk.
    fn read_slices(&mut self, _slices: &[Progression], _take: &mut TakeBytes<'_>) -> Result<bool> {
        Ok(false)
    }
}

pub(crate) type TakeBytes<'a> = dyn FnMut(&[u8]) -> Result<()> + 'a;

/// Chunks to write, in row-major order. Each of their bytes is written once.
pub(crate) trait ChunkSink: Sync {
    fn chunking(&self) -> &Chunking;

    /// A writer for one thread.
    fn writer(&self) -> Box<dyn ChunkWriter + '_>;
}

pub(crate) trait ChunkWriter: Send {
    /// Writes a decoded chunk's bytes from `at` on, as its [`Access`] allows.
    fn write(&mut self, chunk: &[usize], at: usize, bytes: &[u8]) -> Result<()>;

    /// A hint that these bytes of the chunk that was written last can go to the device.
    fn write_back(&mut self, _range: Range<usize>) {}
}
