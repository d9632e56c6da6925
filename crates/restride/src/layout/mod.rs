//! The layout algebra: where each element of a view lies.
//!
//! A [`Layout`] is a shape and a [`Map`] from row-major position to offset. The shape only says
//! how positions group into axes, so a reshape never touches the map. A step on an axis first cuts
//! the map's digits at the ends of that axis, and then edits the digits in between.
//!
//! Invariants:
//!
//! 1. The product of the shape's non-zero lengths fits an `isize`.
//! 2. The map's digits multiply to the shape's size, and each has two positions or more. The map
//!    of an empty layout is [`Map::default`].
//! 3. A step only selects among the offsets that its input reaches.
//!
//! Memory safety rests on none of them alone: [`Layout::validate`] checks the result against the
//! buffer before any kernel runs.

#![forbid(unsafe_code)]

mod boxes;
mod bundle;
pub mod cursor;
mod cut;
pub mod descriptor;
mod elements;
mod gather;
mod lookup;
mod map;
mod mask;
mod offsets;
mod permutation;
pub mod radix;
mod repeats;
mod resident;
mod simplify;
mod steps;
mod table;
mod validate;

use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use self::boxes::{into_boxes, into_boxes_around};
pub(crate) use self::bundle::{Bundle, Flow, Halt};
pub(crate) use self::cut::refine;
pub(crate) use self::lookup::Lookup;
pub(crate) use self::map::{Digit, Map, Place, Term};
pub(crate) use self::mask::Mask;
pub use self::permutation::{Permutation, PermutationIter};
pub(crate) use self::repeats::Repeats;
#[cfg(feature = "cuda")]
pub(crate) use self::resident::{Copies, Resident};
pub(crate) use self::simplify::{join_digits, sort_digits, spacing};
pub(crate) use self::steps::{Progression, Repeat, broadcast_shapes};
#[cfg(feature = "cuda")]
pub(crate) use self::table::Entries;
pub(crate) use self::table::Table;
use crate::{Error, Result};

/// The highest rank of an array.
pub const MAX_RANK: usize = 64;

/// One value per axis or digit, off the heap for the ranks that most arrays have.
pub(crate) type Dims<T> = SmallVec<[T; INLINE]>;
const INLINE: usize = 6;

/// `len` items, if they need no heap. Unlike pushing or a call to `memcpy`, this leaves them in
/// registers where `len` is a constant.
#[inline(always)]
fn small<T: Copy + Default>(len: usize, item: impl Fn(usize) -> T) -> Option<Dims<T>> {
    let item = |index| if index < len { item(index) } else { T::default() };
    (len <= INLINE).then(|| Dims::from_buf_and_len(std::array::from_fn(item), len))
}

#[inline(always)]
fn dims_of<T: Copy + Default>(items: &[T]) -> Dims<T> {
    small(items.len(), |index| items[index]).unwrap_or_else(|| Dims::from_slice(items))
}

/// The order in which an array's elements follow each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Row-major: the last axis varies fastest.
    #[default]
    C,
    /// Column-major: the first axis varies fastest.
    F,
}

/// A shape, and the offset of each of its elements.
#[derive(Debug)]
pub(crate) struct Layout {
    shape: Dims<usize>,
    map: Map,
    repeats: Repeats,
    /// Whether an index array's evenly spaced rows have become strides, which may overlap like windows.
    has_strided_picks: bool,
    /// The axes that are marked for a reduction, axis 0 in the lowest bit. Halfway through a key
    /// there can be twice `MAX_RANK` axes.
    marks: u128,
}

// The derived form clones element by element, which shows in a tiny copy.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let (map, repeats) = (self.map.clone(), self.repeats.clone());
        Self { shape: dims_of(&self.shape), map, repeats, ..*self }
    }
}

impl Layout {
    /// Elements `width` apart, with no gaps. [`check_shape`] has passed them.
    #[inline(always)]
    pub fn packed_unchecked(shape: &[usize], width: usize, order: Order) -> Self {
        let mut digits = match small(shape.len(), |axis| Digit { len: shape[axis], stride: 0 }) {
            Some(digits) if shape.iter().all(|&len| len > 1) => digits,
            _ => long_axes(shape),
        };
        let mut stride = width as isize;
        let place =
            |digit: &mut Digit| (digit.stride, stride) = (stride, stride * digit.len as isize);
        match order {
            Order::C => digits.iter_mut().rev().for_each(place),
            Order::F => digits.iter_mut().for_each(place),
        }
        Self::new(shape, Map { digits, ..Map::default() })
    }

    /// Elements `width` apart, with no gaps.
    #[inline]
    pub fn packed(shape: &[usize], width: usize, order: Order) -> Result<Self> {
        check_shape(shape, width)?;
        Ok(Self::packed_unchecked(shape, width, order))
    }

    /// Elements of `width` bytes at the given strides, the first of them at `offset`.
    #[inline]
    pub fn strided(
        shape: &[usize],
        strides: &[isize],
        offset: isize,
        width: usize,
    ) -> Result<Self> {
        check_rank(shape.len())?;
        if strides.len() != shape.len() {
            let reason = format_args!("{} given for rank {}", strides.len(), shape.len());
            return Err(Error::invalid("strides", reason));
        }
        let mut layout = Self::new(shape, Map::default());
        if checked_size(shape, 1)? > 0 {
            let digits = shape.iter().zip(strides).map(|(&len, &stride)| Digit { len, stride });
            layout.map.digits.extend(digits.filter(|digit| digit.len > 1));
            layout.map.offset = offset;
            layout.reach(width)?;
            layout.repeats = Repeats::of_strides(&layout.map.digits, width);
        }
        Ok(layout)
    }

    #[inline(always)]
    fn new(shape: &[usize], map: Map) -> Self {
        Self {
            shape: dims_of(shape),
            map,
            repeats: Repeats::Never,
            has_strided_picks: false,
            marks: 0,
        }
    }

    /// A layout with an axis for each of a map's digits.
    pub fn of_map(mut map: Map, is_distinct: bool) -> Self {
        map.drop_units();
        let shape: Dims<usize> = map.digits.iter().map(|digit| digit.len).collect();
        let repeats = if is_distinct { Repeats::Never } else { Repeats::Maybe };
        Self { shape, map, repeats, has_strided_picks: false, marks: 0 }
    }

    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    #[inline]
    pub fn map(&self) -> &Map {
        &self.map
    }

    /// Moves the elements to other offsets. The map has their number of positions, and two
    /// elements share bytes in it only if they did before.
    pub fn set_map(&mut self, map: Map) {
        debug_assert_eq!(map.size(), self.size());
        self.map = map;
    }

    /// Gives layouts of one shape the same digits, and as few as that allows.
    pub fn share_digits<'l>(layouts: impl Iterator<Item = &'l mut Self>) {
        let mut maps: Dims<&mut Map> = layouts.map(|layout| &mut layout.map).collect();
        refine(&mut maps);
        join_digits(&mut maps);
    }

    /// Counts offsets from `origin`.
    #[inline]
    pub fn rebase(&mut self, origin: isize) {
        if !self.is_empty() {
            self.map.offset -= origin;
        }
    }

    /// The stride of each axis, if every axis has one. Axes of length 0 and 1 get a stride of 0.
    pub fn strides(&self) -> Option<Dims<isize>> {
        let mut strides = Dims::from_elem(0, self.rank());
        if self.is_empty() {
            return Some(strides);
        }
        let mut map = self.map.clone();
        map.merge();
        map.cut(&self.boundaries(0..self.rank()));
        let long = || self.shape.iter().enumerate().filter(|&(_, &len)| len > 1);
        if !map.terms.is_empty() || long().count() != map.digits.len() {
            return None;
        }
        long().zip(&map.digits).for_each(|((axis, _), digit)| strides[axis] = digit.stride);
        Some(strides)
    }

    /// The axes, from the most widely spaced in memory. Those of length one keep their places, and so
    /// do all unless each of the others is one digit that moves.
    pub fn memory_order(&self) -> Dims<usize> {
        let mut order: Dims<usize> = (0..self.rank()).collect();
        let long: Dims<usize> =
            order.iter().copied().filter(|&axis| self.shape[axis] > 1).collect();
        let digits = self.map.digits.iter().map(|digit| digit.len);
        if !long.iter().map(|&axis| self.shape[axis]).eq(digits) {
            return order;
        }
        let mut spaced: Dims<_> =
            (0..long.len()).map(|it| (spacing(&self.map, it), long[it])).collect();
        if spaced.iter().all(|&(spacing, _)| spacing > 0) {
            spaced.sort_by_key(|&(spacing, _)| std::cmp::Reverse(spacing));
            long.iter().zip(spaced).for_each(|(&place, (_, axis))| order[place] = axis);
        }
        order
    }

    /// Whether this layout's nearest neighbours lie along the same axis as another's.
    pub fn runs_with(&self, other: &Self) -> bool {
        let nearest = |layout: &Self| {
            let strides = layout.strides()?;
            let moving = (0..layout.rank()).filter(|&axis| strides[axis] != 0);
            moving.min_by_key(|&axis| strides[axis].unsigned_abs())
        };
        nearest(self).is_some_and(|axis| nearest(other) == Some(axis))
    }

    /// Keeps the layout within its limits after a step.
    #[inline]
    pub fn finish_step(&mut self) -> Result<()> {
        check_rank(self.rank())?;
        self.map.terms.iter_mut().try_for_each(|term| term.lookup.limit_depth())
    }

    pub fn mark(&mut self, axis: usize) {
        self.marks |= 1u128.unbounded_shl(axis as u32);
    }

    /// Removes the marks, and returns the axes that had them.
    pub fn take_marks(&mut self) -> Dims<usize> {
        let marked = self.marked().collect();
        self.marks = 0;
        marked
    }

    pub fn marked(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.rank()).filter(|&axis| self.is_marked(axis))
    }

    fn is_marked(&self, axis: usize) -> bool {
        self.marks.unbounded_shr(axis as u32) & 1 == 1
    }

    /// Where `axis` lies among the map's positions.
    fn place(&self, axis: usize) -> Place {
        Place { len: self.shape[axis], inner: self.shape[axis + 1..].iter().product() }
    }

    /// The weights at which the given axes start and end.
    fn boundaries(&self, axes: Range<usize>) -> Dims<usize> {
        (axes.start..=axes.end).map(|axis| self.shape[axis..].iter().product()).collect()
    }

    /// Replaces `axes` by axes of the given lengths. The caller keeps the map in step.
    fn splice(&mut self, axes: Range<usize>, lens: &[usize]) {
        if axes.len() != lens.len() {
            let before = self.marks & !u128::MAX.unbounded_shl(axes.start as u32);
            let after = self.marks.unbounded_shr(axes.end as u32);
            self.marks = before | after.unbounded_shl((axes.start + lens.len()) as u32);
        }
        self.shape.drain(axes.clone());
        self.shape.insert_from_slice(axes.start, lens);
        if self.is_empty() {
            self.map = Map::default();
        }
    }
}

/// A digit, with no stride yet, for each axis that needs one.
#[inline(never)]
fn long_axes(shape: &[usize]) -> Dims<Digit> {
    let long = shape.iter().filter(|&&len| len > 1 && !shape.contains(&0));
    long.map(|&len| Digit { len, stride: 0 }).collect()
}

/// Checks that a packed array of this shape can exist, and returns its size.
#[inline(always)]
pub(crate) fn check_shape(shape: &[usize], width: usize) -> Result<usize> {
    check_rank(shape.len())?;
    checked_size(shape, width)
}

#[inline]
pub(crate) fn check_rank(rank: usize) -> Result<()> {
    if rank > MAX_RANK { Err(Error::RankTooHigh { rank }) } else { Ok(()) }
}

/// The number of elements in `shape`, if that many times `width` can be addressed. As in NumPy, a
/// zero among the lengths does not excuse the others.
#[inline(always)]
pub(crate) fn checked_size(shape: &[usize], width: usize) -> Result<usize> {
    shape
        .iter()
        .try_fold(width.max(1), |bytes, &len| bytes.checked_mul(len.max(1)))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .map(|_| shape.iter().product())
        .ok_or_else(|| overflow(shape))
}

#[cold]
fn overflow(shape: &[usize]) -> Error {
    Error::Overflow { shape: shape.to_vec() }
}
