//! An open input, and whether it is still the same.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fmt, thread};

use super::descriptors;
use super::lock::is_at;
use super::remote::Url;
use super::remote::object::Object;
use super::remote::stage::seen_from;
use super::stamp::{Stamp, digest};
use super::storage::Storage;
use crate::error::{ErrorKind, Result};

/// A file's content is sampled at so many places, evenly spread.
const SAMPLES: u64 = 16;
const SAMPLE_BYTES: usize = 256;
/// A read of fewer bytes is over in a few milliseconds, and samples would slow it.
const SAMPLED_READ: u64 = 16 << 20;
/// Long enough for a rename or a link that has moved a file's change time to take effect.
const RENAME_TIME: Duration = Duration::from_millis(10);

/// Reads a file's headers again, and says whether they are what they were when it was opened.
pub(crate) type HeadersHold = Box<dyn Fn(&File) -> bool + Send + Sync>;

/// A file that is open for reading.
pub(crate) struct InputFile {
    /// As the caller named it.
    pub path: PathBuf,
    /// As it was when the file was opened, since the working directory may change.
    pub absolute: PathBuf,
    pub writable: bool,
    /// From before its headers were read.
    pub opened: Stamp,
    /// There is none if the process was short of descriptors. Each use then opens the file again.
    file: Option<Arc<File>>,
    /// There is none for the metadata file of a folder, whose arrays are checked as they are read.
    headers_hold: Option<HeadersHold>,
    /// Every reply to a read of it says whether it is still the same.
    pub object: Option<Object>,
    /// See [`version`](Self::version).
    version: AtomicU64,
}

impl fmt::Debug for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// How a file was when work on it began.
struct Before {
    stamp: Stamp,
    samples: Option<u64>,
}

impl InputFile {
    pub fn new(
        [path, absolute]: [&Path; 2],
        (file, writable): (impl Into<Arc<File>>, bool),
        opened: Stamp,
        headers_hold: Option<HeadersHold>,
    ) -> Self {
        let (path, absolute, version) = (path.into(), absolute.into(), digest(opened).into());
        // Writes through a mapping change the stamp, so a writable file could not be reopened.
        let file = Some(file.into()).filter(|file| writable || !descriptors::are_short(file));
        // Windows renames no folder that has an open file in it, so a store could not be replaced.
        let file = file.filter(|_| !cfg!(windows) || headers_hold.is_some());
        Self { path, absolute, writable, opened, file, headers_hold, object: None, version }
    }

    /// An object or, without one, the root of a store or a checkpoint.
    pub fn at_url(url: &Url, object: Option<Object>) -> Self {
        let len = object.as_ref().map_or(0, |own| own.revision.len);
        let (path, opened) = (url.path(), Stamp { len, modified: None, inode: None });
        let (absolute, version) = (path.clone(), digest(opened).into());
        Self {
            path,
            absolute,
            writable: false,
            opened,
            file: None,
            headers_hold: None,
            object,
            version,
        }
    }

    /// Its bytes.
    pub fn storage(&self) -> Result<Arc<dyn Storage>> {
        match &self.object {
            Some(object) => Ok(Arc::new(object.reader())),
            None => Ok(self.file()?),
        }
    }

    /// Whether it keeps its descriptor, and so outlasts a change of its name or its times.
    pub fn stays_open(&self) -> bool {
        self.file.is_some()
    }

    /// The file. One that has to be opened again must be exactly as it was.
    pub fn file(&self) -> Result<Arc<File>> {
        const NOTE: &str = "; it was not kept open, since the process is short of file descriptors";
        if self.object.is_some() {
            return Err(ErrorKind::Unsupported("it is no local file".to_owned()).at(&self.path));
        }
        let reopen = || {
            // Opening a pipe that has taken the file's place would wait for a writer.
            let is_same = Stamp::from(fs::metadata(&self.absolute)?) == self.opened;
            match is_same.then(|| File::open(&self.absolute)).transpose()? {
                Some(file) if Stamp::of(&file)? == self.opened => Ok(file.into()),
                _ => Err(ErrorKind::Changed),
            }
        };
        self.file
            .clone()
            .map_or_else(reopen, Ok)
            .map_err(|kind| kind.at(&self.path).with_note(NOTE))
    }

    /// Whether a path leads to this file.
    pub fn is_at(&self, path: &Path) -> bool {
        match self.object {
            Some(_) => seen_from(&self.path, path) == path,
            None => self.file().is_ok_and(|file| is_at(&file, path)),
        }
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

    /// Gives what a short read gives, if the file is then as it was when its headers were last checked.
    pub fn if_unchanged<T>(&self, read: impl FnOnce(&File) -> Option<T>) -> Option<T> {
        let (version, file) = (self.version(), self.file.as_ref()?);
        read(file).filter(|_| Stamp::of(file).is_ok_and(|now| digest(now) == version))
    }

    fn checked_stamp(&self) -> Result<Option<Stamp>> {
        let Some(headers_hold) = &self.headers_hold else { return Ok(None) };
        let file = self.file()?;
        let now = Stamp::of(&file).map_err(|error| ErrorKind::Io(error).at(&self.path))?;
        if digest(now) != self.version() {
            if now.len < self.opened.len || !headers_hold(&file) {
                return Err(ErrorKind::Changed.at(&self.path));
            }
            self.version.store(digest(now), Relaxed);
        }
        Ok(Some(now))
    }

    fn samples(&self) -> Option<u64> {
        let file = self.file().ok()?;
        let mut all = [[0; SAMPLE_BYTES]; SAMPLES as usize];
        for (number, sample) in (0..).zip(&mut all) {
            let at = self.opened.len / (2 * SAMPLES) * (2 * number + 1);
            <dyn Storage>::read_all(
                &*file,
                &mut sample[..(self.opened.len - at).min(SAMPLE_BYTES as u64) as usize],
                at,
            )
            .ok()?;
        }
        Some(digest(all))
    }

    /// Whether a new stamp has a cause that leaves the bytes as they were. A file that has only
    /// grown is taken for a recording in progress. A new change time alone is what `cp -p` leaves,
    /// unless the file has other links, permissions or owners, or has lost its name.
    fn explains(&self, before: Stamp, now: Stamp) -> bool {
        let access = |stamp: Stamp| stamp.inode.map(|inode| inode.access);
        let named =
            || fs::metadata(&self.absolute).ok().and_then(|file| Stamp::from(file).identity());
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
        if explained && before.samples.is_none_or(|samples| self.samples() == Some(samples)) {
            return Ok(());
        }
        Err(ErrorKind::Changed.at(&self.path))
    }
}

/// Does work that reads about so many `bytes` of these files, and fails if one of them changes
/// meanwhile. That comes before the work's own failure, of which it is the likely cause.
pub(crate) fn while_unchanged<T>(
    files: &[&InputFile],
    bytes: u64,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut watched = Vec::new();
    for &file in files {
        if let Some(stamp) = file.checked_stamp()? {
            // No change at all is allowed to a file that is reopened.
            let is_sampled = bytes >= SAMPLED_READ && file.stays_open();
            watched.push((
                file,
                Before { stamp, samples: is_sampled.then(|| file.samples()).flatten() },
            ));
        }
    }
    let outcome = work();
    watched.iter().try_for_each(|(file, before)| file.check_since(before))?;
    outcome
}
