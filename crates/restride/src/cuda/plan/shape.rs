//! The sides of a tile.
//!
//! A tile grows from one element, each time on the side whose runs in memory are shorter. So it is
//! a square for a matrix, a long strip for three channels, and takes in as many tiny axes as it
//! needs.

use super::{Nest, SOURCE, TARGET};
use crate::cuda::VECTOR;
use crate::layout::Dims;

/// The least that the memory system moves.
const SECTOR: usize = 32;
/// A stretch of memory this long uses the memory's bursts fully, wherever the next one lies.
pub(super) const LONG_RUN: usize = 256;
/// Overlapping tiles may move one part in this many twice.
const WASTE: usize = 8;

/// The digits that together fill a stretch of one side's memory with few gaps, closest first.
pub(super) fn dense_digits(nest: &Nest, side: usize) -> Dims<usize> {
    let stride = |digit: usize| nest.stride(side, digit).unsigned_abs();
    let plain = |&digit: &usize| stride(digit) > 0 && !nest.maps[side].looks_up(digit);
    let mut digits: Dims<usize> = (0..nest.rank()).filter(plain).collect();
    digits.sort_by_key(|&digit| stride(digit));
    let mut span = nest.widths[side];
    let continues = |&digit: &usize| {
        let close = stride(digit) <= span.saturating_mul(2).max(SECTOR);
        span = span.max(stride(digit).saturating_mul(nest.len(digit)));
        close
    };
    digits.into_iter().take_while(continues).collect()
}

/// How many values of each digit a tile of at most `budget` elements has.
pub(super) fn sides(nest: &Nest, budget: usize) -> Dims<usize> {
    let dense = [TARGET, SOURCE].map(|side| dense_digits(nest, side));
    let mut sides = Dims::from_elem(1, nest.rank());
    if nest.is_run(TARGET)
        && nest.is_run(SOURCE)
        && nest.len(nest.inner()) * nest.widest() >= LONG_RUN
    {
        // Long rows would fill a tile one by one. Take enough of them that all tiles are aligned
        // alike.
        let mut room = budget * nest.widest() / LONG_RUN;
        for digit in (0..nest.inner()).rev() {
            sides[digit] = period(nest, digit, VECTOR).min(nest.len(digit)).min(room.max(1));
            room /= sides[digit];
        }
    }
    let mut stuck = Dims::from_elem(false, nest.rank());
    loop {
        let partial = |digit: &usize| sides[*digit] < nest.len(*digit);
        let run_end = |side: usize| {
            let digit = dense[side].iter().copied().find(partial).filter(|&digit| !stuck[digit])?;
            Some((sides[digit] * nest.stride(side, digit).unsigned_abs(), digit))
        };
        let shorter =
            [TARGET, SOURCE].into_iter().filter_map(run_end).min().map(|(_, digit)| digit);
        let any = || (0..nest.rank()).rev().filter(partial).find(|&digit| !stuck[digit]);
        let Some(digit) = shorter.or_else(any) else { return sides };
        let others = sides.iter().product::<usize>() / sides[digit];
        match next_side(nest, digit, sides[digit]) {
            side if side <= budget / others => sides[digit] = side,
            _ => stuck[digit] = true,
        }
    }
}

/// The steps of a digit after which both sides have moved by a multiple of `bytes`.
fn period(nest: &Nest, digit: usize, bytes: usize) -> usize {
    let strides = nest.stride(TARGET, digit) | nest.stride(SOURCE, digit);
    bytes >> (strides as usize | bytes).trailing_zeros()
}

/// The next side after `side` that cuts a digit into even, aligned pieces.
fn next_side(nest: &Nest, digit: usize, side: usize) -> usize {
    let len = nest.len(digit);
    let goals = (1..usize::BITS).map(|power| 1usize << power).take_while(|&goal| goal < len);
    let mut sides = goals.flat_map(|goal| {
        let even = len.div_ceil(len.div_ceil(goal));
        [SECTOR, VECTOR].map(|bytes| even.next_multiple_of(period(nest, digit, bytes).min(goal)))
    });
    sides
        .find(|&next| next > side && len.next_multiple_of(next) - len <= len / WASTE)
        .unwrap_or(len)
}
