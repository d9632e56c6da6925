//! Cutting a bundle where one map's values cross the edges between intervals.
//!
//! Whatever moves the value furthest is cut first. If that is a stride, its digit is cut into ranges,
//! and the pieces are boxes. If it is a lookup, its positions are sorted by interval, and each
//! interval gets tables of its own. What still straddles an edge, as a window near one does, is cut
//! again on its other digits.

use std::sync::Arc;

use super::{Bundle, DigitSet, Flow, members};
use crate::Result;
use crate::layout::{Digit, Map, Table, Term};

/// Listing this many positions takes about as long as one more piece does.
const WORTH_A_PIECE: usize = 64;

type VisitInterval<'v> = &'v mut dyn FnMut(&mut Bundle, usize) -> Flow;

/// Intervals that follow each other from zero, each given by its end. Some may be empty.
#[derive(Clone, Copy)]
struct Intervals<'a>(&'a [usize]);

impl Intervals<'_> {
    #[inline]
    fn start(self, index: usize) -> isize {
        index.checked_sub(1).map_or(0, |before| self.end(before))
    }

    #[inline]
    fn end(self, index: usize) -> isize {
        self.0[index] as isize
    }

    #[inline]
    fn find(self, value: isize) -> usize {
        self.0.partition_point(|&end| end as isize <= value)
    }

    /// Like [`Self::find`], and quicker if the answer is the interval after `last`.
    #[inline]
    fn find_after(self, last: usize, value: isize) -> usize {
        match self.0.get(last + 1) {
            Some(&end) if (self.end(last)..end as isize).contains(&value) => last + 1,
            _ => self.find(value),
        }
    }
}

impl Bundle {
    /// Visits pieces in which even the [bounds](Map::bounds) of map number `key` lie in one of the
    /// intervals that end at `ends`, and tells which. Positions with equal values in that map keep
    /// their row-major order, unless they come from overlapping windows.
    pub fn partition(&mut self, key: usize, ends: &[usize], visit: VisitInterval<'_>) -> Flow {
        let (map, intervals) = (&self[key], Intervals(ends));
        let (low, high) = map.bounds().expect("positions have bounds");
        let mut interval = intervals.find(low);
        if high < intervals.end(interval) {
            return visit(self, interval);
        }
        let reach = |digit: &Digit| digit.stride * (digit.len as isize - 1);
        let looked_up: isize = map.terms.iter().map(Term::bounds).map(|(lo, hi)| hi - lo).sum();
        let widest = (0..map.digits.len()).max_by_key(|&digit| reach(&map.digits[digit]).abs());
        let Some(digit) = widest.filter(|&digit| reach(&map.digits[digit]).abs() > looked_up)
        else {
            return self.sort_points(key, map.looked_up_digits(), ends, visit);
        };

        let own @ Digit { len, stride } = map.digits[digit];
        let (low, high) = (low - reach(&own).min(0), high - reach(&own).max(0));
        let mut start = 0;
        while start < len {
            let (low, high) = (low + start as isize * stride, high + start as isize * stride);
            interval = intervals.find_after(interval, low);
            let above = intervals.end(interval) - 1 - high;
            if above < 0 {
                self.narrowed(digit, start..start + 1, |piece| piece.partition(key, ends, visit))?;
                start += 1;
                continue;
            }
            let room = (if stride > 0 { above } else { low - intervals.start(interval) }) as usize;
            let more = match stride.unsigned_abs() {
                step if room < step => 0,
                1 => room,
                step => room / step,
            };
            let end = len.min(start + 1 + more);
            self.narrowed(digit, start..end, |piece| visit(piece, interval))?;
            start = end;
        }
        Ok(())
    }

    /// Sorts the positions of some digits, among them all that the key looks up, by interval.
    fn sort_points(
        &mut self,
        key: usize,
        mut digits: DigitSet,
        ends: &[usize],
        visit: VisitInterval<'_>,
    ) -> Flow {
        // Other maps' lookups may tie more digits to these.
        let ties = || self.iter().flat_map(|map| &map.terms).map(Term::digit_set);
        while let Some(more) = ties().find(|set| set & digits != 0 && set & !digits != 0) {
            digits |= more;
        }
        self.in_batches(digits, &mut |batch| {
            if batch.count(digits) == 1 {
                let mut point = batch.clone();
                point[key].fetch()?;
                point.drop_units();
                return point.partition(key, ends, visit);
            }
            Points::new(batch, digits)?.visit(key, ends, visit)
        })
    }
}

/// A bundle, with what some of its digits add to each map as lists.
struct Points {
    /// Those digits are one here, on which nothing varies.
    rest: Bundle,
    digit: usize,
    values: Vec<Vec<isize>>,
}

impl Points {
    fn new(bundle: &Bundle, digits: DigitSet) -> Result<Self> {
        let (mut rest, digit) = (bundle.clone(), digits.trailing_zeros() as usize);
        let take = |map: &mut Map| {
            let values = map.take_values(digits)?;
            members(digits).rev().filter(|&own| own != digit).for_each(|own| map.remove(own));
            Ok(values)
        };
        let values = rest.iter_mut().map(take).collect::<Result<_>>()?;
        Ok(Self { rest, digit, values })
    }

    /// The bundle of some of the points.
    fn picked(&self, picks: &[u32]) -> Result<Bundle> {
        let mut bundle = self.rest.clone();
        for (map, values) in bundle.iter_mut().zip(&self.values) {
            let first = values[picks[0] as usize];
            (map.offset, map.digits[self.digit].len) = (map.offset + first, picks.len());
            if picks.len() > 1 {
                let mut table = Table::with_capacity(picks.len())?;
                table.extend(picks.iter().map(|&pick| (values[pick as usize] - first) as i64))?;
                let mut line = Arc::new(table).into_map();
                map.digits[self.digit].stride = line.digits[0].stride;
                let own = |digit: usize| isize::from(digit == self.digit);
                let strides = (0..map.digits.len()).map(own).collect();
                map.terms.extend(line.terms.pop().map(|term| Term { strides, ..term }));
            }
        }
        Ok(bundle)
    }

    fn visit(&self, key: usize, ends: &[usize], visit: VisitInterval<'_>) -> Flow {
        let (intervals, straddles) = (Intervals(ends), ends.len());
        let (low, high) = self.rest[key].bounds().expect("positions have bounds");
        let interval_of = |&value: &isize| {
            let interval = intervals.find(low + value);
            if high + value < intervals.end(interval) { interval } else { straddles }
        };
        let found: Vec<usize> = self.values[key].iter().map(interval_of).collect();
        let order = sorted_by(&found, straddles + 1);
        for picks in order.chunk_by(|&a, &b| found[a as usize] == found[b as usize]) {
            let others = self.rest[key].varying_digits();
            match found[picks[0] as usize] {
                interval if interval != straddles => visit(&mut self.picked(picks)?, interval)?,
                _ if picks.len() > 1 && self.rest.count(others) <= WORTH_A_PIECE => {
                    self.picked(picks)?.sort_points(key, others | 1 << self.digit, ends, visit)?;
                }
                _ => (picks.chunks(1))
                    .try_for_each(|pick| self.picked(pick)?.partition(key, ends, visit))?,
            }
        }
        Ok(())
    }
}

/// The numbers of the keys, which are below `limit`, in their stable sorted order.
fn sorted_by(keys: &[usize], limit: usize) -> Vec<u32> {
    let mut order: Vec<u32> = (0..keys.len() as u32).collect();
    if limit > 4 * keys.len() {
        order.sort_by_key(|&number| keys[number as usize]);
        return order;
    }
    let mut next = vec![0u32; limit];
    keys.iter().for_each(|&key| next[key] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for (number, &key) in (0..).zip(keys) {
        order[next[key] as usize] = number;
        next[key] += 1;
    }
    order
}
