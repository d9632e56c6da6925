//! Saving one array by name into a .npz or .safetensors file that has others.
//!
//! The file is written anew with all that it held. If another writer replaces it meanwhile, the work
//! starts again from that writer's file, so neither array is lost.

use std::path::Path;

use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::contents::{Contents, Item};
use crate::formats::table;
use crate::open::options::OpenOptions;

/// The file that an array is saved into, as it was when the work began.
pub(super) struct Container {
    /// There is none if the path led to nothing, or to no file of this format.
    old: Option<ArrayFile>,
    format: Format,
}

impl Container {
    pub fn open(path: &Path, format: Format, memory: Option<usize>) -> Result<Self> {
        let options = memory.into_iter().fold(OpenOptions::new(), OpenOptions::memory);
        let found = format_at(path, format);
        if let Some(other) = found.filter(|&other| other != format && other.has_names()) {
            let reason =
                format!("it is a .{other} file, whose other arrays a .{format} file would lose");
            return Err(ErrorKind::Unsupported(reason).at(path));
        }
        let old = (found == Some(format)).then(|| options.open(path)).transpose()?;
        Ok(Self { old, format })
    }

    /// All that the file holds, with the array in its place. Its own metadata comes before the array's.
    pub fn with<'a>(
        &self,
        name: &str,
        array: &Item<'a>,
        own: &Contents<'a>,
    ) -> Option<Contents<'a>> {
        let mut all = Contents::from(self.old.as_ref()?);
        all.insert(name, array.clone());
        for (key, text) in &own.metadata {
            all.metadata.entry(key.clone()).or_insert_with(|| text.clone());
        }
        Some(all)
    }

    /// Whether no other writer has replaced the file.
    pub fn is_as_found(&self, path: &Path) -> bool {
        match &self.old {
            Some(old) => old.file.input.is_at(path),
            None => format_at(path, self.format) != Some(self.format),
        }
    }
}

/// The format of the file at a path. One that cannot be read may hold arrays, so it counts as of the
/// `wanted` format, and opening it will say why it cannot.
fn format_at(path: &Path, wanted: Format) -> Option<Format> {
    let recognised = |file| table::recognise(&file, path).ok().flatten();
    path.is_file().then(|| std::fs::File::open(path).map_or(Some(wanted), recognised))?
}
