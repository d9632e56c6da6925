//! A zip archive's directory, and reading a member in order.

use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use zip::read::{ZipArchiveMetadata, ZipFile};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive, ZipReadOptions};

use crate::error::{ErrorKind, Quoted};

/// An archive's directory.
#[derive(Debug)]
pub(crate) struct Archive {
    pub directory: Arc<ZipArchiveMetadata>,
    pub others: Vec<Other>,
    pub comment: Box<[u8]>,
    /// By the members' indices.
    pub usage: Box<[Usage]>,
}

/// Tells a directory from another that was written over it.
impl Hash for Archive {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for member in (0..self.directory.len()).flat_map(|index| self.directory.entry(index)) {
            let place = (member.header_start(), member.compressed_size(), member.size());
            (member.name_raw(), place, member.crc32()).hash(hasher);
        }
        self.comment.hash(hasher);
    }
}

/// A member that is not an array.
#[derive(Debug)]
pub(crate) struct Other {
    pub index: usize,
    pub name: Box<str>,
}

/// The zip member that holds an array.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct ZipMember {
    pub index: usize,
    /// The bytes of the .npy header.
    pub header_len: u64,
    pub deflated: bool,
}

impl Archive {
    /// A member's bytes, inflated if need be. Reading them to the end checks their CRC.
    pub fn open<'r, R: Read + Seek>(
        &'r self,
        index: usize,
        reader: &'r mut R,
    ) -> Result<ZipFile<'r, R>, ErrorKind> {
        let entry = self.directory.entry(index).map_err(kind_of)?;
        entry.with_reader(reader, ZipReadOptions::new()).map_err(kind_of)
    }

    /// The zip crate's reader for the archive, which can copy members that it cannot decode.
    pub fn reader<R: Read + Seek>(&self, file: R) -> ZipArchive<R> {
        // SAFETY: the crate asks that the directory be the file's, and every caller has the file
        // that it was read from. A mismatch would give wrong bytes, and no undefined behaviour.
        unsafe { ZipArchive::unsafe_new_with_metadata(file, self.directory.clone()) }
    }

    /// Refuses a member that is encrypted, or compressed with anything but deflate.
    pub fn decodable(&self, index: usize) -> Result<(), ErrorKind> {
        let member = self.directory.entry(index).map_err(kind_of)?;
        let reason = match member.compression() {
            _ if member.encrypted() => "it is encrypted; unzip it with its password first".into(),
            CompressionMethod::Stored | CompressionMethod::Deflated => return Ok(()),
            other => {
                let method = match other {
                    CompressionMethod::BZIP2 => "bzip2",
                    CompressionMethod::LZMA => "LZMA",
                    CompressionMethod::ZSTD => "zstd",
                    _ => "an unusual method",
                };
                format!(
                    "it is compressed with {method}, and only stored and deflated members are \
                     read; unzip it first"
                )
            }
        };
        Err(ErrorKind::Unsupported(reason))
    }

    /// Names a member in a failure.
    pub fn blame(&self, index: usize, kind: ErrorKind) -> ErrorKind {
        let member = self.directory.entry(index).ok();
        let name = member.as_ref().and_then(|member| member.name().ok()).unwrap_or_default();
        kind.within(format_args!("member {}", Quoted(&name)))
    }

    /// The bytes that a member takes in the file.
    pub fn stored_len(&self, index: usize) -> u64 {
        self.directory.entry(index).map_or(0, |entry| entry.compressed_size())
    }
}

/// What has been done with a member.
#[derive(Debug, Default)]
pub(crate) struct Usage {
    /// The bytes that reads have taken.
    pub read: AtomicU64,
    /// The bytes that reads of parts have inflated since a copy was last kept.
    pub inflated: AtomicU64,
    /// The version of the file in which its CRC held.
    pub sound_in: AtomicU64,
}

/// It is no `From`, which would tie the public API to one release of the `zip` crate.
pub(crate) fn kind_of(error: ZipError) -> ErrorKind {
    match error {
        ZipError::Io(error) => damage(error),
        ZipError::InvalidArchive(reason) => {
            ErrorKind::Malformed(format!("truncated or damaged zip archive: {reason}"))
        }
        other => ErrorKind::Unsupported(other.to_string()),
    }
}

/// The zip reader reports a bad checksum or a bad deflate stream as if the system had failed.
pub(crate) fn damage(error: io::Error) -> ErrorKind {
    match super::remote::is_external(&error) {
        true => ErrorKind::Io(error),
        false => ErrorKind::Malformed(format!("damaged zip member: {error}")),
    }
}
