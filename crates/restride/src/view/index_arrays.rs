//! Lists, arrays and views as indices. They are copied and checked once, here, as they enter.

use std::ops::Range;

use super::{Array, Chain, DynView, View};
use crate::cpu;
use crate::index::Selector;
use crate::internal::check_index_type;
use crate::layout::{Mask, Table};
use crate::{DType, Element, Error, Index, Order, Result};

/// Bytes read at a time: half of a first-level cache, and a whole number of mask words.
const CHUNK: usize = 16 << 10;

impl From<&DynView<'_>> for Index {
    fn from(view: &DynView<'_>) -> Self {
        let kind = Intake::new(view.dtype(), view.size()).and_then(|mut intake| {
            intake.push(view)?;
            Ok(intake.finish(view.dtype(), view.shape()))
        });
        Self(kind.unwrap_or_else(|error| Selector::Failed(Box::new(error))))
    }
}

impl Index {
    /// An index array or a mask that is not in memory as a whole, such as one in a file.
    ///
    /// `read` is given ranges of row-major positions, in order, and writes those elements to a
    /// buffer of at most 8 MiB.
    ///
    /// ```
    /// use restride::{DType, Error, Index, View};
    ///
    /// let odd = Index::from_chunks(DType::BOOL, [4], |positions, bytes| {
    ///     positions.zip(bytes).for_each(|(position, byte)| *byte = position as u8 % 2);
    ///     Ok::<_, Error>(())
    /// })?;
    /// assert_eq!(View::from_slice(&[5, 6, 7, 8], [4])?.index([odd])?.to_vec()?, [6, 8]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(hidden)]
    pub fn from_chunks<E: From<Error>>(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        mut read: impl FnMut(Range<usize>, &mut [u8]) -> Result<(), E>,
    ) -> Result<Self, E> {
        /// A whole number of mask words.
        const POSITIONS: usize = 1 << 20;
        let size = Chain::new(dtype, &shape, Order::C)?.size();
        let mut intake = Intake::new(dtype, size)?;
        let mut buffer = vec![0; size.min(POSITIONS) * dtype.size()];
        for start in (0..size).step_by(POSITIONS) {
            let count = (size - start).min(POSITIONS);
            let bytes = &mut buffer[..count * dtype.size()];
            read(start..start + count, bytes)?;
            intake.push(&DynView::new(bytes, Chain::new(dtype, [count], Order::C)?)?)?;
        }
        Ok(Self(intake.finish(dtype, shape.as_ref())))
    }
}

/// A mask or a list, as far as it has been read.
enum Intake {
    Mask(Mask),
    List(Table),
}

impl Intake {
    #[inline]
    fn new(dtype: DType, size: usize) -> Result<Self> {
        check_index_type(dtype)?;
        match dtype {
            DType::BOOL => Mask::with_capacity(size).map(Self::Mask),
            _ => Table::with_capacity(size).map(Self::List),
        }
    }

    #[inline]
    fn push(&mut self, view: &DynView<'_>) -> Result<()> {
        match self {
            Self::Mask(mask) => for_each_chunk(&view.clone().with_bools_as_bytes(), |chunk| {
                cpu::extend_mask(mask, chunk);
                Ok(())
            }),
            Self::List(table) => {
                let wide = view.clone().cast(DType::I64)?;
                for_each_chunk(&wide, |chunk| cpu::extend_table(table, chunk))
            }
        }
    }

    #[inline]
    fn finish(self, dtype: DType, shape: &[usize]) -> Selector {
        match self {
            Self::Mask(mask) => Selector::mask(mask, shape),
            Self::List(table) => Selector::list(table, dtype, shape),
        }
    }
}

fn for_each_chunk(view: &DynView<'_>, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    view.chain.fetch()?;
    let reader = view.reader();
    let width = view.dtype().size();
    let mut buffer =
        smallvec::SmallVec::<[u8; 128]>::from_elem(0, view.size().min(CHUNK / width) * width);
    for start in (0..view.size()).step_by(CHUNK / width) {
        let count = (view.size() - start).min(CHUNK / width);
        visit(reader.bytes(start, &mut buffer[..count * width]))?;
    }
    Ok(())
}

macro_rules! index_from {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $view:expr;)*) => {$(
        impl<T: Element, $($generics)*> From<$type> for Index {
            fn from($value: $type) -> Self {
                Self::from(&$view.inner)
            }
        }
    )*};
}

index_from! {
    [] &View<'_, T> => |view| view;
    [] View<'_, T> => |view| view;
    [] &Array<T> => |array| array.view();
    [] Array<T> => |array| array.view();
    [] &[T] => |list| View::from(list);
    [] &Vec<T> => |list| View::from(&list[..]);
    [] Vec<T> => |list| View::from(&list[..]);
    [const N: usize] &[T; N] => |list| View::from(&list[..]);
    [const N: usize] [T; N] => |list| View::from(&list[..]);
}
