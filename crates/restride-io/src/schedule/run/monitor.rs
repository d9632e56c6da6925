//! Progress and cancellation, and the threads that they reach.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use crate::store::failure::{Failure, Result};

/// The time between two reports.
const INTERVAL: Duration = Duration::from_millis(25);
/// Enough for a compressor and for lookups nested to their limit. It counts under `ulimit -v`.
const STACK: usize = 1 << 20;

/// What a stage calls between any two requests.
pub(crate) trait Monitor {
    /// Notes that `work` more is done, and fails if the run is to stop.
    fn tick(&mut self, work: u64) -> Result<()>;
}

/// Waits for a message, or for `None` once the sender has gone.
pub(super) fn receive<T>(from: &Receiver<T>, monitor: &mut dyn Monitor) -> Result<Option<T>> {
    loop {
        monitor.tick(0)?;
        match from.recv_timeout(INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {}
            outcome => return Ok(outcome.ok()),
        }
    }
}

pub(super) fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    name: &str,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    let builder = thread::Builder::new().name(format!("restride-{name}")).stack_size(STACK);
    let no_stack = |_| restride::Error::out_of_memory(STACK).into();
    builder.spawn_scoped(scope, work).map_err(no_stack)
}

/// Waits for a thread, and goes on with its panic if it had one.
pub(super) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
}

/// The caller's callback, on the caller's thread.
pub(crate) struct Reporter<'a> {
    progress: &'a mut dyn FnMut(u64) -> ControlFlow<()>,
    unreported: u64,
    due: Instant,
}

impl<'a> Reporter<'a> {
    pub fn new(progress: &'a mut dyn FnMut(u64) -> ControlFlow<()>) -> Self {
        Self { progress, unreported: 0, due: Instant::now() }
    }

    pub fn report(&mut self) -> Result<()> {
        self.due = Instant::now() + INTERVAL;
        match (self.progress)(std::mem::take(&mut self.unreported)) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Failure::Cancelled),
        }
    }
}

impl Monitor for Reporter<'_> {
    fn tick(&mut self, work: u64) -> Result<()> {
        self.unreported += work;
        if work > 0 || Instant::now() >= self.due { self.report() } else { Ok(()) }
    }
}

/// Carries other threads' progress to the caller's, and its cancellation back.
#[derive(Default)]
pub(crate) struct Relay {
    work: AtomicU64,
    stopped: AtomicBool,
}

impl Relay {
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// The work done since the last call.
    pub fn take(&self) -> u64 {
        self.work.swap(0, Ordering::Relaxed)
    }
}

impl Monitor for &Relay {
    fn tick(&mut self, work: u64) -> Result<()> {
        if work > 0 {
            self.work.fetch_add(work, Ordering::Relaxed);
        }
        if self.stopped.load(Ordering::Relaxed) { Err(Failure::Cancelled) } else { Ok(()) }
    }
}

/// The caller's end of a relay. Dropping it stops the other threads.
pub(crate) struct Relayed<'a> {
    pub relay: &'a Relay,
    pub monitor: &'a mut dyn Monitor,
}

impl Monitor for Relayed<'_> {
    fn tick(&mut self, work: u64) -> Result<()> {
        self.monitor.tick(work + self.relay.take())
    }
}

impl Drop for Relayed<'_> {
    fn drop(&mut self) {
        self.relay.stop();
    }
}
