//! A rearrangement, described without its data.

use std::ops::Range;

use crate::element::Op;
use crate::layout::{Layout, Map};
use crate::{DType, Error, Order, Result};

/// A source's layout and a chain of steps on it, folded into one description. It has no buffer.
///
/// Every view is a chain bound to memory, and has the same steps. Use a chain directly to check
/// steps and learn the output's shape before there is data, or to make a reusable
/// [`Plan`](crate::Plan).
///
/// ```
/// use restride::{Chain, DType, Order, ix};
///
/// let chain = Chain::new(DType::U8, [1080, 1920, 3], Order::C)?
///     .index(ix![..;2, ..;2, Reverse])?
///     .permute([2, 0, 1])?
///     .cast(DType::F32)?;
/// assert_eq!((chain.shape(), chain.dtype()), (&[3, 540, 960][..], DType::F32));
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chain {
    /// Byte offsets in the source.
    pub(crate) layout: Layout,
    pub(crate) source: DType,
    pub(crate) ops: Vec<Op>,
}

impl Chain {
    /// A source whose elements follow each other without gaps.
    #[inline]
    pub fn new(dtype: DType, shape: impl AsRef<[usize]>, order: Order) -> Result<Self> {
        Ok(Self::of(dtype, Layout::packed(shape.as_ref(), dtype.size(), order)?))
    }

    /// A source with a stride in bytes for each axis, and its first element at byte `offset`.
    ///
    /// Strides may be negative or zero, and need not be multiples of the element's size.
    ///
    /// ```
    /// use restride::{Chain, DType, DynView};
    ///
    /// // The second field of records that hold a byte and then a big-endian 16-bit number.
    /// let field = Chain::strided(DType::U16.big_endian(), [2], [3], 1)?;
    /// let records = [9, 0, 1, 9, 1, 0];
    /// assert_eq!(DynView::new(&records, field)?.into_typed::<u16>()?.to_vec()?, [1, 256]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    #[inline]
    pub fn strided(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let shape = shape.as_ref();
        let offset =
            isize::try_from(offset).map_err(|_| Error::Overflow { shape: shape.to_vec() })?;
        Ok(Self::of(dtype, Layout::strided(shape, strides.as_ref(), offset, dtype.size())?))
    }

    #[inline]
    pub(crate) fn of(source: DType, layout: Layout) -> Self {
        Self { layout, source, ops: Vec::new() }
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.layout.rank()
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.layout.size()
    }

    /// The type of the elements that come out.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.ops.iter().rev().find_map(Op::output).unwrap_or(self.source)
    }

    /// The axes that `Mark` has tagged for a reduction. A mark follows its axis through later
    /// steps, and goes when a step removes, splits or merges that axis.
    pub fn marked(&self) -> Vec<usize> {
        self.layout.marked().collect()
    }

    /// A range of the source's bytes that holds every element read. For a chain that has
    /// [`strides`](Self::strides), it is the smallest such range.
    #[inline]
    pub fn byte_range(&self) -> Range<isize> {
        self.layout.reach(self.source.size()).expect("a step reaches no further than its source")
    }

    /// Whether each element is sure to have bytes of its own, which it does not after a broadcast
    /// or an index that repeats a position.
    pub fn is_distinct(&self) -> bool {
        self.layout.is_distinct()
    }

    /// This chain without its element work: the same elements, as the source has them.
    #[doc(hidden)]
    pub fn without_element_work(&self) -> Self {
        Self::of(self.source, self.layout.clone())
    }

    /// Another chain to write through in place of this one, if it takes that for the last write to win.
    #[inline]
    pub(crate) fn for_ordered_writes(&self) -> Result<Option<Self>> {
        Ok(self.layout.for_ordered_writes()?.map(|layout| Self::of(self.source, layout)))
    }

    /// This chain as a destination on the CPU, with the last write winning where its windows overlap.
    #[doc(hidden)]
    pub fn assignable(mut self) -> Self {
        self.layout.take_windows_for_picks();
        self
    }

    /// The first element's offset and each axis's stride, in bytes, if the chain is nothing more
    /// than that. An axis of length 0 or 1 has a stride of 0.
    pub fn strides(&self) -> Option<(isize, Vec<isize>)> {
        let strides = self.layout.strides().filter(|_| self.ops.is_empty())?;
        Some((self.layout.map().offset, strides.into_vec()))
    }

    /// Brings to the host the indices that were made on a device.
    #[inline]
    pub(crate) fn fetch(&self) -> Result<()> {
        if !cfg!(feature = "cuda") {
            return Ok(());
        }
        self.maps().try_for_each(Map::fetch)
    }

    /// Applies a step to the layout, and to the operands that follow it.
    #[inline]
    pub(crate) fn step(&mut self, step: impl Fn(&mut Layout) -> Result<()>) -> Result<()> {
        self.layouts_mut().try_for_each(|layout| step(layout).and_then(|()| layout.finish_step()))
    }

    #[inline]
    pub(crate) fn layouts_mut(&mut self) -> impl Iterator<Item = &mut Layout> {
        std::iter::once(&mut self.layout).chain(self.ops.iter_mut().filter_map(Op::layout_mut))
    }

    /// The map of the offsets, and then those that pick operands.
    #[inline]
    pub(crate) fn maps(&self) -> impl Iterator<Item = &Map> {
        let operands = self.ops.iter().filter_map(|op| Some(op.operands()?.1.map()));
        std::iter::once(self.layout.map()).chain(operands)
    }

    pub(crate) fn then(mut self, op: Op) -> Self {
        self.ops.push(op);
        self
    }

    /// Like [`Self::step`], for a step that cannot fail.
    #[inline]
    pub(crate) fn sure_step(&mut self, step: impl Fn(&mut Layout)) -> Result<()> {
        self.step(|layout| {
            step(layout);
            Ok(())
        })
    }
}
