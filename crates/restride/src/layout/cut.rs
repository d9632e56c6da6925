//! Moving the boundaries between digits to where a step needs them.
//!
//! A boundary is named by its weight: the number of positions inside it. A digit can be split at
//! any weight that divides it. Digits that a weight cuts across are first fused into one, and what
//! is not linear in that one becomes a nested lookup. Nesting stays local: the other digits keep
//! their strides, and with them the fast kernels.

use std::ops::Range;
use std::sync::Arc;

use super::map::continues;
use super::{Digit, Dims, Lookup, Map, Place, Term};

impl Map {
    /// Puts a boundary at each weight. They must divide each other and the map's size.
    pub fn cut(&mut self, weights: &[usize]) {
        if weights.iter().all(|&weight| self.try_cut(weight)) {
            return;
        }
        self.merge();
        for &weight in weights {
            let crossed = |&digit: &usize| {
                let boundary = self.weight(digit);
                !boundary.is_multiple_of(weight) && !weight.is_multiple_of(boundary)
            };
            let mut crossed = (1..self.digits.len()).filter(crossed);
            if let Some(first) = crossed.next() {
                let last = crossed.next_back().unwrap_or(first);
                self.fuse(first - 1..last + 1);
            }
        }
        for &weight in weights {
            assert!(self.try_cut(weight), "fusing leaves no boundary that a weight crosses");
        }
    }

    pub(super) fn try_cut(&mut self, weight: usize) -> bool {
        let mut inner = 1;
        for digit in (0..self.digits.len()).rev() {
            if inner == weight {
                break;
            }
            let outer = inner * self.digits[digit].len;
            if outer > weight {
                let fits = weight.is_multiple_of(inner) && outer.is_multiple_of(weight);
                if fits {
                    self.split(digit, weight / inner);
                }
                return fits;
            }
            inner = outer;
        }
        true
    }

    /// The first digit inside the boundary at `weight`, which has been cut.
    #[inline]
    pub fn digit_at(&self, weight: usize) -> usize {
        let (mut digit, mut inner) = (self.digits.len(), 1);
        while inner < weight {
            digit -= 1;
            inner *= self.digits[digit].len;
        }
        digit
    }

    /// Cuts at both ends of an axis, and returns its digits.
    pub fn digits_of(&mut self, place: Place) -> Range<usize> {
        let outer = place.inner * place.len;
        self.cut(&[place.inner, outer]);
        self.digit_at(outer)..self.digit_at(place.inner)
    }

    /// Turns adjacent digits into one, which takes the index of the first.
    pub fn fuse(&mut self, digits: Range<usize>) {
        let pairs = digits.start..digits.end - 1;
        let lens: Dims<usize> = self.digits.iter().map(|digit| digit.len).collect();
        let linear = |stride: &dyn Fn(usize) -> isize| {
            pairs.clone().all(|digit| continues(stride(digit), stride(digit + 1), lens[digit + 1]))
        };
        let direct = if linear(&|digit| self.digits[digit].stride) { 0..0 } else { digits.clone() };
        let terms: Vec<Term> =
            self.terms.extract_if(.., |term| !linear(&|digit| term.strides[digit])).collect();
        if !direct.is_empty() || !terms.is_empty() {
            let (nested, strides) = self.nest(digits, direct, terms);
            let lookup = Lookup::Nested(Arc::new(nested));
            self.terms.push(Term { lookup, scale: 1, start: 0, strides });
        }
        pairs.rev().for_each(|digit| self.join(digit));
    }

    /// Moves `terms` and the strides of the digits `direct` into a map of their own, over the
    /// digits `span` and any others that the terms vary on. Returns it, and how far each digit of
    /// this map moves the position in it.
    pub(super) fn nest(
        &mut self,
        span: Range<usize>,
        direct: Range<usize>,
        terms: Vec<Term>,
    ) -> (Self, Vec<isize>) {
        let digits = self.digits.iter().map(|digit| Digit { stride: 0, ..*digit }).collect();
        let mut nested = Self { offset: 0, digits, terms };
        for digit in direct {
            std::mem::swap(&mut nested.digits[digit], &mut self.digits[digit]);
        }
        let strides = nested.trim(span);
        (nested, strides)
    }

    /// Drops the digits outside `keep` on which nothing depends. Returns how far each of the old
    /// digits moves the position in what is left.
    pub(super) fn trim(&mut self, keep: Range<usize>) -> Vec<isize> {
        let mut strides = vec![0; self.digits.len()];
        let mut weight = 1;
        for digit in (0..self.digits.len()).rev() {
            if keep.contains(&digit) || self.varies_on(digit) {
                strides[digit] = weight;
                weight *= self.digits[digit].len as isize;
            } else {
                self.remove(digit);
            }
        }
        self.merge();
        strides
    }

    fn boundaries(&self) -> Dims<usize> {
        (1..self.digits.len()).map(|digit| self.weight(digit)).collect()
    }

    #[inline]
    pub fn has_digits_of(&self, other: &Self) -> bool {
        self.digits.iter().map(|digit| digit.len).eq(other.digits.iter().map(|digit| digit.len))
    }
}

/// Gives maps of one size the same digit lengths. Where two disagree, the later one is nested.
#[inline]
pub(crate) fn refine(maps: &mut [&mut Map]) {
    let Some((first, rest)) = maps.split_first_mut() else { return };
    if rest.iter().all(|map| map.has_digits_of(first)) {
        return;
    }
    first.merge();
    for map in rest.iter_mut() {
        map.merge();
        map.cut(&first.boundaries());
        first.cut(&map.boundaries());
    }
    let boundaries = first.boundaries();
    rest.iter_mut().for_each(|map| map.cut(&boundaries));
}
