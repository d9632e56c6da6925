//! One loop over tiles, as the kernels read it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Footprint, Packer, Picks, Pipeline, Shuffle, Stretch};
use crate::layout::{Map, Mask};

/// The bytes of an element at each point of its way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Widths {
    pub source: usize,
    pub converted: usize,
    pub target: usize,
}

/// The kernel that fills a panel.
#[derive(Clone, Debug)]
pub(crate) enum Family {
    /// None: each run is long enough to be converted and stored from where it lies.
    Direct,
    /// None: each whole row lies in the source as it would in a panel.
    DirectRows,
    /// Copies run by run, from wherever the tables say.
    Gather,
    /// Copies element by element, from wherever an index table says.
    Picks(Box<Picks>),
    /// Like `Gather`, down each column of the panel in turn, for short runs that share cache lines
    /// with those of the next rows.
    Tiles,
    /// Transposes in registers. Rows come in groups of `segment` that are adjacent in the source,
    /// or that a packer makes so.
    Transpose { segment: usize, packer: Option<Box<Packer>> },
    /// Rearranges bytes in registers.
    Shuffle(Box<Shuffle>),
    /// Puts the run together from these stretches of the source.
    Stretches(Vec<Stretch>),
    /// Copies one cell all along the run.
    Repeat,
    /// Keeps the cells that a mask picks, from its set bit number `first` on.
    Compress { mask: Arc<Mask>, first: usize },
}

/// How rows reach the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    /// By ordinary stores.
    Cached,
    /// The same, but row by row and with the destination's lines requested ahead. A kernel fills a
    /// panel first, since its short stores to many rows would push each other's lines out of the cache.
    Staged,
    /// By whole cache lines that pass the caches by, and so are not read first.
    Streaming,
    /// Run by run, since rows are not contiguous there.
    Scattered,
}

/// How a plain copy streams with no panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortcut {
    /// The shuffle writes each row in order, which serves where rows start on a lane.
    Lanes,
    /// Registers of a whole line, from long runs or from a shuffle, are joined into lines.
    Lines,
}

/// Where the runs of a scattered row go.
#[derive(Clone, Debug)]
pub(crate) enum Places {
    /// Where the tile's table says.
    Table,
    Stride(isize),
    /// Where a mask's set bits lie, from number `first` on.
    Mask {
        mask: Arc<Mask>,
        first: usize,
    },
}

/// `len` positions, cut into `count` pieces of `step`. The last takes what is left, which is
/// between half and one and a half times as much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    pub len: usize,
    pub step: usize,
    pub count: usize,
}

impl Split {
    pub fn whole(len: usize) -> Self {
        Self { len, step: len, count: 1 }
    }

    #[inline]
    pub fn by(len: usize, step: usize) -> Self {
        match (len + step / 2) / step {
            0 | 1 => Self::whole(len),
            count => Self { len, step, count },
        }
    }

    #[inline]
    pub fn piece(self, index: usize) -> Range<usize> {
        index * self.step..if index + 1 == self.count { self.len } else { (index + 1) * self.step }
    }

    #[inline]
    pub fn pieces(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count).map(move |index| self.piece(index))
    }

    pub fn longest(self) -> usize {
        self.step.max(self.piece(self.count - 1).len())
    }
}

/// A group's offsets in one buffer.
///
/// Every piece has the first one's offsets, and the outer digits move them, unless the digit that is
/// cut has lookups. Then each piece has its own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Side {
    pub map: Map,
    /// For each of the map's terms, how far each outer digit moves its position.
    pub shifts: Vec<Vec<isize>>,
}

/// The digits along or across a tile.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub src: Side,
    pub dst: Side,
    pub split: Split,
    /// The outer digit that counts the pieces.
    pub counter: usize,
    /// How far the edges between pieces may be moved on, to meet a cache line: the destination's
    /// along, and the source's across.
    pub lead: usize,
}

/// The function's second operand.
#[derive(Clone)]
pub(crate) struct Second {
    /// The offset of the element at each position.
    pub map: Map,
    pub width: usize,
    pub pipeline: Pipeline,
}

/// Tells a pass, and its clones, from every other. A pass never changes, so what a thread has worked
/// out from it stays right.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PassId(u64);

impl PassId {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A loop over tiles. An element's *position* is its number in the order of the simplified nest.
#[derive(Clone)]
pub(crate) struct Pass {
    pub id: PassId,
    pub family: Family,
    pub store: Store,
    pub places: Places,
    pub shortcut: Option<Shortcut>,
    pub widths: Widths,
    pub pipeline: Pipeline,
    pub second: Option<Box<Second>>,
    /// Tiles must run one after another.
    pub ordered: bool,
    /// Where the source ends, if a kernel may read all the bytes up to there.
    pub readable_end: Option<isize>,

    /// The elements in each cell of the run.
    pub cell: usize,
    /// The run, in cells. The last outer digit counts its pieces; if it has several, a row is one.
    pub run: Split,
    pub along: Group,
    pub across: Group,
    /// Where each tile starts, by its outer digits. Some of them may have length one.
    pub outer_src: Map,
    pub outer_dst: Map,
    /// The position of each tile, and of each row in it, if anything follows positions.
    pub positions: Option<Box<(Map, Side)>>,

    /// The rows of a panel, and the runs in each of them.
    pub panel: [usize; 2],
    /// For each group of rows, where in it each row's fill goes. The tables of the destination and
    /// of positions are in that order.
    pub resorted: Option<Box<Map>>,
    /// How many rows further on a stretch of the destination goes on, if it does in the same tile.
    pub resumes: usize,
    /// By [`Footprint::number`], or none if the pass does not prefetch.
    pub footprints: Vec<Footprint>,
    /// Whether a gather requests each run a few runs before it reads it, in place of those.
    pub looks_ahead: bool,
}

impl Pass {
    pub fn tiles(&self) -> usize {
        self.outer_dst.size()
    }

    /// Whether there is element work, apart from any function.
    pub fn converts(&self) -> bool {
        !self.pipeline.steps.is_empty()
    }

    /// Whether the kernel needs the table of where a row's runs lie in the source.
    #[inline]
    pub fn lists_runs(&self) -> bool {
        match &self.family {
            Family::DirectRows => false,
            Family::Picks(picks) => picks.has_strides,
            _ => true,
        }
    }

    /// The bytes read and written.
    pub fn traffic(&self) -> usize {
        let splits = [self.run, self.along.split, self.across.split];
        let outer = splits.iter().fold(self.tiles(), |tiles, split| tiles / split.count);
        let size = splits.iter().fold(outer * self.cell, |size, split| size * split.len);
        size.saturating_mul(self.widths.source + self.widths.target)
    }
}
