//! An array that owns its elements.

use super::forward::accessors;
use super::memory::sealed::{Read, Write};
use super::memory::{Memory, Operand};
use super::typed::{check_len, packed_chain};
use super::{Chain, DynView, DynViewMut, View, ViewMut};
use crate::{Element, Order, Result, buffer};

/// Elements in row-major order, and their shape. Steps start from [`view`](Self::view) or
/// [`view_mut`](Self::view_mut).
///
/// ```
/// let m = restride::Array::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3])?;
/// assert_eq!(m.view().transpose().to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Array<T> {
    data: Vec<T>,
    chain: Chain,
}

impl<T: Element> Array<T> {
    /// Takes a vector that holds exactly `shape`.
    pub fn from_vec(data: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        check_len::<T>(data.len(), shape.as_ref())?;
        Ok(Self { chain: packed_chain::<T>(shape.as_ref()), data })
    }

    /// An array whose bytes are all zero.
    pub fn zeros(shape: impl AsRef<[usize]>) -> Result<Self> {
        // SAFETY: the memory is the array's own, all of it is written, and zero is a valid `T`.
        unsafe {
            Self::written_by(shape.as_ref(), |to| {
                to.memory.start.write_bytes(0, to.memory.len);
                Ok(())
            })
        }
    }

    /// An array that `write` fills.
    ///
    /// # Safety
    ///
    /// `write` must not read the operand, and must give every element a valid value or fail.
    pub(crate) unsafe fn written_by(
        shape: &[usize],
        write: impl FnOnce(Operand<'_>) -> Result<()>,
    ) -> Result<Self> {
        let chain = Chain::new(T::DTYPE, shape, Order::C)?;
        let mut data = buffer::reserve(chain.size())?;
        let memory = Memory::of_mut(&mut data.spare_capacity_mut()[..chain.size()]);
        write(Operand { chain: &chain, memory })?;
        // SAFETY: the capacity was reserved, and `write` succeeded.
        unsafe { data.set_len(chain.size()) };
        Ok(Self { data, chain })
    }

    /// Its layout, which has no steps.
    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    accessors!();

    /// Borrows the elements for reading.
    pub fn view(&self) -> View<'_, T> {
        View::wrap(DynView::of(self))
    }

    /// Borrows the elements for writing.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::wrap(DynViewMut::of(self))
    }

    /// The elements in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.data
    }

    /// The elements in row-major order.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.data
    }

    /// The elements in row-major order.
    pub fn into_vec(self) -> Vec<T> {
        self.data
    }
}

impl<T: Element + PartialEq> PartialEq for Array<T> {
    fn eq(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.data == other.data
    }
}

impl<T> Read for Array<T> {
    #[inline]
    fn operand(&self) -> Operand<'_> {
        Operand { chain: &self.chain, memory: Memory::of(&self.data) }
    }
}

impl<T> Write for Array<T> {
    #[inline]
    fn operand_mut(&mut self) -> Operand<'_> {
        Operand { chain: &self.chain, memory: Memory::of_mut(&mut self.data) }
    }
}
