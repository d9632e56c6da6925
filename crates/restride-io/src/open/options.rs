//! What a caller can say of a file that the file does not say itself.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use restride::Integer;

use super::shared::Request;
use super::{checkpoint, shared};
use crate::budget;
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::formats::catalog::entry::Entry;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::listing::{Headers, Opened};
use crate::formats::catalog::names::Entries;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::catalog::{chunked, names};
use crate::formats::descr::Descr;
use crate::formats::foreign::{Foreign, Match, SIGNATURE_BYTES};
use crate::formats::safetensors::index;
use crate::formats::{foreign, raw, table};
use crate::store::cursor::read_up_to;
use crate::store::input::InputFile;
use crate::store::remote::{StorageOptions, Url};
use crate::store::stamp::{Stamp, digest};
use crate::store::storage::Storage;

/// How to open a file: as raw data, with a type for its opaque elements, or for writing.
///
/// ```
/// use restride::DType;
/// use restride_io::OpenOptions;
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("recording.dat");
/// std::fs::write(&path, [0, 1, 2, 3, 4, 5])?;
/// let file = OpenOptions::new().dtype(DType::U8).shape([-1, 2]).open(&path)?;
/// assert_eq!(file.array(None)?.shape(), [3, 2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    pub(super) dtype: Option<Descr>,
    pub(super) shape: Option<Vec<i128>>,
    pub(super) offset: Option<u64>,
    pub(super) writable: bool,
    memory: Option<usize>,
    storage: StorageOptions,
}

impl OpenOptions {
    /// The defaults, which are those of [`ArrayFile::open`].
    pub fn new() -> Self {
        Self::default()
    }

    /// The elements of raw data, or what the opaque elements of another format are, such as the
    /// bfloat16 that NumPy stores as `<V2`.
    ///
    /// Among several arrays, it is for those that hold plain bytes of its size. An array that is
    /// taken by [`ArrayFile::array`] must be of this type, or opaque and of its size.
    pub fn dtype(mut self, dtype: impl Into<Descr>) -> Self {
        self.dtype = Some(dtype.into());
        self
    }

    /// The shape of raw data, in C order. One length may be -1, and the default is `[-1]`. Without
    /// an [`offset`](Self::offset), it must account for the whole file.
    pub fn shape(mut self, shape: impl IntoIterator<Item: Integer>) -> Self {
        self.shape = Some(shape.into_iter().map(wide).collect());
        self
    }

    /// The byte at which raw data starts. With this, any file is read as raw data, and it may go on
    /// after the array.
    pub fn offset(mut self, bytes: u64) -> Self {
        self.offset = Some(bytes);
        self
    }

    /// Whether to open the file for writing too, as [`StoredArray::map_mut`] needs.
    pub fn writable(mut self, writable: bool) -> Self {
        self.writable = writable;
        self
    }

    /// Refuses a file whose list of arrays would not fit this memory budget, before that memory is
    /// taken. By default, only the limits on headers apply.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// How to reach a path that is a URL.
    pub fn storage(mut self, options: StorageOptions) -> Self {
        self.storage = options;
        self
    }

    /// Opens a file and reads its headers. A file with a signature is what that says, whatever its
    /// extension. Any other is raw data. A directory is a Zarr store or a checkpoint, whatever its name.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<ArrayFile> {
        let path = path.as_ref();
        let opened = self.read(path).map_err(|kind| kind.at(path))?;
        let Some(dtype) = &opened.dtype else { return Ok(opened) };
        let named = |entry: &Arc<Entry>| opened.stored(entry.clone()).named(dtype);
        match opened.entries.all() {
            [only] => _ = named(only)?,
            many if many.iter().any(|entry| named(entry).is_ok()) => {}
            _ => {
                let reason = format!("no array holds {dtype}, or opaque elements of its size");
                return Err(ErrorKind::Unsupported(reason).at(path));
            }
        }
        Ok(opened)
    }

    /// Opens one array, as [`open`](Self::open) and [`ArrayFile::array`] do. Of a Zarr group, it
    /// reads only the metadata of the root and of that array.
    pub fn open_array(&self, path: impl AsRef<Path>, name: Option<&str>) -> Result<StoredArray> {
        let path = path.as_ref();
        if let Some(url) = Url::of(path, &self.storage).map_err(|kind| kind.at(path))? {
            let only = name.map(|name| names::as_stored(name, Format::Zarr));
            return self.read_url(&url, only).map_err(|kind| kind.at(path))?.array(name);
        }
        if path.is_dir()
            && chunked::metadata_file(path).is_some()
            && let Some(array) = self.find_in_store(path, name).map_err(|kind| kind.at(path))?
        {
            return array.described_as(self.dtype.as_ref());
        }
        self.read(path).map_err(|kind| kind.at(path))?.array(name)
    }

    pub(super) fn budget(&self) -> usize {
        self.memory.unwrap_or(usize::MAX)
    }

    fn read(&self, path: &Path) -> Result<ArrayFile, ErrorKind> {
        if let Some(url) = Url::of(path, &self.storage)? {
            return self.read_url(&url, None);
        }
        let is_dir = fs::metadata(path)?.is_dir();
        let may_be_checkpoint = self.shape.is_none() && self.offset.is_none();
        let start = match is_dir && may_be_checkpoint && chunked::metadata_file(path).is_none() {
            true => index::start_in(path)?,
            false => None,
        };
        let own = start.as_deref().unwrap_or(path);
        let file = if is_dir && start.is_none() {
            self.list_store(path)?
        } else if may_be_checkpoint && index::is_index(own) {
            ErrorKind::unless_regular(&fs::metadata(own)?)?;
            let shards = checkpoint::open([own, path], self.budget(), |it| self.open_file(it))?;
            return Ok(ArrayFile { dtype: self.dtype.clone(), ..shards });
        } else {
            self.open_file(own)?
        };
        self.file_of(file)
    }

    pub(super) fn file_of(&self, file: Arc<Opened>) -> Result<ArrayFile, ErrorKind> {
        let (entries, dtype) = if file.format == Format::Raw {
            let dtype = self.dtype.as_ref().ok_or(ErrorKind::UnknownFormat)?;
            let shape = self.shape.as_deref().unwrap_or(&[-1]);
            (
                Entries::new(vec![raw::entry(dtype, shape, self.offset, file.input.opened.len)?])?
                    .into(),
                None,
            )
        } else {
            (file.entries.clone(), self.dtype.clone())
        };
        Ok(ArrayFile { file, entries, shards: Arc::default(), arrays: Arc::default(), dtype })
    }

    /// The absolute path of a store's root, and its metadata file.
    fn store_root(&self, path: &Path) -> Result<(PathBuf, File), ErrorKind> {
        let Some(metadata) = chunked::metadata_file(path) else {
            let reason = "it is a directory, not a regular file, and has no zarr.json, .zarray or \
                          .zgroup to make it a Zarr store, nor a .safetensors file";
            return Err(io::Error::new(io::ErrorKind::IsADirectory, reason).into());
        };
        if self.shape.is_some() || self.offset.is_some() {
            let reason =
                "a Zarr store has its own shape; only raw data is given a shape or an offset";
            return Err(ErrorKind::Unsupported(reason.to_owned()));
        }
        Ok((fs::canonicalize(path)?, File::open(metadata)?))
    }

    /// No one file shows that a store is unchanged, so its list of arrays is always made anew.
    fn list_store(&self, path: &Path) -> Result<Arc<Opened>, ErrorKind> {
        let (folder, file) = self.store_root(path)?;
        let stamp = Stamp::of(&file)?;
        let headers = Headers::new(
            Format::Zarr,
            table::driver(Format::Zarr).list_folder(&folder, self.budget())?,
        )?;
        let input = InputFile::new([path, &std::path::absolute(path)?], (file, false), stamp, None);
        Ok(Opened::new(input, headers.into()).into())
    }

    /// The root is shared, since consolidated metadata makes it as long as the list of all arrays.
    fn find_in_store(
        &self,
        path: &Path,
        name: Option<&str>,
    ) -> Result<Option<StoredArray>, ErrorKind> {
        let (folder, file) = self.store_root(path)?;
        let (stamp, format) = (Stamp::of(&file)?, Format::Zarr);
        let attributes = fs::metadata(folder.join(".zattrs")).ok().map(Stamp::from);
        let surroundings = digest((&folder, attributes));
        let request =
            Request { path, file: file.into(), writable: false, format, stamp, surroundings };
        let file = shared::open(request, |_| table::driver(format).list_root(&folder))?;
        if file.groups.is_some() != name.is_some() {
            return Ok(None);
        }
        let entry =
            table::driver(format).find(&folder, name.map(|name| names::as_stored(name, format)));
        Ok(entry.map(|entry| StoredArray { file, entry: entry.into() }))
    }

    fn open_file(&self, path: &Path) -> Result<Arc<Opened>, ErrorKind> {
        // Opening a pipe would wait for a writer.
        ErrorKind::unless_regular(&fs::metadata(path)?)?;
        let (writable, memory) = (self.writable, self.budget());
        let file = File::options().read(true).write(writable).open(path)?;
        let stamp = Stamp::of(&file)?;
        let file = Arc::new(file);
        self.open_storage(&*file, path, &|format| {
            let file = file.clone();
            let request = Request { path, file, writable, format, stamp, surroundings: 0 };
            shared::open(request, |file| table::driver(format).list(file, stamp.len, memory))
        })
    }

    /// Finds the format of a file, which `open` then opens it as.
    pub(super) fn open_storage(
        &self,
        file: &dyn Storage,
        path: &Path,
        open: &dyn Fn(Format) -> Result<Arc<Opened>, ErrorKind>,
    ) -> Result<Arc<Opened>, ErrorKind> {
        let open_as = |format| {
            let (opened, memory) = (open(format)?, self.budget());
            budget::left(memory, opened.footprint)?;
            if opened.array_count == 0 && !opened.others().is_empty() {
                return Err(foreign::zip_refusal(opened.others(), path));
            }
            Ok(opened)
        };
        let Some(format) = self.format_of(file, path)? else {
            return open_as(Format::Raw);
        };
        if self.shape.is_none() {
            return open_as(format);
        }
        match open_as(format) {
            Ok(_) => Err(ErrorKind::Unsupported(format!(
                "a .{} file has its own shape; only raw data is given one",
                format.name()
            ))),
            // Raw data can start like anything, but not with NumPy's six bytes, nor as its own
            // extension says. Reading such a damaged file as raw data would turn its header into elements.
            Err(ErrorKind::Malformed(_) | ErrorKind::Unsupported(_))
                if format != Format::Npy && Format::from_extension(path).ok() != Some(format) =>
            {
                open_as(Format::Raw)
            }
            Err(kind) => Err(kind),
        }
    }

    /// The format that a file starts like, or none if it is to be read as raw data.
    fn format_of(&self, file: &dyn Storage, path: &Path) -> Result<Option<Format>, ErrorKind> {
        if self.offset.is_some() {
            return Ok(None);
        }
        let format = table::recognise(file, path)?;
        if format.is_some() || self.shape.is_some() {
            return Ok(format);
        }
        let start = read_up_to(file, 0, SIGNATURE_BYTES)?;
        let named = Format::from_extension(path).ok();
        // A type alone may be meant for opaque elements, so it does not say that the file is raw.
        let may_be_raw = self.dtype.is_some() && named.is_none_or(|named| named == Format::Raw);
        match (Foreign::of(&start, path), named) {
            (Some(Match { format, is_conclusive }), _) if is_conclusive || !may_be_raw => {
                Err(format.refusal(path))
            }
            (_, None | Some(Format::Raw)) => Ok(None),
            (_, Some(named)) => Err(foreign::impostor(&start, named)),
        }
    }
}

impl ArrayFile {
    /// Opens a .npy, .npz or .safetensors file, whatever its extension, and checks that it holds
    /// all the data that its headers promise. A directory is a Zarr array or group, of version 2 or
    /// 3, or else a checkpoint: its one .safetensors file, or the shards of its index. The index can be
    /// given too. [`OpenOptions`] opens raw data.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }

    /// The array of this name or, without a name, the file's only array.
    pub fn array(&self, name: Option<&str>) -> Result<StoredArray> {
        let name = name.map(|name| names::as_stored(name, self.format()));
        let entry = self.entries.find(name).cloned().or_else(|kind| {
            // The arrays in a group whose own metadata cannot be read are not listed.
            let below = self.file.groups.as_ref().zip(name);
            let found = below.and_then(|(groups, name)| {
                table::driver(self.format()).find(&groups.folder, Some(name))
            });
            found.map(Arc::new).ok_or_else(|| kind.at(&self.file.input.path))
        })?;
        self.stored(entry).described_as(self.dtype.as_ref())
    }
}

fn wide(len: impl Integer) -> i128 {
    len.widen()
}
