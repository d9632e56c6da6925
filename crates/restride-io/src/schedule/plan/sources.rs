//! What it costs to read each kind of source: a flat file, memory, and chunks.

use restride::{Chain, DType, Order, RegionOptions};

use super::estimate::{Estimator, ReadCost, Regions, Staged};
use super::sweep::{Runs, Sweep};
use crate::schedule::grid::{Window, key};
use crate::schedule::tuning::Tuning;
use crate::store::chunks::Chunking;
use crate::store::failure::Result;
use crate::trace::{all_of, packed_strides, source_axes, split_shape};

/// A file, any range of which can be read.
pub(crate) struct Flat;

impl ReadCost for Flat {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        let tuning = &estimator.tuning;
        let regions = Regions::of(chain, &sweep.boxes, tuning.gap, estimator.most_lists())?;
        (sweep.buffers.input, sweep.buffers.lists) = (regions.bytes, regions.lists);
        sweep.traffic.source = regions.runs;
        sweep.cost += regions.runs.cost(tuning.read);
        Ok(())
    }

    fn is_flat(&self) -> bool {
        true
    }
}

/// A file on a server.
pub(crate) struct Served;

impl ReadCost for Served {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        Flat.add_loads(estimator, chain, sweep)?;
        let Tuning { request, round_trip, .. } = estimator.tuning;
        sweep.cost += sweep.traffic.source.cost(request);
        sweep.cost += sweep.boxes.count() as f64 * round_trip as f64;
        Ok(())
    }

    fn is_flat(&self) -> bool {
        true
    }
}

/// A deflated zip member, which is inflated from its start for each read.
pub(crate) struct Deflated;

impl ReadCost for Deflated {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        let count = sweep.boxes.count() as u64;
        let read = Runs { count, bytes: count.saturating_mul(chain.byte_range().end as u64) };
        sweep.traffic.source = read;
        sweep.cost += read.bytes as f64 * estimator.tuning.codec_byte as f64;
        Ok(())
    }
}

pub(crate) struct InMemory;

impl ReadCost for InMemory {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        let run = estimator.tuning.run;
        sweep.cost += Regions::of(chain, &sweep.boxes, run, 0)?.runs.cost(run);
        Ok(())
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}

impl ReadCost for Chunking {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        estimator.loads_chunks(chain, self, sweep)
    }

    fn chunking(&self) -> Option<&Chunking> {
        Some(self)
    }

    fn box_shape(&self, chain: &Chain) -> Result<Vec<usize>> {
        Ok(split_shape(chain, &self.shape, self.width())?)
    }

    fn aligned_sides(&self, chain: &Chain) -> Option<Vec<usize>> {
        let axes = source_axes(chain, &self.shape, self.width()).into_iter();
        Some(axes.map(|along| along.map_or(1, |along| along.aligned_side(&self.sides))).collect())
    }

    /// The copy is of the rows that the chain reaches.
    fn staged(&self, chain: &Chain) -> Result<Option<Staged>> {
        let (rows, start) = rows_reached(chain, self);
        let all = Chain::new(DType::opaque(self.width()), &self.shape, Order::C)?;
        // With no gap left out, a region is one run, and its chain starts there.
        let options = RegionOptions::new().gap(usize::MAX).memory(0);
        let region = chain.region(&all_of(chain.shape()), options)?;
        let (1, Some(run)) = (region.runs().len(), region.runs().next()) else { return Ok(None) };
        let (copy, offset) = (all.index(key(&rows))?, (run.start - start) as u64);
        Ok(Some(Staged { copy, rest: region.chain()?, offset }))
    }
}

/// The smallest box of the source that is one run and holds all that the chain reaches, and the
/// byte at which it starts.
fn rows_reached(chain: &Chain, source: &Chunking) -> (Window, usize) {
    let (reach, strides) = (chain.byte_range(), packed_strides(&source.shape, source.width()));
    let (mut rows, mut start) = (all_of(&source.shape), 0);
    for (range, stride) in rows.iter_mut().zip(strides) {
        *range =
            (reach.start as usize - start) / stride..(reach.end as usize - start).div_ceil(stride);
        start += range.start * stride;
        if range.len() > 1 {
            break;
        }
    }
    (rows, start)
}
