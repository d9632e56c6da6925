//! Joins and pads of device views. Each piece is a launch of its own. What a computed source is made
//! from is first copied, whole, to new memory on the device.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::plan::Bound;
use super::{DeviceArray, DeviceView, DeviceViewMut, Stream};
use crate::internal::{check_assignable, check_dtype};
use crate::{AnyView, Backing, Chain, Constant, DynView, Error, Order, Pad, Result};

/// A device's memory as the source of an [`AnyView`], whose lifetime stands for the borrow.
struct OnDevice {
    memory: Range<u64>,
    stream: Stream,
}

impl Backing for OnDevice {
    fn read(&self, chain: &Chain, to: &mut crate::DynViewMut<'_>) -> Result<()> {
        self.view(chain.clone()).copy_to_host(to)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }

    fn address(&self) -> Option<usize> {
        Some(self.memory.start as usize)
    }
}

impl OnDevice {
    /// The view must not outlast the [`AnyView`] that has this source.
    fn view<'v>(&self, chain: Chain) -> DeviceView<'v> {
        let bound = Bound { chain, memory: self.memory.clone() };
        DeviceView { bound, stream: self.stream.clone(), borrow: PhantomData }
    }

    fn bind<'v>(backing: &dyn Backing, chain: Chain) -> Result<DeviceView<'v>> {
        let own = backing.as_any().and_then(<dyn Any>::downcast_ref::<Self>);
        own.map(|own| own.view(chain)).ok_or_else(|| Error::invalid("part", "it is not on a GPU"))
    }
}

impl<'a> From<DeviceView<'a>> for AnyView<'a> {
    fn from(DeviceView { bound: Bound { chain, memory }, stream, .. }: DeviceView<'a>) -> Self {
        Self::new(Arc::new(OnDevice { memory, stream }), chain)
    }
}

impl<'a> DeviceView<'a> {
    /// Adds margins, by the rules of [`AnyView::pad`].
    pub fn pad(self, widths: impl AsRef<[[usize; 2]]>, mode: Pad) -> Result<AnyView<'a>> {
        AnyView::from(self).pad(widths, mode)
    }
}

/// Binds a chain to the device memory that a source stands for.
type Bind<'b, 'v> = &'b dyn Fn(&dyn Backing, Chain) -> Result<DeviceView<'v>>;

impl AnyView<'_> {
    /// Copies a join or a pad of [`DeviceView`]s to a destination of the same shape and type on their
    /// device.
    ///
    /// ```no_run
    /// use restride::cuda::{DeviceArray, Stream};
    /// use restride::{AnyView, DType, Pad};
    ///
    /// let stream = Stream::new(0)?;
    /// let image = DeviceArray::zeros(DType::U8, [30, 40], &stream)?;
    /// let pair = AnyView::stack([image.view(), image.view().flip(1)?], 0)?;
    /// let mut out = DeviceArray::zeros(DType::U8, [2, 32, 42], &stream)?;
    /// pair.pad([[0, 0], [1, 1], [1, 1]], Pad::Edge)?.copy_to_device(&mut out.view_mut())?;
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn copy_to_device(&self, destination: &mut DeviceViewMut<'_>) -> Result<()> {
        self.copy_to_device_by(destination, &OnDevice::bind)
    }

    /// Like [`copy_to_device`](Self::copy_to_device), for sources of the caller's own.
    #[doc(hidden)]
    pub fn copy_to_device_by(
        &self,
        destination: &mut DeviceViewMut<'_>,
        bind: Bind<'_, '_>,
    ) -> Result<()> {
        let to = destination.view();
        check_dtype(self.dtype(), to.dtype())?;
        check_assignable(to.chain())?;
        let (mut pieces, mut is_in_the_way) = (Vec::new(), !to.chain().is_distinct());
        let mut constants: Vec<(&Constant, DeviceArray)> = Vec::new();
        let mut staged = Vec::new();
        // The array must outlast the pieces.
        let on = |array: &DeviceArray, chain: Chain| {
            let DeviceView { bound, stream, .. } = array.view();
            DeviceView { bound: Bound { chain, ..bound }, stream, borrow: PhantomData }
        };
        self.for_each_piece(to.chain(), |piece| {
            let chain = piece.chain();
            if let Some(computed) = piece.backing.computed() {
                return computed.for_each_tile(
                    (&chain, &piece.companion()),
                    usize::MAX,
                    &mut |tile| {
                        let cells = tile.cells(&mut |operand, to| operand.copy_into(to))?;
                        let mut array =
                            DeviceArray::zeros(cells.dtype(), cells.shape(), to.stream())?;
                        cells.copy_to_device_by(&mut array.view_mut(), bind)?;
                        pieces.push((on(&array, tile.from), tile.to));
                        staged.push(array);
                        Ok::<_, Error>(())
                    },
                );
            }
            let from = match piece.backing.as_any().and_then(<dyn Any>::downcast_ref::<Constant>) {
                None => bind(piece.backing, chain)?,
                Some(value) => {
                    let known = constants.iter().position(|(own, _)| *own == value);
                    if known.is_none() {
                        let (dtype, bytes) = value.element().unwrap_or((chain.source, &[]));
                        let host = DynView::new(bytes, Chain::new(dtype, [], Order::C)?)?;
                        constants.push((value, DeviceArray::from_host(&host, to.stream())?));
                    }
                    on(&constants[known.unwrap_or(constants.len() - 1)].1, chain)
                }
            };
            is_in_the_way |= super::transfer::meet(&from.bound, &to.bound);
            pieces.push((from, piece.companion()));
            Ok::<_, Error>(())
        })?;
        if is_in_the_way {
            drop(pieces);
            let mut aside = DeviceArray::zeros(self.dtype(), self.shape(), to.stream())?;
            self.copy_to_device_by(&mut aside.view_mut(), bind)?;
            return aside.view().copy_into(destination);
        }
        pieces.into_iter().try_for_each(|(from, mut chain)| {
            chain.layout.assume_distinct();
            let bound = Bound { chain, memory: to.bound.memory.clone() };
            from.copy_into(&mut DeviceViewMut(DeviceView { bound, ..to.clone() }))
        })
    }

    /// Calls `write` with each piece of a writable join of device memory, and the values for it, which
    /// are broadcast to fit.
    #[doc(hidden)]
    pub fn write_on_device(
        &self,
        values: &DeviceView<'_>,
        mut write: impl FnMut(&dyn Backing, Chain, &DeviceView<'_>) -> Result<()>,
    ) -> Result<()> {
        self.check_writable()?;
        // The first piece to be written could change the values of the others.
        let aside = values.to_array()?;
        let values = aside.view();
        let fitted = values.chain().clone().fitted(self.dtype().native(), self.shape())?;
        self.for_each_write(&fitted, |backing, place, chain| {
            let bound = Bound { chain, memory: values.bound.memory.clone() };
            write(backing, place, &DeviceView { bound, ..values.clone() })
        })
    }
}
