//! Which jobs are so alike that one tactic serves them all.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use crate::layout::{Map, spacing};
use crate::machine::Machine;
use crate::plan::{Job, LINE, PAGE, Tactic};

/// Lengths and strides count by their powers of two, so that a batch of 100 is of the same kind as one
/// of 120. Two kinds that shared a number would only share a tactic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Kind {
    pub number: u64,
    pub fits_the_caches: bool,
    /// Where its search starts.
    pub usual: Tactic,
}

impl Kind {
    pub fn of(job: &Job<'_>, usual: Tactic) -> Self {
        let (cached, mut hasher) = (Machine::current().cached, DefaultHasher::new());
        let fits_the_caches = job.traffic().max(job.whole) < cached;
        let magnitudes = [job.traffic(), job.whole].map(usize::checked_ilog2);
        (fits_the_caches, magnitudes, usual.is_fresh, crate::threads()).hash(&mut hasher);
        (job.source.dtype, job.target_width, job.second.is_some()).hash(&mut hasher);
        discriminant(&job.effect).hash(&mut hasher);
        for op in job.source.ops {
            (discriminant(op), op.output()).hash(&mut hasher);
        }
        for map in [job.source.layout.map(), job.target.map()] {
            hash_digits(map, &mut hasher);
        }
        Self { number: hasher.finish(), fits_the_caches, usual }
    }
}

fn hash_digits(map: &Map, hasher: &mut impl Hasher) {
    map.digits.len().hash(hasher);
    for (number, digit) in map.digits.iter().enumerate() {
        // Rows that start alike in their lines need no seams, and in their pages compete for the cache.
        let alike = [LINE, PAGE / 2].map(|bytes| digit.stride % bytes as isize == 0);
        let magnitudes = [digit.len, spacing(map, number)].map(usize::checked_ilog2);
        (magnitudes, alike, digit.stride < 0, map.looks_up(number)).hash(hasher);
    }
}
