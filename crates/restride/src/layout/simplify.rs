//! Shrinking maps that share their digits to the fewest digits, in the order of the first map's
//! memory. Every planner starts with this.

use std::borrow::BorrowMut;
use std::cmp::Reverse;

use super::{Dims, Map};

/// How far apart a digit's positions lie: on average, where it has lookups.
pub(crate) fn spacing(map: &Map, digit: usize) -> usize {
    let looked_up = map.terms.iter().filter(|term| term.strides[digit] != 0).map(|term| {
        let (low, high) = term.lookup.bounds().unwrap_or_default();
        let varying = map.digits.iter().zip(&term.strides).filter(|&(_, &stride)| stride != 0);
        let count: usize = varying.map(|(digit, _)| digit.len).product();
        (high.abs_diff(low).saturating_mul(term.scale.unsigned_abs()) / (count - 1).max(1)).max(1)
    });
    looked_up.fold(map.digits[digit].stride.unsigned_abs(), usize::saturating_add)
}

/// Makes the first map ascend, with its most widely spaced digit outermost. The digits that are
/// `kept` go before all others, in the order and direction that they have.
#[inline]
pub(crate) fn sort_digits(maps: &mut [impl BorrowMut<Map>], kept: impl Fn(&Map, usize) -> bool) {
    let mut order: Dims<usize> = (0..maps[0].borrow().digits.len()).collect();
    for &digit in &order {
        let first: &Map = maps[0].borrow();
        if first.digits[digit].stride < 0 && !kept(first, digit) {
            maps.iter_mut().for_each(|map| map.borrow_mut().flip(digit));
        }
    }
    let first: &Map = maps[0].borrow();
    let key = |&digit: &usize| (!kept(first, digit)).then(|| Reverse(spacing(first, digit)));
    if !order.is_sorted_by_key(key) {
        order.sort_by_key(key);
        maps.iter_mut().for_each(|map| map.borrow_mut().reorder(&order));
    }
}

/// Joins each pair of digits that acts as one in every map.
#[inline]
pub(crate) fn join_digits(maps: &mut [impl BorrowMut<Map>]) {
    for digit in (1..maps[0].borrow().digits.len()).rev() {
        if maps.iter().all(|map| map.borrow().joins(digit - 1)) {
            maps.iter_mut().for_each(|map| map.borrow_mut().join(digit - 1));
        }
    }
}
