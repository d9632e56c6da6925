//! A bit-packed mask that finds its n-th set bit.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::resident::{Copies, FETCHED, Resident, fetched};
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
    /// Set if the mask was made on a device, which then has its only words.
    remote: Option<Box<Remote>>,
    /// Devices' copies of the mask, and of a table of its set positions.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub copies: [Copies; 2],
}

struct Remote {
    original: Arc<dyn Resident>,
    host: OnceLock<Mask>,
}

impl Mask {
    pub fn with_capacity(len: usize) -> Result<Self> {
        let words = len.div_ceil(64);
        let before = buffer::reserve(words.div_ceil(BLOCK))?;
        let (words, copies) = (buffer::reserve(words)?, Default::default());
        Ok(Self { words, before, len: 0, count: 0, remote: None, copies })
    }

    pub fn is_resident(&self) -> bool {
        self.remote.is_some()
    }

    #[inline]
    fn host(&self) -> &Self {
        if self.is_resident() { self.fetch().expect(FETCHED) } else { self }
    }

    /// The mask with its words in the host's memory.
    pub(super) fn fetch(&self) -> Result<&Self> {
        let Some(remote) = &self.remote else { return Ok(self) };
        fetched(&remote.host, &*remote.original, |bytes| {
            let mut mask = Self::with_capacity(self.len)?;
            let words = &bytes.as_chunks().0[..self.len.div_ceil(64)];
            words.iter().for_each(|&word| mask.push(u64::from_ne_bytes(word)));
            Ok(Self { len: self.len, ..mask })
        })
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
        &self.host().words
    }

    /// Where the set bit number `rank` lies.
    pub fn select(&self, rank: usize) -> usize {
        let Self { words, before, .. } = self.host();
        let block = before.partition_point(|&before| before <= rank) - 1;
        let (mut word, mut skip) = (block * BLOCK, rank - before[block]);
        while skip >= words[word].count_ones() as usize {
            skip -= words[word].count_ones() as usize;
            word += 1;
        }
        let bits = (0..skip).fold(words[word], |bits, _| bits & (bits - 1));
        word * 64 + bits.trailing_zeros() as usize
    }

    /// The words that hold `count` set bits from number `first` on, with their other bits cleared.
    /// Each comes with the position of its lowest bit.
    #[inline(always)]
    pub fn words_of(&self, first: usize, count: usize) -> impl Iterator<Item = (usize, u64)> {
        let (start, last) = (self.select(first), self.select(first + count - 1));
        let words = self.words();
        (start / 64..last / 64 + 1).map(move |word| {
            let (below, above) =
                (start.saturating_sub(word * 64), (word * 64 + 63).saturating_sub(last));
            (word * 64, words[word] & u64::MAX << below & u64::MAX >> above)
        })
    }

    /// The [words of](Self::words_of) some set bits as a mask, which ends with the last of them.
    pub fn part(&self, first: usize, count: usize) -> Result<Self> {
        let len = self.select(first + count - 1) + 1 - self.select(first) / 64 * 64;
        let mut part = Self::with_capacity(len)?;
        self.words_of(first, count).for_each(|(_, word)| part.push(word));
        Ok(Self { len, ..part })
    }

    pub(super) fn add_range(&self, start: usize, scale: isize, out: &mut [isize]) {
        let (first, words) = (self.select(start), self.words());
        let mut word = first / 64;
        let mut bits = words[word] & (u64::MAX << (first % 64));
        for sum in out {
            while bits == 0 {
                word += 1;
                bits = words[word];
            }
            *sum += scale * (word * 64 + bits.trailing_zeros() as usize) as isize;
            bits &= bits - 1;
        }
    }
}

/// On a device, a mask is its words in whole blocks, then the count before each block, and then the
/// count of all.
#[cfg(feature = "cuda")]
impl Mask {
    /// A mask in that form, with `count` of its `len` bits set.
    pub fn resident(original: Arc<dyn Resident>, len: usize, count: usize) -> Self {
        let copies = [Copies::of(original.clone()), Copies::default()];
        let remote = Some(Box::new(Remote { original, host: OnceLock::new() }));
        Self { words: Vec::new(), before: Vec::new(), len, count, remote, copies }
    }

    /// The blocks of a mask of `len` bits, and the number of the word where its counts start.
    pub fn blocks_of(len: usize) -> (usize, usize) {
        let blocks = len.div_ceil(64 * BLOCK);
        (blocks, blocks * BLOCK)
    }

    pub fn for_device(&self) -> Result<Vec<u64>> {
        let (blocks, counts) = Self::blocks_of(self.len);
        self.fetch()?;
        let mut words = buffer::reserve(counts + blocks + 1)?;
        words.extend_from_slice(self.words());
        words.resize(counts, 0);
        words.extend(self.host().before.iter().chain([&self.count]).map(|&count| count as u64));
        Ok(words)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mask({} of {})", self.count, self.len)
    }
}
