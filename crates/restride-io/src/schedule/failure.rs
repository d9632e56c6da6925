//! Why a schedule could not be made or run.

use std::{fmt, io};

use super::plan::Size;

pub(super) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A failure, by the file that it concerns.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Of the input. One that has shrunk gives [`io::ErrorKind::UnexpectedEof`].
    Read(io::Error),
    Write(io::Error),
    Scratch(io::Error),
    /// The chain's tables, or single elements, do not fit the budget.
    Budget {
        needed: usize,
        given: usize,
    },
    Engine(restride::Error),
    Cancelled,
}

impl From<restride::Error> for Failure {
    fn from(error: restride::Error) -> Self {
        Self::Engine(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(error) | Self::Write(error) => error.fmt(f),
            Self::Scratch(error) => write!(f, "scratch file: {error}"),
            &Self::Budget { needed, given } => write!(
                f,
                "a memory budget of {} is too small: the index tables and one element need {}",
                Size(given as u64),
                Size(needed as u64)
            ),
            Self::Engine(error) => error.fmt(f),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}
