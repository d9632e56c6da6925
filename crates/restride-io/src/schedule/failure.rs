//! Why a schedule could not be made or run.

use std::io;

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
