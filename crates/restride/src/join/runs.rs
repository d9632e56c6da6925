//! Copying from a join whose parts are plain runs of bytes, such as a batch of rows, with no cutting.

use std::ops::Range;

use smallvec::SmallVec;

use super::{AnyView, Base, Join, Pad, PartLayout};
use crate::layout::{Bundle, Digit, Map};
use crate::view::memory::Memory;
use crate::{Chain, cpu};

/// The parts that are looked up before any of them is copied, so that their cache misses overlap.
const BATCH: usize = 16;
/// The bytes of a run that are asked for then. The processor finds the others by itself.
const FETCHED: usize = 512;

impl PartLayout {
    /// The part's elements, if they lie end to end in its source and at the start of its place.
    fn run(&self) -> Option<usize> {
        let (map, width) = (self.chain.layout.map(), self.chain.source.size());
        let only_trails = self.margins.as_ref().is_none_or(|margins| {
            let (&[before, ..], inner) = margins.ends.split_first().expect("there is a margin");
            before == 0 && inner.iter().all(|&[before, inside, all]| before == 0 && inside == all)
        });
        (only_trails && self.chain.ops.is_empty() && is_run(map, width)).then(|| map.size())
    }
}

/// Whether a map's offsets rise in steps of `width`.
fn is_run(map: &Map, width: usize) -> bool {
    let mut digits = map.digits.iter().rev().filter(|digit| digit.len > 1);
    let next = |run: isize, digit: &Digit| {
        (digit.stride == run).then(|| run.wrapping_mul(digit.len as isize))
    };
    map.terms.is_empty() && digits.try_fold(width as isize, next).is_some()
}

impl AnyView<'_> {
    /// Whether [`Join::copy_runs`] can copy all of this view of a join to a destination.
    pub(super) fn is_runs_of(&self, join: &Join<'_>, to: &Chain) -> bool {
        !join.runs.is_empty()
            && self.chain.ops.is_empty()
            && is_run(self.chain.layout.map(), 1)
            && is_run(to.layout.map(), to.source.size())
    }
}

impl Join<'_> {
    /// For each layout, its [run](PartLayout::run). It is empty unless every part is one, in memory.
    pub(super) fn find_runs(&self) -> Vec<Run> {
        let is_plain = (self.rows == 1 || self.layouts.iter().all(|own| own.margins.is_none()))
            && self.totals.depth == 1
            && self.totals.in_memory
            && matches!(self.pad, Pad::Constant(_));
        let run =
            |own: &PartLayout| Some(Run { len: own.run()?, offset: own.chain.layout.map().offset });
        is_plain.then(|| self.layouts.iter().map(run).collect()).flatten().unwrap_or_default()
    }

    pub(super) fn row_len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    /// Copies the positions of a bundle's second map to the offsets of its first, if both are runs and
    /// so are the parts. Says whether it did.
    ///
    /// # Safety
    ///
    /// As for [`put`](super::copy::put). The first map must be valid for the memory.
    pub(super) unsafe fn copy_runs(&self, maps: &Bundle, memory: Memory) -> bool {
        let (width, [place, positions]) = (self.dtype.size(), &maps[..]) else { return false };
        if self.runs.is_empty() || !is_run(place, width) || !is_run(positions, 1) {
            return false;
        }
        let (start, row_len) = (positions.offset as usize, self.row_len());
        let (end, mut at) = (start + positions.size(), start);
        while at < end {
            let to = memory.start.wrapping_offset(place.offset).wrapping_add((at - start) * width);
            let (row, column, whole) = (at / row_len, at % row_len, (end - at) / row_len);
            let by_rows = column == 0 && whole > 1;
            let count = if by_rows { whole * row_len } else { (end - at).min(row_len - column) };
            // SAFETY: these are the next positions, and the next places of the destination.
            let is_done = unsafe {
                match by_rows {
                    true => self.copy_rows(row..row + whole, to),
                    false => self.copy_in_row(row, column..column + count, to),
                }
            };
            if !is_done {
                return false;
            }
            at += count;
        }
        true
    }

    /// # Safety
    ///
    /// The rows must be the join's, and `to` must have room for them, apart from every source.
    unsafe fn copy_rows(&self, rows: Range<usize>, to: *mut u8) -> bool {
        let first_row = |number: usize| {
            let bytes = self.range(number).len() * self.dtype.size();
            Some((self.run_of(number)?.0.wrapping_add(rows.start * bytes), bytes))
        };
        let parts: Option<SmallVec<[_; BATCH]>> = (0..self.parts.len()).map(first_row).collect();
        // SAFETY: a part of a join of several rows has no margins, so its run holds all its rows.
        parts
            .map(|parts| unsafe { cpu::copy_side_by_side(self.dtype, &parts, rows.len(), to) })
            .is_some()
    }

    /// # Safety
    ///
    /// As for [`Self::copy_rows`], with a part of one row.
    unsafe fn copy_in_row(&self, row: usize, columns: Range<usize>, mut to: *mut u8) -> bool {
        let (width, Pad::Constant(fill)) = (self.dtype.size(), &self.pad) else { return false };
        let (Range { start, end }, mut at) = (columns.clone(), columns.start);
        let parts = self.ends.partition_point(|&own| own <= start)
            ..self.ends.partition_point(|&own| own < end) + 1;
        for first in parts.clone().step_by(BATCH) {
            let batch = first..parts.end.min(first + BATCH);
            let mut sources = [None; BATCH];
            for (source, number) in sources.iter_mut().zip(batch.clone()) {
                *source = self.run_of(number);
            }
            for (source, number) in sources.into_iter().zip(batch) {
                let Some((from, len)) = source else { return false };
                let range = self.range(number);
                let skipped = row * range.len() + at - range.start;
                let count = range.end.min(end) - at;
                let own = len.saturating_sub(skipped).min(count);
                // SAFETY: the part's run lies in its source, and these are the next places of the
                // destination's.
                unsafe {
                    cpu::copy_run(self.dtype, from.wrapping_add(skipped * width), to, own);
                    if own < count {
                        let fill = fill.element().map_or(&[0][..], |(_, bytes)| bytes);
                        let (to, len) = (to.add(own * width), (count - own) * width);
                        cpu::fill_run(fill.as_ptr(), fill.len(), to, len);
                    }
                    (to, at) = (to.add(count * width), at + count);
                }
            }
        }
        true
    }

    /// Where a part's elements start, and how many there are. There are none if they exceed the source.
    #[inline]
    fn run_of(&self, number: usize) -> Option<(*const u8, usize)> {
        let part = &self.parts[number];
        let (Base::One(own), Run { len, offset }) = (&part.base, self.runs[part.layout]) else {
            return None;
        };
        let (memory, offset) = (own.memory()?.memory, usize::try_from(offset + part.shift).ok()?);
        let start = memory.start.wrapping_add(offset).cast_const();
        cpu::prefetch_span(start, FETCHED.min(len * self.dtype.size()));
        (len == 0 || offset + len * self.dtype.size() <= memory.len).then_some((start, len))
    }
}

/// Elements that lie end to end, from an offset in bytes.
#[derive(Clone, Copy)]
pub(super) struct Run {
    len: usize,
    offset: isize,
}
