//! What a choice of boxes would move, allocate and cost.

use restride::{Chain, RegionOptions};

use super::{Buffers, Crew, Part, Runs, Traffic};
use crate::schedule::failure::Result;
use crate::schedule::grid::{Grid, lens, volume};
use crate::schedule::tuning::Tuning;
use crate::schedule::{InputKind, OutputKind};

/// The job, apart from its chain.
#[derive(Clone, Copy)]
pub(super) struct Estimator<'a> {
    pub from: InputKind<'a>,
    pub to: OutputKind<'a>,
    /// The bytes for buffers and lists.
    pub budget: usize,
    pub tuning: Tuning,
    pub crew: Crew,
    /// See [`Buffers::copies`].
    pub copies: usize,
}

/// The regions of all of a grid's boxes.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub runs: Runs,
    /// The bytes to allow for one region, and for its lists.
    pub bytes: usize,
    pub lists: usize,
}

impl Needs {
    /// What a grid's boxes read, through gaps of up to `gap` bytes.
    pub fn of(chain: &Chain, grid: &Grid, gap: usize, most_lists: usize) -> Result<Self> {
        let options = RegionOptions::new().gap(gap).memory(most_lists);
        let mut needs = Self::default();
        for (window, boxes) in grid.samples() {
            let region = chain.region(&window, options)?;
            let all = |each: usize| (each as u64).saturating_mul(boxes as u64);
            needs.runs += Runs { count: all(region.runs().len()), bytes: all(region.bytes()) };
            needs.bytes = needs.bytes.max(region.bytes());
            needs.lists = needs.lists.max(region.memory());
        }
        // Other boxes may look up more than the samples did.
        if needs.lists > 0 && grid.count() > 1 {
            let element = chain.region(&vec![0..1; chain.rank()], options)?.bytes();
            let distinct = grid.volume().saturating_mul(element).min(chain.byte_range().len());
            needs.bytes = needs.bytes.max(distinct);
            needs.lists = most_lists.min(2 * needs.lists);
        }
        Ok(needs)
    }
}

impl Estimator<'_> {
    /// Whether a part keeps to the limits.
    pub fn allows(&self, part: &Part) -> bool {
        let Tuning { largest_box, largest_group, .. } = self.tuning;
        // The kernels take a box of chunks a piece at a time, and each worker needs a chunk to decode.
        let largest_box = match (self.from, self.to) {
            (_, OutputKind::Chunks(_)) => usize::MAX,
            (InputKind::Chunks(source), _) if source.is_whole() => {
                largest_box.max(source.bytes().saturating_mul(self.crew.workers))
            }
            _ => largest_box,
        };
        let in_group =
            part.groups.as_ref().map_or(1, |groups| groups.volume() / part.boxes.volume());
        part.buffers.total() <= self.budget
            && part.buffers.input.max(part.boxes.volume() * part.width) <= largest_box
            && in_group <= largest_group
    }

    /// The most memory for the lists of a box: half of the budget for all that are alive.
    pub fn most_lists(&self) -> usize {
        (self.budget / (2 * Buffers::LISTS)).min(self.tuning.longest_lists)
    }

    /// Each box reads its own region from the source.
    pub fn one_pass(&self, chain: &Chain, boxes: Grid) -> Result<Part> {
        let tuning = &self.tuning;
        let mut part = self.stores(chain, boxes);
        if self.from == InputKind::File {
            let needs = Needs::of(chain, &part.boxes, tuning.gap, self.most_lists())?;
            (part.buffers.input, part.buffers.lists) = (needs.bytes, needs.lists);
            part.traffic.source = needs.runs;
            part.cost += needs.runs.cost(tuning.read);
        } else if let InputKind::Chunks(source) = self.from {
            self.loads_chunks(chain, source, &mut part)?;
        } else {
            part.cost += Needs::of(chain, &part.boxes, tuning.run, 0)?.runs.cost(tuning.run);
        }
        let run = part.boxes.run() * part.width;
        if self.to == OutputKind::File && part.boxes.count() > 1 && run >= 2 * tuning.page {
            part.buffers.seams = part.buffers.output / run * tuning.page;
        }
        Ok(self.with_buffers_paid(part))
    }

    /// Each box reads its region from the scratch file. [`Self::first_pass`] adds how it gets there.
    pub fn second_pass(&self, chain: &Chain, boxes: Grid) -> Result<Part> {
        let tuning = &self.tuning;
        let mut part = self.stores(chain, boxes);
        let needs = Needs::of(chain, &part.boxes, 0, self.most_lists())?;
        part.buffers =
            Buffers { input: needs.bytes, lists: needs.lists, copies: self.copies, ..part.buffers };
        part.traffic.scratch = needs.runs;
        part.cost += needs.runs.count as f64 * tuning.run as f64
            + needs.runs.bytes as f64 * tuning.scratch_byte as f64;
        Ok(part)
    }

    /// Each group's region is read a buffer at a time, and every box takes a piece of each buffer.
    pub fn first_pass(&self, chain: &Chain, second: &Part, groups: Grid) -> Result<Part> {
        let tuning = &self.tuning;
        let mut part = second.clone();
        let spare = self.budget.saturating_sub(part.buffers.total()) / Buffers::LISTS;
        let most_lists = self.most_lists().min(part.buffers.lists + spare);
        let needs = Needs::of(chain, &groups, tuning.gap, most_lists)?;
        part.buffers.lists = part.buffers.lists.max(needs.lists);
        let spare = self.budget.saturating_sub(part.buffers.total()) / part.buffers.copies;
        let useful = needs.bytes.min(tuning.largest_box);
        part.buffers.input = useful.clamp(part.buffers.input, part.buffers.input + spare);

        let fills = needs.bytes.div_ceil(part.buffers.input) as u64;
        let boxes = part.boxes.count() as u64;
        let pieces = boxes.saturating_mul(fills).min(part.traffic.scratch.count.max(boxes));
        (part.traffic.source, part.traffic.scratch.count) = (needs.runs, pieces);
        part.cost +=
            needs.runs.cost(tuning.read) + pieces as f64 * (tuning.read + tuning.write) as f64;
        part.groups = Some(groups);
        Ok(self.with_buffers_paid(part))
    }

    fn with_buffers_paid(&self, mut part: Part) -> Part {
        part.cost +=
            (part.buffers.total() - part.buffers.crew) as f64 * self.tuning.buffer_byte as f64;
        part
    }

    /// A part with the destination's side filled in.
    fn stores(&self, chain: &Chain, boxes: Grid) -> Part {
        let width = chain.dtype().size();
        let mut runs = Runs { count: 0, bytes: (chain.size() * width) as u64 };
        for (window, count) in boxes.samples() {
            let run = Grid { shape: boxes.shape.clone(), sides: lens(&window) }.run();
            runs.count += (volume(&window) / run * count) as u64;
        }
        let (output, request, written) = match self.to {
            // The kernels write short runs there too.
            OutputKind::Memory | OutputKind::Chunks(_) => (0, self.tuning.run, Runs::default()),
            _ => (boxes.volume() * width, self.tuning.write, runs),
        };
        let sink = self.to.chunking();
        let (copies, crew) = (boxes.count().min(self.copies), self.crew_memory());
        let mut part = Part {
            groups: None,
            units: sink
                .filter(|sink| sink.is_whole())
                .map_or(Vec::new(), |sink| sink.sides.clone()),
            crew: self.crew,
            width,
            buffers: Buffers { output, copies, crew, ..Buffers::default() },
            traffic: Traffic { output: written, ..Traffic::default() },
            revisit: None,
            cost: runs.cost(request) + boxes.count() as f64 * self.tuning.per_box as f64,
            boxes,
        };
        if let Some(sink) = sink {
            self.stores_chunks(sink, &mut part);
        }
        part
    }
}

impl Runs {
    pub(super) fn cost(self, request: usize) -> f64 {
        self.count as f64 * request as f64 + self.bytes as f64
    }
}
