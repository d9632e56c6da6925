//! The schedules that a thread made last. Programs copy the same few layouts over and over, and
//! planning takes as long as moving some tens of kilobytes.

use super::{Effect, Gaps, Job, Schedule, Tactic};
use crate::DType;
use crate::element::Op;
use crate::layout::Map;
use crate::loan::{Kept, lend};
use crate::machine::Machine;

const KEPT: usize = 8;
/// Beside a job of more elements than this, planning does not show.
const MOST_ELEMENTS: usize = 1 << 20;

/// How far a job's layouts lie from those that its schedule was made for, in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shift {
    pub source: isize,
    pub target: isize,
}

/// A schedule, and all that it depends on.
struct Entry {
    source: Map,
    target: Map,
    ops: Vec<Op>,
    rest: Rest,
    schedule: Schedule,
}

#[derive(PartialEq)]
struct Rest {
    dtype: DType,
    gaps: Gaps,
    target_width: usize,
    effect: Effect,
    distinct: bool,
    whole: usize,
    tactic: Tactic,
    machine: Machine,
}

#[derive(Default)]
struct Recent {
    entries: [Option<Entry>; KEPT],
    oldest: usize,
}

thread_local! {
    static RECENT: Kept<Recent> = const { Kept::new(None) };
}

/// Lends out a schedule for the job, which is one made before if they differ only in where they
/// start.
pub(crate) fn with_schedule(job: &Job<'_>, tactic: Tactic, run: impl FnOnce(&Schedule, Shift)) {
    if !is_worth_keeping(job) {
        return run(&Schedule::new(job, tactic), Shift::default());
    }
    lend(&RECENT, |recent| {
        let entry = recent.entry_for(job, tactic);
        let shift = Shift {
            source: job.source.layout.map().offset - entry.source.offset,
            target: job.target.map().offset - entry.target.offset,
        };
        run(&entry.schedule, shift);
    });
}

/// Only strides are kept, so that no index array outlives its view.
fn is_worth_keeping(job: &Job<'_>) -> bool {
    job.second.is_none()
        && job.source.layout.map().terms.is_empty()
        && job.target.map().terms.is_empty()
        && (1..=MOST_ELEMENTS).contains(&job.target.size())
        && job.source.ops.iter().all(Op::is_light)
}

impl Recent {
    fn entry_for(&mut self, job: &Job<'_>, tactic: Tactic) -> &Entry {
        let (source, target, ops) = (job.source.layout.map(), job.target.map(), job.source.ops);
        let rest = Rest {
            dtype: job.source.dtype,
            gaps: job.source.gaps,
            target_width: job.target_width,
            effect: job.effect,
            distinct: job.target.is_distinct(),
            whole: job.whole,
            tactic,
            machine: Machine::current(),
        };
        let fits = |entry: &Entry| {
            entry.source.digits == source.digits
                && entry.target.digits == target.digits
                && entry.rest == rest
                && Op::are_same(&entry.ops, ops)
        };
        let found = self.entries.iter().position(|entry| entry.as_ref().is_some_and(fits));
        let place = found.unwrap_or_else(|| {
            let place = self.oldest;
            (self.entries[place], self.oldest) = (None, (place + 1) % KEPT);
            place
        });
        self.entries[place].get_or_insert_with(|| {
            let (source, target, ops) = (source.clone(), target.clone(), ops.to_vec());
            Entry { source, target, ops, rest, schedule: Schedule::new(job, tactic) }
        })
    }
}
