//! Regions of any form: their runs, sorted into chunks.
//!
//! The source is taken as an array of bytes, whose last axis is an element. A run is then a few
//! boxes: whole rows of some axis, with what is left at its two ends one axis further in.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::store::chunks::Chunking;
use crate::store::failure::Result;
use crate::trace::packed_strides;

/// A run of the source, and where it starts in the packed region.
struct Run {
    bytes: Range<usize>,
    packed: usize,
}

/// Runs in ascending order.
pub(in crate::schedule) struct RunList {
    runs: Vec<Run>,
    shape: Vec<usize>,
    sides: Vec<usize>,
    /// In the source, and in a decoded chunk.
    strides: [Vec<usize>; 2],
}

/// A box of bytes that one chunk and one run have in common.
pub(in crate::schedule) struct Block<'a> {
    /// Its innermost axes. The last one counts the bytes of an element.
    pub lens: &'a [usize],
    /// Where it starts, and its strides: in the decoded chunk, and in the packed region.
    pub in_chunk: (usize, &'a [usize]),
    pub in_region: (usize, &'a [usize]),
}

impl RunList {
    /// The memory for each run.
    pub const BYTES_PER_RUN: usize = size_of::<Run>();

    /// `packed` is where the first run goes, and moves past the last.
    pub fn new(
        source: &Chunking,
        runs: impl Iterator<Item = Range<usize>>,
        packed: &mut usize,
    ) -> Self {
        let place = |bytes: Range<usize>| {
            *packed += bytes.len();
            Run { packed: *packed - bytes.len(), bytes }
        };
        let with = |axes: &[usize], last| [axes, &[last]].concat();
        let shape = with(&source.shape, source.width());
        let strides = [packed_strides(&shape, 1), with(&source.strides, 1)];
        Self {
            runs: runs.map(place).collect(),
            sides: with(&source.sides, source.width()),
            shape,
            strides,
        }
    }

    /// The numbers of the chunks that the runs touch, and how many blocks there are at least. There
    /// are none if that is more than `most` chunks.
    pub fn touched(&self, most: usize) -> Option<(BTreeSet<usize>, usize)> {
        let (mut chunks, mut blocks, mut last) = (BTreeSet::new(), 0, None);
        for run in &self.runs {
            self.touch(0, 0, run.bytes.clone(), &mut |number| {
                blocks += 1;
                if last.replace(number) != Some(number) {
                    chunks.insert(number);
                }
                chunks.len() <= most
            })?;
        }
        Some((chunks, blocks))
    }

    /// Notes the chunks of some bytes that lie within one turn of `axis`, and are counted from its
    /// start. `outer` numbers their chunk on the axes before it.
    fn touch(
        &self,
        axis: usize,
        outer: usize,
        bytes: Range<usize>,
        note: &mut impl FnMut(usize) -> bool,
    ) -> Option<()> {
        if axis == self.shape.len() - 1 {
            return note(outer).then_some(());
        }
        let (stride, side) = (self.strides[0][axis], self.sides[axis]);
        let outer = outer * self.shape[axis].div_ceil(side);
        let mut at = bytes.start;
        while at < bytes.end {
            let (row, within) = (at / stride, at % stride);
            let end = bytes.end.min((row + 1) * stride);
            self.touch(axis + 1, outer + row / side, within..within + end - at, note)?;
            // After a whole row, the others in its chunks add nothing.
            at = if end - at == stride {
                (row / side + 1).saturating_mul(side * stride)
            } else {
                end
            };
        }
        Some(())
    }

    /// The position in the grid of the chunk that has this number.
    pub fn chunk(&self, mut number: usize) -> Vec<usize> {
        let mut chunk = vec![0; self.shape.len() - 1];
        for (axis, own) in chunk.iter_mut().enumerate().rev() {
            let count = self.shape[axis].div_ceil(self.sides[axis]);
            (*own, number) = (number % count, number / count);
        }
        chunk
    }

    /// Hands over each block of a chunk.
    pub fn blocks(
        &self,
        chunk: &[usize],
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let start = |axis: usize| chunk.get(axis).map_or(0, |own| own * self.sides[axis]);
        let starts: Vec<usize> = (0..self.shape.len()).map(start).collect();
        let len = |axis: usize| self.sides[axis].min(self.shape[axis] - starts[axis]);
        let lens = (0..self.shape.len()).map(len).collect();
        Descent { list: self, starts, lens, runs: &self.runs, take }.visit(0, [0, 0])
    }
}

/// A walk through a chunk's rows in ascending order, beside the runs that have not been passed.
struct Descent<'a> {
    list: &'a RunList,
    starts: Vec<usize>,
    lens: Vec<usize>,
    runs: &'a [Run],
    take: &'a mut dyn FnMut(Block<'_>) -> Result<()>,
}

impl Descent<'_> {
    /// Visits one turn of an axis, which starts at these offsets in the source and in the chunk.
    fn visit(&mut self, axis: usize, [source, chunk]: [usize; 2]) -> Result<()> {
        let [strides, in_chunk] = self.list.strides.each_ref().map(|all| &all[axis..]);
        let (start, len) = (self.starts[axis], self.lens[axis]);
        // What the chunk has of a row lies between these offsets from the row's start.
        let inner = || (axis + 1..self.lens.len()).zip(&strides[1..]);
        let low: usize = inner().map(|(own, by)| self.starts[own] * by).sum();
        let high = low + 1 + inner().map(|(own, by)| (self.lens[own] - 1) * by).sum::<usize>();

        let mut row = start;
        while row < start + len {
            let at = source + row * strides[0];
            self.runs = &self.runs[self.runs.partition_point(|run| run.bytes.end <= at + low)..];
            let Some(Run { bytes, packed }) = self.runs.first() else { break };
            let from = chunk + (row - start) * in_chunk[0];
            if bytes.start >= at + high {
                row += (bytes.start - at - high) / strides[0] + 1;
            } else if bytes.start <= at + low && at + high <= bytes.end {
                let rows = ((bytes.end - at - high) / strides[0] + 1).min(start + len - row);
                self.lens[axis] = rows;
                (self.take)(Block {
                    lens: &self.lens[axis..],
                    in_chunk: (from, in_chunk),
                    in_region: (packed + at + low - bytes.start, strides),
                })?;
                (self.lens[axis], row) = (len, row + rows);
            } else {
                self.visit(axis + 1, [at, from])?;
                row += 1;
            }
        }
        Ok(())
    }
}
