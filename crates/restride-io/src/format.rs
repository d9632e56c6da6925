//! The file formats, and their names.

use std::path::Path;

use crate::{ErrorKind, Result};

/// A way to keep arrays in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's .npy, versions 1 to 3: one array.
    Npy,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Npy];

    /// The format's name, which is also its extension: `npy`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Npy => "npy",
        }
    }

    /// The format of this name, in upper or lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|format| name.eq_ignore_ascii_case(format.name()))
    }

    /// The format that a path's extension names. The file is not looked at.
    pub fn from_extension(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let format = path.extension().and_then(|name| Self::from_name(name.to_str()?));
        format.ok_or_else(|| ErrorKind::UnknownExtension.at(path))
    }
}
