//! Several maps over the same digits, which are cut up together.
//!
//! A copy from a join has one map to the destination, one to positions in the join, and one for each
//! list of affine factors. Cutting all of them alike keeps each element paired with its place.
//!
//! | file | operation | used to |
//! |---|---|---|
//! | `partition` | cuts where a map's values cross given edges | find the part that each element is in |
//! | `unravel` | turns a map of positions into one map for each coordinate | compose with a part's layout |
//!
//! Both call back with each piece, and a callback leaves the bundle as it found it. Pieces may keep
//! digits of length one.

mod partition;
mod unravel;

use std::ops::{Deref, DerefMut, Range};

use smallvec::SmallVec;

use super::{Digit, Dims, Lookup, Map, Term, into_boxes, refine};
use crate::Error;

/// The most positions whose lookups are listed at a time. Their lists fit a second-level cache.
const MOST_POINTS: usize = 8 << 10;

/// Why a walk over pieces ended early.
pub(crate) enum Halt {
    Failed(Box<Error>),
    /// The callback asked for it.
    Stopped,
}

impl From<Error> for Halt {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

pub(crate) type Flow = Result<(), Halt>;
pub(crate) type Visit<'v> = &'v mut dyn FnMut(&mut Bundle) -> Flow;

/// A bit for each digit. No size has more digits than bits.
type DigitSet = u64;

/// One map or more. Operations work on the last ones, and carry the others along.
#[derive(Clone)]
pub(crate) struct Bundle(Vec<Map>);

impl Deref for Bundle {
    type Target = [Map];

    #[inline]
    fn deref(&self) -> &[Map] {
        &self.0
    }
}

impl DerefMut for Bundle {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Map] {
        &mut self.0
    }
}

impl Bundle {
    /// Takes maps of one size, which is not zero. Where their digits disagree, the last map keeps
    /// its strides.
    pub fn new(mut maps: Vec<Map>) -> Self {
        refine(&mut maps.iter_mut().rev().collect::<Dims<_>>());
        Self(maps)
    }

    #[inline]
    pub fn digits(&self) -> &[Digit] {
        &self.0[0].digits
    }

    /// The map that operations work on.
    #[inline]
    pub fn subject(&self) -> &Map {
        &self.0[self.0.len() - 1]
    }

    pub fn drop_units(&mut self) {
        self.iter_mut().for_each(Map::drop_units);
    }

    /// Splits digits at the boundaries between the axes of a shape, wherever that takes no lookup.
    pub fn cut_at_axes(&mut self, shape: &[usize]) {
        for weight in (1..shape.len()).map(|axis| shape[axis..].iter().product()) {
            self.iter_mut().for_each(|map| _ = map.try_cut(weight));
        }
    }

    /// Visits the box in which a digit has only these values.
    #[inline]
    pub fn narrowed(
        &mut self,
        digit: usize,
        values: Range<usize>,
        visit: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        let len = self.digits()[digit].len;
        self.shift(digit, values.start as isize, values.len());
        let flow = visit(self);
        self.shift(digit, -(values.start as isize), len);
        flow
    }

    /// Unlike [`Map::narrow`], this keeps the strides of a digit with one value, and can be undone.
    #[inline]
    fn shift(&mut self, digit: usize, by: isize, len: usize) {
        for map in &mut self.0 {
            let own = &mut map.digits[digit];
            (map.offset, own.len) = (map.offset + own.stride * by, len);
            map.terms.iter_mut().for_each(|term| term.start += term.strides[digit] * by);
        }
    }

    /// Visits the first `kept` maps with `others` and then `last` after them.
    #[inline]
    pub fn replacing(
        &mut self,
        kept: usize,
        (others, last): (Vec<Map>, Map),
        visit: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if others.is_empty() && kept + 1 == self.len() {
            let before = std::mem::replace(&mut self[kept], last);
            let flow = visit(self);
            self[kept] = before;
            return flow;
        }
        let before: SmallVec<[Map; 3]> = self.0.drain(kept..).collect();
        self.0.extend(others);
        self.0.push(last);
        let flow = visit(self);
        self.0.truncate(kept);
        self.0.extend(before);
        flow
    }

    /// Visits boxes in which a roll, or a slice across digits, has become plain strides again.
    #[inline]
    pub fn unnested(&mut self, visit: Visit<'_>) -> Flow {
        if !self.subject().terms.iter().any(|term| matches!(term.lookup, Lookup::Nested(_))) {
            return visit(self);
        }
        let mut all = self.clone();
        all.drop_units();
        into_boxes(all.0).into_iter().try_for_each(|maps| visit(&mut Self::new(maps)))
    }

    /// The number of positions that some digits make up.
    fn count(&self, digits: DigitSet) -> usize {
        members(digits).map(|digit| self.digits()[digit].len).product()
    }

    /// Visits boxes, in row-major order, in which some digits have at most [`MOST_POINTS`] positions.
    fn in_batches(&mut self, digits: DigitSet, visit: Visit<'_>) -> Flow {
        let count = self.count(digits);
        let outer = members(digits).find(|&digit| self.digits()[digit].len > 1);
        let Some(outer) = outer.filter(|_| count > MOST_POINTS) else { return visit(self) };
        let len = self.digits()[outer].len;
        let step = (MOST_POINTS / (count / len)).max(1);
        (0..len).step_by(step).try_for_each(|start| {
            self.narrowed(outer, start..len.min(start + step), |box_| {
                box_.in_batches(digits, visit)
            })
        })
    }
}

fn members(digits: DigitSet) -> impl DoubleEndedIterator<Item = usize> {
    (0..(DigitSet::BITS - digits.leading_zeros()) as usize).filter(move |at| digits >> at & 1 == 1)
}

impl Term {
    fn digit_set(&self) -> DigitSet {
        self.strides.iter().rev().fold(0, |set, &stride| set << 1 | DigitSet::from(stride != 0))
    }

    /// The least and the greatest that the term can add.
    fn bounds(&self) -> (isize, isize) {
        let (least, greatest) = self.lookup.bounds().expect("the whole map has bounds");
        let (first, last) = (least * self.scale, greatest * self.scale);
        (first.min(last), first.max(last))
    }
}

impl Map {
    fn looked_up_digits(&self) -> DigitSet {
        self.terms.iter().fold(0, |set, term| set | term.digit_set())
    }

    fn varying_digits(&self) -> DigitSet {
        let varying = (0..self.digits.len()).filter(|&digit| self.varies_on(digit));
        varying.fold(0, |set, digit| set | 1 << digit)
    }

    /// Takes out what some digits add to the offsets, and lists that for each of their positions. No
    /// lookup may vary both on them and on others.
    fn take_values(&mut self, digits: DigitSet) -> crate::Result<Vec<isize>> {
        let terms = self.terms.extract_if(.., |term| term.digit_set() & !digits == 0).collect();
        let mut own = Self { offset: 0, digits: self.digits.clone(), terms };
        own.reorder(&members(digits).collect::<Dims<_>>());
        members(digits).for_each(|digit| self.digits[digit].stride = 0);
        own.fetch()?;
        own.drop_units();
        let mut values = vec![0; own.size()];
        own.add_offsets(0, 1, |_| 0, &mut values);
        Ok(values)
    }

    /// `offset` plus each map times its factor, over the digits that they share.
    #[inline]
    pub fn weighted_sum<'m>(
        digits: &[Digit],
        offset: isize,
        addends: impl Iterator<Item = (&'m Self, isize)>,
    ) -> Self {
        let mut sum = Self { offset, digits: super::dims_of(digits), terms: Vec::new() };
        let digits = &mut *sum.digits;
        digits.iter_mut().for_each(|digit| digit.stride = 0);
        for (map, factor) in addends.filter(|&(_, factor)| factor != 0) {
            sum.offset = sum.offset.wrapping_add(map.offset.wrapping_mul(factor));
            for (to, from) in digits.iter_mut().zip(&*map.digits).filter(|(to, _)| to.len > 1) {
                to.stride += from.stride * factor;
            }
            for term in &map.terms {
                sum.terms.push(Term { scale: term.scale.wrapping_mul(factor), ..term.clone() });
            }
        }
        sum
    }
}
