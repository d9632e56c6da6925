//! Choosing the route from source to destination: straight, or by way of scratch.
//!
//! | detour | when |
//! |---|---|
//! | the output goes to scratch first | a stream or encoded chunks would force boxes that read badly |
//! | the source goes to scratch first | it has chunks, and no box of the output is compact in them |
//! | the source's chunks are unpacked to scratch | they are so large for the budget that boxes would decode them again and again |

use restride::{Chain, DType, Order};

use super::estimate::{Estimator, Staged};
use super::sources::Flat;
use super::sweep::Sweep;
use crate::schedule::chunks::scratch::ScratchChunks;
use crate::store::failure::Result;
use crate::store::output::OutputKind;
use crate::trace::source_order;

/// A route that decodes the average chunk more often is taken only if no other fits the budget.
/// Costs are those of zstd, and a codec may be ten times as slow.
const MOST_DECODES: u64 = 2;

/// The passes of a schedule, while they are being chosen.
#[derive(Default)]
pub(super) struct Route {
    pub unpacked: Option<usize>,
    pub stage: Option<Box<Stage>>,
    pub sweeps: Vec<Sweep>,
    pub replay: Option<Sweep>,
    cost: f64,
}

/// A pass that copies the source to a flat scratch file.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub sweep: Sweep,
    pub chains: Staged,
}

impl Route {
    fn of(sweeps: Vec<Sweep>, replay: Option<Sweep>, detour: f64) -> Self {
        let cost = detour + sweeps.iter().chain(&replay).map(|sweep| sweep.cost).sum::<f64>();
        Self { unpacked: None, stage: None, sweeps, replay, cost }
    }

    fn all(&self) -> impl Iterator<Item = &Sweep> {
        self.stage.iter().map(|stage| &stage.sweep).chain(&self.sweeps).chain(&self.replay)
    }

    fn buffers(&self) -> usize {
        most_buffers(self.all())
    }
}

pub(super) fn most_buffers<'a>(sweeps: impl Iterator<Item = &'a Sweep>) -> usize {
    sweeps.map(|sweep| sweep.buffers.total()).max().unwrap_or(0)
}

impl Estimator<'_> {
    /// The cheapest route for a chain that has bytes.
    pub(super) fn route(&self, chain: &Chain) -> Result<Route> {
        let mut best = self.route_as_stored(chain)?;
        let source = self.from.chunking().filter(|source| source.is_whole());
        let Some(source) = source.filter(|_| best.all().any(|sweep| sweep.boxes.count() > 1))
        else {
            return Ok(best);
        };
        let touched = self.touched(chain, source)?;
        let decoded = best.all().map(|sweep| sweep.traffic.decoded).fold(0, u64::saturating_add);
        if decoded <= touched as u64 {
            return Ok(best);
        }
        let unpacked = &source.unpacked(touched.saturating_mul(self.tuning.unpacked_entry));
        let mut other = Estimator { from: unpacked, ..*self }.route_as_stored(chain)?;
        other.cost += self.unpacking(touched, source);
        other.unpacked = Some(touched);
        if decoded > (touched as u64).saturating_mul(MOST_DECODES) {
            best.cost = f64::INFINITY;
        }
        Ok(self.better(best, other))
    }

    fn route_as_stored(&self, chain: &Chain) -> Result<Route> {
        let best = self.route_from_here(chain)?;
        let Some(chains) = self.from.staged(chain)? else { return Ok(best) };
        let detour = self.scratch_cost(chains.copy.size() * chains.copy.dtype().size());
        if !self.may_gain(&best, detour) {
            return Ok(best);
        }
        let sweep = Estimator { to: OutputKind::File, ..*self }.sweep(&chains.copy)?;
        let mut staged = Estimator { from: &Flat, ..*self }.route_from_here(&chains.rest)?;
        staged.cost += sweep.cost + detour;
        staged.stage = Some(Stage { sweep, chains }.into());
        Ok(self.better(best, staged))
    }

    fn route_from_here(&self, chain: &Chain) -> Result<Route> {
        let best = Route::of(self.sweeps(chain)?, None, 0.0);
        let bytes = chain.size() * chain.dtype().size();
        let detour = self.scratch_cost(bytes);
        if !self.may_gain(&best, detour) {
            return Ok(best);
        }
        let (sweeps, replay) = match self.to {
            OutputKind::Stream => (
                Estimator { to: OutputKind::File, ..*self }.sweeps(chain)?,
                Estimator { from: &Flat, ..*self }.sweep(&Chain::new(
                    DType::U8,
                    [bytes],
                    Order::C,
                )?)?,
            ),
            OutputKind::Chunks(sink) if sink.is_whole() && !self.from.is_in_memory() => {
                let order = source_order(chain);
                let scratch = &ScratchChunks::chunking_for(sink, &order);
                let [there, back] = ScratchChunks::chains(chain, &order)?;
                (
                    Estimator { to: OutputKind::Chunks(scratch), ..*self }.sweeps(&there)?,
                    Estimator { from: scratch, ..*self }.sweep(&back)?,
                )
            }
            _ => return Ok(best),
        };
        Ok(self.better(best, Route::of(sweeps, Some(replay), detour)))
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
