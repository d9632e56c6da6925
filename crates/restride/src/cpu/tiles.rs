//! The loop over tiles and their panels.

use std::ops::Range;

use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use super::scratch::{Scratch, with_scratch};
use super::store::{Block, Storer};
use super::{Buffers, Function, Isa};
use crate::layout::Map;
use crate::plan::{Family, Pass, Rows, Side, Split, Store};

/// The offsets of one side of a group, for the piece that was last asked for.
#[derive(Default)]
struct Table {
    offsets: Vec<isize>,
    holds: Option<usize>,
}

impl Table {
    #[inline]
    fn load(&mut self, side: &Side, split: Split, piece: usize, outer: &[usize]) {
        let looks_up = !side.map.digits.is_empty() && side.map.looks_up(0);
        let key = if looks_up { piece } else { 0 };
        if self.holds == Some(key) && side.shifts.iter().flatten().all(|&stride| stride == 0) {
            return;
        }
        let range = if looks_up { split.piece(piece) } else { 0..split.longest() };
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
    along_src: Table,
    along_dst: Table,
    across_src: Table,
    across_dst: Table,
    across_position: Table,
}

/// Where a tile starts, and how large it is.
struct Tile {
    source: *const u8,
    target: *mut u8,
    position: isize,
    cells: Range<usize>,
    runs: usize,
    rows: usize,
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

impl Tables {
    fn forget(&mut self) {
        let Self { along_src, along_dst, across_src, across_dst, across_position } = self;
        for table in [along_src, along_dst, across_src, across_dst, across_position] {
            table.holds = None;
        }
    }

    /// Loads the tables of the tile whose outer digits have these values.
    #[inline]
    fn load(&mut self, pass: &Pass, buffers: Buffers, outer: &[usize]) -> Tile {
        let (along, across) = (&pass.along, &pass.across);
        let (column, row) = (outer[along.counter], outer[across.counter]);
        if !matches!(pass.family, Family::DirectRows) {
            self.along_src.load(&along.src, along.split, column, outer);
        }
        if pass.store == Store::Scattered {
            self.along_dst.load(&along.dst, along.split, column, outer);
        }
        self.across_src.load(&across.src, across.split, row, outer);
        self.across_dst.load(&across.dst, across.split, row, outer);
        let position = pass.positions.as_deref().map_or(0, |(tiles, rows)| {
            self.across_position.load(rows, across.split, row, outer);
            offset_at(tiles, outer)
        });
        Tile {
            source: buffers.source.wrapping_offset(offset_at(&pass.outer_src, outer)),
            target: buffers.target.wrapping_offset(offset_at(&pass.outer_dst, outer)),
            position,
            cells: pass.run.piece(outer[outer.len() - 1]),
            runs: along.split.piece(column).len(),
            rows: across.split.piece(row).len(),
        }
    }
}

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
    let mut outer = smallvec::SmallVec::<[usize; 12]>::from_elem(0, digits.len());
    let mut rest = range.start;
    for (value, digit) in outer.iter_mut().zip(digits).rev().take_while(|_| range.start > 0) {
        (*value, rest) = (rest % digit.len, rest / digit.len);
    }
    with_scratch(|Scratch { tables, footprint, pitches, filled, stored }| {
        tables.iter_mut().for_each(Tables::forget);
        let [mut current, mut following] = tables.each_mut();
        if let Some(Rows::Fixed(rows)) = pass.footprint.as_ref().map(|footprint| &footprint.rows) {
            footprint.resize(rows.size(), 0);
            rows.offsets(0, |_| 0, footprint);
        }
        let mut storer = Storer::new(pass, isa, buffers.second, function, stored);
        let mut tile = current.load(pass, buffers, &outer);
        for index in range.clone() {
            let next = (index + 1 < range.end).then(|| {
                for (value, digit) in outer.iter_mut().zip(digits).rev() {
                    *value = if *value + 1 == digit.len { 0 } else { *value + 1 };
                    if *value > 0 {
                        break;
                    }
                }
                following.load(pass, buffers, &outer)
            });
            let mut prefetcher = match (&pass.footprint, &next) {
                (Some(ahead), Some(next)) => {
                    let rows = match ahead.rows {
                        Rows::Fixed(_) => &footprint[..],
                        Rows::Along => &following.along_src.offsets[..next.runs],
                        Rows::Across => &following.across_src.offsets[..next.rows],
                    };
                    let elements = tile.rows * tile.runs * tile.cells.len() * pass.cell;
                    Prefetcher::new(
                        next.source.wrapping_offset(ahead.low),
                        rows,
                        ahead.span,
                        elements * storer.progress_per_element(),
                    )
                }
                _ => Prefetcher::idle(),
            };
            let mut work = Work {
                pass,
                isa,
                tile: &tile,
                tables: current,
                pitches,
                filled,
                storer: &mut storer,
            };
            // SAFETY: the tables hold this tile's offsets.
            unsafe { work.panels(&mut prefetcher) };
            prefetcher.finish();
            let Some(next) = next else { break };
            tile = next;
            std::mem::swap(&mut current, &mut following);
        }
    });
}

/// A tile, and all that it takes to move it.
struct Work<'a, 'p> {
    pass: &'a Pass,
    isa: Isa,
    tile: &'a Tile,
    tables: &'a Tables,
    pitches: &'a mut Vec<isize>,
    filled: &'a mut super::scratch::Panel,
    storer: &'a mut Storer<'p>,
}

impl Work<'_, '_> {
    /// # Safety
    ///
    /// The tile and its tables must be the pass's, on buffers that meet the module's contract.
    unsafe fn panels(&mut self, prefetcher: &mut Prefetcher<'_>) {
        let [rows, runs] = self.pass.panel;
        let (row_pieces, run_pieces) = if self.storer.takes_fills()
            && !matches!(self.pass.family, Family::Transpose { .. } | Family::Gather)
        {
            (Split::whole(self.tile.rows), Split::whole(self.tile.runs))
        } else {
            (Split::by(self.tile.rows, rows), Split::by(self.tile.runs, runs))
        };
        for rows in (0..row_pieces.count).map(|piece| row_pieces.piece(piece)) {
            for runs in (0..run_pieces.count).map(|piece| run_pieces.piece(piece)) {
                // SAFETY: the ranges lie inside the tile.
                unsafe { self.panel(rows.clone(), runs, prefetcher) };
            }
        }
    }

    /// # Safety
    ///
    /// As for `panels`, with ranges inside the tile.
    #[inline]
    unsafe fn panel(
        &mut self,
        rows: Range<usize>,
        runs: Range<usize>,
        prefetcher: &mut Prefetcher<'_>,
    ) {
        let (pass, tile, tables) = (self.pass, self.tile, self.tables);
        let run = tile.cells.len() * pass.cell;
        let scattered = pass.store == Store::Scattered;
        let skipped = runs.start * run;
        let block = Block {
            target: tile.target.wrapping_add(if scattered {
                0
            } else {
                skipped * pass.widths.target
            }),
            rows: &tables.across_dst.offsets[rows.clone()],
            first_row: rows.start,
            runs: if scattered { &tables.along_dst.offsets[runs.clone()] } else { &[] },
            row_len: runs.len() * run,
            position: tile.position + skipped as isize,
            positions: if pass.positions.is_some() {
                &tables.across_position.offsets[rows.clone()]
            } else {
                &[]
            },
        };
        let across = &tables.across_src.offsets[rows];
        if let Family::DirectRows = pass.family {
            // SAFETY: the panel is one row, which lies packed in the source.
            return unsafe {
                self.storer.store_from_source(
                    tile.source.wrapping_offset(across[0]),
                    &block,
                    prefetcher,
                )
            };
        }
        let along = &tables.along_src.offsets[runs];
        let fill = Fill { pass, source: tile.source, across, along, cells: tile.cells.clone() };
        if self.storer.takes_fills() {
            // SAFETY: the block's rows are contiguous elements of the destination, of the same type.
            unsafe {
                fill.run(self.isa, Target { start: block.target, rows: block.rows }, prefetcher)
            };
        } else if let Family::Direct = pass.family {
            // SAFETY: the panel is one run, which lies packed in the source.
            unsafe {
                self.storer.store_from_source(
                    tile.source.wrapping_offset(across[0] + along[0]),
                    &block,
                    prefetcher,
                )
            };
        } else {
            let pitch = block.row_len * pass.widths.source;
            if self.pitches.len() < across.len().max(2) || self.pitches[1] != pitch as isize {
                self.pitches.clear();
                self.pitches.extend((0..across.len().max(2)).map(|row| (row * pitch) as isize));
            }
            let start = self.filled.of(across.len() * pitch);
            // SAFETY: the scratch panel has room for the rows, and the fill leaves them packed.
            unsafe {
                fill.run(
                    self.isa,
                    Target { start, rows: &self.pitches[..across.len()] },
                    prefetcher,
                );
                self.storer.store(start, &block, prefetcher);
            }
        }
    }
}
