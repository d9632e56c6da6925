//! The file formats, and their names.

use std::fmt;
use std::str::FromStr;

/// A way to keep arrays in a file. It prints its name, and parses from that or from any of its
/// extensions, in upper or lower case.
///
/// ```
/// use restride_io::Format;
///
/// assert_eq!("bin".parse(), Ok(Format::Raw));
/// assert_eq!(Format::from_extension("model.safetensors")?.to_string(), "safetensors");
/// # Ok::<(), restride_io::Error>(())
/// ```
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
    /// A folder that holds an array in chunks, or a group of named ones. It needs the feature `zarr`.
    Zarr,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Npy, Self::Npz, Self::Safetensors, Self::Raw, Self::Zarr];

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
            Self::Zarr => &["zarr"],
        }
    }

    /// Whether a file can hold any number of arrays, each with a name. A Zarr store may also be one
    /// array without a name, which [`ArrayFile::has_names`](crate::ArrayFile::has_names) tells.
    pub const fn has_names(self) -> bool {
        matches!(self, Self::Npz | Self::Safetensors | Self::Zarr)
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let matches = |extension: &&str| name.eq_ignore_ascii_case(extension);
        Self::ALL.iter().copied().find(|format| format.extensions().iter().any(matches))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = restride::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::from_name(text.trim().trim_start_matches('.')).ok_or_else(|| {
            let known: Vec<_> = Self::ALL.iter().map(|format| format.name()).collect();
            let reason = format!("expected one of {}", known.join(", "));
            restride::Error::invalid(format_args!("format {text:?}"), reason)
        })
    }
}
