//! What a new store may take the place of.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::documents::is_group;
use super::format::Keys;
use super::json::Node;
use super::side_files::{is_left_over, is_metadata};
use crate::error::{ErrorKind, Quoted};
use crate::formats::catalog::chunked::METADATA_FILES;
use crate::store::pending::{HIDDEN_PREFIX, IfExists};

/// What the root of a new store is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NewRoot {
    /// It replaces only an array.
    Array,
    /// It replaces an array or a group.
    Group,
}

/// The arrays of a store that would be replaced: the path of each, and when it was described.
pub(super) type ReplacedArrays = BTreeSet<(PathBuf, Option<SystemTime>)>;

/// Whether the target exists. It is an error if it does and is not such as may be replaced.
pub(super) fn exists(target: &Path, root: NewRoot, if_exists: IfExists) -> Result<bool, ErrorKind> {
    let metadata = match fs::metadata(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let is_taken = if_exists == IfExists::Fail && target.is_symlink();
            return if is_taken { Err(ErrorKind::Exists) } else { Ok(false) };
        }
        metadata => metadata?,
    };
    let found = match metadata.is_dir().then(|| node_in(target)) {
        None => "a file",
        Some(None) => "an ordinary directory",
        Some(Some(node)) if node.is_group() && root == NewRoot::Array => {
            "a Zarr group, to which a name inside it would add the array"
        }
        Some(Some(_)) if if_exists == IfExists::Fail => return Err(ErrorKind::Exists),
        Some(Some(_)) => return Ok(true),
    };
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    let name = Quoted(&name);
    Err(ErrorKind::Unsupported(format!(
        "{name} exists and is {found}; an array replaces only a Zarr array, and a group only a store"
    )))
}

fn node_in(folder: &Path) -> Option<Node> {
    let is_node = |node: &Node| {
        node.document.contains_key("zarr_format")
            && (node.is_group() || node.document.contains_key("shape"))
    };
    Node::read(folder).ok().flatten().filter(is_node)
}

/// The arrays of the store `old`. It is an error if it holds anything but Zarr nodes and the files
/// that the folder `new` has too. Links are not followed, as they are not when a folder is removed.
pub(super) fn arrays_in(old: &Path, new: &Path) -> Result<ReplacedArrays, ErrorKind> {
    let mut search = Search { old, new, arrays: ReplacedArrays::new() };
    search.node(Path::new(""))?;
    Ok(search.arrays)
}

struct Search<'a> {
    old: &'a Path,
    new: &'a Path,
    arrays: ReplacedArrays,
}

/// What a folder of a store is for.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Nodes,
    /// It is an array's own folder.
    MetadataAndChunks,
    Chunks,
}

impl Search<'_> {
    fn node(&mut self, path: &Path) -> Result<(), ErrorKind> {
        let folder = self.old.join(path);
        if is_group(&folder) {
            return self.folder(path, Holds::Nodes);
        }
        let metadata = METADATA_FILES.iter().find_map(|name| fs::metadata(folder.join(name)).ok());
        let Some(metadata) = metadata else { return self.foreign(path) };
        self.arrays.insert((path.to_owned(), metadata.modified().ok()));
        self.folder(path, Holds::MetadataAndChunks)
    }

    fn folder(&mut self, path: &Path, holds: Holds) -> Result<(), ErrorKind> {
        for entry in fs::read_dir(self.old.join(path))? {
            let entry = entry?;
            let (name, is_folder) = (entry.file_name(), entry.file_type()?.is_dir());
            let (path, name) = (path.join(&name), name.to_string_lossy());
            let is_key = holds != Holds::Nodes && Keys::starts_one(&name);
            match is_folder {
                true if name.starts_with(HIDDEN_PREFIX) => {}
                true if holds == Holds::Nodes => self.node(&path)?,
                true if is_key => self.folder(&path, Holds::Chunks)?,
                false if is_key || is_left_over(&name) => {}
                false if holds != Holds::Chunks && is_metadata(&name) => {}
                _ => self.foreign(&path)?,
            }
        }
        Ok(())
    }

    fn foreign(&self, path: &Path) -> Result<(), ErrorKind> {
        if is_kept(&self.old.join(path), &self.new.join(path)).unwrap_or(false) {
            return Ok(());
        }
        Err(ErrorKind::Unsupported(format!(
            "replacing it would delete {}, which is no part of a Zarr array or group",
            Quoted(&path.to_string_lossy())
        )))
    }
}

/// Whether `new` has all that `old` has.
pub(super) fn is_kept(old: &Path, new: &Path) -> io::Result<bool> {
    if old.is_symlink() || new.is_symlink() {
        return Ok(old.is_symlink() && fs::canonicalize(old).ok() == fs::canonicalize(new).ok());
    }
    if old.is_dir() {
        for entry in fs::read_dir(old)? {
            let name = entry?.file_name();
            if !is_left_over(&name.to_string_lossy())
                && !is_kept(&old.join(&name), &new.join(&name))?
            {
                return Ok(false);
            }
        }
        return Ok(new.is_dir());
    }
    if !old.is_file() {
        return Ok(false);
    }
    let [mut old, mut new] = [BufReader::new(File::open(old)?), BufReader::new(File::open(new)?)];
    loop {
        let (ours, theirs) = (old.fill_buf()?, new.fill_buf()?);
        let len = ours.len().min(theirs.len());
        if len == 0 || ours[..len] != theirs[..len] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        old.consume(len);
        new.consume(len);
    }
}
