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

use super::chunked::Marks;
use super::estimate::{Estimator, Needs};
use super::{Crew, Part, cost};
use crate::schedule::chunks::{Chunking, split_shape};
use crate::schedule::failure::Result;
use crate::schedule::grid::Grid;
use crate::schedule::{InputKind, OutputKind};

/// Fewer buffers or threads must be cheaper by this factor, since costs do not show what overlaps.
const LEAN_COST: f64 = 1.1;

impl Estimator<'_> {
    /// The cheaper of the chain as a whole and in its parts.
    pub fn parts(&self, chain: &Chain) -> Result<Vec<Part>> {
        let whole = vec![self.part(chain)?];
        let in_order = self.to.chunking().is_none();
        if self.from == InputKind::Memory || !in_order || whole[0].boxes.count() == 1 {
            return Ok(whole);
        }
        let parts = chain.parts()?;
        if parts.len() == 1 {
            return Ok(whole);
        }
        let parts = parts.iter().map(|part| self.part(part)).collect::<Result<Vec<_>>>()?;
        Ok(if cost(&parts) < cost(&whole) { parts } else { whole })
    }

    /// The best part for a chain that has bytes.
    pub fn part(&self, chain: &Chain) -> Result<Part> {
        let shape = match (self.from, self.to) {
            (_, OutputKind::Chunks(sink)) => sink.shape.clone(),
            (InputKind::Chunks(source), _) => split_shape(chain, &source.shape, source.width())?,
            _ => chain.natural_shape(),
        };
        let chain = &chain.clone().reshape(shape)?;
        let mut staffed = self.staffed(chain);
        let mut best = staffed.passes(chain)?;
        // Large chunks may leave room for larger boxes only with fewer buffers and threads.
        let mut tight = best.buffers.total() > self.budget / 2 && best.buffers.crew > 0;
        while tight && (staffed.copies, staffed.crew.workers) != (1, 1) {
            if std::mem::replace(&mut staffed.copies, 1) == 1 {
                staffed.crew.workers /= 2;
            }
            let lean = staffed.passes(chain)?;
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
    fn staffed(&self, chain: &Chain) -> Self {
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

        // Stages overlap only where one of them waits for a file, and leaves the cores to the others.
        let waits = self.from == InputKind::File
            || matches!(self.to, OutputKind::File | OutputKind::Stream);
        let alone = threads == 1 && !matches!(self.to, OutputKind::File | OutputKind::Stream);
        let overlap = (waits || sides().count() == 0) && !alone;
        Self { crew: Crew { workers, piece }, copies: 1 + usize::from(overlap), ..*self }
    }

    /// The cheaper of one pass and two.
    fn passes(&self, chain: &Chain) -> Result<Part> {
        let shape = chain.shape();
        let bytes = chain.size() * chain.dtype().size();
        if bytes <= self.tuning.small_job {
            let part = self.one_pass(chain, Grid::whole(shape))?;
            if part.buffers.total() - part.buffers.crew <= self.tuning.small_job
                && self.allows(&part)
            {
                return Ok(part);
            }
        }
        let marks = &self.marks(chain);
        let mut best = self.boxes(shape, marks, &|boxes| self.one_pass(chain, boxes))?;
        if self.from != InputKind::File {
            return self.with_chunks_kept(chain, best);
        }
        if best.cost > bytes as f64 * self.tuning.scratch_byte as f64 {
            let second = self.boxes(shape, marks, &|boxes| self.second_pass(chain, boxes))?;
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
        marks: &[Marks],
        estimate: &dyn Fn(Grid) -> Result<Part>,
    ) -> Result<Part> {
        let start = |side: fn(&Marks) -> usize| {
            let with = |grid: Grid, (axis, marks)| grid.with_side(axis, side(marks));
            marks.iter().enumerate().fold(Grid::of_elements(shape), with)
        };
        let (least, aligned) = (start(|marks| marks.unit), start(|marks| marks.sides[2]));
        let covering = start(|marks| marks.sides[0].next_multiple_of(marks.unit));
        let mut best = self.grow(least.clone(), marks, estimate)?;
        let others = [
            (covering != least).then(|| covering.clone()),
            (aligned != covering).then_some(aligned),
        ];
        for grid in others.into_iter().flatten().filter(|_| self.to != OutputKind::Stream) {
            let part = self.grow(grid, marks, estimate)?;
            if self.allows(&part) && part.cost < best.cost {
                best = part;
            }
        }
        let grid = best.boxes.clone();
        for axis in self.free_axes(&grid) {
            let side = grid.sides[axis];
            let kept = marks.get(axis).map_or(1, |marks| marks.kept_by(side));
            for eighths in (9..16).rev() {
                let longer = side.saturating_mul(eighths) / 8;
                let part = estimate(grid.with_side(axis, longer - longer % kept))?;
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
    fn grow(
        &self,
        mut grid: Grid,
        marks: &[Marks],
        estimate: &dyn Fn(Grid) -> Result<Part>,
    ) -> Result<Part> {
        let grown = |grid: &Grid, axis: usize| match marks.get(axis) {
            Some(marks) => grid.with_side(axis, marks.after(grid.sides[axis])),
            None => grid.doubled(axis),
        };
        let mut best = estimate(grid.clone())?;
        loop {
            let mut step: Option<(usize, Part)> = None;
            for axis in self.free_axes(&grid) {
                let part = estimate(grown(&grid, axis))?;
                if self.allows(&part)
                    && step.as_ref().is_none_or(|(_, other)| part.cost < other.cost)
                {
                    step = Some((axis, part));
                }
            }
            let Some((axis, part)) = step else { return Ok(best) };
            grid = grown(&grid, axis);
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
