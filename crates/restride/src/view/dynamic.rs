//! A read-only view whose element type is known at run time.

use std::marker::PhantomData;

use super::element_steps::element_steps;
use super::forward::accessors;
use super::memory::sealed::Read;
use super::memory::{Memory, Operand};
use super::steps::prelude::*;
use super::{Chain, Destination, Source, View, transfer};
use crate::Element;
use crate::internal::check_dtype;

/// A [`Chain`] bound to bytes. They may be unaligned, and in either byte order.
///
/// ```
/// use restride::{Chain, DType, DynView, Order};
///
/// let bytes = [0, 1, 0, 2, 0, 3, 0, 4];
/// let view = DynView::new(&bytes, Chain::new(">i2".parse()?, [2, 2], Order::C)?)?;
/// let floats = view.transpose().cast(DType::F32)?.into_typed::<f32>()?;
/// assert_eq!(floats.to_vec()?, [1.0, 3.0, 2.0, 4.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct DynView<'a> {
    pub(super) chain: Chain,
    pub(super) memory: Memory,
    pub(super) borrow: PhantomData<&'a [u8]>,
}

impl<'a> DynView<'a> {
    /// Binds a chain to its source. It is an error if the chain reaches outside the bytes.
    #[inline]
    pub fn new(bytes: &'a [u8], chain: Chain) -> Result<Self> {
        Self::bind(Memory::of(bytes), chain)
    }

    /// Binds a chain to memory that Rust does not own, with the chain's byte 0 at `origin`. The
    /// chain may reach below it.
    ///
    /// Such a view may overlap the destination of a copy. The result is then as if the source had
    /// been read first.
    ///
    /// # Safety
    ///
    /// All of [`Chain::byte_range`] must be initialised, readable memory of one allocation for
    /// `'a`. No other thread may write to it while the view is being read.
    #[inline]
    pub unsafe fn from_raw(origin: *const u8, mut chain: Chain) -> Self {
        let memory = Memory::around(origin.cast_mut(), &mut chain);
        Self { chain, memory, borrow: PhantomData }
    }

    #[inline]
    pub(super) fn bind(memory: Memory, chain: Chain) -> Result<Self> {
        memory.check(&chain)?;
        Ok(Self { chain, memory, borrow: PhantomData })
    }

    /// The caller has the right to read the operand's memory for `'a`.
    #[inline]
    pub(crate) fn on(Operand { chain, memory }: Operand<'_>) -> Self {
        Self { chain: chain.clone(), memory, borrow: PhantomData }
    }

    /// A view of any source.
    #[inline]
    pub fn of(source: &'a impl Source) -> Self {
        Self::on(source.operand())
    }

    /// The steps so far, without the memory.
    #[inline]
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    accessors!();

    /// The same view with its type known at compile time. Only the byte order may differ.
    pub fn into_typed<T: Element>(self) -> Result<View<'a, T>> {
        check_dtype(T::DTYPE, self.dtype().native())?;
        self.chain.fetch()?;
        self.cast(T::DTYPE).map(View::wrap)
    }

    /// Copies the elements to a destination of the same shape and type, in one pass.
    #[inline]
    pub fn copy_into(&self, destination: &mut impl Destination) -> Result<()> {
        transfer::copy(self.operand(), destination.operand_mut())
    }

    selecting_steps!();
    repeating_steps!();
    element_steps!();

    fn with_chain(self, change: impl FnOnce(Chain) -> Result<Chain>) -> Result<Self> {
        Ok(Self { chain: change(self.chain)?, ..self })
    }

    #[inline(always)]
    fn edit(mut self, change: impl FnOnce(&mut Chain) -> Result<()>) -> Result<Self> {
        change(&mut self.chain)?;
        Ok(self)
    }
}

impl Read for DynView<'_> {
    #[inline]
    fn operand(&self) -> Operand<'_> {
        Operand { chain: &self.chain, memory: self.memory }
    }
}
