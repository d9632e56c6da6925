//! The metadata that is written: of groups, in the files of either version, and consolidated.
//!
//! In memory a node's attributes are inside its document, in version 2 too.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::json;
use super::json::{Node, Object};
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::Version;
use crate::formats::dataset::join;
use crate::store::pending::{IfExists, PendingFile, sync};

/// The documents of nodes, by their paths. The root's path is empty.
pub(super) type Documents = BTreeMap<String, Value>;

pub(super) const INLINE: &str = "consolidated_metadata";
pub(super) const CONSOLIDATED_FILE: &str = ".zmetadata";

pub(super) fn group(version: Version, attributes: Object) -> Value {
    match version {
        Version::Two => json!({"zarr_format": 2, "attributes": attributes}),
        Version::Three => json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}),
    }
}

/// The document of the node in a folder, as it is there.
pub(super) fn read(folder: &Path) -> Option<Value> {
    let mut node = Node::read(folder).ok()??;
    let attributes = node.take_attributes(folder).ok()?;
    node.document.insert("attributes".to_owned(), attributes.into());
    Some(node.document.into())
}

/// The names and contents of a node's files. The one that makes it a node comes last.
fn files(version: Version, document: &Value) -> Vec<(&'static str, Value)> {
    let mut own = document.as_object().cloned().unwrap_or_default();
    own.shift_remove(INLINE);
    if version == Version::Three {
        return vec![("zarr.json", own.into())];
    }
    let attributes = own.shift_remove("attributes").unwrap_or_else(|| json!({}));
    let name = if own.contains_key("shape") { ".zarray" } else { ".zgroup" };
    vec![(".zattrs", attributes), (name, own.into())]
}

pub(super) fn write(folder: &Path, version: Version, document: &Value) -> io::Result<()> {
    let write = |(name, content)| fs::write(folder.join(name), json::to_text(&content));
    files(version, document).into_iter().try_for_each(write)
}

/// The entries that consolidated metadata has for a node.
fn entries(version: Version, path: &str, document: &Value) -> Vec<(String, Value)> {
    let key = |name| if version == Version::Two { join(path, name) } else { path.to_owned() };
    files(version, document).into_iter().map(|(name, content)| (key(name), content)).collect()
}

/// Writes a root group that repeats the metadata of all the nodes.
pub(super) fn write_consolidated(
    folder: &Path,
    version: Version,
    nodes: &Documents,
) -> io::Result<()> {
    let listed = nodes.iter().filter(|(path, _)| version == Version::Two || !path.is_empty());
    let mut all: Object = listed.flat_map(|(path, own)| entries(version, path, own)).collect();
    all.sort_keys();
    let mut root = nodes[""].clone();
    if version == Version::Two {
        let content = json!({"metadata": all, "zarr_consolidated_format": 1});
        fs::write(folder.join(CONSOLIDATED_FILE), json::to_text(&content))?;
        return write(folder, version, &root);
    }
    root[INLINE] = json!({"kind": "inline", "must_understand": false, "metadata": all});
    fs::write(folder.join("zarr.json"), json::to_text(&root))
}

/// The folders of the groups that hold a path, from the innermost on.
pub(super) fn groups_holding(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).take_while(|folder| is_group(folder))
}

pub(super) fn is_group(folder: &Path) -> bool {
    Node::read(folder).is_ok_and(|node| node.is_some_and(|node| node.is_group()))
}

/// Whether a group repeats the metadata of all that it holds.
pub(super) fn is_consolidated(folder: &Path, node: &Node) -> bool {
    node.document.get(INLINE).is_some_and(|own| !own.is_null())
        || folder.join(CONSOLIDATED_FILE).is_file()
}

/// A path below a folder, as Zarr writes it.
pub(super) fn path_in(folder: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(folder).unwrap_or(path).iter();
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

/// Readers trust a group's consolidated metadata, so in every group that holds `target`, the new
/// nodes take the place of what was there. The caller has the store's turn.
pub(super) fn refresh_groups_holding(
    target: &Path,
    version: Version,
    nodes: &Documents,
) -> Result<(), ErrorKind> {
    for folder in groups_holding(target).filter(|folder| Version::of(folder) == version) {
        let name = if version == Version::Two { CONSOLIDATED_FILE } else { "zarr.json" };
        let Some(mut content) = json::read(folder, name).ok().flatten().map(Value::Object) else {
            continue;
        };
        let holder =
            if version == Version::Two { Some(&mut content) } else { content.get_mut(INLINE) };
        let listed = holder.and_then(|holder| holder.get_mut("metadata")?.as_object_mut());
        let Some(listed) = listed else { continue };

        let prefix = path_in(folder, target);
        let is_replaced = |key: &str| {
            key.strip_prefix(&prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        listed.retain(|key, _| !is_replaced(key));
        for (path, document) in nodes {
            listed.extend(entries(version, join(&prefix, path).trim_end_matches('/'), document));
        }
        // A group that was made since the last consolidation must be listed for its arrays to be.
        for between in groups_holding(target).take_while(|&between| between != folder) {
            let own = read(between).map(|own| entries(version, &path_in(folder, between), &own));
            own.into_iter()
                .flatten()
                .for_each(|(key, entry)| _ = listed.entry(key).or_insert(entry));
        }
        // zarr-python loses some nodes of a group unless they all stand side by side.
        listed.sort_keys();

        let pending = PendingFile::create(&folder.join(name), IfExists::Replace)?;
        pending.file().write_all(json::to_text(&content).as_bytes())?;
        sync(pending.file())?;
        pending.commit()?;
    }
    Ok(())
}
