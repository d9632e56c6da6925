//! What can go wrong with a file.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use crate::Format;

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, and the file that it concerns.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    kind: ErrorKind,
}

impl Error {
    /// The file, as the caller named it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// Why a file could not be read or written.
#[derive(Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    Io(io::Error),
    /// The output exists, and replacing it was not asked for.
    Exists,
    /// The name's extension is not that of any [`Format`].
    UnknownExtension,
    /// The file is damaged or is no array file, for this reason.
    Malformed(String),
    /// The file may be sound, but this cannot be done with it, for this reason.
    Unsupported(String),
    /// The engine refused a shape, a type or an allocation.
    Engine(restride::Error),
}

impl ErrorKind {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), kind: self }
    }

    pub(crate) fn bad_header(reason: impl fmt::Display) -> Self {
        Self::Malformed(format!("bad header: {reason}"))
    }

    /// Arrays are mapped and outputs renamed, which only a regular file allows.
    pub(crate) fn unless_regular(metadata: &std::fs::Metadata) -> Result<(), Self> {
        if metadata.is_file() {
            return Ok(());
        }
        let found = if metadata.is_dir() { "a directory" } else { "a pipe or a device" };
        Err(Self::Unsupported(format!("it is {found}, not a regular file")))
    }
}

impl From<io::Error> for ErrorKind {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<restride::Error> for ErrorKind {
    fn from(error: restride::Error) -> Self {
        Self::Engine(error)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Exists => f.write_str("the file exists"),
            Self::UnknownExtension => {
                let known: Vec<_> = Format::ALL.iter().map(|format| format.name()).collect();
                write!(f, "unknown extension (known: .{})", known.join(", ."))
            }
            Self::Malformed(reason) | Self::Unsupported(reason) => f.write_str(reason),
            Self::Engine(error) => error.fmt(f),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.kind)
    }
}

impl std::error::Error for Error {}
