//! One array in an open file.

use std::path::Path;
use std::sync::Arc;

use restride::{Chain, Order};

use super::{Opened, while_unchanged};
use crate::job::{Job, Resources, Size};
use crate::npz::Member;
use crate::{Descr, Error, ErrorKind, FileView, Result, zarr};

/// What the headers say of an array. The file was long enough for it when it was opened.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: Option<String>,
    pub descr: Descr,
    pub shape: Vec<usize>,
    pub order: Order,
    /// Where the elements start in the file, unless they are deflated.
    pub offset: u64,
    pub byte_len: u64,
    pub member: Option<Member>,
    pub store: Option<Arc<zarr::Array>>,
}

impl Entry {
    /// An array among others whose header or metadata cannot be read.
    pub fn unreadable(name: &str, defect: &ErrorKind) -> Self {
        Self {
            name: Some(name.to_owned()),
            descr: Descr::unknown(defect),
            shape: Vec::new(),
            order: Order::C,
            offset: 0,
            byte_len: 0,
            member: None,
            store: None,
        }
    }
}

/// An array that lies in an open file. Clones share the file.
#[derive(Clone, Debug)]
pub struct StoredArray {
    pub(crate) file: Arc<Opened>,
    pub(crate) entry: Arc<Entry>,
}

impl StoredArray {
    /// The file, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.file.path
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
    #[cfg(unix)]
    #[doc(hidden)]
    pub fn identity(&self) -> Option<(u64, u64)> {
        use std::os::unix::fs::MetadataExt;

        let metadata = self.file.file.metadata().ok().filter(|_| self.store().is_none())?;
        Some((metadata.dev(), metadata.ino()))
    }

    /// Does work that takes several reads of the array, and fails if the file changes between them.
    #[doc(hidden)]
    pub fn while_unchanged<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        while_unchanged(&[&self.file], || Ok(work()))
    }

    pub(crate) fn is_deflated(&self) -> bool {
        self.entry.member.is_some_and(|member| member.deflated)
    }

    pub(crate) fn store(&self) -> Option<&zarr::Array> {
        self.entry.store.as_deref()
    }

    /// A view of the whole array. It reads nothing yet. It is an error if the elements have no
    /// [`Descr::dtype`], or a codec that is not supported.
    pub fn view(&self) -> Result<FileView> {
        let origins = self.dimension_names().map(|names| (0..names.len()).map(Some).collect());
        Ok(FileView { stored: self.clone(), chain: self.chain()?, names: None, origins })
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
    pub(super) fn named(&self, wanted: &Descr) -> Result<Self> {
        let descr = self.descr().named(wanted).map_err(|kind| self.fault(kind))?;
        Ok(Self { file: self.file.clone(), entry: Entry { descr, ..(*self.entry).clone() }.into() })
    }

    /// The array, as one that was asked for by a caller who may have said what its elements are.
    pub(super) fn described_as(self, dtype: Option<&Descr>) -> Result<Self> {
        match dtype {
            Some(dtype) if dtype != self.descr() => self.named(dtype),
            _ => Ok(self),
        }
    }

    /// Checks the CRC of a zip member, unless it is known to hold.
    pub(crate) fn check_crc(&self, resources: &Resources) -> Result<()> {
        let Some(member) = self.entry.member else { return Ok(()) };
        let mut job = Job::new(resources, self.path(), self.path(), Size::default());
        self.file.while_unchanged(self.byte_len(), || {
            self.file.check_member(member.index, &mut job).map_err(|kind| self.fault(kind))
        })
    }

    pub(crate) fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        kind.into().at(self.path()).in_array(self.name())
    }
}
