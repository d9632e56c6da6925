//! What can go wrong with a model.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// The result of optimising a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, and the file that it concerns.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    kind: ErrorKind,
}

impl Error {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// Why a model could not be optimised.
#[derive(Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    Io(io::Error),
    /// The output exists, and replacing it was not asked for.
    Exists,
    /// The file is damaged or is no ONNX model, for this reason.
    Malformed(String),
    /// The model may be sound, but this cannot be done with it, for this reason.
    Unsupported(String),
    /// An option does not fit the model, for this reason.
    BadOption(String),
}

impl ErrorKind {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), kind: self }
    }
}

impl From<io::Error> for ErrorKind {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Exists => f.write_str("the file exists"),
            Self::Malformed(reason) | Self::Unsupported(reason) | Self::BadOption(reason) => {
                f.write_str(reason)
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.kind)
    }
}

impl std::error::Error for Error {}

/// A result whose file the caller knows.
pub(crate) type Outcome<T = ()> = Result<T, ErrorKind>;
