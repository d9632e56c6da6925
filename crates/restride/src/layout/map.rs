//! A function from position to offset, and the edits that keep it in that form.
//!
//! A position is written in mixed radix, outermost digit first. With `x` its digits,
//!
//! ```text
//! offset = base + Σ stride·x + Σ scale·lookup(start + Σ stride·x)
//! ```
//!
//! Each lookup has strides of its own over the same digits. So slicing, splitting, permuting and
//! broadcasting a digit are the same edit whether it steps through memory, through a table or
//! through both, and none of them copies a table.

use std::iter;
use std::ops::Range;

use super::{Dims, Lookup, dims_of};

/// One place of a mixed-radix position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digit {
    pub len: usize,
    pub stride: isize,
}

/// A part of an offset that is looked up.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub lookup: Lookup,
    pub scale: isize,
    /// The position in the lookup when every digit is zero.
    pub start: isize,
    /// How far each digit of the map moves that position.
    pub strides: Vec<isize>,
}

impl Term {
    pub fn varies_on(&self, digits: Range<usize>) -> bool {
        self.strides[digits].iter().any(|&stride| stride != 0)
    }

    pub fn varies_outside(&self, digits: Range<usize>) -> bool {
        self.varies_on(0..digits.start) || self.varies_on(digits.end..self.strides.len())
    }
}

/// An axis, as a map sees it: `len` steps of `inner` positions each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub len: usize,
    pub inner: usize,
}

/// The offset of every position.
#[derive(Debug, Default)]
pub(crate) struct Map {
    pub offset: isize,
    pub digits: Dims<Digit>,
    pub terms: Vec<Term>,
}

// The derived form clones element by element, which shows in a tiny copy.
impl Clone for Map {
    #[inline]
    fn clone(&self) -> Self {
        let terms = if self.terms.is_empty() { Vec::new() } else { self.terms.clone() };
        Self { offset: self.offset, digits: dims_of(&self.digits), terms }
    }
}

impl Map {
    /// `len` offsets, `stride` apart.
    pub fn line(offset: isize, stride: isize, len: usize) -> Self {
        let mut map = Self { offset, ..Self::default() };
        if len > 1 {
            map.digits.push(Digit { len, stride });
        }
        map
    }

    /// The first `len` values of a lookup.
    pub fn of_lookup(lookup: Lookup, len: usize) -> Self {
        let mut map = Self::line(0, 0, len);
        let strides = vec![1; map.digits.len()];
        map.terms.push(Term { lookup, scale: 1, start: 0, strides });
        map.drop_units();
        map
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.weight(0)
    }

    /// The number of positions that the digits from `digit` inwards make up.
    #[inline]
    pub fn weight(&self, digit: usize) -> usize {
        self.digits[digit..].iter().map(|digit| digit.len).product()
    }

    /// The strides of one digit: through memory, then through each lookup.
    pub fn strides_of(&self, digit: usize) -> impl Iterator<Item = isize> + '_ {
        iter::once(self.digits[digit].stride)
            .chain(self.terms.iter().map(move |t| t.strides[digit]))
    }

    /// Whether some lookup depends on the digit.
    #[inline]
    pub fn looks_up(&self, digit: usize) -> bool {
        self.terms.iter().any(|term| term.strides[digit] != 0)
    }

    /// Whether the offset depends on the digit at all.
    pub fn varies_on(&self, digit: usize) -> bool {
        self.strides_of(digit).any(|stride| stride != 0)
    }

    /// Keeps `len` values of a digit, from `start` on and `step` apart. A digit that this leaves
    /// with one value stays in place until [`Self::drop_units`].
    #[inline]
    pub fn narrow(&mut self, digit: usize, start: usize, step: isize, len: usize) {
        let step = if len > 1 { step } else { 0 };
        self.offset += self.digits[digit].stride * start as isize;
        self.digits[digit] = Digit { len, stride: self.digits[digit].stride * step };
        for term in &mut self.terms {
            term.start += term.strides[digit] * start as isize;
            term.strides[digit] *= step;
        }
    }

    #[inline]
    pub fn flip(&mut self, digit: usize) {
        let len = self.digits[digit].len;
        self.narrow(digit, len - 1, -1, len);
    }

    /// Removes digits that have one value, and evaluates the lookups that no longer vary.
    pub fn drop_units(&mut self) {
        for digit in (0..self.digits.len()).rev() {
            if self.digits[digit].len == 1 {
                self.remove(digit);
            }
        }
        // One that cannot be fetched stays, and whatever uses the map reports why.
        let constant = |term: &mut Term| {
            term.strides.iter().all(|&stride| stride == 0) && term.lookup.fetch().is_ok()
        };
        for term in self.terms.extract_if(.., constant) {
            self.offset += term.scale * term.lookup.at(term.start as usize);
        }
    }

    /// Removes a digit, as if it were held at zero.
    pub fn remove(&mut self, digit: usize) {
        self.digits.remove(digit);
        for term in &mut self.terms {
            term.strides.remove(digit);
        }
    }

    /// Inserts a digit on which the offset does not depend.
    pub fn insert(&mut self, digit: usize, len: usize) {
        if len > 1 {
            self.digits.insert(digit, Digit { len, stride: 0 });
            self.terms.iter_mut().for_each(|term| term.strides.insert(digit, 0));
        }
    }

    /// Makes `digit` also move `other` by `factor` a step.
    pub fn couple(&mut self, digit: usize, other: usize, factor: isize) {
        self.digits[digit].stride += self.digits[other].stride * factor;
        for term in &mut self.terms {
            term.strides[digit] += term.strides[other] * factor;
        }
    }

    /// Splits a digit in two, of which the inner has `inner` values: a proper divisor of its length.
    pub fn split(&mut self, digit: usize, inner: usize) {
        self.insert(digit, self.digits[digit].len / inner);
        self.couple(digit, digit + 1, inner as isize);
        self.digits[digit + 1].len = inner;
    }

    /// Keeps the listed digits, in that order. The others are held at zero.
    #[inline]
    pub fn reorder(&mut self, order: &[usize]) {
        reorder(&mut self.digits, order);
        for term in &mut self.terms {
            term.strides = order.iter().map(|&digit| term.strides[digit]).collect();
        }
    }

    /// Whether `digit` and the next one inwards act as a single digit.
    #[inline]
    pub fn joins(&self, digit: usize) -> bool {
        let len = self.digits[digit + 1].len;
        continues(self.digits[digit].stride, self.digits[digit + 1].stride, len)
            && self.terms.iter().all(|t| continues(t.strides[digit], t.strides[digit + 1], len))
    }

    /// Replaces `digit` and the next one inwards by one digit, with the inner one's strides.
    #[inline]
    pub fn join(&mut self, digit: usize) {
        self.digits[digit + 1].len *= self.digits[digit].len;
        self.remove(digit);
    }

    /// Joins every pair of digits that acts as one.
    pub fn merge(&mut self) {
        for digit in (1..self.digits.len()).rev() {
            if self.joins(digit - 1) {
                self.join(digit - 1);
            }
        }
    }

    /// Multiplies every offset.
    pub fn scale(&mut self, factor: isize) {
        self.offset *= factor;
        self.digits.iter_mut().for_each(|digit| digit.stride *= factor);
        self.terms.iter_mut().for_each(|term| term.scale *= factor);
        self.terms.retain(|term| term.scale != 0);
    }

    /// Adds the offsets of a map of one axis.
    pub fn add_on(&mut self, place: Place, mut axis: Self) {
        axis.insert(axis.digits.len(), place.inner);
        axis.insert(0, self.size() / axis.size());
        self.add(axis);
    }

    /// Adds the offsets of a map of the same size, position by position.
    pub fn add(&mut self, mut other: Self) {
        super::refine(&mut [self, &mut other]);
        self.offset += other.offset;
        self.digits.iter_mut().zip(&other.digits).for_each(|(to, from)| to.stride += from.stride);
        self.terms.append(&mut other.terms);
    }
}

/// Keeps the listed items, each listed once, in that order.
#[inline]
pub(super) fn reorder<T: Copy + Default>(items: &mut Dims<T>, order: &[usize]) {
    let before = dims_of(items);
    items.truncate(order.len());
    items.iter_mut().zip(order).for_each(|(item, &index)| *item = before[index]);
}

/// Whether a step of `outer` lands where `len` steps of `inner` do.
#[inline]
pub(super) fn continues(outer: isize, inner: isize, len: usize) -> bool {
    inner.checked_mul(len as isize) == Some(outer)
}
