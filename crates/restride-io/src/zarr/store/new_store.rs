//! A store that is being written: its groups, and its place in a group that is there already.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::format::Keys;
use super::json::{self, Node, Object};
use super::new_array::{Content, NewArray};
use super::pending::{PendingFolder, walk};
use super::write::Sink;
use crate::error::Quoted;
use crate::job::Job;
use crate::pending::{IfExists, PendingFile, folder_of};
use crate::schedule::ChunkSink;
use crate::zarr::{Array, METADATA_FILES, Root};
use crate::{ErrorKind, Result};

const CONSOLIDATED: &str = "consolidated_metadata";

pub(crate) struct NewStore {
    pending: PendingFolder,
    /// The path of a lone array, whatever its name.
    lone: Option<String>,
    /// The metadata of each node by its path, which is empty for the root.
    nodes: BTreeMap<String, Value>,
    /// Attributes for the root.
    strings: Object,
    consolidated: bool,
}

impl NewStore {
    /// Checks the paths of a group's arrays. Each part of one becomes the name of a folder.
    pub fn check<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), ErrorKind> {
        let names: Vec<&str> = names.collect();
        let all: HashSet<&str> = names.iter().copied().collect();
        let is_reserved = |part: &str| {
            part.bytes().all(|byte| byte == b'.')
                || ["__", crate::pending::HIDDEN_PREFIX].iter().any(|start| part.starts_with(start))
                || METADATA_FILES.contains(&part)
                || part.contains(['\0', '\\'])
                || cfg!(windows) && part.contains(':')
        };
        for name in names {
            let reason = if let Some(part) = name.split('/').find(|part| is_reserved(part)) {
                format!("{} cannot be the name of an array or a group", Quoted(part))
            } else if let Some(array) = groups_above(name).find(|group| all.contains(group)) {
                format!("{} would be both an array and a group", Quoted(array))
            } else {
                continue;
            };
            return Err(ErrorKind::Unsupported(format!(
                "Zarr has no place for the name {}: {reason}",
                Quoted(name)
            )));
        }
        Ok(())
    }

    /// `strings` are the root's attributes that are text.
    pub fn create(
        path: &Path,
        if_exists: IfExists,
        root: Root<'_>,
        strings: &BTreeMap<String, String>,
    ) -> Result<Self, ErrorKind> {
        let (mut target, mut nodes, mut consolidated) = (path.to_owned(), BTreeMap::new(), false);
        let lone = match root {
            Root::Array => Some(String::new()),
            Root::Holding(name) => Some(below_groups(&mut target, name)?.to_owned()),
            Root::Group(groups) => {
                nodes.insert(String::new(), group(Object::new()));
                for (path, attributes) in groups.iter().flat_map(|groups| &groups.attributes) {
                    let mut values = attributes.values.clone();
                    values.retain(|key, value| {
                        !path.is_empty()
                            || json::as_string(value).is_none()
                            || strings.contains_key(key)
                    });
                    nodes.insert(path.clone(), group(values));
                }
                consolidated = groups.is_some_and(|groups| groups.consolidated);
                None
            }
        };
        let pending = PendingFolder::create(&target, if_exists)?;
        let parent = Node::read(folder_of(&pending.target)).ok().flatten();
        if let Some(parent) = parent.filter(|parent| !(parent.is_group() && parent.is_version_3()))
        {
            let what = if parent.is_group() { "a group of Zarr version 2" } else { "a Zarr array" };
            return Err(ErrorKind::Unsupported(format!(
                "it would lie inside {what}, which cannot hold a store of version 3"
            )));
        }
        let strings =
            strings.iter().map(|(key, text)| (key.clone(), text.clone().into())).collect();
        Ok(Self { pending, lone, nodes, strings, consolidated })
    }

    /// The folder that it will be in.
    pub fn folder(&self) -> &Path {
        folder_of(&self.pending.target)
    }

    /// Adds an array, whose chunks `write` makes unless they are copied.
    pub fn add(
        &mut self,
        name: &str,
        array: &NewArray,
        job: &mut Job<'_>,
        write: impl FnOnce(&dyn ChunkSink, &mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        let path = self.lone.as_deref().unwrap_or(name);
        let folder = self.pending.path().join(path);
        fs::create_dir_all(&folder).map_err(|error| job.fault(error))?;
        match &array.content {
            Content::Made(recipe) => write(&Sink::new(&folder, recipe), job)?,
            Content::Copied(source) => {
                copy_chunks(source, &folder, job).map_err(|kind| job.fault(kind))?
            }
        }
        for above in groups_above(path) {
            self.nodes.entry(above.to_owned()).or_insert_with(|| group(Object::new()));
        }
        self.nodes.insert(path.to_owned(), array.document.clone());
        Ok(())
    }

    /// Writes the metadata, the root's last, and gives the store its name.
    pub fn commit(mut self, job: &mut Job<'_>) -> Result<()> {
        self.describe().and_then(|()| self.pending.sync(job)).map_err(|kind| job.fault(kind))?;
        job.finish()?;
        let target = self.pending.target.clone();
        let named = self.pending.commit().and_then(|()| refresh_groups_above(&target, &self.nodes));
        named.map_err(|kind| job.fault(kind))
    }

    fn describe(&mut self) -> Result<(), ErrorKind> {
        let mut root = self.nodes.remove("").expect("a store has a root");
        for (key, text) in std::mem::take(&mut self.strings) {
            root["attributes"][key] = text;
        }
        let mut listed = root.clone();
        if self.consolidated {
            listed[CONSOLIDATED] =
                json!({"kind": "inline", "must_understand": false, "metadata": self.nodes});
        }
        for (path, document) in self.nodes.iter().rev() {
            let folder = self.pending.path().join(path);
            fs::create_dir_all(&folder)?;
            json::write(&folder, document)?;
        }
        self.nodes.insert(String::new(), root);
        Ok(json::write(self.pending.path(), &listed)?)
    }
}

fn group(attributes: Object) -> Value {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

/// The paths of the groups that hold a node, from the root on.
fn groups_above(path: &str) -> impl Iterator<Item = &str> {
    let ends = (!path.is_empty())
        .then_some(0)
        .into_iter()
        .chain(path.match_indices('/').map(|found| found.0));
    ends.map(|end| &path[..end])
}

/// Moves `target` down an array's path for as long as that leads through groups. Returns the rest.
fn below_groups<'n>(target: &mut PathBuf, mut name: &'n str) -> Result<&'n str, ErrorKind> {
    let mut moved = false;
    while !name.is_empty() && target.is_dir() {
        match Node::read(target)? {
            Some(node) if node.is_group() => {}
            Some(_) if moved => {
                let own = target.file_name().unwrap_or_default().to_string_lossy();
                return Err(ErrorKind::Unsupported(format!(
                    "{} is an array, not a group",
                    Quoted(&own)
                )));
            }
            _ => break,
        }
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        target.push(first);
        (name, moved) = (rest, true);
    }
    Ok(name)
}

fn copy_chunks(source: &Array, to: &Path, job: &mut Job<'_>) -> Result<(), ErrorKind> {
    let from = &source.chunks.folder;
    walk(from, &mut |path, is_folder| {
        let key = path.strip_prefix(from).expect("it was found there");
        match key.iter().all(|name| name.to_str().is_some_and(Keys::starts_one)) {
            true if is_folder => fs::create_dir(to.join(key))?,
            true => {
                _ = std::io::copy(&mut fs::File::open(path)?, &mut fs::File::create(to.join(key))?)?
            }
            false => {}
        }
        job.advance(0)
    })?;
    if source.chunks.is_unchanged() { Ok(()) } else { Err(ErrorKind::Changed) }
}

/// Readers trust a group's consolidated metadata, so that must learn of the new nodes.
fn refresh_groups_above(target: &Path, nodes: &BTreeMap<String, Value>) -> Result<(), ErrorKind> {
    let mut prefix = String::new();
    for (child, folder) in target.ancestors().zip(target.ancestors().skip(1)) {
        let is_holder = |node: &Node| node.is_group() && node.is_version_3();
        let Some(mut node) = Node::read(folder).ok().flatten().filter(is_holder) else { break };
        prefix = format!("{}/{prefix}", child.file_name().unwrap_or_default().to_string_lossy());
        let listed = node.document.get_mut(CONSOLIDATED).and_then(|all| all.get_mut("metadata"));
        let Some(listed) = listed.and_then(Value::as_object_mut) else { continue };
        for (path, document) in nodes {
            listed.insert(
                format!("{prefix}{path}").trim_end_matches('/').to_owned(),
                document.clone(),
            );
        }
        let pending = PendingFile::create(&folder.join(node.file), IfExists::Replace)?;
        pending.file().write_all(json::to_text(&node.document.into()).as_bytes())?;
        pending.file().sync_all()?;
        pending.commit()?;
    }
    Ok(())
}
