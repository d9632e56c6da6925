//! Saving one array by name into a .npz or .safetensors file that has others.
//!
//! The file is written anew with all that it held. If another writer replaces it meanwhile, the work
//! starts again from that writer's file, so neither array is lost.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use crate::error::{ErrorKind, Result};
use crate::format::Format;
use crate::formats::catalog::file::ArrayFile;
use crate::formats::contents::{Contents, Item};
use crate::formats::table;
use crate::open::options::OpenOptions;
use crate::store::remote::{Revision, is_url};

/// The file that an array is saved into, as it was when the work began.
pub(super) struct Container {
    /// There is none if the path led to nothing, or to no file of this format.
    old: Option<ArrayFile>,
    format: Format,
}

impl Container {
    pub fn open(options: &OpenOptions, path: &Path, format: Format) -> Result<Self> {
        if is_url(path) {
            return Self::at_url(options, path, format);
        }
        let found = format_at(path, format);
        if let Some(other) = found.filter(|&other| other != format && other.has_names()) {
            return Err(would_lose(other, format).at(path));
        }
        let old = (found == Some(format)).then(|| options.open(path)).transpose()?;
        Ok(Self { old, format })
    }

    /// Likewise for an object.
    fn at_url(options: &OpenOptions, url: &Path, format: Format) -> Result<Self> {
        let old = match options.open(url) {
            Err(error) if matches!(error.kind(), ErrorKind::Io(it) if it.kind() == NotFound) => {
                None
            }
            old => Some(old?),
        };
        match old.as_ref().map(ArrayFile::format).filter(|&other| other != format) {
            Some(other) => Err(would_lose(other, format).at(url)),
            None => Ok(Self { old, format }),
        }
    }

    /// The object that it was opened from.
    pub fn revision(&self) -> Option<&Revision> {
        Some(&self.old.as_ref()?.file.input.object.as_ref()?.revision)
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

fn would_lose(found: Format, format: Format) -> ErrorKind {
    ErrorKind::Unsupported(format!(
        "it is a .{found} file, whose other arrays a .{format} file would lose"
    ))
}

/// The format of the file at a path. One that cannot be read may hold arrays, so it counts as of the
/// `wanted` format, and opening it will say why it cannot.
fn format_at(path: &Path, wanted: Format) -> Option<Format> {
    let recognised = |file: std::fs::File| table::recognise(&file, path).ok().flatten();
    path.is_file().then(|| std::fs::File::open(path).map_or(Some(wanted), recognised))?
}
