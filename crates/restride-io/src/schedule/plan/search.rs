//! Choosing boxes.
//!
//! A box starts as one element, and doubles on whichever axis lowers the estimated cost most, until
//! no larger one fits. The search knows nothing of transpositions or gathers: it sees only the
//! regions that the chain reports. In a transposition, doubling one side halves the reads and
//! doubling the other halves the writes, so the two stay in balance.
//!
//! Where there are chunks, a side that would double past the edge of one stops there, and doubles
//! on from that. A second search starts from the smallest box that lines up on both sides.

use restride::Chain;

use super::chunked::Alignment;
use super::estimate::{Estimator, Regions};
use super::sweep::{Sweep, Workers};
use crate::schedule::grid::Grid;
use crate::store::chunks::{Chunking, Readers};
use crate::store::failure::Result;
use crate::store::output::OutputKind;
use crate::store::remote::REQUESTS;

/// Fewer buffers or threads must be cheaper by this factor, since costs do not show what overlaps.
const LEAN_COST: f64 = 1.1;

impl Estimator<'_> {
    /// The cheaper of the chain as a whole and in its parts.
    pub fn sweeps(&self, chain: &Chain) -> Result<Vec<Sweep>> {
        let whole = vec![self.sweep(chain)?];
        let in_order = self.to.chunking().is_none();
        if self.from.is_in_memory() || !in_order || whole[0].boxes.count() == 1 {
            return Ok(whole);
        }
        let parts = chain.parts()?;
        if parts.len() == 1 {
            return Ok(whole);
        }
        let sweeps = parts.iter().map(|part| self.sweep(part)).collect::<Result<Vec<_>>>()?;
        Ok(if cost(&sweeps) < cost(&whole) { sweeps } else { whole })
    }

    /// The best sweep for a chain that has bytes.
    pub fn sweep(&self, chain: &Chain) -> Result<Sweep> {
        let shape = match self.to.chunking() {
            Some(sink) => sink.shape.clone(),
            None => self.from.box_shape(chain)?,
        };
        let chain = &chain.clone().reshape(shape)?;
        let mut estimator = self.with_workers(chain);
        let mut best = estimator.passes(chain)?;
        // Large chunks may leave room for larger boxes only with fewer buffers and threads.
        let mut tight = best.buffers.total() > self.budget / 2 && best.buffers.workers > 0;
        while tight
            && (estimator.copies, estimator.workers.count.max(estimator.workers.readers)) != (1, 1)
        {
            if std::mem::replace(&mut estimator.copies, 1) == 1 {
                let Workers { count, readers, .. } = &mut estimator.workers;
                (*count, *readers) = (1.max(*count / 2), 1.max(*readers / 2));
            }
            let lean = estimator.passes(chain)?;
            tight = lean.buffers.total() > self.budget / 2;
            if self.rank(lean.buffers.total(), lean.cost * LEAN_COST)
                < self.rank(best.buffers.total(), best.cost)
            {
                best = lean;
            }
        }
        Ok(best)
    }

    /// This estimator with as many threads as are allowed and of use.
    fn with_workers(&self, chain: &Chain) -> Self {
        let (tuning, threads) = (&self.tuning, restride::threads());
        let sides = || [self.from.chunking(), self.to.chunking()].into_iter().flatten();
        let bytes = chain.size() * chain.dtype().size();
        let coded = sides().filter(|side| side.is_whole()).map(Chunking::bytes).max();
        // A thin slice decodes far more than it keeps.
        let work = coded.map_or(bytes, |chunk| {
            bytes.max(chunk.saturating_mul(chain.size())).min(bytes.max(chain.byte_range().len()))
        });
        let most = if coded.is_some() { threads } else { threads.min(tuning.threads) };
        let workers = (work / tuning.per_thread).clamp(1, most);
        let piece =
            tuning.piece.min(self.budget.saturating_sub(self.codec_memory()) / (8 * workers));

        let readers = match self.from.chunking().map(|source| (source, source.readers)) {
            Some((_, Readers::One)) => 1,
            Some((source, Readers::Many)) => {
                (self.budget / 3 / source.memory(piece).max(1)).clamp(1, REQUESTS)
            }
            _ => workers,
        };
        // Stages overlap only where one of them waits, or takes one core and leaves the others.
        let takes_all_cores = self.from.chunking().is_some_and(|it| it.readers == Readers::Cores);
        let waits = !self.from.is_in_memory() && !takes_all_cores
            || matches!(self.to, OutputKind::File | OutputKind::Stream);
        let alone = threads == 1 && !matches!(self.to, OutputKind::File | OutputKind::Stream);
        let overlap = (waits || sides().count() == 0) && !alone;
        Self {
            workers: Workers { count: workers, readers, piece },
            copies: 1 + usize::from(overlap),
            ..*self
        }
    }

    /// The cheaper of one pass and two.
    fn passes(&self, chain: &Chain) -> Result<Sweep> {
        let shape = chain.shape();
        let bytes = chain.size() * chain.dtype().size();
        if bytes <= self.tuning.small_job {
            let sweep = self.one_pass(chain, Grid::whole(shape))?;
            if sweep.buffers.total() - sweep.buffers.workers <= self.tuning.small_job
                && self.allows(&sweep)
            {
                return Ok(sweep);
            }
        }
        let alignments = &self.alignments(chain);
        let mut best = self.boxes(shape, alignments, &|boxes| self.one_pass(chain, boxes))?;
        if !self.from.is_flat() {
            return Ok(best);
        }
        if best.cost > bytes as f64 * self.tuning.scratch_byte as f64 {
            let second = self.boxes(shape, alignments, &|boxes| self.second_pass(chain, boxes))?;
            let first_pass = |groups| self.first_pass(chain, &second, groups);
            let both = self.grow(second.boxes.clone(), &[], &first_pass)?;
            if both.cost < best.cost && self.allows(&both) {
                best = both;
            }
        }
        best.revisit = self.revisit(chain, &best)?;
        Ok(best)
    }

    /// Sides are powers of two, which keep requests on page boundaries, but for one that takes up
    /// the rest of the budget.
    fn boxes(
        &self,
        shape: &[usize],
        alignments: &[Alignment],
        estimate: &dyn Fn(Grid) -> Result<Sweep>,
    ) -> Result<Sweep> {
        let start = |side: fn(&Alignment) -> usize| {
            let with = |grid: Grid, (axis, own)| grid.with_side(axis, side(own));
            alignments.iter().enumerate().fold(Grid::of_elements(shape), with)
        };
        let (least, aligned) = (start(|own| own.unit), start(|own| own.sides[2]));
        let covering = start(|own| own.sides[0].next_multiple_of(own.unit));
        let mut best = self.grow(least.clone(), alignments, estimate)?;
        let others = [
            (covering != least).then(|| covering.clone()),
            (aligned != covering).then_some(aligned),
        ];
        for grid in others.into_iter().flatten().filter(|_| self.to != OutputKind::Stream) {
            let sweep = self.grow(grid, alignments, estimate)?;
            if self.allows(&sweep) && sweep.cost < best.cost {
                best = sweep;
            }
        }
        let grid = best.boxes.clone();
        for axis in self.free_axes(&grid) {
            let side = grid.sides[axis];
            let kept = alignments.get(axis).map_or(1, |own| own.kept_by(side));
            for eighths in (9..16).rev() {
                let longer = side.saturating_mul(eighths) / 8;
                let sweep = estimate(grid.with_side(axis, longer - longer % kept))?;
                if self.allows(&sweep) {
                    best = if sweep.cost < best.cost { sweep } else { best };
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The cheapest of the grids from `grid` up to the largest that fits. The search goes on past a
    /// rise in cost, since a longer side may save requests only once it covers its whole axis.
    fn grow(
        &self,
        mut grid: Grid,
        alignments: &[Alignment],
        estimate: &dyn Fn(Grid) -> Result<Sweep>,
    ) -> Result<Sweep> {
        let grown = |grid: &Grid, axis: usize| match alignments.get(axis) {
            Some(own) => grid.with_side(axis, own.after(grid.sides[axis])),
            None => grid.doubled(axis),
        };
        let mut best = estimate(grid.clone())?;
        loop {
            let mut step: Option<(usize, Sweep)> = None;
            for axis in self.free_axes(&grid) {
                let sweep = estimate(grown(&grid, axis))?;
                if self.allows(&sweep)
                    && step.as_ref().is_none_or(|(_, other)| sweep.cost < other.cost)
                {
                    step = Some((axis, sweep));
                }
            }
            let Some((axis, sweep)) = step else { return Ok(best) };
            grid = grown(&grid, axis);
            if sweep.cost < best.cost {
                best = sweep;
            }
        }
    }

    /// The axes on which boxes may grow. A stream's boxes must each be one run.
    fn free_axes(&self, grid: &Grid) -> Vec<usize> {
        grid.cut_axes().take(if self.to == OutputKind::Stream { 1 } else { usize::MAX }).collect()
    }

    /// See [`Sweep::revisit`]. The run that follows lies along the axis that lengthens runs.
    fn revisit(&self, chain: &Chain, sweep: &Sweep) -> Result<Option<u64>> {
        let (span, source) = (chain.byte_range().len() as u64, sweep.traffic.source);
        if source.bytes < span - span / 8 {
            return Ok(None);
        }
        let grid = sweep.groups.as_ref().unwrap_or(&sweep.boxes);
        let mut between = source.bytes / grid.count() as u64;
        for axis in grid.cut_axes() {
            let doubled =
                Regions::of(chain, &grid.doubled(axis), self.tuning.gap, self.most_lists())?.runs;
            if doubled.count < source.count - source.count / 4 {
                return Ok(Some(between.min(span)));
            }
            between *= grid.shape[axis].div_ceil(grid.sides[axis]) as u64;
        }
        Ok(Some(span))
    }
}

fn cost(sweeps: &[Sweep]) -> f64 {
    sweeps.iter().map(|sweep| sweep.cost).sum()
}
