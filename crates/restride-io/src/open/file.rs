//! The open file behind arrays and views: what its format is, and whether it is still the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Entry, names};
use crate::npz::{self, Archive, Other};
use crate::positioned::{Cursor, read_up_to};
use crate::zarr::Groups;
use crate::{ErrorKind, Format, Result, npy, safetensors};

/// All that a file's headers say.
#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    pub metadata: BTreeMap<String, String>,
    pub archive: Option<Archive>,
    pub groups: Option<Groups>,
    /// What it counts for in a [`budget`](crate::budget).
    pub footprint: u64,
}

impl Listing {
    pub(super) fn of_one(entry: Entry) -> Self {
        Self { entries: vec![entry], ..Self::default() }
    }

    /// Reads the headers of a format that has them, unless `memory` bytes cannot hold them.
    pub(super) fn read(
        file: &File,
        format: Format,
        len: u64,
        memory: usize,
    ) -> Result<Self, ErrorKind> {
        let listing = match format {
            Format::Npy => {
                let entry = npy::entry(&mut BufReader::new(Cursor::new(file, 0)), len)?;
                entry.descr.addressable()?;
                Self::of_one(entry)
            }
            Format::Npz => npz::list(file, len, memory)?,
            Format::Safetensors => safetensors::list(file, len, memory)?,
            Format::Raw | Format::Zarr => return Err(ErrorKind::UnknownFormat),
        };
        names::check_distinct(&listing.entries)?;
        Ok(listing)
    }

    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for Entry { name, descr, shape, order, offset, member, .. } in &self.entries {
            (name, descr.numpy(), shape, order, offset, member).hash(&mut hasher);
        }
        hasher.finish()
    }
}

/// The format whose signature the file starts with.
pub(crate) fn sniff(file: &File) -> Result<Option<Format>, ErrorKind> {
    let start = read_up_to(file, 0, 64)?;
    Ok(if start.starts_with(npy::MAGIC) {
        Some(Format::Npy)
    } else if npz::has_signature(&start) {
        Some(Format::Npz)
    } else {
        safetensors::has_signature(&start).then_some(Format::Safetensors)
    })
}

/// Why a file without a signature is not what its extension says.
pub(super) fn impostor(file: &File, named: Format) -> Result<ErrorKind, ErrorKind> {
    let start = read_up_to(file, 0, 64)?;
    let reason = match &start[..] {
        _ if named == Format::Zarr => "a Zarr store is a directory",
        [] => "it is empty",
        _ if start.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; `git lfs pull` fetches the file"
        }
        _ if start.len() <= 8 => "it is too short",
        _ => "wrong magic number",
    };
    Ok(ErrorKind::Malformed(format!("not a .{} file: {reason}", named.name())))
}

/// What changes when a file is written to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub(super) len: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub(super) fn of(file: &File) -> Result<Self, ErrorKind> {
        let metadata = file.metadata()?;
        Ok(Self { len: metadata.len(), modified: metadata.modified().ok() })
    }
}

#[derive(Debug)]
pub(crate) struct Opened {
    pub path: PathBuf,
    /// Of a Zarr store, the metadata of its root.
    pub file: File,
    pub format: Format,
    pub writable: bool,
    pub metadata: BTreeMap<String, String>,
    pub array_count: usize,
    pub footprint: u64,
    pub groups: Option<Groups>,
    archive: Option<Archive>,
    stamp: Stamp,
    digest: u64,
}

impl Opened {
    /// `stamp` is from before the listing was read.
    pub(super) fn new(
        path: &Path,
        (file, writable): (File, bool),
        format: Format,
        stamp: Stamp,
        listing: Listing,
    ) -> (Self, Vec<Entry>) {
        let (path, digest) = (path.to_owned(), listing.digest());
        let Listing { entries, metadata, archive, groups, footprint } = listing;
        let array_count = entries.len();
        let opened = Self {
            path,
            file,
            format,
            writable,
            metadata,
            array_count,
            footprint,
            groups,
            archive,
            stamp,
            digest,
        };
        (opened, entries)
    }

    /// The directory of a file that has members.
    pub fn archive(&self) -> &Archive {
        self.archive.as_ref().expect("only a zip archive has members")
    }

    /// The members of a zip archive that are not arrays.
    pub fn others(&self) -> &[Other] {
        self.archive.as_ref().map_or(&[], |archive| &archive.others)
    }

    /// Checks that the headers still hold. Elements may have been written since, and more may have
    /// been added at the end.
    pub fn check(&self) -> Result<Stamp> {
        // Each array of a store has metadata of its own, which is checked when its chunks are read.
        if self.format == Format::Zarr {
            return Ok(self.stamp);
        }
        let now = Stamp::of(&self.file).map_err(|kind| kind.at(&self.path))?;
        let same_headers = || match Listing::read(&self.file, self.format, now.len, usize::MAX) {
            Ok(listing) => listing.digest() == self.digest,
            Err(_) => self.format == Format::Raw,
        };
        if now == self.stamp || now.len >= self.stamp.len && same_headers() {
            return Ok(now);
        }
        Err(ErrorKind::Changed.at(&self.path))
    }

    /// Checks that what was read since [`check`](Self::check) gave `before` is of one version of
    /// the file. A file that has only grown is taken for a recording in progress.
    fn check_since(&self, before: Stamp) -> Result<()> {
        let now = self.check()?;
        if now == before || now.len > before.len {
            return Ok(());
        }
        Err(ErrorKind::Changed.at(&self.path))
    }
}

/// Does work that reads these files, and fails if one of them changes meanwhile. That comes before
/// the work's own failure, of which it is the likely cause.
pub(crate) fn while_unchanged(files: &[&Opened], work: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamps = files.iter().map(|file| file.check()).collect::<Result<Vec<_>>>()?;
    let outcome = work();
    files.iter().zip(stamps).try_for_each(|(file, before)| file.check_since(before))?;
    outcome
}
