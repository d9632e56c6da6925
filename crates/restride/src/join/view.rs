//! A read-only view of any source.

use std::fmt;
use std::sync::Arc;

use super::{Backing, Base, Constant, HostBytes, Pad, Parts};
use crate::internal::check_dtype;
use crate::view::element_steps::element_steps;
use crate::view::forward::accessors;
use crate::view::memory::Operand;
use crate::view::memory::sealed::Read;
use crate::view::steps::prelude::*;
use crate::{Array, Chain, Destination, DynView, Element, Source, View};

/// A [`Chain`] bound to any source: memory, a file, or a join or a pad of other such views.
///
/// It has every step of a [`DynView`], and each costs as little, however many parts there are. Any
/// view, and a reference to an [`Array`], converts into one.
///
/// ```
/// use restride::{AnyView, DType, Pad, View, ix};
///
/// let pixels = vec![200u8; 2 * 32 * 32 * 3];
/// let images = View::from_slice(&pixels, [2, 32, 32, 3])?;
/// let crop = |(image, y, x): (usize, usize, usize)| {
///     let padded = images.clone().take(image, 0)?.pad([[4, 4], [4, 4], [0, 0]], Pad::ZERO)?;
///     padded.index(ix![y..y + 32, x..x + 32, ..])
/// };
/// let crops = [crop((1, 0, 7))?, crop((0, 4, 4))?];
/// let batch = AnyView::stack(crops, 0)?.permute([0, 3, 1, 2])?.cast(DType::F32)?;
/// let batch = batch.to_array::<f32>()?;
/// assert_eq!((batch.get([0, 0, 0, 0])?, batch.get([1, 0, 0, 0])?), (0.0, 200.0));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyView<'a> {
    pub(super) chain: Chain,
    pub(super) base: Base<'a>,
}

impl<'a> AnyView<'a> {
    /// Binds a chain to a source of your own.
    #[inline]
    pub fn new(backing: Arc<dyn Backing + 'a>, chain: Chain) -> Self {
        Self { chain, base: Base::One(backing) }
    }

    /// Joins views along an axis that they have. Their elements get the type that
    /// [holds](crate::DType::common) those of all.
    pub fn concatenate(
        parts: impl IntoIterator<Item: Into<Self>>,
        axis: impl Integer,
    ) -> Result<Self> {
        Parts::from_iter(parts).concatenate(axis, None)
    }

    /// Joins views of one shape along a new axis.
    pub fn stack(parts: impl IntoIterator<Item: Into<Self>>, axis: impl Integer) -> Result<Self> {
        Parts::from_iter(parts).stack(axis, None, None)
    }

    /// Joins views of one rank along a new axis. Each is padded at its ends to the longest.
    ///
    /// ```
    /// use restride::{AnyView, View};
    ///
    /// let rows = [View::from(&[5i32, 6, 7][..]), View::from(&[8][..])];
    /// let batch = AnyView::stack_ragged(rows, 0, -1)?;
    /// assert_eq!(batch.to_array::<i32>()?.as_slice(), [5, 6, 7, 8, -1, -1]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn stack_ragged(
        parts: impl IntoIterator<Item: Into<Self>>,
        axis: impl Integer,
        fill: impl Into<Constant>,
    ) -> Result<Self> {
        Parts::from_iter(parts).stack(axis, None, Some(fill.into()))
    }

    /// Joins each row of views along the last axis, and then the rows along the one before it.
    pub fn block(rows: impl IntoIterator<Item: IntoIterator<Item: Into<Self>>>) -> Result<Self> {
        let rows = rows.into_iter().map(|row| Self::concatenate(row, -1));
        Self::concatenate(rows.collect::<Result<Vec<_>>>()?, -2)
    }

    /// The steps so far. Over a join, its offsets count elements of the join and not bytes.
    #[doc(hidden)]
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// This view after some steps on its chain, which must be all that `steps` does.
    #[doc(hidden)]
    #[inline]
    pub fn steps(&self, steps: impl FnOnce(Chain) -> Result<Chain>) -> Result<Self> {
        Ok(Self { chain: steps(self.chain.clone())?, base: self.base.clone() })
    }

    /// Its source, unless that is a join or is computed from other views.
    #[inline]
    pub fn backing(&self) -> Option<&(dyn Backing + 'a)> {
        if let Base::One(backing) = &self.base { Some(&**backing) } else { None }
    }

    /// Its source, or that of its first part.
    #[doc(hidden)]
    #[inline]
    pub fn first_backing(&self) -> &(dyn Backing + 'a) {
        &**self.base.first()
    }

    /// Whether all its sources are in this machine's memory.
    #[inline]
    pub fn is_in_memory(&self) -> bool {
        self.base.totals().in_memory
    }

    /// The same view, if it has one source and that is in memory.
    #[inline]
    pub fn as_dyn(&self) -> Option<DynView<'_>> {
        Some(DynView::on(Operand { chain: &self.chain, memory: self.backing()?.memory()?.memory }))
    }

    accessors!();

    /// Copies the elements to a destination of the same shape and type, in one pass. If a source
    /// that is not in memory fails, the destination may have been written in part.
    #[inline]
    pub fn copy_into(&self, destination: &mut impl Destination) -> Result<()> {
        self.copy_to(destination.operand_mut())
    }

    /// Like [`copy_into`](Self::copy_into), without asking each source whether it overlaps.
    ///
    /// # Safety
    ///
    /// The destination must be newly allocated memory, of which it reaches no element twice.
    #[doc(hidden)]
    pub unsafe fn copy_into_new(&self, destination: &mut impl Destination) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.copy_apart(destination.operand_mut()) }
    }

    /// Whether writing to a destination could change a source that is in memory.
    #[doc(hidden)]
    pub fn overlaps(&self, destination: &mut impl Destination) -> Result<bool> {
        self.may_overlap(&destination.operand_mut())
    }

    /// A chain on bytes that repeats its positions just as this view does.
    #[doc(hidden)]
    pub fn chain_on_bytes(&self) -> Chain {
        let mut chain = self.chain.without_element_work();
        if self.backing().is_none() && self.size() > 0 {
            let mut map = chain.layout.map().clone();
            map.scale(chain.source.size() as isize);
            chain.layout.set_map(map);
        }
        chain
    }

    /// Copies the elements to a new array. Their type must be `T`, in either byte order.
    pub fn to_array<T: Element>(&self) -> Result<Array<T>> {
        check_dtype(T::DTYPE, self.dtype().native())?;
        let native = self.clone().cast(T::DTYPE)?;
        if !self.is_in_memory() {
            let mut array = Array::zeros(self.shape())?;
            return native.copy_into(&mut array).map(|()| array);
        }
        // SAFETY: the array is new, and a copy that succeeds writes all of it and reads none.
        unsafe { Array::written_by(self.shape(), |to| native.copy_apart(to)) }
    }

    selecting_steps!();
    repeating_steps!();
    element_steps!();

    #[inline]
    pub(crate) fn with_chain(self, change: impl FnOnce(Chain) -> Result<Chain>) -> Result<Self> {
        Ok(Self { chain: change(self.chain)?, base: self.base })
    }

    #[inline(always)]
    pub(super) fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.chain)?;
        Ok(self)
    }

    /// # Safety
    ///
    /// The operand's memory must be readable for `'a`.
    pub(super) unsafe fn on(Operand { chain, memory }: Operand<'_>) -> Self {
        // SAFETY: the caller's contract.
        Self::new(Arc::new(unsafe { HostBytes::new(memory) }), chain.clone())
    }
}

impl<'a> From<DynView<'a>> for AnyView<'a> {
    fn from(view: DynView<'a>) -> Self {
        // SAFETY: the view borrows its memory for `'a`.
        unsafe { Self::on(view.operand()) }
    }
}

impl<'a, T: Element> From<View<'a, T>> for AnyView<'a> {
    fn from(view: View<'a, T>) -> Self {
        view.into_dyn().into()
    }
}

impl<'a, S: Source> From<&'a S> for AnyView<'a> {
    fn from(source: &'a S) -> Self {
        DynView::of(source).into()
    }
}

impl<'a> From<&AnyView<'a>> for AnyView<'a> {
    fn from(view: &Self) -> Self {
        view.clone()
    }
}

impl<'a> DynView<'a> {
    /// Adds margins, by the rules of [`AnyView::pad`].
    pub fn pad(self, widths: impl AsRef<[[usize; 2]]>, mode: Pad) -> Result<AnyView<'a>> {
        AnyView::from(self).pad(widths, mode)
    }
}

impl<'a, T: Element> View<'a, T> {
    /// Adds margins, by the rules of [`AnyView::pad`].
    pub fn pad(self, widths: impl AsRef<[[usize; 2]]>, mode: Pad) -> Result<AnyView<'a>> {
        AnyView::from(self).pad(widths, mode)
    }
}

impl fmt::Debug for AnyView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sources = self.base.totals().sources;
        write!(f, "AnyView({}, shape {:?}, sources: {sources})", self.dtype(), self.shape())
    }
}
