//! A scratch store: chunks end to end in one file, and not encoded.
//!
//! It has the output's chunks, with their axes in the source's order. A box that is long runs in the
//! source is then long runs here too, and each chunk is transposed in memory on its way out.

use restride::{Chain, Order};

use crate::store::chunks::{Access, ChunkReader, ChunkSink, ChunkSource, ChunkWriter, Chunking};
use crate::store::failure::{Failure, Result};
use crate::store::storage::Storage;

pub(crate) struct ScratchChunks<'a> {
    file: &'a dyn Storage,
    chunking: Chunking,
}

impl<'a> ScratchChunks<'a> {
    pub fn new(file: &'a dyn Storage, sink: &Chunking, order: &[usize]) -> Self {
        Self { file, chunking: Self::chunking_for(sink, order) }
    }

    /// The chunking of the scratch store that has a sink's axes in this order.
    pub fn chunking_for(sink: &Chunking, order: &[usize]) -> Chunking {
        let moved = |all: &[usize]| order.iter().map(|&axis| all[axis]).collect::<Vec<_>>();
        Chunking::new(&moved(&sink.shape), &moved(&sink.sides), sink.fill.clone(), Access::Partial)
    }

    /// The chains that fill the scratch store from the source, and the sink from that.
    pub fn chains(chain: &Chain, order: &[usize]) -> Result<[Chain; 2]> {
        let there = chain.clone().permute(order)?;
        let mut back: Vec<usize> = (0..order.len()).collect();
        back.sort_by_key(|&axis| order[axis]);
        let back = Chain::new(there.dtype(), there.shape(), Order::C)?.permute(back)?;
        Ok([there, back])
    }

    fn offset(&self, chunk: &[usize], at: usize) -> u64 {
        self.chunking.number(chunk) as u64 * self.chunking.bytes() as u64 + at as u64
    }
}

impl ChunkSource for ScratchChunks<'_> {
    fn chunking(&self) -> &Chunking {
        &self.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        Box::new(self)
    }
}

impl ChunkSink for ScratchChunks<'_> {
    fn chunking(&self) -> &Chunking {
        &self.chunking
    }

    fn writer(&self) -> Box<dyn ChunkWriter + '_> {
        Box::new(self)
    }
}

impl ChunkReader for &ScratchChunks<'_> {
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool> {
        self.file.read_all(bytes, self.offset(chunk, at)).map_err(Failure::Scratch)?;
        Ok(true)
    }
}

impl ChunkWriter for &ScratchChunks<'_> {
    fn write(&mut self, chunk: &[usize], at: usize, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes, self.offset(chunk, at)).map_err(Failure::Scratch)
    }
}
