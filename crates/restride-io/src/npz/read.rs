//! Listing an archive's arrays, and reading a member in order.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{BufReader, Read, Seek};
use std::sync::Arc;

use zip::read::{ZipArchiveMetadata, ZipFile};
use zip::{CompressionMethod, ZipArchive, ZipReadOptions};

use super::check::Usage;
use super::{SUFFIX, damage, kind_of};
use crate::error::Quoted;
use crate::limits::{self, ARRAYS, ZIP_DIRECTORY_BYTES};
use crate::open::{Entry, Listing};
use crate::positioned::{Cursor, read_up_to};
use crate::{ErrorKind, budget, npy};

const FIRST_MEMBER: &[u8] = b"PK\x03\x04";
const END: &[u8] = b"PK\x05\x06";
/// Deflate spends at least two bits on 258 bytes.
const MOST_INFLATION: u64 = 1032;

/// An archive's directory.
#[derive(Debug)]
pub(crate) struct Archive {
    directory: Arc<ZipArchiveMetadata>,
    pub others: Vec<Other>,
    pub comment: Box<[u8]>,
    /// By the members' indices.
    pub(super) usage: Box<[Usage]>,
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
pub(crate) struct Member {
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
    pub(super) fn decodable(&self, index: usize) -> Result<(), ErrorKind> {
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

pub(crate) fn has_signature(start: &[u8]) -> bool {
    start.starts_with(FIRST_MEMBER) || start.starts_with(END)
}

pub(crate) fn list(file: &File, len: u64, memory: usize) -> Result<Listing, ErrorKind> {
    let mut footprint = directory_footprint(file, len)?;
    budget::left(memory, footprint)?;
    let mut reader = BufReader::with_capacity(1 << 10, Cursor::new(file, 0));
    let zip = ZipArchive::new(&mut reader).map_err(kind_of)?;
    let (directory, comment) = (zip.metadata(), zip.comment().into());
    let usage = (0..directory.len()).map(|_| Usage::default()).collect();
    let mut archive = Archive { directory: directory.clone(), others: Vec::new(), comment, usage };
    let (mut entries, mut first_defect) = (Vec::new(), None);
    for index in 0..directory.len() {
        let member = directory.entry(index).map_err(kind_of)?;
        let name = member.name().map_err(kind_of)?;
        let entry = (archive.decodable(index))
            .and_then(|()| entry(archive.open(index, &mut reader)?, index, len))
            .map_err(|kind| archive.blame(index, kind));
        let entry = match entry {
            // One odd member does not stand in the way of the others.
            Err(defect @ (ErrorKind::Malformed(_) | ErrorKind::Unsupported(_))) => {
                is_named_as_array(&name).then(|| {
                    let member = Some(Member { index, header_len: 0, deflated: false });
                    let entry = Entry { member, ..Entry::unreadable(array_name(&name), &defect) };
                    first_defect.get_or_insert(defect);
                    entry
                })
            }
            entry => entry?,
        };
        match entry {
            Some(entry) => {
                // A record's description may be far longer than the rest of its entry.
                footprint += entry.descr.numpy().map_or(0, str::len) as u64;
                budget::left(memory, footprint)?;
                entries.push(entry);
            }
            None => archive.others.push(Other { index, name: name.into() }),
        }
    }
    match first_defect {
        Some(defect) if entries.iter().all(|entry| entry.descr.defect.is_some()) => Err(defect),
        _ => Ok(Listing { entries, archive: Some(archive), footprint, ..Listing::default() }),
    }
}

/// The archiver of macOS adds a file of attributes with the same extension.
fn is_named_as_array(member: &str) -> bool {
    member.ends_with(SUFFIX) && !member.starts_with("__MACOSX/")
}

fn array_name(member: &str) -> &str {
    member.strip_suffix(SUFFIX).unwrap_or(member)
}

/// The array in a member, if it has one. As in NumPy, the content decides.
fn entry<R: Read>(
    mut member: ZipFile<'_, R>,
    index: usize,
    file_len: u64,
) -> Result<Option<Entry>, ErrorKind> {
    let (size, stored_len) = (member.size(), member.compressed_size());
    let deflated = member.compression() != CompressionMethod::Stored;
    let start = member.data_start().unwrap_or(u64::MAX);
    let most = stored_len.saturating_mul(if deflated { MOST_INFLATION } else { 1 });
    if start.saturating_add(stored_len) > file_len || size > most {
        let reason = format!("its {size} bytes cannot be in a file of {file_len}");
        return Err(ErrorKind::Malformed(reason));
    }

    let name = member.name().map_err(kind_of)?.into_owned();
    let mut magic = Vec::new();
    (&mut member).take(npy::MAGIC.len() as u64).read_to_end(&mut magic).map_err(damage)?;
    if magic != npy::MAGIC && !is_named_as_array(&name) {
        return Ok(None);
    }
    let entry = npy::entry(&mut magic.chain(member), size).map_err(|kind| match kind {
        ErrorKind::Io(error) => damage(error),
        other => other,
    })?;
    Ok(Some(Entry {
        name: Some(array_name(&name).to_owned()),
        member: Some(Member { index, header_len: entry.offset, deflated }),
        offset: start + entry.offset,
        ..entry
    }))
}

/// Checks what the archive's last records say of its directory, for which the zip reader would
/// allocate, and gives what it counts for in a budget. Finding fault with the records themselves is
/// left to that reader.
fn directory_footprint(file: &File, len: u64) -> Result<u64, ErrorKind> {
    /// The end record with the longest comment, and the two Zip64 records before it.
    const TAIL: u64 = 22 + 0xffff + ZIP64_RECORDS as u64;
    const ZIP64_RECORDS: usize = 56 + 20;
    let tail = read_up_to(file, len.saturating_sub(TAIL), TAIL)?;
    let Some(end) = tail.windows(END.len()).rposition(|bytes| bytes == END) else { return Ok(0) };
    let number = |at: usize, bytes: usize| {
        let bytes = tail.get(at..at + bytes).unwrap_or_default();
        bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let zip64 = end.checked_sub(ZIP64_RECORDS).filter(|&at| tail[at..].starts_with(b"PK\x06\x06"));
    let (members, bytes) = match zip64 {
        Some(at) => (number(at + 24, 8).max(number(at + 32, 8)), number(at + 40, 8)),
        None => (number(end + 10, 2), number(end + 12, 4)),
    };
    limits::check(members, "members", ARRAYS)?;
    limits::check(bytes, "bytes of zip directory", ZIP_DIRECTORY_BYTES)?;
    Ok(budget::listing(members, bytes))
}
