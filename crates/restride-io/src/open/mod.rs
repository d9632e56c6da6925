//! Opening a file: its headers first, and an array's data only when asked.

#![forbid(unsafe_code)]

mod file;
mod names;
mod options;
mod stored;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::file::{Listing, Opened, sniff, while_unchanged};
pub use self::options::OpenOptions;
pub(crate) use self::stored::Entry;
pub use self::stored::StoredArray;
use crate::{Descr, Format, Result};

/// An open file of arrays, of which only the headers have been read.
#[derive(Clone, Debug)]
pub struct ArrayFile {
    pub(crate) file: Arc<Opened>,
    arrays: Arc<[StoredArray]>,
    /// What the caller says that the elements are.
    dtype: Option<Descr>,
}

impl ArrayFile {
    /// Opens a .npy, .npz or .safetensors file, whatever its extension, and checks that it holds
    /// all the data that its headers promise. A directory is a Zarr array or group, of version 2 or
    /// 3. [`OpenOptions`] opens raw data.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// The format that the file's content has.
    pub fn format(&self) -> Format {
        self.file.format
    }

    /// Whether the file is one of named arrays, however many it has. Those in a Zarr group are named
    /// by their paths, as in `levels/0`.
    pub fn has_names(&self) -> bool {
        if self.format() == Format::Zarr {
            self.file.groups.is_some()
        } else {
            self.format().has_names()
        }
    }

    /// The attributes of a Zarr group, as [`StoredArray::attributes`] has an array's.
    pub fn attributes(&self) -> Option<&str> {
        Some(&self.file.groups.as_ref()?.attributes[0].1.text)
    }

    /// The arrays, in the file's order.
    pub fn arrays(&self) -> &[StoredArray] {
        &self.arrays
    }

    /// The `__metadata__` of a .safetensors file, or those attributes of a Zarr group that are
    /// text. Other formats have none.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.file.metadata
    }

    /// The names of the members of a .npz file that are not arrays. Only another .npz file keeps
    /// them.
    pub fn other_members(&self) -> impl Iterator<Item = &str> {
        self.file.others().iter().map(|other| &*other.name)
    }

    /// The array of this name or, without a name, the file's only array.
    pub fn array(&self, name: Option<&str>) -> Result<StoredArray> {
        // Zarr writes a path from the root with a slash in front.
        let name = name
            .map(|name| if self.format() == Format::Zarr { name.trim_matches('/') } else { name });
        let array = names::find(&self.arrays, name).map_err(|kind| kind.at(&self.file.path))?;
        match &self.dtype {
            Some(dtype) if dtype != array.descr() => array.named(dtype),
            _ => Ok(array.clone()),
        }
    }

    /// The arrays whose names match any of the patterns, in the file's order. It is an error if a
    /// pattern matches none.
    ///
    /// In a pattern, `*` stands for any text, `?` for one character, and `[0-3]` or `[!x]` for one
    /// of a set. A name always matches itself.
    pub fn matching(&self, patterns: &[impl AsRef<str>]) -> Result<Vec<&StoredArray>> {
        names::matching(&self.arrays, patterns).map_err(|kind| kind.at(&self.file.path))
    }
}
