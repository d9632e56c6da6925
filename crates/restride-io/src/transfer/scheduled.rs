//! A planned copy, and running a schedule as part of a job.

use std::fmt;

use restride::{AnyView, Chain};

use crate::error::{ErrorKind, Result};
use crate::formats::catalog::stored::StoredArray;
use crate::job::Job;
use crate::lazy::LazyArray;
use crate::schedule::plan::passes::Schedule;
use crate::schedule::run::source::{ChunkedSource, MemorySource, Source};
use crate::store::failure::Failure;
use crate::store::output::{Output, OutputKind};

/// A planned copy. It prints for `--explain`.
pub(crate) trait Transfer: fmt::Display {
    /// What [`run`](Self::run) will report, all told.
    fn work(&self) -> u64;

    /// The output must be of the kind that was planned for.
    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()>;
}

/// Runs a schedule, and blames each failure on its file. `stored` is the array that is read.
pub(super) fn run(
    schedule: &Schedule,
    source: (&dyn Source, &Chain),
    stored: Option<&StoredArray>,
    output: Output<'_>,
    job: &mut Job<'_>,
) -> Result<()> {
    let scratch = job.scratch;
    let outcome = schedule.run(source, output, scratch, &mut |work| job.poll(work));
    outcome.map_err(|failure| match (failure, stored) {
        (Failure::Part(error), _) => error,
        (failure @ (Failure::Read(_) | Failure::Damaged(_)), Some(stored)) => {
            match stored.store() {
                Some(_) => stored.fault(failure.into_kind()),
                None => failure.into_kind().at(stored.path()),
            }
        }
        (failure @ Failure::Scratch(_), _) => failure.into_kind().at(scratch),
        (failure, _) => job.fault(failure.into_kind()),
    })
}

/// The copy of a view whose sources are all in memory.
pub(super) struct MemoryTransfer<'a> {
    source: MemorySource<'a>,
    schedule: Schedule,
}

impl<'a> MemoryTransfer<'a> {
    pub fn new(view: AnyView<'a>, to: OutputKind<'_>, memory: usize) -> Result<Self, ErrorKind> {
        let source = MemorySource(view);
        let schedule =
            Schedule::new(source.0.chain(), &source, to, memory).map_err(Failure::into_kind)?;
        Ok(Self { source, schedule })
    }
}

impl Transfer for MemoryTransfer<'_> {
    fn work(&self) -> u64 {
        self.schedule.work()
    }

    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        run(&self.schedule, (&self.source, self.source.0.chain()), None, output, job)
    }
}

impl fmt::Display for MemoryTransfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schedule.fmt(f)
    }
}

/// The copy of a view whose one source is another library's array.
pub(super) struct LazyTransfer<'a> {
    view: AnyView<'a>,
    schedule: Schedule,
}

impl<'a> LazyTransfer<'a> {
    pub fn new(view: AnyView<'a>, to: OutputKind<'_>, memory: usize) -> Result<Self, ErrorKind> {
        let chunking = Self::array(&view).chunking(view.chain());
        let schedule = Schedule::new(view.chain(), chunking, to, memory);
        Ok(Self { schedule: schedule.map_err(Failure::into_kind)?, view })
    }

    fn array<'v>(view: &'v AnyView<'_>) -> &'v LazyArray {
        LazyArray::of(view.first_backing()).expect("it is the view's one source")
    }
}

impl Transfer for LazyTransfer<'_> {
    fn work(&self) -> u64 {
        self.schedule.work()
    }

    fn run(&self, output: Output<'_>, job: &mut Job<'_>) -> Result<()> {
        let chain = self.view.chain();
        let chunks = Self::array(&self.view).chunks(chain);
        run(&self.schedule, (&ChunkedSource(&chunks), chain), None, output, job)
    }
}

impl fmt::Display for LazyTransfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = &Self::array(&self.view).chunking(self.view.chain()).sides;
        write!(f, "another library's array, asked for in chunks of {sides:?}\n{}", self.schedule)
    }
}
