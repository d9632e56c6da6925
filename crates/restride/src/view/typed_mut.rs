//! A writable view whose element type is known at compile time.

use std::marker::PhantomData;

use super::forward::accessors;
use super::memory::sealed::{Read, Write};
use super::memory::{Access, Memory, Operand};
use super::steps::prelude::*;
use super::typed::{check_len, packed_chain, strided_chain};
use super::{Chain, DynView, DynViewMut, Source, View};
use crate::Element;

/// A lazy, writable selection of borrowed elements. It reaches each of them at most once.
///
/// ```
/// use restride::{ViewMut, ix};
///
/// let mut data = [0, 1, 2, 3, 4, 5];
/// ViewMut::from_slice(&mut data, [2, 3])?.index(ix![.., [0, 2]])?.fill(-1)?;
/// assert_eq!(data, [-1, 1, -1, -1, 4, -1]);
/// # Ok::<(), restride::Error>(())
/// ```
///
/// Two mutable views cannot alias. A step consumes its view:
///
/// ```compile_fail,E0382
/// # use restride::{ViewMut, ix};
/// let mut data = [0; 4];
/// let whole = ViewMut::from_slice(&mut data, [4]).unwrap();
/// let (a, b) = (whole.index(ix![..3]), whole.index(ix![1..]));
/// ```
///
/// and a reborrow holds it:
///
/// ```compile_fail,E0499
/// # use restride::ViewMut;
/// let mut data = [0; 4];
/// let mut whole = ViewMut::from_slice(&mut data, [4]).unwrap();
/// let (mut a, mut b) = (whole.view_mut(), whole.view_mut());
/// a.fill(1).and(b.fill(2)).unwrap();
/// ```
///
/// Nor can it be read while it is written; [`copy_within`](Self::copy_within) does that job:
///
/// ```compile_fail,E0502
/// # use restride::ViewMut;
/// let mut data = [0; 4];
/// let mut whole = ViewMut::from_slice(&mut data, [4]).unwrap();
/// let reversed = whole.view().flip(0).unwrap();
/// whole.assign(&reversed).unwrap();
/// ```
pub struct ViewMut<'a, T> {
    /// Its elements are distinct, aligned, valid values of `T`.
    inner: DynViewMut<'a>,
    element: PhantomData<&'a mut [T]>,
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// Views a slice as an array of `shape`, in row-major order.
    #[inline(always)]
    pub fn from_slice(data: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        check_len::<T>(data.len(), shape.as_ref())?;
        let chain = packed_chain::<T>(shape.as_ref());
        Ok(Self::wrap(DynViewMut { chain, memory: Memory::of_mut(data), borrow: PhantomData }))
    }

    /// Views a slice by a stride for each axis, with the first element at `offset`. Both count
    /// elements. Each stride must clear all that the smaller ones reach.
    pub fn from_strides(
        data: &'a mut [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let chain = strided_chain::<T>(shape.as_ref(), strides.as_ref(), offset)?;
        DynViewMut::bind(Memory::of_mut(data), chain).map(Self::wrap)
    }

    /// The caller vouches for the invariant of `inner`.
    #[inline]
    pub(super) fn wrap(inner: DynViewMut<'a>) -> Self {
        Self { inner, element: PhantomData }
    }

    /// The same view with its type known only at run time. Its indices may then repeat.
    pub fn into_dyn(self) -> DynViewMut<'a> {
        self.inner
    }

    /// The steps so far, without the memory.
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.inner.chain
    }

    accessors!();

    /// Borrows the elements for reading.
    pub fn view(&self) -> View<'_, T> {
        View::wrap(DynView::of(self))
    }

    /// Borrows the elements for writing, so that this view outlasts the steps on the other.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::wrap(DynViewMut::of(self))
    }

    /// Sets every element.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.assign(&View::scalar(&value))
    }

    /// Writes a source, broadcast to this shape and cast to this type. On an error nothing has
    /// been written.
    pub fn assign(&mut self, source: &impl Source) -> Result<()> {
        self.inner.assign(source)
    }

    /// Like [`assign`](Self::assign), to the elements that [`index`](Self::index) would select.
    /// The key may repeat a position, and then the last value wins.
    ///
    /// Lists cross. To pair them up point by point, use [`DynViewMut::at`].
    pub fn index_assign(&mut self, key: impl AsRef<[Index]>, source: &impl Source) -> Result<()> {
        DynViewMut::of(self).index(key)?.assign(source)
    }

    /// Like [`index_assign`](Self::index_assign), but adds, and a repeated position gets every value.
    pub fn index_add(&mut self, key: impl AsRef<[Index]>, source: &impl Source) -> Result<()> {
        DynViewMut::of(self).index(key)?.add(source)
    }

    /// Assigns one selection of this view to another, as if the first had been read before
    /// anything was written.
    ///
    /// ```
    /// use restride::{ViewMut, ix};
    ///
    /// let mut data = [0, 1, 2, 3];
    /// let mut v = ViewMut::from_slice(&mut data, [4])?;
    /// v.copy_within(|from| from.index(ix![..-1]), |to| to.index(ix![1..]))?;
    /// assert_eq!(data, [0, 0, 1, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn copy_within(
        &mut self,
        from: impl for<'v> FnOnce(View<'v, T>) -> Result<View<'v, T>>,
        to: impl for<'v> FnOnce(View<'v, T>) -> Result<View<'v, T>>,
    ) -> Result<()> {
        // Each closure works for any lifetime, so what it hands back comes from its argument or
        // lives for ever. Another part of a split may do so, and has this memory too. But only the
        // argument has it as aliased, and steps on that select among this view's own elements.
        let memory = Memory { aliased: true, ..self.inner.memory };
        let whole = View::wrap(DynView { memory, ..DynView::of(self) });
        let own = |view: View<'_, T>| match view.inner.memory == memory {
            true => Ok(view.inner.chain),
            false => Err(Error::invalid("selection", "it is not a view of the same array")),
        };
        let source = DynView::bind(memory, own(from(whole.clone())?)?)?;
        DynViewMut::bind(memory, own(to(whole)?)?)?.assign(&source)
    }

    /// Splits into the part before `position` on an axis, and the rest. Each can go to a thread.
    ///
    /// ```
    /// let mut data = [0; 6];
    /// let (mut left, mut right) = restride::ViewMut::from_slice(&mut data, [2, 3])?.split_at(1, 1)?;
    /// std::thread::scope(|scope| {
    ///     scope.spawn(|| left.fill(1).unwrap());
    ///     scope.spawn(|| right.fill(2).unwrap());
    /// });
    /// assert_eq!(data, [1, 2, 2, 1, 2, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn split_at(self, position: usize, axis: impl Integer) -> Result<(Self, Self)> {
        let axis = axis_in(axis, self.rank())?;
        let memory = Memory { access: Access::Elements, ..self.inner.memory };
        let part = |range: Index| {
            let chain = self.chain().clone().take(range, axis)?;
            Ok(Self::wrap(DynViewMut { chain, memory, borrow: PhantomData }))
        };
        Ok((part((..position).into())?, part((position..).into())?))
    }

    selecting_steps!();

    #[inline(always)]
    fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.inner.chain)?;
        self.inner.chain.fetch()?;
        if !self.inner.chain.layout.settle_repeats() {
            let reason =
                "its indices repeat a position; use `index_assign`, `index_add` or `into_dyn`";
            return Err(Error::ReadOnly { reason });
        }
        Ok(self)
    }
}

impl<T> Read for ViewMut<'_, T> {
    #[inline]
    fn operand(&self) -> Operand<'_> {
        self.inner.operand()
    }
}

impl<T> Write for ViewMut<'_, T> {
    #[inline]
    fn operand_mut(&mut self) -> Operand<'_> {
        self.inner.operand_mut()
    }
}
