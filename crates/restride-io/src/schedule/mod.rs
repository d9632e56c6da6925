//! Running a chain between files in bounded memory.
//!
//! `plan` cuts the output into boxes, and needs no file. `run` takes each box through three stages
//! that overlap:
//!
//! ```text
//! source ──load──► packed region ──kernels──► packed box ──store──► destination
//! ```
//!
//! Only the first and the last stage know where the bytes live. `docs/out-of-core.md` has more.

mod chunks;
mod failure;
mod grid;
mod memory;
mod plan;
mod run;
mod storage;
#[cfg(test)]
mod tests;
mod tuning;

use std::io::Write;

use restride::{Chain, DynView, DynViewMut};

pub(crate) use self::chunks::{
    Access, ChunkReader, ChunkSink, ChunkSource, ChunkWriter, Chunking, courses, packed_strides,
};
pub(crate) use self::failure::Failure;
pub(crate) use self::memory::default_memory;
pub use self::memory::share_one_heap;
pub(crate) use self::plan::Schedule;
pub(crate) use self::storage::Storage;

/// Where a chain's source lies.
pub(crate) enum Input<'a> {
    /// In a file, with the chain's byte 0 at `offset`. The file's cursor is not used.
    File {
        file: &'a dyn Storage,
        offset: u64,
        chain: &'a Chain,
    },
    /// In chunks, which the chain sees as one array in row-major order.
    Chunks {
        store: &'a dyn ChunkSource,
        chain: &'a Chain,
    },
    Memory(&'a DynView<'a>),
}

/// Where a chain's elements go.
#[expect(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Output<'a> {
    /// To a file, in row-major order from `offset` on. The file may grow, and is not synced.
    File { file: &'a dyn Storage, offset: u64 },
    /// To a writer, in row-major order, perhaps from another thread.
    Stream(&'a mut (dyn Write + Send)),
    /// To chunks that cover the chain's shape.
    Chunks(&'a dyn ChunkSink),
    /// To a view of the chain's shape and type, in no set order.
    Memory(DynViewMut<'a>),
}

/// What a plan knows of an [`Input`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InputKind<'a> {
    File,
    Chunks(&'a Chunking),
    Memory,
}

/// What a plan knows of an [`Output`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputKind<'a> {
    File,
    Chunks(&'a Chunking),
    Stream,
    Memory,
}
