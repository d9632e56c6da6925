//! Where a tile lies: its start, and its tables of offsets. A table is kept while it stays right.

use std::ops::Range;

use super::Buffers;
use crate::layout::Map;
use crate::plan::{Family, Footprint, Group, LINE, Pass, Places, Side, Split, Store};

/// The offsets of one side of a group, for the piece that was last asked for.
#[derive(Default)]
pub(super) struct Table {
    pub offsets: Vec<isize>,
    holds: Option<usize>,
}

impl Table {
    #[inline]
    fn load(&mut self, side: &Side, split: Split, piece: usize, outer: &[usize], lead: usize) {
        let looks_up = !side.map.digits.is_empty() && side.map.looks_up(0);
        let key = if looks_up { piece } else { 0 };
        if self.holds == Some(key) && side.shifts.iter().flatten().all(|&stride| stride == 0) {
            return;
        }
        let range = if looks_up { split.piece(piece) } else { 0..split.longest() + lead };
        self.offsets.resize(range.len(), 0);
        side.map.offsets(
            range.start,
            |term| dot(outer, side.shifts[term].iter().copied()),
            &mut self.offsets,
        );
        self.holds = Some(key);
    }
}

/// A tile's offsets, from its own start.
#[derive(Default)]
pub(super) struct Tables {
    pub along_src: Table,
    pub along_dst: Table,
    pub across_src: Table,
    pub across_dst: Table,
    pub across_position: Table,
}

/// Where a tile starts, and how large it is.
pub(super) struct Tile {
    pub source: *const u8,
    /// See [`Pass::readable_end`].
    pub readable_end: Option<*const u8>,
    pub target: *mut u8,
    pub position: isize,
    pub cells: Range<usize>,
    /// Its entries in the tables along.
    pub runs: Range<usize>,
    /// The number along of its entry 0.
    pub first_run: usize,
    /// The entry of its first run in the table of [`Family::Picks`].
    pub first_pick: usize,
    /// Its entries in the tables across.
    pub rows: Range<usize>,
    /// Which of the pass's footprints is its own.
    pub footprint: usize,
}

#[inline]
fn dot(values: &[usize], strides: impl Iterator<Item = isize>) -> isize {
    values.iter().zip(strides).map(|(&value, stride)| value as isize * stride).sum()
}

#[inline]
fn offset_at(map: &Map, values: &[usize]) -> isize {
    let looked_up = map.terms.iter().map(|term| {
        term.scale
            * term.lookup.at((term.start + dot(values, term.strides.iter().copied())) as usize)
    });
    map.offset + dot(values, map.digits.iter().map(|digit| digit.stride)) + looked_up.sum::<isize>()
}

/// A piece's entries in its tables, with the edges between pieces moved on to the next cache line.
/// Entry 0 lies at `start`, and each takes `unit` bytes.
#[inline]
fn entries(group: &Group, piece: usize, start: *const u8, unit: usize) -> Range<usize> {
    let lead = if group.lead > 0 { start.addr().wrapping_neg() % LINE / unit } else { 0 };
    let edge = |inner: bool| if inner { lead } else { 0 };
    edge(piece > 0)..group.split.piece(piece).len() + edge(piece + 1 < group.split.count)
}

impl Tables {
    pub fn forget(&mut self) {
        let Self { along_src, along_dst, across_src, across_dst, across_position } = self;
        for table in [along_src, along_dst, across_src, across_dst, across_position] {
            table.holds = None;
        }
    }

    /// Loads the tables of the tile whose outer digits have these values.
    #[inline]
    pub fn load(&mut self, pass: &Pass, buffers: Buffers, outer: &[usize]) -> Tile {
        let (along, across) = (&pass.along, &pass.across);
        let (column, row) = (outer[along.counter], outer[across.counter]);
        if pass.lists_runs() {
            self.along_src.load(&along.src, along.split, column, outer, along.lead);
        }
        if pass.store == Store::Scattered && matches!(pass.places, Places::Table) {
            self.along_dst.load(&along.dst, along.split, column, outer, 0);
        }
        self.across_src.load(&across.src, across.split, row, outer, across.lead);
        self.across_dst.load(&across.dst, across.split, row, outer, across.lead);
        let position = pass.positions.as_deref().map_or(0, |(tiles, rows)| {
            self.across_position.load(rows, across.split, row, outer, across.lead);
            offset_at(tiles, outer)
        });
        let target = buffers.target.wrapping_offset(offset_at(&pass.outer_dst, outer));
        let source = buffers.source.wrapping_offset(offset_at(&pass.outer_src, outer));
        let runs = entries(along, column, target, pass.run.len * pass.widths.target);
        // Every source row starts alike if the edges across move, so any of them will do.
        let first = source.wrapping_offset(self.along_src.offsets.first().copied().unwrap_or(0));
        Tile {
            source,
            readable_end: pass.readable_end.map(|end| buffers.source.wrapping_offset(end)),
            target,
            position,
            cells: pass.run.piece(outer[outer.len() - 1]),
            runs,
            footprint: Footprint::number([
                column + 1 == along.split.count,
                row + 1 == across.split.count,
            ]),
            first_run: along.split.piece(column).start,
            first_pick: match &pass.family {
                Family::Picks(picks) => offset_at(&picks.first, outer) as usize,
                _ => 0,
            },
            rows: entries(across, row, first, pass.run.len * pass.widths.source),
        }
    }
}
