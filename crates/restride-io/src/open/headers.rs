//! All that a file's headers say.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::BufReader;
use std::sync::Arc;

use super::Entry;
use super::names::Entries;
use super::stamp::digest;
use crate::npz::{self, Archive, Other};
use crate::positioned::Cursor;
use crate::zarr::Groups;
use crate::{ErrorKind, Format, npy, safetensors};

/// What a format's reader finds in a file.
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
    /// Reads the headers of a file of `len` bytes, unless `memory` bytes cannot hold them. Raw data
    /// has none.
    pub(super) fn read(
        file: &File,
        format: Format,
        len: u64,
        memory: usize,
    ) -> Result<Self, ErrorKind> {
        match format {
            Format::Npy => {
                let entry = npy::entry(&mut BufReader::new(Cursor::new(file, 0)), len)?;
                entry.descr.addressable()?;
                Ok(Self { entries: vec![entry], ..Self::default() })
            }
            Format::Npz => npz::list(file, len, memory),
            Format::Safetensors => safetensors::list(file, len, memory),
            Format::Raw => Ok(Self::default()),
            Format::Zarr => Err(ErrorKind::UnknownFormat),
        }
    }
}

impl Hash for Listing {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for Entry { name, descr, shape, order, offset, member, .. } in &self.entries {
            (name, descr.numpy(), descr.to_string(), shape, order, offset, member).hash(hasher);
        }
        (&self.metadata, &self.archive).hash(hasher);
        for (path, attributes) in self.groups.iter().flat_map(|groups| &groups.attributes) {
            (path, &attributes.text).hash(hasher);
        }
    }
}

/// A [`Listing`], as all views of a file share it.
#[derive(Debug)]
pub(crate) struct Headers {
    pub format: Format,
    pub metadata: BTreeMap<String, String>,
    pub array_count: usize,
    pub footprint: u64,
    pub groups: Option<Groups>,
    archive: Option<Archive>,
    pub(super) entries: Arc<Entries>,
    pub(super) digest: u64,
}

impl Headers {
    pub(super) fn new(format: Format, listing: Listing) -> Result<Self, ErrorKind> {
        let (digest, array_count) = (digest(&listing), listing.entries.len());
        let Listing { entries, metadata, archive, groups, footprint } = listing;
        let entries = Entries::new(entries)?.into();
        Ok(Self { format, metadata, array_count, footprint, groups, archive, entries, digest })
    }

    /// The directory of a file that has members.
    pub fn archive(&self) -> &Archive {
        self.archive.as_ref().expect("only a zip archive has members")
    }

    /// The members of a zip archive that are not arrays.
    pub fn others(&self) -> &[Other] {
        self.archive.as_ref().map_or(&[], |archive| &archive.others)
    }
}
