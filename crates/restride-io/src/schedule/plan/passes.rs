//! Schedules: plain data that says how a chain is cut into boxes.

use restride::{Chain, Order};

use super::estimate::{Estimator, ReadCost};
use super::route::{Route, Stage, most_buffers};
use super::sweep::{Sweep, Workers};
use crate::schedule::tuning::Tuning;
use crate::store::failure::{Failure, Result};
use crate::store::output::OutputKind;

/// How one chain gets from its source to its destination within a memory budget.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    /// If set, so many of the source's chunks are decoded to scratch, each when it is first needed,
    /// and all else reads them there.
    pub(in crate::schedule) unpacked: Option<usize>,
    /// If set, the source goes to a scratch file first, and the sweeps read that.
    pub(in crate::schedule) stage: Option<Box<Stage>>,
    /// One for the whole chain, or one for each of [`Chain::parts`]. An empty output has none.
    pub(in crate::schedule) sweeps: Vec<Sweep>,
    /// If set, the sweeps go to a scratch file, and this then copies that to the output.
    pub(in crate::schedule) replay: Option<Sweep>,
    /// The bytes of the chain's own tables.
    pub(in crate::schedule) tables: usize,
    pub(in crate::schedule) tuning: Tuning,
}

impl Schedule {
    /// Plans a copy within `memory` bytes, which the chain's own tables count against.
    pub fn new(chain: &Chain, from: &dyn ReadCost, to: OutputKind, memory: usize) -> Result<Self> {
        Self::tuned(chain, from, to, memory, Tuning::DEFAULT)
    }

    pub(in crate::schedule) fn tuned(
        chain: &Chain,
        from: &dyn ReadCost,
        to: OutputKind,
        memory: usize,
        tuning: Tuning,
    ) -> Result<Self> {
        let bytes = Chain::new(chain.dtype(), chain.shape(), Order::C)?.byte_range().len();
        let tables = chain.table_bytes();
        // Tables that fill the budget would leave boxes too small to make headway.
        let floor = (memory / 8).min(tuning.overdraft / 4).max(tuning.least_memory);
        let budget = memory.saturating_sub(tables).max(floor);
        let workers = Workers { count: 1, readers: 1, piece: tuning.piece };
        let mut estimator = Estimator { from, to, budget, tuning, workers, copies: 2 };
        // The buffers also get some room beside the largest chunk. If that exceeds the budget by more
        // than the overdraft, the job is refused below, with what it needs.
        let chunks = estimator.least_for_chunks();
        let beside = (chunks / 2).min(tuning.overdraft / 4).max(tuning.least_memory);
        estimator.budget = budget.max(chunks.saturating_add(beside));
        let Route { unpacked, stage, sweeps, replay, .. } =
            if bytes == 0 { Route::default() } else { estimator.route(chain)? };
        let schedule = Self { unpacked, stage, sweeps, replay, tables, tuning };
        match schedule.memory() {
            needed if bytes > 0 && needed > memory.saturating_add(tuning.overdraft) => {
                Err(Failure::Budget { needed, given: memory })
            }
            _ => Ok(schedule),
        }
    }

    /// What a run's progress adds up to: the output's bytes, once for each pass.
    pub fn work(&self) -> u64 {
        self.all().map(|sweep| sweep.bytes() * sweep.passes()).sum()
    }

    pub(in crate::schedule) fn passes(&self) -> u64 {
        let detours = [self.unpacked.is_some(), self.stage.is_some(), self.replay.is_some()];
        let detours: u64 = detours.into_iter().map(u64::from).sum();
        self.sweeps.iter().map(Sweep::passes).max().unwrap_or(0) + detours
    }

    /// The most bytes in tables and buffers at any time.
    pub(in crate::schedule) fn memory(&self) -> usize {
        self.tables.saturating_add(most_buffers(self.all()))
    }

    pub(in crate::schedule) fn all(&self) -> impl Iterator<Item = &Sweep> {
        self.stage.iter().map(|stage| &stage.sweep).chain(&self.sweeps).chain(&self.replay)
    }
}
