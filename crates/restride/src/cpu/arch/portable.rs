//! Plain Rust, which the compiler turns into whatever vectors the target always has.

use std::array;

use super::Vector;
use crate::plan::LANE;

#[derive(Clone, Copy)]
pub(crate) struct Portable([u8; LANE]);

impl Vector for Portable {
    const LANES: usize = 1;
    const SHUFFLES: bool = false;
    type Lane = Self;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        // SAFETY: the trait's contract.
        Self(unsafe { from.cast::<[u8; LANE]>().read() })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        // SAFETY: the trait's contract.
        unsafe { to.cast::<[u8; LANE]>().write(self.0) }
    }

    #[inline(always)]
    unsafe fn lane(self, _: usize) -> Self {
        self
    }

    #[inline(always)]
    unsafe fn zip<const WIDTH: usize>(self, other: Self) -> [Self; 2] {
        let (both, mut zipped) = ([self.0, other.0], [[0; LANE]; 2]);
        for (index, element) in
            zipped.as_flattened_mut().as_chunks_mut::<WIDTH>().0.iter_mut().enumerate()
        {
            *element = both[index % 2].as_chunks().0[index / 2];
        }
        zipped.map(Self)
    }

    #[inline]
    unsafe fn shuffle(self, picks: Self) -> Self {
        Self(picks.0.map(|pick| self.0.get(usize::from(pick)).copied().unwrap_or(0)))
    }

    #[inline]
    unsafe fn or(self, other: Self) -> Self {
        Self(array::from_fn(|byte| self.0[byte] | other.0[byte]))
    }

    #[inline]
    unsafe fn blend(self, other: Self, mask: Self) -> Self {
        Self(array::from_fn(|byte| self.0[byte] & !mask.0[byte] | other.0[byte] & mask.0[byte]))
    }
}
