//! What it costs to load the boxes of a join: the sum of what their pieces cost in their own sources.

use restride::{AnyView, Backing, Chain, DType, Index, Order, RegionOptions};

use crate::formats::catalog::chunked::ChunkedArray;
use crate::formats::catalog::parts::{for_each_read, looks_up};
use crate::formats::catalog::stored::StoredArray;
use crate::formats::missing::changes_values;
use crate::lazy::LazyArray;
use crate::schedule::chunks::scratch::ScratchChunks;
use crate::schedule::grid::{Grid, Window, key, volume};
use crate::schedule::plan::estimate::{Estimator, ReadCost, Staged};
use crate::schedule::plan::sources::{Deflated, Flat, InMemory, Served};
use crate::schedule::plan::sweep::{Runs, Sweep};
use crate::store::failure::{Failure, Result};
use crate::store::output::OutputKind;
use crate::trace;
use crate::trace::source_order;

/// So many pieces of a box that lie in files stand for all of them.
const SAMPLED_PIECES: usize = 3;
/// Pieces in memory are sampled up to so many: the margins of a box of three axes are 26.
const MOST_PIECES: usize = 64;
/// The memory that cutting takes for each element that an index array or a mask picks: its entries
/// in the tables of the source and of the destination, and in the list that sorts it by part.
const BYTES_PER_PICK: usize = 24;

pub(super) struct JoinCost<'v, 'a> {
    pub view: &'v AnyView<'a>,
    pub parts: &'v [StoredArray],
    pub has_chunks: bool,
}

/// Ends the walk over a box's pieces.
enum Stop {
    Sampled,
    Failed(Failure),
}

impl From<restride::Error> for Stop {
    fn from(error: restride::Error) -> Self {
        Self::Failed(error.into())
    }
}

fn cost_of<'b>(backing: &'b dyn Backing, chain: &Chain) -> &'b dyn ReadCost {
    if let Some(lazy) = LazyArray::of(backing) {
        return lazy.chunking(chain);
    }
    let stored = StoredArray::of(backing);
    match stored.and_then(|array| array.store()?.chunks.chunking().ok()) {
        Some(chunking) => chunking,
        None if stored.is_some_and(StoredArray::is_deflated) => &Deflated,
        None if backing.memory().is_some() => &InMemory,
        None if stored.is_some_and(StoredArray::is_remote) => &Served,
        None => &Flat,
    }
}

/// Whether strides describe a chain. Any other may be cut into many pieces that lie among each other.
pub(crate) fn is_strided(chain: &Chain) -> bool {
    let split = chain.without_element_work().reshape(chain.natural_shape());
    split.is_ok_and(|split| split.strides().is_some())
}

/// How many different lookups in index arrays and masks a chain's elements take.
fn picks(chain: &Chain) -> Result<usize> {
    let (layout, mut picks) = (chain.without_element_work(), 1);
    if layout.strides().is_some() {
        return Ok(0);
    }
    for (axis, len) in chain.shape().iter().enumerate() {
        let line: Vec<Index> =
            (0..chain.rank()).map(|own| if own == axis { (..).into() } else { 0.into() }).collect();
        if layout.clone().index(line)?.strides().is_none() {
            picks *= len;
        }
    }
    Ok(picks)
}

impl JoinCost<'_, '_> {
    /// Adds to a sweep the loads of so many boxes, each like the one that this chain makes. Says
    /// whether that reaches a file.
    fn add_boxes(
        &self,
        estimator: &Estimator<'_>,
        chain: Chain,
        boxes: usize,
        sweep: &mut Sweep,
    ) -> Result<bool> {
        let view = self.view.steps(|_| Ok(chain))?;
        let (mut samples, mut in_files) = (Vec::new(), 0);
        let walked = for_each_read(&view, &mut |backing, chain| {
            let from = cost_of(backing, &chain);
            let own = Estimator { from, to: OutputKind::Memory, ..*estimator };
            let mut load = own.stores(&chain, Grid::whole(chain.shape()));
            // Planning a piece costs about as much as a request.
            load.cost = estimator.tuning.read as f64;
            from.add_loads(&own, &chain, &mut load).map_err(Stop::Failed)?;
            samples.push(load);
            in_files += usize::from(!from.is_in_memory());
            if in_files == SAMPLED_PIECES || samples.len() == MOST_PIECES {
                Err(Stop::Sampled)
            } else {
                Ok(())
            }
        });
        if let Err(Stop::Failed(failure)) = walked {
            return Err(failure);
        }
        let sampled: usize = samples.iter().map(Sweep::size).sum();
        let times = boxes as f64 * view.size() as f64 / sampled as f64;
        let all = |each: u64| (each as f64 * times).round() as u64;
        for Sweep { cost, traffic, .. } in samples {
            sweep.cost += cost * times;
            sweep.traffic.source +=
                Runs { count: all(traffic.source.count), bytes: all(traffic.source.bytes) };
            sweep.traffic.decoded = sweep.traffic.decoded.saturating_add(all(traffic.decoded));
        }
        Ok(in_files > 0)
    }

    /// The box in the middle of the first piece that is not in memory.
    fn box_in_a_file(&self, chain: &Chain, boxes: &Grid) -> Result<Option<Window>> {
        let (view, mut found) = (self.view.steps(|_| Ok(chain.clone()))?, None);
        let walked =
            view.for_each_piece(&Chain::new(DType::U8, view.shape(), Order::C)?, |piece| {
                if piece.backing.memory().is_some() {
                    return Ok(());
                }
                let places = piece.companion();
                let middle: Window =
                    places.shape().iter().map(|len| len / 2..len / 2 + 1).collect();
                found = places.region(&middle, RegionOptions::new())?.runs().next();
                Err(Stop::Sampled)
            });
        if let Err(Stop::Failed(failure)) = walked {
            return Err(failure);
        }
        let strides = trace::packed_strides(&boxes.shape, 1);
        let coordinate =
            |position: usize, axis: usize| position / strides[axis] % boxes.shape[axis];
        Ok(found.map(|run| boxes.at(|axis| coordinate(run.start, axis) / boxes.sides[axis])))
    }

    /// A copy of the chain's elements in the order of their positions, for a transposition.
    fn staged_in_order(&self, chain: &Chain) -> Result<Staged> {
        let split = chain.clone().reshape(self.box_shape(chain)?)?;
        let [copy, rest] = ScratchChunks::chains(&split, &source_order(&split))?;
        Ok(Staged { copy, rest: rest.reshape(chain.shape())?, offset: 0 })
    }

    /// A copy of all the positions between a chain's first and its last, for a gather. The element
    /// work is then done on the copy, which no longer knows which elements are missing.
    fn staged_whole(&self, chain: &Chain) -> Result<Option<Staged>> {
        let on_bytes = self.view.steps(|_| Ok(chain.clone()))?.chain_on_bytes();
        let (dtype, reach) = (on_bytes.dtype(), on_bytes.byte_range());
        let may_miss = |array: &ChunkedArray| {
            array.chunks.markers(array, dtype).is_some()
                || array.chunks.valid_range(array, dtype).is_some()
        };
        let is_guarded =
            changes_values(chain) && self.parts.iter().filter_map(StoredArray::store).any(may_miss);
        if is_guarded || self.view.backing().is_some() {
            return Ok(None);
        }
        let first = reach.start as usize / dtype.size();
        let copy = Chain::strided(dtype, [reach.len() / dtype.size()], [1], first)?;
        // With no gap left out, a region is one run, and its chain starts there.
        let options = RegionOptions::new().gap(usize::MAX).memory(0);
        let region = on_bytes.region(&trace::all_of(chain.shape()), options)?;
        let (1, Some(run)) = (region.runs().len(), region.runs().next()) else { return Ok(None) };
        let offset = (run.start - reach.start as usize) as u64;
        Ok(region.chain()?.with_work_of(chain).map(|rest| Staged { copy, rest, offset }))
    }
}

impl ReadCost for JoinCost<'_, '_> {
    fn add_loads(&self, estimator: &Estimator<'_>, chain: &Chain, sweep: &mut Sweep) -> Result<()> {
        sweep.buffers.input = sweep.boxes.volume() * sweep.width;
        for (window, boxes) in sweep.boxes.clone().samples() {
            let own = chain.clone().index(key(&window))?;
            let lists = picks(&own)?.saturating_mul(BYTES_PER_PICK);
            if lists > estimator.most_lists() && volume(&window) > 1 {
                // Such a box is not allowed, and cutting it would itself exceed the budget.
                sweep.buffers.lists = estimator.budget;
                return Ok(());
            }
            sweep.buffers.lists = sweep.buffers.lists.max(lists);
            // A sample that is all margin, or all in memory, says nothing of the boxes that read.
            if !self.add_boxes(estimator, own, boxes, sweep)?
                && boxes > 1
                && !looks_up(chain)
                && let Some(other) = self.box_in_a_file(chain, &sweep.boxes)?
            {
                self.add_boxes(estimator, chain.clone().index(key(&other))?, boxes, sweep)?;
            }
        }
        Ok(())
    }

    /// Merged axes would keep boxes from lining up with chunks.
    fn box_shape(&self, chain: &Chain) -> Result<Vec<usize>> {
        let keeps_axes = self.has_chunks && chain.without_element_work().strides().is_some();
        Ok(if keeps_axes { chain.shape().to_vec() } else { chain.natural_shape() })
    }

    fn staged(&self, chain: &Chain) -> Result<Option<Staged>> {
        let whole = if is_strided(chain) { None } else { self.staged_whole(chain)? };
        if whole.is_some() || looks_up(chain) {
            Ok(whole)
        } else {
            self.staged_in_order(chain).map(Some)
        }
    }
}
