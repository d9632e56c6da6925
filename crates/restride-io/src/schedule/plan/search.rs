//! Choosing boxes.
//!
//! A box starts as one element, and doubles on whichever axis lowers the estimated cost most, until
//! no larger one fits. The search knows nothing of transpositions or gathers: it sees only the
//! regions that the chain reports. In a transposition, doubling one side halves the reads and
//! doubling the other halves the writes, so the two stay in balance.

use restride::Chain;

use super::estimate::{Estimator, Needs};
use super::{Part, cost};
use crate::schedule::failure::Result;
use crate::schedule::grid::Grid;
use crate::schedule::{InputKind, OutputKind};

impl Estimator {
    /// The cheaper of the chain as a whole and in its parts.
    pub fn parts(&self, chain: &Chain) -> Result<Vec<Part>> {
        let whole = vec![self.part(chain)?];
        if self.from == InputKind::Memory || whole[0].boxes.count() == 1 {
            return Ok(whole);
        }
        let parts = chain.parts()?;
        if parts.len() == 1 {
            return Ok(whole);
        }
        let parts = parts.iter().map(|part| self.part(part)).collect::<Result<Vec<_>>>()?;
        Ok(if cost(&parts) < cost(&whole) { parts } else { whole })
    }

    /// The cheaper of one pass and two, for a chain that has bytes.
    pub fn part(&self, chain: &Chain) -> Result<Part> {
        let shape = chain.natural_shape();
        let chain = &chain.clone().reshape(shape.iter().copied())?;
        let bytes = chain.size() * chain.dtype().size();
        if bytes <= self.tuning.small_job {
            let part = self.one_pass(chain, Grid::whole(&shape))?;
            if part.buffers.total() <= self.tuning.small_job && self.allows(&part) {
                return Ok(part);
            }
        }
        let mut best = self.boxes(&shape, &|boxes| self.one_pass(chain, boxes))?;
        if self.from == InputKind::Memory {
            return Ok(best);
        }
        if best.cost > bytes as f64 * self.tuning.scratch_byte as f64 {
            let second = self.boxes(&shape, &|boxes| self.second_pass(chain, boxes))?;
            let first_pass = |groups| self.first_pass(chain, &second, groups);
            let both = self.grow(second.boxes.clone(), &first_pass)?;
            if both.cost < best.cost && self.allows(&both) {
                best = both;
            }
        }
        best.revisit = self.revisit(chain, &best)?;
        Ok(best)
    }

    /// Sides are powers of two, which keep requests on page boundaries, but for one that takes up
    /// the rest of the budget.
    fn boxes(&self, shape: &[usize], estimate: &dyn Fn(Grid) -> Result<Part>) -> Result<Part> {
        let mut best = self.grow(Grid::of_elements(shape), estimate)?;
        let grid = best.boxes.clone();
        for axis in self.free_axes(&grid) {
            for eighths in (9..16).rev() {
                let part = estimate(grid.stretched(axis, eighths))?;
                if self.allows(&part) {
                    best = if part.cost < best.cost { part } else { best };
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The cheapest of the grids on the way from `grid` to the largest that fits. The way goes on
    /// past a rise in cost, since an axis may pay only once it is whole.
    fn grow(&self, mut grid: Grid, estimate: &dyn Fn(Grid) -> Result<Part>) -> Result<Part> {
        let mut best = estimate(grid.clone())?;
        loop {
            let mut step: Option<(usize, Part)> = None;
            for axis in self.free_axes(&grid) {
                let part = estimate(grid.doubled(axis))?;
                if self.allows(&part)
                    && step.as_ref().is_none_or(|(_, other)| part.cost < other.cost)
                {
                    step = Some((axis, part));
                }
            }
            let Some((axis, part)) = step else { return Ok(best) };
            grid = grid.doubled(axis);
            if part.cost < best.cost {
                best = part;
            }
        }
    }

    /// The axes on which boxes may grow. A stream's boxes must each be one run.
    fn free_axes(&self, grid: &Grid) -> Vec<usize> {
        grid.cut_axes().take(if self.to == OutputKind::Stream { 1 } else { usize::MAX }).collect()
    }

    /// See [`Part::revisit`]. The run that follows lies along the axis that lengthens runs.
    fn revisit(&self, chain: &Chain, part: &Part) -> Result<Option<u64>> {
        let (span, source) = (chain.byte_range().len() as u64, part.traffic.source);
        if source.bytes < span - span / 8 {
            return Ok(None);
        }
        let grid = part.groups.as_ref().unwrap_or(&part.boxes);
        let mut between = source.bytes / grid.count() as u64;
        for axis in grid.cut_axes() {
            let doubled =
                Needs::of(chain, &grid.doubled(axis), self.tuning.gap, self.most_lists())?.runs;
            if doubled.count < source.count - source.count / 4 {
                return Ok(Some(between.min(span)));
            }
            between *= grid.shape[axis].div_ceil(grid.sides[axis]) as u64;
        }
        Ok(Some(span))
    }
}
