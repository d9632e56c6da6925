//! Telling a file's format from its first bytes.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::positioned::read_up_to;
use crate::{ErrorKind, Format, npy, npz, safetensors};

/// The format that the file at a path starts like.
pub(crate) fn sniff(file: &File, path: &Path) -> io::Result<Option<Format>> {
    let start = read_up_to(file, 0, 64)?;
    Ok(if start.starts_with(npy::MAGIC) {
        Some(Format::Npy)
    } else if npz::has_signature(&start) {
        Some(Format::Npz)
    } else {
        let is_one = safetensors::has_signature(&start)
            || Format::from_extension(path).ok() == Some(Format::Safetensors)
                && safetensors::has_header_length(&start, file.metadata()?.len());
        is_one.then_some(Format::Safetensors)
    })
}

/// Why a file without a signature is not what its extension says.
pub(super) fn impostor(start: &[u8], named: Format) -> ErrorKind {
    let reason = match start {
        _ if named == Format::Zarr => "a Zarr store is a directory",
        [] => "it is empty",
        _ if start.starts_with(b"version https://git-lfs") => {
            "it is a Git LFS pointer; `git lfs pull` fetches the file"
        }
        _ if start.len() <= 8 => "it is too short",
        _ => "wrong magic number",
    };
    ErrorKind::Malformed(format!("not a .{} file: {reason}", named.name()))
}
