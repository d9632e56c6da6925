//! One array in an open file.

use std::path::Path;
use std::sync::Arc;

use restride::{Chain, Order};

use super::Opened;
use crate::npz::Member;
use crate::{Descr, Error, ErrorKind, FileView, Result};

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
        self.entry.member.is_some_and(|member| member.deflated)
    }

    /// A view of the whole array. It reads nothing yet. It is an error if the elements have no
    /// [`Descr::dtype`].
    pub fn view(&self) -> Result<FileView> {
        Ok(FileView { stored: self.clone(), chain: self.chain()? })
    }

    pub(crate) fn chain(&self) -> Result<Chain> {
        let dtype = self.descr().addressable().map_err(|kind| self.fault(kind))?;
        Chain::new(dtype, self.shape(), self.order()).map_err(|error| self.fault(error))
    }

    /// The array, with the caller's word for what its elements are.
    pub(super) fn named(&self, wanted: &Descr) -> Result<Self> {
        let descr = self.descr().named(wanted).map_err(|kind| self.fault(kind))?;
        Ok(Self { file: self.file.clone(), entry: Entry { descr, ..(*self.entry).clone() }.into() })
    }

    pub(crate) fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        kind.into().at(self.path()).in_array(self.name())
    }
}
