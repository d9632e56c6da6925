//! A sorted list of runs, and the loops that repeat it.

use std::ops::Range;

use crate::layout::{Digit, Dims, Map};
use crate::{Result, buffer};

/// Runs in ascending order, with gaps between them.
#[derive(Clone, Default)]
pub(super) struct List {
    /// Where each run starts: in the source, and among the packed bytes.
    starts: Vec<[isize; 2]>,
    /// The length of all runs, which is where the last one ends when they are packed.
    pub bytes: usize,
}

impl List {
    pub fn single(bytes: usize) -> Self {
        Self { starts: vec![[0, 0]], bytes }
    }

    /// The runs that hold `run` bytes from each offset on, and no gap of more than `gap`.
    pub fn of(offsets: &Map, run: usize, gap: usize) -> Result<Self> {
        let mut starts = buffer::reserve(offsets.size())?;
        offsets.for_each_chunk(0..offsets.size(), |_, chunk| {
            starts.extend(chunk.iter().map(|&offset| [offset, offset]));
        });
        // Until the runs are settled, each entry is the first and the last offset in one.
        starts.sort_unstable_by_key(|&[first, _]| first);
        starts.dedup_by(|&mut [next, _], [_, last]| {
            let joins = next.abs_diff(*last) <= run.saturating_add(gap);
            if joins {
                *last = next;
            }
            joins
        });
        let mut bytes = 0;
        for [first, second] in &mut starts {
            let len = second.abs_diff(*first) + run;
            *second = bytes as isize;
            bytes += len;
        }
        Ok(Self { starts, bytes })
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Where a listed offset lies among the packed bytes.
    pub fn packed(&self, offset: isize) -> isize {
        let run = self.starts.partition_point(|&[start, _]| start <= offset) - 1;
        let [start, packed] = self.starts[run];
        offset - start + packed
    }

    #[inline]
    fn run(&self, index: usize, base: isize) -> Range<usize> {
        let [start, packed] = self.starts[index];
        let end = self.starts.get(index + 1).map_or(self.bytes, |&[_, next]| next as usize);
        let start = (base + start) as usize;
        start..start + (end - packed as usize)
    }
}

/// A list's runs in every turn of some loops.
#[derive(Clone)]
pub(super) struct Runs<'a> {
    list: &'a List,
    /// The innermost comes first.
    loops: Dims<Digit>,
    turns: Dims<usize>,
    base: isize,
    index: usize,
    left: usize,
}

impl<'a> Runs<'a> {
    pub fn new(list: &'a List, base: isize, loops: Dims<Digit>) -> Self {
        let left = loops.iter().fold(list.len(), |count, digit| count * digit.len);
        Self { list, turns: Dims::from_elem(0, loops.len()), loops, base, index: 0, left }
    }

    #[inline]
    fn turn(&mut self) {
        for (turn, digit) in self.turns.iter_mut().zip(&self.loops) {
            if *turn + 1 < digit.len {
                *turn += 1;
                self.base += digit.stride;
                return;
            }
            self.base -= *turn as isize * digit.stride;
            *turn = 0;
        }
    }
}

impl Iterator for Runs<'_> {
    type Item = Range<usize>;

    #[inline]
    fn next(&mut self) -> Option<Range<usize>> {
        self.left = self.left.checked_sub(1)?;
        let run = self.list.run(self.index, self.base);
        self.index += 1;
        if self.index == self.list.len() {
            self.index = 0;
            self.turn();
        }
        Some(run)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Runs<'_> {}
