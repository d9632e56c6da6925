//! Cutting a nested lookup away again.
//!
//! A roll, or a slice that starts inside a digit, reads a range of a nested map. Any range of a
//! mixed-radix number is a few boxes, and inside a box the nested strides are plain ones.

use std::ops::Range;
use std::sync::Arc;

use super::{Digit, Lookup, Map, Place, Progression};

/// Below this many positions a lookup costs less than another pass does.
const SHORTEST_RANGE: usize = 64;
/// Enough for a roll on each of five axes.
const MOST_BOXES: usize = 32;

/// Cuts maps of one size alike, into boxes that have fewer nested lookups.
pub(crate) fn into_boxes(maps: Vec<Map>) -> Vec<Vec<Map>> {
    into_boxes_around(maps, None)
}

/// Like [`into_boxes`], and leaves the lookups of one nested map whole.
pub(crate) fn into_boxes_around(maps: Vec<Map>, kept: Option<&Arc<Map>>) -> Vec<Vec<Map>> {
    let (mut done, mut pending) = (Vec::new(), vec![maps]);
    while let Some(mut maps) = pending.pop() {
        maps.iter_mut().for_each(Map::merge);
        let found =
            maps.iter().enumerate().find_map(|(map, own)| Some((map, Cut::find(own, kept)?)));
        match found {
            Some((map, cut)) if done.len() + pending.len() + cut.pieces.len() <= MOST_BOXES => {
                pending.extend(cut.pieces.iter().rev().map(|piece| cut.apply(&maps, map, piece)));
            }
            _ => done.push(maps),
        }
    }
    done
}

/// A term that reads a range of a nested map, and the boxes that make up the range.
struct Cut {
    term: usize,
    nested: Map,
    place: Place,
    start: isize,
    step: isize,
    pieces: Vec<Range<usize>>,
}

impl Cut {
    fn find(map: &Map, kept: Option<&Arc<Map>>) -> Option<Self> {
        map.terms.iter().enumerate().find_map(|(index, term)| {
            let Lookup::Nested(nested) = &term.lookup else { return None };
            let digit = term.strides.iter().position(|stride| stride.abs() == 1)?;
            let (len, step) = (map.digits[digit].len, term.strides[digit]);
            if term.varies_outside(digit..digit + 1)
                || len < SHORTEST_RANGE
                || kept.is_some_and(|kept| Arc::ptr_eq(kept, nested))
            {
                return None;
            }
            let first = term.start as usize - if step < 0 { len - 1 } else { 0 };
            let pieces = pieces(&nested.digits, first..first + len);
            let place = Place { len, inner: map.weight(digit + 1) };
            let mut nested = Map::clone(nested);
            nested.scale(term.scale);
            Some(Self { term: index, nested, place, start: term.start, step, pieces })
        })
    }

    /// The part of each map in which the term, of map number `owner`, reads `piece`.
    fn apply(&self, maps: &[Map], owner: usize, piece: &Range<usize>) -> Vec<Map> {
        let first = if self.step < 0 { piece.end - 1 } else { piece.start };
        let start = (first as isize).abs_diff(self.start);
        let mut maps = maps.to_vec();
        maps[owner].terms.remove(self.term);
        for map in &mut maps {
            map.slice(self.place, Progression::of(start..start + piece.len()));
        }
        let mut part = self.nested.clone();
        let whole = Place { len: part.size(), inner: 1 };
        part.slice(whole, Progression { start: first, step: self.step, len: piece.len() });
        maps[owner].add_on(Place { len: piece.len(), ..self.place }, part);
        maps
    }
}

/// Cuts a range of positions into the fewest ranges that are boxes of these digits.
fn pieces(digits: &[Digit], mut range: Range<usize>) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    while !range.is_empty() {
        let (mut weight, mut len) = (1, 1);
        for digit in digits.iter().rev() {
            if !range.start.is_multiple_of(weight) || weight > range.len() {
                break;
            }
            let to_wrap = digit.len - range.start / weight % digit.len;
            len = weight * to_wrap.min(range.len() / weight);
            weight *= digit.len;
        }
        pieces.push(range.start..range.start + len);
        range.start += len;
    }
    pieces
}
