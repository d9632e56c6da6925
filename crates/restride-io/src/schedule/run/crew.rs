//! Threads that work through the chunks of one box.
//!
//! They last as long as the box, so there is no pool to rebuild after a fork. What they keep from
//! box to box, their buffers and codecs, belongs to the crew.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use super::buffer::Buffer;
use super::watch::{Pulse, Relay, Relayed, join, spawn};
use crate::schedule::failure::{Failure, Result};

/// Does every task. The calling thread is the first worker, and takes the first task.
pub(super) fn share<W: Send, T: Send>(
    workers: &mut [W],
    tasks: impl Iterator<Item = Result<T>> + Send,
    pulse: &mut dyn Pulse,
    work: impl Fn(&mut W, T) -> Result<()> + Sync,
) -> Result<()> {
    let (own, others) = workers.split_first_mut().expect("a crew has a worker");
    let (tasks, relay) = (Mutex::new(tasks.fuse()), &Relay::default());
    let next = || lock(&tasks).next();
    let serve = &|worker: &mut W, mut task: Option<Result<T>>, pulse: &mut dyn Pulse| {
        let all = || {
            while let Some(now) = task {
                pulse.pulse(0)?;
                work(worker, now?)?;
                task = next();
            }
            Ok(())
        };
        restride::with_threads(1, all).inspect_err(|_| relay.stop())
    };
    thread::scope(|scope| {
        let mut pulse = Relayed { relay, watch: pulse };
        let (first, mut started) = (next(), Vec::new());
        for (worker, task) in others.iter_mut().zip(std::iter::from_fn(next)) {
            started.push(spawn(scope, "chunk", move || serve(worker, Some(task), &mut &*relay))?);
        }
        let own = serve(own, first, &mut Both(relay, &mut pulse));
        let outcomes: Vec<_> = started.into_iter().map(join).collect();
        Failure::first_cause([own].into_iter().chain(outcomes))
    })
}

/// Stops when the caller cancels, and when another worker has failed.
struct Both<'a>(&'a Relay, &'a mut dyn Pulse);

impl Pulse for Both<'_> {
    fn pulse(&mut self, work: u64) -> Result<()> {
        self.0.pulse(0).and_then(|()| self.1.pulse(work))
    }
}

/// A panic elsewhere goes on when its thread is joined.
pub(super) fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker's buffer, which is made when it is first needed.
pub(super) struct Spare {
    pub len: usize,
    buffer: Option<Buffer>,
}

impl Spare {
    pub fn new(len: usize) -> Self {
        Self { len, buffer: None }
    }

    pub fn bytes(&mut self) -> Result<&mut [u8]> {
        let buffer = self.buffer.take().map_or_else(|| Buffer::new(0, self.len), Ok)?;
        Ok(self.buffer.insert(buffer).bytes())
    }
}
