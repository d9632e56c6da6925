//! What a store's folders hold beside metadata and chunks, such as OME-XML or a licence, and the
//! copying of files as they are.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::format::Keys;
use crate::error::ErrorKind;
use crate::formats::catalog::chunked::METADATA_FILES;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::catalog::stored::StoredArray;
use crate::formats::dataset;
use crate::job::Job;
use crate::store::pending::{HIDDEN_PREFIX, end_of_links};
use crate::store::remote::is_url;

/// Whether a file in a node's folder describes the node.
pub(super) fn is_metadata(name: &str) -> bool {
    METADATA_FILES.contains(&name) || [".zattrs", ".zmetadata"].contains(&name)
}

/// Whether a program left this behind, and nobody would miss it.
pub(super) fn is_left_over(name: &str) -> bool {
    name == ".DS_Store" || name.ends_with(".partial") || name.starts_with(HIDDEN_PREFIX)
}

/// The names in a node's folder that are neither its own nor left over. A repository's history
/// belongs to the folder, and not to the store.
fn beside(folder: &Path, is_own: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let text = name.to_string_lossy();
        if !(is_metadata(&text) || is_left_over(&text) || text == ".git" || is_own(&text)) {
            found.push(name.into());
        }
    }
    found.sort();
    Ok(found)
}

/// The side files of a Zarr array, as paths in its folder.
pub(super) fn of_array(folder: &Path) -> io::Result<Vec<PathBuf>> {
    beside(folder, Keys::starts_one)
}

/// The side files of all the groups in a store, as paths in its folder.
pub(crate) fn side_files(file: &ArrayFile) -> Result<Vec<PathBuf>, ErrorKind> {
    let Some(groups) = file.file.groups.as_ref().filter(|own| !is_url(&own.folder)) else {
        return Ok(Vec::new());
    };
    let paths = groups.attributes.iter().map(|(path, _)| path.as_str());
    let nodes: HashSet<&str> =
        paths.clone().chain(file.arrays().iter().filter_map(StoredArray::name)).collect();
    let mut found = Vec::new();
    for path in paths {
        let is_node = |name: &str| nodes.contains(&*dataset::join(path, name));
        let own = beside(&groups.folder.join(path), is_node)?;
        found.extend(own.iter().map(|name| Path::new(path).join(name)));
    }
    Ok(found)
}

/// What a copy makes of a symbolic link. One that leads nowhere always stays a link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Links {
    /// It takes the content, as reading a chunk would.
    Follow,
    /// It makes a link to the same place, so that nothing from outside the store gets into the copy.
    Keep,
}

/// Copies a file, or a folder with all that it holds.
pub(super) fn copy(
    from: &Path,
    to: &Path,
    links: Links,
    job: &mut Job<'_>,
) -> Result<(), ErrorKind> {
    job.advance(0)?;
    if from.is_symlink() && (links == Links::Keep || !from.exists()) {
        let end = end_of_links(from.to_owned());
        _ = fs::remove_dir(to);
        let end = fs::canonicalize(&end).unwrap_or(end);
        #[cfg(unix)]
        std::os::unix::fs::symlink(end, to)?;
        #[cfg(windows)]
        match end.is_dir() {
            true => std::os::windows::fs::symlink_dir(end, to)?,
            false => std::os::windows::fs::symlink_file(end, to)?,
        }
        return Ok(());
    }
    let metadata = fs::metadata(from)?;
    if !metadata.is_dir() {
        ErrorKind::unless_regular(&metadata).map_err(|kind| kind.within(from.display()))?;
        return Ok(io::copy(&mut File::open(from)?, &mut File::create_new(to)?).map(drop)?);
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if !is_left_over(&name.to_string_lossy()) {
            copy(&from.join(&name), &to.join(&name), links, job)?;
        }
    }
    Ok(())
}
