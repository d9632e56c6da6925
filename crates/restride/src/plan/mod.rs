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
mod pipeline;
mod print;
mod recent;
mod shuffle;
#[cfg(test)]
mod tests;
mod tile;

use smallvec::SmallVec;

pub(crate) use self::choose::{MARGIN, PAGE, square_side};
pub(crate) use self::footprint::{Footprint, Rows, SAMPLED};
use self::nest::Nest;
pub(crate) use self::pass::{
    Family, Group, Pass, PassId, Places, Second, Shortcut, Side, Split, Store, Widths,
};
pub(crate) use self::pipeline::{Conversion, Pipeline, Spread};
pub(crate) use self::recent::with_schedule;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::shuffle::LineNetwork;
pub(crate) use self::shuffle::{LANE, LaneNetwork, NO_PICK, Networks, Shuffle};
use crate::DType;
use crate::element::{Op, Stage, lower, output_of};
use crate::layout::{Layout, Map, into_boxes};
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

/// The passes that make up a job. Most jobs have one; a roll has one per box.
#[derive(Clone)]
pub(crate) struct Schedule {
    pub machine: Machine,
    pub passes: SmallVec<[Pass; 1]>,
}

/// What all the passes of a job share.
struct Context<'a> {
    machine: Machine,
    widths: Widths,
    gaps: Gaps,
    effect: Effect,
    /// The destination may repeat a position, so elements must land in row-major order.
    ordered: bool,
    /// The bytes that the whole job reads and writes.
    traffic: usize,
    stages: &'a [Stage],
    /// The operand map that addresses the second operand, its type, and its stages.
    second: Option<(usize, DType, Vec<Stage>)>,
}

impl Schedule {
    pub fn new(job: &Job<'_>) -> Self {
        let mut schedule = Self { machine: Machine::current(), passes: SmallVec::new() };
        if job.target.is_empty() || (job.target_width == 0 && job.effect == Effect::Copy) {
            return schedule;
        }
        // The maps of the other operands, such as affine factors, must see the elements in whatever order the plan moves them.
        let mut operand_maps = Vec::new();
        let stages = lower(job.source.dtype, job.source.ops, &mut operand_maps);
        let second = job.second.map(|second| {
            let stages = lower(second.dtype, second.ops, &mut operand_maps);
            operand_maps.push(second.layout.map().clone());
            (operand_maps.len() - 1, second.dtype, stages)
        });
        let source = job.source.dtype.size();
        let converted = output_of(job.source.dtype, &stages).size();
        let context = Context {
            machine: schedule.machine,
            widths: Widths { source, converted, target: job.target_width },
            gaps: job.source.gaps,
            effect: job.effect,
            ordered: must_keep_order(job.target),
            traffic: job.target.size().saturating_mul(source + job.target_width).max(job.whole),
            stages: &stages,
            second,
        };
        let (dst, src) = (job.target.map().clone(), job.source.layout.map().clone());
        if context.ordered || (dst.terms.is_empty() && src.terms.is_empty()) {
            schedule.passes.push(context.plan(dst, src, operand_maps));
        } else {
            for mut maps in into_boxes([dst, src].into_iter().chain(operand_maps).collect()) {
                let (dst, src) = (maps.remove(0), maps.remove(0));
                schedule.passes.push(context.plan(dst, src, maps));
            }
        }
        schedule
    }
}

/// Whether a destination may repeat a position. Index arrays are searched for repeats only where
/// each index stands for several elements: otherwise the search takes as long as the writing.
fn must_keep_order(target: &Layout) -> bool {
    const LEAST_AN_INDEX: usize = 4;
    let indices: usize = target.maps().skip(1).map(Map::size).sum();
    indices > target.size() / LEAST_AN_INDEX || !target.is_distinct()
}

impl Context<'_> {
    fn plan(&self, dst: Map, src: Map, mut operand_maps: Vec<Map>) -> Pass {
        let nest = Nest::simplified(dst, src, &mut operand_maps, self.ordered);
        let pipeline = Pipeline::new(self.stages, &operand_maps);
        let second = self.second.as_ref().map(|(number, dtype, stages)| {
            let (map, pipeline) =
                (operand_maps[*number].clone(), Pipeline::new(stages, &operand_maps));
            Box::new(Second { map, width: dtype.size(), pipeline })
        });
        let choice = choose::choose(&nest, self);
        loops::pass(nest, choice, self, pipeline, second)
    }

    /// Whether elements go to the destination as they are.
    fn is_plain(&self) -> bool {
        self.stages.is_empty() && self.effect == Effect::Copy
    }

    /// Whether the job is too large for the caches, and may write past them.
    fn streams(&self) -> bool {
        self.traffic >= self.machine.cached
            && self.machine.isa.streams()
            && self.effect != Effect::Update
            && !self.ordered
    }

    /// Whether a transposition is too large for the second-level cache, but so small that its
    /// source is likely to be in the last. Prefetching it would then cost more than it saves.
    fn relies_on_the_last_cache(&self, family: &Family) -> bool {
        matches!(family, Family::Transpose { .. })
            && (self.machine.l2 + 1..=self.machine.cached / 2).contains(&self.traffic)
    }

    /// The bytes that an element takes where it takes most.
    fn widest(&self) -> usize {
        let Widths { source, converted, target } = self.widths;
        let second =
            self.second.as_ref().map_or(1, |(_, dtype, stages)| output_of(*dtype, stages).size());
        source.max(converted).max(target).max(second).max(1)
    }
}
