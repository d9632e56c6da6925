//! Which bytes of the source a window of the output needs.
//!
//! A window's offsets are a sum of independent [`Factor`]s: one for each plain digit, and one for
//! each set of digits that lookups tie together. From the most closely spaced outwards, factors
//! fall into three groups:
//!
//! | group | its offsets | in the packed buffer |
//! |---|---|---|
//! | inside a run | leave no gap worth skipping | keep their distances |
//! | listed | are looked up, or interleave | come from a new table |
//! | loops | are strides that clear everything before them | are packed strides |
//!
//! So a chain of strides takes no memory and no time in proportion to its size, and a row gather
//! lists its rows and not its elements.

#![forbid(unsafe_code)]

mod factor;
mod parts;
mod runs;
mod tables;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use self::factor::Factor;
use self::runs::{List, Runs};
use super::Chain;
use crate::layout::{Digit, Dims, Map};
use crate::{Index, Result};

/// The most that a searched offset takes: an entry in a [`List`], and one in a table.
const BYTES_PER_OFFSET: usize = 24;

/// How closely a [`Region`] fits. By default it skips every gap, whatever memory that takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct RegionOptions {
    gap: usize,
    memory: usize,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self { gap: 0, memory: usize::MAX }
    }
}

impl RegionOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads through gaps of up to this many bytes, for fewer and longer runs.
    pub fn gap(self, bytes: usize) -> Self {
        Self { gap: bytes, ..self }
    }

    /// The most [memory](Region::memory) to spend on index arrays and masks. One that would take
    /// more is not searched, and the region then holds all that it could select.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }
}

/// The bytes of a source that one window of a chain's output needs, from [`Chain::region`].
///
/// Read its [`runs`](Self::runs) end to end into a buffer, and its [`chain`](Self::chain) makes the
/// window from that buffer. The source can be anywhere: in a file, or across a network.
///
/// ```
/// use restride::{Chain, DType, DynView, Order, RegionOptions};
///
/// let file: Vec<u8> = (0..100).collect();
/// let chain = Chain::new(DType::U8, [10, 10], Order::C)?.transpose();
/// let region = chain.region(&[4..7, 1..3], RegionOptions::new())?;
/// assert_eq!(region.runs().collect::<Vec<_>>(), [14..17, 24..27]);
///
/// let packed: Vec<u8> = region.runs().flat_map(|run| file[run].to_vec()).collect();
/// let window = DynView::new(&packed, region.chain()?)?;
/// assert_eq!(window.into_typed::<u8>()?.to_vec()?, [14, 24, 15, 25, 16, 26]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct Region {
    window: Chain,
    /// The window's offsets, whose digits the factors name.
    map: Map,
    inside: Vec<Factor>,
    listed: Option<Factor>,
    /// The innermost comes first.
    loops: Vec<Factor>,
    list: List,
    /// What the list's offsets count from, in the first turn of every loop.
    base: isize,
}

impl Chain {
    /// The region of the source that a window of the output needs. The window is a range on each
    /// axis. It is an error if it reaches outside the output, or the chain below byte 0.
    ///
    /// With the default options, a region has no more bytes than the window's elements have in the
    /// source. It lies within [`byte_range`](Self::byte_range) under any options.
    pub fn region(&self, window: &[Range<usize>], options: RegionOptions) -> Result<Region> {
        let key: Vec<Index> = window.iter().cloned().map(Index::from).collect();
        Region::of(self.clone().index(key)?, options)
    }
}

impl Region {
    fn of(window: Chain, options: RegionOptions) -> Result<Self> {
        let width = window.source.size();
        window.fetch()?;
        window.layout.validate(width, isize::MAX as usize)?;
        let mut map = window.layout.map().clone();
        map.drop_units();
        map.merge();

        let mut allowed = options.memory / BYTES_PER_OFFSET;
        let mut outer = Factor::all(&map, &mut allowed);
        let (mut inside, mut run) = (Vec::new(), width);
        let listed = loop {
            let Some(first) = outer.first() else { break 0 };
            if !first.continues(run, options.gap) {
                let count = interleaved(&outer, run);
                let spare = outer[..count].iter().map(Factor::table_len).sum::<usize>();
                let size = outer[..count].iter().map(|factor| factor.count).product::<usize>();
                if count == 0 || size <= allowed + spare {
                    break count;
                }
            }
            run += first.span();
            inside.push(outer.remove(0));
        };

        let listed = outer.drain(..listed).reduce(Factor::join);
        let mut list = match &listed {
            _ if window.size() == 0 || width == 0 => List::default(),
            Some(factor) => List::of(&factor.offsets(&map), run, options.gap)?,
            None => List::single(run),
        };
        while list.len() == 1 && outer.first().is_some_and(|f| f.continues(list.bytes, options.gap))
        {
            list.bytes += outer[0].span();
            inside.push(outer.remove(0));
        }
        let base = map.offset + inside.iter().chain(&outer).map(|f| f.low).sum::<isize>();
        Ok(Self { window, map, inside, listed, loops: outer, list, base })
    }

    /// The ranges of the source's bytes, in ascending order. They do not overlap, and none is empty.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + Send + '_ {
        let turns =
            |factor: &Factor| Digit { len: factor.count, stride: factor.spacing() as isize };
        Runs::new(&self.list, self.base, self.loops.iter().map(turns).collect::<Dims<_>>())
    }

    /// The total length of the runs.
    pub fn bytes(&self) -> usize {
        self.loops.iter().fold(self.list.bytes, |bytes, factor| bytes * factor.count)
    }

    /// The most bytes that this region and its chain take for lists and tables of their own. It is
    /// zero for a chain of strides that do not overlap.
    pub fn memory(&self) -> usize {
        let tables = self.inside.iter().map(Factor::table_len).sum::<usize>();
        (tables + self.listed.as_ref().map_or(0, |factor| factor.count)) * BYTES_PER_OFFSET
    }

    /// The chain that makes the window from a buffer in which the runs lie end to end. It has the
    /// window's shape, and all of the element work.
    pub fn chain(&self) -> Result<Chain> {
        let mut chain = self.window.clone();
        if self.list.len() == 0 {
            if chain.size() > 0 {
                chain.layout.set_map(Map::line(0, 0, chain.size()));
            }
            return Ok(chain);
        }
        let mut packed = Map { digits: self.map.digits.clone(), ..Map::default() };
        for factor in &self.inside {
            factor.keep_distances(&self.map, &mut packed)?;
        }
        if let Some(factor) = &self.listed {
            factor.tabulate(&self.map, &mut packed, |offset| self.list.packed(offset))?;
        }
        let mut stride = self.list.bytes;
        for factor in &self.loops {
            factor.restride(stride, &mut packed);
            stride *= factor.count;
        }
        chain.layout.set_map(packed);
        Ok(chain)
    }
}

/// How many of these factors must be listed, so that the others are loops around them.
fn interleaved(factors: &[Factor], run: usize) -> usize {
    let (mut extent, mut count) = (run, 0);
    for (index, factor) in factors.iter().enumerate() {
        if factor.looks_up() || factor.spacing() < extent {
            count = index + 1;
        }
        extent += factor.span();
    }
    count
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({} bytes in {} runs)", self.bytes(), self.runs().len())
    }
}
