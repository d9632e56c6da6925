//! Choosing between plans by timing them on the job itself.
//!
//! Which stores, prefetches and tiles are fastest differs from one processor to the next. So the first
//! large jobs of each [`Kind`] run as **trials**: slab by slab, each slab under the [`Tactic`] that
//! the kind's [`Search`] wants timed. Nothing is copied twice. A job that fits the caches is a single
//! slab, since its speed depends on what the last such job left there. Once a search has ended, its
//! winner serves that kind for the rest of the process.

#![forbid(unsafe_code)]

mod kind;
mod search;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::time::Instant;

use self::kind::Kind;
use self::search::{Next, Search};
use crate::machine::Machine;
use crate::plan::{Job, Planner, Schedule, Shift, Tactic, with_schedule};

/// The kinds that are remembered. One takes the place of another that has the same slot.
const SLOTS: usize = 1024;
/// A job too large for the caches is cut into at most so many slabs, which is about a whole search.
const MOST_SLABS: usize = 32;

/// Nobody waits for these locks, since `fork` may leave one held.
static SEARCHES: [Mutex<Option<(Kind, Search)>>; SLOTS] = [const { Mutex::new(None) }; SLOTS];

/// Passes schedules to `run` that together do the job once. `is_fresh` tells whether the destination's
/// pages have yet to be faulted in.
#[inline]
pub(crate) fn run(job: &Job<'_>, is_fresh: impl FnOnce() -> bool, run: &dyn Fn(&Schedule, Shift)) {
    let machine = Machine::current();
    // The pieces of a large job come one after another, so a shorter timing will do for them.
    let least = if job.whole >= machine.cached { machine.trial / 16 } else { machine.trial };
    let traffic = job.traffic();
    // Asking takes a system call, and allocators keep the memory of smaller arrays.
    let usual = Tactic { is_fresh: traffic >= machine.cached && is_fresh(), ..Tactic::default() };
    if traffic < least {
        return with_schedule(job, usual, run);
    }
    let kind = Kind::of(job, usual);
    match with_search(kind, |search| search.next()) {
        Some(Next::Trial { .. }) => run_trials(job, kind, run),
        Some(Next::Winner(tactic)) => with_schedule(job, tactic, run),
        None => with_schedule(job, usual, run),
    }
}

/// Gives nothing if another thread has the search just now.
fn with_search<T>(kind: Kind, visit: impl FnOnce(&mut Search) -> T) -> Option<T> {
    let mut slot = SEARCHES[kind.number as usize % SLOTS].try_lock().ok()?;
    slot.take_if(|(own, _)| *own != kind);
    let rules = if kind.fits_the_caches { &search::IN_CACHE } else { &search::IN_MEMORY };
    Some(visit(&mut slot.get_or_insert_with(|| (kind, Search::new(rules, kind.usual))).1))
}

fn run_trials(job: &Job<'_>, kind: Kind, run: &dyn Fn(&Schedule, Shift)) {
    let (planner, size) = (Planner::new(job), job.target.size());
    let least = Machine::current().trial.saturating_mul(2).saturating_mul(crate::threads());
    let most = if kind.fits_the_caches { 1 } else { MOST_SLABS };
    let count = (job.traffic() / least.max(1)).clamp(1, most);
    let slabs = planner.slabs(size.div_ceil(count));
    let (mut done, mut best) = (0, kind.usual);
    while done < slabs.count() {
        let tactic;
        (tactic, best) = match with_search(kind, |search| search.next()) {
            Some(Next::Trial { tactic, best }) => (tactic, best),
            ended => {
                let best = if let Some(Next::Winner(winner)) = ended { winner } else { best };
                return run(&planner.of_slabs(slabs, done..slabs.count(), best), Shift::default());
            }
        };
        let of = |tactic| planner.of_slabs(slabs, done..done + 1, tactic);
        let schedule = of(tactic);
        if tactic != best && schedule.runs_like(&of(best)) {
            with_search(kind, |search| search.skip(tactic));
            continue;
        }
        let start = Instant::now();
        run(&schedule, Shift::default());
        let time = start.elapsed().as_secs_f64() / schedule.traffic().max(1) as f64;
        with_search(kind, |search| search.record(tactic, time));
        done += 1;
    }
}
