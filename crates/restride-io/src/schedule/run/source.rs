//! The sources that a schedule runs on.

use restride::{AnyView, Chain, DynView};

use super::gather::ChunkLoader;
use super::load::{FileLoader, Loader, MemoryLoader};
use super::read::Reader;
use super::sort::SortingLoader;
use crate::schedule::plan::estimate::{Estimator, ReadCost};
use crate::schedule::plan::sources::InMemory;
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::chunks::ChunkSource;
use crate::store::failure::Result;
use crate::store::storage::Storage;

/// Where a chain's source lies. The schedule must have been planned
/// with the [`ReadCost`](crate::schedule::plan::estimate::ReadCost) of its kind.
pub(crate) trait Source: Sync {
    /// What loads the boxes of one sweep over a chain.
    fn loader<'a>(&'a self, chain: Chain, context: Context<'a>) -> Box<dyn Loader + 'a>;

    /// The elements of a box, from the chain that its loader gave and the buffer that it filled.
    fn view<'a>(&'a self, loaded: &'a [u8], chain: Chain) -> Result<AnyView<'a>> {
        Ok(DynView::new(loaded, chain)?.into())
    }

    fn chunks(&self) -> Option<&dyn ChunkSource> {
        None
    }
}

/// What a loader is given beside its chain.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub sweep: &'a Sweep,
    pub tuning: &'a Tuning,
    /// The scratch file for a sweep that has groups.
    pub sorted: Option<&'a dyn Storage>,
}

/// A file, with the chain's byte 0 at `offset`. The file's cursor is not used.
pub(crate) struct FileSource<'a> {
    pub file: &'a dyn Storage,
    pub offset: u64,
}

impl Source for FileSource<'_> {
    fn loader<'a>(&'a self, chain: Chain, context: Context<'a>) -> Box<dyn Loader + 'a> {
        let Context { sweep, tuning, sorted } = context;
        let reader = Reader::new(self.file, self.offset, &chain, sweep, tuning);
        match sweep.groups.as_ref().zip(sorted) {
            None => Box::new(FileLoader::new(reader, chain, sweep, tuning)),
            Some((groups, scratch)) => {
                Box::new(SortingLoader::new(reader, chain, sweep, groups, scratch, tuning))
            }
        }
    }
}

/// Chunks, which the chain sees as one array in row-major order.
pub(crate) struct ChunkedSource<'a>(pub &'a dyn ChunkSource);

impl Source for ChunkedSource<'_> {
    fn loader<'a>(&'a self, chain: Chain, context: Context<'a>) -> Box<dyn Loader + 'a> {
        Box::new(ChunkLoader::new(self.0, chain, context.sweep, context.tuning))
    }

    fn chunks(&self) -> Option<&dyn ChunkSource> {
        Some(self.0)
    }
}

impl ReadCost for MemorySource<'_> {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        // The chain of a join counts positions, and not bytes.
        InMemory.add_loads(estimator, &self.0.steps(|_| Ok(chain.clone()))?.chain_on_bytes(), sweep)
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}

/// The source of a view that is in memory. The view's own chain is not used.
pub(crate) struct MemorySource<'a>(pub AnyView<'a>);

impl Source for MemorySource<'_> {
    fn loader<'a>(&'a self, chain: Chain, context: Context<'a>) -> Box<dyn Loader + 'a> {
        Box::new(MemoryLoader { chain, windows: context.sweep.windows() })
    }

    fn view<'a>(&'a self, _: &'a [u8], chain: Chain) -> Result<AnyView<'a>> {
        Ok(self.0.steps(|_| Ok(chain))?)
    }
}
