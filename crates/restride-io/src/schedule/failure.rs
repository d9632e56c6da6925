//! Why a schedule could not be made or run.

use std::{fmt, io};

use super::plan::Size;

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
    Cancelled,
}

impl Failure {
    /// The outcome of threads that stop each other. One that was stopped says only that it was
    /// cancelled.
    pub(super) fn first_cause(outcomes: impl IntoIterator<Item = Result<()>>) -> Result<()> {
        let failures = outcomes.into_iter().filter_map(Result::err);
        failures.min_by_key(|failure| matches!(failure, Self::Cancelled)).map_or(Ok(()), Err)
    }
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
            Self::Damaged(reason) => f.write_str(reason),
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
