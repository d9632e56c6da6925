//! The file formats, and their names.

use std::path::Path;

use crate::{ErrorKind, Result};

/// A way to keep arrays in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's .npy, versions 1 to 3: one array.
    Npy,
    /// NumPy's .npz: a zip archive of named .npy files, stored or deflated.
    Npz,
    /// Named tensors in C order and little-endian, and a map of text.
    Safetensors,
    /// The elements of one array, and nothing else.
    Raw,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Npy, Self::Npz, Self::Safetensors, Self::Raw];

    /// The format's name, which is also its extension: `npy`.
    pub const fn name(self) -> &'static str {
        self.extensions()[0]
    }

    pub(crate) const fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Npy => &["npy"],
            Self::Npz => &["npz"],
            Self::Safetensors => &["safetensors"],
            Self::Raw => &["raw", "bin", "dat"],
        }
    }

    /// Whether a file holds any number of arrays, each with a name.
    pub const fn has_names(self) -> bool {
        matches!(self, Self::Npz | Self::Safetensors)
    }

    /// The format of this name or extension, in upper or lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        let matches = |extension: &&str| name.eq_ignore_ascii_case(extension);
        Self::ALL.iter().copied().find(|format| format.extensions().iter().any(matches))
    }

    /// The format that a path's extension names. The file is not looked at.
    pub fn from_extension(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let format = path.extension().and_then(|name| Self::from_name(name.to_str()?));
        format.ok_or_else(|| ErrorKind::UnknownExtension.at(path))
    }
}
