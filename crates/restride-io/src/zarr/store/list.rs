//! Listing a store's arrays.
//!
//! Each node's own metadata counts. A consolidated copy in the root is there to spare requests to
//! an object store, and is often stale.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use restride::{Chain, DType, Order};
use serde_json::Value;
use zarrs::array::ArrayMetadataV3;

use super::format::{self, ChunkFormat, bad};
use super::json::{self, Node, Object, lengths, named};
use super::read::{Chunks, Stamp};
use super::{element, version2};
use crate::error::Quoted;
use crate::open::{Entry, Listing};
use crate::pending::HIDDEN_PREFIX;
use crate::zarr::{Array, Groups};
use crate::{Descr, ErrorKind, budget, limits};

/// An array's parsed metadata takes as much as this many entries of another format.
const ENTRIES_PER_ARRAY: u64 = 8;
/// Parsed JSON takes this many times its text.
const PARSED: u64 = 4;

/// The root's metadata file, and the arrays, unless `memory` bytes cannot hold their list.
pub(crate) fn list(path: &Path, memory: usize) -> Result<(File, Listing), ErrorKind> {
    let folder = fs::canonicalize(path)?;
    let node = Node::read(&folder)?.ok_or(ErrorKind::Changed)?;
    let file = File::open(folder.join(node.file))?;
    if !node.is_group() {
        return Ok((
            file,
            Listing { entries: vec![entry(&folder, node, None)?], ..Listing::default() },
        ));
    }
    let is_given = |key| node.document.get(key).is_some_and(|value| !value.is_null());
    let consolidated = is_given("consolidated_metadata") || folder.join(".zmetadata").is_file();
    let groups = Groups { folder: folder.clone(), consolidated, ..Groups::default() };
    let mut walk = Walk { listing: Listing::default(), groups, above: Vec::new(), memory };
    walk.group(folder, node, String::new())?;

    let Walk { listing, groups, .. } = walk;
    let strings = groups.attributes[0].1.values.iter();
    let metadata =
        strings.filter_map(|(key, value)| Some((key.clone(), json::as_string(value)?.to_owned())));
    Ok((file, Listing { metadata: metadata.collect(), groups: Some(groups), ..listing }))
}

struct Walk {
    listing: Listing,
    groups: Groups,
    /// The real paths of the groups that are being listed, to which a link could lead back.
    above: Vec<PathBuf>,
    memory: usize,
}

impl Walk {
    fn group(&mut self, folder: PathBuf, mut node: Node, name: String) -> Result<(), ErrorKind> {
        let prefix = if name.is_empty() { String::new() } else { format!("{name}/") };
        self.groups.attributes.push((name, node.take_attributes(&folder)?.into()));
        drop(node);
        let mut children = Vec::new();
        for child in fs::read_dir(&folder)? {
            let child = child?;
            let own = child.file_name().to_string_lossy().into_owned();
            if child.path().is_dir() && !own.starts_with(HIDDEN_PREFIX) {
                children.push((format!("{prefix}{own}"), fs::canonicalize(child.path())?));
            }
        }
        children.sort();
        self.above.push(folder);
        for (name, folder) in children {
            let within = |kind: ErrorKind| kind.within(Quoted(&name));
            match Node::read(&folder).map_err(within)? {
                Some(node) if !node.is_group() => {
                    self.add(entry(&folder, node, Some(&name)).map_err(within)?)?
                }
                Some(node) if !self.above.contains(&folder) => self.group(folder, node, name)?,
                _ => {}
            }
            let nodes = self.listing.entries.len() + self.groups.attributes.len();
            limits::check(nodes as u64, "arrays and groups", limits::ARRAYS)?;
        }
        self.above.pop();
        Ok(())
    }

    fn add(&mut self, entry: Entry) -> Result<(), ErrorKind> {
        let text = entry.store.as_ref().map_or(0, |array| array.attributes.text.len() as u64);
        self.listing.footprint += budget::listing(ENTRIES_PER_ARRAY, text * PARSED);
        self.listing.entries.push(entry);
        budget::left(self.memory, self.listing.footprint).map(drop)
    }
}

/// The metadata of the array in a folder, as version 3 has it, without the attributes.
pub(super) fn array_document(folder: &Path) -> Result<Option<Value>, ErrorKind> {
    let node = Node::read(folder)?.filter(|node| !node.is_group());
    node.map(|node| Ok(split(folder, node)?.0)).transpose()
}

fn split(folder: &Path, mut node: Node) -> Result<(Value, Object), ErrorKind> {
    let mut attributes = node.take_attributes(folder)?;
    if !node.is_version_3() {
        return Ok((version2::upgrade(node.document, &mut attributes)?, attributes));
    }
    let document = Value::Object(node.document);
    let checked: ArrayMetadataV3 = serde_json::from_value(document.clone())
        .map_err(|error| ErrorKind::Malformed(format!("bad zarr.json: {error}")))?;
    match checked.additional_fields.iter().find(|(_, field)| field.must_understand()) {
        Some((name, _)) => Err(format::unknown("extension", name)),
        None => Ok((document, attributes)),
    }
}

fn entry(folder: &Path, node: Node, name: Option<&str>) -> Result<Entry, ErrorKind> {
    let stamp = Stamp::of(folder, node.file)?;
    let (document, attributes) = split(folder, node)?;
    let shape = lengths(&document["shape"]).ok_or_else(|| bad("shape", &document["shape"]))?;
    let format = match ChunkFormat::of(&document, &shape) {
        Err(ErrorKind::Unsupported(reason)) => Err(reason),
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

    let names = match &document["dimension_names"] {
        Value::Null => None,
        names if format::list(names).len() == shape.len() => {
            serde_json::from_value(names.clone()).ok()
        }
        names => return Err(bad("dimension names", names)),
    };
    let grid = format::regular_sides(&document);
    let (sides, shards) = match &format {
        Ok(ChunkFormat { chunking, sharding: Some(_), .. }) => (Some(chunking.sides.clone()), grid),
        _ => (grid, None),
    };
    let codecs = format::flattened(&document["codecs"]).into_iter();
    let codecs = codecs.map(|codec| named(codec).0.to_owned()).collect();
    let chunks = Chunks { folder: folder.to_owned(), document, format, stamp };
    let store = Some(Arc::new(Array {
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
