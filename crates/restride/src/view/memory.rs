//! The memory behind a view, and what the view may do with it.

use std::ops::Range;

use super::Chain;
use crate::Result;
use crate::internal::check_bounds;

/// Which bytes of a buffer a view has a right to, apart from its own elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// It borrows the whole buffer.
    Whole,
    /// None: the bytes between its elements may be another thread's.
    Elements,
}

/// A buffer. The view that holds this says how long it lives and whether it may be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Memory {
    pub start: *mut u8,
    pub len: usize,
    pub access: Access,
    /// No borrow keeps other views from reaching the same elements.
    pub aliased: bool,
}

// SAFETY: this stands for a `&[u8]` or a `&mut [u8]`, and the views that hold it write only
// through `&mut self`.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline]
    pub fn of<T>(slice: &[T]) -> Self {
        Self::borrowed(size_of_val(slice), slice.as_ptr().cast_mut().cast())
    }

    #[inline]
    pub fn of_mut<T>(slice: &mut [T]) -> Self {
        Self::borrowed(size_of_val(slice), slice.as_mut_ptr().cast())
    }

    #[inline]
    fn borrowed(len: usize, start: *mut u8) -> Self {
        Self { start, len, access: Access::Whole, aliased: false }
    }

    /// The foreign memory that a chain reaches if its byte 0 is at `origin`. Shifts the chain to
    /// count from the start of that memory.
    #[inline]
    pub fn around(origin: *mut u8, chain: &mut Chain) -> Self {
        let reach = chain.byte_range();
        chain.layout.rebase(reach.start);
        Self { aliased: true, ..Self::borrowed(reach.len(), origin.wrapping_offset(reach.start)) }
    }

    /// Readies a chain for the kernels, which take its bounds and its indices on trust.
    #[inline]
    pub fn check(&self, chain: &Chain) -> Result<()> {
        chain.fetch()?;
        check_bounds(chain, self.len)
    }
}

/// A chain and its memory, borrowed from a view or an array.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub(crate) chain: &'a Chain,
    pub(crate) memory: Memory,
}

impl Operand<'_> {
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.memory.check(self.chain)
    }

    /// Whether writing one of the two could change what is read from the other.
    #[inline]
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        let meet = |a: Range<*mut u8>, b: Range<*mut u8>| a.start < b.end && b.start < a.end;
        let whole = |memory: Memory| memory.start..memory.start.wrapping_add(memory.len);
        (self.memory.aliased || other.memory.aliased)
            && meet(whole(self.memory), whole(other.memory))
            && meet(self.addresses(), other.addresses())
    }

    /// Whether writing this could change any of another buffer.
    pub(crate) fn may_lie_in(&self, other: Memory) -> bool {
        let Range { start, end } = self.addresses();
        (self.memory.aliased || other.aliased)
            && start < other.start.wrapping_add(other.len)
            && other.start < end
    }

    fn addresses(&self) -> Range<*mut u8> {
        let Range { start, end } = self.chain.byte_range();
        self.memory.start.wrapping_offset(start)..self.memory.start.wrapping_offset(end)
    }
}

/// Only this crate can name these, so only it can vouch for an operand.
pub(crate) mod sealed {
    use super::Operand;

    pub trait Read {
        /// Its memory can be read for as long as the borrow lasts.
        fn operand(&self) -> Operand<'_>;
    }

    pub trait Write {
        /// Its elements can be read and written for as long as the borrow lasts. Its chain has no
        /// element work.
        fn operand_mut(&mut self) -> Operand<'_>;
    }
}

/// What can be copied from: any view or [`Array`](crate::Array). It is sealed.
pub trait Source: sealed::Read {}
impl<S: sealed::Read> Source for S {}

/// What can be copied to: a [`ViewMut`](crate::ViewMut), a [`DynViewMut`](crate::DynViewMut) or an
/// [`Array`](crate::Array). It is sealed.
pub trait Destination: sealed::Write {}
impl<D: sealed::Write> Destination for D {}
