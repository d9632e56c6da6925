//! Uploading a new store: its chunks, and then its metadata, the outermost last.
//!
//! The chunks of a new store go as soon as they are complete, and leave the local disk. Those that replace
//! a store wait until all are made, since the old ones may be their source and must outlast a failure.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::{fs, io, thread};

use super::mirror::{Mirror, UNFINISHED, unfinished};
use super::nodes;
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::{METADATA_FILES, Version};
use crate::formats::dataset::split;
use crate::formats::zarr::documents::{self, CONSOLIDATED_FILE, Documents, path_in};
use crate::formats::zarr::pending::walk;
use crate::formats::zarr::side_files::is_metadata;
use crate::job::Job;
use crate::store::remote::stage::upload;
use crate::store::remote::{REQUESTS, Url, When};

/// The bytes that are on their way, or of a large file its parts. It is part of the margin above a budget.
const IN_FLIGHT: u64 = 32 << 20;
/// How often a group's metadata is fetched and written again, when other writers get in between.
const ROUNDS: usize = 100;

pub(in crate::formats::zarr) struct Upload<'a> {
    mirror: &'a Mirror<'a>,
    traffic: Mutex<Traffic>,
    freed: Condvar,
    /// Whether what is at the target is ours alone, and to be removed after a failure.
    owns_target: bool,
}

#[derive(Default)]
struct Traffic {
    requests: usize,
    bytes: u64,
    failure: Option<ErrorKind>,
}

impl<'a> Upload<'a> {
    /// Claims a new target.
    pub fn begin(mirror: &'a Mirror<'a>) -> Result<Self, ErrorKind> {
        let mut own =
            Self { mirror, traffic: <_>::default(), freed: Condvar::new(), owns_target: false };
        if mirror.old.is_empty() {
            own.mark(When::Absent)?;
            own.owns_target = true;
            // Another writer may have finished since the store was looked at.
            if nodes::fetch(&mirror.target, None)?.is_some() {
                own.owns_target = false;
                own.unmark()?;
                return Err(ErrorKind::Exists);
            }
        }
        Ok(own)
    }

    fn mark(&self, when: When<'_>) -> Result<(), ErrorKind> {
        let url = self.mirror.target.join(UNFINISHED);
        url.client()?.put(&url, b"restride is writing here\n".into(), when).map_err(|error| {
            if error.kind() == io::ErrorKind::AlreadyExists { unfinished() } else { error.into() }
        })
    }

    fn unmark(&self) -> io::Result<()> {
        self.delete([UNFINISHED].into_iter())
    }

    fn delete<'k>(&self, keys: impl Iterator<Item = &'k str>) -> io::Result<()> {
        self.mirror.target.client()?.delete(keys.map(|key| self.mirror.target.join(key)))
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until a file may go, and gives what it counts for.
    fn admit(&self, path: &Path) -> io::Result<u64> {
        let bytes = fs::metadata(path)?.len().min(IN_FLIGHT);
        let is_full = |own: &mut Traffic| own.requests == REQUESTS || own.bytes + bytes > IN_FLIGHT;
        let mut traffic =
            self.freed.wait_while(self.traffic(), is_full).unwrap_or_else(PoisonError::into_inner);
        if traffic.failure.is_some() {
            return Err(io::Error::other("an upload has failed"));
        }
        (traffic.requests, traffic.bytes) = (traffic.requests + 1, traffic.bytes + bytes);
        Ok(bytes)
    }

    fn release(&self, bytes: u64, outcome: Result<(), ErrorKind>) {
        let mut traffic = self.traffic();
        (traffic.requests, traffic.bytes) = (traffic.requests - 1, traffic.bytes - bytes);
        traffic.failure = traffic.failure.take().or(outcome.err());
        self.freed.notify_all();
    }

    /// Starts to upload a file. A new store's is removed afterwards.
    fn start<'s>(
        &'s self,
        scope: &'s thread::Scope<'s, '_>,
        path: PathBuf,
        url: Url,
    ) -> io::Result<()> {
        let bytes = self.admit(&path)?;
        let send = move || {
            let sent = upload((&path, &url), When::Always, &mut || Ok(()));
            let is_kept = !self.owns_target;
            self.release(
                bytes,
                sent.and_then(|()| if is_kept { Ok(()) } else { Ok(fs::remove_file(&path)?) }),
            );
        };
        let started = thread::Builder::new().name("upload".into()).spawn_scoped(scope, send);
        started.map(drop).inspect_err(|_| self.release(bytes, Ok(())))
    }

    /// Does work that may hand over files, with their keys in the target. The failure of an upload comes
    /// before the work's own, of which it is the cause.
    pub fn sending<T>(
        &self,
        work: impl FnOnce(&(dyn Fn(&Path, &str) -> io::Result<()> + Sync)) -> T,
    ) -> Result<T, ErrorKind> {
        let outcome = thread::scope(|scope| {
            work(&|path, key| self.start(scope, path.to_owned(), self.mirror.target.join(key)))
        });
        self.traffic().failure.take().map_or(Ok(outcome), Err)
    }

    /// Whether chunks may go before all are made.
    pub fn streams(&self) -> bool {
        self.owns_target
    }

    /// Uploads the rest of a store that has taken its place in the mirror. `nodes` are those at `place`.
    pub fn finish(
        mut self,
        (place, version, nodes): (&Path, Version, &Documents),
        job: &mut Job<'_>,
    ) -> Result<(), ErrorKind> {
        let (folder, mut keys) = (self.mirror.stage.path_of(&self.mirror.target), Vec::new());
        walk(&folder, &mut |path, is_folder| {
            keys.extend((!is_folder).then(|| path_in(&folder, path)));
            Ok(())
        })?;
        if self.owns_target {
            self.send(&folder, &keys, job)?;
            self.owns_target = false;
        } else {
            job.advance(0)?;
            self.mark(When::Always)?;
            self.replace(&folder, &keys, job).map_err(|kind| {
                self.mirror.stage.keep();
                let kept = format!(
                    "{kind}; the old store is gone, and the new one is in {}",
                    folder.display()
                );
                ErrorKind::Io(io::Error::other(kept))
            })?;
        }
        self.unmark()?;
        self.describe_above((place, version, nodes))
    }

    /// The old store stops being one before it loses a chunk.
    fn replace(&self, folder: &Path, keys: &[String], job: &mut Job<'_>) -> Result<(), ErrorKind> {
        let new: HashSet<&str> = keys.iter().map(String::as_str).chain([UNFINISHED]).collect();
        let old = || self.mirror.old.iter().map(String::as_str);
        self.delete(old().filter(|key| is_metadata(key)))?;
        self.delete(old().filter(|key| !is_metadata(key) && is_metadata(split(key).1)))?;
        self.delete(old().filter(|key| !is_metadata(split(key).1) && !new.contains(key)))?;
        self.send(folder, keys, job)
    }

    fn send(&self, folder: &Path, keys: &[String], job: &mut Job<'_>) -> Result<(), ErrorKind> {
        let round = |key: &str| match split(key) {
            (_, name) if !is_metadata(name) => 0,
            (_, ".zattrs") => 1,
            ("", CONSOLIDATED_FILE) => 4,
            ("", _) => 3,
            _ => 2,
        };
        (0..=4).try_for_each(|now| {
            self.sending(|send| {
                keys.iter().filter(|key| round(key) == now).try_for_each(|key| {
                    job.advance(0)?;
                    Ok::<_, ErrorKind>(send(&folder.join(key), key)?)
                })
            })?
        })
    }

    /// Writes the metadata of the groups that hold the target, where it is new or has changed. If another
    /// writer has been there since, the new nodes are entered in its metadata instead.
    fn describe_above(
        &self,
        (place, version, nodes): (&Path, Version, &Documents),
    ) -> Result<(), ErrorKind> {
        let Mirror { stage, target, above, .. } = self.mirror;
        let mut now =
            Mirror { stage, target: target.clone(), old: Vec::new(), above: above.clone() };
        let folder = stage.path_of(target);
        let inner = path_in(place, &folder);
        let own = |(path, document): (&String, &serde_json::Value)| {
            Some((
                Path::new(path).strip_prefix(&inner).ok()?.to_str()?.to_owned(),
                document.clone(),
            ))
        };
        let nodes: Documents = nodes.iter().filter_map(own).collect();
        for group in Vec::from_iter(documents::groups_holding(&folder)) {
            let is_written = |_| -> Result<bool, ErrorKind> {
                let names =
                    [".zattrs"].into_iter().chain(METADATA_FILES).chain([CONSOLIDATED_FILE]);
                let written = names.map(|name| group.join(name)).try_for_each(|path| {
                    let (old, Ok(new)) = (now.above.get(&path), fs::read(&path)) else {
                        return Ok(());
                    };
                    let when = old.map_or(When::Absent, |(_, revision)| When::Still(revision));
                    match old.is_some_and(|(bytes, _)| *bytes == new) {
                        true => Ok(()),
                        false => upload((&path, &stage.url_of(&path)), when, &mut || Ok(())),
                    }
                });
                let Err(ErrorKind::Exists) = written else { return written.map(|()| true) };
                let url = stage.url_of(group);
                nodes::fetch(&url, None)?.iter().try_for_each(|own| now.keep_holder(&url, own))?;
                documents::refresh_groups_holding(&folder, version, &nodes).map(|()| false)
            };
            let outcome = (0..ROUNDS).map(is_written).find(|outcome| !matches!(outcome, Ok(false)));
            outcome.unwrap_or(Err(ErrorKind::Changed))?;
        }
        Ok(())
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        let target = &self.mirror.target;
        let remove = || {
            let objects = target.client()?.list(target, true)?.objects;
            let keys = || objects.iter().map(|(key, _)| &**key);
            self.delete(keys().filter(|key| is_metadata(key)))?;
            self.delete(keys().filter(|&key| !is_metadata(key) && key != UNFINISHED))?;
            self.unmark()
        };
        // If this fails too, the mark stays and tells a later save what these objects are.
        _ = self.owns_target.then(remove);
    }
}
