//! The one interface to wherever elements lie.

use std::any::Any;
use std::marker::PhantomData;

use crate::view::memory::sealed::Read;
use crate::view::memory::{Memory, Operand};
use crate::view::transfer;
use crate::{Chain, DynViewMut, Error, Result};

/// Bytes that an [`AnyView`](crate::AnyView) can be made of: memory, a file, or a source of your own.
///
/// ```
/// use std::sync::Arc;
///
/// use restride::{AnyView, Backing, Chain, DType, DynView, DynViewMut, Order, Pad, RegionOptions};
///
/// /// Each byte is its own offset.
/// struct Ramp;
///
/// impl Backing for Ramp {
///     fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> restride::Result<()> {
///         let all: Vec<_> = chain.shape().iter().map(|&len| 0..len).collect();
///         let region = chain.region(&all, RegionOptions::new())?;
///         let bytes: Vec<u8> = region.runs().flatten().map(|offset| offset as u8).collect();
///         DynView::new(&bytes, region.chain()?)?.copy_into(to)
///     }
/// }
///
/// let ramp = AnyView::new(Arc::new(Ramp), Chain::new(DType::U8, [3], Order::C)?);
/// assert_eq!(ramp.pad([[2, 1]], Pad::Reflect)?.to_array::<u8>()?.as_slice(), [2, 1, 0, 1, 2, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
pub trait Backing: Send + Sync {
    /// Writes the elements that a chain selects to a destination of its shape and type.
    fn read(&self, chain: &Chain, to: &mut DynViewMut<'_>) -> Result<()> {
        let Some(HostBytes { memory, .. }) = self.memory() else {
            return Err(Error::invalid("source", "it is not in this machine's memory"));
        };
        transfer::copy(Operand { chain, memory }, to.operand())
    }

    /// What errors call it, such as a file's path.
    fn name(&self) -> Option<String> {
        None
    }

    /// Itself, for those who know how to do more with its type.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }

    /// Its bytes, if the kernels can read them where they lie.
    #[doc(hidden)]
    fn memory(&self) -> Option<HostBytes<'_>> {
        None
    }

    /// The address of its byte 0, if it has one on the host or on a device.
    #[doc(hidden)]
    fn address(&self) -> Option<usize> {
        self.memory().map(|bytes| bytes.memory.start.addr())
    }

    /// Whether a chain may read any of its bytes as any type, and not only its own elements.
    #[doc(hidden)]
    fn is_flat(&self) -> bool {
        self.address().is_some()
    }

    /// Itself, if it is made from other views. Its chains then count positions, and not bytes.
    #[doc(hidden)]
    fn computed(&self) -> Option<&super::Computed<'_>> {
        None
    }
}

/// Memory that can be read for `'a`.
#[derive(Clone, Copy)]
pub struct HostBytes<'a> {
    pub(super) memory: Memory,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> HostBytes<'a> {
    /// # Safety
    ///
    /// The memory must be readable for `'a`.
    #[inline]
    pub(super) unsafe fn new(memory: Memory) -> Self {
        Self { memory, borrow: PhantomData }
    }

    pub(super) fn of(bytes: &'a [u8]) -> Self {
        Self { memory: Memory::of(bytes), borrow: PhantomData }
    }

    /// The memory that a chain reaches if its byte 0 is at `origin`. Shifts the chain to count from
    /// the start of that memory.
    ///
    /// # Safety
    ///
    /// As for [`DynView::from_raw`](crate::DynView::from_raw).
    #[inline]
    pub unsafe fn around(origin: *mut u8, chain: &mut Chain) -> Self {
        Self { memory: Memory::around(origin, chain), borrow: PhantomData }
    }

    /// As much memory, from another start.
    ///
    /// # Safety
    ///
    /// That memory must be as [`around`](Self::around) asks.
    #[inline]
    pub unsafe fn at(self, start: *mut u8) -> Self {
        Self { memory: Memory { start, ..self.memory }, ..self }
    }

    /// Where the memory starts.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.memory.start
    }

    /// How many bytes there are.
    #[expect(clippy::len_without_is_empty, reason = "nobody asks")]
    pub fn len(&self) -> usize {
        self.memory.len
    }
}

impl Backing for HostBytes<'_> {
    #[inline]
    fn memory(&self) -> Option<HostBytes<'_>> {
        Some(*self)
    }
}
