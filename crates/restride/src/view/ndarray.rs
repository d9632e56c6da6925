//! Conversions to and from `ndarray`. None of them copies an element.

use std::marker::PhantomData;

use ndarray::{ArrayD, ArrayView, ArrayViewMut, Axis, Dim, Dimension, IxDyn};
use ndarray::{RawArrayView, RawArrayViewMut, ShapeBuilder, StrideShape};

use super::memory::sealed::Read;
use super::memory::{Access, Memory, Operand};
use super::typed::strided_chain;
use super::{Array, Chain, DynView, DynViewMut, View, ViewMut};
use crate::{DType, Element, Error, Result};

/// The chain and the memory of an `ndarray` view, which has no right to the bytes between its
/// elements: they may be another view's.
fn adopt<T: Element>(first: *mut T, shape: &[usize], strides: &[isize]) -> Result<(Chain, Memory)> {
    let mut chain = strided_chain::<T>(shape, strides, 0)?;
    let memory = Memory::around(first.cast(), &mut chain);
    Ok((chain, Memory { access: Access::Elements, aliased: false, ..memory }))
}

/// It is an error if the rank is above [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element> TryFrom<ArrayView<'a, T, IxDyn>> for View<'a, T> {
    type Error = Error;

    fn try_from(view: ArrayView<'a, T, IxDyn>) -> Result<Self> {
        let (chain, memory) = adopt(view.as_ptr().cast_mut(), view.shape(), view.strides())?;
        Ok(Self::wrap(DynView { chain, memory, borrow: PhantomData }))
    }
}

/// It is an error if the rank is above [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element> TryFrom<ArrayViewMut<'a, T, IxDyn>> for ViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut view: ArrayViewMut<'a, T, IxDyn>) -> Result<Self> {
        let (chain, memory) = adopt(view.as_mut_ptr(), view.shape(), view.strides())?;
        // `ndarray` promises what `wrap` asks for: distinct, aligned and valid elements.
        Ok(Self::wrap(DynViewMut { chain, memory, borrow: PhantomData }))
    }
}

/// ```
/// let m = ndarray::array![[1, 2, 3], [4, 5, 6]];
/// assert_eq!(restride::View::from(m.view()).transpose().to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), restride::Error>(())
/// ```
impl<'a, T: Element, const N: usize> From<ArrayView<'a, T, Dim<[usize; N]>>> for View<'a, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn from(view: ArrayView<'a, T, Dim<[usize; N]>>) -> Self {
        view.into_dyn().try_into().expect("a fixed rank is at most six")
    }
}

impl<'a, T: Element, const N: usize> From<ArrayViewMut<'a, T, Dim<[usize; N]>>> for ViewMut<'a, T>
where
    Dim<[usize; N]>: Dimension,
{
    fn from(view: ArrayViewMut<'a, T, Dim<[usize; N]>>) -> Self {
        view.into_dyn().try_into().expect("a fixed rank is at most six")
    }
}

fn refused(reason: &str) -> Error {
    Error::invalid("view for ndarray", format_args!("{reason}; copy it with `to_array` first"))
}

/// A view in the terms of `ndarray`'s constructors, which take no negative stride.
struct Strided<T, D> {
    /// The element with the lowest address. It is aligned.
    lowest: *mut T,
    shape: StrideShape<D>,
    /// The axes to turn round afterwards.
    backwards: Vec<Axis>,
    /// The same elements, with those along a broadcast axis taken once.
    once: Chain,
}

impl<T: Element, D: Dimension> Strided<T, D> {
    fn new(operand @ Operand { chain, memory }: Operand<'_>) -> Result<Self> {
        let (rank, width) = (chain.rank(), size_of::<T>());
        if let Some(fixed) = D::NDIM.filter(|&fixed| fixed != rank) {
            let reason = format_args!("it has rank {rank}, not {fixed}");
            return Err(Error::invalid("view for ndarray", reason));
        }
        if width == 0 {
            return Err(Error::UnsupportedType { operation: "an ndarray view", dtype: T::DTYPE });
        }
        if !chain.ops.is_empty() {
            return Err(refused("it has a cast, conj or affine step"));
        }
        if memory.aliased {
            return Err(refused("it was made from a raw pointer, so its elements may change"));
        }
        let (offset, strides) = chain.strides().ok_or_else(|| refused("no strides describe it"))?;
        operand.check()?;

        let (mut lens, mut steps) = (D::zeros(rank), D::zeros(rank));
        let mut distinct = chain.shape().to_vec();
        for (axis, &stride) in strides.iter().enumerate() {
            (lens[axis], steps[axis]) = (distinct[axis], stride.unsigned_abs() / width);
            if stride == 0 {
                distinct[axis] = distinct[axis].min(1);
            }
        }
        let lowest: *mut T = match chain.size() {
            0 => std::ptr::dangling_mut(),
            _ => memory.start.wrapping_offset(chain.byte_range().start).cast(),
        };
        if !lowest.is_aligned() || strides.iter().any(|stride| stride.unsigned_abs() % width != 0) {
            return Err(refused("its elements are not aligned, or not whole elements apart"));
        }
        let backwards = (0..rank).filter(|&axis| strides[axis] < 0).map(Axis).collect();
        let once = Chain::strided(T::DTYPE, distinct, &strides, offset.unsigned_abs())?;
        // An empty array gets `ndarray`'s own strides, which its checks for overlap accept.
        let shape = if chain.size() == 0 { lens.into() } else { lens.strides(steps) };
        Ok(Self { lowest, shape, backwards, once })
    }
}

/// It is an error if the view has element work or a table, is unaligned, was made from a raw
/// pointer, or has a rank that `D` does not. Bools are read once, and must be 0 or 1.
///
/// ```
/// let m = restride::View::from_slice(&[1, 2, 3, 4], [2, 2])?;
/// assert_eq!(ndarray::ArrayView2::try_from(m.flip(1)?)?, ndarray::array![[2, 1], [4, 3]]);
/// # Ok::<(), restride::Error>(())
/// ```
impl<'a, T: Element, D: Dimension> TryFrom<View<'a, T>> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(view: View<'a, T>) -> Result<Self> {
        let Strided { lowest, shape, backwards, once } = Strided::<T, D>::new(view.operand())?;
        if T::DTYPE == DType::BOOL && view.size() > 0 {
            let bytes = DynView { chain: Chain { source: DType::U8, ..once }, ..view.inner };
            if bytes.into_typed::<u8>()?.max()?.as_slice()[0] > 1 {
                return Err(refused("it has a bool that is neither 0 nor 1"));
            }
        }
        // SAFETY: these are the view's own elements, which lie in one allocation, are aligned and
        // valid, and are borrowed for `'a`, during which nothing writes to them.
        let mut view = unsafe { RawArrayView::from_shape_ptr(shape, lowest).deref_into_view() };
        backwards.into_iter().for_each(|axis| view.invert_axis(axis));
        Ok(view)
    }
}

/// It is an error if the view has a table, or a rank that `D` does not.
impl<'a, T: Element, D: Dimension> TryFrom<ViewMut<'a, T>> for ArrayViewMut<'a, T, D> {
    type Error = Error;

    fn try_from(view: ViewMut<'a, T>) -> Result<Self> {
        let Strided { lowest, shape, backwards, once } = Strided::<T, D>::new(view.operand())?;
        if once.layout.overlaps() {
            return Err(refused("its axes interleave"));
        }
        // SAFETY: these are the view's own elements, which lie in one allocation and are distinct,
        // aligned and valid. The view, which borrowed them alone for `'a`, is consumed.
        let mut view =
            unsafe { RawArrayViewMut::from_shape_ptr(shape, lowest).deref_into_view_mut() };
        backwards.into_iter().for_each(|axis| view.invert_axis(axis));
        Ok(view)
    }
}

impl<T: Element> From<Array<T>> for ArrayD<T> {
    fn from(array: Array<T>) -> Self {
        let shape = IxDyn(array.shape());
        Self::from_shape_vec(shape, array.into_vec()).expect("an array holds exactly its shape")
    }
}

/// This keeps the buffer if the elements are in row-major order, and otherwise copies them.
impl<T: Element, D: Dimension> TryFrom<ndarray::Array<T, D>> for Array<T> {
    type Error = Error;

    fn try_from(array: ndarray::Array<T, D>) -> Result<Self> {
        if !array.is_standard_layout() {
            return View::try_from(array.view().into_dyn())?.to_array();
        }
        let (shape, len) = (array.raw_dim(), array.len());
        let (mut data, offset) = array.into_raw_vec_and_offset();
        data.drain(..offset.unwrap_or(0));
        data.truncate(len);
        Self::from_vec(data, shape.slice())
    }
}
