//! Sharing a range of work between threads.

use std::ops::Range;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon_core::{Scope, ThreadPool, ThreadPoolBuilder};

/// No job gains from more threads than this, whatever it asks for.
const MOST_THREADS: usize = 512;
/// Putting the caller to sleep and waking it costs about this much, so a shorter wait is spun out.
const SPIN: Duration = Duration::from_micros(100);

/// Deals out `0..items` in ranges, to this thread and up to `threads - 1` others.
#[inline]
pub(crate) fn share(threads: usize, items: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    match threads.min(items).min(MOST_THREADS) {
        0 | 1 => work(0..items),
        threads => share_between(threads, items, work),
    }
}

fn share_between(threads: usize, items: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let (next, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
    // Ranges shrink as the work runs out: few seams, and a slow thread holds no one up for long.
    let end = |start: usize| {
        start + (items - start).div_ceil(2 * threads).max(items / (32 * threads)).min(items - start)
    };
    let take_turns = || {
        let claim = |start| (start < items).then(|| end(start));
        while let Ok(start) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim) {
            work(start..end(start));
        }
        finished.fetch_add(1, Ordering::Relaxed);
    };
    fn lead<'s>(
        scope: &Scope<'s>,
        threads: usize,
        turns: &'s (dyn Fn() + Sync),
        finished: &AtomicUsize,
    ) {
        (1..threads).for_each(|_| scope.spawn(|_| turns()));
        turns();
        let start = Instant::now();
        while finished.load(Ordering::Relaxed) < threads && start.elapsed() < SPIN {
            // A worker may be waiting for this very core.
            std::thread::yield_now();
        }
    }
    // A caller that is already on a rayon pool keeps the work there.
    if rayon_core::current_thread_index().is_some() {
        rayon_core::in_place_scope(|scope| lead(scope, threads, &take_turns, &finished));
    } else if let Some(pool) = pool(threads - 1) {
        pool.in_place_scope(|scope| lead(scope, threads, &take_turns, &finished));
    } else {
        work(0..items);
    }
}

/// A pool of at least `workers` threads, unless the system refuses them.
///
/// Rayon's global pool would hang a child of `fork`, which has none of its threads. This one is
/// replaced when the process changes. It takes no lock, since a fork could leave one held.
fn pool(workers: usize) -> Option<&'static ThreadPool> {
    static POOL: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let current = POOL.load(Ordering::Acquire);
        // SAFETY: the pointer is null or from a box that is never freed.
        let ours = unsafe { current.as_ref() }.filter(|(owner, _)| *owner == process);
        let size = ours.map_or(0, |(_, pool)| pool.current_num_threads());
        if size >= workers {
            return ours.map(|(_, pool)| pool);
        }
        // Growing by doubling bounds the threads that outgrown pools leave asleep.
        let builder = ThreadPoolBuilder::new().num_threads(workers.max(2 * size));
        let pool = builder.thread_name(|index| format!("restride-{index}")).build().ok()?;
        let fresh = Box::into_raw(Box::new((process, pool)));
        if POOL.compare_exchange(current, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: the box was never shared.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}
