//! The space that a thread works in. It grows to the largest tile seen, and is kept for the next.

use super::panels::Pitches;
use super::stream::Seams;
use super::tables::Tables;
use super::tiles::Lines;
use crate::loan::{Kept, lend};
use crate::plan::{Footprint, LINE, PassId};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Line(pub [u8; LINE]);

/// Aligned bytes for a panel, with a line to spare at each end that kernels may read and write.
#[derive(Default)]
pub(super) struct Panel(Vec<Line>);

impl Panel {
    /// The start of at least `bytes` initialised bytes.
    #[inline]
    pub fn of(&mut self, bytes: usize) -> *mut u8 {
        let lines = bytes.div_ceil(LINE) + 2;
        if self.0.len() < lines {
            self.0.resize(lines, Line([0; LINE]));
        }
        self.0.as_mut_ptr().wrapping_add(1).cast()
    }
}

#[derive(Default)]
pub(super) struct Scratch {
    /// The pass that the tables, lines and pitches were made for.
    pass: Option<PassId>,
    /// The tables of this tile and the next.
    pub tables: [Tables; 2],
    /// For each footprint.
    pub lines: [Lines; Footprint::COUNT],
    pub pitches: Pitches,
    pub filled: Panel,
    pub stored: StoreScratch,
}

#[derive(Default)]
pub(super) struct StoreScratch {
    pub converted: Panel,
    /// The function's second operand or its results, whichever it has.
    pub other: Panel,
    pub seams: Seams,
}

/// Only enormous elements need a larger panel than this, and it is not kept.
const MOST_KEPT: usize = 1 << 20;

thread_local! {
    static KEPT: Kept<Scratch> = const { Kept::new(None) };
}

/// Lends out this thread's scratch space, with what it holds of this pass and nothing of another.
#[inline]
pub(super) fn with_scratch(pass: PassId, work: impl FnOnce(&mut Scratch)) {
    lend(&KEPT, |scratch| {
        if scratch.pass.replace(pass) != Some(pass) {
            scratch.tables.iter_mut().for_each(Tables::forget);
            scratch.lines.iter_mut().for_each(Lines::forget);
            scratch.pitches.forget();
        }
        work(scratch);
        let Scratch { filled, stored: StoreScratch { converted, other, .. }, .. } = scratch;
        for panel in [filled, converted, other] {
            if panel.0.len() > MOST_KEPT / LINE {
                *panel = Panel::default();
            }
        }
    });
}
