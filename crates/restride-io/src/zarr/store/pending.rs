//! A store that gets its name only once it is complete and on disk.
//!
//! Until then it is a hidden folder beside its target. Its metadata is written last, so even what a
//! killed process leaves there is no array.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::format::Keys;
use super::json::Node;
use crate::ErrorKind;
use crate::error::Quoted;
use crate::job::Job;
use crate::pending::{self, IfExists, folder_of};

/// Up to so many files are synced one by one. For more, one sync of the file system is quicker,
/// although it waits for other programs' data too.
const SYNCED_ONE_BY_ONE: usize = 512;

/// A folder beside its target, which is removed if it is dropped before [`commit`](Self::commit).
pub(super) struct PendingFolder {
    hidden: TempDir,
    pub target: PathBuf,
    if_exists: IfExists,
}

impl PendingFolder {
    /// A target that is a symbolic link is followed.
    pub fn create(target: &Path, if_exists: IfExists) -> Result<Self, ErrorKind> {
        // This drops a trailing slash, which would make the system follow a link.
        let target: PathBuf = std::path::absolute(target)?.components().collect();
        let exists = check_target(&target, if_exists)?;
        let target = if exists { fs::canonicalize(target)? } else { pending::end_of_links(target) };
        let hidden = pending::hidden().tempdir_in(folder_of(&target)).map_err(|error| {
            // Its message would name the hidden folder.
            fs::metadata(folder_of(&target)).err().unwrap_or_else(|| error.kind().into())
        })?;
        #[cfg(unix)]
        if exists {
            pending::take_access(&File::open(hidden.path())?, &fs::metadata(&target)?)?;
        }
        Ok(Self { hidden, target, if_exists })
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
                true => pending::sync_folder(path),
                false => File::options().write(true).open(path)?.sync_all()?,
            }
            job.advance(0)
        })?;
        pending::sync_folder(self.path());
        Ok(())
    }

    /// Gives the folder its name, and removes the array that had it.
    pub fn commit(mut self) -> Result<(), ErrorKind> {
        // The work may have taken hours, in which the target may have become something else.
        if check_target(&self.target, self.if_exists)? {
            exchange(self.hidden.path(), &self.target)?;
        } else {
            // A folder that has appeared since is replaced only if it is empty.
            fs::rename(self.hidden.path(), &self.target).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty => {
                    ErrorKind::Exists
                }
                _ => error.into(),
            })?;
            self.hidden.disable_cleanup(true);
            pending::sync_folder(folder_of(&self.target));
            return Ok(());
        }
        pending::sync_folder(folder_of(&self.target));
        // The old array is in the hidden folder now. It stops being one before it loses a chunk.
        for name in crate::zarr::METADATA_FILES {
            _ = fs::remove_file(self.hidden.path().join(name));
        }
        Ok(())
    }
}

/// Whether the target exists. It is an error if it does and may not be replaced.
fn check_target(target: &Path, if_exists: IfExists) -> Result<bool, ErrorKind> {
    let metadata = match fs::metadata(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return if if_exists == IfExists::Fail && target.is_symlink() {
                Err(ErrorKind::Exists)
            } else {
                Ok(false)
            };
        }
        metadata => metadata?,
    };
    let refuse = |what: &str| {
        Err(ErrorKind::Unsupported(format!(
            "it exists and is {what}; a store replaces only a Zarr array"
        )))
    };
    let node = if metadata.is_dir() {
        Node::read(target).ok().flatten()
    } else {
        return refuse("a file");
    };
    match node {
        Some(node) if node.is_group() => return refuse("a Zarr group"),
        Some(node)
            if node.document.contains_key("zarr_format") && node.document.contains_key("shape") => {
        }
        _ => return refuse("an ordinary directory"),
    }
    if if_exists == IfExists::Fail {
        return Err(ErrorKind::Exists);
    }
    match foreign_file(target, Path::new(""))? {
        Some(path) => Err(ErrorKind::Unsupported(format!(
            "replacing it would delete {}, which is no part of a Zarr array",
            Quoted(&path.to_string_lossy())
        ))),
        None => Ok(true),
    }
}

/// Something in an array's folder, at or under `below`, that is neither metadata nor a chunk. Links
/// are not followed, as they are not when the folder is removed.
fn foreign_file(array: &Path, below: &Path) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(array.join(below))? {
        let entry = entry?;
        let (name, is_folder) = (entry.file_name(), entry.file_type()?.is_dir());
        let (path, name) = (below.join(&name), name.to_string_lossy());
        let left_over = name == ".DS_Store" || name.ends_with(".partial");
        let is_metadata = below.as_os_str().is_empty()
            && ["zarr.json", ".zarray", ".zattrs", ".zmetadata"].contains(&&*name);
        if !(Keys::starts_one(&name) || !is_folder && (is_metadata || left_over)) {
            return Ok(Some(path));
        }
        if is_folder && let Some(found) = foreign_file(array, &path)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Swaps two folders in one step, or else by way of a third name.
fn exchange(new: &Path, old: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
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

/// Visits all that a folder holds, each folder before its content, and says which are folders.
pub(super) fn walk(
    folder: &Path,
    visit: &mut dyn FnMut(&Path, bool) -> Result<(), ErrorKind>,
) -> Result<(), ErrorKind> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let is_folder = path.is_dir();
        visit(&path, is_folder)?;
        if is_folder {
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
