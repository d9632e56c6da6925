//! Random choices that shrink well.
//!
//! Which step is valid depends on the shape that the steps before it left, so proptest does not
//! draw steps. It draws rolls, and a generator reads them as choices that fit. A smaller roll is
//! always an earlier choice, so generators list the simplest first, and shrinking the rolls
//! simplifies the case while keeping it valid.

use std::ops::RangeInclusive;

/// A few rolls that shrink, followed by an endless supply that does not.
#[derive(Clone, Debug)]
pub struct Dice {
    rolls: Vec<u16>,
    state: u64,
}

impl Dice {
    /// The last roll is used first, and `seed` picks what follows them.
    pub fn new(rolls: Vec<u16>, seed: u64) -> Self {
        Self { rolls, state: seed }
    }

    /// Dice for bulk data, which would use up the rolls.
    pub fn bulk(&mut self) -> Self {
        Self { rolls: Vec::new(), state: self.bits() }
    }

    /// The next output of SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// One of `0..count`, or zero if that is empty.
    pub fn below(&mut self, count: usize) -> usize {
        let fraction = match self.rolls.pop() {
            Some(roll) => u64::from(roll) << 48,
            None => self.bits(),
        };
        ((u128::from(fraction) * count as u128) >> 64) as usize
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        *range.start() + self.below(range.count())
    }

    /// One of `-reach..=reach`, shrinking to zero.
    pub fn signed(&mut self, reach: usize) -> isize {
        let choice = self.below(2 * reach + 1) as isize;
        if choice % 2 == 0 { -choice / 2 } else { choice / 2 + 1 }
    }

    /// True once in `times`, shrinking to false.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A permutation of `0..len`, shrinking to the identity.
    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        for place in 0..len {
            order.swap(place, place + self.below(len - place));
        }
        order
    }

    /// Lengths whose product is `size`, `count` of them. `count` is not zero.
    pub fn factors(&mut self, mut size: usize, count: usize) -> Vec<usize> {
        let mut factors = vec![1; count];
        if size == 0 {
            factors.fill_with(|| self.below(4));
            factors[self.below(count)] = 0;
        }
        let mut prime = 2;
        while size > 1 {
            if size.is_multiple_of(prime) {
                factors[self.below(count)] *= prime;
                size /= prime;
            } else {
                prime += 1;
            }
        }
        factors
    }
}
