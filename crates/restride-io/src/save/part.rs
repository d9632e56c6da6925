//! An array, fitted to the format that it is saved in.

use restride::{Chain, DType, Order};

use super::SaveOptions;
use super::contents::{Item, Kind};
use crate::missing::{Guarded, Markers};
use crate::schedule::OutputKind;
use crate::transfer::{self, Origin, Transfer};
use crate::zarr::dataset::Member;
use crate::zarr::{NewArray, Outline, Version, Wishes};
use crate::{Descr, ErrorKind, Format, StoredArray, npy, npz, safetensors};

/// An array as the output will have it.
pub(crate) struct Part<'a> {
    pub name: &'a str,
    pub descr: Descr,
    pub shape: &'a [usize],
    pub byte_len: u64,
    order: Order,
    pub(super) deflate: bool,
    pub(super) item: &'a Item<'a>,
    /// What it is in a Zarr store.
    pub(super) array: Option<Box<NewArray>>,
    /// How it is read, if it is a view of a file.
    pub(super) guarded: Option<Box<Guarded<'a>>>,
}

/// How a part gets into the output.
pub(super) enum Way<'a> {
    Transfer(Box<Transfer<'a>>),
    /// A zip member is copied without being inflated or parsed.
    Member(&'a StoredArray, usize),
    /// A Zarr array's files are copied without being decoded.
    Files,
}

impl<'a> Part<'a> {
    pub(super) fn new(
        name: &'a str,
        item: &'a Item<'a>,
        format: Format,
        options: &SaveOptions,
        (wishes, version): (Wishes, Version),
    ) -> Result<Self, ErrorKind> {
        let chain = match &item.0 {
            Kind::Memory(view) => Ok(view.chain()),
            Kind::File(view) => Ok(&view.chain),
            Kind::Stored(stored) => Err(stored),
        };
        let (descr, shape, byte_len, order) = match chain {
            Ok(chain) => {
                // This proves that the bytes can be counted.
                Chain::new(chain.dtype(), chain.shape(), Order::C)?;
                let descr = describe(chain.dtype(), item.stored(), options.descr.as_ref())?;
                (descr, chain.shape(), transfer::byte_len(chain), options.order)
            }
            Err(stored) => {
                let says_order = matches!(format, Format::Npy | Format::Npz);
                let order = if says_order { stored.order() } else { options.order };
                (stored.descr().clone(), stored.shape(), stored.byte_len(), order)
            }
        };
        let was_deflated = item.stored().is_some_and(StoredArray::is_deflated);
        let deflate = format == Format::Npz && options.compress.unwrap_or(was_deflated);
        let markers = if format == Format::Zarr { Markers::Declared } else { Markers::Undeclared };
        let guarded = item.view().map(|view| Guarded::new(view, markers).into());
        let mut part =
            Self { name, descr, shape, byte_len, order, deflate, item, array: None, guarded };
        match format {
            Format::Npy | Format::Raw => _ = part.descr.addressable()?,
            Format::Npz => {
                npz::check(name)?;
                if part.member().is_none() {
                    part.descr.addressable()?;
                }
            }
            Format::Safetensors => safetensors::check(name, &part.descr)?,
            Format::Zarr => {
                let outline = Outline {
                    descr: &part.descr,
                    shape,
                    order,
                    stored: item.stored(),
                    view: item.view(),
                    guarded: part.guarded.as_deref(),
                    is_unchanged: item.is_unchanged(),
                    names: item.names(),
                    version,
                    wishes,
                    compress: options.compress,
                };
                part.array = Some(NewArray::new(&outline)?.into());
            }
        }
        Ok(part)
    }

    /// What the rules for datasets need to know of it.
    pub(super) fn as_member(&self) -> Member<'a> {
        let Self { name, shape, item, .. } = *self;
        let view = item.view().filter(|_| !item.is_unchanged());
        Member { name, shape, names: item.names(), stored: item.stored(), view }
    }

    pub(super) fn npy_header(&self) -> Result<Vec<u8>, ErrorKind> {
        let (descr, shape) = (self.descr.clone(), self.shape.to_vec());
        npy::Header { descr, shape, order: self.order }.to_bytes()
    }

    pub(super) fn plan(&self, format: Format, memory: usize) -> Result<Way<'a>, ErrorKind> {
        if let Some(member) = self.member().filter(|_| format == Format::Npz) {
            return Ok(member);
        }
        if let Some(array) = &self.array {
            let Some(chunking) = array.chunking() else { return Ok(Way::Files) };
            let transfer =
                Transfer::new(self.origin(format)?, OutputKind::Chunks(chunking), memory)?;
            return Ok(Way::Transfer(transfer.into()));
        }
        let origin = self.origin(format)?;
        // Writing a member in order gives its CRC for nothing. But a large one that is rearranged
        // may then take more passes over its source than the one that reads the member back.
        let cheap_in_order = || self.byte_len <= memory as u64 / 8 || origin.is_verbatim();
        let in_order = format == Format::Npz && (self.deflate || cheap_in_order());
        let to = if in_order { OutputKind::Stream } else { OutputKind::File };
        Ok(Way::Transfer(Transfer::new(origin, to, memory)?.into()))
    }

    /// The zip member to copy, if that spares deflating it again or is the only way.
    fn member(&self) -> Option<Way<'a>> {
        let Kind::Stored(stored) = &self.item.0 else { return None };
        let member = stored.entry.member?;
        let worth_it = member.deflated && self.deflate || self.descr.dtype().is_none();
        worth_it.then_some(Way::Member(stored, member.index))
    }

    /// The elements, in the order and the byte order of the output.
    fn origin(&self, format: Format) -> Result<Origin<'a>, ErrorKind> {
        let little = |dtype: DType| dtype.little_endian();
        let dtype = self.descr.dtype();
        let wanted = if format == Format::Safetensors { dtype.map(little) } else { dtype };
        let fit = |chain: Chain| {
            let chain = if self.order == Order::F { chain.transpose() } else { chain };
            wanted.map_or(Ok(chain.clone()), |dtype| chain.cast(dtype))
        };
        let is_flat = |stored: &StoredArray| format != Format::Zarr && stored.store().is_none();
        Ok(match &self.item.0 {
            Kind::Memory(view) => {
                let view = (**view).clone();
                let view = if self.order == Order::F { view.transpose() } else { view };
                Origin::Memory(view.clone().cast(wanted.unwrap_or(view.dtype()))?)
            }
            Kind::File(view) => {
                let chain = self.guarded.as_ref().map_or(&view.chain, |guarded| &guarded.chain);
                Origin::File(&view.stored, fit(chain.clone())?)
            }
            Kind::Stored(stored)
                if is_flat(stored) && stored.order() == self.order && wanted == dtype =>
            {
                Origin::Bytes(stored, Chain::new(DType::U8, [self.byte_len as usize], Order::C)?)
            }
            Kind::Stored(stored) => {
                let chain = Chain::new(self.descr.addressable()?, self.shape, stored.order())?;
                Origin::File(stored, fit(chain)?)
            }
        })
    }
}

impl Way<'_> {
    pub fn work(&self, format: Format) -> u64 {
        match self {
            // It is read back for its CRC.
            Self::Transfer(transfer) if format == Format::Npz && !transfer.is_streamed() => {
                transfer.work().saturating_add(transfer.byte_len())
            }
            Self::Transfer(transfer) => transfer.work(),
            Self::Member(stored, index) => stored.file.archive().stored_len(*index),
            Self::Files => 0,
        }
    }
}

/// What the elements of a view are: what the caller says, or else what their file said.
fn describe(
    dtype: DType,
    stored: Option<&StoredArray>,
    given: Option<&Descr>,
) -> Result<Descr, ErrorKind> {
    if let Some(given) = given {
        restride::internal::check_dtype(given.addressable()?, dtype)?;
    }
    let kept = stored.map(StoredArray::descr).filter(|descr| descr.dtype() == Some(dtype));
    Ok(given.or(kept).cloned().unwrap_or_else(|| dtype.into()))
}
