//! Listing an archive's arrays.

use std::io::{BufReader, Read};

use zip::read::ZipFile;
use zip::{CompressionMethod, ZipArchive};

use crate::error::ErrorKind;
use crate::formats::catalog::entry::Entry;
use crate::formats::catalog::listing::Listing;
use crate::formats::npy;
use crate::formats::npy::header::MAGIC;
use crate::limits::{ARRAYS, ZIP_DIRECTORY_BYTES};
use crate::store::archive::{Archive, Other, Usage, ZipMember, damage, kind_of};
use crate::store::cursor::{Cursor, read_up_to};
use crate::store::storage::Storage;
use crate::{budget, limits};

/// It follows the name of an array, to make that of its member.
pub(super) const SUFFIX: &str = ".npy";
const FIRST_MEMBER: &[u8] = b"PK\x03\x04";
const END: &[u8] = b"PK\x05\x06";
/// Deflate spends at least two bits on 258 bytes.
const MOST_INFLATION: u64 = 1032;

pub(crate) fn has_signature(start: &[u8]) -> bool {
    start.starts_with(FIRST_MEMBER) || start.starts_with(END)
}

pub(crate) fn list(file: &dyn Storage, len: u64, memory: usize) -> Result<Listing, ErrorKind> {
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
                    let member = Some(ZipMember { index, header_len: 0, deflated: false });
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
    (&mut member).take(MAGIC.len() as u64).read_to_end(&mut magic).map_err(damage)?;
    if magic != MAGIC && !is_named_as_array(&name) {
        return Ok(None);
    }
    let entry = npy::entry(&mut magic.chain(member), size).map_err(|kind| match kind {
        ErrorKind::Io(error) => damage(error),
        other => other,
    })?;
    Ok(Some(Entry {
        name: Some(array_name(&name).to_owned()),
        member: Some(ZipMember { index, header_len: entry.offset, deflated }),
        offset: start + entry.offset,
        ..entry
    }))
}

/// Checks what the archive's last records say of its directory, for which the zip reader would
/// allocate, and gives what it counts for in a budget. Finding fault with the records themselves is
/// left to that reader.
fn directory_footprint(file: &dyn Storage, len: u64) -> Result<u64, ErrorKind> {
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
