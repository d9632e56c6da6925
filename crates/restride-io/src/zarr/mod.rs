//! Zarr stores: versions 2 and 3 are read, and version 3 is written unless only version 2 will do.
//!
//! What a store says of an array is plain data here, with or without the feature `zarr`. Only
//! `store` reads and writes one.

mod axes;
mod codec;
pub(crate) mod dataset;
mod positions;
#[cfg_attr(not(feature = "zarr"), path = "absent.rs")]
mod store;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

pub use self::codec::Codec;
pub(crate) use self::store::{
    Chunks, NewArray, StorePlan, find, list, list_root, markers, side_files,
};
use crate::{ArrayFile, Descr};

/// A store's root has one of these files. The first that is there counts.
const METADATA_FILES: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];

pub(crate) fn is_store(folder: &Path) -> bool {
    metadata_file(folder).is_some()
}

/// The file that makes a folder an array or a group.
pub(crate) fn metadata_file(folder: &Path) -> Option<PathBuf> {
    METADATA_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// A version of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Version {
    Two,
    Three,
}

impl Version {
    /// That of the node in a folder.
    pub fn of(folder: &Path) -> Self {
        if folder.join(METADATA_FILES[0]).exists() { Self::Three } else { Self::Two }
    }
}

/// A name or none for each axis.
pub(crate) type Names = Vec<Option<String>>;

/// The user's attributes of an array or a group.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    pub values: Map<String, Value>,
    /// As strict JSON.
    pub text: String,
}

impl Attributes {
    /// Those that are text. xarray's marker for missing data only looks so, as do JSON's NaN and
    /// infinities, which differ from their strict form.
    pub fn text_values(&self) -> impl Iterator<Item = (String, String)> {
        let strict: Map<String, Value> = serde_json::from_str(&self.text).unwrap_or_default();
        let own = strict
            .into_iter()
            .filter(|(key, value)| key != "_FillValue" && self.values[key] == *value);
        own.filter_map(|(key, value)| Some((key, value.as_str()?.to_owned())))
    }
}

/// An array in a store.
#[derive(Debug)]
pub(crate) struct Array {
    /// There are none if the chunks are not a regular grid.
    pub sides: Option<Vec<usize>>,
    pub shards: Option<Vec<usize>>,
    pub codecs: Vec<String>,
    pub names: Option<Names>,
    pub attributes: Attributes,
    pub chunks: Chunks,
}

/// The groups of a store whose root is one.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// The root's, absolute and without links.
    pub folder: PathBuf,
    /// By path. The root's is empty, and comes first.
    pub attributes: Vec<(String, Attributes)>,
    /// Whether the root repeats the metadata of all that it holds.
    pub consolidated: bool,
}

/// What the caller asks of an array that is written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Wishes {
    pub chunks: Option<Vec<usize>>,
    pub shards: Option<Vec<usize>>,
    pub codec: Option<Codec>,
}

/// An array that is about to be written.
pub(crate) struct Outline<'a> {
    pub descr: &'a Descr,
    pub shape: &'a [usize],
    pub order: restride::Order,
    /// What it is made from, if that is in a file.
    pub stored: Option<&'a crate::StoredArray>,
    /// There is none for an array that is saved as it is.
    pub view: Option<&'a crate::FileView>,
    /// How the view is read, if there is one.
    pub guarded: Option<&'a crate::missing::Guarded<'a>>,
    /// Whether it has the stored array's elements, each at its position.
    pub is_unchanged: bool,
    pub names: Option<Names>,
    pub version: Version,
    pub wishes: Wishes,
    pub compress: Option<bool>,
}

/// What a new store's root is.
#[derive(Clone, Copy)]
pub(crate) enum Root<'a> {
    Array,
    /// A group with one array, at this path. If the group exists, the array joins it.
    Holding(&'a str),
    /// A group, with the groups and attributes of this store.
    Group(Option<&'a ArrayFile>),
}

impl<'a> Root<'a> {
    pub fn whole(self) -> Option<&'a ArrayFile> {
        if let Self::Group(whole) = self { whole } else { None }
    }
}
