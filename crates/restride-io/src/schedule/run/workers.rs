//! Threads that work through the chunks of one box.
//!
//! They last as long as the box, so there is no pool to rebuild after a fork. What they keep from
//! box to box, their buffers and codecs, belongs to their caller.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::buffer::Buffer;
use super::monitor::{Monitor, Relay, Relayed, join, spawn};
use crate::store::failure::{Failure, Result};

/// Does every task. The calling thread is the first worker, and takes the first task.
pub(super) fn share<W: Send, T: Send>(
    workers: &mut [W],
    tasks: impl Iterator<Item = Result<T>> + Send,
    monitor: &mut dyn Monitor,
    work: impl Fn(&mut W, T) -> Result<()> + Sync,
) -> Result<()> {
    let (own, others) = workers.split_first_mut().expect("there is a worker");
    let (tasks, relay) = (Mutex::new(tasks.fuse()), &Relay::default());
    let next = || lock(&tasks).next();
    let serve = &|worker: &mut W, mut task: Option<Result<T>>, monitor: &mut dyn Monitor| {
        let all = || {
            while let Some(now) = task {
                monitor.tick(0)?;
                work(worker, now?)?;
                task = next();
            }
            Ok(())
        };
        restride::with_threads(1, all).inspect_err(|_| relay.stop())
    };
    thread::scope(|scope| {
        let mut monitor = Relayed { relay, monitor };
        let (first, mut started) = (next(), Vec::new());
        for (worker, task) in others.iter_mut().zip(std::iter::from_fn(next)) {
            started.push(spawn(scope, "chunk", move || serve(worker, Some(task), &mut &*relay))?);
        }
        let own = serve(own, first, &mut EitherStops(relay, &mut monitor));
        let outcomes: Vec<_> = started.into_iter().map(join).collect();
        Failure::first_cause([own].into_iter().chain(outcomes))
    })
}

/// Stops when the caller cancels, and when another worker has failed.
struct EitherStops<'a>(&'a Relay, &'a mut dyn Monitor);

impl Monitor for EitherStops<'_> {
    fn tick(&mut self, work: u64) -> Result<()> {
        self.0.tick(0).and_then(|()| self.1.tick(work))
    }
}

/// A panic elsewhere goes on when its thread is joined.
pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker's buffer, which is made when it is first needed.
pub(super) struct LazyBuffer {
    pub len: usize,
    buffer: Option<Buffer>,
}

impl LazyBuffer {
    pub fn new(len: usize) -> Self {
        Self { len, buffer: None }
    }

    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        let buffer = self.buffer.take().map_or_else(|| Buffer::new(0, self.len), Ok)?;
        Ok(self.buffer.insert(buffer).bytes())
    }
}
