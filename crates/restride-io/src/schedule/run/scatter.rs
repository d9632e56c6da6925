//! Storing in chunks. There is no buffer for a whole box: each thread runs the kernels for one
//! chunk's part of it, and encodes or writes that while it is in cache.

use restride::{AnyView, Chain, DType, DynView, DynViewMut, Index, Order, RegionOptions};

use super::monitor::Monitor;
use super::workers::{LazyBuffer, share};
use crate::schedule::grid::{Grid, Window, key, lens, volume};
use crate::schedule::plan::sweep::Sweep;
use crate::schedule::tuning::Tuning;
use crate::store::chunks::{ChunkSink, ChunkWriter, Chunking};
use crate::store::failure::Result;

pub(super) struct ChunkStorer<'a> {
    sink: &'a Chunking,
    workers: Vec<Worker<'a>>,
}

struct Worker<'a> {
    sink: &'a Chunking,
    writer: Box<dyn ChunkWriter + 'a>,
    spare: LazyBuffer,
    write_back: usize,
}

/// A box within a chunk. At the array's edges, it takes in the padding that follows.
struct Piece {
    chunk: Vec<usize>,
    window: Window,
}

impl<'a> ChunkStorer<'a> {
    pub fn new(store: &'a dyn ChunkSink, sweep: &Sweep, tuning: &Tuning) -> Self {
        let sink = store.chunking();
        let worker = |_| {
            let spare = LazyBuffer::new(sink.buffer(sweep.workers.piece));
            Worker { sink, writer: store.writer(), spare, write_back: tuning.write_back }
        };
        Self { sink, workers: (0..sweep.workers.count).map(worker).collect() }
    }

    /// Stores a window of the output, which `source` makes.
    ///
    /// Where chunks are written whole, a window is whole chunks, or one of the halves that make up
    /// a single chunk. Those follow each other, and each is one task and so the first worker's.
    pub fn store(
        &mut self,
        window: &Window,
        source: &AnyView<'_>,
        monitor: &mut dyn Monitor,
    ) -> Result<()> {
        let (sink, most) = (self.sink, self.workers[0].spare.len / self.sink.width());
        let first: Vec<usize> =
            window.iter().zip(&sink.sides).map(|(r, side)| r.start / side).collect();
        let count = |axis: usize| window[axis].end.div_ceil(sink.sides[axis]) - first[axis];
        let counts: Vec<usize> = (0..window.len()).map(count).collect();
        let pieces = Grid::of_elements(&counts).windows().flat_map(|number| {
            let chunk: Vec<usize> =
                number.iter().zip(&first).map(|(r, first)| first + r.start).collect();
            let within = |axis: usize| {
                let (side, range) = (sink.sides[axis], &window[axis]);
                let start = chunk[axis] * side;
                let end =
                    if range.end == sink.shape[axis] { side } else { side.min(range.end - start) };
                range.start.saturating_sub(start)..end
            };
            let all: Window = (0..window.len()).map(within).collect();
            Grid::of_runs(&lens(&all), most).windows().map(move |runs| {
                let shifted =
                    runs.iter().zip(&all).map(|(r, all)| all.start + r.start..all.start + r.end);
                Ok(Piece { chunk: chunk.clone(), window: shifted.collect() })
            })
        });
        share(&mut self.workers, pieces, monitor, |worker, piece| {
            worker.put(&piece, window, source)
        })
    }
}

impl Worker<'_> {
    fn put(&mut self, piece: &Piece, window: &Window, source: &AnyView<'_>) -> Result<()> {
        let (sink, bytes) = (self.sink, self.spare.bytes()?);
        let whole = Chain::new(source.dtype(), &sink.sides, Order::C)?;
        let place = match sink.is_whole() {
            true => whole.clone().index(key(&piece.window))?,
            false => Chain::new(source.dtype(), lens(&piece.window), Order::C)?,
        };
        let mut place = DynViewMut::new(bytes, place)?;

        // The piece's elements, as the array counts them.
        let real = |axis: usize| {
            let (start, range) = (piece.chunk[axis] * sink.sides[axis], &piece.window[axis]);
            start + range.start..sink.shape[axis].min(start + range.end)
        };
        let real: Window = (0..window.len()).map(real).collect();
        if volume(&real) < volume(&piece.window) {
            let fill = Chain::strided(source.dtype(), place.shape(), vec![0; window.len()], 0)?;
            DynView::new(&sink.fill, fill)?.copy_into(&mut place)?;
        }
        if volume(&real) > 0 {
            let from =
                real.iter().zip(window).map(|(r, all)| r.start - all.start..r.end - all.start);
            let into: Vec<Index> = real.iter().map(|range| (..range.len()).into()).collect();
            source.clone().index(key(&from.collect()))?.copy_into(&mut place.index(into)?)?;
        }

        let mut short = piece.window.iter().zip(&sink.sides).map(|(range, &side)| range.end < side);
        if sink.is_whole() {
            return if short.any(|short| short) {
                Ok(())
            } else {
                self.writer.write(&piece.chunk, 0, bytes)
            };
        }
        let opaque = Chain::new(DType::opaque(sink.width()), &sink.sides, Order::C)?;
        let (mut rest, mut end) = (&bytes[..], 0);
        for run in opaque.region(&piece.window, RegionOptions::new())?.runs() {
            self.writer.write(&piece.chunk, run.start, &rest[..run.len()])?;
            (rest, end) = (&rest[run.len()..], run.end);
        }
        self.write_back(&piece.window, end);
        Ok(())
    }

    /// Boxes come in row-major order, so a piece that ends its rows finishes them. They go to the
    /// device in aligned blocks, so that no page goes twice.
    fn write_back(&mut self, piece: &Window, end: usize) {
        let Chunking { sides, strides, .. } = self.sink;
        let outer = sides.iter().position(|&side| side > 1).unwrap_or(0);
        if (outer + 1..sides.len()).any(|axis| piece[axis].end < sides[axis]) {
            return;
        }
        let block = |offset: usize| offset - offset % self.write_back;
        let start = block(piece.get(outer).map_or(0, |rows| rows.start * strides[outer]));
        let end = if end == self.sink.bytes() { end } else { block(end) };
        if start < end {
            self.writer.write_back(start..end);
        }
    }
}
