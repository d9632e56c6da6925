//! A read-only view whose element type is known at compile time.

use std::marker::PhantomData;

use super::forward::accessors;
use super::memory::sealed::Read;
use super::memory::{Memory, Operand};
use super::steps::prelude::*;
use super::{Array, Chain, Destination, DynView, transfer};
use crate::Element;
use crate::layout::{Dims, check_shape};

/// A lazy rearrangement of borrowed elements.
///
/// A step reads no data and returns a new view, so steps chain. Nothing moves until
/// [`copy_into`](Self::copy_into), [`to_array`](Self::to_array) or another consumer runs the whole
/// chain in one pass. Steps take the view by value; a clone is cheap.
///
/// ```
/// use restride::{View, ix};
///
/// let data: Vec<u8> = (0..12).collect();
/// let m = View::from_slice(&data, [3, 4])?;
/// let picked = m.index(ix![[2, 0], 1..])?.transpose().cast::<f32>().to_array()?;
/// assert_eq!(picked.shape(), [3, 2]);
/// assert_eq!(picked.as_slice(), [9.0, 1.0, 10.0, 2.0, 11.0, 3.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T> {
    /// Its `dtype` is `T::DTYPE`.
    pub(super) inner: DynView<'a>,
    element: PhantomData<T>,
}

/// Checks that a slice of `len` elements holds exactly `shape`.
#[inline(always)]
pub(super) fn check_len<T>(len: usize, shape: &[usize]) -> Result<()> {
    #[cold]
    fn refusal(len: usize, shape: &[usize]) -> Error {
        Error::SliceLength { shape: shape.to_vec(), len }
    }
    if check_shape(shape, size_of::<T>())? == len { Ok(()) } else { Err(refusal(len, shape)) }
}

/// The chain of a slice in row-major order, for a shape that [`check_len`] has passed.
#[inline(always)]
pub(super) fn packed_chain<T: Element>(shape: &[usize]) -> Chain {
    Chain::of(T::DTYPE, Layout::packed_unchecked(shape, size_of::<T>(), Order::C))
}

/// A chain from strides and an offset that count elements.
pub(super) fn strided_chain<T: Element>(
    shape: &[usize],
    strides: &[isize],
    offset: usize,
) -> Result<Chain> {
    // Saturating keeps an absurd stride absurd, and harmless on an axis that never takes a step.
    let width = size_of::<T>();
    let strides: Dims<isize> =
        strides.iter().map(|stride| stride.saturating_mul(width as isize)).collect();
    Chain::strided(T::DTYPE, shape, strides, offset.saturating_mul(width))
}

impl<'a, T: Element> View<'a, T> {
    /// Views a slice as an array of `shape`, in row-major order.
    #[inline(always)]
    pub fn from_slice(data: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        check_len::<T>(data.len(), shape.as_ref())?;
        let chain = packed_chain::<T>(shape.as_ref());
        Ok(Self::wrap(DynView { chain, memory: Memory::of(data), borrow: PhantomData }))
    }

    /// Views a slice by a stride for each axis, with the first element at `offset`. Both count
    /// elements. Strides may be negative or zero.
    ///
    /// ```
    /// // Rows of two elements, padded to three and stored from the bottom up.
    /// let image = restride::View::from_strides(&[3, 4, 0, 1, 2, 0], [2, 2], [-3, 1], 3)?;
    /// assert_eq!(image.to_vec()?, [1, 2, 3, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn from_strides(
        data: &'a [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let chain = strided_chain::<T>(shape.as_ref(), strides.as_ref(), offset)?;
        DynView::bind(Memory::of(data), chain).map(Self::wrap)
    }

    /// Views one value as an array of rank 0, which broadcasts to any shape.
    pub fn scalar(value: &'a T) -> Self {
        Self::from_slice(std::slice::from_ref(value), []).expect("rank 0 holds one element")
    }

    #[inline]
    pub(super) fn wrap(inner: DynView<'a>) -> Self {
        debug_assert_eq!(inner.dtype(), T::DTYPE);
        Self { inner, element: PhantomData }
    }

    /// The same view with its type known only at run time.
    pub fn into_dyn(self) -> DynView<'a> {
        self.inner
    }

    /// The steps so far, without the memory.
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.inner.chain
    }

    accessors!();

    /// Copies the elements to a destination of the same shape and type, in one pass.
    #[inline]
    pub fn copy_into(&self, destination: &mut impl Destination) -> Result<()> {
        self.inner.copy_into(destination)
    }

    /// Copies the elements, in row-major order, to a slice of as many.
    #[inline]
    pub fn copy_to_slice(&self, destination: &mut [T]) -> Result<()> {
        if transfer::copy_if_tiny(self.operand(), destination)? {
            return Ok(());
        }
        self.plan_to_slice(destination)
    }

    #[inline(never)]
    fn plan_to_slice(&self, destination: &mut [T]) -> Result<()> {
        check_len::<T>(destination.len(), self.shape())?;
        let chain = &packed_chain::<T>(self.shape());
        transfer::copy(self.operand(), Operand { chain, memory: Memory::of_mut(destination) })
    }

    /// Copies the elements to a new array.
    pub fn to_array(&self) -> Result<Array<T>> {
        // SAFETY: a copy that succeeds writes every element, and reads none of the destination.
        unsafe { Array::written_by(self.shape(), |to| transfer::copy(self.operand(), to)) }
    }

    /// Copies the elements to a new vector, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.to_array().map(Array::into_vec)
    }

    selecting_steps!();
    repeating_steps!();

    #[inline(always)]
    fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.inner.chain)?;
        // Iterating has no way to fail.
        self.inner.chain.fetch()?;
        Ok(self)
    }
}

/// A slice is a view of one axis.
impl<'a, T: Element> From<&'a [T]> for View<'a, T> {
    fn from(data: &'a [T]) -> Self {
        const { assert!(size_of::<T>() > 0, "a slice of zero-sized elements may be too long") };
        Self::from_slice(data, [data.len()]).expect("a slice fits its own length")
    }
}

impl<T> Read for View<'_, T> {
    #[inline]
    fn operand(&self) -> Operand<'_> {
        self.inner.operand()
    }
}
