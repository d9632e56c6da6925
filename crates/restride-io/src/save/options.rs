//! What the caller asks of a save.

use std::fmt;
use std::sync::Arc;

use restride::Order;

use crate::format::Format;
use crate::formats::codec::{ChunkOptions, Codec, Sides};
use crate::formats::descr::Descr;
use crate::job::{Resources, resource_options};
use crate::store::pending::IfExists;
use crate::store::remote::StorageOptions;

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
    pub(super) format: Option<Format>,
    pub(super) order: Order,
    pub(super) name: Option<String>,
    pub(super) descr: Option<Descr>,
    pub(super) compress: Option<bool>,
    pub(super) chunking: ChunkOptions,
    pub(super) max_shard_size: Option<u64>,
    pub(super) if_exists: IfExists,
    pub(super) resources: Resources,
    pub(super) storage: StorageOptions,
    pub(super) warn: Option<Warn>,
}

#[derive(Clone)]
pub(super) struct Warn(pub Arc<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for Warn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Warn")
    }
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
    /// and if that exists the array is added to it. With [`force`](Self::force), it is added to an
    /// existing .npz or .safetensors file too. Only an array of that name is replaced.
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
    /// Among many arrays, this and [`shards`](Self::shards) leave out those that are saved as they are,
    /// and those of another rank.
    pub fn chunks(mut self, sides: impl AsRef<[usize]>) -> Self {
        self.chunking.chunks = Some(Sides::InOrder(sides.as_ref().to_vec()));
        self
    }

    /// Like [`chunks`](Self::chunks), for the axes that have these names, in every array. An array's
    /// other sides are as by default, and shorter if a chunk would otherwise grow beyond 4 MiB.
    pub fn chunks_by_name(
        mut self,
        sides: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Self {
        self.chunking.chunks = Some(Sides::by_name(sides));
        self
    }

    /// The sides of a Zarr array's shards: files that each hold a whole number of chunks.
    /// `usize::MAX` stands for the whole axis. By default there are shards only if the source has
    /// them and its chunks are kept.
    pub fn shards(mut self, sides: impl AsRef<[usize]>) -> Self {
        self.chunking.shards = Some(Sides::InOrder(sides.as_ref().to_vec()));
        self
    }

    /// Like [`shards`](Self::shards), for the axes that have these names. Along the others, a shard has
    /// one chunk.
    pub fn shards_by_name(
        mut self,
        sides: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Self {
        self.chunking.shards = Some(Sides::by_name(sides));
        self
    }

    /// The version of Zarr to write, 2 or 3. By default it is that of the group which the output lies
    /// in, or else 3 unless an input needs 2.
    pub fn zarr_format(mut self, version: u8) -> Self {
        self.chunking.zarr_format = Some(version);
        self
    }

    /// How to reach the output, if its path is a URL.
    pub fn storage(mut self, options: StorageOptions) -> Self {
        self.storage = options;
        self
    }

    /// The compression of a Zarr array. By default it is that of the store that the array comes
    /// from, or else zstd.
    pub fn codec(mut self, codec: Codec) -> Self {
        self.chunking.codec = Some(codec);
        self
    }

    /// Writes a checkpoint as `transformers` reads it: the path is a folder, which gets .safetensors files
    /// of at most so many bytes of tensors each, and an index. A larger tensor has a shard of its own. If
    /// all fit in one, that is `model.safetensors` and there is no index.
    ///
    /// The folder's other files stay. With [`force`](Self::force), its checkpoint is replaced whole.
    pub fn max_shard_size(mut self, bytes: u64) -> Self {
        self.max_shard_size = Some(bytes);
        self
    }

    /// Whether to replace an existing file, which may be the one that is being read. The new file
    /// takes the old one's permissions and, as far as is allowed, its owner and group. A symbolic
    /// link is followed. A Zarr array replaces only a Zarr array, and a group only a store that holds
    /// nothing but Zarr nodes. An input is not replaced by an output that has no place for all of it.
    pub fn force(mut self, force: bool) -> Self {
        self.if_exists = if force { IfExists::Replace } else { IfExists::Fail };
        self
    }

    /// A function to call, once all is saved, with a sentence that names the attributes, metadata
    /// or other members of the inputs that the format has no place for. Without any, it is not called.
    pub fn on_left_out(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warn = Some(Warn(Arc::new(warn)));
        self
    }

    resource_options!(
        "By default it is the output's folder or, for a URL, the system's temporary one."
    );
}
