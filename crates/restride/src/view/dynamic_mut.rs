//! A writable view whose element type is known at run time.

use std::marker::PhantomData;

use super::forward::accessors;
use super::memory::sealed::{Read, Write};
use super::memory::{Memory, Operand};
use super::steps::prelude::*;
use super::{Chain, Destination, DynView, Source, transfer};
use crate::internal::check_writable;

/// A [`Chain`] bound to bytes that it may write. They may be unaligned, and in either byte order.
///
/// Unlike a [`ViewMut`](crate::ViewMut), it hands out no references, so its indices may repeat a
/// position. Writes through such a view run in row-major order on one thread: the last
/// [`assign`](Self::assign) wins, and [`add`](Self::add) accumulates.
///
/// ```
/// use restride::{Array, DynViewMut, View, ix};
///
/// let mut counts = Array::<u32>::zeros([2, 2])?;
/// let mut hit = DynViewMut::of(&mut counts).at(ix![[0, 1, 0], [1, 1, 1]])?;
/// hit.add(&View::scalar(&1))?;
/// assert_eq!(counts.as_slice(), [0, 2, 0, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct DynViewMut<'a> {
    pub(super) chain: Chain,
    pub(super) memory: Memory,
    pub(super) borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> DynViewMut<'a> {
    /// Binds a chain to the bytes that it will write. It is an error if the chain reaches outside
    /// them, has element work, or has strides that overlap, as a broadcast's do.
    #[inline]
    pub fn new(bytes: &'a mut [u8], chain: Chain) -> Result<Self> {
        Self::bind(Memory::of_mut(bytes), chain)
    }

    /// Like [`new`](Self::new), on memory that Rust does not own, with the chain's byte 0 at
    /// `origin`. The chain may reach below it.
    ///
    /// # Safety
    ///
    /// All of [`Chain::byte_range`] must be memory of one allocation for `'a`, writable at the
    /// elements, and initialised if the view is read. No other thread may touch the elements while
    /// the view is in use, or write between them while it is read.
    #[inline]
    pub unsafe fn from_raw(origin: *mut u8, mut chain: Chain) -> Result<Self> {
        check_writable(&chain)?;
        let memory = Memory::around(origin, &mut chain);
        Ok(Self { chain, memory, borrow: PhantomData })
    }

    #[inline]
    pub(super) fn bind(memory: Memory, chain: Chain) -> Result<Self> {
        check_writable(&chain)?;
        memory.check(&chain)?;
        Ok(Self { chain, memory, borrow: PhantomData })
    }

    /// The caller has the right to write the operand's elements for `'a`.
    pub(crate) fn on(Operand { chain, memory }: Operand<'_>) -> Self {
        Self { chain: chain.clone(), memory, borrow: PhantomData }
    }

    /// A view of any destination.
    #[inline]
    pub fn of(destination: &'a mut impl Destination) -> Self {
        Self::on(destination.operand_mut())
    }

    /// The steps so far, without the memory.
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    accessors!();

    /// Writes a source, broadcast to this shape and cast to this type. On an error nothing has
    /// been written.
    pub fn assign(&mut self, source: &impl Source) -> Result<()> {
        transfer::assign(DynView::of(source), self.operand_mut())
    }

    /// Like [`assign`](Self::assign), only where a mask of bools, which has this shape, is true.
    #[doc(hidden)]
    pub fn assign_where(&mut self, source: &impl Source, mask: &impl Source) -> Result<()> {
        transfer::assign_where(DynView::of(source), DynView::of(mask), self.operand_mut())
    }

    /// Adds a source, broadcast to this shape and cast to this type. Integers wrap, and bools or.
    pub fn add(&mut self, source: &impl Source) -> Result<()> {
        transfer::add(DynView::of(source), self.operand_mut())
    }

    selecting_steps!();

    #[inline(always)]
    fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.chain)?;
        Ok(self)
    }
}

impl Read for DynViewMut<'_> {
    #[inline]
    fn operand(&self) -> Operand<'_> {
        Operand { chain: &self.chain, memory: self.memory }
    }
}

impl Write for DynViewMut<'_> {
    #[inline]
    fn operand_mut(&mut self) -> Operand<'_> {
        self.operand()
    }
}
