//! Lets the writers to one folder take turns at a step that reads what is there and replaces it.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::pending::HIDDEN_PREFIX;
use crate::error::ErrorKind;
use crate::job::Job;

/// How long to wait between tries. A writer holds the lock for a few syncs of small files.
const PAUSE: Duration = Duration::from_millis(2);
/// On Windows, a file that is being deleted refuses access until the other writers have closed it.
const DELETION: Duration = Duration::from_secs(1);

/// A lock on a folder, which is released when this is dropped or the process ends.
///
/// The lock is on a hidden file of its own, since some systems keep readers out of a locked file.
/// That file exists only while the lock is held.
pub(crate) struct FolderLock {
    file: File,
    path: PathBuf,
}

impl FolderLock {
    /// Waits for a folder's lock. There is none if the folder may not be written to, in which case
    /// nothing in it can be replaced either. On a file system without locks, no writer waits.
    pub fn acquire(folder: &Path, job: &mut Job<'_>) -> Result<Option<Self>, ErrorKind> {
        let path = folder.join(format!("{HIDDEN_PREFIX}lock.tmp"));
        let mut start = Instant::now();
        loop {
            let opened = File::options().write(true).create(true).truncate(false).open(&path);
            let file = match opened {
                // Another user's lock file can be locked without being writable.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    match File::open(&path) {
                        Ok(file) => file,
                        Err(_) if cfg!(windows) && start.elapsed() < DELETION => {
                            std::thread::sleep(PAUSE);
                            continue;
                        }
                        Err(_) => return Ok(None),
                    }
                }
                opened => opened?,
            };
            let lock = match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    job.advance(0)?;
                    start = Instant::now();
                    std::thread::sleep(PAUSE);
                    continue;
                }
                _ => Self { file, path: path.clone() },
            };
            // The writer before may have removed this file between the opening and the locking.
            if is_at(&lock.file, &path) {
                return Ok(Some(lock));
            }
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        if is_at(&self.file, &self.path) {
            _ = fs::remove_file(&self.path);
        }
        // A child that was forked meanwhile would otherwise go on holding the lock.
        _ = self.file.unlock();
    }
}

/// Whether a path leads to this open file.
pub(crate) fn is_at(file: &File, path: &Path) -> bool {
    // Opening a pipe would wait for a writer.
    let there = path.is_file().then(|| same_file::Handle::from_path(path).ok()).flatten();
    there.is_some() && there == file.try_clone().and_then(same_file::Handle::from_file).ok()
}
