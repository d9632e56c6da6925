//! An open file of arrays.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use restride::internal::get_or_make;

use super::entry::Entry;
use super::listing::Opened;
use super::names;
use super::names::Entries;
use super::stored::StoredArray;
use crate::error::Result;
use crate::format::Format;
use crate::formats::descr::Descr;

/// An open file of arrays, of which only the headers have been read. A sharded checkpoint counts as one.
///
/// A file that is opened again by the same path, and has not changed, shares its descriptor and its
/// headers with the earlier openings. The descriptor is closed when the last of their arrays goes.
#[derive(Clone, Debug)]
pub struct ArrayFile {
    pub(crate) file: Arc<Opened>,
    pub(crate) entries: Arc<Entries>,
    /// The file of each array, if this is the index of a sharded checkpoint.
    pub(crate) shards: Arc<HashMap<String, Arc<Opened>>>,
    /// They are made on demand, so that taking one array does not take time for each of the others.
    pub(crate) arrays: Arc<OnceLock<Vec<StoredArray>>>,
    /// What the caller says that the elements are.
    pub(crate) dtype: Option<Descr>,
}

impl ArrayFile {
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
        let array = |entry: &Arc<Entry>| {
            let array = self.stored(entry.clone());
            let is_meant = self.entries.all().len() == 1 || array.descr().is_plain_bytes();
            let named = self.dtype.as_ref().filter(|_| is_meant).map(|dtype| array.named(dtype));
            named.and_then(Result::ok).unwrap_or(array)
        };
        get_or_make(&self.arrays, || Vec::from_iter(self.entries.all().iter().map(array)))
            .as_slice()
    }

    pub(crate) fn stored(&self, entry: Arc<Entry>) -> StoredArray {
        let shard = entry.name.as_ref().and_then(|name| self.shards.get(name));
        StoredArray { file: shard.unwrap_or(&self.file).clone(), entry }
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

    /// The arrays whose names match any of the patterns, in the file's order. It is an error if a
    /// pattern matches none.
    ///
    /// In a pattern, `*` stands for any text, `?` for one character, and `[0-3]` or `[!x]` for one
    /// of a set. A name always matches itself.
    pub fn matching(&self, patterns: &[impl AsRef<str>]) -> Result<Vec<&StoredArray>> {
        let chosen = names::matching(self.entries.all(), patterns)
            .map_err(|kind| kind.at(&self.file.input.path))?;
        Ok(self
            .arrays()
            .iter()
            .zip(chosen)
            .filter_map(|(array, chosen)| chosen.then_some(array))
            .collect())
    }
}
