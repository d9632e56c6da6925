//! The loop over tiles, which looks one tile ahead.

use std::ops::Range;

use super::panels::Work;
use super::prefetch::{Prefetcher, list_lines};
use super::scratch::{Scratch, with_scratch};
use super::store::Storer;
use super::tables::{Tables, Tile};
use super::{Buffers, Function, Isa};
use crate::layout::Digit;
use crate::plan::{Footprint, Pass, Rows};

/// Runs a range of a pass's tiles on this thread.
///
/// # Safety
///
/// As for [`super::run`]. No other thread may be running the same tiles.
pub(super) unsafe fn run(
    pass: &Pass,
    isa: Isa,
    buffers: Buffers,
    function: Option<&dyn Function>,
    range: Range<usize>,
) {
    let digits = &pass.outer_dst.digits;
    // A size has fewer digits than bits, and three more count pieces.
    let outer = &mut [0; usize::BITS as usize + 3][..digits.len()];
    let mut rest = range.start;
    for (value, digit) in outer.iter_mut().zip(digits).rev().take_while(|_| range.start > 0) {
        (*value, rest) = (rest % digit.len, rest / digit.len);
    }
    with_scratch(pass.id, |Scratch { tables, lines, pitches, filled, stored, .. }| {
        let [mut current, mut following] = tables.each_mut();
        let storer = &mut Storer::new(pass, isa, buffers.second, function, stored);
        let mut next = Some(current.load(pass, buffers, outer));
        let mut left = range.len();
        while let Some(tile) = &next.take() {
            left -= 1;
            if left > 0 {
                count_on(outer, digits);
                next = Some(following.load(pass, buffers, outer));
            }
            let mut prefetcher = match &next {
                Some(next) if !pass.footprints.is_empty() => {
                    let footprint = &pass.footprints[next.footprint];
                    let elements = tile.rows.len() * tile.runs.len() * tile.cells.len() * pass.cell;
                    // Rows are skipped only where they are adjacent runs.
                    let skipped = next.rows.start * pass.run.len * pass.widths.source;
                    let start = next.source.wrapping_offset(footprint.low).wrapping_add(skipped);
                    let lines = lines[next.footprint].of(pass, footprint, next, following);
                    Prefetcher::new(start, lines, elements * storer.progress_per_element())
                }
                _ => Prefetcher::idle(),
            };
            let first_row = |next: &Tile| {
                next.source.wrapping_offset(following.across_src.offsets[next.rows.start])
            };
            let upcoming = next.as_ref().map(first_row);
            let mut work =
                Work { pass, isa, tile, upcoming, tables: current, pitches, filled, storer };
            // SAFETY: the tables hold this tile's offsets.
            unsafe { work.panels(&mut prefetcher) };
            prefetcher.finish();
            std::mem::swap(&mut current, &mut following);
        }
    });
}

fn count_on(values: &mut [usize], digits: &[Digit]) {
    for (value, digit) in values.iter_mut().zip(digits).rev() {
        *value = if *value + 1 == digit.len { 0 } else { *value + 1 };
        if *value > 0 {
            break;
        }
    }
}

/// An offset in each cache line of a footprint. The list is kept while it stays right.
#[derive(Default)]
pub(super) struct Lines {
    offsets: Vec<isize>,
    rows: Vec<isize>,
}

impl Lines {
    pub fn forget(&mut self) {
        self.offsets.clear();
    }

    fn of(&mut self, pass: &Pass, footprint: &Footprint, tile: &Tile, tables: &Tables) -> &[isize] {
        let (rows, side, range) = match &footprint.rows {
            Rows::Along => (&tables.along_src.offsets, &pass.along.src, tile.runs.clone()),
            Rows::Across => (&tables.across_src.offsets, &pass.across.src, tile.rows.clone()),
            Rows::Fixed(map) => {
                if self.offsets.is_empty() {
                    self.rows.resize(map.size(), 0);
                    map.offsets(0, |_| 0, &mut self.rows);
                    list_lines(&self.rows, footprint.span, &mut self.offsets);
                }
                return &self.offsets;
            }
        };
        if self.offsets.is_empty() || !side.map.terms.is_empty() {
            list_lines(rows, footprint.span, &mut self.offsets);
        }
        let each = self.offsets.len() / rows.len();
        &self.offsets[range.start * each..range.end * each]
    }
}
