//! Reading single elements, and iterating.

use std::iter::FusedIterator;
use std::ops::Range;

use super::memory::sealed::Read;
use super::{Array, DynView, View, ViewMut};
use crate::cpu::Reader;
use crate::integer::position_in;
use crate::integer::sealed::Widen;
use crate::{Element, Error, Integer, Result};

/// How many elements an iterator reads ahead.
const AHEAD: usize = 64;

/// The elements of a view, by value, in row-major order.
#[derive(Clone)]
pub struct Iter<'a, T> {
    reader: Reader<'a>,
    /// The positions that are neither returned nor in `ready`.
    unread: Range<usize>,
    ready: Vec<T>,
    /// How many of `ready` have been returned.
    used: usize,
}

impl<T: Element> Iterator for Iter<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.used == self.ready.len() {
            let count = self.unread.len().min(AHEAD);
            self.reader.read(self.unread.start, count, &mut self.ready);
            (self.unread.start, self.used) = (self.unread.start + count, 0);
        }
        let value = *self.ready.get(self.used)?;
        self.used += 1;
        Some(value)
    }

    fn nth(&mut self, skip: usize) -> Option<T> {
        let buffered = skip.min(self.ready.len() - self.used);
        self.used += buffered;
        self.unread.start += (skip - buffered).min(self.unread.len());
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.unread.len() + self.ready.len() - self.used;
        (left, Some(left))
    }
}

impl<T: Element> ExactSizeIterator for Iter<'_, T> {}
impl<T: Element> FusedIterator for Iter<'_, T> {}

impl<'a, T: Element> View<'a, T> {
    /// The elements, by value, in row-major order. To touch them all, [`map`](Self::map) and
    /// [`zip`](Self::zip) are faster.
    pub fn iter(&self) -> Iter<'a, T> {
        Iter { reader: self.inner.reader(), unread: 0..self.size(), ready: Vec::new(), used: 0 }
    }

    /// The element at the given coordinates. Negatives count from the end.
    pub fn get(&self, coordinates: impl IntoIterator<Item: Integer>) -> Result<T> {
        Ok(self.inner.reader().one(position(self.shape(), coordinates)?))
    }
}

macro_rules! through_view {
    ($($owner:ty),*) => {$(
        impl<T: Element> $owner {
            /// The elements, by value, in row-major order.
            pub fn iter(&self) -> Iter<'_, T> {
                self.view().iter()
            }

            /// The element at the given coordinates. Negatives count from the end.
            pub fn get(&self, coordinates: impl IntoIterator<Item: Integer>) -> Result<T> {
                self.view().get(coordinates)
            }
        }
    )*};
}
through_view!(Array<T>, ViewMut<'_, T>);

impl<T: Element> ViewMut<'_, T> {
    /// The element at the given coordinates. Negatives count from the end.
    pub fn get_mut(&mut self, coordinates: impl IntoIterator<Item: Integer>) -> Result<&mut T> {
        let operand = self.operand();
        let offset = operand.chain.layout.map().at(position(self.shape(), coordinates)?);
        operand.check()?;
        // SAFETY: the offset is one of this view's elements, which are aligned, valid and borrowed
        // by it alone. The reference keeps the view borrowed.
        Ok(unsafe { &mut *operand.memory.start.offset(offset).cast() })
    }
}

impl<'a> DynView<'a> {
    pub(super) fn reader(&self) -> Reader<'a> {
        self.operand().check().expect("a step reaches no further than its source");
        // SAFETY: the layout is valid for the memory, which this view borrows for `'a`.
        unsafe { Reader::new(super::transfer::input(self.operand()), self.memory.start) }
    }
}

/// The row-major position of an element.
fn position(shape: &[usize], coordinates: impl IntoIterator<Item: Integer>) -> Result<usize> {
    let (mut position, mut given) = (0, 0);
    for coordinate in coordinates {
        if let Some(&len) = shape.get(given) {
            position = position * len + position_in(coordinate.widen(), given, len)?;
        }
        given += 1;
    }
    if given == shape.len() {
        Ok(position)
    } else {
        Err(Error::IndexCount { given, rank: shape.len() })
    }
}

impl<'a, T: Element> IntoIterator for View<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T: Element> IntoIterator for &View<'a, T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<'a, T: Element> IntoIterator for &'a Array<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    fn into_iter(self) -> Iter<'a, T> {
        self.view().iter()
    }
}
