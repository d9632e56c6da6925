//! What the planner and the kernels know of the processor, and how many threads they may use.

mod caches;
mod isa;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::cell::Cell;
use std::env;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use self::isa::Isa;
#[cfg(target_arch = "x86_64")]
pub(crate) use self::x86::{HasAvx2, HasAvx512};
use crate::once::get_or_make;

/// The processor, as far as plans depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Machine {
    pub isa: Isa,
    /// The bytes of each core's first-level data cache, which holds a panel.
    pub l1: usize,
    /// The bytes of each core's second-level cache, which holds a tile and the next one.
    pub l2: usize,
    /// The bytes read and written from which on a job no longer fits the caches.
    pub cached: usize,
    /// The bytes read and written that make it worth waking another thread.
    pub per_thread: usize,
    /// The bytes read and written that take long enough to time. No job has so many if tuning is off.
    pub trial: usize,
}

fn detect() -> Machine {
    let isa = match env::var("RESTRIDE_SIMD").as_deref() {
        Ok("off" | "0") => Isa::Portable,
        Ok("avx2") => Isa::best().narrow(),
        _ => Isa::best(),
    };
    let [l1, l2, l3] =
        Isa::cache_sizes().or_else(caches::from_system).unwrap_or([32 << 10, 512 << 10, 16 << 20]);
    Machine {
        isa,
        l1: l1.clamp(16 << 10, 64 << 10),
        l2: l2.clamp(256 << 10, 2 << 20),
        // Other cores use the last-level cache too, and a very large one is slow to reach.
        cached: (l3 / 2).clamp(2 << 20, 24 << 20),
        per_thread: 512 << 10,
        trial: match env::var("RESTRIDE_TUNING").as_deref() {
            Ok("off" | "0") => usize::MAX,
            _ => 2 << 20,
        },
    }
}

impl Machine {
    #[inline]
    pub fn current() -> Self {
        #[cfg(test)]
        if let Some(machine) = PRETENDED.get() {
            return machine;
        }
        static DETECTED: OnceLock<Machine> = OnceLock::new();
        *get_or_make(&DETECTED, detect)
    }

    /// Plans on this thread as if for this machine, so that small arrays can test every path.
    #[cfg(test)]
    pub fn pretend<R>(self, run: impl FnOnce() -> R) -> R {
        let before = PRETENDED.replace(Some(self));
        let result = run();
        PRETENDED.set(before);
        result
    }
}

#[cfg(test)]
thread_local! {
    static PRETENDED: Cell<Option<Machine>> = const { Cell::new(None) };
}

/// Zero stands for "not set" in both.
static PROCESS_THREADS: AtomicUsize = AtomicUsize::new(0);
thread_local! {
    static SCOPED_THREADS: Cell<usize> = const { Cell::new(0) };
}

fn default_threads() -> usize {
    let asked = env::var("RESTRIDE_THREADS").ok().and_then(|text| text.trim().parse().ok());
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    asked.filter(|&threads| threads > 0).unwrap_or_else(cores)
}

/// The most threads that work started on this thread will use. Small jobs use fewer.
///
/// It is the first that is set of [`with_threads`], [`set_threads`], the environment variable
/// `RESTRIDE_THREADS`, and the number of cores that the process may use.
pub fn threads() -> usize {
    static DEFAULT: OnceLock<usize> = OnceLock::new();
    match (SCOPED_THREADS.get(), PROCESS_THREADS.load(Ordering::Relaxed)) {
        (0, 0) => *get_or_make(&DEFAULT, default_threads),
        (0, threads) | (threads, _) => threads,
    }
}

/// Sets [`threads`] for the whole process. Zero restores the default.
pub fn set_threads(threads: usize) {
    PROCESS_THREADS.store(threads, Ordering::Relaxed);
}

/// Sets [`threads`] while `run` runs on this thread. Zero means the process's setting.
///
/// ```
/// let view = restride::View::from_slice(&[1, 2, 3, 4], [2, 2])?;
/// let copy = restride::with_threads(1, || view.transpose().to_vec())?;
/// assert_eq!(copy, [1, 3, 2, 4]);
/// # Ok::<(), restride::Error>(())
/// ```
pub fn with_threads<R>(threads: usize, run: impl FnOnce() -> R) -> R {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            SCOPED_THREADS.set(self.0);
        }
    }
    let _restore = Restore(SCOPED_THREADS.replace(threads));
    run()
}
