//! Inflated copies of the members that are being read in parts.
//!
//! A part of a deflated member is reached only by inflating all before it, so reading a member in
//! slabs would take quadratic time. Once such reads have inflated as much as the member holds, it
//! is inflated once more, into a scratch file that later reads use.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pass::Pass;
use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::job::Job;
use crate::store::archive::ZipMember;

impl ZipMember {
    fn spent(self, stored: &StoredArray) -> &AtomicU64 {
        &stored.file.archive().usage[self.index].inflated
    }

    fn kept(self, stored: &StoredArray) -> Option<Arc<File>> {
        stored.file.copies.get(self.index, stored.file.input.version())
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
        let (version, folder, len) = (stored.file.input.version(), job.scratch, stored.byte_len());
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
        stored.file.copies.keep(self.index, version, file.clone());
        Ok(Some(file))
    }
}
