//! What a caller can say of a file that the file does not say itself.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use restride::Integer;

use super::file::{self, Stamp};
use super::{ArrayFile, Listing, Opened, StoredArray};
use crate::{Descr, ErrorKind, Format, Result, raw, zarr};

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
    dtype: Option<Descr>,
    shape: Option<Vec<i128>>,
    offset: Option<u64>,
    writable: bool,
    memory: Option<usize>,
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

    /// Opens a file and reads its headers. A file with a signature is what that says, whatever its
    /// extension. Any other is raw data. A directory is a Zarr store, whatever its name.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<ArrayFile> {
        let path = path.as_ref();
        let (opened, entries) = self.read(path).map_err(|kind| kind.at(path))?;
        let file = Arc::new(opened);
        let stored = |entry| StoredArray { file: file.clone(), entry: Arc::new(entry) };
        let mut arrays: Vec<_> = entries.into_iter().map(stored).collect();
        let dtype = self.dtype.clone().filter(|_| file.format != Format::Raw);
        match (&dtype, &mut arrays[..]) {
            (Some(dtype), [only]) => *only = only.named(dtype)?,
            (Some(dtype), many) => name_plain_bytes(many, dtype).map_err(|kind| kind.at(path))?,
            (None, _) => {}
        }
        Ok(ArrayFile { file, arrays: arrays.into(), dtype })
    }

    fn read(&self, path: &Path) -> Result<(Opened, Vec<super::Entry>), ErrorKind> {
        let metadata = fs::metadata(path)?;
        if metadata.is_dir() {
            return self.read_store(path);
        }
        // Opening a pipe would wait for a writer.
        ErrorKind::unless_regular(&metadata)?;
        let file = File::options().read(true).write(self.writable).open(path)?;
        let stamp = Stamp::of(&file)?;
        let (format, listing) = match self.headers(path, &file, stamp.len)? {
            Some(found) => found,
            None => {
                let dtype = self.dtype.as_ref().ok_or(ErrorKind::UnknownFormat)?;
                let shape = self.shape.as_deref().unwrap_or(&[-1]);
                (Format::Raw, Listing::of_one(raw::entry(dtype, shape, self.offset, stamp.len)?))
            }
        };
        Ok(Opened::new(path, (file, self.writable), format, stamp, listing))
    }

    fn read_store(&self, path: &Path) -> Result<(Opened, Vec<super::Entry>), ErrorKind> {
        if !zarr::is_store(path) {
            let reason = "it is a directory, not a regular file, and has no zarr.json, .zarray or \
                          .zgroup to make it a Zarr store";
            return Err(io::Error::new(io::ErrorKind::IsADirectory, reason).into());
        }
        if self.shape.is_some() || self.offset.is_some() {
            let reason =
                "a Zarr store has its own shape; only raw data is given a shape or an offset";
            return Err(ErrorKind::Unsupported(reason.to_owned()));
        }
        let (file, listing) = zarr::list(path, self.memory.unwrap_or(usize::MAX))?;
        let stamp = Stamp::of(&file)?;
        Ok(Opened::new(path, (file, false), Format::Zarr, stamp, listing))
    }

    /// The format and its headers, unless the file is to be read as raw data.
    fn headers(
        &self,
        path: &Path,
        file: &File,
        len: u64,
    ) -> Result<Option<(Format, Listing)>, ErrorKind> {
        if self.offset.is_some() {
            return Ok(None);
        }
        let Some(format) = file::sniff(file)? else {
            let named = Format::from_extension(path).ok().filter(|&named| named != Format::Raw);
            return match named {
                Some(named) if self.shape.is_none() => Err(file::impostor(file, named)?),
                _ => Ok(None),
            };
        };
        match (Listing::read(file, format, len, self.memory.unwrap_or(usize::MAX)), &self.shape) {
            (listing, None) => Ok(Some((format, listing?))),
            (Ok(_), Some(_)) => Err(ErrorKind::Unsupported(format!(
                "a .{} file has its own shape; only raw data is given one",
                format.name()
            ))),
            // Raw data can start like anything, but not with NumPy's six bytes, nor as its own
            // extension says. Reading such a damaged file as raw data would turn its header into elements.
            (Err(ErrorKind::Malformed(_) | ErrorKind::Unsupported(_)), Some(_))
                if format != Format::Npy && Format::from_extension(path).ok() != Some(format) =>
            {
                Ok(None)
            }
            (Err(kind), Some(_)) => Err(kind),
        }
    }
}

fn wide(len: impl Integer) -> i128 {
    len.widen()
}

fn name_plain_bytes(arrays: &mut [StoredArray], dtype: &Descr) -> Result<(), ErrorKind> {
    let mut suits_one = false;
    for array in arrays {
        let Ok(named) = array.named(dtype) else { continue };
        suits_one = true;
        if array.descr().is_plain_bytes() {
            *array = named;
        }
    }
    let reason = || format!("no array holds {dtype}, or opaque elements of its size");
    if suits_one { Ok(()) } else { Err(ErrorKind::Unsupported(reason())) }
}
