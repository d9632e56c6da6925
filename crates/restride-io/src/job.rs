//! What one read or one save may use, and how it reports.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use crate::error::{Error, ErrorKind};

/// How far a read or a save has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The share of `total` that is done. With several passes, each counts for a part of it.
    pub done: u64,
    /// The bytes of all the elements that come out.
    pub total: u64,
}

type Callback = dyn Fn(Progress) -> ControlFlow<()> + Send + Sync;

/// The options that reading and saving share.
#[derive(Clone, Default)]
pub(crate) struct Resources {
    pub memory: Option<usize>,
    pub scratch: Option<PathBuf>,
    pub progress: Option<Arc<Callback>>,
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Resources");
        fields.field("memory", &self.memory).field("scratch", &self.scratch).finish_non_exhaustive()
    }
}

/// The setters of a type that has a field `resources`.
macro_rules! resource_options {
    ($default_scratch:literal) => {
        /// The most memory to use, in bytes, index tables included. The default is what those
        /// need, and a share of what the machine, the cgroup and the process have free.
        pub fn memory(mut self, bytes: usize) -> Self {
            self.resources.memory = Some(bytes);
            self
        }

        /// The folder for scratch files, which hold what fits neither the memory nor one pass. They
        /// have no names, and vanish however the process ends.
        #[doc = $default_scratch]
        pub fn scratch(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
            self.resources.scratch = Some(folder.into());
            self
        }

        /// A function to call on the calling thread, about ten times a second or more. If it
        /// breaks, the work ends with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled).
        pub fn progress(
            mut self,
            report: impl Fn($crate::Progress) -> std::ops::ControlFlow<()> + Send + Sync + 'static,
        ) -> Self {
            self.resources.progress = Some(std::sync::Arc::new(report));
            self
        }
    };
}

pub(crate) use resource_options;

/// A read or a save under way.
pub(crate) struct Job<'a> {
    /// The file to blame when the output fails.
    pub output: &'a Path,
    pub scratch: &'a Path,
    report: Option<Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>>,
    size: Size,
    work_done: u64,
}

/// How much there is to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    /// The bytes of the output's elements.
    pub bytes: u64,
    /// The bytes handled, in all passes.
    pub work: u64,
}

impl<'a> Job<'a> {
    pub fn new(resources: &'a Resources, output: &'a Path, scratch: &'a Path, size: Size) -> Self {
        let scratch = resources.scratch.as_deref().unwrap_or(scratch);
        let report = resources.progress.as_deref().map(|report| Box::new(report) as _);
        Self { output, scratch, report, size, work_done: 0 }
    }

    /// A job that is one step of another. `advance` gets the bytes that have come out since its last
    /// call, and may cancel.
    pub fn nested(
        [output, scratch]: [&'a Path; 2],
        size: Size,
        mut advance: impl FnMut(u64) -> ControlFlow<()> + 'a,
    ) -> Self {
        let mut reported = 0;
        let report = move |Progress { done, .. }| advance(done - mem::replace(&mut reported, done));
        Self { output, scratch, report: Some(Box::new(report)), size, work_done: 0 }
    }

    /// As [`advance`](Self::advance), for a callback.
    pub fn poll(&mut self, work: u64) -> ControlFlow<()> {
        if self.advance(work).is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    /// Reports more work done, and says whether to go on.
    pub fn advance(&mut self, work: u64) -> Result<(), ErrorKind> {
        let Some(report) = &mut self.report else { return Ok(()) };
        self.work_done = self.work_done.saturating_add(work).min(self.size.work);
        let share = u128::from(self.work_done) * u128::from(self.size.bytes);
        let done = share.checked_div(self.size.work.into()).map_or(self.size.bytes, |n| n as u64);
        match report(Progress { done, total: self.size.bytes }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(ErrorKind::Cancelled),
        }
    }

    /// Reports that all is done. This is the last chance to cancel.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.advance(u64::MAX).map_err(|kind| self.fault(kind))
    }

    pub fn fault(&self, kind: impl Into<ErrorKind>) -> Error {
        kind.into().at(self.output)
    }
}

/// A reader for another library's copying loop, which reports progress and keeps its own failure
/// apart from the writer's.
pub(crate) struct Metered<'j, 'a, R> {
    pub reader: R,
    pub job: &'j mut Job<'a>,
    pub failure: Option<ErrorKind>,
}

impl<R: Read> Read for Metered<'_, '_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer).map_err(ErrorKind::Io);
        read.and_then(|count| self.job.advance(count as u64).map(|()| count)).map_err(|kind| {
            self.failure = Some(kind);
            io::ErrorKind::Other.into()
        })
    }
}

impl<R: Seek> Seek for Metered<'_, '_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.reader.seek(to)
    }
}
