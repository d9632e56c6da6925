//! The planner: from layouts to a schedule of tiles, as plain data.
//!
//! Every job, whatever its steps, runs as the same three moves on one tile after another:
//!
//! ```text
//! source ──fill──► panel ──convert──► panel ──store──► destination
//! ```
//!
//! A tile is a box of the job's digits, cut so that both of its sides touch long stretches of
//! memory. Its digits fall in three groups. The *run* is contiguous in the destination, and is what
//! a kernel moves at a time. The digits *along* continue it there, so a run and its *along* digits
//! make up a row. The digits *across* pick the row, and are chosen to be close in the source. Each
//! group's offsets go into a small table, which is how one kernel serves a matrix, twenty-two tiny
//! axes and an index array alike. A tile is as large as suits the second-level cache, into which it
//! is prefetched. It is worked through in panels, a few rows each, that suit the first.
//!
//! The planner works on byte offsets and element widths, and knows no element type.

#![forbid(unsafe_code)]

mod choose;
mod footprint;
mod loops;
mod nest;
mod pass;
mod picks;
mod pipeline;
mod planner;
mod print;
mod recent;
mod shuffle;
mod stretches;
mod tactic;
#[cfg(test)]
mod tests;
mod tile;

use std::mem::discriminant;

use smallvec::SmallVec;

pub(crate) use self::choose::{MARGIN, PAGE, square_side};
pub(crate) use self::footprint::{Footprint, Rows, SAMPLED};
pub(crate) use self::pass::{
    Family, Group, Pass, PassId, Places, Second, Shortcut, Side, Split, Store, Widths,
};
pub(crate) use self::picks::Picks;
pub(crate) use self::pipeline::{Conversion, Pipeline, Spread, Turns};
pub(crate) use self::planner::Planner;
pub(crate) use self::recent::{Shift, with_schedule};
#[cfg(target_arch = "x86_64")]
pub(crate) use self::shuffle::LineNetwork;
pub(crate) use self::shuffle::{LANE, LaneNetwork, Networks, Packer, Shuffle};
pub(crate) use self::stretches::Stretch;
pub(crate) use self::tactic::{Order, Tactic};
use crate::DType;
use crate::element::Op;
use crate::layout::Layout;
use crate::machine::Machine;

/// The bytes of a cache line.
pub(crate) const LINE: usize = 64;

/// Whether a kernel may read, and ignore, bytes that lie between a source's elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gaps {
    Readable,
    Forbidden,
}

/// How the destination gets its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// They are the source's.
    Copy,
    /// A function makes them from the source's.
    Produce,
    /// A function changes them in place.
    Update,
}

/// A source, without its buffer.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub layout: &'a Layout,
    pub dtype: DType,
    pub ops: &'a [Op],
    pub gaps: Gaps,
}

/// What to plan. All the layouts have one shape.
pub(crate) struct Job<'a> {
    pub source: Input<'a>,
    /// Another operand for the function, which is read in whatever order suits the first.
    pub second: Option<Input<'a>>,
    pub target: &'a Layout,
    pub target_width: usize,
    pub effect: Effect,
    /// The bytes read and written by a larger job that this is a piece of, or zero.
    pub whole: usize,
}

impl Job<'_> {
    /// The bytes read and written. What a broadcast repeats is read once.
    #[inline]
    pub fn traffic(&self) -> usize {
        let map = self.source.layout.map();
        let read = (0..map.digits.len()).filter(|&digit| map.varies_on(digit));
        let read: usize = read.map(|digit| map.digits[digit].len).product();
        let written = self.target.size().saturating_mul(self.target_width);
        read.saturating_mul(self.source.dtype.size()).saturating_add(written)
    }
}

/// The passes that make up a job. Most jobs have one; a roll has one per box.
#[derive(Clone)]
pub(crate) struct Schedule {
    pub machine: Machine,
    pub passes: SmallVec<[Pass; 1]>,
}

/// What all the passes of a job share.
struct Context {
    machine: Machine,
    tactic: Tactic,
    widths: Widths,
    /// The bytes of an element of the second operand, after its element work.
    second_width: usize,
    gaps: Gaps,
    /// The offset past the source's last byte.
    source_end: Option<isize>,
    effect: Effect,
    /// The destination may repeat a position, so elements must land in row-major order.
    ordered: bool,
    /// The bytes that the whole job reads and writes.
    traffic: usize,
    /// Whether the source has element work.
    converts: bool,
}

impl Schedule {
    pub fn new(job: &Job<'_>, tactic: Tactic) -> Self {
        Planner::new(job).into_schedule(tactic)
    }

    /// The bytes read and written.
    pub fn traffic(&self) -> usize {
        self.passes.iter().map(Pass::traffic).sum()
    }

    /// Whether two tactics for one job have come to the same.
    pub fn runs_like(&self, other: &Self) -> bool {
        let outline = |pass: &Pass| {
            let splits = [pass.run, pass.along.split, pass.across.split];
            let prefetches = (pass.footprints.len(), pass.looks_ahead);
            let loops = pass.outer_dst.digits.iter().filter(|digit| digit.len > 1).copied();
            (
                discriminant(&pass.family),
                pass.store,
                prefetches,
                splits,
                pass.panel,
                Vec::from_iter(loops),
            )
        };
        self.passes.iter().map(outline).eq(other.passes.iter().map(outline))
    }
}

impl Context {
    /// Whether elements go to the destination as they are.
    fn is_plain(&self) -> bool {
        !self.converts && self.effect == Effect::Copy
    }

    /// Whether the job may write past the caches, as suits one that is too large for them.
    fn streams(&self) -> bool {
        let is_large = self.traffic >= self.machine.cached;
        self.tactic.store.map_or(is_large, |store| store == Store::Streaming)
            && self.machine.isa.streams()
            && self.effect != Effect::Update
            && !self.ordered
    }

    /// Whether the job is too large for the second-level cache, but likely to be in the last.
    fn fits_the_last_cache(&self) -> bool {
        (self.machine.l2 + 1..=self.machine.cached / 2).contains(&self.traffic)
    }

    /// The bytes that an element takes where it takes most.
    fn widest(&self) -> usize {
        let Widths { source, converted, target } = self.widths;
        source.max(converted).max(target).max(self.second_width).max(1)
    }
}
