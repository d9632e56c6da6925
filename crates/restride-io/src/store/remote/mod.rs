//! Objects on a server: in S3, Google Cloud Storage or Azure, or behind HTTP.
//!
//! | file | job |
//! |---|---|
//! | `url`, `options` | where an object is, how to reach it, and which of that is secret |
//! | `client`, `errors` | single requests, by the crate `object_store` |
//! | `object` | reading one version of an object by ranges |
//! | `stage` | writing objects by way of local files |
//!
//! Every request blocks its thread. Requests run side by side on threads of their own.

#[cfg_attr(not(feature = "remote"), path = "no_client.rs")]
mod client;
#[cfg(feature = "remote")]
mod errors;
pub(crate) mod object;
mod options;
#[cfg(feature = "remote")]
mod settings;
pub(crate) mod stage;
mod url;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

pub use self::options::StorageOptions;
pub(crate) use self::url::Url;
pub use self::url::{is_url, shown, with_urls_shown};

/// The most requests that one job has under way.
pub(crate) const REQUESTS: usize = 64;
/// How often a thread that waits for requests asks whether to go on.
const TICK: Duration = Duration::from_millis(50);

/// What tells an object from another that has had its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Revision {
    pub len: u64,
    pub tag: Option<String>,
    /// The number by which some services tell the versions of an object apart.
    pub generation: Option<String>,
    /// In seconds, or 0 if the server does not say.
    pub modified: i64,
}

impl Revision {
    /// Whether the bytes are the same, as far as the server tells. Mirrors differ in their times.
    pub fn has_bytes_of(&self, other: &Self) -> bool {
        (self.len, &self.tag) == (other.len, &other.tag)
            && (self.tag.is_some() || self.modified == other.modified)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.len, self.modified, self.tag.as_deref().unwrap_or_default())
    }
}

/// Which bytes of an object to ask for.
#[derive(Clone)]
pub(crate) enum Span {
    All,
    /// It may end beyond the object.
    Range(Range<u64>),
    /// So many at its end.
    Last(u64),
}

/// When a write may take place.
#[derive(Clone, Copy)]
pub(crate) enum When<'a> {
    Always,
    /// Else it fails with [`io::ErrorKind::AlreadyExists`].
    Absent,
    /// Likewise.
    Still(&'a Revision),
}

/// The objects below a prefix with their lengths, and the prefixes below it, by their paths from there.
#[derive(Default)]
pub(crate) struct Listed {
    pub objects: Vec<(String, u64)>,
    pub folders: Vec<String>,
}

/// The failure of a request, which says nothing about the bytes that it was for.
#[derive(Debug)]
pub(crate) struct RequestError(String);

impl RequestError {
    pub fn io(kind: io::ErrorKind, reason: impl Into<String>) -> io::Error {
        io::Error::new(kind, Self(reason.into()))
    }

    pub fn changed() -> io::Error {
        Self::io(io::ErrorKind::Other, "the object changed while it was being read")
    }
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for RequestError {}

/// Whether the system or a server has failed, and not a reader that found fault with the bytes.
pub(crate) fn is_external(error: &io::Error) -> bool {
    error.raw_os_error().is_some() || error.get_ref().is_some_and(|it| it.is::<RequestError>())
}

/// Takes an object that is not there for nothing.
pub(crate) fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Does every task on up to so many threads, and gives the results in order. The first failure ends it.
/// `tick` is called on this thread meanwhile, and may fail too.
pub(crate) fn side_by_side<T: Send, R: Send, E: Send + From<io::Error>>(
    (tasks, threads): (Vec<T>, usize),
    tick: &mut dyn FnMut() -> Result<(), E>,
    work: impl Fn(T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    if tasks.len() <= 1 {
        return tick().and_then(|()| tasks.into_iter().map(work).collect());
    }
    let (count, stop) = (tasks.len(), &AtomicBool::new(false));
    let tasks = Mutex::new(tasks.into_iter().enumerate());
    let next = &|| tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let (mut done, work) = (Vec::with_capacity(count), &work);
    thread::scope(|scope| {
        let mut run = || {
            let (send, results) = mpsc::channel();
            for send in vec![send; threads.min(count)] {
                thread::Builder::new().name("request".into()).spawn_scoped(scope, move || {
                    while let Some((number, task)) = next().filter(|_| !stop.load(Relaxed)) {
                        _ = send.send(work(task).map(|result| (number, result)));
                    }
                })?;
            }
            loop {
                match results.recv_timeout(TICK) {
                    Ok(result) => done.push(result?),
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok::<_, E>(()),
                }
                tick()?;
            }
        };
        run().inspect_err(|_| stop.store(true, Relaxed))
    })?;
    done.sort_unstable_by_key(|(number, _)| *number);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
