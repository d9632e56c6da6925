//! The search for the fastest tactic, one change at a time.
//!
//! Other programs only ever make a trial slower. So each tactic's best time counts, and when a change
//! seems to win, the tactic that it would replace is timed again.

use crate::plan::{Store, Tactic};

/// A tactic to try, given the best so far.
pub(super) type Change = fn(Tactic) -> Tactic;

/// The changes for a job that should fit the caches, those that matter most first.
pub(super) const IN_CACHE: &[Change] = &[
    |best| Tactic { row: 3, narrow_panels: true, ..best },
    |best| Tactic { store: Some(Store::Staged), ..best },
    |_| Tactic { store: Some(Store::Streaming), prefetch: Some(true), ..Tactic::default() },
    |best| Tactic { prefetch: Some(true), ..best },
    |best| Tactic { prefetch: Some(false), ..best },
    |best| Tactic { store: Some(Store::Cached), ..best },
    |best| Tactic { row: -1, ..best },
];

/// Likewise for a job that goes to memory.
pub(super) const IN_MEMORY: &[Change] = &[
    |best| Tactic { row: -1, ..best },
    |best| Tactic { row: if best.row < 0 { -2 } else { 1 }, ..best },
    |best| Tactic { follows_source: true, ..best },
    |best| Tactic { store: Some(Store::Cached), ..best },
    |best| Tactic { store: Some(Store::Staged), ..best },
    |best| Tactic { prefetch: Some(true), ..best },
    |best| Tactic { prefetch: Some(false), ..best },
];

/// The trials of a tactic in a row. The first leaves the caches as the second should find them.
const TRIALS: u8 = 2;
/// A change wins if it takes at most this share of the time.
const MARGIN: f64 = 0.96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Trial { tactic: Tactic, best: Tactic },
    Winner(Tactic),
}

pub(super) struct Search {
    changes: &'static [Change],
    best: Tactic,
    best_time: f64,
    /// The number of the change that is in question.
    change: usize,
    turn: Turn,
    /// The trials of this turn so far, and their least time.
    trials: u8,
    time: f64,
}

/// What is being timed.
#[derive(Clone, Copy)]
enum Turn {
    /// The planner's own estimate.
    First,
    Change,
    /// The best tactic again, after the change took this time.
    Again(f64),
}

impl Search {
    pub fn new(changes: &'static [Change]) -> Self {
        let (best, time) = (Tactic::default(), f64::INFINITY);
        Self { changes, best, best_time: time, change: 0, turn: Turn::First, trials: 0, time }
    }

    pub fn next(&self) -> Next {
        let best = self.best;
        match (self.changes.get(self.change), self.turn) {
            (None, _) => Next::Winner(best),
            (Some(change), Turn::Change) => Next::Trial { tactic: change(best), best },
            (Some(_), Turn::First | Turn::Again(_)) => Next::Trial { tactic: best, best },
        }
    }

    /// Whether this is the tactic to time. Another thread may have moved the search on.
    fn wants(&self, own: Tactic) -> bool {
        matches!(self.next(), Next::Trial { tactic, .. } if tactic == own)
    }

    /// Passes over a change that makes no difference to the plan.
    pub fn skip(&mut self, tactic: Tactic) {
        if self.wants(tactic) {
            self.go_on(self.change + 1, Turn::Change);
        }
    }

    /// Takes in a trial's time for each byte.
    pub fn record(&mut self, tactic: Tactic, time: f64) {
        if !self.wants(tactic) {
            return;
        }
        (self.trials, self.time) = (self.trials + 1, self.time.min(time));
        if self.trials < TRIALS {
            return;
        }
        match self.turn {
            Turn::First => {
                self.best_time = self.time;
                self.go_on(0, Turn::Change);
            }
            Turn::Change if self.time < MARGIN * self.best_time => {
                self.go_on(self.change, Turn::Again(self.time));
            }
            Turn::Change => self.go_on(self.change + 1, Turn::Change),
            Turn::Again(changed) => {
                self.best_time = self.best_time.min(self.time);
                if changed < MARGIN * self.best_time {
                    (self.best, self.best_time) = (self.changes[self.change](self.best), changed);
                }
                self.go_on(self.change + 1, Turn::Change);
            }
        }
    }

    fn go_on(&mut self, change: usize, turn: Turn) {
        (self.change, self.turn, self.trials, self.time) = (change, turn, 0, f64::INFINITY);
        if matches!(turn, Turn::Change) && self.wants(self.best) {
            self.go_on(change + 1, turn);
        }
    }
}
