//! What chunks add to the estimate of a sweep.

use restride::{Chain, RegionOptions};

use super::estimate::{Estimator, Regions};
use super::sweep::{Runs, Sweep, Workers};
use crate::schedule::chunks::blocks::RunList;
use crate::schedule::chunks::selection::Selection;
use crate::schedule::grid::key;
use crate::store::chunks::{Chunking, Progression, Readers};
use crate::store::failure::Result;
use crate::trace::{all_of, lcm};

/// What one box reads.
struct Reads {
    chunks: f64,
    /// If chunks are read in part.
    runs: f64,
    bytes: f64,
}

/// The sides at which boxes line up with chunks, on one axis.
#[derive(Clone, Copy)]
pub(crate) struct Alignment {
    /// Every side is a multiple of this.
    pub unit: usize,
    /// The source's, the output's, and their least common multiple.
    pub sides: [usize; 3],
}

impl Alignment {
    /// The side that a box grows to next.
    pub fn after(&self, side: usize) -> usize {
        let doubled = side.saturating_mul(2);
        let on_the_way = |&edge: &usize| side < edge && edge.is_multiple_of(self.unit);
        self.sides.into_iter().filter(on_the_way).fold(doubled, usize::min)
    }

    /// The largest of these sides that a side is a multiple of.
    pub fn kept_by(&self, side: usize) -> usize {
        let kept = |&edge: &usize| side.is_multiple_of(edge) && edge.is_multiple_of(self.unit);
        self.sides.into_iter().filter(kept).fold(self.unit, usize::max)
    }
}

impl Estimator<'_> {
    /// There are none if neither side has chunks.
    pub fn alignments(&self, chain: &Chain) -> Vec<Alignment> {
        let (source, sink) = (self.from.aligned_sides(chain), self.to.chunking());
        if source.is_none() && sink.is_none() {
            return Vec::new();
        }
        let alignment = |axis: usize| {
            let read = source.as_ref().map_or(1, |sides| sides[axis]);
            let written = sink.map_or(1, |sink| sink.sides[axis]);
            let unit = if sink.is_some_and(Chunking::is_whole) { written } else { 1 };
            Alignment { unit, sides: [read, written, lcm(read, written)] }
        };
        (0..chain.rank()).map(alignment).collect()
    }

    /// The memory that the threads take for chunks.
    pub fn worker_memory(&self) -> usize {
        let Workers { count, readers, piece } = self.workers;
        let all = |side: Option<&Chunking>, threads: usize| {
            side.map_or(0, |side| side.memory(piece).saturating_mul(threads))
        };
        all(self.from.chunking(), readers).saturating_add(all(self.to.chunking(), count))
    }

    /// What no choice of boxes makes smaller: one thread's memory for a chunk on each side.
    pub fn codec_memory(&self) -> usize {
        Self { workers: Workers { count: 1, readers: 1, piece: 0 }, ..*self }.worker_memory()
    }

    /// The least that some route takes for chunks. Scratch lets the two sides take turns, but a
    /// chunk that is encoded is first loaded, unless the source is in memory.
    pub fn least_for_chunks(&self) -> usize {
        let loaded = |sink: &Chunking| if self.from.is_in_memory() { 0 } else { sink.bytes() };
        let source = self.from.chunking().filter(|source| source.is_whole());
        let sink = self.to.chunking().filter(|sink| sink.is_whole());
        let encoding = sink.map_or(0, |sink| sink.memory(0).saturating_add(loaded(sink)));
        source.map_or(0, |source| source.memory(0)).max(encoding)
    }

    /// How many of the source's chunks a chain reads, or more.
    pub fn touched(&self, chain: &Chain, source: &Chunking) -> Result<usize> {
        if let Some(all) = Selection::of(chain, source) {
            return Ok(all.chunks(source));
        }
        let options = RegionOptions::new().gap(self.tuning.gap_in(source));
        let region = chain.region(&all_of(chain.shape()), options.memory(self.most_lists()))?;
        let listed = self.collects(&region, source, &mut 0).chunks as usize;
        Ok(source.counts().fold(1, usize::saturating_mul).min(listed))
    }

    /// The cost of decoding so many chunks, each once, and writing them to scratch.
    pub fn unpacking(&self, chunks: usize, source: &Chunking) -> f64 {
        let written = Runs { count: 1, bytes: source.bytes() as u64 }.cost(self.tuning.write);
        let read = source.bytes() as f64 + self.tuning.read as f64;
        chunks as f64 * (read + self.decoding(1.0, source) + written)
    }

    /// Adds the source's side to a sweep.
    pub fn loads_chunks(&self, chain: &Chain, source: &Chunking, sweep: &mut Sweep) -> Result<()> {
        let (tuning, whole) = (&self.tuning, Selection::of(chain, source));
        let mut gap = 0;
        for (window, boxes) in sweep.boxes.samples() {
            let reads = match Selection::of(&chain.clone().index(key(&window))?, source) {
                Some(own) => self.selects(&own, whole.as_ref().unwrap_or(&own), source)?,
                None => {
                    gap = tuning.gap_in(source);
                    let options = RegionOptions::new().gap(gap).memory(self.most_lists());
                    self.collects(&chain.region(&window, options)?, source, &mut sweep.buffers.runs)
                }
            };
            let (chunks, runs, bytes) = match source.is_whole() {
                true => (reads.chunks, reads.chunks, reads.chunks * source.bytes() as f64),
                false => (reads.chunks, reads.runs, reads.bytes),
            };
            let all = |each: f64| (each * boxes as f64).round() as u64;
            let moved = Runs { count: all(runs), bytes: all(bytes) };
            sweep.traffic.source += moved;
            sweep.cost += moved.cost(tuning.read);
            if source.is_whole() {
                sweep.traffic.decoded = sweep.traffic.decoded.saturating_add(all(chunks));
                sweep.cost += self.decoding(chunks, source) * boxes as f64;
            }
        }
        let regions = Regions::of(chain, &sweep.boxes, gap, self.most_lists())?;
        (sweep.buffers.input, sweep.buffers.lists) = (regions.bytes, regions.lists);
        // Boxes that were not sampled may have more runs, or be no selection.
        if whole.is_none() || sweep.boxes.count() > 1 {
            let least = self.most_lists().min(tuning.least_memory);
            sweep.buffers.runs = sweep.buffers.runs.saturating_mul(2).max(least);
        }
        Ok(())
    }

    fn selects(&self, own: &Selection, whole: &Selection, source: &Chunking) -> Result<Reads> {
        let (mut chunks, mut piece) = (1.0, own.clone());
        for ((axis, whole), &side) in piece.0.iter_mut().zip(&whole.0).zip(&source.sides) {
            let (extent, touched) = (axis.count * axis.step, axis.chunks(side));
            let in_step = extent.is_multiple_of(side) || side.is_multiple_of(extent);
            // Where boxes drift against chunks, the average counts and not the sample's luck.
            chunks *= match in_step || axis.first == whole.first || axis.last() == whole.last() {
                true => touched as f64,
                false => (1.0 + (extent - axis.step) as f64 / side as f64).min(axis.count as f64),
            };
            *axis = Progression { first: 0, step: axis.step, count: axis.count.div_ceil(touched) };
        }
        if source.is_whole() {
            return Ok(Reads { chunks, runs: 0.0, bytes: 0.0 });
        }
        let (dtype, counts) = (restride::DType::opaque(source.width()), piece.counts());
        let typical = Chain::strided(dtype, &counts, piece.in_chunk(source).1, 0)?;
        let region = typical.region(&all_of(&counts), RegionOptions::new().gap(self.tuning.gap))?;
        let pieces = own.counts().iter().product::<usize>() as f64 / typical.size() as f64;
        let runs = (region.runs().len() as f64 * pieces).max(chunks);
        Ok(Reads { chunks, runs, bytes: region.bytes() as f64 * pieces })
    }

    /// A region with more runs or chunks than may be listed asks for more memory than there is.
    fn collects(&self, region: &restride::Region, source: &Chunking, memory: &mut usize) -> Reads {
        let most = (self.most_lists() / RunList::BYTES_PER_RUN).max(1);
        let runs = region.runs().len();
        let list = (runs <= most).then(|| RunList::new(source, region.runs(), &mut 0));
        let (chunks, blocks) = match list.and_then(|list| list.touched(most)) {
            Some((chunks, blocks)) => (chunks.len(), blocks),
            None => (self.budget.max(runs), self.budget.max(runs)),
        };
        *memory = runs.max(chunks).saturating_mul(RunList::BYTES_PER_RUN).max(*memory);
        Reads { chunks: chunks as f64, runs: blocks as f64, bytes: region.bytes() as f64 }
    }

    /// Adds the destination's side to a sweep.
    pub fn stores_chunks(&self, sink: &Chunking, sweep: &mut Sweep) {
        // A piece ends wherever a box or a chunk does. Runs end with the pieces of the innermost
        // axis on which boxes cut chunks.
        let (mut runs, mut chunks, mut rows, mut in_box) = (1.0, 1.0, 1.0, 1.0);
        for ((&len, &side), &own) in sink.shape.iter().zip(&sink.sides).zip(&sweep.boxes.sides) {
            let count = len.div_ceil(side);
            let cuts = count + len.div_ceil(own) - len.div_ceil(lcm(side, own));
            runs = if cuts > count { rows } else { runs } * cuts as f64;
            chunks *= count as f64;
            (rows, in_box) = (rows * (count * side) as f64, in_box * own.div_ceil(side) as f64);
        }
        let written = Runs { count: runs as u64, bytes: (chunks * sink.bytes() as f64) as u64 };
        sweep.traffic.output = written;
        sweep.cost += written.cost(self.tuning.write);
        if sink.is_whole() {
            sweep.traffic.encoded = chunks as u64;
            sweep.cost += self.coding(in_box, sink, self.workers.count) * chunks / in_box;
        }
    }

    /// The cost of decoding the chunks of one box, and of waiting for them.
    fn decoding(&self, chunks: f64, of: &Chunking) -> f64 {
        let Workers { count, readers, .. } = self.workers;
        let waits =
            if of.readers == Readers::Many { (chunks / readers as f64).ceil() } else { 0.0 };
        self.coding(chunks, of, count.min(readers)) + waits * self.tuning.round_trip as f64
    }

    /// The cost of a codec on one box: the time until the last thread is done, and half of all the
    /// threads' time, so that many of them are no licence to decode a chunk again and again.
    fn coding(&self, chunks: f64, of: &Chunking, threads: usize) -> f64 {
        let rounds = (chunks / threads as f64).ceil();
        (rounds + chunks / 2.0) * of.bytes() as f64 * self.tuning.codec_byte as f64
    }
}
