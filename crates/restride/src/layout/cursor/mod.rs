//! Index arithmetic for people who write their own loops.
//!
//! A position in a shape has *coordinates*, one per axis; a *flat index*, which counts positions
//! in C or F [`Order`]; and, given a stride for each axis, an *offset*. Strides and offsets count
//! elements and are signed. Offsets are measured from the element whose coordinates are all zero.
//!
//! The functions here convert one position. A [`Cursor`] visits many, by additions alone. Nothing
//! allocates, other than to describe an error.

use std::fmt;
use std::iter::{FusedIterator, zip};

use super::check_rank;
use crate::{Error, MAX_RANK, Order, Result};

/// The flat index of `coordinates`, as NumPy's `ravel_multi_index` gives it.
///
/// ```
/// use restride::{Order, cursor};
///
/// assert_eq!(cursor::ravel(&[3, 5], &[1, 2], Order::C)?, 7);
/// assert_eq!(cursor::ravel(&[3, 5], &[2, 1], Order::F)?, 5);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If the coordinates are not a position in `shape`, or its size does not fit an `isize`.
#[inline]
pub fn ravel(shape: &[usize], coordinates: &[usize], order: Order) -> Result<usize> {
    check_position(shape, coordinates)?;
    size(shape)?;
    let slowest_first = fastest_first(shape.len(), order).rev();
    Ok(slowest_first.fold(0, |index, axis| index * shape[axis] + coordinates[axis]))
}

/// Writes the coordinates of a flat `index`, as NumPy's `unravel_index` gives them.
///
/// ```
/// use restride::{Order, cursor};
///
/// let mut coordinates = [0; 2];
/// cursor::unravel(&[3, 5], 7, Order::C, &mut coordinates)?;
/// assert_eq!(coordinates, [1, 2]);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If `index` is not below the size of `shape`, that size does not fit an `isize`, or
/// `coordinates` does not have one place per axis.
#[inline]
pub fn unravel(
    shape: &[usize],
    index: usize,
    order: Order,
    coordinates: &mut [usize],
) -> Result<()> {
    check_count(shape, coordinates)?;
    let size = size(shape)?;
    if index >= size {
        return Err(Error::FlatIndexOutOfRange { index: index as i128, size });
    }
    divide(shape, index, order, coordinates);
    Ok(())
}

/// The offset of `coordinates`: the sum of each coordinate times its stride.
///
/// ```
/// assert_eq!(restride::cursor::offset(&[3, 5], &[8, -1], &[1, 2])?, 6);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// # Errors
///
/// If the coordinates are not a position in `shape`, there is not one stride per axis, or the
/// offset of any position does not fit an `isize`.
#[inline]
pub fn offset(shape: &[usize], strides: &[isize], coordinates: &[usize]) -> Result<isize> {
    check_position(shape, coordinates)?;
    check_strides(shape, strides)?;
    Ok(dot(strides, coordinates))
}

/// The shape that a [`Cursor`] walks: `[usize; N]` for a constant rank, or `&[usize]` for a rank
/// known only at run time.
///
/// Both forms behave alike. With a constant rank the cursor is small, and its loop over the axes
/// unrolls.
#[diagnostic::on_unimplemented(note = "pass an array by value, or a slice such as `&shape[..]`")]
pub trait Shape: Copy + AsRef<[usize]> + sealed::Storage {
    /// The strides that go with this shape: `[isize; N]` or `&[isize]`.
    type Strides: Copy + AsRef<[isize]>;
}

mod sealed {
    pub trait Storage {
        /// Inline room for at least one `T` per axis.
        type PerAxis<T: Copy>: Copy + AsRef<[T]> + AsMut<[T]>;

        fn filled<T: Copy>(value: T) -> Self::PerAxis<T>;
    }
}

impl<const N: usize> Shape for [usize; N] {
    type Strides = [isize; N];
}

impl<const N: usize> sealed::Storage for [usize; N] {
    type PerAxis<T: Copy> = [T; N];

    fn filled<T: Copy>(value: T) -> [T; N] {
        [value; N]
    }
}

impl<'a> Shape for &'a [usize] {
    type Strides = &'a [isize];
}

impl sealed::Storage for &[usize] {
    type PerAxis<T: Copy> = [T; MAX_RANK];

    fn filled<T: Copy>(value: T) -> [T; MAX_RANK] {
        [value; MAX_RANK]
    }
}

/// Walks a shape in order, and yields the offset of each position in each of `K` layouts.
///
/// It can [`seek`](Self::seek) to any flat index, so threads can each take a range of them. From
/// there on it neither multiplies nor divides.
///
/// ```
/// use restride::{Order, cursor::Cursor};
///
/// // Copy the last four elements of a 2×3 matrix with padded rows to a column-major one.
/// let padded = [1, 2, 3, 0, 4, 5, 6, 0];
/// let mut columns = [0; 6];
/// let mut cursor = Cursor::new([2, 3], [[4, 1], [1, 2]], Order::C)?;
/// cursor.seek(2)?;
/// assert_eq!(cursor.coordinates(), Some(&[0, 2][..]));
/// for [from, to] in cursor {
///     columns[to as usize] = padded[from as usize];
/// }
/// assert_eq!(columns, [0, 4, 0, 5, 3, 6]);
///
/// // Slices give a rank that is known only at run time.
/// let (shape, strides) = (vec![2, 2], vec![-2, 1]);
/// let cursor = Cursor::new(&shape[..], [&strides[..]], Order::F)?;
/// assert!(cursor.eq([[0], [-2], [1], [-1]]));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Cursor<S: Shape, const K: usize = 1> {
    shape: S,
    strides: [S::Strides; K],
    order: Order,
    size: usize,
    /// What the offsets gain when an axis steps forward and all faster axes return to zero. A jump
    /// may wrap, but the offset that it lands on fits, so wrapping sums are exact.
    jumps: S::PerAxis<[isize; K]>,
    /// At most `size`. The coordinates and offsets are those of this index while it is below.
    index: usize,
    coordinates: S::PerAxis<usize>,
    offsets: [isize; K],
}

impl<S: Shape, const K: usize> Cursor<S, K> {
    /// A cursor at the first position of `shape`, with one list of strides for each layout.
    ///
    /// # Errors
    ///
    /// If the rank is above [`MAX_RANK`], a list does not have one stride per axis, or the size or
    /// the offset of any position does not fit an `isize`.
    #[inline]
    pub fn new(shape: S, strides: [S::Strides; K], order: Order) -> Result<Self> {
        let lens = shape.as_ref();
        check_rank(lens.len())?;
        let size = size(lens)?;
        let mut jumps = S::filled([0; K]);
        for (layout, strides) in strides.iter().map(AsRef::as_ref).enumerate() {
            check_strides(lens, strides)?;
            let mut rewind = 0isize;
            for axis in fastest_first(lens.len(), order) {
                jumps.as_mut()[axis][layout] = strides[axis].wrapping_sub(rewind);
                let last = lens[axis].saturating_sub(1) as isize;
                rewind = rewind.wrapping_add(strides[axis].wrapping_mul(last));
            }
        }
        let (coordinates, offsets) = (S::filled(0), [0; K]);
        Ok(Self { shape, strides, order, size, jumps, index: 0, coordinates, offsets })
    }

    /// Moves to a flat `index`, forwards or backwards. The size itself is allowed, and is the end.
    ///
    /// # Errors
    ///
    /// If `index` is above the size. The cursor then stays where it was.
    #[inline]
    pub fn seek(&mut self, index: usize) -> Result<()> {
        if index > self.size {
            return Err(Error::FlatIndexOutOfRange { index: index as i128, size: self.size });
        }
        self.place(index);
        Ok(())
    }

    /// The flat index of the position that `next` will yield, or the size at the end.
    #[inline]
    pub fn flat_index(&self) -> usize {
        self.index
    }

    /// The coordinates of the position that `next` will yield, or `None` at the end.
    #[inline]
    pub fn coordinates(&self) -> Option<&[usize]> {
        (self.index < self.size).then(|| &self.coordinates.as_ref()[..self.shape.as_ref().len()])
    }

    #[inline]
    fn place(&mut self, index: usize) {
        self.index = index;
        if index < self.size {
            let coordinates = self.coordinates.as_mut();
            divide(self.shape.as_ref(), index, self.order, coordinates);
            self.offsets = self.strides.map(|strides| dot(strides.as_ref(), coordinates));
        }
    }

    /// Steps the first of `axes` that has room, and returns those before it to zero.
    #[inline]
    fn carry(&mut self, axes: impl Iterator<Item = usize>) {
        for axis in axes {
            let coordinate = &mut self.coordinates.as_mut()[axis];
            *coordinate += 1;
            if *coordinate < self.shape.as_ref()[axis] {
                for (offset, jump) in zip(&mut self.offsets, self.jumps.as_ref()[axis]) {
                    *offset = offset.wrapping_add(jump);
                }
                return;
            }
            *coordinate = 0;
        }
    }
}

impl<S: Shape, const K: usize> Iterator for Cursor<S, K> {
    type Item = [isize; K];

    #[inline]
    fn next(&mut self) -> Option<[isize; K]> {
        if self.index == self.size {
            return None;
        }
        let offsets = self.offsets;
        self.index += 1;
        // A loop for each order, so that a constant rank unrolls to constant axes.
        let axes = 0..self.shape.as_ref().len();
        match self.order {
            Order::C => self.carry(axes.rev()),
            Order::F => self.carry(axes),
        }
        Some(offsets)
    }

    #[inline]
    fn nth(&mut self, skipped: usize) -> Option<[isize; K]> {
        self.place(self.index + skipped.min(self.len()));
        self.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.size - self.index;
        (left, Some(left))
    }
}

impl<S: Shape, const K: usize> ExactSizeIterator for Cursor<S, K> {}

impl<S: Shape, const K: usize> FusedIterator for Cursor<S, K> {}

impl<S: Shape, const K: usize> fmt::Debug for Cursor<S, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor")
            .field("shape", &self.shape.as_ref())
            .field("strides", &self.strides.each_ref().map(AsRef::as_ref))
            .field("order", &self.order)
            .field("coordinates", &self.coordinates())
            .finish_non_exhaustive()
    }
}

#[inline]
fn fastest_first(rank: usize, order: Order) -> impl DoubleEndedIterator<Item = usize> {
    (0..rank).map(move |nth| match order {
        Order::C => rank - 1 - nth,
        Order::F => nth,
    })
}

/// Writes the coordinates of an `index` that is below the size of `shape`.
#[inline]
fn divide(shape: &[usize], mut index: usize, order: Order, coordinates: &mut [usize]) {
    for axis in fastest_first(shape.len(), order) {
        coordinates[axis] = index % shape[axis];
        index /= shape[axis];
    }
}

/// The offset of a position, which cannot overflow once [`check_strides`] has passed.
#[inline]
fn dot(strides: &[isize], coordinates: &[usize]) -> isize {
    zip(strides, coordinates).map(|(&stride, &coordinate)| stride * coordinate as isize).sum()
}

#[inline]
fn size(shape: &[usize]) -> Result<usize> {
    // Saturating, so that a later zero still empties a shape whose other lengths are huge.
    let size = shape.iter().fold(1usize, |size, &len| size.saturating_mul(len));
    isize::try_from(size).map(|_| size).map_err(|_| Error::Overflow { shape: shape.to_vec() })
}

#[inline]
fn check_count(shape: &[usize], coordinates: &[usize]) -> Result<()> {
    if coordinates.len() != shape.len() {
        return Err(Error::IndexCount { given: coordinates.len(), rank: shape.len() });
    }
    Ok(())
}

#[inline]
fn check_position(shape: &[usize], coordinates: &[usize]) -> Result<()> {
    check_count(shape, coordinates)?;
    for (axis, (&len, &coordinate)) in zip(shape, coordinates).enumerate() {
        if coordinate >= len {
            return Err(Error::IndexOutOfRange { axis, index: coordinate as i128, len });
        }
    }
    Ok(())
}

/// Checks that the lowest and highest offsets fit an `isize`, and so every partial sum does.
#[inline]
fn check_strides(shape: &[usize], strides: &[isize]) -> Result<()> {
    if strides.len() != shape.len() {
        let reason = format_args!("shape {shape:?} needs one for each axis");
        return Err(Error::invalid(format_args!("strides {strides:?}"), reason));
    }
    if shape.contains(&0) {
        return Ok(());
    }
    let (mut lowest, mut highest) = (0isize, 0isize);
    for (&len, &stride) in zip(shape, strides) {
        let end = if stride < 0 { &mut lowest } else { &mut highest };
        *end = isize::try_from(len - 1)
            .ok()
            .and_then(|last| last.checked_mul(stride)?.checked_add(*end))
            .ok_or_else(|| Error::Overflow { shape: shape.to_vec() })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
