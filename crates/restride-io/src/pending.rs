//! A file that gets its name only once it is complete and on disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::ErrorKind;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum IfExists {
    #[default]
    Fail,
    Replace,
}

/// A file beside its target, which is removed if it is dropped before [`commit`](Self::commit).
pub(crate) struct PendingFile {
    file: NamedTempFile,
    target: PathBuf,
    if_exists: IfExists,
}

impl PendingFile {
    pub fn create(target: &Path, if_exists: IfExists) -> Result<Self, ErrorKind> {
        let old = match fs::metadata(target) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let target = match &old {
            None if if_exists == IfExists::Replace => end_of_links(std::path::absolute(target)?),
            None => std::path::absolute(target)?,
            Some(old) => {
                ErrorKind::unless_regular(old)?;
                // This only spares the work. It is `commit` that decides, without a race.
                if if_exists == IfExists::Fail {
                    return Err(ErrorKind::Exists);
                }
                fs::canonicalize(target)?
            }
        };
        // Created here because `tempfile` would make it readable by its owner alone.
        let file = tempfile::Builder::new()
            .prefix(".restride-")
            .suffix(".tmp")
            .make_in(folder_of(&target), |path| File::create_new(path))?;
        if let Some(old) = old {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { file, target, if_exists })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    pub fn commit(self) -> Result<(), ErrorKind> {
        self.file.as_file().sync_all()?;
        let renamed = match self.if_exists {
            IfExists::Fail => self.file.persist_noclobber(&self.target),
            IfExists::Replace => self.file.persist(&self.target),
        };
        renamed.map_err(|failure| match failure.error.kind() {
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io(failure.error),
        })?;
        // This makes the name durable too. Not every system can sync a folder, and the file is
        // complete either way.
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Where a path leads, even if no file is there yet.
fn end_of_links(mut absolute: PathBuf) -> PathBuf {
    // The system has just followed these links. The limit is for a loop made since.
    for _ in 0..64 {
        let Ok(next) = fs::read_link(&absolute) else { break };
        absolute = folder_of(&absolute).join(next);
    }
    absolute
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_target_that_appears_meanwhile_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("a");
        let mut pending = PendingFile::create(&target, IfExists::Fail).unwrap();
        pending.file().write_all(b"ours").unwrap();
        fs::write(&target, "theirs").unwrap();
        assert!(matches!(pending.commit(), Err(ErrorKind::Exists)));
        assert_eq!(fs::read(&target).unwrap(), b"theirs");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn dangling_links_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, end] = ["first", "second", "end"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("second", &first).unwrap();
        std::os::unix::fs::symlink("end", &second).unwrap();
        let mut pending = PendingFile::create(&first, IfExists::Replace).unwrap();
        pending.file().write_all(b"new").unwrap();
        pending.commit().unwrap();
        assert!(first.is_symlink() && second.is_symlink());
        assert_eq!(fs::read(end).unwrap(), b"new");
    }

    #[cfg(unix)]
    #[test]
    fn permissions_are_a_new_files_or_those_of_the_file_replaced() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [plain, target, link] =
            ["plain", "target", "link"].map(|name| folder.path().join(name));
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        PendingFile::create(&target, IfExists::Fail).unwrap().commit().unwrap();
        assert_eq!(mode(&target), mode(&plain));

        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        symlink(&target, &link).unwrap();
        let mut pending = PendingFile::create(&link, IfExists::Replace).unwrap();
        pending.file().write_all(b"new").unwrap();
        pending.commit().unwrap();
        assert_eq!((mode(&target), fs::read(&target).unwrap()), (0o640, b"new".to_vec()));
    }
}
