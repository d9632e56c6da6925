//! Finding out whether a chunk's file changes during a read.
//!
//! Each file's version is noted when it is first opened, and compared when the read ends. If all are
//! the same, the read has the elements that the array had at its end. To keep the memory small, only
//! a bit for each file and one sum of the hashes of all the versions are kept.
//!
//! A file that is rewritten before the read gets to it shows by its change time alone.

use std::collections::HashMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

const PAGE: usize = u64::BITS as usize;

pub(super) struct Versions {
    /// When the read began, if the files are on a local file system. Another machine's clock can be
    /// ahead, and its numbers for files need not last.
    start: Option<SystemTime>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// A bit for each file that has been looked for, by its number.
    pages: HashMap<usize, u64>,
    sum: u64,
    /// Whether one of them had changed already when it was opened.
    has_changed: bool,
}

impl Versions {
    pub fn new(folder: &Path) -> Self {
        Self { start: is_local(folder).then(SystemTime::now), seen: Mutex::default() }
    }

    /// Notes a file, or that there is none. Returns false if it has changed since the read began.
    pub fn note(&self, number: usize, file: Option<&Metadata>) -> bool {
        let (hash, bit) = (self.hash(number, file), 1 << (number % PAGE));
        // A time that has not come yet is from before the clock was set back.
        let times = self.start.zip(file.and_then(change_time));
        let is_new = times.is_some_and(|(start, time)| start < time && time <= SystemTime::now());
        let seen = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let page = seen.pages.entry(number / PAGE).or_default();
        if *page & bit == 0 {
            (*page, seen.sum) = (*page | bit, seen.sum.wrapping_add(hash));
        }
        seen.has_changed |= is_new;
        !is_new
    }

    /// Whether every file is as it was first noted. `now` looks a file up by its number.
    pub fn is_unchanged(&self, now: impl Fn(usize) -> Option<Metadata>) -> bool {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        let numbers = seen.pages.iter().flat_map(|(page, bits)| {
            (0..PAGE).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| page * PAGE + bit)
        });
        let hashes = numbers.map(|number| self.hash(number, now(number).as_ref()));
        !seen.has_changed && hashes.fold(0, u64::wrapping_add) == seen.sum
    }

    fn hash(&self, number: usize, file: Option<&Metadata>) -> u64 {
        let version = file.map(|file| {
            (file.len(), file.modified().ok(), change_time(file), self.start.map(|_| inode(file)))
        });
        let mut hasher = DefaultHasher::new();
        (number, version).hash(&mut hasher);
        hasher.finish()
    }
}

/// When the file was last written, renamed or given other times. No program can set it.
#[cfg(unix)]
fn change_time(file: &Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let (seconds, nanoseconds) =
        (file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::new(seconds, nanoseconds))
}

#[cfg(not(unix))]
fn change_time(_: &Metadata) -> Option<SystemTime> {
    None
}

#[cfg(unix)]
pub(super) fn inode(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(file)
}

#[cfg(not(unix))]
pub(super) fn inode(_: &Metadata) -> u64 {
    0
}

#[cfg(target_os = "linux")]
fn is_local(folder: &Path) -> bool {
    /// What `statfs` gives for Btrfs, ext4, F2FS, OverlayFS, tmpfs, XFS and ZFS.
    const LOCAL: [u32; 7] =
        [0x9123_683e, 0xef53, 0xf2f5_2010, 0x794c_7630, 0x0102_1994, 0x5846_5342, 0x2fc1_2fc1];
    rustix::fs::statfs(folder).is_ok_and(|found| LOCAL.contains(&(found.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_local(_: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    #[cfg(unix)]
    #[test]
    fn a_file_that_is_newer_than_the_read_has_changed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let metadata = fs::metadata(&file).unwrap();
        let written = change_time(&metadata).unwrap();
        for (start, is_old) in [(written, true), (written - Duration::from_nanos(1), false)] {
            let versions = Versions { start: Some(start), seen: Mutex::default() };
            assert_eq!(versions.note(70, Some(&metadata)), is_old);
            assert_eq!(versions.is_unchanged(|_| Some(metadata.clone())), is_old);
        }
    }

    #[test]
    fn a_file_that_appears_is_a_change_if_it_was_looked_for() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let versions = Versions { start: None, seen: Mutex::default() };
        assert!([3, 200, 3].into_iter().all(|number| versions.note(number, None)));
        for (new, is_unchanged) in [(4, true), (3, false), (200, false)] {
            let now = |number| fs::metadata(&file).ok().filter(|_| number == new);
            assert_eq!(versions.is_unchanged(now), is_unchanged);
        }
    }
}
