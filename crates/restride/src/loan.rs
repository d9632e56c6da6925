//! Lending out what a thread keeps from one job to the next.

use std::cell::Cell;
use std::thread::LocalKey;

pub(crate) type Kept<T> = Cell<Option<Box<T>>>;

/// Runs `work` on this thread's own value. A caller's function that starts a copy of its own finds
/// the value gone, and gets a new one.
#[inline(always)]
pub(crate) fn lend<T: Default>(kept: &'static LocalKey<Kept<T>>, work: impl FnOnce(&mut T)) {
    let mut value = kept.try_with(Cell::take).ok().flatten().unwrap_or_default();
    work(&mut value);
    // A thread that is ending has nowhere to keep it.
    let _ = kept.try_with(|kept| kept.set(Some(value)));
}
