//! The local copy of a store's metadata, on which a save's rules are checked.
//!
//! It has the groups that hold the output, enough of their arrays to tell whether they are datasets, and
//! the chunks of their coordinates. Of a store that is to be replaced it has every node, and an empty
//! file for each object that is no part of one.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::nodes::{self, Fetched};
use crate::error::ErrorKind;
use crate::formats::dataset::split;
use crate::formats::zarr::conventions::DIMENSIONS;
use crate::formats::zarr::documents::CONSOLIDATED_FILE;
use crate::formats::zarr::format::Keys;
use crate::formats::zarr::json::{Node, lengths};
use crate::formats::zarr::labels;
use crate::formats::zarr::side_files::{is_left_over, is_metadata};
use crate::store::pending::IfExists;
use crate::store::remote::stage::Stage;
use crate::store::remote::{REQUESTS, Revision, Span, Url, side_by_side};

/// This object lies in a store for as long as it is being written.
pub(super) const UNFINISHED: &str = ".restride-unfinished";

pub(in crate::formats::zarr) struct Mirror<'a> {
    pub stage: &'a Stage,
    /// The array, or the group of arrays, that is written.
    pub target: Url,
    /// The keys of the objects in it, from there.
    pub old: Vec<String>,
    /// The files of the groups that hold it, as they were fetched.
    pub above: BTreeMap<PathBuf, (Vec<u8>, Revision)>,
}

impl<'a> Mirror<'a> {
    /// `name` is that of a lone array in the group at the stage's URL.
    pub fn new(
        stage: &'a Stage,
        name: Option<&str>,
        if_exists: IfExists,
    ) -> Result<Self, ErrorKind> {
        let target = stage.url.join(name.unwrap_or_default());
        let mut mirror = Self { stage, target, old: Vec::new(), above: BTreeMap::new() };
        let mut outermost = None;
        for url in std::iter::successors(mirror.target.parent(), Url::parent) {
            let is_outside = !url.path().starts_with(stage.url.path());
            let found = match nodes::fetch(&url, None) {
                // A caller's rights may end at the prefix that it writes to.
                Err(error)
                    if is_outside && error.kind() == std::io::ErrorKind::PermissionDenied =>
                {
                    None
                }
                found => found?,
            };
            match found {
                Some(own) => {
                    mirror.keep_holder(&url, &own)?;
                    outermost = own.node.ok().filter(Node::is_group).map(|node| (url, node));
                }
                None if is_outside => break,
                None => {}
            }
        }
        if let Some((url, node)) = &outermost {
            for (path, own) in nodes::below((url, node), &has_unnamed_axes)? {
                mirror.keep(&url.join(&path), &own)?;
            }
        }
        mirror.keep_target(if_exists)?;
        Ok(mirror)
    }

    /// Copies a group that holds the target.
    pub(super) fn keep_holder(&mut self, url: &Url, own: &Fetched) -> Result<(), ErrorKind> {
        let is_two = own.node.as_ref().is_ok_and(|node| !node.is_version_3());
        let more = is_two.then(|| nodes::file(&url.join(CONSOLIDATED_FILE))).transpose()?.flatten();
        let more = more.map(|(bytes, revision)| (CONSOLIDATED_FILE, bytes, revision));
        for (name, bytes, revision) in own.files.iter().cloned().chain(more) {
            self.stage.mirror(&url.join(name), &bytes)?;
            self.above.insert(self.stage.path_of(&url.join(name)), (bytes, revision));
        }
        Ok(())
    }

    fn keep(&self, url: &Url, own: &Fetched) -> Result<(), ErrorKind> {
        if self.stage.path_of(url).exists() {
            return Ok(());
        }
        own.files
            .iter()
            .try_for_each(|(name, bytes, _)| self.stage.mirror(&url.join(name), bytes))?;
        let name = url.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_coordinate = |node: &Node| {
            let shape = node.document.get("shape").and_then(lengths).unwrap_or_default();
            labels::is_short(&shape) && names_of(node).is_some_and(|names| names[0] == *name)
        };
        if own.node.as_ref().is_ok_and(is_coordinate) {
            let objects = url.client()?.list(url, true)?.objects.into_iter();
            let chunks =
                objects.filter(|(key, len)| *len > 0 && key.split('/').all(Keys::starts_one));
            self.fetch_all(chunks.map(|(key, _)| url.join(&key)).collect())?;
        }
        Ok(())
    }

    fn fetch_all(&self, urls: Vec<Url>) -> Result<(), ErrorKind> {
        let fetch = |url: Url| self.stage.mirror(&url, &url.get(Span::All, 1 << 30)?.0);
        Ok(side_by_side((urls, REQUESTS), &mut || Ok(()), fetch).map(drop)?)
    }

    fn keep_target(&mut self, if_exists: IfExists) -> Result<(), ErrorKind> {
        let node = nodes::fetch(&self.target, None)?;
        if let Some(node) = &node {
            self.keep(&self.target, node)?;
            if if_exists == IfExists::Fail {
                return Ok(());
            }
        }
        let client = self.target.client()?;
        let near = client.list(&self.target, false)?;
        if node.is_none() && !near.objects.iter().any(|(key, _)| key == UNFINISHED) {
            // The rules refuse an ordinary folder, whatever is in it.
            if !near.objects.is_empty() || !near.folders.is_empty() {
                self.stage.mirror(&self.target.join("other"), &[])?;
            }
            return Ok(());
        }
        if node.is_none() && if_exists == IfExists::Fail {
            return Err(unfinished());
        }
        let objects = client.list(&self.target, true)?.objects;
        if node.is_some() {
            let keys = || objects.iter().map(|(key, _)| &**key);
            let metadata = Vec::from_iter(keys().filter(|key| is_metadata(split(key).1)));
            self.fetch_all(metadata.iter().map(|key| self.target.join(key)).collect())?;
            let folders: HashSet<&str> = metadata.iter().map(|key| split(key).0).collect();
            let is_array = |path: &&str| {
                !crate::formats::zarr::documents::is_group(
                    &self.stage.path_of(&self.target.join(path)),
                )
            };
            let arrays: HashSet<&str> = folders.into_iter().filter(is_array).collect();
            let is_chunk = |key: &str| {
                let step = |&path: &&'_ str| {
                    (!path.is_empty() && Keys::starts_one(split(path).1))
                        .then(|| split(path).0.len())
                };
                std::iter::successors(Some(key), |path| step(path).map(|len| &key[..len]))
                    .any(|path| arrays.contains(path))
            };
            for (key, len) in &objects {
                // An empty object may only mark a folder.
                if *len > 0
                    && !(is_metadata(split(key).1) || is_left_over(split(key).1) || is_chunk(key))
                {
                    self.stage.mirror(&self.target.join(key), &[])?;
                }
            }
        }
        self.old = objects.into_iter().map(|(key, _)| key).collect();
        Ok(())
    }
}

pub(super) fn unfinished() -> ErrorKind {
    let reason =
        "another save to it is under way, or was cut off; force replaces what that has left";
    ErrorKind::Unsupported(reason.to_owned())
}

fn names_of(node: &Node) -> Option<&Vec<serde_json::Value>> {
    let in_two = || node.attributes.as_ref()?.get(DIMENSIONS);
    let names = node.document.get("dimension_names").or_else(in_two)?.as_array()?;
    (!names.is_empty() && names.iter().all(|name| name.is_string())).then_some(names)
}

/// One such array makes its group no dataset, so that its other arrays do not matter.
fn has_unnamed_axes(own: &Fetched) -> bool {
    let has_axes =
        |node: &Node| node.document.get("shape").and_then(lengths).is_some_and(|it| !it.is_empty());
    own.node.as_ref().is_ok_and(|node| has_axes(node) && names_of(node).is_none())
}
