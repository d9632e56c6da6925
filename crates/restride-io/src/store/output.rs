//! Where the elements of a copy go.

use std::io::Write;

use restride::{AnyView, Chain, DynViewMut};

use super::chunks::{ChunkSink, Chunking};
use super::storage::Storage;

/// Takes the elements of a box, which are in memory, and their places.
pub(crate) type TakeBox<'a> = dyn FnMut(&AnyView<'_>, Chain) -> restride::Result<()> + 'a;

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
    /// To a function, box by box in no set order. `places` has the chain's shape.
    Boxes { places: &'a Chain, take: &'a mut TakeBox<'a> },
}

/// What a plan knows of an [`Output`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutputKind<'a> {
    File,
    Chunks(&'a Chunking),
    Stream,
    Memory,
    Boxes,
}

impl<'a> OutputKind<'a> {
    pub fn chunking(self) -> Option<&'a Chunking> {
        if let Self::Chunks(chunking) = self { Some(chunking) } else { None }
    }
}
