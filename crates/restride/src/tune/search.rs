//! The search for the fastest tactic, one change at a time.
//!
//! Other programs only ever make a trial slower. So each tactic's best time counts, and when a change
//! seems to win, the tactic that it would replace is timed again.

use crate::plan::{Order, Store, Tactic};

/// A tactic to try, given the best so far.
pub(super) type Change = fn(Tactic) -> Tactic;

pub(super) struct Rules {
    /// Those that matter most come first.
    pub changes: &'static [Change],
    /// The trials of the best tactic in a row, at first and whenever a change seems to beat it.
    defences: u8,
    /// A change wins if it takes at most this share of the time.
    margin: f64,
}

/// For a job that should fit the caches. It takes several runs to settle in the last one, and as many
/// to return there after streaming.
pub(super) const IN_CACHE: Rules = Rules {
    changes: &[
        |best| Tactic { by_units: Some(Order::Rows), ..best },
        |best| Tactic { by_units: Some(Order::Columns), ..best },
        |best| Tactic { row: 3, narrow_panels: true, ..best },
        |best| Tactic { store: Some(Store::Staged), ..best },
        |best| Tactic { prefetch: Some(true), ..best },
        |best| Tactic { prefetch: Some(false), ..best },
        |best| Tactic { store: Some(Store::Cached), ..best },
        |best| Tactic { row: -1, ..best },
        |_| Tactic { store: Some(Store::Streaming), prefetch: Some(true), ..Tactic::default() },
    ],
    defences: 8,
    margin: 0.92,
};

/// For a job that goes to memory.
pub(super) const IN_MEMORY: Rules = Rules {
    changes: &[
        |best| Tactic { by_units: Some(Order::Rows), ..best },
        |best| Tactic { by_units: Some(Order::Columns), ..best },
        |best| Tactic { row: -1, ..best },
        |best| Tactic { row: if best.row < 0 { -2 } else { 1 }, ..best },
        |best| Tactic { row: if best.row > 0 { 2 } else { best.row }, ..best },
        |best| Tactic { follows_source: true, ..best },
        |best| Tactic { store: Some(Store::Streaming), ..best },
        |best| Tactic { store: Some(Store::Cached), ..best },
        |best| Tactic { store: Some(Store::Staged), ..best },
        |best| Tactic { prefetch: Some(true), ..best },
        |best| Tactic { prefetch: Some(false), ..best },
    ],
    defences: TRIALS,
    margin: 0.96,
};

/// The trials of a change in a row. The first leaves the caches as the second should find them.
const TRIALS: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Trial { tactic: Tactic, best: Tactic },
    Winner(Tactic),
}

pub(super) struct Search {
    rules: &'static Rules,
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
    pub fn new(rules: &'static Rules, best: Tactic) -> Self {
        let time = f64::INFINITY;
        Self { rules, best, best_time: time, change: 0, turn: Turn::First, trials: 0, time }
    }

    pub fn next(&self) -> Next {
        let best = self.best;
        match (self.rules.changes.get(self.change), self.turn) {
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
        let wanted = if matches!(self.turn, Turn::Change) { TRIALS } else { self.rules.defences };
        if self.trials < wanted {
            return;
        }
        match self.turn {
            Turn::First => {
                self.best_time = self.time;
                self.go_on(0, Turn::Change);
            }
            Turn::Change if self.time < self.rules.margin * self.best_time => {
                self.go_on(self.change, Turn::Again(self.time));
            }
            Turn::Change => self.go_on(self.change + 1, Turn::Change),
            Turn::Again(changed) => {
                self.best_time = self.best_time.min(self.time);
                if changed < self.rules.margin * self.best_time {
                    (self.best, self.best_time) =
                        (self.rules.changes[self.change](self.best), changed);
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
