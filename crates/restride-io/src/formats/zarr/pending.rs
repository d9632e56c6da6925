//! A store that gets its name only once it is complete and on disk.
//!
//! Until then it is a hidden folder beside its target. Its metadata is written last, so even what a
//! killed process leaves there is no array.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

use crate::error::ErrorKind;
use crate::formats::catalog::chunked::METADATA_FILES;
use crate::job::Job;
use crate::store::access::take_access;
use crate::store::pending;
use crate::store::pending::folder_of;

/// Up to so many files are synced one by one. For more, one sync of the file system is quicker,
/// although it waits for other programs' data too.
#[cfg(target_os = "linux")]
const SYNCED_ONE_BY_ONE: usize = 512;

/// A folder beside its target. What is still in it when it is dropped is removed.
pub(super) struct PendingFolder {
    hidden: TempDir,
}

impl PendingFolder {
    /// If it `replaces` the target, those may use it who could use that.
    pub fn create(target: &Path, replaces: bool) -> Result<Self, ErrorKind> {
        let hidden = pending::hidden().tempdir_in(folder_of(target)).map_err(|error| {
            // Its message would name the hidden folder.
            fs::metadata(folder_of(target)).err().unwrap_or_else(|| error.kind().into())
        })?;
        // Windows opens no folder as a file, and gives a new one the access list of its parent.
        if replaces && cfg!(unix) {
            take_access(&File::open(hidden.path())?, target)?;
        }
        Ok(Self { hidden })
    }

    pub fn path(&self) -> &Path {
        self.hidden.path()
    }

    /// Waits until all that has been written is on disk.
    pub fn sync(&self, job: &mut Job<'_>) -> Result<(), ErrorKind> {
        #[cfg(target_os = "linux")]
        {
            let mut count = 0;
            let too_many = walk(self.path(), &mut |_, _| {
                count += 1;
                if count > SYNCED_ONE_BY_ONE { Err(ErrorKind::Cancelled) } else { Ok(()) }
            });
            if too_many.is_err() {
                return Ok(rustix::fs::syncfs(File::open(self.path())?).map_err(io::Error::from)?);
            }
        }
        walk(self.path(), &mut |path, is_folder| {
            match is_folder {
                true => _ = File::open(path).and_then(|folder| pending::send(&folder)),
                false => pending::send(&File::options().write(true).open(path)?)?,
            }
            job.advance(0)
        })?;
        pending::sync_folder(self.path());
        Ok(())
    }

    /// Gives `new`, which is this folder or lies in it, a name that nothing has.
    pub fn rename(&self, new: &Path, target: &Path) -> Result<(), ErrorKind> {
        // A folder that has appeared since is replaced only if it is empty.
        fs::rename(new, target).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty => ErrorKind::Exists,
            _ => error.into(),
        })?;
        pending::sync_folder(folder_of(target));
        Ok(())
    }

    /// Likewise, in place of a store, which is then removed with this folder.
    pub fn exchange(&self, new: &Path, target: &Path) -> Result<(), ErrorKind> {
        exchange(new, target)?;
        pending::sync_folder(folder_of(target));
        // The old store stops being one before it loses a chunk.
        for name in METADATA_FILES {
            _ = fs::remove_file(new.join(name));
        }
        Ok(())
    }
}

/// Swaps two folders in one step, or else by way of a third name.
fn exchange(new: &Path, old: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    exchange_in_steps(new, old)
}

fn exchange_in_steps(new: &Path, old: &Path) -> io::Result<()> {
    let aside = new.with_extension("old");
    fs::rename(old, &aside)?;
    fs::rename(new, old).inspect_err(|_| _ = fs::rename(&aside, old))?;
    fs::rename(&aside, new)
}

/// Visits all that a folder holds but links, each folder before its content, and says which are
/// folders.
pub(super) fn walk(
    folder: &Path,
    visit: &mut dyn FnMut(&Path, bool) -> Result<(), ErrorKind>,
) -> Result<(), ErrorKind> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type()?);
        if !kind.is_symlink() {
            visit(&path, kind.is_dir())?;
        }
        if kind.is_dir() {
            walk(&path, visit)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_swap_without_the_systems_help_too() {
        let root = tempfile::tempdir().unwrap();
        let [new, old] = ["new.tmp", "a.zarr"].map(|name| root.path().join(name));
        fs::create_dir_all(old.join("before")).unwrap();
        // If the new one cannot be moved, the old one comes back.
        assert!(exchange_in_steps(&new, &old).is_err() && old.join("before").is_dir());
        fs::create_dir_all(new.join("after")).unwrap();
        exchange_in_steps(&new, &old).unwrap();
        assert!(old.join("after").is_dir() && new.join("before").is_dir());
        assert_eq!(fs::read_dir(&root).unwrap().count(), 2);
    }
}
