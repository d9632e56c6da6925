//! Decoded copies of parts of open inputs, in scratch files. A process keeps those that it used last.

use std::collections::VecDeque;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::per_process::PerProcess;

/// The copies that a process keeps: enough for a loop over several members side by side.
pub(crate) const MOST_COPIES: usize = 8;

/// The one that was used last comes last.
static COPIES: PerProcess<VecDeque<(Key, Arc<File>)>> = PerProcess::new();

#[derive(Clone, Copy, PartialEq)]
struct Key {
    owner: u64,
    member: usize,
    version: u64,
}

/// Owns the copies of one open file's members, which are dropped with this.
#[derive(Debug)]
pub(crate) struct Copies(u64);

impl Copies {
    pub fn new() -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        Self(OWNERS.fetch_add(1, Relaxed))
    }

    /// The copy of a member that was made from this version of the file.
    pub fn get(&self, member: usize, version: u64) -> Option<Arc<File>> {
        let wanted = Key { owner: self.0, member, version };
        COPIES.with(|copies| {
            let copy = copies.remove(copies.iter().position(|(key, _)| *key == wanted)?)?;
            copies.push_back(copy.clone());
            Some(copy.1)
        })
    }

    pub fn keep(&self, member: usize, version: u64, copy: Arc<File>) {
        COPIES.with(|copies| {
            copies.retain(|(old, _)| (old.owner, old.member) != (self.0, member));
            if copies.len() == MOST_COPIES {
                copies.pop_front();
            }
            copies.push_back((Key { owner: self.0, member, version }, copy));
        });
    }
}

impl Drop for Copies {
    fn drop(&mut self) {
        COPIES.with(|copies| copies.retain(|(key, _)| key.owner != self.0));
    }
}
