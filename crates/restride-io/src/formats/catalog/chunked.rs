//! What a store says of its arrays and groups. It is plain data, with or without the feature `zarr`.

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};

use restride::DType;
pub(crate) use restride::internal::Names;
use serde_json::{Map, Value};

use crate::error::{Error, ErrorKind, Result};
use crate::formats::number::Number;
use crate::store::chunks::{ChunkSource, Chunking};

/// A store's root has one of these files. The first that is there counts.
pub(crate) const METADATA_FILES: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];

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

/// The user's attributes of an array or a group.
#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes {
    pub values: Map<String, Value>,
    /// As strict JSON.
    pub text: String,
}

impl Attributes {
    /// Whether they say that the numbers stand for dates or for spans of time.
    pub fn are_of_times(&self) -> bool {
        let says = |key: &str, word| {
            self.values.get(key).and_then(Value::as_str).is_some_and(|text| text.contains(word))
        };
        says("units", " since ") || says("dtype", "timedelta")
    }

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
pub(crate) struct ChunkedArray {
    /// There are none if the chunks are not a regular grid.
    pub sides: Option<Vec<usize>>,
    pub shards: Option<Vec<usize>>,
    pub codecs: Vec<String>,
    pub names: Option<Names>,
    pub attributes: Attributes,
    pub chunks: Box<dyn Chunks>,
}

pub(crate) type ChunkWork<'a> = dyn FnOnce(&dyn ChunkSource) -> Result<()> + 'a;

/// How the chunks of an array are read.
pub(crate) trait Chunks: Any + fmt::Debug + Send + Sync {
    /// It is an error if they cannot be decoded.
    fn chunking(&self) -> Result<&Chunking, ErrorKind>;

    fn is_compressed(&self) -> bool;

    /// The numbers other than NaN that stand for missing elements of type `source`. There is no list
    /// if even NaN is an ordinary value to the array.
    fn markers(&self, array: &ChunkedArray, source: DType) -> Option<Vec<Number>>;

    /// The least and the greatest stored value that readers take for data, if there is a limit.
    fn valid_range(&self, array: &ChunkedArray, source: DType) -> Option<[f64; 2]>;

    /// Whether another array has the same chunks, byte for byte.
    fn has_same_files(&self, other: &ChunkedArray) -> bool;

    /// Text that changes when the metadata of an array on a server is written, if that is known.
    fn remote_version(&self) -> Option<String>;

    /// Does work on the chunks, and fails if they change meanwhile. `fault` names the array.
    fn read(&self, fault: &dyn Fn(ErrorKind) -> Error, work: Box<ChunkWork<'_>>) -> Result<()>;
}

/// The groups of a store whose root is one.
#[derive(Debug, Default)]
pub(crate) struct Groups {
    /// The root's, absolute and without links, or its URL.
    pub folder: PathBuf,
    /// By path. The root's is empty, and comes first.
    pub attributes: Vec<(String, Attributes)>,
    /// Whether the root repeats the metadata of all that it holds.
    pub consolidated: bool,
    pub is_version_2: bool,
}
