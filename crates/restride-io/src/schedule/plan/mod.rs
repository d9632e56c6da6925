//! Schedules: plain data that says how a chain is cut into boxes.

mod chunked;
mod estimate;
mod print;
mod route;
mod search;

use std::ops::AddAssign;

use restride::{Chain, Order, RegionOptions};

use self::estimate::Estimator;
use super::failure::{Failure, Result};
use super::grid::{Grid, Windows};
use super::tuning::Tuning;
use super::{InputKind, OutputKind};

/// How one chain gets from its source to its destination within a memory budget.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// If set, so many of the source's chunks are decoded to scratch, each when it is first needed,
    /// and all else reads them there.
    pub(super) unpacked: Option<usize>,
    /// If set, the source goes to a scratch file first, and the parts read that.
    pub(super) stage: Option<Box<Stage>>,
    /// One for the whole chain, or one for each of [`Chain::parts`]. An empty output has none.
    pub(super) parts: Vec<Part>,
    /// If set, the parts go to a scratch file, and this then copies that to the output.
    pub(super) replay: Option<Part>,
    /// The bytes of the chain's own tables.
    pub(super) tables: usize,
    pub(super) tuning: Tuning,
}

/// The passes of a [`Schedule`], while they are being chosen.
#[derive(Default)]
struct Route {
    unpacked: Option<usize>,
    stage: Option<Box<Stage>>,
    parts: Vec<Part>,
    replay: Option<Part>,
    cost: f64,
}

/// A pass that decodes the rows of the source that a chain reaches.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub part: Part,
    /// Selects those rows.
    pub copy: Chain,
    /// Makes the output from the scratch file, with its byte 0 at `offset`.
    pub rest: Chain,
    pub offset: u64,
}

/// The threads that work on chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Crew {
    pub workers: usize,
    /// The most bytes that one takes at a time of a chunk that is not encoded.
    pub piece: usize,
}

/// A stretch of the output, and its boxes.
#[derive(Clone, Debug)]
pub(super) struct Part {
    /// Over the part's [`Chain::natural_shape`], or over a shape that shows the chunks' axes.
    pub boxes: Grid,
    /// The sides of the output's chunks, if they are written whole.
    pub units: Vec<usize>,
    pub crew: Crew,
    /// If set, a first pass sorts the source of each group into the scratch file, box by box.
    pub groups: Option<Grid>,
    /// The bytes of an element of the output.
    pub width: usize,
    pub buffers: Buffers,
    pub traffic: Traffic,
    /// If the part reads nearly all that it spans: how many bytes it reads between one run and the
    /// run that follows it in the source.
    pub revisit: Option<u64>,
    /// In the units of [`Tuning`].
    cost: f64,
}

/// The bytes that a part allocates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Buffers {
    /// For a box's region. A box whose region is larger runs in halves.
    pub input: usize,
    pub output: usize,
    /// How many of each there are: two where the stages overlap.
    pub copies: usize,
    /// For the ends of runs that wait for the next box.
    pub seams: usize,
    /// For the lists of one region.
    pub lists: usize,
    /// For a region's runs, to sort them into chunks.
    pub runs: usize,
    /// For the chunks and the codecs of all workers.
    pub crew: usize,
}

/// What a part moves. It is exact for strides, and otherwise estimated from a few boxes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Traffic {
    pub source: Runs,
    /// Written once and read once.
    pub scratch: Runs,
    pub output: Runs,
    /// The chunks that go through a codec.
    pub decoded: u64,
    pub encoded: u64,
}

/// Contiguous stretches of a file, each of which takes a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Runs {
    pub count: u64,
    pub bytes: u64,
}

impl Schedule {
    /// Plans a copy within `memory` bytes, which the chain's own tables count against.
    pub fn new(chain: &Chain, from: InputKind, to: OutputKind, memory: usize) -> Result<Self> {
        Self::tuned(chain, from, to, memory, Tuning::DEFAULT)
    }

    pub(super) fn tuned(
        chain: &Chain,
        from: InputKind,
        to: OutputKind,
        memory: usize,
        tuning: Tuning,
    ) -> Result<Self> {
        let bytes = Chain::new(chain.dtype(), chain.shape(), Order::C)?.byte_range().len();
        let tables = chain.table_bytes();
        // Tables that fill the budget would leave boxes too small to make headway.
        let floor = (memory / 8).min(tuning.overdraft / 4).max(tuning.least_memory);
        let budget = memory.saturating_sub(tables).max(floor);
        let crew = Crew { workers: 1, piece: tuning.piece };
        let mut estimator = Estimator { from, to, budget, tuning, crew, copies: 2 };
        // So would chunks. Beyond the overdraft, the job is then refused with what it needs.
        let chunks = estimator.least_for_chunks();
        let beside = (chunks / 2).min(tuning.overdraft / 4).max(tuning.least_memory);
        estimator.budget = budget.max(chunks.saturating_add(beside));
        let Route { unpacked, stage, parts, replay, .. } =
            if bytes == 0 { Route::default() } else { estimator.route(chain)? };
        let schedule = Self { unpacked, stage, parts, replay, tables, tuning };
        match schedule.memory() {
            needed if bytes > 0 && needed > memory.saturating_add(tuning.overdraft) => {
                Err(Failure::Budget { needed, given: memory })
            }
            _ => Ok(schedule),
        }
    }

    /// What a run's progress adds up to: the output's bytes, once for each pass.
    pub fn work(&self) -> u64 {
        self.all().map(|part| part.bytes() * part.passes()).sum()
    }

    pub(super) fn passes(&self) -> u64 {
        let detours = [self.unpacked.is_some(), self.stage.is_some(), self.replay.is_some()];
        let detours: u64 = detours.into_iter().map(u64::from).sum();
        self.parts.iter().map(Part::passes).max().unwrap_or(0) + detours
    }

    /// The most bytes in tables and buffers at any time.
    pub(super) fn memory(&self) -> usize {
        self.tables.saturating_add(most_buffers(self.all()))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Part> {
        self.stage.iter().map(|stage| &stage.part).chain(&self.parts).chain(&self.replay)
    }
}

impl Route {
    fn all(&self) -> impl Iterator<Item = &Part> {
        self.stage.iter().map(|stage| &stage.part).chain(&self.parts).chain(&self.replay)
    }

    fn buffers(&self) -> usize {
        most_buffers(self.all())
    }
}

fn most_buffers<'a>(parts: impl Iterator<Item = &'a Part>) -> usize {
    parts.map(|part| part.buffers.total()).max().unwrap_or(0)
}

fn cost(parts: &[Part]) -> f64 {
    parts.iter().map(|part| part.cost).sum()
}

impl Part {
    pub fn size(&self) -> usize {
        self.boxes.shape.iter().product()
    }

    /// The bytes of the output.
    pub fn bytes(&self) -> u64 {
        (self.size() * self.width) as u64
    }

    fn passes(&self) -> u64 {
        1 + u64::from(self.groups.is_some())
    }

    pub fn windows(&self) -> Windows {
        self.boxes.windows().in_units(&self.units)
    }

    /// For regions that must keep to this part's buffers.
    pub fn options(&self) -> RegionOptions {
        RegionOptions::new().memory(self.buffers.lists)
    }
}

impl Buffers {
    /// Regions whose lists are alive at once: a group's, a box's, and the last box's chain.
    const LISTS: usize = 3;

    pub fn total(&self) -> usize {
        let boxes = self.input.saturating_add(self.output).saturating_mul(self.copies);
        let others = [self.seams, Self::LISTS * self.lists, self.runs, self.crew];
        others.into_iter().fold(boxes, usize::saturating_add)
    }
}

impl AddAssign for Runs {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}
