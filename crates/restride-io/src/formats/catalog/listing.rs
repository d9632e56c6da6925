//! All that a file's headers say.

use std::collections::BTreeMap;

use std::hash::{Hash, Hasher};

use std::ops::Deref;
use std::sync::Arc;

use super::chunked::Groups;
use super::entry::Entry;
use super::names::Entries;
use crate::error::ErrorKind;
use crate::format::Format;
use crate::store::archive::{Archive, Other};
use crate::store::copies::Copies;
use crate::store::input::InputFile;
use crate::store::stamp::digest;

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
    pub(crate) entries: Arc<Entries>,
    pub(crate) digest: u64,
}

impl Headers {
    pub(crate) fn new(format: Format, listing: Listing) -> Result<Self, ErrorKind> {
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

/// An open file, or the root of a store. It dereferences to its headers.
#[derive(Debug)]
pub(crate) struct Opened {
    pub input: InputFile,
    /// Inflated copies of its members.
    pub copies: Copies,
    headers: Arc<Headers>,
}

impl Opened {
    pub fn new(input: InputFile, headers: Arc<Headers>) -> Self {
        Self { input, copies: Copies::new(), headers }
    }
}

impl Deref for Opened {
    type Target = Headers;

    fn deref(&self) -> &Headers {
        &self.headers
    }
}
