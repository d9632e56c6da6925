//! A file that gets its name only once it is complete and on disk.
//!
//! Where the file system allows, it has no name at all until then, so the system removes it however
//! the process ends. Elsewhere it is a hidden file beside its target.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::access::take_access;
use crate::error::ErrorKind;

/// What is not complete yet has a name that starts so.
pub(crate) const HIDDEN_PREFIX: &str = ".restride-";

/// What to do if the target exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IfExists {
    /// Leave it, and fail.
    #[default]
    Fail,
    /// Take its place, its permissions and, except on Windows, its access control list and as far as is allowed its owner.
    Replace,
}

/// A file beside its target, which is removed if it is dropped before [`commit`](Self::commit).
pub struct PendingFile {
    file: File,
    name: Option<TempPath>,
    target: PathBuf,
    if_exists: IfExists,
}

impl PendingFile {
    /// Starts an empty file. A target that is a symbolic link is followed.
    pub fn create(target: &Path, if_exists: IfExists) -> Result<Self, ErrorKind> {
        Self::create_with(target, if_exists, unnamed::create)
    }

    fn create_with(
        target: &Path,
        if_exists: IfExists,
        create_unnamed: fn(&Path) -> Option<File>,
    ) -> Result<Self, ErrorKind> {
        let old = match fs::metadata(target) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let target = match &old {
            None if if_exists == IfExists::Replace => end_of_links(std::path::absolute(target)?),
            None if target.is_symlink() => return Err(ErrorKind::Exists),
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
        let (file, name) = match create_unnamed(folder_of(&target)) {
            Some(file) => (file, None),
            // Created here because `tempfile` would make it readable by its owner alone.
            None => hidden_beside(&target, |path| File::create_new(path))
                .map(|(file, name)| (file, Some(name)))?,
        };
        if old.is_some() {
            take_access(&file, &target)?;
        }
        Ok(Self { file, name, target, if_exists })
    }

    /// It is open for reading too.
    pub fn file(&self) -> &File {
        &self.file
    }

    pub(crate) fn folder(&self) -> &Path {
        folder_of(&self.target)
    }

    /// Gives the file its name. The caller has synced it.
    pub fn commit(self) -> Result<(), ErrorKind> {
        let link = |path: &Path| unnamed::link(&self.file, path);
        // On Windows, `persist` cannot replace a file that is open, as an input is.
        let replace = |name: TempPath| fs::rename(&name, &self.target).map(|()| _ = name.keep());
        let rename = |name: TempPath| match self.if_exists {
            // A Mac's network shares have no such call, and on Windows it takes no long paths.
            IfExists::Fail => name.persist_noclobber(&self.target).or_else(|failed| {
                match fs::symlink_metadata(&self.target) {
                    Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => replace(failed.path),
                    Err(_) => Err(failed.error),
                }
            }),
            IfExists::Replace => replace(name),
        };
        let renamed = match (self.name, self.if_exists) {
            (Some(name), _) => rename(name),
            (None, IfExists::Fail) => link(&self.target),
            // A link cannot replace a file.
            (None, IfExists::Replace) => rename(hidden_beside(&self.target, link)?.1),
        };
        renamed.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => ErrorKind::Exists,
            _ => ErrorKind::Io(error),
        })?;
        sync_folder(folder_of(&self.target));
        Ok(())
    }
}

/// Makes the names in a folder durable. Not every system can, and the files are complete either way.
pub(crate) fn sync_folder(folder: &Path) {
    _ = File::open(folder).and_then(|folder| sync(&folder));
}

/// Waits until a file, and all that was sent before it, is on the device.
pub fn sync(file: &File) -> io::Result<()> {
    // On macOS this flushes the whole drive, which a network share cannot do.
    match file.sync_all() {
        #[cfg(target_os = "macos")]
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(libc::ENOTSUP | libc::ENOTTY | libc::EINVAL)
            ) =>
        {
            send(file)
        }
        outcome => outcome,
    }
}

/// Sends one of many files to the device, where a later [`sync`] makes them all durable.
pub(crate) fn send(file: &File) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    return Ok(rustix::fs::fsync(file)?);
    #[cfg(not(target_os = "macos"))]
    file.sync_all()
}

/// Makes a file with a new name in the target's folder.
fn hidden_beside<T>(
    target: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    Ok(hidden().make_in(folder_of(target), make)?.into_parts())
}

pub(crate) fn hidden() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(HIDDEN_PREFIX).suffix(".tmp");
    builder
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        // Without /proc, the file could never be named.
        handle(&file).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Where a path leads, even if no file is there yet.
pub(crate) fn end_of_links(mut absolute: PathBuf) -> PathBuf {
    // The system has just followed these links. The limit is for a loop made since.
    for _ in 0..64 {
        let Ok(next) = fs::read_link(&absolute) else { break };
        absolute = folder_of(&absolute).join(next);
    }
    absolute
}

/// The folder in which a file that is saved to a path will lie.
pub(crate) fn folder_for(target: &Path) -> io::Result<PathBuf> {
    Ok(folder_of(&end_of_links(std::path::absolute(target)?)).to_owned())
}

pub(crate) fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// With and without files that have no name.
    const SYSTEMS: [fn(&Path) -> Option<File>; 2] = [unnamed::create, |_| None];

    #[test]
    fn a_target_that_appears_meanwhile_is_kept() {
        for system in SYSTEMS {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("a");
            let pending = PendingFile::create_with(&target, IfExists::Fail, system).unwrap();
            pending.file().write_all(b"ours").unwrap();
            fs::write(&target, "theirs").unwrap();
            assert!(matches!(pending.commit(), Err(ErrorKind::Exists)));
            assert_eq!(fs::read(&target).unwrap(), b"theirs");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }

    #[test]
    fn only_a_commit_replaces_the_target_and_nothing_else_is_left() {
        for system in SYSTEMS {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("a");
            fs::write(&target, "old").unwrap();
            let start = || {
                let pending = PendingFile::create_with(&target, IfExists::Replace, system).unwrap();
                pending.file().write_all(b"new").unwrap();
                pending
            };
            drop(start());
            assert_eq!(fs::read(&target).unwrap(), b"old");
            start().commit().unwrap();
            assert_eq!(fs::read(&target).unwrap(), b"new");
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }

    #[cfg(unix)]
    #[test]
    fn dangling_links_are_followed() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second, end] = ["first", "second", "end"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("second", &first).unwrap();
        std::os::unix::fs::symlink("end", &second).unwrap();
        assert!(matches!(PendingFile::create(&first, IfExists::Fail), Err(ErrorKind::Exists)));
        let pending = PendingFile::create(&first, IfExists::Replace).unwrap();
        pending.file().write_all(b"new").unwrap();
        pending.commit().unwrap();
        assert!(first.is_symlink() && second.is_symlink());
        assert_eq!(fs::read(end).unwrap(), b"new");
    }

    #[cfg(unix)]
    #[test]
    fn permissions_are_a_new_files_or_those_of_the_file_replaced() {
        use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [plain, target, link] =
            ["plain", "target", "link"].map(|name| folder.path().join(name));
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        fs::write(&plain, "").unwrap();
        PendingFile::create(&target, IfExists::Fail).unwrap().commit().unwrap();
        assert_eq!(mode(&target), mode(&plain));

        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        // Root can make it another user's, who must not be locked out. Anyone else stays its owner.
        _ = chown(&target, Some(12345), Some(54321));
        let owner = || fs::metadata(&target).map(|file| (file.uid(), file.gid())).unwrap();
        let before = owner();
        symlink(&target, &link).unwrap();
        let pending = PendingFile::create(&link, IfExists::Replace).unwrap();
        pending.file().write_all(b"new").unwrap();
        pending.commit().unwrap();
        assert_eq!((mode(&target), fs::read(&target).unwrap()), (0o640, b"new".to_vec()));
        assert_eq!(owner(), before);
    }
}
