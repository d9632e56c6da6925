//! Large allocations, which are fallible and on huge pages where the system has them, and lists of
//! numbers in them.

use std::slice;

use crate::{DType, Element, Error, Result};

/// A multiple of every base page size in use.
#[cfg(all(target_os = "linux", not(miri)))]
pub(crate) const PAGE: usize = 64 << 10;

/// An empty vector with room for `len` elements.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut buffer = Vec::<T>::new();
    let bytes = len.saturating_mul(size_of::<T>());
    buffer.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    advise_huge_pages(buffer.as_mut_ptr().cast(), bytes);
    Ok(buffer)
}

/// Faulting in small pages takes several times as long as the copy that fills them.
#[cfg(all(target_os = "linux", not(miri)))]
pub fn advise_huge_pages(start: *mut u8, bytes: usize) {
    /// The smallest allocation that is sure to hold a whole 2 MiB page.
    const WORTH_ASKING: usize = 4 << 20;
    if bytes >= WORTH_ASKING {
        let skip = start.addr().wrapping_neg() % PAGE;
        let (start, len) = (start.wrapping_add(skip), (bytes - skip) / PAGE * PAGE);
        // SAFETY: this advice changes no contents, whatever the range. A refusal
        // only leaves the pages small.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// Only Linux takes such advice.
#[cfg(not(all(target_os = "linux", not(miri))))]
pub fn advise_huge_pages(_: *mut u8, _: usize) {}

/// A list of integers or floats whose type is known at run time.
#[derive(Debug)]
pub(crate) struct Numbers {
    dtype: DType,
    len: usize,
    words: Vec<u64>,
}

impl Numbers {
    pub fn zeros(dtype: DType, len: usize) -> Result<Self> {
        assert!(dtype.is_integer() || dtype.is_float(), "any bytes are a valid number");
        let count = len.saturating_mul(dtype.size()).div_ceil(size_of::<u64>());
        let mut words = reserve(count)?;
        words.resize(count, 0);
        Ok(Self { dtype, len, words })
    }

    pub fn of<T: Element>(values: impl ExactSizeIterator<Item = T>) -> Result<Self> {
        let mut list = Self::zeros(T::DTYPE, values.len())?;
        // SAFETY: the words have room for so many numbers, and are aligned for any.
        let places = unsafe { slice::from_raw_parts_mut(list.words.as_mut_ptr().cast(), list.len) };
        places.iter_mut().zip(values).for_each(|(place, value)| *place = value);
        Ok(list)
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the words hold so many bytes.
        unsafe { slice::from_raw_parts(self.words.as_ptr().cast(), self.len * self.dtype.size()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`, and any bytes are valid words.
        unsafe {
            slice::from_raw_parts_mut(self.words.as_mut_ptr().cast(), self.len * self.dtype.size())
        }
    }

    #[inline]
    pub fn typed<T: Element>(&self) -> &[T] {
        assert!(T::DTYPE == self.dtype, "the list is of this type");
        // SAFETY: the words hold so many numbers of this type, and are aligned for any.
        unsafe { slice::from_raw_parts(self.words.as_ptr().cast(), self.len) }
    }

    /// The numbers at some positions.
    pub fn picked(&self, positions: impl ExactSizeIterator<Item = usize>) -> Result<Self> {
        fn pick<const N: usize>(
            from: &[u8],
            to: &mut [u8],
            positions: impl Iterator<Item = usize>,
        ) {
            let (from, to) = (from.as_chunks::<N>().0, to.as_chunks_mut::<N>().0);
            to.iter_mut().zip(positions).for_each(|(place, position)| *place = from[position]);
        }
        let mut list = Self::zeros(self.dtype, positions.len())?;
        match self.dtype.size() {
            1 => pick::<1>(self.bytes(), list.bytes_mut(), positions),
            2 => pick::<2>(self.bytes(), list.bytes_mut(), positions),
            4 => pick::<4>(self.bytes(), list.bytes_mut(), positions),
            _ => pick::<8>(self.bytes(), list.bytes_mut(), positions),
        }
        Ok(list)
    }
}
