//! The kinds of index, and the Rust values that spell them.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull};
use std::ops::{RangeInclusive, RangeTo, RangeToInclusive};
use std::sync::Arc;

use crate::layout::{Dims, Mask, Table};
use crate::{DType, Error, Integer};

/// What to select on an axis. [`ix!`](crate::ix) builds a key of these; at run time, collect them
/// from `Index::from` and the constructors here.
///
/// An integer, a range, and a list, array or view of integers or bools all convert into an index.
/// Lists and masks are copied as they convert, so an index borrows nothing, and a clone is cheap.
///
/// ```
/// use restride::{Index, View};
///
/// let data: Vec<i32> = (0..12).collect();
/// let key = vec![Index::from(vec![2, 0]), Index::stepped(.., -2)];
/// assert_eq!(View::from_slice(&data, [3, 4])?.index(key)?.to_vec()?, [11, 9, 3, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Index(pub(crate) Selector);

#[derive(Clone, Debug)]
pub(crate) enum Selector {
    At(i128),
    /// A Rust range, whose ends must lie on the axis.
    Range {
        start: Option<i128>,
        end: Bound<i128>,
        step: i128,
    },
    /// A Python slice, whose ends are clamped to the axis.
    Slice {
        start: Option<isize>,
        stop: Option<isize>,
        step: isize,
    },
    List {
        table: Arc<Table>,
        shape: Dims<usize>,
    },
    /// A list that holds this value, which is too large for any axis.
    Beyond(i128),
    Mask {
        mask: Arc<Mask>,
        shape: Dims<usize>,
    },
    NewAxis,
    Rest,
    Mark,
    /// An array that could not become an index. Using it reports why.
    Failed(Box<Error>),
}

impl Selector {
    /// A list, from an array of integers of type `dtype` that have been cast to `i64`.
    pub fn list(table: Table, dtype: DType, shape: &[usize]) -> Self {
        match table.bounds() {
            (least @ ..0, _) if dtype.native() == DType::U64 => Self::Beyond((least as u64).into()),
            _ => Self::List { table: Arc::new(table), shape: Dims::from_slice(shape) },
        }
    }

    pub fn mask(mask: Mask, shape: &[usize]) -> Self {
        Self::Mask { mask: Arc::new(mask), shape: Dims::from_slice(shape) }
    }
}

impl Index {
    /// The whole axis, backwards.
    pub const REVERSE: Self = Self::slice(None, None, -1);
    /// A new axis of length one.
    pub const NEW_AXIS: Self = Self(Selector::NewAxis);
    /// As many whole axes as the rest of the key leaves: Python's `...`.
    pub const REST: Self = Self(Selector::Rest);
    /// The whole axis, marked as one that a later reduction runs over.
    pub const MARK: Self = Self(Selector::Mark);

    /// Every `step`-th position of a range. With a negative step the high end comes first, as in
    /// `4..=1`. An end that lies outside the axis is an error.
    pub fn stepped(range: impl IntegerRange, step: impl Integer) -> Self {
        let (start, end) = range.ends();
        Self(Selector::Range { start, end, step: step.widen() })
    }

    /// Python's `start:stop:step`, whose ends are clamped to the axis.
    pub const fn slice(start: Option<isize>, stop: Option<isize>, step: isize) -> Self {
        Self(Selector::Slice { start, stop, step })
    }

    /// Visits the entries of a list, or the bits of a mask as 0 and 1, in row-major order. The
    /// Python package pickles an index from them, and so keeps no copy of its own.
    #[doc(hidden)]
    pub fn for_each_entry(&self, mut visit: impl FnMut(i64)) {
        match &self.0 {
            Selector::List { table, .. } => {
                (0..table.len()).for_each(|at| visit(table.at(at) as i64))
            }
            Selector::Mask { mask, .. } => {
                let words = mask.words();
                (0..mask.len()).for_each(|bit| visit((words[bit / 64] >> (bit % 64) & 1) as i64));
            }
            _ => {}
        }
    }

    /// The number of axes that this index covers.
    pub(super) fn covers(&self) -> usize {
        match &self.0 {
            Selector::NewAxis | Selector::Rest => 0,
            Selector::Mask { shape, .. } => shape.len(),
            _ => 1,
        }
    }

    pub(super) fn is_array(&self) -> bool {
        matches!(self.0, Selector::List { .. } | Selector::Beyond(_) | Selector::Mask { .. })
    }
}

/// Any of Rust's ranges, over any [`Integer`]: what [`Index::stepped`] takes. It is sealed.
pub trait IntegerRange: sealed::Ends {}

mod sealed {
    pub trait Ends {
        fn ends(self) -> (Option<i128>, std::ops::Bound<i128>);
    }
}

impl IntegerRange for RangeFull {}
impl sealed::Ends for RangeFull {
    fn ends(self) -> (Option<i128>, Bound<i128>) {
        (None, Bound::Unbounded)
    }
}

impl From<RangeFull> for Index {
    fn from(range: RangeFull) -> Self {
        Self::stepped(range, 1)
    }
}

macro_rules! ranges {
    ($($range:ident)*) => {$(
        impl<I: Integer> IntegerRange for $range<I> {}
        impl<I: Integer> sealed::Ends for $range<I> {
            fn ends(self) -> (Option<i128>, Bound<i128>) {
                let start = match self.start_bound() {
                    Bound::Included(start) => Some(I::widen(*start)),
                    _ => None,
                };
                (start, self.end_bound().map(|end| I::widen(*end)))
            }
        }

        impl<I: Integer> From<$range<I>> for Index {
            fn from(range: $range<I>) -> Self {
                Self::stepped(range, 1)
            }
        }
    )*};
}
ranges!(Range RangeFrom RangeInclusive RangeTo RangeToInclusive);

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl From<$int> for Index {
            fn from(index: $int) -> Self {
                Self(Selector::At(index as i128))
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 usize);

impl From<&Index> for Index {
    fn from(index: &Index) -> Self {
        index.clone()
    }
}
