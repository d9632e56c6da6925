//! A panel's place in the destination.

use std::ops::Range;

use super::stream::Stretch;

pub(super) struct Block<'a> {
    /// Row `i` starts at `target + rows[i]`.
    pub target: *mut u8,
    pub rows: &'a [isize],
    /// The number of the first row in its tile.
    pub first_row: usize,
    /// Where each run lies in its row, if rows are scattered by a table.
    pub runs: &'a [isize],
    /// The number along of a row's first run.
    pub first_run: usize,
    /// The elements in a row.
    pub row_len: usize,
    /// Row `i` starts at `position + positions[i]`, if anything follows positions.
    pub position: isize,
    pub positions: &'a [isize],
}

impl Block<'_> {
    pub fn position_of(&self, row: usize) -> usize {
        self.positions.get(row).map_or(0, |&position| (self.position + position) as usize)
    }

    /// The rows, in groups that follow each other in the destination.
    #[inline(always)]
    pub fn stretches(&self, row_bytes: usize, joins: Joins) -> impl Iterator<Item = Range<usize>> {
        let (rows, mut end) = (self.rows, 0);
        let joins = matches!(joins, Joins::All) || self.positions.is_empty();
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = end;
                end += 1;
                while joins && end < rows.len() && rows[end] - rows[end - 1] == row_bytes as isize {
                    end += 1;
                }
                (first < rows.len()).then_some(first..end)
            },
        )
    }

    /// One of those groups, whose data is at `from`.
    #[inline(always)]
    pub fn stretch(&self, from: *const u8, rows: &Range<usize>, row_bytes: usize) -> Stretch {
        let to = self.target.wrapping_offset(self.rows[rows.start]);
        Stretch { from, to, len: rows.len() * row_bytes, row: self.first_row + rows.start }
    }
}

/// Which neighbouring rows are handled as one.
#[derive(Clone, Copy)]
pub(super) enum Joins {
    All,
    /// Only those that get the same work wherever they lie.
    Alike,
}
