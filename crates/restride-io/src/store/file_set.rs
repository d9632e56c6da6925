//! Files that take the place of others in a folder, all or none.
//!
//! No file system renames several files at once. So the old ones leave first, starting with those that
//! readers start from, and the new ones come after that, ending with theirs. A crash in between leaves a
//! folder that does not load, and both sets whole in a hidden folder within it. It never leaves a mix.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::access::take_access;
use super::descriptors;
use super::lock::FolderLock;
use super::pending::{IfExists, PendingFile, folder_of, hidden, sync_folder};
use crate::error::ErrorKind;
use crate::job::Job;

/// Dropping it removes all that it has written. The fields are dropped in this order.
pub(crate) struct FileSet {
    /// They stay open where the process can afford it, so that the system removes them however it ends.
    open: Vec<PendingFile>,
    names: Vec<String>,
    /// It has the folders `new` and `old`.
    hidden: TempDir,
    folder: Folder,
    /// The file whose permissions the new ones get.
    model: Option<PathBuf>,
}

/// One that was made for the files goes again, unless they have come.
struct Folder {
    path: PathBuf,
    is_new: bool,
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_new {
            _ = fs::remove_dir(&self.path);
        }
    }
}

impl FileSet {
    /// Makes the folder, unless it is there. Its path is absolute.
    pub fn create(path: &Path) -> Result<Self, ErrorKind> {
        let is_new = match fs::create_dir(path) {
            Err(_) if path.is_dir() => false,
            Err(_) if path.exists() => {
                return Err(ErrorKind::Unsupported(
                    "it is a file, and shards need a folder".into(),
                ));
            }
            made => made.map(|()| true)?,
        };
        let folder = Folder { path: path.into(), is_new };
        let hidden = hidden().tempdir_in(path)?;
        ["new", "old"].iter().try_for_each(|name| fs::create_dir(hidden.path().join(name)))?;
        Ok(Self { open: Vec::new(), names: Vec::new(), hidden, folder, model: None })
    }

    pub fn take_access_of(&mut self, old: Option<PathBuf>) {
        self.model = old;
    }

    /// Starts a file. The one that readers start from must be the last.
    pub fn add(&mut self, name: &str) -> Result<&File, ErrorKind> {
        if self.open.last().is_some_and(|last| descriptors::are_short(last.file())) {
            for pending in self.open.drain(..) {
                super::pending::sync(pending.file())?;
                pending.commit()?;
            }
        }
        let pending =
            PendingFile::create(&self.hidden.path().join("new").join(name), IfExists::Fail)?;
        self.model.iter().try_for_each(|old| take_access(pending.file(), old))?;
        self.names.push(name.into());
        self.open.push(pending);
        Ok(self.open.last().expect("it has just been added").file())
    }

    /// Waits until all is on the device.
    pub fn sync(&self, job: &mut Job<'_>) -> Result<(), ErrorKind> {
        self.open.iter().try_for_each(|pending| {
            job.advance(0).and_then(|()| Ok(super::pending::sync(pending.file())?))
        })
    }

    /// Gives the files their names. `retired` lists those that leave, in that order.
    pub fn commit(
        self,
        job: &mut Job<'_>,
        retired: impl FnOnce() -> Result<Vec<String>, ErrorKind>,
    ) -> Result<(), ErrorKind> {
        self.commit_by(job, retired, &mut |from, to| fs::rename(from, to))
    }

    fn commit_by(
        mut self,
        job: &mut Job<'_>,
        retired: impl FnOnce() -> Result<Vec<String>, ErrorKind>,
        rename: &mut dyn FnMut(&Path, &Path) -> std::io::Result<()>,
    ) -> Result<(), ErrorKind> {
        self.open.drain(..).try_for_each(PendingFile::commit)?;
        let (folder, hidden) = (&self.folder.path, self.hidden.path().to_owned());
        let _lock = FolderLock::acquire(folder, job)?;
        let mut moves = Vec::new();
        for name in retired()? {
            let (from, to) = (folder.join(&name), hidden.join("old").join(&name));
            if from.is_dir() {
                return Err(ErrorKind::Unsupported(format!("{name} in it is a directory")));
            }
            moves.push((from, to));
        }
        let left = moves.len();
        moves.extend(
            self.names.iter().map(|name| (hidden.join("new").join(name), folder.join(name))),
        );
        for (number, (from, to)) in moves.iter().enumerate() {
            // The device may reorder renames, but not across these points.
            if [1, 2, left, moves.len() - 1].contains(&number) {
                sync_folder(folder);
            }
            let Err(error) = rename(from, to) else { continue };
            if moves[..number].iter().rev().try_for_each(|(from, to)| rename(to, from)).is_err() {
                self.hidden.disable_cleanup(true);
                let kept = hidden.join("old");
                return Err(std::io::Error::other(format!(
                    "{error}; old files are in {}",
                    kept.display()
                ))
                .into());
            }
            return Err(error.into());
        }
        sync_folder(folder);
        if self.folder.is_new {
            sync_folder(folder_of(folder));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::{self, Write};

    use super::*;
    use crate::job::{Resources, Size};

    const NAMES: [&str; 3] = ["a", "b", "index"];

    fn visible(folder: &Path) -> BTreeMap<String, String> {
        let names = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let shown = names.filter(|name| !name.starts_with('.'));
        shown.map(|name| (name.clone(), fs::read_to_string(folder.join(name)).unwrap())).collect()
    }

    /// Each state between two renames is one that a crash could leave.
    #[test]
    fn no_failure_and_no_crash_leaves_a_mix() {
        for failing in 0..=2 * NAMES.len() {
            let folder = tempfile::tempdir().unwrap();
            let folder = folder.path();
            NAMES.iter().for_each(|name| fs::write(folder.join(name), "old").unwrap());
            let mut files = FileSet::create(folder).unwrap();
            NAMES.iter().for_each(|name| files.add(name).unwrap().write_all(b"new").unwrap());

            let mut count = 0;
            let mut rename = |from: &Path, to: &Path| {
                let now = visible(folder);
                assert!(now.values().all(|text| Some(text) == now.values().next()), "{now:?}");
                assert!(!now.contains_key("index") || now.len() == NAMES.len(), "{now:?}");
                count += 1;
                if count == failing {
                    Err(io::ErrorKind::StorageFull.into())
                } else {
                    fs::rename(from, to)
                }
            };
            let resources = Resources::default();
            let job = &mut Job::new(&resources, folder, folder, Size::default());
            let retired = || Ok(NAMES.iter().rev().map(|name| name.to_string()).collect());
            assert_eq!(files.commit_by(job, retired, &mut rename).is_ok(), failing == 0);
            let text = if failing == 0 { "new" } else { "old" };
            assert_eq!(Vec::from_iter(visible(folder).into_values()), [text; 3]);
            assert_eq!(fs::read_dir(folder).unwrap().count(), NAMES.len());
        }
    }
}
