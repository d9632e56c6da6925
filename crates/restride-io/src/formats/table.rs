//! The driver of each format, and telling a file's format from its name or its first bytes.

use std::io;
use std::path::Path;

use super::driver::Driver;
use super::safetensors::index;
use super::{npy, npz, raw, safetensors, zarr};
use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::store::cursor::read_up_to;
use crate::store::remote::shown;
use crate::store::storage::Storage;

pub(crate) fn driver(format: Format) -> &'static dyn Driver {
    match format {
        Format::Npy => &npy::Npy,
        Format::Npz => &npz::Npz,
        Format::Safetensors => &safetensors::Safetensors,
        Format::Raw => &raw::Raw,
        Format::Zarr => &zarr::Zarr,
    }
}

/// The format that the file at a path starts like.
pub(crate) fn recognise(file: &dyn Storage, path: &Path) -> io::Result<Option<Format>> {
    let (start, len) = (read_up_to(file, 0, 64)?, file.size()?);
    let named = Format::from_extension(path).ok();
    let is_its = |&format: &Format| {
        driver(format).has_signature(&start)
            || named == Some(format) && driver(format).may_start_with(&start, len)
    };
    Ok(Format::ALL.iter().copied().find(is_its))
}

impl Format {
    /// The format that a path's extension names. A path without one is a Zarr store if it leads
    /// through a `.zarr` folder. The file is not looked at.
    pub fn from_extension(path: impl AsRef<Path>) -> Result<Self> {
        let path = &*shown(path.as_ref());
        let named = |path: &Path| Self::from_name(path.extension()?.to_str()?);
        let in_store = || path.ancestors().filter_map(named).find(|&format| format == Self::Zarr);
        let format = if path.extension().is_some() { named(path) } else { in_store() };
        format.ok_or_else(|| ErrorKind::UnknownExtension.at(path))
    }

    /// The format of a save that may have been `asked` for one, and for shards.
    #[doc(hidden)]
    pub fn of_output(path: &Path, asked: Option<Self>, has_shards: bool) -> Result<Self> {
        match Self::from_extension(path) {
            Ok(Self::Safetensors) if has_shards && !path.is_dir() => {
                let reason =
                    "shards go into a folder, and this is named as a file: leave the extension out";
                Err(ErrorKind::Unsupported(reason.into()).at(path))
            }
            Err(_) if has_shards => Ok(asked.unwrap_or(Self::Safetensors)),
            Err(_)
                if asked.is_none()
                    && (index::is_index(&shown(path))
                        || matches!(index::start_in(path), Ok(Some(_)))) =>
            {
                let reason = "a checkpoint's folder needs a largest shard, such as 5GB: give \
                              --max-shard-size, or max_shard_size in Python or Rust";
                Err(ErrorKind::Unsupported(reason.into()).at(path))
            }
            named => asked.map_or(named, Ok),
        }
    }
}
