//! Byte shuffles for short inner digits: interleaving, deinterleaving, reversing, picking channels.
//!
//! A few cells make a *block*. Each register of its output is put together from a few *windows* of
//! the source, by table-driven shuffles. The tables come from the offsets of the block's bytes, so
//! no pattern is a special case. Registers are lanes, or whole lines where the processor can pick
//! any byte of one.

mod lanes;
mod lines;
mod packer;

pub(crate) use self::lanes::{LANE, LaneNetwork};
pub(crate) use self::lines::LineNetwork;
pub(crate) use self::packer::Packer;
use super::choose::{Choice, Chooser, MOST_STREAMS};
use super::{Family, LINE};
use crate::layout::spacing;
use crate::layout::{Dims, Map};

/// The numbers of windows, and the most outputs, that there are kernels for.
const WINDOW_COUNTS: [usize; 7] = [1, 2, 3, 4, 6, 8, 16];
const MOST_OUTPUTS: usize = 4;
/// The most rows that a block writes to.
const MOST_PLANES: usize = 16;
/// The most bytes in a cell, and in a block.
const LARGEST_CELL: usize = 8 * LINE;
const LARGEST_BLOCK: usize = 64 * LINE;

// Rough costs in tenths of a cycle, on a core that loads and shuffles a line's worth in a cycle.
const UNIT_COST: usize = 13;
const RUN_COST: usize = 40;
/// For each row of a plane that is made from lanes.
const PLANE_ROW_COST: usize = 300;
/// For each lane of output that cannot be streamed straight from its register.
const PANEL_COST: usize = 6;
/// For each lane of a transposition whose rows are under two lines long.
pub(super) const SHORT_ROWS_COST: usize = 36;
/// The same with units of one or two bytes, which take more rounds of zips.
pub(super) const SHORT_NARROW_ROWS_COST: usize = 50;
/// For each lane of a transposition that has less than a line of each source row.
pub(super) const FEW_ROWS_COST: usize = 24;

/// How to make a block.
#[derive(Clone, Debug)]
pub(crate) struct Shuffle {
    /// The cells in a block.
    pub cells: usize,
    /// The source's bytes from one cell to the next.
    pub stride: isize,
    /// The rows that a block writes to.
    pub planes: usize,
    pub networks: Networks,
    /// One sweep makes whole registers, which can be streamed as they are.
    pub is_whole: bool,
}

/// Each network makes the outputs that share their windows, in a sweep of its own.
#[derive(Clone, Debug)]
pub(crate) enum Networks {
    Lanes(Vec<LaneNetwork>),
    Lines(Vec<LineNetwork>),
}

impl Networks {
    pub fn sweeps(&self) -> usize {
        match self {
            Self::Lanes(networks) => networks.len(),
            Self::Lines(networks) => networks.len(),
        }
    }
}

/// The cheapest shuffle over any cell, if it beats moving the units one by one, and costs less
/// than `limit` for each lane of output.
pub(super) fn best(chooser: &Chooser<'_>, limit: usize) -> Option<Choice> {
    let (nest, isa) = (chooser.nest, chooser.context.machine.isa);
    // Working out the tables for a byte takes as long as moving eight units one by one, and planning
    // may take half as long as moving them all.
    let mut budget = nest.dst.size() / nest.size_of(chooser.shared.as_slice()) / 16;
    let by_units = UNIT_COST * LANE / chooser.unit_bytes.max(1);
    let mut limit = limit.min(by_units + if chooser.context.streams() { PANEL_COST } else { 0 });
    let mut best = None;
    for (index, &run) in chooser.line.iter().enumerate() {
        let cell_bytes = nest.size_of(&chooser.line[..index]).saturating_mul(chooser.unit_bytes);
        if cell_bytes > budget.min(LARGEST_CELL)
            || chooser.streams(&chooser.line[..index]) > MOST_STREAMS
        {
            break;
        }
        let Some(stride) = nest.src_stride(run) else { continue };
        let choice = chooser.of_cells(Family::Gather, index, planes(chooser, index));
        let (len, planes) = (nest.len(run), nest.size_of(&choice.planes));
        // Each window would give a single unit, which the families for elements do better.
        if index == 0 && planes == 1 && chooser.streams(&[run]) > MOST_STREAMS {
            continue;
        }
        let cells = Cells { chooser, choice: &choice, run, len, stride, cell_bytes, planes };
        let by_lines = isa.masks_lines().then(|| lines::design(&cells, &mut budget)).flatten();
        // Lanes do not better lines that need a single sweep.
        let settled = by_lines.as_ref().is_some_and(|design| design.shuffle.is_whole);
        let by_lanes = (!settled).then(|| lanes::design(&cells, &mut budget)).flatten();
        for Design { shuffle, cost } in [by_lines, by_lanes].into_iter().flatten() {
            if cost < limit {
                let family = Family::Shuffle(Box::new(shuffle));
                (best, limit) = (Some(Choice { family, ..choice.clone() }), cost);
            }
        }
    }
    best
}

/// The outer digits whose elements are mixed in with the run's in the source.
fn planes(chooser: &Chooser<'_>, run: usize) -> Dims<usize> {
    let nest = chooser.nest;
    let stride = spacing(&nest.src, chooser.line[run]);
    let mut planes = Dims::new();
    for digit in (0..chooser.line[run]).rev().filter(|_| !chooser.context.ordered) {
        let apart = spacing(&nest.src, digit);
        let mixed =
            apart > 0 && apart < stride.clamp(LANE, LINE) && (stride >= LANE || apart < stride);
        if mixed
            && !nest.dst.looks_up(digit)
            && nest.size_of(&planes) * nest.len(digit) <= MOST_PLANES
        {
            planes.push(digit);
        }
    }
    planes
}

struct Design {
    shuffle: Shuffle,
    /// For each lane of output.
    cost: usize,
}

/// A run of cells, to be cut into blocks.
struct Cells<'a> {
    chooser: &'a Chooser<'a>,
    choice: &'a Choice,
    run: usize,
    len: usize,
    stride: isize,
    cell_bytes: usize,
    planes: usize,
}

impl Cells<'_> {
    /// The fewest cells that fill whole registers, or more if it takes more to fill the windows.
    fn for_whole(&self, register: usize) -> usize {
        let mut cells = register >> self.cell_bytes.trailing_zeros().min(register.ilog2());
        while (1..=register / 2).contains(&cells.saturating_mul(self.stride.unsigned_abs()))
            && 2 * cells <= self.len
            && (register == LANE || 2 * self.bytes_of(cells) <= MOST_OUTPUTS * register)
        {
            cells *= 2;
        }
        cells
    }

    fn bytes_of(&self, cells: usize) -> usize {
        cells * self.cell_bytes * self.planes
    }

    /// Where each byte of a block comes from, plane by plane, if the budget allows that many.
    fn offsets(&self, cells: usize, budget: &mut usize) -> Option<Vec<isize>> {
        if cells > self.len || !(1..=LARGEST_BLOCK).contains(&self.bytes_of(cells)) {
            return None;
        }
        *budget = budget.checked_sub(self.bytes_of(cells))?;
        let block = self.block_map(cells)?;
        let mut starts = vec![0; block.size()];
        block.offsets(0, |_| 0, &mut starts);
        Some(match self.chooser.context.widths.source as isize {
            1 => starts,
            width => starts.iter().flat_map(|&start| start..start + width).collect(),
        })
    }

    /// The offsets of a block's elements. `None` if they differ from block to block.
    fn block_map(&self, cells: usize) -> Option<Map> {
        let inner_first = self.choice.cell.iter().chain([&self.run]).chain(&self.choice.planes);
        let digits: Dims<usize> = inner_first.rev().copied().collect();
        let mut block = Map { offset: 0, ..self.chooser.nest.src.clone() };
        block.terms.retain(|term| digits.iter().any(|&digit| term.strides[digit] != 0));
        if (0..block.digits.len()).any(|digit| !digits.contains(&digit) && block.looks_up(digit)) {
            return None;
        }
        block.digits[self.run].len = cells;
        block.reorder(&digits);
        Some(block)
    }

    /// The design of networks that take `cost` for a block of `cells`.
    fn design(&self, cells: usize, networks: Networks, register: usize, cost: usize) -> Design {
        let sweeps = networks.sweeps();
        let is_whole = sweeps == 1 && (cells * self.cell_bytes).is_multiple_of(register);
        // A last block overlaps the one before it.
        let of_run =
            (self.len.div_ceil(cells) as u128 * cost as u128) + (sweeps * RUN_COST) as u128;
        let cost = (of_run * LANE as u128 / self.bytes_of(1) as u128 / self.len as u128) as usize;
        let row = self
            .chooser
            .nest
            .size_of(&self.choice.along)
            .saturating_mul(self.len.saturating_mul(self.cell_bytes));
        let cost = cost
            + if self.planes > 1 && register == LANE { PLANE_ROW_COST * LANE / row } else { 0 };
        let shuffle =
            Shuffle { cells, stride: self.stride, planes: self.planes, networks, is_whole };
        Design { shuffle, cost: cost + if is_whole { 0 } else { PANEL_COST } }
    }
}

/// How many outputs each network makes, if they all have their share.
fn outputs_together(outputs: usize) -> usize {
    outputs.div_ceil(outputs.div_ceil(MOST_OUTPUTS))
}

/// The starts of the fewest windows that hold all the bytes, with none past `last_start`. Then how
/// many windows the kernel for them has.
fn cover(bytes: &[isize], register: usize, last_start: isize) -> Option<(Dims<isize>, usize)> {
    let (mut starts, mut covered) = (Dims::new(), isize::MIN);
    while let Some(&byte) = bytes.iter().filter(|&&byte| byte >= covered).min() {
        if Some(&starts.len()) == WINDOW_COUNTS.last() {
            return None;
        }
        starts.push(byte.min(last_start));
        covered = byte.min(last_start).saturating_add_unsigned(register);
    }
    let count = WINDOW_COUNTS.into_iter().find(|&count| count >= starts.len())?;
    Some((starts, count))
}
