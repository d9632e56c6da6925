//! What a choice of boxes would move, allocate and cost.

use restride::{Chain, RegionOptions};

use super::sweep::{Buffers, Runs, Sweep, Traffic, Workers};
use crate::schedule::grid::{Grid, lens, volume};
use crate::schedule::tuning::Tuning;
use crate::store::chunks::Chunking;
use crate::store::failure::Result;
use crate::store::output::OutputKind;

/// What the planner knows of a source: which reads of it are cheap.
pub(crate) trait ReadCost: Sync {
    /// Adds to a sweep the traffic, the buffers and the cost of loading its boxes.
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()>;

    /// Whether the kernels read it where it lies.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// Whether it is one file, which a first pass can sort box by box.
    fn is_flat(&self) -> bool {
        false
    }

    fn chunking(&self) -> Option<&Chunking> {
        None
    }

    /// The shape of a chain's size over which boxes are compact in the source.
    fn box_shape(&self, chain: &Chain) -> Result<Vec<usize>> {
        Ok(chain.natural_shape())
    }

    /// For each axis of a chain, the side at which boxes line up with the source's chunks, if it has
    /// any.
    fn aligned_sides(&self, _chain: &Chain) -> Option<Vec<usize>> {
        None
    }

    /// How to split a chain into a copy of the source to a flat file, and the rest.
    fn staged(&self, _chain: &Chain) -> Result<Option<Staged>> {
        Ok(None)
    }
}

/// A chain, split at a scratch file.
#[derive(Clone, Debug)]
pub(crate) struct Staged {
    /// Selects what goes to the file.
    pub copy: Chain,
    /// Makes the output from the file, with its byte 0 at `offset`.
    pub rest: Chain,
    pub offset: u64,
}

/// The job, apart from its chain.
#[derive(Clone, Copy)]
pub(crate) struct Estimator<'a> {
    pub from: &'a dyn ReadCost,
    pub to: OutputKind<'a>,
    /// The bytes for buffers and lists.
    pub budget: usize,
    pub tuning: Tuning,
    pub workers: Workers,
    /// See [`Buffers::copies`].
    pub copies: usize,
}

/// The regions of all of a grid's boxes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Regions {
    pub runs: Runs,
    /// The bytes to allow for one region, and for its lists.
    pub bytes: usize,
    pub lists: usize,
}

impl Regions {
    /// What a grid's boxes read, through gaps of up to `gap` bytes.
    pub fn of(chain: &Chain, grid: &Grid, gap: usize, most_lists: usize) -> Result<Self> {
        let options = RegionOptions::new().gap(gap).memory(most_lists);
        let mut regions = Self::default();
        for (window, boxes) in grid.samples() {
            let region = chain.region(&window, options)?;
            let all = |each: usize| (each as u64).saturating_mul(boxes as u64);
            regions.runs += Runs { count: all(region.runs().len()), bytes: all(region.bytes()) };
            regions.bytes = regions.bytes.max(region.bytes());
            regions.lists = regions.lists.max(region.memory());
        }
        // Other boxes may look up more than the samples did.
        if regions.lists > 0 && grid.count() > 1 {
            let element = chain.region(&vec![0..1; chain.rank()], options)?.bytes();
            let distinct = grid.volume().saturating_mul(element).min(chain.byte_range().len());
            regions.bytes = regions.bytes.max(distinct);
            regions.lists = most_lists.min(2 * regions.lists);
        }
        Ok(regions)
    }
}

impl Estimator<'_> {
    /// Whether a sweep keeps to the limits.
    pub fn allows(&self, sweep: &Sweep) -> bool {
        let Tuning { largest_box, largest_group, .. } = self.tuning;
        // The kernels take a box of chunks a piece at a time, and each worker needs a chunk to decode.
        let largest_box = match (self.from.chunking(), self.to) {
            (_, OutputKind::Chunks(_)) => usize::MAX,
            (Some(source), _) if source.is_whole() => {
                largest_box.max(source.bytes().saturating_mul(self.workers.readers))
            }
            _ => largest_box,
        };
        let in_group =
            sweep.groups.as_ref().map_or(1, |groups| groups.volume() / sweep.boxes.volume());
        sweep.buffers.total() <= self.budget
            && sweep.buffers.input.max(sweep.boxes.volume() * sweep.width) <= largest_box
            && in_group <= largest_group
    }

    /// The most memory for the lists of a box: half of the budget for all that are alive.
    pub fn most_lists(&self) -> usize {
        (self.budget / (2 * Buffers::LISTS)).min(self.tuning.longest_lists)
    }

    /// Each box reads its own region from the source.
    pub fn one_pass(&self, chain: &Chain, boxes: Grid) -> Result<Sweep> {
        let tuning = &self.tuning;
        let mut sweep = self.stores(chain, boxes);
        self.from.add_loads(self, chain, &mut sweep)?;
        let run = sweep.boxes.run() * sweep.width;
        if self.to == OutputKind::File && sweep.boxes.count() > 1 && run >= 2 * tuning.page {
            sweep.buffers.seams = sweep.buffers.output / run * tuning.page;
        }
        Ok(self.with_buffers_paid(sweep))
    }

    /// Each box reads its region from the scratch file. [`Self::first_pass`] adds how it gets there.
    pub fn second_pass(&self, chain: &Chain, boxes: Grid) -> Result<Sweep> {
        let tuning = &self.tuning;
        let mut sweep = self.stores(chain, boxes);
        let regions = Regions::of(chain, &sweep.boxes, 0, self.most_lists())?;
        sweep.buffers = Buffers {
            input: regions.bytes,
            lists: regions.lists,
            copies: self.copies,
            ..sweep.buffers
        };
        sweep.traffic.scratch = regions.runs;
        sweep.cost += regions.runs.count as f64 * tuning.run as f64
            + regions.runs.bytes as f64 * tuning.scratch_byte as f64;
        Ok(sweep)
    }

    /// Each group's region is read a buffer at a time, and every box takes a piece of each buffer.
    pub fn first_pass(&self, chain: &Chain, second: &Sweep, groups: Grid) -> Result<Sweep> {
        let tuning = &self.tuning;
        let mut sweep = second.clone();
        let spare = self.budget.saturating_sub(sweep.buffers.total()) / Buffers::LISTS;
        let most_lists = self.most_lists().min(sweep.buffers.lists + spare);
        let regions = Regions::of(chain, &groups, tuning.gap, most_lists)?;
        sweep.buffers.lists = sweep.buffers.lists.max(regions.lists);
        let spare = self.budget.saturating_sub(sweep.buffers.total()) / sweep.buffers.copies;
        let useful = regions.bytes.min(tuning.largest_box);
        sweep.buffers.input = useful.clamp(sweep.buffers.input, sweep.buffers.input + spare);

        let fills = regions.bytes.div_ceil(sweep.buffers.input) as u64;
        let boxes = sweep.boxes.count() as u64;
        let pieces = boxes.saturating_mul(fills).min(sweep.traffic.scratch.count.max(boxes));
        (sweep.traffic.source, sweep.traffic.scratch.count) = (regions.runs, pieces);
        sweep.cost +=
            regions.runs.cost(tuning.read) + pieces as f64 * (tuning.read + tuning.write) as f64;
        sweep.groups = Some(groups);
        Ok(self.with_buffers_paid(sweep))
    }

    fn with_buffers_paid(&self, mut sweep: Sweep) -> Sweep {
        sweep.cost +=
            (sweep.buffers.total() - sweep.buffers.workers) as f64 * self.tuning.buffer_byte as f64;
        sweep
    }

    /// A sweep with the destination's side filled in.
    pub fn stores(&self, chain: &Chain, boxes: Grid) -> Sweep {
        let width = chain.dtype().size();
        let mut runs = Runs { count: 0, bytes: (chain.size() * width) as u64 };
        for (window, count) in boxes.samples() {
            let run = Grid { shape: boxes.shape.clone(), sides: lens(&window) }.run();
            runs.count += (volume(&window) / run * count) as u64;
        }
        let (output, request, written) = match self.to {
            // The kernels write short runs there too.
            OutputKind::Memory | OutputKind::Boxes | OutputKind::Chunks(_) => {
                (0, self.tuning.run, Runs::default())
            }
            _ => (boxes.volume() * width, self.tuning.write, runs),
        };
        let sink = self.to.chunking();
        let (copies, workers) = (boxes.count().min(self.copies), self.worker_memory());
        let mut sweep = Sweep {
            groups: None,
            units: sink
                .filter(|sink| sink.is_whole())
                .map_or(Vec::new(), |sink| sink.sides.clone()),
            workers: self.workers,
            width,
            buffers: Buffers { output, copies, workers, ..Buffers::default() },
            traffic: Traffic { output: written, ..Traffic::default() },
            revisit: None,
            cost: runs.cost(request),
            boxes,
        };
        if let Some(sink) = sink {
            self.stores_chunks(sink, &mut sweep);
        }
        sweep
    }
}
