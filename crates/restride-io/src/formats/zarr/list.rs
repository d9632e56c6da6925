//! Listing a store's arrays.
//!
//! Each node's own metadata counts. A consolidated copy in the root is often stale.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use restride::{Chain, DType, Order};
use serde_json::Value;

use super::format::ChunkFormat;
use super::json::{Node, Object, lengths, named};
use super::metadata::bad;
use super::read::{ArrayStamp, ZarrChunks};
use super::remote::read::Served;
use super::{documents, element, json, metadata, node};
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{ChunkedArray, Groups, METADATA_FILES, Names, Version};
use crate::formats::catalog::entry::Entry;
use crate::formats::catalog::listing::Listing;
use crate::formats::descr::Descr;
use crate::store::pending::HIDDEN_PREFIX;
use crate::store::remote::{Revision, Url};
use crate::{budget, limits};

/// An array's parsed metadata takes as much as this many entries of another format.
const ENTRIES_PER_ARRAY: u64 = 8;
/// Parsed JSON takes this many times its text.
const PARSED: u64 = 4;

/// The arrays and groups of the store in a folder, whose path is absolute and without links, unless
/// `memory` bytes cannot hold their list.
pub(crate) fn list(folder: &Path, memory: usize) -> Result<Listing, ErrorKind> {
    let node = Node::read(folder)?.ok_or(ErrorKind::Changed)?;
    if !node.is_group() {
        return of_array(Home::Folder(folder), node);
    }
    let mut walk = Walk::of_root(folder, &node, memory);
    walk.group(Group::read(folder.to_owned(), node)?, String::new())?;
    Ok(walk.finish())
}

/// Where a node is.
#[derive(Clone)]
pub(super) enum Home<'a> {
    Folder(&'a Path),
    /// With the version of its metadata, if that is known.
    Url(Url, Option<Revision>),
}

impl Home<'_> {
    fn path(&self) -> PathBuf {
        match self {
            Self::Folder(folder) => folder.into(),
            Self::Url(url, _) => url.path(),
        }
    }

    fn served(self, format: Option<&ChunkFormat>) -> Option<Served> {
        if let Self::Url(url, revision) = self {
            Some(Served::new(url, revision, format))
        } else {
            None
        }
    }
}

/// The list of a store that is one array.
pub(super) fn of_array(home: Home<'_>, node: Node) -> Result<Listing, ErrorKind> {
    let only = entry(home, node, None)?;
    Ok(Listing { footprint: footprint(&only), entries: vec![only], ..Listing::default() })
}

/// As [`list`], but with no array, and no group beside the root.
pub(crate) fn list_root(folder: &Path) -> Result<Listing, ErrorKind> {
    let mut node = Node::read(folder)?.ok_or(ErrorKind::Changed)?;
    if !node.is_group() {
        return Ok(Listing::default());
    }
    let mut walk = Walk::of_root(folder, &node, usize::MAX);
    walk.add_group(String::new(), node.take_attributes(folder)?)?;
    let footprint = budget::listing(0, walk.groups.attributes[0].1.text.len() as u64 * PARSED);
    Ok(Listing { footprint, ..walk.finish() })
}

/// The array at a path in a group or, without a path, the one that the root is. If there is none,
/// the [`list`] says why.
pub(crate) fn find(root: &Path, name: Option<&str>) -> Option<Entry> {
    let Some(name) = name else {
        let node = Node::read(root).ok()?.filter(|node| !node.is_group())?;
        return entry(Home::Folder(root), node, None).ok();
    };
    let mut path = root.to_owned();
    for own in name.split('/') {
        let is_node = METADATA_FILES.iter().any(|file| path.join(file).symlink_metadata().is_ok());
        // This rules out `..`, and whatever else the system would not take for one plain name.
        if !is_node || !may_name_a_node(own) || Path::new(own).file_name() != Some(own.as_ref()) {
            return None;
        }
        path.push(own);
    }
    if let Child::Array(entry) = Child::at(&path, name)? { Some(*entry) } else { None }
}

struct Group {
    /// Absolute and without links.
    folder: PathBuf,
    attributes: Object,
    /// The names of all that its folder holds, apart from its own metadata.
    children: Vec<OsString>,
}

impl Group {
    fn read(folder: PathBuf, mut node: Node) -> Result<Self, ErrorKind> {
        let attributes = node.take_attributes(&folder)?;
        let names = fs::read_dir(&folder)?.map(|child| Ok(child?.file_name()));
        let mut children = names.collect::<io::Result<Vec<_>>>()?;
        children.retain(|name| may_name_a_node(&name.to_string_lossy()));
        children.sort();
        Ok(Self { folder, attributes, children })
    }
}

pub(super) fn may_name_a_node(name: &str) -> bool {
    let is_metadata = METADATA_FILES.contains(&name) || [".zattrs", ".zmetadata"].contains(&name);
    !is_metadata && !name.starts_with(HIDDEN_PREFIX)
}

/// A node in a group.
enum Child {
    Array(Box<Entry>),
    Group(Group),
}

impl Child {
    /// The node at a path, if there is one. A node whose metadata cannot be read is taken for an
    /// array that cannot be read, so that it neither hides the others nor is left out in silence.
    fn at(path: &Path, name: &str) -> Option<Self> {
        let folder = match fs::canonicalize(path) {
            Ok(folder) if folder.is_dir() => folder,
            Err(_) if path.is_symlink() => {
                return Some(Self::unreadable(path, name, &json::dangling("its folder")));
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return Some(Self::unreadable(path, name, &error.into()));
            }
            _ => return None,
        };
        let child = Node::read(&folder).transpose()?.and_then(|node| match node.is_group() {
            true => Group::read(folder.clone(), node).map(Self::Group),
            false => Ok(Self::Array(entry(Home::Folder(&folder), node, Some(name))?.into())),
        });
        Some(child.unwrap_or_else(|defect| Self::unreadable(&folder, name, &defect)))
    }

    fn unreadable(folder: &Path, name: &str, defect: &ErrorKind) -> Self {
        Self::Array(unreadable(Home::Folder(folder), name, defect).into())
    }
}

/// An array whose metadata cannot be read.
pub(super) fn unreadable(home: Home<'_>, name: &str, defect: &ErrorKind) -> Entry {
    let chunks = ZarrChunks {
        folder: home.path(),
        version: Version::of(&home.path()),
        served: home.served(None),
        fields: None,
        document: Value::Null,
        format: Err(defect.to_string()),
        stamp: None,
    };
    let array = ChunkedArray {
        sides: None,
        shards: None,
        codecs: Vec::new(),
        names: None,
        attributes: Object::new().into(),
        chunks: Box::new(chunks),
    };
    Entry { store: Some(array.into()), ..Entry::unreadable(name, defect) }
}

/// The list of a group, as it is made.
pub(super) struct Walk {
    listing: Listing,
    groups: Groups,
    /// The real paths of the groups that are being listed, to which a link could lead back.
    above: Vec<PathBuf>,
    memory: usize,
}

impl Walk {
    /// For a root that may be consolidated, and of version 2.
    pub fn new((folder, consolidated, is_version_2): (&Path, bool, bool), memory: usize) -> Self {
        let groups = Groups {
            folder: folder.to_owned(),
            consolidated,
            is_version_2,
            attributes: Vec::new(),
        };
        Self { listing: Listing::default(), groups, above: Vec::new(), memory }
    }

    fn of_root(folder: &Path, root: &Node, memory: usize) -> Self {
        Self::new((folder, documents::is_consolidated(folder, root), !root.is_version_3()), memory)
    }

    /// The root comes first.
    pub fn add_group(&mut self, path: String, attributes: Object) -> Result<(), ErrorKind> {
        self.groups.attributes.push((path, attributes.into()));
        self.check_count()
    }

    fn check_count(&self) -> Result<(), ErrorKind> {
        let nodes = self.listing.entries.len() + self.groups.attributes.len();
        limits::check(nodes as u64, "arrays and groups", limits::ARRAYS)
    }

    pub fn finish(self) -> Listing {
        let strings = self.groups.attributes[0].1.values.iter();
        let metadata = strings
            .filter_map(|(key, value)| Some((key.clone(), json::as_string(value)?.to_owned())));
        Listing { metadata: metadata.collect(), groups: Some(self.groups), ..self.listing }
    }

    fn group(&mut self, group: Group, name: String) -> Result<(), ErrorKind> {
        let prefix = if name.is_empty() { String::new() } else { format!("{name}/") };
        self.add_group(name, group.attributes)?;
        self.above.push(group.folder.clone());
        for own in group.children {
            let name = format!("{prefix}{}", own.to_string_lossy());
            match Child::at(&group.folder.join(own), &name) {
                Some(Child::Array(entry)) => self.add(*entry)?,
                Some(Child::Group(inner)) if !self.above.contains(&inner.folder) => {
                    self.group(inner, name)?
                }
                _ => {}
            }
        }
        self.above.pop();
        Ok(())
    }

    pub fn add(&mut self, entry: Entry) -> Result<(), ErrorKind> {
        self.listing.footprint += footprint(&entry);
        self.listing.entries.push(entry);
        self.check_count()?;
        budget::left(self.memory, self.listing.footprint).map(drop)
    }
}

fn footprint(entry: &Entry) -> u64 {
    let text = entry.store.as_ref().map_or(0, |array| array.attributes.text.len() as u64);
    budget::listing(ENTRIES_PER_ARRAY, text * PARSED)
}

pub(super) fn entry(home: Home<'_>, node: Node, name: Option<&str>) -> Result<Entry, ErrorKind> {
    let folder = home.path();
    let stamp =
        matches!(home, Home::Folder(_)).then(|| ArrayStamp::of(&folder, node.file)).transpose()?;
    let version = if node.is_version_3() { Version::Three } else { Version::Two };
    let fields = node.document.get("dtype").filter(|own| own.is_array()).cloned();
    let (document, attributes) = node::split(&folder, node)?;
    let shape = lengths(&document["shape"]).ok_or_else(|| bad("shape", &document["shape"]))?;
    let format = match ChunkFormat::of(&document, &shape) {
        Err(ErrorKind::Unsupported(reason)) => Err(reason),
        Err(ErrorKind::Malformed(reason)) if name.is_some() => Err(reason),
        format => Ok(format?),
    };
    let data_type = &document["data_type"];
    let descr = format
        .as_ref()
        .ok()
        .map(|format| format.descr.clone())
        .or_else(|| element::descr(data_type, false));
    let descr = descr.unwrap_or_else(|| Descr::foreign(named(data_type).0));
    let dtype = descr.dtype().unwrap_or(DType::opaque(0));
    let byte_len = (Chain::new(dtype, &shape, Order::C)?.size() * dtype.size()) as u64;

    let given = &document["dimension_names"];
    let names = serde_json::from_value::<Option<Names>>(given.clone()).ok();
    let names = names.filter(|names| names.iter().all(|names| names.len() == shape.len()));
    let names = names.ok_or_else(|| bad("dimension names", given))?;
    let grid = metadata::regular_sides(&document);
    let (sides, shards) = match &format {
        Ok(ChunkFormat { chunking, sharding: Some(_), .. }) => (Some(chunking.sides.clone()), grid),
        _ => (grid, None),
    };
    let codecs = metadata::flattened(&document["codecs"]).into_iter();
    let codecs = codecs.map(|codec| named(codec).0.to_owned()).collect();
    let served = home.served(format.as_ref().ok());
    let chunks = Box::new(ZarrChunks { folder, served, version, fields, document, format, stamp });
    let store = Some(Arc::new(ChunkedArray {
        sides,
        shards,
        codecs,
        names,
        attributes: attributes.into(),
        chunks,
    }));
    let name = name.map(str::to_owned);
    Ok(Entry { name, descr, shape, order: Order::C, offset: 0, byte_len, member: None, store })
}
