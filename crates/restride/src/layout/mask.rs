//! A bit-packed mask that finds its n-th set bit.

use std::fmt;

use crate::{Result, buffer};

/// Words between two stored counts: one cache line of them.
const BLOCK: usize = 8;

/// A mask of `len` bits, position 0 in the lowest bit of the first word.
pub(crate) struct Mask {
    words: Vec<u64>,
    /// The number of set bits before each block.
    before: Vec<usize>,
    len: usize,
    count: usize,
}

impl Mask {
    pub fn with_capacity(len: usize) -> Result<Self> {
        let words = len.div_ceil(64);
        let before = buffer::reserve(words.div_ceil(BLOCK))?;
        Ok(Self { words: buffer::reserve(words)?, before, len: 0, count: 0 })
    }

    /// Appends a bit per byte, set where the byte is not zero. Every call but the last passes a
    /// multiple of 64 bytes.
    #[inline(always)]
    pub fn extend(&mut self, bytes: &[u8], pack: impl Fn(&[u8; 64]) -> u64) {
        assert!(self.len.is_multiple_of(64), "only the last word may be partial");
        let (whole, rest) = bytes.as_chunks::<64>();
        for bytes in whole {
            self.push(pack(bytes));
        }
        if !rest.is_empty() {
            let mut padded = [0; 64];
            padded[..rest.len()].copy_from_slice(rest);
            self.push(pack(&padded));
        }
        self.len += bytes.len();
    }

    #[inline(always)]
    fn push(&mut self, word: u64) {
        if self.words.len().is_multiple_of(BLOCK) {
            self.before.push(self.count);
        }
        self.words.push(word);
        self.count += word.count_ones() as usize;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of set bits.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Where the set bit number `rank` lies.
    pub fn select(&self, rank: usize) -> usize {
        let block = self.before.partition_point(|&before| before <= rank) - 1;
        let (mut word, mut skip) = (block * BLOCK, rank - self.before[block]);
        while skip >= self.words[word].count_ones() as usize {
            skip -= self.words[word].count_ones() as usize;
            word += 1;
        }
        let bits = (0..skip).fold(self.words[word], |bits, _| bits & (bits - 1));
        word * 64 + bits.trailing_zeros() as usize
    }

    pub(super) fn add_range(&self, start: usize, scale: isize, out: &mut [isize]) {
        let first = self.select(start);
        let mut word = first / 64;
        let mut bits = self.words[word] & (u64::MAX << (first % 64));
        for sum in out {
            while bits == 0 {
                word += 1;
                bits = self.words[word];
            }
            *sum += scale * (word * 64 + bits.trailing_zeros() as usize) as isize;
            bits &= bits - 1;
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({} of {})", self.count, self.len)
    }
}
