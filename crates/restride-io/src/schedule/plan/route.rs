//! Choosing the way from source to destination: straight, or by way of scratch.
//!
//! | detour | when |
//! |---|---|
//! | the output goes to scratch first | a stream or encoded chunks would force boxes that read badly |
//! | the source goes to scratch first | it has chunks, and no box of the output is compact in them |
//! | the source's chunks are unpacked to scratch | they are so large for the budget that boxes would decode them again and again |

use restride::{Chain, DType, Order, RegionOptions};

use super::estimate::Estimator;
use super::{Part, Route, Stage};
use crate::schedule::chunks::{Chunking, ScratchChunks, packed_strides, source_order};
use crate::schedule::failure::Result;
use crate::schedule::grid::{Window, all_of, key};
use crate::schedule::{InputKind, OutputKind};

/// A route that decodes the average chunk more often is taken only if no other fits the budget.
/// Costs are those of zstd, and a codec may be ten times as slow.
const MOST_DECODES: u64 = 2;

impl Estimator<'_> {
    /// The cheapest route for a chain that has bytes.
    pub fn route(&self, chain: &Chain) -> Result<Route> {
        let mut best = self.route_as_stored(chain)?;
        let source = self.from.chunking().filter(|source| source.is_whole());
        let Some(source) = source.filter(|_| best.all().any(|part| part.boxes.count() > 1)) else {
            return Ok(best);
        };
        let touched = self.touched(chain, source)?;
        let decoded = best.all().map(|part| part.traffic.decoded).fold(0, u64::saturating_add);
        if decoded <= touched as u64 {
            return Ok(best);
        }
        let unpacked = &source.unpacked(touched.saturating_mul(self.tuning.unpacked_entry));
        let mut other =
            Estimator { from: InputKind::Chunks(unpacked), ..*self }.route_as_stored(chain)?;
        other.cost += self.unpacking(touched, source);
        other.unpacked = Some(touched);
        if decoded > (touched as u64).saturating_mul(MOST_DECODES) {
            best.cost = f64::INFINITY;
        }
        Ok(self.better(best, other))
    }

    fn route_as_stored(&self, chain: &Chain) -> Result<Route> {
        let best = self.route_from_here(chain)?;
        let InputKind::Chunks(source) = self.from else { return Ok(best) };
        let (rows, start) = rows_reached(chain, source);
        let all = Chain::new(DType::opaque(source.width()), &source.shape, Order::C)?;
        let copy = all.index(key(&rows))?;
        let detour = self.scratch_cost(copy.size() * source.width());
        if !self.may_gain(&best, detour) {
            return Ok(best);
        }
        // With no gap left out, a region is one run, and its chain starts there.
        let options = RegionOptions::new().gap(usize::MAX).memory(0);
        let region = chain.region(&all_of(chain.shape()), options)?;
        let (1, Some(run)) = (region.runs().len(), region.runs().next()) else { return Ok(best) };
        let (offset, rest) = ((run.start - start) as u64, region.chain()?);

        let part = Estimator { to: OutputKind::File, ..*self }.part(&copy)?;
        let mut staged = Estimator { from: InputKind::File, ..*self }.route_from_here(&rest)?;
        staged.cost += part.cost + detour;
        staged.stage = Some(Stage { part, copy, offset, rest }.into());
        Ok(self.better(best, staged))
    }

    fn route_from_here(&self, chain: &Chain) -> Result<Route> {
        let best = Route::of(self.parts(chain)?, None, 0.0);
        let bytes = chain.size() * chain.dtype().size();
        let detour = self.scratch_cost(bytes);
        if !self.may_gain(&best, detour) {
            return Ok(best);
        }
        let (parts, replay) = match self.to {
            OutputKind::Stream => (
                Estimator { to: OutputKind::File, ..*self }.parts(chain)?,
                Estimator { from: InputKind::File, ..*self }.part(&Chain::new(
                    DType::U8,
                    [bytes],
                    Order::C,
                )?)?,
            ),
            OutputKind::Chunks(sink) if sink.is_whole() && self.from != InputKind::Memory => {
                let order = source_order(chain);
                let scratch = &ScratchChunks::chunking_for(sink, &order);
                let [there, back] = ScratchChunks::chains(chain, &order)?;
                (
                    Estimator { to: OutputKind::Chunks(scratch), ..*self }.parts(&there)?,
                    Estimator { from: InputKind::Chunks(scratch), ..*self }.part(&back)?,
                )
            }
            _ => return Ok(best),
        };
        Ok(self.better(best, Route::of(parts, Some(replay), detour)))
    }

    fn scratch_cost(&self, bytes: usize) -> f64 {
        bytes as f64 * self.tuning.scratch_byte as f64
    }

    fn may_gain(&self, route: &Route, detour: f64) -> bool {
        route.cost > detour || route.buffers() > self.budget
    }

    fn better(&self, best: Route, other: Route) -> Route {
        if self.rank(other.buffers(), other.cost) < self.rank(best.buffers(), best.cost) {
            other
        } else {
            best
        }
    }

    /// Orders choices: first by how far they exceed the budget, and then by cost.
    pub fn rank(&self, buffers: usize, cost: f64) -> (usize, f64) {
        (buffers.saturating_sub(self.budget), cost)
    }
}

impl Route {
    fn of(parts: Vec<Part>, replay: Option<Part>, detour: f64) -> Self {
        let cost = detour + parts.iter().chain(&replay).map(|part| part.cost).sum::<f64>();
        Self { unpacked: None, stage: None, parts, replay, cost }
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
