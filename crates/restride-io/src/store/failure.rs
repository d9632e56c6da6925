//! Why a copy could not be planned or run.

use std::io;

use crate::error::{Error, ErrorKind};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// A failure, by the file that it concerns.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Of the input. One that has shrunk gives [`io::ErrorKind::UnexpectedEof`].
    Read(io::Error),
    /// A chunk of the input cannot be decoded, for this reason.
    Damaged(String),
    Write(io::Error),
    Scratch(io::Error),
    /// The chain's tables, or single elements or chunks, do not fit the budget.
    Budget {
        needed: usize,
        given: usize,
    },
    Engine(restride::Error),
    /// A part of a join could not be read.
    Part(Error),
    Cancelled,
}

impl Failure {
    /// The outcome of threads that stop each other. One that was stopped says only that it was
    /// cancelled.
    pub fn first_cause(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
        let failures = outcomes.into_iter().filter_map(Result::err);
        failures.min_by_key(|failure| matches!(failure, Self::Cancelled)).map_or(Ok(()), Err)
    }

    pub fn into_kind(self) -> ErrorKind {
        match self {
            Self::Read(error) if error.kind() == io::ErrorKind::UnexpectedEof => ErrorKind::Changed,
            Self::Read(error) | Self::Write(error) | Self::Scratch(error) => error.into(),
            Self::Damaged(reason) => ErrorKind::Malformed(reason),
            Self::Budget { needed, given } => ErrorKind::Budget { needed, given },
            Self::Engine(error) => error.into(),
            Self::Part(error) => ErrorKind::Unsupported(error.to_string()),
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }
}

impl From<restride::Error> for Failure {
    fn from(error: restride::Error) -> Self {
        Self::Engine(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if let ErrorKind::Cancelled = error.kind() { Self::Cancelled } else { Self::Part(error) }
    }
}
