//! A writable view of a join.

use std::fmt;
use std::marker::PhantomData;

use super::write::Update;
use super::{AnyView, Parts};
use crate::view::forward::accessors;
use crate::view::memory::sealed::Read;
use crate::view::steps::prelude::*;
use crate::{Chain, DynViewMut, Element, ViewMut};

/// A join of writable views of one element type. As in a [`DynViewMut`], its indices may repeat a
/// position.
///
/// ```
/// use restride::{AnyViewMut, Array, View};
///
/// let (mut head, mut tail) = (Array::<u8>::zeros([2])?, Array::<u8>::zeros([3])?);
/// let mut both = AnyViewMut::concatenate([head.view_mut(), tail.view_mut()], 0)?.flip(0)?;
/// both.assign(View::from(&[1u8, 2, 3, 4, 5][..]))?;
/// drop(both);
/// assert_eq!((head.as_slice(), tail.as_slice()), (&[5, 4][..], &[3, 2, 1][..]));
/// # Ok::<(), restride::Error>(())
/// ```
pub struct AnyViewMut<'a> {
    /// It has passed [`AnyView::check_writable`].
    view: AnyView<'a>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> AnyViewMut<'a> {
    /// Makes a view writable, unless its steps or its parts rule that out.
    ///
    /// # Safety
    ///
    /// All the memory that it reaches must be as [`DynViewMut::from_raw`] asks.
    #[doc(hidden)]
    pub unsafe fn from_shared(view: AnyView<'a>) -> Result<Self> {
        view.check_writable().map(|()| Self { view, borrow: PhantomData })
    }

    fn join(
        parts: impl IntoIterator<Item: Into<Self>>,
        join: impl FnOnce(Parts<'a>) -> Result<AnyView<'a>>,
    ) -> Result<Self> {
        let view = join(parts.into_iter().map(|part| part.into().view).collect())?;
        // SAFETY: each part was writable, and has been given up.
        unsafe { Self::from_shared(view) }
    }

    /// Joins views along an axis that they have. It is an error if a part repeats a position.
    pub fn concatenate(
        parts: impl IntoIterator<Item: Into<Self>>,
        axis: impl Integer,
    ) -> Result<Self> {
        Self::join(parts, |parts| parts.concatenate(axis, None))
    }

    /// Joins views of one shape along a new axis. It is an error if a part repeats a position.
    pub fn stack(parts: impl IntoIterator<Item: Into<Self>>, axis: impl Integer) -> Result<Self> {
        Self::join(parts, |parts| parts.stack(axis, None, None))
    }

    fn chain(&self) -> &Chain {
        &self.view.chain
    }

    accessors!();

    /// A read-only view of the same elements.
    pub fn view(&self) -> AnyView<'_> {
        self.view.clone()
    }

    /// A shorter borrow of the same elements, for steps that should leave this view as it is.
    pub fn view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut { view: self.view(), borrow: PhantomData }
    }

    /// Writes a source, broadcast to this shape and cast to this type.
    pub fn assign<'s>(&mut self, source: impl Into<AnyView<'s>>) -> Result<()> {
        // SAFETY: the view is writable, and borrowed for writing.
        unsafe { self.view.update(&source.into(), Update::Assign) }
    }

    /// Adds a source, broadcast to this shape and cast to this type. Integers wrap, and bools or.
    pub fn add<'s>(&mut self, source: impl Into<AnyView<'s>>) -> Result<()> {
        // SAFETY: the view is writable, and borrowed for writing.
        unsafe { self.view.update(&source.into(), Update::Add) }
    }

    selecting_steps!();

    fn edit(self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        Ok(Self { view: self.view.edit(change)?, borrow: PhantomData })
    }
}

impl<'a> From<DynViewMut<'a>> for AnyViewMut<'a> {
    fn from(view: DynViewMut<'a>) -> Self {
        // SAFETY: the view borrows its memory for `'a`, and has been given up.
        Self { view: unsafe { AnyView::on(view.operand()) }, borrow: PhantomData }
    }
}

impl<'a, T: Element> From<ViewMut<'a, T>> for AnyViewMut<'a> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.into_dyn().into()
    }
}

impl fmt::Debug for AnyViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyViewMut({}, shape {:?})", self.dtype(), self.shape())
    }
}
