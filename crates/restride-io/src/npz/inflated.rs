//! Inflated copies of the members that are being read in parts.
//!
//! A part of a deflated member is reached only by inflating all before it, so reading a member in
//! slabs would take quadratic time. Once such reads have inflated as much as the member holds, it
//! is inflated once more, into a scratch file that later reads use.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Member, Pass};
use crate::job::Job;
use crate::per_process::PerProcess;
use crate::{ErrorKind, Result, StoredArray};

/// The copies that a process keeps: enough for a loop over several members side by side.
const MOST_COPIES: usize = 8;

/// The one that was used last comes last.
static COPIES: PerProcess<VecDeque<(Key, Arc<File>)>> = PerProcess::new();

#[derive(Clone, Copy, PartialEq)]
struct Key {
    owner: u64,
    index: usize,
    version: u64,
}

/// Owns the copies of one open file's members, which go when this does.
#[derive(Debug)]
pub(crate) struct Inflated(u64);

impl Inflated {
    pub fn new() -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        Self(OWNERS.fetch_add(1, Relaxed))
    }
}

impl Drop for Inflated {
    fn drop(&mut self) {
        COPIES.with(|copies| copies.retain(|(key, _)| key.owner != self.0));
    }
}

impl Member {
    fn key(self, stored: &StoredArray) -> Key {
        Key { owner: stored.file.inflated.0, index: self.index, version: stored.file.version() }
    }

    fn spent(self, stored: &StoredArray) -> &AtomicU64 {
        &stored.file.archive().usage[self.index].inflated
    }

    fn kept(self, stored: &StoredArray) -> Option<Arc<File>> {
        let wanted = self.key(stored);
        COPIES.with(|copies| {
            let copy = copies.remove(copies.iter().position(|(key, _)| *key == wanted)?)?;
            copies.push_back(copy.clone());
            Some(copy.1)
        })
    }

    /// Counts the bytes that a read of a part has inflated.
    pub(crate) fn count_inflated(self, stored: &StoredArray, bytes: u64) {
        self.spent(stored).fetch_add(bytes, Relaxed);
    }

    /// Whether there is a copy, or it is time to make one.
    pub(crate) fn is_worth_a_copy(self, stored: &StoredArray) -> bool {
        self.spent(stored).load(Relaxed) >= stored.byte_len() || self.kept(stored).is_some()
    }

    /// The array's bytes in a scratch file. There is none if another thread is making it, or the
    /// scratch folder has no room for it.
    pub(crate) fn copy(self, stored: &StoredArray, job: &mut Job<'_>) -> Result<Option<Arc<File>>> {
        if let Some(file) = self.kept(stored) {
            return Ok(Some(file));
        }
        let (key, folder, len) = (self.key(stored), job.scratch, stored.byte_len());
        let claim = |spent| (spent >= len).then_some(0);
        if self.spent(stored).fetch_update(Relaxed, Relaxed, claim).is_err() {
            return Ok(None);
        }
        let Ok(mut file) = tempfile::tempfile_in(folder) else { return Ok(None) };
        match (Pass { member: self, end: len }).run(stored, 0..len, &mut file, folder, job) {
            Err(error) if matches!(error.kind(), ErrorKind::Io(_)) && error.path() == folder => {
                return Ok(None);
            }
            outcome => outcome?,
        }
        let file = Arc::new(file);
        COPIES.with(|copies| {
            copies.retain(|(old, _)| (old.owner, old.index) != (key.owner, key.index));
            if copies.len() == MOST_COPIES {
                copies.pop_front();
            }
            copies.push_back((key, file.clone()));
        });
        Ok(Some(file))
    }
}
