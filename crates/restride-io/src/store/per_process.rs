//! A value under a lock that a forked child never waits for.
//!
//! A child has only the thread that forked, so a lock that another thread held then is never
//! released in it. Each process therefore claims a value of its own, and leaves its parents' alone.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, PoisonError};

/// So many generations of forks get a value that lasts.
const GENERATIONS: usize = 8;

/// It is meant for caches, since a child starts with the default value.
pub(crate) struct PerProcess<T>([(AtomicU32, Mutex<Option<T>>); GENERATIONS]);

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self([const { (AtomicU32::new(0), Mutex::new(None)) }; GENERATIONS])
    }

    /// Runs a short function on this process's value.
    pub fn with<R>(&self, run: impl FnOnce(&mut T) -> R) -> R {
        self.as_process(std::process::id(), run)
    }

    fn as_process<R>(&self, id: u32, run: impl FnOnce(&mut T) -> R) -> R {
        let claim = |owner: &AtomicU32| owner.compare_exchange(0, id, SeqCst, SeqCst);
        match self.0.iter().find(|(owner, _)| claim(owner).err().is_none_or(|own| own == id)) {
            Some((_, value)) => {
                run(value.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_default())
            }
            None => run(&mut T::default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_has_its_own_value_while_its_parents_is_locked() {
        let count = PerProcess::<u32>::new();
        count.as_process(1, |parent| {
            *parent = 7;
            for id in 2..20 {
                assert_eq!(count.as_process(id, |child| std::mem::replace(child, id)), 0);
            }
        });
        assert_eq!([1, 2].map(|id| count.as_process(id, |value| *value)), [7, 2]);
    }
}
