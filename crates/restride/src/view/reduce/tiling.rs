//! Cutting a reduction into tiles.
//!
//! A tile is a range of positions in memory order: the inner groups whole, and part of the next.
//! Collapsed along its reduced groups, it gives partial results. The tiles whose partial results
//! are for the same places make up a *pile*.

#![forbid(unsafe_code)]

use std::ops::Range;

use super::order::Group;
use crate::cpu::fold::Span;
use crate::layout::{Digit, Dims, Map};

pub(super) struct Tiling {
    /// Where each pile's first tile starts.
    piles: Map,
    /// Where each pile's results start.
    results: Map,
    /// Where each tile of a pile starts, from the first.
    tiles: Map,
    /// The positions in a whole tile.
    pub len: usize,
    /// The positions after which the group that is cut starts again, and ends a tile early.
    period: usize,
    /// The reduced groups inside a whole tile, outermost first.
    pub spans: Dims<Span>,
}

impl Tiling {
    /// Tiles of at most `room` positions.
    pub fn new(groups: &[Group], room: usize) -> Self {
        let [mut piles, mut results, mut tiles] = <[Map; 3]>::default();
        let (mut len, mut period, mut spans) = (1, 1, Dims::new());
        // The positions, and the results, inside the group at hand.
        let (mut inner, mut inner_results) = (1, 1);
        for group in groups.iter().rev() {
            let step = (room / inner).clamp(1, group.len);
            if inner <= room {
                (len, period) = (inner * step, inner * group.len);
            }
            if group.reduced && step > 1 {
                spans.insert(0, Span { len: step, inner });
            }
            if step < group.len {
                let digit = |inner| Digit {
                    len: group.len.div_ceil(step),
                    stride: (step * inner) as isize,
                };
                if group.reduced {
                    tiles.digits.insert(0, digit(inner));
                } else {
                    piles.digits.insert(0, digit(inner));
                    results.digits.insert(0, digit(inner_results));
                }
            }
            inner *= group.len;
            inner_results *= if group.reduced { 1 } else { group.len };
        }
        Self { piles, results, tiles, len, period, spans }
    }

    pub fn piles(&self) -> usize {
        self.piles.size()
    }

    /// The number of tiles in each pile.
    pub fn height(&self) -> usize {
        self.tiles.size()
    }

    /// The positions of one tile of a pile.
    pub fn tile(&self, pile: usize, tile: usize) -> Range<usize> {
        let start = (self.piles.at(pile) + self.tiles.at(tile)) as usize;
        start..start + self.len.min(self.period - start % self.period)
    }

    /// Whether a pile's tiles follow each other, and have one result between them.
    pub fn piles_are_rows(&self) -> bool {
        matches!(self.tiles.digits[..], [Digit { stride, .. }] if stride == self.len as isize)
            && matches!(self.spans[..], [Span { len, inner: 1 }] if len == self.len)
    }

    /// The position of a pile's first result. The others follow it, and no two piles share one.
    pub fn first_result(&self, pile: usize) -> usize {
        self.results.at(pile) as usize
    }
}
