//! What can go wrong with a file.

use std::path::Path;
use std::{fmt, io};

use crate::format::Format;
use crate::store::remote::shown;

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, and the file that it concerns.
#[derive(Debug)]
pub struct Error {
    path: Box<Path>,
    array: Option<Box<str>>,
    kind: ErrorKind,
    /// Follows the message.
    note: &'static str,
}

impl Error {
    /// The file, as the caller named it. It is empty if the failure concerns no one file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name of the array, if the failure concerns one that has a name.
    pub fn array(&self) -> Option<&str> {
        self.array.as_deref()
    }

    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }

    pub(crate) fn with_note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    /// This error, for `path` if it is for `other`.
    pub(crate) fn renamed(self, other: &Path, path: &Path) -> Self {
        if *self.path == *other { Self { path: shown(path).into(), ..self } } else { self }
    }

    pub(crate) fn in_array(self, name: Option<&str>) -> Self {
        Self { array: name.map(Box::from), ..self }
    }
}

/// Why a file could not be read or written. The text in a variant is for people, and may change.
#[derive(Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    Io(io::Error),
    /// The output exists, and replacing it was not asked for.
    Exists,
    /// The name's extension is not that of any [`Format`].
    UnknownExtension,
    /// The file has no signature, and no element type was given to read it as raw data.
    UnknownFormat,
    /// No array has the name or matches the pattern that this text quotes.
    NoSuchArray(String),
    /// One array was wanted of several, which this text lists.
    NameNeeded(String),
    /// The input was shortened or rewritten after it was opened.
    Changed,
    /// The progress callback asked to stop.
    Cancelled,
    /// The memory budget is too small for what cannot be cut up: index tables, the list of arrays,
    /// an element, or a compressed chunk.
    #[non_exhaustive]
    Budget {
        /// A budget that holds the part that did not fit, in bytes.
        needed: usize,
        /// The budget, in bytes.
        given: usize,
    },
    /// The file is damaged or is no array file, for this reason.
    Malformed(String),
    /// The file may be sound, but this cannot be done with it, for this reason.
    Unsupported(String),
    /// The engine refused a shape, a type or an allocation.
    Engine(restride::Error),
}

impl ErrorKind {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: shown(path).into(), array: None, kind: self, note: "" }
    }

    pub(crate) fn bad_header(reason: impl fmt::Display) -> Self {
        Self::Malformed(format!("bad header: {reason}"))
    }

    /// Puts the part of the file that is at fault in front of the reason.
    pub(crate) fn within(self, part: impl fmt::Display) -> Self {
        match self {
            Self::Malformed(reason) => Self::Malformed(format!("{part}: {reason}")),
            Self::Unsupported(reason) => Self::Unsupported(format!("{part}: {reason}")),
            Self::Engine(error) => Self::Malformed(format!("{part}: {error}")),
            other => other,
        }
    }

    /// Inputs are read out of order and outputs renamed, which only a regular file allows.
    pub(crate) fn unless_regular(metadata: &std::fs::Metadata) -> Result<(), Self> {
        if metadata.is_file() {
            return Ok(());
        }
        Err(if metadata.is_dir() {
            io::Error::new(io::ErrorKind::IsADirectory, "it is a directory, not a regular file")
                .into()
        } else {
            Self::Unsupported("it is a pipe or a device, not a regular file".to_owned())
        })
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
                let known: Vec<_> =
                    Format::ALL.iter().flat_map(|format| format.extensions()).copied().collect();
                write!(f, "unknown extension (known: .{})", known.join(", ."))
            }
            Self::UnknownFormat => f.write_str(
                "it is not a .npy, .npz or .safetensors file, and raw data needs its element type",
            ),
            Self::Changed => f.write_str("the file shrank or changed while it was being read"),
            Self::Cancelled => f.write_str("interrupted"),
            Self::Budget { needed, given } => write!(
                f,
                "a memory budget of {given} bytes is too small: this needs {} MiB or more",
                needed.div_ceil(1 << 20)
            ),
            Self::NoSuchArray(reason)
            | Self::NameNeeded(reason)
            | Self::Malformed(reason)
            | Self::Unsupported(reason) => f.write_str(reason),
            Self::Engine(error) => error.fmt(f),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.as_os_str().is_empty() {
            write!(f, "{}: ", self.path.display())?;
        }
        if let Some(name) = &self.array {
            write!(f, "array {}: ", Quoted(name))?;
        }
        write!(f, "{}{}", self.kind, self.note)
    }
}

impl std::error::Error for Error {}

impl From<restride::Error> for Error {
    fn from(error: restride::Error) -> Self {
        ErrorKind::Engine(error).at(Path::new(""))
    }
}

/// A name from a file, for a message: in quotes, with control characters escaped, and cut short if
/// it would fill a screen.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 200;
        match self.0.char_indices().nth(SHOWN) {
            Some((end, _)) => write!(f, "{:?}…", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
