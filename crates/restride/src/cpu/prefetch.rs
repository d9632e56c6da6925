//! Fetching the next tile while this one is worked on.
//!
//! Memory is busiest, and so fastest, when reads and writes flow together. So the kernels report
//! their progress here, and the next tile's lines are requested at the same pace.

use super::arch::prefetch;
use crate::plan::LINE;

/// Lines are owed in fixed point, with this many bits after the point.
const FRACTION: u32 = 16;

/// The lines of a tile that are still to be requested.
#[derive(Clone)]
pub(super) struct Prefetcher<'a> {
    base: *const u8,
    rows: &'a [isize],
    span: usize,
    /// The next line of the current row, and that row's end.
    line: *const u8,
    end: *const u8,
    /// The lines owed for each byte of progress, and so far.
    rate: usize,
    owed: usize,
}

impl<'a> Prefetcher<'a> {
    pub fn idle() -> Self {
        Self::new(std::ptr::null(), &[], 0, 1)
    }

    /// Spreads `span` bytes at each of `rows` over `work` bytes of progress.
    #[inline]
    pub fn new(base: *const u8, rows: &'a [isize], span: usize, work: usize) -> Self {
        // On average over alignments, a span touches this many sixty-fourths of a line.
        let lines = rows.len().saturating_mul(span + LINE);
        let rate =
            (lines.saturating_mul((1 << FRACTION) / LINE) / work.max(1)).min(1 << (FRACTION + 2));
        Self { base, rows, span, line: base, end: base, rate, owed: 0 }
    }

    /// Reports that `bytes` have been filled or stored.
    #[inline(always)]
    pub fn advance(&mut self, bytes: usize) {
        self.owed += bytes * self.rate;
        self.request(self.owed >> FRACTION);
        self.owed &= (1 << FRACTION) - 1;
    }

    /// Requests all that is left.
    pub fn finish(&mut self) {
        self.request(usize::MAX);
    }

    #[inline(always)]
    fn request(&mut self, lines: usize) {
        let mut line = self.line;
        for _ in 0..lines {
            if line >= self.end {
                let Some((&row, rest)) = self.rows.split_first() else { break };
                let start = self.base.wrapping_offset(row);
                (self.rows, self.end) = (rest, start.wrapping_add(self.span));
                line = start.map_addr(|address| address & !(LINE - 1));
            }
            prefetch(line);
            line = line.wrapping_add(LINE);
        }
        self.line = line;
    }
}

/// Requests a stretch of memory at once.
#[inline(always)]
pub(super) fn prefetch_span(start: *const u8, len: usize) {
    for offset in (0..len).step_by(LINE) {
        prefetch(start.wrapping_add(offset));
    }
}
