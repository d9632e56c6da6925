//! What chunks add to the estimate of a part.

use restride::{Chain, RegionOptions};

use super::estimate::{Estimator, Needs};
use super::{Crew, Part, Runs};
use crate::schedule::chunks::{Chunking, Progression, RunList, Selection, courses};
use crate::schedule::failure::Result;
use crate::schedule::grid::{all_of, key};
use crate::schedule::{InputKind, OutputKind};

/// What one box reads.
struct Reads {
    chunks: f64,
    /// If chunks are read in part.
    runs: f64,
    bytes: f64,
}

/// The sides at which boxes line up with chunks, on one axis.
#[derive(Clone, Copy)]
pub(super) struct Marks {
    /// Every side is a multiple of this.
    pub unit: usize,
    /// The source's, the output's, and their least common multiple.
    pub sides: [usize; 3],
}

impl Marks {
    /// The side that a box grows to next.
    pub fn after(&self, side: usize) -> usize {
        let doubled = side.saturating_mul(2);
        let on_the_way = |&mark: &usize| side < mark && mark.is_multiple_of(self.unit);
        self.sides.into_iter().filter(on_the_way).fold(doubled, usize::min)
    }

    /// The largest mark that a side is a multiple of.
    pub fn kept_by(&self, side: usize) -> usize {
        let kept = |&mark: &usize| side.is_multiple_of(mark) && mark.is_multiple_of(self.unit);
        self.sides.into_iter().filter(kept).fold(self.unit, usize::max)
    }
}

impl Estimator<'_> {
    /// There are none if neither side has chunks.
    pub fn marks(&self, chain: &Chain) -> Vec<Marks> {
        let (source, sink) = (self.from.chunking(), self.to.chunking());
        if source.or(sink).is_none() {
            return Vec::new();
        }
        let courses = source.map(|source| courses(chain, &source.shape, source.width()));
        let marks = |axis: usize| {
            let course = courses.as_ref().and_then(|all| all[axis]).zip(source);
            let read = course.map_or(1, |(course, source)| {
                source.sides[course.axis] / gcd(source.sides[course.axis], course.step)
            });
            let written = sink.map_or(1, |sink| sink.sides[axis]);
            let unit = if sink.is_some_and(Chunking::is_whole) { written } else { 1 };
            Marks { unit, sides: [read, written, lcm(read, written)] }
        };
        (0..chain.rank()).map(marks).collect()
    }

    /// The memory that the threads take for chunks.
    pub fn crew_memory(&self) -> usize {
        let sides = [self.from.chunking(), self.to.chunking()].into_iter().flatten();
        let each =
            sides.fold(0, |sum: usize, side| sum.saturating_add(side.memory(self.crew.piece)));
        each.saturating_mul(self.crew.workers)
    }

    /// What no choice of boxes makes smaller: one thread's memory for a chunk on each side.
    pub fn codec_memory(&self) -> usize {
        Self { crew: Crew { workers: 1, piece: 0 }, ..*self }.crew_memory()
    }

    /// The least that some route takes for chunks. Scratch lets the two sides take turns, but a
    /// chunk that is encoded is first loaded, unless the source is in memory.
    pub fn least_for_chunks(&self) -> usize {
        let loaded =
            |sink: &Chunking| if self.from == InputKind::Memory { 0 } else { sink.bytes() };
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

    /// Boxes are estimated each on its own, but a thread keeps the chunk that it decoded last. This
    /// follows a part's boxes in their order, and takes off what those within one chunk save.
    pub fn with_chunks_kept(&self, chain: &Chain, mut part: Part) -> Result<Part> {
        let is_larger =
            |source: &&Chunking| source.is_whole() && source.bytes() > part.buffers.input;
        let Some(source) = self.from.chunking().filter(is_larger) else { return Ok(part) };
        let (mut kept, mut boxes, mut touched, mut saved) = (None, 0.0, 0.0, 0.0);
        for window in part.boxes.windows().take(self.tuning.followed_boxes) {
            let Some(own) = Selection::of(&chain.clone().index(key(&window))?, source) else {
                return Ok(part);
            };
            let chunks = own.chunks(source);
            saved += f64::from(kept == Some(own.chunk(source)));
            // The first thread takes a box's first chunk, and any thread the others.
            kept = (chunks == 1 || self.crew.workers == 1).then(|| own.last_chunk(source));
            (boxes, touched) = (boxes + 1.0, touched + chunks as f64);
        }
        let scale = part.boxes.count() as f64 / boxes;
        part.traffic.decoded = ((touched - saved) * scale).round() as u64;
        let bytes = part.traffic.decoded.saturating_mul(source.bytes() as u64);
        part.traffic.source = Runs { count: part.traffic.decoded, bytes };
        let each = self.coding(1.0, source, self.tuning.decode_byte) + source.bytes() as f64;
        part.cost -= saved * scale * each;
        Ok(part)
    }

    /// The cost of decoding so many chunks, each once, and writing them to scratch.
    pub fn unpacking(&self, chunks: usize, source: &Chunking) -> f64 {
        let written = Runs { count: 1, bytes: source.bytes() as u64 }.cost(self.tuning.write);
        let read = source.bytes() as f64 + (self.tuning.read + self.tuning.per_chunk) as f64;
        chunks as f64 * (read + self.coding(1.0, source, self.tuning.decode_byte) + written)
    }

    /// Adds the source's side to a part.
    pub fn loads_chunks(&self, chain: &Chain, source: &Chunking, part: &mut Part) -> Result<()> {
        let (tuning, whole) = (&self.tuning, Selection::of(chain, source));
        let mut gap = 0;
        for (window, boxes) in part.boxes.samples() {
            let reads = match Selection::of(&chain.clone().index(key(&window))?, source) {
                Some(own) => self.selects(&own, whole.as_ref().unwrap_or(&own), source)?,
                None => {
                    gap = tuning.gap_in(source);
                    let options = RegionOptions::new().gap(gap).memory(self.most_lists());
                    self.collects(&chain.region(&window, options)?, source, &mut part.buffers.runs)
                }
            };
            let (chunks, runs, bytes) = match source.is_whole() {
                true => (reads.chunks, reads.chunks, reads.chunks * source.bytes() as f64),
                false => (reads.chunks, reads.runs, reads.bytes),
            };
            let all = |each: f64| (each * boxes as f64).round() as u64;
            let moved = Runs { count: all(runs), bytes: all(bytes) };
            part.traffic.source += moved;
            part.cost += moved.cost(tuning.read) + all(chunks) as f64 * tuning.per_chunk as f64;
            if source.is_whole() {
                part.traffic.decoded = part.traffic.decoded.saturating_add(all(chunks));
                part.cost += self.coding(chunks, source, tuning.decode_byte) * boxes as f64;
            }
        }
        let needs = Needs::of(chain, &part.boxes, gap, self.most_lists())?;
        (part.buffers.input, part.buffers.lists) = (needs.bytes, needs.lists);
        // Boxes that were not sampled may have more runs, or be no selection.
        if whole.is_none() || part.boxes.count() > 1 {
            let least = self.most_lists().min(tuning.least_memory);
            part.buffers.runs = part.buffers.runs.saturating_mul(2).max(least);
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

    /// Adds the destination's side to a part.
    pub fn stores_chunks(&self, sink: &Chunking, part: &mut Part) {
        // A piece ends wherever a box or a chunk does. Runs end with the pieces of the innermost
        // axis on which boxes cut chunks.
        let (mut pieces, mut runs, mut chunks, mut rows, mut in_box) = (1.0, 1.0, 1.0, 1.0, 1.0);
        for ((&len, &side), &own) in sink.shape.iter().zip(&sink.sides).zip(&part.boxes.sides) {
            let count = len.div_ceil(side);
            let cuts = count + len.div_ceil(own) - len.div_ceil(lcm(side, own));
            runs = if cuts > count { rows } else { runs } * cuts as f64;
            (pieces, chunks) = (pieces * cuts as f64, chunks * count as f64);
            (rows, in_box) = (rows * (count * side) as f64, in_box * own.div_ceil(side) as f64);
        }
        let written = Runs { count: runs as u64, bytes: (chunks * sink.bytes() as f64) as u64 };
        part.traffic.output = written;
        part.cost += written.cost(self.tuning.write) + pieces * self.tuning.per_chunk as f64;
        if sink.is_whole() {
            part.traffic.encoded = chunks as u64;
            part.cost += self.coding(in_box, sink, self.tuning.encode_byte) * chunks / in_box;
        }
    }

    /// The cost of a codec on one box: the time until the last thread is done, and half of all the
    /// threads' time, so that many of them are no licence to decode a chunk again and again.
    fn coding(&self, chunks: f64, of: &Chunking, per_byte: usize) -> f64 {
        let rounds = (chunks / self.crew.workers as f64).ceil();
        (rounds + chunks / 2.0) * of.bytes() as f64 * per_byte as f64
    }
}

impl<'a> InputKind<'a> {
    pub(super) fn chunking(self) -> Option<&'a Chunking> {
        if let Self::Chunks(chunking) = self { Some(chunking) } else { None }
    }
}

impl<'a> OutputKind<'a> {
    pub(super) fn chunking(self) -> Option<&'a Chunking> {
        if let Self::Chunks(chunking) = self { Some(chunking) } else { None }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn lcm(a: usize, b: usize) -> usize {
    (a / gcd(a, b)).saturating_mul(b)
}
