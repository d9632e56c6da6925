//! An array's chunks, as the scheduler reads them.

use std::any::Any;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use restride::DType;
use serde_json::Value;

use super::codecs::compressor::Compressor;
use super::codecs::invalid;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::catalog::chunked::{ChunkWork, ChunkedArray, Chunks, Version};
use crate::formats::number::Number;
use crate::store::chunks::{ChunkReader, ChunkSource, Chunking};
use crate::store::cursor::Cursor;
use crate::store::failure::Failure;

use super::conventions::markers;
use super::decode::Decoder;
use super::format::ChunkFormat;
use super::json::lengths;
use super::metadata::flattened;
use super::node::array_document;
use super::remote::read::{ChunkObjects, Served};
use super::shard::{ShardIndex, Sharding};
use super::versions::{Versions, inode};

/// The most bytes of shards' indexes that are kept. It is part of the margin above a budget.
pub(super) const KEPT_INDEXES: usize = 8 << 20;

/// Where an array's chunks are, and how to read them if that can be done.
#[derive(Debug)]
pub(crate) struct ZarrChunks {
    /// Absolute, so that it outlasts a change of directory, or a URL as it may be shown.
    pub(super) folder: PathBuf,
    pub(super) served: Option<Served>,
    pub(super) version: Version,
    /// The list of a record's fields, as version 2 has it.
    pub(super) fields: Option<Value>,
    /// As version 3 has it, without the attributes.
    pub(super) document: Value,
    /// Or why there is none. The other arrays of a group can be read all the same.
    pub(super) format: Result<ChunkFormat, String>,
    /// There is none if the metadata could not be read.
    pub(super) stamp: Option<ArrayStamp>,
}

/// What changes when an array is replaced or its metadata rewritten.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ArrayStamp {
    file: &'static str,
    folder: (u64, Option<SystemTime>),
    metadata: (u64, Option<SystemTime>),
}

impl ArrayStamp {
    pub fn of(folder: &Path, file: &'static str) -> io::Result<Self> {
        let (own, metadata) = (fs::metadata(folder)?, fs::metadata(folder.join(file))?);
        // NTFS gives a new folder the time of creation of one that just had its name.
        let identity = match cfg!(windows) {
            true => crate::store::stamp::digest(same_file::Handle::from_path(folder)?),
            false => inode(&own),
        };
        Ok(Self {
            file,
            folder: (identity, own.created().ok()),
            metadata: (metadata.len(), metadata.modified().ok()),
        })
    }
}

impl ChunkedArray {
    pub(super) fn zarr(&self) -> &ZarrChunks {
        (&*self.chunks as &dyn Any).downcast_ref().expect("only Zarr has arrays in chunks")
    }
}

impl Chunks for ZarrChunks {
    fn chunking(&self) -> Result<&Chunking, ErrorKind> {
        let served = self.served.as_ref().and_then(|served| served.chunking.as_ref());
        self.format().map(|format| served.unwrap_or(&format.chunking))
    }

    fn has_same_files(&self, other: &ChunkedArray) -> bool {
        super::labels::have_same_chunks(self, other.zarr()) == Some(true)
    }

    fn remote_version(&self) -> Option<String> {
        Some(self.served.as_ref()?.revision.as_ref()?.to_string())
    }

    fn markers(&self, array: &ChunkedArray, source: DType) -> Option<Vec<Number>> {
        markers::markers(array, source)
    }

    fn valid_range(&self, array: &ChunkedArray, source: DType) -> Option<[f64; 2]> {
        super::conventions::values::valid_range(&array.attributes.values, source)
    }

    fn is_compressed(&self) -> bool {
        flattened(&self.document["codecs"]).into_iter().any(|codec| Compressor::of(codec).is_some())
    }

    /// A chunk that has gone reads as the fill value, so it is an error if the array is removed or
    /// replaced before the work ends, or a chunk that the work reads changes.
    fn read(&self, fault: &dyn Fn(ErrorKind) -> Error, work: Box<ChunkWork<'_>>) -> Result<()> {
        let check = || self.check().map_err(fault);
        let format = self.format().map_err(fault)?;
        if let Some(served) = &self.served {
            return work(&ChunkObjects::new(served, format)).and_then(|()| check());
        }
        check()?;
        let source = ChunkFiles::new(&self.folder, format);
        let outcome = work(&source);
        // A chunk that was read while it was written may have seemed corrupt.
        let is_cancelled =
            matches!(&outcome, Err(error) if matches!(error.kind(), ErrorKind::Cancelled));
        if !is_cancelled && !source.is_unchanged() {
            return Err(fault(ErrorKind::Changed));
        }
        check().and(outcome)
    }
}

impl ZarrChunks {
    pub(super) fn format(&self) -> Result<&ChunkFormat, ErrorKind> {
        self.format.as_ref().map_err(|reason| ErrorKind::Unsupported(reason.clone()))
    }

    /// Refuses an array that has been removed or replaced.
    pub(super) fn check(&self) -> Result<(), ErrorKind> {
        let is_unchanged = match (&self.served, self.stamp) {
            (Some(served), _) => served.is_unchanged(self)?,
            (None, Some(stamp)) => ArrayStamp::of(&self.folder, stamp.file).is_ok_and(|now| {
                let document = || array_document(&self.folder).ok().flatten();
                now == stamp
                    || now.folder == stamp.folder
                        && document().is_some_and(|it| self.has_only_grown(it))
            }),
            (None, None) => true,
        };
        if is_unchanged { Ok(()) } else { Err(ErrorKind::Changed) }
    }

    /// Attributes may have changed, and more may have been added at the end of an axis.
    pub(super) fn has_only_grown(&self, mut document: Value) -> bool {
        let shapes = lengths(&self.document["shape"]).zip(lengths(&document["shape"]));
        document["shape"] = self.document["shape"].clone();
        if let Some(names) =
            self.document.get("dimension_names").filter(|_| self.version == Version::Two)
        {
            document["dimension_names"] = names.clone();
        }
        document == self.document
            && shapes.is_some_and(|(old, new)| old.iter().zip(new).all(|(&old, new)| old <= new))
    }
}

/// What the threads of one copy share.
struct ChunkFiles<'a> {
    folder: &'a Path,
    format: &'a ChunkFormat,
    /// How many files the array can have along each axis. They are numbered in row-major order.
    counts: Vec<usize>,
    versions: Versions,
    /// By the number of the shard's file.
    indexes: Mutex<HashMap<usize, Arc<ShardIndex>>>,
}

impl ChunkSource for ChunkFiles<'_> {
    fn chunking(&self) -> &Chunking {
        &self.format.chunking
    }

    fn reader(&self) -> Box<dyn ChunkReader + '_> {
        Box::new(Reader { source: self, open: None, decoder: Decoder::default() })
    }
}

/// A chunk's file, and its bytes in that.
type Extent = (File, Range<u64>);

fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    let mut options = File::options();
    // Opening a pipe would otherwise wait for a writer.
    #[cfg(target_os = "linux")]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    match options.read(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        file => file.map(Some),
    }
}

impl<'a> ChunkFiles<'a> {
    fn new(folder: &'a Path, format: &'a ChunkFormat) -> Self {
        let per_file = |axis: usize| format.sharding.as_ref().map_or(1, |all| all.counts[axis]);
        let chunks = format.chunking.counts().enumerate();
        let counts = chunks.map(|(axis, count)| count.div_ceil(per_file(axis))).collect();
        Self { folder, format, counts, versions: Versions::new(folder), indexes: Mutex::default() }
    }

    fn is_unchanged(&self) -> bool {
        self.versions.is_unchanged(|mut number| {
            let mut position = self.counts.clone();
            for own in position.iter_mut().rev() {
                (*own, number) = (number % *own, number / *own);
            }
            fs::metadata(self.format.keys.path(self.folder, &position)).ok()
        })
    }

    /// A file that cannot be opened stands for the fill value only if it was never written.
    fn check_absent(&self, position: &[usize], path: &Path) -> io::Result<()> {
        let mut below = path.ancestors().take_while(|&place| place != self.folder);
        // git-annex and DataLad leave such a link for what has not been fetched.
        if let Some((place, found)) = below.find_map(|it| Some((it, it.symlink_metadata().ok()?)))
            && found.is_symlink()
            && !place.exists()
        {
            let name = place.strip_prefix(self.folder).unwrap_or(place).display();
            return Err(invalid(match place == path {
                true => "it is a link to a file that is not there".to_owned(),
                false => format!("{name} is a link to a folder that is not there"),
            }));
        }
        // Before version 2 had a field for the separator, the reader had to be told of such folders.
        let nested = self.format.keys.nested_folder(self.folder, position);
        if nested.is_some_and(|folder| folder.is_dir()) {
            return Err(invalid(
                "the array's chunks are in folders, but its metadata does not give \"/\" as their \
                 separator (\"dimension_separator\" in a .zarray)",
            ));
        }
        Ok(())
    }

    fn open(&self, chunk: &[usize]) -> io::Result<Option<Extent>> {
        let ChunkFormat { chunking, keys, sharding, .. } = self.format;
        let (position, entry) =
            sharding.as_ref().map_or((chunk.to_vec(), 0), |all| all.locate(chunk));
        let number =
            self.counts.iter().zip(&position).fold(0, |all, (count, own)| all * count + own);
        let path = keys.path(self.folder, &position);
        let file = open_if_there(&path)?;
        let metadata = file.as_ref().map(File::metadata).transpose()?;
        if !self.versions.note(number, metadata.as_ref()) {
            return Err(invalid("it has changed"));
        }
        let Some((file, metadata)) = file.zip(metadata) else {
            return self.check_absent(&position, &path).map(|()| None);
        };
        if !metadata.is_file() {
            return Err(invalid("it is not a regular file"));
        }
        let (len, mut range) = (metadata.len(), 0..metadata.len());
        if let Some(sharding) = sharding {
            let index = self.index(sharding, &file, number, len)?;
            let Some(own) = sharding.find(&index, entry, len)? else { return Ok(None) };
            range = own;
        }
        match (range.end - range.start, chunking.bytes() as u64) {
            (has, needs) if has != needs && !chunking.is_whole() => {
                Err(invalid(format!("it has {has} bytes, and its elements take {needs}")))
            }
            _ => Ok(Some((file, range))),
        }
    }

    fn index(
        &self,
        sharding: &Sharding,
        file: &File,
        number: usize,
        len: u64,
    ) -> io::Result<Arc<ShardIndex>> {
        let mut kept = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = kept.get(&number) {
            return Ok(index.clone());
        }
        // An entry of the map takes a few hundred bytes beside its index.
        if kept.len() * (sharding.index_len() + 256) > KEPT_INDEXES {
            kept.clear();
        }
        let index = Arc::new(sharding.read_index(Cursor::new(file, 0), len)?);
        kept.insert(number, index.clone());
        Ok(index)
    }
}

struct Reader<'a> {
    source: &'a ChunkFiles<'a>,
    /// The chunk that was asked for last.
    open: Option<(Vec<usize>, Option<Extent>)>,
    decoder: Decoder,
}

impl ChunkReader for Reader<'_> {
    fn read(&mut self, chunk: &[usize], at: usize, bytes: &mut [u8]) -> Result<bool, Failure> {
        let (format, failed) =
            (self.source.format, |error| self.source.format.failure(chunk, error));
        let open = match self.open.take().filter(|(open, _)| open == chunk) {
            Some(open) => open,
            None => (chunk.to_vec(), self.source.open(chunk).map_err(failed)?),
        };
        let (_, Some((file, range))) = self.open.insert(open) else { return Ok(false) };
        let (mut file, len) = (Cursor::new(file, range.start + at as u64), range.end - range.start);
        let outcome = match format.chunking.is_whole() {
            true => format.decoding.decode(file.take(len), len, &mut self.decoder, bytes),
            false => file.read_exact(bytes),
        };
        outcome.map(|()| true).map_err(failed)
    }
}
