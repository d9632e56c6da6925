//! Saving views as a file.

#![forbid(unsafe_code)]

mod contents;
mod output;
mod part;

use std::path::Path;

use restride::Order;

pub use self::contents::{Contents, Item};
use self::output::OutputFile;
pub(crate) use self::part::Part;
use crate::job::{Resources, resource_options};
use crate::pending::IfExists;
use crate::zarr::Wishes;
use crate::{Codec, Descr, Format, Result};

/// How to save arrays. By default: in the format of the path's extension, in C order, and never
/// over an existing file.
///
/// ```
/// use restride::{Order, View};
/// use restride_io::{ErrorKind, SaveOptions};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("columns.npy");
/// let matrix = View::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3])?;
/// let options = SaveOptions::new().order(Order::F).memory(64 << 20);
/// options.save(&matrix, &path)?;
///
/// let refusal = options.save(&matrix, &path).unwrap_err();
/// assert!(matches!(refusal.kind(), ErrorKind::Exists));
/// options.force(true).save(&matrix, &path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SaveOptions {
    format: Option<Format>,
    order: Order,
    name: Option<String>,
    descr: Option<Descr>,
    compress: Option<bool>,
    wishes: Wishes,
    if_exists: IfExists,
    resources: Resources,
}

impl SaveOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes this format, whatever the path's extension.
    pub fn format(mut self, format: Format) -> Self {
        self.format = Some(format);
        self
    }

    /// The order of a view's elements in the file. A .safetensors file has only C order.
    pub fn order(mut self, order: Order) -> Self {
        self.order = order;
        self
    }

    /// The name for a lone array, in a format that has names. By default it is the stem of the
    /// output's path, but a Zarr store is then that array itself. With a name, the store is a group,
    /// and if that exists the array is added to it.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// What the views' opaque elements are. Without it, those from a file keep their description,
    /// and those in memory are plain bytes.
    pub fn descr(mut self, descr: Descr) -> Self {
        self.descr = Some(descr);
        self
    }

    /// Whether to deflate the arrays of a .npz file. By default, just those are that were deflated
    /// in the file that they come from. For a Zarr store, it says whether the default
    /// [`codec`](Self::codec) compresses, so it is an error to give both.
    pub fn compress(mut self, compress: bool) -> Self {
        self.compress = Some(compress);
        self
    }

    /// The sides of a Zarr array's chunks. `usize::MAX` stands for the whole axis. By default they
    /// are the source's, moved with its axes, or else such that a chunk has up to 4 MiB.
    ///
    /// Among many arrays, this and [`shards`](Self::shards) leave out those that are saved as they are.
    pub fn chunks(mut self, sides: impl AsRef<[usize]>) -> Self {
        self.wishes.chunks = Some(sides.as_ref().to_vec());
        self
    }

    /// The sides of a Zarr array's shards: files that each hold a whole number of chunks.
    /// `usize::MAX` stands for the whole axis. By default there are shards only if the source has
    /// them and its chunks are kept.
    pub fn shards(mut self, sides: impl AsRef<[usize]>) -> Self {
        self.wishes.shards = Some(sides.as_ref().to_vec());
        self
    }

    /// The compression of a Zarr array. By default it is that of the store that the array comes
    /// from, or else zstd.
    pub fn codec(mut self, codec: Codec) -> Self {
        self.wishes.codec = Some(codec);
        self
    }

    /// Whether to replace an existing file, which may be the one that is being read. The new file
    /// takes the old one's permissions and, as far as is allowed, its owner and group. A symbolic
    /// link is followed. A Zarr store replaces only a Zarr array: no group, and no other directory.
    pub fn force(mut self, force: bool) -> Self {
        self.if_exists = if force { IfExists::Replace } else { IfExists::Fail };
        self
    }

    resource_options!("By default it is the output's folder.");

    /// Saves a view or an array in memory, a [`FileView`](crate::FileView), a whole
    /// [`ArrayFile`](crate::ArrayFile), or any [`Contents`].
    ///
    /// The file is written beside `path`, synced and then renamed, so `path` never names part of a
    /// file, and an error leaves nothing behind.
    pub fn save<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        self.with_output(&contents.into(), path.as_ref(), |output| output.save())
    }

    /// The boxes, passes and bytes that saving would take. It makes the same checks on the arrays,
    /// and touches no file. The text is for people, and may change.
    pub fn explain<'a>(
        &self,
        contents: impl Into<Contents<'a>>,
        path: impl AsRef<Path>,
    ) -> Result<String> {
        self.with_output(&contents.into(), path.as_ref(), |output| output.explain())
    }

    fn with_output<T>(
        &self,
        contents: &Contents<'_>,
        path: &Path,
        act: fn(&OutputFile<'_>) -> Result<T>,
    ) -> Result<T> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        act(&OutputFile::new(contents, path, self.name.as_deref().unwrap_or(&stem), self)?)
    }
}
