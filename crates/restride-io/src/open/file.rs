//! The open file behind arrays and views, and whether it is still the same.

use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use super::headers::{Headers, Listing};
use super::stamp::{Stamp, digest};
use crate::npz::Inflated;
use crate::schedule::Storage;
use crate::{ErrorKind, Format, Result};

/// A file's content is sampled at so many places, evenly spread.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: usize = 256;
/// A read of fewer bytes is over in a few milliseconds, and samples would slow it.
const SAMPLED_READ: u64 = 16 << 20;
/// Long enough for a rename or a link that has moved a file's change time to take effect.
const RENAME_TIME: Duration = Duration::from_millis(10);

/// It dereferences to the file's headers.
#[derive(Debug)]
pub(crate) struct Opened {
    pub path: PathBuf,
    /// Of a Zarr store, the metadata of its root.
    pub file: File,
    pub writable: bool,
    pub inflated: Inflated,
    headers: Arc<Headers>,
    /// The length that the file had when it was opened.
    pub(super) len: u64,
    /// See [`version`](Self::version).
    version: AtomicU64,
}

impl Deref for Opened {
    type Target = Headers;

    fn deref(&self) -> &Headers {
        &self.headers
    }
}

/// How a file was when work on it began.
struct Before {
    stamp: Stamp,
    samples: Option<u64>,
}

impl Opened {
    /// `stamp` is from before the headers were read.
    pub(super) fn new(
        path: &Path,
        (file, writable): (File, bool),
        stamp: Stamp,
        headers: Arc<Headers>,
    ) -> Self {
        let (path, inflated) = (path.to_owned(), Inflated::new());
        let (len, version) = (stamp.len, digest(stamp).into());
        Self { path, file, writable, inflated, headers, len, version }
    }

    /// A number for the state that the file was in when its headers were last found to hold.
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// Checks that the headers still hold. Elements may have been written since, and more may have
    /// been added at the end.
    pub fn check(&self) -> Result<()> {
        self.checked_stamp().map(drop)
    }

    /// There is none for a store, each of whose arrays is checked when its chunks are read.
    fn checked_stamp(&self) -> Result<Option<Stamp>> {
        if self.format == Format::Zarr {
            return Ok(None);
        }
        let now = Stamp::of(&self.file).map_err(|error| ErrorKind::Io(error).at(&self.path))?;
        if digest(now) != self.version() {
            let listing = || Listing::read(&self.file, self.format, self.len, usize::MAX);
            if now.len < self.len || listing().map(digest).ok() != Some(self.digest) {
                return Err(ErrorKind::Changed.at(&self.path));
            }
            self.version.store(digest(now), Relaxed);
        }
        Ok(Some(now))
    }

    fn samples(&self) -> io::Result<u64> {
        let (file, mut all): (&dyn Storage, _) =
            (&self.file, [[0; SAMPLE_BYTES]; SAMPLES as usize]);
        for (number, sample) in (0..).zip(&mut all) {
            let at = self.len / (2 * SAMPLES) * (2 * number + 1);
            file.read_all(&mut sample[..(self.len - at).min(SAMPLE_BYTES as u64) as usize], at)?;
        }
        Ok(digest(all))
    }

    /// Whether a new stamp has a cause that leaves the bytes as they were. A file that has only
    /// grown is taken for a recording in progress. A new change time alone is what `cp -p` leaves,
    /// unless the file has other links, permissions or owners, or has lost its name.
    fn explains(&self, before: Stamp, now: Stamp) -> bool {
        let access = |stamp: Stamp| stamp.inode.map(|inode| inode.access);
        let named = || fs::metadata(&self.path).ok().and_then(|file| Stamp::from(file).identity());
        now.len > before.len
            || (now.len, now.modified) == (before.len, before.modified)
                && (access(now) != access(before) || named() != now.identity())
    }

    /// Checks that all that was read since `before` is of one version of the file.
    fn check_since(&self, before: &Before) -> Result<()> {
        let Some(now) = self.checked_stamp()?.filter(|&now| now != before.stamp) else {
            return Ok(());
        };
        let explained = self.explains(before.stamp, now) || {
            thread::sleep(RENAME_TIME);
            self.checked_stamp()?.is_some_and(|now| self.explains(before.stamp, now))
        };
        // A write can come together with a harmless change: `cp -p` sets the permissions too.
        if explained && before.samples.is_none_or(|samples| self.samples().ok() == Some(samples)) {
            return Ok(());
        }
        Err(ErrorKind::Changed.at(&self.path))
    }

    /// As [`while_unchanged`], for a read of so many bytes.
    pub fn while_unchanged(&self, bytes: u64, work: impl FnOnce() -> Result<()>) -> Result<()> {
        watch(&[self], |file| (bytes >= SAMPLED_READ).then(|| file.samples().ok())?, work)
    }
}

/// Does work that reads these files, and fails if one of them changes meanwhile. That comes before
/// the work's own failure, of which it is the likely cause.
pub(crate) fn while_unchanged<T>(files: &[&Opened], work: impl FnOnce() -> Result<T>) -> Result<T> {
    watch(files, |file| file.samples().ok(), work)
}

fn watch<T>(
    files: &[&Opened],
    sample: impl Fn(&Opened) -> Option<u64>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut watched = Vec::new();
    for &file in files {
        if let Some(stamp) = file.checked_stamp()? {
            watched.push((file, Before { stamp, samples: sample(file) }));
        }
    }
    let outcome = work();
    watched.iter().try_for_each(|(file, before)| file.check_since(before))?;
    outcome
}
