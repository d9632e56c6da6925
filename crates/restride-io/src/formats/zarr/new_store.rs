//! A store that is being written: its nodes, and the turn in which it takes its place.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::documents::{Documents, groups_holding, is_group};
use super::format::Keys;
use super::membership::source_folder;
use super::new_array::{Content, NewArray};
use super::pending::PendingFolder;
use super::plan::{Place, StorePlan, groups_above, same_name};
use super::remote::upload::Upload;
use super::replace::{NewRoot, ReplacedArrays};
use super::side_files::{Links, is_metadata};
use super::write::{SendFile, Sink};
use super::{documents, replace, side_files};
use crate::error::{ErrorKind, Quoted, Result};
use crate::formats::catalog::chunked::ChunkedArray;
use crate::formats::dataset;
use crate::formats::dataset::Member;
use crate::job::Job;
use crate::store::chunks::ChunkSink;
use crate::store::lock::FolderLock;
use crate::store::pending::{IfExists, folder_of};
use crate::store::remote::stage::seen_from;

pub(crate) struct NewStore<'a> {
    plan: &'a StorePlan<'a>,
    members: &'a [Member<'a>],
    pending: PendingFolder,
    nodes: Documents,
    /// The paths of the arrays whose metadata files were copied.
    copied: BTreeSet<String>,
    /// What the target held when the work began.
    replaced: ReplacedArrays,
}

impl<'a> StorePlan<'a> {
    /// The folder that the store will be in.
    pub fn folder(&self) -> &Path {
        folder_of(&self.place.target)
    }

    /// Makes the hidden folder, with a folder for each node and the side files. What can be refused
    /// is refused here, before the long work.
    pub fn create(
        &'a self,
        members: &'a [Member<'a>],
        job: &mut Job<'_>,
    ) -> Result<NewStore<'a>, ErrorKind> {
        let target = &self.place.target;
        let replaces = self.place.replaces(self.if_exists)?;
        let pending = PendingFolder::create(target, replaces)?;

        let arrays: BTreeSet<&str> = members.iter().map(|own| self.path_of(own.name)).collect();
        let mut groups: BTreeSet<&str> = self.groups.keys().map(String::as_str).collect();
        groups.extend(arrays.iter().flat_map(|path| groups_above(path)));
        for path in arrays.union(&groups).filter(|path| !path.is_empty()) {
            fs::create_dir(pending.path().join(path)).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => same_name(path),
                _ => error.into(),
            })?;
        }
        for (from, to) in self.side_files(members)? {
            side_files::copy(&from, &pending.path().join(to), Links::Keep, job)?;
        }
        let mut replaced = if replaces {
            replace::arrays_in(target, pending.path())?
        } else {
            ReplacedArrays::new()
        };
        let source = self.source().and_then(|file| file.file.groups.as_ref());
        let is_in_place = source.is_some_and(|groups| seen_from(&groups.folder, target) == *target);
        let inputs: BTreeSet<_> =
            members.iter().filter_map(|own| source_folder(own, target)).collect();
        if !is_in_place
            && inputs.iter().any(|input| input.starts_with(target))
            && let Some((path, _)) = replaced.iter().find(|(own, _)| {
                !own.as_os_str().is_empty() && !inputs.contains(&*target.join(own))
            })
        {
            return Err(ErrorKind::Unsupported(format!(
                "replacing the store that holds the input would lose its array {}; write to another path",
                Quoted(&path.to_string_lossy())
            )));
        }
        if is_in_place {
            // An array that has joined the input since it was listed is not in the output.
            let listed = self.source().into_iter().flat_map(|file| file.arrays());
            let listed: BTreeSet<&Path> =
                listed.filter_map(|array| array.name().map(Path::new)).collect();
            let is_written = |path: &Path| path.to_str().is_some_and(|path| arrays.contains(path));
            replaced.retain(|(path, _)| is_written(path) || listed.contains(&**path));
        }

        let group = |&path: &&str| {
            let attributes = self.groups.get(path).cloned().unwrap_or_default();
            (path.to_owned(), documents::group(self.version(), attributes))
        };
        let nodes = groups.difference(&arrays).map(group).collect();
        Ok(NewStore { plan: self, members, pending, nodes, copied: BTreeSet::new(), replaced })
    }
}

impl Place {
    /// Whether a store at the target is replaced. A group that only holds the lone array never
    /// replaces anything: it joins a group that has appeared since.
    fn replaces(&self, if_exists: IfExists) -> Result<bool, ErrorKind> {
        match self.lone.as_deref() {
            None => replace::exists(&self.target, NewRoot::Group, if_exists),
            Some("") => replace::exists(&self.target, NewRoot::Array, if_exists),
            Some(_) => Ok(false),
        }
    }
}

impl NewStore<'_> {
    /// Adds an array, whose chunks `write` makes unless they are copied.
    pub fn add(
        &mut self,
        name: &str,
        array: &NewArray,
        job: &mut Job<'_>,
        send: Option<&SendFile<'_>>,
        write: impl FnOnce(&dyn ChunkSink, &mut Job<'_>) -> Result<()>,
    ) -> Result<()> {
        let path = self.plan.path_of(name).to_owned();
        let folder = self.pending.path().join(&path);
        let mut document = Some(array.document.clone());
        match &array.content {
            Content::Made(layout) => {
                // A lone array is the target of the upload.
                let inside = if self.plan.place.lone.is_some() { "" } else { &path };
                let finished = |file: &Path, key: &str| {
                    send.map_or(Ok(()), |send| send(file, &dataset::join(inside, key)))
                };
                write(&Sink::new(&folder, layout, &finished), job)?;
            }
            Content::Chunks(source) => {
                copy_files(source, &folder, false, job).map_err(|kind| job.fault(kind))?
            }
            Content::Files(source) => {
                copy_files(source, &folder, true, job).map_err(|kind| job.fault(kind))?;
                document = documents::read(&folder);
                self.copied.insert(path.clone());
            }
        }
        self.nodes.extend(document.map(|document| (path, document)));
        Ok(())
    }

    /// Writes the metadata, the root's last, and gives the store its name.
    pub fn commit(mut self, upload: Option<Upload<'_>>, job: &mut Job<'_>) -> Result<()> {
        let sync =
            |own: &Self, job: &mut _| if upload.is_some() { Ok(()) } else { own.pending.sync(job) };
        self.describe().and_then(|()| sync(&self, job)).map_err(|kind| job.fault(kind))?;
        job.finish()?;
        let version = self.plan.version();
        let published = self.publish(job).and_then(|(place, nodes)| {
            upload.map_or(Ok(()), |upload| upload.finish((&place, version, &nodes), job))
        });
        published.map_err(|kind| job.fault(kind))
    }

    fn describe(&mut self) -> Result<(), ErrorKind> {
        let (folder, version) = (self.pending.path(), self.plan.version());
        if self.plan.place.lone.as_deref() == Some("") && !self.copied.contains("") {
            let root = self.nodes.get_mut("").expect("the array has been added");
            for (key, text) in self.plan.groups.values().flatten() {
                root["attributes"][key] = text.clone();
            }
        }
        let source = self.plan.source().and_then(|file| file.file.groups.as_ref());
        // xarray consolidates a dataset that it writes, and warns of one that is not.
        let is_new_variable = |own: &Member<'_>| {
            own.stored.is_none() && own.names.is_some() && !own.has_foreign_type()
        };
        let has_content = !self.members.is_empty() || self.plan.groups.len() > 1;
        let is_new_dataset = has_content
            && self.plan.place.lone.as_deref() != Some("")
            && self.members.iter().all(is_new_variable);
        let is_consolidated = source.map_or(is_new_dataset, |groups| groups.consolidated);
        for (path, document) in self.nodes.iter().rev() {
            if path.is_empty() && is_consolidated {
                documents::write_consolidated(folder, version, &self.nodes)?;
            } else if !self.copied.contains(path) {
                documents::write(&folder.join(path), version, document)?;
            }
        }
        Ok(())
    }

    /// The work may have taken hours, in which other writers may have changed the groups above the
    /// target and the target itself. So all is checked again, in a turn that they take too. Gives the
    /// folder that has been made, and its nodes.
    fn publish(self, job: &mut Job<'_>) -> Result<(PathBuf, Documents), ErrorKind> {
        let Self { plan, members, pending, nodes, replaced, .. } = self;
        let (mut place, mut inner) = (plan.place.clone(), String::new());
        let _lock = loop {
            let target = &place.target;
            let store =
                groups_holding(target).last().or(Some(&**target).filter(|own| is_group(own)));
            let lock = store.map(|store| FolderLock::acquire(store, job)).transpose()?;
            let gone = place.descend()?;
            if !gone.is_empty() {
                inner = dataset::join(&inner, &gone);
                continue;
            }
            place.check(members)?;
            let new: PathBuf = pending.path().join(&inner).components().collect();
            if place.replaces(plan.if_exists)? {
                let now = replace::arrays_in(&place.target, &new)?;
                if let Some((path, _)) =
                    now.difference(&replaced).next().filter(|_| is_group(&place.target))
                {
                    return Err(ErrorKind::Unsupported(format!(
                        "another writer has put {} into the group meanwhile, which replacing it would lose",
                        Quoted(&path.to_string_lossy())
                    )));
                }
                // Windows renames no folder that has an open file in it, as the lock is.
                let lock = lock
                    .filter(|_| !cfg!(windows) || groups_holding(&place.target).next().is_some());
                pending.exchange(&new, &place.target)?;
                break lock;
            }
            match pending.rename(&new, &place.target) {
                // A group that is in no other has no turn until it exists.
                Err(ErrorKind::Exists)
                    if place.lone.as_ref().is_some_and(|rest| !rest.is_empty()) => {}
                renamed => break renamed.map(|()| lock)?,
            }
        };
        let below = |(path, document): (String, _)| {
            let rest = Path::new(&path).strip_prefix(&inner).ok()?;
            Some((rest.to_str()?.to_owned(), document))
        };
        let nodes = nodes.into_iter().filter_map(below).collect();
        documents::refresh_groups_holding(&place.target, plan.version(), &nodes)?;
        Ok((place.target, nodes))
    }
}

/// Copies an array's chunks, and its metadata if that is wanted.
fn copy_files(
    source: &ChunkedArray,
    to: &Path,
    with_metadata: bool,
    job: &mut Job<'_>,
) -> Result<(), ErrorKind> {
    let from = &source.zarr().folder;
    if let Some(served) = &source.zarr().served {
        return served
            .copy_files((source.zarr(), with_metadata), to, job)
            .and_then(|()| source.zarr().check());
    }
    let is_wanted = |name: &str| Keys::starts_one(name) || with_metadata && is_metadata(name);
    if !from.exists() {
        return side_files::copy(from, to, Links::Keep, job);
    }
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name.to_str().is_some_and(is_wanted) {
            side_files::copy(&from.join(&name), &to.join(&name), Links::Follow, job)?;
        }
    }
    source.zarr().check()
}
