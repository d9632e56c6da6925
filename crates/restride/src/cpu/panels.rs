//! Moving one tile, panel by panel.

use std::ops::Range;

use super::Isa;
use super::block::Block;
use super::fill::{Fill, Target};
use super::prefetch::Prefetcher;
use super::scratch::Panel;
use super::shuffle::{self, Stores};
use super::store::Storer;
use super::tables::{Tables, Tile};
use crate::plan::{Family, LINE, Pass, Places, Shortcut, Split, Store};

/// Where each row of a scratch panel starts.
#[derive(Default)]
pub(super) struct Pitches {
    rows: Vec<isize>,
    pitch: usize,
}

impl Pitches {
    pub fn forget(&mut self) {
        self.rows.clear();
    }

    #[inline]
    fn of(&mut self, pass: &Pass, rows: usize, pitch: usize) -> &[isize] {
        if self.rows.len() < rows || self.pitch != pitch {
            let place = |row: usize| match &pass.resorted {
                Some(order) => row - row % order.size() + order.at(row % order.size()) as usize,
                None => row,
            };
            self.rows.clear();
            self.rows.extend((0..rows).map(|row| (place(row) * pitch) as isize));
            self.pitch = pitch;
        }
        &self.rows[..rows]
    }
}

/// A tile, and all that it takes to move it.
pub(super) struct Work<'a, 'p> {
    pub pass: &'a Pass,
    pub isa: Isa,
    pub tile: &'a Tile,
    /// Where the next tile's first row starts in the source.
    pub upcoming: Option<*const u8>,
    pub tables: &'a Tables,
    pub pitches: &'a mut Pitches,
    pub filled: &'a mut Panel,
    pub storer: &'a mut Storer<'p>,
}

impl Work<'_, '_> {
    /// # Safety
    ///
    /// The tile and its tables must be the pass's, on buffers that meet the module's contract.
    pub unsafe fn panels(&mut self, prefetcher: &mut Prefetcher<'_>) {
        let [rows, runs] = self.pass.panel;
        let tile = self.tile;
        let lead = self.rows_before_the_line();
        let (row_pieces, run_pieces) =
            (Split::by(tile.rows.len() - lead, rows), Split::by(tile.runs.len(), runs));
        for rows in row_pieces.pieces() {
            for runs in run_pieces.pieces() {
                let first = if rows.start > 0 { rows.start + lead } else { 0 };
                let (rows, runs) = (
                    tile.rows.start + first..tile.rows.start + rows.end + lead,
                    tile.runs.start + runs.start..tile.runs.start + runs.end,
                );
                // SAFETY: the ranges lie inside the tile.
                unsafe { self.panel(rows, runs, prefetcher) };
            }
        }
    }

    /// How many rows of a transposition come before its source's next cache line. Its first panel
    /// is that much longer, so that the others read each line once, and not half of two.
    fn rows_before_the_line(&self) -> usize {
        let (pass, tile, tables) = (self.pass, self.tile, self.tables);
        let unit = pass.run.len * pass.widths.source;
        let one_segment = matches!(pass.family, Family::Transpose { segment, packer: None } if segment >= tile.rows.len());
        if !one_segment
            || !unit.is_power_of_two()
            || pass.resorted.is_some()
            || tile.rows.len() * unit < 2 * LINE.max(pass.panel[0] * unit)
        {
            return 0;
        }
        let first =
            tables.across_src.offsets[tile.rows.start] + tables.along_src.offsets[tile.runs.start];
        tile.source.wrapping_offset(first).addr().wrapping_neg() % LINE / unit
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
        let (skipped_bytes, places) = match &pass.places {
            _ if !scattered => ((skipped * pass.widths.target) as isize, &[][..]),
            Places::Table => (0, &tables.along_dst.offsets[runs.clone()]),
            Places::Stride(stride) => (runs.start as isize * stride, &[][..]),
            Places::Mask { .. } => (0, &[][..]),
        };
        let block = Block {
            target: tile.target.wrapping_offset(skipped_bytes),
            rows: &tables.across_dst.offsets[rows.clone()],
            first_row: rows.start,
            runs: places,
            first_run: tile.first_run + runs.start,
            row_len: runs.len() * run,
            position: tile.position + skipped as isize,
            positions: if pass.positions.is_some() {
                &tables.across_position.offsets[rows.clone()]
            } else {
                &[]
            },
        };
        let upcoming = match rows.end < tile.rows.end {
            true => Some(
                tile.source
                    .wrapping_offset(tables.across_src.offsets[rows.end] + LINE as isize - 1),
            ),
            false => self.upcoming,
        };
        let across = &tables.across_src.offsets[rows];
        if let Family::DirectRows = pass.family {
            // SAFETY: the rows lie packed in the source, and with work to do a panel has only one.
            return unsafe {
                self.storer.scatter_from_source(tile.source, across, &block, prefetcher)
            };
        }
        let (first_run, source) = (runs.start, tile.source);
        let picks = tile.first_pick + runs.start..tile.first_pick + runs.end;
        let along = if pass.lists_runs() { &tables.along_src.offsets[runs] } else { &[] };
        let cells = tile.cells.clone();
        let fill = Fill {
            pass,
            source,
            readable_end: tile.readable_end,
            across,
            along,
            upcoming,
            cells,
            first_run,
            picks,
        };
        if self.storer.takes_fills() {
            // SAFETY: the block's rows are contiguous elements of the destination, of the same type.
            unsafe {
                fill.run(self.isa, Target { start: block.target, rows: block.rows }, prefetcher)
            };
        } else if let Family::Shuffle(plan) = &pass.family
            && self.storer.takes_lanes(&block, fill.run_bytes())
        {
            let target = Target { start: block.target, rows: block.rows };
            // SAFETY: as above. The runs start on lanes, and the storer fences as it is dropped.
            unsafe { shuffle::fill(self.isa, &fill, plan, target, Stores::Streaming, prefetcher) };
        } else if pass.shortcut == Some(Shortcut::Lines) {
            // SAFETY: the block's rows are the destination's, and take the elements as they are.
            unsafe { self.storer.stream_lines(&fill, &block, prefetcher) };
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
            let rows = self.pitches.of(pass, across.len(), pitch);
            let start = self.filled.of(across.len() * pitch);
            // SAFETY: the scratch panel has room for the rows, and the fill leaves them packed.
            unsafe {
                fill.run(self.isa, Target { start, rows }, prefetcher);
                self.storer.store(start, &block, prefetcher);
            }
        }
    }
}
