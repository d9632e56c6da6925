//! The independent parts of a map's offsets.

use std::sync::Arc;

use crate::Result;
use crate::layout::{Dims, Map, Table, Term};

/// Listing an offset takes about as long as reading this many bytes does.
const WORTH_LISTING: usize = 256;

/// Where a factor's offsets come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Addressing {
    Stride,
    /// Lookups, for which `low` and `high` are the validator's bounds.
    Lookups,
    /// Lookups of which the window reads a part. Their bounds lie outside `low` and `high`, so the
    /// packed chain needs a table in their place.
    PartOfLookups,
}

/// Some of a map's digits, such that no lookup varies both on these and on others.
#[derive(Clone)]
pub(super) struct Factor {
    /// A bit for each digit. No size has more digits than bits.
    digits: u64,
    addressing: Addressing,
    /// The number of positions: two or more.
    pub count: usize,
    /// No offset lies outside `low..=high`.
    pub low: isize,
    high: isize,
}

impl Factor {
    /// The factors of a valid map, the most closely spaced first. Lookups are searched for their
    /// true bounds while `allowed` offsets last.
    pub fn all(map: &Map, allowed: &mut usize) -> Vec<Self> {
        let mut sets: Vec<u64> = (0..map.digits.len()).map(|digit| 1 << digit).collect();
        for tied in map.terms.iter().map(digits_of) {
            let joined = sets.extract_if(.., |set| *set & tied != 0).fold(0, |all, set| all | set);
            sets.push(joined);
        }
        let mut factors: Vec<Self> = sets.into_iter().map(|set| Self::new(map, set)).collect();
        factors.sort_by_key(|factor| factor.count);
        for factor in factors.iter_mut().filter(|factor| factor.looks_up()) {
            if factor.count <= *allowed {
                factor.search(map);
                *allowed -= factor.table_len();
            }
        }
        factors.sort_by_key(Self::spacing);
        factors
    }

    fn new(map: &Map, digits: u64) -> Self {
        let mut factor = Self { digits, addressing: Addressing::Stride, count: 0, low: 0, high: 0 };
        let offsets = factor.offsets(map);
        if !offsets.terms.is_empty() {
            factor.addressing = Addressing::Lookups;
        }
        factor.count = offsets.size();
        (factor.low, factor.high) = offsets.bounds().expect("the whole map has bounds");
        factor
    }

    fn search(&mut self, map: &Map) {
        let (mut low, mut high) = (isize::MAX, isize::MIN);
        self.offsets(map).for_each_chunk(0..self.count, |_, chunk| {
            (low, high) = chunk.iter().fold((low, high), |(lo, hi), &at| (lo.min(at), hi.max(at)));
        });
        if (low, high) != (self.low, self.high) {
            (self.addressing, self.low, self.high) = (Addressing::PartOfLookups, low, high);
        }
    }

    /// Both factors as one, to be listed.
    pub fn join(self, other: Self) -> Self {
        Self {
            digits: self.digits | other.digits,
            addressing: Addressing::PartOfLookups,
            count: self.count * other.count,
            low: self.low + other.low,
            high: self.high + other.high,
        }
    }

    /// What this factor adds to the offsets, as a map of its own digits.
    pub fn offsets(&self, map: &Map) -> Map {
        let terms = self.terms(map).cloned().collect();
        let mut own = Map { offset: 0, digits: map.digits.clone(), terms };
        own.reorder(&self.digits().collect::<Dims<_>>());
        own
    }

    fn digits(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..u64::BITS as usize).filter(|digit| self.digits >> digit & 1 == 1)
    }

    fn terms<'a>(&self, map: &'a Map) -> impl Iterator<Item = &'a Term> {
        map.terms.iter().filter(|term| digits_of(term) & self.digits != 0)
    }

    pub fn looks_up(&self) -> bool {
        self.addressing != Addressing::Stride
    }

    pub fn span(&self) -> usize {
        self.high.abs_diff(self.low)
    }

    /// The mean distance between neighbouring offsets, rounded up.
    pub fn spacing(&self) -> usize {
        self.span().div_ceil(self.count - 1)
    }

    /// Whether runs of this length, one at each offset, are better read as one.
    pub fn continues(&self, run: usize, gap: usize) -> bool {
        let gap = if self.looks_up() { gap.min(WORTH_LISTING) } else { gap };
        self.spacing() <= run.saturating_add(gap)
    }

    /// The entries of the table that [`Self::keep_distances`] makes.
    pub fn table_len(&self) -> usize {
        if self.addressing == Addressing::PartOfLookups { self.count } else { 0 }
    }

    /// Gives `packed` this factor's offsets, counted from the least.
    pub fn keep_distances(&self, map: &Map, packed: &mut Map) -> Result<()> {
        if self.addressing == Addressing::PartOfLookups {
            return self.tabulate(map, packed, |offset| offset - self.low);
        }
        packed.terms.extend(self.terms(map).cloned());
        packed.offset -= self.low;
        Ok(())
    }

    /// Gives `packed` this factor's offsets, each changed by `change`.
    pub fn tabulate(
        &self,
        map: &Map,
        packed: &mut Map,
        change: impl Fn(isize) -> isize,
    ) -> Result<()> {
        let mut line = Arc::new(Table::of_offsets(&self.offsets(map), change)?).into_map();
        let (mut strides, mut weight) = (vec![0; map.digits.len()], 1);
        for digit in self.digits().rev() {
            packed.digits[digit].stride = line.digits[0].stride * weight;
            strides[digit] = weight;
            weight *= map.digits[digit].len as isize;
        }
        packed.offset += line.offset;
        packed.terms.extend(line.terms.pop().map(|term| Term { strides, ..term }));
        Ok(())
    }

    /// Gives a plain digit of `packed` a stride of another size, in the same direction.
    pub fn restride(&self, stride: usize, packed: &mut Map) {
        let digit = self.digits.trailing_zeros() as usize;
        let backwards = packed.digits[digit].stride < 0;
        packed.digits[digit].stride = stride as isize;
        if backwards {
            packed.digits[digit].stride *= -1;
            packed.offset += (stride * (self.count - 1)) as isize;
        }
    }
}

fn digits_of(term: &Term) -> u64 {
    term.strides.iter().rev().fold(0, |set, &stride| set << 1 | u64::from(stride != 0))
}
