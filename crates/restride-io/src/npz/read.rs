//! Listing an archive's arrays, and reading a member in order.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::sync::Arc;

use zip::read::{ZipArchiveMetadata, ZipFile};
use zip::{CompressionMethod, ZipArchive, ZipReadOptions};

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
    /// Tells a member from another that was written over it.
    crc: u32,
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
    let mut archive = Archive { directory: directory.clone(), others: Vec::new(), comment };
    let mut entries = Vec::new();
    for index in 0..directory.len() {
        let member = directory.entry(index).map_err(kind_of)?;
        let name = member.name().map_err(kind_of)?;
        let entry = (archive.open(index, &mut reader))
            .and_then(|member| entry(member, index, len))
            .map_err(|kind| kind.within(format_args!("member {}", Quoted(&name))))?;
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
    if entries.is_empty() && !archive.others.is_empty() {
        let reason = "it is a zip archive without .npy members, such as a PyTorch checkpoint";
        return Err(ErrorKind::Unsupported(reason.to_owned()));
    }
    Ok(Listing { entries, archive: Some(archive), footprint, ..Listing::default() })
}

/// The array in a member, if it has one. As in NumPy, the content decides.
fn entry<R: Read>(
    mut member: ZipFile<'_, R>,
    index: usize,
    file_len: u64,
) -> Result<Option<Entry>, ErrorKind> {
    let (size, stored_len, crc) = (member.size(), member.compressed_size(), member.crc32());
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
    // The archiver of macOS adds a file of attributes with the same extension.
    let named_as_array = name.ends_with(SUFFIX) && !name.starts_with("__MACOSX/");
    if magic != npy::MAGIC && !named_as_array {
        return Ok(None);
    }
    let entry = npy::entry(&mut magic.chain(member), size).map_err(|kind| match kind {
        ErrorKind::Io(error) => damage(error),
        other => other,
    })?;
    Ok(Some(Entry {
        name: Some(name.strip_suffix(SUFFIX).unwrap_or(&name).to_owned()),
        member: Some(Member { index, header_len: entry.offset, deflated, crc }),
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
