//! One array in an open file.

use std::path::Path;
use std::sync::Arc;

use restride::{Backing, Chain, Order};

use super::chunked::ChunkedArray;
use super::entry::Entry;
use super::listing::Opened;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::descr::Descr;
use crate::store::remote::is_url;
use crate::trace;

/// An array that lies in an open file. Clones share the file.
#[derive(Clone, Debug)]
pub struct StoredArray {
    pub(crate) file: Arc<Opened>,
    pub(crate) entry: Arc<Entry>,
}

impl StoredArray {
    /// The file, as the caller named it. A URL comes without its query, user and password.
    pub fn path(&self) -> &Path {
        &self.file.input.path
    }

    /// The absolute path that the file had when it was opened.
    pub fn absolute_path(&self) -> &Path {
        &self.file.input.absolute
    }

    /// The name, if the format has names.
    pub fn name(&self) -> Option<&str> {
        self.entry.name.as_deref()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.entry.shape
    }

    /// What the elements are.
    pub fn descr(&self) -> &Descr {
        &self.entry.descr
    }

    /// Why the array's own header or metadata cannot be read, if it cannot. Such an array is listed
    /// with no axes and the type `unknown`, and the others in its file can be read all the same.
    pub fn defect(&self) -> Option<&str> {
        self.descr().defect.as_deref()
    }

    /// The order of the elements in the file.
    pub fn order(&self) -> Order {
        self.entry.order
    }

    /// The bytes that the elements take, without any header or compression.
    pub fn byte_len(&self) -> u64 {
        self.entry.byte_len
    }

    /// Whether the elements are compressed in the file, and so cannot be mapped.
    pub fn is_compressed(&self) -> bool {
        self.is_deflated() || self.store().is_some_and(|array| array.chunks.is_compressed())
    }

    /// The sides of a Zarr array's chunks, each of which is decoded as a whole.
    pub fn chunks(&self) -> Option<&[usize]> {
        self.store()?.sides.as_deref()
    }

    /// The sides of a Zarr array's shards, if it keeps many chunks in each file.
    pub fn shards(&self) -> Option<&[usize]> {
        self.store()?.shards.as_deref()
    }

    /// The names of a Zarr array's codecs, as version 3 has them, in the order of encoding.
    pub fn codecs(&self) -> &[String] {
        self.store().map_or(&[], |array| &array.codecs)
    }

    /// A name or none for each axis of a Zarr array. In version 2, these are xarray's.
    pub fn dimension_names(&self) -> Option<&[Option<String>]> {
        self.store()?.names.as_deref()
    }

    /// The attributes of a Zarr array, as the text of a JSON object. JSON has no number for what
    /// Python writes as `NaN` or `Infinity`, so here those words are strings.
    pub fn attributes(&self) -> Option<&str> {
        Some(&self.store()?.attributes.text)
    }

    /// The numbers of the device and the inode of the file that holds the elements. A Zarr array
    /// has no one such file.
    #[doc(hidden)]
    pub fn identity(&self) -> Option<(u64, u64)> {
        self.file.input.opened.identity().filter(|_| self.store().is_none())
    }

    /// Text that changes when the object at a URL, or the metadata of a Zarr array there, is written.
    #[doc(hidden)]
    pub fn remote_version(&self) -> Option<String> {
        let of_object = || Some(self.file.input.object.as_ref()?.revision.to_string());
        self.store().map_or_else(of_object, |array| array.chunks.remote_version())
    }

    pub(crate) fn is_remote(&self) -> bool {
        is_url(self.absolute_path())
    }

    pub(crate) fn is_deflated(&self) -> bool {
        self.entry.member.is_some_and(|member| member.deflated)
    }

    /// The array that a source is, if it is one.
    pub(crate) fn of(backing: &dyn Backing) -> Option<&Self> {
        backing.as_any()?.downcast_ref()
    }

    /// Tells it from all other arrays that are open.
    pub(crate) fn key(&self) -> (usize, usize) {
        (Arc::as_ptr(&self.file).addr(), Arc::as_ptr(&self.entry).addr())
    }

    /// Whether a chain gives the bytes of the elements in the file, all of them and in order.
    pub(crate) fn is_copied_by(&self, chain: &Chain) -> bool {
        let packed = Chain::new(chain.dtype(), chain.shape(), Order::C);
        packed.is_ok_and(|packed| packed.strides() == chain.strides())
            && trace::byte_len(chain) == self.byte_len()
            && self.store().is_none()
    }

    /// Whether reading its bytes from the file is all there is to do: there is no chunk and no CRC.
    pub(crate) fn is_bare(&self) -> bool {
        self.store().is_none() && self.entry.member.is_none()
    }

    pub(crate) fn store(&self) -> Option<&ChunkedArray> {
        self.entry.store.as_deref()
    }

    pub(crate) fn chain(&self) -> Result<Chain> {
        let dtype = self.descr().addressable().map_err(|kind| self.fault(kind))?;
        self.store()
            .map(|array| array.chunks.chunking())
            .transpose()
            .map_err(|kind| self.fault(kind))?;
        Chain::new(dtype, self.shape(), self.order()).map_err(|error| self.fault(error))
    }

    /// The array, with the caller's word for what its elements are.
    pub(crate) fn named(&self, wanted: &Descr) -> Result<Self> {
        let descr = self.descr().named(wanted).map_err(|kind| self.fault(kind))?;
        Ok(Self { file: self.file.clone(), entry: Entry { descr, ..(*self.entry).clone() }.into() })
    }

    /// The array, as one that was asked for by a caller who may have said what its elements are.
    pub(crate) fn described_as(self, dtype: Option<&Descr>) -> Result<Self> {
        match dtype {
            Some(dtype) if dtype != self.descr() => self.named(dtype),
            _ => Ok(self),
        }
    }

    pub(crate) fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        kind.into().at(self.path()).in_array(self.name())
    }
}
