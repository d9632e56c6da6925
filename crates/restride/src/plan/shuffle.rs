//! Byte shuffles for short inner digits: interleaving, deinterleaving, reversing, picking channels.
//!
//! A few cells make a *block*, whose output is a whole number of 16-byte lanes. Each output lane is
//! put together from a few 16-byte windows of the source, by one table-driven shuffle per window.
//! The tables come from the offsets of the block's bytes, so no pattern is a special case.

use std::collections::HashSet;

use smallvec::SmallVec;

use super::choose::{Choice, Chooser};
use super::nest::spacing;
use super::{Family, Gaps, LINE};
use crate::layout::{Dims, Map};

/// The bytes within which a vector unit can shuffle freely.
pub(crate) const LANE: usize = 16;

/// The numbers of windows, and the most outputs, that there are kernels for.
const WINDOW_COUNTS: [usize; 7] = [1, 2, 3, 4, 6, 8, 16];
const MOST_OUTPUTS: usize = 4;
/// The most rows that a block writes to.
const MOST_PLANES: usize = 16;

/// How to make a block.
#[derive(Clone, Debug)]
pub(crate) struct Shuffle {
    /// The cells in a block.
    pub cells: usize,
    /// The source's bytes from one cell to the next.
    pub stride: isize,
    /// The rows that a block writes to.
    pub planes: usize,
    pub networks: Vec<Network>,
}

/// Output lanes that are made from the same windows.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    /// Where each window starts, from the block's first cell. Each lies between the block's lowest
    /// and highest byte.
    pub windows: SmallVec<[isize; 4]>,
    /// The plane of each output, and its offset in the block's part of that plane.
    pub outputs: SmallVec<[(usize, usize); MOST_OUTPUTS]>,
    /// For each output and then each window, the byte that goes to each place, or `NONE`.
    pub picks: Vec<[u8; LANE]>,
}

/// The pick that gives a zero, on every instruction set.
const NONE: u8 = 0x80;

/// The cheapest shuffle over any cell, if it beats moving the units one by one.
pub(super) fn best(chooser: &Chooser<'_>) -> Option<Choice> {
    let nest = chooser.nest;
    // Working out the tables for a lane takes about as long as moving 128 units one by one.
    let units = nest.dst.size() / nest.size_of(chooser.shared.as_slice());
    let most_lanes = (units / 512).min(256);
    let mut best = None;
    let mut limit = UNIT_COST * LANE / chooser.unit_bytes.max(1);
    for (index, &run) in chooser.line.iter().enumerate() {
        if nest.size_of(&chooser.line[..index]).saturating_mul(chooser.unit_bytes)
            > most_lanes.min(LANE) * LANE
        {
            break;
        }
        let mut choice = chooser.of_cells(Family::Gather, index, planes(chooser, index));
        if let Some((shuffle, cost)) =
            design(chooser, &choice, run, most_lanes).filter(|(_, cost)| *cost < limit)
        {
            choice.family = Family::Shuffle(Box::new(shuffle));
            (best, limit) = (Some(choice), cost);
        }
    }
    best
}

// Rough costs in tenths of a cycle, on a core that loads and shuffles two vectors a cycle.
const UNIT_COST: usize = 13;
const WINDOW_COST: usize = 5;
const PICK_COST: usize = 3;
const STORE_COST: usize = 8;
/// For sweeping a run more than once, which also rules out streaming it straight out.
const SWEEP_COST: usize = 6;
const RUN_COST: usize = 40;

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

/// A shuffle for the choice's cell and planes, and its cost for each output lane.
fn design(
    chooser: &Chooser<'_>,
    choice: &Choice,
    run: usize,
    most_lanes: usize,
) -> Option<(Shuffle, usize)> {
    let (nest, width) = (chooser.nest, chooser.context.widths.source);
    let (stride, len) = (nest.src_stride(run)?, nest.len(run));
    let (planes, cell_bytes) = (nest.size_of(&choice.planes), nest.size_of(&choice.cell) * width);
    // A long run of cells that lie far apart would use a few bytes of each line that it reads.
    if stride.unsigned_abs() > (2 * cell_bytes * planes).max(LINE / 2) && len > LINE {
        return None;
    }
    let mut cells = LANE >> cell_bytes.trailing_zeros().min(LANE.ilog2());
    // Take enough cells to use whole windows, where they lie side by side.
    while (1..=LANE / 2).contains(&cells.saturating_mul(stride.unsigned_abs()))
        && 2 * cells <= len
        && 2 * cells * cell_bytes * planes <= most_lanes * LANE
    {
        cells *= 2;
    }
    let lanes = cells * cell_bytes / LANE;
    if cells > len || lanes == 0 || lanes * planes > most_lanes {
        return None;
    }

    let block = block_map(chooser, choice, run, cells)?;
    let mut bytes = vec![0; block.size()];
    block.offsets(0, |_| 0, &mut bytes);
    if width > 1 {
        bytes = bytes.iter().flat_map(|&start| start..start + width as isize).collect();
    }
    let last_start = bytes.iter().max()? + 1 - LANE as isize;
    if last_start < *bytes.iter().min()? {
        return None;
    }

    let cost = |networks: &[Network]| -> usize {
        let each = |n: &Network| {
            n.windows.len() * WINDOW_COST + n.picks.len() * PICK_COST + RUN_COST * cells / len
        };
        networks.iter().map(each).sum::<usize>() / (lanes * planes)
            + STORE_COST
            + if networks.len() > 1 { SWEEP_COST } else { 0 }
    };
    // Outputs share their windows, or each has its own.
    let networks = |together: usize| -> Option<Vec<Network>> {
        let groups = bytes.chunks(together * LANE).enumerate();
        groups.map(|(group, bytes)| network(bytes, last_start, group * together, lanes)).collect()
    };
    let shared = (lanes * planes).div_ceil((lanes * planes).div_ceil(MOST_OUTPUTS));
    let together = networks(shared);
    // Sharing cannot be bettered where each window gives every output a part.
    let dense = together.iter().flatten().flat_map(|n| &n.picks).all(|pick| *pick != [NONE; LANE]);
    let apart = (shared > 1 && !(dense && together.is_some())).then(|| networks(1)).flatten();
    let options = [together, apart];
    let exact = |networks: &Vec<Network>| {
        chooser.context.gaps == Gaps::Readable || {
            let needed: HashSet<isize> = bytes.iter().copied().collect();
            let mut windows = networks.iter().flat_map(|network| &network.windows);
            windows.all(|&start| (start..start + LANE as isize).all(|byte| needed.contains(&byte)))
        }
    };
    let networks =
        options.into_iter().flatten().filter(exact).min_by_key(|networks| cost(networks))?;
    let cost = cost(&networks);
    Some((Shuffle { cells, stride, planes, networks }, cost))
}

/// The offsets of a block's elements, plane by plane. `None` if they differ from block to block.
fn block_map(chooser: &Chooser<'_>, choice: &Choice, run: usize, cells: usize) -> Option<Map> {
    let inner_first = choice.cell.iter().chain([&run]).chain(&choice.planes);
    let digits: Dims<usize> = inner_first.rev().copied().collect();
    let mut block = Map { offset: 0, ..chooser.nest.src.clone() };
    block.terms.retain(|term| digits.iter().any(|&digit| term.strides[digit] != 0));
    if (0..block.digits.len()).any(|digit| !digits.contains(&digit) && block.looks_up(digit)) {
        return None;
    }
    block.digits[run].len = cells;
    block.reorder(&digits);
    Some(block)
}

/// The network for the output lanes that need `bytes`. They are numbered from `first`, with
/// `lanes` in each plane.
fn network(bytes: &[isize], last_start: isize, first: usize, lanes: usize) -> Option<Network> {
    let mut windows = SmallVec::<[isize; 4]>::new();
    let mut covered = isize::MIN;
    while let Some(&byte) = bytes.iter().filter(|&&byte| byte >= covered).min() {
        if windows.len() == LANE {
            return None;
        }
        windows.push(byte.min(last_start));
        covered = byte.min(last_start) + LANE as isize;
    }
    let count = WINDOW_COUNTS.into_iter().find(|&count| count >= windows.len())?;
    let mut picks = vec![[NONE; LANE]; bytes.len() / LANE * count];
    for (place, &byte) in bytes.iter().enumerate() {
        let window = windows.iter().position(|&start| byte < start + LANE as isize)?;
        picks[place / LANE * count + window][place % LANE] = (byte - windows[window]) as u8;
    }
    windows.resize(count, windows[0]);
    let outputs =
        (first..first + bytes.len() / LANE).map(|lane| (lane / lanes, lane % lanes * LANE));
    Some(Network { windows, outputs: outputs.collect(), picks })
}
