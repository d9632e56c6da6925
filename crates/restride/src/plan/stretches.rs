//! Rows that are made of a few stretches of a source row, as after a roll or a choice of columns.

use std::sync::Arc;

use super::LINE;
use super::nest::Nest;
use crate::layout::{Lookup, Map};

/// A row is never cut, so it must suit a panel. Longer ones have few lines that two boxes share.
const LONGEST_ROW: usize = 16 << 10;
/// Finding the stretches takes as long as gathering a row, so it needs few cells and many rows.
const MOST_CELLS: usize = 2048;
const FEWEST_ROWS: usize = 32;
/// Shorter stretches than this, on average, go faster by a shuffle or cell by cell.
const SHORTEST: usize = LINE / 2;

/// Bytes that lie together in the source, from where the strides put the row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    pub from: isize,
    pub len: usize,
}

/// The stretches that a digit's lookups pick, if they are long and the same for every row. Each value
/// of the digit stands for `cell` contiguous bytes of the source.
pub(super) fn find(nest: &Nest, digit: usize, cell: usize) -> Option<Vec<Stretch>> {
    let (len, src) = (nest.len(digit), &nest.src);
    let own = || src.terms.iter().filter(|term| term.strides[digit] != 0);
    if !src.looks_up(digit)
        || own().any(|term| term.varies_outside(digit..digit + 1))
        || src.digits[digit].stride != 0
        || len > MOST_CELLS
        || !(1..=LONGEST_ROW / len).contains(&cell)
        || src.size() / src.weight(digit) < FEWEST_ROWS
    {
        return None;
    }
    let mut row = Map { offset: 0, digits: src.digits.clone(), terms: own().cloned().collect() };
    row.reorder(&[digit]);
    let mut offsets = vec![0; len];
    row.offsets(0, |_| 0, &mut offsets);
    // A stretch of one cell is a gather's run.
    let most = (len * cell / SHORTEST).min(len / 2);
    let stretches = offsets.chunk_by(|last, next| next - last == cell as isize).take(most + 1);
    let stretch = |cells: &[isize]| Stretch { from: cells[0], len: cells.len() * cell };
    Some(Vec::from_iter(stretches.map(stretch))).filter(|all| all.len() <= most)
}

/// The nested map of a roll along the destination's rows, if stretches serve it. Cut into boxes, it
/// would take a pass over all the rows for each box.
pub(super) fn roll_of_rows(nest: &Nest, source: usize, target: usize) -> Option<Arc<Map>> {
    let last = nest.rank().checked_sub(1)?;
    let digit = last.checked_sub(usize::from(nest.src_stride(last) == Some(source as isize)))?;
    let is_packed =
        |digit| nest.dst_stride(digit) == Some((nest.dst.weight(digit + 1) * target) as isize);
    let term = nest.src.terms.iter().find(|term| term.strides[digit] != 0)?;
    let Lookup::Nested(nested) = &term.lookup else { return None };
    let cell = nest.src.weight(digit + 1) * source;
    ((digit..=last).all(is_packed) && find(nest, digit, cell).is_some()).then(|| nested.clone())
}
